"""The learners' model of Gaussian arms with unknown variances.

The values are the means followed by the variances. The prior is flat in each mean and in the
logarithm of each variance.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import copy_vector, fill_vector, vector_max, vector_min
from dynamics.arrays import Array, Indices, Vector
from dynamics.errors import ProblemError
from dynamics.games.families import GAUSSIAN, Family
from dynamics.games.game import Game
from dynamics.games.tasks import TASKS, THRESHOLD_INDEX, ComparisonSet, Items
from dynamics.games.tasks.epsilon_best_arm import replace_answer
from dynamics.learning.catalog.model import NO_SCENARIO_FIELDS, AnswerKey, CatalogModel
from dynamics.learning.posteriors.state import PosteriorState
from dynamics.learning.stopping import StoppingThreshold, solve_gamma_quantile
from dynamics.models.unknown_variances.game import UnknownVarianceGame
from dynamics.models.unknown_variances.meeting import minimize_on_branch
from dynamics.models.unstructured.game import MIN_WEIGHT
from dynamics.rng import RngState, sample_gamma, sample_normal

# Equal rewards would give the variance 0.
MIN_VARIANCE = 1e-150


class NormalPosterior(Struct):
    """Each arm's sum of squared deviations, and the number of arms in a scenario."""

    squares: Vector
    term_count: int


@compiled
def _update_posterior(
    posterior: PosteriorState, state: NormalPosterior, arm: int, reward: float
) -> None:
    """Apply Welford's update, and set `log_volume` to the threshold minus its base."""
    counts, estimate, base = posterior.counts, posterior.estimate, posterior.threshold.base
    deviation = reward - estimate[arm]
    estimate[arm] += deviation / counts[arm]
    state.squares[arm] += deviation * (reward - estimate[arm])
    estimate[len(counts) + arm] = max(state.squares[arm] / counts[arm], MIN_VARIANCE)
    if posterior.threshold.volume_factor > 0:
        bound = base + 2 * state.term_count * math.log(vector_max(counts))
        posterior.log_volume = bound / (1 - 1 / vector_min(counts)) - base


@compiled
def _sample_values(
    posterior: PosteriorState, state: NormalPosterior, rng: RngState, out: Vector
) -> None:
    counts = posterior.counts
    for i in range(len(counts)):
        variance = (
            counts[i]
            * posterior.estimate[len(counts) + i]
            / (2 * sample_gamma(rng, (counts[i] - 1) / 2))
        )
        out[i] = posterior.estimate[i] + math.sqrt(variance / counts[i]) * sample_normal(rng)
        out[len(counts) + i] = variance


@compiled
def _compute_slopes(
    posterior: PosteriorState,
    state: NormalPosterior,
    values: Vector,
    slopes: Vector,
    scales: Vector,
) -> None:
    counts, estimate = posterior.counts, posterior.estimate
    for i in range(len(counts)):
        shift, variance = values[i] - estimate[i], estimate[len(counts) + i]
        slopes[i] = counts[i] * shift / (variance + shift * shift)
        scales[i] = math.sqrt(1 + shift * shift / variance)


class PairScenarios(Struct):
    """Scenario x is signs[x]·(mean of first[x] − mean of second[x] − level) ≤ 0."""

    first: Indices
    second: Indices
    """An arm, or `THRESHOLD_INDEX` for a mean of 0 that cannot move."""
    signs: Vector
    level: float
    values: Vector
    weights: Vector
    fractions: Vector
    """The fraction of each gap by which the last projection moved the first mean."""


@kernel
def _compute_gap(state: PairScenarios, x: int, values: Vector) -> float:
    second = 0.0 if state.second[x] == THRESHOLD_INDEX else values[state.second[x]]
    return values[state.first[x]] - second - state.level


@kernel
def _find_meeting(ratio: float, a: float, b: float) -> float:
    """Return the x of least cost, in the notation of `meeting`.

    R(x) − `ratio` has the sign of a cubic, whose turning points separate the two local minima.
    """
    quadratic, linear = 2 * a - ratio * (b + 1), a + 1 - 2 * ratio * b
    discriminant = quadratic * quadratic - 3 * a * linear
    if discriminant <= 0 or quadratic >= 0 or linear <= 0:
        return minimize_on_branch(ratio, a, b, 0.0, math.inf)
    root = math.sqrt(discriminant) - quadratic
    best, min_cost = 0.0, math.inf
    for start, end in ((0.0, linear / root), (root / (3 * a), math.inf)):
        x = minimize_on_branch(ratio, a, b, start, end)
        cost = ratio * math.log1p(1 / (1 + x) ** 2 / a) + math.log1p((x / (1 + x)) ** 2 / b)
        if cost < min_cost:
            best, min_cost = x, cost
    return best


@compiled
def _set_instance(state: PairScenarios, values: Vector, weights: Vector) -> None:
    copy_vector(state.values, values)
    for i in range(len(weights)):
        state.weights[i] = max(weights[i], MIN_WEIGHT)


@compiled
def _project_onto_scenario(state: PairScenarios, x: int, divergences: Vector) -> float:
    i, j, weights, gap = (
        state.first[x],
        state.second[x],
        state.weights,
        _compute_gap(state, x, state.values),
    )
    fill_vector(divergences, 0.0)
    if state.signs[x] * gap <= 0:
        state.fractions[x] = math.nan
        return 0.0
    a, b = state.values[len(weights) + i] / gap**2, state.values[len(weights) + j] / gap**2
    meeting = 0.0 if j == THRESHOLD_INDEX else _find_meeting(weights[i] / weights[j], a, b)
    state.fractions[x] = fraction = 1 / (1 + meeting)
    first = math.log1p(fraction**2 / a) / 2
    second = math.log1p((meeting * fraction) ** 2 / b) / 2 if meeting > 0 else 0.0
    if len(divergences) > 0:
        divergences[i] += first
        divergences[j] += second
    return weights[i] * first + weights[j] * second


@compiled
def _get_closest(state: PairScenarios, x: int, out: Vector) -> None:
    copy_vector(out, state.values)
    fraction = state.fractions[x]
    if not math.isnan(fraction):
        gap = _compute_gap(state, x, state.values)
        out[state.first[x]] -= fraction * gap
        out[state.second[x]] += (1 - fraction) * gap


@compiled
def _contains_values(state: PairScenarios, x: int, values: Vector) -> float:
    return state.signs[x] * _compute_gap(state, x, values) <= 0


@compiled
def _is_excluded(state: PairScenarios, values: Vector) -> float:
    for x in range(len(state.signs)):
        if state.signs[x] * _compute_gap(state, x, values) <= 0:
            return 0.0
    return 1.0


class UnknownVarianceBanditModel(CatalogModel):
    """A task of comparisons, whose rewards have variances that the learner must estimate."""

    game: UnknownVarianceGame
    initial_pulls, has_known_variances = 3, False

    def __init__(self, game: UnknownVarianceGame) -> None:
        self._set_rewards(game, game.means, game.variances)
        self.comparisons, self.task = game.comparisons, TASKS[game.comparisons.task]
        self.task_settings = {key: self.evaluate_key(key) for key in self.task.keys}
        self.true_values, self.value_count = np.append(game.means, game.variances), 2 * game.n_arms
        self.max_answer_size = self.answer_index_count = game.n_arms
        self.has_several_answers = "epsilon" in self.task_settings
        self.is_answer_ordered = (
            self.task.partition is None and len(game.comparisons.answer) == game.n_arms
        )
        self.answer_size = (
            self.task_settings.get("k", 1)
            if self.task.partition == "rank"
            else int(self.has_several_answers)
        )
        if game.answer and game.answer.pinned:
            self.pinned_answer = (game.answer.number - 1,)

    @cached_property
    def _comparisons(self) -> dict[AnswerKey, ComparisonSet]:
        return {}

    @property
    def family(self) -> Family:
        """The Gaussian family."""
        return GAUSSIAN

    @property
    def _term_count(self) -> int:
        if self.comparisons.task not in (
            "best-arm",
            "top-k",
            "epsilon-best-arm",
            "beat-control",
            "threshold",
        ):
            return self.n_arms
        return 1 if self.task.partition == "threshold" else 2

    def create_posterior_fields(self) -> dict[str, Any]:
        """Return the normal–inverse-Gamma posteriors."""
        return {
            "model_state": NormalPosterior(
                squares=np.zeros(self.n_arms), term_count=self._term_count
            ),
            "update": _update_posterior,
            "sample_values": _sample_values,
            "compute_slopes": _compute_slopes,
        }

    def create_proved_threshold(self, delta: float) -> StoppingThreshold:
        """Return the union bound over scenarios. `_update_posterior` adds that over counts."""
        exponent = math.log(self.game.n_scenarios) - math.log(delta)
        return StoppingThreshold(
            base=solve_gamma_quantile(self._term_count, exponent), volume_factor=1.0
        )

    @property
    def parameter_count(self) -> int:
        """The number of means and variances."""
        return self.value_count

    def compute_sample_means(self, samples: Array) -> Array:
        """Return `samples`, after checking that their variances are positive."""
        if samples[:, self.n_arms :].min() <= 0:
            raise ProblemError(
                "The posterior's sample must hold the means, then positive variances."
            )
        return samples

    def find_answers(self, values: Array) -> list[AnswerKey]:
        """Return the task's answers for the means among `values`."""
        means = self.compute_means(values)
        comparisons = self.task.build(
            Items(means, np.full(len(means), -np.inf), None), *self.task_settings.values()
        )
        sets = [comparisons]
        if self.has_several_answers:
            order = np.argsort(-means, kind="stable")
            sets = [
                replace_answer(comparisons, int(arm))
                for arm in order[means[order] >= means.max() + comparisons.threshold]
            ]
        keys = [tuple(each.answer.tolist()) for each in sets]
        self._comparisons.update(zip(keys, sets))
        return keys

    def find_true_answers(self) -> list[AnswerKey]:
        """Return the answers of the true means."""
        return list(
            dict.fromkeys(
                [tuple(self.comparisons.answer.tolist()), *self.find_answers(self.true_values)]
            )
        )

    def create_scenario_fields(self, key: AnswerKey | None) -> tuple[dict[str, Any], int]:
        """Return the reversals of the comparisons of `key`."""
        if key is None:
            return NO_SCENARIO_FIELDS, 0
        comparisons = self._comparisons[key]
        first, second, means = (
            comparisons.first,
            comparisons.second,
            np.append(comparisons.items.means, 0.0),
        )
        is_ordered = means[first] - means[second] > comparisons.threshold
        state = PairScenarios(
            first=first,
            second=second,
            signs=np.where(
                is_ordered | (self.task.partition == "rank") | self.has_several_answers, 1.0, -1.0
            ),
            level=comparisons.threshold,
            values=np.empty(self.value_count),
            weights=np.empty(self.n_arms),
            fractions=np.empty(len(first)),
        )
        return {
            "state": state,
            "set_instance": _set_instance,
            "project": _project_onto_scenario,
            "get_closest": _get_closest,
            "contains": _contains_values,
            "is_excluded": _is_excluded,
        }, len(first)

    def build_answer_game(self, values: Array, key: AnswerKey) -> Game | None:
        """Build the game of the means and variances `values`."""
        from dynamics import bandit

        keywords: dict[str, Any] = self.builder_keywords | {
            "variances": values[self.n_arms :],
            "known_variances": False,
        }
        try:
            return bandit(
                self.compute_means(values),
                answer=key[0] + 1 if self.has_several_answers else None,
                **keywords,
            )
        except ProblemError:
            return None
