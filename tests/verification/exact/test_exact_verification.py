"""The numerical guide is only a hint, so a wrong one must never yield an answer."""

import numpy as np
import pytest
import sympy
from flint import arb

from dynamics import load
from dynamics.formulas.balls import BallEvaluator
from dynamics.formulas.precision import use_precision
from verification.exact.forms import create_exact_forms
from verification.exact.optimum import OptimumSearch, find_exact_optimum
from verification.exact.primitives import PRECISION_BITS, NoClosedFormError, SignCondition
from verification.exact.regions import reduce_conditions
from verification.exact.solving import ExactSolution

x, y = sympy.symbols("x y", positive=True)
c = sympy.Symbol("c")


@pytest.mark.parametrize(
    ("p", "mu"), [([0.5, 0.5, 0], [1, 0]), ([0, 0, 1], [0, 1]), ([0.2, 0.5, 0.3], [0.5, 0.5])]
)
def test_a_wrong_support_is_rejected(p, mu):
    game = load("three-arm")
    model = create_exact_forms(game).build_model()
    with use_precision(PRECISION_BITS), pytest.raises(NoClosedFormError):
        find_exact_optimum(
            OptimumSearch(
                model, (x, y), True, np.array(p, float), np.array(mu, float), BallEvaluator()
            )
        )


def solve_near_sqrt2(equations, requested):
    with use_precision(PRECISION_BITS):
        approximation = BallEvaluator({x: arb(2).sqrt() * arb(1, arb(10) ** -200)})
        return ExactSolution(
            equations, [x], approximation, BallEvaluator(), [requested]
        ).compute_closed_form(requested)


def test_a_true_coincidence_is_proved():
    assert (
        solve_near_sqrt2([x**2 - 2, (x + 1) ** 2 - 3 - sympy.sqrt(8)], 1 / (1 + x))
        == sympy.sqrt(2) - 1
    )


def test_a_coincidence_to_400_digits_is_rejected():
    with pytest.raises(NoClosedFormError):
        solve_near_sqrt2([x**2 - 2, x**4 - 4 - sympy.Rational(1, 10**400)], x)


def test_the_negative_square_root_is_not_taken_for_the_root():
    with pytest.raises(NoClosedFormError):
        solve_near_sqrt2([x**2 - 2, x + sympy.sqrt(x**2 + x**4 - 4)], x)


@pytest.mark.parametrize(
    ("signs", "expected"),
    [
        ([SignCondition(c**2 - 2, ">="), SignCondition(c, ">")], {c >= sympy.sqrt(2)}),
        ([SignCondition(2 - sympy.sqrt(c + 1), ">")], {c >= -1, c < 3}),
        ([SignCondition((c - 1) ** 2, ">"), SignCondition(c**2 + 1, "!=")], {sympy.Ne(c, 1)}),
        ([SignCondition(-3 * (c**2 - 1), ">=")], {c >= -1, c <= 1}),
        ([SignCondition(c**2 - 1, ">")], {(c < -1) | (c > 1)}),
    ],
)
def test_regions(signs, expected):
    with use_precision(PRECISION_BITS):
        assert set(reduce_conditions(signs)) == expected
