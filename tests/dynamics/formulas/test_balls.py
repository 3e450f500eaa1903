import pytest
import sympy
from flint import arb, ctx, fmpq

from dynamics.formulas.balls import AmbiguousBranchError, BallEvaluator
from dynamics.formulas.parser import parse_expression

x, y = SYMBOLS = sympy.symbols("x y", positive=True)
POINT = {x: sympy.Rational(1, 3), y: sympy.Rational(2, 3)}


def evaluate_at_point(text):
    return parse_expression(text, {"x": x, "y": y}), BallEvaluator.from_point(
        SYMBOLS, [fmpq(1, 3), fmpq(2, 3)]
    )


@pytest.mark.parametrize(
    "text",
    [
        "x*y/(x + y)",
        "x^y*pi + 2^x",
        "erf(x - y)*log(x*y) + exp(-x)^3",
        "(x - y)^3 + (2*x - y)^2 + sqrt(x)",
        "abs(x - y)*min(x, y, 1/2) + max(x^2, y^2)",
    ],
)
def test_values_and_gradients_agree_with_sympy(text):
    with ctx.workprec(300):
        expression, balls = evaluate_at_point(text)
        (value, _), gradient = balls.enclose_scores([expression, x], [2, 0], SYMBOLS)
        exact = [expression, *(2 * expression.diff(symbol) for symbol in SYMBOLS)]
        for actual, expected_value in zip([value, *gradient], exact):
            assert abs(actual - arb(str(expected_value.subs(POINT).evalf(80)))) < 1e-70


def test_a_tie_needs_a_choice_of_branch():
    kink, balls = evaluate_at_point("abs(2*x - y)")
    with pytest.raises(AmbiguousBranchError):
        balls.enclose_scores([kink], [1], SYMBOLS)
    slopes = [balls.enclose_scores([kink], [1], SYMBOLS, {kink: side})[1] for side in (0, 1)]
    assert slopes == [[2, -1], [-2, 1]]


@pytest.mark.parametrize(
    "text",
    ["min(1, log(x - y))", "sqrt(x - y)", "1/(2*x - y) + (x - y)^3"],
)
def test_an_undefined_formula_has_no_finite_ball(text):
    expression, balls = evaluate_at_point(text)
    assert not balls[expression].is_finite()
