"""Plots of the flow and the iterates, on the simplex or against time."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from dynamics.arrays import Array
from dynamics.games.game import Game
from dynamics.inputs import validate_choice
from figures import simplex
from figures.files import attach_data
from figures.layers import Layer
from figures.palette import BLACK, GREY, RED, get_line_style
from figures.style import mark_time, set_linear_limits, use_axes
from figures.ticks import format_number
from figures.weights import build_weight_columns, draw_weights, select_largest_columns

if TYPE_CHECKING:
    from dynamics.flow import Path
    from dynamics.iterates import Run

MAX_MARKED_SWITCHES = 12
UNIFORM_TIME_COUNT = 400
MAX_SAMPLED_SWITCHES = 1500
# Mode categories 0 to 2 are the index of the single selected arm.
_SLIDING, _IMPLICIT = 3, 4
_HOLLOW_MARKER: dict[str, Any] = {"markerfacecolor": "white", "markersize": 4}


def plot_flow(
    path: "Path",
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot the allocation p of a path on the simplex, styled by mode.

    With a label or a colour, the path is one curve, so that several can share the Axes.
    Unless the game has three arms, this is the same as `plot_allocation`.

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
    >>> "sliding" in fwsp.plot_flow(fwsp.integrate(game, until=3)).get_legend_handles_labels()[1]
    True
    """
    if path.game.n_arms != 3:
        return plot_allocation(path, ax, label=label, color=color, **line_style)
    t = select_plot_times(path)
    p = path(t)[0]
    layer = Layer(label, color, line_style, "path")
    layer.has_distinct_curves = not (layer.is_customized or path.temperature)
    with use_axes(ax, layer, height=simplex.HEIGHT) as ax:
        simplex.draw_triangle(ax, path.game)
        points = simplex.project_points(p)
        if layer.has_distinct_curves:
            layer.curves += _draw_by_mode(ax, path, t, points)
        else:
            name = "logit flow" if path.temperature else "flow"
            layer.curves += ax.plot(*points.T, zorder=3, label=name, **get_line_style(0))
        simplex.mark_points(ax, p[0], "o", "start", "start", **_HOLLOW_MARKER)
        if 0 < len(path.switch_times) <= MAX_MARKED_SWITCHES:
            simplex.mark_points(ax, path(path.switch_times)[0], "o", "switch", markersize=2)
        has_arrived = path.arrival_time is not None
        end = f"{'arrival, ' * has_arrived}$t$ = {format_number(path.arrival_time or path.until)}"
        simplex.mark_points(ax, p[-1], "*", end, "end", markersize=5)
    caption = (
        f"The flow of p up to t = {path.until:.3g}, with {len(path.switch_times):,} switches. "
        "It heads for the arm of largest gradient, or slides while several are tied."
    )
    if path.temperature:
        caption = (
            f"The flow of p up to t = {path.until:.3g}, with logit replies at temperature "
            f"{path.temperature:g}."
        )
    if path.speeds != (1, 1):
        caption += " The speeds of p and μ are {:g} and {:g}.".format(*path.speeds)
    return attach_data(ax, caption, {"t": t} | _build_simplex_columns("", p))


def plot_allocation(
    result: "Path | Run",
    ax: Axes | None = None,
    *,
    strategy: str = "p",
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot the weights of a strategy against time t for a path, or index n for a run.

    With more than six weights, up to five of the largest are labelled and the others are grey.

    Parameters
    ----------
    result : Path or Run
        A result of `integrate` or `iterate`.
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
    >>> fwsp.plot_allocation(fwsp.iterate(game, 1000), strategy="mu").get_xlabel()
    'iterate $n$'
    """
    game, is_skeptic = result.game, validate_choice("strategy", strategy, ("p", "mu")) == "mu"
    steps: Array | None = getattr(result, "n", None)
    x = select_plot_times(result) if steps is None else steps  # type: ignore[arg-type]
    weights = (result(x) if steps is None else (result.p, result.mu))[is_skeptic]
    get_label, noun = (
        (game.get_scenario_label, "scenario") if is_skeptic else (game.get_arm_label, "arm")
    )
    layer = Layer(label, color, line_style, "path" if steps is None else "run")
    with use_axes(ax, layer) as ax:
        ax.set_xscale("linear" if steps is None else "log")
        indices = draw_weights(ax, layer, x, weights, get_label, noun)
        mark_time(ax, getattr(result, "arrival_time", None), "arrival")
        ax.set_xlabel("time $t$" if steps is None else "iterate $n$")
        ax.set_ylabel(r"skeptic's weight $\mu_x$" if is_skeptic else "allocation $p_i$")
    caption = (
        f"The {'weight of each scenario' if is_skeptic else 'allocation to each arm'} along the "
        f"{'flow' if steps is None else 'iterates'}."
    )
    columns = build_weight_columns("mu" if is_skeptic else "p", weights, indices)
    return attach_data(ax, caption, {"t" if steps is None else "n": x} | columns)


def plot_iterates(
    run: "Run",
    path: "Path | None" = None,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot the iterates of p, on the simplex for three arms and against time otherwise.

    Parameters
    ----------
    run : Run
        A result of `iterate`.
    path : Path, optional
        A flow of the same game, drawn for comparison.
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
    >>> ax = fwsp.plot_iterates(fwsp.iterate(game, 1000), fwsp.integrate(game, until=3))
    >>> ax.get_legend_handles_labels()[1][:2]
    ['flow', 'iterates']
    """
    layer = Layer(label, color, line_style, "run")
    if path is not None and run.game.n_arms != 3:
        return _plot_iterates_in_time(run, path, ax, layer)
    if run.game.n_arms != 3:
        return plot_allocation(run, ax, label=label, color=color, **line_style)
    columns = {"n": run.n} | _build_simplex_columns("", run.p)
    with use_axes(ax, layer, height=simplex.HEIGHT) as ax:
        simplex.draw_triangle(ax, run.game)
        if path is not None:
            t = select_plot_times(path)
            p = path(t)[0]
            ax.plot(
                *simplex.project_points(p).T, color=BLACK, linewidth=0.8, zorder=4, label="flow"
            )
            columns |= {"flow_t": t} | _build_simplex_columns("flow_", p)
        style: dict[str, Any] = {"marker": "o", "markersize": 1.5, "linewidth": 0.5, "zorder": 3}
        layer.curves += ax.plot(
            *simplex.project_points(run.p).T, color=RED, label="iterates", **style
        )
        simplex.mark_points(ax, run.p[0], "o", f"$n$ = {run.n[0]:,}", "start", **_HOLLOW_MARKER)
        simplex.mark_points(ax, run.p[-1], "*", f"$n$ = {run.n[-1]:,}", "end", markersize=5)
    suffix = "" if path is None else ", and the flow"
    return attach_data(ax, f"Checkpoints of the {run.rule} iterates of p{suffix}.", columns)


def _plot_iterates_in_time(run: "Run", path: "Path", ax: Axes | None, layer: Layer) -> Axes:
    t = select_plot_times(path)
    p, in_range = path(t)[0], run.t <= path.until
    with use_axes(ax, layer) as ax:
        indices = draw_weights(ax, Layer(), t, p, run.game.get_arm_label)
        labelled_weights = run.p[in_range][:, select_largest_columns(p)[0]]
        layer.curves += ax.plot(run.t[in_range], labelled_weights, color=BLACK, linewidth=0.35)
        layer.curves[0].set_label("iterates")
        set_linear_limits(ax, 0, 1.05 * max(p.max(), labelled_weights.max()))
        ax.set(xlabel="time $t$", ylabel="allocation $p_i$")
    columns = {"n": run.n[in_range], "t": run.t[in_range]} | build_weight_columns(
        "p", run.p[in_range], indices
    )
    caption = f"The {run.rule} iterates from n = {run.n0:,} (thin) over the flow (thick)."
    columns |= {"flow_t": t} | build_weight_columns("flow_p", p, indices)
    return attach_data(ax, caption, columns)


def _draw_by_mode(ax: Axes, path: "Path", t: Array, points: Array) -> list[Line2D]:
    """Draw one curve for each mode category, with gaps where another category applies."""
    modes, lines = path.modes, []
    mode_indices = (
        np.searchsorted([mode.start for mode in modes], (t[:-1] + t[1:]) / 2, "right") - 1
    )
    categories = np.array([_classify_mode(modes[index]) for index in mode_indices])
    for category in np.unique(categories):
        segments = np.flatnonzero(categories == category)
        runs = np.split(segments, np.flatnonzero(np.diff(segments) > 1) + 1)
        pieces = [np.vstack([points[run[0] : run[-1] + 2], [np.nan] * 2]) for run in runs]
        style = _get_mode_style(category, path.game, len(modes))
        lines += ax.plot(*np.vstack(pieces).T, zorder=3, **style)
    return lines


def _classify_mode(mode: Any) -> int:
    """Return the index of the selected arm, `_SLIDING` or `_IMPLICIT`."""
    return _IMPLICIT if mode.implicit else _SLIDING if len(mode.arms) > 1 else mode.arms[0]


def _get_mode_style(category: int, game: Game, mode_count: int) -> dict[str, Any]:
    if category == _IMPLICIT:
        return {"color": GREY, "linewidth": 0.8, "label": "implicit step"}
    if category == _SLIDING:
        return {"color": RED, "linewidth": 2.4, "solid_capstyle": "round", "label": "sliding"}
    width = 1.3 if mode_count < 100 else 0.7
    return {
        **get_line_style(category),
        "linewidth": width,
        "label": f"to {simplex.format_arm_label(game, category)}",
    }


def _build_simplex_columns(prefix: str, p: Array) -> dict[str, Array]:
    x, y = simplex.project_points(p).T
    return build_weight_columns(f"{prefix}p", p, range(3)) | {f"{prefix}x": x, f"{prefix}y": y}


def describe_lyapunov_bound(path: "Path") -> tuple[str, str]:
    """Return `path.V_bound` as a legend label, and as an inequality in plain text."""
    (a, b), rate = path.speeds, min(path.speeds)
    exponent = "-t" if rate == 1 else f"-{rate:g}t"
    decay = "e⁻ᵗ" if rate == 1 else f"exp({exponent})"
    if a == b:
        return rf"$V(0)\,e^{{{exponent}}}$", f"V ≤ V(0){decay}"
    p_factor, mu_factor = ("" if speed == rate else f"{speed / rate:.4g}" for speed in (a, b))
    return (
        rf"$({p_factor}V_p(0) + {mu_factor}V_\mu(0))\,e^{{{exponent}}}$",
        f"V ≤ ({p_factor}V_p(0) + {mu_factor}V_μ(0)){decay}",
    )


def select_plot_times(path: "Path", until: float | None = None) -> Array:
    """Return a uniform time grid, merged with the switch times or a subsample of them."""
    until = path.until if until is None else until
    switch_times = path.switch_times[path.switch_times <= until]
    if len(switch_times) > MAX_SAMPLED_SWITCHES:
        grid = np.linspace(0, switch_times[-1], MAX_SAMPLED_SWITCHES)
        switch_times = switch_times[np.searchsorted(switch_times, grid)]
    # A second grid up to the arrival time resolves a path that arrives early.
    uniform_times = np.linspace(
        0, [until, min(path.arrival_time or until, until)], UNIFORM_TIME_COUNT
    ).ravel()
    return np.unique(np.r_[0, uniform_times[path.resolved(uniform_times)], switch_times, until])
