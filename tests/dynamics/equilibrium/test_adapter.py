"""The defaults of `SolverAdapter`, and the certification of a model's own solution."""

import numpy as np
import pytest

from dynamics import iterate, solve
from dynamics.equilibrium.adapter import SolverAdapter
from dynamics.games.bilinear import BilinearGame

# The value is 2/3, at p = (1/3, 2/3).
FIELDS = {"n_arms": 2, "n_scenarios": 2, "payoff": np.diag([2.0, 1.0])}


class IncorrectAdapter(SolverAdapter):
    def solve_directly(self, tolerance):
        return np.array([0.5, 0.5]), np.array([0.5, 0.5]), None


class IncorrectlySolvedGame(BilinearGame):
    justifications = BilinearGame.justifications

    def create_solver_adapter(self):
        return IncorrectAdapter(self)


def test_a_game_without_hooks_is_solved_and_iterated():
    game = BilinearGame(**FIELDS)
    solution = solve(game)
    assert solution.converged
    assert solution.lower <= 2 / 3 <= solution.upper
    assert solution.span_dimension is None
    assert iterate(game, 10_000).p[-1] == pytest.approx([1 / 3, 2 / 3], abs=0.02)


def test_an_incorrect_direct_solution_only_widens_the_bracket():
    solution = solve(IncorrectlySolvedGame(**FIELDS))
    assert not solution.converged
    assert (solution.lower, solution.upper) == pytest.approx((0.5, 1))
