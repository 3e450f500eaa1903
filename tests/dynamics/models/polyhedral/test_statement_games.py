"""Games from statements, against closed forms, the built-in tasks and direct minimisation."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit, rel_entr

import fwsp

GAUSSIAN = {"model": "gaussian", "means": [1, 0.5, 0]}
LINEAR = {"model": "linear", "arms": [[1, 0], [0, 1], [0.9, 0.4]], "theta": [2, 0.1]}
LOGISTIC = LINEAR | {"model": "logistic"}
EPSILON_TASK = {"task": "epsilon-best-arm", "epsilon": 0.1}


def compute_time(problem, **parameters):
    return fwsp.solve(fwsp.build(problem, parameters)).T_star


@pytest.mark.parametrize(
    "name, expected",
    [
        ("lipschitz", 111.653),
        ("unimodal", 323.3107),
        ("game-tree", 259.9382),
        ("best-feasible-arm", 108.9194),
        ("logistic-best-arm", 59.51321),
        ("sampling-costs", 448.9342),
        ("bernoulli-epsilon", 562.9633),
        ("any-below", sum(2 / mean**2 for mean in (0.5, 0.8, 1, 1.5))),
        ("monotone", sum(1 / rel_entr([m, 1 - m], [0.3, 0.7]).sum() for m in (0.22, 0.4))),
        ("linear-non-unique", 8),
        ("linear-bilinear", 2.5),
    ],
)
def test_an_example_has_its_reference_time(name, expected):
    # In "monotone" a farther dose drags the nearer one with it, so only two doses are sampled.
    assert fwsp.solve(fwsp.load(name)).T_star == pytest.approx(expected, rel=1e-6)


def test_the_two_linear_cases():
    assert fwsp.solve(fwsp.load("linear-non-unique")).unique is False
    assert abs(fwsp.load("linear-bilinear").hessian([0.2, 0.3, 0.5], [0.5, 0.5])).max() < 1e-12


@pytest.mark.parametrize(
    "problem",
    [
        GAUSSIAN | {"variances": [1, 2, 3]},
        GAUSSIAN | {"task": "beat-control", "control": 2},
        GAUSSIAN | EPSILON_TASK | {"means": [0.5, 0.5, 0.5], "variances": [2, 1.99, 0.01]},
        GAUSSIAN | {"task": "half-spaces", "normals": [[1, -1, 0], [1, 1, 1]], "offsets": [0, 1]},
        {"model": "gaussian", "task": "pareto", "means": [[1, 0.2], [0.6, 0.7], [0.3, 0.3]]},
        {"model": "bernoulli", "means": [1, 0.5, 0], "task": "top-k", "k": 2},
        {"model": "poisson", "means": [3, 0, 1], "task": "threshold", "threshold": 2},
        {"model": "exponential", "means": [3, 2, 1]},
        {"model": "exponential", "means": [3, 2, 1], "task": "threshold", "threshold": 1.5},
        LINEAR | {"targets": [[1, 1], [0.5, -1], [0, 2]], "variances": 2},
    ],
)
def test_a_vacuous_structure_leaves_a_task_unchanged(problem):
    assert compute_time(problem | {"structure": ["0 < 1"]}) == pytest.approx(compute_time(problem))


def test_gaussian_costs_multiply_the_variances():
    expected = compute_time(GAUSSIAN | {"variances": [1, 4, 0.25]})
    game = fwsp.bandit([1, 0.5, 0], answers=["argmax(m)"], costs=[1, 4, 0.25])
    assert fwsp.solve(game).T_star == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("model", ["bernoulli", "poisson", "exponential"])
def test_epsilon_best_arm_matches_a_scalar_minimisation(model):
    def compute_divergence(m, u):
        if model == "exponential":
            return m / u - 1 - np.log(m / u)
        return rel_entr(m, u) + (rel_entr(1 - m, 1 - u) if model == "bernoulli" else u - m)

    game = fwsp.bandit([0.8, 0.05], model, **EPSILON_TASK)
    for p in (0.02, 0.5, 0.97):
        expected = minimize_scalar(
            lambda u, p=p: (
                p * compute_divergence(0.8, u) + (1 - p) * compute_divergence(0.05, u + 0.1)
            ),
            bounds=(0, 0.9),
            options={"xatol": 1e-12},
        ).fun
        assert game.D([p, 1 - p])[0] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    "keys", [{"task": "threshold", "threshold": 0.3}, {"task": "top-k", "k": 2}]
)
def test_a_logistic_bandit_with_unit_arms_is_a_bernoulli_bandit(keys):
    means = np.array([0.6, 0.2, 0.45, 0.1])
    game = fwsp.linear_bandit(np.eye(4), logit(means), model="logistic", **keys)
    expected = fwsp.bandit(expit(logit(means)), "bernoulli", **keys)
    assert game.scenario_labels == expected.scenario_labels
    assert game.D([0.1, 0.2, 0.3, 0.4]) == pytest.approx(expected.D([0.1, 0.2, 0.3, 0.4]), rel=1e-9)


def test_the_correct_answer_with_the_least_time_is_certified():
    problem = GAUSSIAN | {"answers": ["m2 > 0", "m3 >= 0", "m1 > c", "m3 > 1"]}
    problem |= {"parameters": {"c": 0}, "answer_labels": list("abcd")}
    assert fwsp.build(problem).answer == (3, "c", 2, False)
    assert compute_time(problem) == pytest.approx(2)
    assert compute_time(problem, c=0.9) == pytest.approx(8)
    assert compute_time(problem | {"answer": 1}) == pytest.approx(8)


@pytest.mark.parametrize("name", ["subpopulations", "ranking", "logistic-threshold", "lipschitz"])
def test_a_saved_result_rebuilds_its_game(name, tmp_path):
    game = fwsp.load(name)
    fwsp.save(fwsp.solve(game), tmp_path / "result.fwsp")
    loaded = fwsp.load_result(tmp_path / "result.fwsp").game
    assert (loaded.scenario_labels, loaded.answer) == (game.scenario_labels, game.answer)
    assert loaded.D(game.p0).tolist() == game.D(game.p0).tolist()


def test_outputs_and_costs_are_read_from_tables(tmp_path):
    (tmp_path / "means.csv").write_text("drug,efficacy,toxicity\nA,1,0.3\nB,1.4,0.9\n")
    (tmp_path / "costs.csv").write_text("drug,cost\nA,1\nB,2\n")
    (tmp_path / "trial.toml").write_text(
        'model = "gaussian"\nmeans = "means.csv"\ncosts = "costs.csv"\n'
        'answers = ["best_feasible(m_1, m_2, 0.5)"]'
    )
    game = fwsp.load(tmp_path / "trial.toml")
    assert game.scenario_labels == ["A is infeasible", "B is feasible and beats A"]
    assert game.D([0.5, 0.5]) == pytest.approx([0.2**2 / 4, 0.4**2 / 8])


PAIRS = " or ".join(f"(m{i} > 0 and m{i + 1} > 0)" for i in range(1, 120, 2))


@pytest.mark.parametrize(
    "problem, message",
    [
        ({"answers": ["m1*m2 > 0"]}, "answers, entry 1: Not piecewise linear .* product"),
        ({"structure": ["m1 > 0", "1/m1 > 0"]}, "structure, entry 2: Not piecewise linear"),
        ({"answers": ["m1^2 > 0"]}, "Not piecewise linear"),
        ({"answers": ["log(m1) > 0"]}, "Not piecewise linear"),
        ({"answers": ["m4 > 0"]}, "Unknown name 'm4' .* m1 to m3"),
        ({"answers": ["m1 + m2"]}, "Expected a comparison"),
        ({"answers": ["m1/(1 - 1) > 0"]}, "Division by zero"),
        ({"answers": ["(" * 100 + "m1 > 0" + ")" * 100]}, "Nesting deeper"),
        ({"answers": [3]}, "list of statements"),
        ({"answers": []}, "answers is empty"),
        ({"answers": ["m1 > 0"], "task": "best-arm"}, "takes the place of a task"),
        ({"answers": ["m1 > 0"], "answer_labels": ["a", "b"]}, "2 answer_labels for 1 answer"),
        ({"answers": ["m1 > 0", "m1 < 0"], "answer": 2}, "answer = 2 cannot be certified"),
        ({"answers": ["m1 > 0"], "parameters": {"m1": 1}}, "name of a variable"),
        ({"structure": ["lipschitz(m, 0.4)"]}, "truth breaks structure, entry 1: .* by 0.1"),
        ({"structure": ["m1 < 1"]}, "truth breaks structure, .* strict"),
        ({"answers": ["m1 < 0", "m2 < 0"]}, "truth satisfies no entry of answers"),
        ({"answers": ["m3 >= 0"]}, "boundary of the answer"),
        ({"answers": ["m3 > 0", "m3 < 0"]}, "boundary"),
        ({"answers": ["ranking(m)"], "means": [1, 1, 0]}, "boundary of the answer"),
        ({"answers": ["m1 > m2"], "means": [0.1 + 0.2, 0.3]}, "boundary of the answer"),
        ({"answers": ["m1 > 0 or m1 < 1"]}, "No instance can contradict"),
        ({"structure": ["decreasing(m)"]}, "No instance that satisfies structure can contradict"),
        ({"answers": ["m2 > 0"], "model": "bernoulli"}, "No instance can contradict"),
        ({"answers": [PAIRS], "means": [1] * 120}, "limit of 10,000 polyhedra"),
        ({"answers": ["+".join(["abs(m1 - m2)"] * 20) + " > 0"]}, "limit of 20,000 linear pieces"),
        ({"answers": ["m1 > m2 + 0.5"], "model": "exponential", "means": [3, 2]}, "nonconvex"),
        (LOGISTIC | {"answers": ["m1 > m2 + 0.1"]}, "nonconvex"),
        (LOGISTIC | EPSILON_TASK, "nonconvex"),
        (LOGISTIC | {"variances": 1}, "takes no variances"),
        (LINEAR | {"arms": [[1, 0], [2, 0]], "answers": ["theta2 > 0"]}, "outside the span"),
        ({"costs": [1, 0, 1]}, "cost of arm 2 is 0"),
        ({"costs": [1, 1]}, "costs has 2 entries"),
    ],
)
def test_bad_input_gets_one_sentence(problem, message):
    with pytest.raises(fwsp.ProblemError, match=message) as error:
        fwsp.build(problem if "arms" in problem else GAUSSIAN | problem)
    assert str(error.value).endswith(".") and "\n" not in str(error.value)


@pytest.mark.parametrize("model", ["bernoulli", "poisson", "exponential"])
@pytest.mark.parametrize("costs", [[1, 1, 1, 1], [1, 50, 1, 1]])
def test_the_default_epsilon_good_arm_has_the_least_time(model, costs):
    problem = EPSILON_TASK | {"model": model, "means": [0.46, 0.5, 0.49, 0.2], "costs": costs}
    times = [compute_time(problem | {"answer": number}) for number in (1, 2, 3)]
    assert compute_time(problem) == pytest.approx(min(times), rel=1e-9)
