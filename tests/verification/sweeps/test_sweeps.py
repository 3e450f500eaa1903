import numpy as np
import pytest

from dynamics import ProblemError, load
from dynamics.problems import build
from verification import sweep
from verification.sweeps import running

TWO_ARMS = {
    "model": "gaussian",
    "means": ["gap", 0],
    "variances": ["s^2", 1],
    "parameters": {"gap": 1, "s": 1},
}


def test_the_third_arm_replaces_the_first_once_it_is_longer():
    c = np.array([0.25, 0.75, 1.5, 2, 4])
    result = sweep(load("three-arm-c"), {"c": c}, checks=False)
    longest = np.maximum(c, 1)
    assert result.value == pytest.approx((longest / (1 + longest)) ** 2 / 2, rel=1e-11)
    assert result.p[:, 1] == pytest.approx(longest / (1 + longest), rel=1e-6)
    assert result.support_changes == [({"c": 0.75}, {"c": 1.5}, [2], [0])]
    assert result.verdict is None
    assert "arm 3 enters, arm 1 leaves" in result.summary()


def test_a_long_table_is_subsampled_over_its_whole_range():
    title, _, *rows, _ = repr(sweep(build(TWO_ARMS), {"gap": range(1, 102)}, checks=False)).split(
        "\n"
    )
    assert "one in 3 is shown" in title
    assert [int(row.split()[0]) for row in rows] == list(range(1, 102, 3))


def test_two_parameters_give_the_same_grid_on_any_number_of_workers():
    vary = {"gap": [0.5, 0, 2], "s": [1, 3]}
    serial, parallel = (sweep(build(TWO_ARMS), vary, workers=n, checks=False) for n in (1, 2))
    gap, s = np.meshgrid(*vary.values(), indexing="ij")
    exact = np.where(gap == 0, np.nan, gap**2 / (2 * (s + 1) ** 2))
    np.testing.assert_allclose(serial.value, exact, rtol=1e-11)
    np.testing.assert_array_equal(parallel.p, serial.p)
    assert serial.p.shape == (3, 2, 2)
    assert (serial.errors != "").tolist() == (gap == 0).tolist()
    assert serial.support_changes == []


def test_a_change_of_support_is_detected_across_an_undefined_point():
    game = build({"model": "matrix", "payoff": [["1/c"], [0]], "parameters": {"c": 1}})
    result = sweep(game, {"c": [-1, 0, 1]}, checks=False)
    assert result.support_changes == [({"c": -1}, {"c": 1}, [0], [1])]


def test_verdicts_follow_the_parameter():
    scenarios = ["p1 + a*p1^2", "p2"]
    game = build({"model": "formula", "n_arms": 2, "scenarios": scenarios, "parameters": {"a": 0}})
    result = sweep(game, {"a": [-0.25, 1]}, workers=1)
    assert result.verdicts.tolist() == ["holds", "refuted"]
    assert result.verdict == "refuted"
    assert result.conditional.tolist() == [False, True]
    assert sweep(game, {"a": [-0.25]}, checks=False).conditional.tolist() == [False]
    assert result.reasons[0] == "" and result.reasons[1].startswith("concavity")
    assert "Verdicts: holds at 1, refuted at 1." in result.summary()


def test_a_value_is_not_called_optimal_where_concavity_is_unproved():
    # The bump is convex on its flanks, but too narrow for a search to find.
    scenarios = ["p1 + a*exp(-10^12*(p1 - 0.1234)^2)", "p2"]
    game = build({"model": "formula", "n_arms": 2, "scenarios": scenarios, "parameters": {"a": 0}})
    result = sweep(game, {"a": [0, 0.01]}, checks=False)
    assert result.conditional.tolist() == [False, True]
    assert "best found" in result.summary() and "*" not in result.summary()


def assert_equal_sweeps(actual, expected):
    for name in running.Sweep.exported:
        np.testing.assert_equal(getattr(actual, name), getattr(expected, name))
    assert actual.summary() == expected.summary()


def test_an_interrupted_sweep_resumes_with_the_same_result(tmp_path, monkeypatch):
    vary, evaluate, started = {"gap": [0.1, 0, 2], "s": [1, 3]}, running._evaluate_point, []
    expected = sweep(build(TWO_ARMS), vary, checks=False)

    def interrupt_once(problem, parameters, *arguments):
        started.append(tuple(parameters.values()))
        if len(started) == 5:
            raise KeyboardInterrupt
        return evaluate(problem, parameters, *arguments)

    monkeypatch.setattr(running, "_evaluate_point", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        sweep(build(TWO_ARMS), vary, workers=1, checks=False, out=tmp_path)
    resumed = sweep(build(TWO_ARMS), vary, workers=1, checks=False, out=tmp_path)
    assert_equal_sweeps(resumed, expected)
    assert started[5:] == [(2, 1), (2, 3)]
    sweep(build(TWO_ARMS), vary | {"gap": [2, 5, 5]}, workers=1, checks=False, out=tmp_path)
    assert started[7:] == [(5, 1), (5, 3)]


@pytest.mark.parametrize(
    "change",
    [
        {"game": build(TWO_ARMS, {"s": 2})},
        {"game": build(TWO_ARMS | {"variances": ["s^2", 4]})},
        {"vary": {"s": [2]}},
        {"checks": True},
        {"seed": 1},
    ],
)
def test_stored_points_are_not_reused_by_another_sweep(tmp_path, change):
    request = {"game": build(TWO_ARMS), "vary": {"gap": [2]}, "checks": False}
    sweep(**request, out=tmp_path)
    assert_equal_sweeps(sweep(**request | change, out=tmp_path), sweep(**request | change))
    assert len(list(tmp_path.glob("points/*/*.entry"))) == 2


@pytest.mark.parametrize("pinned, answers, gap", [({}, [1, 2], 0.6), ({"answer": 1}, [1, 1], 0.4)])
def test_the_epsilon_best_answer_is_chosen_at_each_point_unless_pinned(pinned, answers, gap):
    problem = {"model": "gaussian", "means": [0, "c"], "task": "epsilon-best-arm", "epsilon": 0.5}
    game = build(problem | pinned | {"parameters": {"c": -0.1}})
    result = sweep(game, {"c": [-0.1, 0.1]}, checks=False)
    assert result.answers.tolist() == answers
    assert result.value == pytest.approx(np.array([0.6, gap]) ** 2 / 8, rel=1e-10)
    assert [int(row.split()[3]) for row in result.summary().splitlines()[2:4]] == answers


@pytest.mark.parametrize(
    "vary, cause",
    [
        ({}, "one or two"),
        ({"gaps": [1]}, "did you mean 'gap'"),
        ({"gap": [1], "GAP": [2]}, "twice"),
        ({"gap": []}, "empty"),
        ({"gap": [1, np.nan]}, "nan at entry 2"),
        ({"gap": range(1000), "s": range(1000)}, "1,000,000 points"),
        ({"gap": [0]}, "No point of the grid"),
    ],
)
def test_an_invalid_grid_is_rejected(vary, cause):
    with pytest.raises(ProblemError, match=cause):
        sweep(build(TWO_ARMS), vary)
