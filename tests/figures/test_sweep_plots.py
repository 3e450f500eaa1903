from dataclasses import replace

import numpy as np
import pytest

import figures
from dynamics import load
from dynamics.problems import build
from figures.files import get_columns
from verification import sweep


def compute_three_arm_value(c):
    """The longer of arms 1 and 3 takes all the samples along θ."""
    length = np.maximum(np.abs(c), 1)
    return length**2 / (2 * (1 + length) ** 2)


def test_the_value_is_drawn_in_order_with_its_support_change_and_verdicts():
    swept = sweep(load("three-arm-c"), {"c": [3, 0.5, 2, 0.5, -1]}, checks=False, workers=1)
    swept = replace(swept, verdicts=np.array(["refuted", "holds", "holds", "holds", ""]))
    ax = figures.plot_sweep(swept)
    c, value = ax.lines[0].get_xydata().T
    assert c.tolist() == [-1, 0.5, 2, 3]
    assert np.isnan(value[0])
    assert value[1:] == pytest.approx(compute_three_arm_value(c[1:]))
    (band,) = ax.patches
    assert (band.get_x(), band.get_width()) == (0.5, 1.5)
    marks = {line.get_label(): list(line.get_xdata()) for line in ax.lines[1:]}
    assert marks == {"holds": [0.5, 2], "refuted": [3], "no value": [-1, -1]}


def test_two_parameters_give_maps_with_the_first_along_x():
    problem = {"model": "linear", "arms": [[1, 0], [0, 1], ["-c", 0]], "theta": ["p1", 0]}
    game = build(problem | {"parameters": {"c": 2, "p1": 1}})
    c, size = np.array([0.5, 2, 3]), np.array([0.01, 0.1, 1, 10])
    drawn = figures.draw(sweep(game, {"c": c, "p1": size}, checks=False, workers=1))
    ax = drawn["value"]
    expected = np.outer(size**2, compute_three_arm_value(c))
    assert np.asarray(ax.collections[0].get_array()) == pytest.approx(expected)
    assert (ax.get_xscale(), ax.get_yscale()) == ("linear", "log")
    assert set(ax.lines[-1].get_xdata()[::3]) == {1.25}
    assert {"parameter_p1", "p1"} <= get_columns(ax).keys()
    supports = [text.get_text() for text in drawn["support"].get_legend().get_texts()]
    assert supports == ["{2, 3}", "{1, 2}"]
