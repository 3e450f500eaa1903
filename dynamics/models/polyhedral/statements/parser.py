"""Parse a statement by recursive descent. Nothing is evaluated as code, and numbers are exact.

    disjunction = conjunction {"or" conjunction}
    conjunction = negation {"and" negation}
    negation    = "not" negation | sum {("<" | "<=" | ">" | ">=" | "==") sum}
    sum         = product {("+" | "-") product}
    product     = signed {("*" | "/") signed}
    signed      = ("+" | "-") signed | atom [("^" | "**") signed]
    atom        = number | name [".." name] | name "(" arguments ")" | "[" arguments "]"
                | "(" disjunction ")"

A power, or a function such as `sqrt`, may contain only constants, and goes to the formula parser.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

from dynamics.errors import ProblemError
from dynamics.formulas.tokens import Token, TokenReader, format_hint
from dynamics.models.polyhedral.statements.claims import AnswerSet
from dynamics.models.polyhedral.statements.logic import (
    Junction,
    PiecewiseLinear,
    Relation,
    Statement,
    add_expressions,
    create_constant,
    create_variable,
    negate_statement,
    require_all,
    require_order,
    scale_expression,
)
from dynamics.models.polyhedral.statements.short_forms import FUNCTIONS, Operand
from dynamics.models.polyhedral.statements.space import IRRATIONAL_DIGITS, InstanceSpace
from dynamics.problems.parameters import NUMERAL, Parameters

MAX_STATEMENT_LENGTH = 200_000
MAX_LISTED_VALUES = 100_000
MAX_LABEL_LENGTH = 60
MAX_NUMBER_BITS = 4096
MAX_MAGNITUDE = 10**100
COMPARISON_SIGNS = ("<", "<=", "≤", ">", ">=", "≥", "==")

Parsed: TypeAlias = PiecewiseLinear | list[Operand] | Statement | AnswerSet
KINDS = {
    PiecewiseLinear: "an expression",
    list: "a list",
    Relation: "a statement",
    Junction: "a statement",
    AnswerSet: "a set of answers",
}


class Vocabulary:
    """The names that statements may use. `arm_labels` name the means in the labels of answers."""

    def __init__(
        self, space: InstanceSpace, parameters: Parameters, arm_labels: Sequence[str]
    ) -> None:
        self.space, self.parameters, self.listed_count = space, parameters, 0
        visible_names = space.names[: space.groups["m"].stop]
        self.indices = {name: index for index, name in enumerate(visible_names)}
        self.labels = list(visible_names)
        for variable, label in zip(space.groups.get("m_1", space.groups["m"]), arm_labels):
            self.labels[variable] = label
        if clashes := [name for name in parameters.written if name in self.indices]:
            raise ProblemError(f"The parameter {clashes[0]} has the name of a variable: rename it.")

    def evaluate_constant(self, text: str) -> Fraction:
        """Return the value of a numeral, or of a formula in the parameters."""
        if NUMERAL.fullmatch(text):
            return Fraction(text.strip()) if float(text) else Fraction(0)
        source = self.parameters.evaluate("A constant", text).source
        self.space.is_exact &= bool(source.is_Rational)
        return Fraction(str(source if source.is_Rational else source.evalf(IRRATIONAL_DIGITS)))


def parse_statement(text: str, vocabulary: Vocabulary) -> Statement:
    """Parse one entry of `structure`."""
    parser = _StatementParser(text, vocabulary)
    return parser.convert_value(parser.tokens_left[-1], parser.parse_text(), "statement")


def parse_answer(text: str, vocabulary: Vocabulary) -> Statement | AnswerSet:
    """Parse one entry of `answers`, which may stand for several answers."""
    parser = _StatementParser(text, vocabulary)
    first, value = parser.tokens_left[-1], parser.parse_text()
    return (
        value if isinstance(value, AnswerSet) else parser.convert_value(first, value, "statement")
    )


def shorten_label(text: str) -> str:
    """Return `text` on one line, cut to `MAX_LABEL_LENGTH` characters."""
    text = " ".join(text.split())
    return text if len(text) <= MAX_LABEL_LENGTH else text[: MAX_LABEL_LENGTH - 1] + "…"


class _StatementParser(TokenReader):
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        if len(text) > MAX_STATEMENT_LENGTH:
            raise ProblemError(
                f"A statement may have {MAX_STATEMENT_LENGTH:,} characters, "
                f"but this one has {len(text):,}."
            )
        super().__init__(text)
        self.vocabulary = vocabulary

    def parse_text(self) -> Parsed:
        value = self.parse_disjunction()
        self.expect_token("", "an operator such as <=, 'and' or 'or'")
        return value

    def parse_disjunction(self) -> Parsed:
        return self.parse_junction("or", lambda: self.parse_junction("and", self.parse_negation))

    def parse_junction(self, word: str, parse_part: Callable[[], Parsed]) -> Parsed:
        parts = [(self.tokens_left[-1], parse_part())]
        while self.accept_token(word, word.upper()):
            parts.append((self.tokens_left[-1], parse_part()))
        if len(parts) == 1:
            return parts[0][1]
        return Junction(word == "and", [self.convert_value(*part, "statement") for part in parts])

    def parse_negation(self) -> Parsed:
        if not self.accept_token("not", "NOT"):
            return self.parse_comparison()
        with self.limit_depth():
            return negate_statement(
                self.convert_value(self.tokens_left[-1], self.parse_negation(), "statement")
            )

    def parse_comparison(self) -> Parsed:
        first, left = self.tokens_left[-1], self.parse_sum()
        relations: list[Relation] = []
        while sign := self.accept_token(*COMPARISON_SIGNS):
            pair = [self.convert_value(first, left), left := self.parse_operand(self.parse_sum)]
            is_strict = sign.text in ("<", ">")
            for step in {"<": [1], "≤": [1], "=": [1, -1]}.get(sign.text[0], [-1]):
                relations.append(
                    self.apply_operation(sign, require_order, *pair[::step], is_strict)
                )
        if len(relations) <= 1:
            return relations[0] if relations else left
        is_affine = not any(relation.expression.extrema for relation in relations)
        return require_all(relations, shorten_label(self.get_source(first)) * is_affine)

    def parse_sum(self) -> Parsed:
        first, value = self.tokens_left[-1], self.parse_product()
        terms = []
        while sign := self.accept_token("+", "-"):
            term = self.parse_operand(self.parse_product)
            terms.append(term if sign.text == "+" else scale_expression(term, -1))
        if not terms:
            return value
        return self.apply_operation(
            first, add_expressions, self.convert_value(first, value), *terms
        )

    def parse_product(self) -> Parsed:
        first, value = self.tokens_left[-1], self.parse_signed()
        while sign := self.accept_token("*", "/"):
            left, right = self.convert_value(first, value), self.parse_operand(self.parse_signed)
            if sign.text == "*" and left.is_constant:
                left, right = right, left
            if not right.is_constant:
                cause = "a product of variables" if sign.text == "*" else "a division by a variable"
                self.raise_error(sign, "Not piecewise linear", f"this is {cause}")
            if sign.text == "/" and not right.constant:
                self.raise_error(sign, "Division by zero")
            factor = right.constant if sign.text == "*" else 1 / right.constant
            value = self.apply_operation(sign, scale_expression, left, factor)
        return value

    def parse_signed(self) -> Parsed:
        with self.limit_depth():
            if sign := self.accept_token("+", "-"):
                operand = self.parse_operand(self.parse_signed)
                return operand if sign.text == "+" else scale_expression(operand, -1)
            first, value = self.tokens_left[-1], self.parse_atom()
            if not self.accept_token("^", "**"):
                return value
            operands = [self.convert_value(first, value), self.parse_operand(self.parse_signed)]
            return self.evaluate_nonlinear(first, operands, "a power")

    def parse_atom(self) -> Parsed:
        token = self.tokens_left[-1]
        if token.kind == "number":
            value = self.read_number(self.tokens_left.pop())
            return self.apply_operation(token, create_constant, value)
        if token.kind == "name":
            self.tokens_left.pop()
            if self.accept_token("("):
                return self.parse_call(token)
            return (
                self.parse_range(token)
                if self.accept_token("..", "...")
                else self.resolve_name(token)
            )
        if self.accept_token("["):
            return self.join_arguments(self.parse_arguments("]"))
        self.expect_token("(", "a number, a name or '('")
        inner = self.parse_disjunction()
        self.expect_token(")", "an operator or ')'")
        return inner

    def parse_operand(self, parse: Callable[[], Parsed]) -> PiecewiseLinear:
        return self.convert_value(self.tokens_left[-1], parse())

    def parse_range(self, first: Token) -> list[Operand]:
        names, indices = self.vocabulary.space.groups.values(), self.vocabulary.indices
        start, stop = (indices.get(t.text.lower(), -1) for t in (first, self.tokens_left[-1]))
        # The shortest group is the row or the column of a table, if both ends are in one.
        groups = [group for group in names if start in group and stop in group]
        if not groups or start > stop:
            self.raise_error(first, "Invalid range", "write two variables in order, as in m1..m3")
        self.tokens_left.pop()
        return self.list_variables(first, [k for k in min(groups, key=len) if start <= k <= stop])

    def list_variables(self, token: Token, variables: Sequence[int]) -> list[Operand]:
        self.vocabulary.listed_count += len(variables)
        if self.vocabulary.listed_count > MAX_LISTED_VALUES:
            self.raise_error(token, f"Lists pass the limit of {MAX_LISTED_VALUES:,} values in all")
        return [Operand(create_variable(k), self.vocabulary.labels[k]) for k in variables]

    def resolve_name(self, token: Token) -> Parsed:
        vocabulary, name = self.vocabulary, token.text.lower().replace("θ", "theta")
        written, groups = vocabulary.parameters.written, vocabulary.space.groups
        if token.text not in written:
            if name in vocabulary.indices:
                return create_variable(vocabulary.indices[name])
            if name in groups:
                return self.list_variables(token, groups[name])
        matches = [key for key in written if key.casefold() == name.casefold()]
        if token.text in written or len(matches) == 1:
            text = str(written[token.text if token.text in written else matches[0]])
        elif name == "pi":
            text = name
        else:
            names = vocabulary.space.names
            spans = [groups[key] for key in ("m", "theta") if key in groups]
            hint = " and ".join(f"{names[span[0]]} to {names[span[-1]]}" for span in spans)
            hint += f", and for a parameter {format_hint(name, written)}" if written else ""
            self.raise_error(token, f"Unknown name {token.text!r:.40}", f"the variables are {hint}")
        return self.apply_operation(token, create_constant, vocabulary.evaluate_constant(text))

    def parse_arguments(self, closing: str) -> list[tuple[Token, Parsed, str]]:
        arguments: list[tuple[Token, Parsed, str]] = []
        while not arguments or self.accept_token(","):
            first = self.tokens_left[-1]
            arguments.append((first, self.parse_disjunction(), self.get_source(first)))
        self.expect_token(closing, f"an operator, ',' or {closing!r}")
        return arguments

    def join_arguments(self, arguments: list[tuple[Token, Parsed, str]]) -> list[Operand]:
        operands = []
        for token, value, source in arguments:
            if isinstance(value, list):
                operands += value
            else:
                index = self.vocabulary.indices.get(source)
                label = shorten_label(source) if index is None else self.vocabulary.labels[index]
                operands.append(Operand(self.convert_value(token, value), label))
        return operands

    def parse_call(self, token: Token) -> Parsed:
        name, arguments = token.text.lower(), self.parse_arguments(")")
        if name not in FUNCTIONS:
            from dynamics.formulas import functions  # This imports sympy, which is slow.

            if name not in functions.FUNCTIONS:
                is_value = (
                    name in self.vocabulary.indices
                    or token.text in self.vocabulary.parameters.written
                )
                hint = "a product needs '*'" if is_value else format_hint(name, FUNCTIONS)
                self.raise_error(token, f"Unknown function {token.text!r:.40}", hint)
            operands = [operand.expression for operand in self.join_arguments(arguments)]
            return self.evaluate_nonlinear(token, operands, name)
        build, kinds, example = FUNCTIONS[name]
        if kinds == ("...",):
            return self.apply_operation(token, build, self.join_arguments(arguments))
        if not len(kinds) - kinds.count("list?") <= len(arguments) <= len(kinds):
            self.raise_error(token, f"Wrong number of arguments for {name}", f"write {example}")
        values = [
            self.join_arguments([argument])
            if kind.startswith("list")
            else self.convert_value(*argument[:2], kind)
            for kind, argument in zip(kinds, arguments)
        ]
        return self.apply_operation(token, build, *values)

    def evaluate_nonlinear(
        self, first: Token, operands: list[PiecewiseLinear], operation: str
    ) -> PiecewiseLinear:
        if not all(operand.is_constant for operand in operands):
            self.raise_error(first, "Not piecewise linear", f"{operation} may hold only constants")
        try:
            value = self.vocabulary.evaluate_constant(self.get_source(first))
        except ProblemError:
            self.raise_error(first, "A constant that is not a finite real number")
        return self.apply_operation(first, create_constant, value)

    def get_source(self, first: Token) -> str:
        """Return the text from `first` to the last token that was consumed."""
        return self.text[first.position : self.tokens_left[-1].position].strip()

    def convert_value(self, token: Token, value: Parsed, kind: str = "expression") -> Any:
        """Return `value`, which starts at `token`, if it is of this `kind`."""
        if not (actual := KINDS[type(value)]).endswith(kind):
            expected = "an expression" if kind == "expression" else "a comparison such as m1 > 0"
            self.raise_error(token, f"Expected {expected} but found {actual}")
        return value

    def apply_operation(self, token: Token, operation: Callable[..., Any], *arguments: Any) -> Any:
        try:
            result = operation(*arguments)
        except ProblemError as error:
            self.raise_error(token, str(error))
        if isinstance(result, PiecewiseLinear):
            factors = (extremum.factor for extremum in result.extrema)
            for number in (result.constant, *result.terms.values(), *factors):
                numerator, denominator = abs(number.numerator), number.denominator
                if numerator > MAX_MAGNITUDE * denominator:
                    self.raise_error(token, f"A number larger than {MAX_MAGNITUDE:.0e}")
                if denominator.bit_length() > MAX_NUMBER_BITS:
                    self.raise_error(token, f"A fraction of more than {MAX_NUMBER_BITS} bits")
        return result
