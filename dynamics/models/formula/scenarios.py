"""Read scenarios and parameters, given as strings, numbers or sympy expressions, exactly.

A sympy expression is printed and parsed like any other formula. So the same limits hold for it,
and the game's `problem` can be saved as text.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Rational, Real
from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from dynamics.errors import ProblemError
from dynamics.formulas.functions import REWRITES
from dynamics.formulas.parser import Formula, parse_formula
from dynamics.inputs import validate_float
from dynamics.problems.parameters import Parameters

FormulaLike = str | float | sympy.Expr


def read_scenarios(
    scenarios: Any, arms: Sequence[sympy.Symbol], parameters: object
) -> tuple[list[str], list[Formula], dict[str, Any]]:
    """Return each scenario's text, its formula, and the parameters as a problem file has them."""
    names = {symbol.name: symbol for symbol in arms}
    constants = _read_parameters(parameters, names)
    names |= constants.exact
    if isinstance(scenarios, sympy.MatrixBase):
        scenarios = scenarios.flat()
    is_single = isinstance(scenarios, str) or not isinstance(scenarios, Iterable)
    texts, formulas = [], []
    for index, scenario in enumerate([scenarios] if is_single else scenarios, 1):
        texts.append(_format_value(f"Scenario {index}", scenario, names))
        formulas.append(_parse_named(f"Scenario {index}", texts[-1], names))
    if not texts:
        raise ProblemError("scenarios is empty.")
    return texts, formulas, constants.written


def _read_parameters(parameters: object, arm_names: Collection[str]) -> Parameters:
    if not isinstance(parameters, Mapping):
        raise ProblemError("parameters must map each name to a number.")
    values: dict[str, object] = {}
    for key, value in parameters.items():
        if (name := str(key)) in arm_names:
            raise ProblemError(f"{name} is an arm's weight, so it cannot be a parameter.")
        is_number = type(value) in (int, float)
        values[name] = value if is_number else _format_value(f"The parameter {name}", value, values)
    return Parameters(values)


def _parse_named(subject: str, text: str, names: Mapping[str, sympy.Expr]) -> Formula:
    try:
        return parse_formula(text, names)
    except ProblemError as error:
        message = str(error)
        raise ProblemError(f"{subject}: {message[0].lower()}{message[1:]}") from None


def _format_value(subject: str, value: Any, names: Collection[str]) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, sympy.MatrixBase) and value.shape == (1, 1):
        value = value[0]
    if isinstance(value, sympy.Expr):
        if "pi" in names and value.has(sympy.pi):
            raise ProblemError(f"{subject} has the constant pi, so no parameter may be named pi.")
        for function, rewrite in REWRITES.items():
            value = value.replace(function, rewrite)
        return _FormulaPrinter().doprint(value)
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ProblemError(f"{subject} must be a formula or a number, not {type(value).__name__}.")
    return str(value) if isinstance(value, Rational) else repr(validate_float(subject, value))


class _FormulaPrinter(StrPrinter):
    def _print_Float(self, value: sympy.Float) -> str:
        return repr(float(value))

    def _print_Exp1(self, value: sympy.Expr) -> str:
        return "exp(1)"

    def _print_ImaginaryUnit(self, value: sympy.Expr) -> str:
        return "sqrt(-1)"

    def _print_Dummy(self, symbol: sympy.Dummy) -> str:
        return str(symbol.name)
