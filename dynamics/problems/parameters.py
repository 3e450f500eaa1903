"""Named parameters, and the quoted expressions in them that may replace any number."""

import re
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from dynamics.errors import ProblemError
from dynamics.games.typed_numbers import ParsedFloat
from dynamics.inputs import validate_choice, validate_float

if TYPE_CHECKING:
    import sympy

NUMERAL = re.compile(r"\s*[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*")
MAX_PARAMETERS = 1000


class Parameters:
    """The section [parameters] of a problem. Each value may use the parameters listed before it.

    `overrides` replaces some of the `declared` values. The attribute `written` holds every value
    in the form that a problem file stores: an int, a float or the text of an expression.
    """

    def __init__(self, declared: object, overrides: Mapping[str, Any] | None = None) -> None:
        if not isinstance(declared, Mapping):
            raise ProblemError("parameters must be a section of named numbers, such as c = 2.")
        if len(declared) > MAX_PARAMETERS:
            raise ProblemError(f"There are more parameters than the limit of {MAX_PARAMETERS}.")
        values = dict(declared)
        for name, value in (overrides or {}).items():
            values[resolve_parameter_name(name, declared)] = value
        self.written = {name: _validate_parameter(name, value) for name, value in values.items()}
        self._float_cache: dict[str, float] = {}
        if any(map(_is_expression, self.written.values())):
            _ = self.exact  # An invalid expression is rejected even if nothing uses it.

    @cached_property
    def exact(self) -> dict[str, "sympy.Expr"]:
        """Each parameter as a sympy number, with decimals read as rationals."""
        return self.parse_values()

    def parse_values(self, symbolic: Collection[str] = ()) -> dict[str, "sympy.Expr"]:
        """Return each parameter as a sympy expression, in which those in `symbolic` are symbols."""
        import sympy

        values: dict[str, sympy.Expr] = {}
        for name, value in self.written.items():
            if name in symbolic:
                values[name] = sympy.Symbol(name)
            else:
                values[name] = _parse_number(f"The parameter {name}", str(value), values)
        return values

    def evaluate(self, location: str, value: Any, depth: int = 0) -> Any:
        """Replace each quoted expression in `value` by a float. Return `value` if it has none.

        `location` names the value in error messages, and `depth` counts the enclosing lists.
        """
        if isinstance(value, str):
            if value not in self._float_cache:
                is_expression = _is_expression(value)
                source = _parse_number(location, value, self.exact) if is_expression else value
                self._float_cache[value] = ParsedFloat.from_source(source)
            return self._float_cache[value]
        if isinstance(value, bool):
            raise ProblemError(f"{location} is {str(value).lower()}, where a number is needed.")
        if not isinstance(value, (list, tuple)) or {*map(type, value)} <= {int, float}:
            return value
        if depth == 2:
            raise ProblemError(f"{location} is a list, where a number is needed.")
        axis = "column" if depth else "row" if isinstance(value[0], (list, tuple)) else "entry"
        cells = [
            self.evaluate(f"{location}, {axis} {index}", cell, depth + 1)
            for index, cell in enumerate(value, 1)
        ]
        return value if all(new is old for new, old in zip(cells, value)) else cells


def resolve_parameter_name(name: str, declared: Mapping[str, Any]) -> str:
    """Return the declared spelling of `name`. Case matters only if it distinguishes two names."""
    if name in declared:
        return name
    if not declared:
        raise ProblemError(f"Unknown parameter {name!r}: the problem has no [parameters].")
    spelling = validate_choice("parameter", name, declared).casefold()
    if len(matches := [other for other in declared if other.casefold() == spelling]) > 1:
        raise ProblemError(f"The parameter {name!r} could be {' or '.join(matches)}.")
    return matches[0]


def _is_expression(value: object) -> bool:
    return isinstance(value, str) and not NUMERAL.fullmatch(value)


def _validate_parameter(name: object, value: Any) -> int | float | str:
    if not (isinstance(name, str) and name.isidentifier()):
        raise ProblemError(
            f"{name!r:.40} cannot name a parameter: use letters, digits and underscores."
        )
    if isinstance(value, bool):
        raise ProblemError(f"The parameter {name} must be a number, not {str(value).lower()}.")
    if _is_expression(value):
        return str(value)
    approximation = validate_float(f"The parameter {name}", value)
    if isinstance(value, (int, np.integer)):
        return int(value)
    # Fractions and sympy numbers stay exact as text.
    return approximation if isinstance(value, (float, np.floating)) else str(value)


def _parse_number(location: str, text: str, names: Mapping[str, "sympy.Expr"]) -> "sympy.Expr":
    from dynamics.formulas.parser import parse_expression

    try:
        expression = parse_expression(text, names)
    except ProblemError as error:
        raise ProblemError(f"{location}: {error}") from None
    if not expression.free_symbols:
        approximation = expression.evalf()
        if not (approximation.is_real and abs(approximation) < np.finfo(float).max):
            raise ProblemError(f"{location} is {text!r:.60}, which is not a finite real number.")
    return expression
