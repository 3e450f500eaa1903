import matplotlib
import numpy as np
import pytest

import figures
from dynamics import ProblemError, bandit, learn, load
from figures.files import get_columns


@pytest.fixture(scope="module")
def studies():
    return [learn(load("three-arm"), name, 300, 5, delta=0.01) for name in ("fwsp", "thompson")]


def test_curves_show_each_study_with_its_band(studies):
    settings, ax = dict(matplotlib.rcParams), figures.subplots()
    assert figures.plot_curves(studies, "efficiency", ax) is ax
    assert dict(matplotlib.rcParams) == settings
    assert len(ax.collections) == 2
    assert [line.get_label() for line in ax.lines] == ["FWSP", "Thompson sampling"]
    for line, study in zip(ax.lines, studies):
        assert np.allclose(line.get_ydata(), study.efficiencies.mean(axis=0))


def test_the_posterior_error_is_drawn_in_powers_of_ten(studies):
    drawn = get_columns(figures.plot_curves(studies[0], "log-posterior-error"))["fwsp"]
    assert np.allclose(10**drawn, np.exp(studies[0].log_posterior_errors.mean(axis=0)), atol=0)


def test_studies_of_one_learner_keep_separate_columns(studies):
    assert len(get_columns(figures.plot_curves([studies[0]] * 2))) == 8


def test_curves_show_the_rounds_in_which_runs_stop():
    study = learn(load("three-arm"), "fwsp", 10**8, 20, delta=0.01)
    first, last = study.stopping_times.min(), study.stopping_times.max()
    left, right = figures.plot_curves(study, "stopped").get_xlim()
    assert first / 3 < left < first and last < right < 2 * last
    assert figures.plot_curves(study, "efficiency").get_xlim() == pytest.approx((3, right))
    assert last <= figures.plot_pulls(study).get_xlim()[1] < 2 * last


def test_all_figures_of_studies(studies):
    assert list(figures.draw(studies)) == [
        *("efficiency", "exponent", "log-posterior-error", "error-rate", "stopped"),
        *("allocation-1-fwsp", "allocation-2-thompson", "stopping-times"),
    ]


def test_many_arms_and_one_replication_stay_readable(tmp_path):
    ax = figures.plot_pulls(learn(bandit(np.linspace(1, 0, 100)), "uniform", 500, 1))
    assert len(ax.get_legend().get_texts()) <= 7
    assert all(file.stat().st_size for file in figures.save_figure(ax, tmp_path / "pulls"))


def test_published_figures_are_drawn_beside_ours():
    ax = figures.plot_against_published({"a": (1, 2, 1.5, 2.5), "b": (3, 4, 3, 5)}, "rounds")
    assert [list(line.get_xdata()) for line in ax.lines] == [[2, 4], [1, 3]]


def test_an_empty_list_of_studies_is_rejected():
    with pytest.raises(ProblemError, match="results of learn"):
        figures.plot_curves([])


def test_error_rates_are_on_a_logarithmic_axis_that_shows_one_error():
    study = learn(bandit([1, 0.5]), "uniform", 1000, 50)
    ax = figures.plot_curves(study, "error_rate")
    assert ax.get_yscale() == "log"
    ax.set_yscale("log")
    low, high = ax.get_ylim()
    assert 1 / 500 < low < 1 / 50 and 1 <= high < 2
    assert "falls to 0" in ax.get_legend_handles_labels()[1]


@pytest.mark.parametrize("quantity", ["efficiency", "exponent", "stopped"])
def test_a_linear_axis_can_be_made_logarithmic(studies, quantity):
    ax = figures.plot_curves(studies, quantity)
    ax.set_yscale("log")
    assert ax.get_ylim()[0] > 1e-12


def test_studies_drawn_separately_get_the_legend_and_styles_of_one_call():
    game = bandit([1, 0.5])
    studies = [learn(game, "top-two", 50, 2, options={"beta": beta}) for beta in (0.2, 0.7)]
    together, separate = figures.plot_curves(studies), figures.subplots()
    for study in studies:
        figures.plot_curves(study, ax=separate)
    for ax in (together, separate):
        assert ax.get_legend_handles_labels()[1] == ["TTTS (β = 0.2)", "TTTS (β = 0.7)"]
        assert [line.get_color() for line in ax.lines] == ["#D55E00"] * 2
        assert ax.lines[0].get_marker() != ax.lines[1].get_marker()
        assert len(get_columns(ax)) == 8
