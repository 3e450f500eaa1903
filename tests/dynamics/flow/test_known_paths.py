"""The flow against stored references, a closed form, exact rationals and a softmax field."""

import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from benchmarks.softmax import integrate_softmax
from dynamics import bandit, integrate, linear_bandit, load, matrix_game

FLOWS = sorted((Path(__file__).parents[2] / "reference" / "flows").glob("*.toml"))
ROCK_PAPER_SCISSORS = [[0, -1, 1], [1, 0, -1], [-1, 1, 0]]


def stack_states(path):
    return np.hstack([path.p, path.mu])


@pytest.mark.parametrize("problem", FLOWS, ids=lambda problem: problem.stem)
def test_reference_flow(problem):
    expected = json.loads(problem.with_suffix(".json").read_text())
    path = integrate(load(problem), at=expected["t"])
    errors = np.abs(stack_states(path) - np.hstack([expected["p"], expected["mu"]])).max(axis=1)
    assert errors.max() < 1e-9
    assert (errors <= path.error).all() and path.error.max() < 1e-7
    first = expected["first_switch_times"]
    assert path.switch_times[: len(first)] == pytest.approx(first, abs=1e-9)
    arrival = expected.get("arrival_time")
    tolerance = 0.1 if problem.stem == "gaussian-20" else 1e-4
    assert path.arrival_time == (arrival and pytest.approx(arrival, abs=tolerance))


def test_three_arm_closed_form():
    path = integrate(load("three-arm"), at=np.linspace(1.5, 40, 50))
    s = np.exp(-path.t)
    kappa = 4 * (s / 2) / (1 - s / 2)
    ratio = (np.sqrt(4 - 3 * kappa) - kappa) / (4 + kappa)
    p3 = (1 - s / 3 - ratio * s / 3) / (1 + 4 * ratio)
    assert path.p == pytest.approx(np.column_stack([s / 3, 1 - s / 3 - p3, p3]), abs=1e-12)
    assert path.p[:, 0] == pytest.approx(s / 3, rel=1e-9, abs=0)
    assert path.mu[:, 1] == pytest.approx(s / 2, rel=1e-9, abs=0)
    first = -math.log((152 - math.sqrt(152**2 - 4 * 63 * 48)) / 126)
    assert path.switch_times[0] == pytest.approx(first, abs=1e-12)
    assert [mode.arms for mode in path.modes] == [(2,), (1,), (1, 2)]
    assert path.arrival_time is None and path.unique and path.implicit_share == 0


def run_fictitious_play(payoff, p, mu, switches):
    """Continuous best responses in exact counts, whose total is eᵗ. Yields each switch."""
    payoff, counts = np.array(payoff, object), [np.array(p), np.array(mu)]
    tables = payoff, -payoff.T
    active = [np.argmax(tables[side] @ counts[1 - side]) for side in (0, 1)]
    for _ in range(switches):
        crossings = []
        for side, table in enumerate(tables):
            score, rate = table @ counts[1 - side], table[:, active[1 - side]]
            gap, closing_rate = score[active[side]] - score, rate - rate[active[side]]
            crossings += [
                (gap[j] / closing_rate[j], side, j) for j in np.flatnonzero(closing_rate > 0)
            ]
        duration, side, entering = min(crossings)
        for count, index in zip(counts, active):
            count[index] += duration
        active[side], total = entering, counts[0].sum()
        yield math.log(total), (np.concatenate(counts) / total).astype(float)


def compare_with_rationals(payoff, p, mu, switches):
    p, mu = ([Fraction(int(n), int(sum(side))) for n in side] for side in (p, mu))
    t, exact = map(np.array, zip(*run_fictitious_play(payoff, p, mu, switches)))
    path = integrate(matrix_game(payoff), at=t, p0=np.array(p, float), mu0=np.array(mu, float))
    return path, np.abs(stack_states(path) - exact).max(axis=1)


def test_rock_paper_scissors_in_exact_rationals():
    path, errors = compare_with_rationals(ROCK_PAPER_SCISSORS, [61, 29, 10], [17, 31, 53], 2000)
    assert errors.max() < 1e-12
    assert path.switch_times[:1999] == pytest.approx(path.t[:1999], abs=1e-9)
    assert pytest.approx(path.V[0] * np.exp(path.t[0] - path.t), rel=1e-9) == path.V


@pytest.mark.parametrize("seed", range(12))
def test_the_error_estimate_covers_chaotic_matrix_games(seed):
    rng = np.random.default_rng(seed)
    payoff = rng.integers(-(10**6), 10**6, (7, 7))
    np.fill_diagonal(payoff, -(10**6))  # Rules out a pure saddle point, where switches end.
    path, errors = compare_with_rationals(payoff.tolist(), *rng.integers(1, 999, (2, 7)), 300)
    assert (errors <= path.error).all()
    assert path.error[:10].max() < 1e-9


@pytest.mark.parametrize("seed", range(6))
def test_a_softmax_field_agrees(seed):
    rng = np.random.default_rng(seed)
    game = [
        linear_bandit(rng.normal(size=(8, 3)), rng.normal(size=3)),
        bandit(rng.uniform(0.1, 0.9, 5), "bernoulli", task="top-k", k=2),
        bandit(rng.normal(size=(4, 2)), task="pareto"),
    ][seed % 3]
    path = integrate(game, at=[0.5, 1, 2])
    assert stack_states(path) == pytest.approx(integrate_softmax(game, path.t), abs=2e-5)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-5, 1e-7])
@pytest.mark.parametrize("name", ["sensitive-30x4", "gaussian-5", "gaussian-20", "bernoulli-4"])
def test_the_error_estimate_covers_a_loose_tolerance(name, tolerance):
    problem = FLOWS[0].with_stem(name)
    expected = json.loads(problem.with_suffix(".json").read_text())
    path = integrate(load(problem), at=expected["t"], tolerance=tolerance)
    errors = np.abs(stack_states(path) - np.hstack([expected["p"], expected["mu"]])).max(axis=1)
    assert (errors <= path.error).all()
