"""The k best items: one scenario for each pair of an item inside and an item outside."""

import numpy as np

from dynamics.errors import ProblemError
from dynamics.games.limits import validate_scenario_count
from dynamics.games.tasks.comparisons import ComparisonSet, Items, validate_item_count
from dynamics.inputs import validate_integer


def build_top_k_comparisons(items: Items, k: int = 1) -> ComparisonSet:
    """Compare each of the `k` best items with each other item."""
    item_count = len(items.means)
    validate_item_count(item_count, items.noun)
    k = validate_integer("k", k, 1, item_count - 1)
    validate_scenario_count(k * (item_count - k))
    ranking = np.argsort(-items.means, kind="stable")
    last, next_best = ranking[k - 1 : k + 1]
    if items.means[last] - items.means[next_best] <= items.rounding_errors[[last, next_best]].sum():
        position = f"the best {items.noun}" if k == 1 else f"place {k}"
        raise ProblemError(
            f"The answer is undefined: {items.get_label(last)} and {items.get_label(next_best)} "
            f"are tied for {position}, with mean {items.means[last]:g}."
        )
    inside, outside = np.sort(ranking[:k]), np.sort(ranking[k:])
    return ComparisonSet(
        items=items,
        is_complete_bipartite=True,
        answer=inside,
        first=np.repeat(inside, item_count - k),
        second=np.tile(outside, k),
    )
