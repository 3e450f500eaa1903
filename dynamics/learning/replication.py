"""One replication of one learner, which depends only on its configuration and its index."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from dynamics.arrays import Array
from dynamics.learning.assembly import Learner
from dynamics.learning.loop import CheckpointBuffer, SimulationState, run_rounds
from dynamics.learning.model import BanditModel
from dynamics.progress import run_in_slices
from dynamics.rng import create_rng


class ExperimentConfig(NamedTuple):
    """The validated arguments of `learn` that determine a replication."""

    model: BanditModel
    algorithm: Any
    """A key of `LEARNERS`, or a rule written in Python."""
    options: Mapping[str, Any]
    user_posterior: Any
    checkpoints: Array
    """Increasing rounds, of which the last ends the run."""
    seed: int
    delta: float | None
    stopping: str

    @property
    def has_plugin(self) -> bool:
        """Whether the rule or the posterior is the user's Python code."""
        return self.user_posterior is not None or not isinstance(self.algorithm, str)


class Replication(NamedTuple):
    """One run's results. The first four have a row for each checkpoint, constant after a stop."""

    counts: Array
    efficiency: Array
    log_posterior_error: Array
    is_wrong: Array
    is_stopped: Array
    design: Array
    fallback_count: Array


class Simulation:
    """The state of one replication, and the part of its loop that runs in Python."""

    def __init__(self, config: ExperimentConfig, index: int) -> None:
        model = self.model = config.model
        seeds = np.random.SeedSequence(config.seed, spawn_key=(index,)).spawn(4)
        self.learner = Learner(
            model,
            config.algorithm,
            config.options,
            config.user_posterior,
            config.delta,
            config.stopping,
            int(config.checkpoints[-1]),
            seeds[1:3],
        )
        self.posterior, self.policy = self.learner.state.posterior, self.learner.policy
        self.reward_seed = seeds[0]
        self.reward_rngs: dict[int, np.random.Generator] = {}
        self.state = SimulationState(
            learner=self.learner.state,
            rewards=self._sample_rewards(slice(None), np.random.default_rng(seeds[0])),
            output_count=model.output_count,
            buffer=_create_buffer(
                self.learner.model, config.checkpoints, self.posterior.counts, seeds[3]
            ),
        )

    def _sample_rewards(self, arms: slice, rng: np.random.Generator) -> Array:
        model = self.model
        means, variances = model.means[arms, None], model.variances[arms, None]
        length = 2 ** min(max(15 - model.n_arms.bit_length(), 4), 10)
        rewards = model.family.sample_rewards(
            rng, means, variances, (len(means), length, *means.shape[2:])
        )
        return np.asarray(rewards, dtype=np.float64).reshape(len(means), -1)

    def _refill_rewards(self, arm: int) -> None:
        """Sample from the arm's own stream, so that its n-th reward is common to all rules."""
        if arm not in self.reward_rngs:
            seed = self.reward_seed
            self.reward_rngs[arm] = np.random.default_rng(
                np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, arm))
            )
        self.state.rewards[arm] = self._sample_rewards(slice(arm, arm + 1), self.reward_rngs[arm])

    def run_until(self, end_round: int) -> None:
        """Run until `end_round`, or until the stopping rule ends the replication."""
        state, learner, posterior = self.state, self.learner, self.posterior
        while posterior.t < end_round and not learner.state.is_stopped:
            next_round = min(end_round, learner.prepare_round())
            if learner.view:
                state.buffer.plugin_answer_id = learner.view._answer_id
            is_exhausted = run_rounds(state, next_round)
            if learner.adapter and not learner.state.is_stopped:
                blocks = state.rewards[state.arm].reshape(-1, state.output_count)
                index = (int(posterior.counts[state.arm]) - 1) % len(blocks)
                learner.adapter.observe_reward(state.arm, blocks[index])
            if is_exhausted:
                self._refill_rewards(state.arm)

    def collect_results(self) -> Replication:
        """Return the measurements at each checkpoint."""
        model, posterior, buffer = self.model, self.posterior, self.state.buffer
        counts, is_wrong, answer_ids, plugin_ids = (
            column[: buffer.row_count]
            for column in (
                buffer.counts,
                buffer.is_wrong,
                buffer.answer_ids,
                buffer.plugin_answer_ids,
            )
        )
        min_D, is_wrong = model.measure_run(
            counts, is_wrong, answer_ids, self.learner.state.recommended
        )
        if self.learner.view and (is_own := plugin_ids >= 0).any():
            keys, true_keys = list(self.learner.view._answer_ids), model.find_true_answers()
            is_wrong[is_own] = [keys[index] not in true_keys for index in plugin_ids[is_own]]
        rows = np.minimum(np.arange(len(buffer.counts)), buffer.row_count - 1)
        design = posterior.counts if self.policy.design is None else self.policy.design
        return Replication(
            counts=counts[rows].astype(np.int64),
            efficiency=min_D[rows] / model.optimum[1],
            log_posterior_error=buffer.log_posterior_error[rows],
            is_wrong=is_wrong[rows],
            is_stopped=np.array(self.state.learner.is_stopped),
            design=design / design.sum(),
            fallback_count=np.array(posterior.fallback_count),
        )


def _create_buffer(
    model: BanditModel, checkpoints: Array, counts: Array, seed: np.random.SeedSequence
) -> CheckpointBuffer:
    rows = len(checkpoints)
    return CheckpointBuffer(
        checkpoints=checkpoints,
        counts=np.empty((rows, model.n_arms)),
        is_wrong=np.zeros(rows, bool),
        answer_ids=np.zeros(rows, np.int64),
        plugin_answer_ids=np.zeros(rows, np.int64),
        log_posterior_error=np.empty(rows),
        true_values=model.true_values,
        true_answer=model.create_true_answer(counts),
        rng=create_rng(seed),
    )


def run_replication(
    config: ExperimentConfig,
    index: int,
    report_fraction: Callable[[float], None] = lambda fraction: None,
) -> Replication:
    """Run replication `index`, passing the fraction of rounds played to `report_fraction`."""
    simulation, round_count = Simulation(config, index), int(config.checkpoints[-1])
    state = simulation.state

    def run_slice(step_count: int) -> float | None:
        simulation.run_until(min(round_count, state.learner.posterior.t + step_count))
        report_fraction(state.learner.posterior.t / round_count)
        return None if state.learner.is_stopped or state.learner.posterior.t == round_count else 0

    run_in_slices("replication", 0, run_slice)  # A total of 0 leaves the progress bar to the job.
    return simulation.collect_results()
