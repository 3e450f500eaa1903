"""Each command once, against closed forms. `make test-floors` runs this on the oldest libraries."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from fwsp.cli import main


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_command(command):
    result = CliRunner().invoke(main, [*command.split(), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_solve_saves_a_result_that_plot_draws():
    assert run_command("solve three-arm --save saved.fwsp")["value"] == pytest.approx(2 / 9)
    assert any(file.endswith(".pdf") for file in run_command("plot saved.fwsp")["files"])


def test_integrate_and_iterate_approach_the_optimum():
    optimum = pytest.approx([0, 2 / 3, 1 / 3], abs=1e-3)
    assert run_command("integrate three-arm --at 20")["p"][-1] == optimum
    assert run_command("iterate three-arm --steps 100000")["p"][-1] == optimum


def test_derive_finds_the_exact_value():
    assert run_command("derive three-arm --time-limit 120")["value"] == "2/9"
    mirrored = shutil.copy(Path(__file__).parent / "reference/faults/mirrored-arms.toml", ".")
    assert run_command(f"derive {mirrored} --time-limit 120")["unique"] is False


def test_check_proves_a_concave_formula_and_writes_its_page(tmp_path):
    assert run_command("check formula-concave")["hypotheses"] == "proved"
    assert list(tmp_path.rglob("*.html"))


def test_learn_approaches_the_optimum():
    study = run_command("learn three-arm --rounds 20000 --replications 4")
    assert study["efficiency"] > 0.9
