"""A game for a problem without `means` or `theta`, from which a learner takes its bandit model.

A placeholder takes the place of the missing key. A bandit model reads it only to simulate rewards
and to measure a simulation, so it has no effect on a learner.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.families import FAMILIES
from dynamics.games.frames import index_by_labels
from dynamics.games.game import Game
from dynamics.inputs import validate_array, validate_choice, validate_float, validate_integer
from dynamics.models.registry import select_rule
from dynamics.problems.building import build
from dynamics.problems.keys import normalize_problem
from dynamics.problems.parameters import Parameters

FEATURE_MODELS = ("linear", "logistic")
TRUTH_KEYS = ("means", "theta")
MAX_MEANS = 10**6
# Equal feature vectors are tied at the boundary of the answer for some θ, so several are tried.
MAX_PLACEHOLDERS = 32


def build_placeholder_game(problem: Mapping[str, Any]) -> tuple[Game, dict[str, Any]]:
    """Return a game for `problem`, and `problem` in a form that can be saved.

    The keys `n_arms` and `n_outputs` give the shape of the missing `means`.
    """
    validate_choice("model", problem.get("model"), [*FAMILIES, *FEATURE_MODELS])
    keys = normalize_problem(problem, ("n_arms", "n_outputs"))
    if given := [key for key in TRUTH_KEYS if key in keys]:
        raise ProblemError(
            f"An experiment estimates {given[0]} from its rewards, so remove that key. "
            "Give n_arms, or arms for a linear or logistic model."
        )
    if "known_variances" in keys and "variances" in keys:
        raise ProblemError("With known_variances = false an experiment takes no variances.")
    sizes: dict[str, int] = {
        key: validate_integer(key, keys.pop(key), 1, MAX_MEANS)
        for key in ("n_arms", "n_outputs")
        if key in keys
    }
    has_features = keys["model"] in FEATURE_MODELS
    attempt_count = MAX_PLACEHOLDERS if has_features else 1
    for seed in range(attempt_count):
        placeholder = (
            _sample_theta(keys, sizes, seed) if has_features else _create_means(keys, sizes)
        )
        if keys.get("task") == "half-spaces" and {"normals", "offsets"} <= keys.keys():
            placeholder = _find_point_outside_half_spaces(keys, placeholder)
        try:
            game = _build_game(keys | {"theta" if has_features else "means": placeholder})
            break
        except ProblemError as error:
            if seed == attempt_count - 1 or "undefined" not in str(error):
                raise
    saved = {key: value for key, value in game.problem.items() if key not in TRUTH_KEYS}
    return game, saved | sizes | {"answer": keys.get("answer")}


def _build_game(keys: dict[str, Any]) -> Game:
    rule = select_rule(keys)[0]
    if rule.question_builder:
        rule.validate_keys(keys)
        return resolve_name(rule.question_builder)(keys)
    if keys.get("task") != "epsilon-best-arm" or "answer" in keys:
        return build(keys)
    game = build(keys | {"answer": 1})  # Pinning an answer avoids the comparison of all of them.
    return replace(game, answer=None)


def _evaluate_key(keys: Mapping[str, Any], key: str) -> Any:
    return Parameters(keys.get("parameters", {})).evaluate(key, index_by_labels(keys[key]))


def _get_spread(keys: Mapping[str, Any]) -> float:
    """Return a bound on the differences of the placeholder's means, so that all are ε-good."""
    epsilon = validate_float("epsilon", _evaluate_key(keys, "epsilon")) if "epsilon" in keys else 0
    return min(epsilon, 1.0) / 2 if epsilon > 0 else 0.5


def _create_means(keys: Mapping[str, Any], sizes: Mapping[str, int]) -> Array:
    """Return distinct means in (0, 1), which every family allows."""
    if "n_arms" not in sizes:
        raise ProblemError(f"The model {keys['model']!r} needs n_arms, the number of arms.")
    arm_count, output_count = sizes["n_arms"], sizes.get("n_outputs", 1)
    is_pareto = keys.get("task") == "pareto"
    if is_pareto and "n_outputs" not in sizes:
        raise ProblemError("The task 'pareto' needs n_outputs, the number of objectives.")
    if output_count > 1 and not (is_pareto or "answers" in keys):
        raise ProblemError("n_outputs needs the task 'pareto' or the key answers.")
    if arm_count * output_count > MAX_MEANS:
        raise ProblemError(f"n_arms times n_outputs must be at most {MAX_MEANS:,}.")
    # The irrational offset keeps the means off a threshold.
    means = _get_spread(keys) * (np.arange(arm_count, 0, -1) - 1 / math.pi) / arm_count
    return np.tile(means[:, None], output_count) if is_pareto or output_count > 1 else means


def _sample_theta(keys: Mapping[str, Any], sizes: Mapping[str, int], seed: int) -> Array:
    if "arms" not in keys:
        raise ProblemError(f"The model {keys['model']!r} needs arms, a table of feature vectors.")
    arms = validate_array("arms", _evaluate_key(keys, "arms"), 2)
    if sizes.get("n_arms", len(arms)) != len(arms):
        raise ProblemError(f"n_arms is {sizes['n_arms']}, but arms has {len(arms)} rows.")
    if sizes.get("n_outputs", 1) > 1:
        raise ProblemError(f"The model {keys['model']!r} has one output, so remove n_outputs.")
    scales = np.abs(arms).max(axis=0)
    for key in keys.keys() & {"targets", "normals"}:
        table = validate_array(key, _evaluate_key(keys, key), 2)
        if table.shape[1] != len(scales):
            raise ProblemError(f"{key} has {table.shape[1]} columns, but arms has {len(scales)}.")
        scales = np.maximum(scales, np.abs(table).max(axis=0))
    direction = np.random.default_rng(seed).uniform(-0.5, 0.5, len(scales)) / len(scales)
    return _get_spread(keys) * direction / np.where(scales > 0, scales, 1.0)


def _find_point_outside_half_spaces(keys: Mapping[str, Any], point: Array) -> Array:
    """Return valid means or θ, of the size of `point`, with normals·point > offsets."""
    from scipy.optimize import linprog

    normals = validate_array("normals", _evaluate_key(keys, "normals"), 2)
    offsets = validate_array("offsets", _evaluate_key(keys, "offsets"), 1)
    if normals.shape != (len(offsets), point.size):
        raise ProblemError(
            f"normals must have a row for each of the {len(offsets)} offsets, and "
            f"{point.size} columns, but it has shape {normals.shape}."
        )
    if not (norms := np.abs(normals).max(axis=1)).all():
        return point  # The builder reports the zero normal.
    rows, bounds = [-normals / norms[:, None]], [-offsets / norms]
    scale = np.abs(bounds[0]).max() or 1.0
    family = FAMILIES.get(keys["model"])
    for sign, bound in zip((-1, 1), family.mean_bounds if family else ()):
        if math.isfinite(bound):
            rows.append(sign * np.eye(point.size))
            bounds.append(np.full(point.size, sign * bound))
    matrix = np.vstack(rows)
    result = linprog(  # The last variable is the least slack, which is maximised.
        np.append(np.zeros(point.size), -1.0),
        np.column_stack([matrix, np.ones(len(matrix))]),
        np.concatenate(bounds) / scale,
        bounds=[(None, None)] * point.size + [(None, 1.0)],
    )
    if not result.success or result.x[-1] <= 0:
        raise ProblemError("The half-spaces contain every instance, so none can be outside them.")
    return scale * result.x[:-1]
