"""A namespace in the guest's cluster, its one pod, and a reviewer outside the guest."""

import json
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from programs import Result, attempt, run, running, until

Object = dict[str, Any]


def json_lines(text: str) -> list[Object]:
    return [json.loads(line) for line in text.splitlines()]


@dataclass
class Reviewer:
    binary: Path
    address: str
    token: str

    def command(self, *words: str) -> list[str | Path]:
        return ["env", f"ASKFIRST_REVIEW_TOKEN={self.token}", self.binary, "approvals", *words, "--addr", self.address]

    def pending(self) -> list[str]:
        return [each["id"] for each in json_lines(run(*self.command("list", "--json")))]

    def await_requests(self, count: int) -> list[str]:
        return until(f"{count} requests are pending", lambda: ids if len(ids := self.pending()) == count else None)

    def approve(self, *ids: str) -> None:
        run(*self.command("approve", *ids))


@dataclass
class Namespace:
    kubectl: list[str]
    binary: Path
    folder: Path
    token: str = field(default_factory=secrets.token_hex)

    def run(self, *words: str | Path) -> str:
        return run(*self.kubectl, *words)

    def pod(self) -> Object:
        [pod] = until("there is a pod", lambda: list[Object](json.loads(self.run("get", "pods", "-o=json"))["items"]))
        return pod

    def pod_name(self) -> str:
        return f"pod/{self.pod()['metadata']['name']}"

    def status(self, container: str) -> Object:
        status = self.pod()["status"]
        containers = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
        return next((each for each in containers if each["name"] == container), {})

    def await_state(self, container: str, state: str, key: str = "state") -> Object:
        return until(f"{container} is {state}", lambda: Object(self.status(container).get(key, {}).get(state, {})))

    def await_agent(self) -> None:
        """Returns once the agent has made its first call."""
        self.await_state("agent", "running")
        assert until("the agent has called", lambda: self.log("agent")).startswith("allow")

    def log(self, container: str, *flags: str) -> str:
        return self.run("logs", self.pod_name(), f"--container={container}", *flags)

    def execute(self, container: str, *words: str) -> Result:
        return attempt(*self.kubectl, "exec", self.pod_name(), f"--container={container}", "--", *words)

    def set_policy(self, text: str) -> None:
        self.run("patch", "configmap/askfirst-policy", "--patch", json.dumps({"data": {"askfirst.toml": text}}))

    @contextmanager
    def forwarded(self, port: int) -> Iterator[str]:
        log = self.folder / f"port-{port}.log"
        with running(*self.kubectl, "port-forward", self.pod_name(), "--address=127.0.0.1", f":{port}", log=log):
            yield until("the port is forwarded", lambda: re.search(r"Forwarding from (\S+) ", log.read_text()))[1]

    @contextmanager
    def reviewer(self) -> Iterator[Reviewer]:
        with self.forwarded(7411) as address:
            yield Reviewer(self.binary, address, self.token)
