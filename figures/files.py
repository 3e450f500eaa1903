"""Export of a figure as PDF, PNG and SVG, and of its data as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, count, zip_longest
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from dynamics.escaping import escape_csv_cell, escape_latex
from dynamics.storage import write_outputs
from figures.layers import Layer, get_layer_name, get_layers
from figures.style import SETTINGS, styled

# Without a date, the same figure gives the same bytes.
_METADATA: dict[str, dict[str, Any]] = {
    "png": {},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}


def attach_data(ax: Axes, caption: str, columns: Mapping[str, ArrayLike]) -> Axes:
    """Store the page caption and the CSV columns in the last layer of `ax`, and return `ax`."""
    layers = get_layers(ax)
    if not layers:
        layers.append(Layer())
    layers[-1].caption, layers[-1].columns = caption, dict(columns)
    return ax


def get_caption(ax: Axes) -> str:
    """Return the caption attached to `ax`, or an empty string."""
    return " ".join(dict.fromkeys(layer.caption for layer in get_layers(ax)))


def get_columns(ax: Axes) -> dict[str, Any]:
    """Return the CSV columns attached to `ax`, or else the coordinates of its lines.

    With several layers, each column starts with the name of its layer.
    """
    layers = [layer for layer in get_layers(ax) if layer.columns]
    if len(layers) == 1:
        return layers[0].columns
    prefixes = [get_layer_name(layer, get_layers(ax)) for layer in layers]
    columns: dict[str, Any] = {
        f"{prefix} {name}": column
        for prefix, layer in zip(_format_header(prefixes), layers)
        for name, column in layer.columns.items()
    }
    if columns:
        return columns
    for index, line in enumerate(ax.lines, 1):
        label = str(line.get_label())
        name = index if label.startswith("_") else f"{index}_{label}"
        columns |= {f"x{name}": line.get_xdata(), f"y{name}": line.get_ydata()}
    return columns


def save_figure(ax: Axes, stem: str | PathLike[str], svg: bool = False) -> list[Path]:
    """Write a figure as PNG and PDF, and its data as CSV.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        The Axes whose figure is saved. The CSV file holds the data of every result on these Axes.
    stem : str or path-like
        The output path without an extension. Missing directories are created.
    svg : bool, default False
        Whether to write SVG too.

    Returns
    -------
    list of pathlib.Path
        The PNG, PDF, CSV and, if requested, SVG files, in that order.

    Raises
    ------
    WriteError
        If an output file exists and is not an unmodified output of fwsp. Nothing is written in
        that case.

    Examples
    --------
    >>> import tempfile
    >>> import fwsp
    >>> ax = fwsp.plot_solution(fwsp.solve(fwsp.load("three-arm")))
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     [file.name for file in fwsp.save_figure(ax, f"{directory}/optimum")]
    ['optimum.png', 'optimum.pdf', 'optimum.csv']
    """
    contents = render_figure(ax, stem, svg)
    write_outputs(contents)
    return list(contents)


def render_figure(ax: Axes, stem: str | PathLike[str], svg: bool) -> dict[Path, bytes]:
    """Return the content of each file that `save_figure` writes."""
    figure: Any = ax.figure
    contents = {}
    with styled(), _freeze_layout(figure.figure):
        for extension in ["png", "pdf", "csv"] + ["svg"] * svg:
            buffer = io.BytesIO()
            if extension == "csv":
                buffer.write(_format_table(get_columns(ax)).encode())
            else:
                figure.figure.savefig(buffer, format=extension, metadata=_METADATA[extension])
            contents[Path(f"{stem}.{extension}")] = buffer.getvalue()
    return contents


@contextmanager
def _freeze_layout(figure: Figure) -> Iterator[None]:
    """Compute the layout once, so that saving each format does not repeat it."""
    engine, dpi = figure.get_layout_engine(), figure.dpi
    try:
        # At the PNG's resolution, whose measures of the text are then reused.
        figure.set_dpi(SETTINGS["savefig.dpi"])
        if engine:
            engine.execute(figure)
        figure.set_layout_engine(None)
        yield
    finally:
        figure.set_dpi(dpi)
        figure.set_layout_engine(engine)


def _format_table(columns: Mapping[str, Any]) -> str:
    """Format `columns` as CSV. Short columns are padded with nan, which pgfplots skips."""
    cells = [
        [_format_cell(value) for value in np.ravel(column).tolist()] for column in columns.values()
    ]
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(_format_header(columns))
    writer.writerows(zip_longest(*cells, fillvalue="nan"))
    return stream.getvalue()


def _format_header(names: Iterable[str]) -> list[str]:
    """Reduce `names` to word characters, and append a count to those that are then repeated."""
    header: dict[str, None] = {}
    for name in names:
        stem = re.sub(r"\W+", "_", name).strip("_")
        candidates = chain([stem], (f"{stem}_{number}" for number in count(2)))
        header[next(candidate for candidate in candidates if candidate not in header)] = None
    return list(header)


def _format_cell(value: Any) -> Any:
    """Escape text for pgfplots, which reads LaTeX and splits at any comma, even if quoted."""
    if not isinstance(value, str):
        return value
    return escape_csv_cell(escape_latex(value).replace(",", r"\symbol{44}").replace('"', "''"))
