"""Estimate the magnitude of a user's D and of its rounding errors."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from dynamics.arrays import EPSILON, Array
from dynamics.errors import ProblemError

_SAMPLE_COUNT = 6
_RELATIVE_SPREAD = 0.1


def estimate_scales(D: Callable[[Array], Array], start: Array) -> Array:
    """Return each scenario's largest |D| near the centre, or else near `start`. It is never 0."""
    factors = np.random.default_rng(0).uniform(1 - _RELATIVE_SPREAD, 1, (_SAMPLE_COUNT, len(start)))
    for points in (factors, factors * start):
        values = []
        for point in points:
            with suppress(ProblemError):  # A run that meets such a point will report it.
                values.append(D(point / point.sum()))
        if values:
            break
    scales = np.abs(values or [D(start)]).max(axis=0)
    return np.where(scales > 0, scales, scales.max() or 1.0)


def estimate_noise(
    evaluate_points: Callable[[Array], Array], p: Array, displacement: Array
) -> Array:
    """Return each scenario's noise on p ± `displacement`, from sixth differences.

    Their step is so short that a smooth D contributes nothing to them.
    """
    offsets = np.array([-0.61, 0.07, 0.53])[:, None] + 1e-4 * np.arange(9)
    values = evaluate_points(p + offsets.reshape(-1, 1) * displacement).reshape(*offsets.shape, -1)
    return np.median(np.abs(np.diff(values, 6, axis=1)).max(axis=1), axis=0) / 30


def estimate_relative_noise(
    evaluate_points: Callable[[Array], Array], scales: Array, n_arms: int
) -> Array:
    """Return each scenario's noise divided by its scale: about 1e-8 in single precision."""
    endpoints = np.random.default_rng(0).dirichlet(np.full(n_arms, 2.0), (_SAMPLE_COUNT, 2))
    estimates = []
    for a, b in endpoints:
        with suppress(ProblemError):
            estimates.append(estimate_noise(evaluate_points, (a + b) / 2, (a - b) / 2))
    return np.maximum(EPSILON, np.median(estimates or [0 * scales], axis=0) / scales)
