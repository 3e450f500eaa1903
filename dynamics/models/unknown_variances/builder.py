"""The builder of Gaussian bandits with `known_variances = false`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dynamics.arrays import EPSILON, Array
from dynamics.errors import ProblemError
from dynamics.games.answers import select_answer
from dynamics.games.building import (
    finalize_game,
    get_labels,
    reject_answer,
    validate_costs,
    validate_variances,
)
from dynamics.games.frames import index_by_labels, validate_same_order
from dynamics.games.limits import validate_gap_range
from dynamics.games.tasks import TASKS, THRESHOLD_INDEX, ComparisonSet, Items, build_comparisons
from dynamics.games.tasks.epsilon_best_arm import list_epsilon_candidates, replace_answer
from dynamics.games.typed_numbers import export_typed, read_residuals
from dynamics.inputs import validate_array
from dynamics.models.unknown_variances.game import UnknownVarianceGame
from dynamics.models.unknown_variances.meeting import locate_folds


def build_unknown_variance_game(
    means: ArrayLike,
    model: str = "gaussian",
    *,
    known_variances: bool = False,
    task: str = "best-arm",
    k: int | None = None,
    threshold: float | None = None,
    epsilon: float | None = None,
    control: int | None = None,
    answer: int | None = None,
    variances: ArrayLike | None = None,
    costs: ArrayLike | None = None,
    labels: Iterable[str] | None = None,
    p0: ArrayLike | None = None,
    mu0: ArrayLike | None = None,
) -> UnknownVarianceGame:
    """Build the game of a pairwise task. The parameters are those of `bandit`."""
    if task not in TASKS:
        raise ProblemError(f"known_variances = false needs one of the tasks {', '.join(TASKS)}.")
    means = index_by_labels(means)
    validate_same_order(means=(means, "index"), variances=(variances, "index"))
    values, names = validate_array("means", means, 1), get_labels(labels, means)
    settings = {"k": k, "threshold": threshold, "epsilon": epsilon, "control": control}
    comparisons = build_comparisons(task, Items(values, EPSILON * abs(values), names), **settings)
    arm_variances, arm_costs = (
        validate_variances(variances, len(values)),
        validate_costs(costs, len(values)),
    )
    problem: dict[str, Any] = {"model": model, "means": export_typed(means, values), "task": task}
    problem |= {**settings, "known_variances": False, "answer": answer}
    problem |= {"variances": None if variances is None else arm_variances}
    problem |= {"costs": None if costs is None else arm_costs}

    def build_game(comparisons: ComparisonSet) -> UnknownVarianceGame:
        gaps, is_pair = _compute_gaps(comparisons, problem), comparisons.second != THRESHOLD_INDEX
        first, second = arm_variances[comparisons.first], arm_variances[comparisons.second]
        validate_gap_range(gaps, np.sqrt(first + is_pair * second), comparisons.describe_scenario)
        folds = locate_folds(first / gaps**2, second / gaps**2)
        return UnknownVarianceGame(
            name="gaussian bandit with unknown variances",
            problem=problem,
            n_arms=len(values),
            n_scenarios=len(gaps),
            labels=names,
            means=values,
            variances=arm_variances,
            costs=arm_costs,
            comparisons=comparisons,
            gaps=gaps,
            folds=np.where(is_pair[:, None], folds, np.inf),
        )

    if task != "epsilon-best-arm":
        reject_answer(task, answer)
        return finalize_game(build_game(comparisons), p0, mu0)
    candidates = list_epsilon_candidates(
        comparisons,
        lambda index: build_game(replace_answer(comparisons, index)),
        lambda: np.full(len(values), np.inf),
    )
    certified = select_answer(candidates, answer)
    game = build_game(replace_answer(comparisons, certified.number - 1))
    return finalize_game(replace(game, answer=certified), p0, mu0)


def _compute_gaps(comparisons: ComparisonSet, problem: dict[str, Any]) -> Array:
    """Return the distance by which each first mean must fall, in the numbers as typed."""
    means, first, second = comparisons.items.means, comparisons.first, comparisons.second
    values, residuals = (
        np.append(part, 0.0) for part in (means, read_residuals(problem, "means", means))
    )
    gaps = values[first] - values[second] - comparisons.threshold
    for key, sign in (("threshold", -1), ("epsilon", 1)):
        if problem[key] is not None:
            gaps += sign * read_residuals(problem, key, np.array(float(problem[key])))
    return gaps + (residuals[first] - residuals[second])
