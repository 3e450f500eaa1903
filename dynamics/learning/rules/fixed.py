"""Rules that ignore the rewards: `oracle` and `uniform`.

Each pulls argmaxᵢ (t + 1)·wᵢ − Nᵢ, where Nᵢ counts the pulls of arm i. The oracle's w is the true
optimal allocation p*, in pulls. With w = 0, the arms are pulled in turn.
"""

import numpy as np

from dynamics._jit import Struct, compiled
from dynamics.arrays import Vector
from dynamics.learning.posteriors.state import PosteriorState
from dynamics.learning.rules.rule import Policy, Rule, convert_to_pull_shares, select_tracked_arm


class FixedAllocation(Struct):
    """The allocation to track."""

    weights: Vector


@compiled
def select_arm(posterior: PosteriorState, state: FixedAllocation) -> float:
    """Return the arm that is furthest below its target count."""
    return select_tracked_arm(posterior.counts, state.weights, posterior.t + 1.0)


ORACLE = Rule(
    lambda model, posterior: Policy(
        select_arm, FixedAllocation(weights=convert_to_pull_shares(model.optimum[0], model.costs))
    ),
    supports_any_game=True,
    supports_screening=True,
)
UNIFORM = Rule(
    lambda model, posterior: Policy(select_arm, FixedAllocation(weights=np.zeros(model.n_arms))),
    supports_any_game=True,
    supports_screening=True,
)
