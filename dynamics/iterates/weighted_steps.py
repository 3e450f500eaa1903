"""The compiled loop with any step sizes aₙ and bₙ, and with best or logit replies q and ν.

    pₙ₊₁ = pₙ + aₙ(q − pₙ),    μₙ₊₁ = μₙ + bₙ(ν − μₙ).

A step of size a to a vertex adds W·a/(1 − a) to one of some weights whose total is W. So the
weights are normalised only at a full evaluation, and the model's updater applies in between.
"""

import math

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import copy_vector, fill_vector, vector_max, vector_min
from dynamics.arrays import Indices, Matrix, Vector
from dynamics.games.oracle import evaluate_scores
from dynamics.iterates.scores import MAX_UPDATE_COUNT, NO_INDEX
from dynamics.iterates.steps import IterationState, refresh_scores, select_best

# The largest total of the weights that an updater accepts.
MAX_TOTAL = 2.0


class WeightedState(Struct):
    """The weights and the clocks. Each array of length 2 has an entry for p and one for μ."""

    iteration: IterationState
    """The index n, the scores and the updater. Its counts are not used."""
    p: Vector
    mu: Vector
    totals: Vector
    """The sums of the weights `p` and `mu`."""
    clocks: Vector
    clock_errors: Vector
    """The compensations of Kahan's summation."""
    temperature: float
    q: Vector
    nu: Vector


@kernel
def _normalize_weights(target: Vector, weights: Vector) -> None:
    total = 0.0
    for k in range(len(weights)):
        total += weights[k]
    inverse = 1 / total
    for k in range(len(weights)):
        target[k] = weights[k] * inverse


@kernel
def _evaluate_fully(state: WeightedState, scenario: int, step_size: float) -> None:
    """Normalise the weights and recompute the scores. The vanilla rule needs `scenario`."""
    scores = state.iteration.scores
    _normalize_weights(state.p, state.p)
    _normalize_weights(state.mu, state.mu)
    state.totals[0] = state.totals[1] = 1.0
    copy_vector(scores.p, state.p)
    copy_vector(scores.mu, state.mu)
    if scores.is_vanilla and scenario != NO_INDEX:
        fill_vector(scores.mu, 0.0)
        scores.mu[scenario] = 1.0
    scores.step_size = step_size
    refresh_scores(state.iteration, MAX_UPDATE_COUNT)


@kernel
def _add_weight(
    state: WeightedState, player: int, weights: Vector, index: int, step_size: float
) -> float:
    """Move `weights` towards the vertex `index`, and return the weight added."""
    total = state.totals[player]
    if total > MAX_TOTAL * (1 - step_size):
        factor = (1 - step_size) / total
        for k in range(len(weights)):
            weights[k] *= factor
        increment, total, state.iteration.is_stale = step_size, 1 - step_size, True
    else:
        increment = total * (step_size / (1 - step_size))
    weights[index] += increment
    state.totals[player] = total + increment
    return increment


@kernel
def _update_scores(state: IterationState, candidate: int, scenario: int, increment: float) -> None:
    state.remaining_updates -= 1
    if not state.is_stale and state.remaining_updates >= 0 and state.update:
        state.scores.step_size = increment
        state.is_stale = not state.update(state.updater, candidate, scenario)
    else:
        state.is_stale = True


@kernel
def _take_vertex_step(state: WeightedState, p_step: float, mu_step: float) -> None:
    iteration, scores, no_index = state.iteration, state.iteration.scores, int(np.int64(NO_INDEX))
    if iteration.is_stale:
        _evaluate_fully(state, no_index, p_step)
    if iteration.select_with_bounds:
        scenario = iteration.select_with_bounds(iteration, -1.0)
    else:
        scenario = select_best(iteration, scores.D, -1.0)
    mu_increment = _add_weight(state, 1, state.mu, scenario, mu_step)
    if not iteration.is_simultaneous:
        _update_scores(iteration, no_index, scenario, mu_increment)
        if iteration.is_stale:
            _evaluate_fully(state, scenario, p_step)
        scenario = no_index
    if iteration.select_with_bounds:
        candidate = iteration.select_with_bounds(iteration, 1.0)
    else:
        candidate = select_best(iteration, scores.g[: scores.candidate_count], 1.0)
    p_increment = _add_weight(state, 0, state.p, scores.candidate_arms[candidate], p_step)
    if scenario != NO_INDEX and mu_increment != p_increment:
        _update_scores(iteration, candidate, no_index, p_increment)
        _update_scores(iteration, no_index, scenario, mu_increment)
    else:
        _update_scores(iteration, candidate, scenario, p_increment)


@kernel
def _move_to_logit_reply(
    point: Vector, reply: Vector, scores: Vector, best: float, temperature: float, step_size: float
) -> None:
    """Set `reply` to softmax(`scores`/`temperature`), whose largest entry is at `best`."""
    total = 0.0
    for k in range(len(reply)):
        reply[k] = 1.0 if scores[k] == best else math.exp((scores[k] - best) / temperature)
        total += reply[k]
    inverse = 1 / total
    for k in range(len(reply)):
        reply[k] *= inverse
        point[k] = (1 - step_size) * point[k] + step_size * reply[k]


@kernel
def _take_logit_step(state: WeightedState, p_step: float, mu_step: float) -> None:
    iteration, temperature = state.iteration, state.temperature
    D, g = iteration.scores.D, iteration.scores.g
    evaluate_scores(iteration.oracle, state.p, state.mu, D, g)
    _move_to_logit_reply(state.mu, state.nu, D, vector_min(D), -temperature, mu_step)
    if not iteration.is_simultaneous:
        observed_mu = state.nu if iteration.scores.is_vanilla else state.mu
        evaluate_scores(iteration.oracle, state.p, observed_mu, D, g)
    _move_to_logit_reply(state.p, state.q, g, vector_max(g), temperature, p_step)


@kernel
def _advance_clock(state: WeightedState, player: int, step_size: float) -> None:
    term, clock = step_size - state.clock_errors[player], state.clocks[player]
    state.clocks[player] = clock + term
    state.clock_errors[player] = (state.clocks[player] - clock) - term


@compiled
def take_weighted_steps(
    state: WeightedState,
    step_sizes: Matrix,
    checkpoint_steps: Indices,
    points: Matrix,
    clocks: Matrix,
    reevaluate: bool,
) -> None:
    """Take a step for each column of `step_sizes`, and record each of `checkpoint_steps`.

    `points` has shape (len(checkpoint_steps), n_arms + n_scenarios), and `clocks` has two columns.
    With `reevaluate`, the run restarts from each recorded point, as one that resumes from it does.
    """
    iteration, K, column = state.iteration, len(state.p), 0
    while iteration.recorded_count < len(checkpoint_steps):
        row = iteration.recorded_count
        while iteration.n < checkpoint_steps[row]:
            if column == step_sizes.shape[1] or iteration.oracle.failed:
                return
            p_step, mu_step = step_sizes[0, column], step_sizes[1, column]
            if state.temperature:
                _take_logit_step(state, p_step, mu_step)
            else:
                _take_vertex_step(state, p_step, mu_step)
            _advance_clock(state, 0, p_step)
            _advance_clock(state, 1, mu_step)
            iteration.n += 1
            column += 1
        _normalize_weights(points[row, :K], state.p)
        _normalize_weights(points[row, K:], state.mu)
        copy_vector(clocks[row], state.clocks)
        iteration.recorded_count += 1
        if reevaluate:
            copy_vector(state.p, points[row, :K])
            copy_vector(state.mu, points[row, K:])
            iteration.is_stale = True
