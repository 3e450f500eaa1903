"""Pareto set identification with Gaussian rewards and independent objectives.

In each objective, the mean of the perturbed arm increases to a value u, and the means that it must
exceed decrease to u if they are above it. These arms form a pool, and u is their weighted mean.
With the deviations rᵢ = (mᵢ − u)/σ of its members, a pool adds ½ Σ pᵢrᵢ² to D, ½ rᵢ² to J, and
−rrᵀ/Σpᵢ to D's Hessian.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import copy_vector, fill_vector
from dynamics.arrays import EPSILON, Array, Indices, Matrix, Vector
from dynamics.games.game import Game, Justifications
from dynamics.games.oracle import Operations
from dynamics.games.typed_numbers import read_residuals
from dynamics.models.pareto.scenarios import DominanceConstraints
from dynamics.models.unstructured.game import MIN_WEIGHT

if TYPE_CHECKING:
    from dynamics.equilibrium.adapter import SolverAdapter
    from dynamics.games.oracle import Oracle
    from dynamics.iterates.scores import IncrementalUpdater, Scores
    from dynamics.learning.model import BanditModel


class ParetoState(Struct):
    """The arrays of a Pareto game. `means` has shape (K, d); see also `DominanceConstraints`."""

    means: Matrix
    mean_residuals: Matrix
    """Each mean as typed, minus its float64."""
    scales: Vector
    starts: Indices
    arms: Indices
    objectives: Indices
    perturbed_arms: Indices
    constraint_set_indices: Indices
    weights: Vector
    mu: Vector
    block_indices: Indices
    """Each arm's index in the block being filled, or −1."""
    members: Indices
    deviations: Vector
    pool_size: int = 0
    pool_weight: float = 0.0
    """`members`, `deviations`, `pool_size` and `pool_weight` describe the last pool."""


@kernel
def _get_mean(state: ParetoState, arm: int, objective: int) -> tuple[float, float]:
    return state.means[arm, objective], state.mean_residuals[arm, objective]


@kernel
def _subtract_means(mean: tuple[float, float], other: tuple[float, float]) -> float:
    return (mean[0] - other[0]) + (mean[1] - other[1])


@kernel
def form_next_pool(state: ParetoState, x: int, entry: int) -> int:
    """Form scenario x's pool of the objective that starts at `entry`. Return the next start."""
    stop, end = entry + 1, get_entry_range(state, x)[1]
    while stop < end and state.objectives[stop] == state.objectives[entry]:
        stop += 1
    form_pool(state, state.perturbed_arms[x], entry, stop)
    return stop


@kernel
def form_pool(state: ParetoState, perturbed_arm: int, first_entry: int, stop_entry: int) -> None:
    """Set the pool's fields of `state`, for a range of entries that have one objective.

    The members are the perturbed arm and the first few entries. Deviations are measured from the
    lowest exceeded arm, so that a small one keeps its relative accuracy.
    """
    objective, weight = state.objectives[first_entry], state.weights[perturbed_arm]
    perturbed_mean = _get_mean(state, perturbed_arm, objective)
    size, exceeded_weight, excess, lowest_mean, weighted_gap = 1, 0.0, 0.0, perturbed_mean, 0.0
    state.members[0] = perturbed_arm
    for arm in state.arms[first_entry:stop_entry]:
        mean = _get_mean(state, arm, objective)
        gap = _subtract_means(mean, perturbed_mean)
        new_excess = excess + exceeded_weight * _subtract_means(lowest_mean, mean)
        if not weight * gap > new_excess:
            break
        state.members[size] = arm
        size, excess, lowest_mean = size + 1, new_excess, mean
        exceeded_weight += state.weights[arm]
        weighted_gap += state.weights[arm] * gap
    state.pool_size, state.pool_weight = size, weight + exceeded_weight
    min_deviation = (
        weight * _subtract_means(lowest_mean, perturbed_mean) - excess
    ) / state.pool_weight
    state.deviations[0] = -state.scales[objective] * weighted_gap / state.pool_weight
    for a in range(1, size):
        difference = _subtract_means(_get_mean(state, state.members[a], objective), lowest_mean)
        state.deviations[a] = state.scales[objective] * (min_deviation + difference)


@kernel
def get_entry_range(state: ParetoState, x: int) -> tuple[int, int]:
    """Return the start and the end of the entries of scenario x."""
    index = state.constraint_set_indices[x]
    return state.starts[index], state.starts[index + 1]


@compiled
def _evaluate_scores(state: ParetoState, p: Vector, mu: Vector, D: Vector, g: Vector) -> float:
    """Fill D (X,) and g (K,), store the point in `state`, and return the relative error."""
    for i in range(len(p)):
        state.weights[i], g[i] = max(p[i], MIN_WEIGHT), 0.0
    copy_vector(state.mu, mu)
    for x in range(len(D)):
        (entry, end), D[x] = get_entry_range(state, x), 0.0
        while entry < end:
            entry = form_next_pool(state, x, entry)
            for a in range(state.pool_size):
                slope = state.deviations[a] ** 2 / 2
                D[x] += p[state.members[a]] * slope
                g[state.members[a]] += mu[x] * slope
    return 8 * EPSILON


@compiled
def _compute_jvp(state: ParetoState, dp: Vector, dmu: Vector, dD: Vector, dg: Vector) -> None:
    """Fill dD (X,) with J dp and dg (K,) with H dp + Jᵀ dmu."""
    r = state.deviations
    fill_vector(dg, 0.0)
    for x in range(len(dD)):
        (entry, end), dD[x] = get_entry_range(state, x), 0.0
        while entry < end:
            entry, mean_derivative = form_next_pool(state, x, entry), 0.0
            for a in range(state.pool_size):
                dD[x] += dp[state.members[a]] * r[a] ** 2 / 2
                mean_derivative += dp[state.members[a]] * r[a] / state.pool_weight
            for a in range(state.pool_size):
                dg[state.members[a]] += r[a] * (dmu[x] * r[a] / 2 - state.mu[x] * mean_derivative)


@compiled
def _compute_derivative_blocks(
    state: ParetoState, arms: Indices, scenarios: Indices, H: Matrix, J: Matrix
) -> None:
    """Fill the top left corners of H and J with H[arms, arms] and J[scenarios, arms]."""
    for a in range(len(arms)):
        state.block_indices[arms[a]] = a
        fill_vector(H[a, : len(arms)], 0.0)
    for s in range(len(scenarios)):
        fill_vector(J[s, : len(arms)], 0.0)
        entry, end = get_entry_range(state, scenarios[s])
        while entry < end:
            entry = form_next_pool(state, scenarios[s], entry)
            for a in range(state.pool_size):
                column = state.block_indices[state.members[a]]
                if column >= 0:
                    J[s, column] += state.deviations[a] ** 2 / 2
    for x in range(len(state.mu)):
        entry, end = get_entry_range(state, x)
        if state.mu[x] == 0:
            continue
        while entry < end:
            entry = form_next_pool(state, x, entry)
            _add_curvature(state, -state.mu[x] / state.pool_weight, H)
    for a in range(len(arms)):
        state.block_indices[arms[a]] = -1


@kernel
def _add_curvature(state: ParetoState, factor: float, H: Matrix) -> None:
    """Add factor·rrᵀ for the last pool to the block H."""
    for a in range(state.pool_size):
        for c in range(state.pool_size):
            row, column = (
                state.block_indices[state.members[a]],
                state.block_indices[state.members[c]],
            )
            if row >= 0 and column >= 0:
                H[row, column] += factor * (state.deviations[a] * state.deviations[c])


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ParetoGame(Game):
    """A bandit with vector rewards. In each scenario one arm satisfies one constraint set."""

    model_name = "pareto"
    data_members = ("means", "variances", "front")
    operations = Operations(_evaluate_scores, _compute_jvp, _compute_derivative_blocks)
    justifications = Justifications(
        concavity="Each D is the minimum, over alternative means, of a function linear in p.",
        smoothness="Inside the simplex each D minimises a strictly convex quadratic over a "
        "convex set, so the minimiser is unique and D is C¹ by Danskin's theorem.",
        homogeneity="Each D is a minimum of linear functions of p with no constant term.",
    )

    means: Array
    variances: Array
    """One for each objective."""
    front: Array
    constraints: DominanceConstraints
    perturbed_arms: Array
    constraint_set_indices: Array

    @cached_property
    def _mean_residuals(self) -> Array:
        return read_residuals(self.problem, "means", self.means)

    def create_state(self) -> ParetoState:
        """Return the game's arrays and new scratch arrays."""
        return ParetoState(
            mean_residuals=self._mean_residuals,
            means=self.means,
            scales=1 / np.sqrt(self.variances),
            **self.constraints._asdict(),
            perturbed_arms=self.perturbed_arms,
            constraint_set_indices=self.constraint_set_indices,
            weights=np.empty(self.n_arms),
            mu=np.empty(self.n_scenarios),
            block_indices=np.full(self.n_arms, -1),
            members=np.empty(len(self.front) + 1, dtype=np.int64),
            deviations=np.empty(len(self.front) + 1),
        )

    def get_scenario_label(self, scenario: int) -> str:
        """Return a description of the scenario with the 0-based index `scenario`."""
        perturbed_arm = self.get_arm_label(self.perturbed_arms[scenario])
        arms, objectives = self.constraints.get_set(self.constraint_set_indices[scenario])
        if self.constraint_set_indices[scenario] < len(self.front):
            return f"{perturbed_arm} dominates {self.get_arm_label(arms[0])}"
        descriptions = (
            ", ".join(map(self.get_arm_label, np.sort(arms[objectives == c])))
            + f" in objective {c + 1}"
            for c in np.unique(objectives)
        )
        return f"{perturbed_arm} beats {' and '.join(descriptions)}"

    def find_closest_instance(self, p: Array, scenario: int) -> Array:
        """Return the instance at which D(p, scenario) is attained."""
        state, means = self.create_state(), self.means.copy()
        state.weights[:] = np.maximum(p, MIN_WEIGHT)
        entry, end = get_entry_range(state, scenario)
        while entry < end:
            objective, entry = state.objectives[entry], form_next_pool(state, scenario, entry)
            pool = state.members[: state.pool_size]
            means[pool, objective] = np.average(means[pool, objective], weights=state.weights[pool])
        return means

    def create_bandit_model(self) -> "BanditModel":
        """Return the rewards and the posterior for `learn`."""
        from dynamics.models.pareto.posterior import ParetoBanditModel

        return ParetoBanditModel(self)

    def create_solver_adapter(self) -> "SolverAdapter":
        """Return the model's hooks for `solve`."""
        from dynamics.models.pareto.solver import ParetoSolverAdapter

        return ParetoSolverAdapter(self)

    def create_updater(self, oracle: "Oracle", scores: "Scores") -> "IncrementalUpdater | None":
        """Return the model's incremental step for `iterate`."""
        from dynamics.models.pareto.updater import create_updater

        return create_updater(self, oracle, scores)
