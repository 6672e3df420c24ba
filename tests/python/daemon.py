"""Runs the real binary, cut off from the settings of whoever runs the tests."""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

DEADLINE_SECONDS = 60


def clean_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith("ASKFIRST_")}


def run(*command: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=clean_environment(), timeout=DEADLINE_SECONDS
    )


@dataclass(frozen=True)
class Daemon:
    address: str
    socket_address: str
    review_address: str
    state_dir: Path
    pid: int | None = None

    @property
    def owner_token(self) -> str:
        return (self.state_dir / "owner.token").read_text().strip()


@contextmanager
def serve(
    binary: Path, folder: Path, policy: Path | None = None, *options: str, review: str = "127.0.0.1:0"
) -> Iterator[Daemon]:
    state_dir, log = folder / "state", folder / "serve.log"
    command: list[str | Path] = [binary, "serve", "--no-console", "--state-dir", state_dir, *options]
    command += ["--listen", "127.0.0.1:0", "--listen", f"unix:{folder}/gate.sock", "--review-listen", review]
    if policy:
        command += ["--policy", policy]
    with log.open("w") as stderr:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=stderr, env=clean_environment())
    try:
        address, socket_address, review_address = _bound_addresses(process, log)
        yield Daemon(address, socket_address, review_address, state_dir, process.pid)
    finally:
        process.kill()
        process.wait()


def _bound_addresses(process: subprocess.Popen[bytes], log: Path) -> list[str]:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        addresses = re.findall(r"(?:agents|reviewers) connect at (\S+)\s", log.read_text())
        if len(addresses) == 3:
            return addresses
        time.sleep(0.02)
    raise AssertionError(f"the daemon did not start:\n{log.read_text()}")
