"""LinGame: AdaHedge against the skeptic's best response.

Each answer has its own AdaHedge weights w. In each round the skeptic plays the alternative closest
to the estimate under w. Arm i gains (|sᵢ| + b·√vᵢ)²/(2σᵢ²), where sᵢ is the shift of its mean in
that alternative, vᵢ is its posterior variance, and b = `optimism`·√(2 log t). The pulls track the
cumulative sum of w.

Reference: Degenne, Ménard, Shang and Valko (2020), "Gamification of Pure Exploration for Linear
Bandits".
"""

import math
from collections.abc import Callable

import numpy as np

from dynamics._jit import AnyStruct, Struct, compiled, kernel
from dynamics._linalg.vectors import axpy, fill_vector
from dynamics.arrays import Indices, Matrix, Vector
from dynamics.inputs import validate_float
from dynamics.learning.model import BanditModel
from dynamics.learning.posteriors.state import PosteriorState, set_leader_from_estimate
from dynamics.learning.rules.hedge import INITIAL_MIXABILITY_GAP, update_ada_hedge
from dynamics.learning.rules.rule import Policy, Rule, require_kernel, select_tracked_arm

# There can be 2^K answers, so the least recently used one is evicted beyond this number.
MAX_CACHED_ANSWERS = 128


class LinGameState(Struct):
    """One AdaHedge learner for each cached answer, in the rows of the matrices."""

    compute_best_response: Callable[[PosteriorState, AnyStruct, Vector, Vector, Vector], None]
    response_state: Struct
    optimism: float
    hash_keys: Indices
    """A random integer for each value, from which an answer's scenarios are hashed."""
    answer_hashes: Indices
    last_used: Indices
    scores: Matrix
    weights: Matrix
    mixability_gaps: Vector
    design: Vector
    shifts: Vector
    variances: Vector


@kernel
def _find_leader_slot(posterior: PosteriorState, state: LinGameState) -> int:
    """Return the row of the leader's learner, and initialise it if the leader is not cached."""
    leader, answer_hash, oldest = posterior.leader, 0, 0
    for x in range(len(posterior.z)):
        answer_hash += state.hash_keys[leader.high[x]] ^ (state.hash_keys[leader.low[x]] >> 1)
    for slot in range(len(state.answer_hashes)):
        if state.answer_hashes[slot] == answer_hash:
            return slot
        if state.last_used[slot] < state.last_used[oldest]:
            oldest = slot
    state.answer_hashes[oldest], state.mixability_gaps[oldest] = answer_hash, INITIAL_MIXABILITY_GAP
    fill_vector(state.scores[oldest], 0.0)
    fill_vector(state.weights[oldest], 1 / len(state.design))
    return oldest


@compiled
def select_arm(posterior: PosteriorState, state: LinGameState) -> float:
    """Update the leader's learner, and return the arm that tracks the cumulative weights."""
    set_leader_from_estimate(posterior)
    slot = _find_leader_slot(posterior, state)
    state.last_used[slot] = posterior.t
    weights, gains = state.weights[slot], state.shifts
    bonus = state.optimism * math.sqrt(2 * math.log(posterior.t))
    axpy(state.design, 1.0, weights)
    state.compute_best_response(
        posterior, state.response_state, weights, state.shifts, state.variances
    )
    for i in range(len(gains)):
        upper_bound = abs(state.shifts[i]) + bonus * math.sqrt(state.variances[i])
        gains[i] = posterior.precisions[i] * upper_bound * upper_bound / 2
    state.mixability_gaps[slot] = update_ada_hedge(
        state.scores[slot], weights, gains, state.mixability_gaps[slot]
    )
    return select_tracked_arm(posterior.counts, state.design, 1.0)


def create_policy(model: BanditModel, posterior: PosteriorState, optimism: float) -> Policy:
    """Validate the options and allocate the learners."""
    K = model.n_arms
    response = require_kernel("lingame", model.create_best_response(posterior))
    state = LinGameState(
        compute_best_response=response.function,
        response_state=response.state,
        optimism=validate_float("optimism", optimism, 0, 1e6),
        hash_keys=np.random.default_rng(0).integers(1, 2**40, model.value_count),
        answer_hashes=np.zeros(MAX_CACHED_ANSWERS, np.int64),
        last_used=np.zeros(MAX_CACHED_ANSWERS, np.int64),
        scores=np.empty((MAX_CACHED_ANSWERS, K)),
        weights=np.empty((MAX_CACHED_ANSWERS, K)),
        mixability_gaps=np.empty(MAX_CACHED_ANSWERS),
        design=np.ones(K),
        shifts=np.empty(K),
        variances=np.empty(K),
    )
    return Policy(select_arm, state, design=state.design)


LINGAME = Rule(create_policy, {"optimism": 1}, requires_gaussian=True)
