"""Scenarios that involve two arms: the KL cost of making their means equal, and its derivatives."""

from collections.abc import Callable
from typing import Any, Protocol

from dynamics._jit import AnyStruct, kernel
from dynamics._linalg.vectors import fill_vector
from dynamics.arrays import Indices, Matrix, Vector
from dynamics.games.tasks import THRESHOLD_INDEX

Curvature = Callable[[Any, int], tuple[float, float, float]]
"""A kernel (state, x) → (c, vᵢ, vⱼ), such that the pair of scenario x adds c·vvᵀ to H."""


class HasDivergence(Protocol):
    """A Struct that holds a family's compiled divergence."""

    is_gaussian: bool

    @property
    def divergence(self) -> Callable[[float, float, float, float], float]:
        """The function `Family.divergence`."""


@kernel
def compute_pair_divergences(
    family: HasDivergence, mean: float, other_mean: float, fraction: float, other_fraction: float
) -> tuple[float, float]:
    """Return KL(mean, u) and KL(other_mean, u), for u = fraction·mean + other_fraction·other_mean.

    The fractions sum to 1. Both are passed so that a small one keeps its relative accuracy.
    """
    if family.is_gaussian:  # An indirect call would cost more than the formula.
        shift, other_shift = other_fraction * (other_mean - mean), fraction * (mean - other_mean)
        return shift * shift / 2, other_shift * other_shift / 2
    return (
        family.divergence(mean, other_mean, fraction, other_fraction),
        family.divergence(other_mean, mean, other_fraction, fraction),
    )


@kernel
def compute_pair_jvp(
    state: AnyStruct, compute_curvature: Curvature, dp: Vector, dmu: Vector, dD: Vector, dg: Vector
) -> None:
    """Fill dD and dg, from a state with the fields `first`, `second` and `slopes`."""
    fill_vector(dg, 0.0)
    for x in range(len(dD)):
        i, j = state.first[x], state.second[x]
        dD[x] = state.slopes[x, 0] * dp[i]
        dg[i] += state.slopes[x, 0] * dmu[x]
        if j != THRESHOLD_INDEX:
            coefficient, vi, vj = compute_curvature(state, x)
            projection = coefficient * (vi * dp[i] + vj * dp[j])
            dD[x] += state.slopes[x, 1] * dp[j]
            dg[i] += projection * vi
            dg[j] += projection * vj + state.slopes[x, 1] * dmu[x]


@kernel
def compute_pair_blocks(
    state: AnyStruct,
    compute_curvature: Curvature,
    arms: Indices,
    scenarios: Indices,
    H: Matrix,
    J: Matrix,
) -> None:
    """Fill the corners of H and J, from a state that also has `mu` and `block_indices`."""
    block_indices = state.block_indices
    for a in range(len(arms)):
        block_indices[arms[a]] = a
        fill_vector(H[a, : len(arms)], 0.0)
    for s in range(len(scenarios)):
        x = scenarios[s]
        fill_vector(J[s, : len(arms)], 0.0)
        for side, arm in enumerate((state.first[x], state.second[x])):
            if arm != THRESHOLD_INDEX and block_indices[arm] >= 0:
                J[s, block_indices[arm]] = state.slopes[x, side]
    for x in range(len(state.mu)):
        if state.second[x] == THRESHOLD_INDEX or state.mu[x] == 0:
            continue
        a, c = block_indices[state.first[x]], block_indices[state.second[x]]
        coefficient, vi, vj = compute_curvature(state, x)
        if a >= 0:
            H[a, a] += coefficient * vi * vi
        if c >= 0:
            H[c, c] += coefficient * vj * vj
        if a >= 0 and c >= 0:
            H[a, c] += coefficient * vi * vj
            H[c, a] += coefficient * vi * vj
    for a in range(len(arms)):
        block_indices[arms[a]] = -1
