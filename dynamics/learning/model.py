"""The interface between the learners and a bandit model.

The learners represent an instance as a vector of *values*: the mean of each arm, then the mean of
each target if the targets differ from the arms, then the threshold. Every scenario reverses the
order of two values. `CatalogModel` overrides this for games with other scenarios.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from dynamics._jit import AnyStruct, Struct
from dynamics.arrays import Array, Indices, Vector
from dynamics.errors import ProblemError
from dynamics.games.families import Family
from dynamics.games.game import Game
from dynamics.games.tasks import TASKS, THRESHOLD_INDEX, ComparisonSet, Items
from dynamics.inputs import validate_array
from dynamics.learning.answers import AnswerState, create_answer
from dynamics.problems.parameters import Parameters

if TYPE_CHECKING:
    from dynamics.learning.posteriors.state import PosteriorState
    from dynamics.learning.stopping import StoppingThreshold

# The size of a working set of top-k pairs, and the number of pairs from which it is used, per item.
WORKING_SET_RATIO, MIN_SCREENED_RATIO = 4, 12


class BoundKernel(NamedTuple):
    """A compiled function, and the state that it takes after the `PosteriorState`."""

    function: Callable[..., Any]
    state: Struct


class ScenarioOracle(Struct):
    """D and its gradient for the estimated instance. Each operation takes (posterior, state)."""

    state: Struct
    load_estimate: Callable[[AnyStruct, AnyStruct, Vector], float]
    """(weights) → the scenario count. It sets `leader` from the estimate, and the arms' weights."""
    project: Callable[[AnyStruct, AnyStruct, int, Vector], float]
    """(x, divergences) → D of scenario x. Nonempty `divergences` are set to ∂D/∂weights."""


class BanditModel(ABC):
    """A game's rewards, posterior and task, as returned by `Game.create_bandit_model`.

    A subclass implements the abstract methods. The last four methods are optional capabilities:
    a rule that needs a missing one is refused, or uses a slower method.

    Attributes
    ----------
    means, variances : ndarray of shape (n_arms,)
        The true means, which only the reward sampler may use, and the known variances.
    arms : ndarray of shape (n_arms, d), or None
        The feature vectors, if the model has them.
    item_indices : ndarray
        The indices, among the values, of the arms or targets that the task compares.
    top_count : int
        k if the answer is always the k best items, and otherwise 0.
    scenario_count : int
        The scenarios of any answer, including those that the game omits because they are empty.
    costs : ndarray of shape (n_arms,)
        The cost of one pull of each arm.
    output_count : int
        The length of one reward. If it exceeds 1, `means` and `variances` have that many columns.
    initial_pulls : int
        The pulls of each arm that precede the rule's first choice.
    is_pairwise : bool
        Whether each scenario reverses two values.
    """

    arms: Array | None = None
    output_count = initial_pulls = 1
    is_screened = False
    is_pairwise, has_known_variances, is_answer_ordered = True, True, False

    def __init__(
        self,
        game: Game,
        comparisons: ComparisonSet,
        means: Array,
        variances: Array,
        first_item: int = 0,
    ) -> None:
        has_margin = comparisons.threshold != 0 and (comparisons.second != THRESHOLD_INDEX).any()
        if comparisons.task not in TASKS or has_margin:
            raise ProblemError(
                "The learners need a bandit whose answer depends only on the order of its means "
                f"and of one threshold, which is not so for the task {comparisons.task!r}."
            )
        self.comparisons, self.task = comparisons, TASKS[comparisons.task]
        self._set_rewards(game, means, variances)
        self.task_settings = {key: self.evaluate_key(key, 0.0) for key in self.task.keys}
        self.value_count = first_item + len(comparisons.items.means) + 1
        self.item_indices = np.arange(first_item, self.value_count - 1)
        self.top_count = len(comparisons.answer) if self.task.partition == "rank" else 0
        self.scenario_count = len(self.apply_task(self.true_values).first)
        self.answer_index_count, self.answer_size = len(self.item_indices), self.top_count

    def evaluate_key(self, key: str, default: Any = None) -> Any:
        """Return the value of a numeric problem key, with its quoted expressions evaluated."""
        problem = self.game.problem
        return Parameters(problem.get("parameters", {})).evaluate(key, problem.get(key, default))

    def _set_rewards(self, game: Game, means: Array, variances: Array) -> None:
        self.game, self.means, self.variances, self.n_arms = game, means, variances, game.n_arms
        costs = self.evaluate_key("costs")
        self.costs = np.ones(self.n_arms) if costs is None else validate_array("costs", costs, 1)
        if means.max() > self.family.max_simulated_mean:
            raise ProblemError(
                f"{self.family.name.capitalize()} rewards can be simulated only for means up to "
                f"{self.family.max_simulated_mean:g}.".replace("e+", "e")
            )

    @cached_property
    def true_values(self) -> Array:
        """Values that have the true answer. For a top-k task they are its indicator vector."""
        values = np.zeros(self.value_count)
        if self.top_count:
            values[self.item_indices[self.comparisons.answer]] = 1
        else:
            values[self.item_indices] = self.comparisons.items.means
        values[-1] = self.comparisons.threshold
        return values

    @cached_property
    def optimum(self) -> tuple[Array, float]:
        """p* and F*, which only the oracle rule and the measurements may use."""
        from dynamics.equilibrium import solve

        solution = solve(self.game)
        return solution.p, solution.value

    @property
    def builder_keywords(self) -> dict[str, Any]:
        """The keywords that give another game the same task and variances."""
        problem = self.game.problem
        given = {key: self.evaluate_key(key) for key in ("variances", "costs") if key in problem}
        return {"task": self.comparisons.task, **given, **self.task_settings}

    def get_cache_key(self) -> tuple[object, ...]:
        """Return the data, other than means and variances, on which a replication depends."""
        return (repr((self.comparisons.task, self.task_settings)), self.costs)

    def create_initial_values(self) -> Array:
        """Return the estimate before any pull."""
        return np.append(np.zeros(self.value_count - 1), self.comparisons.threshold)

    def compute_means(self, values: Array) -> Array:
        """Return a copy of the arms' means in the instance `values`, in the shape of `means`."""
        return values[: self.means.size].reshape(self.means.shape).copy()

    def sample_tie_order(self, rng: np.random.Generator) -> Indices:
        """Return a random order, so that ties do not favour the first arm, often the best."""
        return rng.permutation(self.item_indices)

    def create_answer(self, order: Indices, counts: Array) -> AnswerState:
        """Create an answer for a learner with the pull `counts`, whose ties follow `order`."""
        if self.is_screened:
            from dynamics.learning.posteriors.screening import create_screened_answer

            return create_screened_answer(self, order)
        return create_answer(self, order)

    def enable_screening(self) -> Self:
        """Return a copy whose answers hold a working set of pairs, if top-k has too many."""
        if self.top_count == 0 or self.scenario_count <= MIN_SCREENED_RATIO * len(
            self.item_indices
        ):
            return self
        model = copy.copy(self)
        model.is_screened = True
        return model

    @property
    def slot_count(self) -> int:
        """The number of comparisons that an answer holds."""
        return (
            WORKING_SET_RATIO * len(self.item_indices) if self.is_screened else self.scenario_count
        )

    def create_true_answer(self, counts: Array) -> AnswerState:
        """Create the answer that the measurements set to that of `true_values`."""
        return self.create_answer(self.item_indices, counts)

    def create_review(
        self, posterior: "PosteriorState", recommended: AnswerState
    ) -> Callable[[], int] | None:
        """Return a function that chooses among correct answers and returns its next round."""
        return None

    def get_answer_items(self, answer: AnswerState) -> Array:
        """Return the 0-based indices that make up `answer`."""
        items = answer.order[: answer.size] - self.item_indices[0]
        return (
            items
            if answer.size == len(answer.order) and not self.task.partition
            else np.sort(items)
        )

    def validate_answer(self, answer: Any) -> tuple[int, ...]:
        """Return the indices `answer` as a key, or raise if they are not a possible answer."""
        indices = np.atleast_1d(answer)
        key, limit = tuple(indices.tolist()), self.answer_index_count
        is_valid = not key or (
            indices.ndim == 1 and indices.dtype.kind in "iu" and 0 <= min(key) <= max(key) < limit
        )
        if not is_valid or len(set(key)) != (self.answer_size or len(key)):
            raise ProblemError(
                f"answer must be {self.answer_size or 'any number of'} distinct indices from 0 to "
                f"{limit - 1}, not {answer!r:.40}."
            )
        is_ranking = self.is_pairwise and len(key) == limit and not self.task.partition
        return key if self.is_answer_ordered or is_ranking else tuple(sorted(key))

    def find_true_answers(self) -> list[tuple[int, ...]]:
        """Return the keys of the correct answers, with the one that `game` certifies first."""
        return [self.validate_answer(self.comparisons.answer)]

    def measure_run(
        self, counts: Array, is_wrong: Array, answer_ids: Array, answer: AnswerState
    ) -> tuple[Array, Array]:
        """Return min D of each row of `counts`, and whether that row's recommendation is wrong."""
        return self.compute_min_D(self.game, counts), is_wrong

    def compute_min_D(self, game: Game, counts: Array) -> Array:
        """Return min D of `game` at the shares of the cost in each row of `counts`."""
        spent = counts * self.costs
        unused_mu = np.ones((len(spent), game.n_scenarios))
        return game.measure(spent / spent.sum(axis=1, keepdims=True), unused_mu).min_D

    def apply_task(self, values: Array) -> ComparisonSet:
        """Return the task's comparisons for `values`. Ties are broken, not refused."""
        means = values[self.item_indices]
        return self.task.build(
            Items(means, np.full(len(means), -np.inf), None), *self.task_settings.values()
        )

    @property
    @abstractmethod
    def family(self) -> Family:
        """The distribution of the rewards."""

    @abstractmethod
    def create_posterior_fields(self) -> dict[str, Any]:
        """Return `model_state` and the model operations of a new `PosteriorState`."""

    @abstractmethod
    def create_proved_threshold(self, delta: float) -> "StoppingThreshold":
        """Return a stopping threshold whose error probability is at most `delta`."""

    @property
    @abstractmethod
    def parameter_count(self) -> int:
        """The length of a sample from a user's posterior."""

    @abstractmethod
    def compute_sample_means(self, samples: Array) -> Array:
        """Return the values, without the threshold, of each row that a user's posterior sampled."""

    @abstractmethod
    def build_estimate_game(self, posterior: "PosteriorState") -> Game | None:
        """Build the game of the estimate. At a tie, return None or raise `ProblemError`."""

    def select_spanning_arms(self) -> Indices:
        """Return arms whose means determine the instance."""
        return np.arange(self.n_arms)

    def create_best_response(self, posterior: "PosteriorState") -> BoundKernel | None:
        """Return the kernel (weights, shifts, variances) that finds the closest alternative.

        Under `weights` on the arms, it sets `shifts` to the change of each arm's mean from the
        estimate to that alternative, up to sign, and `variances` to their posterior variances.
        """
        return None

    def create_arm_selector(self, posterior: "PosteriorState") -> BoundKernel | None:
        """Return the kernel (x) → the arm whose pull most reduces the variance of gap x."""
        return None

    def create_allocation_solver(self, posterior: "PosteriorState") -> BoundKernel | None:
        """Return the kernel (weights) → sum, which sets `weights` ∝ the estimate's p*."""
        return None

    def create_scenario_oracle(self, posterior: "PosteriorState") -> ScenarioOracle | None:
        """Return the operations that evaluate D and its gradient for the estimate."""
        return None
