"""The loop of an update rule that is written in Python."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.game import Game
from dynamics.games.oracle import evaluate_scores_once
from dynamics.inputs import validate_integer, validate_simplex_point
from dynamics.iterates.step_sizes import MAX_BATCH_SIZE, compute_step_sizes
from dynamics.progress import show_progress

CUSTOM_RULE = "custom"


class Iterate(NamedTuple):
    """The state that a custom rule receives. Its arrays are copies, which the rule may keep.

    Attributes
    ----------
    n : int
        The index of the iterate.
    t : float
        The sum of p's step sizes so far.
    p, g : ndarray, shape (n_arms,)
        The allocation, and the gradient ∇ₚF(p, μ).
    mu, D : ndarray, shape (n_scenarios,)
        The skeptic's strategy, and D(p, x) for each scenario x.
    game : Game
        The game that is played.
    """

    n: int
    t: float
    p: Array
    mu: Array
    D: Array
    g: Array
    game: Game


UpdateRule = Callable[[Iterate], tuple[ArrayLike, ArrayLike]]


def run_custom_rule(
    game: Game, rule: UpdateRule, step_sizes: tuple[str, str], start: Array, checkpoint_steps: Array
) -> tuple[Array, Array]:
    """Return a row of p and μ, and a row of the two clocks, for each of `checkpoint_steps`."""
    first_n, last_n = int(checkpoint_steps[0]), int(checkpoint_steps[-1])
    points = np.empty((len(checkpoint_steps), len(start)))
    clocks = np.zeros((len(checkpoint_steps), 2))
    oracle, point, clock, row = game.create_oracle(), start.copy(), np.zeros(2), 1
    points[0], (p, mu) = start, np.split(point, [game.n_arms])
    with show_progress("Iterating", last_n - first_n) as report:
        for batch_start in range(first_n, last_n, MAX_BATCH_SIZE):
            batch_stop = min(batch_start + MAX_BATCH_SIZE, last_n)
            batch = compute_step_sizes(step_sizes, batch_start, batch_stop).T
            for n, sizes in enumerate(batch, batch_start):
                D, g = np.empty(len(mu)), np.empty(len(p))
                evaluate_scores_once(oracle, p, mu, D, g)
                game.raise_if_failed(oracle)
                replies = rule(Iterate(n, float(clock[0]), p.copy(), mu.copy(), D, g, game))
                if not isinstance(replies, (tuple, list)) or len(replies) != 2:
                    raise ProblemError(
                        f"rule must return the pair (q, nu), but at n = {n:,} it returned "
                        f"{replies!r:.60}."
                    )
                _move_strategy(p, replies[0], sizes[0], f"At n = {n:,} the rule's q")
                _move_strategy(mu, replies[1], sizes[1], f"At n = {n:,} the rule's nu")
                clock += sizes
                if n + 1 == checkpoint_steps[row]:
                    points[row], clocks[row], row = point, clock, row + 1
                report(n + 1 - first_n)
    return points, clocks


def _move_strategy(strategy: Array, reply: ArrayLike, step_size: float, name: str) -> None:
    """Move `strategy` in place towards `reply`, which is an index or a probability vector."""
    strategy *= 1 - step_size
    if isinstance(reply, (int, np.integer)):
        strategy[validate_integer(name, int(reply), 0, len(strategy) - 1)] += step_size
    else:
        strategy += step_size * validate_simplex_point(name, reply, len(strategy), interior=False)
