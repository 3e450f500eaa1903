"""Claims on the objective min D: concavity, nonsmoothness and the minimax equality."""

import numpy as np
import sympy

from dynamics import formula_game, solve
from paper_repro.claims import ClaimSettings, Evaluation, claim, format_expression
from paper_repro.instances import create_equal_gaps_bandit, derive_cached, load_example_games
from verification.exact import build_scenario_expressions


@claim(
    "concavity",
    "FWSP, before equation (2)",
    "Each D is concave in p, so that F is concave in p and linear in μ.",
    claimed="no chord of D lies above it",
)
def _evaluate_concavity(settings: ClaimSettings) -> Evaluation:
    rng = np.random.default_rng(settings.seed)
    chords = settings.select_size(40, 2000)
    excess = -np.inf
    for game in (games := load_example_games()).values():
        for ends in rng.dirichlet(np.full(game.n_arms, 0.7), (chords, 2)):
            middle, chord = game.D(ends.mean(axis=0)), (game.D(ends[0]) + game.D(ends[1])) / 2
            excess = np.max((chord - middle) / np.abs(middle), initial=excess)
    return Evaluation.from_numerical(
        excess < 1e-10,
        f"no chord is above D by more than {max(excess, 0):.0e} of its value",
        f"{chords:,} random chords in each of {len(games)} games, across tasks and families. "
        "D is an infimum of functions linear in p, and is therefore concave.",
    )


@claim(
    "kink",
    "FWSP, before equation (2)",
    "The objective min D is in general not differentiable, so its curvature has no bound, and "
    "the usual guarantee for Frank–Wolfe does not apply.",
    claimed="the slope of min D jumps",
)
def _evaluate_kink(settings: ClaimSettings) -> Evaluation:
    exact = derive_cached(game := create_equal_gaps_bandit(2))
    optimum = dict(zip(build_scenario_expressions(game)[0], exact.p))
    binding = [g for g, D in zip(exact.gradients, exact.D_at_optimum) if exact.value == D]
    slopes = sorted(sympy.radsimp((g[1] - g[2]).subs(optimum)).expand() for g in binding)
    return Evaluation.from_exact(
        slopes[0] < slopes[-1],
        f"at p* its slope falls from {format_expression(slopes[-1])} to "
        f"{format_expression(slopes[0])}",
        "For Gaussian means (1, 0, 0), as weight moves from arm 3 to arm 2. Over a step h across "
        "a jump in slope, the curvature grows like 1/h.",
    )


@claim(
    "boundary",
    "FWSP, proof technique",
    "D need not be differentiable on the boundary of the simplex.",
    claimed="no gradient at some boundary point",
)
def _evaluate_boundary(settings: ClaimSettings) -> Evaluation:
    (p1, p2, p3), (D, _) = build_scenario_expressions(create_equal_gaps_bandit(2))
    h = sympy.Symbol("h", positive=True)

    def compute_slope(towards_first: int, towards_second: int) -> sympy.Expr:
        direction = {p1: towards_first * h, p2: towards_second * h}
        restricted = D.subs(direction | {p3: 1 - sum(direction.values())})
        return sympy.limit(restricted.diff(h), h, 0)

    first, second, both = compute_slope(1, 0), compute_slope(0, 1), compute_slope(1, 1)
    return Evaluation.from_exact(
        first + second != both,
        f"slopes of {first} and {second} along two edges, but {both} along their sum",
        "D(p, 2) for Gaussian means (1, 0, 0), at the vertex (0, 0, 1).",
    )


def _maximize_over_simplex(D: sympy.Expr, n_arms: int) -> sympy.Expr:
    return derive_cached(formula_game([D], n_arms)).value


@claim(
    "strict-minimax",
    "FWSP, before equation (2)",
    "Against a skeptic who must commit to one scenario, the order of play matters, so there is no "
    "pure equilibrium. The paper credits this to Qin and Russo.",
    claimed="max min D < min max D",
)
def _evaluate_strict_minimax(settings: ClaimSettings) -> Evaluation:
    exact = derive_cached(game := create_equal_gaps_bandit(2))
    minimax = min(_maximize_over_simplex(D, game.n_arms) for D in exact.D)
    return Evaluation.from_exact(
        exact.value < minimax,
        f"max min = {format_expression(exact.value)} ≈ {sympy.N(exact.value, 5)}, min max = "
        f"{minimax}",
        "For Gaussian means (1, 0, 0).",
        latex=[
            rf"\max\limits_p \min\limits_x D = {sympy.latex(exact.value)}",
            rf"\min\limits_x \max\limits_p D = {sympy.latex(minimax)}",
        ],
    )


@claim(
    "mixed-minimax",
    "FWSP, equations (2) and (3)",
    "If the skeptic may randomise over scenarios, an equilibrium exists, and the order of play "
    "does not affect the value.",
    claimed="max min F = min max F",
)
def _evaluate_mixed_minimax(settings: ClaimSettings) -> Evaluation:
    exact = derive_cached(game := create_equal_gaps_bandit(2))
    minimax = _maximize_over_simplex(sum(w * D for w, D in zip(exact.mu, exact.D)), game.n_arms)
    widths = {name: solve(game).width for name, game in load_example_games().items()}
    return Evaluation.from_numerical(
        minimax == exact.value and all(width < 1e-11 for width in widths.values()),
        f"both are {format_expression(minimax)} for means (1, 0, 0); "
        f"in {len(widths)} more games they agree to {max(widths.values()):.0e}",
        f"Mixing in the proportions {tuple(exact.mu)} closes the gap of the pure game exactly. "
        "In the other games, solve bounds each side at the point that it returns.",
    )
