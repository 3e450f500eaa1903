"""The items above a threshold: one scenario for each item."""

import numpy as np

from dynamics.errors import ProblemError
from dynamics.games.tasks.comparisons import THRESHOLD_INDEX, ComparisonSet, Items
from dynamics.inputs import validate_float


def build_threshold_comparisons(items: Items, threshold: float) -> ComparisonSet:
    """Compare each item with `threshold`."""
    threshold = validate_float("threshold", threshold)
    tied_indices = np.flatnonzero(np.abs(items.means - threshold) <= items.rounding_errors)
    if tied_indices.size:
        raise ProblemError(
            f"The answer is undefined: the mean of {items.get_label(tied_indices[0])} "
            f"is on the threshold {threshold:g}."
        )
    return ComparisonSet(
        items=items,
        is_complete_bipartite=True,
        answer=np.flatnonzero(items.means > threshold),
        first=np.arange(len(items.means)),
        second=np.full(len(items.means), THRESHOLD_INDEX),
        threshold=threshold,
    )
