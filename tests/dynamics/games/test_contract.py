"""A model defined outside the packages, by the contract of `Game`, works with every algorithm.

The model has D(p, x) = log(1 + aₓpₓ). With s = 1/Σ(1/aₓ), its equilibrium is pₓ = μₓ = s/aₓ, and
F* = log(1 + s).
"""

import math
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

import fwsp
from dynamics._jit import Struct, compiled
from dynamics.arrays import EPSILON, Indices, Matrix, Vector
from dynamics.games.building import finalize_game
from dynamics.games.game import NON_INHERITED_MEMBERS, Justifications
from dynamics.games.oracle import Operations
from dynamics.models.linear.game import LinearGame
from dynamics.models.registry import MODEL_REGISTRY, BuilderRule


class LogState(Struct):
    gains: Vector
    slopes: Vector
    mu: Vector


@compiled
def evaluate_scores(state: LogState, p: Vector, mu: Vector, D: Vector, g: Vector) -> float:
    for x in range(len(p)):
        state.slopes[x], state.mu[x] = state.gains[x] / (1 + state.gains[x] * p[x]), mu[x]
        D[x], g[x] = math.log1p(state.gains[x] * p[x]), mu[x] * state.slopes[x]
    return 4 * EPSILON


@compiled
def compute_jvp(state: LogState, dp: Vector, dmu: Vector, dD: Vector, dg: Vector) -> None:
    for x in range(len(dp)):
        dD[x] = state.slopes[x] * dp[x]
        dg[x] = state.slopes[x] * (dmu[x] - state.mu[x] * dD[x])


@compiled
def compute_blocks(
    state: LogState, arms: Indices, scenarios: Indices, H: Matrix, J: Matrix
) -> None:
    for a, arm in enumerate(arms):
        for c in range(len(arms)):
            H[c, a] = -state.mu[arm] * state.slopes[arm] ** 2 if c == a else 0.0
        for s in range(len(scenarios)):
            J[s, a] = state.slopes[arm] if scenarios[s] == arm else 0.0


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LogGame(fwsp.Game):
    operations = Operations(evaluate_scores, compute_jvp, compute_blocks)
    justifications = Justifications(
        concavity="The logarithm is concave.", smoothness="1 + ap is positive."
    )

    gains: np.ndarray

    def create_state(self):
        return LogState(gains=self.gains, slopes=np.empty(self.n_arms), mu=np.empty(self.n_arms))


def build_log_game(gains, p0=None, mu0=None):
    gains = np.array(gains, dtype=float)
    problem = {"model": "log", "gains": gains}
    game = LogGame(problem=problem, n_arms=len(gains), n_scenarios=len(gains), gains=gains)
    return finalize_game(game, p0, mu0)


OPTIMUM, VALUE = [4 / 7, 2 / 7, 1 / 7], math.log(11 / 7)


@pytest.fixture(autouse=True)
def registry():
    original = dict(MODEL_REGISTRY)
    fwsp.register_model("log", build_log_game)
    yield MODEL_REGISTRY
    MODEL_REGISTRY.clear()
    MODEL_REGISTRY.update(original)


@pytest.fixture
def game():
    return build_log_game([1, 2, 4])


def test_solve_matches_the_closed_form(game):
    solution = fwsp.solve(game)
    assert solution.value == pytest.approx(VALUE, rel=1e-11)
    assert solution.p == pytest.approx(OPTIMUM, abs=1e-9)
    assert solution.mu == pytest.approx(OPTIMUM, abs=1e-9)


def test_integrate_matches_the_closed_form(game):
    """Until the first switch, p moves towards arm 3 and μ towards scenario 1, at rate 1."""
    path, decay = fwsp.integrate(game, until=0.05), math.exp(-0.05)
    assert path.p[-1] == pytest.approx(decay / 3 + (1 - decay) * np.eye(3)[2], abs=1e-9)
    assert path.mu[-1] == pytest.approx(decay / 3 + (1 - decay) * np.eye(3)[0], abs=1e-9)
    assert fwsp.integrate(game, until=15).p[-1] == pytest.approx(OPTIMUM, abs=1e-5)


def test_iterate_converges_to_the_closed_form(game):
    assert fwsp.iterate(game, 100_000).p[-1] == pytest.approx(OPTIMUM, abs=1e-3)


def test_check_reports_the_declared_hypotheses_and_refutes_nothing(game):
    verdicts = {check.name: check.verdict for check in fwsp.check(game, budget=0.01).checks}
    assert verdicts["concavity"] == verdicts["smoothness"] == "proved"
    assert "refuted" not in verdicts.values()


def test_learn_rejects_a_game_without_a_bandit_model(game):
    with pytest.raises(fwsp.ProblemError, match="bandit"):
        fwsp.learn(game)


def test_saved_result_rebuilds_the_game_only_if_registered(game, tmp_path, registry):
    file = fwsp.save(fwsp.solve(game), tmp_path / "result.fwsp")
    restored = fwsp.load_result(file).game
    assert isinstance(restored, LogGame)
    assert restored.D(OPTIMUM) == pytest.approx([VALUE] * 3, rel=1e-14)
    del registry["log"]
    with pytest.raises(fwsp.ProblemError, match="Unknown model 'log'"):
        fwsp.load_result(file)


def test_problem_file_builds_the_game_with_parameters(tmp_path):
    file = tmp_path / "log.toml"
    file.write_text(
        'Model = "LOG"\nGains = [1, "a", "a^2"]\n[parameters]\na = 3\n[start]\np = [0.5, 0.3, 0.2]'
    )
    game = fwsp.build(fwsp.load(file).problem, {"a": 2})
    assert game.D(OPTIMUM) == pytest.approx([VALUE] * 3, rel=1e-14)
    assert game.p0 == pytest.approx([0.5, 0.3, 0.2])


@pytest.mark.parametrize(
    "keys, cause",
    [
        ({}, "needs the key 'gains'"),
        ({"gain": [1]}, "did you mean 'gains'"),
        ({"gains": [1], "theta": [1]}, "does not take the key 'theta'; its keys are gains"),
    ],
)
def test_invalid_keys_are_named(keys, cause):
    with pytest.raises(fwsp.ProblemError, match=cause):
        fwsp.build({"model": "log", **keys})


def test_build_records_the_problem_if_the_builder_does_not():
    def build_game(task, p0=None, mu0=None):
        return LogGame(n_arms=len(task), n_scenarios=len(task), gains=np.ones(len(task)))

    fwsp.register_model("letters", build_game)
    assert fwsp.build(fwsp.build({"model": "letters", "task": "abc"}).problem).n_arms == 3


@pytest.mark.parametrize(
    "name, builder, cause",
    [
        ("Gaussian", build_log_game, "built-in"),
        ("pareto", build_log_game, "built-in"),
        ("", build_log_game, "non-empty"),
        ("other", lambda gains: None, "p0 and mu0"),
        ("other", lambda p0, mu0, **keys: None, "passed by name"),
        ("other", "build_log_game", "must be a function"),
    ],
)
def test_invalid_registration_is_rejected(name, builder, cause):
    with pytest.raises(fwsp.ProblemError, match=cause):
        fwsp.register_model(name, builder)


def test_a_rule_with_a_condition_takes_precedence(registry):
    def build_game(means, control, p0=None, mu0=None):
        return build_log_game(means, p0, mu0)

    registry["other"] = [BuilderRule(build_game, ["poisson"], condition=lambda p: "control" in p)]
    assert isinstance(fwsp.build({"model": "poisson", "means": [1, 2], "Control": 1}), LogGame)
    assert fwsp.build({"model": "poisson", "means": [1, 2]}).model_name == "unstructured"


def test_a_subclass_does_not_inherit_model_specific_members():
    class Subclass(LinearGame):
        pass

    for name in NON_INHERITED_MEMBERS:
        assert getattr(Subclass, name) is getattr(fwsp.Game, name)
    assert LinearGame.justifications.concavity
    assert not Subclass.justifications.concavity


def test_solving_a_bandit_does_not_import_sympy():
    code = (
        "import sys, fwsp; fwsp.solve(fwsp.build({'model': 'gaussian', 'means': [1, 0]}));"
        "sys.exit('sympy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
