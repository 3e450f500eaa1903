"""Audit a Python function for D, whose hypotheses can be refuted but never proved."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from dynamics.arrays import Array
from dynamics.models.function.game import FunctionGame
from dynamics.models.function.objective import Objective
from dynamics.results import format_vector
from verification.hypotheses.search.chords import (
    MIN_JUMP,
    ChordViolation,
    estimate_line_noise,
    get_solver_error,
    sample_line,
    scan_line,
)
from verification.hypotheses.search.points import sample_boundary_points, sample_central_points
from verification.hypotheses.search.segments import (
    ExactSegment,
    round_to_rational,
    round_with_total,
)
from verification.hypotheses.witnesses import create_refutation
from verification.verdicts import Check

_MAX_LINES = 400
_MIN_LINES = 12
_CPU_TIMEOUT = 4.0
_GRADIENT_POINTS = 24
# A supplied slope is wrong if its relative error exceeds this, beyond the error of the differences.
_GRADIENT_TOLERANCE = 1e-6
_MESSAGES = {
    "concavity": "lies {:.3g} below its chord",
    "smoothness": "has a kink or a jump: however short the segment, its slope varies by {:.3g}",
}


class _BestPointRecorder:
    """A user's D, which remembers the point with the largest min D among its calls."""

    def __init__(self, D: Callable[..., Any]) -> None:
        self.D, self.value = D, -math.inf
        self.point: Array | None = None

    def __call__(self, p: Array) -> Any:
        point, values = p.copy(), self.D(p)
        with suppress(TypeError, ValueError):  # The caller reports a malformed result.
            if (value := np.min(values)) > self.value:
                self.point, self.value = point, value
        return values


def audit_function(
    game: FunctionGame, rng: np.random.Generator, budget: float
) -> tuple[list[Check], list[str]]:
    """Return the checks, and a note on the accuracy of the gradient if it is estimated."""
    recorder = _BestPointRecorder(game.objective.D)
    game = replace(game, objective=game.objective._replace(D=recorder))
    violations, line_count = _scan_lines(game, rng, budget)
    passing_details = {
        "concavity": (
            f"No D falls below a chord by more than its noise on {line_count} lines, each "
            "searched at every scale."
        ),
        "smoothness": (
            f"No kink, and no jump above {MIN_JUMP:g} of D, on {line_count} lines, each "
            "refined where it is least smooth."
        ),
    }
    checks = [
        _create_refuted_check(violations[name], game.objective)
        if name in violations
        else Check(name, "holds", detail)
        for name, detail in passing_details.items()
    ]
    if recorder.point is not None:
        checks[0].evidence["best_point"] = recorder.point / recorder.point.sum()
    points = sample_central_points(rng, _GRADIENT_POINTS, game.n_arms)
    if game.objective.jacobian is None:
        return checks, [_describe_accuracy(game.objective, points)]
    points = np.concatenate(
        [points, sample_boundary_points(rng, _GRADIENT_POINTS, game.n_arms, decades=4)]
    )
    return [*checks, _check_gradient(game.objective, points)], []


def _scan_lines(
    game: FunctionGame, rng: np.random.Generator, budget: float
) -> tuple[dict[str, ChordViolation], int]:
    violations: dict[str, ChordViolation] = {}
    line_count, deadline = 0, time.thread_time() + _CPU_TIMEOUT * budget
    while game.n_arms > 1 and len(violations) < len(_MESSAGES):
        line, scenario = sample_line(rng, game.n_arms), line_count % game.n_scenarios
        for violation in scan_line(game.objective, line, scenario):
            violations.setdefault(violation.name, violation)
        line_count += 1
        is_exhausted = line_count >= _MAX_LINES * budget or time.thread_time() > deadline
        if is_exhausted and line_count >= max(_MIN_LINES, game.n_scenarios):
            break
    return violations, line_count


def _create_refuted_check(violation: ChordViolation, objective: Objective) -> Check:
    name, x, p, direction, step, size = violation
    segment = ExactSegment(
        round_with_total(p, 1), round_with_total(direction, 0), round_to_rational(step)
    )

    def evaluate_offsets(offsets: Array) -> Array:
        return objective.evaluate_points(p + offsets[:, None] * direction)[:, x]

    return create_refutation(
        name, _MESSAGES[name].format(size), x, segment, -float(size), evaluate_offsets
    )


def _check_gradient(objective: Objective, points: Array) -> Check:
    """Compare slopes along the simplex, since a constant added to a row of J changes nothing."""
    max_excess, worst_point = 0.0, points[0]
    for p in points:
        largest_arm, D = p.argmax(), objective.evaluate_points(p[None])[0]
        supplied = objective.call_jacobian(p)[0]
        supplied = supplied - supplied[:, [largest_arm]]
        measured, error = objective.estimate_jacobian(p, D)
        scale = np.abs(measured).max(axis=1, keepdims=True) + objective.scales[:, None]
        noise = estimate_line_noise(objective, p, (p - p**2 / (p @ p)) * p.max() / 4)[:, None] / (
            1e-5 * p
        )
        noise += get_solver_error(objective)[:, None] / (1e-3 * p)
        excess = (np.abs(supplied - measured) - 100 * error - 10 * noise) / scale
        x, arm = np.unravel_index(excess.argmax(), excess.shape)
        if excess[x, arm] > _GRADIENT_TOLERANCE:
            direction = (np.arange(len(p)) == arm) - 1.0 * (np.arange(len(p)) == largest_arm)
            detail = (
                f"As weight moves from arm {largest_arm + 1} to arm {arm + 1} at p = "
                f"{format_vector(p)}, D of scenario {x + 1} has slope {measured[x, arm]:.8g}, "
                f"but the jacobian gives {supplied[x, arm]:.8g}."
            )
            where = {"p": p, "scenario": int(x)}
            margin, witness = -float(excess[x, arm]), where | {"direction": direction}
            return Check("gradient", "refuted", detail, margin, where, witness)
        if (difference := float(excess.max())) > max_excess:
            max_excess, worst_point = difference, p
    detail = f"The jacobian agrees with differences of D at {len(points)} points."
    return Check("gradient", "holds", detail, _GRADIENT_TOLERANCE - max_excess, {"p": worst_point})


def _describe_accuracy(objective: Objective, points: Array) -> str:
    errors = []
    for p in points:
        _, J, error = objective.compute_linearization(p)
        errors.append((error.max(axis=1) / (np.abs(J).max(axis=1) + objective.scales)).max())
    return (
        f"Without a jacobian the gradient comes from differences, good to about "
        f"{np.median(errors):.0e} inside the simplex and less near its faces."
    )
