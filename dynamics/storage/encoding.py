"""Converting a result to JSON and arrays, and back. A non-JSON value becomes {"kind": content}."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.game import Game
from dynamics.saved_format import SAVED_TYPES
from dynamics.storage.games import decode_game, encode_game
from dynamics.storage.registry import find_saved_type, is_lazy_attribute


class Encoder:
    """Collects `objects` and `arrays`, each once however often a result refers to it."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.arrays: list[Array] = []
        # Each value is kept alive here, so that no other can reuse its id.
        self._references: dict[int, tuple[Any, dict[str, int]]] = {}

    def encode(self, value: Any) -> Any:
        """Return the JSON form of `value`, or raise ProblemError if it cannot be saved."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, (bool, int, str)):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {"float": str(value)}
        if isinstance(value, (np.ndarray, Game)) or type(value) in SAVED_TYPES:
            if id(value) not in self._references:
                self._references[id(value)] = value, self._append_value(value)
            return self._references[id(value)][1]
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if type(value) is tuple:
            return {"tuple": [self.encode(item) for item in value]}
        if isinstance(value, Mapping):
            return {"dict": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        if isinstance(value, Fraction):
            return {"fraction": [value.numerator, value.denominator]}
        if type(value).__module__.startswith("sympy."):
            from dynamics.storage.expressions import encode_expression

            return {"expression": encode_expression(value)}
        raise ProblemError(f"A result that holds a {type(value).__name__} cannot be saved.")

    def _append_value(self, value: Any) -> dict[str, int]:
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject:
                raise ProblemError("A result that holds an array of objects cannot be saved.")
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        if isinstance(value, Game):
            tag, content = "game", encode_game(value)
        else:
            cls, tag, attributes = SAVED_TYPES[type(value)]
            content = {
                field: getattr(value, name)
                for field, name in attributes.items()
                if not is_lazy_attribute(cls, name) or name in vars(value)
            }
        encoded = {field: self.encode(item) for field, item in content.items()}
        self.objects.append({"kind": tag, "fields": encoded})
        return {"object": len(self.objects) - 1}


class Decoder:
    """Rebuilds the `objects` of an Encoder. `read_array` returns the array with a given index."""

    def __init__(self, objects: list[dict[str, Any]], read_array: Callable[[int], Array]) -> None:
        self._read_array = cache(read_array)
        self._objects: list[Any] = []
        # An object refers only to those before it.
        for record in objects:
            attributes = {name: self.decode(item) for name, item in record["fields"].items()}
            self._objects.append(_create_instance(record["kind"], attributes))

    def decode(self, node: Any) -> Any:
        """Return the value whose JSON form is `node`."""
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((kind, content),) = node.items()
        match kind:
            case "object":
                return self._objects[content]
            case "array":
                return self._read_array(content)
            case "float":
                return float(content)
            case "tuple":
                return tuple(self.decode(content))
            case "dict":
                return dict(self.decode(content))
            case "fraction":
                return Fraction(*map(int, content))
            case "expression":
                from dynamics.storage.expressions import decode_expression

                return decode_expression(content)
        raise ValueError(f"it holds the unknown kind {kind!r:.40}")


def _create_instance(tag: str, fields: dict[str, Any]) -> Any:
    if tag == "game":
        return decode_game(**fields)
    cls, _, attributes = find_saved_type(tag)
    values = {attributes[field]: value for field, value in fields.items()}
    computed = {name: values.pop(name) for name in list(values) if is_lazy_attribute(cls, name)}
    instance = cls(**values)
    if computed:
        vars(instance).update(computed)
    return instance
