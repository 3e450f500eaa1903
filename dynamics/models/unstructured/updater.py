"""In an unstructured bandit a pull changes only the scenarios that involve its arm."""

from typing import cast

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import fill_vector
from dynamics.arrays import Indices
from dynamics.games.oracle import Oracle
from dynamics.games.tasks import THRESHOLD_INDEX
from dynamics.iterates.block_bounds import raise_bound
from dynamics.iterates.scores import NO_INDEX, IncrementalUpdater, Scores
from dynamics.models.unstructured.bipartite_updater import create_bipartite_updater
from dynamics.models.unstructured.game import UnstructuredGame, UnstructuredState, get_correction
from dynamics.models.unstructured.pairs import compute_pair_divergences

# If a weight grew further, its arm's g would be the small difference of large terms.
MAX_GROWTH = 4.0
# With fewer scenarios, the vectorised updater of Gaussian arms is no faster.
MIN_VECTORIZED_SCENARIOS = 24


class UnstructuredUpdaterState(Struct):
    """The oracle's state, and an index from each arm to its scenarios."""

    scores: Scores
    bandit: UnstructuredState
    arm_scenarios: Indices
    arm_offsets: Indices
    """Arm i is in the scenarios arm_scenarios[arm_offsets[i] : arm_offsets[i + 1]]."""


@kernel
def _update_scenario(state: UnstructuredUpdaterState, x: int) -> None:
    """Update Dₓ, and scenario x's term of g, for the current weights."""
    scores, bandit = state.scores, state.bandit
    i, j, weights = bandit.first[x], bandit.second[x], bandit.weights
    if j == THRESHOLD_INDEX:
        scores.D[x] = weights[i] / bandit.precisions[i] * bandit.slopes[x, 0]
        return
    inverse, D = 1 / (weights[i] + weights[j]), 0.0
    fractions = weights[i] * inverse, weights[j] * inverse
    divergences = compute_pair_divergences(bandit, bandit.means[i], bandit.means[j], *fractions)
    for side, arm in enumerate((i, j)):
        divergence = divergences[side] * get_correction(bandit, x)
        slope = bandit.precisions[arm] * divergence
        scores.g[arm] += scores.mu[x] * (slope - bandit.slopes[x, side])
        bandit.slopes[x, side] = slope
        D += weights[arm] * divergence
    scores.D[x] = D


@kernel
def _raise_bounds(state: UnstructuredUpdaterState, x: int) -> None:
    for arm in (state.bandit.first[x], state.bandit.second[x]):
        if arm != THRESHOLD_INDEX:
            raise_bound(state.scores.g_bounds, arm, state.scores.g[arm])


@compiled
def _update_scores(state: UnstructuredUpdaterState, arm: int, scenario: int) -> float:
    scores, bandit = state.scores, state.bandit
    if arm != NO_INDEX:
        bandit.weights[arm] += scores.step_size * bandit.precisions[arm]
        if bandit.weights[arm] > MAX_GROWTH * scores.p[arm] * bandit.precisions[arm]:
            return False
        for k in range(state.arm_offsets[arm], state.arm_offsets[arm + 1]):
            _update_scenario(state, state.arm_scenarios[k])
        if len(scores.g_bounds.upper):
            for k in range(state.arm_offsets[arm], state.arm_offsets[arm + 1]):
                _raise_bounds(state, state.arm_scenarios[k])
    if scenario != NO_INDEX:
        if scores.is_vanilla:
            fill_vector(scores.g, 0.0)
        scores.mu[scenario] += scores.step_size
        scores.g[bandit.first[scenario]] += scores.step_size * bandit.slopes[scenario, 0]
        if bandit.second[scenario] != THRESHOLD_INDEX:
            scores.g[bandit.second[scenario]] += scores.step_size * bandit.slopes[scenario, 1]
        if len(scores.g_bounds.upper):
            _raise_bounds(state, scenario)
    return True


def create_updater(game: UnstructuredGame, oracle: Oracle, scores: Scores) -> IncrementalUpdater:
    """Return the sparse updater of `scores`, or the vectorised one if it applies."""
    if (
        game.model == "gaussian"
        and game.comparisons.is_complete_bipartite
        and game.n_scenarios >= MIN_VECTORIZED_SCENARIOS
        and not scores.is_vanilla
        and (updater := create_bipartite_updater(game, oracle, scores))
    ):
        return updater
    arms = np.concatenate([game.comparisons.first, game.comparisons.second])
    order = np.argsort(arms, kind="stable")
    state = UnstructuredUpdaterState(
        scores=scores,
        bandit=cast(UnstructuredState, oracle.state),
        arm_scenarios=order % game.n_scenarios,
        arm_offsets=np.searchsorted(arms[order], np.arange(game.n_arms + 1)),
    )
    return IncrementalUpdater(state, _update_scores, maintains_bounds=True)
