"""`check` on random games of 50 arms, against release 0.1.0."""

from collections.abc import Iterator

import numpy as np

import dynamics
from benchmarks.measure import BenchmarkRow
from benchmarks.release import compare_with_release
from verification import check

GAMES = {
    "Gaussian, normal means": "bandit(rng.normal(size=50))",
    "Gaussian, uniform means": "bandit(rng.uniform(size=50))",
    "Bernoulli": "bandit(rng.uniform(0.1, 0.9, 50), 'bernoulli')",
    "top 5": "bandit(rng.normal(size=50), task='top-k', k=5)",
    "linear, d = 8": "linear_bandit(rng.normal(size=(50, 8)), rng.normal(size=8))",
}
TIMED_SEED = 1
SEED_COUNT = 20


def count_inconclusive_games(builder: str) -> int:
    """Return for how many of `SEED_COUNT` seeds of `builder` "game-value" is inconclusive."""
    names = {"bandit": dynamics.bandit, "linear_bandit": dynamics.linear_bandit}
    games = (eval(builder, names | {"rng": np.random.default_rng(s)}) for s in range(SEED_COUNT))
    return sum(check(game)["game-value"].verdict == "inconclusive" for game in games)


def generate_rows() -> Iterator[BenchmarkRow]:
    """Yield the time of one game of each kind, with the number of inconclusive games."""
    for case, builder in GAMES.items():
        setup = (
            "from dynamics import *; from verification import check; "
            f"rng = np.random.default_rng({TIMED_SEED}); game = {builder}"
        )
        note = f"inconclusive in {count_inconclusive_games(builder)} of {SEED_COUNT} games"
        yield compare_with_release("check", f"50 arms, {case}", setup, "check(game)", note=note)
