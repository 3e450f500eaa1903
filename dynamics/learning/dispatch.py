"""A study as a resumable job, with one task for each replication."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.jobs.cache import ResultCache, TaskKey
from dynamics.jobs.cluster import run_on_cluster
from dynamics.jobs.digest import compute_plugin_digest
from dynamics.jobs.job import Job, ReportProgress, Results, run_job
from dynamics.jobs.local import run_in_processes, run_in_threads
from dynamics.learning.replication import ExperimentConfig, Replication, Simulation, run_replication

Entry = tuple[str, tuple[Array, ...]]
"""The digest of the plug-ins, and the fields of a `Replication`."""

PACKAGES = ("dynamics",)
# Processes take seconds to start, so threads are faster up to this many replications.
MAX_THREADED_REPLICATIONS = 10_000
MAX_THREADED_PYTHON_REPLICATIONS = 64


def run_replications(
    config: ExperimentConfig,
    replication_count: int,
    label: str,
    worker_count: int,
    scheduler: Any,
    output_directory: str | PathLike[str] | None,
) -> list[Replication]:
    """Return the first `replication_count` replications, reusing those in `output_directory`."""
    # This validates the options and compiles the rule before any worker starts.
    calls_python = Simulation(config, 0).policy.python_callback
    thread_limit = MAX_THREADED_PYTHON_REPLICATIONS if calls_python else MAX_THREADED_REPLICATIONS

    def run_tasks(job: Job, keys: Sequence[TaskKey], report: ReportProgress) -> Results:
        if scheduler is not None:
            return run_on_cluster(job, keys, report, scheduler=scheduler, packages=PACKAGES)
        if min(worker_count, len(keys)) > 1 and (config.has_plugin or len(keys) > thread_limit):
            return run_in_processes(job, keys, report, worker_count=worker_count)
        return run_in_threads(job, keys, report, worker_count=worker_count)

    plugin_digest = compute_plugin_digest(config.algorithm, config.user_posterior)
    cache = validate_stored = None
    if output_directory is not None:
        directory = Path(output_directory, "replications")
        cache = ResultCache(directory, label, _collect_inputs(config, label), PACKAGES)
        if config.has_plugin:
            validate_stored = partial(_validate_plugin, config, plugin_digest, cache.directory)
    job = Job(label, partial(_run_task, config, plugin_digest), cache)
    entries = run_job(job, range(replication_count), run_tasks, validate_stored)
    return [Replication(*arrays) for _, arrays in entries]


def _run_task(
    config: ExperimentConfig, plugin_digest: str, index: int, *report_fraction: ReportProgress
) -> Entry:
    return plugin_digest, tuple(run_replication(config, index, *report_fraction))


def _collect_inputs(config: ExperimentConfig, label: str) -> object:
    """Return the data that determine the replications. `label` names the learner and plug-ins."""
    model = config.model
    tables = (model.means, model.true_values, model.variances, *model.game.start())
    scalars = (label, model.family.name, config.seed, config.delta, config.stopping)
    return tables, model.get_cache_key(), config.checkpoints, dict(config.options), repr(scalars)


def _validate_plugin(
    config: ExperimentConfig, plugin_digest: str, directory: Path, stored: dict[int, Entry]
) -> None:
    """Compare the plug-ins' bytecode, and rerun one replication to detect any other change."""
    index = min(stored)
    is_same_code = all(digest == plugin_digest for digest, _ in stored.values())
    if not (
        is_same_code and all(map(np.array_equal, run_replication(config, index), stored[index][1]))
    ):
        raise ProblemError(
            f"The replications in {directory} came from another rule or posterior of "
            "the same name: remove them, or choose another output directory."
        )
