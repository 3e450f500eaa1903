"""The flow's time at iterate n: τₙ = Σ 1/(k + 1), summed over n₀ ≤ k < n."""

import numpy as np

from dynamics.arrays import Array

_SMALL_N = np.arange(1, 65)
_SMALL_EXCESS = np.cumsum(1 / _SMALL_N) - np.log(_SMALL_N) - np.euler_gamma


def _compute_excess(n: Array) -> Array:
    """Return the harmonic number of n minus (log n + γ), from a table or by Euler–Maclaurin."""
    x = 1 / n
    series = x / 2 - x**2 / 12 + x**4 / 120 - x**6 / 252
    return np.where(n > _SMALL_N[-1], series, _SMALL_EXCESS[np.minimum(n, _SMALL_N[-1]) - 1])


def compute_harmonic_time(n: Array, n0: int) -> Array:
    """Return τₙ for each entry of `n`."""
    return np.log1p((n - n0) / n0) + (_compute_excess(n) - _compute_excess(np.array(n0)))


def find_last_iterate(t: Array, n0: int) -> Array:
    """Return the largest n with τₙ ≤ t, for each entry of `t`."""
    # A harmonic number is within 1/(24n²) of log(n + ½) + γ, so this is off by one at most.
    origin = n0 * np.exp(_compute_excess(np.array(n0)))
    n = np.maximum(n0 + np.floor(origin * np.expm1(t)).astype(np.int64), n0 + 1)
    n -= compute_harmonic_time(n, n0) > t
    return n + (compute_harmonic_time(n + 1, n0) <= t)
