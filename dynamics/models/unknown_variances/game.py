"""Gaussian arms with unknown variances, whose scenarios each overturn one comparison."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import fill_vector
from dynamics.arrays import EPSILON, Array, Indices, Matrix, Vector
from dynamics.games.game import CostEstimate, Game, Justifications
from dynamics.games.oracle import Operations, evaluate_scores_once
from dynamics.games.tasks import THRESHOLD_INDEX, ComparisonSet
from dynamics.models.unknown_variances.meeting import compute_slope, minimize_on_branch
from dynamics.models.unstructured.game import MIN_WEIGHT
from dynamics.models.unstructured.pairs import compute_pair_blocks, compute_pair_jvp

if TYPE_CHECKING:
    from dynamics.equilibrium.adapter import SolverAdapter
    from dynamics.learning.model import BanditModel

# Near a fold the slope of R vanishes. The error estimate of a gradient does not divide by less.
MIN_SLOPE = 1e-4


class UnknownVarianceState(Struct):
    """The arrays of the game. Row x of each table belongs to the arms first[x] and second[x]."""

    first: Indices
    second: Indices
    costs: Vector
    relative_variances: Matrix
    """The two variances, divided by the square of the gap."""
    folds: Matrix
    p: Vector
    mu: Vector
    meeting: Vector
    """The ratio of the second arm's move to the first arm's, in the closest instance."""
    slopes: Matrix
    block_indices: Indices


@kernel
def _compute_divergences(
    state: UnknownVarianceState, x: int, meeting: float
) -> tuple[float, float]:
    """Return the two arms' divergences per unit of cost."""
    t, s, (a, b) = meeting / (1 + meeting), 1 / (1 + meeting), state.relative_variances[x]
    return (
        math.log1p(s * s / a) / (2 * state.costs[state.first[x]]),
        math.log1p(t * t / b) / (2 * state.costs[state.second[x]]),
    )


@compiled
def _evaluate_scores(
    state: UnknownVarianceState, p: Vector, mu: Vector, D: Vector, g: Vector
) -> float:
    """Fill D (X,) and g (K,), store the point in `state`, and return the relative error."""
    fill_vector(g, 0.0)
    for i in range(len(p)):
        state.p[i] = max(p[i], MIN_WEIGHT)
    min_slope = 1.0
    for x in range(len(D)):
        i, j, (a, b) = state.first[x], state.second[x], state.relative_variances[x]
        meeting, (left_end, right_start) = 0.0, state.folds[x]
        if j != THRESHOLD_INDEX:
            ratio, min_cost = state.p[i] / state.p[j] * (state.costs[j] / state.costs[i]), math.inf
            for start, end in ((0.0, left_end), (right_start, math.inf)):
                if start < end:
                    candidate = minimize_on_branch(ratio, a, b, start, end)
                    first, second = _compute_divergences(state, x, candidate)
                    cost = state.p[i] * first + state.p[j] * second
                    if cost < min_cost:
                        meeting, min_cost = candidate, cost
            if meeting != left_end and meeting != right_start:
                min_slope = min(min_slope, compute_slope(meeting, a, b))
        # Against the threshold the second arm does not move, so its divergence is 0.
        first, second = _compute_divergences(state, x, meeting)
        state.meeting[x], state.mu[x] = meeting, mu[x]
        state.slopes[x, 0], state.slopes[x, 1] = first, second
        D[x] = p[i] * first + p[j] * second
        g[i] += mu[x] * first
        g[j] += mu[x] * second
    return 8 * EPSILON / max(min_slope, MIN_SLOPE)


@kernel
def _compute_curvature(state: UnknownVarianceState, x: int) -> tuple[float, float, float]:
    """Return (c, vᵢ, vⱼ) such that scenario x adds c·vvᵀ to H, by implicit differentiation."""
    i, j, meeting, (a, b) = (
        state.first[x],
        state.second[x],
        state.meeting[x],
        state.relative_variances[x],
    )
    if meeting == state.folds[x, 0] or meeting == state.folds[x, 1]:
        return 0.0, 0.0, 0.0
    t, s = meeting / (1 + meeting), 1 / (1 + meeting)
    force = state.p[i] / state.costs[i] * s / (a + s * s)
    coefficient = -state.mu[x] * force * t * s / max(compute_slope(meeting, a, b), EPSILON)
    return coefficient, 1 / state.p[i], -1 / state.p[j]


@compiled
def _compute_jvp(
    state: UnknownVarianceState, dp: Vector, dmu: Vector, dD: Vector, dg: Vector
) -> None:
    compute_pair_jvp(state, _compute_curvature, dp, dmu, dD, dg)


@compiled
def _compute_derivative_blocks(
    state: UnknownVarianceState, arms: Indices, scenarios: Indices, H: Matrix, J: Matrix
) -> None:
    compute_pair_blocks(state, _compute_curvature, arms, scenarios, H, J)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class UnknownVarianceGame(Game):
    """Gaussian arms whose alternatives may change the variances as well as the means."""

    model_name = "unknown_variances"
    data_members = ("means", "variances")
    operations = Operations(_evaluate_scores, _compute_jvp, _compute_derivative_blocks)
    justifications = Justifications(
        concavity="Each D is the minimum, over means and variances, of a function linear in p.",
        homogeneity="Each D is a minimum of linear functions of p with no constant term.",
    )

    means: Array
    variances: Array
    costs: Array
    comparisons: ComparisonSet
    gaps: Array
    """For each scenario, the signed distance by which the first mean must fall."""
    folds: Array
    """For each scenario, the end of the left branch and the start of the right one."""

    @cached_property
    def relative_variances(self) -> Array:
        """Each scenario's two variances divided by its squared gap, of shape (X, 2)."""
        pairs = np.column_stack([self.comparisons.first, self.comparisons.second])
        return self.variances[pairs] / self.gaps[:, None] ** 2

    def select_scenarios(self, scenarios: Array) -> "UnknownVarianceGame":
        """Return the game on the given indices of scenarios, which may repeat."""
        first, second = self.comparisons.first[scenarios], self.comparisons.second[scenarios]
        return replace(
            self,
            n_scenarios=len(scenarios),
            mu0=None,
            comparisons=replace(self.comparisons, first=first, second=second),
            gaps=self.gaps[scenarios],
            folds=self.folds[scenarios],
        )

    def split_branches(self) -> tuple["UnknownVarianceGame", Array]:
        """Return a C¹ game with a scenario for each branch, and the scenario that each splits."""
        folded = np.flatnonzero(np.isfinite(self.folds[:, 1]))
        origins = np.concatenate([np.arange(self.n_scenarios), folded])
        game = self.select_scenarios(origins)
        game.folds[folded, 1], game.folds[self.n_scenarios :, 0] = np.inf, 0.0
        return game, origins

    def compute_first_moves(self, p: Array) -> Array:
        """Return the fraction of each gap by which the closest instance moves the first mean."""
        oracle, mu = self.create_oracle(), np.ones(self.n_scenarios)
        evaluate_scores_once(oracle, p, mu, np.empty_like(mu), np.empty_like(p))
        return 1 / (1 + oracle.state.meeting)  # type: ignore[attr-defined]

    def create_state(self) -> UnknownVarianceState:
        """Return the game's arrays and new scratch arrays."""
        return UnknownVarianceState(
            first=self.comparisons.first,
            second=self.comparisons.second,
            costs=self.costs,
            relative_variances=self.relative_variances,
            folds=self.folds,
            p=np.empty(self.n_arms),
            mu=np.empty(self.n_scenarios),
            meeting=np.empty(self.n_scenarios),
            slopes=np.empty((self.n_scenarios, 2)),
            block_indices=np.full(self.n_arms, -1),
        )

    def get_scenario_label(self, scenario: int) -> str:
        """Return a description of the scenario with the 0-based index `scenario`."""
        return self.comparisons.describe_scenario(scenario)

    def find_closest_instance(self, p: Array, scenario: int) -> Array:
        """Return the closest means. Each variance grows by the square of its mean's move."""
        fraction, gap, means = (
            self.compute_first_moves(p)[scenario],
            self.gaps[scenario],
            self.means.copy(),
        )
        means[self.comparisons.first[scenario]] -= fraction * gap
        means[self.comparisons.second[scenario]] += (1 - fraction) * gap
        return means

    def estimate_costs(self) -> CostEstimate:
        """Return running times proportional to the number of scenarios."""
        return CostEstimate(100 + 300 * self.n_scenarios, 100 + 300 * self.n_scenarios)

    def create_bandit_model(self) -> "BanditModel":
        """Return the rewards and the posterior for `learn`."""
        from dynamics.models.unknown_variances.posterior import UnknownVarianceBanditModel

        return UnknownVarianceBanditModel(self)

    def create_solver_adapter(self) -> "SolverAdapter":
        """Return the model's hooks for `solve`."""
        from dynamics.models.unknown_variances.solver import UnknownVarianceSolverAdapter

        return UnknownVarianceSolverAdapter(self)
