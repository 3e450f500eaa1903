"""The contract of a module of exact forms, on a model that the package does not define."""

import sys
from dataclasses import fields

import pytest
import sympy

from dynamics import ProblemError, matrix_game, solve
from dynamics.models.matrix.game import MatrixGame
from verification import derive
from verification.exact import build_scenario_expressions, forms
from verification.report import enclose_value


class ExternalGame(MatrixGame):
    model_name = "external"


@pytest.fixture
def game():
    matrix = matrix_game([[2, 0], [0, 1]])
    return ExternalGame(**{field.name: getattr(matrix, field.name) for field in fields(matrix)})


@pytest.fixture
def install_hook(tmp_path, monkeypatch):
    def write_module(hook):
        header = "from verification.exact.forms import *\nclass FORMS(ExactForms):\n    "
        (tmp_path / "external.py").write_text(header + hook)
        monkeypatch.setattr(forms, "__path__", [*forms.__path__, str(tmp_path)])

    yield write_module
    sys.modules.pop("verification.exact.forms.external", None)


def test_a_model_without_a_module_has_no_closed_form_and_no_enclosure(game):
    with pytest.raises(ProblemError, match="no exact form"):
        derive(game)
    with pytest.raises(ProblemError, match="no exact form"):
        enclose_value(game, solve(game))


def test_a_module_can_supply_an_enclosure_without_a_closed_form(game, install_hook):
    install_hook("def enclose_value(self, p, mu): return 0.5, 0.75")
    assert enclose_value(game, solve(game)).where == {"lower": 0.5, "upper": 0.75}
    with pytest.raises(ProblemError, match="no exact form"):
        derive(game)


def test_formulas_alone_give_an_enclosure(game, install_hook):
    install_hook("def build_model(self): return ExactModel(self.p, [2 * self.p[0], self.p[1]])")
    (p1, p2), D = build_scenario_expressions(game)
    assert [2 * p1, p2] == D
    bounds = enclose_value(game, solve(game)).where
    assert sympy.Rational(bounds["lower"]) <= sympy.Rational(2, 3) <= bounds["upper"]
    assert bounds["upper"] - bounds["lower"] < 1e-11
