"""Screening for `iterate`: a step solves only the scenarios that can affect the next choice.

A pull leaves a minimiser unchanged if that arm's divergence is 0 there. Scenarios far above min D
are screened: weights only grow, so the old D is a lower bound, and strong convexity bounds the
change in the gradient. They are solved again as soon as those bounds leave a choice in doubt.
"""

import math
from typing import cast

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import argmax, axpy, copy_vector, fill_vector, vector_min
from dynamics.arrays import Indices, Vector
from dynamics.games.oracle import Oracle
from dynamics.iterates.scores import MAX_UPDATE_COUNT, NO_INDEX, IncrementalUpdater, Scores
from dynamics.models.polyhedral.game import PolyhedralGame, PolyhedralState
from dynamics.models.polyhedral.inner import (
    InnerProblem,
    load_scenario,
    set_weights,
    solve_scenario,
)
from dynamics.models.polyhedral.terms import EXPONENTIAL_MEAN

# Within this fraction of a term's radius, its curvature changes by less than a factor of 2.
MAX_RADIUS_FRACTION = 0.25
# A scenario is screened if its D exceeds the least by this many times the growth of Σp in a block
# of updates, and its μ is below this many times the step size.
SCREENING_MARGIN, MAX_SCREENED_COUNT = 2.0, 64.0


class ScenarioScreeningState(Struct):
    """The inner problem, and the screened scenarios' part of g with bounds on its error.

    If no weight has grown by more than a fraction r ≤ `max_growth` since the full evaluation, the
    error of `screened_g` is at most r·`linear_errors` + r²·`quadratic_errors`.
    """

    scores: Scores
    inner: InnerProblem
    can_screen: bool
    p: Vector
    order: Indices
    """The scenarios, of which the first `solved_count` are not screened."""
    screened_g: Vector
    linear_errors: Vector
    quadratic_errors: Vector
    solved_count: int = 0
    min_screened_D: float = math.inf
    growth: float = 0.0
    max_growth: float = math.inf


@compiled
def _screen_scenarios(state: ScenarioScreeningState) -> float:
    scores, screened_count = state.scores, 0
    copy_vector(state.p, scores.p)
    _clear_screening(state)
    state.solved_count, state.growth = 0, 0.0
    threshold = vector_min(scores.D) * (1 + SCREENING_MARGIN * MAX_UPDATE_COUNT * scores.step_size)
    for x in range(len(scores.D)):
        is_rare = scores.mu[x] < MAX_SCREENED_COUNT * scores.step_size
        if state.can_screen and scores.D[x] > threshold and is_rare:
            screened_count += 1
            state.order[len(scores.D) - screened_count] = x
            state.min_screened_D = min(state.min_screened_D, scores.D[x])
            if not scores.is_vanilla:
                _add_screened_gradient(state, x)
        else:
            state.order[state.solved_count] = x
            state.solved_count += 1
    return True


@kernel
def _clear_screening(state: ScenarioScreeningState) -> None:
    fill_vector(state.screened_g, 0.0)
    fill_vector(state.linear_errors, 0.0)
    fill_vector(state.quadratic_errors, 0.0)
    state.solved_count, state.min_screened_D = len(state.order), math.inf
    state.max_growth = math.inf


@kernel
def _add_screened_gradient(state: ScenarioScreeningState, x: int) -> None:
    """Add scenario `x` to `screened_g` and to the bounds on its error.

    In the norm of the curvatures, the minimiser moves by at most 2r times the gradient's norm.
    """
    terms, mu, squared_norm = state.inner.terms, state.scores.mu[x], 0.0
    axpy(state.screened_g, mu, state.inner.gradients[x])
    load_scenario(state.inner, x, 1.0)
    for t in range(len(terms.slopes)):
        squared_norm += (terms.weights[t] * terms.slopes[t]) ** 2 / terms.curvatures[t]
    for t in range(len(terms.slopes)):
        if terms.precisions[t] != 0 and squared_norm > 0:
            distance, arm = 2 * math.sqrt(squared_norm / terms.curvatures[t]), terms.arms[t]
            scale = mu * terms.precisions[t]
            state.linear_errors[arm] += scale * abs(terms.slopes[t]) * distance
            state.quadratic_errors[arm] += scale * 4 * squared_norm / terms.weights[t]
            max_growth = MAX_RADIUS_FRACTION / (distance * terms.inverse_radii[t])
            state.max_growth = min(state.max_growth, max_growth)


@compiled
def _update_scores(state: ScenarioScreeningState, arm: int, scenario: int) -> float:
    scores, inner, first = state.scores, state.inner, 0
    if arm != NO_INDEX:
        state.p[arm] += scores.step_size
        state.growth = max(state.growth, state.p[arm] / scores.p[arm] - 1)
        set_weights(inner, state.p)
    if scenario != NO_INDEX:
        scores.mu[scenario] += scores.step_size
    while True:
        for k in range(first, state.solved_count):
            x = state.order[k]
            if first > 0 or (arm != NO_INDEX and inner.gradients[x, arm] != 0):
                scores.D[x] = solve_scenario(inner, x, state.p)
                if not math.isfinite(scores.D[x]):
                    return False
        if not scores.is_vanilla:
            copy_vector(scores.g, state.screened_g)
            for k in range(state.solved_count):
                axpy(scores.g, scores.mu[state.order[k]], inner.gradients[state.order[k]])
        elif scenario != NO_INDEX:
            copy_vector(scores.g, inner.gradients[scenario])
        if state.solved_count == len(state.order) or _is_choice_certain(state):
            return True
        first = state.solved_count
        _clear_screening(state)


@kernel
def _is_choice_certain(state: ScenarioScreeningState) -> bool:
    """Return whether no screened scenario can have the least D, or change the best arm."""
    scores, growth = state.scores, state.growth
    margin = 1 + 2 * scores.tie_tolerance
    if vector_min(scores.D) * margin >= state.min_screened_D or not growth <= state.max_growth:
        return False
    if scores.is_vanilla:
        return True
    best_arm, best_lower, other_upper = argmax(scores.g), 0.0, 0.0
    for i in range(len(scores.g)):
        error = growth * (state.linear_errors[i] + growth * state.quadratic_errors[i])
        if i == best_arm:
            best_lower = scores.g[i] - error
        else:
            other_upper = max(other_upper, scores.g[i] + error)
    return best_lower > other_upper * margin


def create_updater(game: PolyhedralGame, oracle: Oracle, scores: Scores) -> IncrementalUpdater:
    """Return the screening updater of `scores`."""
    p, screened_g, linear_errors, quadratic_errors = np.empty((4, game.n_arms))
    state = ScenarioScreeningState(
        scores=scores,
        inner=cast(PolyhedralState, oracle.state).inner,
        can_screen=bool(game.justifications.smoothness) and game.layout.family != EXPONENTIAL_MEAN,
        p=p,
        order=np.empty(game.n_scenarios, dtype=np.int64),
        screened_g=screened_g,
        linear_errors=linear_errors,
        quadratic_errors=quadratic_errors,
    )
    return IncrementalUpdater(state, _update_scores, _screen_scenarios)
