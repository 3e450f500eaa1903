"""In a matrix game a step adds one row of the payoff to D and one column to g."""

import numpy as np

from dynamics._jit import Struct, compiled
from dynamics._linalg.vectors import axpy, copy_vector
from dynamics.arrays import Matrix
from dynamics.games.oracle import Oracle
from dynamics.iterates.scores import NO_INDEX, IncrementalUpdater, Scores
from dynamics.models.matrix.game import MatrixGame


class MatrixUpdaterState(Struct):
    """The payoff and its transpose, so that rows and columns are both contiguous."""

    scores: Scores
    rows: Matrix
    columns: Matrix


@compiled
def _update_scores(state: MatrixUpdaterState, arm: int, scenario: int) -> float:
    scores = state.scores
    if arm != NO_INDEX:
        axpy(scores.D, scores.step_size, state.rows[arm])
    if scenario != NO_INDEX and scores.is_vanilla:
        copy_vector(scores.g, state.columns[scenario])
    elif scenario != NO_INDEX:
        axpy(scores.g, scores.step_size, state.columns[scenario])
    return True


def create_updater(game: MatrixGame, oracle: Oracle, scores: Scores) -> IncrementalUpdater:
    """Return the updater of `scores`, and reduce `scores.cancellation_scale` where possible."""
    # Only entries of opposite signs cancel, so one large penalty must not widen the ties.
    cancelling_size = 2 * min(game.payoff.max(), -game.payoff.min())
    scores.cancellation_scale = np.clip(cancelling_size, 0, scores.cancellation_scale)
    columns = np.ascontiguousarray(game.payoff.T)
    state = MatrixUpdaterState(scores=scores, rows=game.payoff, columns=columns)
    return IncrementalUpdater(state, _update_scores)
