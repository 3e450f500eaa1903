"""Search a black-box D by its values: scan a line, and zoom in where it is least smooth.

On a smooth line the variation of the slope shrinks with the window. Around a kink it does not.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dynamics.arrays import Array
from dynamics.formulas.scale import estimate_noise
from dynamics.models.function.objective import Objective
from verification.hypotheses.search.points import (
    compute_max_step,
    sample_boundary_points,
    sample_central_points,
)

_GRID = np.linspace(-1, 1, 25)
_GRID_SPACING = _GRID[1] - _GRID[0]
_ZOOM_FACTOR = 4
_MAX_ZOOMS = 20
_PERSISTENT_ZOOMS = 4
MIN_FACE_DISTANCE = 1e-9
# A violation must exceed the measured noise this many times, and this fraction of D's scale.
NOISE_FACTOR = 1000
MIN_VIOLATION = 1e-9
# A solver inside D jumps by its tolerance wherever it takes one more iteration.
MIN_JUMP = 1e-5
# Its error may also be piecewise smooth, or confined to a region, and so escape measurement. This
# much is allowed for, unless D is so small that its solver cannot have such an absolute tolerance.
SOLVER_ERROR, MIN_SOLVED_SIZE = 1e-10, 1e-6


class ChordViolation(NamedTuple):
    """A violation of the hypothesis `name` on the segment p ± step·direction."""

    name: str
    scenario: int
    p: Array
    direction: Array
    step: float
    size: float
    """How far D is below its chord, or by how much its slope jumps."""


class _ScanWindow(NamedTuple):
    centre: Array
    radius: float
    variation: float
    """The total variation of the slope across the window."""


def sample_line(rng: np.random.Generator, n_arms: int) -> tuple[Array, Array, float]:
    """Return the centre, direction and half-length of a random line inside the simplex."""
    if rng.random() < 0.5:
        endpoints = (
            sample_central_points(rng, 2, n_arms)
            if rng.random() < 0.5
            else rng.dirichlet([0.5] * n_arms, 2)
        )
        p, direction = endpoints.mean(axis=0) + MIN_FACE_DISTANCE, endpoints[1] - endpoints[0]
    else:
        p = sample_boundary_points(rng, 1, n_arms, decades=9)[0] + MIN_FACE_DISTANCE
        direction = p * rng.standard_normal(n_arms) * (rng.random(n_arms) < rng.random())
        direction[p.argsort()[rng.integers(n_arms - 1)]] += p.min()
        direction[p.argmax()] -= direction.sum()
    p, direction = p / p.sum(), direction / np.abs(direction).max()
    return p, direction, rng.choice([0.95, 0.6, 0.3]) * float(compute_max_step(p, direction))


def estimate_line_noise(objective: Objective, p: Array, displacement: Array) -> Array:
    """Return each scenario's noise on p ± `displacement`, and at least its rounding error.

    On a short line a coarsely rounded function is constant, so differences alone would give 0.
    """
    size = np.abs(
        objective.evaluate_points(np.array([p - displacement / 2, p + displacement / 2]))
    ).max(axis=0)
    rounding = objective.relative_noise * (size + objective.scales)
    return np.maximum(estimate_noise(objective.evaluate_points, p, displacement), rounding)


def get_solver_error(objective: Objective) -> Array:
    """Return, for each scenario, the absolute error that a solver inside D could explain."""
    return np.where(objective.scales >= MIN_SOLVED_SIZE, SOLVER_ERROR, 0.0)


def scan_line(
    objective: Objective, line: tuple[Array, Array, float], scenario: int
) -> Iterator[ChordViolation]:
    """Yield the violations on `line`: of concavity by any D, and of smoothness by `scenario`."""
    centre, direction, radius = line
    noise = NOISE_FACTOR * estimate_line_noise(objective, centre, radius * direction)
    solver_error = get_solver_error(objective)
    threshold = np.max([noise, solver_error, MIN_VIOLATION * objective.scales], axis=0)
    # The zoom ends where a kink still exceeds the solver's error in the widest window compared.
    noise = np.maximum(noise, 2 * solver_error / _ZOOM_FACTOR**_PERSISTENT_ZOOMS)
    windows = []
    for _ in range(_MAX_ZOOMS):
        points, spacing = centre + radius * _GRID[:, None] * direction, radius * _GRID_SPACING
        values = objective.evaluate_points(points)
        for span in (12, 4, 1):
            defects = (values[2 * span :] + values[: -2 * span]) / 2 - values[span:-span]
            k, x = np.unravel_index((defects / threshold).argmax(), defects.shape)
            violation = ChordViolation(
                "concavity", int(x), points[k + span], direction, span * spacing, defects[k, x]
            )
            if violation.size > threshold[x] and not _is_small_jump(objective, violation):
                yield violation
        second_differences = np.diff(values[:, scenario], 2)
        if np.abs(second_differences).sum() < 10 * noise[scenario]:
            break
        windows.append(_ScanWindow(centre, radius, np.abs(second_differences).sum() / spacing))
        peak_index = (
            4 + np.abs(np.diff(second_differences, 6)).argmax()
        )  # Eighth differences ignore curvature.
        centre, radius = points[peak_index], radius / _ZOOM_FACTOR
    if len(windows) > _PERSISTENT_ZOOMS:
        *wider, last = windows[-1 - _PERSISTENT_ZOOMS :]
        is_persistent = min(w.variation for w in (*wider, last)) > 0.9 * wider[0].variation
        is_jump = last.variation > _ZOOM_FACTOR**_PERSISTENT_ZOOMS / 2 * wider[0].variation
        min_variation = max(
            threshold[scenario], is_jump * len(_GRID) * MIN_JUMP * objective.scales[scenario]
        )
        # At a kink the variation is constant. Noise makes it grow, as a jump or a cusp does.
        reference = last if last.variation > 2 * wider[0].variation else wider[0]
        is_resolved = (
            reference.variation * reference.radius * _GRID_SPACING > 10 * solver_error[scenario]
        )
        if is_persistent and is_resolved and wider[0].variation * wider[0].radius > min_variation:
            yield ChordViolation(
                "smoothness", scenario, last.centre, direction, wider[0].radius / 4, last.variation
            )


def _is_small_jump(objective: Objective, violation: ChordViolation) -> bool:
    """Detect a jump, which unlike a convex region has a concave corner as large as its defect."""
    if violation.size > MIN_JUMP * objective.scales[violation.scenario]:
        return False
    offsets = violation.step * np.linspace(-1.04, 1.04, 79)
    values = objective.evaluate_points(violation.p + offsets[:, None] * violation.direction)[
        :, violation.scenario
    ]
    return bool(np.diff(values, 2).min() < -violation.size / 2)
