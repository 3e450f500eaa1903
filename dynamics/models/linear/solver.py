"""Solver hooks for linear bandits, whose design matrix M may be singular at the optimum."""

import math
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from dynamics.arrays import EPSILON, Array
from dynamics.equilibrium.adapter import (
    MIN_BLAS_ARM_COUNT,
    SMALL_GAME_SIZE,
    BoundedScores,
    Candidate,
    SolverAdapter,
    create_solver_adapter,
)
from dynamics.equilibrium.working_set import WorkingSetSolver, find_candidate
from dynamics.games.game import Game
from dynamics.games.oracle import Oracle
from dynamics.models.linear.game import MAX_PIVOT_RATIO, LinearGame, LinearState
from dynamics.models.linear.span import RANK_TOLERANCE, select_spanning_arms
from dynamics.models.unstructured.builder import bandit

WEIGHT_SCALE = 2.0**20
# The relative error of an arm or a normal, after it has been whitened.
WHITENING_ERROR = 12 * EPSILON
# If M has a smaller eigenvalue, g depends on the minimum weight given to unused arms.
SINGULAR_EIGENVALUE = 1e-5
# From this dimension, the scores are computed by BLAS.
MIN_BLAS_DIMENSION = 64
MAX_DIRECT_ARM_COUNT = 3000
# If one arm has this many times the uniform weight, M is ill conditioned in the original basis.
MAX_WEIGHT_RATIO = 20


class LinearSolverAdapter(SolverAdapter):
    """The solver hooks of a `LinearGame`."""

    game: LinearGame
    max_equilibrium_V = 1e-8  # g is less accurate where M is singular.

    @cached_property
    def oracle(self) -> Oracle:
        """The game's operations, with the scores computed by BLAS if the dimension is large."""
        if self.get_span_dimension() < MIN_BLAS_DIMENSION:
            return self.game.create_oracle()
        from dynamics.models.linear.blocked import create_blocked_oracle

        return create_blocked_oracle(self.game)

    def compute_derivative_blocks(self, arms: Array, scenarios: Array, H: Array, J: Array) -> None:
        """Compute the blocks with BLAS, unless they are small."""
        if len(arms) < MIN_BLAS_ARM_COUNT and self.get_span_dimension() < MIN_BLAS_DIMENSION:
            return super().compute_derivative_blocks(arms, scenarios, H, J)
        from dynamics.models.linear.blocked import compute_derivative_blocks

        return compute_derivative_blocks(
            cast(LinearState, self.oracle.state), arms, scenarios, H, J
        )

    def evaluate_bounded(self, p: Array, mu: Array) -> BoundedScores:
        """Return D and g, with errors from a backward error analysis of the bounds on F*.

        The error of g itself is large where M is nearly singular, but that of the bounds is not.
        Apart from the error of the last factorisation of M, they are exact for arms and normals
        perturbed by rounding. This changes F* by their lengths times that of θ − ϑ, in coordinates
        where the uniform design has M = I. In those coordinates |θ − ϑ|² averages 2·mean(g).
        """
        D, g, rounding_error = self.evaluate_scores(p, mu)
        arms, normals = self.game.unit_arms, self.game.unit_normals
        shift, max_g = math.sqrt(abs(g.mean())), g.max()
        arm_sensitivity = shift * np.sqrt(np.einsum("ki,ki->i", arms, arms) / max_g)
        lengths = np.einsum("kx,kx->x", normals, normals) * (D / (mu @ D)) ** 2
        normal_sensitivity = shift * math.sqrt(2 * mu @ lengths)
        common_error = (
            min(4 * rounding_error, 8 * EPSILON * MAX_PIVOT_RATIO)
            + WHITENING_ERROR * normal_sensitivity
        )
        return BoundedScores(
            D,
            g,
            (common_error + WHITENING_ERROR * p @ arm_sensitivity) * D,
            (common_error + WHITENING_ERROR * arm_sensitivity) * max_g,
        )

    def evaluate_scores(self, p: Array, mu: Array) -> tuple[Array, Array, float]:
        """Evaluate at a multiple of p, so that the oracle's minimum weight is negligible.

        The oracle's error estimate grows with the square root of `WEIGHT_SCALE`, but the error does
        not.
        """
        D, g, rounding_error = super().evaluate_scores(WEIGHT_SCALE * p, mu)
        return D / WEIGHT_SCALE, g, rounding_error / math.sqrt(WEIGHT_SCALE)

    def get_input_error(self) -> float:
        """Return the error that the game estimated when it was built."""
        return self.game.input_error

    def estimate_rounding_error(self) -> tuple[float, float]:
        """Return the error for a well-conditioned M."""
        return 4 * EPSILON, 0.0

    def get_initial_working_set(self) -> tuple[Array | None, Array | None]:
        """Start a large game from arms that span the features, and no fixed scenario."""
        if self._is_wide():
            return None, None
        max_size = SMALL_GAME_SIZE + 2 * len(self.game.unit_arms)
        return (
            select_spanning_arms(self.game.unit_arms) if self.game.n_arms > max_size else None,
            np.empty(0, dtype=np.int64) if self.game.n_scenarios > max_size else None,
        )

    def _is_wide(self) -> bool:
        """Return whether the dimension is so large that a working set would hold most indices."""
        d = self.get_span_dimension()
        support_size = min(d * d // 8, MAX_DIRECT_ARM_COUNT)  # Typical of a random game.
        size = max(self.game.n_arms, self.game.n_scenarios // 3)
        return d >= MIN_BLAS_DIMENSION and size <= support_size

    def estimate_equilibrium(self) -> tuple[Array, Array] | None:
        """Use multiplicative updates if the dimension is large, where Newton steps cost most."""
        return self._estimate

    @cached_property
    def _estimate(self) -> tuple[Array, Array] | None:
        if self.get_span_dimension() < MIN_BLAS_DIMENSION:
            return None
        from dynamics.models.linear.warm_start import estimate_equilibrium

        return estimate_equilibrium(self.game.unit_arms, self.game.unit_normals)

    def get_batch_size(self) -> int:
        """Return twice the dimension, or the default if that is larger."""
        return max(SMALL_GAME_SIZE // 2, 2 * len(self.game.unit_arms))

    def restrict_game(self, arms: Array, scenarios: Array) -> Game:
        """Return the game on the given arms and normals, in the same coordinates."""
        return replace(
            self.game,
            n_arms=len(arms),
            n_scenarios=len(scenarios),
            unit_arms=self.game.unit_arms.take(arms, axis=1),
            unit_normals=self.game.unit_normals.take(scenarios, axis=1),
        )

    def solve_directly(self, tolerance: float) -> Candidate | None:
        """Solve the ε-best arm of independent arms as a best arm, with each gap increased by ε.

        A wide game with a concentrated optimum is solved in a rotated basis, where M needs one
        factorisation instead of two.
        """
        game = self.game
        if (game.problem["model"], game.comparisons.task) != ("gaussian", "epsilon-best-arm"):
            return self._solve_rotated(tolerance)
        means = np.insert(-game.margins, game.comparisons.answer, 0.0)
        adapter = create_solver_adapter(bandit(means, variances=game.variances))
        p, mu, _ = find_candidate(adapter, tolerance)
        return p, mu, None

    def _solve_rotated(self, tolerance: float) -> Candidate | None:
        if not (self._is_wide() and self._estimate):
            return None
        if self._estimate[0].max() * self.game.n_arms < MAX_WEIGHT_RATIO:
            return None
        rotated = self.rotate_basis(self._estimate[0])
        p, mu = WorkingSetSolver(rotated, tolerance).find_equilibrium()
        return p, mu, rotated.evaluate_bounded(p, mu)

    def prove_uniqueness(self, p: Array, mu: Array, arms: Array, binding: Array) -> bool | None:
        """Return False if a second optimal design is found in rational arithmetic."""
        from dynamics.models.linear.uniqueness import has_equivalent_design

        return False if has_equivalent_design(self.game, p, arms, binding) else None

    def get_span_dimension(self) -> int:
        """Return the numerical rank of the arms."""
        return len(self.game.unit_arms)

    def list_caveats(self) -> list[str]:
        """Report that the arms were treated as rank deficient, if they were."""
        if (rank := self.get_span_dimension()) == min(self.game.arms.shape):
            return []
        return [
            f"The arms span {rank} of {len(self.game.theta)} dimensions, if a "
            f"relative {RANK_TOLERANCE:g} is rounding; the bounds are for that span."
        ]

    def is_singular(self, p: Array) -> bool:
        """Return whether p is on the boundary and M(p) is nearly singular."""
        arms = self.game.unit_arms
        return not p.all() and np.linalg.eigvalsh((arms * p) @ arms.T)[0] < SINGULAR_EIGENVALUE

    def rotate_basis(self, p: Array) -> SolverAdapter:
        """Use the eigenvectors of M(p), so that large eigenvalues do not perturb small ones."""
        arms, normals = self.game.unit_arms, self.game.unit_normals
        axes = np.linalg.eigh((arms * p) @ arms.T)[1].T[::-1]
        rotated = LinearSolverAdapter(
            replace(self.game, unit_arms=axes @ arms, unit_normals=axes @ normals)
        )
        if "_estimate" in vars(self):  # It does not depend on the basis.
            rotated._estimate = self._estimate
        return rotated
