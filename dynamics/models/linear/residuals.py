"""Correction of a linear game for the rounding of typed numbers that nearly cancel."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from dynamics.arrays import EPSILON, Array
from dynamics.errors import ProblemError
from dynamics.games.tasks import THRESHOLD_INDEX
from dynamics.games.typed_numbers import MAX_CANCELLATION, read_residuals
from dynamics.models.linear.game import LinearGame

LinearGameType = TypeVar("LinearGameType", bound=LinearGame)


def apply_residuals(game: LinearGameType) -> LinearGameType:
    """Return the game on the numbers typed in `game.problem`, with `input_error` set."""
    original = game.uncorrected or (game.margins, game.unit_arms, game.unit_normals)
    margins, unit_arms, unit_normals = original
    first, second = game.comparisons.first, game.comparisons.second
    deviations = np.sqrt(game.variances)
    thresholds = np.asarray(getattr(game.comparisons, "offsets", game.comparisons.threshold))
    threshold_indices = first if thresholds.ndim else ()

    def add_pairs(values: Array) -> Array:
        return values[first] + (second != THRESHOLD_INDEX) * values[second]

    # The factors by which each quantity amplifies the relative rounding error of its inputs.
    weights = np.hypot.reduce(np.abs(game.basis), axis=1)
    margin_condition = add_pairs(abs(game.targets) @ abs(game.theta)) + abs(
        thresholds[threshold_indices]
    )
    margin_condition /= margins
    normal_condition = add_pairs(_compute_row_norms(game.targets * weights))
    normal_condition /= margins * _compute_row_norms(unit_normals.T)
    arm_condition = _compute_row_norms(game.arms * weights)
    arm_condition /= np.maximum(deviations * _compute_row_norms(unit_arms.T), 1e-300)
    scenarios = np.flatnonzero(np.maximum(margin_condition, normal_condition) > MAX_CANCELLATION)
    arms = arm_condition > MAX_CANCELLATION / 4

    if arms.any():
        selected = np.broadcast_to(arms[:, None], game.arms.shape)
        shifts = read_residuals(game.problem, "arms", game.arms, selected) @ game.basis
        unit_arms = np.ascontiguousarray(unit_arms + shifts.T / deviations)
        arm_condition[arms] *= 4 * EPSILON
    if scenarios.size:
        normal_shifts, margin_shifts = _compute_shifts(game, scenarios, thresholds)
        old_margins, margins, unit_normals = margins[scenarios], margins.copy(), unit_normals.copy()
        margins[scenarios] += margin_shifts
        if margins.min() <= 0:
            label = game.get_scenario_label(int(margins.argmin()))
            raise ProblemError(f"The margin of the scenario '{label}' is 0 to within rounding.")
        shifted = unit_normals[:, scenarios] * old_margins + (normal_shifts @ game.basis).T
        unit_normals[:, scenarios] = shifted / margins[scenarios]
        margin_condition[scenarios] *= 4 * EPSILON * old_margins / margins[scenarios]
        normal_condition[scenarios] *= 4 * EPSILON
    condition = 2 * margin_condition.max() + normal_condition.max() + arm_condition.max()
    return replace(
        game,
        margins=margins,
        unit_arms=unit_arms,
        unit_normals=unit_normals,
        uncorrected=original,
        input_error=EPSILON * float(condition + 2),
    )


def _compute_shifts(game: LinearGame, scenarios: Array, thresholds: Array) -> tuple[Array, Array]:
    """Return what the residuals add to the signed normals and the margins of `scenarios`."""
    problem, targets = game.problem, game.targets
    first, second = game.comparisons.first[scenarios], game.comparisons.second[scenarios]
    is_pair = (second != THRESHOLD_INDEX)[:, None]
    selected = np.zeros(targets.shape, dtype=bool)
    selected[first] = selected[second[second != THRESHOLD_INDEX]] = True
    key = next((key for key in ("normals", "targets") if key in problem), "arms")
    residuals = read_residuals(problem, key, targets, selected & (targets != 0))
    theta = read_residuals(problem, "theta" if "theta" in problem else "means", game.theta)
    if thresholds.ndim:
        threshold_shifts = read_residuals(problem, "offsets", thresholds)[first]
    elif "epsilon" in problem:
        threshold_shifts = -read_residuals(problem, "epsilon", -thresholds)
    else:
        threshold_shifts = read_residuals(problem, "threshold", thresholds)
    normals, differences = game.normals[scenarios], targets[first] - is_pair * targets[second]
    signs = np.sign((np.sign(normals) * differences).sum(axis=1))
    shifts = residuals[first] - is_pair * residuals[second]
    margin_shifts = signs * (shifts @ game.theta - threshold_shifts) + normals @ theta
    return signs[:, None] * shifts, margin_shifts


def _compute_row_norms(table: Array) -> Array:
    """Return the Euclidean norm of each row."""
    return np.sqrt(np.einsum("ik,ik->i", table, table))
