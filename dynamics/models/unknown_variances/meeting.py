"""The least cost of making two Gaussian means equal, when their variances may change too.

Moving a mean by d costs ½ log(1 + d²/σ²) once the variance is minimised out. In units of the gap,
let the first arm have the variance a and move by s, and the second have b and move by t = 1 − s.
The cost is stationary where the ratio of the first arm's weight to the second's equals

    R(x) = x (a + s²)/(b + t²),  with x = t/s.

If R increases, its root is the only minimum. With a large gap R decreases between two folds. There
is then a local minimum on each side of them, called a branch, and D has a kink where the two tie.
"""

import math
from typing import TypeVar

import numpy as np

from dynamics._jit import kernel
from dynamics.arrays import EPSILON, Array

Real = TypeVar("Real", float, Array)

MAX_NEWTON_STEPS = 200
GRID_SIZE, REFINEMENT_COUNT, BISECTION_COUNT = 17, 12, 60
# The largest value of 2ts², which bounds how far each arm can lower the slope of R.
MAX_SLOPE_TERM = 8 / 27


@kernel
def compute_slope(x: Real, a: Real, b: Real) -> Real:
    """Return d log R / d log x."""
    t, s = x / (1 + x), 1 / (1 + x)
    return 1 - 2 * t * s * (s / (a + s * s) + t / (b + t * t))


@kernel
def compute_ratio(x: float, a: float, b: float) -> float:
    """Return R(x)."""
    t, s = x / (1 + x), 1 / (1 + x)
    return x * (a + s * s) / (b + t * t)


@kernel
def minimize_on_branch(ratio: float, a: float, b: float, start: float, end: float) -> float:
    """Return the x of least cost in [start, end], an interval on which R increases."""
    low, high = max(start, ratio * b / (a + 1)), min(end, ratio * (b + 1) / a)
    if start > 0 and compute_ratio(start, a, b) >= ratio:
        return start
    if end < math.inf and compute_ratio(end, a, b) <= ratio:
        return end
    x = math.sqrt(low) * math.sqrt(high)
    for _ in range(MAX_NEWTON_STEPS):
        residual = math.log(compute_ratio(x, a, b) / ratio)
        low, high = (low, x) if residual > 0 else (x, high)
        trial = x * math.exp(-residual / compute_slope(x, a, b))
        if abs(residual) <= 4 * EPSILON or high - low <= 4 * EPSILON * high:
            break
        x = trial if low < trial < high else math.sqrt(low) * math.sqrt(high)
    return x


def locate_folds(a: Array, b: Array) -> Array:
    """Return each pair's end of the left branch and start of the right one, of shape (n, 2).

    Both are infinite if R increases everywhere, so that the left branch is the whole range.
    """
    folds = np.full((len(a), 2), np.inf)
    if not (pairs := np.flatnonzero(MAX_SLOPE_TERM * (1 / a + 1 / b) >= 1)).size:
        return folds
    a, b = a[pairs], b[pairs]
    # The slope is positive at these limits, where t or s is small against its variance.
    limits = np.log([np.minimum(b, 1) / 16, 16 / np.minimum(a, 1)])
    low, high = limits
    for _ in range(REFINEMENT_COUNT):
        grid, spacing = np.linspace(low, high, GRID_SIZE, retstep=True)
        steepest = grid[np.argmin(compute_slope(np.exp(grid), a, b), axis=0), np.arange(len(a))]
        low, high = steepest - spacing, steepest + spacing
    inside, outside = np.array([steepest, steepest]), limits
    for _ in range(BISECTION_COUNT):
        middle = (inside + outside) / 2
        is_inside = compute_slope(np.exp(middle), a, b) < 0
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    is_folded = compute_slope(np.exp(steepest), a, b) < 0
    folds[pairs] = np.where(is_folded, np.exp(outside), np.inf).T
    return folds
