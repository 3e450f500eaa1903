"""An item within ε of the best: one scenario for each challenger."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dynamics.arrays import EPSILON, Array
from dynamics.errors import ProblemError
from dynamics.games.answers import Candidates
from dynamics.games.game import Game
from dynamics.games.tasks.comparisons import ComparisonSet, Items, validate_item_count
from dynamics.inputs import validate_float


class _EpsilonComparisons(ComparisonSet):
    def describe_scenario(self, scenario: int) -> str:
        return f"{super().describe_scenario(scenario)} by {-self.threshold:g}"


def build_epsilon_comparisons(items: Items, epsilon: float) -> ComparisonSet:
    """Compare the first best item with each other item, at the margin `epsilon`. Allow ties."""
    epsilon, item_count = validate_float("epsilon", epsilon, 0), len(items.means)
    validate_item_count(item_count, items.noun)
    if epsilon == 0:
        raise ProblemError("epsilon must be positive; for 0, use the task 'best-arm'.")
    best = int(items.means.argmax())
    return _EpsilonComparisons(
        items=items,
        answer=np.array([best]),
        first=np.full(item_count - 1, best),
        second=np.delete(np.arange(item_count), best),
        threshold=-epsilon,
    )


def replace_answer(comparisons: ComparisonSet, index: int) -> ComparisonSet:
    """Return the same task with the ε-good item `index` as its answer."""
    item_count = len(comparisons.items.means)
    return replace(
        comparisons,
        answer=np.array([index]),
        first=np.full(item_count - 1, index),
        second=np.delete(np.arange(item_count), index),
    )


def list_epsilon_candidates(
    comparisons: ComparisonSet,
    build_game: Callable[[int], Game],
    compute_bounds: Callable[[], Array],
) -> Candidates:
    """Return the items as candidate answers, of which those within ε of the best are correct."""
    items, epsilon = comparisons.items, -comparisons.threshold
    gaps = items.means.max() - items.means
    max_gaps = (items.means + items.rounding_errors).max() - (items.means - items.rounding_errors)
    return Candidates(
        # No number of samples certifies an item that is exactly ε below the best.
        is_correct=(gaps == 0) | (max_gaps < epsilon * (1 - EPSILON)),
        get_label=items.get_label,
        explain_incorrect=lambda index: (
            f"the mean of {items.get_label(index)} is {gaps[index]:g} below the highest, "
            f"and the gap must be less than epsilon = {epsilon:g}"
        ),
        build_game=build_game,
        compute_bounds=compute_bounds,
        preference=items.means,
    )
