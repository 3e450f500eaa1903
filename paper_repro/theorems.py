"""Theorems 1 to 3 and the step between them, for every task and reward family."""

from collections.abc import Callable
from functools import cache

import numpy as np

from dynamics.equilibrium import duality_gap
from dynamics.games.game import Game
from paper_repro.claims import ClaimSettings, Evaluation, PlotCall, claim
from paper_repro.instances import (
    FIVE_ARMS_TITLE,
    THREE_ARM_TITLE,
    create_random_linear_bandits,
    load_example,
    load_example_games,
)
from verification.report import Report, check
from verification.verdicts import Check, get_worst_verdict

PLOTTED_GAMES = {"three-arm": THREE_ARM_TITLE, "gaussian-5": FIVE_ARMS_TITLE}


@cache
def _check_game(game: Game, settings: ClaimSettings) -> Report:
    return check(game, seed=settings.seed, budget=settings.select_size(0.3, 10))


@cache
def _create_random_games(settings: ClaimSettings) -> dict[str, Game]:
    games = create_random_linear_bandits(settings)[: settings.select_size(0, 30)]
    return {f"random linear {index}": game for index, game in enumerate(games, 1)}


def _evaluate_across_games(
    name: str,
    settings: ClaimSettings,
    measure: Callable[[Check], float],
    template: str,
    figures: Callable[[Check], dict[str, PlotCall]],
) -> Evaluation:
    """Evaluate the check `name` in every game, with figures for `PLOTTED_GAMES`.

    The maximum of `measure` over the games in which the check holds is formatted by `template`.
    """
    games = load_example_games() | _create_random_games(settings)
    checks = {label: _check_game(game, settings)[name] for label, game in games.items()}
    passed = [label for label, result in checks.items() if result.verdict == "holds"]
    details = {label: f"{c.verdict.capitalize()}. {c.detail}" for label, c in checks.items()}
    failures = {label: detail for label, detail in details.items() if label not in passed}
    largest = [template.format(max(measure(checks[label]) for label in passed))] if passed else []
    return Evaluation(
        get_worst_verdict(result.verdict for result in checks.values()),
        ": ".join([f"holds in {len(passed)} of {len(games)} games", *largest]),
        "The games span the tasks and reward families, and each is played from several starts. "
        "The computed value is the worst among the games, for one start in each.",
        {**failures, "Each game": details},
        {
            f"{stem}-{label}": figure._replace(subject=subject)
            for label, subject in PLOTTED_GAMES.items()
            if label in passed
            for stem, figure in figures(checks[label]).items()
        },
    )


@claim(
    "theorem-1",
    "FWSP, Theorem 1",
    "From an interior start, the payoff along the iterates (4) tends to the value of the game.",
    claimed="F(pₙ, μₙ) → F*",
)
def _evaluate_theorem_1(settings: ClaimSettings) -> Evaluation:
    def build_plots(result: Check) -> dict[str, PlotCall]:
        run, solution = result.evidence["run"], result.evidence["solution"]
        return {"bracket": PlotCall("plot_bracket", (run, solution.value))}

    def compute_error(result: Check) -> float:
        return abs(result.evidence["run"].F[-1] / result.evidence["solution"].value - 1)

    return _evaluate_across_games(
        "game-value", settings, compute_error, "|F/F* − 1| ends within {:.1e}", build_plots
    )


@claim(
    "theorem-2",
    "FWSP, Theorem 2",
    "Along the flow (5), the function V of (6) falls at least exponentially.",
    claimed="dV/dt ≤ −V",
)
def _evaluate_theorem_2(settings: ClaimSettings) -> Evaluation:
    def compute_bound_ratio(result: Check) -> float:
        path = result.evidence["path"]
        return (path.V * np.exp(path.t))[path.t > 0].max() / path.game.V(path.p0, path.mu0)

    def build_plots(result: Check) -> dict[str, PlotCall]:
        return {"lyapunov": PlotCall("plot_lyapunov", (result.evidence["path"],))}

    return _evaluate_across_games(
        "lyapunov", settings, compute_bound_ratio, "V ≤ {:.6f}·V(0)e⁻ᵗ", build_plots
    )


@claim(
    "theorem-3",
    "FWSP, Theorem 3",
    "Along the flow (5), the duality gap vanishes, and so the payoff tends to the game's value.",
    claimed="Gap(t) → 0",
)
def _evaluate_theorem_3(settings: ClaimSettings) -> Evaluation:
    def compute_gap_ratio(result: Check) -> float:
        path = result.evidence["path"]
        first, last = duality_gap(path.game, *path([0, path.until]))[1]
        return last / first

    template = "Gap falls to {:.1e} of its first value, or less"
    evaluation = _evaluate_across_games(
        "duality-gap", settings, compute_gap_ratio, template, lambda result: {}
    )
    path = _check_game(load_example("soare"), settings)["duality-gap"].evidence.get("path")
    evaluation.figures = (
        {"gap-soare": PlotCall("plot_lyapunov", (path,), "Soare's instance")} if path else {}
    )
    return evaluation


@claim(
    "tracking",
    "FWSP, proof technique",
    "The interpolated iterates follow the flow, ever more closely as their steps shrink.",
    claimed="their distance tends to 0",
)
def _evaluate_tracking(settings: ClaimSettings) -> Evaluation:
    return _evaluate_across_games(
        "tracking",
        settings,
        lambda result: result.evidence["distance"][-1],
        "at the largest n₀ the distance, or the residual in (5), is at most {:.1e}",
        lambda result: {"tracking": PlotCall("plot_tracking", (result,))},
    )


@claim(
    "scope-of-the-theorems",
    "FWSP, Theorems 1 to 3",
    "In the paper D comes from (1), which makes it concave, and the full paper treats best-arm "
    "identification in linear bandits. For any other D, check first that it is concave and smooth.",
    claimed="convergence, under minimal regularity",
    kind="clarification",
)
def _evaluate_scope_of_the_theorems(settings: ClaimSettings) -> Evaluation:
    report = _check_game(load_example("formula-convex"), settings)
    concavity, lyapunov = report["concavity"], report["lyapunov"]
    has_witness = "offsets" in concavity.evidence
    return Evaluation.from_numerical(
        concavity.verdict == lyapunov.verdict == "refuted",
        f"for a convex D, concavity is {concavity.verdict} and dV/dt ≤ −V is {lyapunov.verdict}",
        "The game is the example formula-convex. No bandit gives such a D, so it is not a "
        "counterexample to the paper.",
        {result.name.capitalize(): result.detail for result in (concavity, lyapunov)},
        {"convex-witness": PlotCall("plot_witness", (concavity,))} if has_witness else {},
    )
