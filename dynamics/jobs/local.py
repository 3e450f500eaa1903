"""Executors that run tasks on this machine."""

import math
import os
import signal
import threading
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import closing
from functools import partial

import joblib

from dynamics.jobs.cache import TaskKey
from dynamics.jobs.job import Job, ReportProgress, Results, WorkerLostError
from dynamics.jobs.watchdog import start_parent_watchdog

# Workers take about this long to start, so less work is done sooner without them.
WORKER_STARTUP_SECONDS = 4.0
# The mean duration of a task is estimated from at least this much serial work.
MIN_SAMPLE_SECONDS = 0.5
REPORT_INTERVAL_SECONDS = 0.2


def run_serially(job: Job, keys: Sequence[TaskKey], report_progress: ReportProgress) -> Results:
    """Run the tasks in order, in the calling thread."""
    for finished_count, key in enumerate(keys, 1):
        yield job.run_task(key)
        report_progress(finished_count)


def run_in_threads(
    job: Job, keys: Sequence[TaskKey], report_progress: ReportProgress, *, worker_count: int
) -> Results:
    """Run tasks that release the GIL.

    Each task gets a second argument, which it must call often with the fraction of its work that
    is done. That call raises once the job is cancelled, which is what ends the thread.
    """
    lock, fractions, total, is_cancelled = threading.Lock(), dict[TaskKey, float](), 0.0, False

    def report_fraction(key: TaskKey, fraction: float) -> None:
        nonlocal total
        with lock:
            if is_cancelled:
                raise CancelledError
            total += fraction - fractions.get(key, 0.0)
            fractions[key] = fraction
            report_progress(total)

    def run_task(key: TaskKey) -> tuple[TaskKey, object]:
        finished = job.run_task(key, partial(report_fraction, key))
        report_fraction(key, 1.0)
        return finished

    try:
        pool = joblib.Parallel(min(worker_count, len(keys)), backend="threading")
        yield from pool(joblib.delayed(run_task)(key) for key in keys)
    finally:
        with lock:
            is_cancelled = True


def run_in_processes(
    job: Job, keys: Sequence[TaskKey], report_progress: ReportProgress, *, worker_count: int
) -> Results:
    """Run tasks that hold the GIL. Each worker stores its results, and exits with its parent."""
    # loky replaces a worker whose memory grew, as it does on compiling, and loses no task.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning, "joblib")
    pool = joblib.Parallel(
        min(worker_count, len(keys)),
        backend="loky",
        return_as="generator_unordered",
        max_nbytes=None,
        initializer=_initialize_worker,
        initargs=(os.getpid(),),
    )
    finished_count, is_finished = 0, threading.Event()

    def repeat_report() -> None:
        while not is_finished.wait(REPORT_INTERVAL_SECONDS):  # One task may take long.
            report_progress(finished_count)

    reporter = threading.Thread(target=repeat_report, daemon=True)
    reporter.start()
    try:
        with closing(pool(joblib.delayed(job.run_task)(key) for key in keys)) as results:
            for finished in results:
                yield finished
                finished_count += 1
    except BrokenExecutor as error:
        raise WorkerLostError(
            "a worker process died (it crashed or was killed; if memory ran out, use fewer workers)"
        ) from error
    finally:
        is_finished.set()
        reporter.join()


def run_adaptively(
    job: Job,
    keys: Sequence[TaskKey],
    report_progress: ReportProgress,
    *,
    worker_count: int | None,
    startup_seconds: float = WORKER_STARTUP_SECONDS,
) -> Results:
    """Run tasks serially until worker processes are worth starting, and the rest in those."""
    # The first task is always serial, so that workers find the code compiled. It is not timed.
    start_time = math.nan
    for finished_count, finished in enumerate(run_serially(job, keys, report_progress), 1):
        yield finished
        if finished_count == 1:
            start_time = time.monotonic()
        elapsed, remaining_count = time.monotonic() - start_time, len(keys) - finished_count
        remaining_seconds = elapsed / max(finished_count - 1, 1) * remaining_count
        is_long = elapsed > MIN_SAMPLE_SECONDS and remaining_seconds > 2 * startup_seconds
        if remaining_count and (is_long if worker_count is None else worker_count > 1):
            yield from run_in_processes(
                job,
                keys[finished_count:],
                partial(_report_with_offset, report_progress, finished_count),
                worker_count=worker_count or joblib.cpu_count(),
            )
            return


def _report_with_offset(report_progress: ReportProgress, offset: int, count: float) -> None:
    report_progress(offset + count)


def _initialize_worker(parent_pid: int) -> None:
    # Ctrl-C reaches the whole process group. The parent handles it, and terminates its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    start_parent_watchdog(parent_pid)
