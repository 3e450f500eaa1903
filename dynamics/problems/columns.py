"""Classifying each column of a CSV table as numbers, labels or notes, and reading its values."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise, zip_longest
from typing import NamedTuple

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.frames import is_index_name, is_number, is_text_column
from dynamics.problems.cells import detect_decimal_mark, is_counter, normalize_number
from dynamics.problems.headers import get_label_format
from dynamics.problems.rows import CsvRow, suggest_key

_SUMMARY_WORD = "((grand |sub)?totals?|sum|average|avg|mean|all|overall|pooled|combined)"
_TOTAL = re.compile(rf"{_SUMMARY_WORD}( \(.*)?:?", re.IGNORECASE)
# A total is often rounded, or formed from numbers with more digits than the table shows.
SUMMARY_TOLERANCE = 0.015


@dataclass(frozen=True)
class TableLayout:
    """A table's expected width, and its keys in the problem. A list is one row or one column."""

    width: int | None = None
    header: bool | None = None
    index: bool | None = None
    is_list: bool = False
    is_header_shared: bool = False
    columns: Sequence[str] | None = None
    totals: bool | None = None
    decimal: str | None = None


class Column(NamedTuple):
    """The data cells of one column. `number` counts from 1."""

    number: int
    name: str | None
    cells: Sequence[str]


def transpose_rows(names: list[str], body: list[CsvRow]) -> list[Column]:
    """Return the columns of `body`. A short row has empty cells, which only notes accept."""
    short, long = (select(body, key=lambda row: len(row.cells)) for select in (min, max))
    width = len(long.cells)
    if max(len(short.cells), len(names)) < width and (names or is_number(long.cells[-1])):
        raise ProblemError(
            f"{long.file_name} is ragged: line {short.line} has {len(short.cells)} entries and "
            f"line {long.line} has {width}."
        )
    # A header that is one cell short has no name for the row index.
    padding = [""] if len(names) == width - 1 > 0 else [None] * (width - len(names))
    records = zip_longest([*padding, *names], *(row.cells for row in body), fillvalue="")
    columns = [Column(n, record[0], record[1:]) for n, record in enumerate(records, 1)]
    return [column for column in columns if column.name != "" or any(column.cells)]


def classify_columns(
    columns: list[Column], body: list[CsvRow], layout: TableLayout
) -> tuple[list[Column], list[Column]]:
    """Return the columns of numbers, and the others in their order of precedence as labels."""
    first, row = columns[0], body[0]
    leading = [c for c in columns[:-1] if c.number <= 1 + (first.name == "")]
    text = [column for column in columns if is_text_column(column.cells, column in leading)]
    is_declared = is_index_name(first.name) if layout.index is None else layout.index
    if layout.columns:
        numeric = [_find_column(columns, name, row.file_name) for name in layout.columns]
        text += [first] * (is_declared and first not in text)
        unused = [column._replace(cells=()) for column in columns if column not in numeric + text]
        return numeric, [column for column in text if column not in numeric] + unused
    if len(body) == 1:  # A single row does not show which of its cells should be numbers.
        text = [column for column in text if column.number == 1 and layout.index is not False]
        if text and layout.is_list and not (layout.index or is_index_name(first.name or "")):
            row.reject_as_ambiguous(
                "led by the row's name or a faulty number", suggest_key("index")
            )
    numeric = [column for column in columns if column not in text]
    if len(numeric) > 1 and numeric[0] is first and _is_index(numeric, body, layout):
        # Each round trip through pandas adds another index column.
        text += [c for c in numeric[:-1] if c is first or "Unnamed: 0" in (c.name or "")]
        numeric = [column for column in numeric if column not in text]
    if not numeric:
        raise ProblemError(f"{row.file_name} has no column of numbers.")
    for number, name, _ in numeric if len(numeric) > 1 and not (layout.width and body[1:]) else ():
        is_index = len(body) > 1 and number > 1 and name and is_index_name(name)
        if is_index or re.fullmatch("totals?|sum", (name or "").lower()):
            readings = f"data, or hold an index or a total in column {number} ({name!r:.40})"
            row.reject_as_ambiguous(readings, "list the data in columns = [...]")
    return numeric, text


def _find_column(columns: list[Column], name: str, file_name: str) -> Column:
    matches = [column for column in columns if column.name == name]
    matches = matches or [c for c in columns if (c.name or "").casefold() == name.casefold()]
    if len(matches) != 1:
        raise ProblemError(
            f"columns names {name!r:.40}, but {file_name} has {len(matches)} columns with that "
            f"name; its header is {', '.join(column.name or '' for column in columns)!r:.200}."
        )
    return matches[0]


def _is_index(numeric: list[Column], body: list[CsvRow], layout: TableLayout) -> bool:
    """Return whether the first column, which is not text, identifies the rows."""
    _, name, cells = numeric[0]
    if layout.index is not None:
        return layout.index
    is_quoted = all(row.text[0] == '"' != row.text[-1] and row.text.count('"') == 2 for row in body)
    if is_quoted and "," not in "".join(cells):  # R quotes row names, and not numbers.
        return True
    if is_index_name(name):
        return name == "" or len(body) > 1 or not layout.is_list
    if layout.width is not None:
        is_one_row = layout.is_list and len(body) == 1
        return len(numeric) == layout.width + 1 and is_counter(cells) and not is_one_row
    if len(body) < 2 or not all(cell.isdecimal() and len(cell) < 20 for cell in cells):
        return False
    has_decimals = not any(all(c.lstrip("-").isdigit() for c in o.cells) for o in numeric[1:])
    is_identifier = has_decimals and len(set(cells)) == len(cells) and min(map(len, cells)) > 2
    # Two rows of integers are often consecutive by coincidence.
    is_significant = len(body) > 2 or (is_counter(cells) and (name is not None or has_decimals))
    if is_identifier or (is_significant and all(int(b) - int(a) == 1 for a, b in pairwise(cells))):
        body[0].reject_as_ambiguous("led by a row index or by data", suggest_key("index"))
    return False


def parse_columns(
    columns: list[Column], body: list[CsvRow], mark: str | None
) -> tuple[Array, Array]:
    """Return the values and their numerals, each of shape (rows, columns)."""
    cells = np.array([column.cells for column in columns], object).T
    flat_cells = cells.ravel().tolist()
    mark = mark or detect_decimal_mark(flat_cells, body[0].delimiter)
    if mark and not re.search(rf"[^-+\deE{mark}]", "".join(flat_cells)):
        numerals = cells if mark == "." else np.frompyfunc(str.replace, 3, 1)(cells, ",", ".")
        with suppress(ValueError):  # The loop below reports the line of the faulty cell.
            return numerals.astype(float), numerals
    numerals = cells.copy()
    for (i, j), cell in np.ndenumerate(cells):
        numerals[i, j] = is_number(cell) and (normalize_number(cell, mark) if mark else cell)
        if not numerals[i, j]:
            hint = " To omit a column, list the others in columns = [...]." * (len(columns) > 1)
            hint = f" The decimal mark is {mark!r}." if is_number(cell) else hint
            raise ProblemError(
                f"{body[i].file_name} has {repr(cell) if cell else 'nothing':.40} at line "
                f"{body[i].line}, column {columns[j].number}, where a number is needed.{hint}"
            )
    if not mark:
        row = body[np.argmax([len(re.findall("[.,]", c)) for c in flat_cells]) // len(columns)]
        remedy = 'use one decimal mark, and set decimal = "." or decimal = "," in the problem file'
        row.reject_as_ambiguous("written with a mark for decimals or thousands", remedy)
    values = np.vectorize(lambda text: float(Fraction(text) if "/" in text else text))(numerals)
    is_percent = np.char.endswith(cells.astype(str), "%")
    fraction = is_percent.mean(axis=0 if len(body) > 1 else 1, keepdims=True)
    is_ambiguous = (fraction >= 0.5) | (fraction > 0) & (abs(values) > 1)
    for i, _ in np.argwhere(is_ambiguous & ~is_percent & (values != 0)):
        body[i].reject_as_ambiguous(
            "a percentage or a plain number", "write % on all of a column or on none"
        )
    return values, numerals


def find_totals(
    labels: Sequence[str], values: Array, body: list[CsvRow], totals: bool | None
) -> list[int]:
    """Return the indices of the rows of totals, which the key `totals` must confirm."""
    if totals is False or len(body) < 3:
        return []
    indices = [n for n, label in enumerate(labels) if _TOTAL.fullmatch(label)]
    is_apart = body[-1].line - body[-2].line > 1 == body[-2].line - body[-3].line
    if not indices and _is_last_a_summary(labels, values, is_apart):
        indices = [-1]
    if indices and totals is None:
        body[indices[0]].reject_as_ambiguous(
            "a total (which is omitted) or data", suggest_key("totals")
        )
    return indices or ([-1] if totals else [])


def validate_last_column(
    columns: list[Column], values: Array, row: CsvRow, layout: TableLayout
) -> None:
    """Raise ProblemError if the last column may summarise the others."""
    names = [column.name or "" for column in columns]
    is_width_known = layout.columns or (layout.width and not layout.is_list)
    if len(names) > 2 and all(names) and not is_width_known and _is_last_a_summary(names, values.T):
        readings = f"data, or hold a total in column {columns[-1].number} ({names[-1]!r:.40})"
        row.reject_as_ambiguous(readings, "list the data in columns = [...]")


def _is_last_a_summary(labels: Sequence[str], values: Array, is_apart: bool = False) -> bool:
    """Return whether the last row of `values` may be the total or the mean of the others."""
    others, last = values[:-1], values[-1]
    is_total, is_mean = (
        bool(np.count_nonzero(others) > 2) and np.allclose(summary, last, SUMMARY_TOLERANCE, 0)
        for summary in (others.sum(axis=0), others.mean(axis=0))
    )
    if is_apart or not labels:
        return is_apart and (is_total or is_mean)
    is_named = [bool(re.search(rf"\b{_SUMMARY_WORD}\b", label, re.IGNORECASE)) for label in labels]
    # Labels such as a, b, c or arm 1, arm 2, arm 3 show that an agreement is a coincidence.
    formats = {get_label_format(label) for label in labels[:-1]}
    is_series = len(formats) == 1 and (len(labels[0]) == 1 or "0" in min(formats))
    if is_series and get_label_format(labels[-1]) in formats:
        return False
    return (is_named[-1] and not all(is_named)) or is_total or (is_mean and is_series)
