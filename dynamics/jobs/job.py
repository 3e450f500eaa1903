"""Running the tasks of a job that have no stored result."""

import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from dynamics.errors import BudgetError
from dynamics.jobs.cache import ResultCache, TaskKey
from dynamics.progress import show_progress


class Job(NamedTuple):
    """Independent tasks, each of whose results depends only on its key."""

    description: str
    task: Callable[..., Any]
    """Maps a key to a result. It must be picklable to run in other processes."""
    cache: ResultCache | None = None
    is_storable: Callable[[Any], bool] = lambda result: True
    """Whether a result may be reused."""

    def run_task(self, key: TaskKey, *arguments: Any) -> tuple[TaskKey, Any]:
        """Compute and store the result of one task."""
        return self.store_result(key, self.task(key, *arguments))

    def store_result(self, key: TaskKey, result: Any) -> tuple[TaskKey, Any]:
        """Store a result if the job has a cache, and return it with its key."""
        if self.cache and self.is_storable(result):
            self.cache.save_result(key, result)
        return key, result


Results = Generator[tuple[TaskKey, Any], None, None]
ReportProgress = Callable[[float], None]
"""Takes the amount of work done so far, in tasks."""
Executor = Callable[[Job, Sequence[TaskKey], ReportProgress], Results]
"""Runs and stores the tasks of some keys, and yields each key with its result, in any order."""


class WorkerLostError(Exception):
    """An executor cannot continue. The message is a clause that names the cause."""


def run_job(
    job: Job,
    keys: Sequence[TaskKey],
    executor: Executor,
    validate_stored: Callable[[dict[Any, Any]], None] | None = None,
) -> list[Any]:
    """Return the result of each task, and compute only those that the cache lacks.

    Parameters
    ----------
    job : Job
        The task function and its cache.
    keys : sequence of int or str
        The tasks, in the order of the returned list.
    executor : callable
        One of `dynamics.jobs.local` or `dynamics.jobs.cluster`.
    validate_stored : callable, optional
        Receives the stored results by key, if there are any, and raises if they must not be used.

    Returns
    -------
    list
        The result for each of `keys`.

    Raises
    ------
    BudgetError
        If a worker process dies, or a cluster drops the tasks.
    """
    unique_keys = list(dict.fromkeys(keys))
    results = job.cache.load_results(unique_keys) if job.cache else {}
    if job.cache and results:
        if validate_stored:
            validate_stored(results)
        print(
            f"fwsp: reusing {len(results):,} of {len(unique_keys):,} results "
            f"from {job.cache.directory}.",
            file=sys.stderr,
        )
    if pending := [key for key in unique_keys if key not in results]:
        try:
            with (
                show_progress(job.description, len(pending)) as report_progress,
                closing(executor(job, pending, report_progress)) as finished,
            ):
                for key, result in finished:
                    results[key] = result
        except WorkerLostError as error:
            hint = (
                f"Finished tasks are stored in {job.cache.directory}; run it again to resume."
                if job.cache
                else "With an output directory (`out`), finished tasks are stored and reused."
            )
            raise BudgetError(
                f"The run stopped after {len(results):,} of {len(unique_keys):,} tasks, "
                f"because {error}. {hint}"
            ) from error
    return [results[key] for key in keys]
