"""Cached studies that several claims use, and the formatting of their estimates."""

from functools import lru_cache
from typing import Any

import numpy as np

from dynamics import bandit, learn
from dynamics.learning.intervals import Estimate
from dynamics.learning.study import Study
from paper_repro.claims import ClaimSettings
from paper_repro.instances import load_example

# Verdicts depend on many intervals at once, so each is wider than the usual 95%.
CONFIDENCE = 0.999
ROUNDS = 10**5
_MEANS = {"five-arm": [1, 0.7, 0.6, 0.5, 0.4], "nine-ties": [1.0] + [0.0] * 9}


@lru_cache(maxsize=32)
def get_study(
    settings: ClaimSettings, problem: str, algorithm: str, rounds: int = ROUNDS, **options: Any
) -> Study:
    """Return the cached study of `algorithm` on a bundled example or a bandit in `_MEANS`."""
    game = bandit(_MEANS[problem]) if problem in _MEANS else load_example(problem)
    run_count = settings.select_size(32, 256) if rounds <= ROUNDS else settings.select_size(16, 64)
    return learn(game, algorithm, rounds, run_count, settings.seed, options=options)


def compute_uniform_efficiency(study: Study) -> float:
    """Return min D/F* at the uniform allocation, in the game of `study`."""
    arm_count = study.game.n_arms
    return float(study.game.D(np.full(arm_count, 1 / arm_count)).min() / study.value)


def format_estimate(estimate: Estimate, format_spec: str = ".3f", scale: float = 1.0) -> str:
    """Format `estimate`, multiplied by `scale`, as "mean [low, high]"."""
    mean, low, high = (format(value * scale, format_spec) for value in estimate)
    return f"{mean} [{low}, {high}]"


def describe_study(study: Study) -> str:
    """Return a sentence with the size of `study` and the confidence level."""
    return (
        f"Means over {study.replications} runs of {study.rounds:,} rounds, "
        f"with {CONFIDENCE:.1%} confidence intervals."
    )
