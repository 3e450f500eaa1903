"""Each record of `SMOOTH_FUNCTIONS` against sympy and finite differences."""

import numpy as np
import pytest
import sympy
from flint import arb

from dynamics import formula_game
from dynamics.formulas.functions import (
    ANY,
    NONNEGATIVE,
    NONPOSITIVE,
    REWRITES,
    SMOOTH_FUNCTIONS,
    SmoothFunction,
)
from dynamics.formulas.parser import parse_expression
from dynamics.formulas.precision import use_precision
from dynamics.formulas.proofs.composition import prove_concave
from dynamics.formulas.proofs.signs import SignProver

u = sympy.Symbol("u", real=True)
ARGUMENTS = np.random.default_rng(0).uniform(-3, 3, 16).tolist()
each_function = pytest.mark.parametrize(
    "function", SMOOTH_FUNCTIONS.values(), ids=lambda function: function.head.__name__
)


def assert_record_matches_sympy(function):
    for x in ARGUMENTS:
        sign, exact = np.sign(x), function.head(sympy.Float(x, 30))
        assert exact.is_real == (sign in function.domain)
        if not exact.is_real:
            continue
        expected = [float(function.head(u).diff(u, n).evalf(30, {u: x})) for n in range(3)]
        value, slope, curvature = expected
        assert function.compute_derivatives(x) == pytest.approx(expected, rel=1e-13)
        with use_precision(100):
            ball = function.enclose_value(arb(x))
            balls = [float(ball), float(function.enclose_slope(arb(x), ball))]
        assert balls == pytest.approx([value, slope], rel=1e-14)
        assert function.image[0] < value < function.image[1]
        assert function.monotonicity in (0, np.sign(slope))
        assert sign not in function.concave_on or curvature <= 0
        assert sign not in function.convex_on or curvature >= 0
        if function.build_same_sign:
            assert function.build_same_sign(sympy.Float(x)) * value > 0
        if function.build_inverse:
            assert float(function.build_inverse(exact)) == pytest.approx(x)
        for end in function.image * function.has_log_concave_tails:
            assert curvature * (value - end) <= slope**2


@each_function
def test_record_matches_sympy(function):
    assert_record_matches_sympy(function)
    assert parse_expression(f"{function.head.__name__}(u)", {"u": u}) == function.head(u)


@pytest.mark.parametrize(
    "fields",
    [
        {"monotonicity": -1},
        {"concave_on": frozenset({-1})},
        {"convex_on": frozenset({1})},
        {"image": (0, 1)},
        {"domain": frozenset({1})},
        {"build_same_sign": lambda x: -x},
        {"build_inverse": sympy.log},
        {"enclose_slope": lambda x, value: value},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_wrong_record_is_detected(fields):
    with pytest.raises((AssertionError, TypeError)):
        assert_record_matches_sympy(SMOOTH_FUNCTIONS[sympy.erf]._replace(**fields))


@each_function
def test_compiled_derivatives_match_finite_differences(function):
    sign, step = max(function.domain), 1e-4
    game = formula_game([f"{function.head.__name__}({sign}*p1)"], 2)
    before, value, after = (game.D([0.3 + k * step, 0.7])[0] for k in (-1, 0, 1))
    assert value == pytest.approx(float(function.head(sign * 0.3)), rel=1e-14)
    assert game.gradient([0.3, 0.7], [1])[0] == pytest.approx((after - before) / (2 * step))
    expected_curvature = (after - 2 * value + before) / step**2
    assert game.hessian([0.3, 0.7], [1])[0, 0] == pytest.approx(expected_curvature, rel=1e-5)


def test_proofs_follow_a_new_decreasing_record(monkeypatch):
    erfc = SmoothFunction(
        sympy.erfc, None, arb.erfc, None, ANY, image=(0, 2), monotonicity=-1,
        concave_on=NONPOSITIVE, convex_on=NONNEGATIVE, has_log_concave_tails=True,
    )  # fmt: skip
    monkeypatch.setitem(SMOOTH_FUNCTIONS, sympy.erfc, erfc)
    p1, p2 = sympy.symbols("p1 p2", positive=True)
    with use_precision(100):
        prover = SignProver([p1, p2])
        assert prover.infer_signs(sympy.erfc(p1) - 2) == {-1}
        assert prove_concave(-sympy.erfc(sympy.sqrt(p1)), prover) == "composition rules"
        assert prove_concave(sympy.erfc(sympy.sqrt(p1)), prover) is None
        assert prove_concave(-sympy.erfc(p1**2), prover) is None
        assert prove_concave(-sympy.erfc(p1 - p2), prover) is None


@pytest.mark.parametrize("head", REWRITES)
def test_rewrite_keeps_the_value(head):
    for x in map(sympy.Float, ARGUMENTS):
        assert float(REWRITES[head](x)) == pytest.approx(float(head(x)), abs=1e-13)
