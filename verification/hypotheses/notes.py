"""Describe properties of a game that refute no hypothesis but affect its results."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from dynamics.arrays import Array
from dynamics.equilibrium import Solution, solve
from dynamics.errors import ProblemError
from dynamics.games.game import Game
from dynamics.results import format_vector
from verification.hypotheses.search.points import normalize_points, sample_central_points

if TYPE_CHECKING:
    from dynamics.models.formula.game import FormulaGame

_MAX_ARMS = 200
_MAX_SCENARIOS = 5000
_MAX_FACES = 12
_TIE_TOLERANCE = 1e-9


def describe_homogeneity(game: Game, rng: np.random.Generator, witnesses: list[Array]) -> list[str]:
    """Return a note on the degree of D, measured at random points and at `witnesses`."""
    points = [
        *sample_central_points(rng, 4, game.n_arms),
        *(p for p in witnesses if p.min() > 1e-6),
    ]
    try:
        degrees = np.log2([game.D(p) / game.D(p / 2) for p in points])
    except ProblemError:
        return []
    degrees = degrees[~np.isnan(degrees)]
    if not len(degrees):
        return []
    if np.abs(degrees - 1).max() < _TIE_TOLERANCE:
        return ["At the points tested, each D is homogeneous of degree 1, as a bandit's is."]
    kind = (
        f"homogeneous of degree {degrees[0]:.6g}"
        if np.ptp(degrees) < _TIE_TOLERANCE * abs(degrees[0]) or not degrees.any()
        else "not homogeneous"
    )
    return [f"At the points tested, D is {kind}, so V does not shorten to max g − min D."]


def describe_gradient_growth(game: Game, distance: float) -> list[str]:
    """Return a note if the gradient grows between `distance` and its square from the boundary."""
    arms, mu = np.arange(game.n_arms), np.ones(game.n_scenarios)
    faces = [(arms == i, f"the face p{i + 1} = 0") for i in arms[:_MAX_FACES]]
    faces += [(arms != i, f"the vertex p{i + 1} = 1") for i in arms[:_MAX_FACES]]
    for is_small, location in faces:
        points = (
            np.where(is_small, depth, 1.0) * (2 + np.cos(arms)) for depth in (distance, distance**2)
        )
        with suppress(ProblemError):
            far, near = (np.ptp(game.gradient(normalize_points(p), mu)) for p in points)
            if near > 1.5 * far + game.cancellation_scale:
                return [
                    f"The gradient seems unbounded towards {location}: it spans {far:.3g} at a "
                    f"distance of {distance:g}, and {near:.3g} at {distance**2:g}."
                ]
    return []


def suggest_splitting_minimum(game: "FormulaGame") -> list[str]:
    """Return a note if a scenario is a minimum, which is the commonest cause of a kink."""
    return [
        f"D of scenario {x + 1} is a minimum. Listing its branches as separate scenarios keeps F* "
        "and removes the kinks between them."
        for x, D in enumerate(game.expressions)
        if D.func.__name__ == "Min"
    ][:1]


def describe_nonunique_optimum(
    game: Game, solution: Solution, concavity_proved: bool = True
) -> list[str]:
    """Return a note if an allocation far from that of `solution` has the same value."""
    if (
        game.n_arms > _MAX_ARMS
        or game.n_scenarios > _MAX_SCENARIOS
        or solution.width > _TIE_TOLERANCE
    ):
        return []
    if solution.unique:
        return []
    if (centred := game.remove_offset()[0]) is not game:
        return describe_nonunique_optimum(centred, solve(centred), concavity_proved)
    p = solution.p
    subject = "optimum" if concavity_proved else "best allocation found"
    value = "F*" if concavity_proved else f"{solution.value:.6g}"
    with suppress(ProblemError):
        for direction in _find_flat_directions(game, solution):
            for step in (0.1, -0.1, 0.01, -0.01, 0.001, -0.001):
                other = normalize_points(np.maximum(p + step * direction, 0))
                loss = solution.value - game.D(other).min()
                if np.abs(other - p).max() > abs(step) / 2 and loss <= 1e-13 * solution.scale:
                    return [
                        f"The {subject} is not unique, to rounding: p = {format_vector(p)} and "
                        f"p = {format_vector(other)} both reach {value}."
                    ]
    return []


def _find_flat_directions(game: Game, solution: Solution) -> list[Array]:
    """Return directions among the best arms that keep the gradient and each D with μ > 0."""
    p, mu = solution.p, solution.mu
    g = game.gradient(p, mu)
    tied = np.flatnonzero(g >= g.max() - _TIE_TOLERANCE * (abs(g.max()) + solution.scale))
    rows = np.vstack([game.hessian(p, mu)[tied], game.jacobian(p)[mu > _TIE_TOLERANCE]])[:, tied]
    rows /= np.abs(rows).max(axis=1, keepdims=True) + solution.scale
    _, singular_values, basis = np.linalg.svd(
        np.vstack([rows, np.ones(len(tied))]), full_matrices=False
    )
    flat = basis[singular_values < 1e-7]
    # A basis vector may point out of the simplex both ways, so also project each unit vector.
    basis = np.vstack([flat.T @ flat, flat])
    basis = basis[np.abs(basis).max(axis=1) > 1e-6][: 2 * _MAX_FACES]
    directions = np.zeros((len(basis), game.n_arms))
    directions[:, tied] = basis / np.abs(basis).max(axis=1, keepdims=True)
    return list(directions)
