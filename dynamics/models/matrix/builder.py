"""The builder of matrix games."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from dynamics.games.building import finalize_game, get_labels
from dynamics.games.frames import index_by_labels
from dynamics.games.typed_numbers import export_typed
from dynamics.inputs import validate_array
from dynamics.models.matrix.game import MatrixGame


def matrix_game(
    payoff: ArrayLike,
    *,
    labels: Iterable[str] | None = None,
    p0: ArrayLike | None = None,
    mu0: ArrayLike | None = None,
) -> MatrixGame:
    """Build the zero-sum game F(p, μ) = pᵀ·payoff·μ, in which p maximises and μ minimises.

    Parameters
    ----------
    payoff : array_like, shape (K, X)
        The payoff, with a row for each of K arms and a column for each of X scenarios.
    labels : iterable of str, optional
        A name for each arm. The default is the text index of a data frame, or "arm 1", "arm 2", …
    p0 : array_like, shape (K,), optional
        The default initial allocation, with positive entries that sum to 1. Uniform if omitted.
    mu0 : array_like, shape (n_scenarios,), optional
        The default initial mixture of scenarios, which sums to 1. Uniform if omitted.

    Returns
    -------
    Game
        The game, in which D(p) = pᵀ·payoff.

    Raises
    ------
    ProblemError
        If `payoff` is not a table of finite numbers, or the labels or the start do not match it.

    Examples
    --------
    >>> import fwsp
    >>> fwsp.matrix_game([[2, 0], [0, 1]]).D([0.25, 0.75]).tolist()
    [0.5, 0.75]
    """
    payoff = index_by_labels(payoff)
    names, values = get_labels(labels, payoff), validate_array("payoff", payoff, 2)
    game = MatrixGame(
        name="matrix game",
        problem={"model": "matrix", "payoff": export_typed(payoff, values)},
        n_arms=values.shape[0],
        n_scenarios=values.shape[1],
        labels=names,
        cancellation_scale=float(np.abs(values).max()) or 1.0,
        payoff=values,
    )
    return finalize_game(game, p0, mu0)
