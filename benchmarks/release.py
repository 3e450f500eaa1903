"""Release 0.1.0 as a baseline: a snippet is timed there and here, each in a new process."""

import atexit
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from benchmarks.measure import BenchmarkRow

RELEASE_COMMIT = "ebcdd6e"
BASELINE = "release 0.1.0"
REPOSITORY = Path(__file__).resolve().parents[1]

# The first of the calls, which loads or compiles the kernels, is not the fastest.
_TIMING_SCRIPT = """
import runpy
import numpy as np
{setup}
measure_cpu_time = runpy.run_path({measure_path!r})["measure_cpu_time"]
print(measure_cpu_time(lambda: {expression}))
"""


@cache
def export_release() -> Path:
    """Return a temporary directory with the files of the release, which is deleted at exit."""
    directory = Path(tempfile.mkdtemp(prefix="fwsp-release-"))
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    archive = subprocess.check_output(["git", "archive", RELEASE_COMMIT], cwd=REPOSITORY)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(directory, filter="data")
    return directory


def measure_snippet(source_directory: Path, setup: str, expression: str) -> float:
    """Return the minimum CPU time of `expression`, with the packages of `source_directory`.

    The statements in `setup` run first, with NumPy imported as `np`, and are not timed.
    """
    script = _TIMING_SCRIPT.format(
        setup=setup, expression=expression, measure_path=str(REPOSITORY / "benchmarks/measure.py")
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=source_directory,
        env=os.environ | {"PYTHONPATH": str(source_directory)},
    )
    return float(output.split()[-1])


def compare_with_release(
    job: str, case: str, setup: str, expression: str, *, unit_count: int = 1, note: str = ""
) -> BenchmarkRow:
    """Time `expression` here and in the release, and divide both times by `unit_count`.

    `setup` must import from `dynamics` or `verification`, since the release has no package `fwsp`.
    """
    fwsp_time, release_time = (
        measure_snippet(directory, setup, expression) / unit_count
        for directory in (REPOSITORY, export_release())
    )
    return BenchmarkRow(job, case, BASELINE, fwsp_time, release_time, note)
