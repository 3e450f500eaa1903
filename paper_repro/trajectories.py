"""Claims on the iterates and the flow of the three-arm example."""

import numpy as np
import sympy

from dynamics import integrate, iterate
from dynamics.results import format_vector
from paper_repro.case_study import PAPER_OPTIMUM
from paper_repro.claims import ClaimSettings, Evaluation, PlotCall, claim
from paper_repro.instances import derive_cached, load_three_arm
from verification.exact.derivation import describe_path
from verification.exact.path import evaluate_path


@claim(
    "three-arm-iterates",
    "FWSP, case study",
    "The skeptic's strategy quickly concentrates on challenger 2, and the allocation then tends "
    "to p*.",
    claimed="μ → (1, 0) and p → (0, 2/3, 1/3)",
)
def _evaluate_three_arm_iterates(settings: ClaimSettings) -> Evaluation:
    game, steps = load_three_arm(), settings.select_size(10**6, 10**8)
    run, limit = iterate(game, steps, n0=5), np.array([*PAPER_OPTIMUM, 1, 0], dtype=float)
    distance = np.abs(np.r_[run.p[-1], run.mu[-1]] - limit).max()
    return Evaluation.from_limit(
        distance < 100 / steps,
        f"μ = {format_vector(run.mu[-1], 4)} and p = {format_vector(run.p[-1], 4)}",
        f"After {steps:,} steps from the uniform start, counted from n₀ = {run.n0}.",
        {"Distance from the limit": f"{distance:.0e}"},
        {"three-arm-iterates": PlotCall("plot_iterates", (run, integrate(game, run.t[-1])))},
    )


@claim(
    "three-arm-path",
    "FWSP, equation (5) and the case study",
    "The flow of the example has a closed form, which also leads to p*. The paper does not give "
    "it; here it is derived exactly, and is a test of the integrator.",
    claimed="p(t) → (0, 2/3, 1/3)",
)
def _evaluate_three_arm_path(settings: ClaimSettings) -> Evaluation:
    exact, path = derive_cached(load_three_arm()), integrate(load_three_arm(), 8)
    times = np.array([*map(float, exact.switch_times)])
    error = np.abs(
        np.hstack(evaluate_path(exact.path, path.t)) - np.hstack([path.p, path.mu])
    ).max()
    same_times = len(times) == len(path.switch_times) and np.allclose(
        times, path.switch_times, 0, 1e-10
    )
    limit = [
        sympy.expand(weight.subs(dict.fromkeys(weight.free_symbols, 0)))
        for weight in exact.path[-1].p
    ]
    return Evaluation.from_numerical(
        limit == PAPER_OPTIMUM and same_times and error < 1e-10,
        f"p(t) → {tuple(limit)}, with switches at t = {format_vector(times, 12)}",
        f"The integrator is within {error:.0e} of the formulas, from the uniform start.",
        figures={
            "three-arm-flow": PlotCall("plot_flow", (path,)),
            "three-arm-modes": PlotCall("plot_modes", (path,)),
        },
        latex=[
            line
            for part in describe_path(exact)
            for line in (rf"\text{{{part.sentence}}}", *part.format_formulas())
        ],
    )
