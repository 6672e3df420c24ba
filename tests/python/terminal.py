"""Drives a program through a pseudo-terminal, as a person would."""

import os
import pty
import re
import select
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from daemon import DEADLINE_SECONDS, clean_environment

ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Terminal:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def read_until(self, text: str) -> str:
        """Returns what was printed since the last call, without colours."""
        deadline = time.monotonic() + DEADLINE_SECONDS
        output, screen = b"", ""
        while text not in screen:
            ready, _, _ = select.select([self._descriptor], [], [], max(0, deadline - time.monotonic()))
            try:
                chunk = os.read(self._descriptor, 65536) if ready else b""
            except OSError:  # Linux reports a closed terminal as EIO.
                chunk = b""
            assert chunk, f"{text!r} never appeared in:\n{screen}"
            output += chunk
            screen = ESCAPE_SEQUENCE.sub("", output.decode(errors="replace"))
        return screen

    def type_line(self, line: str) -> None:
        os.write(self._descriptor, f"{line}\r".encode())


@contextmanager
def in_terminal(*command: str | Path) -> Iterator[Terminal]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 120))
    process = subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=clean_environment(), start_new_session=True
    )
    os.close(theirs)
    try:
        yield Terminal(ours)
    finally:
        process.kill()
        process.wait()
        os.close(ours)
