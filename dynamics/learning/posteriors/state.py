"""The state that every sampling rule reads, and the operations that a model supplies for it."""

import math
from collections.abc import Callable

from dynamics._jit import AnyStruct, Struct, kernel
from dynamics._linalg.vectors import copy_vector
from dynamics.arrays import Matrix, Vector
from dynamics.learning.answers import AnswerState
from dynamics.learning.stopping import MAX_ROUNDS, StoppingThreshold
from dynamics.rng import RngState

# The threshold is treated as an arm whose mean is known to this precision.
THRESHOLD_PRECISION = 1e100
# Exponential weights can underflow to 0, which would make a design singular.
MIN_DESIGN_WEIGHT = 1e-9


class PosteriorState(Struct):
    """The posterior of one replication. A model operation first takes it and `model_state`."""

    model_state: Struct
    update: Callable[[AnyStruct, AnyStruct, int, float], None]
    """(arm, reward): update `estimate` and `log_volume`, after the counts and sums."""
    sample_values: Callable[[AnyStruct, AnyStruct, RngState, Vector], None]
    """(rng, out): sample values from the posterior."""
    # A model of comparisons supplies the next three, and a `CatalogModel` the fourth.
    compute_z_scores: Callable[[AnyStruct, AnyStruct, AnswerState, bool], None]
    """(answer, use_likelihood): see the function of the same name."""
    sample_truncated: Callable[[AnyStruct, AnyStruct, AnswerState, RngState, int, float], None]
    """(answer, rng, x, excess): sample `alternative`, `excess` deviations inside scenario x."""
    compute_gradient: Callable[[AnyStruct, AnyStruct, Vector, Vector], None]
    """(mu, g): set g ∝ ∇ₚF(counts, μ; `sample`). Call it directly after `sample_alternative`."""
    compute_slopes: Callable[[AnyStruct, AnyStruct, Vector, Vector, Vector], None]
    """(values, slopes, scales): set the gradient of −log density at `values`, and the ratio of each
    value's standard deviation there to that at `centre`."""
    # These two are called by pointer so that each rule does not compile its own copy.
    update_answer: Callable[[AnswerState, Vector], None]
    sample_alternative: Callable[[AnyStruct], float]
    rng: RngState
    threshold: StoppingThreshold
    delta: float = 0.0
    """The error probability δ, or 0 if the run has none."""
    round_budget: int = MAX_ROUNDS
    t: int = 0
    precisions: Vector
    costs: Vector
    counts: Vector
    sums: Vector
    """The sum of the rewards of each output of each arm."""
    information: Vector
    """Each arm's pull count times its precision."""
    log_volume: float = 0.0
    """log det of the information matrix relative to one pull of each arm, if the model uses it."""
    estimate: Vector
    """The maximum-likelihood values."""
    centre: Vector
    """The mode or the mean of the posterior."""
    sample: Vector
    leader: AnswerState
    alternative: Vector
    """Values sampled from the posterior, given that `leader` is wrong."""
    z: Vector
    """Each scenario's z-score: its posterior probability is Φ(−z)."""
    gap_std: Vector
    """The standard deviation of each scenario's gap, for Gaussian rewards."""
    proposal_weights: Vector
    user_samples: Matrix
    """Values sampled by a user's posterior. The first `user_sample_count` rows are unused."""
    user_sample_count: int = 0
    fallback_count: int = 0
    """The alternatives sampled by the built-in posterior because no user sample was in Alt."""


@kernel
def compute_z_scores(posterior: PosteriorState, answer: AnswerState, use_likelihood: bool) -> None:
    """Set `z` and `gap_std`. With `use_likelihood`, z²/2 is the log likelihood ratio instead."""
    posterior.compute_z_scores(posterior, posterior.model_state, answer, use_likelihood)


@kernel
def set_leader_from_estimate(posterior: PosteriorState) -> None:
    """Set `leader` to the answer of `estimate`."""
    posterior.update_answer(posterior.leader, posterior.estimate)


@kernel
def sample_leader(posterior: PosteriorState) -> None:
    """Draw `sample` from the posterior, and set `leader` to its answer."""
    if posterior.user_sample_count > 0:
        posterior.user_sample_count -= 1
        copy_vector(posterior.sample, posterior.user_samples[posterior.user_sample_count])
    else:
        posterior.sample_values(posterior, posterior.model_state, posterior.rng, posterior.sample)
    posterior.update_answer(posterior.leader, posterior.sample)


@kernel
def sample_scenario(posterior: PosteriorState) -> int:
    """Sample `alternative`, and return a uniform choice among the scenarios that contain it."""
    return int(posterior.sample_alternative(posterior))


@kernel
def find_closest_scenario(posterior: PosteriorState, variances: Vector) -> tuple[int, float]:
    """Return the leader's scenario x with the least gap²/`variances[x]`, and its gap/variance."""
    closest, min_distance, step = 0, math.inf, 0.0
    leader = posterior.leader
    for x in range(len(variances)):
        gap = posterior.estimate[leader.high[x]] - posterior.estimate[leader.low[x]]
        if posterior.z[x] < math.inf and gap * gap < min_distance * variances[x]:
            closest, min_distance, step = x, gap * gap / variances[x], gap / variances[x]
    return closest, step
