"""Update (4) against loops in exact rationals and in plain NumPy."""

import _thread
import threading
import tracemalloc
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dynamics import ProblemError, bandit, iterate, linear_bandit, matrix_game
from dynamics.iterates import RULES

THREE_ARM = linear_bandit([[1, 0], [0, 1], [-2, 0]], [1, 0])
PAYOFF = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])


def compute_three_arm_scores(p, mu):
    a, b = p[0] + 4 * p[2], p[1]
    first = np.array([b * b, a * a, 4 * b * b]) / (2 * (a + b) ** 2)
    return np.array([a * b / (2 * (a + b)), a / 2]), mu[0] * first + mu[1] * np.array([1, 0, 4]) / 2


def create_gaussian_scorer(means):
    halved = (means[0] - np.array(means[1:])) ** 2 / 2

    def compute_scores(p, mu):
        fraction = p[1:] / (p[0] + p[1:])
        leader = (mu * halved * fraction**2).sum()
        return p[0] * fraction * halved, np.array([leader, *(mu * halved * (1 - fraction) ** 2)])

    return compute_scores


def create_linear_scorer(arms, theta, normals=None):
    best = (arms @ theta).argmax()
    normals = np.delete(arms[best] - arms, best, axis=0) if normals is None else normals.copy()
    normals /= (normals @ theta)[:, None]

    def compute_scores(p, mu):
        solved = np.linalg.solve((arms.T * p) @ arms, normals.T)
        D = 0.5 / (normals.T * solved).sum(axis=0)
        return D, (arms @ solved) ** 2 @ (2 * mu * D**2)

    return compute_scores


def run_reference_loop(
    compute_scores, game, steps, rule="simultaneous", n0=None, one=Fraction(1), start=None
):
    p = np.array([one / game.n_arms] * game.n_arms)
    mu = np.array([one / game.n_scenarios] * game.n_scenarios)
    p, mu = start or (p, mu)
    rows, n0 = [np.r_[p, mu]], n0 or game.n_arms
    for n in range(n0, n0 + steps):
        response = np.arange(len(mu)) == compute_scores(p, mu)[0].argmin()
        next_mu = (n * mu + response) / (n + 1)
        observed_mu = {"simultaneous": mu, "alternating": next_mu, "vanilla": one * response}[rule]
        p, mu = (
            (n * p + (np.arange(len(p)) == compute_scores(p, observed_mu)[1].argmax())) / (n + 1),
            next_mu,
        )
        rows.append(np.r_[p, mu])
    return np.array(rows, dtype=float)


def stack_rows(run):
    return np.hstack([run.p, run.mu])


EXACT = {
    "three-arm": (THREE_ARM, compute_three_arm_scores),
    "rock-paper-scissors": (matrix_game(PAYOFF), lambda p, mu: (p @ PAYOFF, PAYOFF @ mu)),
    "equal gaps": (
        bandit([1, 0, 0, 0]),
        create_gaussian_scorer([Fraction(m) for m in (1, 0, 0, 0)]),
    ),
    "equal gaps, as a linear bandit": (
        linear_bandit([[1, 2, 0], [0, 1, 3], [1, 0, 1]], np.array([1, 3, -1]) / 7),
        create_gaussian_scorer([Fraction(m) for m in (1, 0, 0)]),
    ),
}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", EXACT)
def test_steps_and_ties_match_exact_rationals(name, rule):
    game, compute_scores = EXACT[name]
    run = iterate(game, 900, rule=rule, checkpoints=6)
    expected = run_reference_loop(compute_scores, game, 900, rule)[run.n - run.n0]
    assert_allclose(stack_rows(run), expected, rtol=1e-14)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("K", "d", "n0"), [(6, 1, 1), (20, 5, 20), (80, 4, 80), (80, 6, 5000), (300, 3, 300)]
)
def test_screening_arms_changes_no_step(K, d, n0, rule):
    rng = np.random.default_rng(K + d)
    arms, theta = rng.normal(size=(K, d)), rng.normal(size=d)
    game = linear_bandit(arms, theta)
    run = iterate(game, 1500, n0, rule, checkpoints=4)
    expected = run_reference_loop(create_linear_scorer(arms, theta), game, 1500, rule, n0, one=1.0)
    assert_allclose(run.p, expected[run.n - n0, :K], rtol=1e-11)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("task", ["top-k", "threshold"])
def test_targets_and_variances_from_a_start_near_a_vertex(task, rule):
    rng = np.random.default_rng(0)
    arms, theta, variances = rng.normal(size=(70, 5)), rng.normal(size=5), np.logspace(-1, 1, 70)
    targets = np.array(sorted(rng.normal(size=(6, 5)), key=lambda target: -target @ theta))
    setting, normals = {
        "top-k": ({"k": 2}, (targets[:2, None] - targets[2:]).reshape(-1, 5)),
        "threshold": ({"threshold": 0}, targets),
    }[task]
    game = linear_bandit(arms, theta, task=task, targets=targets, variances=variances, **setting)
    p0, mu0 = np.r_[1 - 69e-9, np.full(69, 1e-9)], np.eye(len(normals))[-1]
    run = iterate(game, 500, 10, rule, p0=p0, mu0=mu0, checkpoints=3)
    compute_scores = create_linear_scorer(arms / np.sqrt(variances)[:, None], theta, normals)
    expected = run_reference_loop(compute_scores, game, 500, rule, 10, one=1.0, start=(p0, mu0))
    assert_allclose(stack_rows(run), expected[run.n - 10], rtol=1e-11)


@pytest.mark.parametrize("rule", RULES)
def test_a_huge_penalty_makes_no_ties_among_the_other_payoffs(rule):
    payoff = np.array([[10**12, 3, 0], [10**12, 0, 2]])
    run = iterate(matrix_game(payoff), 300, rule=rule, mu0=[0, 0.5, 0.5], checkpoints=3)
    start = np.array([1, 1]) / Fraction(2), np.array([0, 1, 1]) / Fraction(2)
    compute_scores = lambda p, mu: (p @ payoff, payoff @ mu)  # noqa: E731
    expected = run_reference_loop(compute_scores, run.game, 300, rule, start=start)
    assert_allclose(stack_rows(run), expected[run.n - run.n0], rtol=1e-14)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    "settings",
    [
        {"variances": [1e-2, 1, 3, 1e2, 2, 1]},
        {"model": "bernoulli", "task": "top-k", "k": 2},
        {"model": "exponential", "task": "threshold", "threshold": 0.45},
    ],
)
def test_updating_only_the_scenarios_of_the_pulled_arm_changes_no_step(settings, rule):
    game = bandit([0.3, 0.9, 0.52, 0.1, 0.71, 0.4], **settings)
    run = iterate(game, 1000, rule=rule, checkpoints=3)
    evaluate_fully = lambda p, mu: (game.D(p), game.gradient(p, mu))  # noqa: E731
    expected = run_reference_loop(evaluate_fully, game, 1000, rule, one=1.0)
    assert_allclose(stack_rows(run), expected[run.n - run.n0], rtol=1e-11)


def test_a_step_is_still_a_best_response_after_a_hundred_million_updates():
    run = iterate(THREE_ARM, 10**8, checkpoints=2)
    counts = run.create_driver().record_counts(run.n[-1] + np.arange(300))
    start = np.array([Fraction(1)] * 3 + [Fraction(3, 2)] * 2)
    for before, after in pairwise(counts):
        D, g = compute_three_arm_scores(*np.split(start + before.astype(int), [3]))
        # Every third step has two scores 6e-15 apart, which is a tie; the others differ by 3e-8.
        first_best = (g >= g.max() * (1 - Fraction(1, 10**13))).argmax()
        assert_array_equal(np.flatnonzero(after - before), [first_best, 3 + D.argmin()])
    assert_allclose(run.p[-1], [0, 2 / 3, 1 / 3], atol=1e-6)


def test_ctrl_c_stops_a_run_that_would_take_hours():
    iterate(THREE_ARM, 1)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, _thread.interrupt_main).start()
        iterate(THREE_ARM, 10**12, n0=10**12, checkpoints=2)


def test_vanilla_frank_wolfe_stalls_where_self_play_does_not():
    game = bandit([1] + [0] * 9)
    assert iterate(game, 10**5, rule="vanilla").min_D[-1] == pytest.approx(0.025, rel=1e-3)
    assert iterate(game, 10**5).min_D[-1] == pytest.approx(0.03125, rel=1e-3)


@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_the_scale_of_theta_changes_no_step(factor):
    scaled = linear_bandit(THREE_ARM.arms, factor * THREE_ARM.theta)
    assert_array_equal(iterate(scaled, 10**4).p, iterate(THREE_ARM, 10**4).p)


def test_a_seed_breaks_ties_uniformly_and_repeatably():
    game = linear_bandit([[1, 0], [0, 1], [0, 1]], [1, 0])
    assert iterate(game, 9997).p[-1, 2] == pytest.approx(1e-4)
    seeded = iterate(game, 9997, seed=0).p
    assert_allclose(seeded[-1], [0.5, 0.25, 0.25], atol=0.02)
    assert_array_equal(seeded, iterate(game, 9997, seed=0).p)
    assert (seeded != iterate(game, 9997, seed=1).p).any()


@pytest.mark.parametrize(("n0", "steps"), [(1, 0), (1, 1), (3, 399), (3, 450), (10**9, 1000)])
def test_checkpoints_run_from_the_start_to_the_last_step_in_harmonic_time(n0, steps):
    run = iterate(THREE_ARM, steps, n0)
    assert (run.n[0], run.n[-1], len(run.n)) == (n0, n0 + steps, min(steps + 1, 400))
    assert (np.diff(run.n) > 0).all()
    harmonic_times = np.r_[0, np.cumsum(1 / np.arange(n0 + 1, n0 + steps + 1))]
    assert_allclose(run.t, harmonic_times[run.n - n0], rtol=1e-13)


@pytest.mark.parametrize("n0", [1, 3, 1000])
def test_the_interpolated_path_joins_every_iterate_not_only_the_checkpoints(n0):
    run = iterate(THREE_ARM, 300, n0, checkpoints=3)
    exact = run_reference_loop(compute_three_arm_scores, THREE_ARM, 300, n0=n0)
    harmonic_times = np.r_[0, np.cumsum(1 / np.arange(n0 + 1, n0 + 301))]
    times = np.r_[np.random.default_rng(0).uniform(0, run.t[-1], 2000), run.t]
    expected = np.column_stack([np.interp(times, harmonic_times, column) for column in exact.T])
    assert_allclose(np.hstack(run(times)), expected, atol=1e-13)
    assert_allclose(run(0)[0], [1 / 3] * 3)
    with pytest.raises(ProblemError, match="covers t from 0"):
        run(99)


def test_the_loop_can_resume_before_any_arm_was_screened():
    rng = np.random.default_rng(0)
    game = linear_bandit(rng.normal(size=(30, 6)), rng.normal(size=6))
    run = iterate(game, 10**4, n0=1)
    driver, counts = run.create_driver(), np.rint(run.compute_counts())
    for k in (-2, 0):
        driver.resume_from(run.n[k], counts[k])
        assert_array_equal(driver.record_counts(run.n[[k + 1]])[0], counts[k + 1])


def measure_peak_bytes(game, steps):
    iterate(game, 1)
    tracemalloc.start()
    iterate(game, steps)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_memory_does_not_grow_with_the_steps():
    assert measure_peak_bytes(THREE_ARM, 10**6) < 1.1 * measure_peak_bytes(THREE_ARM, 10**3)


def test_many_arms_need_no_dense_jacobian():
    rng = np.random.default_rng(0)
    game = linear_bandit(rng.normal(size=(100_000, 3)), [1, 0, 0])
    assert measure_peak_bytes(game, 20) < 150e6
    run = iterate(game, 20, checkpoints=2)
    assert run.V[-1] < run.V[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"steps": -1}, "steps must be at least 0"),
        ({"steps": 2.5}, "whole number"),
        ({"steps": 1e30}, "steps must be at most"),
        ({"n0": 0}, "n0 must be at least 1"),
        ({"rule": "alternate"}, "did you mean 'alternating'"),
        ({"p0": [0, 0.5, 0.5]}, "boundary"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"checkpoints": 1}, "checkpoints must be at least 2"),
    ],
)
def test_bad_input_is_rejected(arguments, message):
    with pytest.raises(ProblemError, match=message):
        iterate(THREE_ARM, **{"steps": 10} | arguments)
