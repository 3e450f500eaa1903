"""The steps that the builders of all models share."""

from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.game import Game
from dynamics.inputs import validate_array

GameType = TypeVar("GameType", bound=Game)

IS_RESTORING = ContextVar("is_restoring", default=False)
"""True while the game of a saved result is rebuilt.

A builder then reproduces the game that was saved: it skips the checks and the choices that were
added after release 0.1.0.
"""


def finalize_game(game: GameType, p0: ArrayLike | None, mu0: ArrayLike | None) -> GameType:
    """Validate the labels and the default start, and record them in the game and its problem.

    Every builder ends with this call. Keys of `game.problem` whose value is None are dropped.
    """
    _validate_label_count(game.labels, game.n_arms, "arm")
    p, mu = game.start(p0, mu0)
    start = {
        key: point for key, point, given in (("p", p, p0), ("mu", mu, mu0)) if given is not None
    }
    problem = {**game.problem, "labels": game.labels, "start": start or None}
    problem = {key: value for key, value in problem.items() if value is not None}
    return replace(game, p0=p, mu0=mu, problem=problem).apply_residuals()


def get_labels(
    labels: Iterable[str] | None, table: Any, noun: str = "arm"
) -> tuple[str, ...] | None:
    """Return `labels` as a tuple, or else the index of the data frame `table` if it holds text."""
    if labels is None:
        labels = getattr(table, "index", None)
        if labels is None or callable(labels) or not all(isinstance(name, str) for name in labels):
            return None
    if isinstance(labels, str) or not np.iterable(labels):
        raise ProblemError(f"Labels must be a list of names, not {labels!r:.40}.")
    names = tuple(str(label) for label in labels)
    row_count = len(table) if isinstance(table, (list, tuple)) or np.ndim(table) else 1
    if row_count > 1:  # A single row may still be read as a vector.
        _validate_label_count(names, row_count, noun)
    return names


def validate_variances(variances: ArrayLike | None, count: int, noun: str = "arm") -> Array:
    """Return one positive variance for each of `count` arms or objectives; the default is 1."""
    if variances is None:
        return np.ones(count)
    values = validate_array("variances", variances if np.iterable(variances) else [variances], 1)
    if len(values) not in (1, count):
        raise ProblemError(f"variances has {len(values)} entries, but there are {count} {noun}s.")
    if (smallest := values.min()) <= 0:
        raise ProblemError(
            f"The variance of {noun} {values.argmin() + 1} is {smallest:g}, but must be positive."
        )
    return np.resize(values, count)


def validate_costs(costs: ArrayLike | None, arm_count: int) -> Array:
    """Return the positive cost of one sample of each arm; the default is 1."""
    values = np.ones(arm_count) if costs is None else validate_array("costs", costs, 1)
    if len(values) != arm_count:
        raise ProblemError(f"costs has {len(values)} entries, but there are {arm_count} arms.")
    if (smallest := values.min()) <= 0:
        raise ProblemError(
            f"The cost of arm {values.argmin() + 1} is {smallest:g}, but must be positive."
        )
    return values


def reject_answer(task: str, answer: int | None) -> None:
    """Raise if the key `answer` is given for a task that has a unique correct answer."""
    if answer is not None:
        raise ProblemError(f"The task {task!r} does not take the key 'answer': it has only one.")


def _validate_label_count(labels: tuple[str, ...] | None, count: int, noun: str) -> None:
    if labels is not None and len(labels) != count:
        raise ProblemError(f"There are {len(labels)} labels for {count} {noun}s.")
