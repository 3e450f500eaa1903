"""Validation of arguments. Each function raises a `ProblemError` that names the argument."""

import difflib
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError

# The tolerance on the sum of a probability vector, so that decimals such as 0.333333 are accepted.
SIMPLEX_TOLERANCE = 1e-5


def validate_array(name: str, values: Any, ndim: int) -> Array:
    """Return `values` as a new, finite, non-empty float64 array with `ndim` dimensions.

    A single row or column is accepted as a vector.
    """
    try:
        if np.iscomplexobj(values):
            raise TypeError
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise ProblemError(_explain_conversion_error(name, values)) from None
    if hasattr(values, "fill_value"):  # A masked entry is missing, regardless of its stored value.
        array[np.ma.getmaskarray(values)] = np.nan
    if ndim == 1 and array.ndim == 2 and 1 in array.shape:
        array = array.ravel()
    if array.size == 0:
        raise ProblemError(f"{name} is empty.")
    if array.ndim != ndim:
        shapes = ("one number", "a list of numbers", "a table of numbers, as a list of rows")
        raise ProblemError(f"{name} must be {shapes[ndim]}, but it has shape {array.shape}.")
    if not np.isfinite(array).all():
        indices = np.argwhere(~np.isfinite(array))[0]
        axes = ("entry",) if ndim == 1 else ("row", "column")
        location = ", ".join(f"{axis} {index + 1}" for axis, index in zip(axes, indices))
        entry = f"has {array[tuple(indices)]} at {location}" if ndim else f"is {array}"
        raise ProblemError(f"{name} {entry}, where a finite number is needed.")
    return array


def _explain_conversion_error(name: str, values: Any) -> str:
    cells = np.asarray(values, dtype=object) if hasattr(values, "shape") else values
    if isinstance(cells, (list, tuple)) or np.ndim(cells):
        rows = [row if isinstance(row, (list, tuple, np.ndarray)) else [row] for row in cells]
        for index, row in enumerate(rows, 1):
            if len(row) != len(rows[0]):
                return (
                    f"{name} is ragged: row {index} has {len(row)} entries "
                    f"and row 1 has {len(rows[0])}."
                )
            for cell in row:
                if not isinstance(cell, Real):
                    return f"{name} has {cell!r:.40} in row {index}, where a number is needed."
    return f"{name} must hold real numbers, not {values!r:.40}."


def validate_float(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a finite float in [low, high]."""
    is_builtin = isinstance(value, (int, float)) and abs(value) < 1e300
    result = float(value if is_builtin else validate_array(name, value, 0))
    if not low <= result <= high:
        bounds = f"at least {low:g}" if result < low else f"at most {high:g}"
        raise ProblemError(f"{name} must be {bounds}, not {result:g}.")
    return result


def validate_integer(name: str, value: Any, low: int = 0, high: float = math.inf) -> int:
    """Return `value` as an integer in [low, high]. It may be written as a float such as 1e7."""
    if not validate_float(name, value, low, high).is_integer():
        raise ProblemError(f"{name} must be a whole number, not {value}.")
    return int(value) if isinstance(value, (int, np.integer)) else int(float(value))


def validate_simplex_point(name: str, values: Any, size: int, interior: bool) -> Array:
    """Return a probability vector with `size` entries, which must be positive if `interior`."""
    point = validate_array(name, values, 1)
    if len(point) != size:
        raise ProblemError(f"{name} has {len(point)} entries, but the game needs {size}.")
    argmin = int(point.argmin())
    if point[argmin] < 0:
        raise ProblemError(f"{name} is off the simplex: entry {argmin + 1} is {point[argmin]:g}.")
    if abs(point.sum() - 1) > SIMPLEX_TOLERANCE:
        raise ProblemError(f"{name} is off the simplex: its entries sum to {point.sum():.9g}.")
    if interior and point[argmin] == 0:
        raise ProblemError(
            f"{name} is on the boundary of the simplex: entry {argmin + 1} must be positive."
        )
    return point / point.sum()


def validate_choice(name: str, value: object, options: Iterable[str]) -> str:
    """Return the option that `value` names, or raise an error that suggests the nearest one."""
    by_spelling = {normalize_spelling(option): option for option in options}
    if (spelling := normalize_spelling(str(value))) in by_spelling:
        return by_spelling[spelling]
    nearest = difflib.get_close_matches(spelling, by_spelling, n=1)
    hint = (
        f"did you mean {by_spelling[nearest[0]]!r}?"
        if nearest
        else f"choose from {', '.join(by_spelling.values())}."
    )
    raise ProblemError(f"Unknown {name} {value!r:.60}: {hint}")


def find_choice(value: object, options: Iterable[str]) -> str | None:
    """Return the option that `value` names, or None if there is none."""
    spelling = normalize_spelling(str(value))
    return next((option for option in options if normalize_spelling(option) == spelling), None)


def normalize_spelling(name: str) -> str:
    """Return `name` in lower case, with underscores between its words."""
    return name.strip().casefold().replace("-", "_").replace(" ", "_")
