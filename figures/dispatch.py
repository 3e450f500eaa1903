"""Selection of the figures for each type of result."""

from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.axes import Axes

from dynamics.errors import ProblemError
from dynamics.games.game import Game
from dynamics.results import Result
from figures.conjecture import plot_conjecture
from figures.convergence import plot_bracket, plot_comparison, plot_lyapunov, plot_tracking
from figures.flow import plot_allocation, plot_flow, plot_iterates
from figures.modes import plot_modes
from figures.portrait import plot_phase_portrait
from figures.solution import plot_balance, plot_solution
from figures.sweep import plot_sweep
from figures.weights import select_largest_columns
from figures.witness import plot_growth, plot_witness
from verification.verdicts import Check

NamedAxes = dict[str, Axes]


def draw(result: Game | Result | Sequence[Result]) -> dict[str, Axes]:
    """Draw all figures of a game, a result or a list of studies.

    Parameters
    ----------
    result : Game, Result or sequence of Study
        The object to draw.

    Returns
    -------
    dict of str to matplotlib.axes.Axes
        The figures by name. It is empty if `result` has no figures.

    Raises
    ------
    ProblemError
        If `result` is of another type.

    Examples
    --------
    >>> import fwsp
    >>> game = fwsp.load("three-arm")
    >>> list(fwsp.draw(fwsp.iterate(game, 1000)))
    ['iterates', 'allocation', 'skeptic', 'bracket']
    """
    results: list[Any] = list(result) if isinstance(result, (list, tuple)) else [result]
    # By name, so that drawing one kind of result does not import the code of all the others.
    type_names = {type(item).__name__ for item in results}
    if type_names == {"Study"}:
        from figures.learning import draw_studies
        from figures.stopping import draw_stopping_times

        return draw_studies(results) | draw_stopping_times(results)
    if isinstance(result, Game):
        return _draw_game(result)
    if not isinstance(result, Result):
        raise ProblemError(f"Only a game or a result can be drawn, not a {type(result).__name__}.")
    return _DRAW_FUNCTIONS.get(type_names.pop(), lambda _: {})(result)


def _draw_game(game: Game, mu: Any = None) -> NamedAxes:
    return {"portrait": plot_phase_portrait(game, mu)} if game.n_arms == 3 else {}


def _draw_strategies(result: Any) -> NamedAxes:
    return {
        "allocation": plot_allocation(result),
        "skeptic": plot_allocation(result, strategy="mu"),
    }


def _draw_path(path: Any) -> NamedAxes:
    simplex_axes = {"flow": plot_flow(path)} if path.game.n_arms == 3 else {}
    time_axes = {"modes": plot_modes(path), "lyapunov": plot_lyapunov(path)}
    return simplex_axes | _draw_strategies(path) | time_axes


def _draw_run(run: Any) -> NamedAxes:
    simplex_axes = {"iterates": plot_iterates(run)} if run.game.n_arms == 3 else {}
    return simplex_axes | _draw_strategies(run) | {"bracket": plot_bracket(run)}


def _draw_solution(solution: Any) -> NamedAxes:
    return {
        "allocation": plot_solution(solution),
        "skeptic": plot_solution(solution, strategy="mu"),
        "balance": plot_balance(solution),
    } | _draw_game(solution.game, solution.mu)


def _draw_sweep(sweep: Any) -> NamedAxes:
    axes = {"value": plot_sweep(sweep)}
    if len(sweep.names) == 1:
        return axes | {"allocation": plot_sweep(sweep, quantity="p")}
    for arm in select_largest_columns(sweep.p.reshape(-1, sweep.game.n_arms))[0]:
        axes[f"p{arm + 1}"] = plot_sweep(sweep, quantity="p", arm=arm)
    return axes | {"support": plot_sweep(sweep, quantity="support")}


def _draw_check(check: Check) -> NamedAxes:
    evidence = check.evidence
    if "sides" in evidence:
        return {check.name: plot_conjecture(check)}
    if "offsets" in evidence:
        return {f"{check.name}-witness": plot_witness(check)}
    if "n0" in evidence:
        return {check.name: plot_tracking(check)}
    if "run" in evidence:
        value = evidence["value"] if "value" in evidence else evidence["solution"].value
        return {check.name: plot_bracket(evidence["run"], value)}
    if "path" not in evidence:
        return {}
    if check.witness and "until" in check.witness:
        return {check.name: plot_growth(evidence["path"], 2 * check.witness["until"])}
    # Theorems 2 and 3 share one figure. Unless it holds a witness, the second shows the path.
    if check.name == "duality-gap" and check.witness is None:
        return {"flow": plot_flow(evidence["path"])}
    return {check.name: plot_lyapunov(evidence["path"], witness=(check.witness or {}).get("time"))}


def _draw_learner_comparison(comparison: Any) -> NamedAxes:
    from figures.stopping import draw_comparison

    return draw_comparison(comparison)


def _draw_report(report: Any) -> NamedAxes:
    return {name: ax for check in report.checks for name, ax in _draw_check(check).items()}


_DRAW_FUNCTIONS: dict[str, Callable[[Any], NamedAxes]] = {
    "Path": _draw_path,
    "Run": _draw_run,
    "Comparison": lambda comparison: {"distance": plot_comparison(comparison)},
    "LearnerComparison": _draw_learner_comparison,
    "Solution": _draw_solution,
    "Sweep": _draw_sweep,
    "Check": _draw_check,
    "Report": _draw_report,
}
