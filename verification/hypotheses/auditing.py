"""Audit the hypotheses of any game."""

from typing import NamedTuple

import numpy as np

from dynamics.games.game import Game
from dynamics.inputs import validate_float, validate_integer
from verification.hypotheses.notes import (
    describe_gradient_growth,
    describe_homogeneity,
    suggest_splitting_minimum,
)
from verification.verdicts import Check


class Audit(NamedTuple):
    """The result of `audit`.

    Attributes
    ----------
    checks : list of Check
        The checks ``concavity`` and ``smoothness``, and ``gradient`` if a Jacobian was tested.
    notes : list of str
        Observations that refute nothing, such as whether D is homogeneous.
    """

    checks: list[Check]
    notes: list[str]


def audit(game: Game, *, seed: int = 0, budget: float | None = None) -> Audit:
    """Prove or refute that each D is concave and continuously differentiable inside the simplex.

    A property in the game's ``justifications`` is reported as proved. For a formula game a proof
    is attempted, and then a search for a counterexample. Any other game is only searched.

    Parameters
    ----------
    game : Game
        The game to audit.
    seed : int, default 0
        The seed of the random points of the search.
    budget : float, optional
        A positive factor on the number of points searched. The default is 1.

    Returns
    -------
    Audit
        The checks and the notes. A refuted check has a witness that can be recomputed.

    Raises
    ------
    ProblemError
        If `seed` or `budget` is invalid, or if a Python function for D fails at a searched point.

    Examples
    --------
    >>> import fwsp
    >>> from verification.hypotheses import audit
    >>> [check.verdict for check in audit(fwsp.formula_game(["p1*p2"], 2)).checks]
    ['proved', 'proved']
    """
    rng = np.random.default_rng(validate_integer("seed", seed))
    budget = 1.0 if budget is None else validate_float("budget", budget, low=0)
    justifications = game.justifications
    proved = {
        name: Check(name, "proved", f"By construction. {reason}")
        for name in ("concavity", "smoothness")
        if (reason := getattr(justifications, name))
    }
    if proved.keys() == {"concavity"} and game.model_name:
        from verification.exact.forms import create_exact_forms

        if smoothness := create_exact_forms(game).check_smoothness():
            proved["smoothness"] = smoothness
    checks, notes = (
        Audit([*proved.values()], []) if len(proved) == 2 else _search_violations(game, rng, budget)
    )
    if justifications.homogeneity:
        notes = [f"Each D is homogeneous of degree 1. {justifications.homogeneity}", *notes]
    # A counterexample overrides a justification.
    return Audit([c if c.verdict == "refuted" else proved.get(c.name, c) for c in checks], notes)


def _search_violations(game: Game, rng: np.random.Generator, budget: float) -> Audit:
    # These load sympy, which a built-in model does not need.
    from dynamics.models.formula.game import FormulaGame
    from dynamics.models.function.game import FunctionGame, function_game
    from verification.hypotheses.formulas import audit_formulas
    from verification.hypotheses.functions import audit_function

    with np.errstate(all="ignore"):
        # The types are exact, since a subclass may compute another D than its fields describe.
        if type(game) is FormulaGame:
            _, smoothness = checks = audit_formulas(game, rng, budget)
            notes = suggest_splitting_minimum(game) if smoothness.verdict == "refuted" else []
            witnesses = [check.witness["p"] for check in checks if check.witness]
            notes += describe_homogeneity(game, rng, witnesses) + describe_gradient_growth(
                game, 1e-20
            )
            return Audit(checks, notes)
        if type(game) is not FunctionGame:
            game = function_game(game.D, game.n_arms, game.jacobian, labels=game.labels, p0=game.p0)
        checks, notes = audit_function(game, rng, budget)
        return Audit(checks, notes + describe_gradient_growth(game, 1e-5))
