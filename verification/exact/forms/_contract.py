"""The contract between a model's exact forms and their users, `derive` and `check`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import sympy
from flint import arb, fmpq

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.formulas.balls import BallEvaluator
from dynamics.games.game import Game
from verification.exact.enclosure import compute_value_bounds
from verification.exact.faces import Face, FaceScores, compute_formula_limits
from verification.exact.primitives import SignCondition, Strategies, Symbols
from verification.exact.reading import ExactProblem
from verification.verdicts import Check

# Reading a game exactly takes about two seconds at this number of arms times scenarios.
MAX_ENCLOSURE_PAIRS = 10_000


class ExactModel:
    """The formulas `D` in the symbols `p`, which are valid under `assumptions`.

    An assumption states, for example, which arm is best. The methods work on the formulas, and a
    subclass overrides them to exploit its structure.
    """

    def __init__(
        self, p: Symbols, D: Sequence[sympy.Expr], assumptions: Sequence[SignCondition] = ()
    ) -> None:
        self.p, self._formulas, self.assumptions = p, list(D), list(assumptions)

    @property
    def D(self) -> list[sympy.Expr]:
        """The formula of each scenario."""
        return self._formulas

    def compute_face_scores(self, face: Face, point: BallEvaluator) -> FaceScores:
        """Return D and its gradients on `face`, for the smooth piece that is active at `point`."""
        return compute_formula_limits(self.p, self.D, face, point)

    def enclose_scores(self, p: list[fmpq], mu: list[fmpq]) -> tuple[list[arb], list[arb]]:
        """Return balls that contain D(p) and ∇ₚF(p, μ), at an interior point `p`."""
        point = {symbol: sympy.Rational(int(w.p), int(w.q)) for symbol, w in zip(self.p, p)}

        def select_piece(*pieces: tuple[sympy.Expr, sympy.Basic]) -> sympy.Expr:
            return next(piece for piece, condition in pieces if condition.xreplace(point))

        formulas = [D.replace(sympy.Piecewise, select_piece) for D in self.D]
        return BallEvaluator.from_point(self.p, p).enclose_scores(formulas, mu, self.p)

    def has_equivalent_allocation(self, support: Sequence[int]) -> bool:
        """Return True only if each allocation positive on `support` shares its D with another."""
        return False


class DirectSolution(NamedTuple):
    """An equilibrium from a model's own method: `fields` of a `Derivation`, and its support.

    `D` and `g` are the scores in the symbols for p and μ. Only entries on `face` are read.
    """

    fields: dict[str, Any]
    face: Face
    D: list[sympy.Expr]
    g: list[sympy.Expr]


class ExactForms:
    """Everything that exact arithmetic knows about the model of one game.

    Every hook has a safe default, so this class alone gives no closed form and no enclosure.

    - Override `build_model` to give D as formulas. `derive` and the enclosure then both work.
    - Override only `enclose_value` to give an enclosure of F* without a closed form.
    - The other hooks are optional, and adjust speed, limits or numbering.

    A hook reads its numbers from `problem`, never from the game's floats, and raises
    `ProblemError` with the cause where it does not apply. `derive` calls the hooks in a child
    process, on a game that is rebuilt from `game.problem`.

    Parameters
    ----------
    game : Game
        A game of this model.
    symbolic : iterable of str
        The names of the problem's parameters that remain symbols.
    """

    def __init__(self, game: Game, symbolic: Iterable[str] = ()) -> None:
        self.game, self._symbolic = game, symbolic

    def build_model(self) -> ExactModel:
        """Return each scenario's D as a formula in the symbols `self.p`."""
        raise ProblemError(
            f"{self.game.name} has no exact form, because its model does not give D as formulas. "
            "Use solve, or give D to formula_game."
        )

    def enclose_value(self, p: Array, mu: Array) -> tuple[float, float]:
        """Return floats with lower ≤ F* ≤ upper, given that every D is concave.

        `p` and `mu` approximate an equilibrium. The bounds must be rigorous even if they do not.
        """
        self.require_formulas()
        if not self.is_enclosure_affordable():
            raise ProblemError(
                "The game is too large for that; `solve` brackets F* in floating point."
            )
        return compute_value_bounds(self.build_model().enclose_scores, p, mu)

    def check_smoothness(self) -> Check | None:
        """Return the check `smoothness` where it depends on the instance, or None to search."""
        return None

    def is_enclosure_affordable(self) -> bool:
        """Return whether the default `enclose_value` takes at most a few seconds."""
        return self.game.n_arms * self.game.n_scenarios <= MAX_ENCLOSURE_PAIRS

    def get_max_arms(self) -> int:
        """Return the largest number of arms that `derive` accepts."""
        return 100

    def solve_directly(self, p: Array, mu: Array) -> DirectSolution | None:
        """Return a verified equilibrium, or None to use elimination. `p` and `mu` are hints."""
        return None

    def estimate_strategies(self, values: Mapping[sympy.Symbol, sympy.Expr]) -> Strategies | None:
        """Return an approximate (p, μ) at the parameter `values`, or None to use `solve`."""
        return None

    def list_scenario_numbers(self) -> list[int]:
        """Return the number by which the output refers to each scenario."""
        return list(range(1, self.game.n_scenarios + 1))

    def require_formulas(self) -> None:
        """Raise `ProblemError` unless the model overrides `build_model`. This is not a hook."""
        if type(self).build_model is ExactForms.build_model:
            self.build_model()

    @cached_property
    def problem(self) -> ExactProblem:
        """The problem's exact numbers."""
        return ExactProblem(self.game, self._symbolic)

    @cached_property
    def p(self) -> Symbols:
        """The positive symbols for the allocation."""
        return self._create_weights("p", range(1, self.game.n_arms + 1))

    @cached_property
    def mu(self) -> Symbols:
        """The positive symbols for the skeptic's weights."""
        return self._create_weights("mu", self.list_scenario_numbers())

    def _create_weights(self, prefix: str, numbers: Iterable[int]) -> Symbols:
        return tuple(self.problem.create_unknown(f"{prefix}{k}", positive=True) for k in numbers)


class ComparisonForms(ExactForms):
    """The base for bandit models whose scenarios are the pairs in `game.comparisons`."""

    def list_scenario_numbers(self) -> list[int]:
        """Return the challengers' numbers for best-arm identification, as the paper does."""
        if self.game.problem.get("task") != "best-arm":
            return super().list_scenario_numbers()
        return [int(arm) + 1 for arm in self.game.comparisons.second]  # type: ignore[attr-defined]
