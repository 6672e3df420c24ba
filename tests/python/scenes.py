"""Traffic that gives every page of the inbox something to show."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
from askfirst.v1 import gate_pb2, gate_pb2_grpc
from google.protobuf.duration_pb2 import Duration

from daemon import Daemon, run, serve

POLICY = """
include = ["preset:recommended"]

[approval]
timeout = "30m"

[tools]
refund = "high"
deploy = "high"
send_email = "high"
check_fare = { risk = "low", external = true }

[[rule]]
id = "outgoing-mail"
effect = "ask"
tools = ["send_email"]
reason = "Mail to a customer needs a second look."
"""


@dataclass(frozen=True)
class Stage:
    binary: Path
    daemon: Daemon
    gate: gate_pb2_grpc.GateServiceStub

    def call(self, tool: str, arguments: object, **more: Any) -> str:  # noqa: ANN401
        """Like `plan` and `question`, returns the id of the approval, if one opened."""
        request = gate_pb2.CheckToolCallRequest(tool=tool, arguments_json=json.dumps(arguments), **more)
        request.wait.CopyFrom(Duration())
        return str(self.gate.CheckToolCall(request).approval_id)

    def plan(self, title: str, steps: list[gate_pb2.PlanStep], agent: str) -> str:
        request = gate_pb2.CheckPlanRequest(title=title, steps=steps, agent=agent, wait=Duration())
        return str(self.gate.CheckPlan(request).approval_id)

    def question(self, prompt: str, fields: list[gate_pb2.Field], agent: str) -> str:
        request = gate_pb2.AskHumanRequest(prompt=prompt, fields=fields, agent=agent, wait=Duration())
        return str(self.gate.AskHuman(request).approval_id)

    def command(self, *arguments: str) -> None:
        result = run(self.binary, *arguments, "--state-dir", self.daemon.state_dir)
        assert result.returncode == 0, result.stderr


@contextmanager
def open_stage(binary: Path, folder: Path) -> Iterator[Stage]:
    policy = folder / "policy.toml"
    policy.write_text(POLICY)
    with (
        serve(binary, folder, policy) as daemon,
        grpc.insecure_channel(daemon.address, options=[("grpc.enable_http_proxy", 0)]) as channel,
    ):
        yield Stage(binary, daemon, gate_pb2_grpc.GateServiceStub(channel))


def pages(requests: dict[str, str]) -> dict[str, str]:
    """Paths by name. `requests` must have a call and a plan."""
    lists = {"queue": "/", "history": "/history", "grants": "/grants", "status": "/status"}
    batch = {"batch": f"/batch?pick={requests['call']}&pick={requests['plan']}"}
    return lists | batch | {name: f"/requests/{approval}" for name, approval in requests.items()}


def ordinary_day(stage: Stage) -> dict[str, str]:
    coder = {"agent": "coder", "session": "fix-login", "cwd": "/srv/app"}
    support = {"agent": "support", "session": "ticket-4821"}
    for command in ("git status", "git log --oneline -5", "rm -rf /"):
        stage.call("Bash", {"command": command}, **coder)
    ended = stage.call("refund", {"order": "A-1042", "amount": 250}, **support)
    stage.command("approvals", "approve", ended, "--edit", '{"amount": 80}', "--reason", "Only the late item.")
    stage.command("approvals", "deny", stage.call("Bash", {"command": "git reset --hard"}, **coder))
    stage.command("grants", "create", "Bash", '{"command": "cargo test"}', "--agent", "coder", "--any-session")
    stage.command("grants", "create", "refund", "--any-arguments", "--agent", "billing", "--uses", "5")
    stage.command("admin", "freeze", "--agent", "crawler", "--reason", "It is stuck in a loop.")

    push = {"command": "rm -r dist && git push --force origin main"}
    mail = {"to": "customer@example.com", "subject": "Your refund", "body": "Hello,\n\nWe have refunded your order."}
    steps = [
        gate_pb2.PlanStep(description="Tell the team that a release is starting."),
        gate_pb2.PlanStep(description="Ship it.", tool="deploy", arguments_json='{"service": "checkout"}'),
    ]
    services = [gate_pb2.Choice(label="search", description="Slow since Monday"), gate_pb2.Choice(label="checkout")]
    fields = [
        gate_pb2.Field(name="service", choices=services),
        gate_pb2.Field(name="minutes", type=gate_pb2.FIELD_TYPE_INTEGER, description="How long before it alerts"),
    ]
    return pages(
        {
            "call": stage.call("Bash", push, note="The rebase is done, so the branch needs a forced push.", **coder),
            "mail": stage.call("send_email", mail, **support),
            "external": stage.call("check_fare", {"flight": "XX204"}, agent="travel"),
            "plan": stage.plan("Release checkout 2.4.0", steps, "release"),
            "question": stage.question("Which service needs alerts?", fields, "monitor"),
            "ended": ended,
        }
    )


def text_everywhere(stage: Stage, text: str) -> dict[str, str]:
    """Puts `text` in every field that an agent or a reviewer fills in."""
    names = dict.fromkeys(("agent", "session", "user", "server", "call_id", "note"), text)
    folders = dict.fromkeys(("cwd", "workspace", "home"), f"/{text}")
    everything = names | folders | {"context": {text: text}}
    arguments = {text: text, "nested": {text: [text]}}
    ended = stage.call(text, {text: "before"}, **everything)
    stage.command("approvals", "approve", ended, "--edit", json.dumps(arguments), "--reason", text)
    caller = ["--agent", text, "--session", text]
    stage.command("grants", "create", "refund", json.dumps(arguments), *caller, "--user", text)
    stage.command("admin", "freeze", "--agent", f"other {text}", "--session", text, "--reason", text)

    step = gate_pb2.PlanStep(
        description=text, tool=text, server=text, arguments_json=json.dumps(arguments), open_arguments=[f"open {text}"]
    )
    fields = [
        gate_pb2.Field(name=text, description=text, choices=[gate_pb2.Choice(label=text, description=text)]),
        gate_pb2.Field(name=f"free {text}"),
    ]
    quoted = text.replace("'", "")
    return pages(
        {
            "call": stage.call(text, arguments, **everything),
            "shell": stage.call("Bash", {"command": f"touch '{quoted}'", "why": text}, agent=text),
            "plan": stage.plan(text, [step, gate_pb2.PlanStep(description=text)], text),
            "question": stage.question(text, fields, text),
            "ended": ended,
        }
    )
