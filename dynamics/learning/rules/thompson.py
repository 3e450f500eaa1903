"""Thompson sampling: pull a uniformly random arm in the answer of a posterior sample.

If that answer is empty, the rule pulls the sample's best arm.

Reference: Thompson (1933), "On the Likelihood that One Unknown Probability Exceeds Another in View
of the Evidence of Two Samples".
"""

from dynamics._jit import Struct, compiled
from dynamics._linalg.vectors import argmax
from dynamics.learning.posteriors.state import PosteriorState, sample_leader
from dynamics.learning.rules.rule import Policy, Rule
from dynamics.rng import sample_uniform


@compiled
def select_arm(posterior: PosteriorState, unused: Struct) -> float:
    """Return an arm in the answer of a new posterior sample."""
    sample_leader(posterior)
    if posterior.leader.size == 0:
        return argmax(posterior.sample[: len(posterior.counts)])
    return posterior.leader.order[int(sample_uniform(posterior.rng) * posterior.leader.size)]


THOMPSON = Rule(
    lambda model, posterior: Policy(select_arm, posterior),
    uses_posterior_samples=True,
    supports_screening=True,
    pulls_answer_items=True,
)
