"""Vectorised updates for Gaussian arms on two sides, with a scenario for each pair across them.

With the weights wᵢ = pᵢ/σᵢ² and c = (mᵢ − mⱼ)²/2, a pair has D = c·wᵢwⱼ/(wᵢ + wⱼ), and adds
μc·(wⱼ/(wᵢ + wⱼ))²/σᵢ² to gᵢ. A pull recomputes the g of its arm, and increases each g of the other
side, so nothing cancels.
"""

from typing import cast

import numpy as np

from dynamics._jit import Struct, compiled, kernel, simd_kernel
from dynamics._linalg.vectors import fill_vector
from dynamics.arrays import EPSILON, Array, Indices, Matrix, Vector
from dynamics.games.oracle import Oracle
from dynamics.iterates.block_bounds import raise_bound
from dynamics.iterates.scores import NO_INDEX, IncrementalUpdater, Scores
from dynamics.models.unstructured.game import MIN_WEIGHT, UnstructuredGame, UnstructuredState

# If more entries of g change, discarding its bounds is faster than raising them.
MAX_RAISED_BOUNDS = 8


class ComparisonSide(Struct):
    """The arms of one side. Each matrix has a row for each, and a column for each other arm."""

    arms: Indices
    precisions: Vector
    weights: Vector
    coefficients: Matrix
    """c for each pair."""
    weighted_coefficients: Matrix
    """μc for each pair."""
    stride: int
    """The difference between the indices of the scenarios of two consecutive rows."""


class BipartiteUpdaterState(Struct):
    """The two sides, and scratch arrays with an entry for each arm of the larger side."""

    scores: Scores
    inside: ComparisonSide
    outside: ComparisonSide
    rows: Indices
    """Each arm's row in `inside`, or the bitwise complement of its row in `outside`."""
    row_D: Vector
    g_changes: Vector


@simd_kernel
def _set_weight(
    state: BipartiteUpdaterState, side: ComparisonSide, other: ComparisonSide, row: int, new: float
) -> None:
    """Change the weight of the arm in `row` of `side` to `new`, and update D and g."""
    old, g, total = side.weights[row], state.scores.g, 0.0
    side.weights[row] = new
    coefficients, weighted = side.coefficients[row], side.weighted_coefficients[row]
    for k in range(len(coefficients)):
        weight = other.weights[k]
        inverse, old_fraction = 1 / (new + weight), old / (old + weight)
        fraction, other_fraction = new * inverse, weight * inverse
        total += weighted[k] * other_fraction * other_fraction
        state.row_D[k] = coefficients[k] * (weight * fraction)
        change = (fraction - old_fraction) * (fraction + old_fraction)
        state.g_changes[k] = weighted[k] * change * other.precisions[k]
    g[side.arms[row]] = total * side.precisions[row]
    D, stride = state.scores.D[row * side.stride :], np.uint64(other.stride)
    for k in range(len(coefficients)):  # Unsigned indices need no test for a negative value.
        D[np.uint64(k) * stride] = state.row_D[k]
        g[np.uint64(other.arms[k])] += state.g_changes[k]


@compiled
def _evaluate_scores(state: BipartiteUpdaterState) -> float:
    scores, inside, outside = state.scores, state.inside, state.outside
    for k in range(len(outside.arms)):
        outside.weights[k] = max(scores.p[outside.arms[k]], MIN_WEIGHT) * outside.precisions[k]
    fill_vector(scores.g, 0.0)
    fill_vector(inside.weights, 0.0)
    for row in range(len(inside.arms)):
        mu, weighted = scores.mu[row * inside.stride :], inside.weighted_coefficients[row]
        for k in range(len(weighted)):
            weighted[k] = mu[k] * inside.coefficients[row, k]
        for k in range(len(weighted)):
            outside.weighted_coefficients[k, row] = weighted[k]
        weight = max(scores.p[inside.arms[row]], MIN_WEIGHT) * inside.precisions[row]
        _set_weight(state, inside, outside, row, weight)
    return 4 * EPSILON


@kernel
def _add_scenario_weight(
    scores: Scores, side: ComparisonSide, row: int, column: int, fraction: float
) -> None:
    increment, arm = scores.step_size * side.coefficients[row, column], side.arms[row]
    side.weighted_coefficients[row, column] += increment
    scores.g[arm] += increment * fraction * fraction * side.precisions[row]
    raise_bound(scores.g_bounds, arm, scores.g[arm])


@compiled
def _update_scores(state: BipartiteUpdaterState, arm: int, scenario: int) -> float:
    scores, inside, outside = state.scores, state.inside, state.outside
    if arm != NO_INDEX:
        row = state.rows[arm]
        side, other, row = (inside, outside, row) if row >= 0 else (outside, inside, ~row)
        weight = side.weights[row] + scores.step_size * side.precisions[row]
        _set_weight(state, side, other, row, weight)
        if len(other.arms) > MAX_RAISED_BOUNDS:
            fill_vector(scores.g_bounds.upper, np.inf)
        else:
            for other_arm in other.arms:
                raise_bound(scores.g_bounds, int(other_arm), scores.g[other_arm])
    if scenario != NO_INDEX:
        row, column = divmod(scenario, inside.stride)
        inverse = 1 / (inside.weights[row] + outside.weights[column])
        _add_scenario_weight(scores, inside, row, column, outside.weights[column] * inverse)
        _add_scenario_weight(scores, outside, column, row, inside.weights[row] * inverse)
    return True


def create_bipartite_updater(
    game: UnstructuredGame, oracle: Oracle, scores: Scores
) -> IncrementalUpdater | None:
    """Return the updater, or None unless the scenarios are the pairs in row-major order."""
    bandit = cast(UnstructuredState, oracle.state)
    column_count = int(np.count_nonzero(bandit.first == bandit.first[0]))
    inside, outside = bandit.first[::column_count].copy(), bandit.second[:column_count]
    if not (
        len(inside) + len(outside) == game.n_arms
        and np.array_equal(bandit.first, np.repeat(inside, column_count))
        and np.array_equal(bandit.second, np.tile(outside, len(inside)))
    ):
        return None
    coefficients = (bandit.means[inside, None] - bandit.means[outside]) ** 2 / 2
    if len(bandit.corrections):
        coefficients *= bandit.corrections.reshape(coefficients.shape)
    rows = np.empty(game.n_arms, np.int64)
    rows[inside], rows[outside] = np.arange(len(inside)), ~np.arange(len(outside))

    def create_side(arms: Array, coefficients: Array, stride: int) -> ComparisonSide:
        return ComparisonSide(
            arms=arms,
            precisions=bandit.precisions[arms],
            weights=np.empty(len(arms)),
            coefficients=np.ascontiguousarray(coefficients),
            weighted_coefficients=np.empty((len(arms), coefficients.shape[1])),
            stride=stride,
        )

    state = BipartiteUpdaterState(
        scores=scores,
        inside=create_side(inside, coefficients, column_count),
        outside=create_side(outside, coefficients.T, 1),
        rows=rows,
        row_D=np.empty(max(coefficients.shape)),
        g_changes=np.empty(max(coefficients.shape)),
    )
    return IncrementalUpdater(
        state, _update_scores, evaluate=_evaluate_scores, maintains_bounds=True
    )
