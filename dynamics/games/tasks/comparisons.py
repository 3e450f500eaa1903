"""A task applied to one instance: the comparisons that determine its answer."""

from dataclasses import dataclass
from typing import NamedTuple

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.game import get_label

THRESHOLD_INDEX = -1
"""The value of `second` in a comparison of one item with the threshold."""


class Items(NamedTuple):
    """The arms or targets to decide among."""

    means: Array
    rounding_errors: Array
    """A bound on the rounding error of each mean."""
    labels: tuple[str, ...] | None
    noun: str = "arm"

    def get_label(self, index: int) -> str:
        """Return the name of the item `index`."""
        return get_label(self.labels, index, self.noun)


@dataclass(frozen=True, kw_only=True, eq=False)
class ComparisonSet:
    """The comparisons that determine an answer: it changes if and only if one of them reverses.

    Scenario x reverses the order of the items `first[x]` and `second[x]`. If `second[x]` is
    `THRESHOLD_INDEX`, it moves the item `first[x]` across `threshold`.
    """

    task: str = ""
    """The key in `TASKS`, which `build_comparisons` fills in."""
    items: Items
    answer: Array
    """The indices of the items in the answer."""
    first: Array
    second: Array
    threshold: float = 0.0
    is_complete_bipartite: bool = False
    """Set only if the items form two sides, and each pair across them is listed, as in top-k.

    `solve` and `iterate` use faster methods that rely on this.
    """

    def describe_scenario(self, scenario: int) -> str:
        """Return the label of a scenario, such as "arm 2 beats arm 1"."""
        first, second = self.first[scenario], self.second[scenario]
        if second != THRESHOLD_INDEX:
            return f"{self.items.get_label(second)} beats {self.items.get_label(first)}"
        side = "below" if self.items.means[first] > self.threshold else "above"
        return f"{self.items.get_label(first)} is {side} the threshold"


def validate_item_count(item_count: int, noun: str) -> None:
    """Raise `ProblemError` unless there are at least two items."""
    if item_count < 2:
        raise ProblemError(f"There is only one {noun}, so there is nothing to identify.")
