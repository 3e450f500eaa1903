"""Limit sympy's work by counting function calls, so that the limit is independent of CPU load.

sympy infers signs as it builds an expression, and for a few short expressions that takes hours.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class CallLimitExceeded(BaseException):
    """The call limit was reached. It is not an `Exception`, which sympy might catch."""


@contextmanager
def limit_calls(max_calls: int) -> Iterator[None]:
    """Raise `CallLimitExceeded` in a block that makes more than `max_calls` Python calls."""
    if sys.getprofile() is not None:  # Leave a user's profiler running.
        yield
        return

    def count_call(frame: object, event: str, argument: object) -> None:
        nonlocal max_calls
        if event == "call":
            max_calls -= 1
            if max_calls < 0:
                raise CallLimitExceeded

    sys.setprofile(count_call)
    try:
        yield
    finally:
        sys.setprofile(None)
