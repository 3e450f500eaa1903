"""Successive halving, which spends a fixed budget of T pulls in L = ⌈log₂ K⌉ phases.

A phase pulls each of the n remaining arms ⌊T/(nL)⌋ times, and keeps the ⌈n/2⌉ best sample means of
that phase. The last phase also takes the pulls that rounding has left. With a stopping rule, or
without a budget, the schedule instead restarts with T = KL, 2KL, 4KL and so on.

Reference: Karnin, Koren and Somekh (2013), "Almost Optimal Exploration in Multi-Armed Bandits".
"""

import math

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import copy_vector, fill_vector
from dynamics.arrays import Indices, Vector
from dynamics.errors import ProblemError
from dynamics.learning.model import BanditModel
from dynamics.learning.posteriors.state import PosteriorState
from dynamics.learning.rules.rule import Policy, Rule, compute_sample_mean
from dynamics.learning.stopping import MAX_ROUNDS


class HalvingState(Struct):
    """The remaining arms `order[:size]`, and the counts and sums at the start of the phase."""

    order: Indices
    size: int
    budget: int
    phase_count: int
    is_doubling: bool
    start_counts: Vector
    start_sums: Vector


@kernel
def _compute_phase_mean(posterior: PosteriorState, state: HalvingState, i: int) -> float:
    return (posterior.sums[i] - state.start_sums[i]) / (posterior.counts[i] - state.start_counts[i])


@kernel
def _find_least_pulled(posterior: PosteriorState, state: HalvingState) -> tuple[int, float]:
    """Return the remaining arm with the fewest pulls in this phase, and their number."""
    arm, min_count = -1, math.inf
    for index in range(state.size):
        i = state.order[index]
        if posterior.counts[i] - state.start_counts[i] < min_count:
            arm, min_count = i, posterior.counts[i] - state.start_counts[i]
    return arm, min_count


@kernel
def _halve_arms(posterior: PosteriorState, state: HalvingState) -> None:
    """Move the worse half of the remaining arms behind `size`."""
    order, kept_count = state.order, (state.size + 1) // 2
    while state.size > kept_count:
        worst, min_mean = 0, math.inf
        for index in range(state.size):
            mean = _compute_phase_mean(posterior, state, order[index])
            if mean <= min_mean:
                worst, min_mean = index, mean
        state.size -= 1
        order[worst], order[state.size] = order[state.size], order[worst]


@compiled
def select_arm(posterior: PosteriorState, state: HalvingState) -> float:
    """Return the remaining arms in turn, and start the next phase once each has its quota."""
    arm, count = _find_least_pulled(posterior, state)
    quota = state.budget // (state.size * state.phase_count)
    if count < quota or (state.size == 2 and not state.is_doubling):
        return arm
    if state.size == 2:
        state.size, state.budget = len(state.order), 2 * state.budget
    else:
        _halve_arms(posterior, state)
    copy_vector(state.start_counts, posterior.counts)
    copy_vector(state.start_sums, posterior.sums)
    return state.order[0]


@compiled
def recommend(posterior: PosteriorState, state: HalvingState, values: Vector) -> None:
    """Rank the remaining arms by their means in the last phase, or before it by all rewards."""
    is_last_phase = state.size == 2 and _find_least_pulled(posterior, state)[1] > 0
    fill_vector(values, -math.inf)
    for index in range(state.size):
        i = state.order[index]
        values[i] = (
            _compute_phase_mean(posterior, state, i)
            if is_last_phase
            else compute_sample_mean(posterior, i)
        )


def create_policy(model: BanditModel, posterior: PosteriorState) -> Policy:
    """Validate the budget and create the policy. A random order of the arms breaks ties."""
    K, phase_count = model.n_arms, (model.n_arms - 1).bit_length()
    is_doubling = posterior.threshold.base < math.inf or posterior.round_budget == MAX_ROUNDS
    if not is_doubling and posterior.round_budget < K * phase_count:
        raise ProblemError(
            f"successive-halving on {K:,} arms needs rounds of at least {K * phase_count:,}, which "
            "is one pull of each arm in each phase."
        )
    state = HalvingState(
        order=posterior.leader.order.copy(),
        size=K,
        budget=K * phase_count if is_doubling else posterior.round_budget,
        phase_count=phase_count,
        is_doubling=is_doubling,
        start_counts=np.zeros(K),
        start_sums=np.zeros(K),
    )
    return Policy(select_arm, state, recommend=None if is_doubling else recommend)


SUCCESSIVE_HALVING = Rule(create_policy, pulls_answer_items=True, tasks=("best-arm",))
