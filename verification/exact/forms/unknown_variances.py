"""Exact results for Gaussian arms with unknown variances: smoothness, and an enclosure of F*.

The notation is that of `dynamics.models.unknown_variances.meeting`.
"""

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np
from flint import arb, fmpq, fmpq_poly
from scipy.optimize import brentq

from dynamics.arrays import Array
from dynamics.equilibrium import solve
from dynamics.errors import ProblemError
from dynamics.formulas.precision import use_precision
from dynamics.formulas.proofs.scenario import PROOF_PRECISION_BITS
from dynamics.games.tasks import THRESHOLD_INDEX
from dynamics.models.unknown_variances.game import UnknownVarianceGame
from dynamics.models.unknown_variances.meeting import compute_ratio
from verification.exact.forms._contract import ComparisonForms
from verification.hypotheses.search.segments import (
    ExactSegment,
    round_to_rational,
    round_with_total,
)
from verification.hypotheses.witnesses import create_refutation
from verification.verdicts import Check

T = fmpq_poly([0, 1])
S = 1 - T


class UnknownVarianceForms(ComparisonForms):
    """The closest instance is a root of a cubic, so D has bounds but no convenient formula."""

    game: UnknownVarianceGame

    @use_precision(PROOF_PRECISION_BITS)
    def check_smoothness(self) -> Check:
        """Decide whether R increases for every pair, by the real roots of its derivative."""
        try:
            pairs = list(self._generate_pairs())
        except ProblemError as error:
            return Check("smoothness", "inconclusive", str(error))
        for x in np.argsort(self.game.relative_variances.prod(axis=1)).tolist():
            _, j, a, b = pairs[x]
            first, second = a + S * S, b + T * T
            slope = first * second - 2 * T * S * (S * second + T * first)
            if j != THRESHOLD_INDEX and any(count % 2 for _, count in _find_unit_roots(slope)):
                return self._describe_kink(x)
        detail = (
            "In each scenario the closest alternative is unique at every interior p, as the roots "
            "of a quartic show in exact arithmetic. So D is C¹ by Danskin's theorem."
        )
        return Check("smoothness", "proved", detail)

    @use_precision(PROOF_PRECISION_BITS)
    def enclose_value(self, p: Array, mu: Array) -> tuple[float, float]:
        """Bound F* below by every stationary point's cost, and above by a mixture of instances."""
        pairs, costs = list(self._generate_pairs()), self._read_rationals("costs", 1)
        weights = [weight / cost for weight, cost in zip(round_with_total(p, 1), costs)]
        values = []
        for i, j, a, b in pairs:
            moves = [arb(0)]
            if j != THRESHOLD_INDEX:
                stationary = weights[i] * S * (b + T * T) - weights[j] * T * (a + S * S)
                moves += [arb(1), *(root for root, _ in _find_unit_roots(stationary))]
            values += [
                weights[i] * _enclose_cost(1 - t, a) + weights[j] * _enclose_cost(t, b)
                for t in moves
            ]
        branches, origins = self.game.split_branches()
        solution, g = solve(branches), [arb(0)] * self.game.n_arms
        first_moves = map(round_to_rational, branches.compute_first_moves(solution.p))
        for x, weight, s in zip(origins, round_with_total(solution.mu, 1), first_moves):
            i, j, a, b = pairs[x]
            g[i] += weight * _enclose_cost(s, a) / costs[i]
            g[j] += weight * _enclose_cost(1 - s, b) / costs[j]
        lower, upper = reduce(arb.min, values).lower(), reduce(arb.max, g).upper()
        return math.nextafter(float(lower), -math.inf), math.nextafter(float(upper), math.inf)

    def _read_rationals(self, key: str, default: int, size: int | None = None) -> list[fmpq]:
        values = self.problem.read_vector(key, size or self.game.n_arms, default)
        if not all(value.is_Rational for value in values):
            raise ProblemError(f"With unknown variances, exact arithmetic needs rational {key}.")
        return [fmpq(value.p, value.q) for value in values]

    def _generate_pairs(self) -> Iterator[tuple[int, int, fmpq, fmpq]]:
        """Yield each scenario's two arms, and their variances over its squared gap."""
        means, variances = (
            [*self._read_rationals("means", 0), 0],
            self._read_rationals("variances", 1),
        )
        offset = (
            self._read_rationals("epsilon", 0, 1)[0] - self._read_rationals("threshold", 0, 1)[0]
        )
        for i, j in zip(
            self.game.comparisons.first.tolist(), self.game.comparisons.second.tolist()
        ):
            square = (means[i] - means[j] + offset) ** 2
            yield i, j, variances[i] / square, variances[j] / square

    def _describe_kink(self, x: int) -> Check:
        """Return the refutation at the allocation where the two branches of scenario x tie."""
        game, arms = self.game, [self.game.comparisons.first[x], self.game.comparisons.second[x]]
        if not np.isfinite(game.folds[x]).all():
            detail = f"D of scenario {x + 1} has a kink that is too slight to locate."
            return Check("smoothness", "inconclusive", detail)
        branches, _ = game.select_scenarios(np.array([x])).split_branches()

        def create_allocation(log_ratio: float) -> Array:
            p, pair = (
                np.full(game.n_arms, 1 / game.n_arms),
                game.costs[arms] * [np.exp(log_ratio), 1],
            )
            p[arms] = pair / pair.sum() * 2 / game.n_arms
            return p

        limits = [
            math.log(compute_ratio(fold, *game.relative_variances[x])) for fold in game.folds[x]
        ]
        log_ratio = brentq(lambda y: np.diff(branches.D(create_allocation(y)))[0], *limits)
        p, direction = create_allocation(log_ratio), np.zeros(game.n_arms)
        direction[arms] = 1, -1
        jump = abs(np.diff(branches.jacobian(p) @ direction)[0])
        left, right = game.means[arms[0]] - branches.compute_first_moves(p) * game.gaps[x]
        description = (
            f"has a kink. The gap is large against the variances, so the cost of moving "
            f"{' and '.join(map(game.get_arm_label, arms))} together has two local minima, with "
            f"the first mean at {left:.4g} and at {right:.4g}. They tie, and the slope jumps by "
            f"{jump:.3g},"
        )
        step = round_to_rational(p[arms].min() / 2, 2)
        segment = ExactSegment(round_with_total(p, 1), round_with_total(direction, 0), step)

        def evaluate_offsets(offsets: Array) -> Array:
            return np.array([branches.D(p + offset * direction).min() for offset in offsets])

        return create_refutation("smoothness", description, x, segment, -jump, evaluate_offsets)


def _enclose_cost(move: arb | fmpq, variance: fmpq) -> arb:
    return arb(move * move / variance).log1p() / 2


def _find_unit_roots(polynomial: fmpq_poly) -> list[tuple[arb, int]]:
    """Return the real roots that may lie between 0 and 1, with their multiplicities."""
    roots = [(root.real, count) for root, count in polynomial.complex_roots() if root.imag == 0]
    return [(root, count) for root, count in roots if not (root <= 0 or root >= 1)]


FORMS = UnknownVarianceForms
