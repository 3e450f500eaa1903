"""Search one scenario of a formula game for violations of the hypotheses."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import sympy
from flint import fmpq

from dynamics.arrays import Array
from dynamics.formulas.domain import Condition
from dynamics.formulas.proofs.scenario import ScenarioProofs
from dynamics.formulas.proofs.singularities import SingularityCandidate
from verification.hypotheses.search import kinks
from verification.hypotheses.search.curvature import (
    CandidateLine,
    CurvatureSearch,
    confirm_convexity,
)
from verification.hypotheses.search.evaluator import ExpressionEvaluator
from verification.hypotheses.search.kinks import SmoothnessViolation
from verification.hypotheses.search.points import sample_boundary_points, sample_central_points
from verification.hypotheses.search.seed_points import collect_newton_iterates, find_seed_points
from verification.hypotheses.search.segments import ExactSegment

_POINT_COUNT = 20_000
_MIN_POINTS = 64
# The cost of a point grows with the tape and the arms; above this, fewer points are used.
_MAX_WORK_PER_POINT = 2000


class SmoothnessResult(NamedTuple):
    """The outcome of the search for a point at which D is undefined or not C¹."""

    violation: SmoothnessViolation | None = None
    undecided_point: Array | None = None
    """A point at which a root or a divisor is zero to rounding, with no proof either way."""


class ScenarioAudit(ScenarioProofs):
    """The proofs for one scenario, and searches for the properties that they do not prove."""

    def __init__(
        self,
        D: sympy.Expr,
        conditions: Sequence[Condition],
        arms: dict[sympy.Symbol, int],
        rng: np.random.Generator,
        budget: float,
    ) -> None:
        super().__init__(D, conditions, arms)
        self.rng, self.budget = rng, budget
        self.searched_count = 0
        self._locate_zeros = cache(self._locate_zeros_uncached)

    @cached_property
    def evaluator(self) -> ExpressionEvaluator:
        """The evaluator of D before any branch is pruned."""
        return ExpressionEvaluator(self.original_D, self.symbols)

    @cached_property
    def batches(self) -> list[Array]:
        """The points to search: central, near the faces at two scales, and last the seed points."""
        n, rng = len(self.symbols), self.rng
        fraction = min(1, _MAX_WORK_PER_POINT / (n * (len(self.evaluator.tape.steps) + n * n / 10)))
        count = max(_MIN_POINTS, int(_POINT_COUNT * self.budget * fraction))
        seed_points = find_seed_points(self.D, self.symbols, rng)
        return [
            sample_central_points(rng, count // 4, n),
            sample_boundary_points(rng, count // 2, n, decades=16),
            sample_boundary_points(rng, count // 4, n, decades=80),
            rng.permutation(seed_points)[: 2 * count],
        ]

    def _locate_zeros_uncached(
        self, singularity: SingularityCandidate
    ) -> tuple[ExpressionEvaluator, Array, list[CandidateLine]]:
        """Return the guard's evaluator, points that approach its zeros, and its crossings."""
        guard, stride = (
            ExpressionEvaluator(singularity.guard, self.symbols),
            1 + len(self.singularities) // 4,
        )
        points = np.concatenate(
            [collect_newton_iterates(guard, self.rng), *(b[::stride] for b in self.batches)]
        )
        crossings = kinks.find_crossings(self.evaluator, guard, points, self.rng)
        return guard, points, crossings or kinks.find_tangential_crossings(guard, points, self.rng)

    @cached_property
    def smoothness(self) -> SmoothnessResult:
        """The first confirmed violation of smoothness, or else a point that is undecided."""
        undecided_point = None
        for singularity in self.singularities:
            guard, points, crossings = self._locate_zeros(singularity)
            near_zeros, zeros = points[:0], list[ExactSegment]()
            if not singularity.is_switch:
                near_zeros = kinks.find_near_zeros(guard, points)
                for candidates in (near_zeros, kinks.find_lowest_points(guard, points)):
                    zeros += kinks.find_exact_zeros(guard, candidates, self.rng)
            if violation := next(filter(None, self._generate_violations(singularity, zeros)), None):
                return SmoothnessResult(violation)
            if len(near_zeros) and not (zeros or crossings):
                undecided_point = near_zeros[0]
        return SmoothnessResult(undecided_point=undecided_point)

    def _generate_violations(
        self, singularity: SingularityCandidate, zeros: list[ExactSegment]
    ) -> Iterator[SmoothnessViolation | None]:
        guard, points, crossings = self._locate_zeros(singularity)
        if -1 not in singularity.defined_signs:
            yield kinks.find_negative_argument(guard, points)
        yield from (
            kinks.examine_crossing(self.evaluator, guard, crossing) for crossing in crossings
        )
        yield from (kinks.find_violation_near(self.evaluator, line) for line in zeros)
        yield kinks.find_domain_violation(guard, singularity.defined_signs, crossings, zeros)

    def lift_points(self, points: Array) -> Array:
        """Return `points` on the full simplex, with equal weights on the unused arms."""
        lifted = np.repeat(
            points[:, -1:] / max(1, self.n_arms - len(self.used_arms)), self.n_arms, 1
        )
        lifted[:, self.used_arms] = points[:, : len(self.used_arms)]
        return lifted

    def find_convex_segment(self) -> ExactSegment | None:
        """Return a segment at whose midpoint D is certainly below its chord, or None."""
        search = CurvatureSearch(self.evaluator, self.rng)
        trial_count = max(_MIN_POINTS, len(self.batches[0]) // 8)
        # At a convex kink the Hessian shows nothing, so each crossing is a candidate too.
        crossings = (
            candidate
            for singularity in self.singularities
            for candidate in self._locate_zeros(singularity)[2]
        )
        for candidates in (search.generate_candidates(self.batches, trial_count), crossings):
            for candidate in candidates:
                if segment := confirm_convexity(self.evaluator, candidate):
                    return segment
        self.searched_count = search.count
        return None

    def lift_segment(self, segment: ExactSegment) -> ExactSegment:
        """Return `segment` on the full simplex, with equal weights on the unused arms."""

        def lift_entries(entries: list[fmpq]) -> list[fmpq]:
            lifted = [entries[-1] / max(1, self.n_arms - len(self.used_arms))] * self.n_arms
            for arm, entry in zip(self.used_arms, entries):
                lifted[arm] = entry
            return lifted

        return ExactSegment(lift_entries(segment.p), lift_entries(segment.direction), segment.step)
