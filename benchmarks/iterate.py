"""One step of `iterate`, against a plain NumPy loop and against release 0.1.0."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from benchmarks.measure import BenchmarkRow, measure_cpu_time
from benchmarks.release import compare_with_release
from dynamics import bandit, iterate, linear_bandit, matrix_game
from dynamics.arrays import Array
from dynamics.games.game import Game
from dynamics.models.linear.game import LinearGame

ScoreFunction = Callable[[Array, Array], tuple[Array, Array]]

BASELINE = "plain NumPy loop"
VARIANT_STEPS = 300_000
LARGE_GAMES = {
    "Gaussian, 1,000 arms": ("bandit(rng.normal(size=1000))", 10**5),
    "top 40 of 200": ("bandit(rng.normal(size=200), task='top-k', k=40)", 10**5),
    "Pareto 40×3": ("bandit(rng.normal(size=(40, 3)), task='pareto')", 5000),
}


def run_numpy_loop(game: Game, compute_scores: ScoreFunction, steps: int) -> Array:
    """Return p after `steps` steps of update (4), written directly in NumPy."""
    p, mu = game.start()
    for n in range(game.n_arms, game.n_arms + steps):
        D, g = compute_scores(p, mu)
        p *= n / (n + 1)
        mu *= n / (n + 1)
        p[g.argmax()] += 1 / (n + 1)
        mu[D.argmin()] += 1 / (n + 1)
    return p


def run_variant_loop(
    game: Game, compute_scores: ScoreFunction, steps: int, temperature: float
) -> Array:
    """Return p after `steps` steps of size 2/(n + 2) at `temperature`, written in NumPy."""
    p, mu = game.start()
    for n in range(game.n_arms, game.n_arms + steps):
        (D, g), step_size = compute_scores(p, mu), 2 / (n + 2)
        p *= 1 - step_size
        mu *= 1 - step_size
        if temperature:
            q, nu = np.exp((g - g.max()) / temperature), np.exp((D.min() - D) / temperature)
            p += step_size / q.sum() * q
            mu += step_size / nu.sum() * nu
        else:
            p[g.argmax()] += step_size
            mu[D.argmin()] += step_size
    return p


def create_linear_scores(game: LinearGame) -> ScoreFunction:
    """Return a NumPy function from (p, μ) to the scores (D, g) of a linear bandit."""
    arms, normals = game.arms, game.normals / game.margins[:, None]

    def compute_scores(p: Array, mu: Array) -> tuple[Array, Array]:
        solved = normals @ np.linalg.inv((arms.T * p) @ arms)
        D = 0.5 / np.einsum("xk,xk->x", solved, normals)
        form = (solved.T * (2 * mu * D * D)) @ solved
        return D, np.einsum("ik,ik->i", arms @ form, arms)

    return compute_scores


def create_gaussian_scores(means: Array) -> ScoreFunction:
    """Return the score function of a Gaussian bandit whose best arm is the first."""
    half_squared_gaps = (means[0] - means[1:]) ** 2 / 2

    def compute_scores(p: Array, mu: Array) -> tuple[Array, Array]:
        fraction = p[1:] / (p[0] + p[1:])
        weights, g = mu * half_squared_gaps, np.empty(len(p))
        g[0], g[1:] = weights @ fraction**2, weights * (1 - fraction) ** 2
        return p[0] * fraction * half_squared_gaps, g

    return compute_scores


def _measure_case(case: str, game: Game, compute_scores: ScoreFunction, steps: int) -> BenchmarkRow:
    baseline_steps = max(steps // 1000, 30)
    fwsp_time = measure_cpu_time(partial(iterate, game, steps)) / steps
    baseline_time = (
        measure_cpu_time(partial(run_numpy_loop, game, compute_scores, baseline_steps))
        / baseline_steps
    )
    return BenchmarkRow(
        "iterate", case, BASELINE, fwsp_time, baseline_time, f"per step, over {steps:,} steps"
    )


def _generate_variant_rows() -> Iterator[BenchmarkRow]:
    rng, baseline_steps = np.random.default_rng(0), VARIANT_STEPS // 500
    linear = linear_bandit(rng.normal(size=(20, 5)), rng.normal(size=5))
    means, payoff = np.r_[1, rng.uniform(0, 0.9, 4)], rng.normal(size=(3, 3))
    cases: list[tuple[str, Game, ScoreFunction]] = [
        ("linear 20×5", linear, create_linear_scores(linear)),
        ("Gaussian, 5 arms", bandit(means), create_gaussian_scores(means)),
        ("matrix 3×3", matrix_game(payoff), lambda p, mu: (p @ payoff, payoff @ mu)),
    ]
    for (case, game, compute_scores), temperature in product(cases, (0.0, 0.05)):
        run = partial(iterate, game, VARIANT_STEPS, step_size="2/(n + 2)", temperature=temperature)
        run_baseline = partial(run_variant_loop, game, compute_scores, baseline_steps, temperature)
        yield BenchmarkRow(
            "iterate",
            case,
            BASELINE,
            measure_cpu_time(run) / VARIANT_STEPS,
            measure_cpu_time(run_baseline) / baseline_steps,
            f"per step of size 2/(n + 2), at temperature {temperature:g}",
        )


def generate_rows() -> Iterator[BenchmarkRow]:
    """Yield the time per step of update (4), of its variants, and on large games."""
    yield from _generate_default_rows()
    yield from _generate_variant_rows()
    for case, (builder, steps) in LARGE_GAMES.items():
        setup = f"from dynamics import *; rng = np.random.default_rng(0); game = {builder}"
        note = f"per step, over {steps:,} steps"
        yield compare_with_release(
            "iterate", case, setup, f"iterate(game, {steps})", unit_count=steps, note=note
        )


def _generate_default_rows() -> Iterator[BenchmarkRow]:
    rng = np.random.default_rng(0)
    three_arm = linear_bandit([[1, 0], [0, 1], [-2, 0]], [1, 0])
    yield _measure_case("linear 3×2", three_arm, create_linear_scores(three_arm), 10**7)
    for K, d, steps in [
        (20, 5, 3 * 10**6),
        (200, 10, 3 * 10**6),
        (200, 10, 10**4),
        (2000, 20, 10**4),
        (100_000, 20, 300),
    ]:
        game = linear_bandit(rng.normal(size=(K, d)), rng.normal(size=d))
        yield _measure_case(f"linear {K}×{d}", game, create_linear_scores(game), steps)
    for K, steps in [(5, 3 * 10**6), (100, 10**6), (1000, 10**5)]:
        means = np.r_[1, rng.uniform(0, 0.9, K - 1)]
        yield _measure_case(
            f"Gaussian, {K} arms", bandit(means), create_gaussian_scores(means), steps
        )
    payoff = rng.normal(size=(100, 100))
    compute_scores = lambda p, mu: (p @ payoff, payoff @ mu)  # noqa: E731
    yield _measure_case("matrix 100×100", matrix_game(payoff), compute_scores, 10**6)
