"""Segments of the simplex in exact rationals, the form of every witness."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from flint import fmpq

from dynamics.arrays import Array


class ExactSegment(NamedTuple):
    """The points p + t·direction for |t| ≤ step, in exact rationals."""

    p: list[fmpq]
    direction: list[fmpq]
    step: fmpq

    @classmethod
    def from_point(cls, p: list[fmpq]) -> "ExactSegment":
        """Return the segment of length zero at `p`."""
        return cls(p, [fmpq(0)] * len(p), fmpq(0))

    def get_point(self, t: fmpq | int) -> list[fmpq]:
        """Return p + t·direction."""
        return [weight + t * component for weight, component in zip(self.p, self.direction)]

    def get_endpoints(self) -> tuple[list[fmpq], list[fmpq]]:
        """Return p − step·direction and p + step·direction."""
        return self.get_point(-self.step), self.get_point(self.step)

    def compute_max_step(self) -> fmpq:
        """Return the step at which an endpoint would reach a face."""
        return min(
            weight / abs(component)
            for weight, component in zip(self.p, self.direction)
            if component
        )


def round_to_rational(value: float, digits: int = 17) -> fmpq:
    """Return `value` rounded to `digits` significant digits, as an exact rational."""
    return fmpq(*Fraction(f"{value:.{digits - 1}e}").as_integer_ratio())


def round_with_total(values: Array, total: int, digits: int = 17) -> list[fmpq]:
    """Round `values` to `digits` digits, and adjust the largest so that they sum to `total`."""
    entries = [round_to_rational(value, digits) for value in values]
    entries[int(np.abs(values).argmax())] += total - sum(entries)
    return entries


def convert_to_floats(entries: Sequence[fmpq]) -> Array:
    """Return the nearest floats to the rational `entries`."""
    return np.array([int(entry.p) / int(entry.q) for entry in entries])
