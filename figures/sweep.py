"""Plots of a sweep: curves for one parameter, and maps for two."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.typing import ColorType

from dynamics.arrays import Array
from dynamics.inputs import validate_choice, validate_integer
from figures.files import attach_data
from figures.labels import format_label, get_optimum_notation, wrap_label
from figures.layers import Layer
from figures.palette import BLACK, BLUE, LIGHT_GREY, ORANGE, RED, get_background, is_dark
from figures.style import mark_time, use_axes
from figures.weights import build_weight_columns, draw_weights

if TYPE_CHECKING:
    from verification.sweeps import Sweep

QUANTITIES = ("value", "p", "support")
VERDICT_MARKERS = {
    "proved": ("s", BLUE),
    "holds": ("o", BLUE),
    "inconclusive": ("^", ORANGE),
    "refuted": ("X", RED),
}
# Each lighter than the next, so that regions differ in grey too.
SUPPORT_COLOURS = ("#F0E442", "#56B4E9", "#009E73", "#7A3500", "#1B1B1B")
DARK_SUPPORT_COLOURS = (*SUPPORT_COLOURS[:3], "#B05000", "#F5F5F5")


def plot_sweep(
    sweep: "Sweep",
    ax: Axes | None = None,
    *,
    quantity: str = "value",
    arm: int = 0,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot a sweep as curves for one parameter, or as a map for two.

    On a map, `color` and the line keywords apply to the borders between supports.

    Parameters
    ----------
    sweep : Sweep
        A result of `sweep`.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new figure is created.
    quantity : {"value", "p", "support"}, default "value"
        The value F* with the verdicts, the optimal allocation, or the set of arms that it
        samples.
    arm : int, default 0
        The 0-based index of the arm whose weight is drawn, for "p" with two parameters.
    label, color, **line_style
        The legend label, the colour and other keywords of `matplotlib.lines.Line2D`.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes drawn on. `save_figure` exports them with their data.

    Raises
    ------
    ProblemError
        If `quantity` is unknown or `arm` is out of range.

    Examples
    --------
    >>> import fwsp
    >>> result = fwsp.sweep(fwsp.load("three-arm-c"), {"c": [0.5, 2, 3]}, checks=False)
    >>> fwsp.plot_sweep(result, quantity="p").get_xlabel()
    'c'
    """
    quantity = validate_choice("quantity", quantity, QUANTITIES)
    arm = validate_integer("arm", arm, 0, sweep.game.n_arms - 1)
    sweep = _sort_sweep(sweep)
    layer = Layer(label, color, line_style, "sweep")
    with use_axes(ax, layer) as ax:
        if quantity == "support":
            caption = _draw_support_map(ax, sweep)
        elif len(sweep.grid) == 1:
            caption = _draw_curves(ax, layer, sweep, quantity)
        else:
            caption = _draw_value_map(ax, sweep, None if quantity == "value" else arm)
        if len(sweep.grid) == 2 and (quantity != "support" or layer.is_customized or line_style):
            x, y = map(_compute_cell_edges, sweep.grid)
            _outline_supports(ax, layer, _index_supports(sweep)[1], x, y)
        if label is not None and not layer.curves:
            layer.curves += ax.plot([], [], linestyle="none")
        for axis, name, values in zip("xy", sweep.names, sweep.grid):
            scale = "log" if _is_geometric(values) else "linear"
            ax.set(**{f"{axis}label": format_label(name), f"{axis}scale": scale})
    return attach_data(ax, caption, _build_columns(sweep))


def _sort_sweep(sweep: "Sweep") -> "Sweep":
    """Return `sweep` with the values of each parameter sorted and deduplicated."""
    grid, indices = zip(*(np.unique(axis, return_index=True) for axis in sweep.grid))
    fields = ("value", "p", "support", "conditional", "verdicts", "errors")
    tables = {name: getattr(sweep, name)[np.ix_(*indices)] for name in fields}
    if sweep.answers is not None:
        tables["answers"] = sweep.answers[np.ix_(*indices)]
    return replace(sweep, grid=list(grid), **tables)


def _get_value_label(sweep: "Sweep") -> str:
    return "best value found" if sweep.is_conditional else "value $F^{*}$"


def _draw_curves(ax: Axes, layer: Layer, sweep: "Sweep", quantity: str) -> str:
    (x,), (name,) = sweep.grid, sweep.names
    adjective, star = get_optimum_notation(sweep.is_conditional)
    if quantity == "p":
        draw_weights(ax, layer, x, sweep.p, sweep.game.get_arm_label)
        ax.set_ylabel(f"{adjective} allocation $p{star}_i$")
    else:
        layer.curves += ax.plot(x, sweep.value, color=BLUE, marker="" if sweep.verdict else ".")
        _mark_verdicts(ax, sweep, x, sweep.value, VERDICT_MARKERS)
        ax.set_ylabel(_get_value_label(sweep))
    for index, change in enumerate(sweep.support_changes):
        label = "_" if index else "support changes"
        ax.axvspan(change.before[name], change.after[name], fc=LIGHT_GREY, zorder=0, label=label)
    for index, undefined in enumerate(x[np.isnan(sweep.value)]):
        mark_time(ax, undefined, "_" if index else "no value")
    shown = f"{adjective} allocation" if quantity == "p" else "value, and each point's verdict,"
    return f"The {shown} as {name} varies."


def _draw_value_map(ax: Axes, sweep: "Sweep", arm: int | None) -> str:
    values = sweep.value if arm is None else sweep.p[..., arm]
    title = _get_value_label(sweep)
    adjective, star = get_optimum_notation(sweep.is_conditional)
    if arm is not None:
        title = f"$p{star}$ of {wrap_label(sweep.game.get_arm_label(arm), 'arm', arm)}"
    x, y = map(_compute_cell_edges, sweep.grid)
    cells = ax.pcolormesh(x, y, values.T, cmap="cividis", rasterized=True)
    ax.figure.colorbar(cells, ax=ax, label=title)
    markers = {verdict: VERDICT_MARKERS[verdict] for verdict in ("inconclusive", "refuted")}
    grid_x, grid_y = np.meshgrid(*sweep.grid, indexing="ij")
    _mark_verdicts(ax, sweep, grid_x, grid_y, markers)
    shown = "value" if arm is None else f"{adjective} weight of {sweep.game.get_arm_label(arm)}"
    verdicts = " The checks hold at unmarked points." if sweep.verdict else ""
    return f"The {shown}; blank where there is none.{verdicts}"


def _draw_support_map(ax: Axes, sweep: "Sweep") -> str:
    supports, support_ids = _index_supports(sweep)
    colours = (DARK_SUPPORT_COLOURS if is_dark(get_background(ax)) else SUPPORT_COLOURS)[
        : len(supports)
    ]
    x = _compute_cell_edges(sweep.grid[0])
    y = _compute_cell_edges(sweep.grid[1]) if len(sweep.grid) == 2 else [0, 1]
    shown = np.ma.masked_less(support_ids, 0).reshape(len(x) - 1, -1).T
    palette = ListedColormap([to_rgb(colour) for colour in colours])
    ax.pcolormesh(x, y, shown, cmap=palette, vmin=-0.5, vmax=len(colours) - 0.5, rasterized=True)
    names = [f"{{{', '.join(str(arm + 1) for arm in np.flatnonzero(row))}}}" for row in supports]
    if len(names) > len(colours):
        names[len(colours) - 1] = f"{len(names) - len(colours) + 1} others"
    for name, colour in zip(names, colours):
        ax.fill([], [], color=colour, label=format_label(name))
    ax.yaxis.set_visible(len(sweep.grid) == 2)
    adjective = get_optimum_notation(sweep.is_conditional)[0]
    return f"The set of arms that the {adjective} allocation samples; blank where there is none."


def _index_supports(sweep: "Sweep") -> tuple[Array, Array]:
    """Return the supports by descending frequency, and each point's index (-1 if unsolved)."""
    solved = np.isfinite(sweep.value)
    supports, inverse, counts = np.unique(
        sweep.support[solved], axis=0, return_inverse=True, return_counts=True
    )
    order = np.argsort(-counts, kind="stable")
    support_ids = np.full(solved.shape, -1)
    support_ids[solved] = np.argsort(order)[inverse.ravel()]
    return supports[order], support_ids


def _outline_supports(ax: Axes, layer: Layer, support_ids: Array, x: Array, y: Array) -> None:
    def find_borders(table: Array) -> Array:
        return np.argwhere((table[1:] != table[:-1]) & (np.minimum(table[1:], table[:-1]) >= 0))

    sides = [[(x[i + 1], y[j]), (x[i + 1], y[j + 1])] for i, j in find_borders(support_ids)]
    sides += [[(x[i], y[j + 1]), (x[i + 1], y[j + 1])] for j, i in find_borders(support_ids.T)]
    if sides:
        points = np.vstack([[*side, (np.nan, np.nan)] for side in sides])
        ax.plot(*points.T, color="white", linewidth=2)
        layer.curves += ax.plot(*points.T, color=BLACK, linewidth=0.8, label="support changes")


def _mark_verdicts(ax: Axes, sweep: "Sweep", x: Array, y: Array, markers: dict[str, Any]) -> None:
    for verdict, (marker, colour) in markers.items():
        if (mask := sweep.verdicts == verdict).any():
            style: dict[str, Any] = {"markeredgecolor": "white", "markeredgewidth": 0.3}
            size = 3.5 if colour == BLUE else 5
            ax.plot(x[mask], y[mask], marker, color=colour, markersize=size, label=verdict, **style)


def _is_geometric(values: Array) -> bool:
    """Return whether sorted `values` span decades and are more uniform on a log scale."""
    if len(values) < 3 or not 0 < 30 * values[0] < values[-1]:
        return False
    linear_steps, log_steps = np.diff(values), np.diff(np.log(values))
    return log_steps.max() / log_steps.sum() < linear_steps.max() / linear_steps.sum()


def _compute_cell_edges(centres: Array) -> Array:
    return (
        np.exp(_compute_linear_edges(np.log(centres)))
        if _is_geometric(centres)
        else _compute_linear_edges(centres)
    )


def _compute_linear_edges(centres: Array) -> Array:
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5]) * (abs(centres[0]) or 1)
    midpoints = (centres[1:] + centres[:-1]) / 2
    return np.r_[2 * centres[0] - midpoints[0], midpoints, 2 * centres[-1] - midpoints[-1]]


def _build_columns(sweep: "Sweep") -> dict[str, Any]:
    p = sweep.p.reshape(-1, sweep.game.n_arms)
    results = {"F_star": sweep.value} | build_weight_columns("p", p, range(p.shape[1]))
    results["verdict"] = np.where(sweep.verdicts == "", "none", sweep.verdicts)
    if sweep.is_conditional:
        results["conditional"] = sweep.conditional.astype(int)
    if sweep.answers is not None:
        results["answer"] = sweep.answers
    names = [f"parameter_{name}" if name in results else name for name in sweep.names]
    return dict(zip(names, np.meshgrid(*sweep.grid, indexing="ij"))) | results
