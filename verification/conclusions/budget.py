"""The work that a check may do. It is counted, not timed, so that a seed fixes the verdict."""

from typing import NamedTuple

import numpy as np

from dynamics.games.game import Game
from verification.verdicts import Check

# The approximate duration of the longest run or path at a budget of 1.
BASE_BUDGET_NS = 3e9
EXPENSIVE_EVALUATION_NS = 1e4
EVALUATIONS_PER_SWITCH = 200
SWITCH_OVERHEAD_NS = 1e5
# Lower limits for an expensive game, since less work would settle nothing.
MIN_STEPS = 10_000
MIN_SWITCHES = 200
# Fractions of the budget where a hypothesis is refuted, and more work is unlikely to help.
REFUTED_STEP_FRACTION = 0.1
KINK_SWITCH_FRACTION = 0.005


class WorkBudget(NamedTuple):
    """Limits on the work of the checks of one game."""

    steps: int
    """The maximum in one run."""
    switches: int
    """The maximum on one path."""
    points: int
    """The number of samples in a search, or along a path."""
    is_expensive: bool
    """Whether evaluations are so slow that a path stores only the rows that are checked."""
    calls_python: bool


def compute_work_budget(game: Game, budget: float, hypotheses: list[Check]) -> WorkBudget:
    """Return the limits for `game`, from its estimated costs and the multiplier `budget`."""
    step_ns, evaluation_ns, calls_python = game.estimate_costs()
    refuted = {check.name for check in hypotheses if check.verdict == "refuted"}
    steps = max(BASE_BUDGET_NS / step_ns, MIN_STEPS) * (REFUTED_STEP_FRACTION if refuted else 1)
    switches = max(
        BASE_BUDGET_NS / (EVALUATIONS_PER_SWITCH * evaluation_ns + SWITCH_OVERHEAD_NS), MIN_SWITCHES
    )
    switches *= KINK_SWITCH_FRACTION if "smoothness" in refuted else 1
    return WorkBudget(
        steps=int(np.clip(budget * steps, 100, 1e11)),
        switches=int(np.clip(budget * switches, 20, 1e9)),
        points=int(np.clip(budget * BASE_BUDGET_NS / (1000 * evaluation_ns), 20, 200)),
        is_expensive=evaluation_ns > EXPENSIVE_EVALUATION_NS,
        calls_python=calls_python,
    )
