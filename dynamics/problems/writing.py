"""Writing the keys of a problem as a problem file."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np


def convert_to_plain(value: Any) -> Any:
    """Return `value` in lists, dicts, strings and built-in numbers, without rounding any."""
    if isinstance(value, Mapping):
        return {str(key): convert_to_plain(item) for key, item in value.items()}
    if isinstance(value, (np.ndarray, np.generic)):
        return convert_to_plain(value.tolist())
    if isinstance(value, (list, tuple)):
        return [convert_to_plain(item) for item in value]
    return value if isinstance(value, (bool, int, float, str)) else str(value)


def format_problem(problem: Mapping[str, Any], comment: str = "") -> str:
    """Return the TOML text of `problem`, under the lines of `comment`."""
    printable = ("".join(filter(str.isprintable, line)) for line in comment.splitlines())
    lines = [f"# {line}" for line in printable]
    lines += [_format_pair(*pair) for pair in convert_to_plain(problem).items()]
    return "\n".join(lines) + "\n"


def _format_pair(key: str, value: Any) -> str:
    name = key if key.isascii() and key.isidentifier() else _format_value(key)
    return f"{name} = {_format_value(value)}"


def _format_value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_format_pair(*pair) for pair in value.items())} }}"
    # JSON's numbers, strings and arrays are also TOML, which escapes one more character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
