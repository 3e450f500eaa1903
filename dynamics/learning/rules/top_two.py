"""Top-two Thompson sampling: pull the leader with probability β, and otherwise the challenger.

They are the pair, among the comparisons of a sampled answer, that a sample conditioned on Alt
reverses most. For best-arm identification they are the best arms of the two samples. A comparison
with the threshold has only one arm, which is pulled.

Reference: Russo (2016), "Simple Bayesian Algorithms for Best Arm Identification".
"""

from dynamics._jit import Struct, compiled
from dynamics.inputs import validate_float
from dynamics.learning.model import BanditModel
from dynamics.learning.posteriors.state import PosteriorState, sample_leader, sample_scenario
from dynamics.learning.rules.rule import Policy, Rule
from dynamics.rng import sample_uniform


class TopTwoState(Struct):
    """The probability β of pulling the leader."""

    beta: float


@compiled
def select_arm(posterior: PosteriorState, state: TopTwoState) -> float:
    """Return the leader or the challenger."""
    sample_leader(posterior)
    leader, alternative = posterior.leader, posterior.alternative
    pulls_leader = sample_uniform(posterior.rng) < state.beta
    if pulls_leader and leader.size == 1 and leader.is_top_k:
        return leader.order[0]
    scenario = sample_scenario(posterior)
    high, low = leader.high[scenario], leader.low[scenario]
    for x in range(len(leader.high)):
        if (
            alternative[leader.low[x]] - alternative[leader.high[x]]
            > alternative[low] - alternative[high]
        ):
            high, low = leader.high[x], leader.low[x]
    if max(high, low) == len(alternative) - 1:  # The last value is the threshold.
        return min(high, low)
    return high if pulls_leader else low


def create_policy(model: BanditModel, posterior: PosteriorState, beta: float) -> Policy:
    """Validate `beta` and create the policy."""
    return Policy(select_arm, TopTwoState(beta=validate_float("beta", beta, 0, 1)))


TOP_TWO = Rule(
    create_policy,
    {"beta": 0.5},
    uses_posterior_samples=True,
    supports_screening=True,
    pulls_answer_items=True,
)
