"""User-defined scenarios of a Gaussian or linear bandit: one half-space for each."""

from dataclasses import dataclass

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.tasks import THRESHOLD_INDEX, ComparisonSet, Items


@dataclass(frozen=True, kw_only=True, eq=False)
class HalfSpaceComparisons(ComparisonSet):
    """The items are the normals, and each has its own threshold in `offsets`."""

    offsets: Array

    def describe_scenario(self, scenario: int) -> str:
        """Return the label of the scenario's half-space."""
        return self.items.get_label(self.first[scenario])


def build_half_space_comparisons(normals: Array, offsets: Array, items: Items) -> ComparisonSet:
    """Build the scenarios {ϑ : normals[x]·ϑ ≤ offsets[x]}, none of which may contain θ."""
    count = len(normals)
    for name, values in (("offsets", offsets), ("scenario_labels", items.labels)):
        if values is not None and len(values) != count:
            raise ProblemError(f"{name} has {len(values)} entries, but normals has {count} rows.")
    if not (is_nonzero := normals.any(axis=1)).all():
        raise ProblemError(f"The normal of {items.get_label(int(is_nonzero.argmin()))} is zero.")
    if (contains_truth := items.means - offsets <= items.rounding_errors).any():
        x = int(contains_truth.argmax())
        raise ProblemError(
            f"The truth lies in the half-space of {items.get_label(x)}: its normal gives "
            f"{items.means[x]:g}, which must be above its offset {offsets[x]:g}."
        )
    return HalfSpaceComparisons(
        task="half-spaces",
        items=items,
        answer=np.arange(count),
        first=np.arange(count),
        second=np.full(count, THRESHOLD_INDEX),
        offsets=offsets,
    )
