"""Search for a segment along which a formula is not concave."""

from collections.abc import Generator, Iterable, Iterator

import numpy as np
from flint import arb

from dynamics.arrays import Array
from verification.hypotheses.search.evaluator import ExpressionEvaluator
from verification.hypotheses.search.points import perturb_points
from verification.hypotheses.search.segments import (
    ExactSegment,
    convert_to_floats,
    round_to_rational,
    round_with_total,
)

# Curvature below this fraction of the terms that form it is rounding error, or a flat direction.
CURVATURE_TOLERANCE = 1e-14
_STARTS_PER_BATCH = 4
_ASCENT_ROUNDS = 24
_MAX_CANDIDATES = 12
_STEP_DECADES = (0, 0.3, 0.6, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 30)

CandidateLine = tuple[Array, Array]
"""A point, and a direction in which D may be convex there."""


class CurvatureSearch:
    """A random search for positive curvature. `count` is the number of points examined."""

    def __init__(self, D: ExpressionEvaluator, rng: np.random.Generator) -> None:
        self.D, self.rng, self.count = D, rng, 0

    def generate_candidates(
        self, batches: Iterable[Array], trial_count: int
    ) -> Iterator[CandidateLine]:
        """Yield candidates from each batch, then from local ascents of the curvature.

        Each round tries `trial_count` points. The ascents are independent, because a pooled
        population would converge to a vertex at which the curvature tends to zero.
        """
        starts = []
        for points in batches:
            scores = yield from self._examine_points(points, _MAX_CANDIDATES)
            starts.append(points[np.argsort(-scores)[:_STARTS_PER_BATCH]])
        incumbents = np.concatenate(starts)
        rows, sample_count = np.arange(len(incumbents)), 2 + trial_count // len(incumbents)
        for _ in range(_ASCENT_ROUNDS):
            points = perturb_points(
                self.rng, np.repeat(incumbents, sample_count, axis=0), decades=8
            )
            points[::sample_count] = incumbents
            scores = yield from self._examine_points(points, 2)
            incumbents = points[
                rows * sample_count + scores.reshape(-1, sample_count).argmax(axis=1)
            ]

    def _examine_points(
        self, points: Array, max_count: int
    ) -> Generator[CandidateLine, None, Array]:
        """Yield the best candidates, and return each point's largest curvature."""
        finite, forms, scales = _compute_scaled_hessians(self.D, points)
        scores, points = np.full(len(points), -np.inf), points[finite]
        self.count += len(points)
        curvatures = np.linalg.eigvalsh(forms)
        scores[finite] = np.where(
            np.abs(curvatures) > CURVATURE_TOLERANCE, curvatures, -np.inf
        ).max(axis=1)
        max_curvature = curvatures[:, -1]
        convex_indices = np.flatnonzero(max_curvature > CURVATURE_TOLERANCE)
        # Central points make the simplest witnesses; random ones guard against false positives.
        ranked = convex_indices[
            np.argsort(-max_curvature[convex_indices] * points[convex_indices].min(axis=1))
        ]
        # Along a flat direction only ball arithmetic can detect a small convexity.
        flat = np.flatnonzero(np.abs(max_curvature) <= CURVATURE_TOLERANCE)[: max_count // 2]
        for k in [
            *ranked[:max_count],
            *self.rng.permutation(ranked[max_count:])[:max_count],
            *flat,
        ]:
            direction = np.linalg.eigh(forms[k])[1][:, -1] * scales[k]
            direction[points[k].argmax()] -= direction.sum()
            yield points[k], direction
        return scores


def _compute_scaled_hessians(D: ExpressionEvaluator, points: Array) -> tuple[Array, Array, Array]:
    """Return a mask of finite points, their scaled Hessians along the simplex, and the scales.

    The scales give the terms of each diagonal entry magnitude 1, so neither the scale of D nor the
    distance from a face hides a wrong sign.
    """
    batch = D(points, hessians=True)
    rows, largest_arm = np.arange(len(points)), points.argmax(axis=1)

    def restrict_to_simplex(H: Array, sign: int) -> Array:
        H = H + sign * H[rows, largest_arm][:, None, :]
        return H + sign * H[rows, :, largest_arm][:, :, None]

    H, magnitudes = (
        restrict_to_simplex(batch.hessians, -1),
        restrict_to_simplex(batch.magnitudes, 1),
    )
    coupling = np.einsum("kij,kj->ki", magnitudes, points) / points
    squares = np.einsum("kii->ki", magnitudes) + 1e-6 * coupling
    scales = np.where(squares > 0, 1 / np.sqrt(squares), 0)
    scales[rows, largest_arm] = 0
    forms = H * scales[:, :, None] * scales[:, None, :]
    inactive = np.nonzero(scales == 0)
    forms[(*inactive, inactive[1])] = -D.n_arms  # Below every true eigenvalue.
    finite = np.isfinite(forms).all(axis=(1, 2)) & np.isfinite(batch.values)
    return finite, forms[finite], scales[finite]


def confirm_convexity(D: ExpressionEvaluator, candidate: CandidateLine) -> ExactSegment | None:
    """Return a long segment in short decimals, on which D is certainly not concave, or None."""
    p, direction = candidate[0], candidate[1] / abs(candidate[1]).max()
    if not np.isfinite(direction).all():
        return None
    lines = [
        ExactSegment(round_with_total(p, 1, k), round_with_total(direction, 0, k), 0)
        for k in (1, 2, 3, 5, 9, 17)
    ]
    if (unrounded := _find_convex_step(D, lines[-1], _STEP_DECADES)) is None:
        return None
    # Rounding must keep the curvature at p itself, which a user may check instead of the chord.
    simple = (line for line in lines if _find_convex_step(D, line, _STEP_DECADES[-1:]))
    return _find_convex_step(D, next(simple, unrounded), _STEP_DECADES)


def _find_convex_step(
    D: ExpressionEvaluator, line: ExactSegment, step_decades: Iterable[float]
) -> ExactSegment | None:
    if min(line.p) <= 0 or not any(line.direction):
        return None
    max_step = convert_to_floats([line.compute_max_step()])[0] / 2
    for decades in step_decades:
        segment = line._replace(step=round_to_rational(max_step * 10.0**-decades, 1))
        if compute_chord_defect(D, segment) > 0:
            return segment
    return None


def compute_chord_defect(D: ExpressionEvaluator, segment: ExactSegment) -> arb:
    """Return a ball for the height of the chord's midpoint above D."""
    return sum(map(D.enclose_value, segment.get_endpoints())) / 2 - D.enclose_value(segment.p)
