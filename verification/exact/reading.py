"""A problem's numbers as they were written, with some parameters left as symbols."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import sympy

from dynamics.errors import ProblemError
from dynamics.formulas.parser import parse_expression
from dynamics.games.game import Game
from dynamics.problems.parameters import Parameters, resolve_parameter_name


class ExactProblem:
    """A problem's exact numbers. A decimal is a rational, and a float is its shortest decimal."""

    def __init__(self, game: Game, symbolic: Iterable[str] = ()) -> None:
        self._keys = game.problem
        parameters = Parameters(game.problem.get("parameters", {}))
        requested = [symbolic] if isinstance(symbolic, str) else symbolic
        free = {resolve_parameter_name(str(name), parameters.written) for name in requested}
        self.names = parameters.parse_values(free)
        """The expression for each parameter."""
        self.given_values = {self.names[x]: parameters.exact[x] for x in self.names if x in free}
        """The value that the problem gives to each symbol."""

    def create_unknown(self, name: str, **assumptions: bool) -> sympy.Symbol:
        """Return a symbol for an unknown, with a prime if a symbolic parameter has `name`."""
        return sympy.Symbol(name + "'" * (sympy.Symbol(name) in self.given_values), **assumptions)

    def read_vector(
        self, key: str, size: int | None = None, default: Any = None
    ) -> list[sympy.Expr]:
        """Return the numbers under `key`. A single number is repeated `size` times."""
        entries = self._parse_entries(self._keys.get(key, default))
        return entries * size if size and len(entries) == 1 else entries

    def read_matrix(self, key: str) -> sympy.Matrix:
        """Return the matrix under `key`."""
        return sympy.Matrix([self._parse_entries(row) for row in self._keys[key]])

    def read_start(self, key: str, size: int) -> list[sympy.Expr]:
        """Return the normalised start for `key`, which is "p" or "mu". The default is uniform."""
        weights = self._parse_entries(self._keys.get("start", {}).get(key, [1] * size))
        return [weight / sum(weights) for weight in weights]

    def get_sign(self, expression: sympy.Expr) -> int:
        """Return the sign at `given_values`, or raise `ProblemError` if it is zero."""
        value = expression.xreplace(self.given_values).evalf(30, chop=False)
        if value == 0:
            raise ProblemError("The answer is undefined: in exact arithmetic there is a tie.")
        return 1 if value > 0 else -1

    def _parse_entries(self, values: Any) -> list[sympy.Expr]:
        return [
            parse_expression(x, self.names) if isinstance(x, str) else sympy.Rational(str(x))
            for x in np.array(values, dtype=object).ravel()
        ]
