"""Terminate a child process when its parent has exited."""

import os
import threading
import time

PARENT_POLL_SECONDS = 0.2


def start_parent_watchdog(parent_pid: int) -> None:
    """Start a daemon thread that exits this process once `parent_pid` is not its parent."""
    # POSIX gives an orphan a new parent. Windows does not, so there is nothing to poll.
    if os.name == "posix":
        threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(PARENT_POLL_SECONDS)
    os._exit(1)
