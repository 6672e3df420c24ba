"""A daemon, with the means to act as its agents, its other reviewers and its operator."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

import grpc
from askfirst.v1 import gate_pb2, gate_pb2_grpc
from google.protobuf.duration_pb2 import Duration

from daemon import DEADLINE_SECONDS, run, serve
from waiting import eventually

FINANCE = ("treasury", "controller", "payables")


def token_of(reviewer: str) -> str:
    return f"the-token-of-{reviewer}-only-for-tests"


def policy(more: str = "", reviewers: tuple[str, ...] = FINANCE) -> str:
    entries = [
        f'[reviewers.{name}]\ntoken_sha256 = "{hashlib.sha256(token_of(name).encode()).hexdigest()}"\n'
        'groups = ["finance"]\n'
        for name in reviewers
    ]
    return "\n".join([Path(__file__).with_name("policy.toml").read_text(), *entries, more])


def on_postgres() -> tuple[str, ...]:
    """Daemons that are given the same result form a fleet."""
    return ("--database", os.environ["TEST_DATABASE"], "--namespace", uuid.uuid4().hex)


class Stage:
    def __init__(self, binary: Path, folder: Path, options: tuple[str, ...]) -> None:
        self.binary, self.folder, self._options = binary, folder, options
        self.policy_file = folder / "policy.toml"
        self._running, self._review = ExitStack(), "127.0.0.1:0"

    def start(self) -> None:
        """After a stop, the inbox comes back at the same address."""
        keep = self._running.enter_context
        self.daemon = keep(serve(self.binary, self.folder, self.policy_file, *self._options, review=self._review))
        self._review = self.daemon.review_address
        channel = keep(grpc.insecure_channel(self.daemon.address, options=[("grpc.enable_http_proxy", 0)]))
        self.gate = gate_pb2_grpc.GateServiceStub(channel)

    def stop(self) -> None:
        self._running.close()

    def check(self, tool: str, arguments: object, **more: Any) -> gate_pb2.CheckToolCallResponse:  # noqa: ANN401
        """Never waits for a person. The same call again collects the answer."""
        text = json.dumps(arguments)
        request = gate_pb2.CheckToolCallRequest(tool=tool, arguments_json=text, wait=Duration(), **more)
        return self.gate.CheckToolCall(request, timeout=DEADLINE_SECONDS)

    def call(self, tool: str, arguments: object, **more: Any) -> str:  # noqa: ANN401
        """Like `plan` and `question`, returns the id of the approval, if one opened."""
        return self.check(tool, arguments, **more).approval_id

    def plan(self, title: str, steps: list[gate_pb2.PlanStep], agent: str) -> str:
        request = gate_pb2.CheckPlanRequest(title=title, steps=steps, agent=agent, cwd="/srv/app", wait=Duration())
        return self.gate.CheckPlan(request).approval_id

    def question(self, prompt: str, fields: list[gate_pb2.Field], agent: str) -> str:
        request = gate_pb2.AskHumanRequest(prompt=prompt, fields=fields, agent=agent, wait=Duration())
        return self.gate.AskHuman(request).approval_id

    def report(self, decision: gate_pb2.CheckToolCallResponse, result: str, agent: str = "", session: str = "") -> None:
        terms = {"decision_id": decision.decision_id, "result": f"RUN_RESULT_{result}"}
        self.gate.ReportOutcome(gate_pb2.ReportOutcomeRequest(agent=agent, session=session, **terms))

    def command(self, *arguments: str) -> str:
        result = run(self.binary, *arguments, "--state-dir", self.daemon.state_dir)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def records(self, *arguments: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.command(*arguments, "--json").splitlines()]

    def api(self, path: str, body: object = None, reviewer: str = "") -> dict[str, Any]:
        token = token_of(reviewer) if reviewer else self.daemon.owner_token
        headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = Request(f"http://{self.daemon.review_address}/api/v1/{path}", data, headers)
        with build_opener(ProxyHandler({})).open(request, timeout=DEADLINE_SECONDS) as reply:
            return json.load(reply)

    def answer(self, approval: str, approve: bool = True, reviewer: str = "", **more: object) -> None:
        self.api(f"approvals/{approval}/answer", {"approve": approve, **more}, reviewer)

    def state(self, approval: str) -> str:
        return self.api(f"approvals/{approval}")["state"]

    def await_decisions(self, count: int) -> None:
        """A decision that needs no state is stored a moment after it is made."""
        eventually(lambda: len(self.command("audit", "export").splitlines()) >= count, f"{count} stored decisions")

    def reload(self, text: str) -> None:
        """Waits until the daemon has taken the policy, or has turned it down."""

        def loaded() -> tuple[object, object]:
            [status] = self.records("admin", "status")
            return status["policy_version"], status.get("reload_error")

        before = loaded()
        draft = self.policy_file.with_suffix(".new")
        draft.write_text(text)
        draft.rename(self.policy_file)
        eventually(lambda: loaded() != before, "the reload")


@contextmanager
def open_stage(binary: Path, folder: Path, *options: str, more_policy: str = "") -> Iterator[Stage]:
    folder.mkdir(exist_ok=True)
    stage = Stage(binary, folder, options)
    stage.policy_file.write_text(policy(more_policy))
    try:
        stage.start()
        yield stage
    finally:
        stage.stop()
