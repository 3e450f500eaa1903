"""EB-TC: the empirical best arm leads, and the challenger has the least transportation cost.

The cost of arm j against the leader i is the log likelihood ratio of their sample means, with the
leader's raised by the slack ε₀. With a slack, or for Gaussian rewards, that is
(mᵢ − mⱼ + ε₀)²/(2σᵢ²/Nᵢ + 2σⱼ²/Nⱼ). EB-TCI adds log Nⱼ. Each ordered pair tracks the leader's share
β of its rounds, which is fixed, or else set by information-directed selection.

References: Jourdan, Degenne, Baudry, de Heide and Kaufmann (2022), "Top Two Algorithms Revisited".
Jourdan, Degenne and Kaufmann (2023), "An ε-Best-Arm Identification Algorithm for Fixed-Confidence
and Beyond".
"""

import math
from collections.abc import Callable

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics.arrays import Matrix
from dynamics.errors import ProblemError
from dynamics.inputs import validate_float
from dynamics.learning.model import BanditModel
from dynamics.learning.posteriors.state import PosteriorState
from dynamics.learning.rules.rule import Policy, Rule, compute_sample_mean

MAX_ARMS = 10_000


class EbTcState(Struct):
    """The options, and the pulls that each challenger (column) is owed by each leader (row)."""

    beta: float
    uses_ids: bool
    slack: float
    penalty: float
    is_quadratic: bool
    divergence: Callable[[float, float, float, float], float]
    deficits: Matrix


@kernel
def _split_cost(posterior: PosteriorState, state: EbTcState, i: int, j: int) -> tuple[float, float]:
    """Return the terms of the leader i and of the challenger j in the transportation cost."""
    mean, other = compute_sample_mean(posterior, i), compute_sample_mean(posterior, j)
    weight, other_weight = posterior.information[i], posterior.information[j]
    share, other_share = weight / (weight + other_weight), other_weight / (weight + other_weight)
    if state.is_quadratic or mean == other:
        cost = (mean - other + state.slack) ** 2 * weight * other_share / 2
        return cost * other_share, cost * share
    return (
        weight * state.divergence(mean, other, share, other_share),
        other_weight * state.divergence(other, mean, other_share, share),
    )


@compiled
def select_arm(posterior: PosteriorState, state: EbTcState) -> float:
    """Return the leader or the challenger. A tie goes to the first arm from index t mod K."""
    K = len(posterior.counts)
    leader = first = posterior.t % K
    for step in range(K):
        i = (first + step) % K
        if compute_sample_mean(posterior, i) > compute_sample_mean(posterior, leader):
            leader = i
    challenger, min_cost, beta = leader, math.inf, state.beta
    for step in range(K):
        j = (first + step) % K
        if j != leader:
            leader_term, term = _split_cost(posterior, state, leader, j)
            cost = leader_term + term
            if state.penalty > 0:
                cost += state.penalty * math.log(posterior.counts[j])
            if cost < min_cost:
                challenger, min_cost = j, cost
                if state.uses_ids:
                    beta = leader_term / (leader_term + term) if term > 0 else state.beta
    state.deficits[leader, challenger] += 1 - beta
    if state.deficits[leader, challenger] < 0:
        return leader
    state.deficits[leader, challenger] -= 1
    return challenger


def create_policy(
    model: BanditModel,
    posterior: PosteriorState,
    beta: float | str,
    slack: float | None,
    penalty: float,
) -> Policy:
    """Validate the options. The default `slack` is the game's epsilon, or else 0."""
    if model.n_arms > MAX_ARMS:
        raise ProblemError(f"eb-tc tracks each pair of arms, and its limit is {MAX_ARMS:,} arms.")
    default_slack = model.evaluate_key("epsilon") or 0
    slack = validate_float("slack", default_slack if slack is None else slack, 0)
    state = EbTcState(
        beta=0.5 if beta == "ids" else validate_float("beta, unless it is 'ids',", beta, 0, 1),
        uses_ids=beta == "ids",
        slack=slack,
        penalty=validate_float("penalty", penalty, 0),
        is_quadratic=slack > 0 or model.family.name == "gaussian",
        divergence=model.family.divergence,
        deficits=np.zeros((model.n_arms, model.n_arms)),
    )
    return Policy(select_arm, state)


EB_TC = Rule(
    create_policy,
    {"beta": 0.5, "slack": None, "penalty": 0.0},
    pulls_answer_items=True,
    tasks=("best-arm", "epsilon-best-arm"),
)
