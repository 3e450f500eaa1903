"""The label columns and index columns of a table, which is a data frame or a CSV file."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

from dynamics.errors import ProblemError

SAMPLE_SIZE = 50
_NUMBER = re.compile(
    r"[-+−]?(\d{1,300} ?/ ?0*[1-9]\d{0,300}"
    r"|(\d+(\.\d*|,\d+)?|[.,]\d+|[1-9]\d{0,2}((,\d{3})+(\.\d+)?|(\.\d{3})+(,\d+)?))"
    r"([eE][-+−]?\d{1,4})?(\s?%)?)"
)
# A missing value, an expression, or a number with a unit, a currency or a stray character.
_MALFORMED_NUMBER = re.compile(
    r"[-+<#]?(n[./]?a\.?|n\.d\.|nan|null|none|missing|inf|infinity|true|false|pi|tbd|pending"
    r"|unknown|(not|see) .*)>?|#\S+[!?]|\S\.\d+|[a-z ]+ \d+\.\d+|[-+−~<>$€£]?[\d.,]*+(?<=\d).*"
    r"|\S*\w[*^]\w\S*|-\w|[a-z]+/\d+",
    re.IGNORECASE,
)
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d+")
_INDEX = re.compile(
    r"|#|index|(.*[-_ .])?id|(?-i:.*[a-z]I[Dd])|arms?|row|label|name|target|unnamed: [\d.]+",
    re.IGNORECASE,
)


def is_number(cell: str) -> bool:
    """Return whether `cell` is a decimal, a percentage or a fraction."""
    return _NUMBER.fullmatch(cell) is not None


def is_text(cell: str) -> bool:
    """Return whether `cell` can be a label: a date, a tag such as #1, or text with a letter."""
    return bool(re.search(r"[^\W\d_]|^#\d+$", cell) or _DATE.match(cell)) and not is_number(cell)


def is_name(cell: str) -> bool:
    """Return whether `cell` is text that cannot be a missing or malformed number."""
    if calls := re.findall(r"\b([a-z]+)\([\d.]", cell.lower()):
        from dynamics.formulas.functions import FUNCTIONS  # This imports sympy, which is slow.

        if not FUNCTIONS.keys().isdisjoint(calls):
            return False
    return is_text(cell) and bool(_DATE.match(cell) or not _MALFORMED_NUMBER.fullmatch(cell))


def is_index_name(name: str | None) -> bool:
    """Return whether a column with this name identifies the rows."""
    return name is not None and _INDEX.fullmatch(name) is not None


def is_text_column(cells: Sequence[str], is_leading: bool) -> bool:
    """Return whether `cells` are labels or notes. Only a leading column may be like `10 mg`."""
    sample = list(islice((cell for cell in cells if cell not in ("", "NA")), SAMPLE_SIZE))
    count = sum(is_name(c) or (is_leading and is_text(c) and c[0].isdigit()) for c in sample)
    return 2 * count > (0 if is_leading else len(sample)) and not any(map(is_number, cells))


def index_by_labels(table: Any) -> Any:
    """Return a data frame's columns of numbers, indexed by its first text column."""
    if not hasattr(table, "set_index") or table.shape[1] < 2:
        return table
    text = [
        n
        for n, (_, cells) in enumerate(table.items())
        if all(isinstance(cell, str) for cell in cells) and is_text_column(cells, n == 0)
    ]
    start = is_index_name(str(table.columns[0]))
    numeric = table.iloc[:, [n for n in range(start, table.shape[1]) if n not in text]]
    return numeric.set_index(table.iloc[:, text[0]]) if text else numeric


def validate_same_order(**tables: tuple[Any, str]) -> None:
    """Raise ProblemError if two (table, axis) pairs list the same names in different orders."""
    first_seen: dict[frozenset[Any], tuple[str, list[Any]]] = {}
    for key, (table, axis) in tables.items():
        names = getattr(table, axis, None)
        if names is None or callable(names):  # A list's `index` is a method.
            continue
        other, order = first_seen.setdefault(frozenset(names), (key, list(names)))
        if order != list(names):
            raise ProblemError(
                f"{key} and {other} have the same names in different orders: reorder one of them."
            )
