"""Updates for Pareto sets, in which many scenarios share a pool and a pull changes few pools.

A scenario's D is a sum over its pools, one for each objective. A pull changes only the pools of
which its arm is a member: the weight of an arm below a pool's mean has no effect on it.
"""

from typing import NamedTuple, cast

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import axpy, fill_vector
from dynamics.arrays import EPSILON, Array, IndexTable, Indices, Vector
from dynamics.games.oracle import Oracle
from dynamics.iterates.scores import NO_INDEX, IncrementalUpdater, Scores
from dynamics.models.pareto.game import ParetoGame, ParetoState, form_pool
from dynamics.models.unstructured.game import MIN_WEIGHT
from dynamics.models.unstructured.updater import MAX_GROWTH

# A limit on the entries of all the scenarios' constraints, which bounds the memory of the pools.
MAX_ENTRIES = 20_000_000


class ParetoUpdaterState(Struct):
    """The distinct pools. Pool 0 is empty, and each other has a slot for each possible member."""

    scores: Scores
    bandit: ParetoState
    scenario_pools: IndexTable
    """Each scenario's pool in each objective, with shape (n_scenarios, d)."""
    first_entries: Indices
    """Each pool's first entry in the constraints."""
    slot_offsets: Indices
    """Pool k has the slots from slot_offsets[k], for its perturbed arm, to slot_offsets[k + 1]."""
    slot_arms: Indices
    slopes: Vector
    """Each slot's term of J."""
    arm_pools: Indices
    arm_ranks: Indices
    arm_offsets: Indices
    """From arm_offsets[i] to arm_offsets[i + 1], the pools with a slot for arm i, and its rank."""
    perturbed_scenarios: IndexTable
    """The first and the stop index of the scenarios that each arm can change."""
    pool_sizes: Indices
    pool_D: Vector
    pool_mu: Vector
    g_changes: Vector
    """Summing the changes apart from g keeps their rounding errors small."""


@kernel
def _update_pool(state: ParetoUpdaterState, pool: int) -> None:
    """Recompute the pool's D and slopes, and add the change in g to `g_changes`."""
    bandit, first_slot, entry = state.bandit, state.slot_offsets[pool], state.first_entries[pool]
    end = entry + state.slot_offsets[pool + 1] - first_slot - 1
    form_pool(bandit, state.slot_arms[first_slot], entry, end)
    size, D, mu = bandit.pool_size, 0.0, state.pool_mu[pool]
    arms, slopes = state.slot_arms[first_slot:], state.slopes[first_slot:]
    for rank in range(max(size, state.pool_sizes[pool])):
        arm, slope = np.uint64(arms[rank]), bandit.deviations[rank] ** 2 / 2 if rank < size else 0.0
        D += bandit.weights[arm] * slope
        state.g_changes[arm] += mu * (slope - slopes[rank])
        slopes[rank] = slope
    state.pool_D[pool], state.pool_sizes[pool] = D, size


@kernel
def _commit_changes(state: ParetoUpdaterState, first: int, stop: int) -> None:
    """Update g, and the D of the scenarios from `first` to `stop`."""
    axpy(state.scores.g, 1.0, state.g_changes)
    fill_vector(state.g_changes, 0.0)
    D, pools = state.scores.D[first:stop], state.scenario_pools[first:stop]
    for x in range(len(D)):
        total = 0.0
        for objective in range(pools.shape[1]):
            total += state.pool_D[np.uint64(pools[x, objective])]
        D[x] = total


@compiled
def _evaluate_scores(state: ParetoUpdaterState) -> float:
    scores = state.scores
    for i in range(len(scores.p)):
        state.bandit.weights[i], scores.g[i] = max(scores.p[i], MIN_WEIGHT), 0.0
    fill_vector(state.pool_mu, 0.0)
    fill_vector(state.slopes, 0.0)
    for x in range(len(scores.mu)):
        for objective in range(state.scenario_pools.shape[1]):
            state.pool_mu[np.uint64(state.scenario_pools[x, objective])] += scores.mu[x]
    for pool in range(1, len(state.pool_D)):
        _update_pool(state, pool)
    _commit_changes(state, 0, len(scores.D))
    return 8 * EPSILON


@compiled
def _update_scores(state: ParetoUpdaterState, arm: int, scenario: int) -> float:
    scores = state.scores
    if arm != NO_INDEX:
        state.bandit.weights[arm] += scores.step_size
        if state.bandit.weights[arm] > MAX_GROWTH * scores.p[arm]:
            return False
        for k in range(state.arm_offsets[arm], state.arm_offsets[arm + 1]):
            if state.arm_ranks[k] < state.pool_sizes[state.arm_pools[k]]:
                _update_pool(state, state.arm_pools[k])
        _commit_changes(state, state.perturbed_scenarios[arm, 0], state.perturbed_scenarios[arm, 1])
    if scenario != NO_INDEX:
        if scores.is_vanilla:
            fill_vector(scores.g, 0.0)
        for pool in state.scenario_pools[scenario]:
            state.pool_mu[pool] += scores.step_size
            first_slot = state.slot_offsets[pool]
            for slot in range(first_slot, first_slot + state.pool_sizes[pool]):
                scores.g[state.slot_arms[slot]] += scores.step_size * state.slopes[slot]
    fill_vector(scores.g_bounds.upper, np.inf)
    return True


class _Pools(NamedTuple):
    scenario_pools: Array
    perturbed_arms: Array
    first_entries: Array
    entry_counts: Array


def _find_distinct_pools(game: ParetoGame) -> _Pools:
    """Identify a pool by its perturbed arm, its objective and the arms that are not below it."""
    (starts, arms, objectives), (K, d) = game.constraints, game.means.shape
    ranks = np.column_stack([np.unique(-means, return_inverse=True)[1] for means in game.means.T])
    # A segment holds the entries of one set and one objective. These keys increase with the entry.
    segments = np.repeat(d * np.arange(len(starts) - 1), np.diff(starts)) + objectives
    keys = K * segments + ranks[arms, objectives]
    scenario_keys = K * (d * game.constraint_set_indices[:, None] + np.arange(d))
    first = np.searchsorted(keys, scenario_keys)
    stop = np.searchsorted(keys, scenario_keys + ranks[game.perturbed_arms], side="right")
    # Two entries get the same label if their segments are equal up to them.
    depths, labels = (
        np.arange(len(arms)) - np.searchsorted(segments, segments),
        d * arms + objectives,
    )
    label_count = K * d
    for depth in range(1, depths.max() + 1):
        entries = np.flatnonzero(depths == depth)
        pairs, inverse = np.unique(K * labels[entries - 1] + arms[entries], return_inverse=True)
        labels[entries], label_count = label_count + inverse, label_count + len(pairs)
    pool_keys = np.where(
        stop > first, label_count * game.perturbed_arms[:, None] + labels[stop - 1], -1
    )
    _, indices, inverse = np.unique(
        np.r_[-1, pool_keys.ravel()], return_index=True, return_inverse=True
    )
    indices = indices[1:] - 1
    return _Pools(
        inverse[1:].reshape(-1, d),
        game.perturbed_arms[indices // d],
        first.ravel()[indices],
        (stop - first).ravel()[indices],
    )


def create_updater(game: ParetoGame, oracle: Oracle, scores: Scores) -> IncrementalUpdater | None:
    """Return the updater of `scores`, or None if the pools might not fit in memory."""
    if np.diff(game.constraints.starts)[game.constraint_set_indices].sum() > MAX_ENTRIES:
        return None
    pools, K, X = _find_distinct_pools(game), game.n_arms, game.n_scenarios
    slot_counts, first_entries = np.r_[0, pools.entry_counts + 1], np.r_[0, pools.first_entries]
    slot_offsets, pool_count = np.r_[0, slot_counts.cumsum()], len(slot_counts)
    slot_pools = np.repeat(np.arange(pool_count), slot_counts)
    slot_ranks = np.arange(len(slot_pools)) - slot_offsets[slot_pools]
    slot_arms = game.constraints.arms[first_entries[slot_pools] + slot_ranks - 1]
    slot_arms[slot_ranks == 0] = pools.perturbed_arms
    order = np.argsort(slot_arms, kind="stable")
    # The scenarios of a dominated arm are consecutive, and an arm of the front can change any.
    perturbed_scenarios = np.tile([0, X], (K, 1))
    arms, first, counts = np.unique(game.perturbed_arms, return_index=True, return_counts=True)
    perturbed_scenarios[arms] = np.column_stack([first, first + counts])
    perturbed_scenarios[game.front] = 0, X
    state = ParetoUpdaterState(
        scores=scores,
        bandit=cast(ParetoState, oracle.state),
        scenario_pools=pools.scenario_pools,
        first_entries=first_entries,
        slot_offsets=slot_offsets,
        slot_arms=slot_arms,
        slopes=np.empty(len(slot_arms)),
        arm_pools=slot_pools[order],
        arm_ranks=slot_ranks[order],
        arm_offsets=np.searchsorted(slot_arms[order], np.arange(K + 1)),
        perturbed_scenarios=perturbed_scenarios,
        pool_sizes=np.zeros(pool_count, np.int64),
        pool_D=np.zeros(pool_count),
        pool_mu=np.empty(pool_count),
        g_changes=np.zeros(K),
    )
    return IncrementalUpdater(
        state, _update_scores, evaluate=_evaluate_scores, maintains_bounds=True
    )
