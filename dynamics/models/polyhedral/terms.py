"""The terms of the inner objective: one divergence for each output of each arm.

A term is a function of its shift, the distance of its argument from the centre. The argument is a
mean, a rate, or the linear predictor of a linear or logistic model.
"""

import math

from dynamics._jit import Struct, kernel
from dynamics.arrays import Indices, Vector
from dynamics.games.families.poisson import compute_count_divergence

GAUSSIAN, BERNOULLI, POISSON, EXPONENTIAL, EXPONENTIAL_MEAN, LOGISTIC = range(6)
# A Poisson term of mean 0 is linear. Newton's model gives it this curvature, over `mean_scale`.
PROXIMAL_CURVATURE = 1e-14
MIN_LOGISTIC_CURVATURE = 1e-100
MAX_LOGISTIC_SHIFT = 300.0
# A Newton step decreases the objective if it covers at most this fraction of the distance to a
# logarithmic singularity, or moves a logit at most this far towards 0.
MAX_BOUNDARY_FRACTION, MAX_LOGIT_STEP = 0.65, 1.5


class Terms(Struct):
    """The data of T terms, and their derivatives at `shifts`."""

    family: int
    arms: Indices
    """The arm of each term."""
    precisions: Vector
    """1/(variance·cost)."""
    centres: Vector
    """The mean at shift 0, or the rate for exponential rewards."""
    complements: Vector
    """1 − `centres`, without cancellation."""
    mean_scale: float
    weights: Vector
    """The precision times the arm's weight, which is raised to a positive minimum."""
    shifts: Vector
    slopes: Vector
    """The first derivative of each divergence, without its weight."""
    curvatures: Vector
    """The second derivative of each divergence, times its weight."""
    inverse_radii: Vector
    """A bound on the relative rate of change of each curvature, up to a factor of 2."""


@kernel
def compute_logistic_means(mean: float, rest: float, shift: float) -> tuple[float, float, float]:
    """Return m, 1 − m and m − `mean`, for m = σ(logit(`mean`) + `shift`) and rest = 1 − `mean`."""
    if abs(shift) < 0.5:
        change = math.expm1(-abs(shift))
        decay = 1 + change
    else:
        decay = math.exp(-min(abs(shift), MAX_LOGISTIC_SHIFT))
        change = decay - 1
    successes, failures = (mean * decay, rest) if shift < 0 else (mean, rest * decay)
    inverse = 1 / (successes + failures)
    difference = math.copysign(mean * rest * change * inverse, shift)
    return successes * inverse, failures * inverse, difference


@kernel
def compute_divergence(terms: Terms, t: int) -> float:
    """Return the divergence of term `t` at its shift, without its precision."""
    shift, centre, rest = terms.shifts[t], terms.centres[t], terms.complements[t]
    if terms.family == GAUSSIAN or shift == 0:
        return shift * shift / 2
    if terms.family == EXPONENTIAL_MEAN:
        return compute_count_divergence(centre + shift, -shift, centre) / (centre + shift)
    mean, mean_rest, linear_part = centre + shift, rest - shift, 0.0
    if terms.family == LOGISTIC:
        excess = max(abs(shift) - MAX_LOGISTIC_SHIFT, 0.0)
        mean, mean_rest, shift = compute_logistic_means(centre, rest, shift)
        linear_part = excess * abs(shift)
    divergence = compute_count_divergence(centre, shift, mean)
    if terms.family == POISSON:
        return divergence
    if terms.family == EXPONENTIAL:
        return divergence / centre
    return divergence + compute_count_divergence(rest, -shift, mean_rest) + linear_part


@kernel
def differentiate_terms(terms: Terms, min_curvature_ratio: float) -> None:
    """Fill `slopes`, `curvatures` and `inverse_radii` at `shifts`.

    An exponential divergence is not convex in the mean. Its curvature is raised to
    `min_curvature_ratio` times the Fisher information, or for 1 is set to that information.
    """
    for t in range(len(terms.shifts)):
        shift, centre, rest = terms.shifts[t], terms.centres[t], terms.complements[t]
        if terms.family == GAUSSIAN:
            slope, curvature, inverse_radius = shift, 1.0, 0.0
        elif terms.family == LOGISTIC:
            mean, mean_rest, slope = compute_logistic_means(centre, rest, shift)
            curvature, inverse_radius = max(mean * mean_rest, MIN_LOGISTIC_CURVATURE), 1.0
        elif terms.family == BERNOULLI:
            below = 1 / (centre + shift) if centre > 0 else 0.0
            above = 1 / (rest - shift) if rest > 0 else 0.0
            slope = shift * below * above if centre * rest > 0 else above - below
            curvature = centre * below * below + rest * above * above
            inverse_radius = max(below, above)
        elif terms.family == EXPONENTIAL_MEAN:
            inverse_radius = 1 / (centre + shift)
            ratio = max((centre - shift) * inverse_radius, min_curvature_ratio)
            slope = shift * inverse_radius * inverse_radius
            curvature = (ratio if min_curvature_ratio < 1 else 1.0) * inverse_radius**2
        elif centre > 0:
            inverse_radius = 1 / (centre + shift)
            scaled = inverse_radius / centre if terms.family == EXPONENTIAL else inverse_radius
            slope, curvature = shift * scaled, centre * scaled * inverse_radius
        else:
            inverse_radius = 1 / terms.mean_scale
            slope, curvature = 1.0, PROXIMAL_CURVATURE * inverse_radius
        terms.slopes[t], terms.inverse_radii[t] = slope, inverse_radius
        terms.curvatures[t] = terms.weights[t] * curvature


@kernel
def limit_step_length(terms: Terms, steps: Vector) -> float:
    """Return a length up to 1 at which the Newton step `steps` must decrease the objective.

    It follows from the self-concordance of each term. A line search could not replace it, since
    terms of very small weight are below the rounding error of the objective.
    """
    approach = 0.0
    for t in range(len(steps)):
        step, centre, rest = steps[t], terms.centres[t], terms.complements[t]
        if terms.family == LOGISTIC:
            if abs(step) > MAX_LOGIT_STEP and step * (centre - rest + 2 * terms.slopes[t]) < 0:
                approach = max(approach, abs(step) / max(MAX_LOGIT_STEP, math.log(abs(step))))
        elif step < 0 < centre:
            approach = max(approach, -step / (MAX_BOUNDARY_FRACTION * (centre + terms.shifts[t])))
        elif terms.family == BERNOULLI and step > 0 and rest > 0:
            approach = max(approach, step / (MAX_BOUNDARY_FRACTION * (rest - terms.shifts[t])))
    return 1 / max(approach, 1.0)
