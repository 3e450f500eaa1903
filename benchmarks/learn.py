"""One round of each learner, against one NumPy step of (4) on the same game."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.iterate import (
    ScoreFunction,
    create_gaussian_scores,
    create_linear_scores,
    run_numpy_loop,
)
from benchmarks.measure import BenchmarkRow, measure_cpu_time
from dynamics import bandit, learn, linear_bandit, load
from dynamics.games.game import Game
from dynamics.learning import LEARNERS

BASELINE = "NumPy step of (4)"


def _measure_learners(
    case: str, game: Game, compute_scores: ScoreFunction, rounds: int
) -> Iterator[BenchmarkRow]:
    baseline_time = (
        measure_cpu_time(partial(run_numpy_loop, game, compute_scores, 500), timeout=0.3) / 500
    )
    for name, rule in LEARNERS.items():
        if rule.requires_gaussian and game.problem["model"] == "bernoulli":
            continue
        fwsp_time = measure_cpu_time(partial(learn, game, name, rounds, 1), timeout=0.3) / rounds
        note = f"per round, over {rounds:,} rounds, with set-up and curves"
        yield BenchmarkRow(f"learn, {name}", case, BASELINE, fwsp_time, baseline_time, note)


def create_bernoulli_scores(means: np.ndarray) -> ScoreFunction:
    """Return the score function of a Bernoulli bandit whose best arm is the first."""

    def compute_kl(mean: np.ndarray, other: np.ndarray) -> np.ndarray:
        return mean * np.log(mean / other) + (1 - mean) * np.log((1 - mean) / (1 - other))

    def compute_scores(p: np.ndarray, mu: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pooled = (p[0] * means[0] + p[1:] * means[1:]) / (p[0] + p[1:])
        best_kl, other_kl, g = compute_kl(means[0], pooled), compute_kl(means[1:], pooled), p.copy()
        g[0], g[1:] = mu @ best_kl, mu * other_kl
        return p[0] * best_kl + p[1:] * other_kl, g

    return compute_scores


def generate_rows() -> Iterator[BenchmarkRow]:
    """Yield the time per round of each learner on each game."""
    rng, soare = np.random.default_rng(0), load("soare")
    yield from _measure_learners("soare", soare, create_linear_scores(soare), 10**5)
    for K, d in [(20, 6), (200, 10)]:
        game = linear_bandit(rng.normal(size=(K, d)), rng.normal(size=d) / 3)
        yield from _measure_learners(f"linear {K}×{d}", game, create_linear_scores(game), 10**5)
    means = np.r_[1, rng.uniform(0, 0.8, 99)]
    yield from _measure_learners(
        "Gaussian, 100 arms", bandit(means), create_gaussian_scores(means), 10**5
    )
    game = load("garivier-kaufmann-2")
    yield from _measure_learners(
        "Bernoulli, 5 arms", game, create_bernoulli_scores(game.means), 10**5
    )
