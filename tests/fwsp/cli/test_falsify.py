import json

import pytest
from click.testing import CliRunner

import fwsp
from fwsp.cli.app import main


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_falsify(*arguments):
    return CliRunner().invoke(main, ["falsify", *arguments, "--budget", "0.05", "--workers", "1"])


def test_a_counterexample_is_written_saved_and_certified():
    options = ["--random", "gaussian", "--count", "9", "--json", "--save", "result.fwsp"]
    process = run_falsify("d(gap) <= 0", *options)
    data = json.loads(process.stdout)
    assert (process.exit_code, data["verdict"]) == (1, "refuted")
    gap = fwsp.integrate(fwsp.load("fwsp-out/counterexample.toml"), at=[0, 1e-4]).gap
    assert gap[1] > gap[0] and len(data["certificate"]["files"]) == 2
    saved = fwsp.load_result("result.fwsp")
    assert saved.witness["p"].tolist() == data["witness"]["p"]
    assert list(fwsp.draw(saved)) == ["conjecture"]


def test_a_conjecture_may_begin_with_a_minus_sign():
    process = run_falsify("-V >= d(V)", "three-arm")
    assert process.exit_code == 0 and "tightest case" in " ".join(process.stdout.split())


@pytest.mark.parametrize(
    "arguments", [[], ["three-arm", "--random", "linear"], ["three-arm", "--count", "3"], ["--bad"]]
)
def test_invalid_options_are_rejected(arguments):
    assert run_falsify("V >= 0", *arguments).exit_code == 2
