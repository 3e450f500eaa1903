"""Solving and checking each point of a grid."""

import itertools
import math
from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import verification
from dynamics.arrays import Array
from dynamics.equilibrium import solve
from dynamics.errors import BudgetError, ProblemError
from dynamics.games.game import Game
from dynamics.inputs import validate_array, validate_integer
from dynamics.jobs.cache import ResultCache
from dynamics.jobs.job import Job, run_job
from dynamics.jobs.local import run_adaptively
from dynamics.problems import build
from dynamics.problems.parameters import resolve_parameter_name
from verification.sweeps.result import Sweep

PACKAGES = ("dynamics", "verification")
MAX_POINTS = 100_000


class SweepPoint(NamedTuple):
    """One entry of each of a Sweep's arrays, in their order."""

    value: float
    p: Array
    support: Array
    conditional: bool = False
    verdict: str = ""
    reason: str = ""
    error: str = ""
    answer: int = 0


def sweep(
    game: Game,
    vary: Mapping[str, ArrayLike],
    *,
    workers: int | None = None,
    checks: bool = True,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
) -> Sweep:
    """Solve and check a game at each combination of the values of one or two of its parameters.

    Parameters
    ----------
    game : Game
        A game whose problem has parameters.
    vary : mapping of str to array_like
        The values of each varied parameter, by name. The grid has at most 100,000 points.
    workers : int, optional
        The number of processes. By default all processors are used once the estimated
        remaining time exceeds their start-up time.
    checks : bool, default True
        Whether to run `check` at each point.
    seed : int, default 0
        The seed of `check`.
    out : str or os.PathLike, optional
        An output directory. Each finished point is stored under ``out/points``, and is reused by a
        later sweep of the same problem and parameters with the same `checks`, `seed` and code.

    Returns
    -------
    Sweep
        The value, optimal allocation and verdict at each point. A point that fails does not stop
        the sweep: its cause is in `Sweep.errors`.

    Raises
    ------
    ProblemError
        If an argument is invalid, or no point of the grid can be solved.
    BudgetError
        If a worker process dies.

    Examples
    --------
    >>> import fwsp
    >>> result = fwsp.sweep(fwsp.load("three-arm-c"), {"c": [1.5, 3]}, checks=False)
    >>> result.value.round(6).tolist()
    [0.18, 0.28125]
    """
    names, grid = _validate_grid(game, vary)
    workers = None if workers is None else validate_integer("workers", workers, 1, 1024)
    seed = validate_integer("seed", seed)
    inputs = (game.problem, names, game.n_arms, bool(checks), seed)
    cache = None if out is None else ResultCache(Path(out, "points"), game.name, inputs, PACKAGES)
    # The repr of a float is exact, so a key determines its point.
    combinations = itertools.product(*(axis.tolist() for axis in grid))
    keys = [",".join(map(repr, values)) for values in combinations]
    job = Job("Sweeping", partial(_run_point, *inputs), cache)
    points = [
        SweepPoint(*row)
        for row in run_job(job, keys, partial(run_adaptively, worker_count=workers))
    ]
    if not any(point.verdict or math.isfinite(point.value) for point in points):
        raise ProblemError(
            f"No point of the grid gives a game that can be solved: {points[0].error}"
        )
    shape = tuple(map(len, grid))
    columns = [np.array(column) for column in zip(*points)]
    arrays: list[Any] = [column.reshape(shape + column.shape[1:]) for column in columns]
    if not any(point.answer for point in points):
        arrays[SweepPoint._fields.index("answer")] = None
    return Sweep(game, names, grid, *arrays, seed=seed)


def _validate_grid(game: Game, vary: Mapping[str, Any]) -> tuple[list[str], list[Array]]:
    if not isinstance(vary, Mapping) or len(vary) not in (1, 2):
        raise ProblemError("A sweep varies one or two parameters, as in {'c': [1, 2, 3]}.")
    names = [resolve_parameter_name(name, game.problem.get("parameters", {})) for name in vary]
    if len(set(names)) < len(names):
        raise ProblemError(f"The parameter {names[0]} is varied twice.")
    grid = [validate_array(f"The grid of {name}", values, 1) for name, values in vary.items()]
    if (size := math.prod(map(len, grid))) > MAX_POINTS:
        raise ProblemError(f"The grid has {size:,} points, and the limit is {MAX_POINTS:,}.")
    return names, grid


def _run_point(
    problem: Mapping[str, Any], names: list[str], n_arms: int, checks: bool, seed: int, key: str
) -> tuple[Any, ...]:
    parameters = dict(zip(names, map(float, key.split(","))))
    return tuple(_evaluate_point(problem, parameters, n_arms, checks, seed))


def _evaluate_point(
    problem: Mapping[str, Any], parameters: dict[str, float], n_arms: int, checks: bool, seed: int
) -> SweepPoint:
    point = SweepPoint(math.nan, np.full(n_arms, np.nan), np.zeros(n_arms, bool))
    try:
        game = build(problem, parameters)
        if game.n_arms != n_arms:
            raise ProblemError("A sweep cannot change the number of arms.")
        point = point._replace(
            conditional=not game.concave, answer=game.answer.number if game.answer else 0
        )
        if checks:
            point = _add_verdict(point, verification.check(game, seed=seed))
        solution = solve(game)
    except ProblemError as error:
        return point._replace(error=str(error))
    except BudgetError as error:
        verdict = "refuted" if point.verdict == "refuted" else "inconclusive"
        return point._replace(verdict=verdict, error=str(error))
    if math.isinf(solution.upper):
        is_refuted = solution.concavity == "refuted"
        cause = "D is not concave" if is_refuted else "D's values contradict its gradient"
        return point._replace(error=f"{cause}, so F* has no upper bound.")
    if solution.concavity == "proved":
        point = point._replace(conditional=False)
    if solution.width > solution.tolerance:
        point = point._replace(
            error=f"The solver stopped at a relative gap of {solution.width:.1e}."
        )
    support = np.ones(n_arms, bool)
    support[solution.unsampled] = False
    return point._replace(value=solution.value, p=solution.p, support=support)


def _add_verdict(point: SweepPoint, report: "verification.Report") -> SweepPoint:
    point = point._replace(conditional=report["concavity"].verdict != "proved")
    if report.verdict in ("holds", "proved"):
        return point._replace(verdict=report.verdict)
    names = [check.name for check in report.checks if check.verdict == report.verdict]
    return point._replace(verdict=report.verdict, reason=", ".join(names))
