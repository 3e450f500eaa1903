"""A round of Algorithm 1 whose skeptic counts plays in a hash table, for large sets of items.

When a pair finds no free entry, the play goes to the least played entry that it probed, which then
takes that pair with probability 1/(its count). The expected count of every pair stays exact.

Reference: Ting (2018), "Data Sketches for Disaggregated Subset Sum and Frequent Item Estimation".
"""

from typing import cast

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import argmax
from dynamics.arrays import Flags, Indices, Vector
from dynamics.learning.model import BanditModel
from dynamics.learning.posteriors.screening import PairWorkingSet
from dynamics.learning.posteriors.state import (
    PosteriorState,
    compute_z_scores,
    sample_leader,
    sample_scenario,
)
from dynamics.learning.rules.rule import Policy
from dynamics.rng import sample_uniform

MAX_PROBES = 8
MIN_UNSCREENED_ENTRIES = 2**20
HASH_MULTIPLIERS = 2654435761, 2246822519


class SparseSkeptic(Struct):
    """The pair and the count of each entry, and scratch vectors for μ and ∇ₚF."""

    high: Indices
    low: Indices
    play_counts: Vector
    is_inside: Flags
    """The leader's items, if its comparisons are a working set. Otherwise it is empty."""
    mu: Vector
    g: Vector


@kernel
def _find_entry(skeptic: SparseSkeptic, high: int, low: int) -> int:
    """Return the entry of a pair, or else the least played entry among those probed."""
    counts = skeptic.play_counts
    code = (high * HASH_MULTIPLIERS[0] ^ low * HASH_MULTIPLIERS[1]) & (2**32 - 1)
    first = least = code * (len(counts) - MAX_PROBES + 1) >> 32
    for entry in range(first, first + MAX_PROBES):
        if counts[entry] == 0 or (skeptic.high[entry] == high and skeptic.low[entry] == low):
            return entry
        least = entry if counts[entry] < counts[least] else least
    return least


@compiled
def select_arm(posterior: PosteriorState, skeptic: SparseSkeptic) -> float:
    """Update the skeptic, and return the arm with the largest gradient per unit of cost."""
    sample_leader(posterior)
    leader, x, mu = posterior.leader, sample_scenario(posterior), skeptic.mu
    entry = _find_entry(skeptic, leader.high[x], leader.low[x])
    skeptic.play_counts[entry] += 1
    if sample_uniform(posterior.rng) * skeptic.play_counts[entry] < 1:
        skeptic.high[entry], skeptic.low[entry] = leader.high[x], leader.low[x]
    if len(skeptic.is_inside) > 0:  # The played pairs replace the working set.
        for x in range(len(mu)):
            high, low = skeptic.high[x], skeptic.low[x]
            mu[x] = skeptic.play_counts[x] * (skeptic.is_inside[high] > skeptic.is_inside[low])
            leader.high[x], leader.low[x] = high, low
        compute_z_scores(posterior, leader, True)
    else:
        for x in range(len(mu)):
            high, low = leader.high[x], leader.low[x]
            entry = _find_entry(skeptic, high, low)
            is_found = skeptic.high[entry] == high and skeptic.low[entry] == low
            mu[x] = skeptic.play_counts[entry] if is_found else 0.0
    posterior.compute_gradient(posterior, posterior.model_state, mu, skeptic.g)
    for i in range(len(skeptic.g)):
        skeptic.g[i] /= posterior.costs[i]
    return argmax(skeptic.g)


def create_sparse_policy(model: BanditModel, posterior: PosteriorState) -> Policy:
    """Create the policy of `fwsp`. With a working set, the table has one entry for each slot."""
    size, is_inside = max(4 * model.slot_count, MIN_UNSCREENED_ENTRIES), np.zeros(0, bool)
    if model.is_screened:
        size, is_inside = (
            model.slot_count,
            cast(PairWorkingSet, posterior.leader.delegate.state).is_inside,
        )
    high, low = np.zeros((2, size), np.int64)
    skeptic = SparseSkeptic(
        high=high,
        low=low,
        play_counts=np.zeros(size),
        is_inside=is_inside,
        mu=np.empty(model.slot_count),
        g=np.empty(model.n_arms),
    )
    return Policy(select_arm, skeptic)
