"""The operations of a learner's `ScenarioSet` on the polyhedra of one answer."""

import math
from typing import Any

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import copy_vector, dot, vector_max_abs
from dynamics.arrays import Array, Matrix, Vector
from dynamics.models.polyhedral.elimination import multiply_row
from dynamics.models.polyhedral.inner import InnerProblem, set_centre, set_weights, solve_scenario
from dynamics.models.polyhedral.layout import Layout
from dynamics.models.polyhedral.terms import EXPONENTIAL

# Relative to the largest variable: a projection may violate a row by this much.
MEMBERSHIP_TOLERANCE = 1e-12


class PolyhedralScenarios(Struct):
    """An inner problem. Its variables are the last values, or their inverses if they are rates."""

    inner: InnerProblem
    arms: Matrix
    """The features that map the variables to the values before them, if there are any."""
    is_structure: bool
    weights: Vector
    variables: Vector


@kernel
def _read_variables(state: PolyhedralScenarios, values: Vector) -> float:
    """Set `state.variables` from `values`, and return their magnitude."""
    for j in range(len(state.variables)):
        value = values[len(state.arms) + j]
        state.variables[j] = 1 / value if state.inner.terms.family == EXPONENTIAL else value
    return vector_max_abs(state.variables)


@kernel
def _satisfies_rows(state: PolyhedralScenarios, first: int, end: int, magnitude: float) -> bool:
    inner = state.inner
    for row in range(first, end):
        excess = multiply_row(inner.rows, row, state.variables) - inner.bounds[row]
        if not excess <= (MEMBERSHIP_TOLERANCE * magnitude if row >= inner.range_count else 0.0):
            return False
    return magnitude < math.inf


@compiled
def _set_instance(state: PolyhedralScenarios, values: Vector, weights: Vector) -> None:
    _read_variables(state, values)
    set_centre(state.inner, state.variables)
    copy_vector(state.weights, weights)
    set_weights(state.inner, weights)


@compiled
def _project_onto_scenario(state: PolyhedralScenarios, x: int, divergences: Vector) -> float:
    distance = solve_scenario(state.inner, x, state.weights)
    copy_vector(divergences, state.inner.gradients[x])
    return distance


@compiled
def _get_closest(state: PolyhedralScenarios, x: int, out: Vector) -> None:
    inner, variables = state.inner, out[len(state.arms) :]
    for j in range(len(variables)):
        value = inner.centre[j] + inner.shifts[x, j]
        variables[j] = 1 / value if inner.terms.family == EXPONENTIAL else value
    for i in range(len(state.arms)):
        out[i] = dot(variables, state.arms[i])


@compiled
def _contains_values(state: PolyhedralScenarios, x: int, values: Vector) -> float:
    magnitude, ranges = _read_variables(state, values), state.inner.row_ranges
    return _satisfies_rows(state, ranges[x, 0], ranges[x, 1], magnitude) and _satisfies_rows(
        state, 0, state.inner.shared_count, magnitude
    )


@compiled
def _is_excluded(state: PolyhedralScenarios, values: Vector) -> float:
    """Test the shared rows only for the structure: an answer is tested on a projected instance."""
    magnitude, ranges = _read_variables(state, values), state.inner.row_ranges
    if state.is_structure and not _satisfies_rows(state, 0, state.inner.shared_count, magnitude):
        return 1.0
    for x in range(len(ranges)):
        if _satisfies_rows(state, ranges[x, 0], ranges[x, 1], magnitude):
            return 0.0
    return 1.0


def create_polyhedral_fields(
    layout: Layout, arms: Array | None, is_structure: bool
) -> dict[str, Any]:
    """Return the state and the operations of a `ScenarioSet`."""
    state = PolyhedralScenarios(
        inner=layout.create_inner_problem(),
        arms=np.empty((0, 0)) if arms is None else arms,
        is_structure=is_structure,
        weights=np.empty(layout.arm_count),
        variables=np.empty(len(layout.truth)),
    )
    return {
        "state": state,
        "set_instance": _set_instance,
        "project": _project_onto_scenario,
        "get_closest": _get_closest,
        "contains": _contains_values,
        "is_excluded": _is_excluded,
    }
