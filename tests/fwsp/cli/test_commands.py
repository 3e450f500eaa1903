import inspect
import json
import math
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sympy
from click.testing import CliRunner

import dynamics
import verification
from dynamics.learning import LEARNERS
from dynamics.problems import examples
from fwsp.cli import main
from fwsp.cli.json_encoding import encode_json
from fwsp.cli.parameter_types import GRID


@pytest.fixture(autouse=True)
def _use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_command(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line))
    assert result.exit_code == status, result.output
    return result


def run_json_command(line, status=0):
    return json.loads(run_command(f"{line} --json", status).stdout, parse_constant=pytest.fail)


def test_solve():
    best = run_json_command("solve three-arm-c --set c=3 --delta 0.05")
    assert best["lower"] <= 9 / 32 <= best["upper"]
    assert best["p"] == pytest.approx([0, 3 / 4, 1 / 4], abs=1e-7)
    assert best["samples"] == pytest.approx(32 / 9 * 0.9 * math.log(19))
    assert "arm 2 beats arm 1" in run_command("solve three-arm").stdout


def test_an_open_bracket_is_inconclusive_and_bounds_no_samples():
    best = run_json_command("solve formula-convex --delta 0.1", status=3)
    assert (best["upper"], best["samples"]) == ("Infinity", None)
    assert "no bound on the samples" in run_command("solve rock-paper-scissors --delta 0.1").stdout


def test_the_most_sampled_of_many_arms_are_named():
    Path("many.toml").write_text(f'model = "gaussian"\nmeans = {list(range(20))}')
    assert re.search(
        r"Most sampled: arm 20 \S+; arm 19 .*and 12 more", run_command("solve many").stdout
    )


@pytest.mark.parametrize(
    "name", ["solve", "integrate", "iterate", "learn", "check", "derive", "sweep"]
)
def test_defaults_are_those_of_the_function(name):
    function = getattr(dynamics, name, None) or getattr(verification, name)
    ours = {p.name: p.default for p in main.commands[name].params if not p.required}
    theirs = {
        key: parameter.default
        for key, parameter in inspect.signature(function).parameters.items()
        if key in ours and isinstance(parameter.default, (int, float, str))
    }
    assert theirs and theirs == {key: ours[key] for key in theirs}


def test_integrate_from_a_given_start():
    path = run_json_command("integrate three-arm --at 0,0.25 --p0 1/2,1/4,1/4 --mu0 1,0")
    assert path["t"] == [0, 0.25]
    assert path["p"][0] == [0.5, 0.25, 0.25]
    assert path["p"][1][0] == pytest.approx(0.5 * math.exp(-0.25), abs=1e-9)
    assert path["arrival_time"] is None


def test_iterate():
    result = run_json_command("iterate three-arm --steps 1e4 --n0 10 --rule Alternating")
    assert (result["n"][-1], result["rule"]) == (10_010, "alternating")


def test_check_writes_the_page_and_exits_with_its_verdict():
    report = run_json_command("check three-arm --out here --save report.fwsp")
    assert (report["hypotheses"], report["conclusions"]) == ("proved", "holds")
    assert "lyapunov" in Path("here/report.html").read_text(encoding="utf-8")
    assert run_json_command("plot report.fwsp --out again") == {
        "files": [str(Path("again/report.html"))]
    }
    assert "do not apply" in run_command("check formula-convex --no-page", status=1).stdout
    assert not Path("fwsp-out").exists()


def test_derive():
    exact = run_json_command("derive three-arm-c --symbolic c --latex")
    c = sympy.Symbol("c")
    assert sympy.simplify(sympy.sympify(exact["value"]) - c**2 / (2 * (c + 1) ** 2)) == 0
    assert r"\frac" in exact["latex"]


def test_learn_compares_and_resumes():
    line = "learn three-arm --algorithm fwsp,uniform --rounds 3e2 --replications 4 --out study"
    studies = run_json_command(line)["studies"]
    assert studies[1]["allocation"] == pytest.approx([1 / 3] * 3, abs=0.1)
    assert len(Path("study/three-arm-learners.csv").read_text().splitlines()) == 3
    assert run_json_command(line)["studies"] == studies
    assert (
        run_json_command("learn three-arm --rounds 300 --replications 4").items()
        >= studies[0].items()
    )


def test_learn_takes_an_option():
    line = "learn gaussian-3 --algorithm top-two --rounds 2e3 --replications 4 --option beta=4/5"
    assert run_json_command(line)["allocation"][0] == pytest.approx(0.8, abs=0.1)


def test_learn_on_a_cluster():
    distributed = pytest.importorskip("distributed")
    line = "learn three-arm --rounds 100 --replications 2"
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        assert run_json_command(
            f"{line} --scheduler {cluster.scheduler_address}"
        ) == run_json_command(line)
        assert cluster.scheduler.n_tasks == 2


def test_the_help_of_learn_names_each_learner():
    words = "".join(run_command("learn --help").stdout.split())
    assert all(name in words for name in LEARNERS)


def test_sweep():
    line = "sweep three-arm-c --vary c=-1:3:3 --no-checks"
    result = run_json_command(f"{line} --no-plot")
    assert result["value"] == [None, pytest.approx(1 / 8), pytest.approx(9 / 32)]
    assert not Path("fwsp-out").exists()
    run_command(line)
    table = np.genfromtxt("fwsp-out/three-arm-c-sweep-value.csv", delimiter=",", names=True)
    assert table["F_star"][1:] == pytest.approx([1 / 8, 9 / 32])


def test_grids_hold_the_typed_decimals():
    assert GRID("c=-0.3:0.3:7") == ("c", [-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3])
    assert GRID("c=0.01:10:4:log") == ("c", [0.01, 0.1, 1, 10])
    assert GRID("c = 1/4, 2") == ("c", [0.25, 2])


def test_reproduce():
    names = [claim["name"] for claim in run_json_command("reproduce --list")["claims"]]
    assert run_command(f"reproduce --list {names[1]}").stdout.count("\n") == 1
    reproduction = run_json_command(f"reproduce {names[0]} --full --seed 3")
    assert (reproduction["full"], reproduction["seed"]) == (True, 3)
    assert [claim["name"] for claim in reproduction["claims"]] == names[:1]
    assert list(Path("fwsp-out").glob("*.html"))


def test_an_example_is_copied_but_overwrites_nothing():
    assert run_json_command("examples") == examples()
    run_command("examples soare")
    assert run_json_command("solve soare.toml")["T_star"] == pytest.approx(
        2 * (1 + 1 / math.tan(0.05)) ** 2
    )
    assert "exists already" in run_command("examples three-arm soare.toml", status=2).stderr
    assert run_command("examples soare -").stdout == Path("soare.toml").read_text()


def test_a_saved_result_is_redrawn_the_same():
    run_command("iterate top-3-of-12 --steps 100 --out fwsp-out --save run.fwsp")
    run_command("plot run.fwsp --svg")
    first, again = (Path(f"fwsp-out/{stem}-bracket.csv") for stem in ("top-3-of-12-iterate", "run"))
    assert first.read_text() == again.read_text()
    assert again.with_suffix(".svg").exists()


def test_labels_are_shown_as_text():
    Path("mine.toml").write_text('model="gaussian"\nmeans=[1,0]\nlabels=["[b]x", "\\u001b]0;y"]')
    assert "in order: [b]x, ?]0;y" in run_command("solve mine.toml").stdout
    for command in ("solve", "check --no-page", "learn --rounds 9 --algorithm fwsp,uniform"):
        assert run_json_command(f"{command} mine.toml")["labels"] == ["[b]x", "\x1b]0;y"]
    assert run_json_command("solve mine.toml")["scenario_labels"] == ["\x1b]0;y beats [b]x"]


@pytest.mark.parametrize(
    "line, cause",
    [
        ("solve", "PROBLEM"),
        ("solv three-arm", "No such command"),
        ("solve three-arms", "did you mean"),
        ("solve three-arm --jsn", "--json"),
        ("solve three-arm-c --set c", "such as c=3"),
        ("solve three-arm-c --set c=1 --set c=2", "twice"),
        ("solve three-arm-c --set c=-1", "arm 1"),
        ("solve three-arm --delta 2", "delta"),
        ("solve three-arm --plot --out taken/below", "Cannot write"),
        ("solve three-arm --save taken/result", "Cannot write"),
        ("integrate three-arm --until nan", "finite"),
        ("integrate three-arm --until -1", "until"),
        ("integrate three-arm --at 1,,2", "list of numbers"),
        ("integrate three-arm --p0 0,0.5,0.5", "boundary"),
        ("iterate three-arm --steps 2.5", "whole number"),
        ("learn three-arm --algorithm fwsp --algorithm pep", "did you mean 'peps'"),
        ("learn garivier-kaufmann-1 --algorithm fwsp,lingape --rounds 1e9", "lingape"),
        ("sweep three-arm-c --vary c=1:4", "a grid"),
        ("sweep three-arm-c --vary c=0:4:3:log", "a grid"),
        ("sweep three-arm-c --vary c=1:4:1e9", "100,000"),
        ("sweep three-arm --vary c=1:4:3", "no [parameters]"),
        ("reproduce no-such-claim", "Unknown claim"),
        ("learn three-arm --algorithm top-two,uniform --option beta=0.6", "takes no options"),
        ("solve best.fwsp", "saved result"),
        ("plot taken", "not a saved result"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(line, cause):
    Path("taken").touch()
    Path("best.fwsp").touch()
    result = run_command(line, status=2)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert cause in result.stderr


def test_an_exhausted_budget_is_status_3_with_the_path_so_far():
    line = "integrate rock-paper-scissors --at 1,30 --budget 100"
    assert "budget" in run_command(line, status=3).stderr
    path = run_json_command(line, status=3)
    assert path["t"] == [1] and 1 < path["until"] < 30


@pytest.mark.parametrize("failure, status", [(KeyboardInterrupt, 130), (ZeroDivisionError, 70)])
def test_no_other_failure_looks_like_a_refutation(monkeypatch, failure, status):
    def raise_failure(*_):
        raise failure

    monkeypatch.setattr("dynamics.problems.loading.load_with_reports", raise_failure)
    run_command("solve three-arm", status)


def test_json_is_strictly_valid():
    value = {"a": np.array([1, np.inf, -np.inf, np.nan]), 2: (np.bool_(True), sympy.sqrt(2))}
    assert (
        encode_json(value) == '{"a": [1.0, "Infinity", "-Infinity", null], "2": [true, "sqrt(2)"]}'
    )


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "fwsp", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Usage: fwsp" in result.stdout
    assert "click" in result.stderr and "numpy" not in result.stderr
