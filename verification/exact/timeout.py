"""Run a generator in a child process until a timeout.

Computer algebra can spend hours inside one call of compiled code, where no signal reaches it.
The child reads its request from an anonymous temporary file, its standard input, and appends its
results to that file. Nothing that it prints can therefore corrupt them.
"""

import ctypes
import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any, TypeVar

from dynamics.errors import ProblemError
from dynamics.jobs.watchdog import start_parent_watchdog
from dynamics.progress import SLICE_SECONDS, show_progress

Item = TypeVar("Item")

_CHILD = (
    "import pickle, sys; channel = open(0, 'r+b'); sys.path[:] = pickle.load(channel); "
    f"from {__name__} import _serve_request; _serve_request(channel)"
)
_END_MARKER = None
_PR_SET_PDEATHSIG = 1


def collect_from_child(
    timeout: float, generator: Callable[..., Iterator[Item]], *arguments: Any
) -> tuple[list[Item], str]:
    """Return the items yielded within `timeout` seconds, and the cause of any failure, or "".

    A `ProblemError` in the child is raised here.
    """
    with tempfile.TemporaryFile(buffering=0) as channel:
        request = pickle.dumps(sys.path)
        request += pickle.dumps((os.getpid(), timeout, generator, arguments))
        channel.write(request)
        channel.seek(0)
        failure = _run_child(channel, timeout)
        channel.seek(len(request))
        items = _read_items(channel)
    if items and isinstance(items[-1], ProblemError):
        raise items[-1]
    return (items[:-1], "") if items and items[-1] is _END_MARKER else (items, failure)


def _run_child(channel: IO[bytes], timeout: float) -> str:
    """Wait for the child, and describe how it ended, for use if its results are incomplete."""
    command = [sys.executable, "-P", "-c", _CHILD]
    with subprocess.Popen(
        command, stdin=channel, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as child:
        try:
            stderr = _wait_with_progress(child, timeout)
        finally:
            child.kill()
    if stderr is None:
        return f"none was found within the time limit of {timeout:g} s"
    if b"Traceback (most recent call last)" in stderr and child.returncode == 1:
        traceback = stderr.decode(errors="replace")
        raise RuntimeError(f"The process for exact algebra failed:\n{traceback}")
    code = child.returncode
    cause = f"signal {-code}" if code < 0 else f"exit status {code}"
    return f"the process for exact algebra died with {cause} before it finished"


def _wait_with_progress(child: "subprocess.Popen[bytes]", timeout: float) -> bytes | None:
    """Return the standard error of `child` when it exits, or None after `timeout` seconds."""
    start_time = time.monotonic()
    with show_progress("Deriving", timeout) as report:
        while (elapsed := time.monotonic() - start_time) < timeout:
            report(elapsed)
            with suppress(subprocess.TimeoutExpired):
                return child.communicate(timeout=min(SLICE_SECONDS, timeout - elapsed))[1]
    return None


def _read_items(channel: IO[bytes]) -> list[Any]:
    items = []
    with suppress(EOFError, pickle.UnpicklingError):  # The last one may be truncated.
        while True:
            items.append(pickle.load(channel))
    return items


def _serve_request(channel: IO[bytes]) -> None:
    parent_pid, timeout, generator, arguments = pickle.load(channel)
    start_parent_watchdog(parent_pid)
    # The watchdog needs the GIL, which flint holds for a whole call. These two do not.
    faulthandler.dump_traceback_later(timeout + 5, exit=True)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    try:
        for item in generator(*arguments):
            _send_item(channel, item)
    except ProblemError as error:
        _send_item(channel, error)
    else:
        _send_item(channel, _END_MARKER)


def _send_item(channel: IO[bytes], item: Any) -> None:
    pickle.dump(item, channel)
    channel.flush()
