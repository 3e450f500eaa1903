import csv
from dataclasses import replace

import matplotlib.style
import numpy as np
import pytest
from matplotlib.colors import to_rgb, to_rgba
from matplotlib.figure import Figure

import figures
import fwsp
from figures.files import get_columns
from figures.layers import get_layers

PLOT_NAMES = [name for name in figures.__all__ if name.startswith("plot_")]


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.fixture(scope="module")
def paths():
    starts = {2: [0.6, 0.2, 0.2], 5: [0.1, 0.1, 0.8]}
    problem = fwsp.load("three-arm").problem
    return [
        fwsp.integrate(fwsp.build({**problem, "start": {"p": p0}}), until=until)
        for until, p0 in starts.items()
    ]


@pytest.fixture(scope="module")
def arguments(paths):
    game = fwsp.load("three-arm")
    run, study = fwsp.iterate(game, 300), fwsp.learn(game, "fwsp", 300, 3, delta=0.1)
    offsets = np.linspace(-1, 1, 5)
    evidence = {"offsets": offsets, "values": offsets**2, "scenario": 0}
    evidence |= {"n0": [10, 1000], "distance": [0.1, 0.001], "quantity": "distance"}
    conjecture = fwsp.check_conjecture("d(min_D) >= 0", fwsp.bandit([1, 0, 0]))
    check = replace(conjecture, name="concavity", evidence=evidence)
    groups = {
        "flow allocation modes lyapunov": [paths[0]],
        "growth": [paths[0], 1],
        "iterates bracket": [run],
        "rates": [{"run": run}],
        "value": [{"run": run}, 2 / 9],
        "comparison": [fwsp.compare(run, fwsp.integrate(game, until=3))],
        "curves pulls stopping_times sample_complexity": [study],
        "against_published": [{"case": (1, 2, 1.5, 2.5)}, "rounds"],
        "solution balance": [fwsp.solve(game)],
        "phase_portrait": [game],
        "sweep": [fwsp.sweep(fwsp.load("three-arm-c"), {"c": [0.5, 2]}, checks=False)],
        "witness tracking": [check],
        "conjecture": [conjecture],
    }
    return {f"plot_{name}": value for names, value in groups.items() for name in names.split()}


@pytest.mark.parametrize("name", PLOT_NAMES)
def test_each_plot_takes_a_label_a_colour_and_line_keywords(name, arguments):
    plot, ax = getattr(figures, name), Figure().add_subplot()
    plot(*arguments[name], ax=ax, label="first", color="#123456", lw=3.25, alpha=0.5)
    column_count = len(get_columns(ax))
    plot(*arguments[name], ax=ax, label="second")
    labels = get_legend_labels(ax)
    assert {"first", "second"} <= set(labels) and len(set(labels)) == len(labels)
    handle = ax.get_legend().legend_handles[labels.index("first")]
    colour = handle.get_color() if hasattr(handle, "get_color") else handle.get_facecolor()
    assert to_rgb(colour) == to_rgb("#123456")
    assert (handle.get_linewidth(), to_rgba(colour, handle.get_alpha())[3]) == (3.25, 0.5)
    assert len(get_columns(ax)) == 2 * column_count


@pytest.mark.parametrize("name", PLOT_NAMES)
def test_lines_and_text_are_visible_under_a_dark_style(name, arguments):
    with matplotlib.style.context("dark_background"):
        ax = Figure().add_subplot()
    getattr(figures, name)(*arguments[name], ax=ax)
    texts = [*ax.texts, *(ax.get_legend().get_texts() if ax.get_legend() else ())]
    colours = [artist.get_color() for artist in (*ax.lines, *texts)]
    colours += [patch.get_edgecolor() for patch in ax.patches if not patch.get_fill()]
    assert min(max(to_rgb(colour)) for colour in colours) > 0.3


@pytest.mark.parametrize("name", ["plot_lyapunov", "plot_allocation", "plot_modes"])
def test_unlabelled_paths_are_numbered_and_the_limits_include_both(name, paths):
    plot = getattr(figures, name)
    ax = plot(paths[0], plot(paths[1]))
    assert get_legend_labels(ax)[:2] == ["path 1", "path 2"]
    assert len({layer.color for layer in get_layers(ax)}) == 2
    assert ax.get_xlim() == (0, 5)


def test_the_csv_holds_each_path(paths, tmp_path):
    ax = figures.subplots()
    for path, label in zip(paths, ["a b", "a-b"]):
        figures.plot_flow(path, ax, label=label)
    assert get_legend_labels(ax) == ["a b", "a-b", "start", "switch", "end"]
    with figures.save_figure(ax, tmp_path / "flows")[2].open() as stream:
        row = next(csv.DictReader(stream))
    assert [float(row["a_b_p3"]), float(row["a_b_2_p3"])] == pytest.approx([0.2, 0.8])


def test_cleared_axes_keep_no_earlier_result(paths):
    ax = figures.plot_lyapunov(paths[1])
    ax.clear()
    assert list(get_columns(figures.plot_lyapunov(paths[0], ax))) == ["t", "V", "gap", "bound"]
    assert ax.get_xlim() == (0, 2)


@pytest.mark.parametrize("keywords", [{"linewdith": 2}, {"color": "blurple"}, {"ls": "wavy"}])
def test_an_invalid_keyword_is_rejected_before_drawing(paths, keywords):
    ax = figures.subplots()
    with pytest.raises(fwsp.ProblemError, match="line keyword"):
        figures.plot_flow(paths[0], ax, **keywords)
    assert not ax.lines


def test_a_phase_portrait_states_its_mixture():
    ax = figures.plot_phase_portrait(fwsp.load("three-arm"), [0.25, 0.75])
    assert r"$\mu$ = (0.25, 0.75)" in [text.get_text() for text in ax.texts]
