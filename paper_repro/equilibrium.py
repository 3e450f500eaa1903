"""Claims on the duality gap, and on convergence to an equilibrium under any tie-breaking rule."""

import numpy as np

from dynamics import iterate, linear_bandit, solve
from dynamics.equilibrium import duality_gap
from paper_repro.claims import ClaimSettings, Evaluation, claim
from paper_repro.instances import create_equal_gaps_bandit, load_example_games

# A fraction of F*. Bilinear games converge like n^−½, and need a million steps to reach it.
CONVERGENCE_TOLERANCE = 0.01


@claim(
    "certificates",
    "FWSP, equations (3) and (6), and Theorem 3",
    "For any pair (p, μ), the duality gap bounds the difference between the payoff F and the "
    "value F*, and V bounds that gap.",
    claimed="|F − F*| ≤ Gap ≤ V",
)
def _evaluate_certificates(settings: ClaimSettings) -> Evaluation:
    rng = np.random.default_rng(settings.seed)
    count = settings.select_size(10, 300)
    excess = 0
    ratios = []
    for game in (games := load_example_games()).values():
        p, mu = (rng.dirichlet(np.ones(size), count) for size in (game.n_arms, game.n_scenarios))
        g, D = np.array([*map(game.gradient, p, mu)]), np.array([*map(game.D, p)])
        F = (mu * D).sum(axis=1)
        V = (g.max(axis=1) - (p * g).sum(axis=1)) - (D.min(axis=1) - F)
        gap, error = duality_gap(game, p, mu)[0], np.abs(F - solve(game).value)
        excess = np.max(np.maximum(error - gap, gap - V) / np.abs(V), initial=excess)
        ratios += [np.c_[error / gap, gap / V].max(axis=0)]
    first, second = np.max(ratios, axis=0)
    return Evaluation.from_numerical(
        excess < 1e-9,
        f"|F − F*|/Gap is at most {first:.4f}, and Gap/V at most {second:.4f}",
        f"At {count} random points in each of {len(games)} games. V is evaluated as (6) is "
        "written, and Gap by its own maximisation. In bilinear games Gap equals V.",
        latex=[r"V = \max\limits_i \, \partial_i F - p^\top \nabla_p F + F - \min\limits_x D"],
    )


@claim(
    "nash-equilibrium",
    "FWSP, before and after equation (4)",
    "Self-play leads both players to an equilibrium, and not only to its value. The same holds "
    "for other tasks and other reward families.",
    claimed="Gap(pₙ, μₙ) → 0 and pₙ → p*",
)
def _evaluate_nash_equilibrium(settings: ClaimSettings) -> Evaluation:
    steps, gaps, distances = settings.select_size(10**6, 3 * 10**7), {}, {}
    for name, game in load_example_games().items():
        run, solution = iterate(game, steps, checkpoints=2), solve(game)
        gaps[name] = run.gap[-1] / solution.value
        distances[name] = np.abs(run.p[-1] - solution.p).max()
    gap, distance = np.max([*gaps.values()]), np.max([*distances.values()])
    details = {n: f"Gap/F* = {gaps[n]:.1e}; p is within {distances[n]:.1e} of p*" for n in gaps}
    return Evaluation.from_limit(
        gap < CONVERGENCE_TOLERANCE and distance < CONVERGENCE_TOLERANCE,
        f"Gap is at most {gap:.2%} of F*, and p within {distance:.1g} of p*, in {len(gaps)} games",
        f"After {steps:,} steps. The games cover best-arm, top-k, threshold and Pareto tasks, "
        "on linear, Gaussian, Bernoulli, Poisson and exponential bandits.",
        {"Each game": details},
    )


@claim(
    "tie-breaking",
    "FWSP, equation (4)",
    "The limit does not depend on the rule that breaks ties between arms or scenarios.",
    claimed="min D → F* under any rule",
)
def _evaluate_tie_breaking(settings: ClaimSettings) -> Evaluation:
    duplicated_arms = linear_bandit([[1, 0], [0, 1], [0, 1], [-2, 0], [-2, 0]], [1, 0])
    first, steps = settings.seed, settings.select_size(10**5, 10**6)
    seeds = [None, *range(first, first + settings.select_size(7, 31))]
    min_efficiency = 1.0
    distinct = []
    for game in (create_equal_gaps_bandit(9), duplicated_arms):
        runs = [iterate(game, steps, seed=seed) for seed in seeds]
        min_efficiency = np.minimum(
            min_efficiency, np.min([run.min_D[-1] for run in runs]) / solve(game).value
        )
        distinct.append(len({run.p.tobytes() for run in runs}))
    return Evaluation.from_limit(
        min_efficiency > 1 - CONVERGENCE_TOLERANCE and min(distinct) > 1,
        f"each of {sum(distinct)} different runs reaches at least {min_efficiency:.2%} of F*",
        f"Ties go to the lowest index in one run of {steps:,} steps, and at random in "
        f"{len(seeds) - 1} more. The games are Gaussian means (1, 0 nine times), and the three-arm "
        "example with arms 2 and 3 duplicated.",
    )
