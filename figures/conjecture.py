"""The plot of a conjecture's two sides along one path."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from dynamics.errors import ProblemError
from figures.files import attach_data
from figures.layers import Layer
from figures.palette import GREY, RED, get_line_style
from figures.style import use_axes
from verification.verdicts import Check

MAX_LABEL_LENGTH = 40


def plot_conjecture(
    check: Check,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot both sides of a conjecture along the path of its witness, or of its tightest case.

    Parameters
    ----------
    check : Check
        A result of `check_conjecture` that is refuted or holds.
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
        If `check` has no such path.

    Examples
    --------
    >>> import fwsp
    >>> result = fwsp.check_conjecture("d(min_D) >= 0", fwsp.bandit([1, 0, 0]))
    >>> fwsp.plot_conjecture(result).get_xlabel()
    'time $t$'
    """
    if "sides" not in check.evidence or check.where is None:
        raise ProblemError(f"The check {check.name} has no conjecture along a path to draw.")
    t, (smaller, larger) = check.evidence["t"], check.evidence["sides"]
    labels = [
        textwrap.shorten(x, MAX_LABEL_LENGTH, placeholder="…") for x in check.evidence["labels"]
    ]
    case = "witness" if check.witness else "tightest case"
    layer = Layer(label, color, line_style, "check")
    with use_axes(ax, layer) as ax:
        layer.curves += ax.plot(t, smaller, label=labels[0], **get_line_style(0))
        ax.plot(
            t, larger, color=GREY, linestyle="--", linewidth=0.8, label=f"upper bound: {labels[1]}"
        )
        if np.any(is_violated := check.evidence["is_violated"]):
            style = {"color": RED, "alpha": 0.25, "linewidth": 0, "label": "violation"}
            ax.fill_between(t, smaller, larger, where=is_violated, **style)  # type: ignore[arg-type]
        point = check.where["time"], check.evidence["values"][0]
        ax.plot(*point, "o", color=RED if check.witness else GREY, clip_on=False, label=case)
        ax.set(xlabel="time $t$", ylabel="value")
        ax.margins(x=0)
    caption = f"Both sides of {check.evidence['conjecture']} along the path of the {case}."
    return attach_data(ax, caption, {"t": t, "smaller": smaller, "larger": larger})
