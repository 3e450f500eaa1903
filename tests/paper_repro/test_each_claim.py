"""Each claim holds, and stops holding when a fault is injected into its computation."""

from dataclasses import replace
from functools import cache
from importlib import import_module

import numpy as np
import pytest

import dynamics
from dynamics.equilibrium import duality_gap
from dynamics.storage import load_result, save
from fwsp.cli.json_encoding import encode_json
from paper_repro import alternatives, get_declared_claims, instances
from paper_repro.claims import ClaimSettings
from verification import check
from verification.exact import identity

CLAIMS = {
    name: claim
    for name, claim in get_declared_claims().items()
    if "learn" not in claim.evaluate.__module__
}


@pytest.fixture(autouse=True)
def fewer_example_games(monkeypatch):
    monkeypatch.setattr(instances, "EXAMPLE_NAMES", ("three-arm", "gaussian-3"))


@cache
def create_three_arm_variant(*features):
    return dynamics.linear_bandit([[1, 0], [0, 1], features], [1, 0])


def replace_third_arm(*features):
    return {"load_three_arm": lambda: create_three_arm_variant(*features)}


@cache
def create_matrix_game():
    return dynamics.matrix_game([[2, 3], [1, 2], [0, 1]])


def perturb_variances(settings):
    games = instances.create_random_linear_bandits(settings)
    return [replace(game, variances=1.01 * game.variances) for game in games]


def solve_inaccurately(game):
    solution = dynamics.solve(game)
    p = 0.99 * solution.p + 0.01 / game.n_arms
    return replace(solution, p=p, D=game.D(p), lower=game.D(p).min())


def force_rule(rule):
    return lambda game, steps, **options: dynamics.iterate(game, steps, **options | {"rule": rule})


def iterate_with_tiny_steps(game, steps, **options):
    return dynamics.iterate(game, steps, **options | {"n0": 10**12})


def integrate_at_half_speed(game, until):
    path = dynamics.integrate(game, until)
    return type("Slow", (type(path),), {"__call__": lambda _, t: path(t / 2)})(**vars(path))


def check_half_speed_flow(game, settings):
    path = dynamics.integrate(game, 6)
    p, mu = path(path.t / 2)
    return check(game, budget=0.1, path=replace(path, p=p, mu=mu))


def check_permuted_run(game, settings):
    run = dynamics.iterate(game, 10**4)
    return check(game, budget=0.1, run=replace(run, p=np.roll(run.p, 1, axis=1)))


FAULTS = {
    "scenarios": {"create_random_linear_bandits": perturb_variances},
    "means-in-the-formula": {
        "compute_payoff": lambda *point, true=alternatives.compute_payoff: 2 * true(*point)
    },
    "poster-saddle": {"solve": solve_inaccurately},
    "information-balance": {"solve": solve_inaccurately},
    "balance-fails": {"load_three_arm": lambda: instances.create_equal_gaps_bandit(2)},
    "concavity": {
        "load_example_games": lambda: {"convex": instances.load_example("formula-convex")}
    },
    "kink": {"create_equal_gaps_bandit": lambda _: instances.load_three_arm()},
    "boundary": {"create_equal_gaps_bandit": lambda _: create_matrix_game()},
    "strict-minimax": {"create_equal_gaps_bandit": lambda _: instances.load_three_arm()},
    "mixed-minimax": {"solve": solve_inaccurately},
    "vanilla-stalls": {"create_equal_gaps_bandit": lambda _: instances.load_three_arm()},
    "vanilla-on-three-arms": {"load_three_arm": lambda: instances.create_equal_gaps_bandit(9)},
    "greedy-steps": {"iterate": force_rule("vanilla")},
    "first-step": {"load_three_arm": lambda: dynamics.linear_bandit([[1], [2]], [1])},
    "order-of-moves": {"iterate": force_rule("alternating")},
    "certificates": {duality_gap.__name__: lambda *point: (duality_gap(*point)[0] / 100, None)},
    "nash-equilibrium": {"iterate": iterate_with_tiny_steps},
    "tie-breaking": {"iterate": force_rule("vanilla")},
    "three-arm-objective": replace_third_arm(-3, 0),
    "strict-order": replace_third_arm(-3, 0),
    "three-arm-gradient": replace_third_arm(-3, 0),
    "three-arm-optimum": replace_third_arm(-3, 0),
    "three-arm-tie": replace_third_arm(-3, 0),
    "footnote-2": replace_third_arm(-0.5, 0),
    "footnote-2-edge": {"load_three_arm": create_matrix_game},
    "three-arm-iterates": {"iterate": iterate_with_tiny_steps},
    "three-arm-path": {
        "integrate": lambda game, until: dynamics.integrate(create_three_arm_variant(-3, 0), until)
    },
    "inclusion": {"integrate": integrate_at_half_speed},
    "lyapunov-identity": {"create_general_payoff": lambda: identity.a * identity.b + identity.b**2},
    "theorem-1": {"_check_game": check_permuted_run},
    "theorem-2": {"_check_game": check_half_speed_flow},
    "theorem-3": {"_check_game": check_half_speed_flow},
    "tracking": {"_check_game": check_permuted_run},
    "scope-of-the-theorems": {"load_example": lambda _: instances.load_three_arm()},
}
LIMIT_CLAIMS = (
    *("vanilla-stalls", "vanilla-on-three-arms", "order-of-moves", "three-arm-iterates"),
    *("nash-equilibrium", "tie-breaking"),
)


@pytest.mark.parametrize("name", CLAIMS)
def test_the_claim_holds(name, tmp_path):
    outcome = CLAIMS[name](ClaimSettings())
    assert outcome.verdict in ("holds", "proved"), outcome.computed
    assert encode_json(load_result(save(outcome, tmp_path / "outcome.fwsp"))) == encode_json(
        outcome
    )


@pytest.mark.parametrize("name", CLAIMS)
def test_the_claim_can_fail(name, monkeypatch):
    for attribute, replacement in FAULTS[name].items():
        monkeypatch.setattr(import_module(CLAIMS[name].evaluate.__module__), attribute, replacement)
    assert CLAIMS[name](ClaimSettings()).verdict == (
        "inconclusive" if name in LIMIT_CLAIMS else "refuted"
    )


def test_first_step_requires_convergence(monkeypatch):
    monkeypatch.setattr("paper_repro.updates.iterate", iterate_with_tiny_steps)
    assert CLAIMS["first-step"](ClaimSettings()).verdict == "refuted"


@pytest.mark.parametrize("name", ["concavity", "certificates", "greedy-steps"])
def test_nan_payoffs_do_not_pass(name, monkeypatch):
    monkeypatch.setattr(instances, "EXAMPLE_NAMES", ("gaussian-3",))
    game_type = type(instances.load_example("gaussian-3"))
    solution = dynamics.solve(instances.load_example("gaussian-3"))
    monkeypatch.setattr("paper_repro.equilibrium.solve", lambda game: solution)
    monkeypatch.setattr(game_type, "D", lambda game, p: np.full(game.n_scenarios, np.nan))
    assert CLAIMS[name](ClaimSettings()).verdict == "refuted"
