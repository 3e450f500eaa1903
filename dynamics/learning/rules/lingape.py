"""LinGapE with the greedy selection rule.

Each round selects the scenario whose gap has the least lower confidence bound, gap − √(2β)·std,
and pulls the arm that most reduces the variance of that gap. β is the run's stopping threshold,
because narrower bounds would gather too little evidence to stop. Without a stopping rule, or with
the option `risk`, β is log((log t + 1)/risk).

Reference: Xu, Honda and Sugiyama (2018), "A Fully Adaptive Algorithm for Pure Exploration in
Linear Bandits".
"""

import math
from collections.abc import Callable

from dynamics._jit import AnyStruct, Struct, compiled
from dynamics.inputs import validate_float
from dynamics.learning.model import BanditModel
from dynamics.learning.posteriors.state import (
    PosteriorState,
    compute_z_scores,
    set_leader_from_estimate,
)
from dynamics.learning.rules.rule import DEFAULT_RISK, Policy, Rule, require_kernel
from dynamics.learning.stopping import StoppingThreshold, create_threshold, evaluate_threshold


class LinGapEState(Struct):
    """The threshold β, and the kernel from `BanditModel.create_arm_selector`."""

    threshold: StoppingThreshold
    select_arm: Callable[[PosteriorState, AnyStruct, int], float]
    selector_state: Struct


@compiled
def select_arm(posterior: PosteriorState, state: LinGapEState) -> float:
    """Return the most informative arm for the gap with the least lower confidence bound."""
    set_leader_from_estimate(posterior)
    compute_z_scores(posterior, posterior.leader, True)
    width = math.sqrt(2 * evaluate_threshold(state.threshold, posterior.t, posterior.log_volume))
    scenario, min_bound = 0, math.inf
    for x in range(len(posterior.z)):
        bound = (posterior.z[x] - width) * posterior.gap_std[x]
        if bound < min_bound:
            scenario, min_bound = x, bound
    return state.select_arm(posterior, state.selector_state, scenario)


def create_policy(model: BanditModel, posterior: PosteriorState, risk: float | None) -> Policy:
    """Validate `risk` and select the threshold."""
    threshold = posterior.threshold
    if risk is not None or threshold.base == math.inf:
        risk = DEFAULT_RISK if risk is None else validate_float("risk", risk, 1e-300, 1)
        threshold = create_threshold(model, risk, "heuristic")
    function, state = require_kernel("lingape", model.create_arm_selector(posterior))
    return Policy(
        select_arm, LinGapEState(threshold=threshold, select_arm=function, selector_state=state)
    )


LINGAPE = Rule(create_policy, {"risk": None}, requires_gaussian=True)
