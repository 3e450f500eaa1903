"""Progress reporting on standard error, and interruptible execution of compiled loops."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_SECONDS = 2.0
LOG_LINE_SECONDS = 10.0
SLICE_SECONDS = 0.05
BACKGROUND_REFRESH_SECONDS = 0.2
MAX_SLICE_GROWTH = 8
MAX_UNFINISHED_FRACTION = 0.99


class ProgressGroup:
    """A context in which consecutive `show_progress` stages share one timer and one display.

    Stages that are each short then still show progress. Inside another group it has no effect.
    """

    def __init__(self, description: str) -> None:
        self.description, self.fraction, self.has_stage = description, 0.0, False
        self._next_report_time = time.monotonic() + min(QUIET_SECONDS, LOG_LINE_SECONDS)
        self._bar: Progress | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> "ProgressGroup":
        group = _active_group.get() or self
        self._token = _active_group.set(group)
        return group

    def __exit__(self, *exception: object) -> None:
        _active_group.reset(self._token)
        if self._bar is not None:
            self._bar.stop()

    def refresh_display(self) -> None:
        """Update the bar on a terminal, or else print a line every `LOG_LINE_SECONDS`."""
        with self._lock:
            if time.monotonic() < self._next_report_time or (
                self.fraction >= 1 and self._bar is None
            ):
                return
            if sys.stderr.isatty():
                self._bar = self._bar or _open_bar(self.description)
                self._bar.update(self._bar.task_ids[0], completed=self.fraction)
                self._next_report_time = time.monotonic() + SLICE_SECONDS
            else:
                print(f"{self.description}: {self.fraction:.0%}", file=sys.stderr)
                self._next_report_time = time.monotonic() + LOG_LINE_SECONDS


_active_group: ContextVar[ProgressGroup | None] = ContextVar("active_group", default=None)


def refresh_progress() -> None:
    """Show the latest progress, if any is being reported. Call this within a long step."""
    if group := _active_group.get():
        group.refresh_display()


@contextmanager
def refresh_in_background() -> Iterator[None]:
    """Keep the active display refreshed from a thread, around code that reports no progress."""
    is_finished = threading.Event()

    def refresh_until_finished() -> None:
        while not is_finished.wait(BACKGROUND_REFRESH_SECONDS):
            refresh_progress()

    thread = threading.Thread(target=copy_context().run, args=[refresh_until_finished], daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_finished.set()
        thread.join()


@contextmanager
def show_progress(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that reports the amount completed out of `total`.

    Nothing is shown for `QUIET_SECONDS`. Inside another `show_progress`, a report only refreshes
    the display of the outer one.
    """
    with ProgressGroup(description) as group:
        if group.has_stage:
            yield lambda completed: group.refresh_display()
            return

        def report(completed: float) -> None:
            group.fraction = completed / total if total else 1.0
            group.refresh_display()

        group.has_stage = True
        try:
            yield report
        finally:
            group.has_stage, group.fraction = False, min(group.fraction, MAX_UNFINISHED_FRACTION)


def run_in_slices(description: str, total: float, advance: Callable[[int], float | None]) -> None:
    """Call a compiled loop repeatedly, so that Ctrl-C and the progress bar work between calls.

    Parameters
    ----------
    description : str
        The label of the progress bar.
    total : float
        The amount of work at which the bar is full.
    advance : callable
        `advance(step_count)` takes at most that many steps. It returns the amount done so far, or
        None when it has finished. `step_count` adapts so that a call lasts about `SLICE_SECONDS`,
        so the result must not depend on it.
    """
    step_count = 1
    with show_progress(description, total) as report:
        while True:
            start_time = time.perf_counter()
            if (completed := advance(step_count)) is None:
                return
            growth = SLICE_SECONDS / max(time.perf_counter() - start_time, 1e-9)
            step_count = min(max(1, int(step_count * min(growth, MAX_SLICE_GROWTH))), 2**40)
            report(completed)


def _open_bar(description: str) -> "Progress":
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task(escape(description), total=1.0)
    bar.start()
    return bar
