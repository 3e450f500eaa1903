"""Build sympy expressions, with limits that keep each operation fast.

sympy computes with exact numbers as soon as an expression is built, so 9^9^9 would never return.
It also accepts complex and infinite values, for which these functions raise `ProblemError`.
"""

import math
from functools import lru_cache

import sympy

from dynamics.errors import ProblemError

MAX_EXPONENT = 1000
MAX_BITS = 4096
# sympy combines a root of a composite number under one radical, which grows with the root's order.
_MAX_COMBINED_ROOT_ORDER = 12
_MAX_TRIAL_DIVISOR = 2**15


@lru_cache(maxsize=4096)
def validate_constants(expression: sympy.Expr) -> sympy.Expr:
    """Return `expression` if its constants are real, finite and within the size limits."""
    for argument in expression.args:
        validate_constants(argument)
    if expression.is_Rational:
        _validate_bit_count(expression, 1)
    if expression.is_Pow:
        _validate_exponent(expression.exp.as_coeff_Add()[0])
    if expression.is_number:
        value = complex(expression.evalf(17))
        if value.imag or math.isnan(value.real):
            raise ProblemError("A value that is not a real number.")
        if math.isinf(value.real):
            raise ProblemError("A value too large for floating point.")
    return expression


def build_product(*factors: sympy.Expr) -> sympy.Expr:
    """Return the product of `factors`, if its coefficient has at most `MAX_BITS` bits."""
    coefficient = sympy.S.One
    for factor in factors:
        coefficient *= factor.as_coeff_Mul(rational=True)[0]
        _validate_bit_count(coefficient, 1)
    return sympy.Mul(*factors)


def build_power(base: sympy.Expr, exponent: sympy.Expr | int) -> sympy.Expr:
    """Return `base ** exponent`, if it is within `MAX_EXPONENT` and `MAX_BITS`."""
    exponent = sympy.sympify(exponent, strict=True)
    if base == 0 and exponent.is_negative:
        raise ProblemError("Division by zero.")
    if isinstance(base, sympy.exp):
        return build_exp(base.exp * exponent)
    if base.is_Pow and base.base.is_Rational and base.base > 0:
        return build_power(base.base, base.exp * exponent)
    if not exponent.is_number and base.is_number and not base.is_positive:
        raise ProblemError("A varying power of a number that is not positive.")
    _validate_exponent(exponent)
    if not exponent.is_Rational:
        return base**exponent
    for factor in sympy.Mul.make_args(base):
        number, order = factor.as_base_exp()
        if number.is_Rational and order.is_Rational:
            _validate_bit_count(number, order * exponent)
    if exponent.q <= _MAX_COMBINED_ROOT_ORDER or base == 0:
        return base**exponent
    primes, remainder = _split_coefficient(base)
    return sympy.Mul(*(prime ** (count * exponent) for prime, count in primes), remainder**exponent)


def build_exp(argument: sympy.Expr) -> sympy.Expr:
    """Return exp(`argument`). sympy turns exp(c·log(b)) into b^c, so the limits on powers apply."""
    if argument.has(sympy.log):
        argument = argument.replace(sympy.log, _expand_log)
        for product in argument.atoms(sympy.Mul):
            coefficient, remainder = product.as_coeff_Mul()
            if isinstance(remainder, sympy.log):
                build_power(remainder.args[0], coefficient)
    return sympy.exp(argument)


def _expand_log(argument: sympy.Expr) -> sympy.Expr:
    primes, remainder = _split_coefficient(argument)
    return sympy.Add(*(count * sympy.log(prime) for prime, count in primes), sympy.log(remainder))


def _split_coefficient(product: sympy.Expr) -> tuple[list[tuple[sympy.Expr, int]], sympy.Expr]:
    """Return the prime factors of the rational coefficient, and the signed remaining factor."""
    coefficient, remainder = product.as_coeff_Mul()
    primes = sympy.factorrat(abs(coefficient), _MAX_TRIAL_DIVISOR, use_rho=False, use_pm1=False)
    return [(sympy.Integer(p), n) for p, n in primes.items()], sympy.sign(coefficient) * remainder


def _validate_exponent(exponent: sympy.Expr) -> None:
    if exponent.is_number and abs(float(exponent)) > MAX_EXPONENT:
        raise ProblemError(f"An exponent beyond {MAX_EXPONENT}.")


def _validate_bit_count(number: sympy.Rational, exponent: sympy.Rational | int) -> None:
    if math.log2(max(abs(number.p), number.q)) * abs(exponent) > MAX_BITS:
        raise ProblemError(f"An exact number of more than {MAX_BITS} bits.")


def build_switch(function: type[sympy.Expr], *arguments: sympy.Expr) -> sympy.Expr:
    """Return `function`, which is Abs, Min or Max, of `arguments`."""
    # Evaluation compares each pair of arguments symbolically, which is slow and seldom decides.
    constant = all(argument.is_Rational for argument in arguments)
    return function(*arguments, evaluate=constant)
