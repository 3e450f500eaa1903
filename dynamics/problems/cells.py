"""Converting the numbers in the cells of a CSV table."""

import re
from collections.abc import Sequence
from decimal import Decimal

FLOAT_DIGITS = 15
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([.,]\d{3})+")


def is_counter(cells: Sequence[str], starts: Sequence[int] = (0, 1)) -> bool:
    """Return whether `cells` are consecutive integers from one of `starts`."""
    return any(all(cell == str(n) for n, cell in enumerate(cells, start)) for start in starts)


def detect_decimal_mark(cells: Sequence[str], delimiter: str) -> str | None:
    """Return the decimal mark of `cells`, or None if a mark could also separate thousands."""
    text = "".join(cells)
    mark = "," if "," in text else "."
    if mark == "," and "." in text:
        return None
    if mark not in text or not all(_GROUPED.fullmatch(cell) for cell in cells if mark in cell):
        return mark
    # Every mark precedes three digits, so only the mark that is usual with `delimiter` is accepted.
    suggests_thousands = any(c.count(mark) > 1 or re.fullmatch(r"-?\d{2,}", c) for c in cells)
    return mark if (mark == ",") == (delimiter == ";") and not suggests_thousands else None


def normalize_number(cell: str, decimal_mark: str) -> str | None:
    """Return a number in Python's syntax, or None if it does not use `decimal_mark`."""
    separator = "," if decimal_mark == "." else "."
    integer, _, rest = cell.rstrip("% \xa0\u202f").partition(decimal_mark)
    if re.search("[.,]", rest) or (separator in integer and not _GROUPED.fullmatch(integer)):
        return None
    numeral = "".join(cell.split()).replace(separator, "").replace(",", ".").replace("−", "-")
    if numeral.endswith("%"):
        sign, digits, exponent = Decimal(numeral[:-1]).as_tuple()
        return str(Decimal((sign, digits, int(exponent) - 2)))
    return numeral


def parse_losslessly(numeral: str) -> float | str:
    """Return a float if its repr has the value of `numeral`, and otherwise the text."""
    if "/" in numeral:
        return numeral
    value = float(numeral)
    is_exact = len(numeral) <= FLOAT_DIGITS or Decimal(repr(value)) == Decimal(numeral)
    return value if is_exact else numeral.replace("_", "")
