"""The game whose D is a Python function, which the compiled algorithms call back."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from dynamics._jit import Struct, call_python, compiled, kernel
from dynamics._linalg.vectors import axpy, copy_vector, dot, fill_vector
from dynamics.arrays import Array, Indices, Matrix, Vector
from dynamics.errors import ProblemError
from dynamics.formulas.scale import estimate_relative_noise, estimate_scales
from dynamics.games.building import finalize_game, get_labels
from dynamics.games.game import CostEstimate, Game
from dynamics.games.oracle import Operations
from dynamics.inputs import validate_integer, validate_simplex_point
from dynamics.models.function.objective import Objective, call_function, clip_to_interior

if TYPE_CHECKING:
    from dynamics.equilibrium.adapter import SolverAdapter

MAX_ARMS = 2000
# Typical times to enter Python from compiled code, and to call the user's D once.
CALLBACK_NS, CALL_NS = 3e4, 8e3


class FunctionState(Struct):
    """Two callbacks and their buffers. They read `p` and `mu`, and write `D`, `J` and `H`."""

    linearize_callback: int
    hessian_callback: int
    p: Vector
    mu: Vector
    D: Vector
    J: Matrix
    H: Matrix
    has_hessian: bool = False


@compiled
def _evaluate_scores(state: FunctionState, p: Vector, mu: Vector, D: Vector, g: Vector) -> float:
    """Write `D` (n_scenarios,) and `g` (n_arms,), and return their relative rounding error."""
    copy_vector(state.p, p)
    copy_vector(state.mu, mu)
    state.has_hessian = False
    rounding_error = call_python(state.linearize_callback)
    copy_vector(D, state.D)
    fill_vector(g, 0.0)
    for x in range(len(mu)):
        axpy(g, mu[x], state.J[x])
    return rounding_error


@kernel
def _update_hessian(state: FunctionState) -> None:
    """Compute `state.H` (n_arms, n_arms) unless it is current."""
    if not state.has_hessian:
        call_python(state.hessian_callback)
        state.has_hessian = True


@compiled
def _compute_jvp(state: FunctionState, dp: Vector, dmu: Vector, dD: Vector, dg: Vector) -> None:
    """Write `dD` (n_scenarios,) and `dg` (n_arms,), the derivatives along (`dp`, `dmu`)."""
    _update_hessian(state)
    for i in range(len(dp)):
        dg[i] = dot(state.H[i], dp)
    for x in range(len(dmu)):
        dD[x] = dot(state.J[x], dp)
        axpy(dg, dmu[x], state.J[x])


@compiled
def _compute_derivative_blocks(
    state: FunctionState, arms: Indices, scenarios: Indices, H: Matrix, J: Matrix
) -> None:
    """Write the Hessian block `H` (arms × arms) and the Jacobian block `J` (scenarios × arms)."""
    _update_hessian(state)
    for a in range(len(arms)):
        for c in range(len(arms)):
            H[a, c] = state.H[arms[a], arms[c]]
        for s in range(len(scenarios)):
            J[s, a] = state.J[scenarios[s], arms[a]]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FunctionGame(Game):
    """A game whose D is a Python function. `function_game` builds it."""

    model_name = "function"
    operations = Operations(_evaluate_scores, _compute_jvp, _compute_derivative_blocks)

    objective: Objective

    def create_state(self) -> FunctionState:
        """Allocate the buffers for one oracle, and bind the callbacks to them."""
        K, X = self.n_arms, self.n_scenarios
        p, mu, D, J, H = np.empty(K), np.empty(X), np.empty(X), np.empty((X, K)), np.empty((K, K))

        def write_scores() -> float:
            if not math.isfinite(total := p.sum()):
                return math.nan
            values, J[:], errors = self.objective.compute_linearization(clip_to_interior(p))
            D[:] = total * values
            g = mu @ J
            scales = np.maximum(np.abs(g), abs(g.max())) + self.cancellation_scale
            return max(
                8 * self.objective.rounding_error, float((np.abs(mu) @ errors / scales).max())
            )

        def write_hessian() -> float:
            H[:] = self.objective.compute_hessian(clip_to_interior(p), mu) / (p.sum() or 1.0)
            return 0.0

        state = FunctionState(
            linearize_callback=id(write_scores),
            hessian_callback=id(write_hessian),
            p=p,
            mu=mu,
            D=D,
            J=J,
            H=H,
        )
        vars(state)["callbacks"] = (
            write_scores,
            write_hessian,
        )  # Keep them alive: the fields are addresses.
        return state

    def estimate_costs(self) -> CostEstimate:
        """Return running times proportional to the number of calls of the user's functions."""
        call_count = 2 if self.objective.jacobian else 4 * self.n_arms
        evaluation_ns = CALLBACK_NS + CALL_NS * call_count
        return CostEstimate(evaluation_ns, evaluation_ns, calls_python=True)

    def create_solver_adapter(self) -> "SolverAdapter":
        """Return solver hooks that allow for the error of the user's function."""
        from dynamics.models.function.solver import FunctionSolverAdapter

        return FunctionSolverAdapter(self)


def function_game(
    D: Callable[[Array], ArrayLike],
    n_arms: int,
    jacobian: Callable[[Array], ArrayLike] | None = None,
    *,
    labels: Sequence[str] | None = None,
    p0: ArrayLike | None = None,
    mu0: ArrayLike | None = None,
) -> FunctionGame:
    """Build a game from a Python function that computes each scenario's D(p, x).

    Use it for a D that has no formula. `check` can refute its hypotheses but cannot prove them.

    Parameters
    ----------
    D : callable
        Maps an allocation p of shape (n_arms,) to values of shape (n_scenarios,). It is called
        only in the interior of the simplex.
    n_arms : int
        The number of arms, at most 2,000.
    jacobian : callable, optional
        Maps p to ∂D/∂p, of shape (n_scenarios, n_arms). `check` tests it. Without it, finite
        differences give about 11 digits of the gradient, and fewer near the boundary.
    labels : sequence of str, optional
        A name for each arm.
    p0 : array_like of shape (n_arms,), optional
        The default initial allocation, with positive entries that sum to 1. Uniform if omitted.
    mu0 : array_like of shape (n_scenarios,), optional
        The default initial distribution over scenarios. Uniform if omitted.

    Returns
    -------
    FunctionGame
        The game. A saved result keeps its sizes and labels, but not the function.

    Raises
    ------
    ProblemError
        If `D` or `jacobian` raises an exception or returns a wrong shape or a value that is not
        finite, or if another argument is invalid.

    Examples
    --------
    >>> import fwsp
    >>> game = fwsp.function_game(lambda p: [p[0], 3 * p[1]], 2)
    >>> game.D([0.75, 0.25]).round(6).tolist()
    [0.75, 0.75]
    """
    n_arms = validate_integer("n_arms", n_arms, 1, MAX_ARMS)
    if not callable(D) or not (jacobian is None or callable(jacobian)):
        raise ProblemError("D and jacobian must be functions of p.")
    start = (
        np.ones(n_arms) if p0 is None else validate_simplex_point("The start p", p0, n_arms, True)
    )
    start = clip_to_interior(start)
    shape = call_function(D, "D", start[None], (-1,))[0].shape
    scales = estimate_scales(lambda p: call_function(D, "D", p[None], shape)[0], start)
    relative_noise = estimate_relative_noise(
        lambda points: call_function(D, "D", points, shape), scales, n_arms
    )
    objective = Objective(D, jacobian, scales, relative_noise)
    objective.compute_linearization(start)
    game = FunctionGame(
        name="function game",
        n_arms=n_arms,
        n_scenarios=len(scales),
        labels=get_labels(labels, None),
        cancellation_scale=float(scales.min()),
        objective=objective,
    )
    return finalize_game(game, p0, mu0)
