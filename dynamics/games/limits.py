"""Limits on the size and the scale of a bandit."""

from collections.abc import Callable

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError

MAX_SCENARIOS = 2_000_000
# Bounds on a gap over its standard deviation. The derivatives of D contain its fourth power.
MIN_SCALED_GAP, MAX_SCALED_GAP = 1e-60, 1e60


def validate_scenario_count(count: int, limit: int = MAX_SCENARIOS) -> None:
    """Raise if the number of scenarios `count` exceeds `limit`."""
    if count > limit:
        raise ProblemError(f"This problem has {count:,} scenarios, and the limit is {limit:,}.")


def validate_gap_range(gaps: Array, deviations: Array, get_label: Callable[[int], str]) -> None:
    """Raise if a gap over its standard deviation would overflow or underflow in D."""
    with np.errstate(over="ignore", divide="ignore"):
        scaled_gaps = np.abs(gaps) / deviations
    if not (is_valid := (scaled_gaps >= MIN_SCALED_GAP) & (scaled_gaps <= MAX_SCALED_GAP)).all():
        index = int(is_valid.argmin())
        raise ProblemError(
            f"The scaled gap for {get_label(index)!r} is {scaled_gaps[index]:.3g}, but must be "
            f"between {MIN_SCALED_GAP:g} and {MAX_SCALED_GAP:g}."
        )
