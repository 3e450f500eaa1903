"""Solve many random games: `python -m tests.dynamics.equilibrium.sweep [COUNT] [MAX_ARMS]`."""

import sys

import pytest

from dynamics import solve
from tests.dynamics.games.random_games import GAME_GENERATORS, draw_game


def measure_max_width(kind, count, max_arms):
    max_width = 0.0
    for seed in range(count):
        game = draw_game(kind, seed, max_arms)
        solution = solve(game)
        assert 0 <= solution.width <= 1e-12, seed
        assert min(solution.p.min(), solution.mu.min()) >= 0, seed
        assert (solution.p.sum(), solution.mu.sum()) == pytest.approx((1, 1), abs=1e-14), seed
        assert abs(game.D(solution.p).min() - solution.lower) <= 1e-12 * solution.scale, seed
        max_width = max(max_width, solution.width)
    return max_width


def main(count=10_000, max_arms=12):
    for kind in GAME_GENERATORS:
        print(
            f"{kind}: {count} solved, widest bracket {measure_max_width(kind, count, max_arms):.1e}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
