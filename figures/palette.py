"""The colours, dash patterns and markers of curves, and their forms on a dark background."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.colors import to_hex, to_rgba, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text

# Okabe and Ito's colours, ordered so that neighbours differ in lightness too.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#000000")
BLUE, ORANGE, GREEN, RED, SKY, PINK, BLACK = COLOURS
GREY, LIGHT_GREY = "#6E6E6E", "#D4D4D4"
# Nine dashes, eight markers and seven colours: no combination repeats early.
DASHES = (
    "-",
    *((0, dash) for dash in [(4, 1.5), (1, 1), (5, 1.2, 1, 1.2), (2.2, 2.2), (4, 1, 1, 1, 1, 1)]),
    *((0, dash) for dash in [(8, 1.5), (1, 2.6), (5, 1.2, 2.4, 1.2)]),
)
MARKERS = "os^DvP<X"

WHITE = "#FFFFFF"
_DARK_COLOURS = {BLACK: WHITE, GREY: "#B4B4B4", LIGHT_GREY: "#555555", BLUE: "#2E8FD6"}
_LUMA_WEIGHTS = (0.299, 0.587, 0.114)
_COLOUR_PROPERTIES = {
    Line2D: ("color", "markerfacecolor"),
    Text: ("color",),
    Patch: ("facecolor", "edgecolor"),
    Collection: ("facecolor", "edgecolor"),
}


def get_line_style(index: int) -> dict[str, Any]:
    """Return the colour and dash pattern of curve `index`."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}


def get_marker_style(index: int) -> dict[str, Any]:
    """Return the colour and marker of curve `index`."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def get_background(ax: Axes) -> tuple[float, float, float]:
    """Return the colour behind the data. Without any, it is the opposite of the labels' colour."""
    colours = [ax.get_facecolor()] * (ax.axison and ax.get_frame_on())
    for colour in (*colours, ax.figure.get_facecolor(), ax.figure.figure.get_facecolor()):
        if (rgba := to_rgba(colour))[3] > 0.5:
            return rgba[:3]
    return to_rgba(WHITE if is_dark(ax.xaxis.label.get_color()) else BLACK)[:3]


def get_foreground(ax: Axes) -> str:
    """Return black or white, whichever is more legible on `ax`."""
    return WHITE if is_dark(get_background(ax)) else BLACK


def is_dark(colour: Any) -> bool:
    """Return whether white is more legible than black on `colour`."""
    return bool(np.dot(to_rgba(colour)[:3], _LUMA_WEIGHTS) < 0.45)


def adapt_to_background(ax: Axes, artists: Iterable[Artist]) -> None:
    """If `ax` is dark, replace the colours of `artists` that were chosen for white paper."""
    if not is_dark(background := get_background(ax)):
        return
    replacements = _DARK_COLOURS | {WHITE: background}
    for artist in artists:
        if isinstance(artist, Text):
            adapt_to_background(ax, filter(None, [artist.get_bbox_patch()]))
        names = next((v for kind, v in _COLOUR_PROPERTIES.items() if isinstance(artist, kind)), ())
        # All are read first, because a marker's colour follows that of its line.
        old = {name: to_rgba_array(getattr(artist, f"get_{name}")()) for name in names}
        for name, rgba in old.items():
            key = to_hex(rgba[0]).upper() if len(rgba) == 1 and rgba[0, 3] else None
            if key in replacements and not (key == WHITE and isinstance(artist, Text)):
                artist.set(**{name: to_rgba(replacements[key], rgba[0, 3])})
