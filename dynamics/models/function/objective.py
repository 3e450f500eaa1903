"""Call a user's Python function for D with validation, and differentiate it numerically.

The function is only ever called inside the simplex. Elsewhere D is extended so that
D(cp) = c D(p), which shifts all of a gradient's entries alike and so changes no choice of arm.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dynamics.arrays import EPSILON, Array
from dynamics.errors import ProblemError
from dynamics.progress import refresh_progress
from dynamics.results import format_vector

# Nearer the boundary, the matrices that such functions often invert are singular to rounding.
MIN_WEIGHT = 1e-14
GRADIENT_DIFFERENCE_STEP = 1e-4
SECOND_DIFFERENCE_STEPS = np.array([1e-2, 1e-3, 1e-4])
# Above this relative noise, the steps of differences are lengthened, by at most this factor.
NOISE_THRESHOLD, MAX_STEP_FACTOR = 1e-14, 60.0
# Above this fraction of the largest weight, values give a more accurate and cheaper Hessian.
LARGE_WEIGHT_RATIO = 1e-4
# A slope that is not this accurate, relative to the scores, is recomputed with other steps.
SLOPE_TOLERANCE = 2e-11


class Stencil(NamedTuple):
    """A finite-difference rule: offsets, weights of the slope, and weights of an error estimate."""

    offsets: Array
    slope: Array
    low_order_error: Array


CENTRAL = Stencil(
    np.array([1.0, -1, 2, -2]), np.array([8, -8, -1, 1]) / 12, np.array([2, -2, -1, 1]) / 12
)
FORWARD = Stencil(
    np.array([1.0, 2, 3, 4]), np.array([48, -36, 16, -3]) / 12, np.array([4, -6, 4, -1]) / 4
)


def clip_to_interior(p: Array) -> Array:
    """Raise each weight of `p` to at least `MIN_WEIGHT`, and normalise."""
    point = np.maximum(p, MIN_WEIGHT)
    return point / point.sum()


def call_function(
    function: Callable[..., Any], name: str, points: Array, shape: tuple[int, ...]
) -> Array:
    """Return `function` at each row of `points`, reshaped to `shape` (−1 is any length).

    Raise `ProblemError`, with `name` and the point, unless every result is finite and fits `shape`.
    """
    results = []
    with np.errstate(all="ignore"):
        for point in points:
            refresh_progress()
            try:
                results.append(np.array(function(point.copy())))
            except Exception as error:
                cause = f"raised {type(error).__name__} ({str(error)!r:.200})"
                raise _create_call_error(name, cause, point) from error
    if (values := _stack_finite(results, shape)) is not None:
        return values
    for point, result in zip(points, results):
        if _stack_finite([result], shape) is None:
            expected = " × ".join(map(str, shape)).replace("-1", "a list of")
            cause = f"returned {result.tolist()!r:.200} in place of {expected} finite numbers"
            raise _create_call_error(name, cause, point)
    raise _create_call_error(name, "changed the shape of its result", points[-1])


def _stack_finite(results: list[Array], shape: tuple[int, ...]) -> Array | None:
    try:
        stacked = np.array(results)
        if stacked.dtype.kind not in "fiuO" or stacked.size == 0:
            return None
        values = stacked.astype(np.float64, copy=False).reshape(len(results), *shape)
    except (TypeError, ValueError, OverflowError):
        return None
    has_shape = stacked.squeeze().shape == values.squeeze().shape
    return values if has_shape and np.isfinite(values).all() else None


def _create_call_error(name: str, cause: str, point: Array) -> ProblemError:
    return ProblemError(
        f"{name} {cause} at p = {format_vector(point, digits=17, max_entries=100)}."
    )


class Objective(NamedTuple):
    """A user's D and optional Jacobian, with each scenario's measured scale and noise."""

    D: Callable[..., Any]
    jacobian: Callable[..., Any] | None
    scales: Array
    """Each scenario's typical |D|."""
    relative_noise: Array
    """Each scenario's noise, divided by its scale."""

    @property
    def rounding_error(self) -> float:
        """The relative error of a value."""
        max_noise = float(self.relative_noise.max())
        return 4 * max_noise if max_noise > NOISE_THRESHOLD else EPSILON

    @property
    def step_factor(self) -> float:
        """The ratio of the finite-difference steps to those for double precision."""
        return min((self.rounding_error / EPSILON) ** 0.2, MAX_STEP_FACTOR)

    def evaluate_points(self, points: Array) -> Array:
        """Return D, of shape (n_points, n_scenarios), at each row of `points`."""
        return call_function(self.D, "D", points, self.scales.shape)

    def compute_linearization(self, p: Array) -> tuple[Array, Array, Array]:
        """Return D, its Jacobian and the Jacobian's error, at an interior point `p`."""
        D = self.evaluate_points(p[None])[0]
        J, error = self.call_jacobian(p) if self.jacobian else self.estimate_jacobian(p, D)
        return D, J + (D - J @ p)[:, None], error

    def call_jacobian(self, p: Array) -> tuple[Array, Array]:
        """Return the user's Jacobian at `p`, and its rounding error."""
        assert self.jacobian is not None
        J = call_function(self.jacobian, "jacobian", p[None], (len(self.scales), len(p)))[0]
        return J, 8 * self.rounding_error * (np.abs(J) + self.scales[:, None])

    def estimate_jacobian(self, p: Array, D: Array) -> tuple[Array, Array]:
        """Return the slopes as weight moves from the largest arm to each other, and errors."""
        J, error = self._estimate_slopes(p, D, np.arange(len(p)), CENTRAL, 4e-4 * p)
        tolerance = SLOPE_TOLERANCE * (np.abs(J) + (np.abs(D) + self.scales)[:, None])
        if (error <= tolerance).all():
            return J, error
        # A small weight may need a step far longer than itself, and high curvature a shorter one.
        for stencil, steps, is_applicable in (
            (FORWARD, np.full(len(p), 4e-4 * p.max()), p < 0.1 * p.max()),
            (FORWARD, 4e-6 * np.sqrt(p * p.max()) + 4e-8 * p.max(), p < 1e-4 * p.max()),
            (CENTRAL, 1e-5 * p, p > 1e-4 * p.max()),
        ):
            arms = np.flatnonzero(is_applicable & (error > tolerance).any(axis=0))
            if len(arms):
                slopes, slope_error = self._estimate_slopes(p, D, arms, stencil, steps[arms])
                is_consistent = np.abs(slopes - J[:, arms]) <= 4 * (error[:, arms] + slope_error)
                is_better = is_consistent & (slope_error < error[:, arms])
                J[:, arms] = np.where(is_better, slopes, J[:, arms])
                error[:, arms] = np.where(is_better, slope_error, error[:, arms])
        return J, error

    def _estimate_slopes(
        self, p: Array, D: Array, arms: Array, stencil: Stencil, steps: Array
    ) -> tuple[Array, Array]:
        displacements, steps = np.zeros((len(arms), len(p))), self.step_factor * steps
        displacements[np.arange(len(arms)), arms] = steps
        displacements[:, p.argmax()] -= steps
        is_displaced = arms != p.argmax()
        differences = np.zeros((len(arms), 4, len(D)))
        if is_displaced.any():
            points = p + stencil.offsets[:, None] * displacements[is_displaced, None]
            differences[is_displaced] = (
                self.evaluate_points(points.reshape(-1, len(p))).reshape(-1, 4, len(D)) - D
            )
        slope, error = stencil.slope @ differences, np.abs(stencil.low_order_error @ differences)
        scale = np.abs(D) + self.scales
        if stencil is CENTRAL:
            # The relative error of the fourth-order slope is the square of the second-order one's.
            error *= np.minimum(1, 30 * error / (np.abs(slope) + scale * steps[:, None]))
        error += self.rounding_error * np.abs(stencil.slope).sum() * scale * is_displaced[:, None]
        return slope.T / steps, error.T / steps

    def compute_hessian(self, p: Array, mu: Array) -> Array:
        """Return the Hessian of μ·D at `p`, of shape (n_arms, n_arms), by finite differences."""
        if self.jacobian:
            return self._difference_gradients(p, mu)
        # Nested differences are too noisy to detect when an arm of large weight leaves its mode.
        large_arms = np.flatnonzero(p > LARGE_WEIGHT_RATIO * self.step_factor * p.max())
        H = (
            self._difference_gradients(p, mu)
            if len(large_arms) < len(p)
            else np.empty((len(p),) * 2)
        )
        H[np.ix_(large_arms, large_arms)] = self._difference_values(p, mu, large_arms)
        return H

    def _difference_values(self, p: Array, mu: Array, arms: Array) -> Array:
        """Use second differences along one or two arms, at the longest step that resolves them."""
        first, second = np.triu_indices(len(arms))
        increments = np.diag(p)[arms]
        displacements = increments[first] + (first != second)[:, None] * increments[second]
        centre = self.evaluate_points(p[None])[0] @ mu
        for step in self.step_factor**0.6 * SECOND_DIFFERENCE_STEPS:
            points = (p + step * CENTRAL.offsets[:, None] * displacements[:, None]).reshape(
                -1, len(p)
            )
            totals = points.sum(axis=1)
            values = totals * (self.evaluate_points(points / totals[:, None]) @ mu)
            near, far = (values - centre).reshape(-1, 2, 2).sum(axis=2).T / step**2
            curvatures = (16 * near - far) / 12
            scale = np.abs(curvatures).max() + self.scales.min()
            if np.abs(curvatures - near).max() <= 3e-3 * self.step_factor * scale:
                break
        S = np.empty((len(arms), len(arms)))
        S[first, second] = S[second, first] = curvatures
        diagonal = np.diag(S)
        return ((S - diagonal - diagonal[:, None]) / 2 + np.diag(1.5 * diagonal)) / np.outer(
            p[arms], p[arms]
        )

    def _difference_gradients(self, p: Array, mu: Array) -> Array:
        H, relative_step = (
            np.empty((len(p), len(p))),
            GRADIENT_DIFFERENCE_STEP * self.step_factor**1.5,
        )
        for i, step in enumerate(relative_step * np.maximum(p, relative_step)):
            forward, backward = p.copy(), p.copy()
            forward[i] += step
            backward[i] -= min(step, p[i] / 2)
            gradients = [
                mu @ self.compute_linearization(end / end.sum())[1] for end in (forward, backward)
            ]
            H[i] = (gradients[0] - gradients[1]) / (forward[i] - backward[i])
        # Of two entries that should be equal, use the one from the longer step.
        return np.where(p[:, None] > p, H, np.where(p[:, None] < p, H.T, (H + H.T) / 2))
