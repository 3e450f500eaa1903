"""Identification tasks. To add one, write a module here and add an entry to `TASKS`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

from dynamics.errors import ProblemError
from dynamics.games.tasks.beat_control import build_control_comparisons
from dynamics.games.tasks.comparisons import THRESHOLD_INDEX, ComparisonSet, Items
from dynamics.games.tasks.epsilon_best_arm import build_epsilon_comparisons
from dynamics.games.tasks.threshold import build_threshold_comparisons
from dynamics.games.tasks.top_k import build_top_k_comparisons


class Task(NamedTuple):
    """The definition of a task, which `solve` and `learn` both use."""

    build: Callable[..., ComparisonSet]
    """(items, *the values of `keys`) → the comparisons that determine the answer."""
    keys: tuple[str, ...] = ()
    """The problem keys that the task requires."""
    partition: Literal["rank", "threshold"] | None = None
    """Set if the answer is always the k best items, or always the items above the threshold.

    `learn` then updates the answer in compiled code, and has a smaller stopping threshold.
    """


TASKS = {
    "best-arm": Task(build_top_k_comparisons, (), "rank"),
    "top-k": Task(build_top_k_comparisons, ("k",), "rank"),
    "threshold": Task(build_threshold_comparisons, ("threshold",), "threshold"),
    "epsilon-best-arm": Task(build_epsilon_comparisons, ("epsilon",)),
    "beat-control": Task(build_control_comparisons, ("control",)),
}


def build_comparisons(task: str, items: Items, **settings: object) -> ComparisonSet:
    """Apply a task to `items`. A value of None in `settings` is a key that the user omitted."""
    keys = TASKS[task].keys
    for key, value in settings.items():
        if (value is None) == (key in keys):
            verb = "needs" if value is None else "does not take"
            raise ProblemError(f"The task {task!r} {verb} the key {key!r}.")
    return replace(TASKS[task].build(items, *(settings[key] for key in keys)), task=task)


__all__ = ["TASKS", "THRESHOLD_INDEX", "ComparisonSet", "Items", "Task", "build_comparisons"]
