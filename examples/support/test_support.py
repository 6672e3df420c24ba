"""The README's story, with the real daemon and the real web server. BINARY names the daemon."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
import pytest

HERE = Path(__file__).resolve().parent
CUSTOMER, OTHER_CUSTOMER = "example-sign-in-1", "example-sign-in-2"
CUSTOMER_REVIEWS, OTHER_REVIEWS = "example-review-token-of-customer-1", "example-review-token-of-customer-2"
MANAGER_REVIEWS = "example-review-token-of-the-manager"


class Shop:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._processes: list[subprocess.Popen[bytes]] = []

    def start(self) -> None:
        daemon = [os.environ["BINARY"], "serve", "--no-console", "--policy", str(HERE / "policy.toml")]
        daemon += ["--state-dir", str(self._folder / "state")]
        daemon += ["--listen", "127.0.0.1:0", "--review-listen", "127.0.0.1:0"]
        gate, self._review = self._launch(daemon, r"(?s)agents connect at (\S+).*reviewers connect at (\S+)\s")
        server = [sys.executable, "-m", "uvicorn", "--app-dir", str(HERE), "--port", "0", "app:app"]
        (self._app,) = self._launch(
            server, r"running on http://(\S+)\s", ASKFIRST_ADDR=gate, SUPPORT_DATA=str(self._folder)
        )

    def _launch(self, command: list[str], ready: str, **variables: str) -> tuple[str, ...]:
        """Each process has a new working folder, as after a deployment."""
        log = Path(tempfile.mkdtemp(dir=self._folder), "log")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ASKFIRST_", "LANG"))}
        with log.open("w") as output:
            process = subprocess.Popen(command, cwd=log.parent, env=inherited | variables, stdout=output, stderr=output)
        self._processes.append(process)
        deadline = time.monotonic() + 120
        while not (found := re.search(ready, log.read_text())):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        return found.groups()

    def kill(self) -> None:
        while self._processes:
            process = self._processes.pop()
            process.kill()
            process.wait()

    def say(self, token: str, conversation: int, text: str) -> httpx.Response:
        return post(f"{self._app}/conversations/{conversation}/messages", token, {"text": text})

    def resume(self, token: str, conversation: int) -> httpx.Response:
        return post(f"{self._app}/conversations/{conversation}/resume", token, None)

    def answer(self, token: str, paused: httpx.Response, **answer: object) -> int:
        (pause,) = paused.json()["waiting_for"]
        return post(f"{self._review}/api/v1/approvals/{pause['approval_id']}/answer", token, answer).status_code

    def ledger(self) -> list[str]:
        path = self._folder / "ledger.txt"
        return path.read_text().splitlines() if path.exists() else []


def post(url: str, token: str, body: dict[str, Any] | None) -> httpx.Response:
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.post(f"http://{url}", json=body, headers=headers, timeout=60, trust_env=False)


@pytest.fixture
def shop(tmp_path: Path) -> Iterator[Shop]:
    shop = Shop(tmp_path)
    try:
        shop.start()
        yield shop
    finally:
        shop.kill()


def test_each_call_runs_once_after_the_right_persons_yes(shop: Shop) -> None:
    assert shop.say("unknown", 1, "refund 20").status_code == 401

    booking = shop.say(CUSTOMER, 1, "book XX204")
    assert shop.resume(CUSTOMER, 1).json() == booking.json()
    assert shop.say(CUSTOMER, 1, "refund 20").status_code == 409
    assert shop.answer(CUSTOMER, booking, approve=True) == 401
    assert shop.answer(OTHER_REVIEWS, booking, approve=True) == 403
    assert shop.answer(MANAGER_REVIEWS, booking, approve=True) == 403
    assert shop.ledger() == []
    assert shop.answer(CUSTOMER_REVIEWS, booking, approve=True) == 200
    assert shop.resume(OTHER_CUSTOMER, 1).status_code == 409
    assert shop.resume(CUSTOMER, 1).json()["text"] == "Booked XX204."

    assert shop.say(OTHER_CUSTOMER, 1, "refund 20").json()["text"] == "Refunded 20."
    refund, other_refund = shop.say(CUSTOMER, 1, "refund 400"), shop.say(OTHER_CUSTOMER, 1, "refund 400")
    assert shop.answer(CUSTOMER_REVIEWS, refund, approve=True) == 403

    shop.kill()
    shop.start()

    assert shop.resume(CUSTOMER, 1).json() == refund.json()
    assert shop.answer(MANAGER_REVIEWS, refund, approve=True) == 200
    assert shop.answer(MANAGER_REVIEWS, other_refund, approve=False, reason="The flight was taken.") == 200
    assert "The flight was taken." in shop.resume(OTHER_CUSTOMER, 1).json()["text"]
    assert shop.resume(CUSTOMER, 1).json()["text"] == "Refunded 400."
    assert shop.resume(CUSTOMER, 1).status_code == 409
    assert shop.ledger() == [
        "customer-1@example.com book XX204",
        "customer-2@example.com refund 20",
        "customer-1@example.com refund 400",
    ]
