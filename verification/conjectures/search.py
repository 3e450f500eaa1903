"""The search of one game for a start and a time at which a conjecture fails."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import BudgetError, ProblemError
from dynamics.flow import Path, integrate
from dynamics.games.game import Game
from verification.conjectures.intervals import (
    MAX_RELATIVE_ERROR,
    IntervalEvaluation,
    evaluate_conjecture,
)
from verification.conjectures.language import Conjecture
from verification.conjectures.quantities import (
    STATE_ERROR,
    TIE_TOLERANCE,
    FlowVariant,
    GameFlow,
    PathRows,
    PointQuantities,
)

CONCENTRATIONS = (0.1, 0.5, 1.0, 3.0, 30.0)
MIN_WEIGHT = 1e-9
# The work at an effort of 1: points in a batch, batches of local search, paths, and times on each.
BATCH_SIZE, GENERATION_COUNT, PATH_COUNT, TIME_COUNT = 192, 6, 4, 48
# Divisors of the work where each point needs a maximisation, or each path needs scipy.
GAP_COST, GAP_RATE_COST, LOGIT_PATH_COST = 6, 12, 6
PARENT_COUNT = 3
HORIZONS = (0.5, 2.0, 6.0, 16.0)
LONG_HORIZON, MAX_HORIZON = 60.0, 1e4
MAX_SWITCHES = 3000
MAX_BATCH_ENTRIES = 10**6
# A violation at t > 0 must recur at this tolerance of `integrate`.
STRICT_TOLERANCE = 1e-11


class Case(NamedTuple):
    """A conjecture's relative slack `margin` at `time`, on the path that starts from (p, μ)."""

    margin: float
    p: Array
    mu: Array
    time: float = 0.0
    is_violated: bool = False


def get_rank(case: Case) -> tuple[bool, float]:
    """Return the key that sorts violations first, and then by margin."""
    return not case.is_violated, case.margin


def rank_tightness(conjecture: Conjecture, case: Case) -> tuple[bool, float]:
    """Return the key that sorts by margin, but puts last an equality that t = 0 forces."""
    is_forced = not (case.time or conjecture.is_autonomous) and case.margin < MAX_RELATIVE_ERROR
    return is_forced, case.margin


class GameSearch:
    """Evaluates a conjecture on one game, and keeps the cases that come closest to violating it.

    Attributes
    ----------
    counts : Counter
        The numbers of "points", of "undecided" ones, of "paths" and of "truncated" ones.
    violation : Case or None
        A case at which the conjecture fails by more than the numerical error.
    tightest, undefined : Case or None
        The case of least margin, and one at which the conjecture is undefined.
    """

    def __init__(
        self, conjecture: Conjecture, game: Game, variant: FlowVariant, random: np.random.Generator
    ) -> None:
        self.conjecture, self.game, self.random = conjecture, game, random
        self.flow, self.counts, self.horizon = GameFlow(game, variant), Counter[str](), 0.0
        self.violation: Case | None = None
        self.tightest: Case | None = None
        self.undefined: Case | None = None
        self.best_points: list[Case] = []
        self.best_paths: list[Case] = []
        uses_gap = "gap" in conjecture.names
        self.point_cost = GAP_RATE_COST if "gap" in conjecture.rate_names else GAP_COST**uses_gap

    def run(self, effort: float, follows_paths: bool = True) -> Case | None:
        """Sample starts, optimise the best of them, and return a violation if there is one."""
        size = BATCH_SIZE * min(effort, 1) / self.point_cost
        size = max(
            4, int(min(size, MAX_BATCH_ENTRIES / (self.game.n_arms + self.game.n_scenarios)))
        )
        path_count = PATH_COUNT * effort * (1 if self.conjecture.is_autonomous else 3)
        path_count /= LOGIT_PATH_COST if self.flow.variant.temperature else self.point_cost**0.3
        path_count = int(np.ceil(path_count)) * follows_paths
        generation_count = int(np.ceil(GENERATION_COUNT * max(effort, 0.5)))
        steps: list[tuple[int, Callable[[], object]]] = [
            (int(np.ceil(effort)), lambda: self.try_points(*self.draw_starts(2 * size))),
            (generation_count // 2, lambda: self._optimize_points(size)),
            (path_count, lambda: self.try_path(*(side[-1] for side in self.draw_starts(2)))),
            (generation_count // 2, lambda: self._optimize_points(size)),
            (path_count // (2 if self.conjecture.is_autonomous else 1), self._optimize_path),
        ]
        for count, run_step in steps:
            for _ in range(count):
                if self.violation is None:
                    run_step()
        return self.violation

    def draw_starts(self, count: int) -> tuple[Array, Array]:
        """Return the game's start, then starts that are inside, near faces or near the optimum."""
        random, solution, sides = self.random, self.flow.solution, []
        shares = np.where(random.random(count) < 0.25, 10 ** random.uniform(-5, 0, count), 1)
        for side, start in enumerate(self.game.start()):
            concentration = random.choice(CONCENTRATIONS, (count, 1))
            weights = _normalize_rows(random.gamma(concentration, size=(count, len(start))))
            if solution is not None:
                optimum = solution.mu if side else solution.p
                weights = _normalize_rows(optimum + shares[:, None] * (weights - optimum))
            if side:
                is_vertex = random.random(count) < 0.05
                weights[is_vertex] = (weights == weights.max(axis=1, keepdims=True))[is_vertex]
            weights[0] = start
            sides.append(weights / weights.sum(axis=1, keepdims=True))
        return sides[0], sides[1]

    def perturb_starts(self, cases: list[Case], count: int) -> tuple[Array, Array]:
        """Return `count` starts near those of `cases`, at distances of every scale."""
        random, sides = self.random, []
        parents = random.integers(len(cases), size=count)
        for weights in (np.array([c.p for c in cases]), np.array([c.mu for c in cases])):
            shape = count, weights.shape[1]
            noise = random.normal(size=shape) * 10 ** random.uniform(-2.5, 0.5, (count, 1))
            is_moved = random.random(shape) < random.uniform(0.3, 1.5, (count, 1))
            sides.append(_normalize_rows(weights[parents] * np.exp(noise * is_moved)))
        return sides[0], sides[1]

    def evaluate_points(self, points: PointQuantities) -> IntervalEvaluation:
        """Evaluate the conjecture at `points`."""
        values = points.compute_variables(self.conjecture)
        return evaluate_conjecture(self.conjecture, values, len(points.p))

    def try_points(self, p: Array, mu: Array) -> IntervalEvaluation:
        """Evaluate the conjecture at t = 0 from each start, and record the outcome."""
        evaluation = self.evaluate_points(PointQuantities(self.flow, p, mu))
        cases = self._record_outcome(evaluation, lambda row: (p[row], mu[row], 0.0))
        self.best_points = sorted(self.best_points + cases, key=get_rank)[:PARENT_COUNT]
        if cases and cases[0].is_violated:
            self.violation = cases[0]
        return evaluation

    def try_path(self, p: Array, mu: Array, focus: float | None = None) -> None:
        """Evaluate the conjecture along one path, most densely near the time `focus`."""
        self.counts["paths"] += 1
        until = self._draw_horizon() if focus is None else max(1.5 * focus, 0.1)
        path = self.integrate_path(p, mu, until)
        self.counts["truncated"] += path is None or path.until < until
        if path is None:
            return
        points = self.sample_path(path, self._draw_times(path, focus))
        t, evaluation = points.t, self.evaluate_points(points)
        self.counts["followed"] += int(evaluation.is_satisfied[1:].any())
        self.horizon = max(self.horizon, t[evaluation.is_satisfied].max(initial=0))
        cases = self._record_outcome(evaluation, lambda row: (p, mu, float(t[row])))
        if cases and cases[0].is_violated:
            self.violation = self.confirm_on_path(cases[0])
            self.counts["unconfirmed"] += self.violation is None
            return
        self.best_paths = sorted(self.best_paths + cases[:1], key=get_rank)[:PARENT_COUNT]
        if cases and self.conjecture.is_autonomous:  # Its neighbours lie on both sides of a tie.
            row = t.searchsorted(cases[0].time)
            self.best_points.append(Case(cases[0].margin, points.p[row], points.mu[row]))

    def integrate_path(
        self, p: Array, mu: Array, until: float, tolerance: float = STATE_ERROR
    ) -> Path | None:
        """Return the path from (p, μ), or as much of it as can be computed."""
        budget = MAX_SWITCHES * (1 if tolerance == STATE_ERROR else 100)
        settings = {"tolerance": tolerance, "budget": budget, **self.flow.variant._asdict()}
        try:
            return integrate(self.game, until, [0], p0=p, mu0=mu, **settings)
        except BudgetError as error:
            return error.path
        except ProblemError:
            return None

    def sample_path(self, path: Path, times: Array, error: float = 0.0) -> PointQuantities:
        """Return the quantities at t = 0 and at those of `times` outside implicit steps."""
        t = np.union1d(0.0, times[(times <= path.until) & path.resolved(times)])
        states, K = path.trajectory.compute_states(t), self.game.n_arms
        # Each state of a path is a valid start, so its error matters only beside the time or start.
        error += (
            TIE_TOLERANCE
            if self.conjecture.is_autonomous
            else max(STATE_ERROR, path.trajectory.error_floor)
        )
        state_error, selection = np.where(t > 0, error, TIE_TOLERANCE), states.w.copy()
        selection[~path.resolved(t)] = np.nan
        if (tail := path.trajectory.asymptote) is not None:
            selection[t >= tail.t] = np.nan
            state_error[t > tail.t] += np.abs(tail.z - tail.w).max()
        rows = PathRows(t, selection[:, :K], selection[:, K:], state_error)
        return PointQuantities(self.flow, states.z[:, :K], states.z[:, K:], rows)

    def confirm_on_path(self, case: Case) -> Case | None:
        """Return `case` if it is a violation at two tolerances, beyond the paths' difference."""
        until, times = 1.01 * case.time + 1e-3, np.array([case.time])
        paths = [
            self.integrate_path(case.p, case.mu, until, tolerance)
            for tolerance in (STATE_ERROR, STRICT_TOLERANCE)
        ]
        if any(path is None or path.until < case.time for path in paths):
            return None
        states = [np.hstack(path(case.time)) for path in paths if path]
        error = 10 * float(np.abs(states[0] - states[1]).max())
        samples = [self.sample_path(path, times, error) for path in paths if path]
        if not all(points.t[-1] == case.time for points in samples):
            return None
        evaluations = [self.evaluate_points(points) for points in samples]
        is_violated = all(evaluation.is_violated[-1] for evaluation in evaluations)
        return case._replace(margin=float(evaluations[1].margin[-1])) if is_violated else None

    def _optimize_points(self, count: int) -> None:
        if self.best_points:
            self.try_points(*self.perturb_starts(self.best_points, count))

    def _optimize_path(self) -> None:
        if self.best_paths:
            p, mu = self.perturb_starts(self.best_paths[:1], 1)
            self.try_path(p[0], mu[0], self.best_paths[0].time)

    def _draw_horizon(self) -> float:
        constants = self.conjecture.time_constants
        if "t" in self.conjecture.names and self.random.random() < 0.3:
            reachable = [constant for constant in constants if constant < MAX_HORIZON]
            return max([LONG_HORIZON, *(1.5 * constant for constant in reachable)])
        return float(self.random.choice(HORIZONS)) / min(self.flow.variant.speeds)

    def _draw_times(self, path: Path, focus: float | None) -> Array:
        """Return times that are uniform, early, inside modes, and near `focus` or a constant."""
        random, count = self.random, max(2, int(TIME_COUNT / self.point_cost**0.6 / 4))
        ends = np.concatenate([[0.0], path.switch_times, [path.until]])
        modes = random.integers(len(ends) - 1, size=count)
        times = [
            path.until * (np.arange(count) + random.random(count)) / count,
            path.until * 10 ** random.uniform(-3, 0, count),
            ends[modes] + np.diff(ends)[modes] * random.choice([1e-3, 0.5, 1 - 1e-3], count),
        ]
        centres = [focus] if focus else self.conjecture.time_constants or [path.until / 2]
        offsets = random.normal(size=count) * 10 ** random.uniform(-3, -0.5, count)
        return np.concatenate([*times, random.choice(centres, count) * np.exp(offsets)])

    def _record_outcome(
        self,
        evaluation: IntervalEvaluation,
        locate_row: Callable[[int], tuple[Array, Array, float]],
    ) -> list[Case]:
        """Update the counts and the extreme cases, and return the best cases to search near."""
        margin, is_violated = evaluation.margin, evaluation.is_violated

        def create_case(row: int | np.integer) -> Case:
            return Case(float(margin[row]), *locate_row(int(row)), bool(is_violated[row]))

        self.counts["points"] += len(margin)
        self.counts["undecided"] += int((~evaluation.is_satisfied & ~is_violated).sum())
        if self.undefined is None and evaluation.is_undefined.any():
            self.undefined = create_case(evaluation.is_undefined.argmax())
        order = np.lexsort((margin, ~is_violated))
        for row in order[evaluation.is_satisfied[order]][:2]:
            cases = filter(None, [self.tightest, create_case(row)])
            self.tightest = min(cases, key=lambda case: rank_tightness(self.conjecture, case))
        # An equality is a plateau, from which the margin does not lead to a violation.
        is_informative = is_violated | (evaluation.slack.lower > 0) & (margin < np.inf)
        return [create_case(row) for row in order[is_informative[order]][:PARENT_COUNT]]


def _normalize_rows(weights: Array) -> Array:
    weights = np.maximum(weights, np.finfo(float).tiny)
    weights = np.maximum(weights / weights.sum(axis=1, keepdims=True), MIN_WEIGHT)
    return weights / weights.sum(axis=1, keepdims=True)
