"""Compilation on every core.

A command names the large entry points that it is about to need. That costs nothing while the cache
has every function. At the first miss, worker processes start to compile them into the cache.
"""

import atexit
import gc
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pkgutil import resolve_name
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from dynamics._jit.pointers import compile_for_annotations

_scheduled: dict[Callable[..., Any], None] = {}
_workers: list[Popen[bytes]] = []
_assigned: set[str] = set()
_is_speculating = False


class _EntryLockedError(Exception):
    """Another process is compiling a function that this one does not need yet."""


def schedule_compilation(*functions: Callable[..., Any]) -> None:
    """Declare `@compiled` functions that will soon be called, the slowest to compile first."""
    for function in functions:
        if not getattr(function, "overloads", True):
            _scheduled[function] = None


def start_workers(current: Callable[..., Any]) -> None:
    """Start idle cores on the scheduled functions other than `current`."""
    functions = [function.py_func for function in _list_pending(current)]
    names = [f"{function.__module__}:{function.__name__}" for function in functions]
    if _is_speculating or not (names := [name for name in names if name not in _assigned]):
        return
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    idle_count = (
        (len(cores) if cores else os.cpu_count() or 1)
        - 1
        - sum(worker.poll() is None for worker in _workers)
    )
    code = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as m; m.run_worker({names})"
    for _ in range(min(idle_count, len(names))):
        worker = Popen([sys.executable, "-c", code], stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL)
        atexit.register(_stop_worker, worker)
        _workers.append(worker)
        _assigned.update(names)


def compile_scheduled_functions(
    current: Callable[..., Any] | None, should_stop: Callable[[], bool]
) -> None:
    """Compile scheduled functions that no other process is compiling, until `should_stop()`."""
    global _is_speculating
    if _is_speculating:
        raise _EntryLockedError
    _is_speculating = True
    try:
        for function in _list_pending(current):
            if not should_stop():
                with suppress(_EntryLockedError):
                    compile_for_annotations(function)
    finally:
        _is_speculating = False


def run_worker(names: list[str]) -> None:
    """Compile the functions named as "module:function", and exit as soon as the parent does."""

    def exit_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    gc.disable()  # The compiler creates many objects and little garbage.
    threading.Thread(target=exit_with_parent, daemon=True).start()
    schedule_compilation(*map(resolve_name, names))
    compile_scheduled_functions(None, lambda: False)


def _list_pending(current: Callable[..., Any] | None) -> list[Any]:
    functions: list[Any] = list(_scheduled)
    return [f for f in functions if not f.overloads and f.py_func is not current]


def _stop_worker(worker: Popen[bytes]) -> None:
    worker.kill()
    worker.communicate()
