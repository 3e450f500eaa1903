"""`check` on whole games: no false alarm on sound ones, and a witness for unsound ones."""

import json
from pathlib import Path

import numpy as np
import pytest

from dynamics import (
    ProblemError,
    bandit,
    function_game,
    integrate,
    iterate,
    linear_bandit,
    load,
    matrix_game,
)
from verification import check
from verification.conclusions import CONCLUSIONS

OBJECTIVES = Path(__file__).parents[2] / "reference" / "objectives"
EXPECTED = json.loads((OBJECTIVES / "expected.json").read_text())
ARMS = [[1, 0], [0, 1], [-2, 0]]
CYCLE = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
NOISE = np.random.default_rng(0).normal(size=(3, 3))

HARD_GAMES = {
    "duplicate arms": linear_bandit([[1, 0], [0, 1], [0, 1]], [1, 0]),
    "mirrored arms": linear_bandit([[1, 0], [0, 1], [-1, 0]], [1, 0]),
    "a zero arm": linear_bandit([[0, 0], [1, 0], [0, 1]], [-1, -2]),
    "a subspace": linear_bandit([[1, 1], [2, 2], [3, 3]], [1, 0]),
    "a singular optimum": linear_bandit(
        [[1, 0], [0, 1], [0.9, 0.5]], [1, 0], targets=[[1, 0], [0, 0]]
    ),
    "a huge theta": linear_bandit(ARMS, [1e8, 0]),
    "a tiny theta": linear_bandit(ARMS, [1e-8, 0]),
    "two arms": bandit([1, 0]),
    "spread variances": bandit([1, 0.8, 0.5, 0.2], variances=[1e-4, 1, 1e4, 1]),
    "a tied top two": bandit([4, 4, 2, 1, 0], task="top-k", k=2),
    "Bernoulli ends": bandit([1, 0, 0.5], "bernoulli"),
    "equal Poisson gaps": bandit([3, 1, 1], "poisson"),
    "equal exponential means": bandit([1, 1, 3], "exponential", task="threshold", threshold=2),
    "a symmetric Pareto set": bandit([[0, 2], [2, 0], [1, -1]], task="pareto"),
    "one entry": matrix_game([[3]]),
    "one scenario": matrix_game([[1], [2], [0]]),
    "a zero block": matrix_game([[0, -1, 0], [1, 0, 0], [0, 0, 0]]),
    "a noisy cycle": matrix_game(CYCLE + 1e-6 * NOISE),
    "a cycle far from 0": matrix_game(CYCLE + 1e6),
}


def list_unsettled_checks(report):
    return [result for result in report.checks if result.verdict in ("refuted", "inconclusive")]


@pytest.mark.parametrize("name", HARD_GAMES)
def test_a_hard_game_holds(name):
    assert not list_unsettled_checks(check(HARD_GAMES[name], budget=0.3))


@pytest.mark.parametrize(
    "start",
    [
        {"p0": [1e-9, 0.5, 0.5 - 1e-9], "mu0": [0, 1]},
        {"p0": np.array([2**0.5, 1, 1]) / (2 + 2**0.5)},
    ],
    ids=["beside a face", "at the equilibrium"],
)
def test_a_hard_start_holds(start):
    assert not list_unsettled_checks(check(bandit([1, 0, 0]), budget=0.3, **start))


@pytest.mark.parametrize("seed", range(10))
def test_no_random_integer_game_is_refuted(seed):
    random = np.random.default_rng(seed)
    table = random.integers(-2, 3, (5, 3)) + random.choice([0, 1e-12, 1e-6]) * random.random((5, 3))
    game = (
        matrix_game(table)
        if seed % 2
        else linear_bandit(table, random.normal(size=3), task="threshold", threshold=0.1)
    )
    assert check(game, seed=seed, budget=0.03).verdict != "refuted"


@pytest.mark.parametrize("name", EXPECTED)
def test_a_reference_objective_has_the_expected_verdicts(name):
    report = check(load(OBJECTIVES / f"{name}.toml"), budget=0.3)
    if failing := EXPECTED[name].get("refuted"):
        assert report[failing].verdict == report.verdict == "refuted"
        assert report.sentence.startswith("The theorems do not apply")
        assert set(CONCLUSIONS) <= {result.name for result in report.checks}
    else:
        assert not list_unsettled_checks(report)


def test_without_concavity_each_witness_recomputes():
    game = load("formula-convex")
    report = check(game, budget=0.3)
    seen = report["lyapunov"].witness
    p, mu, left = seen["p"], seen["mu"], np.exp(-seen["until"])
    q, nu = np.eye(3)[game.gradient(p, mu).argmax()], np.eye(2)[game.D(p).argmin()]
    assert game.V(q + left * (p - q), nu + left * (mu - nu)) > 1.001 * left * game.V(p, mu)
    assert p.min() > 0.01

    seen = report["game-value"].witness
    assert game.V(seen["p"], seen["mu"]) < 1e-9
    assert game.F(seen["p"], seen["mu"]) < game.D(seen["q"]).min() - 0.01


def test_violations_are_attributed_to_a_wrong_jacobian():
    game = function_game(lambda p: p[:1], 2, lambda p: [[0, 1]])
    report = check(game, budget=0.03)
    assert "gradient fails; misled by that jacobian, FWSP can settle below F*" in report.sentence


def test_the_report_opens_with_one_sentence_and_a_seed_fixes_it():
    report = check(load("gaussian-3"), seed=1, budget=0.1)
    assert (report.hypotheses, report.conclusions, report.verdict) == ("proved", "holds", "holds")
    assert report.summary().startswith("The hypotheses are proved, and FWSP converged")
    assert report.summary() == check(load("gaussian-3"), seed=1, budget=0.1).summary()
    assert report.summary() != check(load("gaussian-3"), seed=2, budget=0.1).summary()


def test_progress_moves_within_each_conclusion(monkeypatch, capsys):
    monkeypatch.setattr("dynamics.progress.LOG_LINE_SECONDS", 0)
    check(load("three-arm"), budget=0.05)
    lines = [line for line in capsys.readouterr().err.splitlines() if line.startswith("Checking")]
    shares = [int(line.split()[1].rstrip("%")) for line in lines]
    assert shares == sorted(shares)
    assert len(set(shares)) > 2 * len(CONCLUSIONS)


def test_bad_input_is_named():
    game, other = load("three-arm"), bandit([1, 0])
    for arguments, message in [
        ({"budget": -1}, "budget must be at least 0"),
        ({"seed": 0.5}, "whole number"),
        ({"p0": [0, 0.5, 0.5]}, "boundary"),
        ({"path": iterate(game, 1)}, "path must be a Path, not Run"),
        ({"path": integrate(other, 1)}, "this game needs"),
        ({"run": iterate(other, 1)}, "this game needs"),
    ]:
        with pytest.raises(ProblemError, match=message):
            check(game, **arguments)
