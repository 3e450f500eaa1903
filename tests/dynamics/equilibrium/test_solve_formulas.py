"""`solve` on games that are not concave by construction."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from dynamics import ProblemError, formula_game, function_game, load, solve

OBJECTIVES = Path(__file__).parents[2] / "reference" / "objectives"
EXPECTED = json.loads((OBJECTIVES / "expected.json").read_text())


@pytest.mark.parametrize("name", [name for name in EXPECTED if "value" in EXPECTED[name]])
def test_a_sound_objective_gets_a_conditional_bracket(name):
    solution = solve(load(OBJECTIVES / f"{name}.toml"))
    assert solution.value == pytest.approx(EXPECTED[name]["value"], rel=1e-9)
    assert 0 <= solution.upper - solution.lower <= 1e-12 * solution.lower
    assert solution.conditional
    assert "conditional" in solution.summary()


@pytest.mark.parametrize(
    ("scenario", "value"),
    [
        ("p1*p2", 1 / 4),  # Concave only along the simplex.
        ("-p1*log(p1) - p2*log(p2)", math.log(2)),
        ("-(p1 - 1/4)^2", 0),
        ("(sqrt(p1*p2) + 1000)^2 - 1000^2 - p1*p2", 1000),
        ("3", 3),
        ("1 - abs(p1 - 3/10)", 1),
    ],
)
def test_closed_forms(scenario, value):
    solution = solve(formula_game([scenario], 2))
    assert solution.lower <= value <= solution.upper
    assert solution.width <= 1e-12
    # The prover does not expand the square, whose terms cancel.
    assert solution.converged or "1000" in scenario


@pytest.mark.parametrize(("name", "expected_lower"), [("convex", 0.5), ("test-power", 0.509)])
def test_evidence_against_concavity_removes_the_upper_bound(name, expected_lower):
    solution = solve(load(OBJECTIVES / f"{name}.toml"))
    assert solution.upper == math.inf
    assert solution.lower >= expected_lower - 1e-12
    assert "not concave" in solution.summary()


def test_a_kink_is_solved_with_several_tangent_planes():
    solution = solve(load(OBJECTIVES / "kinked.toml"))
    assert solution.lower <= 3 - 2 * math.sqrt(2) <= solution.upper
    assert solution.converged


def test_a_kink_shares_the_skeptics_weight_with_a_smooth_scenario():
    solution = solve(formula_game(["min(p1, 2*p2)", "3*p3"], 3))
    assert solution.p == pytest.approx([6 / 11, 3 / 11, 2 / 11])
    assert solution.mu == pytest.approx([9 / 11, 2 / 11])


def test_a_kink_without_a_gradient_leaves_the_bracket_wide_but_valid():
    solution = solve(function_game(lambda p: [min(p[0], 2 * p[1])], 2))
    assert solution.lower <= 2 / 3 <= solution.upper <= solution.lower + 1e-3
    assert not solution.converged


def test_a_function_without_a_gradient():
    solution = solve(function_game(lambda p: p[0] * p[1:] / (p[0] + p[1:]), 3))
    assert solution.lower <= 3 - 2 * math.sqrt(2) <= solution.upper <= solution.lower + 1e-10


def test_a_function_that_returns_nan_raises_an_error():
    with pytest.raises(ProblemError, match="p = "):
        solve(function_game(lambda p: np.array([p[0] if p[0] < 0.7 else np.nan]), 2))


def test_a_narrow_bump_is_found_and_not_called_the_value():
    solution = solve(load(OBJECTIVES.parent / "faults" / "narrow-bump.toml"))
    assert solution.lower >= 0.366
    assert (solution.concavity, solution.converged, solution.as_dict()["T_star"]) == (
        "refuted",
        False,
        None,
    )
    assert "F*" not in solution.summary()


def test_a_bump_that_no_sample_finds_leaves_the_value_unknown():
    solution = solve(formula_game(["p1*p2 + exp(-10^16*(p1 - 0.123)^2)"], 2))
    assert (solution.concavity, solution.converged, solution.as_dict()["T_star"]) == (
        "unproved",
        False,
        None,
    )
    assert "F*" not in solution.summary()
    assert "T*" not in solution.summary()


@pytest.mark.parametrize("noise", [0, 1e-11])
def test_noise_in_a_function_does_not_refute_concavity(noise):
    means = np.array([0.3, 0.21, 0.2, 0.19, 0.18])

    def compute_kl(a, b):
        return a * np.log(a / b) + (1 - a) * np.log((1 - a) / (1 - b))

    def compute_D(p):
        pooled = (p[0] * means[0] + p[1:] * means[1:]) / (p[0] + p[1:])
        exact = p[0] * compute_kl(means[0], pooled) + p[1:] * compute_kl(means[1:], pooled)
        return exact + noise * np.sin(1e13 * p[1:] + 1e12 * p[0])

    solution = solve(function_game(compute_D, 5))
    assert solution.lower - 5e-11 <= 0.0030614546 <= solution.upper + 5e-11
    assert solution.width < (1e-3 if noise else 1e-6)
    assert solution.concavity == "assumed"


def test_a_wrong_jacobian_does_not_refute_concavity():
    solution = solve(function_game(lambda p: [p[0] * p[1]], 2, lambda p: [[3 * p[1], p[0]]]))
    assert solution.upper == math.inf
    assert "not concave" not in solution.summary()
