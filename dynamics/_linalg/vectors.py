"""Compiled vector loops, used because numba's array expressions allocate and compile slowly."""

from dynamics._jit import kernel, simd_kernel
from dynamics.arrays import Vector


@simd_kernel
def dot(x: Vector, y: Vector) -> float:
    """Return the inner product over the first `len(x)` entries; `y` may be longer."""
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@simd_kernel
def axpy(target: Vector, factor: float, x: Vector) -> None:
    """Add `factor * x` to `target` in place; `x` may be longer than `target`."""
    for i in range(len(target)):
        target[i] += factor * x[i]


@kernel
def copy_vector(target: Vector, source: Vector) -> None:
    """Overwrite `target` with the first `len(target)` entries of `source`."""
    for i in range(len(target)):
        target[i] = source[i]


@kernel
def fill_vector(target: Vector, value: float) -> None:
    """Set every entry of `target` to `value`."""
    for i in range(len(target)):
        target[i] = value


@kernel
def vector_max(x: Vector) -> float:
    """Return the maximum of the non-empty vector `x`."""
    best = x[0]
    for i in range(len(x)):
        best = max(best, x[i])
    return best


@kernel
def vector_min(x: Vector) -> float:
    """Return the minimum of the non-empty vector `x`."""
    best = x[0]
    for i in range(len(x)):
        best = min(best, x[i])
    return best


@kernel
def argmax(x: Vector) -> int:
    """Return the index of the first maximum of `x`."""
    best = 0
    for i in range(len(x)):
        if x[i] > x[best]:
            best = i
    return best


@simd_kernel
def vector_sum(x: Vector) -> float:
    """Return the sum of the entries of `x`."""
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    return total


@kernel
def count_nonzero(values: Vector) -> int:
    """Return the number of non-zero entries of `values`."""
    count = 0
    for i in range(len(values)):
        count += values[i] != 0
    return count


@kernel
def vector_max_abs(x: Vector) -> float:
    """Return the maximum absolute value in `x`, or 0 if `x` is empty."""
    best = 0.0
    for i in range(len(x)):
        best = max(best, abs(x[i]))
    return best
