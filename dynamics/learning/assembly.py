"""A learner assembled from its options. It reads no true mean unless the rule is `oracle`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dynamics.learning.learner import LearnerState
from dynamics.learning.model import BanditModel
from dynamics.learning.plugins import (
    SAMPLES_PER_ROUND,
    PosteriorAdapter,
    View,
    create_python_policy,
)
from dynamics.learning.posteriors import create_posterior
from dynamics.learning.rules import LEARNERS
from dynamics.learning.stopping import create_threshold
from dynamics.rng import create_rng


class Learner:
    """A `LearnerState`, and the Python objects that act between its rounds.

    A round consists of `prepare_round`, the kernels `select_next_arm` and `observe_reward`, and
    `adapter.observe_reward` if there is a user's posterior. The two `seeds` are those of the Python
    and the compiled generator, and the other arguments are the validated ones of `learn`.
    """

    def __init__(
        self,
        model: BanditModel,
        algorithm: Any,
        options: Mapping[str, Any],
        user_posterior: Any,
        delta: float | None,
        stopping: str,
        round_budget: int,
        seeds: list[np.random.SeedSequence],
    ) -> None:
        if isinstance(algorithm, str) and LEARNERS[algorithm].supports_screening:
            model = model.enable_screening()
        self.model, rng = model, np.random.default_rng(seeds[0])
        order = model.sample_tie_order(rng)
        self.adapter = (
            None if user_posterior is None else PosteriorAdapter(user_posterior, model, rng)
        )
        capacity = SAMPLES_PER_ROUND if self.adapter else 0
        threshold = create_threshold(model, delta, stopping)
        posterior = create_posterior(model, create_rng(seeds[1]), threshold, order, capacity)
        posterior.delta, posterior.round_budget = delta or 0.0, round_budget
        self.view = None
        if isinstance(algorithm, str):
            self.policy = LEARNERS[algorithm].create_policy(model, posterior, **options)
        else:
            self.view = View(model, posterior, rng, self.adapter)
            self.policy = create_python_policy(algorithm, self.view)
        self.state = state = LearnerState(
            posterior=posterior,
            select_arm=self.policy.select_arm,
            should_stop=self.policy.should_stop,  # type: ignore[arg-type]
            recommend=self.policy.recommend,  # type: ignore[arg-type]
            policy_state=self.policy.state,
            uses_glr=not (isinstance(algorithm, str) and LEARNERS[algorithm].has_own_stopping),
            recommended=model.create_answer(order, posterior.counts),
            recommended_values=np.empty(model.value_count),
            initial_rounds=model.initial_pulls * model.n_arms,
        )
        self.review = model.create_review(posterior, state.recommended)
        if self.review:
            state.review_id, state.next_review_round = id(self.review), state.initial_rounds

    def prepare_round(self) -> int:
        """Run the Python part of the rule, and return the round in which it must next be run."""
        posterior, callback = self.state.posterior, self.policy.python_callback
        is_initial = posterior.t < self.state.initial_rounds
        next_round = posterior.round_budget
        if callback:
            next_round = self.state.initial_rounds if is_initial else callback()
        if self.adapter and not is_initial:
            self.adapter.refill_samples(posterior)
        return posterior.t + 1 if self.adapter else next_round
