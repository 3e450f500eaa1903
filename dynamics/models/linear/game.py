"""Gaussian linear bandits whose scenarios are half-spaces.

With M = Σ pᵢaᵢaᵢᵀ/σᵢ², a half-space with normal y at distance Δ gives D = Δ²/(2 yᵀM⁻¹y). In
coordinates where M = I, with bᵢ for aᵢ/σᵢ and zₓ for y/Δ:

    Dₓ = 1/(2|zₓ|²)     Jₓᵢ = 2Dₓ²(bᵢ·zₓ)²     gᵢ = bᵢᵀWbᵢ, where W = Σ 2μₓDₓ² zₓzₓᵀ
    Hᵢⱼ = Σ 2μₓ JₓᵢJₓⱼ/Dₓ − 2(bᵢ·bⱼ)(bᵢᵀWbⱼ)
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from dynamics._jit import Struct, compiled, kernel, simd_kernel
from dynamics._linalg.dense import (
    cholesky_factor,
    compute_quadratic_forms,
    compute_weighted_gram,
    estimate_condition,
    forward_substitute,
)
from dynamics._linalg.vectors import axpy, copy_vector, dot, fill_vector, vector_max
from dynamics.arrays import EPSILON, Array, Indices, Matrix, Vector
from dynamics.games.game import CostEstimate, Game, Justifications
from dynamics.games.oracle import Operations
from dynamics.games.tasks import ComparisonSet

if TYPE_CHECKING:
    from dynamics.equilibrium.adapter import SolverAdapter
    from dynamics.games.oracle import Oracle
    from dynamics.iterates.scores import IncrementalUpdater, Scores
    from dynamics.learning.model import BanditModel


# Keeps M invertible on the boundary. D is then of this order where y is outside M's range.
MIN_WEIGHT = 1e-20
# A Cholesky factor that amplifies rounding errors by more than this is refined by another pass.
MAX_PIVOT_RATIO = 100.0
MAX_WHITENING_PASSES = 4


class LinearState(Struct):
    """The arrays of a linear game, named as in the module's docstring.

    Vectors are columns, so that inner loops run over the arms or the scenarios: `arms` and `b` have
    shape (d, K), `normals` and `z` have shape (d, X), and `W` has shape (d, d).
    """

    arms: Matrix
    normals: Matrix
    b: Matrix
    z: Matrix
    W: Matrix
    mu: Vector
    D: Vector
    matrix_scratch: Matrix
    second_matrix_scratch: Matrix
    arm_scratch: Vector
    scenario_scratch: Vector
    row: Vector
    selected_b: Matrix


@kernel
def _whiten_vectors(state: LinearState, p: Vector) -> float:
    """Set b and z, and return the factor by which cancellation magnified rounding errors in M."""
    weights, amplification = state.arm_scratch, 1.0
    for i in range(len(p)):
        weights[i] = max(p[i], MIN_WEIGHT)
    arms, normals = state.arms, state.normals
    for _ in range(MAX_WHITENING_PASSES):
        compute_weighted_gram(arms, weights, state.row, state.matrix_scratch)
        pivot_ratio = cholesky_factor(state.matrix_scratch)
        forward_substitute(state.matrix_scratch, arms, state.b)
        forward_substitute(state.matrix_scratch, normals, state.z)
        if pivot_ratio < MAX_PIVOT_RATIO:
            return amplification * pivot_ratio
        amplification *= max(pivot_ratio, estimate_condition(state.matrix_scratch, state.row))
        arms, normals = state.b, state.z
    return amplification


@simd_kernel
def _set_divergences(state: LinearState) -> None:
    """Set `state.D` from `state.z`."""
    D, z = state.D, state.z
    fill_vector(D, 0.0)
    for k in range(len(z)):
        for x in range(len(D)):
            D[x] += z[k, x] * z[k, x]
    for x in range(len(D)):
        D[x] = 0.5 / D[x]


@compiled
def _evaluate_scores(state: LinearState, p: Vector, mu: Vector, D: Vector, g: Vector) -> float:
    """Fill D (X,) and g (K,), store the point in `state`, and return the relative error."""
    amplification = _whiten_vectors(state, p)
    _set_divergences(state)
    copy_vector(D, state.D)
    copy_vector(state.mu, mu)
    for x in range(len(D)):
        state.scenario_scratch[x] = 2 * mu[x] * D[x] * D[x]
    compute_weighted_gram(state.z, state.scenario_scratch, state.row, state.W)
    compute_quadratic_forms(state.W, state.b, state.row, g)
    return estimate_score_error(amplification, mu, D, g)


@kernel
def estimate_score_error(amplification: float, mu: Vector, D: Vector, g: Vector) -> float:
    """Return the relative error of D and g, given the `amplification` of rounding errors in M."""
    # If no scenario involves M's smallest eigenvector, g has the relative error of M.
    g_amplification = amplification * dot(mu, D) / max(vector_max(g), 1e-300)
    return 4 * EPSILON * math.sqrt(amplification * max(1.0, g_amplification))


@compiled
def _compute_jvp(state: LinearState, dp: Vector, dmu: Vector, dD: Vector, dg: Vector) -> None:
    """Fill dD (X,) with J dp and dg (K,) with H dp + Jᵀ dmu."""
    dM, dW, W, D = state.matrix_scratch, state.second_matrix_scratch, state.W, state.D
    compute_weighted_gram(state.b, dp, state.row, dM)
    compute_quadratic_forms(dM, state.z, state.row, dD)
    for x in range(len(D)):
        dD[x] *= 2 * D[x] * D[x]
        state.scenario_scratch[x] = 2 * D[x] * (dmu[x] * D[x] + 2 * state.mu[x] * dD[x])
    compute_weighted_gram(state.z, state.scenario_scratch, state.row, dW)
    for j in range(len(W)):
        for k in range(j + 1):
            dW[j, k] -= dot(dM[j], W[k]) + dot(W[j], dM[k])
    compute_quadratic_forms(dW, state.b, state.row, dg)


@compiled
def _compute_derivative_blocks(
    state: LinearState, arms: Indices, scenarios: Indices, H: Matrix, J: Matrix
) -> None:
    """Fill the top left corners of H and J with H[arms, arms] and J[scenarios, arms]."""
    n, d = len(arms), len(state.W)
    b, row = state.selected_b, state.row[:n]
    for k in range(d):
        for a in range(n):
            b[k, a] = state.b[k, arms[a]]
    for s in range(len(scenarios)):
        _compute_jacobian_row(state, scenarios[s], J[s, :n])
    _set_design_curvature(state, n, H)
    for x in range(len(state.D)):
        if state.mu[x] != 0:
            _compute_jacobian_row(state, x, row)
            for a in range(n):
                axpy(H[a, : a + 1], 2 * state.mu[x] / state.D[x] * row[a], row)
    for a in range(n):
        for c in range(a):
            H[c, a] = H[a, c]


@simd_kernel
def _compute_jacobian_row(state: LinearState, x: int, out: Vector) -> None:
    """Fill `out` with row x of J, restricted to the arms in `state.selected_b`."""
    fill_vector(out, 0.0)
    for k in range(len(state.W)):
        axpy(out, state.z[k, x] * state.D[x], state.selected_b[k])
    for a in range(len(out)):
        out[a] *= 2 * out[a]


@simd_kernel
def _set_design_curvature(state: LinearState, n: int, H: Matrix) -> None:
    """Set H's lower triangle to −2(bᵢ·bⱼ)(bᵢᵀWbⱼ)."""
    b, d = state.selected_b, len(state.W)
    for a in range(n):
        products, weighted = H[a, : a + 1], state.row[: a + 1]
        fill_vector(products, 0.0)
        fill_vector(weighted, 0.0)
        for k in range(d):
            Wb = 0.0
            for j in range(d):
                Wb += state.W[k, j] * b[j, a]
            axpy(products, b[k, a], b[k])
            axpy(weighted, Wb, b[k])
        for c in range(a + 1):
            products[c] *= -2 * weighted[c]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LinearGame(Game):
    """A linear bandit whose scenario x is the half-space {ϑ : normals[x]·(θ − ϑ) ≥ margins[x]}."""

    model_name = "linear"
    data_members = ("arms", "theta", "variances", "targets")
    operations = Operations(_evaluate_scores, _compute_jvp, _compute_derivative_blocks)
    analytic = True
    justifications = Justifications(
        concavity="Each D is the minimum, over a half-space of parameters, of a function linear"
        " in p.",
        smoothness="Each D is a constant over yᵀM(p)⁻¹y, and the design matrix M(p) is positive "
        "definite on the arms' span inside the simplex.",
        homogeneity="The design matrix M(p) is linear in p, so 1/(yᵀM(p)⁻¹y) scales with p.",
    )

    arms: Array
    theta: Array
    variances: Array
    targets: Array
    comparisons: ComparisonSet
    normals: Array
    margins: Array
    basis: Array
    """Maps features to coordinates on the arms' span in which the uniform design has M = I."""
    unit_arms: Array
    """aᵢ/σᵢ in those coordinates, as columns."""
    unit_normals: Array
    """yₓ/Δₓ in those coordinates, as columns."""
    input_error: float = 0.0
    """The relative error in D from the rounding of typed numbers, after `apply_residuals`."""
    uncorrected: tuple[Array, Array, Array] | None = None
    """margins, unit_arms and unit_normals before `apply_residuals`."""

    def create_state(self) -> LinearState:
        """Return the game's arrays and new scratch arrays."""
        d, K, X = len(self.unit_arms), self.n_arms, self.n_scenarios
        return LinearState(
            arms=self.unit_arms,
            normals=self.unit_normals,
            b=np.empty((d, K)),
            z=np.empty((d, X)),
            W=np.empty((d, d)),
            mu=np.empty(X),
            D=np.empty(X),
            matrix_scratch=np.empty((d, d)),
            second_matrix_scratch=np.empty((d, d)),
            arm_scratch=np.empty(K),
            scenario_scratch=np.empty(X),
            row=np.empty(max(K, X)),
            selected_b=np.empty((d, K)),
        )

    def get_scenario_label(self, scenario: int) -> str:
        """Return a description of the scenario with the 0-based index `scenario`."""
        return self.comparisons.describe_scenario(scenario)

    def find_closest_instance(self, p: Array, scenario: int) -> Array:
        """Return the instance at which D(p, scenario) is attained."""
        weighted = self.unit_arms * np.sqrt(np.maximum(p, MIN_WEIGHT))
        factor = np.asarray(np.linalg.qr(weighted.T, mode="r"))
        z = np.linalg.solve(factor.T, self.unit_normals[:, scenario])
        return self.theta - self.basis @ np.linalg.solve(factor, z) / (z @ z)

    def apply_residuals(self) -> Self:
        """Return the game corrected for the rounding of the numbers typed in `problem`."""
        from dynamics.models.linear.residuals import apply_residuals

        return apply_residuals(self)

    def estimate_costs(self) -> CostEstimate:
        """Return approximate running times, computed from the game's size."""
        size, d = self.n_arms + self.n_scenarios, len(self.unit_arms)
        return CostEstimate(50 + size * d / 2, 200 + size * d * d / 6)

    def create_solver_adapter(self) -> "SolverAdapter":
        """Return the model's hooks for `solve`."""
        from dynamics.models.linear.solver import LinearSolverAdapter

        return LinearSolverAdapter(self)

    def create_updater(self, oracle: "Oracle", scores: "Scores") -> "IncrementalUpdater":
        """Return the model's incremental step for `iterate`."""
        from dynamics.models.linear.updater import create_updater

        return create_updater(self, oracle, scores)

    def create_bandit_model(self) -> "BanditModel":
        """Return the rewards and the posterior for `learn`."""
        from dynamics.models.linear.posterior import create_bandit_model

        return create_bandit_model(self)
