"""The game whose scenarios are formulas, evaluated by the tape interpreter."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import sympy
from numpy.typing import ArrayLike

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import fill_vector, vector_max, vector_min
from dynamics.arrays import EPSILON, Array, Indices, Matrix, Vector
from dynamics.formulas.domain import Condition
from dynamics.formulas.interpreter import (
    InterpreterState,
    build_layout,
    create_interpreter,
    run_forward_pass,
    run_reverse_pass,
    run_tangent_pass,
)
from dynamics.formulas.precision import use_precision
from dynamics.formulas.proofs.scenario import PROOF_PRECISION_BITS, ScenarioProofs
from dynamics.formulas.scale import estimate_scales
from dynamics.formulas.tape import Tape, compile_tape
from dynamics.games.building import finalize_game, get_labels
from dynamics.games.game import CostEstimate, Game
from dynamics.games.oracle import Operations
from dynamics.inputs import validate_integer
from dynamics.models.formula.scenarios import FormulaLike, read_scenarios

if TYPE_CHECKING:
    from dynamics.equilibrium.adapter import SolverAdapter


# A constant term is subtracted if it exceeds the rest of the formulas by this factor.
MAX_OFFSET_RATIO = 256
MAX_ARMS = 100_000
# On the boundary D is its limit from inside. It is evaluated at the first of these distances at
# which nothing overflows, and no difference such as 1 − p1 is lost to rounding.
INSETS = (1e-100, 1e-50, 1e-25, 1e-15)


class FormulaState(Struct):
    """The interpreters of D and of its domain conditions, and scratch vectors."""

    interpreter: InterpreterState
    domain: InterpreterState
    """Its outputs are the arguments of the game's `conditions`."""
    allowed_signs: Matrix
    """For each condition, 1 or 0 for whether it allows the signs −1, 0 and 1."""
    cancellation_scale: float
    dp: Vector
    dg: Vector
    dmu: Vector
    dD: Vector


@kernel
def _compute_relative_error(state: FormulaState, D: Vector, g: Vector, g_errors: Vector) -> float:
    """Return the largest relative error in `D` and `g`, or NaN if an entry is not finite."""
    max_error, total, max_gradient = EPSILON, 0.0, abs(vector_max(g))
    for x in range(len(D)):
        error = state.interpreter.errors[state.interpreter.outputs[x]] / (
            abs(D[x]) + state.cancellation_scale
        )
        max_error, total = max(max_error, error), total + error + 0 * D[x]
    for i in range(len(g)):
        error = g_errors[i] / (max(max_gradient, abs(g[i])) + state.cancellation_scale)
        max_error, total = max(max_error, error), total + error + 0 * g[i]
    return max_error if math.isfinite(total) else math.nan


@kernel
def _is_in_domain(state: FormulaState, p: Vector) -> bool:
    """Return whether `p` (n_arms,) meets every domain condition. It runs `state.domain`."""
    run_forward_pass(state.domain, p)
    for k in range(len(state.domain.outputs)):
        step = state.domain.outputs[k]
        value = state.domain.values[step]
        if state.allowed_signs[k, 1] and abs(value) <= state.domain.errors[step]:
            continue
        if math.isnan(value) or not state.allowed_signs[k, 1 + int(value > 0) - int(value < 0)]:
            return False
    return True


@compiled
def _evaluate_scores(state: FormulaState, p: Vector, mu: Vector, D: Vector, g: Vector) -> float:
    """Write `D` (n_scenarios,) and `g` (n_arms,), and return their relative rounding error."""
    point, g_errors, rounding_error = state.dp, state.dg, math.nan
    for inset in INSETS:
        for i in range(len(p)):
            point[i] = max(p[i], 0.0) * (1 - len(p) * inset) + inset
        is_singular = run_forward_pass(state.interpreter, point)
        run_reverse_pass(state.interpreter, mu, g, g_errors)
        for x in range(len(D)):
            D[x] = state.interpreter.values[state.interpreter.outputs[x]]
        rounding_error = _compute_relative_error(state, D, g, g_errors) + len(p) * inset
        if len(state.domain.outputs) and not _is_in_domain(state, point):
            rounding_error = math.nan
        if not (is_singular or math.isnan(rounding_error)) or vector_min(p) > INSETS[-1]:
            break
    return rounding_error


@compiled
def _compute_jvp(state: FormulaState, dp: Vector, dmu: Vector, dD: Vector, dg: Vector) -> None:
    """Write `dD` (n_scenarios,) and `dg` (n_arms,), the derivatives along (`dp`, `dmu`)."""
    run_tangent_pass(state.interpreter, dp, dmu, dD, dg)


@compiled
def _compute_derivative_blocks(
    state: FormulaState, arms: Indices, scenarios: Indices, H: Matrix, J: Matrix
) -> None:
    """Write the Hessian block `H` (arms × arms) and the Jacobian block `J` (scenarios × arms)."""
    fill_vector(state.dp, 0.0)
    for a in range(len(arms)):
        state.dp[arms[a]] = 1.0
        run_tangent_pass(state.interpreter, state.dp, state.dmu, state.dD, state.dg)
        state.dp[arms[a]] = 0.0
        for c in range(a + 1):
            H[a, c] = H[c, a] = state.dg[arms[c]]
        for s in range(len(scenarios)):
            J[s, a] = state.dD[scenarios[s]]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FormulaGame(Game):
    """A game with one formula for each scenario's D. `formula_game` builds it."""

    model_name = "formula"
    data_members = ("symbols", "expressions")
    operations = Operations(_evaluate_scores, _compute_jvp, _compute_derivative_blocks)

    symbols: tuple[sympy.Symbol, ...]
    """p1 … pK, which are positive."""
    expressions: tuple[sympy.Expr, ...]
    """Each scenario's D, with the parameters substituted exactly."""
    conditions: tuple[tuple[Condition, ...], ...]
    """For each scenario, the conditions on its domain that simplification removed from its D."""

    @cached_property
    def concavity_proved(self) -> bool:
        """Whether every D, as typed, is proved defined and concave inside the simplex."""
        if type(self) is not FormulaGame:  # A subclass may compute another D.
            return self.concave
        arms = {symbol: arm for arm, symbol in enumerate(self.symbols)}
        scenarios = zip(self.expressions, self.conditions)
        with use_precision(PROOF_PRECISION_BITS):
            return all(ScenarioProofs(D, conditions, arms).proof for D, conditions in scenarios)

    @cached_property
    def tape(self) -> Tape:
        """The tape whose outputs are the scenarios' D."""
        return compile_tape(self.expressions, self.symbols)

    @cached_property
    def _layout(self) -> dict[str, Array]:
        return build_layout(self.tape)

    @cached_property
    def _domain(self) -> tuple[dict[str, Array], Array]:
        conditions = [condition for scenario in self.conditions for condition in scenario]
        allowed = [[sign in c.signs for sign in (-1, 0, 1)] for c in conditions]
        tape = compile_tape([c.argument for c in conditions], self.symbols if conditions else ())
        return build_layout(tape), np.array(allowed, float).reshape(-1, 3)

    @cached_property
    def _centred_game(self) -> tuple[Game, float] | None:
        constants = [D.as_independent(*self.symbols, as_Add=True)[0] for D in self.expressions]
        offset = min(constants, key=float)
        if not offset or not math.isfinite(offset):
            return None
        expressions = tuple(D - offset for D in self.expressions)
        centred = _measure_scale(replace(self, expressions=expressions))
        is_masking = abs(offset) > MAX_OFFSET_RATIO * centred.cancellation_scale
        return (centred, float(offset)) if is_masking else None

    def remove_offset(self) -> tuple[Game, float]:
        """Return the game minus the least constant term of its formulas, if that is large."""
        return self._centred_game or (self, 0.0)

    def create_state(self) -> FormulaState:
        """Allocate the interpreters and scratch vectors for one oracle."""
        domain_layout, allowed_signs = self._domain
        return FormulaState(
            interpreter=create_interpreter(self._layout),
            domain=create_interpreter(domain_layout),
            allowed_signs=allowed_signs,
            cancellation_scale=self.cancellation_scale,
            dp=np.empty(self.n_arms),
            dg=np.empty(self.n_arms),
            dmu=np.zeros(self.n_scenarios),
            dD=np.empty(self.n_scenarios),
        )

    def estimate_costs(self) -> CostEstimate:
        """Return running times proportional to the length of the tape."""
        evaluation_ns = 100 + 5 * len(self.tape.steps)
        return CostEstimate(evaluation_ns, evaluation_ns)

    def create_solver_adapter(self) -> "SolverAdapter":
        """Return solver hooks that can evaluate the formulas in ball arithmetic."""
        from dynamics.models.formula.solver import FormulaSolverAdapter

        return FormulaSolverAdapter(self)


def formula_game(
    scenarios: FormulaLike | Iterable[FormulaLike] | sympy.MatrixBase,
    n_arms: int,
    parameters: Mapping[str, FormulaLike] | Mapping[sympy.Symbol, FormulaLike] | None = None,
    *,
    labels: Sequence[str] | None = None,
    p0: ArrayLike | None = None,
    mu0: ArrayLike | None = None,
) -> FormulaGame:
    """Build a game from one formula for each scenario's D(p, x).

    The formulas are parsed, never run as code, and their numbers are read exactly. `check` can
    therefore prove hypotheses about them, and `derive` can find closed forms.

    Parameters
    ----------
    scenarios : str, sympy.Expr, or a sequence or sympy.Matrix of them
        Each scenario's D, in the weights ``p1`` … ``pK`` and the parameters. It may use
        ``+ - * / ^``, ``pi``, ``sqrt``, ``exp``, ``log``, ``erf``, ``abs``, ``min`` and ``max``.
    n_arms : int
        The number of arms K, at most 100,000.
    parameters : mapping, optional
        The value of each named constant: a number, or a formula in the parameters before it.
    labels : sequence of str, optional
        A name for each arm.
    p0 : array_like of shape (n_arms,), optional
        The default initial allocation, with positive entries that sum to 1. Uniform if omitted.
    mu0 : array_like of shape (n_scenarios,), optional
        The default initial distribution over scenarios. Uniform if omitted.

    Returns
    -------
    FormulaGame
        The game, whose attribute ``expressions`` holds each D as a sympy expression.

    Raises
    ------
    ProblemError
        If a formula cannot be parsed or exceeds a limit, if D is not finite at the start, or if
        another argument is invalid.

    Examples
    --------
    >>> import fwsp
    >>> game = fwsp.formula_game(["sqrt(p1) + w*sqrt(p2)"], 2, {"w": 2})
    >>> game.D([0.36, 0.64]).round(6).tolist()
    [2.2]
    """
    n_arms = validate_integer("n_arms", n_arms, 1, MAX_ARMS)
    symbols = tuple(sympy.Symbol(f"p{arm + 1}", positive=True) for arm in range(n_arms))
    texts, formulas, values = read_scenarios(scenarios, symbols, parameters or {})
    game = FormulaGame(
        name="formula game",
        problem={"model": "formula", "n_arms": n_arms, "scenarios": texts}
        | ({"parameters": values} if values else {}),
        n_arms=n_arms,
        n_scenarios=len(formulas),
        labels=get_labels(labels, None),
        cancellation_scale=1.0,
        symbols=symbols,
        expressions=tuple(formula.expression for formula in formulas),
        conditions=tuple(formula.conditions for formula in formulas),
    )
    return _measure_scale(finalize_game(game, p0, mu0))


def _measure_scale(game: FormulaGame) -> FormulaGame:
    """Set the game's scale from its smallest D, which determines the value."""
    return replace(game, cancellation_scale=float(estimate_scales(game.D, game.start()[0]).min()))
