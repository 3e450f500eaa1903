"""The timeline of the arms and scenarios that a path selects."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.typing import ColorType

from dynamics.arrays import Array
from dynamics.games.game import Game
from figures.files import attach_data
from figures.labels import LABEL_WIDTH, get_row_height, wrap_label
from figures.layers import Layer, append_rows
from figures.palette import BLACK, BLUE, LIGHT_GREY, ORANGE
from figures.style import (
    COLUMN_WIDTH,
    FULL_WIDTH,
    mark_time,
    set_figure_height,
    use_axes,
)

if TYPE_CHECKING:
    from dynamics.flow import Path

# More modes than this are averaged over as many equal cells of time.
MAX_CELLS = 400
MAX_LABELS = 60
MAX_NARROW_ROWS = 16
BAR_HEIGHT = 0.8
MAX_HEIGHT = 7.8


def plot_modes(
    path: "Path",
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot a timeline of the arms and scenarios that a path selects.

    A mode is a time interval in which the selected sets are constant. Each arm and scenario that
    is ever selected has a row. With more than 400 modes, time is divided into 400 cells, and the
    thickness of a bar is the fraction of the cell in which its row is selected.

    Parameters
    ----------
    path : Path
        A result of `integrate`.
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
    >>> fwsp.plot_modes(fwsp.integrate(game, until=3)).get_legend_handles_labels()[1]
    ['arms', 'scenarios']
    """
    modes, game = path.modes, path.game
    ends = np.array([0, *(mode.end for mode in modes)])
    is_averaged = len(modes) > MAX_CELLS
    edges = np.linspace(0, ends[-1], MAX_CELLS + 1) if is_averaged else np.unique(ends)
    arms = _compute_active_fractions([mode.arms for mode in modes], ends, edges)
    scenarios = _compute_active_fractions([mode.scenarios for mode in modes], ends, edges)
    implicit = _compute_active_fractions([[0] * mode.implicit for mode in modes], ends, edges)
    is_wide = len(arms) + len(scenarios) + len(implicit) > MAX_NARROW_ROWS
    layer = Layer(label, color, line_style, "path")
    with use_axes(
        ax, layer, FULL_WIDTH if is_wide else COLUMN_WIDTH, legend_alignment="right"
    ) as ax:
        labels = _build_row_labels(game, arms, scenarios, is_wide) + ["implicit step"] * len(
            implicit
        )
        own_rows, labels = append_rows(ax, labels)
        first = own_rows.start
        set_figure_height(ax, min(0.8 + get_row_height(labels) * len(labels), MAX_HEIGHT))
        names = ("arms", "scenarios") if color is None else (None, None)
        layer.curves += [
            _draw_rows(ax, edges, arms, first, BLUE, names[0]),
            _draw_rows(ax, edges, scenarios, first + len(arms), ORANGE, names[1]),
        ]
        last = len(labels) - 1
        _draw_rows(ax, edges, implicit, last, BLACK, None)
        # Most implicit steps are too short to see as bars.
        cells = np.searchsorted(edges, [mode.start for mode in modes if mode.implicit], "right")
        ax.vlines(
            edges[np.unique(cells) - 1],
            last - BAR_HEIGHT / 2,
            last + BAR_HEIGHT / 2,
            colors=BLACK,
            linewidth=0.4,
        )
        ax.axhline(first + len(arms) - 0.5, color=LIGHT_GREY, linewidth=0.6)
        mark_time(ax, path.arrival_time, "arrival")
        rows = range(last, -1, -max(1, math.ceil(len(labels) / MAX_LABELS)))
        ax.set_yticks(rows, [labels[row] for row in rows])
        ax.tick_params(axis="y", length=0 if len(rows) == len(labels) else 2)
        ax.set(xlabel="time $t$", xlim=(0, path.until or 1), ylim=(len(labels) - 0.3, -0.7))
    caption = f"The arms and scenarios selected in each of {len(modes):,} modes."
    if path.temperature:
        caption = "Logit replies give weight to every arm and scenario, so there is one mode."
    if is_averaged:
        caption += " Where modes are too short to see, a bar's thickness is its share of the time."
    columns = {"start": edges[:-1], "end": edges[1:]}
    for name, rows_by_index in (("arm", arms), ("scenario", scenarios)):
        columns |= {f"{name}{index + 1}": fractions for index, fractions in rows_by_index.items()}
    return attach_data(ax, caption, columns | {"implicit": implicit.get(0, 0 * edges[1:])})


def _build_row_labels(
    game: Game, arms: Iterable[int], scenarios: Iterable[int], is_wide: bool
) -> list[str]:
    options: dict[str, Any] = {"width": 2 * LABEL_WIDTH, "lines": 1} if is_wide else {}
    labels = [wrap_label(game.get_arm_label(arm), "arm", arm, **options) for arm in arms]
    return labels + [
        wrap_label(game.get_scenario_label(x), "scenario", x, **options) for x in scenarios
    ]


def _compute_active_fractions(
    active_sets: Sequence[Any], ends: Array, edges: Array
) -> dict[int, Array]:
    """Map each index in `active_sets` to the fraction of each cell in which it is active."""
    if not active_sets:
        return {}
    indices = np.concatenate(active_sets).astype(int)
    modes = np.repeat(np.arange(len(active_sets)), [len(active_set) for active_set in active_sets])
    order = np.argsort(indices, kind="stable")
    unique_indices, offsets = np.unique(indices[order], return_index=True)
    fractions = {}
    for index, active_modes in zip(unique_indices.tolist(), np.split(modes[order], offsets[1:])):
        lengths = ends[active_modes + 1] - ends[active_modes]
        cumulative = np.cumsum(lengths)
        breakpoints = np.column_stack([ends[active_modes], ends[active_modes + 1]]).ravel()
        elapsed = np.interp(
            edges, breakpoints, np.column_stack([cumulative - lengths, cumulative]).ravel()
        )
        fractions[index] = np.clip(np.diff(elapsed) / np.diff(edges), 0, 1).round(6)
    return fractions


def _draw_rows(
    ax: Axes, edges: Array, rows: dict[int, Array], first: int, colour: str, label: str | None
) -> PolyCollection:
    outlines = []
    for row, fractions in enumerate(rows.values(), first):
        changes = np.flatnonzero(np.diff(fractions, prepend=-1))
        corners, heights = np.r_[edges[changes], edges[-1]], fractions[changes] * BAR_HEIGHT
        # One outline for each unbroken bar: PDF viewers draw a hairline where there is no height.
        for start, stop in np.flatnonzero(np.diff(np.r_[0, heights > 0, 0])).reshape(-1, 2):
            x = np.repeat(corners[start : stop + 1], 2)[1:-1]
            half = np.repeat(heights[start:stop], 2) / 2
            outlines.append(np.column_stack([np.r_[x, x[::-1]], row + np.r_[half, -half[::-1]]]))
    bars = PolyCollection(outlines, facecolors=colour, linewidths=0, snap=False, label=label)
    ax.add_collection(bars, autolim=False)
    return bars
