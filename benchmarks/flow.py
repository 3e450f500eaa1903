"""`integrate` against a softmax approximation under LSODA, and against release 0.1.0."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from benchmarks.measure import BenchmarkRow, measure_cpu_time
from benchmarks.release import compare_with_release
from benchmarks.softmax import integrate_softmax
from dynamics import Game, bandit, integrate, linear_bandit, load
from dynamics.arrays import Array

REFERENCES = Path(__file__).parents[1] / "tests" / "reference" / "flows"
BASELINE = "softmax under LSODA"
LARGE_CASES = (("top 6 of 30", 30, {"task": "top-k", "k": 6}), ("80 Gaussian arms", 80, {}))
REFERENCE_ACCURACY = 1e-10  # The reference flows cannot resolve a smaller error.


def load_reference(name: str) -> tuple[Game, Array, Array]:
    """Return the game, times and states of the reference flow `name`."""
    expected = json.loads((REFERENCES / f"{name}.json").read_text())
    states = np.hstack([expected["p"], expected["mu"]])
    return load(REFERENCES / f"{name}.toml"), np.array(expected["t"], float), states


def integrate_states(game: Game, times: Array, tolerance: float = 1e-9) -> Array:
    """Return the rows of (p, μ) that `integrate` computes at `times`."""
    path = integrate(game, at=times, tolerance=tolerance)
    return np.hstack([path.p, path.mu])


def _format_error(states: Array, expected: Array) -> str:
    error = np.abs(states - expected).max()
    return f"< {REFERENCE_ACCURACY:g}" if error < REFERENCE_ACCURACY else f"{error:.0e}"


def _measure_case(name: str, game: Game, times: Array, expected: Array | None) -> BenchmarkRow:
    states, baseline_states = integrate_states(game, times), integrate_softmax(game, times)
    finished = not np.isnan(baseline_states).any()
    if expected is None:
        note = f"they differ by {np.abs(states - baseline_states).max():.0e}"
    else:
        note = f"error {_format_error(states, expected)}; "
        note += f"baseline error {_format_error(baseline_states, expected)}"
    return BenchmarkRow(
        "integrate",
        name,
        BASELINE,
        measure_cpu_time(lambda: integrate(game, at=times), 0.3),
        measure_cpu_time(lambda: integrate_softmax(game, times), 0.3) if finished else np.nan,
        note if finished else "the baseline fails",
    )


def generate_rows() -> Iterator[BenchmarkRow]:
    """Yield one row for each reference flow and each random game."""
    for problem in sorted(REFERENCES.glob("*.toml")):
        yield _measure_case(problem.stem, *load_reference(problem.stem))
    rng, times = np.random.default_rng(2), np.array([1.0, 2.0, 3.0])
    for arm_count, d in ((30, 6), (150, 12)):
        game = linear_bandit(rng.normal(size=(arm_count, d)), rng.normal(size=d))
        yield _measure_case(f"random linear {arm_count}×{d}", game, times, None)
    for name, arm_count, task in LARGE_CASES:
        setup = (
            "from dynamics import bandit, integrate\n"
            f"game = bandit(np.random.default_rng(0).normal(size={arm_count}), **{task})"
        )
        yield compare_with_release("integrate", name, setup, "integrate(game)")
    large_game = bandit(np.random.default_rng(0).normal(size=300))
    cpu_time = measure_cpu_time(lambda: integrate(large_game), 0)
    yield BenchmarkRow("integrate", "300 Gaussian arms", "", cpu_time, np.nan)


def plot_error_against_time(ax: Axes, name: str) -> None:
    """Plot both methods' errors, clipped at the reference's accuracy, against their CPU times."""
    game, times, expected = load_reference(name)
    for label, marker, states in (
        ("fwsp", "o", integrate_states),
        (BASELINE, "s", integrate_softmax),
    ):
        runs = [partial(states, game, times, setting) for setting in (1e-3, 1e-5, 1e-7, 1e-9)]
        errors = [max(np.abs(run() - expected).max(), REFERENCE_ACCURACY) for run in runs]
        ax.loglog(
            [1e3 * measure_cpu_time(run, 0.1) for run in runs], errors, marker=marker, label=label
        )
    ax.axhline(REFERENCE_ACCURACY, color="0.5", linestyle=":", label="accuracy of the reference")
    ax.set(title=name, xlabel="milliseconds", ylabel="error in the state")
    ax.minorticks_off()
    ax.set_xlim(0.1, 500)
