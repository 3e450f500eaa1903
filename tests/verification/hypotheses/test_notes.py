import subprocess
import sys

import pytest

from dynamics import formula_game, linear_bandit, load, matrix_game, solve
from verification.hypotheses import audit, describe_nonunique_optimum


def test_a_built_in_model_is_proved_without_sympy():
    script = (
        "import sys; from dynamics import bandit; from verification.hypotheses import audit;"
        "assert [c.verdict for c in audit(bandit([1, 0])).checks] == ['proved'] * 2;"
        "assert 'sympy' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("formula", "homogeneity", "steep"),
    [
        ("p1*p2/(p1 + p2)", "degree 1,", None),
        ("sqrt(p2)", "degree 0.5,", "the face p2 = 0"),
        ("-p3*log(p3)", "not homogeneous", "the face p3 = 0"),
        ("log(1 + p1)", "not homogeneous", None),
        ("sqrt(p1 + p2) + p3", "not homogeneous", "the vertex p3 = 1"),
    ],
)
def test_homogeneity_and_unbounded_gradients_are_noticed(formula, homogeneity, steep):
    first, *rest = audit(formula_game([formula], 3)).notes
    assert homogeneity in first
    assert steep in rest[0] if steep else not rest


@pytest.mark.parametrize(
    ("create_game", "unique"),
    [
        (lambda: load("three-arm"), True),
        (lambda: load("rock-paper-scissors"), True),
        (lambda: formula_game(["1 - (p1 - 0.5)^4"], 2), True),
        (lambda: linear_bandit([[1, 0], [0, 1], [0, 1]], [1, 0]), False),
        (lambda: matrix_game([[1, 1], [1, 1], [0, 0]]), False),
        (lambda: formula_game(["p1*p2/(p1 + p2) + p3/4"], 3), False),
    ],
)
def test_a_second_optimum_is_noticed(create_game, unique):
    game = create_game()
    assert (describe_nonunique_optimum(game, solve(game)) == []) == unique
