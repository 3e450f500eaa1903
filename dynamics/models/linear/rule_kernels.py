"""The optional operations of the sampling rules for the linear model. See `BanditModel`."""

import math
from typing import cast

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.dense import cholesky_factor, compute_weighted_gram, forward_substitute
from dynamics._linalg.vectors import argmax, fill_vector
from dynamics.arrays import Matrix, Vector
from dynamics.learning.model import ScenarioOracle
from dynamics.learning.posteriors.state import (
    MIN_DESIGN_WEIGHT,
    PosteriorState,
    compute_z_scores,
    find_closest_scenario,
    set_leader_from_estimate,
)
from dynamics.models.linear.posterior import (
    LinearPosterior,
    add_row_combination,
    compute_squared_norms,
    copy_scaled_column,
)


class LinearRuleWorkspace(Struct):
    """The posterior, two scratch vectors of shape (n_arms,), and a scratch copy of U."""

    state: LinearPosterior
    weights: Vector
    variances: Vector
    features: Matrix


def create_workspace(posterior: PosteriorState) -> LinearRuleWorkspace:
    """Allocate the scratch arrays for one replication."""
    state = cast(LinearPosterior, posterior.model_state)
    weights, variances = np.empty((2, len(posterior.counts)))
    return LinearRuleWorkspace(
        state=state, weights=weights, variances=variances, features=np.empty_like(state.whitened)
    )


@kernel
def _whiten_design(
    posterior: PosteriorState, workspace: LinearRuleWorkspace, weights: Vector
) -> None:
    """Whiten the features and `normals` for the design `weights`, and store each gap's variance."""
    state = workspace.state
    compute_z_scores(posterior, posterior.leader, True)
    for i in range(len(weights)):
        workspace.weights[i] = max(weights[i], MIN_DESIGN_WEIGHT) * posterior.precisions[i]
    compute_weighted_gram(state.whitened, workspace.weights, state.row, state.gram)
    cholesky_factor(state.gram)
    forward_substitute(state.gram, state.whitened, workspace.features)
    forward_substitute(state.gram, state.normals, state.normals)
    compute_squared_norms(state.weights, state.normals)


@compiled
def compute_best_response(
    posterior: PosteriorState,
    workspace: LinearRuleWorkspace,
    weights: Vector,
    shifts: Vector,
    variances: Vector,
) -> None:
    """Set `shifts` and `variances` (n_arms,) for the design `weights`. Overwrite `normals`."""
    state = workspace.state
    _whiten_design(posterior, workspace, weights)
    x, step = find_closest_scenario(posterior, state.weights)
    copy_scaled_column(state.direction, state.normals, x, step)
    fill_vector(shifts, 0.0)
    add_row_combination(shifts, state.direction, workspace.features)
    compute_squared_norms(variances, state.whitened)


@compiled
def select_arm(posterior: PosteriorState, workspace: LinearRuleWorkspace, x: int) -> float:
    """Return the arm that maximises Cov(its mean, gap x)²/Var(its next reward)."""
    state, gains = workspace.state, workspace.weights
    copy_scaled_column(state.direction, state.normals, x, 1.0)
    fill_vector(gains, 0.0)
    add_row_combination(gains, state.direction, state.whitened)
    compute_squared_norms(workspace.variances, state.whitened)
    for i in range(len(gains)):
        gains[i] *= gains[i] / (1 / posterior.precisions[i] + workspace.variances[i])
    return argmax(gains)


@compiled
def _load_estimate(
    posterior: PosteriorState, workspace: LinearRuleWorkspace, weights: Vector
) -> float:
    set_leader_from_estimate(posterior)
    _whiten_design(posterior, workspace, weights)
    return len(posterior.z)


@compiled
def _project_onto_scenario(
    posterior: PosteriorState, workspace: LinearRuleWorkspace, x: int, divergences: Vector
) -> float:
    state, leader = workspace.state, posterior.leader
    fill_vector(divergences, 0.0)
    if posterior.z[x] == math.inf:
        return math.inf
    gap = posterior.estimate[leader.high[x]] - posterior.estimate[leader.low[x]]
    if len(divergences) > 0:
        copy_scaled_column(state.direction, state.normals, x, gap / state.weights[x])
        add_row_combination(divergences, state.direction, workspace.features)
    for i in range(len(divergences)):
        divergences[i] *= divergences[i] * posterior.precisions[i] / 2
    return gap * gap / (2 * state.weights[x])


def create_scenario_oracle(posterior: PosteriorState) -> ScenarioOracle:
    """Return the oracle of the leader's half-spaces."""
    return ScenarioOracle(
        state=create_workspace(posterior),
        load_estimate=_load_estimate,
        project=_project_onto_scenario,
    )
