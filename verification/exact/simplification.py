"""Simplification of exact answers."""

from collections.abc import Iterable
from contextlib import suppress

import sympy

from dynamics.formulas.balls import BallEvaluator, may_vanish
from dynamics.formulas.call_limit import CallLimitExceeded, limit_calls

_MAX_SIMPLIFICATION_CALLS = 1_000_000
_MAX_SIMPLE_OPERATIONS = 5


def simplify_expression(expression: sympy.Expr) -> sympy.Expr:
    """Return the shortest of a few equivalent forms."""
    if expression.has(sympy.CRootOf):
        return expression
    forms = [sympy.factor(expression), expression]
    if expression.has(sympy.log):
        inner = expression.replace(
            sympy.log, lambda argument: sympy.log(simplify_expression(argument))
        )
        forms += [inner, sympy.factor(sympy.expand_log(inner, factor=True))]
    if not expression.is_number:
        constant, rest = forms[0].as_independent(*expression.free_symbols, as_Add=False)
        forms.append(simplify_expression(constant) * rest)
    # With symbols, a rationalised denominator would have zeros that the answer need not avoid.
    if expression.is_number and _has_square_root(expression):
        rationalised = sympy.radsimp(forms[0])
        forms[:0] = [rationalised.expand(), sympy.factor(rationalised)]
    return min(forms, key=lambda form: sympy.count_ops(form) + _penalize_nested_fractions(form))


def _penalize_nested_fractions(form: sympy.Expr) -> int:
    """Return a penalty for the fractions inside denominators."""
    denominators = [power.base for power in form.atoms(sympy.Pow) if power.exp.is_negative]
    return 3 * sum(
        sympy.denom(term) != 1 for base in denominators for term in sympy.Add.make_args(base)
    )


def collect_logs(expression: sympy.Expr) -> sympy.Expr:
    """Factor the coefficient of each logarithm, if `expression` is linear in them."""
    dummies = {logarithm: sympy.Dummy() for logarithm in expression.atoms(sympy.log)}
    masked = expression.xreplace(dummies)
    slopes = {logarithm: masked.diff(dummy) for logarithm, dummy in dummies.items()}
    if sympy.Tuple(*slopes.values()).has(*dummies.values()):
        return expression
    rest = masked.xreplace(dict.fromkeys(dummies.values(), sympy.S.Zero))
    return sympy.factor(rest) + sum(sympy.factor(slopes[term]) * term for term in slopes)


def simplify_under_conditions(
    answer: sympy.Expr, conditions: Iterable[sympy.Basic], parameters: BallEvaluator
) -> sympy.Expr:
    """Return a form that is equal under `conditions`, searching more than `simplify_expression`."""
    is_algebraic = answer.is_number and not answer.atoms(sympy.Function)
    if (
        is_algebraic
        or answer.has(sympy.CRootOf)
        or sympy.count_ops(answer) <= _MAX_SIMPLE_OPERATIONS
    ):
        return answer
    lower_bounds = [c for c in conditions if isinstance(c, sympy.Gt | sympy.Ge) and c.lhs.is_Symbol]
    positive = {c.lhs for c in lower_bounds if c.rhs > 0 or (c.rhs == 0 and c.rel_op == ">")}
    # A parameter under a square root is written as a square, so that the whole can be factored.
    order = 2 if _has_square_root(answer) else 1
    roots = {x: sympy.Dummy(positive=True) for x in positive}
    forms = [answer.xreplace({x: root**order for x, root in roots.items()})]
    with suppress(CallLimitExceeded), limit_calls(_MAX_SIMPLIFICATION_CALLS):
        split = forms[0].replace(sympy.log, lambda argument: sympy.log(sympy.factor(argument)))
        forms += map(sympy.factor, (forms[0], sympy.expand_log(split, factor=True)))
        if order == 2:
            forms.append(sympy.cancel(forms[0], extension=True).factor(extension=True))
        forms += map(sympy.simplify, forms[2::-1])
    forms = [form.xreplace({r: sympy.root(x, order) for x, r in roots.items()}) for form in forms]
    balls = BallEvaluator(parameters)
    equal = [form for form in forms if may_vanish(balls[form] - balls[answer])]
    return min([answer, *equal], key=lambda form: (has_symbolic_power(form), len(str(form))))


def _has_square_root(expression: sympy.Expr) -> bool:
    return any(power.exp.is_Rational and power.exp.q == 2 for power in expression.atoms(sympy.Pow))


def has_symbolic_power(expression: sympy.Expr) -> bool:
    """Return whether a symbol occurs in an exponent."""
    return any(power.exp.free_symbols for power in expression.atoms(sympy.Pow))
