"""`check`: the hypotheses of the theorems and their conclusions, for one game."""

import textwrap
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from dynamics._jit import schedule_compilation
from dynamics.equilibrium import Solution
from dynamics.errors import BudgetError, ProblemError
from dynamics.flow import Path
from dynamics.flow.driver import advance_integrator
from dynamics.flow.replay import replay_chunk
from dynamics.games.game import Game, validate_game
from dynamics.inputs import validate_array, validate_float, validate_integer
from dynamics.iterates import Run
from dynamics.iterates.steps import take_steps
from dynamics.progress import refresh_in_background, show_progress
from dynamics.results import FrameData, Result, format_html
from dynamics.saved_format import register_saved_type
from verification.conclusions import CONCLUSIONS, CheckContext
from verification.conclusions.budget import compute_work_budget
from verification.hypotheses import audit, describe_nonunique_optimum
from verification.verdicts import Check, Verdict, get_worst_verdict

HYPOTHESES = ("concavity", "smoothness", "gradient")
LINE_WIDTH = 100

PathOrRun = TypeVar("PathOrRun", Path, Run)


@register_saved_type("report", "game checks notes seed")
@dataclass(repr=False, eq=False)
class Report(Result):
    """The verdicts on the theorems for one game. `report[name]` is the check with that name.

    Attributes
    ----------
    game : Game
        The game that was checked.
    checks : list of Check
        The hypotheses, then the conclusions, then the enclosure of F* if there is one.
    notes : list of str
        Observations that affect no verdict, such as a second optimum.
    seed : int
        The seed that `check` used.

    Examples
    --------
    >>> import fwsp
    >>> fwsp.check(fwsp.load("three-arm"))["lyapunov"].verdict
    'holds'
    """

    exported = ("sentence", "verdict", "hypotheses", "conclusions", "checks", "notes", "seed")

    game: Game
    checks: list[Check]
    notes: list[str]
    seed: int = 0

    @property
    def hypotheses(self) -> Verdict:
        """The worst verdict on a hypothesis."""
        return get_worst_verdict(check.verdict for check in self.checks if check.name in HYPOTHESES)

    @property
    def conclusions(self) -> Verdict:
        """The worst verdict on a conclusion."""
        return get_worst_verdict(
            check.verdict for check in self.checks if check.name in CONCLUSIONS
        )

    @property
    def verdict(self) -> Verdict:
        """The worse of `hypotheses` and `conclusions`."""
        return get_worst_verdict((self.hypotheses, self.conclusions))

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]

    @property
    def sentence(self) -> str:
        """One sentence that states both verdicts."""
        failed = self._join_names(HYPOTHESES, self.hypotheses)
        premise = {
            "proved": "The hypotheses are proved",
            "holds": "No violation of the hypotheses was found",
            "inconclusive": f"The hypothesis of {failed} could not be settled",
            "refuted": f"The theorems do not apply, because the hypothesis of {failed} fails",
        }[self.hypotheses]
        names = self._join_names(tuple(CONCLUSIONS), self.conclusions)
        if self.hypotheses == "refuted":
            misled = "misled by that jacobian, " * ("gradient" in failed)
            return f"{premise}; {misled}{self._describe_behaviour(names)}."
        return (
            premise
            + {
                "holds": ", and FWSP converged as the theorems say in every trial.",
                "inconclusive": f"; no conclusion was violated, but {names} could not be settled.",
                "refuted": f", but a path or run violates {names}.",
            }[self.conclusions]
        )

    def _describe_behaviour(self, names: str) -> str:
        """Describe what FWSP does when a hypothesis is refuted."""
        value = self["game-value"]
        target = "F*" if self["concavity"].verdict == "proved" else "the best value found"
        iterates = {
            "holds": f"FWSP's iterates approach {target} all the same",
            "inconclusive": f"FWSP's iterates were not seen to reach {target}",
            "refuted": "FWSP can settle below F*",
        }[value.verdict]
        if self.conclusions == "holds":
            return f"{iterates}, and every conclusion holds in the trials"
        conjunction = "but" if value.verdict == "holds" else "and"
        outcome = "failed" if self.conclusions == "refuted" else "could not be settled"
        return f"{iterates}, {conjunction} {names} {outcome}"

    def _join_names(self, group: tuple[str, ...], verdict: Verdict) -> str:
        names = [c.name for c in self.checks if c.name in group and c.verdict == verdict]
        return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

    def _build_frame_data(self) -> FrameData:
        """Return one row for each check."""
        return [
            {
                "name": check.name,
                "verdict": check.verdict,
                "margin": np.nan if check.margin is None else check.margin,
                "detail": check.detail,
            }
            for check in self.checks
        ]

    def _repr_html_(self) -> str:
        rows = [(check.name, check.verdict, check.detail) for check in self.checks]
        notes = [f"Note: {note}" for note in self.notes]
        return format_html(self.sentence, [("Check", "Verdict", "Detail"), *rows], *notes)

    def summary(self) -> str:
        """Return `sentence`, followed by a table of the checks and notes."""
        rows = [(f"{check.name:<13}{check.verdict:<14}", check.detail) for check in self.checks]
        rows += [("note: ", note) for note in self.notes]
        table = [
            textwrap.fill(
                text, LINE_WIDTH, initial_indent=prefix, subsequent_indent=" " * len(prefix)
            )
            for prefix, text in rows
        ]
        return "\n".join([textwrap.fill(self.sentence, LINE_WIDTH), "", *table])


def check(
    game: Game,
    *,
    seed: int = 0,
    budget: float | None = None,
    path: Path | None = None,
    run: Run | None = None,
    p0: ArrayLike | None = None,
    mu0: ArrayLike | None = None,
) -> Report:
    """Audit the hypotheses of the theorems for a game, and check their conclusions.

    The conclusions are checked on computed paths and runs, even if a hypothesis fails. Where
    concavity is proved, the report also contains a rigorous enclosure of F*.

    Parameters
    ----------
    game : Game
        The game to check.
    seed : int, default 0
        The seed of the random starts and searches. With `budget`, it determines the report.
    budget : float, optional
        A positive multiplier of the steps, switches and samples allowed. The default is 1.
    path : Path, optional
        A path of the flow that "lyapunov" and "duality-gap" check instead of their own paths.
    run : Run, optional
        A run of the iterates that "game-value" and "tracking" check instead of their own runs.
    p0 : array_like of shape (n_arms,), optional
        The allocation of the first start. The default is the game's start.
    mu0 : array_like of shape (n_scenarios,), optional
        The scenario weights of the first start. The default is the game's start.

    Returns
    -------
    Report
        One `Check` for each hypothesis and each conclusion.

    Raises
    ------
    ProblemError
        If an argument is invalid, or the shapes in `path` or `run` do not match the game.

    Examples
    --------
    >>> import fwsp
    >>> report = fwsp.check(fwsp.load("three-arm"))
    >>> report.hypotheses, report.conclusions
    ('proved', 'holds')
    """
    validate_game(game)
    schedule_compilation(advance_integrator, replay_chunk, take_steps)
    seed = validate_integer("seed", seed)
    multiplier = 1.0 if budget is None else validate_float("budget", budget, 0)
    start = game.start(p0, mu0)
    path = None if path is None else _validate_result(game, "path", path, Path)
    if path is not None and not path.has_default_dynamics:
        raise ProblemError(
            f"The path has speeds {path.speeds} and temperature {path.temperature:g}, but `check` "
            "tests theorems about speeds (1, 1) and temperature 0. Use `check_conjecture`."
        )
    run = None if run is None else _validate_result(game, "run", run, Run)
    if run is not None and run.clocks is not None:
        raise ProblemError(
            "The run has its own step_size, temperature or rule, but `check` tests theorems about "
            "update (4)."
        )
    with show_progress("Checking", len(CONCLUSIONS) + 1) as report, refresh_in_background():
        hypotheses, notes = audit(game, seed=seed, budget=budget)
        work_budget, stages = (
            compute_work_budget(game, multiplier, hypotheses),
            _StageProgress(report),
        )
        context = CheckContext(
            game, start, hypotheses, work_budget, seed, stages.advance_within_stage, path, run
        )
        conclusions = {}
        # The value is checked last, against the points that all the other checks visited.
        for name in sorted(CONCLUSIONS, key=lambda name: name == "game-value"):
            conclusions[name] = _check_conclusion(name, context)
            stages.finish_stage()
        checks = [*hypotheses, *(conclusions[name] for name in CONCLUSIONS)]
        # A game that cannot be solved has already left a conclusion open, with the cause.
        with suppress(BudgetError, ProblemError):
            context.notes += describe_nonunique_optimum(
                game, context.solution, context.concavity_proved
            )
            if context.concavity_proved:
                try:
                    checks.append(enclose_value(game, context.solution))
                except ProblemError as cause:
                    context.notes.append(f"F* has no enclosure in ball arithmetic. {cause}")
    return Report(game, checks, [*notes, *context.notes], seed)


def enclose_value(game: Game, solution: Solution) -> Check:
    """Return rigorous bounds on F* for a concave game, or raise `ProblemError` with the cause."""
    from verification.exact.forms import create_exact_forms  # Deferred, since it imports sympy.

    lower, upper = create_exact_forms(game).enclose_value(solution.p, solution.mu)
    detail = f"{lower!r} ≤ F* ≤ {upper!r}, in ball arithmetic."
    bounds = {"lower": lower, "upper": upper}
    return Check("enclosure", "proved", detail, where=bounds, evidence=bounds)


@dataclass
class _StageProgress:
    """Progress through stages whose length is not known beforehand."""

    report: Callable[[float], None]
    done: float = 0.0

    def advance_within_stage(self) -> None:
        self.done += (1 - self.done % 1) / 10
        self.report(self.done)

    def finish_stage(self) -> None:
        self.done = self.done // 1 + 1
        self.report(self.done)


def _check_conclusion(name: str, context: CheckContext) -> Check:
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            return CONCLUSIONS[name](context)
    except (BudgetError, ProblemError) as error:
        return Check(name, "inconclusive", f"The check could not finish. {error}")


def _validate_result(game: Game, name: str, result: Any, result_type: type[PathOrRun]) -> PathOrRun:
    """Return a copy of `result` whose arrays match the game's shapes. Values are not checked."""
    if not isinstance(result, result_type):
        raise ProblemError(f"{name} must be a {result_type.__name__}, not {type(result).__name__}.")
    result = copy(result)
    result.t = validate_array(f"The {name}'s t", result.t, 1)
    result.p, result.mu = np.asarray(result.p, float), np.asarray(result.mu, float)
    shapes = result.p.shape, result.mu.shape
    expected = (len(result.t), game.n_arms), (len(result.t), game.n_scenarios)
    if shapes != expected:
        raise ProblemError(
            f"The {name}'s p and mu have shapes {shapes[0]} and {shapes[1]}, "
            f"but this game needs {expected[0]} and {expected[1]}."
        )
    return result
