"""Readers of untrusted input."""

from __future__ import annotations

import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any


def require(condition: object, message: str) -> None:
    """Reject the certificate with `message` unless `condition` holds."""
    if not condition:
        raise ValueError(message)


def require_keys(record: Any, required: str, optional: str = "") -> None:
    """Require an object with the space-separated keys `required`, and no unknown key."""
    require(isinstance(record, dict), f"expected an object with the keys {required}")
    wrong = (record.keys() - optional.split()) ^ set(required.split())
    require(not wrong, f"missing or unsupported keys {sorted(wrong)}")


def read_list(values: Any, read_entry: Callable, length: int | None = None) -> list:
    """Read a nonempty list with `read_entry`."""
    require(isinstance(values, list) and values, "expected a nonempty list")
    require(length in (None, len(values)), f"expected {length} entries, not {len(values)}")
    return [read_entry(value) for value in values]


def read_number(value: Any) -> Fraction:
    """Read an integer, or a string such as "2/9" or "1.5e-3"."""
    pattern = r"-?\d+(/\d+|(\.\d+)?(e[-+]?\d{1,3})?)"
    require(re.fullmatch(pattern, str(value), re.ASCII), f"{value!a:.40} is not an exact number")
    return Fraction(str(value))


def read_index(value: Any, count: int) -> int:
    """Convert an integer from 1 to `count` to an index from 0."""
    require(str(value).isdecimal() and 1 <= int(value) <= count, f"{value!a} is not in 1..{count}")
    return int(value) - 1


def read_table(rows: Any, width: int | None = None) -> list[list[Fraction]]:
    """Read a rectangular table."""
    return read_list(rows, lambda row: read_list(row, read_number, width or len(rows[0])))


def read_sparse(entries: Any, count: int) -> dict[int, Fraction]:
    """Read an object that maps indices from 1 to numbers."""
    return {read_index(key, count): read_number(value) for key, value in entries.items()}


def read_weights(values: Any, count: int | None = None, interior: bool = False) -> list[Fraction]:
    """Read a probability vector, whose entries must be positive if `interior`."""
    weights = read_list(values, read_number, count)
    require(sum(weights) == 1 and min(weights) >= 0, "weights must be nonnegative and sum to 1")
    require(all(weights) or not interior, "the allocation must have positive entries")
    return weights
