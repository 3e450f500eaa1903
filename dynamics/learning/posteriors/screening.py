"""Top-k with a working set of O(K) of the k(K − k) pairs in `high` and `low`.

The working set pairs each item with the opposite end of the last sampled pair and with its closest
known opponent, and continues a cyclic sweep over all pairs. The sample from Alt is conditioned on
the working set unless plain rejection succeeds. The likelihood ratio test is exact: it scans all
pairs, but only if every pair of the working set passes.
"""

import math
from typing import Any

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import fill_vector, vector_min, vector_sum
from dynamics.arrays import Flags, Indices, Vector
from dynamics.learning.answers import AnswerState, Delegate, is_correct, swap_boundary_items
from dynamics.learning.model import BanditModel
from dynamics.learning.posteriors.conditioning import (
    MAX_TRUNCATED_PROBABILITY,
    PROPOSALS_PER_ESTIMATE,
    compute_log_tail,
    sample_from_comparisons,
)
from dynamics.learning.posteriors.state import PosteriorState, compute_z_scores
from dynamics.rng import RngState, propose_normal_tail, sample_categorical, sample_uniform

PLAIN_ATTEMPTS = 4
# A pair whose z² exceeds the least by this much has a negligible probability.
NEGLIGIBLE_SQUARE = 60.0


class PairWorkingSet(Struct):
    """What the working set keeps between rounds. Vectors over items are indexed like the values."""

    answer: AnswerState
    is_inside: Flags
    opponents: Indices
    opponent_z: Vector
    candidates: Indices
    block_masses: Vector
    last_high: int = 0
    last_low: int = 0
    cursor: int = 0


@kernel
def _partition_items(order: Indices, size: int, values: Vector) -> None:
    """Move the `size` largest items to the front of `order`, by Hoare's selection."""
    first, last = 0, len(order) - 1
    while first < last:
        pivot, left, right = values[order[size]], first, last
        while left <= right:
            while values[order[left]] > pivot:
                left += 1
            while values[order[right]] < pivot:
                right -= 1
            if left <= right:
                order[left], order[right] = order[right], order[left]
                left, right = left + 1, right - 1
        if right < size:
            first = left
        if size < left:
            last = right


@compiled
def _update_answer(state: PairWorkingSet, answer: AnswerState, values: Vector) -> None:
    if swap_boundary_items(answer, values) and swap_boundary_items(answer, values):
        _partition_items(answer.order, answer.size, values)
    for index in range(len(answer.order)):
        state.is_inside[answer.order[index]] = index < answer.size


@kernel
def _find_boundary_items(answer: AnswerState, values: Vector) -> tuple[int, int]:
    """Return the least item inside the answer, and the largest outside it."""
    high, low = answer.order[0], answer.order[answer.size]
    for item in answer.order[: answer.size]:
        high = item if values[item] < values[high] else high
    for item in answer.order[answer.size :]:
        low = item if values[item] > values[low] else low
    return high, low


@kernel
def _fill_sweep(answer: AnswerState, first_slot: int, first_pair: int) -> None:
    """Fill the slots from `first_slot` with consecutive pairs of a cyclic order of all pairs."""
    size, rest = answer.size, len(answer.order) - answer.size
    inside, diagonal = first_pair % size, first_pair // size % rest
    outside = (diagonal + inside) % rest
    for x in range(first_slot, len(answer.high)):
        answer.high[x], answer.low[x] = answer.order[inside], answer.order[size + outside]
        inside, outside = inside + 1, outside + 1
        if inside == size:
            inside, diagonal = 0, (diagonal + 1) % rest
            outside = diagonal
        outside = 0 if outside == rest else outside


@kernel
def _fill_working_set(state: PairWorkingSet, answer: AnswerState, centre: Vector) -> None:
    item_count = len(answer.order)
    high, low = _find_boundary_items(answer, centre)
    last_high = state.last_high if state.is_inside[state.last_high] else high
    last_low = low if state.is_inside[state.last_low] else state.last_low
    for index in range(item_count):
        item, x = answer.order[index], item_count + index
        opponent = state.opponents[item]
        if index < answer.size:
            answer.high[index], answer.low[index] = item, last_low
            answer.high[x], answer.low[x] = item, low if state.is_inside[opponent] else opponent
        else:
            answer.high[index], answer.low[index] = last_high, item
            answer.high[x], answer.low[x] = opponent if state.is_inside[opponent] else high, item
    _fill_sweep(answer, 2 * item_count, state.cursor)
    state.cursor += len(answer.high) - 2 * item_count


@kernel
def _record_opponents(state: PairWorkingSet, answer: AnswerState, z: Vector) -> None:
    """Keep the pair of each item that has the least z, if that is below `opponent_z`."""
    for x in range(len(z)):
        high, low = answer.high[x], answer.low[x]
        if z[x] < state.opponent_z[high]:
            state.opponents[high], state.opponent_z[high] = low, z[x]
        if z[x] < state.opponent_z[low]:
            state.opponents[low], state.opponent_z[low] = high, z[x]


@kernel
def _list_reversed_items(state: PairWorkingSet, values: Vector) -> tuple[int, int]:
    """List the items of all reversed pairs in `candidates`. Count those inside, and all."""
    answer = state.answer
    high, low = _find_boundary_items(answer, values)
    inside_count = count = 0
    for index in range(len(answer.order)):
        item = answer.order[index]
        if values[item] < values[low] if index < answer.size else values[item] > values[high]:
            state.candidates[count] = item
            inside_count, count = inside_count + (index < answer.size), count + 1
    return inside_count, count


@kernel
def _sample_by_rejection(posterior: PosteriorState, state: PairWorkingSet) -> bool:
    """Try to sample `alternative` by plain rejection, and put a uniform reversed pair in slot 0."""
    answer, values, rng = state.answer, posterior.alternative, posterior.rng
    for _ in range(PLAIN_ATTEMPTS if len(posterior.user_samples) == 0 else 0):
        posterior.sample_values(posterior, posterior.model_state, rng, values)
        inside_count, count = _list_reversed_items(state, values)
        while count > 0:
            high = state.candidates[int(sample_uniform(rng) * inside_count)]
            low = state.candidates[inside_count + int(sample_uniform(rng) * (count - inside_count))]
            if values[high] < values[low]:
                answer.high[0], answer.low[0] = high, low
                return True
    return False


@compiled
def _sample_alternative(posterior: PosteriorState, state: PairWorkingSet) -> float:
    """Return the slot of the sampled pair. Another slot holds the most reversed pair."""
    answer, x = state.answer, 0
    _fill_working_set(state, answer, posterior.centre)
    if not _sample_by_rejection(posterior, state):
        x = sample_from_comparisons(posterior)
        fill_vector(state.opponent_z, math.inf)
        _record_opponents(state, answer, posterior.z)
    state.last_high, state.last_low = answer.high[x], answer.low[x]
    other = 1 if x == 0 else 0
    answer.high[other], answer.low[other] = _find_boundary_items(answer, posterior.alternative)
    return x


@compiled
def _compute_likelihood_ratio(
    posterior: PosteriorState, state: PairWorkingSet, answer: AnswerState, cutoff: float
) -> float:
    _fill_working_set(state, answer, posterior.estimate)
    fill_vector(state.opponent_z, math.inf)
    min_z = math.inf
    for block in range(-1, len(state.block_masses)):
        if block >= 0:
            _fill_sweep(answer, 0, block * len(answer.high))
        compute_z_scores(posterior, answer, True)
        _record_opponents(state, answer, posterior.z)
        min_z = min(min_z, vector_min(posterior.z))
        if block < 0 and min_z * min_z / 2 <= cutoff:
            break
    return min_z * min_z / 2


@kernel
def _weigh_block(posterior: PosteriorState, answer: AnswerState, block: int) -> float:
    """Load a block of pairs, set `proposal_weights` ∝ Φ(−z), and return the log of their sum."""
    first_pair, z, weights = block * len(answer.high), posterior.z, posterior.proposal_weights
    _fill_sweep(answer, 0, first_pair)
    compute_z_scores(posterior, answer, False)
    count = min(len(z), answer.size * (len(answer.order) - answer.size) - first_pair)
    min_z = vector_min(z[:count])
    max_log_tail = compute_log_tail(min_z)
    fill_vector(weights, 0.0)
    for x in range(count):
        if z[x] * z[x] < min_z * min_z + NEGLIGIBLE_SQUARE:
            weights[x] = math.exp(compute_log_tail(z[x]) - max_log_tail)
    return max_log_tail + math.log(vector_sum(weights))


@compiled
def _estimate_log_error(posterior: PosteriorState, state: PairWorkingSet, rng: RngState) -> float:
    """Estimate log P(Alt) as `conditioning.estimate_log_error` does, one block at a time."""
    answer, masses, values, count = state.answer, state.block_masses, posterior.alternative, 0
    for _ in range(PROPOSALS_PER_ESTIMATE):
        posterior.sample_values(posterior, posterior.model_state, rng, values)
        count += not is_correct(answer, values)
    if count > MAX_TRUNCATED_PROBABILITY * PROPOSALS_PER_ESTIMATE / 2:
        return math.log(count / PROPOSALS_PER_ESTIMATE)
    max_log_mass = -math.inf
    for block in range(len(masses)):
        masses[block] = _weigh_block(posterior, answer, block)
        max_log_mass = max(max_log_mass, masses[block])
    for block in range(len(masses)):
        masses[block] = math.exp(masses[block] - max_log_mass)
    rate, total = 0.0, vector_sum(masses)
    for _ in range(PROPOSALS_PER_ESTIMATE // 4):
        _weigh_block(posterior, answer, sample_categorical(rng, masses, total))
        x = sample_categorical(
            rng, posterior.proposal_weights, vector_sum(posterior.proposal_weights)
        )
        excess = -1.0
        while excess < 0:
            excess = propose_normal_tail(rng, max(posterior.z[x], 0.0))
        posterior.sample_truncated(posterior, posterior.model_state, answer, rng, x, excess)
        inside_count, count = _list_reversed_items(state, values)
        reversed_count = 0
        for high in state.candidates[:inside_count]:
            for low in state.candidates[inside_count:count]:
                reversed_count += values[high] < values[low]
        rate += 4 / PROPOSALS_PER_ESTIMATE / max(reversed_count, 1)
    return min(max_log_mass + math.log(total * rate), 0.0)


def create_screened_answer(model: BanditModel, order: Indices) -> AnswerState:
    """Create a top-k answer whose comparisons are a working set of `model.slot_count` pairs."""
    high, low = np.zeros((2, model.slot_count), np.int64)
    fields: dict[str, Any] = {
        "order": order.copy(),
        "high": high,
        "low": low,
        "values": np.empty(0),
    }
    state = PairWorkingSet(
        # This answer shares its arrays with the result, which cannot exist before its delegate.
        answer=AnswerState(size=model.top_count, is_top_k=True, **fields),
        is_inside=np.zeros(model.value_count, bool),
        opponents=np.full(model.value_count, order[0]),
        opponent_z=np.empty(model.value_count),
        candidates=np.empty(len(order), np.int64),
        block_masses=np.empty(math.ceil(model.scenario_count / model.slot_count)),
        last_high=int(order[0]),
        last_low=int(order[0]),
    )
    delegate = Delegate(
        state=state,
        update_answer=_update_answer,
        sample_alternative=_sample_alternative,
        compute_likelihood_ratio=_compute_likelihood_ratio,
        estimate_log_error=_estimate_log_error,
    )
    return AnswerState(size=model.top_count, is_top_k=True, delegate=delegate, **fields)
