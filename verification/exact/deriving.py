"""The function `derive`: validate the request, run its stages, and assemble the result."""

import math
from collections.abc import Iterable
from dataclasses import replace

import sympy
from numpy.typing import ArrayLike

from dynamics import solve
from dynamics.errors import ProblemError
from dynamics.formulas.precision import use_precision
from dynamics.games.answers import pin_answer
from dynamics.games.game import Game, validate_game
from dynamics.inputs import validate_array, validate_float
from dynamics.progress import ProgressGroup, refresh_in_background, show_progress
from verification.exact.derivation import Derivation
from verification.exact.faces import generate_likely_faces
from verification.exact.forms import create_exact_forms
from verification.exact.identity import create_general_payoff, satisfies_identity
from verification.exact.primitives import PRECISION_BITS
from verification.exact.stages import (
    NOT_CONCAVE,
    Update,
    build_equations,
    generate_updates,
    stream_updates,
)
from verification.exact.timeout import collect_from_child

MAX_SCENARIOS = 1000


def derive(
    game: Game,
    *,
    symbolic: Iterable[str] = (),
    time_limit: float | None = 20.0,
    p0: ArrayLike | None = None,
    mu0: ArrayLike | None = None,
) -> Derivation:
    """Find the value F* and an equilibrium (p*, μ*) of a small game in closed form.

    A numerical equilibrium suggests the support. The optimality conditions on that support are
    solved by polynomial elimination, and the result is verified in ball arithmetic.

    Parameters
    ----------
    game : Game
        A game whose model gives D as formulas. Its decimals are read as exact rationals.
    symbolic : iterable of str, optional
        Names of the problem's parameters to keep as symbols. Their values select the regime.
    time_limit : float or None, default 20.0
        Seconds after which the child process for the algebra is stopped. What it has found by
        then is kept. With None the algebra runs in this process, without a limit.
    p0 : array_like of shape (n_arms,), optional
        The initial allocation of the closed-form path. It does not affect the equilibrium.
    mu0 : array_like of shape (n_scenarios,), optional
        The initial scenario weights of the closed-form path.

    Returns
    -------
    Derivation
        The exact equilibrium or, if `closed_form` is False, the reason why none was found.

    Raises
    ------
    ProblemError
        If an argument is invalid, the game has no formulas, or it has more than 1,000 scenarios
        or 100 arms (1,000 arms for a matrix or threshold game).

    References
    ----------
    .. [1] W.-T. Wu, "Basic principles of mechanical theorem proving in elementary geometries",
           Journal of Automated Reasoning 2, 1986.

    Examples
    --------
    >>> import fwsp
    >>> fwsp.derive(fwsp.load("three-arm-c"), symbolic=["c"]).value
    c**2/(2*(c + 1)**2)
    """
    validate_game(game)
    forms = create_exact_forms(_replace_start(game, p0, mu0), symbolic)
    forms.require_formulas()
    game, max_arms = forms.game, forms.get_max_arms()
    if game.n_arms > max_arms or game.n_scenarios > MAX_SCENARIOS:
        raise ProblemError(
            f"derive takes up to {max_arms:,} arms and {MAX_SCENARIOS:,} scenarios, "
            f"but this game has {game.n_arms:,} and {game.n_scenarios:,}; use solve."
        )
    timeout = None if time_limit is None else validate_float("time_limit", time_limit, 0, 1e6)
    names = [symbol.name for symbol in forms.problem.given_values]
    updates: list[Update]
    with ProgressGroup("Deriving"):
        with show_progress("Deriving", 1):  # The fraction shown is that of `time_limit`.
            solution = solve(game)
        request = pin_answer(game), names, (solution.p, solution.mu)
        if math.isinf(solution.upper) and not game.concave:
            updates, failure = [], NOT_CONCAVE
        elif timeout is None:
            with use_precision(PRECISION_BITS), refresh_in_background():
                updates, failure = list(generate_updates(*request)), ""
        else:
            updates, failure = collect_from_child(timeout, stream_updates, *request)
    face = next(generate_likely_faces(solution.p, solution.mu))
    D = sympy.symbols([f"D{x}" for x in forms.list_scenario_numbers()])
    equations = build_equations(forms, face, D, sympy.symbols(f"g1:{game.n_arms + 1}"))
    identity = satisfies_identity(create_general_payoff())
    result = Derivation(game, solution.value, equations, identity, failure)
    for update in updates:
        result = replace(result, **update)
    return result


def _replace_start(game: Game, p0: ArrayLike | None, mu0: ArrayLike | None) -> Game:
    """Store the start in the problem as typed, since normalising would alter its decimals."""
    p, mu = game.start(p0, mu0)
    given = {key: validate_array(key, x, 1) for key, x in (("p", p0), ("mu", mu0)) if x is not None}
    if not given:
        return game
    start = {**game.problem.get("start", {}), **given}
    return replace(game, p0=p, mu0=mu, problem={**game.problem, "start": start})
