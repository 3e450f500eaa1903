"""The differential inclusion (5), and the identity behind its Lyapunov function (6)."""

import numpy as np

from dynamics import integrate
from dynamics.flow import Path
from paper_repro.claims import ClaimSettings, Evaluation, claim
from paper_repro.instances import load_example_games
from verification.exact.identity import IDENTITY, create_general_payoff, satisfies_identity

MIN_MODE_DURATION = 1e-3
DIFFERENCE_STEP = 1e-5


def _compute_residuals(path: Path, t: float) -> tuple[float, float, bool]:
    """Return the velocity error, the suboptimality of q and ν, and whether q is mixed."""
    (p, mu), (q, nu) = path(t), path.selection(t)
    velocity = (np.hstack(path(t + DIFFERENCE_STEP)) - np.hstack(path(t - DIFFERENCE_STEP))) / (
        2 * DIFFERENCE_STEP
    )
    g, D = path.game.gradient(p, mu), path.game.D(p)
    off_simplex = max(-q.min(), -nu.min(), abs(q.sum() - 1), abs(nu.sum() - 1))
    shortfall = np.max([1 - q @ g / g.max(), nu @ D / D.min() - 1, off_simplex])
    return np.abs(velocity - np.r_[q - p, nu - mu]).max(), shortfall, q.max() < 1 - 1e-6


@claim(
    "inclusion",
    "FWSP, Definition 1 and equation (5)",
    "From an interior start the inclusion has a solution, whose velocity points to best "
    "responses q and ν. Best responses need not be unique, so it is not an ordinary differential "
    "equation.",
    claimed="ṗ = q − p and μ̇ = ν − μ, with q and ν in the LMOs",
)
def _evaluate_inclusion(settings: ClaimSettings) -> Evaluation:
    residuals = []
    for game in (games := load_example_games()).values():
        path = integrate(game, settings.select_size(3, 5))
        modes = [m for m in path.modes if not m.implicit and m.end - m.start > MIN_MODE_DURATION]
        residuals += [_compute_residuals(path, (mode.start + mode.end) / 2) for mode in modes]
    velocity, shortfall, mixed = np.array(residuals).T
    return Evaluation.from_numerical(
        velocity.max() < 1e-6 and shortfall.max() < 1e-9 and mixed.any(),
        f"the velocity agrees to {velocity.max():.0e}, and q and ν are optimal to "
        f"{shortfall.max():.0e}",
        f"By central differences, in the middle of {len(residuals):,} modes of {len(games)} "
        f"games. In {mixed.mean():.0%} of them q mixes several arms, so that the path slides "
        "along a tie.",
    )


@claim(
    "lyapunov-identity",
    "FWSP, equation (6) and Theorem 2",
    "Theorem 2 follows from an equality that holds for every twice differentiable F of the form "
    "(2): dV/dt + V is the curvature of F along ṗ, which concavity makes at most 0.",
    claimed="dV/dt + V ≤ 0",
)
def _evaluate_lyapunov_identity(settings: ClaimSettings) -> Evaluation:
    proved = satisfies_identity(create_general_payoff())
    return Evaluation.from_exact(
        proved,
        f"dV/dt + V {'=' if proved else '≠'} ṗᵀHṗ, for any number of arms and scenarios, "
        "assuming a twice differentiable F and the envelope step",
        "Two facts are assumed and not checked: F is twice differentiable, and by the envelope "
        "theorem q and ν may be held fixed at almost every time. V then involves F only on the "
        "plane of ṗ and μ̇, where sympy differentiates it with F left undefined.",
        latex=[IDENTITY],
    )
