"""One row of the benchmark table, and the timer."""

import time
from collections.abc import Callable
from typing import NamedTuple


class BenchmarkRow(NamedTuple):
    """The time that fwsp and a baseline take on one case."""

    job: str
    case: str
    baseline: str
    fwsp_time: float
    baseline_time: float
    """Both times are in seconds. This is NaN if the baseline fails, or there is none."""
    note: str = ""


def measure_cpu_time(function: Callable[[], object], timeout: float = 1.0) -> float:
    """Return the minimum CPU time of calls repeated for `timeout` seconds, and at least twice."""
    times: list[float] = []
    while len(times) < 2 or (sum(times[1:]) < timeout and len(times) < 200):
        start_time = time.process_time()
        function()
        times.append(time.process_time() - start_time)
    return min(times)
