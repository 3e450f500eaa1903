"""Closed forms of games that are given by statements."""

import pytest
import sympy

import fwsp


def derive_problem(**keys):
    derivation = fwsp.derive(fwsp.build(keys), time_limit=None)
    assert derivation.closed_form, derivation.reason
    return derivation


def test_costs_weight_two_arms_by_the_root_of_their_cost():
    """T* = 2(σ₁√c₁ + σ₂√c₂)²/gap², and each arm's part of the budget is proportional to σ√c."""
    derivation = derive_problem(model="gaussian", means=[1, 0], costs=[1, 4], answers=["m1 > m2"])
    assert (derivation.value, derivation.p[0]) == (sympy.Rational(1, 18), sympy.Rational(1, 3))


def test_any_arm_below_a_level_is_certified_by_the_lowest_alone():
    derivation = derive_problem(
        model="gaussian", means=[-2, -1, 3], answers=["min(m1, m2, m3) < 0"]
    )
    assert (derivation.value, derivation.p) == (2, [1, 0, 0])


def test_a_bound_on_theta_changes_the_closest_instance():
    """θ₂ ≤ 1/4 makes the closest instance (1/4, 1/4) once p₁ ≥ p₂/3; arm 1 alone is then best."""
    keys = {"arms": [[1, 0], [0, 1]], "theta": [1, 0], "structure": ["theta2 <= 1/4"]}
    derivation = derive_problem(model="linear", **keys)
    assert (derivation.value, derivation.p) == (sympy.Rational(9, 32), [1, 0])


def test_other_families_are_refused():
    with pytest.raises(fwsp.ProblemError, match="not quadratic"):
        fwsp.derive(fwsp.bandit([0.5, 0.3], "bernoulli", answers=["m1 > m2"]))
