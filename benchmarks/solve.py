"""`solve` at a relative width of 1e-12, beside other solvers and release 0.1.0."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.measure import BenchmarkRow, measure_cpu_time
from benchmarks.release import compare_with_release
from benchmarks.solve_baselines import solve_conic, solve_highs, solve_nested_roots, solve_slsqp
from dynamics import Game, bandit, linear_bandit, matrix_game, solve


def generate_rows() -> Iterator[BenchmarkRow]:
    """Yield the time to solve linear, Bernoulli, top-k, Pareto and matrix games."""
    rng = np.random.default_rng(2027)

    def create_linear_game(count: int, d: int) -> Game:
        return linear_bandit(rng.normal(size=(count, d)), rng.normal(size=d))

    for count, d in ((20, 5), (200, 10), (1000, 20)):
        yield _measure_case(
            f"linear {count}×{d}", create_linear_game(count, d), "cvxpy, Clarabel", solve_conic
        )
    for count in (1000, 100_000):
        game = bandit(rng.uniform(0.05, 0.95, count), "bernoulli")
        yield _measure_case(f"Bernoulli {count:,}", game, "nested roots", _solve_bernoulli)
    for count, k in ((20, 5), (50, 10)):
        game = bandit(rng.random(count), task="top-k", k=k)
        yield _measure_case(f"top {k} of {count}", game, "SLSQP", solve_slsqp)
    game = bandit(rng.normal(size=(30, 3)), task="pareto")
    yield _measure_case("Pareto 30×3", game, "SLSQP", solve_slsqp)
    for case, game in (
        ("linear 100,000×20", create_linear_game(100_000, 20)),
        ("top 5 of 100,000", bandit(rng.random(100_000), task="top-k", k=5)),
    ):
        note = f"width {solve(game).width:.0e}"
        yield BenchmarkRow(
            "solve", case, "none", measure_cpu_time(lambda g=game: solve(g)), math.nan, note
        )
    yield from _generate_large_game_rows(rng)


def _generate_large_game_rows(rng: np.random.Generator) -> Iterator[BenchmarkRow]:
    for count in (500, 600):
        setup = (
            "from dynamics import linear_bandit, solve\nrng = np.random.default_rng(2)\n"
            f"game = linear_bandit(rng.normal(size=({count}, {count // 2})), "
            f"rng.normal(size={count // 2}))"
        )
        yield compare_with_release("solve", f"linear {count}×{count // 2}", setup, "solve(game)")
    rows, columns = np.indices((600, 600))
    for case, is_nonzero in (
        ("dense", True),
        ("3% non-zero", rng.random((600, 600)) < 0.03),
        ("5 diagonals", abs(rows - columns) <= 2),
        ("diagonal", rows == columns),
    ):
        game = matrix_game(rng.uniform(0.1, 1, (600, 600)) * is_nonzero)
        yield _measure_case(f"matrix 600×600, {case}", game, "HiGHS", solve_highs)


def _solve_bernoulli(game: Game) -> float:
    return solve_nested_roots(game.problem["means"])


def _measure_case(case: str, game: Game, baseline: str, solve_baseline: Callable) -> BenchmarkRow:
    solution, values = solve(game), []
    fwsp_time, baseline_time = (
        measure_cpu_time(lambda: solve(game)),
        measure_cpu_time(lambda: values.append(solve_baseline(game))),
    )
    note = f"width {solution.width:.0e}; baseline error {abs(values[-1] / solution.value - 1):.0e}"
    return BenchmarkRow("solve", case, baseline, fwsp_time, baseline_time, note)
