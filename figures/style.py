"""The style of all figures, applied without changing matplotlib's global settings."""

import io
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Literal, cast

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray

from figures.layers import Layer, get_layers, style_layers
from figures.palette import COLOURS, DASHES, GREY, adapt_to_background, get_foreground
from figures.ticks import simplify_ticks

# In inches: one column and the full width of a two-column journal page.
COLUMN_WIDTH = 3.25
FULL_WIDTH = 6.75
HEIGHT = 2.4
LEGEND_ROW_HEIGHT = 0.17
MAX_LEGEND_ROWS = 6

SETTINGS: dict[Any, Any] = {
    # Both fonts come with matplotlib. STIX matches a paper set in Times.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "mathtext.fontset": "stix",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.labelsize": 9,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "axes.prop_cycle": f"cycler('color', {list(COLOURS)})",
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 5),
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 3,
    "ytick.major.size": 3,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "hatch.linewidth": 0.4,
    "savefig.dpi": 300,
    # Publishers reject the default, Type 3.
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "svg.hashsalt": "fwsp",
}

_LEGEND_OPTIONS: dict[str, Any] = {
    "loc": "lower center",
    "bbox_to_anchor": (0.5, 1),
    "frameon": False,
    "borderaxespad": 0.2,
    "borderpad": 0.1,
    "columnspacing": 1.1,
    "handlelength": 1.9,
    "handletextpad": 0.5,
    "labelspacing": 0.25,
}


def styled() -> AbstractContextManager[None]:
    """Return a context manager that applies the style of this package.

    Returns
    -------
    context manager
        It overrides the user's matplotlib settings, and restores them on exit.

    Examples
    --------
    >>> import fwsp
    >>> from figures.style import styled
    >>> with styled():
    ...     fwsp.subplots().set_title("Title").get_fontsize()
    9.0
    """
    return matplotlib.style.context(["default", SETTINGS])


class JournalFigure(Figure):
    """A figure that keeps the style when saved, and shows in a notebook without pyplot."""

    def savefig(self, *args: Any, **options: Any) -> None:
        """Save the figure with the style applied."""
        with styled():
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=160)
        return image.getvalue()


def subplots(
    rows: int = 1, columns: int = 1, *, width: float | None = None, height: float | None = None
) -> Axes | NDArray[np.object_]:
    """Create a figure with a grid of empty Axes in the style of this package.

    Parameters
    ----------
    rows, columns : int, default 1
        The shape of the grid.
    width : float, optional
        The width in inches. The default is 3.25 for one column and 6.75 for several.
    height : float, optional
        The height in inches. The default is 2.4 for each row.

    Returns
    -------
    matplotlib.axes.Axes or numpy.ndarray of Axes
        One Axes or an array, squeezed as by `matplotlib.pyplot.subplots`.

    Examples
    --------
    >>> import fwsp
    >>> left, right = fwsp.subplots(1, 2)
    >>> float(left.figure.get_figwidth())
    6.75
    """
    size = (width or (COLUMN_WIDTH if columns == 1 else FULL_WIDTH), height or HEIGHT * rows)
    with styled():
        figure = JournalFigure(figsize=size, layout="constrained")
        FigureCanvasAgg(figure)
        grid = figure.subplots(rows, columns)
    for ax in figure.axes:
        ax._repr_png_ = figure._repr_png_  # type: ignore[attr-defined]
    return grid


@contextmanager
def use_axes(
    ax: Axes | None,
    layer: Layer | None = None,
    width: float = COLUMN_WIDTH,
    height: float = HEIGHT,
    legend_alignment: Literal["center", "right"] = "center",
) -> Iterator[Axes]:
    """Yield `ax` or new Axes, then style `layer`, add the legend and simplify the ticks.

    `width` and `height` are in inches. A figure that the user created keeps its fonts and ticks.
    The limits grow to include those of the results that `ax` already shows.
    """
    layer = layer or Layer()
    target = cast(Axes, subplots(width=width, height=height)) if ax is None else ax
    if ax is None:
        vars(target)["fwsp_legend_height"] = 0.0
    is_styled = isinstance(target.figure, JournalFigure)
    old_artists = set(target.get_children())
    old_limits = (target.get_xlim(), target.get_ylim()) if get_layers(target) else None
    if old_limits:
        target.set_autoscale_on(True)
    else:
        vars(target).pop("fwsp_curve_names", None)
    with styled() if is_styled else nullcontext():
        yield target
        layer.artists = [artist for artist in target.get_children() if artist not in old_artists]
        adapt_to_background(target, layer.artists)
        get_layers(target).append(layer)
        style_layers(target)
        if old_limits:
            _include_limits(target, *old_limits)
        _add_legend(target, legend_alignment == "right")
        if is_styled:
            simplify_ticks(target.xaxis)
            simplify_ticks(target.yaxis)
            _tighten_labels(target)
            _resize_for_legend(target)


def _include_limits(ax: Axes, *old_limits: tuple[float, float]) -> None:
    for name, old in zip("xy", old_limits):
        axis, new = getattr(ax, f"{name}axis"), getattr(ax, f"get_{name}lim")()
        ends = [end for end in (*old, *new) if end > 0 or axis.get_scale() != "log"]
        limits = sorted([min(ends), max(ends)], reverse=bool(axis.get_inverted()))
        getattr(ax, f"set_{name}lim")(limits, auto=None)


def set_linear_limits(ax: Axes, bottom: float, top: float | None = None) -> None:
    """Set the limits of a linear y axis, such that a later `set_yscale("log")` rescales it."""
    if ax.get_yscale() == "linear":
        ax.set_ylim(bottom, top, auto=True)


def set_figure_height(ax: Axes, inches: float) -> None:
    """Set the height of the figure without its legend, if `use_axes` created it."""
    if (legend_height := vars(ax).get("fwsp_legend_height")) is not None:
        ax.figure.figure.set_figheight(round(inches + legend_height, 2))


def _tighten_labels(ax: Axes) -> None:
    legend = ax.get_legend()
    for text in (
        *ax.texts,
        *ax.get_yticklabels(),
        *(legend.texts if legend else ()),
        ax.xaxis.label,
    ):
        if "\n" in text.get_text():
            text.set_linespacing(1.0)


def _resize_for_legend(ax: Axes) -> None:
    """Increase the figure height for a legend of several rows, so the plot keeps its size."""
    if (legend := ax.get_legend()) and "fwsp_legend_height" in vars(ax):
        figure = ax.figure.figure
        plot_height = figure.get_figheight() - vars(ax)["fwsp_legend_height"]
        extra_height = legend.get_window_extent().height / figure.dpi - LEGEND_ROW_HEIGHT
        vars(ax)["fwsp_legend_height"] = max(extra_height, 0)
        set_figure_height(ax, plot_height)


def _add_legend(ax: Axes, align_right: bool) -> None:
    """Add a legend above `ax` with the fewest rows that fit its width."""
    position: dict[str, Any] = (
        {"loc": "lower right", "bbox_to_anchor": (1, 1)} if align_right else {}
    )
    if _has_multiplier(ax):
        position["borderaxespad"] = 1.6
    position["labelcolor"] = ax.xaxis.label.get_color() if ax.axison else get_foreground(ax)
    handles, labels = _merge_legend_entries(ax)
    column_counts = {math.ceil(len(labels) / rows) for rows in range(1, len(labels) + 1)}
    for columns in sorted(column_counts, reverse=True):
        legend = ax.legend(handles, labels, ncols=columns, **_LEGEND_OPTIONS | position)
        # A long legend may overhang further, where the alternative is a single column.
        overhang = 1.12 if columns == 2 and len(labels) > MAX_LEGEND_ROWS else 1.05
        if legend.get_window_extent().width <= overhang * ax.bbox.width:
            return


def _merge_legend_entries(ax: Axes) -> tuple[list[Any], list[str]]:
    """Return one handle for each label, with the layers' names first, and hide the duplicates."""
    entries: dict[str, dict[type, Any]] = {}
    for handle, label in zip(*ax.get_legend_handles_labels()):
        if entries.setdefault(label, {}).setdefault(type(handle), handle) is not handle:
            handle.set_label(f"_{label}")
    names = {layer.name for layer in get_layers(ax) if not layer.has_distinct_curves}
    labels = sorted(entries, key=lambda label: label not in names)
    groups = [tuple(entries[label].values()) for label in labels]
    return [group if len(group) > 1 else group[0] for group in groups], labels


def _has_multiplier(ax: Axes) -> bool:
    """Return whether matplotlib will print a power of ten above the y axis."""
    low, high = matplotlib.rcParams["axes.formatter.limits"]
    max_magnitude = max(map(abs, ax.get_ylim()))
    return ax.get_yscale() == "linear" and not 10.0 ** (low + 1) <= max_magnitude < 10.0**high


def mark_time(ax: Axes, time: float | None, label: str) -> None:
    """Draw a vertical line at `time`, unless it is None."""
    if time is not None:
        ax.axvline(time, color=GREY, linewidth=0.6, linestyle=DASHES[2], zorder=1, label=label)
