import re

import pytest
import sympy

from dynamics import bandit
from verification import derive
from verification.exact.latex import format_latex_rows


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("c", "c"),
        ("p12", "p_{12}"),
        ("c_max", "c_{max}"),
        ("lambda", r"\lambda"),
        ("λ", r"\lambda"),
        ("Δ_2", r"\Delta_{2}"),
        ("mu2'", r"{\mu_{2}'}"),
        ("cabs", r"\operatorname{\text{cabs}}"),
        ("_x_", r"\operatorname{\text{\_x\_}}"),
        ("é", r"\operatorname{\text{é}}"),
    ],
)
def test_a_name_is_a_letter_or_else_text(name, latex):
    assert format_latex_rows("", sympy.Symbol(name)) == [latex]


def test_a_long_vector_is_broken_between_its_entries():
    entries = [sympy.Integer(10**20 + k) for k in range(7)]
    rows = format_latex_rows("p", entries)
    assert len(rows) == 4
    assert " ".join(rows) == rf"p = \Bigl({', '.join(map(str, entries))}\Bigr)"


def test_a_long_sum_keeps_its_signs():
    x = sympy.Symbol("x")
    rows = format_latex_rows("", sympy.Eq(sympy.expand((x - 10**4) ** 8), 1))
    assert len(rows) > 1 and rows[-1].endswith(" = 1")
    assert "".join(re.findall(r"[-+]", "".join(rows))) == "-+-+-+-+"


def test_each_root_is_named_and_defined():
    exact = derive(bandit([1, 0.8, 0.5]), time_limit=None)
    latex = exact.latex()
    assert "CRootOf" not in latex and r"F^* = \xi_{1}" in latex
    roots = dict(re.findall(r"Here \$\\xi_\{(\d+)\}\$ is the real root nearest to (\S+)", latex))
    assert set(roots) == set(re.findall(r"\\xi_\{(\d+)", latex))
    assert float(roots["1"]) == pytest.approx(float(exact.value), rel=1e-11)
    assert sympy.latex(exact.value.poly.as_expr()) in latex
