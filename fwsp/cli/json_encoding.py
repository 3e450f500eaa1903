"""Encoding results as strictly valid JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from dynamics.arrays import Array
from dynamics.games.game import Game
from dynamics.results import Result

# From this row length, finding a row's distinct values costs less than formatting its repeats.
MIN_DEDUPLICATED_LENGTH = 64


def encode_json(value: Any) -> str:
    """Return `value` as a JSON document."""
    if isinstance(value, Mapping):
        members = (f"{json.dumps(str(key))}: {encode_json(item)}" for key, item in value.items())
        return f"{{{', '.join(members)}}}"
    is_table = isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype == np.float64
    if is_table and value.shape[1] >= MIN_DEDUPLICATED_LENGTH and np.isfinite(value).all():
        return f"[{', '.join(map(_encode_row, value))}]"
    return json.dumps(to_json_value(value), allow_nan=False)


def _encode_row(row: Array) -> str:
    """Format each distinct value once, since most weights of a large iterate are equal."""
    bits = row.view(np.int64)
    ordered = np.sort(bits)
    distinct = ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
    texts = np.array(list(map(repr, distinct.view(np.float64).tolist())), dtype=object)
    return f"[{', '.join(texts[distinct.searchsorted(bits)].tolist())}]"


def to_json_value(value: Any) -> Any:
    """Convert `value` to JSON types. NaN becomes None, and an infinity becomes a string."""
    if isinstance(value, (np.ndarray, np.generic)):
        if value.dtype.kind == "f" and np.isfinite(value).all():
            return value.tolist()
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, Result):
        value = value.as_dict()
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif is_dataclass(value) and not isinstance(value, Game):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [to_json_value(item) for item in value]
    return str(value)
