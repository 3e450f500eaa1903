"""The game of equation (1) for any reward model, with one polyhedron for each scenario.

At a scenario's minimiser, its row of J holds the arms' divergences, and its Hessian is
−G Z (ZᵀQZ)⁻¹ Zᵀ Gᵀ. Here G is the derivative of the divergences in z, Q is the Hessian of the inner
objective, and Z is a basis of the null space of the active rows.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import axpy, copy_vector, dot, fill_vector
from dynamics.arrays import EPSILON, Array, Indices, Matrix, Vector
from dynamics.games.game import CertifiedAnswer, CostEstimate, Game, Justifications
from dynamics.games.oracle import Operations, Oracle, evaluate_scores_once
from dynamics.models.polyhedral.inner import (
    InnerProblem,
    factor_active_rows,
    load_scenario,
    set_weights,
    solve_scenario,
)
from dynamics.models.polyhedral.layout import Layout, create_layout
from dynamics.models.polyhedral.records import Polyhedra, RewardModel
from dynamics.models.polyhedral.terms import EXPONENTIAL, GAUSSIAN, POISSON

if TYPE_CHECKING:
    from dynamics.equilibrium.adapter import SolverAdapter
    from dynamics.iterates.scores import IncrementalUpdater, Scores
    from dynamics.learning.model import BanditModel

ROUNDING_ERROR, FEATURE_ROUNDING_ERROR = 16 * EPSILON, 64 * EPSILON
SMOOTHNESS = (
    "The inner objective is strictly convex, so the closest means are unique, and Danskin's "
    "theorem makes D continuously differentiable."
)


class PolyhedralState(Struct):
    """The inner problem, and the μ of the latest evaluation."""

    inner: InnerProblem
    mu: Vector
    hessian_root: Matrix
    """A scenario's Hessian is minus the sum of the outer products of the first rows."""
    selected: Vector
    rounding_error: float


@compiled
def evaluate_scores(state: PolyhedralState, p: Vector, mu: Vector, D: Vector, g: Vector) -> float:
    """Fill D and g, by solving every scenario's inner problem."""
    set_weights(state.inner, p)
    copy_vector(state.mu, mu)
    fill_vector(g, 0.0)
    for x in range(len(D)):
        D[x] = solve_scenario(state.inner, x, p)
        if not math.isfinite(D[x]):
            return math.nan
        axpy(g, mu[x], state.inner.gradients[x])
    return state.rounding_error


@kernel
def _compute_hessian_root(state: PolyhedralState, x: int) -> int:
    """Fill `state.hessian_root` for scenario `x`, and return its number of rows."""
    terms, subspace, root = state.inner.terms, state.inner.subspace, state.hessian_root
    load_scenario(state.inner, x, -math.inf)
    factor_active_rows(state.inner, x, 0)
    lower = subspace.hessian[: subspace.dimension]
    for c in range(len(lower)):
        fill_vector(root[c], 0.0)
        for t in range(len(terms.slopes)):
            slope = terms.precisions[t] * terms.slopes[t]
            root[c, terms.arms[t]] += slope * subspace.term_basis[c, t]
        for other in range(c):
            axpy(root[c], -lower[c, other], root[other])
        for i in range(root.shape[1]):
            root[c, i] /= lower[c, c]
    return len(lower)


@compiled
def compute_jvp(state: PolyhedralState, dp: Vector, dmu: Vector, dD: Vector, dg: Vector) -> None:
    """Fill dD = J dp and dg = H dp + Jᵀ dμ."""
    fill_vector(dg, 0.0)
    for x in range(len(dD)):
        dD[x] = dot(dp, state.inner.gradients[x])
        axpy(dg, dmu[x], state.inner.gradients[x])
        if state.mu[x] != 0:
            for c in range(_compute_hessian_root(state, x)):
                axpy(dg, -state.mu[x] * dot(dp, state.hessian_root[c]), state.hessian_root[c])


@compiled
def compute_derivative_blocks(
    state: PolyhedralState, arms: Indices, scenarios: Indices, H: Matrix, J: Matrix
) -> None:
    """Fill the top left corners of H and J with H[arms, arms] and J[scenarios, arms]."""
    selected = state.selected[: len(arms)]
    for i in range(len(arms)):
        fill_vector(H[i, : len(arms)], 0.0)
        for k in range(len(scenarios)):
            J[k, i] = state.inner.gradients[scenarios[k], arms[i]]
    for x in range(len(state.mu)):
        if state.mu[x] != 0:
            for c in range(_compute_hessian_root(state, x)):
                for i in range(len(arms)):
                    selected[i] = state.hessian_root[c, arms[i]]
                for i in range(len(arms)):
                    if selected[i] != 0:
                        axpy(H[i, : i + 1], -state.mu[x] * selected[i], selected)
    for i in range(len(arms)):
        for j in range(i):
            H[j, i] = H[i, j]


class InnerSolution(NamedTuple):
    """The floating-point solution of one scenario's inner problem."""

    shift: Array
    """The minimiser z minus the truth, of shape (n,)."""
    rows: Array
    """Linearly independent active rows, as indices into [*shared_rows, *scenario_rows[x]]."""
    multipliers: Array
    """λ ≥ 0 for `rows`: the objective's gradient is −Σ λ·row, except in `bounded_variables`."""
    bounded_variables: Array
    """The variables that are held at an end of the family's range."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PolyhedralGame(Game):
    """D(p, x) = min Σ pᵢ·KLᵢ(z)/costᵢ over the z in the polyhedron of scenario x.

    Attributes
    ----------
    rewards : RewardModel
        The exact reward model.
    polyhedra : Polyhedra
        The exact rows and the scenarios' labels.
    layout : Layout
        Their float64 form, whose `create_inner_problem` gives compiled code an inner solver.
    """

    model_name = "polyhedral"
    operations = Operations(evaluate_scores, compute_jvp, compute_derivative_blocks)
    justifications = Justifications(
        concavity="D is an infimum, over the alternatives, of functions that are linear in p.",
        homogeneity="It is an infimum of functions that are linear in p.",
    )

    rewards: RewardModel
    polyhedra: Polyhedra
    layout: Layout

    def __post_init__(self) -> None:
        # The divergence from a Poisson mean of 0 is linear, so the minimiser may jump.
        if self.layout.family != POISSON or self.layout.centres.all():
            justifications = self.justifications._replace(smoothness=SMOOTHNESS)
            object.__setattr__(self, "justifications", justifications)

    def create_state(self) -> PolyhedralState:
        """Return a state in which no scenario has an active row yet."""
        layout = self.layout
        return PolyhedralState(
            inner=layout.create_inner_problem(),
            mu=np.zeros(self.n_scenarios),
            hessian_root=np.empty((len(layout.truth), self.n_arms)),
            selected=np.empty(self.n_arms),
            rounding_error=ROUNDING_ERROR if layout.features is None else FEATURE_ROUNDING_ERROR,
        )

    def get_scenario_label(self, scenario: int) -> str:
        """Return the statement that defines the scenario."""
        return self.polyhedra.labels[scenario]

    def solve_inner_problems(self, p: Array) -> list[InnerSolution]:
        """Return each scenario's minimiser and multipliers for the nonnegative weights `p`."""
        oracle, D = self.create_oracle(), np.empty(self.n_scenarios)
        p = np.array(p, dtype=float)
        evaluate_scores_once(oracle, p, np.zeros(self.n_scenarios), D, np.empty(self.n_arms))
        self.raise_if_failed(oracle)
        assert isinstance(oracle.state, PolyhedralState)
        inner, layout, solutions = oracle.state.inner, self.layout, []
        for x, count in enumerate(inner.active_counts):
            rows, multipliers = inner.active_rows[x, :count], inner.multipliers[x, :count]
            is_range, own_offset = rows < layout.range_count, layout.row_ranges[x, 0]
            indices = np.where(rows < own_offset, rows, rows - own_offset + layout.shared_count)
            solutions.append(
                InnerSolution(
                    inner.shifts[x],
                    indices[~is_range] - layout.range_count,
                    multipliers[~is_range],
                    rows[is_range] % len(layout.truth),
                )
            )
        return solutions

    def find_closest_instance(self, p: Array, scenario: int) -> Array:
        """Return the closest θ, or the closest means, as a table if the arms have many outputs."""
        z = self.layout.truth + self.solve_inner_problems(p)[scenario].shift
        if self.layout.features is not None:
            return z
        means = 1 / z if self.layout.family == EXPONENTIAL else z
        return means if len(means) == self.n_arms else means.reshape(self.n_arms, -1)

    def create_bandit_model(self) -> "BanditModel":
        """Return the rewards and the posterior for `learn`."""
        from dynamics.models.polyhedral.posterior import PolyhedralBanditModel

        return PolyhedralBanditModel(self)

    def create_solver_adapter(self) -> "SolverAdapter":
        """Return the adapter whose lower bound comes from the inner problems' duals."""
        from dynamics.models.polyhedral.solver import PolyhedralSolverAdapter

        return PolyhedralSolverAdapter(self)

    def create_updater(self, oracle: Oracle, scores: "Scores") -> "IncrementalUpdater":
        """Return the update that solves only the scenarios which can affect the next step."""
        from dynamics.models.polyhedral.updater import create_updater

        return create_updater(self, oracle, scores)

    def estimate_costs(self) -> CostEstimate:
        """Return the time of a warm-started solution of every scenario."""
        layout, variable_count = self.layout, len(self.layout.truth)
        newton_step = 200 + 40 * variable_count + 4 * layout.row_offsets[layout.shared_count]
        if layout.features is not None:
            newton_step += self.n_arms * (30 + variable_count**2)
        evaluation = self.n_scenarios * newton_step * (1 if layout.family == GAUSSIAN else 3)
        return CostEstimate(float(evaluation), float(evaluation))


def create_polyhedral_game(
    rewards: RewardModel,
    polyhedra: Polyhedra,
    *,
    problem: Mapping[str, Any],
    name: str,
    labels: tuple[str, ...] | None = None,
    answer: CertifiedAnswer | None = None,
) -> PolyhedralGame:
    """Return the game of the exact records. The caller passes it to `finalize_game`."""
    return PolyhedralGame(
        n_arms=len(rewards.costs),
        n_scenarios=len(polyhedra.scenario_rows),
        problem=problem,
        name=name,
        labels=labels,
        answer=answer,
        rewards=rewards,
        polyhedra=polyhedra,
        layout=create_layout(rewards, polyhedra),
    )
