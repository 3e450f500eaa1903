"""Exact proofs that a linear bandit has a second optimal allocation."""

from fractions import Fraction

import numpy as np

from dynamics.arrays import Array
from dynamics.equilibrium.exact_uniqueness import (
    MAX_RATIONAL_COUNT,
    MIN_WEIGHT,
    SUPPORT_TOLERANCE,
    has_feasible_null_vector,
    has_sampled_duplicate,
    project_strategy,
)
from dynamics.games.tasks import THRESHOLD_INDEX
from dynamics.games.typed_numbers import read_rationals
from dynamics.models.linear.game import LinearGame

# The largest denominator tried when M⁻¹y is rounded to rationals.
MAX_DENOMINATOR = 10**4


def has_equivalent_design(game: LinearGame, p: Array, arms: Array, binding: Array) -> bool:
    """Return whether other weights give the same design matrix M, or the same binding M⁻¹y."""
    if "arms" not in game.problem:
        return False
    arms = arms[np.argsort(-p[arms])]
    if (rationals := _read_arms(game, arms)) is None:
        return False
    features, variances = rationals
    keys = [(max(tuple(row), tuple(-row)), variance) for row, variance in zip(*rationals)]
    if has_sampled_duplicate(keys, p[arms]):
        return True
    rows, columns = np.triu_indices(features.shape[1])
    subset = slice(len(rows) + 2)  # So many arms are always dependent.
    if len(arms[subset]) * len(rows) > MAX_RATIONAL_COUNT:
        return False
    products = features[subset][:, rows] * features[subset][:, columns] / variances[subset, None]
    if has_feasible_null_vector(products, np.count_nonzero(p[arms[subset]] > MIN_WEIGHT)):
        return True
    return binding.sum() == 1 and _has_second_design(game, p, int(binding.argmax()))


def _read_arms(game: LinearGame, arms: Array) -> tuple[Array, Array] | None:
    """Return the features and variances of `arms` as Fractions, or None if one is irrational."""
    variances = np.resize(np.array(game.problem["variances"], dtype=object), game.n_arms)[arms]
    selection = {"arms": [game.problem["arms"][arm] for arm in arms], "variances": variances}
    features, exact = (read_rationals({**game.problem, **selection}, key) for key in selection)
    return None if features is None or exact is None else (features, exact)


def _has_second_design(game: LinearGame, p: Array, scenario: int) -> bool:
    """Return whether a second optimum exists when only `scenario`, with normal y, binds.

    An allocation is then optimal if Mz = y and no arm has (a·z)²/σ² above y·z.
    """
    key = next(key for key in ("normals", "targets", "arms") if key in game.problem)
    if game.arms.size + game.targets.size > MAX_RATIONAL_COUNT:
        return False
    targets, rationals = read_rationals(game.problem, key), _read_arms(game, np.arange(game.n_arms))
    if targets is None or rationals is None:
        return False
    features, variances = rationals
    first, second = game.comparisons.first[scenario], game.comparisons.second[scenario]
    normal = targets[first] - int(second != THRESHOLD_INDEX) * targets[second]
    M = (game.arms.T * (p / game.variances)) @ game.arms
    rounded = np.linalg.lstsq(M, normal.astype(float), rcond=None)[0]
    z = np.array(
        [Fraction(entry).limit_denominator(MAX_DENOMINATOR) for entry in rounded], dtype=object
    )
    products = features @ z
    if (products**2 / variances).max() > normal @ z:
        return False
    # A leading column of zeros makes equal columns mean Mz − y = 0.
    matrix = np.c_[0 * products, features * (products / variances)[:, None] - normal]
    optimum = project_strategy(matrix, p, np.ones(matrix.shape[1], dtype=bool))
    if optimum is None or np.abs(optimum.astype(float) - p).max() > SUPPORT_TOLERANCE:
        return False
    return has_feasible_null_vector(matrix[optimum > 0], len(p))
