"""RAGE: elimination of targets in phases, each with an optimal design for their differences.

Phase ℓ finds the design λ that minimises ρ, the largest variance of the difference of two remaining
targets after one pull. With n targets at first and β = log(n²ℓ²/δ), it pulls arm i ⌈Nλᵢ⌉ times,
where N = 2·4^ℓ·ρ·β. Least squares on that phase's rewards then eliminates each target that another
exceeds by √(2β) standard deviations. The rule stops when one target remains.

Reference: Fiez, Jain, Jamieson and Ratliff (2019), "Sequential Experimental Design for Transductive
Linear Bandits".
"""

import math
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from dynamics._jit import Struct, compiled
from dynamics.arrays import Flags, Vector
from dynamics.errors import ProblemError
from dynamics.learning.model import BanditModel
from dynamics.learning.posteriors.state import PosteriorState
from dynamics.learning.rules.pair_design import PairDesigner
from dynamics.learning.rules.rule import DEFAULT_RISK, STOP, Policy, Rule

MAX_TARGETS = 1000


class RageState(Struct):
    """The remaining targets, and the phase's quotas and its initial counts and sums."""

    is_active: Flags
    first_item: int
    quotas: Vector
    start_counts: Vector
    start_sums: Vector
    phase: int = 0
    is_finished: bool = False


@compiled
def select_arm(posterior: PosteriorState, state: RageState) -> float:
    """Return the arm that has had the least fraction of its quota, or `STOP`."""
    arm, min_fraction = STOP, math.inf
    for i in range(0 if state.is_finished else len(state.quotas)):
        count = posterior.counts[i] - state.start_counts[i]
        if count < min_fraction * state.quotas[i] and state.quotas[i] > 0:
            arm, min_fraction = i, count / state.quotas[i]
    return arm


@compiled
def recommend(posterior: PosteriorState, state: RageState, values: Vector) -> None:
    """Exclude the eliminated targets from the estimate."""
    for item in range(len(state.is_active)):
        if not state.is_active[item]:
            values[state.first_item + item] = -math.inf


def _compute_threshold(posterior: PosteriorState, state: RageState) -> float:
    risk = posterior.delta or DEFAULT_RISK
    return 2 * math.log(len(state.is_active) * state.phase) - math.log(risk)


def _eliminate_targets(designer: PairDesigner, posterior: PosteriorState, state: RageState) -> None:
    """End a phase. Without δ, the last two or more targets are never reduced to one."""
    active = np.flatnonzero(state.is_active)
    means, variances = designer.fit_targets(
        active, posterior.counts - state.start_counts, posterior.sums - state.start_sums
    )
    widths = np.sqrt(2 * _compute_threshold(posterior, state) * variances)
    is_kept = (means - means[:, None] <= widths).all(axis=1)
    if posterior.delta > 0 or is_kept.sum() > 1:
        state.is_active[active] = is_kept
        state.is_finished = bool(is_kept.sum() == 1)


def _advance_phase(designer: PairDesigner, posterior: PosteriorState, state: RageState) -> int:
    """Start the next phase if the quotas are met, and return the round in which they will be."""
    missing_count = np.maximum(state.start_counts + state.quotas - posterior.counts, 0).sum()
    if missing_count == 0 and not state.is_finished:
        if state.phase > 0:
            _eliminate_targets(designer, posterior, state)
        if not state.is_finished:
            state.phase += 1
            design, max_variance = designer.solve_design(np.flatnonzero(state.is_active))
            size = 2 * 4.0**state.phase * max_variance * _compute_threshold(posterior, state)
            state.quotas[:] = np.ceil(size * design)
            state.start_counts[:], state.start_sums[:] = posterior.counts, posterior.sums
            missing_count = state.quotas.sum()
    return posterior.t + int(min(max(missing_count, 1), posterior.round_budget))


_DESIGNERS: WeakKeyDictionary[BanditModel, PairDesigner] = WeakKeyDictionary()


def create_policy(model: BanditModel, posterior: PosteriorState) -> Policy:
    """Create the policy. The replications of a model share the designs that they have solved."""
    if (target_count := len(model.item_indices)) > MAX_TARGETS:
        raise ProblemError(
            f"rage compares each pair of the {target_count:,} targets, and its limit is "
            f"{MAX_TARGETS:,} targets."
        )
    if model not in _DESIGNERS:
        _DESIGNERS[model] = PairDesigner(model)
    designer = _DESIGNERS[model]
    state = RageState(
        is_active=designer.is_distinct.copy(),
        first_item=int(model.item_indices[0]),
        quotas=np.zeros(model.n_arms),
        start_counts=np.zeros(model.n_arms),
        start_sums=np.zeros(model.n_arms),
    )
    callback = partial(_advance_phase, designer, posterior, state)
    return Policy(select_arm, state, callback, recommend=recommend)


RAGE = Rule(create_policy, requires_gaussian=True, has_own_stopping=True, tasks=("best-arm",))
