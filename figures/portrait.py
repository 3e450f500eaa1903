"""The phase portrait of three arms, with both players' switching surfaces."""

import re
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.tri import Triangulation
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike

import dynamics
from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.game import Game
from dynamics.inputs import validate_simplex_point
from dynamics.results import format_vector
from figures import simplex
from figures.files import attach_data
from figures.layers import Layer
from figures.palette import BLACK, COLOURS, GREY, get_background
from figures.style import use_axes
from figures.ticks import format_number
from figures.weights import build_weight_columns

DIVISIONS = 72
ARROW_DIVISIONS = 12
# Scores that agree this closely over the whole simplex have no surface between them.
TIE_TOLERANCE = 1e-9
# Unequal, so that the regions differ in grey too.
TINTS = (0.5, 0.4, 0.08)
# The statement of μ fits between the top vertex and the right edge.
MAX_FULL_MIXTURE, MAX_STATED_WEIGHTS, MAX_LINE_LENGTH = 8, 4, 34


def plot_phase_portrait(
    game: Game,
    mu: ArrayLike | None = None,
    ax: Axes | None = None,
    *,
    label: str | None = None,
    color: ColorType | None = None,
    **line_style: Any,
) -> Axes:
    """Plot the direction of p at a fixed μ, with both players' switching surfaces.

    The figure states μ. `label`, `color` and the line keywords apply to the arms' surfaces.

    Parameters
    ----------
    game : Game
        A game with three arms.
    mu : array_like of shape (n_scenarios,), optional
        The skeptic's mixture. The default is the equilibrium mixture from `solve`.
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
        If `game` does not have three arms, or `mu` is not a point of the simplex.

    Examples
    --------
    >>> import fwsp
    >>> game = fwsp.load("three-arm")
    >>> "arm switches" in fwsp.plot_phase_portrait(game).get_legend_handles_labels()[1]
    True
    """
    if game.n_arms != 3:
        raise ProblemError(f"A phase portrait needs three arms, but the game has {game.n_arms}.")
    solution = dynamics.solve(game) if mu is None else None
    mu = (
        solution.mu
        if solution
        else validate_simplex_point("mu", mu, game.n_scenarios, interior=False)
    )
    points = _build_lattice(DIVISIONS, inset=0.02)
    mesh = _build_mesh(points, DIVISIONS)
    scores = np.array([game.gradient(p, mu) for p in points])
    D = np.array([game.D(p) for p in points])
    _, scenario_margins = _compute_margins(-D, game.cancellation_scale)
    layer = Layer(None, color, line_style, "portrait", has_distinct_curves=True)
    with use_axes(ax, layer, height=simplex.HEIGHT) as ax:
        simplex.draw_triangle(ax, game, grid=False)
        groups, margins = _compute_margins(scores, game.cancellation_scale)
        for group, margin in zip(groups, margins.T):
            _shade_region(ax, mesh, margin, group, game)
        _state_mixture(ax, mu, "^{*}" if solution and not solution.conditional else "")
        contours, key = _draw_surfaces(ax, mesh, margins, "arm switches", "-")
        layer.curves += contours + (key or ax.plot([], [], linestyle="none"))
        layer.curves[-1].set_label(label or layer.curves[-1].get_label())
        _draw_surfaces(ax, mesh, scenario_margins, "scenario switches", (0, (4, 2)))
        if len(groups[0]) < 3:
            _draw_arrows(ax, game, mu)
        if solution:
            name = "best found" if solution.conditional else "$p^{*}$"
            simplex.mark_points(ax, solution.p, "*", name, markersize=8, markerfacecolor="white")
    caption = (
        f"The direction of p with μ held at {format_vector(mu, 3, 6)}. In each region p heads for "
        "the arm of largest gradient."
    )
    if scenario_margins.shape[1] > 1:
        caption += " Across a dashed line, another scenario has the least D."
    columns = {"x": mesh.x, "y": mesh.y} | build_weight_columns("p", points, range(3))
    columns |= {"arm": scores.argmax(1) + 1, "scenario": D.argmin(1) + 1}
    return attach_data(ax, caption, columns)


def _state_mixture(ax: Axes, mu: Array, superscript: str) -> None:
    """Write μ beside the triangle: in full if it is short, and otherwise its largest weights."""
    if len(mu) <= MAX_FULL_MIXTURE:
        text = f"$\\mu{superscript}$ = ({', '.join(format_number(weight, 3) for weight in mu)})"
    else:
        largest = [x for x in np.argsort(-mu, kind="stable")[:MAX_STATED_WEIGHTS] if mu[x] > 0]
        rows = [
            f"$\\mu{superscript}_{{{x + 1}}}$ = {format_number(mu[x])}" for x in sorted(largest)
        ]
        rest = np.delete(mu, largest).sum()
        text = "\n".join([*rows, f"others: {format_number(rest)}"])
    if len(text) > MAX_LINE_LENGTH:
        text = re.sub(r"(, [^,]*,) ", "\\1\n", text)
    ax.text(1.07, 0.83, text, ha="right", va="top", fontsize="small", color=BLACK)


def _build_lattice(divisions: int, inset: float) -> Array:
    """Return a lattice `inset` cells away from the boundary, where D may have no gradient."""
    i, j = np.tril_indices(divisions + 1)
    return (np.column_stack([divisions - i, i - j, j]) + inset) / (divisions + 3 * inset)


def _build_mesh(points: Array, divisions: int) -> Triangulation:
    """Triangulate the lattice. A Delaunay mesh would add degenerate cells along the edges."""
    rows, _ = np.tril_indices(divisions)
    top = np.arange(len(rows))
    below = top + rows + 1
    upright = np.column_stack([top, below, below + 1])
    inverted = np.column_stack([top, below + 1, top + 1])[:-1][np.diff(rows) == 0]
    x, y = simplex.project_points(points).T
    return Triangulation(x, y, np.vstack([upright, inverted]))


def _compute_margins(scores: Array, min_scale: float) -> tuple[list[list[int]], Array]:
    """Group the identical columns that are maximal in some row, and compute their margins.

    The margin of a group is its scaled score minus the largest score of the other groups.
    """
    scale = np.maximum(np.abs(scores).max(axis=1, keepdims=True), min_scale or np.finfo(float).tiny)
    scores = scores / scale
    groups: list[list[int]] = []
    for maximizer in np.unique(scores.argmax(axis=1)):
        if not any(maximizer in group for group in groups):
            tied = (np.abs(scores - scores[:, [maximizer]]) <= TIE_TOLERANCE).all(axis=0)
            groups.append(np.flatnonzero(tied).tolist())
    if len(groups) == 1:
        return groups, np.ones((len(scores), 1))
    scores = scores[:, [group[0] for group in groups]]
    second, first = np.hsplit(np.sort(scores, axis=1)[:, -2:], 2)
    return groups, scores - np.where(scores == first, second, first)


def _shade_region(
    ax: Axes, mesh: Triangulation, margin: Array, arms: list[int], game: Game
) -> None:
    background = np.array(get_background(ax))
    colour = tuple(background + TINTS[arms[0]] * (to_rgb(COLOURS[arms[0]]) - background))
    ax.tricontourf(mesh, margin, levels=[0, 3], colors=[colour], zorder=0)
    names = " or ".join(simplex.format_arm_label(game, arm) for arm in arms)
    ax.fill([], [], color=colour, label=f"to {names}" if len(arms) < 3 else "all arms tie")


def _draw_surfaces(
    ax: Axes, mesh: Triangulation, margins: Array, label: str, dashes: Any
) -> tuple[list[Artist], list[Artist]]:
    """Draw each surface once, so that dashes do not overlap. Return them and their key."""
    style: dict[str, Any] = {"colors": BLACK, "linewidths": 0.9, "linestyles": [dashes]}
    first_column = margins.argmax(axis=1)[mesh.triangles].min(axis=1)
    contours: list[Artist] = []
    for column in np.unique(first_column[first_column < margins.shape[1] - 1]):
        cells = Triangulation(mesh.x, mesh.y, mesh.triangles[first_column == column])
        contours.append(ax.tricontour(cells, margins[:, column], levels=[0], **style))
    if margins.shape[1] == 1:
        return contours, []
    return contours, [*ax.plot([], [], color=BLACK, linewidth=0.9, linestyle=dashes, label=label)]


def _draw_arrows(ax: Axes, game: Game, mu: Array) -> None:
    points = _build_lattice(ARROW_DIVISIONS, inset=0.55)
    scores = np.array([game.gradient(p, mu) for p in points])
    scale = np.abs(scores).max(axis=1, keepdims=True)
    tied = scores >= scores.max(axis=1, keepdims=True) - TIE_TOLERANCE * scale
    velocity = simplex.project_points(tied / tied.sum(axis=1, keepdims=True) - points)
    arrows = 0.045 * velocity / np.maximum(np.hypot(*velocity.T), TIE_TOLERANCE)[:, None]
    style: dict[str, Any] = {"pivot": "middle", "color": GREY, "width": 0.0035, "headwidth": 4.5}
    ax.quiver(
        *simplex.project_points(points).T,
        *arrows.T,
        angles="xy",
        scale_units="xy",
        scale=1,
        **style,
    )
