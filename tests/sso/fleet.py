"""Two inbox replicas and a sidecar on one database."""

import hashlib
import json
import os
import re
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from string import Template
from typing import Any

from daemon import DEADLINE_SECONDS, clean_environment, run
from servers import CLIENT_SECRET, Servers
from waiting import eventually

BINARY = os.environ["BINARY"]
CONTROLLER_TOKEN = "the-controllers-token-only-for-tests"
REPLICAS = ("first", "second")
ALLOWED, PENDING = 0, 3


def fetch(address: str, path: str, headers: dict[str, str], body: str | None = None) -> tuple[int, str]:
    """Follows no redirect, so that being sent to sign in shows in the status."""
    connection = HTTPConnection(address, timeout=DEADLINE_SECONDS)
    try:
        connection.request("GET" if body is None else "POST", path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()
    finally:
        connection.close()


@dataclass(frozen=True)
class Call:
    id: str
    command: list[str]

    def check(self) -> int:
        """Asks the sidecar again, and returns the exit code."""
        return run(*self.command).returncode


class Fleet:
    def __init__(self, servers: Servers, folder: Path) -> None:
        self.servers, self.folder = servers, folder
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.replicas: list[str] = []
        self.sidecar = ""
        self._namespace = uuid.uuid4().hex

    def start_sidecar(self) -> None:
        self._start("sidecar", ["--review-listen", "off", "--no-channels"], {})
        self.sidecar = self._address("sidecar", "agents")

    def start_replicas(self) -> None:
        options = ["--review-listen", "127.0.0.1:0", "--public-url", self.servers.inbox]
        for name in REPLICAS:
            self._start(name, options, {"OIDC_SECRET": CLIENT_SECRET})
        self.replicas = [self._address(name, "reviewers") for name in REPLICAS]
        self.servers.command("balance", addresses=self.replicas)

    def stop(self, *names: str) -> None:
        for process in map(self.processes.pop, names):
            process.kill()
            process.wait()

    def check_command(self, tool: str, user: str = "") -> list[str]:
        """Each has a session of its own, so that tests can share the fleet."""
        options = ["--addr", self.sidecar, "--session", uuid.uuid4().hex, "--user", user, "--wait", "0s", "--json"]
        return [BINARY, "check", *options, tool, "{}"]

    def ask(self, tool: str, user: str = "") -> Call:
        command = self.check_command(tool, user)
        checked = run(*command)
        assert checked.returncode == PENDING, checked
        return Call(json.loads(checked.stdout)["approval_id"], command)

    def api(self, token: str, path: str = "approvals", body: object = None, replica: int = 0) -> tuple[int, Any]:
        headers, body = {"authorization": f"Bearer {token}"}, None if body is None else json.dumps(body)
        status, text = fetch(self.replicas[replica], f"/api/v1/{path}", headers, body)
        return status, json.loads(text)

    def statuses(self, token: str) -> list[int]:
        """What each replica says to the token."""
        return [self.api(token, replica=replica)[0] for replica in range(len(REPLICAS))]

    def approve(self, token: str, call: Call) -> int:
        return self.api(token, f"approvals/{call.id}/answer", {"approve": True})[0]

    def votes(self, call: Call) -> list[tuple[str, list[str]]]:
        _, approval = self.api(CONTROLLER_TOKEN, f"approvals/{call.id}")
        return [(vote["reviewer"], vote["groups"]) for vote in approval["votes"]]

    def approvals(self, token: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Runs `askfirst approvals`, which speaks gRPC."""
        command = [BINARY, "approvals", "--addr", self.replicas[1], *arguments]
        return run("env", f"ASKFIRST_REVIEW_TOKEN={token}", *command)

    def _start(self, name: str, options: list[str], secrets: dict[str, str]) -> None:
        command = [BINARY, "serve", "--no-console", "--log-format", "text", "--listen", "127.0.0.1:0", *options]
        command += ["--policy", self.folder / "policy.toml", "--state-dir", self.folder / name]
        command += ["--database", os.environ["TEST_DATABASE"], "--namespace", self._namespace]
        environment = clean_environment() | {"NO_PROXY": "127.0.0.1"} | secrets
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=log, env=environment)

    def _address(self, name: str, who: str) -> str:
        def read() -> re.Match[str] | None:
            log = (self.folder / f"{name}.log").read_text()
            assert self.processes[name].poll() is None, f"the daemon did not start:\n{log}"
            return re.search(rf"{who} connect at (\S+)\s", log)

        return eventually(read, f"the daemon `{name}`")[1]


@contextmanager
def start_fleet(servers: Servers, folder: Path, *policies: str) -> Iterator[Fleet]:
    policy = Template("\n".join(Path(__file__).with_name(name).read_text() for name in policies))
    controller = hashlib.sha256(CONTROLLER_TOKEN.encode()).hexdigest()
    text = policy.substitute(issuer=servers.issuer, listed=servers.listed, controller=controller)
    (folder / "policy.toml").write_text(text)
    fleet = Fleet(servers, folder)
    try:
        fleet.start_sidecar()
        fleet.start_replicas()
        yield fleet
    finally:
        fleet.stop(*fleet.processes)
