"""Set flint's working precision, which is global to the process. No other module sets it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flint import ctx

# It also guards sympy's numerical evaluation, which sets mpmath's process-wide precision.
PRECISION_LOCK = threading.RLock()


@contextmanager
def use_precision(bits: int) -> Iterator[None]:
    """Run a block, or a decorated function, at `bits` of precision, one thread at a time.

    Blocks may nest. All arithmetic on balls belongs inside one: outside, the precision is whatever
    another thread has set. A generator must not yield from inside one.
    """
    with PRECISION_LOCK, ctx.workprec(bits):
        yield
