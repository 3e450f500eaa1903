"""The learner's side of an experiment, in compiled code. It never reads the true means."""

import math
from collections.abc import Callable

from dynamics._jit import AnyStruct, Struct, call_python, kernel
from dynamics._linalg.vectors import copy_vector, vector_min
from dynamics.arrays import Vector
from dynamics.learning.answers import AnswerState
from dynamics.learning.posteriors.state import PosteriorState, compute_z_scores
from dynamics.learning.stopping import evaluate_threshold


class LearnerState(Struct):
    """A posterior, the functions of a `Policy`, and the current recommendation."""

    posterior: PosteriorState
    select_arm: Callable[[PosteriorState, AnyStruct], float]
    should_stop: Callable[[PosteriorState, AnyStruct], float]
    recommend: Callable[[PosteriorState, AnyStruct, Vector], None]
    policy_state: Struct
    uses_glr: bool
    recommended: AnswerState
    recommended_values: Vector
    initial_rounds: int
    review_id: int = 0
    """The Python function of `BanditModel.create_review`."""
    next_review_round: int = -1
    is_stopped: bool = False


@kernel
def select_next_arm(learner: LearnerState) -> int:
    """Return the next arm: each arm in turn at first, and then the rule's choice."""
    posterior = learner.posterior
    if posterior.t < learner.initial_rounds:
        return posterior.t % len(posterior.counts)
    return int(learner.select_arm(posterior, learner.policy_state))


@kernel
def observe_reward(learner: LearnerState, arm: int, rewards: Vector) -> None:
    """Update the posterior, and set `is_stopped` by the rule's own test or else by the GLR."""
    posterior = learner.posterior
    posterior.t += 1
    posterior.counts[arm] += 1
    for output in range(len(rewards)):
        i = arm * len(rewards) + output
        posterior.sums[i] += rewards[output]
        posterior.information[i] = posterior.counts[arm] * posterior.precisions[i]
    posterior.update(posterior, posterior.model_state, arm, rewards[0])
    if posterior.t < learner.initial_rounds:
        return
    if posterior.t == learner.next_review_round:
        learner.next_review_round = int(call_python(learner.review_id))
    if learner.should_stop:  # type: ignore[truthy-function]
        learner.is_stopped = learner.should_stop(posterior, learner.policy_state) != 0
    elif learner.uses_glr and posterior.threshold.base < math.inf:
        threshold = evaluate_threshold(posterior.threshold, posterior.t, posterior.log_volume)
        learner.is_stopped = (
            compute_likelihood_ratio(posterior, learner.recommended, threshold) > threshold
        )


@kernel
def compute_likelihood_ratio(
    posterior: PosteriorState, answer: AnswerState, cutoff: float
) -> float:
    """Set `answer` to that of the estimate, and return its log generalised likelihood ratio.

    A result that does not exceed `cutoff` may be inexact.
    """
    posterior.update_answer(answer, posterior.estimate)
    if answer.delegate.compute_likelihood_ratio:
        return answer.delegate.compute_likelihood_ratio(
            posterior, answer.delegate.state, answer, cutoff
        )
    compute_z_scores(posterior, answer, True)
    min_z = vector_min(posterior.z)
    return min_z * min_z / 2


@kernel
def update_recommendation(learner: LearnerState) -> None:
    """Set `recommended` to the rule's own recommendation, or else to the estimate's answer."""
    posterior, values = learner.posterior, learner.recommended_values
    copy_vector(values, posterior.estimate)
    if learner.recommend:  # type: ignore[truthy-function]
        learner.recommend(posterior, learner.policy_state, values)
    elif learner.review_id != 0:  # Of several correct answers, this selects the best supported.
        compute_likelihood_ratio(posterior, learner.recommended, 0.0)
        return
    posterior.update_answer(learner.recommended, values)
