"""PEPS: exponential weights against posterior samples conditioned on Alt.

Each round samples an alternative ϑ to the estimate's answer. Arm i gains (ϑᵢ − estimateᵢ)²/σᵢ²,
and the pull is sampled from exponential weights λ on the cumulative gains, at AdaHedge's rate. The
option `eta` fixes the rate, and `pull="greedy"` pulls the arm with the largest gain instead.

Reference: Li, Jamieson and Jain (2023), "Optimal Exploration is no harder than Thompson Sampling".
"""

import numpy as np

from dynamics._jit import Struct, compiled
from dynamics._linalg.vectors import argmax, axpy
from dynamics.arrays import Vector
from dynamics.inputs import validate_choice, validate_float
from dynamics.learning.model import BanditModel
from dynamics.learning.posteriors.state import (
    PosteriorState,
    sample_scenario,
    set_leader_from_estimate,
)
from dynamics.learning.rules.hedge import (
    INITIAL_MIXABILITY_GAP,
    add_gains,
    compute_softmax,
    update_ada_hedge,
)
from dynamics.learning.rules.rule import Policy, Rule
from dynamics.rng import sample_categorical


class PepsState(Struct):
    """The exponential weights λ and their sum `design`. An `eta` of 0 selects AdaHedge."""

    scores: Vector
    weights: Vector
    design: Vector
    gains: Vector
    eta: float
    is_greedy: bool
    mixability_gap: float = INITIAL_MIXABILITY_GAP


@compiled
def select_arm(posterior: PosteriorState, state: PepsState) -> float:
    """Sample an arm from λ, and update λ with this round's gains."""
    set_leader_from_estimate(posterior)
    sample_scenario(posterior)
    for i in range(len(state.gains)):
        shift = posterior.alternative[i] - posterior.estimate[i]
        state.gains[i] = posterior.precisions[i] * shift * shift
    if state.is_greedy:
        return argmax(state.gains)
    arm = sample_categorical(posterior.rng, state.weights, 1.0)
    axpy(state.design, 1.0, state.weights)
    if state.eta > 0:
        add_gains(state.scores, state.gains)
        compute_softmax(state.scores, state.eta, state.weights)
    else:
        state.mixability_gap = update_ada_hedge(
            state.scores, state.weights, state.gains, state.mixability_gap
        )
    return arm


def create_policy(
    model: BanditModel, posterior: PosteriorState, eta: float | None, pull: str
) -> Policy:
    """Validate the options and allocate the weights."""
    K = model.n_arms
    state = PepsState(
        scores=np.zeros(K),
        weights=np.full(K, 1 / K),
        design=np.ones(K),
        gains=np.empty(K),
        eta=0.0 if eta is None else validate_float("eta", eta, low=1e-300),
        is_greedy=validate_choice("pull", pull, ("drawn", "greedy")) == "greedy",
    )
    return Policy(select_arm, state, design=None if state.is_greedy else state.design)


PEPS = Rule(
    create_policy,
    {"eta": None, "pull": "drawn"},
    uses_posterior_samples=True,
    supports_screening=True,
    requires_gaussian=True,
)
