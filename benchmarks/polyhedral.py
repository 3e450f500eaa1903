"""`solve`, `iterate` and `check` on games that are defined by statements."""

import math
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fwsp
from benchmarks.measure import BenchmarkRow, measure_cpu_time
from benchmarks.polyhedral_baselines import create_slsqp_game, solve_dual_program
from dynamics.models.polyhedral.game import PolyhedralGame

REFERENCE_DIRECTORY = Path(__file__).parents[1] / "tests" / "reference" / "alternatives"
MAX_SMALL_ARM_COUNT = 10
STEP_COUNT, BASELINE_STEP_COUNT = 20_000, 200
# Clarabel is stopped after this many times the time of `solve`, and at least this many seconds.
TIME_LIMIT_FACTOR, MIN_TIME_LIMIT = 30, 20


def generate_rows() -> Iterator[BenchmarkRow]:
    """Yield the times on the reference problems, and on two larger ones."""
    for path in sorted(REFERENCE_DIRECTORY.glob("*.toml")):
        game = fwsp.load(path)
        if isinstance(game, PolyhedralGame):
            yield measure_solve(path.stem, game)
            if game.n_arms <= MAX_SMALL_ARM_COUNT:
                yield measure_iterate(path.stem, game)
        if game.n_arms <= MAX_SMALL_ARM_COUNT:
            check_time = measure_cpu_time(lambda game=game: fwsp.check(game), timeout=0)
            yield BenchmarkRow("check", path.stem, "none", check_time, math.nan)
    for case, game in create_large_games().items():
        yield measure_solve(case, game)


def create_large_games() -> dict[str, PolyhedralGame]:
    """Return a Lipschitz bandit with 200 arms, and a logistic one with 500 in 10 dimensions."""
    rng, grid = np.random.default_rng(2027), np.linspace(0, 1, 200)
    means = (1 - np.abs(grid - 0.41) + 0.1 * np.sin(9 * grid)).round(6)
    arms = rng.normal(size=(500, 10))
    arms = (arms / np.linalg.norm(arms, axis=1, keepdims=True)).round(4)
    return {
        "Lipschitz 200": fwsp.bandit(means, structure=["lipschitz(m, 0.015)"]),
        "logistic 500×10": fwsp.linear_bandit(arms, rng.normal(size=10).round(4), model="logistic"),
    }


def measure_solve(case: str, game: PolyhedralGame) -> BenchmarkRow:
    """Return the times of `solve` and of the conic program, which runs once if it is slow."""
    import cvxpy  # noqa: F401  (the import is not timed)

    solution, fwsp_time = fwsp.solve(game), measure_cpu_time(lambda: fwsp.solve(game))
    time_limit = max(MIN_TIME_LIMIT, TIME_LIMIT_FACTOR * fwsp_time)
    start_time = time.process_time()
    error = abs(solve_dual_program(game, time_limit) / solution.value - 1)
    if (baseline_time := time.process_time() - start_time) < 1:
        baseline_time = measure_cpu_time(lambda: solve_dual_program(game, time_limit), 0.3)
    outcome = "stopped unsolved" if math.isnan(error) else f"error {error:.0e}"
    note = f"width {solution.width:.0e}; baseline {outcome}"
    return BenchmarkRow("solve", case, "cvxpy, Clarabel", fwsp_time, baseline_time, note)


def measure_iterate(case: str, game: PolyhedralGame) -> BenchmarkRow:
    """Return the time of one step, compiled and through `function_game`."""
    baseline = create_slsqp_game(game)
    fwsp_time = measure_cpu_time(lambda: fwsp.iterate(game, STEP_COUNT), 0.3) / STEP_COUNT
    baseline_time = measure_cpu_time(lambda: fwsp.iterate(baseline, BASELINE_STEP_COUNT), 0)
    step_time = baseline_time / BASELINE_STEP_COUNT
    return BenchmarkRow("iterate", case, "function_game, SLSQP", fwsp_time, step_time, "per step")
