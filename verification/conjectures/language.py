"""The language of conjectures, which extends that of formulas.

    conjecture = sum relation sum {relation sum}
    relation   = "<=" | ">=" | "<" | ">"

A sum may also call d(sum) and initial(sum). Both are expanded while parsing, so that the result is
an expression in `Variable`s.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import sympy

from dynamics.errors import ProblemError
from dynamics.formulas.domain import Condition, find_lost_conditions
from dynamics.formulas.parser import FormulaParser
from dynamics.formulas.tokens import Token
from dynamics.games.game import Game

SCALAR_NAMES = ("V", "V_p", "V_mu", "gap", "F", "min_D", "F_star", "t")
ARM_VECTORS, SCENARIO_VECTORS = ("p", "g"), ("mu", "D")
_VECTORS = {name.lower(): name for name in ARM_VECTORS + SCENARIO_VECTORS}
_ENTRY = re.compile(r"\b(p|g|mu|d)([1-9][0-9]{0,8})\b", re.IGNORECASE)
_VARIABLE = re.compile(r"(initial )?(d )?(\D+)(\d*)")

Sign = sympy.Function("Sign")
"""The slope of abs, which is any number in [−1, 1] at 0."""


class Variable(NamedTuple):
    """The meaning of one symbol of a parsed conjecture."""

    name: str
    """One of `SCALAR_NAMES`, or the name of a vector."""
    entry: int | None
    """The 0-based index into that vector."""
    is_rate: bool
    is_initial: bool


class Inequality(NamedTuple):
    """The statement `smaller` ≤ `larger`, and the text of its two sides."""

    smaller: sympy.Expr
    larger: sympy.Expr
    is_strict: bool
    labels: tuple[str, str]


@dataclass(frozen=True, eq=False)
class Conjecture:
    """The conjunction of `inequalities`, which is defined only where `conditions` hold."""

    text: str
    inequalities: tuple[Inequality, ...]
    conditions: tuple[Condition, ...]
    variables: dict[sympy.Symbol, Variable]

    @cached_property
    def slacks(self) -> list[sympy.Expr]:
        """The larger side of each inequality minus its smaller side."""
        return [inequality.larger - inequality.smaller for inequality in self.inequalities]

    @cached_property
    def names(self) -> set[str]:
        """The names of the quantities that it uses."""
        return {variable.name for variable in self.variables.values()}

    @cached_property
    def rate_names(self) -> set[str]:
        """The names of the quantities whose time derivatives it uses."""
        return {variable.name for variable in self.variables.values() if variable.is_rate}

    @cached_property
    def is_autonomous(self) -> bool:
        """Whether it depends on the current state alone, and not on the time or the start."""
        return "t" not in self.names and not any(v.is_initial for v in self.variables.values())

    @cached_property
    def time_constants(self) -> list[float]:
        """The positive numbers in a conjecture that uses t, near which its truth may change."""
        numbers = sympy.Tuple(*self.slacks).atoms(sympy.Rational) if "t" in self.names else ()
        return sorted({abs(float(number)) for number in numbers if number})

    def find_missing_entry(self, game: Game) -> str | None:
        """Return the name of an entry, such as p5, that it uses and that `game` lacks."""
        for name, entry, _, _ in self.variables.values():
            size = game.n_arms if name in ARM_VECTORS else game.n_scenarios
            if entry is not None and entry >= size:
                return f"{name}{entry + 1}"
        return None

    def __reduce__(self) -> tuple[Callable[[str], "Conjecture"], tuple[str]]:
        return parse_conjecture, (self.text,)


@lru_cache(maxsize=32)
def parse_conjecture(text: str) -> Conjecture:
    """Parse `text`, or raise `ProblemError` with the position of the mistake."""
    entries = [_VECTORS[name.lower()] + number for name, number in _ENTRY.findall(text)]
    names = [*SCALAR_NAMES, "p1", "mu1", "D1", "g1", *entries]
    parser = _ConjectureParser(text, {name: sympy.Symbol(name) for name in names})
    with parser.read_to_end():
        inequalities, conditions = parser.parse_chain()
    expressions = [side for inequality in inequalities for side in inequality[:2]]
    symbols = sympy.Tuple(*expressions, *(condition[0] for condition in conditions)).free_symbols
    variables = {symbol: _read_variable(symbol) for symbol in sorted(symbols, key=str)}
    return Conjecture(text, inequalities, conditions, variables)


def differentiate_expression(
    expression: sympy.Expr, get_rate: Callable[[sympy.Symbol], sympy.Expr]
) -> sympy.Expr:
    """Return the derivative of `expression`, given that of each symbol, by the chain rule."""

    @cache
    def differentiate(node: sympy.Expr) -> sympy.Expr:
        if node.is_Symbol or node.is_number:
            return get_rate(node) if node.is_Symbol else sympy.S.Zero
        if isinstance(node, sympy.Piecewise):
            return sympy.Piecewise(*((differentiate(piece), when) for piece, when in node.args))
        arguments, rates = node.args, [differentiate(argument) for argument in node.args]
        if isinstance(node, (sympy.Max, sympy.Min)):  # max(u, v) = (u + v + |u − v|)/2.
            others = node.func(*arguments[1:], evaluate=False)
            sign = Sign(arguments[0] - others) * (1 if isinstance(node, sympy.Max) else -1)
            return (1 + sign) / 2 * rates[0] + (1 - sign) / 2 * differentiate(others)
        return sympy.Add(
            *(slope * rate for slope, rate in zip(_list_slopes(node), rates) if rate != 0)
        )

    return differentiate(expression)


def _list_slopes(node: sympy.Expr) -> Iterable[sympy.Expr]:
    arguments = node.args
    if node.is_Add:
        return [1] * len(arguments)
    if node.is_Mul:
        return [sympy.Mul(*arguments[:k], *arguments[k + 1 :]) for k in range(len(arguments))]
    if node.is_Pow:
        return [node.exp * node.base ** (node.exp - 1), node * sympy.log(node.base)]
    return [Sign(arguments[0]) if isinstance(node, sympy.Abs) else node.fdiff()]


def _read_variable(symbol: sympy.Symbol) -> Variable:
    initial, rate, name, number = _VARIABLE.findall(symbol.name)[0]
    return Variable(name, int(number) - 1 if number else None, bool(rate), bool(initial))


def _get_rate_symbol(symbol: sympy.Symbol) -> sympy.Expr:
    name, _, is_rate, is_initial = _read_variable(symbol)
    if is_initial or name in ("F_star", "t"):
        return sympy.Integer(int(name == "t"))
    if is_rate:
        raise ProblemError("A second derivative, which the flow does not have at its switches.")
    return sympy.Symbol(f"d {symbol.name}")


def _get_initial_symbol(symbol: sympy.Symbol) -> sympy.Expr:
    name, _, _, is_initial = _read_variable(symbol)
    if name == "t":
        return sympy.S.Zero
    return symbol if is_initial or name == "F_star" else sympy.Symbol(f"initial {symbol.name}")


def _substitute_initial(expression: sympy.Expr) -> sympy.Expr:
    return expression.xreplace({x: _get_initial_symbol(x) for x in expression.free_symbols})


class _ConjectureParser(FormulaParser):
    def parse_chain(self) -> tuple[tuple[Inequality, ...], tuple[Condition, ...]]:
        inequalities, (left, left_label) = [], self.parse_side()
        while relation := self.accept_token("<", ">", "<=", ">=", "≤", "≥"):
            is_strict = relation.text in ("<", ">") and not self.accept_token("=")
            right, right_label = self.parse_side()
            inequalities.append(
                Inequality(left, right, is_strict, (left_label, right_label))
                if relation.text in ("<", "<=", "≤")
                else Inequality(right, left, is_strict, (right_label, left_label))
            )
            left, left_label = right, right_label
        if not inequalities:
            self.expect_token("<=", "an operator, or one of <=, >=, < and >,")
        sides = sympy.Tuple(*(side for inequality in inequalities for side in inequality[:2]))
        return tuple(inequalities), tuple(find_lost_conditions(self.conditions, sides))

    def parse_side(self) -> tuple[sympy.Expr, str]:
        start = self.tokens_left[-1].position
        side = self.parse_sum()
        return side, " ".join(self.text[start : self.tokens_left[-1].position].split())

    def parse_call(self, token: Token) -> sympy.Expr:
        if token.text.lower() not in ("d", "initial") or token.text == "D":
            return super().parse_call(token)
        first_condition, argument = len(self.conditions), self.parse_sum()
        self.expect_token(")", "an operator or ')'")
        if token.text == "d":
            return self.apply_operation(token, differentiate_expression, argument, _get_rate_symbol)
        self.conditions[first_condition:] = [
            Condition(self.apply_operation(token, _substitute_initial, expression), signs)
            for expression, signs in self.conditions[first_condition:]
        ]
        return self.apply_operation(token, _substitute_initial, argument)
