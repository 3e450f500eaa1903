"""What `sweep` and `reproduce` store and print for each of their tasks."""

import json

import pytest
from click.testing import CliRunner

from dynamics.storage import load_result
from fwsp.cli import main

SWEEP = "sweep three-arm-c --vary c=1.5,2 --no-checks"


@pytest.mark.parametrize(
    "command, directory",
    [
        (SWEEP, "fwsp-out/points"),
        (f"{SWEEP} --no-plot --out results", "results/points"),
        ("reproduce footnote-2 strict-order", "fwsp-out/claims"),
    ],
)
def test_a_repeated_command_recomputes_only_a_damaged_entry(
    command, directory, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    first = CliRunner().invoke(main, f"{command} --json")
    entry, _ = (tmp_path / directory).glob("*/*.entry")
    entry.write_bytes(entry.read_bytes()[:-1])
    second = CliRunner().invoke(main, f"{command} --json")
    assert first.exit_code == second.exit_code == 0
    assert second.stdout == first.stdout
    assert "reusing 1 of 2 results" in second.stderr and "reusing" not in first.stderr


def test_a_sweep_prints_the_answer_of_each_point_and_not_of_the_base_game(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "e.toml").write_text(
        'model = "gaussian"\nmeans = [0, "c"]\ntask = "epsilon-best-arm"\nepsilon = 0.5\n'
        "[parameters]\nc = -0.1\n"
    )
    command = "sweep e.toml --vary c=0.1,0.2 --no-checks --no-plot --json --save e.fwsp"
    printed = json.loads(CliRunner().invoke(main, command).stdout)
    assert printed["answers"] == load_result("e.fwsp").answers.tolist() == [2, 2]
    assert "answer" not in printed and "certified" not in printed["summary"]
