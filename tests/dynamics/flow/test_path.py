"""The interface of `Path`, argument validation in `integrate`, and tests of the validator."""

import _thread
import threading

import numpy as np
import pytest

from dynamics import ProblemError, bandit, integrate, load
from dynamics.flow import constants, trajectory
from tests.dynamics.flow.validator import find_violations


@pytest.fixture(scope="module")
def path():
    return integrate(load("gaussian-5"), until=6)


def test_selections_and_dVdt_match_differences(path):
    t = np.array(
        [(mode.start + mode.end) / 2 for mode in path.modes if mode.end > mode.start + 0.01]
    )
    h = 1e-6
    for z, before, after, w in zip(path(t), path(t - h), path(t + h), path.selection(t)):
        assert (after - before) / (2 * h) == pytest.approx(w - z, abs=1e-7)
    before, after, middle = (integrate(path.game, at=t + shift) for shift in (-h, h, 0))
    assert middle.dVdt == pytest.approx((after.V - before.V) / (2 * h), abs=1e-9)


def test_modes_partition_the_interval(path):
    starts, ends = ([getattr(mode, edge) for mode in path.modes] for edge in ("start", "end"))
    assert starts[0] == 0 and ends[-1] == 6 and starts[1:] == ends[:-1]
    assert starts[1:] == path.switch_times.tolist()
    assert 0 < path.implicit_share < 1e-7


def test_switches_accumulate_at_the_known_zeno_points(path):
    steps = np.array([mode.start for mode in path.modes if mode.implicit])
    assert all(np.abs(steps - known).min() < 1e-6 for known in (1.638543, 2.979311))


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"until": -1}, "until must be at least 0"),
        ({"until": np.nan}, "finite"),
        ({"until": 1, "at": [2]}, "the time 2"),
        ({"at": []}, "empty"),
        ({"tolerance": 0}, "tolerance must be at least"),
        ({"p0": [0.5, 0.5, 0]}, "boundary"),
        ({"mu0": [0.7, 0.7]}, "off the simplex"),
        ({"p0": np.ma.array([0.2, 0.3, 0.5], mask=[0, 1, 0])}, "nan at entry 2"),
    ],
)
def test_invalid_arguments_are_rejected(keys, message):
    with pytest.raises(ProblemError, match=message):
        integrate(load("three-arm"), **keys)


def test_ctrl_c_stops_the_compiled_loop(path):
    timer = threading.Timer(0.2, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        integrate(bandit(np.linspace(1, 0, 200)), until=20, tolerance=1e-14)


@pytest.mark.parametrize("name", ["gaussian-5", "rock-paper-scissors"])
def test_the_path_does_not_depend_on_the_slice_length(name, monkeypatch):
    def run_single_steps(description, total, advance):
        while advance(1) is not None:
            pass

    expected = integrate(load(name), until=8)
    monkeypatch.setattr(constants, "WORK_PER_SLICE_STEP", 1.0)
    monkeypatch.setattr(trajectory, "run_in_slices", run_single_steps)
    actual = integrate(load(name), until=8)
    assert np.array_equal(actual.trajectory.times, expected.trajectory.times)
    assert np.array_equal(actual.p, expected.p)


class CorruptedPath:
    def __init__(self, path, states):
        self.path, self.states = path, states

    def __getattr__(self, name):
        return getattr(self.path, name)

    def __call__(self, t):
        return self.states(self.path, t)


@pytest.mark.parametrize(
    "states, expected",
    [
        (lambda path, t: (path(t)[0] * 1.001, path(t)[1]), "simplex"),
        (lambda path, t: path(0.99 * t), "has a gap"),
        (lambda path, t: path(np.minimum(1.01 * t, 6)), "falls"),
        (lambda path, t: path(np.minimum(t, 1)), "eᵗV rises"),
        (lambda path, t: path(np.maximum(t, 0.1)), "start"),
    ],
)
def test_the_validator_rejects_a_corrupted_path(path, states, expected):
    assert find_violations(path) == []
    assert any(expected in message for message in find_violations(CorruptedPath(path, states)))


def test_the_validator_rejects_a_path_with_no_resolved_time(path):
    unresolved = CorruptedPath(path, lambda path, t: path(t))
    unresolved.resolved = lambda t: np.zeros(len(t), bool)
    assert "no time is resolved" in find_violations(unresolved)[0]
