"""Replaying the cases' log reports exactly the calls that another policy answers otherwise."""

import json
from pathlib import Path
from typing import Any

import grpc
from askfirst.v1 import gate_pb2_grpc

from cases import Suite
from daemon import run, serve
from test_client import EFFECTS, check_now

TIGHTER = """
[[rule]]
id = "no-cancelling"
effect = "deny"
tools = ["cancel_*", "read_file"]

[[limit]]
id = "few-searches"
tools = ["search_*"]
max = 2
"""


def replay(binary: Path, policy: Path, state_dir: Path) -> dict[str, Any]:
    replayed = run(binary, "replay", "--policy", policy, "--state-dir", state_dir, "--json", "--examples", "10000")
    assert replayed.returncode == 0, replayed.stderr
    report: dict[str, Any] = json.loads(replayed.stdout)
    return report


def test_the_same_policy_changes_nothing_and_a_tighter_one_what_eval_says(
    binary: Path, folder: Path, suite: Suite
) -> None:
    calls, recorded, approvals = [], [], set()
    with (
        serve(binary, folder, suite.policy) as daemon,
        grpc.insecure_channel(daemon.address, options=[("grpc.enable_http_proxy", 0)]) as channel,
    ):
        gate = gate_pb2_grpc.GateServiceStub(channel)
        for number, case in enumerate(suite.cases):
            call = {**case.call, "call_id": str(number)}
            response = check_now(gate, call)
            # A repeat of a pending call only polls its approval.
            if response.approval_id not in approvals:
                calls.append(call)
                recorded.append(EFFECTS[response.verdict])
            if response.approval_id:
                approvals.add(response.approval_id)

    same = replay(binary, suite.policy, daemon.state_dir)
    assert (same["calls"], same["groups"]) == (len(calls), [])

    tighter = folder / "tighter.toml"
    tighter.write_text(suite.policy.read_text() + TIGHTER)
    offline = run(binary, "eval", "--policy", tighter, stdin="".join(json.dumps(call) + "\n" for call in calls))
    assert offline.returncode == 0, offline.stderr
    effects = [json.loads(line)["effect"] for line in offline.stdout.splitlines()]
    expected = [
        (call["call_id"], then, now) for call, then, now in zip(calls, recorded, effects, strict=True) if then != now
    ]
    groups = replay(binary, tighter, daemon.state_dir)["groups"]
    reported = [(example["call_id"], group["from"], group["to"]) for group in groups for example in group["examples"]]
    assert expected, "the tighter policy must bear on some case"
    assert sorted(reported) == sorted(expected)
