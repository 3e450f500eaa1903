"""A round of `learn` on many targets, on large top-k tasks and on polyhedral games."""

import math
import tracemalloc
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np

import fwsp
from benchmarks.measure import BenchmarkRow, measure_cpu_time
from benchmarks.polyhedral import REFERENCE_DIRECTORY
from benchmarks.polyhedral_baselines import create_slsqp_game
from dynamics.games.game import Game
from dynamics.learning import LEARNERS, model
from dynamics.learning.replication import ExperimentConfig, Simulation

POLYHEDRAL_CASES = ("lipschitz-5", "unimodal-6", "game-tree-3x3", "constrained-4", "logistic-3")
BASELINE_ROUNDS = 20


def measure_round(game: Game, name: str, rounds: int) -> float:
    """Return the time of a round, over `rounds` rounds that follow as many untimed ones."""
    bandit_model, options = game.create_bandit_model(), LEARNERS[name].options
    assert bandit_model is not None
    config = ExperimentConfig(
        bandit_model, name, options, None, np.array([10**12]), 0, None, "proved"
    )
    simulation = Simulation(config, 0)
    simulation.run_until(game.n_arms + rounds)
    return (
        measure_cpu_time(lambda: simulation.run_until(simulation.posterior.t + rounds), 0) / rounds
    )


def _measure_targets() -> Iterator[BenchmarkRow]:
    rng = np.random.default_rng(0)
    arms, theta, targets = (
        rng.normal(size=(100, 20)),
        rng.normal(size=20),
        rng.normal(size=(10**5, 20)),
    )
    targets /= np.linalg.norm(targets, axis=1, keepdims=True)
    for count in (10**4, 10**5):
        game = fwsp.linear_bandit(arms, theta, targets=targets[:count])
        for name in ("fwsp", "peps"):
            round_time = measure_round(game, name, 100)
            tracemalloc.start()
            fwsp.learn(game, name, 110, 1, at=110)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            note = (
                f"{round_time / count * 1e9:.0f} ns a target; `learn` allocates {peak / 1e6:.0f} MB"
            )
            yield BenchmarkRow(
                f"learn, {name}", f"{count:,} targets", "none", round_time, math.nan, note
            )


def _measure_top_k() -> Iterator[BenchmarkRow]:
    for K in (100, 400, 1600):
        game = fwsp.bandit(np.arange(K) / 2, task="top-k", k=K // 2)
        round_time = measure_round(game, "fwsp", 1000)
        with patch.object(model, "MIN_SCREENED_RATIO", math.inf):
            baseline_time = measure_round(game, "fwsp", 20)
        yield BenchmarkRow(
            "learn, fwsp", f"top {K // 2} of {K}", "all pairs", round_time, baseline_time
        )


def _measure_polyhedral(case: str) -> BenchmarkRow:
    """Compare a round with two projections on every scenario: of the centre and of the sample."""
    game = fwsp.load(REFERENCE_DIRECTORY / f"{case}.toml")
    baseline = create_slsqp_game(game)  # type: ignore[arg-type]
    baseline_time = (
        measure_cpu_time(lambda: fwsp.iterate(baseline, 2 * BASELINE_ROUNDS), 0) / BASELINE_ROUNDS
    )
    return BenchmarkRow(
        "learn, fwsp",
        case,
        "two SLSQP evaluations",
        measure_round(game, "fwsp", 3000),
        baseline_time,
    )


def generate_rows() -> Iterator[BenchmarkRow]:
    """Yield the time of a round in each case."""
    yield from map(_measure_polyhedral, POLYHEDRAL_CASES)
    yield from _measure_top_k()
    yield from _measure_targets()
