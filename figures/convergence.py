"""Plots of the convergence of the flow and the iterates."""

from collections.abc import Mapping
from dataclasses import replace
from textwrap import fill
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from dynamics.arrays import EPSILON, Array
from dynamics.errors import ProblemError
from figures.files import attach_data
from figures.flow import describe_lyapunov_bound, select_plot_times
from figures.labels import escape_mathtext, format_label
from figures.layers import Layer, get_style_index
from figures.palette import BLACK, RED, SKY, get_line_style, get_marker_style
from figures.style import mark_time, use_axes
from figures.ticks import format_number
from verification.verdicts import Check

if TYPE_CHECKING:
    from dynamics.flow import Path
    from dynamics.iterates import Comparison, Run

_REFERENCE_STYLE: dict[str, Any] = {
    "color": BLACK,
    "linewidth": 0.7,
    "linestyle": (0, (6, 2)),
    "zorder": 3,
}
_ENVELOPE_CAPTION = "Dots are checkpoints, and a line is the largest value from there on."


class _ErrorSeries(NamedTuple):
    column: str
    label: str
    run: "Run"
    errors: Array


def plot_lyapunov(
    path: "Path",
    ax: Axes | None = None,
    *,
    witness: float | None = None,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot the Lyapunov function V and the duality gap against the bound V(0)e⁻ᵗ.

    If each D is concave, then Gap ≤ V ≤ V(0)e⁻ᵗ. The time axis ends soon after the path arrives
    at an equilibrium, or soon after `witness`. For other speeds or a temperature, the bound is
    `path.V_bound`.

    Parameters
    ----------
    path : Path
        A result of `integrate`.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new figure is created.
    witness : float, optional
        A time to mark on the curve of V, such as that of a violation.
    label, color, **line_style
        The legend label, the colour and other keywords of `matplotlib.lines.Line2D`.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes drawn on. `save_figure` exports them with their data.

    References
    ----------
    Liu, Qin and You, Pure Exploration via Frank-Wolfe Self-Play, arXiv:2509.19901, Theorems 2 and
    3.

    Examples
    --------
    >>> import fwsp
    >>> game = fwsp.load("three-arm")
    >>> fwsp.plot_lyapunov(fwsp.integrate(game, until=3)).get_yscale()
    'log'
    """
    until = min(path.until, 1.2 * (path.arrival_time or np.inf))
    until = until if witness is None else min(max(until, witness), 2 * witness + 2)
    path = _resample_path(path, until)
    start, is_visible = path.game.measure([path.p0], [path.mu0]), path.t <= until
    t, V, gap = path.t[is_visible], path.V[is_visible], path.gap[is_visible]
    bound = path.V_bound[is_visible]
    bound_label, statement = describe_lyapunov_bound(path)
    layer = Layer(label, color, line_style, "path")
    with use_axes(ax, layer) as ax:
        layer.curves += ax.plot(t, V, label="$V$", color=SKY, linewidth=2.6)
        layer.overprints += ax.plot(t, gap, label="Gap", color=BLACK, dashes=(1, 1.2))
        bound_lines = ax.plot(t, bound, label=bound_label, **_REFERENCE_STYLE)
        layer.companions += layer.overprints + bound_lines
        # After an arrival V is rounding error, which would dominate the axis range.
        _set_log_scale(ax, [V, gap, bound], max(bound[-1] / 300, start.noise[0]))
        if path.arrival_time is not None and path.arrival_time <= until:
            mark_time(ax, path.arrival_time, "arrival")
        if witness is not None:
            style: dict[str, Any] = {"color": RED, "clip_on": False, "zorder": 4}
            ax.plot(witness, np.interp(witness, t, V), "X", markersize=5, label="witness", **style)
        ax.set(xlabel="time $t$", ylabel="$V$ and duality gap", xlim=(0, until or 1))
    gap_bound = "" if path.temperature else "Gap ≤ "
    caption = (
        f"V and the duality gap along the flow. Where each D is concave, {gap_bound}{statement}."
    )
    return attach_data(ax, caption, {"t": t, "V": V, "gap": gap, "bound": bound})


def plot_bracket(
    run: "Run",
    value: float | None = None,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot V along the iterates and, optionally, their errors in the value F*.

    Dots are checkpoints. Each line is the maximum over the current and all later checkpoints.

    Parameters
    ----------
    run : Run
        A result of `iterate`.
    value : float, optional
        The value F* of the game. If given, F* − min D and ``|F − F*|`` are also drawn.
    ax : matplotlib.axes.Axes, optional
        The Axes to draw on. By default a new figure is created.
    label, color, **line_style
        The legend label, the colour and other keywords of `matplotlib.lines.Line2D`.

    Returns
    -------
    matplotlib.axes.Axes
        The Axes drawn on. `save_figure` exports them with their data.

    References
    ----------
    Liu, Qin and You, Pure Exploration via Frank-Wolfe Self-Play, arXiv:2509.19901, Theorem 1.

    Examples
    --------
    >>> import fwsp
    >>> game = fwsp.load("three-arm")
    >>> fwsp.plot_bracket(fwsp.iterate(game, 1000), value=2 / 9).get_ylabel()
    'distance from equilibrium'
    """
    curves = [_ErrorSeries("V", "_V" if value is None else "$V$", run, run.V)]
    if value is not None:
        curves += [
            _ErrorSeries("shortfall", r"$F^{*} - \mathrm{min}_x\, D$", run, value - run.min_D),
            _ErrorSeries("F_error", r"$|F - F^{*}|$", run, np.abs(run.F - value)),
        ]
    layer = Layer(label, color, line_style, "run")
    with use_axes(ax, layer) as ax:
        columns = _draw_errors(ax, layer, curves)
        ax.set_ylabel("$V$" if value is None else "distance from equilibrium")
    caption = (
        f"The {run.rule} iterates. {_ENVELOPE_CAPTION} Where each D is concave, F* ≤ min D + V."
    )
    return attach_data(ax, caption, {"n": run.n} | columns)


def plot_rates(
    runs: Mapping[str, "Run"],
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot V for several runs on logarithmic axes, where slopes are convergence rates.

    Parameters
    ----------
    runs : mapping of str to Run
        Results of `iterate`, by legend label.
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
    >>> runs = {rule: fwsp.iterate(game, 1000, rule=rule) for rule in ("simultaneous", "vanilla")}
    >>> fwsp.plot_rates(runs).get_legend_handles_labels()[1]
    ['simultaneous', 'vanilla']
    """
    curves = [
        _ErrorSeries(f"V{index}_{name}", format_label(name), run, run.V)
        for index, (name, run) in enumerate(runs.items(), 1)
    ]
    layer = Layer(label, color, line_style, "runs", has_distinct_curves=True)
    with use_axes(ax, layer) as ax:
        columns = _draw_errors(ax, layer, curves)
        ax.set_ylabel("$V$")
    counts = {f"n{index}": run.n for index, run in enumerate(runs.values(), 1)}
    return attach_data(ax, f"V along the iterates. {_ENVELOPE_CAPTION}", counts | columns)


def _draw_errors(ax: Axes, layer: Layer, curves: list[_ErrorSeries]) -> dict[str, Array]:
    """Draw each series as dots with its upper envelope, and return the CSV columns.

    An error can be near 0 at isolated checkpoints, so a line through the dots would be
    unreadable.
    """
    columns: dict[str, Array] = {}
    envelopes = []
    for column, label, run, errors in curves:
        style = get_line_style(
            get_style_index(ax, f"{layer.label} {column}" if layer.has_distinct_curves else column)
        )
        layer.companions += ax.plot(
            run.n, errors, ".", color=style["color"], markersize=2, alpha=0.5, mew=0
        )
        # The last few checkpoints have too few successors to define the envelope.
        length = len(errors) - len(errors) // 25
        envelope = np.maximum.accumulate(errors[::-1])[::-1][:length]
        is_resolved = envelope > 8 * EPSILON * np.abs(run.F[:length])
        layer.curves += ax.plot(
            run.n[:length][is_resolved], envelope[is_resolved], label=label, zorder=3, **style
        )
        columns |= {column: errors, f"{column}_ceiling": envelope}
        envelopes.append(envelope[is_resolved])
    ax.set(xscale="log", xlabel="iterate $n$")
    ax.margins(x=0)
    _set_log_scale(ax, [*envelopes, *(part / 3 for part in envelopes)], 0)
    return columns


def plot_value(
    runs: Mapping[str, "Run"],
    value: float,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot the objective min D of several runs against the value of the game.

    Parameters
    ----------
    runs : mapping of str to Run
        Results of `iterate`, by legend label.
    value : float
        The value F* of the game, drawn as a horizontal line.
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
    >>> fwsp.plot_value({"FWSP": fwsp.iterate(game, 1000)}, 2 / 9).get_xscale()
    'log'
    """
    columns: dict[str, Any] = {}
    layer = Layer(label, color, line_style, "runs", has_distinct_curves=True)
    with use_axes(ax, layer) as ax:
        for index, (name, run) in enumerate(runs.items()):
            style = get_line_style(get_style_index(ax, f"{label} {index} {name}"))
            layer.curves += ax.plot(run.n, run.min_D, label=format_label(name), **style)
            columns |= {f"n{index + 1}_{name}": run.n, f"min_D{index + 1}_{name}": run.min_D}
        ax.axhline(value, label=f"$F^{{*}}$ = {format_number(value, 4)}", **_REFERENCE_STYLE)
        ax.set(xscale="log", xlabel="iterate $n$", ylabel=r"$\mathrm{min}_x\, D(p_n, x)$")
        ax.margins(x=0)
    caption = "The least D at each run's allocation, which no allocation can raise above F*."
    columns |= {"value": np.full(max(map(len, columns.values())), value)}
    return attach_data(ax, caption, columns)


def plot_tracking(
    check: Check,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot the distance between the iterates and the flow against the first index n₀.

    If the flow is not unique, the check measures the residual in the differential inclusion, and
    that is drawn instead. A reference line has the slope of 1/n₀.

    Parameters
    ----------
    check : Check
        The check "tracking" of a report.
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
        If `check` holds no tracking measurements.

    Examples
    --------
    >>> import fwsp
    >>> game = fwsp.load("three-arm")
    >>> report = fwsp.check(game, budget=0.1)
    >>> fwsp.plot_tracking(report["tracking"]).get_xlabel()
    'first iterate $n_0$'
    """
    if "n0" not in check.evidence:
        raise ProblemError(f"The check {check.name} has no distances from the flow to draw.")
    n0, distance = (np.asarray(check.evidence[key], float) for key in ("n0", "distance"))
    quantity = check.evidence["quantity"]
    reference = 2 * distance[0] * n0[0] / n0
    layer = Layer(label, color, line_style, "check")
    with use_axes(ax, layer) as ax:
        layer.curves += ax.plot(n0, distance, label="measured", **get_marker_style(0))
        ax.plot(n0, reference, label="slope of $1/n_0$", **_REFERENCE_STYLE)
        title = fill(quantity.partition(" over ")[0], 32)  # The caption states the window.
        ax.set(xscale="log", xlabel="first iterate $n_0$", ylabel=escape_mathtext(title))
        _set_log_scale(ax, [distance, reference], EPSILON)
    caption = f"The {quantity}, as the iterates' first step 1/(n₀ + 1) shrinks."
    return attach_data(ax, caption, {"n0": n0, quantity.split()[0]: distance})


def plot_comparison(
    comparison: "Comparison",
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot the largest difference in any weight between a run and the flow, against time.

    Parameters
    ----------
    comparison : Comparison
        A result of `compare`.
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
    >>> comparison = fwsp.compare(fwsp.iterate(game, 1000, n0=100), fwsp.integrate(game, until=2))
    >>> fwsp.plot_comparison(comparison).get_ylabel()
    'distance from the flow'
    """
    layer = Layer(label, color, line_style, "run")
    with use_axes(ax, layer) as ax:
        is_resolved = comparison.distance > 8 * EPSILON
        layer.curves += ax.plot(
            comparison.t[is_resolved],
            comparison.distance[is_resolved],
            linewidth=0.8,
            **get_line_style(0),
        )
        ax.set(xlabel="time $t$", ylabel="distance from the flow")
        _set_log_scale(ax, [comparison.distance[is_resolved]], EPSILON)
        ax.margins(x=0)
    caption = "The largest difference between the iterates and the flow in any weight."
    columns = {"t": comparison.t, "n": comparison.n, "distance": comparison.distance}
    return attach_data(ax, caption, columns)


def _set_log_scale(ax: Axes, curves: list[Array], floor: float) -> None:
    """Use a logarithmic y axis for the values above `floor`, if there are any."""
    values = np.concatenate(curves)
    values = values[np.isfinite(values)]
    if (values > floor).any():
        low = floor if values.min() <= floor else values.min() / 2
        ax.set_ylim(low, max(2 * values.max(), 20 * low))
        ax.set_yscale("log")


def _resample_path(path: "Path", until: float) -> "Path":
    """Return `path`, resampled if its rows are too sparse to plot up to `until`."""
    steps = np.diff(np.r_[0, np.minimum(path.t, until), until])
    if len(path.t) and steps.min() >= 0 and steps.max() <= until / 50:
        return path
    t = select_plot_times(path, until)
    (p, mu), (q, nu) = path(t), path.selection(t)
    return replace(path, t=t, p=p, mu=mu, q=q, nu=nu, dVdt=np.full(len(t), np.nan))
