"""The executor that runs tasks on a Dask cluster."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from dynamics.errors import ProblemError
from dynamics.jobs.cache import TaskKey
from dynamics.jobs.digest import NUMERICAL_LIBRARIES, compute_code_digest
from dynamics.jobs.job import Job, ReportProgress, Results, WorkerLostError

if TYPE_CHECKING:
    from distributed import Client, Future

CONNECT_TIMEOUT_SECONDS = 10
RESULT_POLL_SECONDS = 0.01
WORKER_POLL_SECONDS = 1.0
NOTICE_INTERVAL_SECONDS = 60.0


def run_on_cluster(
    job: Job,
    keys: Sequence[TaskKey],
    report_progress: ReportProgress,
    *,
    scheduler: "str | Client",
    packages: tuple[str, ...],
) -> Results:
    """Run the tasks on workers whose code in `packages` is the same as the caller's.

    The caller stores the results, since workers may share no disk with it. Dask reruns the tasks
    of a worker that dies.
    """
    with ExitStack() as cleanup:
        client = _connect_client(scheduler, cleanup)
        from distributed import KilledWorker

        futures = client.map(_guard_task(job.task, packages), keys, pure=False)
        key_by_future = dict(zip(futures, keys))
        cleanup.callback(lambda: [future.release() for future in futures])
        for finished_count, future in enumerate(_iterate_completed(client, futures), 1):
            try:
                is_same_code, result = future.result()
            except (KilledWorker, CancelledError) as error:
                raise WorkerLostError(
                    f"the Dask cluster dropped a task ({type(error).__name__})"
                ) from error
            if not is_same_code:
                raise ProblemError(
                    "A Dask worker has another version of fwsp or of one of its numerical "
                    f"libraries ({', '.join(NUMERICAL_LIBRARIES)}), which would change the numbers."
                )
            future.release()  # Otherwise Dask would rerun the task if its worker died later.
            yield job.store_result(key_by_future[future], result)
            report_progress(finished_count)


def _connect_client(scheduler: "str | Client", cleanup: ExitStack) -> "Client":
    try:
        from distributed import Client
    except ImportError:
        raise ProblemError("A scheduler needs Dask: pip install 'dask[distributed]'.") from None
    if isinstance(scheduler, Client):
        return scheduler
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise ProblemError(f"No Dask scheduler answers at {scheduler!r:.80}.") from None
    return cleanup.enter_context(client)


def _guard_task(
    task: Callable[[TaskKey], Any], packages: tuple[str, ...]
) -> Callable[[TaskKey], tuple[bool, Any]]:
    """Wrap `task` so that a worker compares code digests before it unpickles any of fwsp.

    A nested function is pickled by value, so it runs under any release of fwsp, or under none.
    """
    from distributed.protocol.pickle import dumps, loads

    expected_digest, pickled_task = compute_code_digest(packages), dumps(task)

    def run_task(key):  # type: ignore[no-untyped-def]
        try:
            from dynamics.jobs import digest

            is_same_code = digest.compute_code_digest(packages) == expected_digest
        except ImportError:
            is_same_code = False
        return is_same_code, loads(pickled_task)(key) if is_same_code else None

    return run_task


def _iterate_completed(client: "Client", futures: "list[Future]") -> "Iterator[Future]":
    """Yield futures as they complete, and print a notice while the cluster has no workers."""
    from distributed import as_completed

    completed = as_completed(futures, loop=client.loop)
    next_poll_time = next_notice_time = time.monotonic()
    while not completed.is_empty():
        if completed.has_ready():
            yield next(completed)
        elif (now := time.monotonic()) < next_poll_time:
            time.sleep(RESULT_POLL_SECONDS)
        else:
            next_poll_time = now + WORKER_POLL_SECONDS
            if _count_workers(client):
                next_notice_time = now
            elif now >= next_notice_time:
                next_notice_time = now + NOTICE_INTERVAL_SECONDS
                print(
                    f"fwsp: the Dask cluster has no workers, and {completed.count():,} of "
                    f"{len(futures):,} tasks remain; waiting for a worker to join (Ctrl-C stops).",
                    file=sys.stderr,
                    flush=True,
                )


def _count_workers(client: "Client") -> int:
    try:
        if client.status == "running":
            return len(client.nthreads(callback_timeout=CONNECT_TIMEOUT_SECONDS * 6))
    except (OSError, CancelledError):
        pass
    raise WorkerLostError("the connection to the Dask scheduler was lost")
