"""Figures and pages say F* and p* only where concavity is established."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.text import Text

import figures
from dynamics import load, solve
from figures.files import get_caption
from verification import Check, sweep
from verification.report import Report


@pytest.mark.parametrize("is_concave", [True, False])
def test_only_a_concave_game_has_starred_labels(is_concave):
    game = load("three-arm" if is_concave else "formula-convex")
    portrait = {"portrait": figures.plot_phase_portrait(game)}
    swept = sweep(load("three-arm-c"), {"c": [2, 3]}, checks=False, workers=1)
    for result in (solve(game), replace(swept, conditional=np.full(2, not is_concave))):
        for name, ax in (figures.draw(result) | portrait).items():
            text = " ".join([get_caption(ax), *(label.get_text() for label in ax.findobj(Text))])
            assert ("*" in text or "optimal" in text) == is_concave, name


@pytest.mark.parametrize("concavity", ["proved", "holds"])
def test_the_page_cites_theorem_1_only_for_proved_concavity(tmp_path, concavity):
    checks = [Check("concavity", concavity, ""), Check("game-value", "holds", "")]
    page = figures.write_report(Report(load("three-arm"), checks, [], 0), tmp_path)
    assert ("(Theorem 1)" in page.read_text(encoding="utf-8")) == (concavity == "proved")
