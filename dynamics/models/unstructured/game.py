"""Unstructured bandits of any reward family, whose scenarios each overturn one comparison.

With wᵢ = pᵢ/σᵢ², a pair gives D = wᵢKL(mᵢ, u) + wⱼKL(mⱼ, u) at the weighted mean u. J holds those
divergences, and ∂²D/∂wᵢ∂wⱼ = −(mᵢ − u)(mⱼ − u)/((wᵢ + wⱼ)·variance(u)). Against a threshold, u is
the threshold and D is linear.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.compensated import two_sum
from dynamics.arrays import EPSILON, Array, Indices, Matrix, Vector
from dynamics.games.families import FAMILIES, Family
from dynamics.games.game import CostEstimate, Game, Justifications
from dynamics.games.oracle import Operations
from dynamics.games.tasks import THRESHOLD_INDEX, ComparisonSet
from dynamics.games.typed_numbers import MAX_CANCELLATION, read_residuals
from dynamics.models.unstructured.pairs import (
    compute_pair_blocks,
    compute_pair_divergences,
    compute_pair_jvp,
)

if TYPE_CHECKING:
    from dynamics.equilibrium.adapter import SolverAdapter
    from dynamics.games.oracle import Oracle
    from dynamics.iterates.scores import IncrementalUpdater, Scores
    from dynamics.learning.model import BanditModel


# Gives the weighted mean a value on the boundary, where D is continuous.
MIN_WEIGHT = 1e-100


class UnstructuredState(Struct):
    """The arrays of an unstructured game. Scenario x compares the arms first[x] and second[x]."""

    means: Vector
    precisions: Vector
    first: Indices
    second: Indices
    threshold: float
    corrections: Vector
    """Each scenario's (gap as typed / gap in float64)². Empty if all are 1 to rounding."""
    is_gaussian: bool
    divergence: Callable[[float, float, float, float], float]
    variance: Callable[[float], float]
    weights: Vector
    mu: Vector
    slopes: Matrix
    """Each scenario's two entries of J."""
    block_indices: Indices
    """Each arm's index in the block being filled, or −1."""


@kernel
def _compute_weight_fractions(state: UnstructuredState, x: int) -> tuple[float, float, float]:
    """Return the total weight of scenario x's pair, and each arm's fraction of it."""
    first, second = state.weights[state.first[x]], state.weights[state.second[x]]
    total = first + second
    return total, first / total, second / total


@kernel
def get_correction(state: UnstructuredState, x: int) -> float:
    """Return the factor of scenario x's divergences, which are quadratic in a gap that cancels."""
    return state.corrections[x] if len(state.corrections) else 1.0


@compiled
def _evaluate_scores(
    state: UnstructuredState, p: Vector, mu: Vector, D: Vector, g: Vector
) -> float:
    """Fill D (X,) and g (K,), store the point in `state`, and return the relative error."""
    means, slopes = state.means, state.slopes
    for i in range(len(p)):
        state.weights[i] = max(p[i], MIN_WEIGHT) * state.precisions[i]
        g[i] = 0.0
    for x in range(len(D)):
        i, j = state.first[x], state.second[x]
        correction, D[x] = get_correction(state, x), 0.0
        if j == THRESHOLD_INDEX:
            divergence = state.divergence(means[i], state.threshold, 0.0, 1.0)
        else:
            _, fraction, other_fraction = _compute_weight_fractions(state, x)
            divergence, other_divergence = compute_pair_divergences(
                state, means[i], means[j], fraction, other_fraction
            )
            slopes[x, 1] = correction * state.precisions[j] * other_divergence
            D[x] = p[j] * slopes[x, 1]
            g[j] += mu[x] * slopes[x, 1]
        slopes[x, 0] = correction * state.precisions[i] * divergence
        D[x] += p[i] * slopes[x, 0]
        g[i] += mu[x] * slopes[x, 0]
        state.mu[x] = mu[x]
    return 4 * EPSILON


@kernel
def _compute_curvature(state: UnstructuredState, x: int) -> tuple[float, float, float]:
    """Return (c, vᵢ, vⱼ) such that the pair of scenario x adds c·vvᵀ to H."""
    i, j = state.first[x], state.second[x]
    total, fraction, other_fraction = _compute_weight_fractions(state, x)
    variance = state.variance(fraction * state.means[i] + other_fraction * state.means[j])
    gap = state.means[i] - state.means[j]
    coefficient = -state.mu[x] * get_correction(state, x) * gap * gap / (total * variance)
    return coefficient, other_fraction * state.precisions[i], -fraction * state.precisions[j]


@compiled
def _compute_jvp(state: UnstructuredState, dp: Vector, dmu: Vector, dD: Vector, dg: Vector) -> None:
    """Fill dD (X,) with J dp and dg (K,) with H dp + Jᵀ dmu."""
    compute_pair_jvp(state, _compute_curvature, dp, dmu, dD, dg)


@compiled
def _compute_derivative_blocks(
    state: UnstructuredState, arms: Indices, scenarios: Indices, H: Matrix, J: Matrix
) -> None:
    """Fill the top left corners of H and J with H[arms, arms] and J[scenarios, arms]."""
    compute_pair_blocks(state, _compute_curvature, arms, scenarios, H, J)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class UnstructuredGame(Game):
    """A bandit with independent arms, whose rewards belong to the family named `model`."""

    model_name = "unstructured"
    data_members = ("means", "variances")
    operations = Operations(_evaluate_scores, _compute_jvp, _compute_derivative_blocks)
    analytic = True
    justifications = Justifications(
        concavity="Each D is the minimum, over alternative means, of a function linear in p.",
        smoothness="Inside the simplex the closest alternative is unique and continuous in p, so"
        " D is C¹ by Danskin's theorem.",
        homogeneity="Each D is a minimum of linear functions of p with no constant term.",
    )

    model: str
    means: Array
    variances: Array
    """All 1 unless the family is Gaussian."""
    comparisons: ComparisonSet

    @property
    def family(self) -> Family:
        """The family of the reward distributions."""
        return FAMILIES[self.model]

    @cached_property
    def _typed_numbers(self) -> tuple[Array, Array]:
        """The means followed by the threshold, and each scenario's correction."""
        first, second = self.comparisons.first, self.comparisons.second
        values = np.concatenate([self.means, [self.comparisons.threshold]])
        near_one = 1 - 1 / MAX_CANCELLATION
        first_means, second_means = values[first], values[second]
        # 1 − mean cancels near 1, and Bernoulli divergences are symmetric about 1/2.
        is_mirrored = self.model == "bernoulli" and (
            values[-1] > near_one or np.minimum(first_means, second_means).max() > near_one
        )
        corrected = (
            MAX_CANCELLATION * abs(first_means - second_means) < abs(first_means)
        ).nonzero()[0]
        if is_mirrored:
            corrected = np.arange(len(first))
        elif not corrected.size:
            return values, np.empty(0)
        first, second = first[corrected], second[corrected]
        selected, residuals = np.zeros(len(values), dtype=bool), np.zeros(len(values))
        selected[first] = selected[second] = True
        residuals[:-1] = read_residuals(self.problem, "means", self.means, selected[:-1])
        if selected[THRESHOLD_INDEX]:
            residuals[THRESHOLD_INDEX] = read_residuals(
                self.problem, "threshold", values[THRESHOLD_INDEX]
            )
        if is_mirrored:
            complements, remainders = two_sum(np.ones(len(values)), -values)
            values, residuals = two_sum(complements, remainders - residuals)
        gaps, corrections = values[first] - values[second], np.ones(self.n_scenarios)
        corrections[corrected] = (1 + (residuals[first] - residuals[second]) / gaps) ** 2
        return values, corrections

    def create_state(self) -> UnstructuredState:
        """Return the game's arrays and new scratch arrays."""
        values, corrections = self._typed_numbers
        return UnstructuredState(
            means=values[:-1],
            corrections=corrections,
            precisions=1 / self.variances,
            first=self.comparisons.first,
            second=self.comparisons.second,
            threshold=float(values[-1]),
            is_gaussian=self.model == "gaussian",
            divergence=self.family.divergence,
            variance=self.family.variance,
            weights=np.empty(self.n_arms),
            mu=np.empty(self.n_scenarios),
            slopes=np.empty((self.n_scenarios, 2)),
            block_indices=np.full(self.n_arms, -1),
        )

    def get_scenario_label(self, scenario: int) -> str:
        """Return a description of the scenario with the 0-based index `scenario`."""
        return self.comparisons.describe_scenario(scenario)

    def find_closest_instance(self, p: Array, scenario: int) -> Array:
        """Return the instance at which D(p, scenario) is attained."""
        pair = [self.comparisons.first[scenario], self.comparisons.second[scenario]]
        means = self.means.copy()
        if pair[1] == THRESHOLD_INDEX:
            means[pair[0]] = self.comparisons.threshold
        else:
            weights = np.maximum(p[pair], MIN_WEIGHT) / self.variances[pair]
            means[pair] = np.average(means[pair], weights=weights)
        return means

    def estimate_costs(self) -> CostEstimate:
        """Return approximate running times, computed from the game's size."""
        coefficient = self.n_arms + self.n_scenarios
        step_ns = 60.0 + 2 * coefficient
        if self.model == "gaussian" and self.comparisons.is_complete_bipartite:
            step_ns = 60 + 2 * self.n_arms + self.n_scenarios / 16  # A pull updates one row.
        return CostEstimate(step_ns, 100 + 8 * coefficient)

    def create_solver_adapter(self) -> "SolverAdapter | None":
        """Return the model's hooks for `solve`, which assume complete bipartite comparisons."""
        from dynamics.models.unstructured.solver import UnstructuredSolverAdapter

        return UnstructuredSolverAdapter(self) if self.comparisons.is_complete_bipartite else None

    def create_updater(self, oracle: "Oracle", scores: "Scores") -> "IncrementalUpdater":
        """Return the model's incremental step for `iterate`."""
        from dynamics.models.unstructured.updater import create_updater

        return create_updater(self, oracle, scores)

    def create_bandit_model(self) -> "BanditModel":
        """Return the rewards and the posterior for `learn`."""
        from dynamics.models.unstructured.posterior import create_bandit_model

        return create_bandit_model(self)
