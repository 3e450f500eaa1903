"""Certificates of true claims, compared with closed forms and published values."""

import json
import math
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner

import fwsp
from fwsp.cli import main
from paper_repro.certificates import write_certificates
from verification.report import enclose_value

ROOT_2 = math.sqrt(2)
GAP_WITNESS = {"conjecture": "d(gap) <= 0", "p": [0.4, 0.31, 0.29], "mu": [0.6, 0.4], "time": 0}


def get_bracket(certificate):
    (claim,) = (claim for claim in certificate.claims if claim["kind"] == "value")
    return Fraction(claim["lower"]), Fraction(claim["upper"])


def run_checker(directory):
    command = [sys.executable, "-I", "-S", "checker.py", "certificate.json"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        ({"model": "gaussian", "means": [1, 0, 0]}, (3 - 2 * ROOT_2) / 2),
        ({"model": "gaussian", "means": [1, 0], "costs": [1, 4]}, 1 / 18),
        ({"model": "gaussian", "means": [1, -2], "task": "threshold", "threshold": 0}, 2 / 5),
        ({"model": "bernoulli", "means": [1, 0]}, math.log(2)),
        ({"model": "poisson", "means": [1, 0]}, 1 / math.e),
        (
            {"model": "exponential", "means": [2], "task": "threshold", "threshold": 1},
            1 - math.log(2),
        ),
        (
            {
                "model": "gaussian",
                "means": [2, 1],
                "answers": ["m1 > 0"],
                "structure": ["m1 == 2*m2"],
            },
            2,
        ),
        ({"model": "matrix", "payoff": [[2, 0], [0, 1]]}, 2 / 3),
        ({"model": "formula", "n_arms": 2, "scenarios": ["sqrt(p1) + 2*sqrt(p2)"]}, math.sqrt(5)),
        (
            {
                "model": "formula",
                "n_arms": 3,
                "scenarios": ["min(p1*p2/(p1 + p2), p1*p3/(p1 + p3))"],
            },
            3 - 2 * ROOT_2,
        ),
    ],
)
def test_bracket_contains_closed_form(problem, expected):
    lower, upper = get_bracket(fwsp.certify_game(fwsp.build(problem)))
    assert lower - 1e-15 <= expected <= upper + 1e-15
    assert upper - lower <= 1e-9 * expected


@pytest.mark.parametrize(
    ("name", "T_star"),
    [
        ("lipschitz", 111.653),
        ("unimodal", 323.3107),
        ("game-tree", 259.9382),
        ("best-feasible-arm", 108.9194),
        ("logistic-best-arm", 59.51321),
        ("bernoulli-epsilon", 562.9633),
    ],
)
def test_bracket_matches_conic_program(name, T_star):
    lower, upper = get_bracket(fwsp.certify_game(fwsp.load(name)))
    assert float(1 / lower) == pytest.approx(T_star, rel=1e-6)
    assert upper - lower <= 1e-9 * lower


@pytest.mark.parametrize("seed", range(4))
def test_bracket_contains_value_of_random_games(seed):
    rng = np.random.default_rng(seed)
    games = [
        fwsp.linear_bandit(rng.normal(size=(8, 3)), rng.normal(size=3), task="top-k", k=2),
        fwsp.bandit(rng.normal(size=(5, 2)), task="pareto", variances=[1, 2]),
        fwsp.bandit(rng.uniform(1, 3, 5), "poisson", task="beat-control", control=2),
    ]
    for game in games:
        certificate = fwsp.certify_game(game)
        assert certificate.uncertified == []
        assert [*map(float, get_bracket(certificate))] == pytest.approx(
            [fwsp.solve(game).value] * 2, rel=1e-9
        )


def test_statement_names_the_correct_answers():
    keys = {"task": "epsilon-best-arm", "epsilon": 0.1, "variances": [2, 1.99, 0.01]}
    assert (
        "(1, 2, 3), and answer 3" in fwsp.certify_game(fwsp.bandit([0.5] * 3, **keys)).statements[0]
    )
    pinned = fwsp.certify_game(fwsp.bandit([0.5] * 3, answer=1, **keys))
    assert "answer 1, which the problem pins" in pinned.statements[0]


@pytest.mark.parametrize(
    ("game", "witness", "expected"),
    [
        (lambda: fwsp.load("three-arm"), None, "2/9 <= F* <= 2/9"),
        (lambda: fwsp.load("formula-concave"), None, "Each D is defined and concave"),
        (lambda: fwsp.load("formula-convex"), None, "is not concave"),
        (lambda: fwsp.bandit([1, 0, 0]), GAP_WITNESS, "'d(gap) <= 0' is false"),
    ],
)
def test_checker_runs_with_only_the_standard_library(tmp_path, game, witness, expected):
    fwsp.certify_game(game(), conjecture=witness).write(tmp_path)
    result = run_checker(tmp_path)
    assert result.returncode == 0
    assert expected in result.stdout
    file = tmp_path / "certificate.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"claims": []}))
    result = run_checker(tmp_path)
    assert result.returncode == 1
    assert "Established" not in result.stdout


@pytest.mark.parametrize("temperature", [0, 0.05])
@pytest.mark.parametrize("model", ["gaussian", "bernoulli", "poisson", "exponential"])
def test_time_derivative_matches_the_flow(model, temperature):
    game, p, mu, step = fwsp.bandit([0.8, 0.5, 0.3], model), [0.2, 0.5, 0.3], [0.3, 0.7], 1e-6
    settings = {"speeds": (1, 3), "temperature": temperature}
    D, g = game.D(p), game.gradient(p, mu)
    q, nu = (np.exp(x / temperature) if temperature else x == x.max() for x in (g, -D))
    later = p + step * (q / q.sum() - p), mu + 3 * step * (nu / nu.sum() - mu)
    slope = (game.gradient(*later)[0] - g[0]) / step
    for offset, is_violated in ((-1e-4, True), (1e-4, False)):
        witness = {"conjecture": f"d(g1) <= {slope + offset}", "p": p, "mu": mu, **settings}
        assert (fwsp.certify_game(game, conjecture=witness).verdict == "proved") == is_violated


@pytest.mark.parametrize(
    ("game", "witness", "reason"),
    [
        (lambda: fwsp.function_game(np.sqrt, 2), None, "Python code"),
        (lambda: fwsp.build({"model": "gaussian", "means": ["sqrt(2)", 0]}), None, "irrational"),
        (lambda: fwsp.load("unknown-variances"), None, "not convex"),
        (lambda: fwsp.bandit([1, 0, 0]), GAP_WITNESS | {"time": 0.05}, "t = 0.05"),
        (
            lambda: fwsp.bandit([1, 0, 0]),
            GAP_WITNESS | {"conjecture": "d(V) <= -V"},
            "no violation",
        ),
    ],
)
def test_uncertified_statement_has_a_reason(game, witness, reason):
    certificate = fwsp.certify_game(game(), conjecture=witness)
    assert certificate.verdict == "inconclusive"
    assert reason in certificate.uncertified[0]


def test_command_writes_files_and_keeps_a_users_file(tmp_path):
    arguments = ["certify", "three-arm", "--json", "--out", str(tmp_path)]
    result = CliRunner().invoke(main, arguments)
    assert json.loads(result.stdout)["statements"] == ["2/9 <= F* <= 2/9."]
    (tmp_path / "checker.py").write_text("edited")
    assert CliRunner().invoke(main, arguments).exit_code == 2
    assert (tmp_path / "checker.py").read_text() == "edited"


def test_reproduction_has_certificates(tmp_path):
    descriptions = write_certificates(["three-arm-optimum", "strict-minimax"], tmp_path)
    assert "1/8 <= F* <= 1/8" in descriptions["strict-minimax"][1]
    assert "2/9 <= F* <= 2/9" in run_checker(tmp_path / "certificates" / "three-arm").stdout


def test_enclosure_of_a_polyhedral_game_contains_closed_form():
    game = fwsp.bandit([1, 0], costs=[1, 4], structure=["m1 <= 5"])
    bounds = enclose_value(game, fwsp.solve(game)).where
    assert 1 / 18 - 1e-12 <= bounds["lower"] <= 1 / 18 <= bounds["upper"] <= 1 / 18 + 1e-12


@pytest.mark.parametrize(
    ("model", "answer", "expected"),
    [
        ("bernoulli", "0.25 < m1 < 1", math.log(4 / 3) / 2),
        ("bernoulli", "m1 > 0.25 and m2 > 0", math.log(4 / 3) / 2),
        ("poisson", "m1 > 0.25 and m1 + m2 > 0", math.log(2) / 2 - 1 / 4),
    ],
)
def test_a_case_at_an_infinite_divergence_does_not_prevent_a_bracket(model, answer, expected):
    lower, upper = get_bracket(fwsp.certify_game(fwsp.bandit([0.5, 0.5], model, answers=[answer])))
    assert [float(lower), float(upper)] == pytest.approx([expected] * 2, rel=1e-9)


def test_a_counterexample_pins_one_of_several_correct_answers():
    game = fwsp.bandit([1, 0.9, 0], task="epsilon-best-arm", epsilon=0.3)
    # D1 = 0.4²/2·p1·p2/(p1 + p2) = 0.016 at this start.
    start = {"p": [0.4, 0.4, 0.2], "mu": [0.5, 0.5], "time": 0}
    for bound, is_refuted in ((0.0159, True), (0.0161, False)):
        certificate = fwsp.certify_game(game, conjecture={"conjecture": f"D1 <= {bound}", **start})
        assert any(claim["kind"] == "counterexample" for claim in certificate.claims) == is_refuted
        assert certificate.problem["answer"] == 1


def test_a_saved_certificate_is_accepted_by_the_checker(tmp_path):
    certificate = fwsp.certify_game(fwsp.load("three-arm"))
    loaded = fwsp.load_result(fwsp.save(certificate, tmp_path / "certificate.fwsp"))
    assert loaded.claims == certificate.claims
    assert get_bracket(loaded) == (Fraction(2, 9), Fraction(2, 9))
    loaded.write(tmp_path / "certificate")
    assert run_checker(tmp_path / "certificate").returncode == 0
