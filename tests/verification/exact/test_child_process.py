import os
import select
import signal
import subprocess
import sys

import pytest

from verification.exact.timeout import collect_from_child

GENERATORS = """
import os
print("printed on import")

def print_and_yield():
    print("printed by Python", flush=True)
    os.write(1, b"printed by compiled code")
    yield 1

def yield_and_die(signal_number):
    yield 1
    os.kill(os.getpid(), signal_number) if signal_number else os._exit(0)

def hold_gil(fifo_path):
    with open(fifo_path, "w") as fifo:
        print(os.getpid(), file=fifo, flush=True)
        yield sum(range(10**12))
"""


@pytest.fixture
def generators(tmp_path, monkeypatch):
    (tmp_path / "child_generators.py").write_text(GENERATORS)
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("child_generators")
    del sys.modules["child_generators"]


def test_printed_output_does_not_corrupt_results(generators):
    assert collect_from_child(120, generators.print_and_yield) == ([1], "")


@pytest.mark.parametrize(("signal_number", "cause"), [(9, "signal 9"), (0, "exit status 0")])
def test_a_dead_child_is_reported(generators, signal_number, cause):
    items, failure = collect_from_child(120, generators.yield_and_die, signal_number)
    assert items == [1] and f"died with {cause}" in failure


@pytest.mark.skipif(sys.platform != "linux", reason="needs the parent-death signal")
def test_the_child_exits_when_its_parent_is_killed(generators, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    script = (
        "from child_generators import hold_gil\n"
        "from verification.exact.timeout import collect_from_child\n"
        "collect_from_child(120, hold_gil, 'fifo')"
    )
    parent = subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path)
    with open(tmp_path / "fifo") as fifo:
        child_pid = int(fifo.readline())
        parent.kill()
        parent.wait()
        has_exited = bool(select.select([fifo], [], [], 30)[0])  # End of file.
        if not has_exited:
            os.kill(child_pid, signal.SIGKILL)
    assert has_exited


def test_waiting_for_the_child_shows_progress(generators, monkeypatch, capsys):
    monkeypatch.setattr("dynamics.progress.QUIET_SECONDS", 0.0)
    collect_from_child(120, generators.yield_and_die, signal.SIGKILL)
    assert "Deriving: 0%" in capsys.readouterr().err
