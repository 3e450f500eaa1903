"""The code digest, the result cache and worker processes, on tasks that compile nothing."""

import os
import re
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import dynamics
from dynamics import BudgetError, ProblemError
from dynamics.jobs import cache as cache_module
from dynamics.jobs import digest
from dynamics.jobs.cache import ResultCache
from dynamics.jobs.job import Job, run_job
from dynamics.jobs.local import run_in_processes, run_serially
from dynamics.learning import dispatch
from paper_repro import reproduction as catalogue
from verification.sweeps import running

ROOT = Path(dynamics.__file__).parents[1]
compute_digest = digest.compute_code_digest.__wrapped__


@pytest.fixture
def package(tmp_path, monkeypatch):
    """An importable package whose files count as older than the process."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(dynamics, "_IMPORT_TIME", float("inf"))
    (tmp_path / "sample/new/nested").mkdir(parents=True)
    (tmp_path / "sample/__init__.py").write_text("x = 1\n")
    yield tmp_path / "sample"
    del sys.modules["sample"]


def create_cache(directory, inputs=0):
    return ResultCache(directory, "job", inputs, ("dynamics",))


def test_the_digest_covers_files_that_nothing_imports_and_library_versions(package, monkeypatch):
    digests = [compute_digest(("sample",))]
    for name, text in [("a.py", "1"), ("a.py", "2"), ("a.toml", "2")]:
        (package / "new/nested" / name).write_text(text)
        digests.append(compute_digest(("sample",)))
    (package / "new/nested/a.py").rename(package / "new/a.py")
    digests.append(compute_digest(("sample",)))
    monkeypatch.setattr(digest, "version", lambda library: "0")
    digests.append(compute_digest(("sample",)))
    assert len(set(digests)) == 6


def test_the_digest_ignores_line_endings_and_bytecode(package):
    expected = compute_digest(("sample",))
    (package / "__init__.py").write_bytes(b"x = 1\r\n")
    (package / "new/a.pyc").write_bytes(b"\xff")
    assert compute_digest(("sample",)) == expected


def test_a_process_that_predates_an_edit_does_not_get_the_new_digest(package, monkeypatch):
    new_digest = compute_digest(("sample",))
    monkeypatch.setattr(dynamics, "_IMPORT_TIME", time.time() - 3600)
    assert compute_digest(("sample",)) != new_digest


@pytest.mark.parametrize("module", [dispatch, running, catalogue])
def test_each_job_lists_every_project_package_that_it_imports(module):
    project_packages = {file.parent.name for file in ROOT.glob("*/__init__.py")}
    files = [file for package in module.PACKAGES for file in (ROOT / package).rglob("*.py")]
    source = "\n".join(file.read_text("utf-8") for file in files)
    imported = set(re.findall(r"^\s*(?:from|import) (\w+)", source, re.MULTILINE))
    assert module.__name__.partition(".")[0] in module.PACKAGES
    assert {"dynamics"} <= imported & project_packages <= set(module.PACKAGES)


def test_an_entry_is_restored_exactly_or_not_at_all(tmp_path):
    rng, cache = np.random.default_rng(0), create_cache(tmp_path)
    expected = (rng.random((2, 3)), np.array(True), float("nan"), 0.1, "μ\n")
    cache.save_result(7, expected)
    np.testing.assert_equal(cache.load_results([6, 7]), {7: expected})
    (file,) = cache.directory.iterdir()
    content = file.read_bytes()
    for index in range(len(content)):
        flipped = bytearray(content)
        flipped[index] ^= 1 << int(rng.integers(8))
        for damaged in (flipped, content[:index]):
            file.write_bytes(damaged)
            assert cache.load_results([7]) == {}


def test_an_entry_of_another_task_job_or_code_is_not_used(tmp_path, monkeypatch):
    cache, other_inputs = create_cache(tmp_path), create_cache(tmp_path, 1)
    cache.save_result(0, "result")
    monkeypatch.setattr(cache_module, "compute_code_digest", lambda packages: "other")
    for target, key in [(cache, 1), (other_inputs, 0), (create_cache(tmp_path), 0)]:
        (target.directory / f"{key}.entry").write_bytes((cache.directory / "0.entry").read_bytes())
        assert target.load_results([key]) == {}
    with pytest.raises(ProblemError, match="code changed"):
        cache.save_result(2, "result")


def test_a_failed_write_names_the_file(tmp_path):
    cache = create_cache(tmp_path)
    (cache.directory / "0.entry").mkdir()
    with pytest.raises(ProblemError, match=r"Cannot write .*0\.entry"):
        run_job(Job("job", str, cache), [0], run_serially)


def test_a_dead_worker_is_reported_and_its_job_resumes(tmp_path):
    cache, parent_pid = create_cache(tmp_path), os.getpid()

    def square_key(key):
        if key == 2 and os.getpid() != parent_pid:
            while len(cache.load_results([0, 1])) < 2:
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGKILL)
        return key**2

    job = Job("job", square_key, cache)
    with pytest.raises(BudgetError, match=r"worker process died.*run it again to resume"):
        run_job(job, range(3), partial(run_in_processes, worker_count=2))
    assert cache.load_results(range(3)) == {0: 0, 1: 1}
    assert run_job(job, range(3), run_serially) == [0, 1, 4]


ENDLESS_JOB = """
import os, signal, time
from functools import partial
from dynamics.jobs.job import Job, run_job
from dynamics.jobs.local import run_in_processes

def task(key):
    os.write(1, b"started\\n")
    time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    run_job(Job("job", task), range(2), partial(run_in_processes, worker_count=2))
except KeyboardInterrupt:
    pass
"""


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize("is_interrupt", [False, True])
def test_workers_exit_with_a_killed_or_interrupted_parent(is_interrupt):
    command, pipe = [sys.executable, "-c", ENDLESS_JOB], subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, stdout=pipe, stderr=pipe, process_group=0) as parent:
        try:
            assert [parent.stdout.readline() for _ in range(2)] == [b"started\n"] * 2
            if is_interrupt:
                os.killpg(parent.pid, signal.SIGINT)
            else:
                parent.kill()
            # Workers inherit the pipes, which therefore close only when all have exited.
            _, errors = parent.communicate(timeout=60)
        except BaseException:
            os.killpg(parent.pid, signal.SIGKILL)
            raise
    assert b"Traceback" not in errors
