"""Wall time and peak memory of whole processes, with an empty and a filled compilation cache."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.measure import BenchmarkRow

LINEAR_SCRIPT = (
    "import numpy as np; from dynamics import *; random = np.random.default_rng(0); "
    "game = linear_bandit(random.normal(size=({}, 20)), random.normal(size=20)); {}"
)
COMMANDS = ("--help", "solve three-arm", "check three-arm", "reproduce")


def _measure_process(
    job: str, case: str, arguments: list[str], directory: str, cache: str
) -> BenchmarkRow:
    start_time, devnull = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen(
        [sys.executable, *arguments],
        cwd=directory,
        env=os.environ | {"FWSP_CACHE": os.path.join(directory, cache)},
        stdout=devnull,
        stderr=devnull,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{case} failed.")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return BenchmarkRow(
        job, case, "", time.perf_counter() - start_time, math.nan, f"{megabytes:.0f} MB"
    )


def generate_rows() -> Iterator[BenchmarkRow]:
    """Yield one row for each run of each command."""
    with tempfile.TemporaryDirectory() as directory:
        for index, command in enumerate(COMMANDS):
            arguments, cache = ["-m", "fwsp", *command.split()], f"cache-{index}"
            for job in ("first run", "later run"):
                yield _measure_process(job, f"`fwsp {command}`", arguments, directory, cache)
        for arm_count, call in ((1000, "integrate(game, until=8)"), (100_000, "solve(game)")):
            arguments = ["-c", LINEAR_SCRIPT.format(arm_count, call)]
            yield _measure_process(
                "later run", f"`{call}`, linear {arm_count:,}×20", arguments, directory, cache
            )
