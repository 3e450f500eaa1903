"""The interface between the learners and a bandit whose scenarios are arbitrary convex sets.

The values of an instance are the mean of each output of each arm, followed by the model's other
parameters. An answer is a tuple of integers, such as the indices of a Pareto front.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from dynamics.arrays import Array, Indices
from dynamics.games.game import Game
from dynamics.learning.answers import AnswerState, EmptyState, update_answer
from dynamics.learning.catalog.cache import AnswerCache, get_cache
from dynamics.learning.catalog.review import review_answers
from dynamics.learning.catalog.state import load_estimate, project_estimate
from dynamics.learning.model import BanditModel, ScenarioOracle
from dynamics.learning.posteriors.state import PosteriorState

AnswerKey: TypeAlias = tuple[int, ...]
NO_SCENARIO_FIELDS: dict[str, Any] = {
    "state": EmptyState(),
    **dict.fromkeys(("set_instance", "project", "get_closest", "contains", "is_excluded")),
}


class CatalogModel(BanditModel):
    """A `BanditModel` that lists the scenarios of an answer when a learner first meets it.

    Attributes
    ----------
    max_answer_size : int
        A bound on the length of an `AnswerKey`.
    has_several_answers : bool
        Whether an instance may have more than one correct answer.
    pinned_answer : AnswerKey or None
        The answer to certify if it is correct.
    """

    is_pairwise, top_count, scenario_count = False, 0, 0
    item_indices = np.zeros(0, np.int64)
    max_answer_size: int
    has_several_answers = False
    pinned_answer: AnswerKey | None = None

    @abstractmethod
    def find_answers(self, values: Array) -> list[AnswerKey]:
        """Return the correct answers of `values`, by decreasing margin. A tie may have none."""

    @abstractmethod
    def create_scenario_fields(self, key: AnswerKey | None) -> tuple[dict[str, Any], int]:
        """Return the state and operations of a `ScenarioSet`, and its number of scenarios.

        For None, the scenarios are the pieces of the structure.
        """

    @abstractmethod
    def build_answer_game(self, values: Array, key: AnswerKey) -> Game | None:
        """Build the game of certifying `key` in the instance `values`, or None if F* is 0."""

    @abstractmethod
    def find_true_answers(self) -> list[AnswerKey]:
        """Return the answers that are correct, with the one that `game` certifies first."""

    def get_cache_key(self) -> tuple[object, ...]:
        """Return the keys of the problem, with each table as a list so that `repr` is complete."""
        problem = self.game.problem
        return (
            repr(
                {
                    key: np.array(problem[key], object).tolist()
                    for key in sorted(problem)
                    if key != "start"
                }
            ),
        )

    def create_initial_values(self) -> Array:
        """Return zeros."""
        return np.zeros(self.value_count)

    def create_answer(self, order: Indices, counts: Array) -> AnswerState:
        """Create an answer with its own catalog."""
        return AnswerCache(self, order, counts).answer

    def create_true_answer(self, counts: Array) -> AnswerState:
        """Create the answer that `game` certifies."""
        cache = AnswerCache(self, np.arange(self.value_count), counts)
        cache.catalog.current = cache.load_set(self.find_true_answers()[0]).address
        return cache.answer

    def sample_tie_order(self, rng: np.random.Generator) -> Indices:
        """Return a random order of the values."""
        return rng.permutation(self.value_count)

    def create_review(
        self, posterior: PosteriorState, recommended: AnswerState
    ) -> Callable[[], int] | None:
        """Return the review of the correct answers, if there can be several."""
        return (
            partial(review_answers, self, posterior, recommended)
            if self.has_several_answers
            else None
        )

    def get_answer_items(self, answer: AnswerState) -> Array:
        """Return the key of `answer`."""
        return answer.order[: answer.size].copy()

    def measure_run(
        self, counts: Array, is_wrong: Array, answer_ids: Array, answer: AnswerState
    ) -> tuple[Array, Array]:
        """Return min D for the better of the game's answer and a correct last recommendation."""
        keys, true_keys = get_cache(answer).keys, self.find_true_answers()
        min_D, last_key = self.compute_min_D(self.game, counts), keys[answer_ids[-1]]
        if last_key in true_keys[1:] and (
            game := self.build_answer_game(self.true_values, last_key)
        ):
            min_D = np.maximum(min_D, self.compute_min_D(game, counts))
        return min_D, np.array([keys[index] not in true_keys for index in answer_ids])

    def build_estimate_game(self, posterior: PosteriorState) -> Game | None:
        """Build the game of the projected estimate and of its selected answer."""
        leader = posterior.leader
        update_answer(leader, posterior.estimate)
        return self.build_answer_game(leader.values, get_cache(leader).keys[leader.id])

    def create_scenario_oracle(self, posterior: PosteriorState) -> ScenarioOracle:
        """Return the oracle of the leader's catalog."""
        catalog = get_cache(posterior.leader).catalog
        return ScenarioOracle(state=catalog, load_estimate=load_estimate, project=project_estimate)
