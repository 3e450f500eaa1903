"""The name in the literature, the colour and the dash pattern of each learner."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from figures.labels import format_label
from figures.layers import Layer, get_layers
from figures.palette import BLACK, BLUE, DASHES, GREEN, GREY, MARKERS, ORANGE, PINK, RED, SKY

# No two learners share a colour or a dash pattern.
LEARNER_STYLES: dict[str, tuple[str, str, Any]] = {
    "fwsp": ("FWSP", BLUE, DASHES[0]),
    "peps": ("PEPS", ORANGE, DASHES[1]),
    "thompson": ("Thompson sampling", GREEN, DASHES[2]),
    "top-two": ("TTTS", RED, DASHES[3]),
    "top-two-ids": ("TTTS-IDS", PINK, DASHES[4]),
    "eb-tc": ("EB-TC", "#AA4499", DASHES[5]),
    "fws": ("FWS", SKY, DASHES[6]),
    "track-and-stop": ("Track-and-Stop", "#999933", DASHES[8]),
    "lingame": ("LinGame", "#7B68EE", (0, (2.4, 0.8))),
    "lingape": ("LinGapE", "#44AA99", (0, (2.5, 1, 1, 1))),
    "lucb": ("LUCB", "#A6761D", (0, (1, 0.8, 1, 2.6))),
    "rage": ("RAGE", "#CC3355", (0, (3, 0.8, 3, 2.6))),
    "successive-halving": ("Successive Halving", "#66A61E", (0, (8, 1.2, 1, 1.2))),
    "oracle": ("Oracle", BLACK, (0, (5, 3))),
    "uniform": ("Uniform", GREY, DASHES[7]),
}
# A hash of a plug-in's name selects from these, so that its style is the same in every figure.
PLUGIN_COLOURS = ("#E7298A", "#8C6BB1", "#A05A4A", "#1AA7B8", "#B8A000", "#5F8F5F", "#F0806A")
MARKER_SPACING = 0.15
_OPTION_SYMBOLS = {"alpha": "α", "beta": "β", "gamma": "γ", "epsilon": "ε", "eta": "η"}


def get_learner_style(algorithm: str) -> dict[str, Any]:
    """Return the colour and dash pattern for `Study.algorithm`, whatever its options."""
    name = _split_algorithm(algorithm)[0]
    if name in LEARNER_STYLES:
        _, colour, dashes = LEARNER_STYLES[name]
        return {"color": colour, "linestyle": dashes}
    digest = zlib.crc32(name.encode(errors="replace"))
    colour = PLUGIN_COLOURS[digest % len(PLUGIN_COLOURS)]
    return {"color": colour, "linestyle": DASHES[digest % len(DASHES)]}


def list_learner_styles(algorithms: Sequence[str]) -> list[dict[str, Any]]:
    """Return the line keywords of each of `algorithms`. A repeated colour also gets a marker."""
    counts: Counter[str] = Counter()
    styles = [get_learner_style(algorithm) for algorithm in algorithms]
    for style in styles:
        if repeat_count := counts[style["color"]]:
            marker = MARKERS[repeat_count % len(MARKERS)]
            style |= {"marker": marker, "markevery": MARKER_SPACING, "markersize": 3.5}
        counts[style["color"]] += 1
    return styles


def format_learner_labels(
    algorithms: Sequence[str], details: Sequence[Sequence[str]] | None = None
) -> list[str]:
    """Return a distinct, escaped legend label for each of `algorithms`.

    A label is the learner's name in the literature. Where a learner is repeated, it adds the
    options and the entries of `details`, such as "δ = 0.1", that the repeats do not all share.
    """
    names, options = zip(*map(_split_algorithm, algorithms))
    parts = [[*own, *extra] for own, extra in zip(options, details or [()] * len(names))]
    labels = []
    for name, own in zip(names, parts):
        repeats = [other for other_name, other in zip(names, parts) if other_name == name]
        shown = [part for part in own if not all(part in other for other in repeats)]
        rounded = list(map(_round_option, shown))
        rounded_others = {_round_option(p) for other in repeats for p in other if p not in own}
        shown = shown if rounded_others.intersection(rounded) else rounded
        title = LEARNER_STYLES[name][0] if name in LEARNER_STYLES else format_label(name)
        labels.append(f"{title} ({', '.join(map(format_label, shown))})" if shown else title)
    return [
        label if labels.count(label) == 1 else f"{label} ({index})"
        for index, label in enumerate(labels, 1)
    ]


def style_learners(ax: Axes, layer: Layer) -> list[dict[str, Any]]:
    """Return the label and line keywords for each of `layer.studies`.

    The learners already on `ax` count as repeats, and their labels are updated.
    """
    earlier = [other for other in get_layers(ax) if other.studies]
    algorithms, details = zip(*(study for other in (*earlier, layer) for study in other.studies))
    labels = iter(format_learner_labels(algorithms, details))
    for other in earlier:
        for curve, _, label in zip(other.curves, other.studies, labels):
            if other.label is None:
                curve.set_label(label)
    if layer.label is not None:  # The user's label already distinguishes this layer.
        labels = iter(format_learner_labels(*zip(*layer.studies)))
    styles = list_learner_styles(algorithms)[-len(layer.studies) :]
    return [style | {"label": label} for style, label in zip(styles, labels)]


def _split_algorithm(algorithm: str) -> tuple[str, list[str]]:
    """Split "peps (eta=0.5)" into "peps" and ["η = 0.5"]."""
    name = algorithm.partition(" (")[0]
    pairs = re.findall(r"(\w+)=([^,()]*)", algorithm[len(name) :])
    if name not in LEARNER_STYLES and not pairs:
        return algorithm, []
    if not pairs:  # The user's own suffix, or the index of a duplicate.
        return name, [suffix] if (suffix := algorithm[len(name) :].strip(" ()")) else []
    return name, [f"{_OPTION_SYMBOLS.get(key, key)} = {value}" for key, value in pairs]


def _round_option(option: str) -> str:
    return re.sub(r"(?<= = )-?\d+\.\d+(e-?\d+)?$", lambda match: f"{float(match[0]):.3g}", option)
