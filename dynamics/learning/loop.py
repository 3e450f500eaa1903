"""The compiled loop of every learner: select an arm, update the posterior, test and record."""

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import copy_vector
from dynamics.arrays import Flags, Indices, Matrix, Vector
from dynamics.learning.answers import AnswerState, is_correct
from dynamics.learning.learner import (
    LearnerState,
    observe_reward,
    select_next_arm,
    update_recommendation,
)
from dynamics.learning.posteriors.conditioning import estimate_log_error
from dynamics.learning.rules.rule import STOP
from dynamics.rng import RngState


class CheckpointBuffer(Struct):
    """One row for each checkpoint. It has its own `rng`, so that measuring does not alter a run."""

    checkpoints: Indices
    counts: Matrix
    is_wrong: Flags
    answer_ids: Indices
    plugin_answer_ids: Indices
    log_posterior_error: Vector
    true_values: Vector
    true_answer: AnswerState
    rng: RngState
    plugin_answer_id: int = -1
    """The number of a Python rule's own recommendation, or −1."""
    row_count: int = 0


class SimulationState(Struct):
    """The state of one replication, including its last `arm`."""

    learner: LearnerState
    rewards: Matrix
    """A ring buffer of pre-sampled rewards for each arm, of a power of two rewards."""
    output_count: int
    buffer: CheckpointBuffer
    arm: int = -1


@compiled
def run_rounds(state: SimulationState, end_round: int) -> bool:
    """Run until `end_round` or a stop. Return True early if `state.arm` needs new rewards."""
    learner, buffer, width = state.learner, state.buffer, state.output_count
    posterior, index_mask = learner.posterior, state.rewards.shape[1] // width - 1
    while posterior.t < end_round and not learner.is_stopped:
        arm, is_exhausted = select_next_arm(learner), False
        if arm == STOP:
            learner.is_stopped = True
        else:
            index = int(posterior.counts[arm]) & index_mask
            observe_reward(learner, arm, state.rewards[arm, index * width : (index + 1) * width])
            state.arm, is_exhausted = arm, index == index_mask
        if learner.is_stopped or posterior.t == buffer.checkpoints[buffer.row_count]:
            _record_checkpoint(state)
        if is_exhausted:
            return True
    return False


@kernel
def _record_checkpoint(state: SimulationState) -> None:
    posterior, buffer = state.learner.posterior, state.buffer
    update_recommendation(state.learner)
    posterior.update_answer(buffer.true_answer, buffer.true_values)
    row = buffer.row_count
    copy_vector(buffer.counts[row], posterior.counts)
    buffer.is_wrong[row] = not is_correct(state.learner.recommended, buffer.true_values)
    buffer.answer_ids[row] = state.learner.recommended.id
    buffer.plugin_answer_ids[row] = buffer.plugin_answer_id
    buffer.log_posterior_error[row] = estimate_log_error(posterior, buffer.true_answer, buffer.rng)
    buffer.row_count += 1
