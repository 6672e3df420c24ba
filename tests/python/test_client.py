"""A client with nothing but generated code gets the daemon's answers."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grpc
import pytest
from askfirst.v1 import gate_pb2, gate_pb2_grpc
from google.protobuf.duration_pb2 import Duration

from cases import Suite
from daemon import DEADLINE_SECONDS, Daemon, run, serve
from terminal import in_terminal

EFFECTS = {gate_pb2.VERDICT_ALLOW: "allow", gate_pb2.VERDICT_DENY: "deny", gate_pb2.VERDICT_PENDING: "ask"}
# The console discards an answer that comes too soon after its panel.
READING_SECONDS = 1
# Only the daemon has a person to ask.
ASKED = " A person has been asked; send the same call again for the answer."


@pytest.fixture
def daemon(binary: Path, folder: Path, suite: Suite) -> Iterator[Daemon]:
    with serve(binary, folder, suite.policy) as daemon:
        yield daemon


@pytest.fixture
def gate(daemon: Daemon) -> Iterator[gate_pb2_grpc.GateServiceStub]:
    with grpc.insecure_channel(daemon.address, options=[("grpc.enable_http_proxy", 0)]) as channel:
        yield gate_pb2_grpc.GateServiceStub(channel)


def request_for(call: dict[str, Any], wait: Duration | None) -> gate_pb2.CheckToolCallRequest:
    fields = {name: value for name, value in call.items() if name != "arguments"}
    if "min_risk" in fields:
        fields["min_risk"] = f"RISK_{fields['min_risk'].upper()}"
    return gate_pb2.CheckToolCallRequest(**fields, arguments_json=json.dumps(call.get("arguments", {})), wait=wait)


def check_now(gate: gate_pb2_grpc.GateServiceStub, call: dict[str, Any]) -> gate_pb2.CheckToolCallResponse:
    response: gate_pb2.CheckToolCallResponse = gate.CheckToolCall(request_for(call, Duration()), DEADLINE_SECONDS)
    return response


def as_eval_answer(response: gate_pb2.CheckToolCallResponse) -> dict[str, Any]:
    return {
        "effect": EFFECTS[response.verdict],
        "cause": gate_pb2.Cause.Name(response.cause).removeprefix("CAUSE_").lower(),
        "risk": gate_pb2.Risk.Name(response.risk).removeprefix("RISK_").lower(),
        "rule_ids": list(response.rule_ids),
        "reason": response.reason.removesuffix(ASKED),
    }


def test_every_call_gets_its_expected_effect_and_the_answer_of_eval(
    binary: Path, suite: Suite, gate: gate_pb2_grpc.GateServiceStub
) -> None:
    calls = "".join(json.dumps(case.call) + "\n" for case in suite.cases)
    offline = run(binary, "eval", "--policy", suite.policy, stdin=calls)
    assert offline.returncode == 0, offline.stderr

    opened: dict[str, dict[str, Any]] = {}
    for case, line in zip(suite.cases, offline.stdout.splitlines(), strict=True):
        response = check_now(gate, case.call)
        answer, expected = as_eval_answer(response), json.loads(line)
        if response.approval_id:
            # A repeated call joins its open approval, and keeps the reasons that it had then. eval opens none.
            assert expected["effect"] == "ask", case.call
            expected = opened.setdefault(response.approval_id, expected)
        assert answer["effect"] in case.expected_effects, case.call
        assert answer == expected, case.call


def test_the_unix_socket_answers(daemon: Daemon, suite: Suite) -> None:
    # grpcio's own authority for a socket is its percent-encoded path, which the HTTP/2 server rejects.
    with grpc.insecure_channel(daemon.socket_address, options=[("grpc.default_authority", "localhost")]) as channel:
        response = check_now(gate_pb2_grpc.GateServiceStub(channel), suite.cases[0].call)
    assert EFFECTS[response.verdict] in suite.cases[0].expected_effects


def test_a_waiting_call_goes_on_once_it_is_approved_in_the_console(
    binary: Path, suite: Suite, daemon: Daemon, gate: gate_pb2_grpc.GateServiceStub
) -> None:
    answered = [(case.call, check_now(gate, case.call)) for case in suite.cases]
    asked = [(call, response) for call, response in answered if response.verdict == gate_pb2.VERDICT_PENDING]
    # The console starts with the oldest request.
    call, pending = asked[0]
    waiting = gate.CheckToolCall.future(request_for(call, wait=None), DEADLINE_SECONDS)

    with in_terminal(binary, "review", "--state-dir", daemon.state_dir) as console:
        panel = console.read_until("Approve? [y/N]")
        assert call["tool"] in panel
        time.sleep(READING_SECONDS)
        assert not waiting.done()
        console.type_line("y")
        response = waiting.result()

    assert (response.verdict, response.cause) == (gate_pb2.VERDICT_ALLOW, gate_pb2.CAUSE_APPROVED)
    assert response.approval_id == pending.approval_id
    other_call, other = next(pair for pair in asked if pair[0]["session"] != call["session"])
    untouched = check_now(gate, other_call)
    assert (untouched.verdict, untouched.approval_id) == (gate_pb2.VERDICT_PENDING, other.approval_id)
