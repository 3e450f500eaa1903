"""Solver hooks for independent arms, where each scenario involves at most two arms."""

from dataclasses import replace
from typing import cast

import numpy as np

from dynamics.arrays import EPSILON, Array
from dynamics.equilibrium.adapter import SMALL_GAME_SIZE, BoundedScores, Candidate, SolverAdapter
from dynamics.equilibrium.interior.arrowhead import ArrowheadPattern
from dynamics.games.game import Game
from dynamics.games.tasks import THRESHOLD_INDEX
from dynamics.games.typed_numbers import MAX_CANCELLATION
from dynamics.models.unstructured.best_arm import solve_best_arm
from dynamics.models.unstructured.game import UnstructuredGame, UnstructuredState

# The relative rounding error of a score, and the least relative V that it allows.
SCORE_ERROR = 16 * EPSILON
MIN_TOLERANCE = 2 * SCORE_ERROR


class UnstructuredSolverAdapter(SolverAdapter):
    """The solver hooks of an `UnstructuredGame`."""

    game: UnstructuredGame
    # Every arm is in a binding comparison, whose D fixes the ratio and then the scale of its arms.
    is_always_unique = True

    def evaluate_bounded(self, p: Array, mu: Array) -> BoundedScores:
        """Return D and g, with g summed accurately over the scenarios."""
        comparisons, D, g = self.game.comparisons, self.evaluate_scores(p, mu)[0], np.zeros(len(p))
        for arms, slopes in zip((comparisons.first, comparisons.second), self.state.slopes.T):
            if arms[0] != THRESHOLD_INDEX:
                g += _sum_by_arm(arms, mu * slopes, len(g))
        return self._attach_errors(D, g)

    def get_input_error(self) -> float:
        """Return the error from rounding both means of a gap by ε/2; D is quadratic in the gap."""
        return 2 * (MAX_CANCELLATION + 1) * EPSILON

    def _attach_errors(self, D: Array, g: Array) -> BoundedScores:
        return BoundedScores(D, g, SCORE_ERROR * D, SCORE_ERROR * g)

    @property
    def state(self) -> UnstructuredState:
        """The oracle's state, whose `slopes` belong to the point last evaluated."""
        return cast(UnstructuredState, self.oracle.state)

    def solve_directly(self, tolerance: float) -> Candidate | None:
        """Solve a threshold task in closed form, and a one-against-all task by `solve_best_arm`."""
        n, pair = self.game.n_arms, (self.game.comparisons.first, self.game.comparisons.second)
        if pair[1][0] == THRESHOLD_INDEX:
            costs = 1 / self.evaluate_scores(np.ones(n), np.ones(n))[0]
            p = costs / costs.sum()
            return p, p.copy(), self.evaluate_bounded(p, p)
        side = int(pair[0][0] != pair[0][-1])
        if pair[side][0] != pair[side][-1]:
            return None
        p, g, mu, D = np.empty(n), np.empty(n), np.empty(n - 1), np.empty(n - 1)
        tolerance, scratch = max(tolerance, MIN_TOLERANCE), np.empty((4, n - 1))
        if solve_best_arm(self.oracle, self.state, side, tolerance, scratch, p, mu, D, g):
            return p, mu, self._attach_errors(D, g)
        return None

    def get_arrowhead_pattern(self) -> ArrowheadPattern | None:
        """Use the smaller side of the comparisons as the border, unless the game is small."""
        first, second = self.game.comparisons.first, self.game.comparisons.second
        if self.game.n_arms <= SMALL_GAME_SIZE // 2:
            return None
        sides = [np.unique(arms[second != THRESHOLD_INDEX]) for arms in (first, second)]
        return ArrowheadPattern(min(sides, key=len), np.column_stack([first, second]))

    def get_initial_working_set(self) -> tuple[Array | None, Array | None]:
        """Start a large game from each arm's comparison with the nearest arm on the other side."""
        comparisons, means = self.game.comparisons, self.game.means
        if self.game.n_scenarios <= SMALL_GAME_SIZE + self.game.n_arms:
            return None, None
        inside, outside = means[comparisons.first], means[comparisons.second]
        return None, np.flatnonzero((inside == inside.min()) | (outside == outside.max()))

    def get_batch_size(self) -> int:
        """Return two scenarios for each arm."""
        return 2 * self.game.n_arms

    def restrict_game(self, arms: Array, scenarios: Array) -> Game:
        """Return the game on the given comparisons, with every arm."""
        original = self.game.comparisons
        comparisons = replace(
            original, first=original.first[scenarios], second=original.second[scenarios]
        )
        return replace(self.game, n_scenarios=len(scenarios), comparisons=comparisons)


def _sum_by_arm(arms: Array, terms: Array, n_arms: int) -> Array:
    """Sum `terms` for each arm, after splitting them into parts whose leading sum is exact."""
    grid = 2 * np.bincount(arms, terms, n_arms)[arms]
    coarse = (terms + grid) - grid
    return np.bincount(arms, coarse, n_arms) + np.bincount(arms, terms - coarse, n_arms)
