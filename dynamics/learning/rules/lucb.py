"""LUCB with Kullback–Leibler confidence bounds, for the k best arms.

The bounds of arm i are the means m with Nᵢ·KL(mᵢ, m) = β, where mᵢ is its sample mean. For Gaussian
rewards they are mᵢ ± σᵢ√(2β/Nᵢ). Each iteration pulls two arms: that with the least lower bound
among the k best sample means, and that with the largest upper bound among the others. The rule
stops when the first bound exceeds the second. After t pulls, β = log(5Kt⁴/(4δ)).

References: Kalyanakrishnan, Tewari, Auer and Stone (2012), "PAC Subset Selection in Stochastic
Multi-armed Bandits". Kaufmann and Kalyanakrishnan (2013), "Information Complexity in Bandit Subset
Selection".
"""

import math
from collections.abc import Callable

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics.arrays import Vector
from dynamics.learning.answers import swap_boundary_items
from dynamics.learning.model import BanditModel
from dynamics.learning.posteriors.state import PosteriorState
from dynamics.learning.rules.rule import DEFAULT_RISK, Policy, Rule, compute_sample_mean
from dynamics.learning.stopping import evaluate_threshold

BISECTION_STEPS = 36


class LucbState(Struct):
    """The reward family, the sample means, and the two arms of the current iteration."""

    is_gaussian: bool
    divergence: Callable[[float, float, float, float], float]
    min_mean: float
    max_mean: float
    base: float
    """log(5K/(4δ))."""
    means: Vector
    weakest: int = 0
    strongest: int = 0
    is_second_pull: bool = False
    iteration_round: int = 0
    """The round at which the last iteration began. Batched rewards need not come in pairs."""


@kernel
def _compute_bound(state: LucbState, mean: float, radius: float, sign: float) -> float:
    """Return the m on the side `sign` of `mean` with KL(`mean`, m) = `radius`, rounded outwards."""
    if state.is_gaussian:
        return mean + sign * math.sqrt(2 * radius)
    inner, outer = mean, state.max_mean if sign > 0 else state.min_mean
    if math.isinf(outer):
        step = abs(mean) if mean != 0 else radius
        while state.divergence(mean, mean + sign * step, 0.0, 1.0) < radius:
            step *= 2
        outer = mean + sign * step
    for _ in range(BISECTION_STEPS if inner != outer else 0):
        middle = (inner + outer) / 2
        if state.divergence(mean, middle, 0.0, 1.0) < radius:
            inner = middle
        else:
            outer = middle
    return outer


@kernel
def _find_extreme_bound(
    posterior: PosteriorState, state: LucbState, start: int, end: int, sign: float, beta: float
) -> tuple[int, float]:
    """Return the arm of `leader.order[start:end]` that maximises `sign`·bound, and its bound."""
    best, extreme = -1, 0.0
    for index in range(start, end):
        i = posterior.leader.order[index]
        mean, radius = state.means[i], beta / posterior.information[i]
        if (
            best < 0
            or state.is_gaussian
            or sign * (mean - extreme) >= 0
            or state.divergence(mean, extreme, 0.0, 1.0) < radius
        ):
            bound = _compute_bound(state, mean, radius, sign)
            if best < 0 or sign * (bound - extreme) > 0:
                best, extreme = i, bound
    return best, extreme


@compiled
def recommend(posterior: PosteriorState, state: LucbState, values: Vector) -> None:
    """Set `values` to the sample means, which in a linear model are not the estimate."""
    for i in range(len(posterior.counts)):
        values[i] = compute_sample_mean(posterior, i)


@compiled
def should_stop(posterior: PosteriorState, state: LucbState) -> float:
    """Between iterations, select the next two arms, and return 1 if their bounds are separated."""
    if not state.is_second_pull:
        state.iteration_round = posterior.t
    elif posterior.t == state.iteration_round + 1:
        return 0.0
    leader = posterior.leader
    for i in range(len(state.means)):
        state.means[i] = compute_sample_mean(posterior, i)
    while swap_boundary_items(leader, state.means):
        leader.has_scenarios = False
    beta = state.base + 4 * math.log(posterior.t)
    if posterior.threshold.is_heuristic:
        beta = evaluate_threshold(posterior.threshold, posterior.t, 0.0)
    state.weakest, lower = _find_extreme_bound(posterior, state, 0, leader.size, -1.0, beta)
    state.strongest, upper = _find_extreme_bound(
        posterior, state, leader.size, len(state.means), 1.0, beta
    )
    return 1.0 if posterior.delta > 0 and lower > upper else 0.0


@compiled
def select_arm(posterior: PosteriorState, state: LucbState) -> float:
    """Return the two arms of the iteration in turn."""
    state.is_second_pull = not state.is_second_pull
    return state.weakest if state.is_second_pull else state.strongest


def create_policy(model: BanditModel, posterior: PosteriorState) -> Policy:
    """Create the policy. Without δ, it has the bounds of `DEFAULT_RISK` and never stops."""
    state = LucbState(
        is_gaussian=model.family.name == "gaussian",
        divergence=model.family.divergence,
        min_mean=model.family.mean_bounds[0],
        max_mean=model.family.mean_bounds[1],
        base=math.log(5 * model.n_arms / 4) - math.log(posterior.delta or DEFAULT_RISK),
        means=np.empty(model.n_arms),
    )
    return Policy(select_arm, state, should_stop=should_stop, recommend=recommend)


LUCB = Rule(
    create_policy, pulls_answer_items=True, has_own_stopping=True, tasks=("best-arm", "top-k")
)
