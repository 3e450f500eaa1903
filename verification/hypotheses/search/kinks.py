"""Search the zeros of each guard for a point at which a formula is undefined or not C¹.

A guard is the argument of a root, a logarithm or a divisor, or a difference of two branches.
"""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
import sympy
from flint import arb, fmpq

from dynamics.arrays import Array
from dynamics.formulas.balls import AmbiguousBranchError, Branches, may_vanish
from dynamics.formulas.call_limit import CallLimitExceeded, limit_calls
from dynamics.formulas.functions import Signs
from verification.hypotheses.search.curvature import CandidateLine
from verification.hypotheses.search.evaluator import ExpressionEvaluator
from verification.hypotheses.search.points import perturb_points
from verification.hypotheses.search.segments import (
    ExactSegment,
    convert_to_floats,
    round_to_rational,
    round_with_total,
)

_CROSSING_COUNT = 400
_MAX_TANGENTIAL_POINTS = 100
_MAX_CANDIDATES = 4
_MAX_BRANCHES = 256
_MAX_FREE_ARMS = 8
_BISECTION_STEPS = 300
_MAX_SUBSTITUTION_CALLS = 200_000


class SmoothnessViolation(NamedTuple):
    """A segment or a point at which D is certainly undefined or not C¹."""

    kind: Literal["undefined", "zero", "kink", "singular"]
    segment: ExactSegment
    jump: float | None = None
    """By how much D's slope differs between the ends of a kink's segment."""


def find_negative_argument(guard: ExpressionEvaluator, points: Array) -> SmoothnessViolation | None:
    """Find one of `points` at which the argument of a root or logarithm is certainly negative."""
    negative = points[guard(points).values < 0]
    central = negative[np.argsort(-negative.min(axis=1))]
    for digits, p in product((2, 17), central[:: 1 + len(central) // 30]):
        exact = round_with_total(p, 1, digits)
        if min(exact) > 0 and guard.enclose_value(exact) < 0:
            return SmoothnessViolation("undefined", ExactSegment.from_point(exact))
    return None


def find_domain_violation(
    guard: ExpressionEvaluator,
    signs: Signs,
    crossings: list[CandidateLine],
    zeros: list[ExactSegment],
) -> SmoothnessViolation | None:
    """Find a point or a segment on which `guard` is certainly zero, if `signs` excludes zero."""
    if 0 in signs:
        return None
    for line in zeros:
        point = {s: sympy.Rational(int(w.p), int(w.q)) for s, w in zip(guard.symbols, line.p)}
        with suppress(CallLimitExceeded), limit_calls(_MAX_SUBSTITUTION_CALLS):
            if guard.expression.xreplace(point) == 0:
                return SmoothnessViolation("zero", ExactSegment.from_point(line.p))
    for start, displacement in crossings:
        length = np.abs(displacement).max()
        segment = ExactSegment(
            round_with_total(start + displacement / 2, 1),
            round_with_total(displacement / length, 0),
            round_to_rational(length),
        )
        # A formula is continuous where it is defined, so a change of sign needs a zero or a pole.
        before, after = map(guard.enclose_value, segment.get_endpoints())
        if segment.step < segment.compute_max_step() and before * after < 0:
            return SmoothnessViolation("zero", segment)
    return None


def find_crossings(
    D: ExpressionEvaluator, guard: ExpressionEvaluator, points: Array, rng: np.random.Generator
) -> list[CandidateLine]:
    """Return short segments on which `guard` changes sign, by decreasing jump in D's slope."""
    batch = guard(points)
    sides = [points[sign * batch.values > 4 * batch.errors] for sign in (-1, 1)]
    if not all(map(len, sides)):
        return []
    low, high = (side[rng.integers(len(side), size=_CROSSING_COUNT)] for side in sides)
    for _ in range(_BISECTION_STEPS):
        middle = 0.53 * low + 0.47 * high  # Not the midpoint, which symmetry may put on the root.
        batch = guard(middle)
        wide = (np.abs(high - low) > 1e-9 * middle).any(axis=1)
        is_active = wide & (np.abs(batch.values) > 4 * batch.errors)
        if not is_active.any():
            break
        low = np.where((is_active & (batch.values < 0))[:, None], middle, low)
        high = np.where((is_active & (batch.values > 0))[:, None], middle, high)
    before, after, displacement = D(low), D(high), high - low
    jump = np.abs(((after.gradients - before.gradients) * displacement).sum(axis=1))
    size = ((np.abs(after.gradients) + np.abs(before.gradients)) * np.abs(displacement)).sum(axis=1)
    priority = np.nan_to_num(jump / size) ** 4 * low.min(axis=1)
    chosen = np.argsort(-priority)[:_MAX_CANDIDATES].tolist()
    return [(low[k], displacement[k]) for k in dict.fromkeys([*chosen, *range(_MAX_CANDIDATES)])]


def find_tangential_crossings(
    guard: ExpressionEvaluator, points: Array, rng: np.random.Generator
) -> list[CandidateLine]:
    """Return segments on which `guard` changes sign by less than its floating-point error."""
    distinct, candidates = np.unique(find_near_zeros(guard, points), axis=0), []
    for p in rng.permutation(distinct)[:_MAX_TANGENTIAL_POINTS]:
        endpoints = [p, *perturb_points(rng, np.array([p]), decades=3)]
        low, high = sorted(
            endpoints, key=lambda end: guard.enclose_value(round_with_total(end, 1)).mid()
        )
        if (
            guard.enclose_value(round_with_total(low, 1))
            < 0
            < guard.enclose_value(round_with_total(high, 1))
        ):
            candidates.append((low, high - low))
    return candidates[:_MAX_CANDIDATES]


def examine_crossing(
    D: ExpressionEvaluator, guard: ExpressionEvaluator, crossing: CandidateLine
) -> SmoothnessViolation | None:
    """Bisect to the root of `guard`, to about 90 digits, and search for a violation there."""
    start, end = round_with_total(crossing[0], 1), round_with_total(crossing[0] + crossing[1], 1)
    length = max(abs(b - a) for a, b in zip(start, end))
    line = ExactSegment(start, [(b - a) / length for a, b in zip(start, end)], length)
    low, high = fmpq(0), length
    for _ in range(_BISECTION_STEPS):
        root = (low + high) / 2
        value = guard.enclose_value(line.get_point(root))
        low, high = (root if not value > 0 else low), (root if not value < 0 else high)
    return find_violation_near(D, line._replace(p=line.get_point(root)))


def find_near_zeros(guard: ExpressionEvaluator, points: Array) -> Array:
    """Return the interior `points` at which `guard` is zero to rounding, most central first."""
    batch = guard(points)
    is_near_zero = (np.abs(batch.values) <= 8 * batch.errors) & (batch.errors < np.inf)
    is_near_zero &= (batch.errors > 0) | (batch.gradient_errors.max(axis=1) > 0)
    near_zeros = points[is_near_zero & (points.min(axis=1) > 1e-9)]
    return near_zeros[np.argsort(-near_zeros.min(axis=1))]


def find_lowest_points(guard: ExpressionEvaluator, points: Array) -> Array:
    """Return the interior points of least |guard|. Newton's method stalls at a multiple zero."""
    points = np.unique(points[points.min(axis=1) > 1e-3], axis=0)
    return points[np.argsort(np.abs(guard(points).values))[:_MAX_CANDIDATES]]


def find_exact_zeros(
    guard: ExpressionEvaluator, points: Array, rng: np.random.Generator
) -> Iterator[ExactSegment]:
    """Yield lines through simple rational points near `points`, at which `guard` may be zero."""
    for p in points[:_MAX_CANDIDATES]:
        for exact in _list_rational_neighbours(p):
            if min(exact) > 0 and may_vanish(guard.enclose_value(exact)):
                displacement = rng.standard_normal(len(p))
                yield ExactSegment(
                    exact, round_with_total(displacement - displacement.mean(), 0, 3), fmpq(0)
                )
                break


def _list_rational_neighbours(p: Array) -> Iterator[list[fmpq]]:
    for denominator, unit in product((10**2, 10**6, 10, 10**3), (1, p.max())):
        ratios = [Fraction(weight / unit).limit_denominator(denominator) for weight in p]
        weights = [fmpq(*ratio.as_integer_ratio()) for ratio in ratios]
        total = sum(weights)
        yield [weight / (total or 1) for weight in weights]
        # Where the zero set leaves an arm free, that arm alone can restore the sum.
        if unit == 1 and total != 1:
            for arm in range(min(len(p), _MAX_FREE_ARMS)):
                yield [*weights[:arm], weights[arm] + 1 - total, *weights[arm + 1 :]]


def find_violation_near(D: ExpressionEvaluator, line: ExactSegment) -> SmoothnessViolation | None:
    """Find a short segment around `line.p` on which D is certainly not C¹."""
    max_step = convert_to_floats([line.compute_max_step()])[0]
    for decades in (3, 6, 12, 24, 48):
        simple = _round_segment(
            line._replace(step=round_to_rational(max_step * 10.0**-decades, 1)), decades + 3
        )
        with suppress(AmbiguousBranchError):
            if jump := _certify_jump(D, simple):
                return SmoothnessViolation("kink", simple, jump)
    wide, narrow = (line._replace(step=round_to_rational(max_step * 10.0**-k, 1)) for k in (35, 70))
    with suppress(AmbiguousBranchError):
        # Around a C¹ point the slopes converge as the segment shrinks.
        if _enclose_slope_spread(D, narrow) > _enclose_slope_spread(D, wide) * (1 - 1e-9):
            reported = line._replace(step=round_to_rational(max_step * 1e-9, 1))
            return SmoothnessViolation("singular", _round_segment(reported, 15))
    return None


def _round_segment(segment: ExactSegment, digits: int) -> ExactSegment:
    """Round the point of `segment` to `digits` digits, and its direction to 6."""

    def round_entries(entries: list[fmpq], total: int, digits: int) -> list[fmpq]:
        units = [
            fmpq(10) ** int(np.log10(abs(x) or 1) - digits) for x in convert_to_floats(entries)
        ]
        nearest = [(entry / unit).round() * unit for entry, unit in zip(entries, units)]
        nearest[entries.index(max(entries, key=abs))] += total - sum(nearest)
        return nearest

    return ExactSegment(
        round_entries(segment.p, 1, digits), round_entries(segment.direction, 0, 6), segment.step
    )


def _enclose_slope(
    D: ExpressionEvaluator, p: list[arb], direction: list[fmpq], branches: Branches
) -> arb:
    (value,), gradient = D.create_ball_evaluator(p).enclose_scores(
        [D.expression], [1], D.symbols, branches
    )
    slope = sum(entry * component for entry, component in zip(gradient, direction))
    return slope if value.is_finite() else arb.nan()


def _enclose_slope_spread(D: ExpressionEvaluator, segment: ExactSegment) -> arb:
    """Sum the differences between the chord's slope and D's slope at three points."""
    start, end = segment.get_endpoints()
    chord = (D.enclose_value(end) - D.enclose_value(start)) / (2 * segment.step)
    points = (start, end, segment.get_point(segment.step / 3))
    return sum(abs(_enclose_slope(D, p, segment.direction, {}) - chord) for p in points)


def _certify_jump(D: ExpressionEvaluator, segment: ExactSegment) -> float | None:
    """Return the change of slope between the endpoints, if the slope cannot be continuous.

    Every branch's slope is enclosed over the whole segment. A continuous slope would stay within
    these enclosures, so it could not pass a gap between them.
    """
    box = [arb(a).union(arb(b)) for a, b in zip(*segment.get_endpoints())]
    enclosures = []
    pending: list[Branches] = [{}]
    while pending:
        branches = pending.pop()
        try:
            enclosures.append(_enclose_slope(D, box, segment.direction, branches))
        except AmbiguousBranchError as tie:
            pending += [{**branches, tie.switch: branch} for branch in tie.branches]
        if len(enclosures) + len(pending) > _MAX_BRANCHES:
            return None
    before, after = (
        _enclose_slope(D, end, segment.direction, {}) for end in segment.get_endpoints()
    )
    reached = before
    for _, enclosure in product(enclosures, repeat=2):
        reached = reached.union(enclosure) if reached.overlaps(enclosure) else reached
    return None if reached.overlaps(after) else float(after - before)
