"""Top-two Thompson sampling with information-directed selection, which has no tuning parameter.

Each round samples an instance from the posterior, and a scenario x from the posterior conditioned
on another answer. With Nᵢ pulls of arm i, the rule pulls that arm with a probability proportional
to Nᵢ·∂D(N, x)/∂Nᵢ in the sampled instance, divided by the cost of a pull. For two Gaussian arms of
equal variance and cost, the leader i has the probability Nⱼ/(Nᵢ + Nⱼ).

References: Qin and You (2023), "Dual-Directed Algorithm Design for Efficient Pure Exploration".
You, Qin, Wang and Yang (2023), "Information-Directed Selection for Top-Two Algorithms".
"""

import math

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import fill_vector, vector_sum
from dynamics.arrays import Vector
from dynamics.learning.catalog.cache import get_cache
from dynamics.learning.catalog.state import Catalog, get_current_set
from dynamics.learning.model import BanditModel
from dynamics.learning.posteriors.state import PosteriorState, sample_leader, sample_scenario
from dynamics.learning.rules.rule import Policy, Rule
from dynamics.rng import sample_uniform


class SelectionState(Struct):
    """Scratch vectors for the indicator of scenario x, and for the gradient of its D."""

    mu: Vector
    g: Vector


@kernel
def _sample_arm(posterior: PosteriorState, g: Vector) -> int:
    """Overwrite the gradient `g` with the selection weights, and sample an arm from them."""
    for i in range(len(g)):
        g[i] *= posterior.counts[i] / posterior.costs[i]
    if not 0 < vector_sum(g) < math.inf:
        fill_vector(g, 1.0)
    remainder = sample_uniform(posterior.rng) * vector_sum(g)
    for i in range(len(g) - 1):
        remainder -= g[i]
        if remainder < 0:
            return i
    return len(g) - 1


@compiled
def select_arm(posterior: PosteriorState, state: SelectionState) -> float:
    """Sample a comparison, and one of the arms that inform it."""
    sample_leader(posterior)
    x = sample_scenario(posterior)
    state.mu[x] = 1.0
    posterior.compute_gradient(posterior, posterior.model_state, state.mu, state.g)
    state.mu[x] = 0.0
    return _sample_arm(posterior, state.g)


@compiled
def select_catalog_arm(posterior: PosteriorState, catalog: Catalog) -> float:
    """Sample a scenario of a `CatalogModel`, and one of the arms that inform it."""
    sample_leader(posterior)
    scenarios, g = get_current_set(catalog), catalog.divergences
    x = sample_scenario(posterior)
    scenarios.set_instance(scenarios.state, posterior.leader.values, posterior.counts)
    if x < 0 or not scenarios.project(scenarios.state, x, g) > 0:
        fill_vector(g, 0.0)
    return _sample_arm(posterior, g)


def create_policy(model: BanditModel, posterior: PosteriorState) -> Policy:
    """Create the policy for the model's kind of scenario."""
    if not model.is_pairwise:
        return Policy(select_catalog_arm, get_cache(posterior.leader).catalog)
    return Policy(
        select_arm, SelectionState(mu=np.zeros(model.slot_count), g=np.empty(model.n_arms))
    )


TOP_TWO_IDS = Rule(
    create_policy, uses_posterior_samples=True, supports_any_game=True, supports_screening=True
)
