"""The click parameter types for numbers, lists and grids."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import click

MAX_GRID_VALUES = 100_000


class ParsedType(click.ParamType):
    """A parameter type whose `parse` raises ValueError if the text is not as `expected`."""

    def __init__(self, name: str, parse: Callable[[str], Any], expected: str) -> None:
        self.name, self.parse, self.expected = name, parse, expected

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """Parse `value`, unless it is a default that is already parsed."""
        try:
            return self.parse(value) if isinstance(value, str) else value
        except (ValueError, ArithmeticError):
            self.fail(f"{value!r:.60} is not {self.expected}.", param, ctx)


def collect_pairs(option: str, pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """Return the NAME=VALUE pairs of a repeated `option` as a dict, rejecting duplicate names."""
    values = dict(pairs)
    if len(values) < len(pairs):
        raise click.UsageError(f"{option} gives the same name twice.")
    return values


def _parse_number(text: str) -> float:
    numerator, slash, denominator = text.partition("/")
    value = float(numerator) / (float(denominator) if slash else 1)
    if not math.isfinite(value):
        raise ValueError
    return value


def _parse_count(text: str) -> int:
    if text.isdecimal():
        return int(text)
    if not (value := _parse_number(text)).is_integer():
        raise ValueError
    return int(value)


def _parse_numbers(text: str) -> list[float]:
    content = text.strip("[]() ")
    return [
        _parse_number(part)
        for part in (content.split(",") if "," in content else content.split() or [""])
    ]


def _parse_setting(text: str) -> tuple[str, str]:
    name, value = map(str.strip, text.split("="))
    if not (name and value):
        raise ValueError
    return name, value


def _parse_option(text: str) -> tuple[str, float | str]:
    name, value = _parse_setting(text)
    return name, value if value[0].isalpha() else _parse_number(value)


def _parse_grid(text: str) -> tuple[str, list[float]]:
    name, values = _parse_setting(text)
    if ":" not in values:
        return name, _parse_numbers(values)
    *bounds, size = values.removesuffix(":log").split(":")
    low, high = map(_parse_number, bounds)
    if not 2 <= (count := _parse_count(size)) <= MAX_GRID_VALUES:
        raise click.BadParameter(f"a range has 2 to {MAX_GRID_VALUES:,} values, not {count:,}.")
    if not values.endswith(":log"):
        return name, _compute_linspace(low, high, count)
    exponents = _compute_linspace(math.log10(low), math.log10(high), count)
    return name, [low, *(float(f"{10**exponent:.12g}") for exponent in exponents[1:-1]), high]


def _compute_linspace(low: float, high: float, count: int) -> list[float]:
    """Return evenly spaced values in exact arithmetic, so that 0.3 is not 0.30000000000000004."""
    first, last = Fraction(repr(low)), Fraction(repr(high))
    return [float(first + (last - first) * step / (count - 1)) for step in range(count)]


NUMBER = ParsedType("number", _parse_number, "a finite number")
COUNT = ParsedType("count", _parse_count, "a whole number, such as 1000 or 1e3")
NUMBERS = ParsedType("x,y,...", _parse_numbers, "a list of numbers, such as 0.5,1/4,0.25")
SETTING = ParsedType("name=value", _parse_setting, "a setting, such as c=3")
OPTION = ParsedType("name=value", _parse_option, "an option, such as beta=0.6")
GRID = ParsedType("name=grid", _parse_grid, "a grid, such as c=1:4:31, c=0.1:10:21:log or c=1,2,5")
