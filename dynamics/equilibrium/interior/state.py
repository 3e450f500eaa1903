"""The state of the interior-point method, in the vector layout of `newton`."""

import math

from dynamics._jit import Struct, kernel
from dynamics._linalg.vectors import copy_vector, dot, vector_max, vector_sum
from dynamics.arrays import Flags, Vector
from dynamics.equilibrium.interior.newton import NewtonSystem, count_players, get_block_slice
from dynamics.games.oracle import Oracle, evaluate_scores


class InteriorPointState(Struct):
    """The current, trial and best points, the search direction and the stopping rule."""

    oracle: Oracle
    system: NewtonSystem
    rounding_error: float
    """The relative rounding error of a score."""
    min_scale: float
    point: Vector
    scores: Vector
    slack: Vector
    """Each player's multiplier, which exceeds all of its scores, minus those scores."""
    trial: Vector
    trial_scores: Vector
    trial_slack: Vector
    target: Vector
    velocity: Vector
    slack_velocity: Vector
    curvature: Vector
    slack_curvature: Vector
    support: Flags
    best_point: Vector
    tolerance: float = 0.0
    """The V at which to stop, relative to the value."""
    inactive_budget: float = 0.0
    """The fraction of the value that the polish may lose to keep unused arms positive."""
    best_V: float = math.inf
    value: float = 0.0
    scale: float = 0.0
    """The magnitude of the value, or of the terms that cancel in it."""
    centring: float = 0.0
    """The fraction of the complementarity gap that a full step is to leave."""
    polish_threshold: float = 0.0
    step_count: int = 0


@kernel
def evaluate_point(state: InteriorPointState, point: Vector, scores: Vector) -> float:
    """Normalise `point` and fill `scores`. Return V, or the regret of p alone if μ is fixed."""
    system, n = state.system, state.oracle.n_arms
    for player in range(count_players(system)):
        weights = point[get_block_slice(system, player)]
        total = vector_sum(weights)
        for i in range(len(weights)):
            weights[i] /= total
    evaluate_scores(state.oracle, point[:n], point[n:], scores[n:], scores[:n])
    for x in range(n, len(scores)):
        scores[x] = -scores[x]
    V = 0.0
    for player in range(count_players(system)):
        max_score = vector_max(scores[get_block_slice(system, player)])
        for i in range(system.block_offsets[player], system.block_offsets[player + 1]):
            V += point[i] * (max_score - scores[i])
    return math.nan if state.oracle.failed else V


@kernel
def set_scale(state: InteriorPointState, point: Vector, scores: Vector, terms: float) -> None:
    """Set `state.value` and `state.scale`, given the magnitude `terms` of the terms of p·g."""
    n = state.oracle.n_arms
    state.value = abs(dot(point[n:], scores[n:]))
    terms = max(terms, abs(dot(point[:n], scores[:n])))
    state.scale = max(max(state.value, terms), state.min_scale)


@kernel
def get_stopping_tolerance(state: InteriorPointState) -> float:
    """Return the V that meets the tolerance, or the least that rounding allows."""
    return max(state.tolerance * state.value, 2 * state.rounding_error * state.scale)


@kernel
def update_best_point(state: InteriorPointState, point: Vector, V: float) -> None:
    """Copy `point` to `state.best_point` if its V is the least so far."""
    if state.best_V > V:
        state.best_V = V
        copy_vector(state.best_point, point)


@kernel
def is_solved(state: InteriorPointState) -> bool:
    """Return whether the best point meets the stopping tolerance."""
    return state.best_V <= get_stopping_tolerance(state)
