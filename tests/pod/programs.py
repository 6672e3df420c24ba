"""Runs other programs, with a bound on every wait. The bounds are long, since the guest is emulated."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 300
Result = subprocess.CompletedProcess[str]
T = TypeVar("T")


def attempt(*words: str | Path) -> Result:
    return subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE)


def run(*words: str | Path) -> str:
    result = attempt(*words)
    assert result.returncode == 0, f"{words}\n{result.stdout}{result.stderr}"
    return result.stdout


@contextmanager
def running(*words: str | Path, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as file:
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    try:
        yield process
    finally:
        process.kill()
        process.wait(30)


def until(what: str, find: Callable[[], T | None], seconds: int = PATIENCE) -> T:
    end = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < end, f"waited {seconds} s until {what}"
        time.sleep(1)
    return found
