"""The record of each result drawn on one Axes, and the user's style for it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D

from dynamics.errors import ProblemError
from figures.palette import COLOURS, GREY, get_foreground

# The line keywords that bars, bands and contours also have.
_SHARED_KEYWORDS = ("alpha", "linestyle", "linewidth", "zorder", "rasterized", "visible")


@dataclass(eq=False)
class Layer:
    """What one call of a plot function draws.

    If a layer has a label or shares its Axes, its colour identifies it. Each of its named curves
    is then identified by a grey legend entry, which all layers share.
    """

    label: str | None = None
    color: Any = None
    line_style: dict[str, Any] = field(default_factory=dict)
    noun: str = "plot"
    """With its 1-based index, this names a layer that shares its Axes and has no label."""
    has_distinct_curves: bool = False
    """Whether the curves identify themselves, as learners do, and keep their colours."""
    curves: list[Artist] = field(default_factory=list)
    """The artists that take the label, the colour and `line_style`."""
    companions: list[Artist] = field(default_factory=list)
    """The artists that take only the colour, such as bands and bounds."""
    overprints: list[Artist] = field(default_factory=list)
    """The companions that often lie on a curve, and so take a contrasting shade of its colour."""
    artists: list[Artist] = field(default_factory=list)
    caption: str = ""
    columns: dict[str, Any] = field(default_factory=dict)
    studies: list[tuple[str, list[str]]] = field(default_factory=list)
    """For the curves of learners, the arguments of `format_learner_labels`."""
    name: str | None = None
    """The label, or the default that `style_layers` has given in its place."""

    def __post_init__(self) -> None:
        try:
            self.line_style = normalize_kwargs(self.line_style, Line2D)
            self.color = self.line_style.pop("color", self.color)
            Line2D([], [], color=self.color, **self.line_style)
        except (AttributeError, TypeError, ValueError) as error:
            raise ProblemError(f"Invalid color or line keyword: {error}") from None
        self.label = None if self.label is None else str(self.label)

    @property
    def is_customized(self) -> bool:
        """Whether the user gave a label or a colour."""
        return self.label is not None or self.color is not None


def get_layers(ax: Axes) -> list[Layer]:
    """Return the mutable list of the layers of `ax`, without those that were cleared."""
    layers = vars(ax).setdefault("fwsp_layers", [])
    layers[:] = [x for x in layers if not x.artists or any(a.axes is ax for a in x.artists)]
    return layers


def get_style_index(ax: Axes, name: str) -> int:
    """Return the index of the style of the curve `name`, which is the same in all layers."""
    names = vars(ax).setdefault("fwsp_curve_names", {})
    return names.setdefault(name, len(names))


def append_rows(ax: Axes, labels: list[str]) -> tuple[range, list[str]]:
    """Return the indices of new rows below those of earlier layers, and the labels of all rows."""
    earlier = vars(ax).get("fwsp_row_labels", []) if get_layers(ax) else []
    vars(ax)["fwsp_row_labels"] = all_labels = earlier + labels
    return range(len(earlier), len(all_labels)), all_labels


def get_layer_name(layer: Layer, layers: list[Layer]) -> str:
    """Return the label of `layer`, or else its noun and its index among those with that noun."""
    index = [other for other in layers if other.noun == layer.noun].index(layer)
    return f"{layer.noun} {index + 1}" if layer.label is None else layer.label


def style_layers(ax: Axes) -> None:
    """Apply the user's style to the last layer, and make all layers of `ax` distinguishable."""
    layers = get_layers(ax)
    nouns = [layer.noun for layer in layers if not layer.has_distinct_curves]
    for layer in layers:
        is_ambiguous = nouns.count(layer.noun) > 1 and not layer.has_distinct_curves
        needs_name = layer.label is not None or is_ambiguous
        if layer.name is None and needs_name and layer.curves:
            layer.name = get_layer_name(layer, layers)
            if layer.has_distinct_curves:
                _prefix_labels(layer)
            else:
                _identify_layer(ax, layer, layers)
    last = layers[-1]
    if last.color is not None:
        _apply_colour(ax, last)
    for curve in last.curves:
        keywords = last.line_style
        if not isinstance(curve, Line2D):
            keywords = {key: keywords[key] for key in _SHARED_KEYWORDS if key in keywords}
        curve.set(**keywords)


def _prefix_labels(layer: Layer) -> None:
    for curve in layer.curves:
        suffix = f": {curve.get_label()}" * (len(layer.curves) > 1)
        curve.set_label(f"{layer.name}{suffix}")


def _identify_layer(ax: Axes, layer: Layer, layers: list[Layer]) -> None:
    """Give `layer` a legend entry and a colour, and move its curves' labels to shared entries."""
    named = [
        artist
        for artist in (*layer.curves, *layer.companions)
        if isinstance(artist, Line2D) and not str(artist.get_label()).startswith("_")
    ]
    # Where the user's dashes identify the layer, the colours still identify its curves.
    has_own_dashes = len(layer.curves) > 1 and {"linestyle", "dashes"} & set(layer.line_style)
    keeps_colours = bool(named and has_own_dashes and layer.color is None)
    if keeps_colours:
        ax.plot(
            [], [], color=GREY, label=layer.name, scalex=False, scaley=False, **layer.line_style
        )
    for line in named if named != layer.curves[:1] else ():
        key = Line2D([], [])
        key.update_from(line)
        key.set(**{"linestyle": "-"} if keeps_colours else {"color": GREY}, clip_on=True)
        ax.add_line(key)
        line.set_label(f"_{line.get_label()}")
    if keeps_colours:
        return
    for curve in layer.curves:
        curve.set_label(layer.name if curve is layer.curves[0] else f"_{curve.get_label()}")
    if layer.color is None:  # Any colour but black, which is that of the markers.
        colours = [(other.name, other.color) for other in layers if other.color is not None]
        used = [to_rgba(colour) for _, colour in colours]
        least_used = min(COLOURS[:-1], key=lambda colour: used.count(to_rgba(colour)))
        layer.color = dict(colours).get(layer.name, least_used)
        _apply_colour(ax, layer)


def _apply_colour(ax: Axes, layer: Layer) -> None:
    for artist in (*layer.curves, *layer.companions):
        artist.set(color=layer.color)
    for artist in layer.overprints:
        artist.set(color=np.mean([to_rgba(layer.color), to_rgba(get_foreground(ax))], axis=0))
