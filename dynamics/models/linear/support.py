"""The arms whose rewards determine the least-squares estimate of each item's mean.

The arms split into blocks whose spans are linearly independent, and each block is estimated from
its own rewards. Two basis arms share a block if some arm has a nonzero coefficient on both.
"""

import numpy as np

from dynamics.arrays import EPSILON, Array, Indices

# Relative to the largest coefficient of a vector: a smaller one is a rounding error.
ZERO_COEFFICIENT = 256 * EPSILON


def count_supporting_arms(
    columns: Array, arm_count: int, basis: Indices, items: Indices
) -> tuple[Indices, bool]:
    """Return the number of arms in the blocks of each item, and whether no two arms share a block.

    The first `arm_count` of `columns` (d, n) are the arms. `basis` and `items` index the columns.
    """
    coefficients = np.abs(np.linalg.solve(columns[:, basis], columns))
    coefficients[:, basis] = np.eye(len(basis))
    is_used = (coefficients > ZERO_COEFFICIENT * coefficients.max(axis=0)).astype(np.float32)
    is_linked = is_used[:, :arm_count] @ is_used[:, :arm_count].T > 0
    for _ in range(len(basis).bit_length()):
        is_linked = is_linked.astype(np.float32) @ is_linked > 0
    is_in_block = is_linked[np.unique(is_linked.argmax(axis=1))] @ is_used > 0
    block_sizes = is_in_block[:, :arm_count].sum(axis=1)
    return block_sizes @ is_in_block[:, items], bool(block_sizes.max() == 1)
