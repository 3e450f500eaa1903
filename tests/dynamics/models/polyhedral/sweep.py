"""Solve and integrate random polyhedra: python -m tests.dynamics.models.polyhedral.sweep COUNT."""

import sys

from dynamics import BudgetError, ProblemError, integrate, solve
from tests.dynamics.flow.validator import find_violations
from tests.dynamics.models.polyhedral.random_polyhedra import KINDS, generate_game

CASES = [*((kind, False) for kind in KINDS), ("bernoulli", True), ("poisson", True)]
MAX_WIDTH = 1e-10


def find_failures(game, is_integrated):
    try:
        width = solve(game).width
        failures = [] if 0 <= width <= MAX_WIDTH else [f"the bracket's width is {width:.0e}"]
        if is_integrated and game.justifications.smoothness:
            failures += find_violations(integrate(game, until=4.0))
    except (BudgetError, ProblemError) as error:
        return [str(error)]
    return failures


def main(solve_count=1000, flow_count=100):
    failure_count = 0
    for kind, has_edge_means in CASES:
        for seed in range(solve_count):
            game = generate_game(kind, seed, has_edge_means)
            if failures := find_failures(game, seed < flow_count):
                failure_count += 1
                print(kind, has_edge_means, seed, *failures, flush=True)
    print(f"{failure_count} of {len(CASES) * solve_count} games failed")
    return bool(failure_count)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
