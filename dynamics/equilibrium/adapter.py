"""The hooks through which a model makes `solve` faster or more accurate."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dynamics.arrays import EPSILON, Array
from dynamics.equilibrium.interior.arrowhead import ArrowheadPattern
from dynamics.games.game import Game
from dynamics.games.oracle import Oracle, compute_derivative_blocks_once, evaluate_scores_once
from dynamics.progress import refresh_progress

# Up to this many arms or scenarios, exploiting structure costs more than it saves.
SMALL_GAME_SIZE = 40
# With fewer arms, what BLAS saves over compiled loops is small beside the time to import it.
MIN_BLAS_ARM_COUNT = 160


class BoundedScores(NamedTuple):
    """D and g at a point, with the absolute rounding error of the bound that each entry gives."""

    D: Array
    g: Array
    D_error: Array
    g_error: Array


Candidate = tuple[Array, Array, BoundedScores | None]
"""A point (p, μ), and its scores if they are already known."""


class SolverAdapter:
    """The solver's view of a game. A model overrides only the members that it can improve.

    Every default uses the oracle alone and is safe, so a new model needs no adapter. To supply one,
    subclass this in the model's solver.py and return it from `Game.create_solver_adapter`.

    - The bounds rely on `evaluate_bounded`, `evaluate_extended` and `get_input_error`, which must
      not understate an error, and on `rotate_basis`, which must preserve D and g.
    - `solve_directly`, `is_singular`, `estimate_rounding_error`, `estimate_equilibrium`,
      `get_arrowhead_pattern` and the working set hooks guide the search. Its result is certified
      separately, so a mistake in them can only widen the bracket.
    - A model that overrides `get_initial_working_set` must also override `restrict_game`.
    - `is_always_unique`, `has_valid_hessian`, `prove_uniqueness` and `prove_concavity` are reported
      as facts, so they need a proof.

    In every method, p and g have shape (n_arms,), and mu and D have shape (n_scenarios,). No method
    modifies them. An adapter holds one oracle, so threads must not share it.

    Parameters
    ----------
    game : Game
        The game to solve.
    """

    is_always_unique = False
    """Whether every game of the model has exactly one optimal allocation."""
    max_equilibrium_V = 1e-10
    """The largest V, relative to the value, at which uniqueness is tested."""
    is_cheap_to_scan = False
    """Whether thousands of evaluations may be spent on a search for a higher value."""
    has_hessian_jumps = False
    """Whether D is concave, homogeneous and positive, but only piecewise twice differentiable."""
    value_error = 0.0
    """The error in D beyond rounding, relative to its largest value."""

    def __init__(self, game: Game) -> None:
        self.game = game

    @cached_property
    def oracle(self) -> Oracle:
        """The game's compiled operations, created on first use."""
        return self.game.create_oracle()

    def evaluate_bounded(self, p: Array, mu: Array) -> BoundedScores:
        """Return D and g at (p, μ), with bounds on their rounding errors."""
        D, g, rounding_error = self.evaluate_scores(p, mu)
        error, scale = rounding_error + 4 * EPSILON, self.game.cancellation_scale
        g_scale = np.maximum(np.abs(g), abs(g.max()))
        return BoundedScores(D, g, error * (np.abs(D) + scale), error * (g_scale + scale))

    def get_input_error(self) -> float:
        """Return the relative error in F* from rounding the problem's numbers to float64."""
        return 0.0

    def evaluate_extended(self, p: Array, mu: Array, scores: BoundedScores) -> BoundedScores:
        """Recompute `scores` in extended precision, for when their terms cancel."""
        return scores

    def estimate_rounding_error(self) -> tuple[float, float]:
        """Return a score's typical relative error, and the least scale that it is relative to."""
        p, mu = (np.full(size, 1 / size) for size in (self.game.n_arms, self.game.n_scenarios))
        return self.evaluate_scores(p, mu)[2], self.game.cancellation_scale

    def get_arrowhead_pattern(self) -> ArrowheadPattern | None:
        """Return the sparsity pattern of the derivatives, or None to store them densely."""
        return None

    def get_initial_working_set(self) -> tuple[Array | None, Array | None]:
        """Return the indices of the arms and scenarios always kept. None stands for all."""
        return None, None

    def estimate_equilibrium(self) -> tuple[Array, Array] | None:
        """Return a cheap approximation of (p, μ) as the start of the search, or None."""
        return None

    def get_batch_size(self) -> int:
        """Return how many arms or scenarios to add to a working set at a time."""
        return SMALL_GAME_SIZE // 2

    def restrict_game(self, arms: Array, scenarios: Array) -> Game:
        """Return the game on the given indices. It is only passed to this class's constructor."""
        raise NotImplementedError

    def is_singular(self, p: Array) -> bool:
        """Return whether the gradient at p depends on the direction from which p is approached."""
        return False

    def rotate_basis(self, p: Array) -> "SolverAdapter | None":
        """Return an adapter for the same game in coordinates that round less near p, or None."""
        return None

    def solve_directly(self, tolerance: float) -> Candidate | None:
        """Return a point whose relative V meets `tolerance`, or None to use the generic method."""
        return None

    def prove_concavity(self) -> bool | None:
        """Return whether a proof of concavity was found, or None if none can be attempted."""
        return None

    def has_exact_gradient(self) -> bool:
        """Return False if the gradient is approximated by finite differences."""
        return True

    def has_valid_hessian(self) -> bool:
        """Return whether the Hessian at a point describes F in every direction from that point."""
        return bool(self.game.justifications.smoothness)

    def prove_uniqueness(self, p: Array, mu: Array, arms: Array, binding: Array) -> bool | None:
        """Return whether p is the only optimum, or None if exact arithmetic does not decide it.

        `arms` indexes the arms with the largest g, and `binding` masks the scenarios of least D.
        """
        return None

    def get_span_dimension(self) -> int | None:
        """Return the dimension of the span of the arms' features, if they have any."""
        return None

    def list_caveats(self) -> list[str]:
        """Return the sentences that the model adds to the summary of a solution."""
        return []

    def evaluate_scores(self, p: Array, mu: Array) -> tuple[Array, Array, float]:
        """Return D and g at (p, μ), and their relative rounding error."""
        refresh_progress()
        D, g = np.empty(len(mu)), np.empty(len(p))
        rounding_error = evaluate_scores_once(self.oracle, p, mu, D, g)
        self.game.raise_if_failed(self.oracle)
        return D, g, rounding_error

    def compute_jacobian(self, p: Array) -> Array:
        """Return ∂D/∂p, row by row if that is cheaper than `Game.jacobian`, which computes H."""
        game = self.game
        if game.n_scenarios > game.n_arms:
            return game.jacobian(p)
        return np.array([game.gradient(p, mu) for mu in np.eye(game.n_scenarios)])

    def compute_derivative_blocks(self, arms: Array, scenarios: Array, H: Array, J: Array) -> None:
        """Overwrite H and J with H[arms, arms] and J[scenarios, arms], at the oracle's point."""
        compute_derivative_blocks_once(self.oracle, arms, scenarios, H, J)


def bound_summation_error(count: int) -> float:
    """Return the worst relative error of numpy's pairwise sum of `count` contiguous products."""
    return EPSILON / 2 * min(count + 1, 26 + math.log2(count))


def create_solver_adapter(game: Game) -> SolverAdapter:
    """Return the adapter of the game's model, or the generic one."""
    return game.create_solver_adapter() or SolverAdapter(game)
