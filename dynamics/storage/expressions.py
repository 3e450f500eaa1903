"""Encoding sympy expressions as trees, [head, *arguments], since sympy's parser uses eval."""

from typing import Any

import sympy
from sympy.functions.elementary.piecewise import ExprCondPair

from dynamics.errors import ProblemError
from dynamics.formulas.functions import SMOOTH_FUNCTIONS

_CONSTANTS = {
    type(constant).__name__: constant
    for name in ("pi", "E", "I", "oo", "zoo", "nan", "true", "false", "GoldenRatio")
    for constant in [getattr(sympy, name)]
} | {"NegativeInfinity": -sympy.oo}
_UNEVALUATED = {
    name: getattr(sympy, name)
    for names in (
        "Add Mul Pow erfc Abs sign re im Min Max LambertW",
        "sin cos tan cot asin acos atan sinh cosh tanh",
        "Equality Unequality StrictLessThan LessThan StrictGreaterThan GreaterThan",
        "And Or Not Piecewise",
    )
    for name in names.split()
} | {head.__name__: head for head in SMOOTH_FUNCTIONS}
_CONTAINERS = {"Tuple": sympy.Tuple, "ExprCondPair": ExprCondPair, "ComplexRootOf": sympy.CRootOf}


def encode_expression(node: Any) -> list[Any]:
    """Return the tree of a sympy expression or matrix."""
    head = type(node).__name__
    if isinstance(node, sympy.MatrixBase):
        return ["Matrix", node.rows, node.cols, *map(encode_expression, node)]
    if isinstance(node, sympy.Rational):
        # In hexadecimal, which Python converts at any length.
        return ["Rational", hex(node.p), hex(node.q)]
    if isinstance(node, sympy.Float):
        return ["Float", encode_expression(sympy.Rational(node)), node._prec]
    if isinstance(node, sympy.Symbol):
        return ["Symbol", node.name, node._assumptions_orig]
    if head in _CONSTANTS or head in _UNEVALUATED or head in _CONTAINERS:
        return [head, *map(encode_expression, node.args)]
    raise ProblemError(f"An expression with {head} in it cannot be saved.")


def decode_expression(tree: list[Any]) -> Any:
    """Return the expression of `tree`, without evaluating it. An unknown head raises KeyError."""
    head, *parts = tree
    match head:
        case "Matrix":
            return sympy.Matrix(int(parts[0]), int(parts[1]), [*map(decode_expression, parts[2:])])
        case "Rational":
            return sympy.Rational(int(parts[0], 16), int(parts[1], 16))
        case "Float":
            return sympy.Float(decode_expression(parts[0]), precision=int(parts[1]))
        case "Symbol":
            return sympy.Symbol(str(parts[0]), **parts[1])
    if head in _CONSTANTS:
        return _CONSTANTS[head]
    arguments = [decode_expression(part) for part in parts]
    if head in _CONTAINERS:
        return _CONTAINERS[head](*arguments)
    return _UNEVALUATED[head](*arguments, evaluate=False)
