"""Conversion of equations with logarithms and exponentials to polynomial ones, where possible."""

import math
from collections.abc import Sequence
from itertools import combinations

import sympy

from dynamics.formulas.balls import BallEvaluator, may_vanish
from verification.exact.primitives import NoClosedFormError
from verification.exact.simplification import has_symbolic_power

TRANSCENDENTAL = "the optimality conditions are transcendental equations"


def convert_to_algebraic(
    equations: Sequence[sympy.Expr], unknowns: set[sympy.Symbol], approximation: BallEvaluator
) -> list[sympy.Expr]:
    """Return equations that imply `equations`, and determine every unknown algebraically."""
    # pᵃ⁻¹ must be seen to be pᵃ/p.
    equations = [sympy.expand_power_exp(e) if has_symbolic_power(e) else e for e in equations]
    if not sympy.Tuple(*equations).atoms(sympy.Function):
        return equations
    rewritten = [e.replace(sympy.log, lambda a: _split_log(a, approximation)) for e in equations]
    rewritten = _merge_equal_functions(rewritten, unknowns, approximation)
    rewritten = [_invert_functions(equation, unknowns) for equation in rewritten]
    arguments = sympy.Tuple(*_list_functions(rewritten, unknowns)).free_symbols & unknowns
    algebraic = [
        e for e in rewritten if e.free_symbols & arguments and not _list_functions([e], unknowns)
    ]
    if len(algebraic) < len(arguments):
        raise NoClosedFormError(TRANSCENDENTAL)
    return rewritten


def _split_log(argument: sympy.Expr, approximation: BallEvaluator) -> sympy.Expr:
    """Return a sum of logarithms of primes and irreducible factors, which are independent."""
    powers = sympy.factor(argument).as_powers_dict().items()
    logarithms = (n * sympy.log(-base if approximation[base] < 0 else base) for base, n in powers)
    return sympy.expand_log(sympy.Add(*logarithms), factor=True)


def _list_functions(
    equations: Sequence[sympy.Expr], unknowns: set[sympy.Symbol]
) -> list[sympy.Expr]:
    functions = sympy.Tuple(*equations).atoms(sympy.Function)
    return list(sympy.ordered(f for f in functions if f.free_symbols & unknowns))


def _merge_equal_functions(
    equations: list[sympy.Expr], unknowns: set[sympy.Symbol], approximation: BallEvaluator
) -> list[sympy.Expr]:
    """Where f(a) and f(b) agree at the solution, require a = b and write f(a) for both."""
    merged: dict[sympy.Expr, sympy.Expr] = {}
    for first, second in combinations(_list_functions(equations, unknowns), 2):
        if first.func == second.func and may_vanish(approximation[first.args[0] - second.args[0]]):
            merged.setdefault(second, first)
    same_arguments = [first.args[0] - second.args[0] for second, first in merged.items()]
    return [equation.xreplace(merged) for equation in equations] + same_arguments


def _invert_functions(equation: sympy.Expr, unknowns: set[sympy.Symbol]) -> sympy.Expr:
    """Remove the functions of `unknowns` from `equation`, if one log or exp inverts them all."""
    dummies = {function: sympy.Dummy() for function in _list_functions([equation], unknowns)}
    linear = equation.xreplace(dummies)
    slopes = {f: sympy.cancel(linear.diff(dummy)) for f, dummy in dummies.items()}
    if not slopes or sympy.Tuple(*slopes.values()).has(*dummies.values()):
        return equation
    rest = linear.xreplace(dict.fromkeys(dummies.values(), sympy.S.Zero))
    unit = next((slope for slope in slopes.values() if slope != 0), None)
    if unit is None:
        return rest
    terms = {f: sympy.cancel(slope / unit) for f, slope in slopes.items() if slope != 0}
    constant = sympy.cancel(rest / unit).expand()
    if sympy.Tuple(constant, *terms.values()).free_symbols & unknowns:
        return equation
    if all(isinstance(f, sympy.log) and n.is_Rational for f, n in terms.items()):
        denominator = math.lcm(*(n.q for n in terms.values()))
        product = sympy.Mul(*(f.args[0] ** (denominator * n) for f, n in terms.items()))
        return product - sympy.exp(-denominator * constant)
    exponents = [(f.args[0], n) for f, n in terms.items() if isinstance(f, sympy.exp)]
    exponents += [(0, constant)] * (constant != 0)
    if len(exponents) == len(terms) + (constant != 0) == 2:
        (first, _), (second, factor) = exponents
        return first - second - sympy.log(-factor)
    return equation
