"""Solver hooks for Pareto sets: each scenario involves the front and at most one other arm."""

import math
from dataclasses import replace

import numpy as np

from dynamics.arrays import EPSILON, Array
from dynamics.equilibrium.adapter import SMALL_GAME_SIZE, BoundedScores, SolverAdapter
from dynamics.equilibrium.interior.arrowhead import ArrowheadPattern
from dynamics.games.game import Game
from dynamics.models.pareto.game import ParetoGame


class ParetoSolverAdapter(SolverAdapter):
    """The solver hooks of a `ParetoGame`."""

    game: ParetoGame

    def evaluate_bounded(self, p: Array, mu: Array) -> BoundedScores:
        """Return D and g, allowing for the error of summing g over the scenarios."""
        D, g, rounding_error = self.evaluate_scores(p, mu)
        # An arm in n similar scenarios has n rounding errors in g, but a weight near 1/√n.
        summation_error = 2 * EPSILON * (1 + math.sqrt(np.count_nonzero(mu)))
        return BoundedScores(D, g, 2 * rounding_error * D, (rounding_error + summation_error) * g)

    def get_input_error(self) -> float:
        """Return the error from rounding the gaps and the variances."""
        return 4 * EPSILON

    def get_arrowhead_pattern(self) -> ArrowheadPattern | None:
        """Use the front as the border, if it is a small part of the arms."""
        front, perturbed = self.game.front, self.game.perturbed_arms
        if self.game.n_arms <= SMALL_GAME_SIZE + 3 * len(front):
            return None
        diagonal_arms = np.where(np.isin(perturbed, front), -1, perturbed)
        return ArrowheadPattern(
            front, np.column_stack([np.tile(front, (len(perturbed), 1)), diagonal_arms])
        )

    def get_initial_working_set(self) -> tuple[Array | None, Array | None]:
        """Start a large game from each arm's hardest scenario under the uniform allocation."""
        game = self.game
        if game.n_scenarios <= 5 * SMALL_GAME_SIZE + 2 * game.n_arms:
            return None, None
        order = self.evaluate_scores(np.ones(game.n_arms), np.ones(game.n_scenarios))[0].argsort()
        return None, order[np.unique(game.perturbed_arms[order], return_index=True)[1]]

    def get_batch_size(self) -> int:
        """Return two scenarios for each arm."""
        return 2 * self.game.n_arms

    def restrict_game(self, arms: Array, scenarios: Array) -> Game:
        """Return the game on the given scenarios, with every arm."""
        return replace(
            self.game,
            n_scenarios=len(scenarios),
            perturbed_arms=self.game.perturbed_arms[scenarios],
            constraint_set_indices=self.game.constraint_set_indices[scenarios],
        )
