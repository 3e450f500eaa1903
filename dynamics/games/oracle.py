"""The interface through which compiled code evaluates a game: three function pointers.

With F = μ·D(p), the scores are D, of shape (X,), and g = ∇ₚF, of shape (K,). Their derivatives
J = ∂D/∂p and H = ∇²ₚF are formed only in blocks.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from dynamics._jit import AnyStruct, Struct, compiled, kernel
from dynamics._linalg.vectors import copy_vector, dot, vector_max, vector_min
from dynamics.arrays import Indices, Matrix, Vector


class Operations(NamedTuple):
    """A game's `@compiled` versions of the functions below, each taking its own Struct first."""

    evaluate_scores: Callable[..., float]
    compute_jvp: Callable[..., None]
    compute_derivative_blocks: Callable[..., None]


class Oracle(Struct):
    """A game's state and operations. It stores the last point, so each thread needs its own."""

    state: Struct
    evaluate_scores: Callable[[AnyStruct, Vector, Vector, Vector, Vector], float]
    compute_jvp: Callable[[AnyStruct, Vector, Vector, Vector, Vector], None]
    compute_derivative_blocks: Callable[[AnyStruct, Indices, Indices, Matrix, Matrix], None]
    n_arms: int
    n_scenarios: int
    homogeneous: bool
    cancellation_scale: float
    failure_point: Vector
    failed: bool = False


@kernel
def evaluate_scores(oracle: Oracle, p: Vector, mu: Vector, D: Vector, g: Vector) -> float:
    """Fill D and g at (p, μ), and return their relative rounding error.

    A game that is undefined at p returns NaN. The driver then stops on `oracle.failed`, and its
    caller runs `Game.raise_if_failed`.
    """
    rounding_error = oracle.evaluate_scores(oracle.state, p, mu, D, g)
    if math.isnan(rounding_error) and not oracle.failed:
        oracle.failed = True
        copy_vector(oracle.failure_point, p)
    return rounding_error


@kernel
def compute_jvp(oracle: Oracle, dp: Vector, dmu: Vector, dD: Vector, dg: Vector) -> None:
    """Fill dD = J dp and dg = H dp + Jᵀ dμ, at the point last evaluated."""
    oracle.compute_jvp(oracle.state, dp, dmu, dD, dg)


@kernel
def compute_derivative_blocks(
    oracle: Oracle, arms: Indices, scenarios: Indices, H: Matrix, J: Matrix
) -> None:
    """Fill the top left corners of H and J with H[arms, arms] and J[scenarios, arms]."""
    oracle.compute_derivative_blocks(oracle.state, arms, scenarios, H, J)


@kernel
def compute_lyapunov(p: Vector, mu: Vector, D: Vector, g: Vector) -> float:
    """Return V of equation (6), summed from nonnegative terms to keep its relative accuracy."""
    max_g, min_D, V = vector_max(g), vector_min(D), 0.0
    for i in range(len(p)):
        V += p[i] * (max_g - g[i])
    for x in range(len(mu)):
        V += mu[x] * (D[x] - min_D)
    return V


@compiled
def evaluate_scores_once(oracle: Oracle, p: Vector, mu: Vector, D: Vector, g: Vector) -> float:
    """Call `evaluate_scores` from Python."""
    return evaluate_scores(oracle, p, mu, D, g)


@compiled
def compute_jvp_once(oracle: Oracle, dp: Vector, dmu: Vector, dD: Vector, dg: Vector) -> None:
    """Call `compute_jvp` from Python."""
    compute_jvp(oracle, dp, dmu, dD, dg)


@compiled
def compute_derivative_blocks_once(
    oracle: Oracle, arms: Indices, scenarios: Indices, H: Matrix, J: Matrix
) -> None:
    """Call `compute_derivative_blocks` from Python."""
    compute_derivative_blocks(oracle, arms, scenarios, H, J)


@compiled
def compute_measure_rows(
    oracle: Oracle, p: Matrix, mu: Matrix, D: Vector, g: Vector, out: Matrix
) -> None:
    """Fill `out`, of shape (4, n), with V, F, min D and the rounding error of V at n points.

    p has shape (n, K) and mu has shape (n, X). D and g are scratch arrays.
    """
    for k in range(len(p)):
        rounding_error = evaluate_scores(oracle, p[k], mu[k], D, g)
        if oracle.failed:
            return
        out[0, k] = compute_lyapunov(p[k], mu[k], D, g)
        out[1, k] = dot(mu[k], D)
        out[2, k] = vector_min(D)
        out[3, k] = rounding_error * (
            abs(vector_max(g)) + abs(out[1, k]) + oracle.cancellation_scale
        )
