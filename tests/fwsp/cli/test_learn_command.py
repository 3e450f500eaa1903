"""`fwsp learn` with several problems, random games and several deltas."""

import json
from pathlib import Path

import pandas as pd

import fwsp
from tests.fwsp.cli.test_commands import _use_empty_directory, run_command  # noqa: F401


def test_problems_random_games_and_deltas_form_one_comparison():
    line = (
        "learn three-arm --random gaussian --arms 3 --count 1 --algorithm fwsp,uniform "
        "--delta 0.1,0.01 --delta 1/1000 --rounds 2000 --replications 3 --seed 4 --workers 1"
    )
    printed = json.loads(run_command(f"{line} --json --out study --save all.fwsp").stdout)
    games = [fwsp.load("three-arm"), *fwsp.generate_games("gaussian", 3, 1, 4)]
    expected = fwsp.compare_learners(games, ["fwsp", "uniform"], [0.1, 0.01, 0.001], 2000, 3, 4)
    assert printed["summary"] == repr(expected) and printed["instances"] == expected.instances
    assert fwsp.load_result("all.fwsp").rows == expected.rows
    assert len(pd.read_csv("study/comparison-replications.csv")) == 36
    assert Path("study/comparison-learners.tex").read_text() == expected.latex()
    for name in ("stopping-times", "sample-complexity", "1-three-arm-stopping-times"):
        assert Path(f"study/comparison-learn-{name}.pdf").exists()


def test_learn_needs_a_game():
    assert "--random MODEL" in run_command("learn", status=2).stderr
