"""Workers, clusters and resuming: none of them may change a number."""

import asyncio
import os
import re
import shutil
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from dynamics import BudgetError, ProblemError, learn, load, progress
from dynamics.jobs import cluster as cluster_module
from dynamics.learning import dispatch

RELEASED_REPLICATIONS = Path(__file__).parents[2] / "reference" / "replications-v1"


def is_same_study(one, other):
    fields = ("counts", "efficiencies", "log_posterior_errors", "wrong", "stopped", "designs")
    return all(np.array_equal(getattr(one, name), getattr(other, name)) for name in fields)


def list_entries(directory):
    return sorted(directory.glob("replications/*/*.entry"))


@pytest.mark.parametrize("name", ["fwsp", "peps", "track-and-stop"])
def test_a_seed_gives_the_same_numbers_on_any_number_of_workers(name):
    one, many, other = (
        learn(load("soare"), name, 3000, 5, seed, workers)
        for seed, workers in [(1, 1), (1, 3), (2, 1)]
    )
    assert is_same_study(one, many)
    assert not is_same_study(one, other)
    assert len(np.unique(one.log_posterior_errors[:, -1])) == 5


def test_python_rules_run_in_other_processes_with_the_same_numbers(tmp_path):
    def rule(view):
        (tmp_path / str(os.getpid())).touch()
        return view.sample().argmax()

    many = learn(load("soare"), rule, 50, 4, workers=2)
    assert not (tmp_path / str(os.getpid())).exists()
    assert is_same_study(many, learn(load("soare"), rule, 50, 4))


def test_a_study_large_enough_for_processes_gives_the_numbers_of_threads(monkeypatch):
    game = load("bernoulli-top-k")
    in_threads = learn(game, "track-and-stop", 60, 4, workers=2)
    monkeypatch.setattr(dispatch, "MAX_THREADED_PYTHON_REPLICATIONS", 2)
    monkeypatch.delattr(dispatch, "run_in_threads")
    assert is_same_study(in_threads, learn(game, "track-and-stop", 60, 4, workers=2))


def test_an_interrupted_study_resumes_and_loses_nothing(tmp_path, monkeypatch):
    game, run_replication, started = load("soare"), dispatch.run_replication, []
    uninterrupted = learn(game, "peps", 500, 8, delta=0.1)

    def interrupt_once(config, index, *report_fraction):
        started.append(index)
        if len(started) == 6:
            raise KeyboardInterrupt
        return run_replication(config, index, *report_fraction)

    monkeypatch.setattr(dispatch, "run_replication", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        learn(game, "peps", 500, 8, workers=1, delta=0.1, out=tmp_path)
    assert len(list_entries(tmp_path)) == 5
    list_entries(tmp_path)[1].write_bytes(list_entries(tmp_path)[1].read_bytes()[:300])
    assert is_same_study(
        uninterrupted, learn(game, "peps", 500, 8, workers=1, delta=0.1, out=tmp_path)
    )
    assert started[6:] == [1, 5, 6, 7]
    assert is_same_study(uninterrupted, learn(game, "peps", 500, 8, delta=0.1, out=tmp_path))
    assert len(started) == 10


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"rounds": 60},
        {"delta": 0.1},
        {"options": {"beta": 0.1}},
        {"game": load("soare")},
    ],
)
def test_an_output_directory_is_not_reused_for_another_study(tmp_path, change):
    request = {"game": load("three-arm"), "algorithm": "top-two", "rounds": 50, "replications": 2}
    learn(**request, out=tmp_path)
    assert is_same_study(learn(**request | change, out=tmp_path), learn(**request | change))
    assert len(list_entries(tmp_path)) == 4


def test_replications_of_release_0_1_0_are_neither_used_nor_changed(tmp_path):
    shutil.copytree(RELEASED_REPLICATIONS, tmp_path / "replications")
    released = {file: file.read_bytes() for file in tmp_path.rglob("*.npz")}
    study = learn(load("three-arm"), "uniform", 20, 2, out=tmp_path)
    assert is_same_study(study, learn(load("three-arm"), "uniform", 20, 2))
    assert len(released) == 2 and all(file.read_bytes() == released[file] for file in released)
    assert len(list_entries(tmp_path)) == 2
    assert list_entries(tmp_path)[0].parent not in {file.parent for file in released}


def test_a_changed_python_rule_is_not_resumed(tmp_path):
    first = learn(load("three-arm"), lambda view: 0, 20, 2, out=tmp_path)
    assert is_same_study(first, learn(load("three-arm"), lambda view: 0, 20, 2, out=tmp_path))
    with pytest.raises(ProblemError, match="another rule"):
        learn(load("three-arm"), lambda view: 1, 20, 2, out=tmp_path)


def test_a_change_to_a_rarely_taken_branch_of_a_rule_is_detected(tmp_path):
    learn(load("three-arm"), lambda view: 0 if view.t < 99 else 1, 20, 2, out=tmp_path)
    with pytest.raises(ProblemError, match="another rule"):
        learn(load("three-arm"), lambda view: 0 if view.t < 99 else 2, 20, 2, out=tmp_path)


def test_a_change_to_the_data_of_a_rule_is_detected(tmp_path):
    arms = [0]

    class Rule:
        def __call__(self, view):
            return arms[0]

    first = learn(load("three-arm"), Rule(), 20, 2, out=tmp_path)
    assert is_same_study(first, learn(load("three-arm"), Rule(), 20, 2, out=tmp_path))
    arms[0] = 1
    with pytest.raises(ProblemError, match="another rule"):
        learn(load("three-arm"), Rule(), 20, 2, out=tmp_path)


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_ends_an_endless_study_and_its_threads(workers, request):
    # A background job starts with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    learn(load("soare"), "fwsp", 10, 1)
    before = threading.active_count()
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        learn(load("soare"), "fwsp", 1e12, 2, workers=workers)
    deadline = time.monotonic() + 30
    while threading.active_count() > before and time.monotonic() < deadline:
        time.sleep(0.05)
    assert threading.active_count() <= before


def test_a_long_study_reports_its_progress_from_inside_a_run(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOG_LINE_SECONDS", 0)
    learn(load("three-arm"), "oracle", 10_000, 1)
    percentages = [int(digits) for digits in re.findall(r"oracle: (\d+)%", capsys.readouterr().err)]
    assert percentages == sorted(percentages) and percentages[-1] <= 100
    assert any(0 < percentage < 50 for percentage in percentages)


@pytest.fixture(scope="module")
def cluster():
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    scheduler = {"dashboard_address": "127.0.0.1:0"}
    with pytest.importorskip("distributed").LocalCluster(
        n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **local
    ) as started:
        yield started


def test_a_cluster_survives_the_death_of_a_worker(cluster, tmp_path):
    kill_marker, driver, address = tmp_path / "victim", os.getpid(), cluster.scheduler_address

    def rule(view):
        """The first worker to reach this round is killed, in the middle of its replication."""
        if view.t == 30 and os.getpid() != driver:
            with suppress(FileExistsError):
                kill_marker.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
        return view.sample().argmax()

    game = load("soare")
    expected = learn(game, rule, 60, 8), learn(game, "fwsp", 2000, 6, delta=0.1)
    assert is_same_study(expected[0], learn(game, rule, 60, 8, scheduler=address, out=tmp_path))
    assert kill_marker.exists() and len(list_entries(tmp_path)) == 8
    assert is_same_study(expected[1], learn(game, "fwsp", 2000, 6, delta=0.1, scheduler=address))


def test_a_worker_with_other_code_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "compute_code_digest", lambda packages: "another version")
    with pytest.raises(ProblemError, match="another version of fwsp"):
        learn(load("soare"), "uniform", 10, 2, scheduler=cluster.scheduler_address)


def test_a_cluster_that_drops_the_work_is_reported(cluster, monkeypatch):
    import distributed

    def cancel_futures(futures, as_completed=distributed.as_completed, **rest):
        client.cancel(futures)
        return as_completed(futures, **rest)

    monkeypatch.setattr(distributed, "as_completed", cancel_futures)
    client = distributed.Client(cluster, set_as_default=False)
    with client, pytest.raises(BudgetError, match="stopped after 0 of 2"):
        learn(load("soare"), "uniform", 10, 2, scheduler=client)


def test_a_worker_without_the_digest_module_is_refused(cluster):
    from distributed import Client

    def hide_module():
        sys.modules["hidden"], sys.modules["dynamics.jobs"] = sys.modules.get("dynamics.jobs"), None

    def restore_module():
        sys.modules["dynamics.jobs"] = sys.modules.pop("hidden")

    with Client(cluster, set_as_default=False) as client:
        client.run(hide_module)
        with pytest.raises(ProblemError, match="another version of fwsp"):
            learn(load("soare"), "uniform", 10, 1, scheduler=client)
        client.run(restore_module)


def test_the_loss_of_the_last_worker_is_reported_and_a_new_one_finishes(cluster, monkeypatch):
    driver_pid, notices = os.getpid(), []
    cluster.scale(1)
    cluster.sync(cluster._correct_state)

    def add_worker(notice, **keywords):
        notices.append(notice)
        cluster.scale(0)
        cluster.sync(cluster._correct_state)
        cluster.scale(1)

    def rule(view):
        if os.getpid() != driver_pid and os.environ.get("SHOULD_EXIT"):
            os.kill(os.getpid(), signal.SIGKILL)
        return view.sample().argmax()

    from distributed import Client

    with Client(cluster, set_as_default=False) as client:
        client.run(lambda: os.environ.update(SHOULD_EXIT="1"))
        for nanny in cluster.workers.values():
            nanny.instantiate = partial(asyncio.sleep, 0)  # Disables the automatic restart.
        monkeypatch.setattr(cluster_module, "print", add_worker, raising=False)
        study = learn(load("soare"), rule, 30, 3, scheduler=client)
    assert len(notices) == 1 and "no workers, and 3 of 3 tasks remain" in notices[0]
    assert is_same_study(study, learn(load("soare"), rule, 30, 3))


def test_a_silent_scheduler_is_reported(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster_module, "CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ProblemError, match="No Dask scheduler answers"):
            learn(load("three-arm"), "uniform", 10, 1, scheduler=address)
