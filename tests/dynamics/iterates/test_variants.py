"""Step sizes, logit replies and custom rules, against plain NumPy loops and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import erf, softmax

from dynamics import (
    ProblemError,
    bandit,
    compare,
    integrate,
    iterate,
    linear_bandit,
    load_result,
    matrix_game,
    save,
)
from dynamics.iterates import RULES, residual
from dynamics.iterates.step_sizes import MAX_BATCH_SIZE

RNG = np.random.default_rng(1)
GAUSSIAN = bandit([1, 0.8, 0.5])
GAMES = {
    "bernoulli": bandit([0.3, 0.9, 0.52, 0.1, 0.71], model="bernoulli"),
    "top-k": bandit(RNG.normal(size=24), task="top-k", k=6),
    "linear": linear_bandit(RNG.normal(size=(40, 4)), RNG.normal(size=4)),
    "matrix": matrix_game(RNG.normal(size=(5, 7))),
    "pareto": bandit(RNG.normal(size=(6, 2)), task="pareto"),
}
STEP_SIZES = {
    "2/(n + 2)": lambda n: 2 / (n + 2),
    "0.3 * n^-0.6": lambda n: 0.3 * n**-0.6,
    "min(0.02, 1/(n*log(n + 1)))": lambda n: min(0.02, 1 / (n * np.log(n + 1))),
    "erf(abs(n - 90.5)/9) * exp(-n/99)/9": lambda n: erf(abs(n - 90.5) / 9) * np.exp(-n / 99) / 9,
    0.01: lambda n: 0.01,
}
PAIRS = [(size, size) for size in STEP_SIZES] + [(0.01, "2/(n + 2)")]


def compute_reply(scores, temperature):
    if temperature:
        return softmax(scores / temperature)
    return 1.0 * (np.arange(len(scores)) == scores.argmax())


def run_reference_loop(game, steps, pair, rule="simultaneous", temperature=0):
    (p, mu), t = game.start(), 0.0
    rows = [np.r_[t, p, mu]]
    for n in range(game.n_arms, game.n_arms + steps):
        a, b = (STEP_SIZES[size](n) for size in pair)
        nu = compute_reply(-game.D(p), temperature)
        next_mu = mu + b * (nu - mu)
        observed_mu = {"simultaneous": mu, "alternating": next_mu, "vanilla": nu}[rule]
        q = compute_reply(game.gradient(p, observed_mu), temperature)
        p, mu, t = p + a * (q - p), next_mu, t + a
        rows.append(np.r_[t, p, mu])
    return np.array(rows)


def stack_rows(run):
    return np.column_stack([run.t, run.p, run.mu])


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", GAMES)
def test_step_sizes_match_a_numpy_loop(name, rule):
    for pair in PAIRS:
        run = iterate(GAMES[name], 300, rule=rule, step_size=pair, checkpoints=3)
        expected = run_reference_loop(run.game, 300, pair, rule)[run.n - run.n0]
        assert_allclose(stack_rows(run), expected, rtol=1e-11)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", GAMES)
def test_logit_replies_match_a_numpy_loop(name, rule):
    run = iterate(GAMES[name], 100, rule=rule, step_size=PAIRS[-1], temperature=0.2)
    expected = run_reference_loop(run.game, 100, PAIRS[-1], rule, 0.2)
    assert_allclose(stack_rows(run), expected, rtol=1e-10)


def test_a_tiny_temperature_does_not_overflow():
    game = GAMES["matrix"]
    assert_allclose(iterate(game, 200, temperature=1e-310).p, iterate(game, 200).p, rtol=1e-12)


def test_a_step_of_size_one_ends_at_the_reply():
    run = iterate(matrix_game([[3, 2], [1, 0]]), 5, step_size=1)
    assert_array_equal(stack_rows(run)[1:], [[t, 1, 0, 0, 1] for t in range(1, 6)])


def test_the_default_step_size_in_other_words_keeps_exact_counts():
    run = iterate(GAUSSIAN, 1000, step_size="(1+n)^-1")
    assert_array_equal(run.compute_counts(), iterate(GAUSSIAN, 1000).compute_counts())


def test_the_clock_of_a_long_run_is_the_sum_of_the_step_sizes():
    run = iterate(GAUSSIAN, 10**6, step_size=0.001)
    assert_allclose(run.t, 0.001 * (run.n - run.n0), rtol=1e-15)


@pytest.mark.parametrize("temperature", [0, 0.05])
def test_the_interpolated_path_joins_every_iterate(temperature):
    settings = {"step_size": ("2/(n + 2)", "3/(n + 3)"), "temperature": temperature}
    steps = MAX_BATCH_SIZE + 500
    run = iterate(GAMES["matrix"], steps, checkpoints=2, **settings)
    full = iterate(run.game, steps, checkpoints=steps + 1, **settings)
    times = np.r_[np.random.default_rng(0).uniform(0, run.t[-1], 500), run.t, full.t[-2]]
    expected = np.column_stack([np.interp(times, full.t, row) for row in stack_rows(full).T[1:]])
    assert_allclose(np.hstack(run(times)), expected, atol=1e-12)


@pytest.mark.parametrize(
    "reply", [np.argmax, lambda scores: compute_reply(scores, 0).tolist()], ids=["index", "vector"]
)
def test_a_custom_rule_of_best_responses_is_the_built_in_rule(reply):
    states = []

    def select_replies(state):
        states.append(state)
        return reply(state.g), reply(-state.D)

    run = iterate(GAMES["bernoulli"], 200, rule=select_replies, step_size=PAIRS[-1])
    expected = run_reference_loop(run.game, 200, PAIRS[-1])
    assert_allclose(stack_rows(run), expected, rtol=1e-12)
    assert_allclose([np.r_[s.t, s.p, s.mu] for s in states], expected[:-1], rtol=1e-12)
    assert [state.n for state in states] == list(range(5, 205))
    assert_allclose(run(0.015)[0], run.p[1:3].mean(axis=0))


@pytest.mark.parametrize("temperature", [0, 0.02])
@pytest.mark.parametrize("mu_step", ["{h}", "3*{h}", "{h}*(1 + n*{h})"])
def test_the_distance_from_the_matching_flow_shrinks_with_the_step_size(mu_step, temperature):
    for h in (2e-3, 2e-4):
        settings = {"step_size": (h, mu_step.format(h=h)), "temperature": temperature}
        run = iterate(GAUSSIAN, round(1 / h), checkpoints=60, **settings)
        assert compare(run).distance.max() < 10 * h
    if mu_step != "{h}" or temperature:
        assert compare(run, integrate(GAUSSIAN, 1)).distance.max() > 50 * h


@pytest.mark.parametrize(
    "settings", [{"step_size": (0.01, "1/n"), "temperature": 0.1}, {"rule": lambda state: (0, 1)}]
)
def test_a_saved_variant_keeps_its_settings_and_its_clock(settings, tmp_path):
    run = iterate(GAUSSIAN, 1000, **settings)
    loaded = load_result(save(run, tmp_path / "run.fwsp"))
    assert repr(loaded) == repr(run)
    assert_array_equal(stack_rows(loaded), stack_rows(run))
    assert_array_equal(loaded(1.234)[0], run(1.234)[0])
    with pytest.raises(ProblemError, match="needs a run of update"):
        residual(loaded)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"step_size": "n/5"}, "is 1.2 at n = 6"),
        ({"step_size": 0}, "above 0"),
        ({"step_size": "sqrt(4 - n)/2"}, "is 0 at n = 4"),
        ({"step_size": "log(-n)"}, "step_size"),
        ({"step_size": "1/k"}, "Unknown name 'k'"),
        ({"step_size": "__import__('os')"}, "Unknown function"),
        ({"step_size": (0.1, 0.1, 0.1)}, "or a pair"),
        ({"step_size": lambda n: 1 / n}, "an expression in n"),
        ({"temperature": -1}, "temperature must be at least 0"),
        ({"rule": lambda state: (0, 0), "temperature": 1}, "omit temperature"),
        ({"rule": lambda state: None}, r"must return the pair \(q, nu\)"),
        ({"rule": lambda state: (3, 0)}, "q must be at most 2"),
        ({"rule": lambda state: (state.p, 2 * state.mu)}, "nu is off the simplex"),
    ],
)
def test_bad_input_is_rejected(arguments, message):
    with pytest.raises(ProblemError, match=message):
        iterate(GAUSSIAN, 10, **arguments)
