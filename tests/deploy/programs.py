"""Runs other programs, with a bound on every wait."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
Result = subprocess.CompletedProcess[str]


def attempt(*words: str | Path, given: str = "") -> Result:
    return subprocess.run(words, input=given, capture_output=True, text=True, timeout=60, cwd="/")


def run(*words: str | Path, given: str = "") -> str:
    result = attempt(*words, given=given)
    assert result.returncode == 0, f"{words}\n{result.stdout}{result.stderr}"
    return result.stdout


@contextmanager
def running(*words: str | Path, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as file:
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=file, stderr=file, cwd="/")
    try:
        yield process
    finally:
        process.kill()
        process.wait(30)


def until(condition: Callable[[], object], log: Path | None = None) -> None:
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end, log.read_text()[-3000:] if log else "it did not happen in time"
        time.sleep(0.1)
