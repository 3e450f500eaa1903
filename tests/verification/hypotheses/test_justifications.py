"""A model proves only what it declares and justifies."""

import pytest

from dynamics import ProblemError, formula_game, matrix_game
from dynamics.games.game import Game, Justifications
from dynamics.models.matrix.game import MatrixGame
from verification.hypotheses import audit


def create_subclass(formula, base=Game, fields=(), **declarations):
    source = formula_game([formula], 2)
    members = {"operations": source.operations, "create_state": lambda self: source.create_state()}
    subclass = type("Subclass", (base,), members | declarations)
    return subclass(n_arms=2, n_scenarios=1, cancellation_scale=1.0, **dict(fields))


def get_verdicts(game):
    return {check.name: check.verdict for check in audit(game).checks}


def test_an_undeclared_subclass_proves_nothing():
    game = create_subclass("p1*p2/(p1 + p2)")
    assert not (game.concave or game.homogeneous or game.analytic)
    assert set(get_verdicts(game).values()) == {"holds"}


@pytest.mark.parametrize(("base", "fields"), [(Game, {}), (MatrixGame, {"payoff": None})])
def test_a_convex_subclass_is_refuted(base, fields):
    game = create_subclass("p1^2 + p2^2", base, fields)
    assert not (game.concave or game.homogeneous or game.analytic)
    assert get_verdicts(game)["concavity"] == "refuted"


def test_the_report_prints_the_justification():
    game = create_subclass("p1*p2", justifications=Justifications(smoothness="D is a polynomial."))
    checks = {check.name: check for check in audit(game).checks}
    assert checks["smoothness"].verdict == "proved"
    assert "D is a polynomial." in checks["smoothness"].detail
    assert checks["concavity"].verdict == "holds"


@pytest.mark.parametrize("declared", [True, Justifications(True), Justifications(" ")])
def test_a_declaration_needs_a_reason(declared):
    with pytest.raises(ProblemError, match="justifications"):
        create_subclass("p1", justifications=declared)


def test_a_matrix_game_is_proved_by_linearity():
    for check in audit(matrix_game([[1, 0], [0, 1]])).checks:
        assert check.verdict == "proved"
        assert "linear in p" in check.detail
