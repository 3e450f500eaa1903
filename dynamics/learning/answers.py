"""The answer of an instance and its scenarios, updated in place as the instance changes."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dynamics._jit import AnyStruct, Struct, call_python, compiled, kernel
from dynamics._linalg.vectors import copy_vector
from dynamics.arrays import Indices, Vector
from dynamics.errors import ProblemError

if TYPE_CHECKING:
    from dynamics.learning.model import BanditModel


class EmptyState(Struct):
    """The state of operations that have none."""

    unused: int = 0


class Delegate(Struct):
    """Operations that replace those on the comparisons `high` and `low`, unless they are null."""

    state: Struct
    update_answer: Callable[[AnyStruct, AnyStruct, Vector], None] | None = None
    """(state, answer, values)."""
    sample_alternative: Callable[[AnyStruct, AnyStruct], float] | None = None
    """(posterior, state) → a scenario."""
    compute_likelihood_ratio: Callable[[AnyStruct, AnyStruct, AnyStruct, float], float] | None = (
        None
    )
    """(posterior, state, answer, cutoff) → the log GLR, which may be inexact up to `cutoff`."""
    estimate_log_error: Callable[[AnyStruct, AnyStruct, AnyStruct], float] | None = None
    """(posterior, state, rng) → the log posterior probability that the answer is wrong."""


NO_DELEGATE = Delegate(state=EmptyState())


class AnswerState(Struct):
    """The answer `order[:size]`. Scenario x puts the value `low[x]` above the value `high[x]`."""

    order: Indices
    size: int
    high: Indices
    low: Indices
    is_top_k: bool
    has_scenarios: bool = False
    callback_id: int = 0
    """For a task that declares no partition, the Python function that applies it to `values`."""
    values: Vector
    delegate: Delegate = NO_DELEGATE
    id: int = 0
    """The number that a delegate gives to the answer."""


def create_answer(model: "BanditModel", order: Indices) -> AnswerState:
    """Create an answer. A top-k tie favours the previous answer, and at first follows `order`."""
    high, low = np.zeros((2, model.scenario_count), np.int64)
    answer = AnswerState(
        order=order.copy(),
        size=model.top_count,
        high=high,
        low=low,
        is_top_k=model.top_count > 0,
        values=np.empty(model.value_count),
    )
    if model.task.partition is None:
        callback = vars(answer)["callback"] = partial(_apply_task, model, answer)  # Keeps it alive.
        answer.callback_id = id(callback)
    return answer


def _apply_task(model: "BanditModel", answer: AnswerState) -> int:
    """Set the scenarios and items of `answer` from `answer.values`, and return its size."""
    comparisons, values = model.apply_task(answer.values), answer.values
    if len(comparisons.first) != model.scenario_count:
        raise ProblemError(
            f"The learners need the same number of scenarios for every answer, but the task "
            f"{model.comparisons.task!r} gave {model.scenario_count} and {len(comparisons.first)}."
        )
    indices = np.append(model.item_indices, len(values) - 1)  # THRESHOLD_INDEX selects the last.
    first, second = indices[comparisons.first], indices[comparisons.second]
    is_ordered = values[first] >= values[second]
    answer.high[:], answer.low[:] = np.where(is_ordered, [first, second], [second, first])
    answer.order[: len(comparisons.answer)] = indices[comparisons.answer]
    return len(comparisons.answer)


@compiled
def update_answer(answer: AnswerState, values: Vector) -> None:
    """Set `answer` to that of the instance `values`, of shape (value_count,)."""
    if answer.delegate.update_answer:
        answer.delegate.update_answer(answer.delegate.state, answer, values)
    elif answer.is_top_k:
        _update_top_k(answer, values)
    elif answer.callback_id == 0:
        _split_at_threshold(answer, values)
    elif not (answer.has_scenarios and is_correct(answer, values)):
        copy_vector(answer.values, values)
        answer.size = int(call_python(answer.callback_id))
    answer.has_scenarios = True


@kernel
def is_correct(answer: AnswerState, values: Vector) -> bool:
    """Return whether every comparison of `answer` holds strictly in the instance `values`."""
    if answer.is_top_k:
        least = math.inf
        for index in range(len(answer.order)):
            if index < answer.size:
                least = min(least, values[answer.order[index]])
            elif values[answer.order[index]] >= least:
                return False
        return True
    for x in range(len(answer.high)):
        if values[answer.high[x]] <= values[answer.low[x]]:
            return False
    return True


@kernel
def _update_top_k(answer: AnswerState, values: Vector) -> None:
    while swap_boundary_items(answer, values):
        answer.has_scenarios = False
    if not answer.has_scenarios:
        x = 0
        for inside in range(answer.size):
            for outside in range(answer.size, len(answer.order)):
                answer.high[x], answer.low[x] = answer.order[inside], answer.order[outside]
                x += 1


@kernel
def swap_boundary_items(answer: AnswerState, values: Vector) -> bool:
    """Swap the best item outside the answer with the worst inside, if it is larger."""
    order, worst, best = answer.order, 0, answer.size
    for index in range(1, answer.size):
        if values[order[index]] < values[order[worst]]:
            worst = index
    for index in range(answer.size + 1, len(order)):
        if values[order[index]] > values[order[best]]:
            best = index
    is_swapped = values[order[best]] > values[order[worst]]
    if is_swapped:
        order[worst], order[best] = order[best], order[worst]
    return is_swapped


@kernel
def _split_at_threshold(answer: AnswerState, values: Vector) -> None:
    threshold_index, item_count = len(values) - 1, len(answer.order)
    answer.size = 0
    for x in range(item_count):
        item = threshold_index - item_count + x
        if values[item] > values[threshold_index]:
            answer.high[x], answer.low[x] = item, threshold_index
            answer.order[answer.size] = item
            answer.size += 1
        else:
            answer.high[x], answer.low[x] = threshold_index, item
