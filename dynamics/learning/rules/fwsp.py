"""Algorithm 1 of the paper: Frank–Wolfe Self-Play on a posterior sample.

Each round samples an instance θ from the posterior, and a second instance conditioned on having
another answer. The skeptic adds one play to a scenario x that contains the second instance, so
that μ is its empirical distribution. The rule pulls argmaxᵢ ∂F(p, μ; θ)/∂pᵢ, where p is the
empirical allocation.

The scenarios depend on the sampled leader, so the plays are counted for each ordered pair of
items. `keyed_by="position"` counts them by index in the current list instead, which conflates
different scenarios. That option exists to measure the resulting loss.

Reference: Liu, Qin and You (2025), "Pure Exploration via Frank-Wolfe Self-Play".
"""

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import argmax
from dynamics.arrays import Matrix, Vector
from dynamics.errors import ProblemError
from dynamics.inputs import validate_choice
from dynamics.learning.model import BanditModel
from dynamics.learning.posteriors.state import PosteriorState, sample_leader, sample_scenario
from dynamics.learning.rules.rule import Policy, Rule

# Beyond this number of items, a table of all their pairs takes too much memory.
MAX_DENSE_ITEMS = 2048


class SkepticState(Struct):
    """The skeptic's play counts for each ordered pair, and scratch vectors for μ and ∇ₚF."""

    play_counts: Matrix
    first_item: int
    is_keyed_by_position: bool
    has_costs: bool
    mu: Vector
    g: Vector


@kernel
def _get_key(posterior: PosteriorState, skeptic: SkepticState, x: int) -> tuple[int, int]:
    high = posterior.leader.high[x] - skeptic.first_item
    low = posterior.leader.low[x] - skeptic.first_item
    return (0, low - (low > high)) if skeptic.is_keyed_by_position else (high, low)


@compiled
def select_arm(posterior: PosteriorState, skeptic: SkepticState) -> float:
    """Update the skeptic, and return the arm with the largest gradient."""
    sample_leader(posterior)
    skeptic.play_counts[_get_key(posterior, skeptic, sample_scenario(posterior))] += 1
    for x in range(len(skeptic.mu)):
        skeptic.mu[x] = skeptic.play_counts[_get_key(posterior, skeptic, x)]
    posterior.compute_gradient(posterior, posterior.model_state, skeptic.mu, skeptic.g)
    for i in range(len(skeptic.g) if skeptic.has_costs else 0):
        skeptic.g[i] /= posterior.costs[i]
    return argmax(skeptic.g)


def create_policy(model: BanditModel, posterior: PosteriorState, keyed_by: str) -> Policy:
    """Validate the options and allocate the skeptic's state."""
    is_keyed_by_position = (
        validate_choice("keyed_by", keyed_by, ("scenario", "position")) == "position"
    )
    if is_keyed_by_position and model.top_count != 1:
        raise ProblemError("keyed_by='position' is defined only for the best arm.")
    if not model.is_pairwise:
        from dynamics.learning.catalog.self_play import create_self_play_policy

        return create_self_play_policy(model, posterior)
    item_count = len(model.item_indices)
    if model.is_screened or (item_count > MAX_DENSE_ITEMS and not is_keyed_by_position):
        from dynamics.learning.rules.sparse_skeptic import create_sparse_policy

        return create_sparse_policy(model, posterior)
    skeptic = SkepticState(
        play_counts=np.zeros((1 if is_keyed_by_position else item_count + 1, item_count + 1)),
        first_item=int(model.item_indices[0]),
        is_keyed_by_position=is_keyed_by_position,
        has_costs=bool(np.ptp(model.costs)),
        mu=np.empty(model.scenario_count),
        g=np.empty(model.n_arms),
    )
    return Policy(select_arm, skeptic)


FWSP = Rule(
    create_policy,
    {"keyed_by": "scenario"},
    uses_posterior_samples=True,
    supports_screening=True,
    supports_any_game=True,
)
