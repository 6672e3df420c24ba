"""Waits for what no browser can wait for."""

import time
from collections.abc import Callable
from typing import TypeVar

from daemon import DEADLINE_SECONDS

T = TypeVar("T")


def eventually(attempt: Callable[[], T], what: str) -> T:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (result := attempt()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.05)
    return result
