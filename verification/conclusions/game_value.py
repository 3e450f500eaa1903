"""Theorem 1: F(pₙ, μₙ) → F*.

F can equal F* by accident, so the check uses the bracket [min D, min D + V], which contains both.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.iterates import Run
from dynamics.results import format_count
from verification.conclusions.context import CONVERGENCE_FACTOR, CheckContext, StartPoint
from verification.conclusions.measurements import MeasuredStates, measure_states
from verification.conclusions.violations import (
    InvariantViolation,
    find_misreported_value,
    find_simplex_violation,
)
from verification.verdicts import Check

NAME = "game-value"
INITIAL_STEPS = 100_000
MAX_WIDTH_FRACTION = 0.1
"""The fraction of the game's scale below which a bracket is informative about F*."""
MAX_BUDGET_FACTOR = 6
"""The factor by which a run may exceed its budget, if it is predicted to converge."""
REST_POINT_HORIZON = 30.0
OPTIMISTIC_DECAY_EXPONENT = 1.25
"""Widths decay like n^−0.8 to n^−1.25. Assuming the fastest, a run is not abandoned too early."""
EXTENSION_MARGIN = 1.2
EXTENSION_FACTOR_RANGE = (1.5, 20)


class ValueBracket(NamedTuple):
    """The interval [min D, min D + V] along a run."""

    run: Run
    states: MeasuredStates
    target_width: float
    """The width at which the limit is accepted."""
    locates_value: bool
    """Whether `target_width` is at most `MAX_WIDTH_FRACTION` of the game's scale."""

    @property
    def steps(self) -> int:
        """The number of steps in the run."""
        return int(self.run.n[-1] - self.run.n0)

    @property
    def width(self) -> float:
        """The median of V since n was half its last value, because V oscillates."""
        return float(np.median(self.states.V[2 * self.run.n >= self.run.n[-1]]))

    @property
    def width_ratio(self) -> float:
        """The width relative to its target. It is at most 1 once the bracket is narrow enough."""
        return self.width and self.width / (self.target_width + self.states.error[-1])

    def describe_rate(self) -> str:
        """Describe the power of n that fits the width over the second half of the run's time."""
        is_late = (self.states.t >= self.states.t[-1] / 2) & (self.states.error < self.states.V)
        if is_late.sum() < 3:
            return ""
        slope = np.polyfit(self.states.t[is_late], np.log(self.states.V[is_late]), 1)[0]
        return f", lately like n^{slope:.2f}" if slope < -0.01 else ", and is not narrowing"


def check_game_value(context: CheckContext) -> Check:
    """Check that the bracket of each run shrinks to the best known value."""
    if (given := context.run) is None:
        brackets = list(_generate_brackets(context))
    else:
        run = replace(given, game=context.game)
        if (
            violation := context.replay.violation
            or find_misreported_value(given, "V")
            or find_misreported_value(given, "gap")
        ):
            return violation.build_refutation(NAME, **_collect_evidence(context, run))
        brackets = [_measure_bracket(context, run)]
    best = _find_best_point(context, brackets)
    value = float(context.game.remove_offset()[0].D(best).min())
    for bracket in brackets:
        if bracket.states.min_D[-1] + bracket.states.V[-1] + bracket.states.error[-1] < value:
            return _check_rest_point(context, bracket, best, value)
    return _summarize_brackets(context, brackets, value)


def _measure_bracket(context: CheckContext, run: Run, must_locate: bool = True) -> ValueBracket:
    states = measure_states(context.game, run.t, run.p, run.mu)
    reduced_width = max(states.V.max(), context.typical_V) / CONVERGENCE_FACTOR
    max_width = MAX_WIDTH_FRACTION * context.scale
    bracket = ValueBracket(run, states, min(reduced_width, max_width), locates_value=True)
    if must_locate or bracket.width_ratio <= 1:
        return bracket
    return ValueBracket(run, states, reduced_width, locates_value=reduced_width <= max_width)


def _generate_brackets(context: CheckContext) -> Iterator[ValueBracket]:
    max_steps = MAX_BUDGET_FACTOR * context.budget.steps
    for index, start in enumerate(context.starts):
        # Locating F* takes about 3/F* steps from any start. Under proved hypotheses every bracket
        # contains the same F*, so the first run locates it, and the others test their own limit.
        must_locate = index == 0 or not context.hypotheses_proved
        yield (bracket := _run_until_converged(context, start, max_steps, must_locate))
        if bracket.width_ratio > 1:
            # Another start can now only refute, which takes no long run, and not under concavity.
            max_steps = context.budget.steps
            if context.concavity_proved:
                return


def _run_until_converged(
    context: CheckContext, start: StartPoint, max_steps: int, must_locate: bool
) -> ValueBracket:
    """Extend a run until its bracket converges, or `max_steps` is predicted not to suffice."""
    points = 2 * context.budget.points
    run = context.run_iterates(start, min(INITIAL_STEPS, context.budget.steps // 10), points)
    while True:
        bracket = _measure_bracket(context, run, must_locate)
        steps = bracket.steps
        required_factor = bracket.width_ratio ** (1 / OPTIMISTIC_DECAY_EXPONENT)
        # A bracket may close much faster at first, so only a long run is extrapolated.
        is_long = 200 * steps > max_steps and steps > 10 * run.n0
        exceeds_budget = is_long and steps * required_factor > max_steps
        if bracket.width_ratio <= 1 or steps == max_steps or exceeds_budget:
            return bracket
        factor = np.clip(EXTENSION_MARGIN * required_factor, *EXTENSION_FACTOR_RANGE)
        extra_steps = min(int(steps * factor), max_steps) - steps
        run = _concatenate_runs(
            run, context.run_iterates((run.p[-1], run.mu[-1]), extra_steps, points // 4, run.n[-1])
        )


def _concatenate_runs(run: Run, continuation: Run) -> Run:
    n, p, mu = (
        np.concatenate([getattr(run, name), getattr(continuation, name)[1:]])
        for name in ("n", "p", "mu")
    )
    return replace(run, n=n, p=p, mu=mu)


def _find_best_point(context: CheckContext, brackets: list[ValueBracket]) -> Array:
    """Return the visited point with the largest min D. `solve` may give a local maximum."""
    visited = [(context.candidates[0], context.candidates[1].min(axis=1))]
    visited += [(bracket.states.p, bracket.states.min_D) for bracket in brackets]
    if not context.concavity_proved:
        given = (
            [] if context.path is None or find_simplex_violation(context.path) else [context.path]
        )
        for result in [*context.computed, *given]:
            p, mu = np.maximum(result.p, 0), np.maximum(result.mu, 0)
            p /= p.sum(axis=1, keepdims=True)
            with suppress(ProblemError):  # The check that met an undefined D has reported it.
                visited.append((p, context.game.measure(p, mu).min_D))
    points, values = map(np.concatenate, zip(*visited))
    return points[values.argmax()]


def _collect_evidence(context: CheckContext, run: Run) -> dict[str, Any]:
    """Return the figure's data. `value` is F*, which is known only under proved concavity."""
    value = context.solution.value if context.concavity_proved else None
    return {"run": run, "solution": context.solution, "value": value}


def _check_rest_point(
    context: CheckContext, bracket: ValueBracket, best: Array, value: float
) -> Check:
    """Refute the limit if the flow from the last iterate stops at a value below `value`."""
    run = bracket.run
    evidence = _collect_evidence(context, run)
    path = context.integrate_flow((run.p[-1], run.mu[-1]), REST_POINT_HORIZON)
    end = np.array([path.until])
    rest = measure_states(context.game, end, *path(end))
    reached = float(rest.min_D[0])
    if rest.V[0] <= rest.error[0] and reached + CONVERGENCE_FACTOR * rest.error[0] < value:
        detail = (
            f"From the last iterate the flow comes to rest (V = 0) at the value "
            f"{reached + context.offset:.6g}, but F* is at least {value + context.offset:.6g}, "
            "the least D at the allocation q."
        )
        witness = {"p": rest.p[0], "mu": rest.mu[0], "q": best}
        return InvariantViolation(
            detail, (reached - value) / context.scale, witness
        ).build_refutation(NAME, **evidence)
    detail = (
        f"After {bracket.steps:,} steps F is {context.game.F(run.p[-1], run.mu[-1]):.6g} and "
        f"F* at least {value + context.offset:.6g}, outside the bracket that concavity would "
        "give. A rest point of that value would refute the limit, but the flow reached none."
    )
    return Check(
        NAME, "inconclusive", detail, where=bracket.states.get_witness(-1), evidence=evidence
    )


def _summarize_brackets(context: CheckContext, brackets: list[ValueBracket], value: float) -> Check:
    unconverged = [bracket for bracket in brackets if bracket.width_ratio > 1]
    locating = [bracket for bracket in brackets if bracket.locates_value]
    widest = max(unconverged[:1] or locating, key=lambda bracket: bracket.width_ratio)
    run, holds = widest.run, widest.width_ratio <= 1
    target = f"F* ≈ {value + context.offset:.6g}"
    if not context.concavity_proved:
        target = f"the best value found, {value + context.offset:.6g},"
    detail = (
        f"The bracket on F and {target} goes from a width of {widest.states.V.max():.2g} "
        f"to {widest.width:.2g} in {format_count(widest.steps, 'step')}{widest.describe_rate()}"
    )
    detail += f" (the slowest of {len(locating)} runs)." if holds and len(locating) > 1 else "."
    if holds and (others := [bracket for bracket in brackets if not bracket.locates_value]):
        detail += (
            f" From {format_count(len(others), 'other start')} a shorter run narrows it "
            f"{CONVERGENCE_FACTOR}-fold or more, to {max(other.width for other in others):.2g}."
        )
    if not holds:
        detail += (
            f" min D ends at {widest.states.min_D[-1] + context.offset:.6g}. "
            f"A width of {widest.target_width:.2g} would settle it, "
            f"{context.describe_remedy(context.run)}."
        )
        if context.concavity_proved and not context.has_kink and run.rule != "vanilla":
            detail += (
                f" At the rate 1/n that needs {run.n[-1] * widest.width_ratio:.0e} steps or more."
            )
    if not context.concavity_proved:
        detail += " Concavity is not proved, so F* may be larger."
    if run.rule == "vanilla":
        detail += " The theorem says nothing of the vanilla rule."
    if context.run is not None:
        detail += f" {context.replay.description}"
        holds &= not context.replay.diverged
    evidence = _collect_evidence(context, brackets[0].run)
    where = widest.states.get_witness(-1) | {"n": int(run.n[-1])}
    margin = float(1 - widest.width_ratio) if holds else None
    return Check(NAME, "holds" if holds else "inconclusive", detail, margin, where, None, evidence)
