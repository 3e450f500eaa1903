"""The choice among several correct answers. Each has its own game, and T* is the least of theirs.

A task supplies `Candidates`; nothing here depends on what an answer is.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.game import CertifiedAnswer, Game
from dynamics.inputs import validate_integer
from dynamics.progress import show_progress

# Values of F* within this relative distance are tied, and the first one is kept.
TIE_TOLERANCE = 1e-13
SCREENING_STEPS = 24
# Screening keeps p this far inside the simplex, where the factor covers the rounding error.
UNIFORM_WEIGHT, SCREENING_SAFETY_FACTOR = 1e-3, 1 + 1e-6


class Candidates(NamedTuple):
    """The possible answers to a task, indexed from 0."""

    is_correct: Array
    """For each answer, whether it is correct by a positive margin."""
    get_label: Callable[[int], str]
    explain_incorrect: Callable[[int], str]
    build_game: Callable[[int], Game]
    """A concave game, with a nonnegative gradient, that has the F* of certifying an answer."""
    compute_bounds: Callable[[], Array]
    """An upper bound on each correct answer's F*, or 0 if another is known to be no worse."""
    preference: Array
    """Answers are tried in decreasing order of this, which breaks ties."""


def select_answer(candidates: Candidates, answer: int | None) -> CertifiedAnswer:
    """Select the answer numbered `answer` from 1, or for None the correct one with the least T*."""
    correct = np.flatnonzero(candidates.is_correct)
    if answer is not None:
        index = validate_integer("answer", answer, 1, len(candidates.is_correct)) - 1
        if not candidates.is_correct[index]:
            reason = candidates.explain_incorrect(index)
            raise ProblemError(f"answer = {index + 1} cannot be certified: {reason}.")
    else:
        index = (
            int(correct[0]) if len(correct) == 1 else _find_max_value_answer(candidates, correct)
        )
    return CertifiedAnswer(index + 1, candidates.get_label(index), len(correct), answer is not None)


def _find_max_value_answer(candidates: Candidates, correct: Array) -> int:
    """Return the answer with the largest F*, solving only games whose bound exceeds the best."""
    from dynamics.equilibrium import solve

    bounds = candidates.compute_bounds()
    remaining = correct[bounds[correct] > 0]
    order = remaining[np.argsort(-candidates.preference[remaining], kind="stable")].tolist()
    if len(order) == 1:
        return int(order[0])
    best_index, cutoff = order[0], 0.0
    with show_progress("Comparing the correct answers", len(order)) as report_progress:
        for completed_count, index in enumerate(order):
            report_progress(completed_count)
            if bounds[index] <= cutoff:
                continue
            game = candidates.build_game(index)
            if has_bound_below(game, cutoff):
                continue
            if (value := solve(game).value) > cutoff:
                best_index, cutoff = index, value * (1 + TIE_TOLERANCE)
    return int(best_index)


def has_bound_below(game: Game, cutoff: float) -> bool:
    """Return whether a few multiplicative updates, far cheaper than `solve`, prove F* < `cutoff`.

    Each tangent plane of F(·, μ) is above min D, and so is any average of such planes.
    """
    p, mu = np.full(game.n_arms, 1 / game.n_arms), np.ones(game.n_scenarios)
    average = np.zeros(game.n_arms)
    for step in range(SCREENING_STEPS):
        D = game.D(p)
        if D.min() > cutoff:
            return False
        mu *= (D.min() / D) ** 2
        mu /= mu.sum()
        gradient = game.gradient(p, mu)
        plane = gradient + (mu @ D - p @ gradient)
        average += (plane - average) * 2 / (step + 2)
        if min(plane.max(), average.max()) * SCREENING_SAFETY_FACTOR < cutoff:
            return True
        p = (1 - UNIFORM_WEIGHT) * p * gradient / (p @ gradient) + UNIFORM_WEIGHT / len(p)
    return False


def pin_answer(game: Game) -> Mapping[str, Any]:
    """Return the game's problem with the key `answer` set, so that rebuilding keeps the answer."""
    return {**game.problem, "answer": game.answer.number} if game.answer else game.problem


def describe_answer(game: Game) -> list[str]:
    """Return a line that names the answer certified, or no line if the task has a unique one."""
    if (answer := game.answer) is None:
        return []
    if answer.correct_count == 1:
        reason = "the only correct answer"
    elif answer.pinned:
        reason = f"pinned; another of the {answer.correct_count:,} correct ones may have a lower T*"
    else:
        reason = f"which has the least T* of the {answer.correct_count:,} correct answers"
    return [f"Answer certified: {answer.label} (answer = {answer.number}), {reason}."]


def export_answer(game: Game) -> dict[str, Any]:
    """Return the content of `describe_answer` as JSON keys."""
    keys = ("answer", "answer_label", "correct_answer_count", "answer_pinned")
    return dict(zip(keys, game.answer or ()))
