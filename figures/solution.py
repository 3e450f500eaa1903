"""Plots of the equilibrium strategies and of D at the equilibrium."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.typing import ColorType

from dynamics.arrays import Array
from dynamics.inputs import validate_choice
from figures.files import attach_data
from figures.labels import get_optimum_notation, get_row_height, wrap_label
from figures.layers import Layer, get_layers, get_style_index
from figures.palette import BLACK, BLUE, ORANGE
from figures.style import set_figure_height, set_linear_limits, use_axes
from figures.ticks import ROUND_STEPS, format_number

if TYPE_CHECKING:
    from dynamics.equilibrium import Solution

MAX_BARS = 20
BAR_HEIGHT = 0.7
GROUPED_BAR_INCHES = 0.16
MIN_VISIBLE_WEIGHT = 1e-12
# Beyond this many markers, a vector file is slow to open and shows no more than an image.
MAX_VECTOR_MARKERS = 2000
BAR_COLOURS = {"arm": BLUE, "scenario": ORANGE}


def plot_solution(
    solution: "Solution",
    ax: Axes | None = None,
    *,
    strategy: str = "p",
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot an equilibrium strategy as labelled bars, or as stems if its support exceeds 20.

    Parameters
    ----------
    solution : Solution
        A result of `solve`.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new figure is created.
    strategy : {"p", "mu"}, default "p"
        Whether to draw the allocation p or the skeptic's mixture μ.
    label, color, **line_style
        The legend label, the colour and other keywords of `matplotlib.lines.Line2D`.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes drawn on. `save_figure` exports them with their data.

    Raises
    ------
    ProblemError
        If `strategy` is neither "p" nor "mu".

    Examples
    --------
    >>> import fwsp
    >>> game = fwsp.load("three-arm")
    >>> ax = fwsp.plot_solution(fwsp.solve(game))
    >>> [round(float(bar.get_width()), 3) for bar in ax.patches]
    [0.0, 0.667, 0.333]
    """
    game = solution.game
    adjective, star = get_optimum_notation(solution.conditional)
    strategy = validate_choice("strategy", strategy, ("p", "mu"))
    if strategy == "p":
        noun, weights, labels = "arm", solution.p, game.arm_labels
        title, caption = f"{adjective} allocation $p{star}_i$", f"The {adjective} allocation."
    else:
        noun, weights, labels = "scenario", solution.mu, game.scenario_labels
        title = rf"skeptic's weight $\mu{star}_x$"
        caption = f"The skeptic's {adjective} mixture."
    count, colour = len(weights), BAR_COLOURS[noun]
    indices = (
        np.arange(count) if count <= MAX_BARS else np.flatnonzero(weights > MIN_VISIBLE_WEIGHT)
    )
    layer = Layer(label, color, line_style, "solution")
    with use_axes(ax, layer) as ax:
        if len(indices) <= MAX_BARS:
            _draw_bars(ax, layer, indices, weights, labels, noun)
            suffix = f"\n({count - len(indices):,} others have none)" * (len(indices) < count)
            ax.set_xlabel(title + suffix)
        else:
            if len(indices) <= MAX_VECTOR_MARKERS:
                stems = ax.vlines(indices + 1, 0, weights[indices], linewidth=0.5, color=colour)
                layer.companions.append(stems)
            _draw_dots(ax, layer, indices, weights, colour)
            ax.set(xlabel=noun, ylabel=title)
            set_linear_limits(ax, 0)
    columns: dict[str, Any] = {noun: np.arange(count) + 1, strategy: weights, "label": labels}
    return attach_data(ax, caption, columns)


def plot_balance(
    solution: "Solution",
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot D(p*, x) for each scenario x, beside the value F*.

    Information balance holds if all of them equal F*.

    Parameters
    ----------
    solution : Solution
        A result of `solve`.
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
    >>> ax = fwsp.plot_balance(fwsp.solve(game))
    >>> [round(float(bar.get_width()), 3) for bar in ax.patches]
    [0.222, 0.667]
    """
    D, value, labels = solution.D, solution.value, solution.game.scenario_labels
    use_bars = len(D) <= MAX_BARS
    adjective, star = get_optimum_notation(solution.conditional)
    symbol = "min $D$" if solution.conditional else "$F^{*}$"
    layer = Layer(label, color, line_style, "solution")
    with use_axes(ax, layer, legend_alignment="right") as ax:
        if use_bars:
            _draw_bars(ax, layer, np.arange(len(D)), D, labels, "scenario")
            ax.set_xlabel(f"$D(p{star}, x)$")
        else:
            _draw_dots(ax, layer, np.arange(len(D)), D, ORANGE)
            ax.set(xlabel="scenario", ylabel=f"$D(p{star}, x)$")
            if 0 < 20 * value < D.max():
                ax.set_yscale("log")
            elif value > 0:
                set_linear_limits(ax, 0, 1.1 * D.max())
        style: dict[str, Any] = {"color": BLACK, "linewidth": 0.7, "linestyle": "--"}
        (ax.axvline if use_bars else ax.axhline)(
            value, label=f"{symbol} = {format_number(value, 4)}", **style
        )
    caption = (
        f"Each scenario's D at the {adjective} allocation. Under information balance all are equal."
    )
    return attach_data(ax, caption, {"scenario": np.arange(len(D)) + 1, "D": D, "label": labels})


def _draw_bars(
    ax: Axes, layer: Layer, indices: Array, values: Array, labels: list[str], noun: str
) -> None:
    values = np.where(np.abs(values) > MIN_VISIBLE_WEIGHT * np.abs(values).max(), values, 0)[
        indices
    ]
    names = [wrap_label(labels[index], noun, index) for index in indices]
    positions = [get_style_index(ax, f"{index} {name}") for index, name in zip(indices, names)]
    earlier_layers = get_layers(ax)
    row_labels = [text.get_text() for text in ax.get_yticklabels()] if earlier_layers else []
    names = list((dict(enumerate(row_labels)) | dict(zip(positions, names))).values())
    rows = max(len(names), 2)
    row_height = max(get_row_height(names), GROUPED_BAR_INCHES * (len(earlier_layers) + 1))
    set_figure_height(ax, 0.9 + row_height * rows)
    bars = ax.barh(positions, values, height=BAR_HEIGHT, color=BAR_COLOURS[noun], linewidth=0)
    layer.curves += bars
    background = {"facecolor": "white", "edgecolor": "none", "pad": 0.3}
    texts = ax.bar_label(
        bars, fmt=format_number, padding=3, fontsize="small", bbox=background, color=BLACK
    )
    for bar, text in zip(bars, texts):
        vars(bar)["fwsp_text"] = text
    _group_bars(ax)
    ax.set_yticks(range(len(names)), names)
    middle = (len(names) - 1) / 2
    ax.set_ylim(middle + rows / 2 + 0.1, middle - rows / 2 - 0.1)
    ax.tick_params(axis="y", length=0)
    ax.xaxis.set_major_locator(MaxNLocator(3, steps=ROUND_STEPS, min_n_ticks=3))
    ax.margins(x=0.35)


def _group_bars(ax: Axes) -> None:
    """Divide each row among the bars of all results on `ax`."""
    height = BAR_HEIGHT / len(ax.containers)
    for index, bars in enumerate(ax.containers):
        for bar in bars:
            if text := vars(bar).get("fwsp_text"):
                bar.set(
                    y=round(bar.get_center()[1]) - BAR_HEIGHT / 2 + index * height, height=height
                )
                text.xy = (text.xy[0], bar.get_center()[1])


def _draw_dots(ax: Axes, layer: Layer, indices: Array, values: Array, colour: str) -> None:
    style: dict[str, Any] = {"color": colour, "rasterized": len(indices) > MAX_VECTOR_MARKERS}
    layer.curves += ax.plot(indices + 1, values[indices], "o", markersize=2, clip_on=False, **style)
    ax.set_xlim(0, len(values) + 1)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=ROUND_STEPS))
    ax.xaxis.set_major_formatter("{x:,.0f}")
