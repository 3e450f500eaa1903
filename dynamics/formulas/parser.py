"""Parse text into a sympy expression by recursive descent. Nothing is evaluated as code.

    sum     = product {("+" | "-") product}
    product = signed {("*" | "/") signed}
    signed  = ("+" | "-") signed | atom [("^" | "**") signed]
    atom    = number | name | function "(" sum {"," sum} ")" | "(" sum ")"

Python's own parser would reserve `lambda`, bind `^` too loosely and round decimals.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import sympy

from dynamics.errors import ProblemError
from dynamics.formulas.call_limit import CallLimitExceeded, limit_calls
from dynamics.formulas.domain import Condition, find_lost_conditions, get_base_signs
from dynamics.formulas.functions import FUNCTIONS, SMOOTH_FUNCTIONS
from dynamics.formulas.operations import build_power, build_product, validate_constants
from dynamics.formulas.precision import PRECISION_LOCK
from dynamics.formulas.tokens import Token, TokenReader, format_hint

MAX_LENGTH = 20_000
_DOMAINS = {head.__name__: function.domain for head, function in SMOOTH_FUNCTIONS.items()}
_BASE_CALL_LIMIT, _CALLS_PER_CHARACTER = 1_000_000, 200


class Formula(NamedTuple):
    """A parsed expression, with the conditions on its domain that simplification removed."""

    expression: sympy.Expr
    conditions: tuple[Condition, ...]
    """The conditions on the domain that the text has, and that `expression` has lost."""


def parse_expression(text: str, symbols: Mapping[str, sympy.Expr]) -> sympy.Expr:
    """Parse `text`, replacing each name by its entry of `symbols`, or raise `ProblemError`."""
    return parse_formula(text, symbols).expression


def parse_formula(text: str, symbols: Mapping[str, sympy.Expr]) -> Formula:
    """Parse `text` as `parse_expression` does, and also return its domain conditions."""
    parser = FormulaParser(text, symbols)
    with parser.read_to_end():
        expression = parser.parse_sum()
        return Formula(expression, find_lost_conditions(parser.conditions, expression))


class FormulaParser(TokenReader):
    """The parser of formulas, which other languages extend."""

    def __init__(self, text: str, symbols: Mapping[str, sympy.Expr]) -> None:
        if len(text) > MAX_LENGTH:
            raise ProblemError(
                f"A formula may have {MAX_LENGTH:,} characters, but this one has {len(text):,}."
            )
        super().__init__(text)
        self.symbols = symbols
        self.conditions: list[Condition] = []

    @contextmanager
    def read_to_end(self) -> Iterator[None]:
        """Limit the algebra of a block that parses, and require it to consume the whole text."""
        max_calls = _BASE_CALL_LIMIT + _CALLS_PER_CHARACTER * len(self.text)
        try:
            with PRECISION_LOCK, limit_calls(max_calls):
                yield
        except CallLimitExceeded:
            self.raise_error(
                self.tokens_left[-1], "Too complex for exact algebra", "try function_game"
            )
        self.expect_token("", "an operator")

    def parse_sum(self) -> sympy.Expr:
        """Parse terms joined by + and -."""
        first, terms = self.tokens_left[-1], [self.parse_product()]
        while sign := self.accept_token("+", "-"):
            terms.append(self.parse_product() if sign.text == "+" else -self.parse_product())
        return self.apply_operation(first, sympy.Add, *terms) if terms[1:] else terms[0]

    def parse_product(self) -> sympy.Expr:
        """Parse factors joined by * and /."""
        first, factors = self.tokens_left[-1], [self.parse_signed()]
        while sign := self.accept_token("*", "/"):
            factor = self.parse_signed()
            factors.append(factor if sign.text == "*" else self.build_power(sign, factor, -1))
        return self.apply_operation(first, build_product, *factors) if factors[1:] else factors[0]

    def parse_signed(self) -> sympy.Expr:
        """Parse a power with optional signs."""
        with self.limit_depth():
            if sign := self.accept_token("+", "-"):
                return self.parse_signed() if sign.text == "+" else -self.parse_signed()
            value = self.parse_atom()
            if sign := self.accept_token("^", "**"):
                value = self.build_power(sign, value, self.parse_signed())
            return value

    def parse_atom(self) -> sympy.Expr:
        """Parse a number, a name, a call or a sum in parentheses."""
        token = self.tokens_left[-1]
        if token.kind == "number":
            return self.parse_number(self.tokens_left.pop())
        if token.kind == "name":
            self.tokens_left.pop()
            return self.parse_call(token) if self.accept_token("(") else self.resolve_name(token)
        self.expect_token("(", "a number, a name or '('")
        value = self.parse_sum()
        self.expect_token(")", "an operator or ')'")
        return value

    def parse_number(self, token: Token) -> sympy.Expr:
        """Return the exact value of `token`."""
        return self.apply_operation(token, sympy.Rational, self.read_number(token))

    def resolve_name(self, token: Token) -> sympy.Expr:
        """Return the symbol that `token` names, ignoring case if that is unambiguous."""
        if token.text in self.symbols:
            return self.symbols[token.text]
        names = {"pi": sympy.pi, **self.symbols}
        matches = [name for name in names if name.casefold() == token.text.casefold()]
        if not matches and token.text in FUNCTIONS:
            self.raise_error(self.tokens_left[-1], f"Expected '(' after {token.text}")
        if len(matches) != 1:
            self.raise_error(
                token, f"Unknown name {token.text!r:.40}", format_hint(token.text, self.symbols)
            )
        return names[matches[0]]

    def parse_call(self, token: Token) -> sympy.Expr:
        """Parse the arguments of the function `token`, after its opening parenthesis."""
        name = token.text.lower()
        if name not in FUNCTIONS:
            hint = (
                "a product needs '*'"
                if token.text in self.symbols
                else format_hint(name, FUNCTIONS)
            )
            self.raise_error(token, f"Unknown function {token.text!r:.40}", hint)
        arguments = [self.parse_sum()]
        while self.accept_token(","):
            arguments.append(self.parse_sum())
        self.expect_token(")", "an operator, ',' or ')'")
        is_variadic = name in ("min", "max")
        if is_variadic != (len(arguments) > 1):
            expected = "two or more arguments" if is_variadic else "one argument"
            self.raise_error(token, f"Expected {expected} for {name}")
        if name == "sqrt":
            return self.build_power(token, arguments[0], sympy.S.Half)
        if name in _DOMAINS:
            self.conditions.append(Condition(arguments[0], _DOMAINS[name]))
        return self.apply_operation(token, FUNCTIONS[name], *arguments)

    def build_power(self, token: Token, base: sympy.Expr, exponent: sympy.Expr | int) -> sympy.Expr:
        """Return the power, and record the condition on its base."""
        value = self.apply_operation(token, build_power, base, exponent)
        self.conditions.append(Condition(base, get_base_signs(sympy.S(exponent))))
        return value

    def apply_operation(
        self, token: Token, operation: Callable[..., Any], *arguments: Any
    ) -> sympy.Expr:
        """Return `operation(*arguments)`, and report its errors at `token`."""
        try:
            return validate_constants(operation(*arguments))
        except ProblemError as error:
            self.raise_error(token, str(error).rstrip("."))
