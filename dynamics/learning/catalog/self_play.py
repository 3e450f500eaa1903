"""A round of Algorithm 1 on a catalog. The skeptic counts its plays separately for each answer."""

import math
from typing import cast

import numpy as np

from dynamics._jit import Struct, compiled
from dynamics._linalg.vectors import argmax, axpy, fill_vector
from dynamics.arrays import Indices, Vector
from dynamics.learning.catalog.cache import get_cache
from dynamics.learning.catalog.model import CatalogModel
from dynamics.learning.catalog.state import Catalog, get_current_set
from dynamics.learning.model import BanditModel
from dynamics.learning.posteriors.state import PosteriorState, sample_leader, sample_scenario
from dynamics.learning.rules.rule import Policy, find_least_pulled_arm


class SelfPlayState(Struct):
    """The leader's catalog, and the gradient g.

    Certifying one correct answer may reveal nothing about an easier one. If there can be several,
    each of `spanning_arms` is therefore kept at `exploration_rate`·√t pulls.
    """

    catalog: Catalog
    spanning_arms: Indices
    exploration_rate: float
    g: Vector


@compiled
def select_arm(posterior: PosteriorState, state: SelfPlayState) -> float:
    """Update the skeptic, and return the arm with the largest gradient per unit of cost."""
    least_pulled = find_least_pulled_arm(posterior.counts, state.spanning_arms)
    min_count = state.exploration_rate * (math.sqrt(posterior.t) - len(state.spanning_arms))
    if posterior.counts[least_pulled] < min_count:
        return least_pulled
    sample_leader(posterior)
    scenarios, divergences = get_current_set(state.catalog), state.catalog.divergences
    played = sample_scenario(posterior)
    if played >= 0:
        scenarios.play_counts[played] += 1
    scenarios.set_instance(scenarios.state, posterior.leader.values, posterior.counts)
    fill_vector(state.g, 0.0)
    for x in range(len(scenarios.z)):
        if scenarios.play_counts[x] > 0 and scenarios.project(scenarios.state, x, divergences) > 0:
            axpy(state.g, scenarios.play_counts[x], divergences)
    for i in range(len(state.g)):
        state.g[i] /= posterior.costs[i]
    arm = argmax(state.g)
    return arm if state.g[arm] > 0 else least_pulled


def create_self_play_policy(model: BanditModel, posterior: PosteriorState) -> Policy:
    """Create the policy of `fwsp` for a `CatalogModel`."""
    state = SelfPlayState(
        catalog=get_cache(posterior.leader).catalog,
        spanning_arms=model.select_spanning_arms(),
        exploration_rate=0.5 * cast(CatalogModel, model).has_several_answers,
        g=np.empty(model.n_arms),
    )
    return Policy(select_arm, state)
