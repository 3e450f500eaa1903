"""The learners' model of a bandit that is defined by statements.

The values are the means, or in a linear or logistic model the products arms·θ followed by θ.
"""

from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from dynamics.arrays import Array, Indices
from dynamics.errors import ProblemError
from dynamics.games.families import FAMILIES, Family
from dynamics.games.game import Game
from dynamics.learning.catalog.model import NO_SCENARIO_FIELDS, AnswerKey, CatalogModel
from dynamics.learning.stopping import (
    StoppingThreshold,
    create_bernoulli_mixture_threshold,
    create_mixture_threshold,
    create_peeling_threshold,
    select_lowest_threshold,
)
from dynamics.models.linear.posterior import compute_linear_slopes, create_linear_fields
from dynamics.models.linear.span import select_spanning_arms
from dynamics.models.polyhedral.game import create_polyhedral_game
from dynamics.models.polyhedral.layout import RANK_TOLERANCE, Layout, create_layout
from dynamics.models.polyhedral.logistic_posterior import (
    create_logistic_fields,
    create_logistic_threshold,
)
from dynamics.models.polyhedral.records import Polyhedra, RewardModel
from dynamics.models.polyhedral.scenario_set import create_polyhedral_fields
from dynamics.models.polyhedral.statements.claims import AnswerClaim
from dynamics.models.polyhedral.statements.logic import compute_violation
from dynamics.models.polyhedral.statements.reading import ProblemReader, read_problem
from dynamics.models.unstructured.posterior import (
    compute_independent_slopes,
    create_independent_fields,
    validate_sampled_means,
)

FAMILY_NAMES = {"linear": "gaussian", "logistic": "bernoulli"}
MAX_CACHED_EXPANSIONS = 256
# Beyond this logit, distinct means may round to a tie. Halving θ preserves their order.
MAX_DISTINCT_LOGIT = 15
# Relative to the largest D: an estimate with a smaller D is tied.
MIN_RELATIVE_DISTANCE = 1e-18


class PolyhedralBanditModel(CatalogModel):
    """The rewards and the question of `game.problem`, in which the learner reads no true mean."""

    def __init__(self, game: Game) -> None:
        self.game, self.model_name = game, game.problem["model"]
        question, variances = self.reader.question, self.reader.variances.astype(float)
        space, numbered = question.space, question.answers.numbered
        if "answers" in game.problem and len(numbered) == 1:
            raise ProblemError(
                "Learning needs every possible answer, but answers has only one statement."
            )
        self.true_values = means = space.origin.astype(float)
        if space.features is not None:
            self.arms = space.features[: game.n_arms].astype(float)
            self.true_values = np.append(self.arms @ means, means)
            means = np.empty(game.n_arms)
        self.means, self.true_values = means, self.true_values.ravel()
        self._set_rewards(
            game, self.compute_means(self.true_values), variances.reshape(means.shape)
        )
        self.value_count, self.output_count = len(self.true_values), variances.shape[1]
        self.has_several_answers, self.is_answer_ordered = (
            len(numbered) > 1,
            "answers" in game.problem,
        )
        self.max_answer_size = max(len(space.item_variables), 1)
        self.answer_index_count, self.answer_size = (
            len(numbered) or self.max_answer_size,
            int(bool(numbered)),
        )
        if game.answer and game.answer.pinned:
            self.pinned_answer = (game.answer.number - 1,)

    def __reduce__(self) -> Any:
        """Send only the game and its solution to a worker: the question holds closures."""
        return (
            type(self),
            (self.game,),
            {key: value for key, value in vars(self).items() if key == "optimum"},
        )

    @cached_property
    def reader(self) -> ProblemReader:
        """The exact form of the problem."""
        return read_problem(self.game.problem)

    @cached_property
    def _claims(self) -> dict[AnswerKey, AnswerClaim]:
        return {claim.key: claim for claim in self.reader.question.answers.numbered}

    @cached_property
    def _expansions(self) -> dict[AnswerKey | None, tuple[RewardModel, Polyhedra, Layout]]:
        return {}

    @property
    def family(self) -> Family:
        """The family of each reward."""
        return FAMILIES[FAMILY_NAMES.get(self.model_name, self.model_name)]

    @property
    def parameter_count(self) -> int:
        """The number of means, or the length of θ."""
        return self.reader.space.origin.size

    def compute_means(self, values: Array) -> Array:
        """Return the arms' means in the instance `values`."""
        means = super().compute_means(values)
        return np.exp(-np.logaddexp(0, -means)) if self.model_name == "logistic" else means

    def compute_sample_means(self, samples: Array) -> Array:
        """Return the values of each row of `samples`."""
        if self.arms is None:
            return validate_sampled_means(self.family, samples)
        return np.hstack([samples @ self.arms.T, samples])

    @cached_property
    def _whitened(self) -> Array:
        """The values' features, as columns, in which the initial pulls have information I."""
        assert self.arms is not None
        scales = np.abs(self.arms).max(axis=0)
        scales[scales == 0] = 1.0
        _, singular_values, vectors = np.linalg.svd(
            self.arms / scales / np.sqrt(self.variances)[:, None], full_matrices=False
        )
        is_kept = singular_values > RANK_TOLERANCE * singular_values[0]
        basis = vectors[is_kept] / singular_values[is_kept, None] / scales
        return np.ascontiguousarray(np.hstack([basis @ self.arms.T, basis]))

    def select_spanning_arms(self) -> Indices:
        """Return every arm, or a well-conditioned basis among the features."""
        if self.arms is None:
            return np.arange(self.n_arms)
        return select_spanning_arms(self._whitened[:, : self.n_arms] / np.sqrt(self.variances))

    def create_posterior_fields(self) -> dict[str, Any]:
        """Return the posterior of independent arms, or of a linear or logistic model."""
        if self.arms is None:
            fields = create_independent_fields(
                self.family, np.zeros(self.value_count), self.output_count
            )
            return {**fields, "compute_slopes": compute_independent_slopes}
        if self.model_name == "logistic":
            return create_logistic_fields(self._whitened, self.n_arms)
        fields = create_linear_fields(self._whitened, np.arange(self.value_count), 0)
        return {**fields, "compute_slopes": compute_linear_slopes}

    def create_proved_threshold(self, delta: float) -> StoppingThreshold:
        """Return the lowest of the thresholds that are proved for this model."""
        if self.model_name == "logistic":
            return create_logistic_threshold(delta)
        dimension = self.means.size if self.arms is None else len(self._whitened)
        thresholds = [create_peeling_threshold(delta, 1, self.means.size, side_count=2)]
        if self.family.name == "gaussian":
            thresholds.append(create_mixture_threshold(delta, dimension))
        if self.family.name == "bernoulli":
            thresholds.append(create_bernoulli_mixture_threshold(delta, dimension))
        problem, K = self.game.problem, self.n_arms
        if self.arms is None and not self.reader.question.structure and "answers" not in problem:
            k = self.reader.keys.get("k", 1)
            bounds = {
                "best-arm": (K - 1, 2),
                "epsilon-best-arm": (K - 1, 2),
                "top-k": (int(k * (K - k)), 2),
                "threshold": (K, 1),
                "beat-control": (K - 1, 2),
            }
            if bound := bounds.get(problem.get("task", "best-arm")):
                thresholds.append(create_peeling_threshold(delta, *bound))
        return select_lowest_threshold(thresholds, dimension)

    def find_answers(self, values: Array) -> list[AnswerKey]:
        """Return the answers that hold at `values`, by decreasing margin."""
        question, instance = self.reader.question, values[-self.parameter_count :]
        try:
            claims = question.find_correct_answers(instance)
        except ProblemError:  # The task has a tie.
            max_logit = np.abs(values[: self.n_arms]).max() if self.model_name == "logistic" else 0
            return self.find_answers(values / 2) if max_logit > MAX_DISTINCT_LOGIT else []
        if len(claims) > 1:
            variables = question.space.compute_values(instance)
            claims.sort(
                key=lambda claim: -compute_violation(claim.build_contradiction(), variables)
            )
        if not claims and self.game.problem.get("task") == "half-spaces":
            claims = self._true_claims  # The only answer.
        return [self._claims.setdefault(claim.key, claim).key for claim in claims]

    @cached_property
    def _true_claims(self) -> list[AnswerClaim]:
        return self.reader.question.find_correct_answers(self.reader.space.origin)

    def find_true_answers(self) -> list[AnswerKey]:
        """Return the answers that hold at the exact truth."""
        keys = [self._claims.setdefault(claim.key, claim).key for claim in self._true_claims]
        return (
            list(dict.fromkeys([(self.game.answer.number - 1,), *keys]))
            if self.game.answer
            else keys
        )

    def _expand_answer(self, key: AnswerKey | None) -> tuple[RewardModel, Polyhedra, Layout]:
        """Return the records of an answer's scenarios, and a layout that has unit costs."""
        if entry := self._expansions.get(key):
            return entry
        reader, question = self.reader, self.reader.question
        expansion = (
            question.expand_structure()
            if key is None
            else question.expand_alternative(self._claims[key])
        )
        family, polyhedra = question.create_polyhedra(expansion)
        features = question.space.features
        rewards = RewardModel(
            family.removesuffix("-means"),
            np.full(self.parameter_count, Fraction(features is None, 2)),
            reader.variances,
            reader.costs,
            None if features is None else features[: self.n_arms],
            is_in_means=family.endswith("-means"),
        )
        entry = (
            rewards,
            polyhedra,
            create_layout(rewards._replace(costs=reader.costs**0), polyhedra),
        )
        if len(self._expansions) >= MAX_CACHED_EXPANSIONS:
            self._expansions.clear()
        self._expansions[key] = entry
        return entry

    def create_scenario_fields(self, key: AnswerKey | None) -> tuple[dict[str, Any], int]:
        """Return an inner problem on the polyhedra of `key`."""
        if key is None and not self.reader.question.structure:
            return NO_SCENARIO_FIELDS, 0
        layout = self._expand_answer(key)[2]
        return create_polyhedral_fields(layout, self.arms, key is None), len(layout.row_ranges)

    def build_answer_game(self, values: Array, key: AnswerKey) -> Game | None:
        """Build the game of `key` for `values`, unless they lie on the boundary of a scenario."""
        rewards, polyhedra, _ = self._expand_answer(key)
        variables = values[-self.parameter_count :]
        if rewards.family == "exponential" and not rewards.is_in_means:
            variables = 1 / variables
        rewards = rewards._replace(truth=np.array([Fraction(value) for value in variables]))
        try:
            game = create_polyhedral_game(rewards, polyhedra, problem={}, name=self.game.name)
            D = game.D(np.full(self.n_arms, 1 / self.n_arms))
        except ProblemError:  # The logits of an early estimate can exceed their limit.
            return None
        return game if len(D) and D.min() > MIN_RELATIVE_DISTANCE * max(D.max(), 1.0) else None
