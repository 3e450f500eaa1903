"""Plots of learning studies against the round, with 95% confidence bands."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from dynamics.arrays import Array
from dynamics.inputs import validate_choice
from dynamics.learning.study import Study, validate_studies
from figures.files import attach_data
from figures.labels import format_label
from figures.layers import Layer, append_rows, get_layers, get_style_index
from figures.learners import format_learner_labels, style_learners
from figures.palette import BLACK, COLOURS, GREY, get_line_style
from figures.style import set_linear_limits, use_axes
from figures.weights import draw_weights, select_largest_columns

# Each quantity's axis label, and the factor by which it is drawn.
_QUANTITY_AXES = {
    "efficiency": (r"efficiency $\mathrm{min}_x\, D \,/\, F^{*}$", 1.0),
    "exponent": (r"$-\log(\mathrm{posterior\ error})\,/\,t$", 1.0),
    "log_posterior_error": (r"$\log_{10}$ posterior error", 1 / math.log(10)),
    "error_rate": ("error rate", 1.0),
    "stopped": ("share of runs stopped", 1.0),
}
# The highest lower limit of the axis of error rates, which then spans over a decade.
MAX_ERROR_FLOOR = 0.03
_BAND_STYLE: dict[str, Any] = {"alpha": 0.18, "linewidth": 0}


def plot_curves(
    studies: Study | Iterable[Study],
    quantity: str = "efficiency",
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot the mean of a quantity against the round, with pointwise 95% confidence bands.

    Parameters
    ----------
    studies : Study or iterable of Study
        Results of `learn`. Each gives one curve.
    quantity : str, default "efficiency"
        One of "efficiency" (min D / F* at the empirical allocation), "exponent" (−log of the
        posterior error, divided by the round), "log_posterior_error" (drawn in base 10),
        "error_rate" (on a logarithmic axis) and "stopped" (the fraction that have stopped).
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
        If `studies` is empty or `quantity` is unknown.

    Examples
    --------
    >>> import fwsp
    >>> game = fwsp.load("three-arm")
    >>> study = fwsp.learn(game, "fwsp", rounds=200, replications=4)
    >>> fwsp.plot_curves(study, "error_rate").get_ylabel()
    'error rate'
    """
    studies, quantity = (
        validate_studies(studies),
        validate_choice("quantity", quantity, _QUANTITY_AXES),
    )
    axis_label, factor = _QUANTITY_AXES[quantity]
    # Many bands at full strength would hide the curves.
    band = _BAND_STYLE | {"alpha": _BAND_STYLE["alpha"] * min(1, 4 / len(studies))}
    columns: dict[str, Array] = {}
    layer = Layer(label, color, line_style, "studies", has_distinct_curves=True)
    layer.studies = [(study.algorithm, _list_details(study)) for study in studies]
    with use_axes(ax, layer) as ax:
        styles = style_learners(ax, layer)
        for name, study, style in zip(_get_unique_names(studies), studies, styles):
            t, *values = study.curve(quantity)
            mean, low, high = factor * np.array(values)
            style.setdefault("marker", "o" if len(t) == 1 else None)
            layer.curves += ax.plot(t, mean, **style)
            # On a logarithmic axis, the band of a rate of 0 would fill the plot.
            has_band = (mean > 0) | (quantity != "error_rate")
            layer.companions.append(
                ax.fill_between(t, low, high, has_band, color=style["color"], **band)
            )
            columns |= {f"{name} t": t, name: mean, f"{name} low": low, f"{name} high": high}
        _set_axis_limits(ax, studies, quantity)
        if quantity == "error_rate":
            _set_error_axis(ax, layer, studies)
        ax.set(xlabel="round $t$", ylabel=axis_label)
    description = quantity.replace("_", " ").replace("stopped", "share of runs stopped")
    learners = ", ".join(dict.fromkeys(study.algorithm for study in studies))
    return attach_data(ax, f"The {description} of {learners} {_describe_method(studies)}", columns)


def _set_axis_limits(ax: Axes, studies: list[Study], quantity: str) -> None:
    ax.margins(x=0)
    if quantity != "log_posterior_error":  # That falls linearly, at the slope F*.
        ax.set_xscale("log")
    stopping_times = np.concatenate([study.stopping_times for study in studies])
    first, last = ax.get_xlim()
    # Nothing changes after the last stop, however many rounds were allowed.
    ax.set_xlim(right=min(last, 1.5 * stopping_times.max()))
    if quantity == "stopped" and np.isfinite(stopping_times).any():
        ax.set_xlim(left=max(first, stopping_times.min() / 2))
    if quantity in ("efficiency", "stopped"):
        set_linear_limits(ax, -0.02, 1.03)
    if quantity == "exponent":
        # Early exponents are noisy, and can be a thousand times F*.
        top = 2 * max(max(study.exponent, study.value) for study in studies)
        first_visible_rounds = [
            study.t[np.argmax(study.curve("exponent").low < top)] for study in studies
        ]
        ax.set_xlim(left=max(min(first_visible_rounds) / 2, ax.get_xlim()[0]))
        if len({study.value for study in studies}) == 1:
            ax.axhline(studies[0].value, color=GREY, linewidth=0.7, zorder=1, label="$F^{*}$")
        set_linear_limits(ax, 0, top)


def _set_error_axis(ax: Axes, layer: Layer, studies: list[Study]) -> None:
    """Use a logarithmic y axis, and mark on its lower edge where an error rate falls to 0."""
    ax.set_ylim(min(0.5 / max(study.replications for study in studies), MAX_ERROR_FLOOR), 1.05)
    ax.set_yscale("log")
    style: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "zorder": 4, "markersize": 3.5}
    for study, line in zip(studies, layer.curves):
        is_zero = ~study.wrong.any(axis=0)
        if len(t := study.t[np.diff(is_zero, prepend=False) & is_zero]):
            colour = line.get_color()  # type: ignore[attr-defined]
            layer.companions += ax.plot(t, np.full(len(t), 0.02), "v", color=colour, **style)
    if not all(study.wrong.any(axis=0).all() for study in studies):
        ax.plot([], [], "v", color=GREY, markersize=3.5, label="falls to 0")


def _list_details(study: Study) -> list[str]:
    """Return what may distinguish two studies of one learner with the same options."""
    stopping = [f"δ = {study.delta:g}", str(study.stopping)] if study.delta else []
    return [study.game.name, *stopping]


def plot_pulls(
    study: Study,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot each arm's fraction of the pulls against the round, and mark the optimum p*.

    Parameters
    ----------
    study : Study
        A result of `learn`.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new figure is created.
    label, color, **line_style
        The legend label, the colour and other keywords of `matplotlib.lines.Line2D`.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes drawn on. `save_figure` exports them with their data.

    Examples
    --------
    >>> import fwsp
    >>> game = fwsp.load("three-arm")
    >>> study = fwsp.learn(game, "fwsp", rounds=200, replications=4)
    >>> fwsp.plot_pulls(study).get_xlabel()
    'round $t$'
    """
    rows = np.searchsorted(study.t, study.stopping_times.max()) + 1  # Up to the last stop.
    t, mean, low, high = (part[:rows] for part in study.curve("allocation"))
    layer = Layer(label, color, line_style, "study")
    with use_axes(ax, layer) as ax:
        indices = draw_weights(ax, layer, t, mean, study.game.get_arm_label)
        for arm in select_largest_columns(mean)[0]:
            colour = get_line_style(get_style_index(ax, f"arm {arm}"))["color"]
            layer.companions += [
                ax.fill_between(t, low[:, arm], high[:, arm], color=colour, **_BAND_STYLE),
                *ax.plot(t[-1], study.optimum[arm], "<", color=colour, clip_on=False, zorder=4),
            ]
        ax.plot([], [], "<", color=GREY, label="$p^{*}$")
        suffix = "" if get_layers(ax) else f", {format_learner_labels([study.algorithm])[0]}"
        ax.set(xscale="log", xlabel="round $t$", ylabel=f"share of pulls{suffix}")
        set_linear_limits(ax, 0, 1.05 * max(np.nanmax([mean, high]), study.optimum.max()))
    columns = {"t": t}
    for arm in indices:
        name = f"p{arm + 1}"
        columns |= {name: mean[:, arm], f"{name} low": low[:, arm], f"{name} high": high[:, arm]}
    caption = f"The allocation of {study.algorithm} {_describe_method([study])}"
    return attach_data(ax, caption, columns)


def plot_against_published(
    figures: Mapping[str, Sequence[float]],
    quantity: str,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot measured confidence intervals beside published values, one row for each case.

    Parameters
    ----------
    figures : mapping of str to sequence of 4 floats
        For each row label: the published value, the measured mean, and the lower and upper ends
        of its interval.
    quantity : str
        The label of the horizontal axis.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new figure is created.
    label, color, **line_style
        The legend label, the colour and other keywords of `matplotlib.lines.Line2D`.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes drawn on. `save_figure` exports them with their data.

    Examples
    --------
    >>> import fwsp
    >>> rows = {"instance 1": (4052, 4100, 3950, 4250)}
    >>> fwsp.plot_against_published(rows, "mean stopping time").get_xlabel()
    'mean stopping time'
    """
    published, mean, low, high = np.array(list(figures.values()), dtype=float).T
    layer = Layer(label, color, line_style, "table")
    with use_axes(ax, layer, height=0.9 + 0.16 * len(figures)) as ax:
        rows, labels = append_rows(ax, [format_label(case) for case in figures])
        layer.curves += ax.plot(mean, rows, "o", color=COLOURS[0], label="ours")
        layer.companions.append(ax.hlines(rows, low, high, color=COLOURS[0], linewidth=1))
        ax.plot(published, rows, "|", color=BLACK, markersize=8, zorder=3, label="theirs")
        ax.set_yticks(range(len(labels)), labels)
        ax.set(xlabel=format_label(quantity), ylim=(len(labels) - 0.4, -0.6))
    columns = {"case": list(figures), "theirs": published, "ours": mean, "low": low, "high": high}
    caption = f"Our {quantity}, with its interval, beside the figure of another implementation."
    return attach_data(ax, caption, columns)


def draw_studies(studies: Study | Iterable[Study]) -> dict[str, Axes]:
    """Return all figures of `studies`, by name."""
    studies = validate_studies(studies)
    quantities = [
        q for q in _QUANTITY_AXES if q != "stopped" or any(study.delta for study in studies)
    ]
    axes = {quantity.replace("_", "-"): plot_curves(studies, quantity) for quantity in quantities}
    for index, study in enumerate(studies, 1):
        learner = re.sub(r"\W+", "-", study.algorithm)[:40].strip("-")
        name = "allocation" if len(studies) == 1 else f"allocation-{index}-{learner}"
        axes[name] = plot_pulls(study)
    return axes


def _describe_method(studies: list[Study]) -> str:
    games = " and ".join(dict.fromkeys(study.game.name for study in studies))
    runs = " or ".join(dict.fromkeys(f"{study.replications:,}" for study in studies))
    note = " A stopped run keeps its last state." * any(study.delta for study in studies)
    return f"on {games}: means over {runs} runs, with pointwise 95% intervals.{note}"


def _get_unique_names(studies: list[Study]) -> list[str]:
    """Return the algorithm names, with a number appended to duplicates."""
    counts = Counter(study.algorithm for study in studies)
    return [
        study.algorithm if counts[study.algorithm] == 1 else f"{study.algorithm} ({index})"
        for index, study in enumerate(studies, 1)
    ]
