"""Event location by cubic Hermite interpolation of a guard over one step."""

import math

from dynamics._jit import kernel
from dynamics.flow import constants as const


@kernel
def find_first_crossing(y0: float, s0: float, y1: float, s1: float, tolerance: float) -> float:
    """Return the fraction of the step at which it should end, or 1 if no event occurs.

    The guard has value `y0` and slope `s0` at 0, and `y1` and `s1` at 1. If the cubic falls below
    −`tolerance`, the result is its first root. If only its error bound does, it is the minimiser.
    """
    curvature = abs(s0 - (y1 - y0)) + abs(s1 - (y1 - y0))
    if min(y0, y1) - const.CUBIC_DEVIATION_BOUND * curvature > -tolerance:
        return 1.0
    b, c = 3 * (y1 - y0) - 2 * s0 - s1, s0 + s1 - 2 * (y1 - y0)
    low, high = 0.0, 1.0 if y1 < -tolerance else -1.0
    discriminant = b * b - 3 * c * s0
    if discriminant > 0:
        q = -(b + math.copysign(math.sqrt(discriminant), b))
        minimizer, maximizer = (s0 / q, q / (3 * c)) if b >= 0 else (q / (3 * c), s0 / q)
        if 0 < minimizer < 1:
            minimum = y0 + minimizer * (s0 + minimizer * (b + minimizer * c))
            model_error = (
                const.CUBIC_MODEL_ERROR * curvature * (4 * minimizer * (1 - minimizer)) ** 2
            )
            if minimum < -tolerance:
                high = minimizer
            elif high < 0 and minimum - model_error < -tolerance:
                return minimizer
        if 0 < maximizer < high:
            low = maximizer
    if high < 0:
        return 1.0
    theta = high
    for _ in range(const.MAX_ROOT_ITERATIONS):
        value = y0 + theta * (s0 + theta * (b + theta * c))
        low, high = (theta, high) if value > 0 else (low, theta)
        step = value / (s0 + theta * (2 * b + 3 * theta * c))
        if abs(step) <= const.ROOT_TOLERANCE * theta:
            break
        theta = theta - step if low < theta - step < high else (low + high) / 2
    return min(theta, 1 - const.ROOT_TOLERANCE)
