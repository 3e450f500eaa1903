"""Means over replications, with confidence intervals. Replications run along the first axis."""

from typing import Any, NamedTuple

import numpy as np

from dynamics.arrays import Array
from dynamics.saved_format import register_saved_type


class Estimate(NamedTuple):
    """A mean and its confidence interval. Each is a float, or an array over the arms."""

    mean: Any
    low: Any
    high: Any


@register_saved_type("curve", "t mean low high")
class Curve(NamedTuple):
    """The mean of a quantity over the replications, in each recorded round.

    Attributes
    ----------
    t : ndarray of shape (n_checkpoints,)
        The recorded rounds.
    mean, low, high : ndarray of shape (n_checkpoints,) or (n_checkpoints, n_arms)
        The mean, and the ends of its pointwise confidence interval.

    Examples
    --------
    >>> import fwsp
    >>> study = fwsp.learn(fwsp.bandit([1, 0]), "uniform", rounds=100, replications=4, at=[10])
    >>> study.curve("efficiency").t.tolist()
    [10, 100]
    """

    t: Array
    mean: Array
    low: Array
    high: Array


def estimate_mean(samples: Array, level: float, minimum: float, maximum: float) -> Estimate:
    """Return Student's interval, clipped to [`minimum`, `maximum`], or NaN ends for one run."""
    from scipy.special import stdtrit

    run_count, mean = len(samples), samples.mean(axis=0)
    if run_count == 1:
        return Estimate(mean, mean * np.nan, mean * np.nan)
    radius = (
        stdtrit(run_count - 1, (1 + level) / 2) * samples.std(axis=0, ddof=1) / np.sqrt(run_count)
    )
    # Rounding can put the mean itself just outside the range.
    low, high = np.clip([mean - radius, mean + radius], minimum, maximum)
    return Estimate(mean, np.minimum(low, mean), np.maximum(high, mean))


def estimate_proportion(events: Array, level: float) -> Estimate:
    """Return the Clopper–Pearson interval for the probability of the boolean `events`."""
    from scipy.special import betaincinv

    run_count, event_count, tail = len(events), events.sum(axis=0), (1 - level) / 2
    low = np.where(event_count > 0, betaincinv(event_count, run_count - event_count + 1, tail), 0.0)
    high = np.where(
        event_count < run_count, betaincinv(event_count + 1, run_count - event_count, 1 - tail), 1.0
    )
    return Estimate(event_count / run_count, low[()], high[()])
