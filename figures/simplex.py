"""The simplex of three arms, as a triangle on ordinary Axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from dynamics.arrays import Array
from dynamics.games.game import Game
from figures.labels import wrap_label
from figures.palette import BLACK, GREY, LIGHT_GREY

VERTICES = np.array([[0.5, np.sqrt(3) / 2], [0, 0], [1, 0]])
HEIGHT = 2.95
GRID_LEVELS = (0.2, 0.4, 0.6, 0.8)


def project_points(p: ArrayLike) -> Array:
    """Map allocations of shape (..., 3) to plot coordinates of shape (..., 2)."""
    return np.asarray(p) @ VERTICES


def format_arm_label(game: Game, arm: int) -> str:
    """Wrap the label of `arm` so that two labels fit under the triangle."""
    return wrap_label(game.get_arm_label(arm), "arm", arm, width=9.5)


def draw_triangle(ax: Axes, game: Game, grid: bool = True) -> None:
    """Draw the outline of the simplex, its vertex labels and optionally a grid, once."""
    if any(patch.get_gid() == "simplex" for patch in ax.patches):
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
        return
    names = [format_arm_label(game, arm) for arm in range(3)]
    ax.set(xlim=(-0.07, 1.07), ylim=(-0.09, 0.98 + 0.06 * names[0].count("\n")), aspect="equal")
    ax.set_axis_off()
    ax.fill(*VERTICES.T, fill=False, edgecolor=BLACK, linewidth=0.6, zorder=2, gid="simplex")
    anchors = [((0, 4), "center", "bottom"), ((-16, -5), "left", "top"), ((16, -5), "right", "top")]
    for name, vertex, (shift, ha, va) in zip(names, VERTICES, anchors):
        ax.annotate(name, vertex, shift, textcoords="offset points", ha=ha, va=va, color=BLACK)
    if grid:
        _draw_grid(ax)


def _draw_grid(ax: Axes) -> None:
    """Draw lines of constant weight, and label the weights of the first arm."""
    lines = [
        project_points(np.roll([[level, 1 - level, 0], [level, 0, 1 - level]], arm, axis=1))
        for arm in range(3)
        for level in GRID_LEVELS
    ]
    ax.add_collection(
        LineCollection(lines, colors=LIGHT_GREY, linewidths=0.3, zorder=0), autolim=False
    )
    for level, (left, _) in zip(GRID_LEVELS, lines):
        text = f"$p_1$ = {level}" if level == GRID_LEVELS[-1] else str(level)
        style: dict[str, Any] = {"ha": "right", "va": "center", "color": GREY, "fontsize": "small"}
        ax.annotate(text, left, (-4, 0), textcoords="offset points", **style)


def mark_points(
    ax: Axes, p: ArrayLike, marker: str, label: str, role: str | None = None, **style: Any
) -> None:
    """Draw `marker` at each allocation in `p`.

    Where markers of one `role` have different labels, the role becomes the label of them all.
    """
    peers = [line for line in ax.lines if role and vars(line).get("fwsp_role") == role]
    if role and any(str(line.get_label()).lstrip("_") != label for line in peers):
        label = role
        for line in peers:
            line.set_label(role)
    style = {"color": BLACK, "markeredgewidth": 0.7, "zorder": 5, **style}
    (line,) = ax.plot(
        *project_points(np.atleast_2d(p)).T, linestyle="none", marker=marker, label=label, **style
    )
    vars(line)["fwsp_role"] = role
