"""No command replaces a user's file, and `--json` holds all that the text does."""

import json
import re
import shlex
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner

import dynamics
from dynamics.storage import load_result
from dynamics.storage.ownership import MANIFEST_NAME
from fwsp.cli import main
from fwsp.cli.planned_files import list_planned_files

LEARN = "learn three-arm --rounds 20 --replications 2 --workers 1"
SWEEP = "sweep three-arm-c --vary c=2,3 --no-checks --workers 1"


@pytest.fixture(autouse=True)
def _use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def run_command(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line))
    assert result.exit_code == status, result.output
    return result


@pytest.mark.parametrize(
    "line, name",
    [
        ("solve k.toml --save k.toml", "k.toml"),
        ("check three-arm --out .", "report.html"),
        ("reproduce --out .", "reproduction.html"),
        ("solve three-arm --out .", "three-arm-solve-balance.csv"),
        ("iterate three-arm --steps 1e12 --svg --out .", "three-arm-iterate-bracket.svg"),
        (f"{LEARN} --out .", "three-arm-learners.tex"),
        (f"{SWEEP} --out .", "three-arm-c-sweep-value.pdf"),
    ],
)
def test_a_users_file_is_refused_before_the_work(line, name):
    content = 'model = "gaussian"\nmeans = [1, 0]'
    Path(name).write_text(content)
    result = run_command(line, status=2)
    assert result.stdout == "" and f"Refusing to replace {name}" in result.stderr
    assert {file.name: file.read_text() for file in Path().iterdir()} == {name: content}


@pytest.mark.parametrize(
    "line", ["solve three-arm", "integrate three-arm", "iterate three-arm --steps 9", LEARN, SWEEP]
)
def test_planned_files_are_written(line, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    run_command(f"{line} --out .")
    command, problem, *_ = line.split()
    names = list_planned_files(command, {}, dynamics.load(problem), writes_figures=True)
    assert names and all(Path(name).exists() for name in names)


def test_a_refusal_after_the_work_saves_the_result():
    Path("three-arm-learn-allocation.csv").write_text("mine")
    message = run_command(f"{LEARN} --out .", status=2).stderr
    assert load_result(re.search(r"saved in (.*), which", message)[1]).rounds == 20
    assert Path("three-arm-learn-allocation.csv").read_text() == "mine"
    assert not list(Path().glob("*.png"))


def test_a_rerun_replaces_learner_tables_with_or_without_a_manifest(monkeypatch):
    monkeypatch.setattr("figures.draw", lambda _: {})
    for seed in (1, 2):
        run_command(f"{LEARN} --seed {seed} --out . --save study.fwsp")
    Path(MANIFEST_NAME).unlink()
    previous = Path("three-arm-learners.csv").read_text()
    run_command(f"{LEARN} --seed 3 --out . --save study.fwsp")
    assert load_result("study.fwsp").seed == 3
    assert Path("three-arm-learners.csv.1.bak").read_text() == previous


@pytest.mark.parametrize(
    "line",
    [
        "solve three-arm --delta 0.1",
        "integrate three-arm --at 1,2",
        "iterate three-arm --steps 9",
        f"{LEARN} --delta 0.1 --stopping heuristic",
        f"{LEARN} --algorithm fwsp,uniform",
        f"{SWEEP} --no-plot",
    ],
)
def test_json_holds_the_text_and_the_size_of_the_game(line):
    data = json.loads(run_command(f"{line} --json").stdout)
    assert data["summary"] + "\n" == run_command(line).stdout
    assert (data["name"], data["n_arms"], data["n_scenarios"]) == (line.split()[1], 3, 2)


def test_json_names_the_certified_answer():
    problem = 'model = "gaussian"\ntask = "epsilon-best-arm"\nepsilon = 0.1\nmeans = [0.95, 1, 0]'
    Path("mine.toml").write_text(problem)
    data = json.loads(run_command("solve mine.toml --json").stdout)
    assert (data["answer_label"], data["correct_answer_count"]) == ("arm 2", 2)
