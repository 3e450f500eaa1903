"""Claims that relate the alternative instances ϑ to the functions D: equation (1)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from dynamics import solve
from dynamics.arrays import Array
from dynamics.models.linear.game import LinearGame
from paper_repro.claims import ClaimSettings, Evaluation, claim
from paper_repro.instances import create_random_linear_bandits

RELATIVE_TOLERANCE = 1e-6


class _PayoffSample(NamedTuple):
    game: LinearGame
    p: Array
    minima: Array
    """For each challenger, the minimum of Γ over its half-space, from a general optimiser."""


def compute_payoff(game: LinearGame, p: Array, alternatives: Array) -> Array:
    """Return Γ(p, ϑ) for Gaussian rewards, for one ϑ or for each row of `alternatives`."""
    return ((alternatives - game.theta) @ game.arms.T) ** 2 @ (p / game.variances) / 2


def minimize_payoffs(game: LinearGame, p: Array) -> Array:
    """Minimise Γ(p, ϑ) numerically over the half-space of each challenger."""
    best, minima = int((game.arms @ game.theta).argmax()), []
    for normal in np.delete(game.arms, best, axis=0) - game.arms[best]:
        # In units of the distance to the half-space, the optimiser's tolerance is a relative one.
        step = -normal * (normal @ game.theta) / (normal @ normal)
        length, unit = np.linalg.norm(step), compute_payoff(game, p, game.theta + step)
        result = minimize(
            lambda shift, a, b: compute_payoff(game, p, game.theta + a * shift) / b,
            step / length,
            args=(length, unit),
            constraints={
                "type": "ineq",
                "fun": lambda shift, u: u @ shift - 1,
                "args": (step / length,),
            },
            tol=1e-13,
        )
        minima.append(result.fun * unit)
    return np.array(minima)


def _sample_payoffs(settings: ClaimSettings) -> Iterator[_PayoffSample]:
    rng = np.random.default_rng(settings.seed)
    for game in create_random_linear_bandits(settings):
        p = rng.dirichlet(np.full(game.n_arms, 2.0))
        yield _PayoffSample(game, p, minimize_payoffs(game, p))


def _compute_relative_error(values: ArrayLike, references: ArrayLike) -> float:
    return float(np.abs(np.divide(values, references) - 1).max())


@claim(
    "scenarios",
    "FWSP, equation (1)",
    "The skeptic's minimisation over all alternative instances, which have a different answer, "
    "reduces to a minimum over finitely many scenarios x, each with payoff D(p, x).",
    claimed="inf Γ over Alt = min D",
)
def _evaluate_scenarios(settings: ClaimSettings) -> Evaluation:
    rng, ratios, samples = np.random.default_rng(settings.seed), [], list(_sample_payoffs(settings))
    for game, p, _ in samples:
        draws = game.theta + rng.normal(size=(20_000, len(game.theta)))
        is_alternative = (draws @ game.arms.T).argmax(axis=1) != (game.arms @ game.theta).argmax()
        ratios += list(compute_payoff(game, p, draws[is_alternative]) / game.D(p).min())
    error = _compute_relative_error(
        [c.game.D(c.p).min() for c in samples], [c.minima.min() for c in samples]
    )
    return Evaluation.from_numerical(
        np.min(ratios) >= 1 - 1e-12 and error < RELATIVE_TOLERANCE,
        f"no sampled alternative is below min D, and the optimiser matches it to {error:.0e}",
        f"On {len(samples)} random linear bandits, {len(ratios):,} random instances with another "
        "best arm were evaluated, and an optimiser searched each half-space.",
        {"Least Γ / min D among the draws": min(ratios)},
    )


def _compute_paper_formula(game: LinearGame, p: Array) -> Array:
    """Evaluate the paper's formula for D, with the gaps taken between the means."""
    best = int((means := game.arms @ game.theta).argmax())
    normals = game.arms[best] - np.delete(game.arms, best, axis=0)
    design = game.arms.T * (p / game.variances) @ game.arms
    gap_variances = np.sum(normals.T * np.linalg.solve(design, normals.T), axis=0)
    return (means[best] - np.delete(means, best)) ** 2 / (2 * gap_variances)


@claim(
    "means-in-the-formula",
    "FWSP, case study",
    "The numerator of D is printed with μ, which elsewhere is the skeptic's strategy. It is the "
    "squared gap between the means m, and with that reading the formula is correct.",
    claimed="(μ[I*] − μ[x])² in D",
    kind="erratum",
)
def _evaluate_means_in_the_formula(settings: ClaimSettings) -> Evaluation:
    samples = list(_sample_payoffs(settings))
    error = _compute_relative_error(
        [_compute_paper_formula(c.game, c.p) for c in samples], [c.minima for c in samples]
    )
    return Evaluation.from_numerical(
        error < RELATIVE_TOLERANCE,
        f"with the means, it matches a direct minimisation to {error:.0e}",
        "The same misprint occurs in the mean of the reward, before Algorithm 1.",
        latex=[r"D(p, x) = \frac{(m_{I^*} - m_x)^2}{2 \, \| a_{I^*} - a_x \|^2_{V_p^{-1}}}"],
    )


@claim(
    "poster-saddle",
    "PEPS poster, key ideas",
    "Letting the skeptic draw θ from a distribution on the alternative instances leaves the "
    "value τ* unchanged, and gives the game a saddle point. As defined there, τ* is 2F*.",
    claimed="max min over θ = max min over distributions",
)
def _evaluate_poster_saddle(settings: ClaimSettings) -> Evaluation:
    pure, mixed, values = [], [], []
    for game in create_random_linear_bandits(settings):
        best = solve(game)
        closest = np.array([game.alternative(best.p, x) for x in range(game.n_scenarios)])
        pure.append(2 * minimize_payoffs(game, best.p).min())
        mixed.append(2 * (best.mu @ compute_payoff(game, np.eye(game.n_arms), closest)).max())
        values.append(2 * best.value)
    error = _compute_relative_error([pure, mixed], values)
    return Evaluation.from_numerical(
        error < RELATIVE_TOLERANCE,
        f"both equal 2F* to {error:.0e}",
        f"On {len(values)} random linear bandits, p* attains at least that payoff against every "
        "θ, and one distribution on the closest alternatives bounds the payoff of every "
        "allocation by it.",
    )
