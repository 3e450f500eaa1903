import contextlib

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

from dynamics import ProblemError
from dynamics.formulas.parser import MAX_LENGTH, parse_expression
from dynamics.formulas.tokens import MAX_DEPTH

x, y = sympy.symbols("x y", positive=True)
NAMES = {"x": x, "y": y}
R = sympy.Rational


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.1 + .2 + 3. + 1E-3", R(3301, 1000)),
        ("-x^2", -(x**2)),
        ("2^3^2", 512),
        ("2**-x*y", y / 2**x),
        ("x^2/2", x**2 / 2),
        ("x/y/2", x / (2 * y)),
        ("x - y - 1", x - y - 1),
        ("x − +y\n\t+ 1", x - y + 1),
        ("SQRT(X)*pi", sympy.sqrt(x) * sympy.pi),
        ("min(3, 1, 2) + max(3, 1) + abs(-2)", 6),
        ("erf(log(exp(x)))", sympy.erf(x)),
    ],
)
def test_precedence_and_exact_decimals(text, expected):
    assert parse_expression(text, NAMES) == expected


@pytest.mark.parametrize("name", ["E", "I", "S", "N", "lambda", "beta", "pi", "if", "exp", "θ_1"])
def test_any_ordinary_name_is_a_parameter(name):
    assert parse_expression(f"{name}*exp(x)", {name: R(3), "x": x}) == 3 * sympy.exp(x)


def test_names_that_differ_in_case_are_distinct():
    assert parse_expression("k - K", {"k": R(5), "K": R(2)}) == 3


@pytest.mark.parametrize(
    ("text", "character", "cause"),
    [
        ("", 1, "found the end"),
        ("x +", 4, "found the end"),
        ("(x + y", 7, r"'\)'"),
        ("2x", 2, "an operator"),
        ("x + z", 5, "Unknown name 'z'"),
        ("x(1 + y)", 1, "a product needs"),
        ("1 + sin(x)", 5, "Unknown function"),
        ("sqrt x", 6, r"Expected '\('"),
        ("log(x, 2)", 1, "one argument"),
        ("min(x)", 1, "two or more"),
        ("x.real", 2, "an operator"),
        ("x[0]", 2, "an operator"),
        ("__import__('os')", 1, "Unknown function"),
        ("x/(y - y)", 2, "Division by zero"),
        ("1 + sqrt(-x)", 5, "not a real number"),
        ("x*log(0)", 3, "not a real number"),
        ("(-2)^x", 5, "not positive"),
        ("9^9^9", 2, "exponent beyond"),
        ("(x^999)^999", 8, "exponent beyond"),
        ("(2^x)^(1e300/x)", 6, "exponent beyond"),
        ("exp(1e300*log(2))", 1, "exponent beyond"),
        ("12345^1000", 6, "bits"),
        ("exp(exp(10))", 1, "too large"),
        ("1e999999999", 1, "power of ten"),
        ("1" * 101, 1, "longer than"),
        ("(" * MAX_DEPTH + "x" + ")" * MAX_DEPTH, MAX_DEPTH + 1, "Nesting"),
        ("-" * 5000 + "x", MAX_DEPTH + 1, "Nesting"),
        ("*".join(["1e300"] * 3000), 1, "bits"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_error_points_at_the_character(text, character, cause):
    with pytest.raises(ProblemError, match=cause) as error:
        parse_expression(text, NAMES)
    assert f"at character {character} of" in str(error.value)
    assert f"▸{text[character - 1 : character]}" in str(error.value)


def test_a_long_formula_is_refused():
    with pytest.raises(ProblemError, match="characters"):
        parse_expression("x" + " " * MAX_LENGTH, NAMES)


def test_a_formula_on_which_sympy_would_spend_hours_is_refused():
    with pytest.raises(ProblemError, match="Too complex"):
        parse_expression("exp(-" * 19 + "0.3" + ")" * 19, NAMES)


@pytest.mark.parametrize("text", ["(12*x)^0.623456789", "exp(0.623456789*log(12*x))"])
def test_a_long_decimal_exponent_stays_exact(text):
    assert float(parse_expression(text, {"x": R(1, 5)})) == pytest.approx(
        2.4**0.623456789, rel=1e-14
    )


def test_control_characters_are_escaped_in_errors():
    with pytest.raises(ProblemError) as error:
        parse_expression("x \x1b[2J", NAMES)
    assert str(error.value).isprintable()


PIECES = [*"xy+-*/^(),.e0129 ", "**", "1e308", "0.37", "sqrt(", "exp(", "log(", "min(", "abs("]
ATOMS = st.sampled_from(["x", "y", "0", "1", "12", "0.623456789", "999", "1e300", "1e-300"])
FORMS = ["({}+{})", "({}-{})", "({}*{})", "({}/{})", "({})^({})", "min({},{})", "max({},{})"]
FORMS += [f"{name}({{}})" for name in ("sqrt", "exp", "log", "erf", "abs")]
WELL_FORMED = st.recursive(
    ATOMS, lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner), max_leaves=12
)


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.text(max_size=20) | st.lists(st.sampled_from(PIECES)).map("".join) | WELL_FORMED)
def test_any_text_gives_a_finite_expression_or_an_error(text):
    with contextlib.suppress(ProblemError):
        expression = parse_expression(text, NAMES)
        assert expression.free_symbols <= {x, y}
        assert not expression.has(sympy.I, sympy.zoo, sympy.oo, sympy.nan, sympy.Float)
