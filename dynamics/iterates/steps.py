"""The compiled loop of update (4).

With i = argmax ∇ₚF(pₙ, μₙ) and x = argmin D(pₙ), one step is

    pₙ₊₁ = pₙ + (eᵢ − pₙ)/(n + 1),    μₙ₊₁ = μₙ + (eₓ − μₙ)/(n + 1).

Iterate n is stored as (n₀·start + counts)/n with integer counts, so it has no rounding error.
"""

from collections.abc import Callable

import numpy as np

from dynamics._jit import AnyStruct, Struct, compiled, kernel
from dynamics._linalg.vectors import copy_vector, fill_vector
from dynamics.arrays import EPSILON, Indices, Matrix, Vector
from dynamics.games.oracle import Oracle, evaluate_scores
from dynamics.iterates.block_bounds import select_from_blocks
from dynamics.iterates.scores import MAX_UPDATE_COUNT, NO_INDEX, Scores

RULES = ("simultaneous", "alternating", "vanilla")

# The relative error that incremental updates can accumulate in a score.
UPDATE_ERROR = 2 * MAX_UPDATE_COUNT * EPSILON


class IterationState(Struct):
    """The counts, the scores and the model's updater."""

    oracle: Oracle
    scores: Scores
    is_simultaneous: bool
    """If false, the skeptic moves first."""
    n: int
    start: Vector
    """n₀·(p₀, μ₀)."""
    counts: Vector
    """How often each arm, then each scenario, has been chosen."""
    tie_key: int
    """The key of the random tie-break, or 0 to select the lowest index."""
    updater: Struct
    prepare: Callable[[AnyStruct], float] | None
    update: Callable[[AnyStruct, int, int], float] | None
    evaluate: Callable[[AnyStruct], float] | None
    """These are None if the model has no `IncrementalUpdater`."""
    select_with_bounds: Callable[[AnyStruct, float], int] | None
    """A pointer, so that it is compiled only for a large game whose updater maintains bounds."""
    remaining_updates: int = 0
    is_stale: bool = True
    tie_count: int = 0
    recorded_count: int = 0


@kernel
def _evaluate_fully(state: IterationState, scenario: int) -> None:
    """Recompute `state.scores` from the counts. The vanilla rule needs this step's `scenario`."""
    scores, start, counts = state.scores, state.start, state.counts
    K, step_size = len(scores.p), 1 / state.n
    for i in range(K):
        scores.p[i] = (start[i] + counts[i]) * step_size
    if scores.is_vanilla and scenario != NO_INDEX:
        fill_vector(scores.mu, 0.0)
        scores.mu[scenario] = 1.0
    else:
        for x in range(len(scores.mu)):
            scores.mu[x] = (start[K + x] + counts[K + x]) * step_size
    scores.step_size = step_size
    refresh_scores(state, min(MAX_UPDATE_COUNT, state.n))


@kernel
def refresh_scores(state: IterationState, update_count: int) -> None:
    """Evaluate the scores at `scores.p` and `scores.mu`, and allow up to `update_count` updates."""
    scores = state.scores
    if state.evaluate:
        rounding_error = state.evaluate(state.updater)
    else:
        rounding_error = evaluate_scores(state.oracle, scores.p, scores.mu, scores.D, scores.g)
    scores.tie_tolerance, state.is_stale = UPDATE_ERROR + 4 * rounding_error, False
    fill_vector(scores.D_bounds.upper, np.inf)
    fill_vector(scores.g_bounds.upper, np.inf)
    is_ready = bool(state.update) and not state.oracle.failed
    if is_ready and state.prepare:
        is_ready = state.prepare(state.updater) != 0
    state.remaining_updates = update_count if is_ready else 0


@kernel
def _draw_rank(key: int, counter: int, count: int) -> int:
    """Hash `counter` with SplitMix64. It is stateless, so any part of a run can be replayed."""
    bits = np.uint64(key) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int((bits ^ (bits >> np.uint64(31))) >> np.uint64(2)) % count


@kernel
def _break_tie(state: IterationState, values: Vector, sign: float, threshold: float) -> int:
    state.tie_count += 1
    rank = 0
    if state.tie_key:
        tied_count = 0
        for k in range(len(values)):
            tied_count += sign * values[k] >= threshold
        rank = _draw_rank(state.tie_key, 2 * state.n + (sign > 0), tied_count)
    for k in range(len(values)):
        rank -= sign * values[k] >= threshold
        if rank < 0:
            return k
    return 0


@kernel
def select_best(state: IterationState, values: Vector, sign: float) -> int:
    """Return the index of the largest of sign·values, breaking ties."""
    index, best, second_best = 0, -np.inf, -np.inf
    for k in range(len(values)):
        value = sign * values[k]
        if value > second_best:
            second_best = min(best, value)
            if value > best:
                index, best = k, value
    threshold = best - state.scores.tie_tolerance * (abs(best) + state.scores.cancellation_scale)
    return index if second_best < threshold else _break_tie(state, values, sign, threshold)


@compiled
def select_with_bounds(state: IterationState, sign: float) -> int:
    """Return the best arm if `sign` is 1, or the best scenario if it is −1, reading few scores."""
    scores = state.scores
    values, bounds = (scores.g, scores.g_bounds) if sign > 0 else (scores.D, scores.D_bounds)
    if len(bounds.upper):
        tolerance, scale = scores.tie_tolerance, scores.cancellation_scale
        index = select_from_blocks(bounds, values, sign, tolerance, scale)
        state.tie_count += bounds.is_tied
        if not (bounds.is_tied and state.tie_key):
            return index
    return select_best(state, values, sign)


@kernel
def _apply_move(state: IterationState, candidate: int, scenario: int) -> None:
    if scenario != NO_INDEX:
        state.counts[len(state.scores.p) + scenario] += 1
    if candidate != NO_INDEX:
        state.counts[state.scores.candidate_arms[candidate]] += 1
        state.n += 1
    state.remaining_updates -= 1
    if state.remaining_updates >= 0 and state.update:
        state.is_stale = not state.update(state.updater, candidate, scenario)
    else:
        state.is_stale = True


@kernel
def _take_step(state: IterationState) -> None:
    # A bare constant would make numba compile each callee a second time.
    scores, no_index = state.scores, int(np.int64(NO_INDEX))
    if state.is_stale:
        _evaluate_fully(state, no_index)
    if state.select_with_bounds:  # A kernel for this branch would cost a small game 10%.
        scenario = state.select_with_bounds(state, -1.0)
    else:
        scenario = select_best(state, scores.D, -1.0)
    if not state.is_simultaneous:
        _apply_move(state, no_index, scenario)
        if state.is_stale:
            _evaluate_fully(state, scenario)
        scenario = no_index
    if state.select_with_bounds:
        candidate = state.select_with_bounds(state, 1.0)
    else:
        candidate = select_best(state, scores.g[: scores.candidate_count], 1.0)
    _apply_move(state, candidate, scenario)


@compiled
def take_steps(
    state: IterationState, stop: int, checkpoint_steps: Indices, rows: Matrix, reevaluate: bool
) -> None:
    """Step until n = `stop`, copying the counts to a row of `rows` at each of `checkpoint_steps`.

    `rows` has shape (len(checkpoint_steps), n_arms + n_scenarios). With `reevaluate`, the scores
    are fully evaluated at each checkpoint, as they are by a run that resumes from it.
    """
    while state.recorded_count < len(checkpoint_steps):
        checkpoint = checkpoint_steps[state.recorded_count]
        while state.n < min(checkpoint, stop) and not state.oracle.failed:
            _take_step(state)
        if state.n < checkpoint:
            return
        copy_vector(rows[state.recorded_count], state.counts)
        state.recorded_count += 1
        state.is_stale |= reevaluate
