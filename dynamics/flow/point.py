"""A point of the flow, with arms and scenarios in one index range.

Index j < K is an arm (side 0) and j ≥ K a scenario (side 1). The score of an arm is g and that of a
scenario is −D, so each side maximises its score, and (5) is ż = w − z for z = (p, μ), w = (q, ν).

With speeds (a, b), the unit of time makes the larger one 1, and w is (a·q, b·ν). Then ż = w − s·z,
where s is the speed of the side.
"""

import math

import numpy as np

from dynamics._jit import Struct, kernel
from dynamics._linalg.vectors import copy_vector, vector_max
from dynamics.arrays import Vector
from dynamics.flow import constants as const
from dynamics.games.oracle import Oracle, compute_jvp, evaluate_scores


class FlowPoint(Struct):
    """The state z at time t. Each vector except `scale` has one entry per arm and scenario."""

    z: Vector
    w: Vector
    score: Vector
    gap: Vector
    """The distance of each score below the maximum score of its side."""
    slope: Vector
    """The time derivative of `gap`."""
    scale: Vector
    """The magnitude of each side's maximum score, shape (2,)."""
    speeds: Vector
    """The speed of each side, shape (2,). The larger is 1."""
    n_arms: int
    t: float = 0.0
    rounding_error: float = 0.0
    """The relative rounding error of the scores."""


def create_point(n_arms: int, size: int, speeds: Vector) -> FlowPoint:
    """Allocate a point with `size` coordinates, of which the first `n_arms` are arms."""
    z, w, score, gap, slope = np.zeros((5, size))
    return FlowPoint(
        z=z, w=w, score=score, gap=gap, slope=slope, scale=np.ones(2), speeds=speeds, n_arms=n_arms
    )


@kernel
def get_side(point: FlowPoint, j: int) -> int:
    """Return 0 if index `j` is an arm and 1 if it is a scenario."""
    return int(j >= point.n_arms)


@kernel
def get_speed(point: FlowPoint, j: int) -> float:
    """Return the speed of the side of index `j`."""
    return point.speeds[1] if j >= point.n_arms else point.speeds[0]


@kernel
def scale_step(point: FlowPoint, j: int, u: float) -> float:
    """Return 1 − e⁻ˢʰ for a step with u = 1 − e⁻ʰ, where s is the speed of index `j`."""
    speed = get_speed(point, j)
    return u if speed == 1 else -math.expm1(speed * math.log1p(-u))


@kernel
def get_relative_gap(point: FlowPoint, j: int) -> float:
    """Return the gap of index `j` divided by the scale of its side."""
    return point.gap[j] / point.scale[get_side(point, j)]


@kernel
def is_tied(point: FlowPoint, j: int) -> bool:
    """Return whether the gap of index `j` is within the tie tolerance."""
    return get_relative_gap(point, j) <= const.TIE_TOLERANCE_FACTOR * point.rounding_error


@kernel
def set_scores(oracle: Oracle, point: FlowPoint) -> None:
    """Evaluate the game at `point.z`, and set the scores, gaps, scales and rounding error."""
    K, score = point.n_arms, point.score
    point.rounding_error = evaluate_scores(oracle, point.z[:K], point.z[K:], score[K:], score[:K])
    for j in range(K, len(score)):
        score[j] = -score[j]
    for side, (first, last) in enumerate(((0, K), (K, len(score)))):
        max_score = vector_max(score[first:last])
        point.scale[side] = max(abs(max_score), oracle.cancellation_scale, const.MIN_DENOMINATOR)
        for j in range(first, last):
            point.gap[j] = max_score - score[j]


@kernel
def set_rates(oracle: Oracle, direction: Vector, rates: Vector) -> None:
    """Set `rates` to the scores' derivatives along `direction`, at the point last evaluated."""
    K = oracle.n_arms
    compute_jvp(oracle, direction[:K], direction[K:], rates[K:], rates[:K])
    for j in range(K, len(rates)):
        rates[j] = -rates[j]


@kernel
def copy_point(target: FlowPoint, source: FlowPoint) -> None:
    """Overwrite `target` with `source`."""
    copy_vector(target.z, source.z)
    copy_vector(target.w, source.w)
    copy_vector(target.score, source.score)
    copy_vector(target.gap, source.gap)
    copy_vector(target.slope, source.slope)
    copy_vector(target.scale, source.scale)
    target.t, target.rounding_error = source.t, source.rounding_error
