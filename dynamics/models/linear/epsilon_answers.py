"""The choice among the ε-good items, with bounds that avoid solving most of their games."""

from dataclasses import replace
from typing import Any

import numpy as np

import dynamics
from dynamics._linalg.compensated import compensated_matmul
from dynamics.arrays import Array
from dynamics.games.answers import select_answer
from dynamics.games.building import IS_RESTORING
from dynamics.games.game import Game
from dynamics.games.tasks import ComparisonSet
from dynamics.games.tasks.epsilon_best_arm import list_epsilon_candidates, replace_answer
from dynamics.models.linear.design import LinearDesign
from dynamics.models.linear.game import LinearGame

# Covers the rounding error of a bound, and limits the size of a temporary array.
BOUND_SAFETY_FACTOR = 1.01
MAX_BLOCK_ENTRIES = 2**20


def build_epsilon_game(
    design: LinearDesign,
    vectors: Array,
    comparisons: ComparisonSet,
    problem: dict[str, Any],
    answer: int | None,
) -> LinearGame:
    """Build the game of certifying `answer`, or for None the ε-good item with the least T*."""
    items, epsilon = comparisons.items, -comparisons.threshold

    def build_game(index: int) -> LinearGame:
        return design.build_game(vectors, replace_answer(comparisons, index), -epsilon, problem)

    def build_best_arm_game(index: int) -> Game:
        """Build a cheaper game with the same F*: on independent arms, ε only widens each gap."""
        means = design.theta - design.theta[index] - epsilon
        means[index] = 0.0
        return dynamics.bandit(means, variances=design.variances)

    is_independent = problem["model"] == "gaussian"
    candidates = list_epsilon_candidates(
        comparisons,
        build_best_arm_game if is_independent else build_game,
        lambda: (
            _bound_independent_arms(design.theta, design.variances)
            if is_independent
            else _bound_linear_items(design, vectors, comparisons)
        ),
    )
    if answer is None and IS_RESTORING.get():
        # Release 0.1.0 certified the first highest mean, and its saved results record no answer.
        answer = int(items.means.argmax()) + 1
    certified = select_answer(candidates, answer)
    pinned = {"answer": certified.number} if certified.pinned else {}
    return replace(build_game(certified.number - 1), answer=certified, problem=problem | pinned)


def _bound_independent_arms(means: Array, variances: Array) -> Array:
    """Return 0 for an arm if another has no lower mean and no higher variance, else infinity.

    Certifying the other arm costs no more: its margins are no smaller, and giving it the more
    precise of the two estimates takes no more samples.
    """
    order = np.lexsort((variances, -means))
    preceding_minima = np.minimum.accumulate(np.append(np.inf, variances[order][:-1]))
    bounds = np.zeros(len(means))
    bounds[order[variances[order] < preceding_minima]] = np.inf
    return bounds


def _bound_linear_items(design: LinearDesign, vectors: Array, comparisons: ComparisonSet) -> Array:
    """Bound each F* by maxᵢ gᵢ at the uniform design, where the best item wins by ε.

    An item that repeats an earlier one has the same game, and gets 0.
    """
    items, best = comparisons.items, comparisons.answer[0]
    normals = compensated_matmul(vectors - vectors[best], design.span.basis)
    margins = items.means - items.means[best] - comparisons.threshold
    margins += items.rounding_errors + items.rounding_errors[best]
    squared_norms = np.einsum("ik,ik->i", normals, normals)
    distinct = np.unique(vectors, axis=0, return_index=True)[1]
    bounds = np.zeros(len(vectors))
    bounds[distinct] = np.inf
    bounded = distinct[(margins[distinct] > 0) & (squared_norms[distinct] > 0)]
    for block in np.array_split(bounded, 1 + len(bounded) * len(design.arms) // MAX_BLOCK_ENTRIES):
        shifts = normals[block] * (margins[block] / squared_norms[block])[:, None]
        bounds[block] = BOUND_SAFETY_FACTOR * np.abs(shifts @ design.unit_arms).max(axis=1) ** 2 / 2
    return bounds
