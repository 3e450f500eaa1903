"""The iterates follow the solutions of (5) ever more closely as n₀ grows.

They need not follow the solution that `integrate` picks. Where that one is sensitive, they are
compared with short paths from later iterates. Where it is one of many, their residual in (5) is
measured: as that vanishes, so does their distance from the set of all solutions.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dynamics.arrays import Array
from dynamics.flow import Path
from dynamics.iterates import Run, compare, residual
from verification.conclusions.context import CheckContext, StartPoint
from verification.verdicts import Check

NAME = "tracking"
WINDOW_LENGTH = 2.0
MIN_WINDOW_LENGTH = 0.05
RESTART_TIMES = (0.25, 1.0, 1.7)
RESTART_WINDOW = 0.25
RESTART_SWITCHES = 20
MIN_RESTART_LENGTH = 1e-4
MIN_INITIAL_N0, MAX_INITIAL_N0 = 300, 100_000
INITIAL_BUDGET_FRACTION = 0.02
"""The first runs start from the largest power of ten that needs at most this part of the budget."""
MAX_N0 = 10**10
N0_COUNT = 4
"""The number of values of n₀, a decade apart where the budget allows."""
MIN_DECAY_EXPONENT = 0.3
DISTANCE_TOLERANCE = 0.01
NEGLIGIBLE_DISTANCE = 1e-8


class DistanceSeries(NamedTuple):
    """One quantity that should vanish as n₀ grows."""

    quantity: str
    start: StartPoint
    n0: Array
    size: Array
    time: float
    """Where it is largest at the last n₀."""
    tolerance: float

    @property
    def margin(self) -> float:
        """Nonnegative if the quantity is small, and still shrinking at the last n₀."""
        decay_bound = (self.size[:-1] * (self.n0[:-1] / self.n0[-1]) ** MIN_DECAY_EXPONENT).min()
        return float(1 - self.size[-1] / max(min(decay_bound, self.tolerance), NEGLIGIBLE_DISTANCE))

    @property
    def description(self) -> str:
        """A sentence that states the first and last values and the fitted rate."""
        text = (
            f"As n₀ grows from {self.n0[0]:,} to {self.n0[-1]:,}, the {self.quantity} goes from "
            f"{self.size[0]:.2g} to {self.size[-1]:.2g}"
        )
        if self.size.min() <= 0:
            return text
        rate = np.polyfit(np.log(self.n0), np.log(self.size), 1)[0]
        return f"{text}, like n₀^{rate:.2f}" if rate < -0.01 else text


@dataclass(eq=False)
class _TrackingWindow:
    """An interval of one solution, and runs from its start."""

    context: CheckContext
    path: Path
    length: float
    name: str = "the flow"
    runs: dict[int, Run] = field(default_factory=dict)

    def generate_series(self, steps: float) -> Iterator[DistanceSeries]:
        """Yield the series for runs of at most `steps` steps, the most direct measure first."""
        if self.path.until >= MIN_WINDOW_LENGTH:
            yield (direct := self.measure_distance(steps))
            if self.path.unique is not False and not self._is_explained_by_ties(direct):
                if restarted := [window.measure_distance(steps) for window in self._restarts]:
                    yield min(restarted, key=lambda series: series.margin)
                if not any(
                    self.context.may_branch(window.path) for window in (self, *self._restarts)
                ):
                    return
        yield self._measure_residual(steps)

    def measure_distance(self, steps: float) -> DistanceSeries:
        runs, end = self._compute_runs(steps), min(self.length, self.path.until)
        compared = [compare(run, self.path, (0, end)) for run in runs]
        size = np.array([comparison.distance.max() for comparison in compared])
        time = compared[-1].t[compared[-1].distance.argmax()]
        quantity = f"distance from {self.name} over a time of {end:.3g}"
        return self._build_series(quantity, runs, size, time, DISTANCE_TOLERANCE * min(2 * end, 1))

    def _measure_residual(self, steps: float) -> DistanceSeries:
        runs = self._compute_runs(steps)
        # Near a face the first step changes the scores at a bound, whatever n₀ is.
        rows = [residual(run)[1:] for run in runs]
        size, time = np.array([row.mean() for row in rows]), runs[-1].t[1 + rows[-1].argmax()]
        return self._build_series(
            "residual of the iterates in (5)", runs, size, time, DISTANCE_TOLERANCE
        )

    def _is_explained_by_ties(self, distance: DistanceSeries) -> bool:
        """Return whether random tie-breaking moves the iterates by over a tenth of `distance`."""
        run = self.runs[distance.n0[-1]]
        other = self._compute_run(run.n0, seed=self.context.seed)
        separation = np.abs(run.compute_counts() - other.compute_counts()).max() / run.n[-1]
        return bool(separation > distance.size[-1] / 10)

    def _build_series(
        self, quantity: str, runs: list[Run], size: Array, time: float, tolerance: float
    ) -> DistanceSeries:
        start, n0 = (self.path.p0, self.path.mu0), np.array([run.n0 for run in runs])
        return DistanceSeries(quantity, start, n0, size, float(time), tolerance)

    @cached_property
    def _restarts(self) -> list["_TrackingWindow"]:
        """Windows too short for an error to grow much, from iterates of the finest run."""
        context, run, windows = self.context, self.runs[max(self.runs)], []
        for k in np.minimum(np.searchsorted(run.t, RESTART_TIMES), len(run.t) - 1):
            path = context.integrate_flow(
                (run.p[k], run.mu[k]), RESTART_WINDOW, budget=RESTART_SWITCHES
            )
            if path.until >= MIN_RESTART_LENGTH:
                name = "the flow restarted at an iterate"
                windows.append(_TrackingWindow(context, path, path.until, name))
        return windows

    def _compute_runs(self, steps: float) -> list[Run]:
        """Return runs from a round n₀ that needs about `steps` steps, and from smaller n₀."""
        max_n0 = min(max(steps / math.expm1(self.length), 2**N0_COUNT), MAX_N0)
        max_n0 = round(max_n0, -int(math.log10(max_n0)))
        n0_values = (
            np.geomspace(max(max_n0 / 10 ** (N0_COUNT - 1), 2), max_n0, N0_COUNT)
            .round()
            .astype(int)
        )
        self.runs |= {n0: self._compute_run(n0) for n0 in n0_values if n0 not in self.runs}
        return [self.runs[n0] for n0 in n0_values]

    def _compute_run(self, n0: int, seed: int | None = None) -> Run:
        context, steps = self.context, math.ceil(n0 * math.expm1(self.length))
        rule = "simultaneous" if context.run is None else context.run.rule
        start, points = (self.path.p0, self.path.mu0), max(context.budget.points // 4, 20)
        return context.run_iterates(start, steps, points, n0, rule=rule, seed=seed)


def check_tracking(context: CheckContext) -> Check:
    """Check that the distance of the iterates from the flow shrinks as n₀ grows."""
    run = context.run
    if run is not None and context.replay.violation:
        return context.replay.violation.build_refutation(NAME)
    if run is not None and run.rule == "vanilla":
        detail = "The vanilla rule does not discretise (5); a run of update (4) would settle it."
        return Check(NAME, "inconclusive", detail)
    paths = (
        context.default_paths
        if run is None
        else [context.integrate_flow((run.p[0], run.mu[0]), WINDOW_LENGTH)]
    )
    results = []
    for path in paths:
        results.append(_find_best_series(context, path))
        if results[-1].margin < 0:
            break
    worst = min(results, key=lambda series: series.margin)
    holds, detail = worst.margin >= 0, worst.description
    detail += f" (the worst of {len(results)} starts)." if len(results) > 1 else "."
    if not holds:
        detail += (
            " No finite n₀ refutes the limit. A small value that is still shrinking would settle "
            f"it, {context.describe_remedy(None)}."
        )
    if run is not None:
        detail += f" {context.replay.description}"
        holds &= not context.replay.diverged
    p, mu = worst.start
    where = {"p": p, "mu": mu, "n0": int(worst.n0[-1]), "time": worst.time}
    evidence = {"n0": worst.n0, "distance": worst.size, "quantity": worst.quantity}
    margin = worst.margin if holds else None
    return Check(NAME, "holds" if holds else "inconclusive", detail, margin, where, None, evidence)


def _find_best_series(context: CheckContext, path: Path) -> DistanceSeries:
    """Return the first series that shows tracking as the runs lengthen, or else the best."""
    window, max_steps = _TrackingWindow(context, path, WINDOW_LENGTH), context.budget.steps
    growth = math.expm1(WINDOW_LENGTH)
    exponent = math.floor(math.log10(INITIAL_BUDGET_FRACTION * max_steps / growth))
    steps = growth * np.clip(10.0**exponent, MIN_INITIAL_N0, MAX_INITIAL_N0)
    while True:
        tried = []
        for series in window.generate_series(min(steps, max_steps)):
            if series.margin >= 0:
                return series
            tried.append(series)
        if steps >= max_steps:
            return max(tried, key=lambda series: series.margin)
        steps *= 10
