"""Thresholds for the generalised likelihood ratio (GLR). docs/learning.md has the proofs."""

import math
from functools import cache

from dynamics._jit import Struct, kernel
from dynamics.learning.model import BanditModel

THRESHOLDS = ("proved", "heuristic", "rule")
# The proof of the peeling threshold covers this many pulls of each arm.
MAX_ROUNDS = 10**12
# A threshold is chosen before any reward is seen, so the candidates are compared at this count.
TYPICAL_PULLS = 1000


class StoppingThreshold(Struct):
    """β = `base` + `volume_factor`·log_volume, plus log(log t + 1) if `is_heuristic`."""

    base: float
    volume_factor: float = 0.0
    is_heuristic: bool = False


@kernel
def evaluate_threshold(threshold: StoppingThreshold, t: int, log_volume: float) -> float:
    """Return the threshold β in round `t`."""
    beta = threshold.base + threshold.volume_factor * log_volume
    return beta + math.log(math.log(t) + 1) if threshold.is_heuristic else beta


def create_threshold(model: BanditModel, delta: float | None, stopping: str) -> StoppingThreshold:
    """Create the threshold named `stopping`, or an infinite one if there is no GLR test."""
    if delta is None or stopping == "rule":
        return StoppingThreshold(base=math.inf)
    if stopping == "heuristic":
        return StoppingThreshold(base=-math.log(delta), is_heuristic=True)
    return model.create_proved_threshold(delta)


def create_peeling_threshold(
    delta: float, event_count: int, term_count: int, side_count: int = 1
) -> StoppingThreshold:
    """Bound `event_count` sums, each of the divergences of `term_count` independent arms.

    With probability 1 − `delta`, no sum ever reaches the threshold. `side_count` is 1 if only one
    sign of each arm's error counts, and otherwise 2.
    """
    quantile = solve_gamma_quantile(term_count, math.log(event_count) - math.log(delta))
    ratios = (1 + 0.5**power for power in range(1, 12))
    base = min(
        r * (quantile + term_count * math.log(side_count * math.ceil(math.log(MAX_ROUNDS, r))))
        for r in ratios
    )
    return StoppingThreshold(base=base)


@cache
def solve_gamma_quantile(shape: int, exponent: float) -> float:
    """Return a c with P(Gamma(`shape`) ≥ c) = e⁻ᶜ Σ cʲ/j! ≤ exp(−`exponent`), for j < `shape`."""
    # The fixed-point iteration starts above the root, so every iterate is a valid bound.
    quantile = 2 * exponent + 2 * shape
    for _ in range(20):
        terms = [j * math.log(quantile) - math.lgamma(j + 1) for j in range(shape)]
        largest = max(terms)
        quantile = exponent + largest + math.log(sum(math.exp(term - largest) for term in terms))
    return quantile


def create_mixture_threshold(delta: float, dimension: int) -> StoppingThreshold:
    """Create the self-normalised bound of Abbasi-Yadkori, Pál and Szepesvári (2011)."""
    exponent = -math.log(delta)
    ridge = dimension / (2 * exponent + 10 * dimension)
    base = (1 + ridge) * (exponent + dimension / 2 * math.log(1 + 1 / ridge))
    return StoppingThreshold(base=base, volume_factor=(1 + ridge) / 2)


def create_bernoulli_mixture_threshold(delta: float, term_count: int) -> StoppingThreshold:
    """Bound `term_count` divergences by the regret bound of Krichevsky and Trofimov (1981)."""
    return StoppingThreshold(base=term_count * math.log(2) - math.log(delta), volume_factor=0.5)


def select_lowest_threshold(
    thresholds: list[StoppingThreshold], dimension: int
) -> StoppingThreshold:
    """Return the threshold that is lowest once each of `dimension` arms has `TYPICAL_PULLS`."""
    log_volume = dimension * math.log(TYPICAL_PULLS)
    return min(
        thresholds, key=lambda threshold: threshold.base + threshold.volume_factor * log_volume
    )
