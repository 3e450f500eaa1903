"""Data frames, HTML summaries and tab completion of games and results."""

import math
from dataclasses import replace

import numpy as np
import pytest
import sympy

import fwsp
from docs import make_reference
from dynamics.results import MAX_HTML_ROWS, format_html
from paper_repro import reproduce

MARKUP = "<b>&"
MARKUP_CHECK = fwsp.Check("concavity", "refuted", MARKUP)


def create_game():
    return replace(fwsp.bandit([1, 0], labels=[MARKUP, "second"]), name=MARKUP)


def create_study():
    return fwsp.learn(create_game(), "uniform", rounds=100, replications=3, at=[10])


def create_report():
    return fwsp.Report(create_game(), [MARKUP_CHECK, fwsp.Check("game-value", "holds", "")], [])


# Each factory, with the row count of its frame.
FACTORIES = {
    "solution": (lambda: fwsp.solve(create_game()), 2),
    "path": (lambda: fwsp.integrate(create_game(), at=[0, 1, 2]), 3),
    "run": (lambda: fwsp.iterate(create_game(), 1000, checkpoints=3), 3),
    "comparison": (lambda: fwsp.compare(fwsp.iterate(create_game(), 3, n0=100)), 4),
    "study": (create_study, 6),
    "table": (lambda: fwsp.comparison_table(create_study()), 1),
    "learners": (lambda: fwsp.compare_learners(create_game(), "uniform", None, 20, 3), 3),
    "check": (lambda: MARKUP_CHECK, 1),
    "report": (create_report, 2),
    "certificate": (lambda: fwsp.Certificate(create_game(), uncertified=[MARKUP]), 1),
    "derivation": (lambda: fwsp.derive(create_game(), time_limit=None), 4),
    "sweep": (lambda: fwsp.sweep(fwsp.load("three-arm-c"), {"c": [0.5, 3]}, checks=False), 2),
    "reproduction": (lambda: reproduce(["three-arm-optimum"]), 1),
}


def list_reference_members(owner):
    table = list(make_reference._generate_paragraphs("", owner))[-1]
    cells = [line.split("`")[1].partition("(")[0] for line in table.splitlines()[2:]]
    return {name for cell in cells for name in cell.split(", ")} - {"__call__"}


@pytest.mark.parametrize(("create_result", "row_count"), FACTORIES.values(), ids=FACTORIES)
def test_result_has_a_frame_escaped_html_and_the_members_of_the_reference(create_result, row_count):
    result = create_result()
    assert len(result.to_frame()) == row_count
    html = result._repr_html_()
    assert html.startswith("<div") and MARKUP not in html
    assert MARKUP not in repr(result) or "&lt;b&gt;&amp;" in html or "<math" in html
    assert set(dir(result)) == list_reference_members(type(result))
    assert not {"exported", "trajectory", "create_driver"} & set(dir(result))


def test_completion_on_a_game_has_its_data_and_no_hooks():
    game = create_game()
    assert set(dir(game)) == list_reference_members(fwsp.Game) | {"means", "variances"}
    assert {"D", "alternative", "problem", "n_arms", "scenario_labels"} <= set(dir(game))
    assert not [name for name in dir(game) if name.startswith(("create_", "remove_", "_"))]


@pytest.mark.parametrize("name", ["three-arm", "rock-paper-scissors", "ranking"])
def test_every_completion_is_an_attribute(name):
    game = fwsp.load(name)
    assert all(hasattr(game, member) for member in dir(game))


def test_path_frame_follows_the_closed_form():
    # Until the first switch, the flow moves towards arm 3, so p1 = exp(-t)/3.
    frame = fwsp.integrate(fwsp.load("three-arm"), at=[0.25, 0.5]).to_frame()
    assert list(frame) == ["t", "V", "dVdt", "p1", "p2", "p3", "mu1", "mu2"]
    np.testing.assert_allclose(frame["p1"], np.exp(-frame["t"]) / 3)


def test_study_frame_aligns_replications_and_rounds():
    frame = create_study().to_frame()
    expected = [[replication, t, t // 2] for replication in range(3) for t in (10, 100)]
    assert frame[["replication", "t", "pulls1"]].values.tolist() == expected


def test_sweep_frame_aligns_parameters_and_keeps_one_named_like_a_column():
    game = fwsp.build(
        {"model": "gaussian", "means": ["value", "b"], "parameters": {"value": 1, "b": 0}}
    )
    frame = fwsp.sweep(game, {"value": [1, 2, 4], "b": [0, 0.5]}, checks=False).to_frame()
    np.testing.assert_allclose(frame["value"], (frame["value (parameter)"] - frame["b"]) ** 2 / 8)


def test_derivation_is_typeset_and_exact():
    derivation = fwsp.derive(fwsp.matrix_game([[2, 0], [0, 1]]), time_limit=None)
    assert r"$$F^* = \frac{2}{3}$$" in derivation._repr_latex_()
    assert "<mfrac>" in derivation._repr_html_()
    frame = derivation.to_frame()
    assert frame["exact"].tolist() == [sympy.Rational(n, 3) for n in (2, 1, 2, 1, 2)]
    assert math.isclose(frame["value"][0], 2 / 3)


def test_long_html_table_states_the_omitted_row_count():
    html = format_html([["heading"], *[["cell"]] * (MAX_HTML_ROWS + 7)])
    assert html.count("cell") == MAX_HTML_ROWS and "7 more" in html
