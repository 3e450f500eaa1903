import signal

import pytest


@pytest.fixture(autouse=True, scope="session")
def enable_keyboard_interrupt():
    """A shell's background job ignores SIGINT, so the tests of Ctrl-C would never end in one."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
