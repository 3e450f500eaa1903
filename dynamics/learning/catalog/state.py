"""The scenarios of recently seen answers, and the search for the answer of an instance."""

import math
from collections.abc import Callable

from dynamics._jit import AnyStruct, Struct, call_python, compiled, kernel, load_struct
from dynamics._linalg.vectors import copy_vector
from dynamics.arrays import Indices, Vector
from dynamics.learning.answers import AnswerState
from dynamics.learning.posteriors.state import PosteriorState, set_leader_from_estimate


class ScenarioSet(Struct):
    """The scenarios of one answer. A model supplies `state` and the five operations on it."""

    state: Struct
    set_instance: Callable[[AnyStruct, Vector, Vector], None]
    """(values, weights): set the instance and the weights of the arms for `project`."""
    project: Callable[[AnyStruct, int, Vector], float]
    """(x, divergences): return D of scenario x, or NaN, and set `divergences` to ∂D/∂weights."""
    get_closest: Callable[[AnyStruct, int, Vector], None]
    """(x, out): set `out` to the values at which the last `project` of x attained D."""
    contains: Callable[[AnyStruct, int, Vector], float]
    """(x, values): return 1 if the closure of scenario x contains `values`, and otherwise 0."""
    is_excluded: Callable[[AnyStruct, Vector], float]
    """(values): return 1 if no scenario contains `values`, and otherwise 0."""
    answer_id: int
    order: Indices
    """The indices that `View.answer` reports."""
    z: Vector
    proposal_weights: Vector
    play_counts: Vector
    closest: int = 0
    """The scenario with the least D at the last likelihood ratio test."""
    use_count: int = 0
    refresh_round: int = 0
    """The round in which every entry of `z` is next computed."""


class Catalog(Struct):
    """The `ScenarioSet` of each cached answer, and scratch vectors. It serves one `AnswerState`."""

    addresses: Indices
    size: int = 0
    contender_count: int = 0
    """The first addresses are the correct answers of the last review, the selected one first."""
    current: int = 0
    """The address of the set of the `AnswerState`, or 0 before its first update."""
    callback_id: int = 0
    """The Python function that returns the address of an answer of `AnswerState.values`."""
    structure: ScenarioSet
    """The pieces of the set of possible instances. It has none if every instance is possible."""
    structure_distance: float = 0.0
    """D from the last located instance to the structure."""
    counts: Vector
    divergences: Vector
    closest: Vector
    slopes: Vector
    scales: Vector


@kernel
def get_current_set(catalog: Catalog) -> ScenarioSet:
    """Return the scenarios of the catalog's current answer."""
    return load_struct(catalog.current, catalog.structure)


@kernel
def project_onto_structure(catalog: Catalog, values: Vector, out: Vector) -> float:
    """Set `out` to the closest possible instance under the pull counts, and return its D."""
    structure = catalog.structure
    copy_vector(out, values)
    if len(structure.z) == 0 or not structure.is_excluded(structure.state, values):
        return 0.0
    structure.set_instance(structure.state, values, catalog.counts)
    min_distance = math.inf
    for x in range(len(structure.z)):
        distance = structure.project(structure.state, x, catalog.divergences)
        if distance < min_distance:
            min_distance = distance
            structure.get_closest(structure.state, x, out)
    return min_distance


@kernel
def _select_set(catalog: Catalog, answer: AnswerState, address: int) -> None:
    scenarios = load_struct(address, catalog.structure)
    scenarios.use_count += 1
    catalog.current, answer.id, answer.size = address, scenarios.answer_id, len(scenarios.order)
    for index in range(answer.size):
        answer.order[index] = scenarios.order[index]


@compiled
def locate_answer(catalog: Catalog, answer: AnswerState, values: Vector) -> None:
    """Set `answer` to a correct answer of `answer.values`, the projection of `values`.

    The selected answer of the last review is tried first, and then the previous answer.
    """
    catalog.structure_distance = project_onto_structure(catalog, values, answer.values)
    for slot in range(-2 if catalog.contender_count else -1, catalog.size):
        address = catalog.current if slot == -1 else catalog.addresses[max(slot, 0)]
        if address != 0:
            scenarios = load_struct(address, catalog.structure)
            if scenarios.is_excluded(scenarios.state, answer.values):
                _select_set(catalog, answer, address)
                return
    _select_set(catalog, answer, int(call_python(catalog.callback_id)))


@compiled
def compute_likelihood_ratio(
    posterior: PosteriorState, catalog: Catalog, answer: AnswerState, cutoff: float
) -> float:
    """Return the largest log GLR of `answer` and the contenders, and select its answer.

    A result that does not exceed `cutoff` may be inexact.
    """
    best_address, offset = catalog.current, catalog.structure_distance
    max_distance = _compute_min_distance(posterior, catalog, best_address, offset + cutoff)
    for slot in range(catalog.contender_count):
        address = catalog.addresses[slot]
        if address != catalog.current:
            floor = max(offset + cutoff, max_distance)
            distance = _compute_min_distance(posterior, catalog, address, floor)
            if distance > floor:
                best_address, max_distance = address, distance
    _select_set(catalog, answer, best_address)
    return max_distance - offset if max_distance > offset else 0.0


@kernel
def _compute_min_distance(
    posterior: PosteriorState, catalog: Catalog, address: int, floor: float
) -> float:
    """Return the estimate's least D, or the first D that does not exceed `floor`."""
    scenarios, min_distance = load_struct(address, catalog.structure), math.inf
    scenarios.set_instance(scenarios.state, posterior.estimate, posterior.counts)
    first, count = scenarios.closest, len(scenarios.z)
    for step in range(count):
        x = (first + step) % count
        distance = scenarios.project(scenarios.state, x, catalog.divergences)
        if not distance >= min_distance:  # A failed projection counts as no evidence.
            scenarios.closest, min_distance = x, distance if distance > 0 else 0.0
        if min_distance <= floor:
            break
    return min_distance


@compiled
def load_estimate(posterior: PosteriorState, catalog: Catalog, weights: Vector) -> float:
    """Implement `ScenarioOracle.load_estimate`."""
    set_leader_from_estimate(posterior)
    scenarios = get_current_set(catalog)
    scenarios.set_instance(scenarios.state, posterior.leader.values, weights)
    return len(scenarios.z)


@compiled
def project_estimate(
    posterior: PosteriorState, catalog: Catalog, x: int, divergences: Vector
) -> float:
    """Implement `ScenarioOracle.project`."""
    scenarios = get_current_set(catalog)
    return scenarios.project(scenarios.state, x, divergences)
