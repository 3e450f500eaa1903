"""Seeded families of random games."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.game import Game
from dynamics.inputs import find_choice, validate_choice, validate_integer
from dynamics.problems.building import build

MAX_GAMES, MAX_SIZE = 100_000, 10_000
MAX_ENTRIES = 10**8  # The limit on the numbers drawn for all games together.
MAX_ATTEMPTS = 200  # The number of invalid draws after which the arguments are rejected.
DECIMALS = 4
DEFAULT_DIMENSION = (2, 3)

_MEAN_SAMPLERS: dict[str, Callable[[Generator, Any], Array]] = {
    "gaussian": lambda random, shape: random.normal(size=shape),
    "bernoulli": lambda random, shape: random.uniform(0.05, 0.95, shape),
    "poisson": lambda random, shape: random.uniform(0.5, 5, shape),
    "exponential": lambda random, shape: random.uniform(0.5, 5, shape),
}
_FEATURE_MODELS = ("linear", "logistic")


def generate_games(
    model: str = "gaussian",
    n_arms: int | tuple[int, int] = (3, 6),
    count: int = 200,
    seed: int = 0,
    *,
    task: str | None = None,
    dimension: int | tuple[int, int] | None = None,
    **keys: object,
) -> list[Game]:
    """Draw random games of one model.

    Gaussian means, `theta` and matrix payoffs are standard normal. Bernoulli means are uniform on
    [0.05, 0.95], and Poisson and exponential means on [0.5, 5]. Feature vectors are uniform on the
    unit sphere. Numbers are rounded to four decimals. A draw that is not a valid problem, such as
    one with tied best arms or with too few arms for `k`, is replaced.

    Parameters
    ----------
    model : str, optional
        "gaussian", "bernoulli", "poisson", "exponential", "linear", "logistic" or "matrix".
    n_arms : int or (int, int), optional
        The number of arms, or its least and greatest values, both included.
    count : int, optional
        The number of games. The first games do not depend on it.
    seed : int, optional
        The seed of the random number generator.
    task : str, optional
        The task. The default is best-arm identification.
    dimension : int or (int, int), optional
        The number of features of a linear or logistic model, or of outputs for the task "pareto":
        2 to 3 by default. For a matrix game, the number of scenarios: as `n_arms` by default.
    **keys
        Further problem keys that all the games share, such as `k`, `threshold` or `epsilon`.

    Returns
    -------
    list of Game
        The games, named MODEL-1, MODEL-2 and so on. The `problem` of each rebuilds it.

    Raises
    ------
    ProblemError
        If an argument is invalid, or no valid game has these keys.

    Examples
    --------
    >>> import fwsp
    >>> games = fwsp.generate_games("bernoulli", n_arms=5, count=3, task="top-k", k=2)
    >>> [game.n_scenarios for game in games]
    [6, 6, 6]
    """
    model = validate_choice("model", model, [*_MEAN_SAMPLERS, *_FEATURE_MODELS, "matrix"])
    arm_range = _validate_range("n_arms", n_arms, 1 if model == "matrix" else 2)
    count, seed = validate_integer("count", count, 1, MAX_GAMES), validate_integer("seed", seed)
    dimension_range = None
    if model not in _MEAN_SAMPLERS or find_choice(task, ["pareto"]):
        default = arm_range if model == "matrix" else DEFAULT_DIMENSION
        dimension_range = _validate_range("dimension", default if dimension is None else dimension)
    elif dimension is not None:
        raise ProblemError(f"The model {model!r} takes a dimension only with the task 'pareto'.")
    if count * arm_range[1] * (dimension_range or (1, 1))[1] > MAX_ENTRIES:
        raise ProblemError(f"count × n_arms × dimension must be at most {MAX_ENTRIES:,}.")
    if drawn := sorted(keys.keys() & {"means", "arms", "theta", "payoff"}):
        raise ProblemError(f"The key {drawn[0]!r} is drawn at random, so it cannot be given.")
    shared = {"model": model} | ({} if task is None else {"task": task}) | keys

    def draw_game(index: int) -> Game:
        random, errors = np.random.default_rng([seed, index]), []
        for _ in range(MAX_ATTEMPTS):
            ranges = filter(None, (arm_range, dimension_range))
            shape = tuple(int(random.integers(low, high + 1)) for low, high in ranges)
            arrays = _draw_arrays(random, model, shape)
            problem = {key: array.round(DECIMALS).tolist() for key, array in arrays.items()}
            try:
                return replace(build(shared | problem), name=f"{model}-{index + 1}")
            except ProblemError as error:
                errors.append(error)
        raise errors[0]

    return [draw_game(index) for index in range(count)]


def _draw_arrays(random: Generator, model: str, shape: tuple[int, ...]) -> dict[str, Array]:
    """Return the random problem keys of one game, whose `shape` is (arms[, dimension])."""
    if model in _MEAN_SAMPLERS:
        return {"means": _MEAN_SAMPLERS[model](random, shape)}
    table = random.normal(size=shape)
    if model == "matrix":
        return {"payoff": table}
    if shape[1] > 1:  # The unit sphere of one dimension has only two points.
        table /= np.linalg.norm(table, axis=1, keepdims=True)
    return {"arms": table, "theta": random.normal(size=shape[1])}


def _validate_range(name: str, value: Any, minimum: int = 1) -> tuple[int, int]:
    bounds = value if isinstance(value, (tuple, list)) else (value, value)
    if len(bounds) != 2:
        raise ProblemError(f"{name} must be a whole number or a pair of them, not {value!r:.40}.")
    low, high = (validate_integer(name, bound, minimum, MAX_SIZE) for bound in bounds)
    if low > high:
        raise ProblemError(f"{name} must give its least value first, not {low} before {high}.")
    return low, high
