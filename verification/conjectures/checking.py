"""`check_conjecture`: search many games in parallel, and report a witness or the tightest case."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from dynamics.errors import BudgetError, ProblemError
from dynamics.flow.integrate import validate_speeds
from dynamics.games.game import Game, validate_game
from dynamics.inputs import validate_float, validate_integer
from dynamics.jobs.job import Job, WorkerLostError
from dynamics.jobs.local import run_adaptively
from dynamics.progress import show_progress
from verification.conjectures.language import Conjecture, parse_conjecture
from verification.conjectures.quantities import FlowVariant
from verification.conjectures.reporting import SearchSummary, report_search, report_violation
from verification.conjectures.search import Case, GameSearch, get_rank
from verification.conjectures.shrinking import Shrinker
from verification.verdicts import Check

# At a budget of 1: the total effort of the first stage, and the least number of its tasks.
TOTAL_EFFORT, MIN_TASK_COUNT = 100, 50
# The second stage continues from the most promising tasks, each with this effort.
REFINED_TASK_COUNT, REFINEMENT_EFFORT = 8, 4
MIN_EFFORT, MAX_BUDGET = 0.1, 10_000
# A game whose evaluation takes longer than this gets proportionally less effort.
CHEAP_EVALUATION_NS = 1000
SMALLER_GAME_COUNT = 20
WORKER_STARTUP_SECONDS = 1.5


class _SearchTask(NamedTuple):
    number: int
    game: Game
    effort: float
    best_points: tuple[Case, ...] = ()
    best_paths: tuple[Case, ...] = ()


class _TaskResult(NamedTuple):
    counts: Counter[str]
    horizon: float
    violation: Case | None
    tightest: Case | None
    undefined: Case | None
    best_points: tuple[Case, ...]
    best_paths: tuple[Case, ...]


def check_conjecture(
    conjecture: str,
    games: Game | Iterable[Game],
    seed: int = 0,
    budget: float | None = None,
    speeds: tuple[float, float] = (1, 1),
    temperature: float = 0.0,
    *,
    workers: int | None = None,
) -> Check:
    """Search for a game, a start and a time at which an inequality fails along the flow.

    A counterexample is moved to t = 0 where possible, and its start is rounded. If `games` is a
    list, its game is also reduced to few arms and round numbers. A single game is kept as it is.

    Parameters
    ----------
    conjecture : str
        An inequality in `V`, `V_p`, `V_mu`, `gap`, `F`, `min_D`, `F_star`, `t`, and entries such as
        `p1`, `mu1`, `D1` and `g1`. It may use the functions of formulas, `d(...)` for a time
        derivative and `initial(...)` for a value at t = 0.
    games : Game or iterable of Game
        The games to search. Those that lack an entry that the conjecture names are skipped.
    seed : int, default 0
        The seed of the search. With `budget`, it determines the result.
    budget : float, optional
        A multiplier of the number of points and paths. The default is 1.
    speeds : (float, float), default (1, 1)
        The speeds of p and μ, as in `integrate`.
    temperature : float, default 0
        The temperature of logit replies, as in `integrate`. `V` then includes the entropy terms.
    workers : int, optional
        The number of processes. By default a long search uses every processor.

    Returns
    -------
    Check
        The verdict is "refuted", "holds", or "inconclusive" if the conjecture could not be
        evaluated. `witness` has "problem", the keys for `build`, the start "p" and "mu", "time",
        and "confirmed", which is whether ball arithmetic proved the violation. If the conjecture
        holds, `where` is the tightest case. `evidence["search"]` is the amount of search.

    Raises
    ------
    ProblemError
        If the conjecture cannot be parsed, or another argument is invalid.

    Examples
    --------
    >>> import fwsp
    >>> result = fwsp.check_conjecture("d(gap) <= 0", fwsp.generate_games("gaussian", count=20))
    >>> result.verdict, len(result.witness["p"]), result.witness["time"]
    ('refuted', 3, 0.0)
    """
    if not isinstance(conjecture, str):
        raise ProblemError(
            f"conjecture must be text, such as 'd(V) <= -V', not {conjecture!r:.40}."
        )
    parsed, seed = parse_conjecture(conjecture), validate_integer("seed", seed)
    budget = 1.0 if budget is None else validate_float("budget", budget, 0, MAX_BUDGET)
    workers = None if workers is None else validate_integer("workers", workers, 1)
    family, skipped_count = _select_games(parsed, games)
    variant = FlowVariant(validate_speeds(speeds), validate_float("temperature", temperature, 0))
    if any(game.estimate_costs().calls_python for game in family):
        workers = 1
    summary = SearchSummary(parsed, variant, seed, skipped_count)
    for task, result in _search_games(parsed, variant, family, seed, budget, workers):
        summary.add_result(
            task.game, result.counts, result.horizon, result.tightest, result.undefined
        )
        if result.violation:
            search = GameSearch(parsed, task.game, variant, np.random.default_rng(seed))
            shrinker = Shrinker(search, result.violation, _scale_effort(task.game, 1))
            with show_progress("Shrinking the counterexample", 1):
                shrinker.move_to_start()
                if not isinstance(games, Game):
                    smaller = sorted(family, key=lambda game: game.n_arms)[:SMALLER_GAME_COUNT]
                    shrinker.shrink_game([game for game in smaller if "model" in game.problem])
                shrinker.round_start()
            original = search, result.violation
            return report_violation(summary, (shrinker.search, shrinker.case), original)
    return report_search(summary)


def _select_games(conjecture: Conjecture, games: Any) -> tuple[list[Game], int]:
    """Return the games that have every entry that `conjecture` names, and the number of others."""
    is_collection = isinstance(games, Iterable) and not isinstance(games, (str, dict))
    given = list(games) if is_collection else [games]
    if not given:
        raise ProblemError("games is empty.")
    for game in given:
        validate_game(game)
    family = [game for game in given if not conjecture.find_missing_entry(game)]
    if not family:
        largest = max(given, key=lambda game: game.n_arms)
        raise ProblemError(
            f"The conjecture names {conjecture.find_missing_entry(largest)}, but no game has that "
            f"entry ({largest})."
        )
    return family, len(given) - len(family)


def _scale_effort(game: Game, effort: float) -> float:
    cost = max(game.estimate_costs().evaluation_ns / CHEAP_EVALUATION_NS, 1)
    return max(effort / cost, MIN_EFFORT)


def _run_task(
    conjecture: Conjecture, variant: FlowVariant, seed: int, task: _SearchTask
) -> _TaskResult:
    search = GameSearch(conjecture, task.game, variant, np.random.default_rng([seed, task.number]))
    search.best_points, search.best_paths = list(task.best_points), list(task.best_paths)
    search.run(_scale_effort(task.game, task.effort))
    cases = search.violation, search.tightest, search.undefined
    best = tuple(search.best_points), tuple(search.best_paths)
    return _TaskResult(search.counts, search.horizon, *cases, *best)


def _search_games(
    conjecture: Conjecture,
    variant: FlowVariant,
    games: list[Game],
    seed: int,
    budget: float,
    workers: int | None,
) -> Iterator[tuple[_SearchTask, _TaskResult]]:
    """Search every game, and then further from the best cases. Stop at the first violation."""
    job = Job("Searching", partial(_run_task, conjecture, variant, seed))
    count = max(len(games), int(MIN_TASK_COUNT * budget))
    effort = budget * max(TOTAL_EFFORT / count, 0.5)
    tasks = [_SearchTask(k, games[k % len(games)], min(effort, 4)) for k in range(count)]
    results = _run_until_violation(job, tasks, workers)
    yield from zip(tasks, results)
    ranked = sorted(
        (min(map(get_rank, result.best_points + result.best_paths)), k)
        for k, result in enumerate(results)
        if result.best_points or result.best_paths
    )
    refinements = [
        _SearchTask(count + k, tasks[k].game, REFINEMENT_EFFORT * min(budget, 1), *results[k][-2:])
        for _, k in ranked[: int(np.ceil(REFINED_TASK_COUNT * budget))]
    ]
    yield from zip(refinements, _run_until_violation(job, refinements, workers))


def _run_until_violation(
    job: Job, tasks: list[_SearchTask], workers: int | None
) -> list[_TaskResult]:
    """Return the results up to the first violation in the order of `tasks`, for any `workers`."""
    pending: dict[int, _TaskResult] = {}
    results: list[_TaskResult] = []
    with show_progress(job.description, len(tasks)) as report, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="joblib")  # It warns about cancelled tasks.
        settings: dict[str, Any] = {
            "worker_count": workers,
            "startup_seconds": WORKER_STARTUP_SECONDS,
        }
        try:
            with closing(run_adaptively(job, cast(Any, tasks), report, **settings)) as done:
                for task, result in done:
                    pending[cast(_SearchTask, task).number] = result
                    while len(results) < len(tasks) and tasks[len(results)].number in pending:
                        results.append(pending.pop(tasks[len(results)].number))
                        if results[-1].violation:
                            return results
        except WorkerLostError as error:
            raise BudgetError(f"The search stopped, because {error}.") from error
    return results
