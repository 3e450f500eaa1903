"""Rendering of a self-contained HTML page of claims and their evidence."""

import base64
import html
import platform
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import tostring

import jinja2
import joblib
import numpy as np
from latex2mathml.converter import convert_to_element
from markupsafe import Markup
from matplotlib.axes import Axes

from dynamics.jobs.job import Job, run_job
from dynamics.jobs.local import run_in_processes, run_serially
from dynamics.storage import require_replaceable, write_outputs
from figures.files import get_caption, render_figure

MAX_SERIAL_FIGURES = 12
LIBRARIES = ("fwsp", "numpy", "scipy", "numba", "sympy", "python-flint", "matplotlib")
VERDICT_DEFINITIONS = {
    "refuted": "a finite statement is violated",
    "inconclusive": "not settled by the work done",
    "holds": "no violation beyond the numerical error",
    "proved": "in exact or ball arithmetic, or by construction",
}


@dataclass
class Section:
    """One section of a page. Every field except `latex` is shown as plain text.

    Attributes
    ----------
    name : str
        The identifier of the section, used as its HTML anchor.
    title : str
        The heading.
    verdict : str, optional
        The verdict. Only sections that have one appear in the summary table.
    statement : str
        A paragraph under the heading.
    facts : mapping of str to object
        A table of text, numbers, arrays or mappings of these. A mapping of strings is collapsed.
    figures : mapping of str to matplotlib.axes.Axes
        The figures by file stem. Each stem must be unique in the page. A picklable function that
        returns the Axes may stand for them, so that many figures are drawn on every core.
    latex : str or sequence of str
        Displayed formulas, without dollar signs.
    group : str
        A heading shared by consecutive sections.
    digest : mapping of str to str
        Extra cells in the summary table, by column heading. A group shares its headings.
    is_folded : bool
        Whether only the heading shows until it is clicked. A folded section appears in the summary
        table only if it has a `digest`.
    badge : str
        Text that replaces the verdict and its sign, where a tick would mislead.

    Examples
    --------
    >>> import fwsp
    >>> section = fwsp.Section("value", "The value is 2/9", "proved", facts={"F*": 2 / 9})
    >>> section.verdict
    'proved'
    """

    name: str
    title: str
    verdict: str | None = None
    statement: str = ""
    facts: Mapping[str, object] = field(default_factory=dict)
    figures: Mapping[str, Axes | Callable[[], Axes]] = field(default_factory=dict)
    latex: str | Sequence[str] = ()
    group: str = ""
    digest: Mapping[str, str] = field(default_factory=dict)
    is_folded: bool = False
    badge: str = ""


class _EmbeddedImage(NamedTuple):
    name: str
    png: str
    caption: str
    inches: float


def write_page(
    file: str | PathLike[str],
    title: str,
    lead: str,
    sections: Sequence[Section],
    provenance: Mapping[str, object],
    svg: bool = False,
) -> Path:
    """Write a self-contained HTML page, and export its figures to ``figures/`` beside it.

    Parameters
    ----------
    file : str or path-like
        The path of the page.
    title : str
        The title of the page.
    lead : str
        The introduction. Its first line is the main result, and later lines use a smaller font.
    sections : sequence of Section
        The sections, in order.
    provenance : mapping of str to object
        How to repeat the computation, such as the command and the seed. The versions of Python
        and the libraries are appended.
    svg : bool, default False
        Whether to write SVG too.

    Returns
    -------
    pathlib.Path
        The path of the page.

    Raises
    ------
    WriteError
        If an output file exists and is not an unmodified output of fwsp. Nothing is written in
        that case.

    Examples
    --------
    >>> import tempfile
    >>> import fwsp
    >>> section = fwsp.Section("value", "The value is 2/9", "proved", facts={"F*": 2 / 9})
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     fwsp.write_page(f"{directory}/page.html", "Notes", "One claim.", [section], {}).name
    'page.html'
    """
    file = Path(file)
    require_replaceable(file)
    figures = {name: source for section in sections for name, source in section.figures.items()}
    job = Job("Drawing the figures", partial(_render_image, file.parent / "figures", svg, figures))
    is_parallel = len(figures) > MAX_SERIAL_FIGURES and all(map(callable, figures.values()))
    executor = partial(run_in_processes, worker_count=joblib.cpu_count())
    rendered = run_job(job, list(figures), executor if is_parallel else run_serially)
    images = {name: image for name, (image, _) in zip(figures, rendered)}
    contents = {path: content for _, files in rendered for path, content in files.items()}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"text": format_value, "typeset": render_mathml}
    environment.tests["listing"] = is_text_mapping
    page = environment.get_template("page.html").render(
        title=title,
        lead=lead.splitlines(),
        sections=sections,
        verdict_counts=Counter(
            section.verdict for section in sections if section.verdict and not section.badge
        ),
        definitions=VERDICT_DEFINITIONS,
        images=images,
        provenance={**provenance, "Versions": _format_versions()},
    )
    write_outputs(contents | {file: page.encode()})
    return file


def _render_image(
    directory: Path, svg: bool, figures: Mapping[str, Axes | Callable[[], Axes]], name: str
) -> tuple[_EmbeddedImage, dict[Path, bytes]]:
    """Return the figure `name` as the page embeds it, and the content of its files."""
    source, stem = figures[name], re.sub(r"[^\w-]+", "-", name)
    ax = source() if callable(source) else source
    contents = render_figure(ax, directory / stem, svg)
    png = base64.b64encode(contents[directory / f"{stem}.png"]).decode()
    return _EmbeddedImage(stem, png, get_caption(ax), ax.figure.figure.bbox_inches.width), contents


def _format_versions() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    machine = f"{platform.system()} {platform.machine()}"
    return f"{libraries}; Python {platform.python_version()} on {machine}"


def format_value(value: Any, exact: bool = False, max_entries: int = 200) -> str:
    """Format `value` with six digits (all if `exact`), and lists with up to `max_entries`."""
    if isinstance(value, Mapping):
        return "; ".join(
            f"{key} = {format_value(entry, exact, max_entries)}" for key, entry in value.items()
        )
    if isinstance(value, (list, tuple)) or np.ndim(value):
        entries = [format_value(entry, exact, max_entries) for entry in value[:max_entries]]
        ellipsis = [f"… {len(value) - max_entries:,} more"] if len(value) > max_entries else []
        return f"({', '.join(entries + ellipsis)})"
    return f"{value:.6g}" if isinstance(value, float) and not exact else str(value)


def is_text_mapping(value: Any) -> bool:
    """Return whether `value` maps to strings only, and so is shown as a collapsed table."""
    return isinstance(value, Mapping) and all(isinstance(entry, str) for entry in value.values())


def render_mathml(latex: str) -> Markup:
    """Convert `latex` to MathML, or to a paragraph if it is only text, so that it wraps."""
    if sentence := re.fullmatch(r"\\text\{([^{}]*)\}", latex):
        return Markup("<p>{}</p>").format(sentence[1])
    tree = convert_to_element(latex, display="block")
    # The library keeps symbols as entities. Its own serialiser unescapes the whole document to
    # free them, which would turn any "<" in the formula into markup.
    for element in tree.iter():
        element.text = html.unescape(element.text or "")
    return Markup(tostring(tree, encoding="unicode"))
