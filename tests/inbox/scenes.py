"""Traffic that gives every page of the inbox something to show."""

import json

from askfirst.v1 import gate_pb2

import samples
from stage import Stage

CODER = {"agent": "coder", "session": "fix-login", "cwd": "/srv/app"}
SUPPORT = {"agent": "support", "session": "ticket-4821"}


def pages(requests: dict[str, str]) -> dict[str, str]:
    """Paths by name. `requests` must have a call and a plan."""
    lists = {"queue": "/", "activity": "/history", "overview": "/overview", "grants": "/grants", "status": "/status"}
    batch = {"batch": f"/batch?pick={requests['call']}&pick={requests['plan']}"}
    return lists | batch | {name: f"/requests/{approval}" for name, approval in requests.items()}


def ordinary_day(stage: Stage) -> dict[str, str]:
    ended = _settled(stage)
    stage.command("grants", "create", "Bash", json.dumps({"command": samples.LONG_COMMAND}), "--agent", "release")
    stage.command("grants", "create", "Bash", '{"command": "cargo test"}', "--agent", "coder", "--any-session")
    return pages(_calls(stage) | _plan_and_question(stage) | {"ended": ended})


def _settled(stage: Stage) -> str:
    """Decisions with every kind of end. Returns a request that was edited and approved."""
    for command in ("git status", "git log --oneline -5", "rm -rf /"):
        stage.call("Bash", {"command": command}, **CODER)
    for number in range(12):
        tests = {"command": f"npm test -- login-{number}"}
        stage.answer(stage.call("Bash", tests, **CODER))
        stage.report(stage.check("Bash", tests, **CODER), "SUCCEEDED" if number % 5 else "FAILED", "coder", "fix-login")
    for replicas in (2, 3, 4):
        stage.answer(stage.call("deploy", {"environment": "staging", "replicas": replicas}, agent="release"))
    reset = {"command": "git reset --hard"}
    stage.answer(stage.call("Bash", reset, **CODER), False, reason="There is uncommitted work.")
    stage.check("Bash", reset, **CODER)

    stage.command("grants", "create", "refund", "--any-arguments", "--agent", "billing", "--uses", "5")
    stage.call("refund", {"order": "A-0977", "amount": 19}, agent="billing")
    stage.command("admin", "freeze", "--agent", "crawler", "--reason", "It is stuck in a loop.")
    stage.call("WebFetch", {"url": "https://example.com/catalogue?page=4096"}, agent="crawler")
    stage.call("delete_account", {"customer": 88213}, **SUPPORT)

    refund = {"order": "A-1042", "amount": 250}
    ended = stage.call("refund", refund, **SUPPORT)
    stage.command("approvals", "approve", ended, "--edit", '{"amount": 80}', "--reason", "Only the late item.")
    stage.report(stage.check("refund", refund, **SUPPORT), "SUCCEEDED", **SUPPORT)
    return ended


def _calls(stage: Stage) -> dict[str, str]:
    mail = {"to": "customer@example.com", "subject": samples.EMOJI, "body": samples.ARABIC, "footer": samples.HEBREW}
    transfer = stage.call("transfer", {"to": "supplier-2291", "amount": 18400, "urgent": True}, agent="billing")
    stage.answer(transfer, reviewer="treasury", reason="It matches the invoice.")
    rebased = "The rebase is done, so the branch needs a forced push."
    return {
        "call": stage.call("Bash", {"command": samples.LONG_COMMAND}, note=rebased, **CODER),
        "edit": stage.call("Edit", samples.EDIT, note="A reload keeps open connections alive.", **CODER),
        "edits": stage.call("MultiEdit", samples.EDITS, **CODER),
        "patch": stage.call("apply_patch", {"command": samples.PATCH}, **CODER),
        "mail": stage.call("send_email", mail, **SUPPORT),
        "quorum": transfer,
        "input": stage.call("add_passenger", {"booking": "QX7-220"}, agent="travel"),
        "external": stage.call("check_fare", {"flight": "XX204"}, agent="travel"),
    }


def _plan_and_question(stage: Stage) -> dict[str, str]:
    def step(description: str, tool: str, arguments: object, *open_arguments: str) -> gate_pb2.PlanStep:
        terms = {"arguments_json": json.dumps(arguments), "open_arguments": open_arguments}
        return gate_pb2.PlanStep(description=description, tool=tool, **terms)

    steps = [
        step("See what is built.", "Bash", {"command": "ls dist"}),
        gate_pb2.PlanStep(description="Tell the team that a release is starting."),
        step("Reload instead of restarting.", "Edit", samples.EDIT),
        step("Ship it.", "deploy", {"service": "checkout"}, "revision"),
    ]
    ways = [gate_pb2.Choice(label="map", description="Changes last year's totals"), gate_pb2.Choice(label="archive")]
    fields = [
        gate_pb2.Field(name="way", choices=ways),
        gate_pb2.Field(name="minutes", type=gate_pb2.FIELD_TYPE_INTEGER, description="How long it may stay locked"),
    ]
    return {
        "plan": stage.plan("Release checkout 2.4.0", steps, "release"),
        "question": stage.question(samples.LONG_QUESTION, fields, "migrator"),
    }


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
            "edit": stage.call("Edit", {"file_path": f"/{text}", "old_string": text, "new_string": f"{text} {text}"}),
            "plan": stage.plan(text, [step, gate_pb2.PlanStep(description=text)], text),
            "question": stage.question(text, fields, text),
            "ended": ended,
        }
    )
