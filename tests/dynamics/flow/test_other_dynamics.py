"""The flow with unequal speeds and with logit replies."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import logsumexp, softmax

import fwsp
from tests.dynamics.flow.sweep import validate_random_path

REFERENCES = json.loads((Path(__file__).parents[2] / "reference/variant-flows.json").read_text())
VARIANTS = [((1, 3), 0.0), ((2, 0.5), 0.0), ((1, 1), 0.01), ((0.5, 3), 0.002)]
GAME = fwsp.bandit([1, 0.8, 0.5])


@pytest.mark.parametrize("reference", REFERENCES)
def test_reference_flows(reference):
    options = {name: reference[name] for name in ("speeds", "temperature")}
    path = fwsp.integrate(fwsp.build(reference["problem"]), at=reference["t"], **options)
    assert np.abs(path.p - reference["p"]).max() < 1e-7
    assert np.abs(path.mu - reference["mu"]).max() < 1e-7
    assert path.error.max() < 1e-7


def test_first_mode_decays_at_each_speed():
    path = fwsp.integrate(fwsp.load("three-arm"), at=[0.1, 0.3], speeds=(2, 0.3))
    assert path.p[:, 0] == pytest.approx(np.exp(-2 * path.t) / 3, abs=1e-14)
    assert path.mu[:, 1] == pytest.approx(np.exp(-0.3 * path.t) / 2, abs=1e-14)


def test_equal_speeds_rescale_time():
    t = np.array([0.3, 1, 2, 50])
    path, expected = fwsp.integrate(GAME, at=t / 7, speeds=(7, 7)), fwsp.integrate(GAME, at=t)
    assert path.p == pytest.approx(expected.p, abs=1e-11)
    assert path.dVdt == pytest.approx(7 * expected.dVdt, abs=1e-11)
    assert path.arrival_time == pytest.approx(expected.arrival_time / 7)


@pytest.mark.parametrize("index", range(30))
def test_random_games_satisfy_the_inclusion(index):
    assert validate_random_path(index, has_speeds=True)[1] == []


@pytest.mark.parametrize(("speeds", "temperature"), VARIANTS)
def test_derivatives_and_bound(speeds, temperature):
    t, h = np.array([0.11, 0.37, 0.9]), 1e-5
    path, before, after = (
        fwsp.integrate(GAME, 1, t + shift, speeds=speeds, temperature=temperature)
        for shift in (0, -h, h)
    )
    assert path.dVdt == pytest.approx((after.V - before.V) / (2 * h), abs=1e-7)
    assert speeds[0] * (path.q - path.p) == pytest.approx((after.p - before.p) / (2 * h), abs=1e-5)
    assert speeds[1] * (path.nu - path.mu) == pytest.approx(
        (after.mu - before.mu) / (2 * h), abs=1e-5
    )
    assert (path.V_bound >= path.V).all()


def test_asymptotic_parts_decay_at_their_speeds():
    path = fwsp.integrate(fwsp.load("three-arm"), at=[150, 152], speeds=(1, 0.5))
    assert path.p[0] == pytest.approx([0, 2 / 3, 1 / 3], abs=1e-10)
    assert path.V_mu[1] / path.V_mu[0] == pytest.approx(np.exp(-1))


def test_logit_flow_matches_an_explicit_solver():
    T = 0.01

    def compute_velocity(t, z):
        q, nu = softmax(GAME.gradient(z[:3], z[3:]) / T), softmax(-GAME.D(z[:3]) / T)
        return np.r_[0.5 * (q - z[:3]), 3 * (nu - z[3:])]

    path = fwsp.integrate(GAME, at=[0.2, 1, 3], speeds=(0.5, 3), temperature=T)
    start = np.r_[path.p0, path.mu0]
    expected = solve_ivp(compute_velocity, (0, 3), start, "DOP853", path.t, rtol=1e-12, atol=1e-14)
    distance = np.abs(np.hstack([path.p, path.mu]) - expected.y.T).max(axis=1)
    assert (distance <= path.error).all()
    p, g = path.p[0], GAME.gradient(path.p[0], path.mu[0])
    assert path.V_p[0] == pytest.approx(T * logsumexp(g / T) - p @ g + T * p @ np.log(p))


@pytest.mark.parametrize(("speeds", "temperature"), VARIANTS[::3])
def test_saving_figures_and_check(speeds, temperature, tmp_path):
    path = fwsp.integrate(GAME, at=[1, 2], speeds=speeds, temperature=temperature)
    loaded = fwsp.load_result(fwsp.save(path, tmp_path / "path.fwsp"))
    assert (loaded.speeds, loaded.temperature) == (speeds, temperature)
    assert np.array_equal(loaded(0.7)[0], path(0.7)[0])
    labels = fwsp.plot_lyapunov(loaded).get_legend_handles_labels()[1]
    assert not any("V(0)" in label for label in labels)
    with pytest.raises(fwsp.ProblemError, match="check_conjecture"):
        fwsp.check(GAME, path=path)


def test_logit_budget_keeps_the_partial_path():
    with pytest.raises(fwsp.BudgetError, match="budget") as error:
        fwsp.integrate(GAME, 5, temperature=0.01, budget=20)
    assert 0 < error.value.path.until < 5


@pytest.mark.parametrize(
    "options",
    [
        *({"speeds": value} for value in (2, (1, 2, 3), (0, 1), (1, np.nan), (1, 1e6), "ab")),
        *({"temperature": value} for value in (-1, np.inf, 1e-20)),
    ],
)
def test_invalid_arguments(options):
    with pytest.raises(fwsp.ProblemError, match=next(iter(options))):
        fwsp.integrate(GAME, 1, **options)
