import math

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import erf, logsumexp

import fwsp
from dynamics import ProblemError, function_game
from verification.hypotheses import audit

ARMS = np.array([[1, 0], [0, 1], [0.99, 0.1]])


def compute_pair_costs(p):
    return p[0] * p[1:] / (p[0] + p[1:])


def compute_pair_jacobian(p):
    return np.column_stack([(p[1:] / (p[0] + p[1:])) ** 2, np.diag((p[0] / (p[0] + p[1:])) ** 2)])


def minimize_pair_costs(p):
    cost = minimize_scalar(
        lambda u: p[0] * (np.exp(u) - u) + p[1] * np.cosh(u - 1), (0, 1), tol=1e-5
    )
    return cost.fun


def get_verdicts(game):
    return [check.verdict for check in audit(game, budget=0.25).checks]


@pytest.mark.parametrize(
    "D",
    [
        compute_pair_costs,
        lambda p: 1e-30 * compute_pair_costs(p),
        lambda p: 1e6 + compute_pair_costs(p),
        lambda p: compute_pair_costs(p).astype(np.float32),
        lambda p: [p[0] - p[1], 0.0],
        lambda p: np.sqrt(p),
        lambda p: -p @ np.log(p),
        lambda p: -1e-4 * logsumexp(-1e4 * p),
        lambda p: -np.sqrt((p[0] - p[1]) ** 2 + 1e-14),
        lambda p: -(max(p[0] - p[1], 0) ** 2),
        lambda p: -(abs(p[0] - p[1]) ** 1.2),
        lambda p: 1 / np.linalg.inv(ARMS.T * p @ ARMS)[0, 0],
        minimize_pair_costs,
        lambda p: compute_pair_costs(p) + 1e-7 * (p[1] > 0.4),
    ],
)
def test_no_false_positive(D):
    assert get_verdicts(function_game(D, 3)) == ["holds", "holds"]


@pytest.mark.parametrize(
    ("D", "expected"),
    [
        (lambda p: erf(8 * np.sqrt(compute_pair_costs(p)) - 3), ["refuted", "holds"]),
        (lambda p: 1e-30 * (compute_pair_costs(p) + 1e-5 * p[2] ** 2), ["refuted", "holds"]),
        (lambda p: np.sqrt(p[0]) - 0.1 * p[0] ** 0.25, ["refuted", "holds"]),
        (lambda p: compute_pair_costs(p).min(), ["holds", "refuted"]),
        (lambda p: [p[0], np.sqrt(p).sum() - 1e-3 * abs(p[0] - 0.3)], ["holds", "refuted"]),
        (lambda p: compute_pair_costs(p).max(), ["refuted", "refuted"]),
        (lambda p: p[0] + 1e-4 * (p[1] > 0.4), ["refuted", "refuted"]),
    ],
)
def test_violations_are_found_with_witnesses(D, expected):
    concavity, _ = checks = audit(function_game(D, 3), budget=0.25).checks
    assert [check.verdict for check in checks] == expected
    if witness := concavity.witness:
        p, displacement = witness["p"], witness["step"] * witness["direction"]
        assert (
            np.atleast_1d(D(p - displacement) + D(p + displacement) - 2 * D(p))[witness["scenario"]]
            > 0
        )


@pytest.mark.parametrize(
    ("jacobian", "verdict"),
    [
        (compute_pair_jacobian, "holds"),
        (lambda p: compute_pair_jacobian(p) + 5, "holds"),
        (lambda p: compute_pair_jacobian(p) * 1.0001, "refuted"),
        (lambda p: compute_pair_jacobian(p)[::-1], "refuted"),
        (lambda p: compute_pair_jacobian(np.maximum(p, 0.01)), "refuted"),
    ],
)
def test_a_supplied_gradient_is_checked(jacobian, verdict):
    assert get_verdicts(function_game(compute_pair_costs, 3, jacobian)) == [
        "holds",
        "holds",
        verdict,
    ]


def compute_bernoulli_scores(p):
    best, others = 0.3, np.array([0.21, 0.2, 0.19, 0.18])
    pooled = (p[0] * best + p[1:] * others) / (p[0] + p[1:])

    def compute_kl(mean):
        return mean * np.log(mean / pooled) + (1 - mean) * np.log((1 - mean) / (1 - pooled))

    return p[0] * compute_kl(best) + p[1:] * compute_kl(others)


@pytest.mark.parametrize(
    "error",
    [
        lambda p: 0,
        lambda p: abs(1e3 * p[0] % 2 - 1),
        lambda p: np.sin(1e9 * p[0]) * (p[1] < 0.05),
        lambda p: np.sin(30 * np.log(p[1])),
    ],
)
def test_the_error_of_an_inner_solver_refutes_nothing(error):
    game = function_game(lambda p: compute_bernoulli_scores(p) + 1e-11 * error(p), 5)
    assert get_verdicts(game) == ["holds", "holds"]


def test_a_kink_above_the_error_of_an_inner_solver_is_refuted():
    game = function_game(lambda p: compute_bernoulli_scores(p) + 1e-3 * abs(p[0] - 0.3), 5)
    assert get_verdicts(game) == ["refuted", "refuted"]


def test_the_accuracy_without_a_gradient_is_stated():
    assert "good to about" in audit(function_game(compute_pair_costs, 3), budget=0.01).notes[0]


def test_a_nan_ends_the_audit():
    with pytest.raises(ProblemError, match="returned nan"):
        audit(function_game(lambda p: np.log(p[0] - 0.01), 3))


@pytest.mark.parametrize("centre", [(0.1, 0.2), (0.13, 0.22)])
def test_the_value_is_judged_against_every_point_that_the_audit_evaluated(centre):
    values = []

    def evaluate_bump(p):
        bump = 0.3 * math.exp(-((p[0] - centre[0]) ** 2 + (p[1] - centre[1]) ** 2) / 1e-4)
        values.append(p[0] * p[1] / (p[0] + p[1]) + bump)
        return values[-1:]

    report = fwsp.check(function_game(evaluate_bump, 3), budget=0.5)
    assert max(values) > 0.3  # Without the bump, the maximum is 1/4.
    assert report["game-value"].verdict == "refuted"
