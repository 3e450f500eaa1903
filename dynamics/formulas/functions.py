"""The functions that a formula may call.

To add a smooth function of one argument, add a `SmoothFunction` to `SMOOTH_FUNCTIONS`. The parser,
the tape, the interpreter, ball arithmetic, the proofs and saved results all read that table.
Powers, `abs`, `min` and `max` are not smooth, and each of those modules has its own rules for them.
"""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import sympy
from flint import arb

from dynamics._jit import kernel
from dynamics.formulas.operations import build_exp, build_power, build_switch

Signs = frozenset[int]
"""A set of possible signs, each −1, 0 or 1."""
NEGATIVE, ZERO, POSITIVE = frozenset({-1}), frozenset({0}), frozenset({1})
NONPOSITIVE, NONNEGATIVE, NONZERO = NEGATIVE | ZERO, ZERO | POSITIVE, NEGATIVE | POSITIVE
ANY = NONZERO | ZERO

Derivatives = tuple[float, float, float]
"""A function's value, first derivative and second derivative."""


class SmoothFunction(NamedTuple):
    """A function f of one argument u, twice continuously differentiable on its domain.

    The proofs rely on every field. The default of an optional field declares nothing.

    Attributes
    ----------
    head : type
        The sympy class. Its name is the name in a formula and in a saved result.
    compute_derivatives : callable
        Maps a float u to f(u), f′(u) and f″(u). numba compiles it.
    enclose_value : callable
        Maps a ball for u to a ball for f(u).
    enclose_slope : callable
        Maps balls for u and f(u) to a ball for f′(u).
    domain : Signs
        The signs of u for which f is defined: `ANY`, `POSITIVE` or `NEGATIVE`.
    build : callable, optional
        Builds f(u) in place of `head`, where sympy's evaluation needs limits.
    build_same_sign : callable, optional
        Maps u to a simpler expression that has the sign of f(u).
    image : tuple
        An open interval that contains every value of f.
    monotonicity : int
        1 if f is strictly increasing, −1 if it is strictly decreasing, and otherwise 0.
    build_inverse : callable, optional
        Maps a constant in `image` to the u at which a monotone f takes that value.
    concave_on, convex_on : Signs
        The signs of u, forming one interval, for which f is concave or convex.
    has_log_concave_tails : bool
        Whether the distance of a monotone f from each end of a finite `image` is log-concave.
    """

    head: type[sympy.Expr]
    compute_derivatives: Callable[[float], Derivatives]
    enclose_value: Callable[[arb], arb]
    enclose_slope: Callable[[arb, arb], arb]
    domain: Signs
    build: Callable[[sympy.Expr], sympy.Expr] | None = None
    build_same_sign: Callable[[sympy.Expr], sympy.Expr] | None = None
    image: tuple[sympy.Expr | int, sympy.Expr | int] = (-sympy.oo, sympy.oo)
    monotonicity: int = 0
    build_inverse: Callable[[sympy.Expr], sympy.Expr] | None = None
    concave_on: Signs = frozenset()
    convex_on: Signs = frozenset()
    has_log_concave_tails: bool = False


def _differentiate_exp(u: float) -> Derivatives:
    value = math.exp(u)
    return value, value, value


def _differentiate_log(u: float) -> Derivatives:
    return math.log(u), 1 / u, -1 / (u * u)


def _differentiate_erf(u: float) -> Derivatives:
    slope = 2 / math.sqrt(math.pi) * math.exp(-u * u)
    return math.erf(u), slope, -2 * u * slope


SMOOTH_FUNCTIONS = {
    function.head: function
    for function in (
        SmoothFunction(
            head=sympy.exp,
            compute_derivatives=_differentiate_exp,
            enclose_value=arb.exp,
            enclose_slope=lambda u, value: value,
            domain=ANY,
            build=build_exp,
            build_same_sign=lambda u: sympy.S.One,
            image=(0, sympy.oo),
            monotonicity=1,
            build_inverse=sympy.log,
            convex_on=ANY,
        ),
        SmoothFunction(
            head=sympy.log,
            compute_derivatives=_differentiate_log,
            enclose_value=arb.log,
            enclose_slope=lambda u, value: 1 / u,
            domain=POSITIVE,
            build_same_sign=lambda u: u - 1,
            monotonicity=1,
            build_inverse=build_exp,
            concave_on=POSITIVE,
        ),
        SmoothFunction(
            head=sympy.erf,
            compute_derivatives=_differentiate_erf,
            enclose_value=arb.erf,
            enclose_slope=lambda u, value: 2 * (-u * u).exp() / arb.const_sqrt_pi(),
            domain=ANY,
            build_same_sign=lambda u: u,
            image=(-1, 1),
            monotonicity=1,
            concave_on=NONNEGATIVE,
            convex_on=NONPOSITIVE,
            has_log_concave_tails=True,
        ),
    )
}

FUNCTIONS: dict[str, Callable[..., sympy.Expr]] = {
    "sqrt": partial(build_power, exponent=sympy.S.Half),
    **{head.__name__: function.build or head for head, function in SMOOTH_FUNCTIONS.items()},
    "abs": partial(build_switch, sympy.Abs),
    "min": partial(build_switch, sympy.Min),
    "max": partial(build_switch, sympy.Max),
}
"""The builder of the sympy expression for each name that a formula may call."""

REWRITES = {
    sympy.erfc: lambda u: 1 - sympy.erf(u),
    sympy.sinh: lambda u: (sympy.exp(u) - sympy.exp(-u)) / 2,
    sympy.cosh: lambda u: (sympy.exp(u) + sympy.exp(-u)) / 2,
    sympy.asinh: lambda u: sympy.log(u + sympy.sqrt(u**2 + 1)),
    sympy.tanh: lambda u: 1 - 2 / (sympy.exp(2 * u) + 1),
}
"""Further functions that a user's sympy expression may contain, in terms of those above."""

_Dispatch = Callable[[int, float], Derivatives]


def _prepend_case(fallback: _Dispatch, function: SmoothFunction) -> _Dispatch:
    compute_derivatives = kernel(function.compute_derivatives)

    def dispatch_call(index: int, u: float) -> Derivatives:
        return fallback(index - 1, u) if index else compute_derivatives(u)

    dispatch_call.__qualname__ += f"_{function.head.__name__}"  # numba names machine code after it.
    return kernel(dispatch_call)


differentiate_function = reduce(
    _prepend_case,
    reversed(SMOOTH_FUNCTIONS.values()),
    kernel(lambda index, u: (math.nan, math.nan, math.nan)),
)
"""The kernel that maps an index in `SMOOTH_FUNCTIONS` and u to that function's `Derivatives`."""
