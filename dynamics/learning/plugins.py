"""Sampling rules and posteriors written in Python, which run between rounds of the loop."""

import copy
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from dynamics._jit import Struct, compiled
from dynamics._linalg.vectors import axpy
from dynamics.arrays import Array, Vector
from dynamics.errors import ProblemError
from dynamics.inputs import validate_array, validate_simplex_point
from dynamics.learning.answers import update_answer
from dynamics.learning.learner import compute_likelihood_ratio
from dynamics.learning.model import BanditModel, ScenarioOracle
from dynamics.learning.posteriors.conditioning import sample_alternative
from dynamics.learning.posteriors.state import PosteriorState, sample_leader
from dynamics.learning.rules.rule import STOP, Policy, require_kernel

SAMPLES_PER_ROUND = 64


class UserPosterior(Protocol):
    """The methods that `learn` requires of its argument `posterior`."""

    def update(self, arm: int, reward: float) -> None:
        """Condition on one reward of the arm with index `arm`."""

    def sample(self, rng: np.random.Generator, size: int) -> ArrayLike:
        """Return `size` rows, each a θ for a linear bandit and otherwise the arms' means."""


def copy_plugin(plugin: Any) -> Any:
    """Return a new instance or a deep copy, so that replications share no state."""
    return plugin() if isinstance(plugin, type) else copy.deepcopy(plugin)


class PosteriorAdapter:
    """Passes rewards to a user's posterior, and its samples to the `PosteriorState`."""

    def __init__(self, user_posterior: Any, model: BanditModel, rng: np.random.Generator) -> None:
        self.user_posterior, self.model, self.rng = copy_plugin(user_posterior), model, rng

    def observe_reward(self, arm: int, rewards: Array) -> None:
        """Pass a reward to the user's posterior, as a number unless it has several outputs."""
        self.user_posterior.update(arm, rewards.copy() if len(rewards) > 1 else float(rewards[0]))

    def refill_samples(self, posterior: PosteriorState) -> None:
        """Fill `posterior.user_samples` with new validated samples."""
        name, shape = "The posterior's sample", (SAMPLES_PER_ROUND, self.model.parameter_count)
        samples = validate_array(name, self.user_posterior.sample(self.rng, SAMPLES_PER_ROUND), 2)
        if samples.shape != shape:
            raise ProblemError(f"{name} has shape {samples.shape}, not {shape}.")
        values = self.model.compute_sample_means(samples)
        posterior.user_samples[:, : values.shape[1]] = values
        posterior.user_samples[:, values.shape[1] :] = posterior.estimate[values.shape[1] :]
        posterior.user_sample_count = SAMPLES_PER_ROUND


class View:
    """The information available to a sampling rule written in Python. Arms are indexed from 0.

    `learn` creates one view for each replication, and passes it to the rule in every round.

    Attributes
    ----------
    n_arms : int
        The number of arms.
    arms : ndarray of shape (n_arms, d), or None
        The feature vectors of a linear bandit.
    variances : ndarray of shape (n_arms,), or None
        The reward variances of a Gaussian bandit, or None if they are unknown, and otherwise 1.
    costs : ndarray of shape (n_arms,)
        The cost of one pull of each arm.
    rng : numpy.random.Generator
        The replication's generator, which must be the rule's only source of randomness.
    memory : dict
        Storage for the rule, which is empty at the start of each replication.

    Examples
    --------
    >>> import fwsp
    >>> results = []
    >>> def rule(view):
    ...     results.append((view.t, view.counts.tolist(), view.answer.tolist()))
    ...     return 0
    >>> study = fwsp.learn(fwsp.bandit([100, 0]), rule, rounds=3, replications=1)
    >>> results
    [(2, [1, 1], [0])]
    """

    def __init__(
        self,
        model: BanditModel,
        posterior: PosteriorState,
        rng: np.random.Generator,
        adapter: PosteriorAdapter | None,
    ) -> None:
        self.n_arms = model.n_arms
        self.arms = None if model.arms is None else model.arms.copy()
        self.variances = model.variances.copy() if model.has_known_variances else None
        self.rng = rng
        self.memory: dict[Any, Any] = {}
        self.costs = model.costs.copy()
        self._model, self._posterior, self._adapter = model, posterior, adapter
        self._selection, self._answer_id = SelectedArm(), -1
        self._answer_ids: dict[tuple[int, ...], int] = {}

    @property
    def delta(self) -> float | None:
        """The error probability that `learn` was given."""
        return self._posterior.delta or None

    @property
    def rounds(self) -> int:
        """The maximum number of pulls."""
        return self._posterior.round_budget

    @property
    def likelihood_ratio(self) -> float:
        """The log generalised likelihood ratio of `answer` against its alternatives."""
        return _compute_likelihood_ratio(self._posterior)

    @property
    def t(self) -> int:
        """The number of pulls so far, including the initial pull of each arm."""
        return self._posterior.t

    @property
    def counts(self) -> Array:
        """The number of pulls of each arm, of shape (n_arms,)."""
        return self._posterior.counts.astype(np.int64)

    @property
    def means(self) -> Array:
        """The maximum-likelihood estimate of the arms' means, of shape (n_arms,)."""
        return self._model.compute_means(self._posterior.estimate)

    @property
    def answer(self) -> Array:
        """The indices of the items in the estimate's answer, or its index in the key `answers`."""
        leader = self._posterior.leader
        update_answer(leader, self._posterior.estimate)
        return self._model.get_answer_items(leader)

    def sample(self) -> Array:
        """Sample the arms' means from the posterior.

        Returns
        -------
        ndarray of shape (n_arms,)
            The sampled mean of each arm.

        Examples
        --------
        >>> import fwsp
        >>> results = []
        >>> def rule(view):
        ...     results.append(int(view.sample().argmax()))
        ...     return 0
        >>> study = fwsp.learn(fwsp.bandit([100, 0]), rule, rounds=3, replications=1)
        >>> results
        [0]
        """
        _draw_sample(self._refill_samples())
        return self._model.compute_means(self._posterior.sample)

    def challenger(self) -> Array:
        """Sample the arms' means from the posterior, given that the estimate's answer is wrong.

        Returns
        -------
        ndarray of shape (n_arms,)
            The sampled mean of each arm.

        Examples
        --------
        >>> import fwsp
        >>> results = []
        >>> def rule(view):
        ...     results.append(int(view.challenger().argmax()))
        ...     return 0
        >>> study = fwsp.learn(fwsp.bandit([100, 0]), rule, rounds=3, replications=1)
        >>> results
        [1]
        """
        update_answer(self._posterior.leader, self._posterior.estimate)
        sample_alternative(self._refill_samples())
        return self._model.compute_means(self._posterior.alternative)

    def D(self, p: ArrayLike | None = None) -> Array:
        """Return D of each scenario of `answer`, for the estimated instance.

        Parameters
        ----------
        p : array_like, shape (n_arms,), optional
            An allocation. The default is each arm's share of the cost so far.

        Returns
        -------
        ndarray
            One value for each scenario. Their number and order depend on `answer`.

        Examples
        --------
        >>> import fwsp
        >>> results = []
        >>> def rule(view):
        ...     results.append(float(view.D()[0] / (view.means[0] - view.means[1]) ** 2))
        ...     return 0
        >>> study = fwsp.learn(fwsp.bandit([100, 0]), rule, rounds=3, replications=1)
        >>> round(results[0], 6)
        0.125
        """
        return self._compute_scores(p, None)[0]

    def gradient(self, p: ArrayLike | None = None, mu: ArrayLike | None = None) -> Array:
        """Return the gradient in p of Σₓ μₓ D(p, x), for the estimated instance.

        Parameters
        ----------
        p : array_like, shape (n_arms,), optional
            An allocation. The default is each arm's share of the cost so far.
        mu : array_like, optional
            A mixture of the scenarios of `D`. The default is the scenario with the least D.

        Returns
        -------
        ndarray of shape (n_arms,)
            The partial derivative for each arm.

        Examples
        --------
        >>> import fwsp
        >>> def rule(view):
        ...     return view.gradient().argmax()
        >>> study = fwsp.learn(fwsp.bandit([100, 0]), rule, rounds=10, replications=1)
        >>> study.counts[0, -1].tolist()
        [5, 5]
        """
        if mu is None:
            D = self.D(p)
            mu = 1.0 * (np.arange(len(D)) == D.argmin())
        return self._compute_scores(p, mu)[1]

    @cached_property
    def _oracle(self) -> ScenarioOracle:
        return require_kernel("View.D", self._model.create_scenario_oracle(self._posterior))

    def _compute_scores(self, p: ArrayLike | None, mu: ArrayLike | None) -> tuple[Array, Array]:
        posterior, costs = self._posterior, self._model.costs
        weights = posterior.counts / (posterior.counts @ costs)
        if p is not None:
            weights = validate_simplex_point("p", p, self.n_arms, interior=False) / costs
        D, g = (
            np.zeros(int(_load_estimate(posterior, self._oracle, weights))),
            np.zeros(self.n_arms),
        )
        mixture = (
            D.copy() if mu is None else validate_simplex_point("mu", mu, len(D), interior=False)
        )
        _compute_scores(posterior, self._oracle, mixture, D, g, np.empty(self.n_arms))
        return D, g / costs

    def recommend(self, answer: ArrayLike | None) -> None:
        """Set the recommendation, which holds until the next call.

        Parameters
        ----------
        answer : array_like of int, or None
            Indices in the form of `View.answer`. None restores the estimate's answer.

        Examples
        --------
        >>> import fwsp
        >>> def rule(view):
        ...     view.recommend([1])
        ...     return 0
        >>> study = fwsp.learn(fwsp.bandit([100, 0]), rule, rounds=3, replications=1)
        >>> study.wrong.tolist()
        [[False, True]]
        """
        ids = self._answer_ids
        self._answer_id = (
            -1 if answer is None else ids.setdefault(self._model.validate_answer(answer), len(ids))
        )

    def stop(self, answer: ArrayLike | None = None) -> None:
        """End the run when the rule returns. The rule's return value is then ignored.

        Parameters
        ----------
        answer : array_like of int, optional
            Passed to `recommend`. By default the current recommendation stays.

        Examples
        --------
        >>> import fwsp
        >>> def rule(view):
        ...     return view.stop([0]) if view.t == 5 else 1
        >>> study = fwsp.learn(fwsp.bandit([100, 0]), rule, rounds=9, replications=1)
        >>> study.counts[0, -1].tolist()
        [1, 4]
        """
        if answer is not None:
            self.recommend(answer)
        self._selection.arm = STOP

    def _refill_samples(self) -> PosteriorState:
        if self._adapter:
            self._adapter.refill_samples(self._posterior)
        return self._posterior


class SelectedArm(Struct):
    """The arm that a Python rule selected for the next round."""

    arm: int = 0


@compiled
def _load_estimate(posterior: PosteriorState, oracle: ScenarioOracle, weights: Vector) -> float:
    return oracle.load_estimate(posterior, oracle.state, weights)


@compiled
def _compute_scores(
    posterior: PosteriorState, oracle: ScenarioOracle, mu: Vector, D: Vector, g: Vector, row: Vector
) -> None:
    """Fill D, and add ∇F to g."""
    for x in range(len(D)):
        D[x] = oracle.project(posterior, oracle.state, x, row if mu[x] != 0 else row[:0])
        if mu[x] != 0:
            axpy(g, mu[x], row)


@compiled
def _compute_likelihood_ratio(posterior: PosteriorState) -> float:
    return compute_likelihood_ratio(posterior, posterior.leader, 0.0)


@compiled
def _get_selected_arm(posterior: PosteriorState, selection: SelectedArm) -> float:
    return selection.arm


@compiled
def _draw_sample(posterior: PosteriorState) -> None:
    sample_leader(posterior)


def create_python_policy(rule: Any, view: View) -> Policy:
    """Create a policy that calls a copy of `rule` with `view` before each round."""
    selection = view._selection
    return Policy(
        _get_selected_arm,
        selection,
        python_callback=partial(_call_rule, copy_plugin(rule), view, selection),
    )


def _call_rule(rule: Callable[[View], int], view: View, selection: SelectedArm) -> int:
    """Store the arm that `rule` selects, and return the round of the next call."""
    arm = rule(view)
    if selection.arm == STOP:
        return view.t + 1
    if (
        isinstance(arm, bool)
        or not isinstance(arm, (int, np.integer))
        or not 0 <= arm < view.n_arms
    ):
        raise ProblemError(
            f"The rule returned {arm!r:.40} after {view.t} rounds, "
            f"where an arm's index from 0 to {view.n_arms - 1} is needed."
        )
    selection.arm = int(arm)
    return view.t + 1
