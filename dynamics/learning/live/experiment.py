"""`start_experiment`, and the `Experiment` whose state is a log of selections and rewards."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.inputs import find_choice, validate_choice, validate_integer
from dynamics.learning.assembly import Learner
from dynamics.learning.experiment import _resolve_learner, _validate_delta
from dynamics.learning.live.driver import Driver
from dynamics.learning.live.rewards import validate_arm, validate_batch, validate_reward
from dynamics.learning.model import BanditModel
from dynamics.learning.plugins import UserPosterior, View
from dynamics.learning.rules.rule import STOP
from dynamics.learning.stopping import MAX_ROUNDS, THRESHOLDS
from dynamics.problems.placeholders import build_placeholder_game
from dynamics.progress import show_progress
from dynamics.results import FrameData, Result, format_count, format_vector
from dynamics.saved_format import register_saved_type

# The kinds of event. Their values belong to the saved format. A batch ends with `LAST_REWARD`.
SELECTION, REWARD, LAST_REWARD, CANCELLATION = range(4)


@register_saved_type(
    "experiment",
    "problem algorithm rule_name options delta stopping seed rounds",
    has_posterior="has_user_posterior",
    event_kinds="_event_kinds",
    event_arms="_event_arms",
    rewards="_rewards",
)
@dataclass(repr=False, eq=False)
class Experiment(Result):
    """A learner that selects arms, and takes their rewards from the user. Arms are indexed from 0.

    `start_experiment` creates it. `save` stores its settings and its log of selections and
    rewards, which the result of `load_result` replays on first use.

    Attributes
    ----------
    problem : dict
        The problem keys.
    algorithm : str
        The learner's name, with any options that are not the defaults.
    delta : float or None
        The error probability of the stopping rule.
    stopping, seed, rounds, options
        The arguments of `start_experiment`.

    Examples
    --------
    >>> import fwsp
    >>> experiment = fwsp.start_experiment(model="gaussian", n_arms=2, delta=0.01)
    >>> experiment.record_rewards([0, 1], [0.0, 20.0])
    >>> experiment.stopped, experiment.answer, round(experiment.evidence)
    (True, [1], 100)
    """

    problem: dict[str, Any]
    algorithm: str
    rule_name: str | None
    """A key of `LEARNERS`, or None for a rule written in Python."""
    options: dict[str, Any]
    has_user_posterior: bool
    delta: float | None
    stopping: str
    seed: int
    rounds: int
    _event_kinds: list[int] = field(default_factory=list)
    _event_arms: list[int] = field(default_factory=list)
    _rewards: list[float] = field(default_factory=list)

    exported = (
        *("algorithm", "delta", "stopping", "seed", "t", "counts", "pending", "means"),
        *("stopped", "stopping_round", "answer", "evidence", "threshold"),
    )

    internal_members = ("rule_name", "has_user_posterior")

    def __post_init__(self) -> None:
        self._model: BanditModel | None = None
        self._driver: Driver | None = None
        self._rule: Any = self.rule_name
        self._posterior: Any = None

    def __getstate__(self) -> dict[str, Any]:
        """Omit the compiled state, so that a copy replays the log and shares nothing."""
        logs = {name: list(value) for name, value in vars(self).items() if isinstance(value, list)}
        return vars(self) | logs | {"_model": None, "_driver": None}

    def select_arm(self) -> int:
        """Select the next arm to pull, which is pending until its reward is recorded.

        Returns
        -------
        int
            The index of the arm.

        Raises
        ------
        ProblemError
            If the experiment has stopped, or its rewards and pending selections reach `rounds`.

        Examples
        --------
        >>> import fwsp
        >>> experiment = fwsp.start_experiment(model="bernoulli", n_arms=3)
        >>> [experiment.select_arm() for _ in range(4)]
        [0, 1, 2, 0]
        """
        driver = self._get_driver()
        if not self.stopped:
            if self.t + driver.pending.sum() >= self.rounds:
                raise ProblemError(f"The experiment has used all its rounds = {self.rounds:,}.")
            with self._roll_back_on_error():
                if (arm := driver.select_arm()) != STOP:
                    driver.pending[arm] += 1
                self._append_events([SELECTION], [arm])
            if arm != STOP:
                return arm
        raise ProblemError(f"The experiment has stopped, with the answer {self.answer}.")

    def record_reward(self, arm: int, reward: ArrayLike) -> None:
        """Record one reward of an arm, whether or not `select_arm` selected it.

        Parameters
        ----------
        arm : int
            The index of the arm.
        reward : float, or array_like of shape (n_outputs,)
            A value that the model's family can produce.

        Raises
        ------
        ProblemError
            If `arm` or `reward` is invalid. The experiment is then unchanged.

        Examples
        --------
        >>> import fwsp
        >>> experiment = fwsp.start_experiment(model="poisson", n_arms=3)
        >>> experiment.record_reward(2, 14)
        >>> experiment.counts.tolist()
        [0, 0, 1]
        """
        model = self._get_model()
        self._record_batch([validate_arm(arm, model.n_arms)], validate_reward(model, reward))

    def record_rewards(self, arms: Iterable[int], rewards: ArrayLike) -> None:
        """Record a batch of rewards, or earlier data, and then run the stopping test once.

        Parameters
        ----------
        arms : iterable of int
            The index of the arm of each reward.
        rewards : array_like of shape (n,) or (n, n_outputs)
            The rewards, in the order of `arms`.

        Raises
        ------
        ProblemError
            If any arm or reward is invalid. None of the batch is then recorded.

        Examples
        --------
        >>> import fwsp
        >>> experiment = fwsp.start_experiment(model="bernoulli", n_arms=2)
        >>> experiment.record_rewards([0, 0, 1], [1, 0, 1])
        >>> experiment.means.tolist()
        [0.5, 1.0]
        """
        self._record_batch(*validate_batch(self._get_model(), arms, rewards))

    def cancel_selection(self, arm: int) -> None:
        """Cancel one pending selection, whose reward will never arrive.

        Parameters
        ----------
        arm : int
            The index of an arm with a pending selection.

        Examples
        --------
        >>> import fwsp
        >>> experiment = fwsp.start_experiment(model="bernoulli", n_arms=2)
        >>> experiment.cancel_selection(experiment.select_arm())
        >>> experiment.pending.tolist()
        [0, 0]
        """
        pending = self._get_driver().pending
        if pending[index := validate_arm(arm, len(pending))] == 0:
            raise ProblemError(f"The arm with index {index} has no pending selection.")
        with self._roll_back_on_error():
            pending[index] -= 1
            self._append_events([CANCELLATION], [index])

    def attach_plugins(
        self,
        algorithm: Callable[[View], int] | type | None = None,
        posterior: UserPosterior | type[UserPosterior] | None = None,
    ) -> None:
        """Give a loaded experiment its Python rule or posterior, which a saved file cannot hold.

        Parameters
        ----------
        algorithm, posterior : optional
            The plug-ins that `start_experiment` was given.

        Examples
        --------
        >>> import fwsp, tempfile
        >>> def rule(view):
        ...     return view.counts.argmin()
        >>> experiment = fwsp.start_experiment(model="gaussian", n_arms=2, algorithm=rule)
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     loaded = fwsp.load_result(fwsp.save(experiment, f"{directory}/trial.fwsp"))
        >>> loaded.attach_plugins(rule)
        >>> loaded.select_arm()
        0
        """
        rule = algorithm or self.rule_name or self._rule
        label = rule and _resolve_learner(self._get_model(), rule, self.options, posterior)[2]
        if label != self.algorithm:
            raise ProblemError(f"The experiment's learner is {self.algorithm}, not {label}.")
        self._rule, self._posterior, self._driver = rule, posterior, None

    @property
    def t(self) -> int:
        """The number of recorded rewards."""
        return int(self._get_driver().counts.sum())

    @property
    def counts(self) -> Array:
        """The number of recorded rewards of each arm."""
        return self._get_driver().counts.copy()

    @property
    def pending(self) -> Array:
        """The number of selections of each arm that have no reward yet."""
        return self._get_driver().pending.copy()

    @property
    def means(self) -> Array | None:
        """The estimated mean of each arm, or None until every arm has its initial rewards."""
        driver = self._get_driver()
        estimate = driver.learner.state.posterior.estimate
        return driver.model.compute_means(estimate) if driver.queue is None else None

    @property
    def stopped(self) -> bool:
        """Whether the stopping rule has accepted `answer`."""
        return self.stopping_round is not None

    @property
    def stopping_round(self) -> int | None:
        """The number of rewards at which the experiment stopped, or None."""
        return self._get_driver().stopping_round

    @property
    def answer(self) -> list[int] | None:
        """The indices in the current answer, or None while the rewards favour no answer."""
        key = self._get_driver().assess_evidence().answer
        return None if key is None else list(key)

    @property
    def evidence(self) -> float:
        """The log generalised likelihood ratio of `answer` against its alternatives, or 0."""
        return self._get_driver().assess_evidence().evidence

    @property
    def threshold(self) -> float:
        """The `evidence` above which the experiment stops, or infinity if no test is running."""
        return self._get_driver().assess_evidence().threshold

    def summary(self) -> str:
        """Return the number of rewards, the answer and its evidence.

        Returns
        -------
        str
            The summary.
        """
        if self._lacks_plugins():
            return f"Experiment with {self.algorithm}: call attach_plugins to resume it."
        driver = self._get_driver()
        lines = [
            f"Experiment with {self.algorithm}: {format_count(self.t, 'reward')}, "
            f"{driver.pending.sum():,} pending."
        ]
        if driver.queue is not None:
            arms = format_vector(np.flatnonzero(driver.deficits))
            need = "a reward"
            if not driver.model.has_known_variances:
                need = f"{driver.model.initial_pulls} rewards that are not all equal"
            return f"{lines[0]}\nNo answer yet: each arm with an index in {arms} needs {need}."
        if (answer := self.answer) is None:
            lines.append("No answer: the estimate is tied, or satisfies none of the answers.")
        else:
            status = "Answer" if self.stopped else "Provisional answer"
            lines.append(f"{status}, as indices from 0: {format_vector(np.array(answer), 12)}.")
        has_test = math.isfinite(self.threshold)
        limit = f"the {self.stopping} threshold is {self.threshold:.4g}" if has_test else "no test"
        lines.append(f"The evidence is {self.evidence:.4g}; {limit}.")
        if self.stopped:
            cause = "by the rule itself" if driver.is_stopped_by_rule else f"at δ = {self.delta:g}"
            lines.append(
                f"Stopped {cause} after {format_count(self.stopping_round or 0, 'reward')}."
            )
        return "\n".join(lines)

    def _build_frame_data(self) -> FrameData:
        """Return one row for each recorded reward."""
        arms = np.array(self._event_arms, int)[np.isin(self._event_kinds, (REWARD, LAST_REWARD))]
        columns = np.reshape(self._rewards, (len(arms), self.problem.get("n_outputs", 1))).T
        names = [f"reward_{k + 1}" for k in range(len(columns))] if len(columns) > 1 else ["reward"]
        return {"t": np.arange(1, len(arms) + 1), "arm_index": arms, **dict(zip(names, columns))}

    def _record_batch(self, arms: list[int], rewards: Array) -> None:
        driver = self._get_driver()
        kinds = [REWARD] * (len(arms) - 1) + [LAST_REWARD] * bool(arms)
        with self._roll_back_on_error():
            _apply_events(driver, kinds, arms, rewards)
            self._append_events(kinds, arms)
            self._rewards += rewards.ravel().tolist()

    def _append_events(self, kinds: list[int], arms: list[int]) -> None:
        self._event_kinds += kinds
        self._event_arms += arms

    @contextmanager
    def _roll_back_on_error(self) -> Iterator[None]:
        """Restore the log after Ctrl-C or a plug-in's error. The next use then replays it."""
        event_count, reward_count = len(self._event_kinds), len(self._rewards)
        try:
            yield
        except BaseException:
            del self._event_kinds[event_count:], self._event_arms[event_count:]
            del self._rewards[reward_count:]
            self._driver = None
            raise

    def _lacks_plugins(self) -> bool:
        return self._rule is None or (self.has_user_posterior and self._posterior is None)

    def _get_model(self) -> BanditModel:
        if self._model is None:
            self._model = build_placeholder_game(self.problem)[0].create_bandit_model()
        assert self._model is not None
        return self._model

    def _get_driver(self) -> Driver:
        """Return the learner's state, which is first created by replaying the log."""
        if self._driver is not None:
            return self._driver
        if self._lacks_plugins():
            raise ProblemError(
                f"A saved file does not hold the Python code of {self.algorithm}: "
                "pass it to attach_plugins."
            )
        model = self._get_model()
        rule, options, _ = _resolve_learner(model, self._rule, self.options, self._posterior)
        # These are the seeds of the first replication of `learn`.
        seeds = np.random.SeedSequence(self.seed, spawn_key=(0,)).spawn(3)[1:]
        learner = Learner(
            model, rule, options, self._posterior, self.delta, self.stopping, self.rounds, seeds
        )
        driver = Driver(model, learner)
        rewards = np.array(self._rewards, dtype=float).reshape(-1, model.output_count)
        _apply_events(driver, self._event_kinds, self._event_arms, rewards)
        self._driver = driver
        return driver


def _apply_events(driver: Driver, kinds: list[int], arms: list[int], rewards: Array) -> None:
    """Apply events in order. A logged selection has precedence over the rule's new result."""
    if kinds == [LAST_REWARD]:
        return driver.add_reward(arms[0], rewards[0], True)
    rows = iter(rewards)
    with show_progress("Applying the rewards", len(kinds)) as report_progress:
        for index, (kind, arm) in enumerate(zip(kinds, arms, strict=True)):
            report_progress(index)
            if kind == SELECTION:
                driver.select_arm()
                driver.pending[arm] += arm != STOP
            elif kind == CANCELLATION:
                driver.pending[arm] -= 1
            else:
                driver.add_reward(arm, next(rows), kind == LAST_REWARD)
    return None


def start_experiment(
    model: str = "gaussian",
    *,
    n_arms: int | None = None,
    n_outputs: int | None = None,
    algorithm: str | Callable[[View], int] | type = "fwsp",
    delta: float | None = None,
    seed: int = 0,
    stopping: str = "proved",
    rounds: int = MAX_ROUNDS,
    options: Mapping[str, float | str | None] | None = None,
    posterior: UserPosterior | type[UserPosterior] | None = None,
    **keys: Any,
) -> Experiment:
    """Start a learner on rewards that the caller supplies.

    Given the same settings and rewards, it selects the same arms and stops in the same round as
    the first replication of `learn`.

    Parameters
    ----------
    model : str, default "gaussian"
        A reward family, or "linear" or "logistic" with the key `arms`.
    n_arms : int, optional
        The number of arms. A linear or logistic model takes it from `arms`.
    n_outputs : int, optional
        The length of one reward, for the task "pareto" or for `answers` about several outputs.
    algorithm : str or callable, default "fwsp"
        A learner of `learn` other than "oracle", or a rule written in Python.
    delta : float, optional
        The error probability of the stopping rule. Without it, only a rule can stop by itself.
    seed : int, default 0
        The seed of the learner's random stream.
    stopping : {"proved", "heuristic", "rule"}, default "proved"
        The stopping threshold, as in `learn`.
    rounds : int, default 10¹²
        The maximum number of pulls, which is also the budget of a fixed-budget rule.
    options : mapping, optional
        Options of the built-in `algorithm`.
    posterior : object or class, optional
        A posterior written in Python, as in `learn`.
    **keys
        Any other problem keys except `means` and `theta`, such as `task`, `arms`, `answers`,
        `structure`, `variances` and `costs`.

    Returns
    -------
    Experiment
        The experiment, without any rewards.

    Raises
    ------
    ProblemError
        If an argument is invalid, or the algorithm is not defined for the problem.

    Examples
    --------
    >>> import fwsp, numpy
    >>> rng = numpy.random.default_rng(0)
    >>> experiment = fwsp.start_experiment(model="bernoulli", n_arms=3, delta=0.01)
    >>> while not experiment.stopped:
    ...     arm = experiment.select_arm()
    ...     experiment.record_reward(arm, rng.random() < [0.2, 0.8, 0.4][arm])
    >>> experiment.answer
    [1]
    """
    if find_choice(algorithm, ["oracle"]):
        raise ProblemError("oracle needs the true means, which an experiment does not have.")
    keys |= {"model": model, "n_arms": n_arms, "n_outputs": n_outputs}
    game, problem = build_placeholder_game({k: v for k, v in keys.items() if v is not None})
    bandit_model = game.create_bandit_model()
    assert bandit_model is not None
    rule, options, label = _resolve_learner(bandit_model, algorithm, options or {}, posterior)
    stopping = validate_choice("stopping", stopping, THRESHOLDS)
    experiment = Experiment(
        problem={key: value for key, value in problem.items() if value is not None},
        algorithm=label,
        rule_name=rule if isinstance(rule, str) else None,
        options=options,
        has_user_posterior=posterior is not None,
        delta=_validate_delta(delta, stopping),
        stopping=stopping,
        seed=validate_integer("seed", seed),
        rounds=validate_integer(
            "rounds", rounds, bandit_model.initial_pulls * game.n_arms, MAX_ROUNDS
        ),
    )
    experiment._model, experiment._rule, experiment._posterior = bandit_model, rule, posterior
    experiment._get_driver()  # This validates the options.
    return experiment
