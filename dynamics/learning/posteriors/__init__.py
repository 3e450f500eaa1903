"""The posterior of a replication, and samples from it conditioned on the alternative set."""

import numpy as np

from dynamics.arrays import Indices
from dynamics.learning.answers import update_answer
from dynamics.learning.model import BanditModel
from dynamics.learning.posteriors.conditioning import sample_alternative
from dynamics.learning.posteriors.state import THRESHOLD_PRECISION, PosteriorState
from dynamics.learning.stopping import StoppingThreshold
from dynamics.rng import RngState


def create_posterior(
    model: BanditModel,
    rng: RngState,
    threshold: StoppingThreshold,
    order: Indices,
    user_sample_capacity: int,
) -> PosteriorState:
    """Create the state before any pull. `order` breaks ties between the items."""
    estimate, information, counts = (
        model.create_initial_values(),
        np.zeros(model.value_count),
        np.zeros(model.n_arms),
    )
    information[-1] = THRESHOLD_PRECISION if model.is_pairwise else 0.0
    optional = dict.fromkeys(
        ("compute_z_scores", "sample_truncated", "compute_gradient", "compute_slopes")
    )
    return PosteriorState(
        **{**optional, "centre": estimate, **model.create_posterior_fields()},
        update_answer=update_answer,
        sample_alternative=sample_alternative,
        rng=rng,
        threshold=threshold,
        leader=model.create_answer(order, counts),
        precisions=np.append(1 / model.variances, 0.0),
        costs=model.costs,
        counts=counts,
        sums=np.zeros(model.variances.size),
        information=information,
        estimate=estimate,
        sample=estimate.copy(),
        alternative=estimate.copy(),
        z=np.empty(model.slot_count),
        gap_std=np.empty(model.slot_count),
        proposal_weights=np.empty(model.slot_count),
        user_samples=np.empty((user_sample_capacity, model.value_count)),
    )
