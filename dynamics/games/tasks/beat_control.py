"""The items that beat a control: one scenario for each other item."""

import numpy as np

from dynamics.errors import ProblemError
from dynamics.games.tasks.comparisons import ComparisonSet, Items, validate_item_count
from dynamics.inputs import validate_integer


class _ControlComparisons(ComparisonSet):
    def describe_scenario(self, scenario: int) -> str:
        pair = sorted((self.first[scenario], self.second[scenario]), key=self.items.means.item)
        return " beats ".join(map(self.items.get_label, pair))


def build_control_comparisons(items: Items, control: int) -> ComparisonSet:
    """Compare each other item with `control`, which is numbered from 1 as in a problem file."""
    item_count = len(items.means)
    validate_item_count(item_count, items.noun)
    control = validate_integer("control", control, 1, item_count) - 1
    others = np.delete(np.arange(item_count), control)
    gaps = items.means[others] - items.means[control]
    if (
        tied := np.abs(gaps) <= items.rounding_errors[others] + items.rounding_errors[control]
    ).any():
        raise ProblemError(
            f"The answer is undefined: {items.get_label(others[tied.argmax()])} is tied with "
            f"the control, {items.get_label(control)}."
        )
    return _ControlComparisons(
        items=items,
        is_complete_bipartite=True,
        answer=others[gaps > 0],
        first=np.full(item_count - 1, control),
        second=others,
    )
