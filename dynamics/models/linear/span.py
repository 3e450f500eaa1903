"""Coordinates on the span of the arms, in which a linear bandit is well conditioned."""

from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.building import IS_RESTORING
from dynamics.models.linear.rank import RANK_TOLERANCE, compute_column_scales, has_rank_at_most


class Span(NamedTuple):
    """The span of the arms, with a basis of shape (feature count, rank)."""

    basis: Array
    """features @ basis are coordinates in which the uniform design has M = I."""
    arm_cells: Array
    """The arms as they were typed."""
    condition_number: float
    """The condition number of the scaled arms on their span."""

    def validate_precision(self, dtype: np.dtype) -> None:
        """Raise if a dimension may be only the rounding error of a `dtype` such as float32."""
        if dtype.kind == "f" and self.condition_number * np.finfo(dtype).eps > 1:
            raise ProblemError(
                f"The features of arms are dependent to within the precision of {dtype}. Centre "
                "and scale the features, remove the dependent ones, or compute them in float64."
            )

    def validate_membership(self, cells: Array, get_label: Callable[[int], str]) -> None:
        """Raise if a row of `cells` is outside the span, since no sample measures its mean."""
        feature_count, rank = self.basis.shape
        if rank == feature_count or IS_RESTORING.get():
            return

        def has_outside_row(last_index: int) -> bool:
            return not has_rank_at_most(np.vstack([self.arm_cells, cells[: last_index + 1]]), rank)

        if has_outside_row(len(cells) - 1):
            index = bisect_left(range(len(cells)), True, key=has_outside_row)
            raise ProblemError(
                f"No allocation can measure {get_label(index)}: it is outside the span of the "
                'arms. If only rounding puts it outside, write the numbers exactly, as in "1/3".'
            )


def compute_span(arms: Array, arm_cells: Array, variances: Array) -> Span:
    """Compute the span of `arms`. Raise if floating point cannot resolve a dimension."""
    scales = compute_column_scales(arms)
    _, singular_values, directions = np.linalg.svd(np.linalg.qr(arms / scales, mode="r"))
    rank = int(np.sum(singular_values > RANK_TOLERANCE * singular_values[0]))
    if rank == 0:
        raise ProblemError("Every arm is zero, so no sample carries information about theta.")
    if not IS_RESTORING.get() and not has_rank_at_most(arm_cells, rank):
        raise ProblemError(
            f"The features of arms are nearly dependent: floating point resolves {rank} of their "
            "dimensions, but as typed they have more. Centre and scale the features, as in "
            "(year - 2010)/10 before taking powers. If a feature is meant to be a combination of "
            'the others, remove it or write it exactly, as in "1/3".'
        )
    projection = directions[:rank].T / singular_values[:rank] / scales[:, None]
    condition_number = float(singular_values[0] / singular_values[rank - 1])
    weighted = arms @ projection / np.sqrt(variances * len(arms))[:, None]
    _, singular_values, rotation = np.linalg.svd(weighted, full_matrices=False)
    return Span(projection @ (rotation.T / singular_values), arm_cells, condition_number)


def select_spanning_arms(unit_arms: Array) -> Array:
    """Return the indices of d columns that span `unit_arms`, which has shape (d, K) and rank d.

    Each is the column farthest from the span of those before it, as in a pivoted QR factorisation.
    """
    dimension = len(unit_arms)
    squared_distances = np.einsum("ki,ki->i", unit_arms, unit_arms)
    directions, indices = np.zeros((dimension, dimension)), np.empty(dimension, dtype=np.int64)
    for k in range(dimension):
        indices[k] = squared_distances.argmax()
        residual = unit_arms[:, indices[k]] - directions.T @ (directions @ unit_arms[:, indices[k]])
        directions[k] = residual / np.sqrt(residual @ residual)
        squared_distances -= (directions[k] @ unit_arms) ** 2
    return indices
