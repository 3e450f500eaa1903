"""The parser of formulas and statements, and their evaluation."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fractions import Fraction
from math import prod
from typing import Any

from verification.certificates.checker.arithmetic import (
    HALF,
    ONE,
    PI,
    Number,
    apply_function,
    compute_max,
    compute_power,
    get_slope,
    get_value,
)
from verification.certificates.checker.inputs import (
    require,
)

Node = Any  # A Fraction, a name, or a tuple (operator, *arguments).

OPERATORS: dict[str, Any] = {
    "+": lambda *terms: sum(terms),
    "*": lambda *factors: prod(factors),
    "/": lambda u: ONE / u,
    "^": compute_power,
    "max": lambda *values: compute_max([*values]),
    "min": lambda *values: compute_max([value * -1 for value in values]) * -1,
    "abs": lambda u: compute_max([u, u * -1]),
    "exp": lambda u: apply_function("exp", u),
    "log": lambda u: apply_function("log", u),
    "erf": lambda u: apply_function("erf", u),
    "pi": lambda: PI,
    "d": get_slope,
    "initial": get_value,
}
COMPARISONS = ("<", "<=", ">", ">=")
TOKEN = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?|[^\W\d]\w*|\*\*|[<>]=|\S"
SPELLINGS = {"−": "-", "≤": "<=", "≥": ">=", "**": "^"}


def create_node(operator: str, *arguments: Node) -> Node:
    """Return the application of `operator`, or its value if that is rational."""
    if operator in OPERATORS and all(isinstance(argument, Fraction) for argument in arguments):
        value = OPERATORS[operator](*arguments)
        return value if isinstance(value, Fraction) else (operator, *arguments)
    is_redundant = operator in ("+", "*", "and", "or") and len(arguments) == 1
    return arguments[0] if is_redundant else (operator, *arguments)


def parse_text(text: str, names: dict[str, Node], functions: tuple[str, ...] = ()) -> Node:
    """Parse a formula or a statement in `names`, with `functions` besides the usual ones."""
    tokens = ["", *(SPELLINGS.get(token, token) for token in reversed(re.findall(TOKEN, text)))]
    functions += ("sqrt", "exp", "log", "erf", "abs", "min", "max")

    def accept_token(*texts: str) -> str | None:
        return tokens.pop() if tokens[-1].lower() in texts else None

    def parse_level(level: int = 0) -> Node:
        if level == 2:
            return ("not", parse_level(2)) if accept_token("not") else parse_comparison()
        if level == 5:
            return parse_signed()
        operators = {0: ("or",), 1: ("and",), 3: ("+", "-"), 4: ("*", "/")}[level]
        parts = [parse_level(level + 1)]
        while operator := accept_token(*operators):
            part = parse_level(level + 1)
            inverses: dict[str, tuple] = {"-": ("*", -ONE), "/": ("/",)}
            parts.append(create_node(*inverses[operator], part) if operator in inverses else part)
        return create_node(operators[0], *parts)

    def parse_comparison() -> Node:
        left, links = parse_level(3), []
        while operator := accept_token(*COMPARISONS):
            links.append((operator, left, left := parse_level(3)))
        return create_node("and", *links) if links else left

    def parse_signed() -> Node:
        if sign := accept_token("+", "-"):
            return create_node("*", -ONE, parse_signed()) if sign == "-" else parse_signed()
        base = parse_atom(tokens.pop())
        return create_node("^", base, parse_signed()) if accept_token("^") else base

    def parse_atom(token: str) -> Node:
        if re.match(r"\.?[0-9]", token):
            return Fraction(token)
        if token != "(" and not (token.lower() in functions and accept_token("(")):
            matches = (
                [token] if token in names else [n for n in names if n.lower() == token.lower()]
            )
            require(len(matches) == 1, f"unexpected {token!a} in {text!a:.60}")
            return names[matches[0]]
        name, arguments = token.lower(), [parse_level()]
        while name in ("min", "max") and accept_token(","):
            arguments.append(parse_level())
        require(accept_token(")"), f"expected ')' in {text!a:.60}")
        if name == "sqrt":
            return create_node("^", arguments[0], HALF)
        return arguments[0] if name == "(" else create_node(name, *arguments)

    node = parse_level()
    require(tokens == [""], f"expected an operator in {text!a:.60}")
    return node


def evaluate_node(node: Node, values: dict[str, Number]) -> Number:
    """Evaluate an arithmetic expression."""
    if isinstance(node, tuple):
        return OPERATORS[node[0]](*(evaluate_node(part, values) for part in node[1:]))
    return values[node] if isinstance(node, str) else node


def list_symbols(node: Node) -> set[str]:
    """Return the names and the operators in `node`."""
    if isinstance(node, tuple):
        return set().union(*map(list_symbols, node))
    return {node} if isinstance(node, str) else set()


def name_entries(prefix: str, values: Iterable[Number]) -> dict[str, Number]:
    """Return `values` under names such as p1, p2, ..."""
    return {f"{prefix}{index}": value for index, value in enumerate(values, 1)}


def read_names(problem: dict, variables: Iterable[str]) -> dict[str, Node]:
    """Return the meaning of each name: pi, the parameters and `variables`."""
    names: dict[str, Node] = {"pi": ("pi",)}
    for name, value in problem.get("parameters", {}).items():
        names[name] = parse_text(str(value), names)
    require(not names.keys() & set(variables), "a parameter has the name of a variable")
    return names | {name: name for name in variables}
