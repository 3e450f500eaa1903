"""The games on which claims are evaluated, and cached results that several claims use."""

from functools import cache
from typing import cast

import numpy as np

import dynamics
from dynamics.games.game import Game
from dynamics.models.linear.game import LinearGame
from dynamics.problems import example_file
from paper_repro.claims import ClaimSettings
from verification.exact import Derivation, derive

FAMILIES = ("gaussian", "bernoulli", "poisson", "exponential")
THREE_ARM_TITLE, FIVE_ARMS_TITLE = "The three-arm example", "Five Gaussian arms"
EXAMPLE_NAMES = (
    *("three-arm", "soare", "linear-top-k", "linear-threshold", "linear-targets"),
    *("gaussian-5", "top-3-of-12", "gaussian-threshold", "gaussian-pareto"),
    *("garivier-kaufmann-1", "bernoulli-top-k", "bernoulli-threshold"),
    *("poisson-best-arm", "poisson-top-k", "poisson-threshold"),
    *("exponential-best-arm", "exponential-top-k", "exponential-threshold"),
)


@cache
def load_example(name: str) -> Game:
    """Load the bundled example `name`."""
    return dynamics.load(example_file(name))


def load_three_arm() -> Game:
    """Load the three-arm example of the paper."""
    return load_example("three-arm")


def load_example_games() -> dict[str, Game]:
    """Load the bundled games that cover every task and reward family, by name."""
    return {name: load_example(name) for name in EXAMPLE_NAMES}


@cache
def create_equal_gaps_bandit(challenger_count: int) -> Game:
    """Create a Gaussian bandit with means (1, 0, …, 0) and `challenger_count` zeros."""
    return dynamics.bandit([1] + [0] * challenger_count)


def create_random_linear_bandits(settings: ClaimSettings) -> list[LinearGame]:
    """Create best-arm games with six arms in three dimensions and unequal variances."""
    rng = np.random.default_rng(settings.seed)
    games = [
        dynamics.linear_bandit(
            rng.normal(size=(6, 3)), rng.normal(size=3), variances=rng.uniform(0.5, 2, 6)
        )
        for _ in range(settings.select_size(10, 100))
    ]
    return cast(list[LinearGame], games)


@cache
def derive_cached(game: Game) -> Derivation:
    """Derive the exact solution, with no timeout so that no verdict depends on CPU speed."""
    return derive(game, time_limit=None)
