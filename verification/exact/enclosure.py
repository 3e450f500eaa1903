"""A rigorous enclosure of F*, for a game in which every D is concave.

At any interior p and any μ, min D(p) ≤ F* ≤ μ·D + max g − p·g, where g = ∇ₚF(p, μ). Both sides are
evaluated in ball arithmetic on the problem's exact numbers, so the solver only chooses the point.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from itertools import product

import numpy as np
from flint import arb, fmpq

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.formulas.balls import AmbiguousBranchError
from dynamics.formulas.precision import use_precision
from dynamics.formulas.proofs.scenario import PROOF_PRECISION_BITS
from verification.hypotheses.search.segments import round_to_rational, round_with_total

BallScores = Callable[[list[fmpq], list[fmpq]], tuple[list[arb], list[arb]]]

# Each interior point gives valid bounds. On a face the gradient's limit can depend on the approach.
INTERIOR_SHIFTS = (1e-100, 1e-20, 1e-14)
# Equal shifts preserve a symmetry, and unequal ones move the point off any tie of a minimum.
SHIFT_VARIATIONS = (0, 1e-3)
RELATIVE_TOLERANCE = 1e-13


@use_precision(PROOF_PRECISION_BITS)
def compute_value_bounds(enclose_scores: BallScores, p: Array, mu: Array) -> tuple[float, float]:
    """Return floats that enclose F*, from the balls for D and g at points near `p`."""
    lower, upper, weights = -math.inf, math.inf, round_with_total(mu, 1)
    for shift, variation in product(INTERIOR_SHIFTS, SHIFT_VARIATIONS):
        if upper - lower < RELATIVE_TOLERANCE * abs(upper):
            break
        shifts = shift * (1 + variation * np.cos(np.arange(len(p))))
        point = [
            round_to_rational(weight) + round_to_rational(offset)
            for weight, offset in zip(p, shifts)
        ]
        total = sum(point)
        point = [weight / total for weight in point]
        with suppress(AmbiguousBranchError, ZeroDivisionError):
            D, g = enclose_scores(point, weights)
            low = reduce(arb.min, D)
            high = compute_dot(weights, D) + reduce(arb.max, g) - compute_dot(point, g)
            if low.is_finite() and high.is_finite():
                lower = max(lower, math.nextafter(float(low.lower()), -math.inf))
                upper = min(upper, math.nextafter(float(high.upper()), math.inf))
    if not math.isfinite(upper - lower):
        raise ProblemError("D or its gradient could not be bounded near the optimum.")
    return lower, upper


def compute_dot(weights: Sequence[fmpq | arb], values: Sequence[arb]) -> arb:
    """Return the inner product as a ball."""
    return sum(weight * value for weight, value in zip(weights, values))
