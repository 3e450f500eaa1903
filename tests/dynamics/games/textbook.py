"""D and its gradient from their definitions, in many digits and from the user's own numbers."""

import numpy as np
from mpmath import MPContext

from dynamics.games.tasks import THRESHOLD_INDEX
from dynamics.models.linear.game import LinearGame
from dynamics.models.matrix.game import MatrixGame
from dynamics.models.pareto.game import ParetoGame

mp = MPContext()
mp.dps = 60
convert_to_mpf = np.vectorize(lambda value: mp.mpf(float(value)), otypes=[object])
# A number in a problem stands for its shortest decimal.
read_typed = np.vectorize(lambda value: mp.mpf(repr(float(value))), otypes=[object])


def xlogy(x, y):
    return x * mp.log(y) if x else 0


KL = {
    "gaussian": lambda a, b: (a - b) ** 2 / 2,
    "bernoulli": lambda a, b: xlogy(a, a / b) + xlogy(1 - a, (1 - a) / (1 - b)),
    "poisson": lambda a, b: b - a + xlogy(a, a / b),
    "exponential": lambda a, b: a / b - 1 - mp.log(a / b),
}


def compute_jacobian(game, p):
    """J at an allocation given in many digits. All these games have D = Jp."""
    if isinstance(game, MatrixGame):
        return read_typed(game.payoff.T)
    if isinstance(game, LinearGame):
        return compute_linear_jacobian(game, p)
    if isinstance(game, ParetoGame):
        return compute_pareto_jacobian(game, p)
    comparisons, means, precisions = (
        game.comparisons,
        read_typed(game.means),
        1 / read_typed(game.variances),
    )
    J = np.zeros((game.n_scenarios, game.n_arms), dtype=object)
    for x, (i, j) in enumerate(zip(comparisons.first, comparisons.second)):
        pooled_arms = [i] if j == THRESHOLD_INDEX else [i, j]
        weights = (p * precisions)[pooled_arms]
        common_mean = (
            read_typed(comparisons.threshold).item()
            if j == THRESHOLD_INDEX
            else weights @ means[pooled_arms] / weights.sum()
        )
        for arm in pooled_arms:
            J[x, arm] = precisions[arm] * KL[game.family.name](means[arm], common_mean)
    return J


def compute_linear_jacobian(game, p):
    comparisons, arms, targets = game.comparisons, read_typed(game.arms), read_typed(game.targets)
    normals = (
        targets[comparisons.first]
        - (comparisons.second != THRESHOLD_INDEX)[:, None] * targets[comparisons.second]
    )
    margins = normals @ read_typed(game.theta) - read_typed(
        game.problem.get("offsets", comparisons.threshold)
    )
    M = (arms.T * (p / read_typed(game.variances))) @ arms
    solved = normals @ np.array(mp.inverse(M.tolist()).tolist())
    shifts = solved * (margins / (solved * normals).sum(axis=1))[:, None]
    return (shifts @ arms.T) ** 2 / (2 * read_typed(game.variances))


def compute_pareto_jacobian(game, p):
    means, variances = read_typed(game.means), read_typed(game.variances)
    J = np.zeros((game.n_scenarios, game.n_arms), dtype=object)
    for x, perturbed_arm in enumerate(game.perturbed_arms):
        arms, objectives = game.constraints.get_set(game.constraint_set_indices[x])
        for c in set(objectives):
            # The perturbed arm meets the highest arms at the greatest of these weighted means.
            order = [perturbed_arm, *sorted(arms[objectives == c], key=lambda arm: -means[arm, c])]
            common_mean = (np.cumsum(p[order] * means[order, c]) / np.cumsum(p[order])).max()
            pooled_arms = [
                perturbed_arm,
                *(arm for arm in order[1:] if means[arm, c] > common_mean),
            ]
            J[x, pooled_arms] += (means[pooled_arms, c] - common_mean) ** 2 / (2 * variances[c])
    return J


def compute_bounds(game, p, mu):
    """min D(p) ≤ F* ≤ max ∇F(p, μ)."""
    p, mu = convert_to_mpf(p), convert_to_mpf(mu)
    J = compute_jacobian(game, p / p.sum())
    return (J @ p).min() / p.sum(), (mu @ J).max() / mu.sum()
