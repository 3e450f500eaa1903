"""The Gaussian posterior of a linear bandit under a flat prior, in square-root form.

A sample of the values is estimate + Uᵀξ, where ξ is standard normal and the columns of U are the
whitened features. Updating U instead of the covariance UᵀU keeps that positive semidefinite.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dynamics._jit import Struct, compiled, kernel, simd_kernel
from dynamics._linalg.dense import compute_quadratic_forms, compute_weighted_gram
from dynamics._linalg.vectors import axpy, copy_vector, dot, fill_vector
from dynamics.arrays import Array, Indices, Matrix, Vector
from dynamics.errors import ProblemError
from dynamics.games.families import GAUSSIAN, Family
from dynamics.games.game import Game
from dynamics.learning.answers import AnswerState
from dynamics.learning.model import BanditModel, BoundKernel, ScenarioOracle
from dynamics.learning.posteriors.state import PosteriorState
from dynamics.learning.stopping import (
    StoppingThreshold,
    create_mixture_threshold,
    create_peeling_threshold,
    select_lowest_threshold,
)
from dynamics.models.linear.game import LinearGame
from dynamics.models.linear.half_spaces import HalfSpaceComparisons
from dynamics.models.linear.span import select_spanning_arms
from dynamics.models.linear.support import count_supporting_arms
from dynamics.rng import RngState, sample_normal

# Each value is rounded separately, so features closer than this leave too few digits in their gap.
MIN_RELATIVE_DISTANCE = 1e-10
# A larger matrix does not fit in the processor's cache, and is read one row at a time.
MAX_CACHED_ENTRIES = 2**16


class LinearPosterior(Struct):
    """The square root of the posterior covariance, and scratch arrays."""

    whitened: Matrix
    """U, of shape (d, value_count)."""
    normals: Matrix
    """U_high − U_low for each scenario of the last z-scores, of shape (d, scenario_count)."""
    duplicate_ids: Indices
    """Values that are equal in every instance have the same id."""
    initial_sum: Vector
    """The whitened features of the initial pulls, weighted by their rewards."""
    direction: Vector
    noise: Vector
    covariances: Vector
    gram: Matrix
    weights: Vector
    row: Vector


@kernel
def copy_scaled_column(out: Vector, columns: Matrix, index: int, factor: float) -> None:
    """Set `out` (d,) to `factor` times column `index` of `columns` (d, n)."""
    for k in range(len(out)):
        out[k] = factor * columns[k, index]


@simd_kernel
def add_row_combination(out: Vector, vector: Vector, columns: Matrix) -> None:
    """Add `vector` (d,) @ `columns` (d, n) to `out` (m,), for the first m ≤ n columns."""
    for k in range(len(vector)):
        axpy(out, vector[k], columns[k])


@simd_kernel
def compute_squared_norms(out: Vector, columns: Matrix) -> None:
    """Set `out` (m,) to the squared norms of the first m columns of `columns` (d, n)."""
    fill_vector(out, 0.0)
    for k in range(len(columns)):
        for i in range(len(out)):
            out[i] += columns[k, i] * columns[k, i]


@compiled
def _update_posterior(
    posterior: PosteriorState, state: LinearPosterior, arm: int, reward: float
) -> None:
    """Apply Potter's square-root update. The initial U already includes one pull of each arm."""
    b, covariances, scale = state.direction, state.covariances, math.sqrt(posterior.precisions[arm])
    copy_scaled_column(b, state.whitened, arm, scale)
    if posterior.t <= len(posterior.counts):
        axpy(state.initial_sum, scale * reward, b)
        if posterior.t == len(posterior.counts):
            add_row_combination(posterior.estimate, state.initial_sum, state.whitened)
        return
    fill_vector(covariances, 0.0)
    add_row_combination(covariances, b, state.whitened)
    growth = 1 + dot(b, b)
    posterior.log_volume += math.log(growth)
    axpy(posterior.estimate, scale * (reward - posterior.estimate[arm]) / growth, covariances)
    shrinkage = -1 / (growth + math.sqrt(growth))
    for k in range(len(b)):
        axpy(state.whitened[k], shrinkage * b[k], covariances)


@compiled
def _sample_values(
    posterior: PosteriorState, state: LinearPosterior, rng: RngState, out: Vector
) -> None:
    copy_vector(out, posterior.estimate)
    for k in range(len(state.noise)):
        axpy(out, sample_normal(rng), state.whitened[k])


@compiled
def _compute_z_scores(
    posterior: PosteriorState, state: LinearPosterior, answer: AnswerState, use_likelihood: bool
) -> None:
    high, low, U = answer.high, answer.low, state.whitened
    is_cached = U.size <= MAX_CACHED_ENTRIES
    for x in range(len(high)):
        i, j = high[x], low[x]
        posterior.z[x] = posterior.estimate[i] - posterior.estimate[j]
        for k in range(len(U) if is_cached else 0):
            state.normals[k, x] = U[k, i] - U[k, j]
    for k in range(0 if is_cached else len(U)):
        for x in range(len(high)):
            state.normals[k, x] = U[k, high[x]] - U[k, low[x]]
    compute_squared_norms(posterior.gap_std, state.normals)
    for x in range(len(high)):
        posterior.gap_std[x] = math.sqrt(posterior.gap_std[x])
        posterior.z[x] /= posterior.gap_std[x]
    for x in range(len(high)):
        if state.duplicate_ids[high[x]] == state.duplicate_ids[low[x]] or posterior.gap_std[x] == 0:
            posterior.z[x] = math.inf  # The two values are equal in every instance.


@compiled
def _sample_truncated(
    posterior: PosteriorState,
    state: LinearPosterior,
    answer: AnswerState,
    rng: RngState,
    x: int,
    excess: float,
) -> None:
    """Sample `alternative`, given that it lies `excess` standard deviations inside scenario x."""
    unit, noise = state.direction, state.noise
    copy_scaled_column(unit, state.normals, x, -1 / posterior.gap_std[x])
    for k in range(len(noise)):
        noise[k] = sample_normal(rng)
    axpy(noise, posterior.z[x] + excess - dot(noise, unit), unit)
    copy_vector(posterior.alternative, posterior.estimate)
    add_row_combination(posterior.alternative, noise, state.whitened)


@compiled
def _compute_gradient(
    posterior: PosteriorState, state: LinearPosterior, mu: Vector, g: Vector
) -> None:
    """Set `g` (n_arms,). Move the columns of `normals` with positive `mu` to the front."""
    answer, normals, count = posterior.leader, state.normals, 0
    for x in range(len(mu)):
        if mu[x] > 0 and posterior.z[x] < math.inf:
            gap = posterior.sample[answer.high[x]] - posterior.sample[answer.low[x]]
            slope = gap / (posterior.gap_std[x] * posterior.gap_std[x])
            state.weights[count] = mu[x] * slope * slope
            for k in range(len(normals)):
                normals[k, count] = normals[k, x]
            count += 1
    compute_weighted_gram(normals, state.weights[:count], state.row, state.gram)
    compute_quadratic_forms(state.gram, state.whitened, state.row, g)
    for i in range(len(g)):
        g[i] *= posterior.precisions[i]


@compiled
def compute_linear_slopes(
    posterior: PosteriorState,
    state: LinearPosterior,
    values: Vector,
    slopes: Vector,
    scales: Vector,
) -> None:
    """Implement `PosteriorState.compute_slopes`."""
    for i in range(len(posterior.counts)):
        slopes[i] = posterior.information[i] * (values[i] - posterior.estimate[i])


def create_linear_fields(
    whitened: Array, duplicate_ids: Indices, scenario_count: int
) -> dict[str, Any]:
    """Return the posterior as fields of a `PosteriorState`. `whitened` is the initial U."""
    d, value_count = whitened.shape
    state = LinearPosterior(
        whitened=whitened.copy(),
        normals=np.empty((d, scenario_count)),
        duplicate_ids=duplicate_ids,
        initial_sum=np.zeros(d),
        direction=np.empty(d),
        noise=np.empty(d),
        covariances=np.empty(value_count),
        gram=np.empty((d, d)),
        weights=np.empty(scenario_count),
        row=np.empty(max(scenario_count, value_count)),
    )
    return {"model_state": state, "update": _update_posterior, "sample_values": _sample_values}


class LinearBanditModel(BanditModel):
    """Gaussian rewards whose means are linear in the features.

    Half-spaces are a threshold task: each has the value normal·θ − offset, and the threshold is 0.
    """

    game: LinearGame

    def __init__(self, game: LinearGame) -> None:
        comparisons, self.offsets = game.comparisons, np.zeros(len(game.targets))
        first_item = 0 if np.array_equal(game.arms, game.targets) else game.n_arms
        if isinstance(comparisons, HalfSpaceComparisons):
            first_item, self.offsets = game.n_arms, comparisons.offsets
            items = comparisons.items._replace(means=comparisons.items.means - self.offsets)
            comparisons = replace(comparisons, task="threshold", items=items)
        super().__init__(game, comparisons, game.arms @ game.theta, game.variances, first_item)
        distances = np.linalg.norm(game.normals @ game.basis, axis=1)
        norms = np.linalg.norm(game.targets @ game.basis, axis=1)[game.comparisons.first]
        if (scenarios := np.flatnonzero(distances < MIN_RELATIVE_DISTANCE * norms)).size:
            raise ProblemError(
                f"The learners cannot simulate whether {game.get_scenario_label(scenarios[0])}, "
                "because the features of the two agree to ten digits."
            )
        features = np.vstack([game.arms[:first_item], game.targets, np.zeros_like(game.theta)])
        self.arms, self.features = game.arms, features[:-1]
        self.whitened = np.ascontiguousarray((features @ game.basis).T) / np.sqrt(game.n_arms)
        self.duplicate_ids = np.unique(features, axis=0, return_inverse=True)[1].ravel()

    @property
    def family(self) -> Family:
        """The Gaussian family."""
        return GAUSSIAN

    def get_cache_key(self) -> tuple[object, ...]:
        """Return the task and the features."""
        return *super().get_cache_key(), self.features, self.offsets

    def create_posterior_fields(self) -> dict[str, Any]:
        """Return the square-root posterior and its operations."""
        return {
            **create_linear_fields(self.whitened, self.duplicate_ids, self.slot_count),
            "compute_z_scores": _compute_z_scores,
            "sample_truncated": _sample_truncated,
            "compute_gradient": _compute_gradient,
        }

    def create_proved_threshold(self, delta: float) -> StoppingThreshold:
        """Return the lower of the self-normalised bound and the bound on a scenario's arms."""
        dimension = len(self.whitened)
        term_count, side_count = self._scenario_support
        if self.task.partition is None:
            peeling = create_peeling_threshold(delta, 1, self.n_arms, side_count=2)
        else:
            peeling = create_peeling_threshold(delta, self.scenario_count, term_count, side_count)
        return select_lowest_threshold(
            [create_mixture_threshold(delta, dimension), peeling], dimension
        )

    @cached_property
    def _scenario_support(self) -> tuple[int, int]:
        """The most arms on which one comparison depends, and the signs of error that count."""
        supports, is_independent = count_supporting_arms(
            self.whitened, self.n_arms, self.select_spanning_arms(), self.item_indices
        )
        term_count = np.sort(supports)[-2 if self.top_count else -1 :].sum()
        return int(min(max(term_count, 1), self.n_arms)), 1 if is_independent else 2

    @property
    def parameter_count(self) -> int:
        """The length of θ."""
        return len(self.game.theta)

    def compute_sample_means(self, samples: Array) -> Array:
        """Return the means of the arms and targets for each row, which is a θ."""
        return samples @ self.features.T + self.create_initial_values()[:-1]

    def create_initial_values(self) -> Array:
        """Return the values at θ = 0."""
        values = super().create_initial_values()
        values[self.item_indices] -= self.offsets
        return values

    def build_estimate_game(self, posterior: PosteriorState) -> Game:
        """Build the game whose θ is the least-squares estimate."""
        from dynamics import half_space_game, linear_bandit

        game, means, keywords = (
            self.game,
            self.compute_means(posterior.estimate),
            self.builder_keywords,
        )
        theta = game.basis @ (game.unit_arms @ (means / np.sqrt(game.variances))) / len(means)
        if not isinstance(game.comparisons, HalfSpaceComparisons):
            return linear_bandit(game.arms, theta, targets=game.targets, **keywords)
        signs = np.where(game.targets @ theta > self.offsets, 1.0, -1.0)
        del keywords["task"], keywords["threshold"]
        return half_space_game(
            signs[:, None] * game.targets,
            signs * self.offsets,
            arms=game.arms,
            theta=theta,
            **keywords,
        )

    def create_scenario_oracle(self, posterior: PosteriorState) -> ScenarioOracle:
        """Return the projections onto the leader's half-spaces."""
        from dynamics.models.linear.rule_kernels import create_scenario_oracle

        return create_scenario_oracle(posterior)

    def select_spanning_arms(self) -> Indices:
        """Return a well-conditioned basis among the arms."""
        return select_spanning_arms(self.game.unit_arms)

    def create_best_response(self, posterior: PosteriorState) -> BoundKernel:
        """Return the kernel that projects the estimate onto the closest half-space."""
        from dynamics.models.linear.rule_kernels import compute_best_response, create_workspace

        return BoundKernel(compute_best_response, create_workspace(posterior))

    def create_arm_selector(self, posterior: PosteriorState) -> BoundKernel:
        """Return the kernel that compares the rank-one updates of all arms."""
        from dynamics.models.linear.rule_kernels import create_workspace, select_arm

        return BoundKernel(select_arm, create_workspace(posterior))


def create_bandit_model(game: LinearGame) -> BanditModel:
    """Return the learners' model of `game`."""
    if game.comparisons.task == "epsilon-best-arm":
        from dynamics.models.polyhedral.posterior import PolyhedralBanditModel

        return PolyhedralBanditModel(game)
    return LinearBanditModel(game)
