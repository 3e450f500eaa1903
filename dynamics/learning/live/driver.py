"""The adaptation of a `Learner` to rewards that arrive in any order."""

import numpy as np

from dynamics._jit import compiled
from dynamics.arrays import Array, Vector
from dynamics.learning.assembly import Learner
from dynamics.learning.catalog.model import AnswerKey
from dynamics.learning.learner import LearnerState, observe_reward, select_next_arm
from dynamics.learning.live.evidence import (
    Assessment,
    assess_estimate,
    find_rule_answer,
    get_answer_key,
)
from dynamics.learning.model import BanditModel
from dynamics.learning.rules.rule import STOP


@compiled
def _select_next_arm(learner: LearnerState) -> int:
    return select_next_arm(learner)


@compiled
def _observe_reward(learner: LearnerState, arm: int, rewards: Vector) -> None:
    observe_reward(learner, arm, rewards)


class Driver:
    """A learner, its pending selections, and its decision to stop.

    A posterior expects the initial pulls of every arm first. Rewards therefore wait in `queue`
    until no arm has a `deficit`, and `queue` is None afterwards.
    """

    def __init__(self, model: BanditModel, learner: Learner) -> None:
        self.model, self.learner = model, learner
        self.counts, self.pending = np.zeros((2, model.n_arms), np.int64)
        self.deficits = np.full(model.n_arms, model.initial_pulls)
        self.queue: list[tuple[int, Array]] | None = []
        self.first_rewards: dict[int, list[float]] = {}
        self.uses_glr = learner.state.uses_glr and learner.policy.should_stop is None
        self.can_select_stop = learner.view is not None or not (
            self.uses_glr or learner.policy.should_stop
        )
        self.next_arm: int | None = None
        self.stopping_round: int | None = None
        self.final_answer: AnswerKey | None = None
        self.is_stopped_by_rule = False
        self._assessment: Assessment | None = None

    def select_arm(self) -> int:
        """Return the next arm, or `STOP`. The caller adds the selection to `pending`."""
        if self.queue is not None:
            totals, is_needed = self.counts + self.pending, self.deficits > self.pending
            return int(np.where(is_needed | ~is_needed.any(), totals, np.inf).argmin())
        arm = self._run_rule() if self.next_arm is None else self.next_arm
        self.next_arm = None
        return arm

    def _run_rule(self) -> int:
        """Run the rule. Its Python part can decide to stop, so it sees only recorded rewards."""
        self.learner.prepare_round()
        posterior = self.learner.state.posterior
        if self.pending.any():
            sums = posterior.sums.copy()
            self._set_counts(self.counts + self.pending, sums)
            arm = _select_next_arm(self.learner.state)
            self._set_counts(self.counts, sums)
        else:
            arm = _select_next_arm(self.learner.state)
        if self.learner.view or self.learner.policy.recommend:
            self._assessment = None
        if arm == STOP:
            self._stop_by_rule()
        return arm

    def _set_counts(self, counts: Array, recorded_sums: Array) -> None:
        """Set the posterior's pull counts, and keep each sample mean."""
        posterior, size = self.learner.state.posterior, len(recorded_sums)
        posterior.t, posterior.counts[:] = int(counts.sum()), counts
        repeated, ratios = np.repeat([counts, counts / self.counts], self.model.output_count, 1)
        posterior.information[:size] = repeated * posterior.precisions[:size]
        posterior.sums[:] = recorded_sums * ratios

    def add_reward(self, arm: int, rewards: Array, is_last: bool) -> None:
        """Add a reward. The stopping test runs if it `is_last` in its batch."""
        self.counts[arm] += 1
        self.pending[arm] = max(self.pending[arm] - 1, 0)
        self._assessment, observations = None, [(arm, rewards)]
        if self.queue is not None:
            self._enqueue_reward(self.queue, arm, rewards)
            if self.deficits.any():
                return
            observations, self.queue = self._order_queue(self.queue), None
        state, is_rule_finished = self.learner.state, False
        for number, (arm, rewards) in enumerate(observations, 1):
            state.uses_glr = self.uses_glr and is_last and number == len(observations)
            state.is_stopped = False
            _observe_reward(state, arm, rewards)
            if self.learner.adapter:
                self.learner.adapter.observe_reward(arm, rewards)
            is_rule_finished = state.is_stopped and not self.uses_glr
        if is_last and not self.is_stopped_by_rule:
            self._update_decision(is_rule_finished)

    def _enqueue_reward(self, queue: list[tuple[int, Array]], arm: int, rewards: Array) -> None:
        queue.append((arm, rewards))
        distinct = self.first_rewards.setdefault(arm, [rewards[0]])
        if rewards[0] != distinct[0]:
            distinct[1:] = [rewards[0]]
        # Equal rewards estimate an unknown variance as 0, which would be unbounded evidence.
        lacks_variance = not self.model.has_known_variances and len(distinct) == 1
        self.deficits[arm] = max(self.model.initial_pulls - self.counts[arm], lacks_variance)

    def _order_queue(self, queue: list[tuple[int, Array]]) -> list[tuple[int, Array]]:
        """Return the initial pulls of the arms in turn, and then the rest in order of arrival."""
        seen, limit, ranks = [0] * self.model.n_arms, self.model.initial_pulls, []
        for arm, _ in queue:
            ranks.append((seen[arm], arm) if seen[arm] < limit else (limit, 0))
            seen[arm] += 1
        return [queue[index] for index in sorted(range(len(queue)), key=ranks.__getitem__)]

    def _update_decision(self, is_rule_finished: bool) -> None:
        state = self.learner.state
        if self.stopping_round is not None and self.assess_evidence().answer != self.final_answer:
            self.stopping_round = self.final_answer = self._assessment = None
        if self.stopping_round is not None:
            return
        if is_rule_finished:
            self._stop_by_rule()
        elif state.is_stopped:
            self.stopping_round = state.posterior.t
            self.final_answer = get_answer_key(self.model, state.recommended)
        elif (
            self.can_select_stop
            and self.next_arm is None
            and state.posterior.t < state.posterior.round_budget
        ):
            self.next_arm = self._run_rule()  # Running it now reveals a stop before a selection.

    def _stop_by_rule(self) -> None:
        own = find_rule_answer(self.model, self.learner)
        self.final_answer = self.assess_evidence().answer if own is None else own
        self._assessment = None
        self.stopping_round, self.is_stopped_by_rule = self.learner.state.posterior.t, True

    def assess_evidence(self) -> Assessment:
        """Return the current answer and its evidence, without affecting later selections."""
        if self.queue is not None:
            return Assessment()
        if self._assessment is None:
            self.learner.state.uses_glr = self.uses_glr
            own = (
                self.final_answer
                if self.is_stopped_by_rule
                else find_rule_answer(self.model, self.learner)
            )
            result = assess_estimate(self.model, self.learner, own or self.final_answer)
            # At a tie, a built-in rule's provisional recommendation is arbitrary.
            is_reported = own is not None and (self.learner.view or result.answer is not None)
            if (is_reported or self.is_stopped_by_rule) and own != result.answer:
                result = Assessment(own, 0.0, result.threshold)
            self._assessment = result
        return self._assessment
