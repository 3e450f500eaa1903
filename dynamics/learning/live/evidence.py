"""A learner's answer and evidence, computed on a separate `AnswerState` that no rule reads."""

import math
from typing import NamedTuple

import numpy as np

from dynamics._jit import compiled
from dynamics.learning.answers import AnswerState
from dynamics.learning.assembly import Learner
from dynamics.learning.catalog.cache import get_cache
from dynamics.learning.catalog.model import AnswerKey
from dynamics.learning.learner import LearnerState, compute_likelihood_ratio, update_recommendation
from dynamics.learning.model import BanditModel
from dynamics.learning.posteriors.state import PosteriorState
from dynamics.learning.stopping import evaluate_threshold


class Assessment(NamedTuple):
    """An answer, its log generalised likelihood ratio, and the threshold of the stopping test."""

    answer: AnswerKey | None = None
    evidence: float = 0.0
    threshold: float = math.inf


@compiled
def _compute_evidence(posterior: PosteriorState, answer: AnswerState) -> float:
    return compute_likelihood_ratio(posterior, answer, 0.0)


@compiled
def _evaluate_threshold(posterior: PosteriorState) -> float:
    return evaluate_threshold(posterior.threshold, posterior.t, posterior.log_volume)


@compiled
def _update_recommendation(learner: LearnerState) -> None:
    update_recommendation(learner)


def get_answer_key(model: BanditModel, answer: AnswerState) -> AnswerKey:
    """Return the indices that make up `answer`."""
    return tuple(model.get_answer_items(answer).tolist())


def find_rule_answer(model: BanditModel, learner: Learner) -> AnswerKey | None:
    """Return the rule's own recommendation, or None if it recommends the estimate's answer."""
    if learner.view and learner.view._answer_id >= 0:
        return list(learner.view._answer_ids)[learner.view._answer_id]
    if learner.policy.recommend is None:
        return None
    _update_recommendation(learner.state)
    return get_answer_key(model, learner.state.recommended)


def assess_estimate(
    model: BanditModel, learner: Learner, preferred: AnswerKey | None
) -> Assessment:
    """Assess the estimate's answer, which is None at a tie or if no possible answer holds.

    Of several correct answers it selects `preferred`, or else the best supported one.
    """
    state, posterior = learner.state, learner.state.posterior
    order = model.sample_tie_order(np.random.default_rng(0))
    answer = model.create_answer(order, posterior.counts)
    if learner.review:
        cache = get_cache(state.recommended)
        tested = [*cache.contenders, *cache.keys[state.recommended.id :][:1]]
        get_cache(answer).set_contenders([preferred] if preferred else list(dict.fromkeys(tested)))
    evidence = _compute_evidence(posterior, answer)
    has_test = state.uses_glr and learner.policy.should_stop is None
    threshold = _evaluate_threshold(posterior) if has_test else math.inf
    if not evidence > 0:
        return Assessment(threshold=threshold)
    return Assessment(get_answer_key(model, answer), evidence, threshold)
