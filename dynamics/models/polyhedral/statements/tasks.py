"""The answers of the built-in tasks as statements, so that each task combines with `structure`."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from dynamics.arrays import EPSILON, Array
from dynamics.games.tasks import ComparisonSet, Items, build_comparisons
from dynamics.models.polyhedral.statements.claims import (
    AnswerClaim,
    AnswerSet,
    list_answers,
    list_largest,
)
from dynamics.models.polyhedral.statements.logic import (
    PiecewiseLinear,
    Statement,
    Values,
    create_constant,
    create_variable,
    require_all,
    require_any,
    require_order,
)


def list_task_answers(
    task: str,
    settings: Mapping[str, Any],
    level: Fraction,
    variables: range,
    labels: Sequence[str],
    noun: str,
) -> AnswerSet:
    """Return the answers of a task of `TASKS`. `level` is its exact threshold or ε."""
    items = [create_variable(variable) for variable in variables]

    def compare_means(means: Array) -> ComparisonSet:
        rounding = EPSILON * np.abs(means)
        return build_comparisons(task, Items(means, rounding, tuple(labels), noun), **settings)

    def build_contradiction(comparisons: ComparisonSet) -> Statement:
        means = [*comparisons.items.means, comparisons.threshold]
        sides = [*items, create_constant(level)]  # `THRESHOLD_INDEX` selects the last.
        reversals = []
        for scenario, pair in enumerate(zip(comparisons.first, comparisons.second)):
            lower, upper = sorted(pair, key=means.__getitem__)
            label = comparisons.describe_scenario(scenario)
            reversals.append(require_order(sides[upper], sides[lower], True, label))
        return require_any(reversals)

    def find_correct(values: Values) -> list[AnswerClaim]:
        comparisons = compare_means(np.array([values[k] for k in variables], dtype=float))
        key = tuple(comparisons.answer.tolist())
        label = ", ".join(labels[index] for index in key) or f"no {noun}"
        return [AnswerClaim(key, label, partial(build_contradiction, comparisons))]

    if task == "epsilon-best-arm":
        compare_means(np.zeros(len(items)))  # This validates the settings.
        return list_largest(items, labels, level)
    return AnswerSet((), find_correct)


def list_pareto_answers(output_count: int, labels: Sequence[str]) -> AnswerSet:
    """Return the answers that are the sets of arms which no other arm dominates."""
    from dynamics.models.pareto.scenarios import find_pareto_front

    def list_wins(winner: int, loser: int) -> list[Statement]:
        return [
            require_order(
                create_variable(loser * output_count + output),
                create_variable(winner * output_count + output),
                is_strict=True,
            )
            for output in range(output_count)
        ]

    def build_contradiction(front: tuple[int, ...]) -> Statement:
        exits = [
            require_all(list_wins(j, i), f"{labels[j]} dominates {labels[i]}")
            for i in front
            for j in front
            if i != j
        ]
        entries = [
            require_all((require_any(list_wins(j, i)) for i in front), f"{label} joins the front")
            for j, label in enumerate(labels)
            if j not in front
        ]
        return require_any(exits + entries)

    def find_correct(values: Values) -> list[AnswerClaim]:
        means = np.array(values, dtype=float).reshape(-1, output_count)
        front = tuple(find_pareto_front(means, tuple(labels)).tolist())
        label = ", ".join(labels[index] for index in front)
        return [AnswerClaim(front, label, partial(build_contradiction, front))]

    return AnswerSet((), find_correct)


def list_half_space_answers(normals: Array, offsets: Array, labels: Sequence[str]) -> AnswerSet:
    """Return the one answer that the instance is outside each half-space normal·z ≤ offset."""
    half_spaces = [
        require_order(
            PiecewiseLinear(dict(enumerate(normal))), create_constant(offset), label=label
        )
        for normal, offset, label in zip(normals, offsets, labels)
    ]
    answers = list_answers([require_any(half_spaces)], ["outside every half-space"])
    return answers._replace(numbered=())
