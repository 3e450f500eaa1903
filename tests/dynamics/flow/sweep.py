"""Validate the flow on many random games: python -m tests.dynamics.flow.sweep [COUNT [FIRST]].

With the further argument 1, each game has random speeds.
"""

import sys
import time
from collections import Counter

import numpy as np

from dynamics import BudgetError, integrate
from tests.dynamics.flow.validator import find_violations
from tests.dynamics.games.random_games import GAME_GENERATORS, draw_game


def draw_start(rng, size, interior):
    match rng.integers(6):
        case 0 | 1:
            return rng.dirichlet(np.ones(size))
        case 2:
            point = np.where(rng.random(size) < 0.5, 1e-9 * interior, 1.0)
            point[rng.integers(size)] = 1.0
            return point / point.sum()
    return None


def integrate_random_game(index, tolerance=1e-9, has_speeds=False):
    rng = np.random.default_rng([index, 1])
    game = draw_game(list(GAME_GENERATORS)[index % len(GAME_GENERATORS)], index)
    return integrate(
        game,
        until=rng.choice([3.0, 6.0]),
        p0=draw_start(rng, game.n_arms, True),
        mu0=draw_start(rng, game.n_scenarios, False),
        seed=index if rng.random() < 0.2 else None,
        tolerance=tolerance,
        speeds=rng.permutation([1.3, 10 ** rng.uniform(-2, 0.5)]) if has_speeds else (1, 1),
    )


def validate_random_path(index, has_speeds=False):
    """Return the outcome and the violations. After a BudgetError, its advice must work."""
    try:
        path = integrate_random_game(index, has_speeds=has_speeds)
    except BudgetError as error:
        if "looser `tolerance`" not in str(error):
            return "terminated", [str(error)]
        return "needs a looser tolerance", find_violations(error.path) + find_violations(
            integrate_random_game(index, 1e-3, has_speeds)
        )
    return "one of many" if path.unique is False else "unique", find_violations(path)


def main(count=10_000, first=0, has_speeds=False):
    counts, seconds = Counter(), []
    for index in range(first, first + count):
        start_time = time.process_time()
        outcome, violations = validate_random_path(index, has_speeds)
        seconds.append(time.process_time() - start_time)
        counts["failed" if violations else outcome] += 1
        if violations or seconds[-1] > 2:
            print(index, f"{seconds[-1]:.1f} s", outcome, *violations, flush=True)
    print(dict(counts), "median, 99% and longest seconds:", np.quantile(seconds, [0.5, 0.99, 1]))
    return bool(counts["failed"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
