"""An approximate equilibrium of a linear game, by multiplicative updates in single precision.

In terms of the variances vₓ = yₓᵀM⁻¹yₓ, the game minimises Σ λₓvₓ over p and maximises it over λ,
where λₓ is proportional to μₓ/vₓ². An update costs about a tenth of a Newton step.
"""

import numpy as np

from dynamics._linalg import blas
from dynamics.arrays import Array

# The updates stop at this relative V, after at least the first count and at most the second.
TARGET_V, MIN_UPDATE_COUNT, MAX_UPDATE_COUNT = 0.1, 16, 48
ARM_EXPONENT, SCENARIO_EXPONENT = 0.6, 0.5
# The limit on the change of log λₓ in one update, which prevents oscillation.
MAX_LOG_STEP = 0.4
# The least weight, relative to the uniform one. It keeps M invertible in single precision.
MIN_RELATIVE_WEIGHT = 1e-3
MIN_SCENARIO_SHARE = 1e-12


def estimate_equilibrium(arms: Array, normals: Array) -> tuple[Array, Array] | None:
    """Return (p, μ) for the columns `arms` (d, K) and `normals` (d, X), or None on breakdown."""
    lengths = np.abs(normals).max(axis=0)
    arms, normals = arms.astype(np.float32), (normals / lengths).astype(np.float32)
    squared_lengths = (lengths / lengths.max()) ** 2
    p, multipliers = np.full(arms.shape[1], 1 / arms.shape[1]), np.ones(len(lengths))
    previous_excess = None
    for update_count in range(1, MAX_UPDATE_COUNT + 1):
        lower = blas.compute_column_gram(arms * np.sqrt(p, dtype=np.float32))
        if blas.factor_cholesky(lower) == np.inf:
            return None
        b, z = arms.copy(), normals.copy()
        blas.solve_triangular(lower, b)
        blas.solve_triangular(lower, z)
        variances = np.einsum("kx,kx->x", z, z) * squared_lengths
        excess = np.log(variances * multipliers.sum() / (multipliers @ variances))
        step = SCENARIO_EXPONENT * excess
        if previous_excess is not None:  # An optimistic step, which damps rotation.
            step += SCENARIO_EXPONENT * (excess - previous_excess)
            step = step.clip(-MAX_LOG_STEP, MAX_LOG_STEP)
        previous_excess, multipliers = excess, multipliers * np.exp(step)
        multipliers /= multipliers @ variances
        # The lower limit avoids subnormal numbers, which are slow.
        z *= np.sqrt(
            np.maximum(multipliers * squared_lengths, MIN_SCENARIO_SHARE), dtype=np.float32
        )
        g = blas.compute_quadratic_forms(blas.compute_column_gram(z), b)
        V = (g.max() - 1) + (variances.max() / (multipliers @ variances**2) - 1)
        if update_count >= MIN_UPDATE_COUNT and V < TARGET_V:
            break
        p *= np.maximum(g, 0.0) ** ARM_EXPONENT
        p = np.maximum(p / p.sum(), MIN_RELATIVE_WEIGHT / len(p))
    mu = multipliers * variances**2
    return p / p.sum(), mu / mu.sum()
