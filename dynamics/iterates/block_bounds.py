"""Selection of the best score from upper bounds on blocks, without reading every score."""

import numpy as np

from dynamics._jit import Struct, kernel
from dynamics.arrays import Vector

BLOCK_SIZE = 32
# With fewer scores, reading all of them is faster.
MIN_SCORE_COUNT = 3 * BLOCK_SIZE


class BlockBounds(Struct):
    """An upper bound on each block of `BLOCK_SIZE` scores, which are −D or g.

    A score may decrease without notice. A bound is tightened only when it reaches the best score.
    """

    upper: Vector
    """Empty if there are too few scores."""
    last_block: int = 0
    """The block of the last selection, whose best score has probably changed."""
    is_tied: bool = False
    """Whether the last selection was one of several tied scores."""


def create_block_bounds(score_count: int) -> BlockBounds:
    """Allocate the bounds on `score_count` scores."""
    block_count = -(-score_count // BLOCK_SIZE) if score_count >= MIN_SCORE_COUNT else 0
    return BlockBounds(upper=np.empty(block_count))


@kernel
def raise_bound(bounds: BlockBounds, index: int, score: float) -> None:
    """Record that the entry `index` may have increased to `score`."""
    if len(bounds.upper):
        block = index // BLOCK_SIZE
        bounds.upper[block] = _get_larger(bounds.upper[block], score)


@kernel
def _get_larger(a: float, b: float) -> float:
    """Return the maximum in one instruction, which `max` cannot because of its rule for NaN."""
    return a if a > b else b


@kernel
def _find_maximum(values: Vector, sign: float) -> float:
    """Return the maximum of sign·values, with four accumulators to hide the latency."""
    a = b = c = d = -np.inf
    quarter = len(values) // 4
    for k in range(quarter):
        a, b = _get_larger(a, sign * values[4 * k]), _get_larger(b, sign * values[4 * k + 1])
        c, d = _get_larger(c, sign * values[4 * k + 2]), _get_larger(d, sign * values[4 * k + 3])
    for k in range(len(values) % 4):
        a = _get_larger(a, sign * values[4 * quarter + k])
    return _get_larger(_get_larger(a, b), _get_larger(c, d))


@kernel
def _tighten_bound(bounds: BlockBounds, values: Vector, sign: float, block: int) -> float:
    start = block * BLOCK_SIZE
    maximum = bounds.upper[block] = _find_maximum(values[start : start + BLOCK_SIZE], sign)
    return maximum


@kernel
def _find_first(values: Vector, sign: float, threshold: float) -> tuple[int, int]:
    """Return the first index at which sign·values reaches `threshold`, and how many do."""
    count = index = 0
    for k in range(len(values)):  # This loop vectorises, and is enough if `count` is 1.
        is_reached = sign * values[k] >= threshold
        count += is_reached
        index += k if is_reached else 0
    if count > 1:
        index = 0
        while sign * values[index] < threshold:
            index += 1
    return index, count


@kernel
def select_from_blocks(
    bounds: BlockBounds, values: Vector, sign: float, tolerance: float, scale: float
) -> int:
    """Return the first index at which sign·values is tied with its maximum, and set `is_tied`.

    A score is tied if it is within `tolerance`·(|maximum| + `scale`) of the maximum.
    """
    upper = bounds.upper
    _tighten_bound(bounds, values, sign, bounds.last_block)
    block = _find_first(upper, 1.0, _find_maximum(upper, 1.0))[0]
    best = _tighten_bound(bounds, values, sign, block)
    threshold = best - tolerance * (abs(best) + scale)
    block, block_count = _find_first(upper, 1.0, threshold)
    if block_count > 1:
        for other in range(block, len(upper)):
            if upper[other] >= threshold and _tighten_bound(bounds, values, sign, other) > best:
                best = upper[other]
                threshold = best - tolerance * (abs(best) + scale)
        block, block_count = _find_first(upper, 1.0, threshold)
    start = block * BLOCK_SIZE
    offset, count = _find_first(values[start : start + BLOCK_SIZE], sign, threshold)
    bounds.last_block, bounds.is_tied = block, max(block_count, count) > 1
    return start + offset
