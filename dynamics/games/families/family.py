"""The record that defines a reward family, and a kernel that several families share."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dynamics._jit import simd_kernel
from dynamics.arrays import Array
from dynamics.rng import RngState


class Family(NamedTuple):
    """A one-parameter exponential family of rewards, parametrised by its mean, with its prior."""

    name: str
    """The value of the key `model`."""
    divergence: Callable[[float, float, float, float], float]
    """Compiled: (mean, other, weight, other_weight) → KL(mean, weight·mean + other_weight·other).

    The weights sum to 1. Passing them separately avoids cancellation when the means are close.
    """
    variance: Callable[[float], float]
    """Compiled: mean → the variance of a reward."""
    build_divergence_expression: Callable[[Any, Any, Callable[[Any], Any]], Any]
    """(mean, other, log) → KL(mean, other) in closed form, for exact arithmetic."""
    is_valid_mean: Callable[[Any], Any]
    """An array of means → whether each is valid."""
    range_description: str
    """The valid means, as the end of the sentence "a mean must be ..."."""
    sample_rewards: Callable[[np.random.Generator, Array, Array, tuple[int, ...]], Array]
    """(generator, means, variances, shape) → rewards. Only Gaussian rewards use `variances`."""
    sample_posterior: Callable[[RngState, float, float], float]
    """Compiled: (rng, centre, weight) → a mean drawn from the conjugate posterior.

    After n rewards with sum s, weight = n + `prior_count` and centre = (s + `prior_sum`)/weight.
    """
    prior_count: float = 0.0
    prior_sum: float = 0.0
    mean_bounds: tuple[float, float] = (0.0, math.inf)
    """The infimum and supremum of the valid means."""
    max_simulated_mean: float = math.inf
    """The largest mean that `sample_rewards` accepts."""
    is_discrete: bool = False
    """Whether every reward is an integer. Each reward is also a valid mean."""


@simd_kernel
def compute_log_excess(excess: float, ratio: float) -> float:
    """Return x − log(1 + x) to full relative accuracy, given `excess` = x and `ratio` = 1 + x."""
    if abs(excess) > 0.5:
        return excess - math.log(ratio)
    # log(1 + x) = 2 artanh(s), whose first term cancels against x in closed form.
    s = excess / (2 + excess)
    square = s * s
    tail = _sum_artanh_tail(square, 7) if abs(excess) < 0.02 else _sum_artanh_tail(square, 31)
    return s * (excess - 2 * square * tail)


@simd_kernel
def _sum_artanh_tail(square: float, last_denominator: int) -> float:
    """Return 1/3 + s²/5 + s⁴/7 + ... for `square` = s², by two interleaved Horner sums."""
    even, odd = 0.0, 0.0
    for power in range(last_denominator, 0, -4):
        even = even * (square * square) + 1 / power
        odd = odd * (square * square) + 1 / (power + 2)
    return even + square * odd
