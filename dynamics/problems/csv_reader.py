"""Reading a CSV table by one rule: every cell is a number, a label, a column name or a title.

A file with two plausible readings is rejected, with the line and the key that selects a reading.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.problems.cells import is_counter, parse_losslessly
from dynamics.problems.columns import (
    Column,
    TableLayout,
    classify_columns,
    find_totals,
    parse_columns,
    transpose_rows,
    validate_last_column,
)
from dynamics.problems.files import read_text
from dynamics.problems.headers import split_header
from dynamics.problems.rows import detect_delimiter, split_rows

MAX_MEGABYTES = 64
MAX_LOSSLESS_CELLS = 10_000
HEAD_LINE_COUNT = 80


class Table(NamedTuple):
    """The contents of a file. `exact_values` has text for each number that a float would round."""

    values: Array
    labels: tuple[str, ...] | None = None
    header: tuple[str, ...] | None = None
    ignored_columns: tuple[str, ...] = ()
    exact_values: list[object] | None = None


def read_csv(file: Path, layout: TableLayout) -> Table:
    """Return the table in `file`, or raise ProblemError if it is faulty or ambiguous."""
    # Python's csv module writes \r\r\n on Windows, unless the file is opened with newline="".
    lines = read_text(file, MAX_MEGABYTES).replace("\r\r\n", "\n").splitlines()
    delimiter = detect_delimiter(file.name, lines, layout.width == 1, layout.index)
    if tail := lines[HEAD_LINE_COUNT:]:
        with suppress(ValueError, ProblemError):  # An irregular file is parsed whole, below.
            return _parse_table(file.name, lines[:HEAD_LINE_COUNT], delimiter, layout, tail)
    return _parse_table(file.name, lines, delimiter, layout)


def _parse_table(
    name: str, lines: list[str], delimiter: str, layout: TableLayout, tail: Sequence[str] = ()
) -> Table:
    """Parse `lines`, and append the lines of `tail`, which numpy reads with the same layout."""
    header = True if layout.columns and layout.header is None else layout.header
    names, body = split_header(
        *split_rows(name, lines, delimiter), header, layout.is_header_shared, layout.index
    )
    columns = transpose_rows(names, body)
    numeric, others = classify_columns(columns, body, layout)
    values, numerals = parse_columns(numeric, body, layout.decimal)
    text = [list(column.cells) for column in others]
    if tail:
        records = _read_tail(tail, delimiter, numeric, max(len(names), columns[-1].number))
        values = np.vstack([values, np.array([records[str(c.number)] for c in numeric]).T])
        for cells, column in zip(text, others):
            cells += map(str.strip, records[str(column.number)] if cells else ())
        body += body[-1:] * len(records)
    validate_last_column(numeric, values, body[0], layout)
    totals = find_totals(next(filter(None, text), ()), values, body, layout.totals)
    values, labels = np.delete(values, totals, 0), None
    for column, cells in zip(others, text):
        if 0 < len({*cells} - {""}) == len(cells) - cells.count("") and not is_counter(cells):
            indices = np.delete(np.arange(len(cells)), totals).tolist()
            labels = tuple(cells[n] or f"row {n + 1}" for n in indices)
            others.remove(column)
            break
    headings = tuple(column.name or "" for column in numeric)
    if layout.is_list and len(numeric) > 1:
        if len(values) > 1:
            raise ProblemError(
                f"{name} has {len(values)} rows and {len(numeric)} columns of numbers from line "
                f"{body[0].line}, where one row or one column is needed: select one with "
                'columns = ["name"], or set index = true if the first names the rows.'
            )
        labels = None if any(re.fullmatch(r"([VX]?\d+)?", text) for text in headings) else headings
    values, exact = values.ravel() if layout.is_list else values, None
    if not tail and (values.size <= MAX_LOSSLESS_CELLS or "/" in "".join(numerals.flat)):
        parsed = np.frompyfunc(parse_losslessly, 1, 1)(np.delete(numerals, totals, 0))
        exact = parsed.reshape(values.shape).tolist() if str in map(type, parsed.flat) else None
    ignored = tuple(column.name or f"column {column.number}" for column in others)
    return Table(values, labels, headings if all(headings) else None, ignored, exact)


def _read_tail(lines: Sequence[str], delimiter: str, numeric: list[Column], width: int) -> Array:
    """Return a record for each line. Raise ValueError unless there are many, of plain numbers."""
    head, text = " ".join(cell for column in numeric for cell in column.cells), "\n".join(lines)
    is_plain = not re.search("[,/%]", head) and "#" not in text and text.count('"') % 2 == 0
    # A point that is not followed by exactly three digits cannot separate thousands.
    has_known_mark = "." not in text or re.search(r"\.(?!\d{3}\b)|\b0\.", head)
    if is_plain and has_known_mark and len(lines) * len(numeric) > MAX_LOSSLESS_CELLS:
        numbers = {column.number for column in numeric}
        dtype = [(str(n), float if n in numbers else object) for n in range(1, width + 1)]
        rows = np.loadtxt(lines, dtype, None, delimiter.strip(" ") or None, quotechar='"', ndmin=1)
        is_finite = all(np.isfinite(rows[str(n)]).all() for n in numbers)
        if is_finite and rows.size == len(lines) - lines.count(""):
            return rows
    raise ValueError("The lines need the full parser.")
