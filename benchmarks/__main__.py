"""Print the benchmark table and plot error against time: python -m benchmarks [JOB...]."""

import math
import os
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.measure import BenchmarkRow

# On Linux a child inherits its parent's peak memory, so whole processes are measured first.
JOBS = ("commands", "flow", "solve", "polyhedral", "iterate", "check", "learn", "learn_scale")
PLOTTED_GAMES = ("three-arm", "gaussian-5", "linear-20x5")
OUTPUT_DIRECTORY = Path("fwsp-out")


def format_duration(seconds: float) -> str:
    """Return `seconds` to three digits with a unit, or an empty string for NaN."""
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return ""


def format_row(row: BenchmarkRow) -> str:
    """Return `row` as a line of a Markdown table."""
    ratio = row.baseline_time / row.fwsp_time
    ratio_text = "" if math.isnan(ratio) else f"{ratio:,.{int(ratio < 20)}f}×"
    times = format_duration(row.fwsp_time), format_duration(row.baseline_time)
    return "| " + " | ".join((row.job, row.case, row.baseline, *times, ratio_text, row.note)) + " |"


def draw_error_against_time() -> None:
    """Save the work-precision diagram of the integrator and its baseline."""
    from benchmarks.flow import plot_error_against_time
    from figures import save_figure, subplots
    from figures.style import styled

    axes = subplots(1, len(PLOTTED_GAMES))
    with styled():
        for ax, name in zip(axes, PLOTTED_GAMES):
            plot_error_against_time(ax, name)
        axes[0].figure.legend(
            *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3
        )
    print("\nDrew", save_figure(axes[0], OUTPUT_DIRECTORY / "error-against-time")[0])


def main(jobs: list[str]) -> None:
    """Run the named `jobs` on one thread, printing each row as it is measured."""
    if unknown := set(jobs) - set(JOBS):
        sys.exit(f"Unknown job {unknown.pop()!r}: choose from {', '.join(JOBS)}.")
    for library in ("OMP", "OPENBLAS", "MKL", "RAYON"):  # Read when NumPy or Clarabel is loaded.
        os.environ[f"{library}_NUM_THREADS"] = "1"
    print(
        "| Job | Case | Baseline | fwsp time | Baseline time | Ratio | Note |\n" + "|---" * 7 + "|"
    )
    for job in sorted(jobs, key=JOBS.index):
        for row in import_module(f"benchmarks.{job}").generate_rows():
            print(format_row(row), flush=True)
    if "flow" in jobs:
        draw_error_against_time()


main(sys.argv[1:] or list(JOBS))
