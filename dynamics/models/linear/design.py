"""The arms and the parameter of a linear bandit, from which the game of each task is built."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dynamics._linalg.compensated import compensated_matmul, two_sum
from dynamics.arrays import EPSILON, Array
from dynamics.errors import ProblemError
from dynamics.games.limits import validate_gap_range
from dynamics.games.tasks import THRESHOLD_INDEX, ComparisonSet, Items
from dynamics.inputs import validate_array
from dynamics.models.linear.game import LinearGame
from dynamics.models.linear.span import Span, compute_span


@dataclass(frozen=True)
class LinearDesign:
    """A linear bandit without a task. `theta_key` is the problem key of θ, for error messages."""

    arms: Array
    arm_cells: Array
    """The arms as they were typed, from `read_cells`."""
    theta: Array
    variances: Array
    labels: tuple[str, ...] | None
    theta_key: str = "theta"

    def __post_init__(self) -> None:
        self._validate_width("arms", self.arms)

    @cached_property
    def span(self) -> Span:
        """Well-conditioned coordinates on the span of the arms."""
        return compute_span(self.arms, self.arm_cells, self.variances)

    @cached_property
    def unit_arms(self) -> Array:
        """aᵢ/σᵢ in the coordinates of `span`, as columns."""
        coordinates = compensated_matmul(self.arms, self.span.basis)
        return np.ascontiguousarray(coordinates.T / np.sqrt(self.variances))

    def validate_vectors(self, name: str, table: Any) -> Array:
        """Return `table` as an array whose rows have the dimension of θ."""
        return self._validate_width(name, validate_array(name, table, 2))

    def create_items(self, vectors: Array, labels: tuple[str, ...] | None, noun: str) -> Items:
        """Return the rows of `vectors` as items, with their means and rounding errors."""
        rounding = 2 * EPSILON * np.abs(vectors) @ np.abs(self.theta)
        return Items(vectors @ self.theta, rounding, labels, noun)

    def build_game(
        self,
        vectors: Array,
        comparisons: ComparisonSet,
        thresholds: Array | float,
        problem: dict[str, Any],
    ) -> LinearGame:
        """Build the game whose scenarios move a mean, or a difference of two, to its threshold."""
        span = self.span
        is_pair = (comparisons.second != THRESHOLD_INDEX)[:, None]
        normals, remainders = two_sum(
            vectors[comparisons.first], -(is_pair * vectors[comparisons.second])
        )
        augmented_normals = np.column_stack([normals, np.broadcast_to(thresholds, len(normals))])
        margins = compensated_matmul(augmented_normals, np.append(self.theta, -1)[:, None])[:, 0]
        margins += remainders @ self.theta
        # No θ moves a zero normal to its threshold, so that scenario is empty.
        if not (is_nonzero := normals.any(axis=1)).any():
            raise ProblemError("The answer is the same for every theta, so nothing needs sampling.")
        if not is_nonzero.all():
            normals, remainders, margins = (
                normals[is_nonzero],
                remainders[is_nonzero],
                margins[is_nonzero],
            )
            comparisons = replace(
                comparisons,
                first=comparisons.first[is_nonzero],
                second=comparisons.second[is_nonzero],
            )
        unit_normals = compensated_matmul(normals, span.basis) + remainders @ span.basis
        validate_gap_range(
            margins, np.hypot.reduce(abs(unit_normals), axis=1), comparisons.describe_scenario
        )
        return LinearGame(
            name=f"{problem['model']} bandit",
            problem=problem,
            n_arms=len(self.arms),
            n_scenarios=len(normals),
            labels=self.labels,
            arms=self.arms,
            theta=self.theta,
            variances=self.variances,
            targets=vectors,
            comparisons=comparisons,
            normals=normals * np.sign(margins)[:, None],
            margins=np.abs(margins),
            basis=span.basis,
            unit_arms=self.unit_arms,
            unit_normals=np.ascontiguousarray(unit_normals.T / margins),
        )

    def _validate_width(self, name: str, table: Array) -> Array:
        if table.shape[1] != len(self.theta):
            raise ProblemError(
                f"{name} has {table.shape[1]} columns, but {self.theta_key} has "
                f"{len(self.theta)} entries."
            )
        return table
