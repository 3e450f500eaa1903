"""Matrix games: F = pᵀ·payoff·μ."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dynamics._linalg.compensated import two_sum
from dynamics.arrays import Array
from dynamics.games.bilinear import BilinearGame
from dynamics.games.game import CostEstimate, Game
from dynamics.games.typed_numbers import read_residuals

if TYPE_CHECKING:
    from dynamics.equilibrium.adapter import SolverAdapter
    from dynamics.games.oracle import Oracle
    from dynamics.iterates.scores import IncrementalUpdater, Scores


# An offset is subtracted if it exceeds the spread of the payoffs by this factor.
MAX_OFFSET_RATIO = 16
# The flow uses regrets if the largest payoff exceeds the least positive regret by this factor.
MAX_REGRET_RATIO = 1e5


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MatrixGame(BilinearGame):
    """A bilinear game whose payoffs were typed by the user, and so have residuals."""

    model_name = "matrix"
    data_members = ("payoff",)
    analytic = True
    justifications = BilinearGame.justifications

    centred_residuals: Array | None = None
    """The residuals of a game that `_centred_game` created, which has no typed payoff to read."""

    @cached_property
    def residuals(self) -> Array:
        """Each payoff as typed, minus its float64."""
        if self.centred_residuals is not None:
            return self.centred_residuals
        return read_residuals(self.problem, "payoff", self.payoff)

    @cached_property
    def _centred_game(self) -> tuple["MatrixGame", float] | None:
        """The game minus a common offset that would mask its differences, and that offset."""
        maximin, minimax = self.payoff.min(axis=1).max(), self.payoff.max(axis=0).min()
        offset = float(min(max(0.0, maximin), minimax))  # It never exceeds F* in magnitude.
        limit = abs(offset) / MAX_OFFSET_RATIO
        if self.centred_residuals is not None or minimax - maximin >= limit:
            return None
        differences, remainders = two_sum(self.payoff, np.array(-offset))
        if np.mean(np.abs(differences) < limit) < 0.25:
            return None
        # The offset is an entry, and subtracting it as typed leaves no trace of the constant.
        residuals = self.residuals - self.residuals[self.payoff == offset][0]
        payoff, residuals = two_sum(differences, remainders + residuals)
        scale = float(np.abs(payoff).max()) or 1.0
        return replace(
            self, payoff=payoff, centred_residuals=residuals, cancellation_scale=scale
        ), offset

    def remove_offset(self) -> tuple[Game, float]:
        """Return the game minus a common offset of the payoffs, and that offset."""
        return self._centred_game or (self, 0.0)

    @cached_property
    def _regret_game(self) -> Game | None:
        """The game in regrets, if large payoffs would mask the small ones."""
        payoff = self.payoff
        regrets = np.stack([payoff.max(axis=0) - payoff, payoff - payoff.min(1, keepdims=True)])
        min_regret = float(regrets.min(where=regrets > 0, initial=np.inf))
        if self.cancellation_scale / MAX_REGRET_RATIO <= min_regret:
            return None
        from dynamics.models.matrix.regrets import create_regret_game

        return create_regret_game(payoff, self.residuals, min_regret)

    def remove_score_offsets(self) -> Game:
        """Return a game whose D and ∇ₚF each differ from these by a term common to all entries."""
        centred = self._centred_game[0] if self._centred_game else self
        return centred._regret_game or centred

    def get_scenario_label(self, scenario: int) -> str:
        """Return a description of the scenario with the 0-based index `scenario`."""
        return f"column {scenario + 1}"

    def estimate_costs(self) -> CostEstimate:
        """Return approximate running times, computed from the game's size."""
        return CostEstimate(40 + self.n_arms + self.n_scenarios, 100 + self.payoff.size / 2)

    def create_solver_adapter(self) -> "SolverAdapter":
        """Return the model's hooks for `solve`."""
        from dynamics.models.matrix.solver import MatrixSolverAdapter

        return MatrixSolverAdapter(self)

    def create_updater(self, oracle: "Oracle", scores: "Scores") -> "IncrementalUpdater":
        """Return the model's incremental step for `iterate`."""
        from dynamics.models.matrix.updater import create_updater

        return create_updater(self, oracle, scores)
