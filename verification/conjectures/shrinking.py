"""Reduce a counterexample to t = 0, to few arms and to round numbers, while it remains one."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from typing import Any

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import BudgetError, ProblemError
from dynamics.games.game import Game
from dynamics.problems import build
from dynamics.problems.writing import convert_to_plain
from verification.conjectures.quantities import PointQuantities
from verification.conjectures.search import Case, GameSearch

# The problem keys that have one row for each arm, and those that are rounded.
ARM_KEYS = ("means", "arms", "payoff", "variances", "costs", "labels")
NUMBER_KEYS = ("means", "arms", "theta", "payoff", "variances", "costs", "targets")
MAX_TRIALS = 150
MAX_DECIMALS = 3
MAX_TIED_STARTS = 60
ROUND_TIMES = (1.0, 0.1, 0.5, 2.0, 0.05, 5.0, 10.0, 20.0, 50.0, 100.0)
LATTICE_DENOMINATORS, LATTICE_SAMPLES = (10, 20, 100, 1000), 100

Problem = dict[str, Any]


def round_weights(weights: Array, digits: int = 15) -> list[Fraction]:
    """Round `weights` to `digits` digits, and adjust the largest so that they sum to 1."""
    entries = [Fraction(f"{weight:.{digits - 1}e}") for weight in weights]
    entries[int(weights.argmax())] += 1 - sum(entries)
    return entries


class Shrinker:
    """Holds a violation `case` of the game of `search`, and replaces both by simpler ones."""

    def __init__(self, search: GameSearch, case: Case, effort: float) -> None:
        self.search, self.case, self.effort, self.trial_count = search, case, effort, 0

    def move_to_start(self) -> None:
        """Look for a violation at t = 0, first at and near the state at which the path fails."""
        if self.case.time == 0:
            return
        search = self._create_search(self.search.game)
        if path := search.integrate_path(self.case.p, self.case.mu, self.case.time):
            state = Case(0.0, *path(min(self.case.time, path.until)))
            search.try_points(*search.perturb_starts([state], LATTICE_SAMPLES))
        self.case = search.run(4 * self.effort, follows_paths=False) or self.case

    def shrink_game(self, smaller_games: list[Game]) -> None:
        """Remove arms, features and scenarios, and then round the problem's numbers."""
        if "model" not in self.search.game.problem:
            return
        while any(self._try_problem(p, 2) for p in _generate_subproblems(self._get_problem())):
            self.move_to_start()
        for game in smaller_games:
            if game.n_arms < self.search.game.n_arms and self._try_problem(game.problem, 2):
                self.shrink_game(smaller_games)
                return
        self.trial_count = 0
        for decimals in range(MAX_DECIMALS + 1):
            problem, arrays = self._get_problem(), _read_arrays(self._get_problem())
            rounded = {key: (array.round(decimals) + 0).tolist() for key, array in arrays.items()}
            if problem | rounded == problem or self._try_problem(problem | rounded, 1):
                break
        for key, array in _read_arrays(self._get_problem()).items():
            for index in np.ndindex(array.shape):
                self._round_entry(key, index)

    def round_start(self) -> None:
        """Round p, μ and the time."""
        count = LATTICE_SAMPLES // 10 if self.case.time else LATTICE_SAMPLES
        for p, mu in self._generate_round_starts(count):
            if self._try_starts(p, mu):
                break
        if self.case.time and not (self.search.conjecture.is_autonomous and self._move_to_tie()):
            rounded = (float(f"{self.case.time:.{digits}g}") for digits in range(1, 12))
            self._adopt_first(self.case._replace(time=time) for time in (*ROUND_TIMES, *rounded))

    def _move_to_tie(self) -> bool:
        """Start on an exact tie, for a violation that occurs only in a sliding mode."""
        cases = []
        for p, mu in islice(self._generate_round_starts(LATTICE_SAMPLES * 10), 2):
            margin = self.search.evaluate_points(PointQuantities(self.search.flow, p, mu)).margin
            ties = np.flatnonzero(np.isinf(margin))[:MAX_TIED_STARTS]
            cases += [self.case._replace(p=p[row], mu=mu[row], time=0.0) for row in ties]
        return self._adopt_first(cases)

    def _adopt_first(self, cases: Iterable[Case]) -> bool:
        confirmed = next(filter(None, map(self.search.confirm_on_path, cases)), None)
        self.case = confirmed or self.case
        return confirmed is not None

    def _round_entry(self, key: str, index: tuple[int, ...]) -> None:
        problem = self._get_problem()
        array = np.array(problem[key], float)
        value = float(array[index])
        for simpler in dict.fromkeys([0, np.sign(value), *(round(value, k) for k in range(4))]):
            array[index] = simpler + 0.0
            if simpler == value or self._try_problem(problem | {key: array.tolist()}, 0.5):
                return

    def _get_problem(self) -> Problem:
        return convert_to_plain(self.search.game.problem)

    def _create_search(self, game: Game) -> GameSearch:
        search = self.search
        return GameSearch(search.conjecture, game, search.flow.variant, search.random)

    def _try_problem(self, problem: Mapping[str, Any], effort: float) -> bool:
        """Adopt `problem` if a short search finds a violation, at t = 0 if the current one is."""
        self.trial_count += 1
        if self.trial_count > MAX_TRIALS:
            return False
        try:
            game = build({key: value for key, value in problem.items() if key != "start"})
        except (BudgetError, ProblemError):
            return False
        if self.search.conjecture.find_missing_entry(game):
            return False
        search, case = self._create_search(replace(game, name="counterexample")), self.case
        if (game.n_arms, game.n_scenarios) == (len(case.p), len(case.mu)):
            if case.time:
                search.try_path(case.p, case.mu, case.time)
            else:
                search.try_points(case.p[None], case.mu[None])
        if violation := search.run(effort * self.effort, follows_paths=case.time > 0):
            self.search, self.case = search, violation
        return violation is not None

    def _generate_round_starts(self, count: int) -> Iterator[tuple[Array, Array]]:
        """Yield batches of starts, from the roundest to those with the most digits."""
        random, sides = self.search.random, (self.case.p, self.case.mu)
        for denominator in LATTICE_DENOMINATORS:
            if denominator >= max(map(len, sides)):
                # Half are near the current start and half anywhere. Every weight is positive.
                near = self.search.perturb_starts([self.case], count)
                lattice = [
                    1 + random.multinomial(denominator - side.shape[1], side)
                    for side in map(np.vstack, zip(near, self.search.draw_starts(count)))
                ]
                yield lattice[0] / denominator, lattice[1] / denominator
        for digits in range(1, 16):
            p, mu = (np.array([round_weights(side, digits)], float) for side in sides)
            if p.min() > 0 and mu.min() >= 0:
                yield p, mu

    def _try_starts(self, p: Array, mu: Array) -> bool:
        search = self._create_search(self.search.game)
        if self.case.time:
            for start in zip(p, mu):
                if search.violation is None:
                    search.try_path(*start, self.case.time)
        else:
            evaluation = search.evaluate_points(PointQuantities(search.flow, p, mu))
            for row in np.flatnonzero(evaluation.is_violated):
                case = Case(float(evaluation.margin[row]), p[row], mu[row], 0.0, True)
                search.violation = min(search.violation or case, case, key=lambda c: c.margin)
        self.case = search.violation or self.case
        return search.violation is not None


def _read_arrays(problem: Problem) -> dict[str, Array]:
    """Return the entries of `problem` that can be rounded, which excludes quoted expressions."""
    arrays = {key: np.array(problem[key]) for key in NUMBER_KEYS if key in problem}
    return {key: array for key, array in arrays.items() if array.dtype.kind in "if"}


def _generate_subproblems(problem: Problem) -> Iterator[Problem]:
    """Yield `problem` without some of its arms, and then without one column of its table."""
    table_key = next((key for key in ARM_KEYS[:3] if key in problem), None)
    if table_key is None:
        return
    table = np.array(problem[table_key], object)
    # The variances of a table of means belong to its columns.
    column_keys = ["theta"] + ["variances"] * (table_key == "means" and table.ndim == 2)
    for axis, length in enumerate(table.shape):
        keys = column_keys if axis else [key for key in ARM_KEYS if key not in column_keys]
        vectors = {key: np.array(problem[key], object) for key in keys if key in problem}
        vectors = {key: v for key, v in vectors.items() if v.shape[:1] == (length,)}
        halves = [slice(length // 2, None), slice(length // 2)] if length > 5 else []
        for removed in [*halves, *range(length - 1, -1, -1)] if length > 1 else []:
            smaller = {key: np.delete(v, removed, 0).tolist() for key, v in vectors.items()}
            yield problem | smaller | {table_key: np.delete(table, removed, axis).tolist()}
