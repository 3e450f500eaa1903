"""The state that the four checks share: the starts, their paths, and the game's solution."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from dynamics.arrays import Array
from dynamics.equilibrium import Solution, solve
from dynamics.errors import BudgetError
from dynamics.flow import Path, integrate
from dynamics.games.game import Game
from dynamics.iterates import Run, iterate
from verification.conclusions.budget import WorkBudget
from verification.conclusions.growth import GrowthWitness, find_growth_witness
from verification.conclusions.measurements import PathMeasurements, measure_states
from verification.conclusions.violations import ReplayResult, replay_run
from verification.verdicts import Check, Verdict

StartPoint = tuple[Array, Array]

CONVERGENCE_FACTOR = 100
"""The factor by which a quantity must shrink for its limit of 0 to be accepted."""
TARGET_V_FRACTION = 1e-6
"""A path ends when V must be below this fraction of the game's scale."""
EXPENSIVE_TARGET_FRACTION = 3e-3
"""The target as a fraction of V(0), for bilinear games and for games that call Python."""
MAX_HORIZON = 60.0
# A path that exhausted its switches after this time is retried with a larger budget.
MIN_RETRY_TIME = 0.5
RETRY_BUDGET_FACTOR = 16
RETRY_TOLERANCE = 1e-6
EXTRA_SELECTION_COUNT = 2
FACE_WEIGHT_FACTOR = 1e-3
VERTEX_OFFSET = 1e-6


@dataclass(eq=False)
class CheckContext:
    """The inputs of the checks, and the intermediate results that they compute on first use."""

    game: Game
    start: StartPoint
    hypotheses: list[Check]
    budget: WorkBudget
    seed: int
    report_progress: Callable[[], None]
    """Called after each path and run, to show progress."""
    path: Path | None = None
    run: Run | None = None
    """A path and a run from the user, which replace the computed ones."""
    notes: list[str] = field(default_factory=list)
    computed: list[Path | Run] = field(default_factory=list)
    """Every path and run so far. It is kept only where concavity is not proved."""

    @property
    def concavity_proved(self) -> bool:
        """Whether the audit proved that every D is concave."""
        return self._get_verdict("concavity") == "proved"

    @property
    def hypotheses_proved(self) -> bool:
        """Whether the audit proved every hypothesis."""
        return all(check.verdict == "proved" for check in self.hypotheses)

    @property
    def has_kink(self) -> bool:
        """Whether the audit refuted smoothness."""
        return self._get_verdict("smoothness") == "refuted"

    @cached_property
    def solution(self) -> Solution:
        """The numerical equilibrium."""
        return solve(self.game, p0=self.start[0], mu0=self.start[1])

    @cached_property
    def scale(self) -> float:
        """|F*|, or the size of the payoffs where terms of that size may cancel in F*."""
        return max(abs(self.solution.lower), self.game.cancellation_scale)

    @cached_property
    def offset(self) -> float:
        """The common offset of the payoffs, which `candidates` and `measure_states` omit from D."""
        p = self.start[0]
        return float(self.game.D(p)[0] - self.game.remove_offset()[0].D(p)[0])

    @cached_property
    def starts(self) -> list[StartPoint]:
        """The given start; a random one; and one near a face, with μ at a vertex."""
        rng = np.random.default_rng(self.seed)
        p, skewed = rng.dirichlet(np.full(self.game.n_arms, 2.0), 2)
        mu, vertex = rng.dirichlet(np.ones(self.game.n_scenarios), 2)
        skewed[skewed.argmin()] *= FACE_WEIGHT_FACTOR
        vertex = np.where(vertex == vertex.max(), 1.0, 0.0)
        starts = [self.start, (p, mu), (skewed / skewed.sum(), vertex)]
        # Near a face a function's derivatives take the most calls and keep the fewest digits.
        return starts[:2] if self.budget.calls_python else starts

    @cached_property
    def typical_V(self) -> float:
        """V at the random start. A path that starts nearer the equilibrium has less to shrink."""
        return self.game.V(*self.starts[1])

    @cached_property
    def witness_points(self) -> list[Array]:
        """Interior points near those at which a hypothesis failed."""
        points = [np.array(c.witness["p"], dtype=float) for c in self.hypotheses if c.witness]
        return [self.game.start(np.maximum(p, 1e-12))[0] for p in points]

    def list_witness_points(self) -> list[Array]:
        """Return the allocations that the audit of the hypotheses reported."""
        points = list(self.witness_points)
        for check in self.hypotheses:
            if check.witness and "step" in check.witness:
                displacement = check.witness["step"] * check.witness["direction"]
                points += [
                    np.maximum(check.witness["p"] + side * displacement, 0) for side in (-1, 1)
                ]
            if "best_point" in check.evidence:
                points.append(check.evidence["best_point"])
        return points

    @cached_property
    def candidates(self) -> tuple[Array, Array]:
        """Allocations and their D, for comparison with maxima that may be only local.

        Under proved concavity this is the optimum alone. Otherwise it also includes the witnesses,
        points near the vertices, and random points.
        """
        K, count, points = self.game.n_arms, self.budget.points, [self.solution.p]
        if not self.concavity_proved:
            points += self.list_witness_points()
            points += list((np.eye(min(K, count), K) + VERTEX_OFFSET) / (1 + K * VERTEX_OFFSET))
            points += list(np.random.default_rng(self.seed).dirichlet(np.full(K, 0.5), count))
        return np.array(points), np.array(
            [self.game.remove_offset()[0].D(point) for point in points]
        )

    @cached_property
    def growth(self) -> GrowthWitness | None:
        """A start from which eᵗV rises, if there can be one and a search finds it."""
        if self.concavity_proved or self.path is not None:
            return None
        return find_growth_witness(self.game, self.witness_points, self.budget.points, self.seed)

    @cached_property
    def default_paths(self) -> list[Path]:
        """One path from each of `starts`."""
        return [self._integrate_to_convergence(start) for start in self.starts]

    @cached_property
    def measurements(self) -> list[PathMeasurements]:
        """The paths to check: the user's, or else `default_paths` and those that may differ."""
        if self.path is not None:
            return [PathMeasurements(self.game, self.path, self.budget.points, given=True)]
        paths = list(self.default_paths)
        for path in list(filter(self.may_branch, paths))[:1]:
            if path.unique is False:
                self.notes.append(
                    "The flow has many solutions from one start, of which "
                    f"{1 + EXTRA_SELECTION_COUNT} were judged."
                )
            seeds = range(self.seed, self.seed + EXTRA_SELECTION_COUNT)
            paths += [self._integrate_to_convergence((path.p0, path.mu0), seed) for seed in seeds]
        witness_starts = [(p, self.start[1]) for p in self.witness_points]
        if self.growth is not None:
            witness_starts = [(self.growth.p, self.growth.mu)]
        paths += [self._integrate_to_convergence(start) for start in witness_starts]
        return [
            PathMeasurements(self.game, path, self.budget.points, given=False) for path in paths
        ]

    @cached_property
    def replay(self) -> ReplayResult:
        """The result of recomputing the steps of the user's run."""
        assert self.run is not None
        return replay_run(replace(self.run, game=self.game), self.budget.steps)

    def may_branch(self, path: Path) -> bool:
        """Return whether other solutions may leave the start of `path`."""
        return path.unique is False or self._get_verdict("concavity") == "refuted"

    def describe_remedy(self, given: Path | Run | None) -> str:
        """Return the clause that says how an inconclusive limit could be settled."""
        if self.has_kink:
            return "but at a kink of D that may never come"
        if given is None:
            return "from a larger budget"
        return f"from a longer {type(given).__name__.lower()}"

    def run_iterates(
        self, start: StartPoint, steps: int, checkpoints: int, n0: int | None = None, **options: Any
    ) -> Run:
        """Run the iterates from `start`, and record the result."""
        self.report_progress()
        p0, mu0 = start
        run = iterate(self.game, steps, n0, p0=p0, mu0=mu0, checkpoints=checkpoints, **options)
        self._record_result(run)
        return run

    def integrate_flow(self, start: StartPoint, until: float, **options: Any) -> Path:
        """Integrate the flow up to `until` or to the end of the budget, and record the result."""
        self.report_progress()
        options = {"budget": self.budget.switches} | options
        if self.budget.is_expensive:
            options["at"] = np.linspace(0, until, self.budget.points)
        try:
            path = integrate(self.game, until, p0=start[0], mu0=start[1], **options)
        except BudgetError as error:
            if error.path is None:
                raise
            path = error.path
        self._record_result(path)
        return path

    def _record_result(self, result: Path | Run) -> None:
        if not self.concavity_proved:
            self.computed.append(result)

    def _get_verdict(self, hypothesis: str) -> Verdict:
        return next(check.verdict for check in self.hypotheses if check.name == hypothesis)

    def _integrate_to_convergence(self, start: StartPoint, seed: int | None = None) -> Path:
        """Return a path on which V shrinks by `CONVERGENCE_FACTOR`, if the budget allows."""
        horizon = self._compute_horizon(start)
        path = self.integrate_flow(start, horizon, seed=seed)
        if self.has_kink or not MIN_RETRY_TIME <= path.until < horizon:
            return path
        first, last = measure_states(self.game, np.array([0, path.until]), *path([0, path.until])).V
        target_V = max(first, self.typical_V) / CONVERGENCE_FACTOR
        if last <= target_V:
            return path
        until, budget = (
            path.until + math.log(1.1 * last / target_V),
            RETRY_BUDGET_FACTOR * self.budget.switches,
        )
        longer = self.integrate_flow(
            start, until, seed=seed, budget=budget, tolerance=RETRY_TOLERANCE
        )
        return max(path, longer, key=lambda candidate: candidate.until)

    def _compute_horizon(self, start: StartPoint) -> float:
        p, mu = start
        displacement = self.starts[1][0] - self.starts[-1][0]
        if (
            self.budget.calls_python
            or not self.game.derivative(p, mu, displacement, 0 * mu)[1].any()
        ):
            return -math.log(EXPENSIVE_TARGET_FRACTION)
        excess = self.game.V(p, mu) / (self.scale or 1.0)
        return min(math.log(max(excess, 1.0) / TARGET_V_FRACTION), MAX_HORIZON)
