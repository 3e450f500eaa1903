"""Claims on information balance: whether all D are equal at the optimal allocation."""

import numpy as np
import sympy

from dynamics import bandit, solve
from paper_repro.claims import ClaimSettings, Evaluation, PlotCall, claim
from paper_repro.instances import (
    FAMILIES,
    FIVE_ARMS_TITLE,
    THREE_ARM_TITLE,
    derive_cached,
    load_example,
    load_three_arm,
)


@claim(
    "information-balance",
    "FWSP, after equation (1)",
    "In best-arm identification with unstructured arms, the optimal allocation gathers equal "
    "evidence against every challenger, so the skeptic has no reason to prefer one.",
    claimed="all D(p*, x) are equal",
)
def _evaluate_information_balance(settings: ClaimSettings) -> Evaluation:
    rng, count, spreads = np.random.default_rng(settings.seed), settings.select_size(25, 1000), {}
    for family in FAMILIES:
        games = (bandit(rng.uniform(0.05, 0.95, rng.integers(3, 12)), family) for _ in range(count))
        solutions = [solve(game) for game in games]
        # The bracket shows that p is optimal, independently of the solver's method.
        spreads[family] = np.max(
            [(np.ptp(solution.D) / solution.value, solution.width) for solution in solutions]
        )
    return Evaluation.from_numerical(
        all(spread < 1e-9 for spread in spreads.values()),
        f"equal to {max(spreads.values()):.0e} in {count * len(FAMILIES):,} random bandits",
        "Each has 3 to 11 arms, with Gaussian, Bernoulli, Poisson or exponential rewards.",
        {"Largest relative spread": ", ".join(f"{k} {v:.0e}" for k, v in spreads.items())},
        {
            "balance-unstructured": PlotCall(
                "plot_balance", (solve(load_example("gaussian-5")),), FIVE_ARMS_TITLE
            )
        },
    )


@claim(
    "balance-fails",
    "FWSP, case study (i)",
    "In a linear bandit information balance can fail, and in the three-arm example it does.",
    claimed="D(p*, 2) < D(p*, 3)",
)
def _evaluate_balance_fails(settings: ClaimSettings) -> Evaluation:
    second, third = derive_cached(load_three_arm()).D_at_optimum
    return Evaluation.from_exact(
        second < third,
        f"D(p*, 2) = {second} and D(p*, 3) = {third}",
        figures={
            "balance-three-arm": PlotCall(
                "plot_balance", (solve(load_three_arm()),), THREE_ARM_TITLE
            )
        },
        latex=[rf"D(p^*, 2) = {sympy.latex(second)}, \quad D(p^*, 3) = {sympy.latex(third)}"],
    )
