"""Plots of counterexamples: D along a segment, and V at the start of a path."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from dynamics.errors import ProblemError
from figures.files import attach_data
from figures.flow import describe_lyapunov_bound, select_plot_times
from figures.layers import Layer
from figures.palette import GREY, RED, get_line_style
from figures.style import use_axes
from verification.verdicts import Check

if TYPE_CHECKING:
    from dynamics.flow import Path

# Below this fraction of the range of D, a deviation from the chord is not visible.
MIN_VISIBLE_DEVIATION = 0.04
_VIOLATION_STYLE: dict[str, Any] = {
    "color": RED,
    "alpha": 0.25,
    "linewidth": 0,
    "label": "violation",
}
CAPTIONS = {
    "concavity": "A concave function never falls below its chord.",
    "smoothness": "A smooth function has no corner and no jump.",
}


def plot_witness(
    check: Check,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot D and its chord along the segment that refutes concavity or smoothness.

    If the deviation from the chord would not be visible, the chord is subtracted.

    Parameters
    ----------
    check : Check
        A refuted "concavity" or "smoothness" check of a report.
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
        If `check` has no witness segment, or D is nowhere finite on it.

    Examples
    --------
    >>> import fwsp
    >>> game = fwsp.formula_game(["p1^2 + p2^2/2", "p2^2 + 2*p3^2"], 3)
    >>> report = fwsp.check(game, budget=0.1)
    >>> fwsp.plot_witness(report["concavity"]).get_xlabel()
    'step $s$ from the witness'
    """
    if "offsets" not in check.evidence:
        raise ProblemError(f"The check {check.name} has no witness along a segment to draw.")
    offsets, values = (np.asarray(check.evidence[key], float) for key in ("offsets", "values"))
    scenario = check.evidence["scenario"] + 1
    values = np.where(np.isfinite(values), values, np.nan)
    if np.isnan(values).all():
        raise ProblemError("D is not finite anywhere on the witness's segment.")
    endpoints = np.flatnonzero(~np.isnan(values))[[0, -1]]
    chord = np.interp(offsets, offsets[endpoints], values[endpoints])
    deviation, extent = np.nanmax(np.abs(values - chord)), np.nanmax(values) - np.nanmin(values)
    subtract_chord = deviation < MIN_VISIBLE_DEVIATION * extent or extent < 1e-4 * np.nanmax(
        np.abs(values)
    )
    curve, line = (values - chord, 0 * chord) if subtract_chord else (values, chord)
    name = f"$D(p + sv, {scenario})$"
    layer = Layer(label, color, line_style, "check")
    with use_axes(ax, layer) as ax:
        layer.curves += ax.plot(offsets, curve, label=name, **get_line_style(0))
        ax.plot(offsets, line, color=GREY, linestyle="--", linewidth=0.8, label="chord")
        if check.name == "concavity":
            ax.fill_between(
                offsets, curve, line, where=curve <= line, interpolate=True, **_VIOLATION_STYLE
            )
        ax.set_xlabel("step $s$ from the witness")
        ax.set_ylabel("height above the chord" if subtract_chord else name)
        ax.locator_params(axis="x", nbins=5)
    caption = f"D near the witness p, along its direction v. {CAPTIONS.get(check.name, '')}"
    return attach_data(ax, caption.strip(), {"s": offsets, "D": values, "chord": chord})


def plot_growth(
    path: "Path",
    until: float,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot V against V(0)e⁻ᵗ at the start of a path, and shade where it exceeds that bound.

    Parameters
    ----------
    path : Path
        A result of `integrate`.
    until : float
        The last time to draw. It is capped at the end of `path`.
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
    Liu, Qin and You, Pure Exploration via Frank-Wolfe Self-Play, arXiv:2509.19901, Theorem 2.

    Examples
    --------
    >>> import fwsp
    >>> game = fwsp.load("three-arm")
    >>> fwsp.plot_growth(fwsp.integrate(game, until=3), until=0.5).get_ylabel()
    '$V$'
    """
    t = select_plot_times(path, min(until, path.until))
    p, mu = path(t)
    sampled = replace(path, t=t, p=p, mu=mu)
    V, bound, (bound_label, statement) = sampled.V, sampled.V_bound, describe_lyapunov_bound(path)
    layer = Layer(label, color, line_style, "path")
    with use_axes(ax, layer) as ax:
        layer.curves += ax.plot(t, V, label="$V$", **get_line_style(0))
        ax.plot(t, bound, color=GREY, linestyle="--", linewidth=0.8, label=bound_label)
        ax.fill_between(t, V, bound, where=bound <= V, interpolate=True, **_VIOLATION_STYLE)
        ax.set(xlabel="time $t$ from the witness", ylabel="$V$")
        ax.margins(x=0)
    caption = "V along the flow from the witness. If dV/dt ≤ −V, it would stay under the bound."
    if not path.has_default_dynamics:
        caption = f"V along the flow from the witness. Where each D is concave, {statement}."
    return attach_data(ax, caption, {"t": t, "V": V, "bound": bound})
