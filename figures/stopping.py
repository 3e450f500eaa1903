"""Plots of the stopping times of several learners, beside the lower bound T*·kl(δ, 1 − δ)."""

import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.inputs import validate_choice
from dynamics.learning.comparison import LearnerComparison
from dynamics.learning.intervals import estimate_mean
from dynamics.learning.study import Study, validate_studies
from figures.files import attach_data
from figures.layers import Layer, append_rows
from figures.learners import format_learner_labels, get_learner_style, style_learners
from figures.learning import draw_studies, plot_curves
from figures.palette import BLACK, GREY
from figures.style import set_linear_limits, use_axes
from figures.ticks import simplify_ticks

# `draw` makes separate figures for up to this many games.
MAX_DRAWN_GAMES = 6
_PERCENTILES = (5, 25, 50, 75, 95)
_BOUND_STYLE: dict[str, Any] = {
    "color": GREY,
    "linewidth": 0.9,
    "linestyle": "-",
    "label": "lower bound",
}


class StoppingSample(NamedTuple):
    """The runs of one learner at one δ in all games."""

    learner: str
    delta: float
    times: Array
    replication_means: Array
    """The mean over games of each replication. Games share a seed, so `times` are dependent."""
    lower_bound: float
    censored_count: int
    """The number of runs that never stopped, whose `times` are lower bounds."""
    identity: tuple[str, list[str]]
    """The algorithm and the threshold, as `format_learner_labels` takes them."""


def _collect_samples(result: Any, game: str | None) -> tuple[list[StoppingSample], str, str]:
    """Return the samples, the label of the axis of time, and the caption's name for the games."""
    if isinstance(result, LearnerComparison):
        named = list(zip(result.instances, result.studies))
    else:
        named = [(study.game.name, study) for study in validate_studies(result)]
    if game is not None:
        game = validate_choice("game", game, dict(named))
    named = [(name, study) for name, study in named if study.delta and game in (None, name)]
    if not named:
        raise ProblemError("Stopping times need a study with a delta.")
    game_count = len({(name, study.value) for name, study in named})
    has_several_thresholds = len({study.stopping for _, study in named}) > 1
    groups: dict[tuple[str, float], list[Study]] = {}
    for _, study in named:
        label = study.algorithm + f", {study.stopping}" * has_several_thresholds
        groups.setdefault((label, study.delta or 0.0), []).append(study)
    samples = []
    for (learner, delta), studies in groups.items():
        scales = [study.value if game_count > 1 else 1.0 for study in studies]
        times = np.concatenate([scale * study.total_costs for scale, study in zip(scales, studies)])
        indices = np.concatenate([np.arange(study.replications) for study in studies])
        means = np.bincount(indices, times) / np.bincount(indices)
        bound = scales[0] * (studies[0].lower_bound or 0.0)
        censored_count = sum(study.never_stopped or 0 for study in studies)
        identity = studies[0].algorithm, [str(studies[0].stopping)]
        samples.append(
            StoppingSample(learner, delta, times, means, bound, censored_count, identity)
        )
    has_costs = any(study.game.problem.get("costs") is not None for _, study in named)
    unit = ("cost at stopping" if has_costs else "stopping time") + " $/\\,T^{*}$" * (
        game_count > 1
    )
    return samples, unit, f"{game_count:,} games" if game_count > 1 else named[0][0]


def plot_stopping_times(
    result: LearnerComparison | Study | Iterable[Study],
    game: str | None = None,
    delta: float | None = None,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Draw a box plot of each learner's stopping times, and the lower bound on their mean.

    A box shows the quartiles, the whiskers the 5th and 95th percentiles, and a diamond the mean. A
    run that never stopped counts with its last round, and the label gives the number of such runs.

    Parameters
    ----------
    result : LearnerComparison, Study or iterable of Study
        A result of `compare_learners`, or results of `learn`.
    game : str, optional
        The name of the game to draw. By default, several games are pooled in units of their T*.
    delta : float, optional
        The δ to draw. The default is the least.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new figure is created.
    label, color, **line_style
        The legend label, the colour and other keywords of `matplotlib.lines.Line2D`.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes drawn on. `save_figure` exports them with their data.

    Raises
    ------
    ProblemError
        If no study has that game and that δ.

    Examples
    --------
    >>> import fwsp
    >>> table = fwsp.compare_learners(fwsp.bandit([2, 0]), "uniform", 0.1, replications=4)
    >>> fwsp.plot_stopping_times(table).get_xlabel()[:13]
    'stopping time'
    """
    samples, unit, games = _collect_samples(result, game)
    deltas = sorted({sample.delta for sample in samples})
    if (delta := deltas[0] if delta is None else delta) not in deltas:
        raise ProblemError(f"delta must be one of {deltas}, not {delta!r:.40}.")
    samples = [sample for sample in samples if sample.delta == delta]
    percentiles = np.array([np.percentile(s.times, _PERCENTILES) for s in samples])
    means = [sample.times.mean() for sample in samples]
    layer = Layer(label, color, line_style, "studies", has_distinct_curves=True)
    names = format_learner_labels(*zip(*(sample.identity for sample in samples)))
    with use_axes(ax, layer, height=0.9 + 0.27 * len(samples)) as ax:
        labels = [
            name + f"\n({sample.censored_count:,} never stopped)" * bool(sample.censored_count)
            for name, sample in zip(names, samples)
        ]
        rows, labels = append_rows(ax, labels)
        for row, sample, (low, first, median, third, high) in zip(rows, samples, percentiles):
            colour = get_learner_style(sample.identity[0])["color"]
            ax.hlines([row, row], [low, third], [first, high], color=BLACK, linewidth=0.6)
            layer.companions += ax.barh(
                row, third - first, 0.6, first, color=colour, alpha=0.6, linewidth=0.6
            )
            ax.vlines(median, row - 0.3, row + 0.3, color=BLACK, linewidth=1.1)
        layer.curves += ax.plot(
            means, rows, "D", ms=2.8, mfc="white", mew=0.6, c=BLACK, label="mean"
        )
        if samples[0].lower_bound > 0:
            ax.axvline(samples[0].lower_bound, **_BOUND_STYLE)
        ax.set_yticks(range(len(labels)), labels)
        ax.use_sticky_edges = False
        ax.set(xscale="log", xlabel=rf"{unit} at $\delta$ = {delta:g}")
        simplify_ticks(ax.xaxis)  # Over one decade, matplotlib's minor labels overlap.
        ax.set_ylim(len(labels) - 0.4, -0.6)
    columns: dict[str, Any] = {"learner": [sample.learner for sample in samples], "mean": means}
    columns |= {f"{level}%": values for level, values in zip(_PERCENTILES, percentiles.T)}
    columns["never stopped"] = [sample.censored_count for sample in samples]
    columns["lower bound"] = [sample.lower_bound for sample in samples]
    caption = f"Stopping times on {games} at δ = {delta:g}: quartiles, 5th and 95th percentiles."
    return attach_data(ax, caption, columns)


def plot_sample_complexity(
    result: LearnerComparison | Study | Iterable[Study],
    game: str | None = None,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot each learner's mean stopping time against log(1/δ), beside the lower bound.

    The bars are 95% intervals. An open triangle marks a mean that is only a lower bound, because
    some runs never stopped.

    Parameters
    ----------
    result : LearnerComparison, Study or iterable of Study
        A result of `compare_learners`, or results of `learn`.
    game : str, optional
        The name of the game to draw. By default, several games are pooled in units of their T*.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new figure is created.
    label, color, **line_style
        The legend label, the colour and other keywords of `matplotlib.lines.Line2D`.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes drawn on. `save_figure` exports them with their data.

    Raises
    ------
    ProblemError
        If no study has that game and a δ.

    Examples
    --------
    >>> import fwsp
    >>> table = fwsp.compare_learners(fwsp.bandit([2, 0]), "uniform", [0.1, 0.01], replications=4)
    >>> fwsp.plot_sample_complexity(table).get_ylabel()
    'mean stopping time'
    """
    samples, unit, games = _collect_samples(result, game)
    learners = {sample.learner: sample.identity for sample in samples}
    samples.sort(key=lambda sample: -sample.delta)
    columns: dict[str, Any] = {}
    layer = Layer(label, color, line_style, "studies", has_distinct_curves=True)
    layer.studies = list(learners.values())
    with use_axes(ax, layer) as ax:
        for name, style in zip(learners, style_learners(ax, layer)):
            own = [sample for sample in samples if sample.learner == name]
            x = -np.log([sample.delta for sample in own])
            mean, low, high = np.transpose(
                [estimate_mean(sample.replication_means, 0.95, 0.0, math.inf) for sample in own]
            )
            is_censored = np.array([sample.censored_count > 0 for sample in own])
            markers = {"marker": style.get("marker", "."), "markevery": list(~is_censored)}
            colour = style["color"]
            layer.curves += ax.plot(x, mean, **style | markers)
            layer.companions += [
                ax.vlines(x, low, np.where(is_censored, mean, high), color=colour, lw=0.8),
                *ax.plot(x[is_censored], mean[is_censored], "^", ms=5, mfc="white", c=colour),
            ]
            high = np.where(is_censored, math.inf, high)
            columns |= {f"{name} log(1/delta)": x, name: mean}
            columns |= {f"{name} low": low, f"{name} high": high}
        if any(sample.censored_count for sample in samples):
            ax.plot([], [], "^", ms=5, mfc="white", c=GREY, label="some never stopped")
        bounds = {-math.log(sample.delta): sample.lower_bound for sample in samples}
        ax.plot(list(bounds), list(bounds.values()), marker="_", **_BOUND_STYLE)
        columns |= {"log(1/delta)": list(bounds), "lower bound": list(bounds.values())}
        ax.set(xlabel=r"$\log(1/\delta)$", ylabel=f"mean {unit}")
        set_linear_limits(ax, 0)
    caption = f"Mean stopping times on {games}, with 95% intervals, and the bound T*·kl(δ, 1 − δ)."
    return attach_data(ax, caption, columns)


def draw_stopping_times(
    result: LearnerComparison | list[Study], game: str | None = None
) -> dict[str, Axes]:
    """Return the box plot if there is a δ, and the plot against log(1/δ) if there are several."""
    studies = result.studies if isinstance(result, LearnerComparison) else result
    delta_count = len({study.delta for study in studies if study.delta})
    plots = {"stopping-times": plot_stopping_times, "sample-complexity": plot_sample_complexity}
    return {name: plot(result, game) for name, plot in list(plots.items())[:delta_count]}  # type: ignore[operator]


def draw_comparison(comparison: LearnerComparison) -> dict[str, Axes]:
    """Return the figures of all games pooled, and of each of the first `MAX_DRAWN_GAMES`."""
    axes, names = draw_stopping_times(comparison), list(dict.fromkeys(comparison.instances))
    if len(names) == 1:
        return axes or draw_studies(comparison.studies)
    has_deltas = bool(axes)
    for index, name in enumerate(names[:MAX_DRAWN_GAMES], 1):
        prefix = f"{index}-" + re.sub(r"\W+", "-", name)[:40].strip("-")
        if has_deltas:
            axes |= {
                f"{prefix}-{key}": ax for key, ax in draw_stopping_times(comparison, name).items()
            }
        else:
            pairs = zip(comparison.instances, comparison.studies)
            axes[f"{prefix}-efficiency"] = plot_curves([s for key, s in pairs if key == name])
    return axes
