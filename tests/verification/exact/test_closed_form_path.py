import numpy as np
import pytest
import sympy

from dynamics import bandit, integrate, linear_bandit, load
from verification import derive
from verification.exact.derivation import s
from verification.exact.identity import (
    a,
    b,
    compute_lyapunov_remainder,
    create_general_payoff,
    satisfies_identity,
)
from verification.exact.path import evaluate_path


def test_the_three_arm_path():
    exact = derive(load("three-arm"), time_limit=None)
    assert [piece.arms for piece in exact.path] == [(2,), (1,), (1, 2)]
    first = sympy.exp(-exact.switch_times[0])
    assert sympy.expand(63 * first**2 - 152 * first + 48) == 0
    assert float(exact.switch_times[1]) == pytest.approx(1.429025006551305, abs=1e-11)
    p1, p2, p3 = exact.path[-1].p
    kappa = 4 * s / (2 - s)
    tie = p2 / (p1 + 4 * p3) - (sympy.sqrt(4 - 3 * kappa) - kappa) / (4 + kappa)
    assert p1 == s / 3 and abs(tie.subs(s, sympy.Rational(1, 7)).n(40)) < 1e-35


@pytest.mark.parametrize(
    "create_game",
    [
        lambda: linear_bandit(
            [[1, 0], [0, 1], [-3, 0]], [1, 0], p0=[0.5, 0.1, 0.4], mu0=[0.9, 0.1]
        ),
        lambda: linear_bandit([[1, 0], [0, 1], [-2, 0]], [1, 0], mu0=[1, 0]),
        lambda: bandit([1, 0], variances=[1, 4]),
    ],
)
def test_other_paths_agree_with_the_integrator(create_game):
    exact, path = derive(create_game(), time_limit=None), integrate(create_game(), 6)
    np.testing.assert_allclose(
        np.hstack(evaluate_path(exact.path, path.t)), np.c_[path.p, path.mu], atol=1e-9
    )


def test_no_path_is_claimed_for_zeno_switching():
    assert derive(load("gaussian-3"), time_limit=None).path == []


def test_the_identity_needs_a_payoff_that_is_linear_for_the_skeptic():
    assert satisfies_identity(create_general_payoff())
    assert not satisfies_identity(create_general_payoff() + b**2)


def test_the_plane_gives_what_coordinates_give():
    p, q, mu, nu = (sympy.Matrix(sympy.symbols(f"{name}:2")) for name in ("p", "q", "mu", "nu"))
    D = sympy.Matrix([p[0] ** 2 * p[1], sympy.exp(p[0] - 2 * p[1])])
    F = mu.dot(D)
    V = (q - p).dot(D.jacobian(p).T * mu) - (nu - mu).dot(D)
    rate = sum(V.diff(x) * speed for x, speed in zip([*p, *mu], [*(q - p), *(nu - mu)]))
    plane = dict(zip([*p, *mu], [*(p + a * (q - p)), *(mu + b * (nu - mu))]))
    curvature = (q - p).dot(sympy.hessian(F, list(p)) * (q - p))
    assert sympy.expand(rate + V - curvature) == 0
    assert sympy.expand(compute_lyapunov_remainder(F.xreplace(plane)) - curvature) == 0


def test_the_path_follows_a_given_start():
    game, start = load("three-arm"), {"p0": [0.3, 0.4, 0.3], "mu0": [0.6, 0.4]}
    exact = [float(time) for time in derive(game, time_limit=None, **start).switch_times]
    assert exact == pytest.approx(integrate(game, **start).switch_times, abs=1e-11)
