"""The base class of results, which provides summaries, a data frame and tab completion."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np

from dynamics.arrays import Array

if TYPE_CHECKING:
    from pandas import DataFrame

FrameData: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""The columns by name, or one record for each row."""

MAX_HTML_ROWS = 60


class Result:
    """The base class of results. Declare a subclass with `@dataclass(repr=False, eq=False)`."""

    exported: ClassVar[tuple[str, ...]] = ()
    """The attributes that `as_dict` returns."""
    internal_members: ClassVar[tuple[str, ...]] = ("exported", "internal_members")
    """The members that `dir` and the reference omit, in addition to those of the base classes."""

    def summary(self) -> str:
        """Return a few lines of plain text, which `repr` and the command line also show.

        Returns
        -------
        str
            The summary.
        """
        raise NotImplementedError

    def as_dict(self) -> dict[str, Any]:
        """Return the public attributes, which the command line's `--json` also prints.

        Returns
        -------
        dict
            The value of each attribute in `exported`, by name.
        """
        return {name: getattr(self, name) for name in self.exported}

    def to_frame(self) -> "DataFrame":
        """Return the data as a pandas DataFrame, with one row for each observation.

        Returns
        -------
        pandas.DataFrame
            The rows and columns that docs/notebooks.md lists for this type of result.

        Examples
        --------
        >>> import fwsp
        >>> fwsp.solve(fwsp.bandit([1, 0])).to_frame().round(3)
             arm    p  sampled
        0  arm 1  0.5     True
        1  arm 2  0.5     True
        """
        import pandas

        return pandas.DataFrame(self._build_frame_data())

    def _build_frame_data(self) -> FrameData:
        """Return the data of `to_frame`. The default is one row with the exported attributes."""
        return [self.as_dict()]

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return format_html(self.summary())

    def __dir__(self) -> list[str]:
        return select_public_members(type(self), super().__dir__())


def select_public_members(owner: type, names: Iterable[str]) -> list[str]:
    """Return the `names` that are not private, nor in `internal_members` of `owner` or a base."""
    internal = {name for base in owner.__mro__ for name in vars(base).get("internal_members", ())}
    return [name for name in names if not name.startswith("_") and name not in internal]


def split_columns(prefix: str, matrix: Array) -> dict[str, Array]:
    """Return the columns of `matrix`, named by `prefix` and a number from 1."""
    return {f"{prefix}{number}": column for number, column in enumerate(matrix.T, 1)}


def format_html(*blocks: str | Sequence[Sequence[str]]) -> str:
    """Format `blocks` as escaped HTML. Each is text, or a table whose first row is the header."""
    elements = [
        f'<pre style="white-space: pre-wrap">{escape(block)}</pre>'
        if isinstance(block, str)
        else _format_html_table(*block)
        for block in blocks
        if block
    ]
    # These classes stop MathJax 2 and 3 from typesetting a label that contains dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(elements)}</div>'


def _format_html_table(header: Sequence[str], *rows: Sequence[str]) -> str:
    def format_row(tag: str, cells: Sequence[str]) -> str:
        elements = (f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{''.join(elements)}</tr>"

    body = "".join(format_row("td", row) for row in rows[:MAX_HTML_ROWS])
    if len(rows) > MAX_HTML_ROWS:
        body += format_row("td", [f"... {len(rows) - MAX_HTML_ROWS:,} more"])
    return f"<table><thead>{format_row('th', header)}</thead><tbody>{body}</tbody></table>"


def format_vector(values: Array, digits: int = 6, max_entries: int = 12) -> str:
    """Format a vector on one line, truncated after a maximum number of entries."""
    entries = [f"{value:.{digits}g}" for value in np.asarray(values)[:max_entries]]
    if len(values) > max_entries:
        entries.append(f"... {len(values) - max_entries} more")
    return f"({', '.join(entries)})"


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, in the singular or the plural."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
