import pytest

from dynamics import ProblemError, integrate, iterate, learn, solve
from verification import check, derive


@pytest.mark.parametrize(
    "function", [integrate, lambda game: iterate(game, 10), learn, solve, check, derive]
)
def test_a_name_is_not_taken_for_a_game(function):
    with pytest.raises(ProblemError, match="'three-arm' is not a game"):
        function("three-arm")
