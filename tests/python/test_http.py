"""A call gets the same answer over HTTP as over gRPC, and only a plain allow is a success."""

import json
from pathlib import Path
from typing import Any

import grpc
from askfirst.v1 import gate_pb2, gate_pb2_grpc
from google.protobuf.json_format import MessageToDict

from cases import Suite
from daemon import run, serve
from test_client import EFFECTS, check_now
from web import send

CURL_HTTP_ERROR = 22
POLICY = """
blocked_tools = ["wipe"]
tools = { look = "low", search = "low", deploy = "high", quote = { risk = "low", external = true } }
rewrite = [{ id = "short-pages", tools = ["search"], set = { limit = 10 } }]
approval.in_host = true
"""


def as_json_answer(response: gate_pb2.CheckToolCallResponse) -> dict[str, Any]:
    answer = MessageToDict(response, preserving_proto_field_name=True, always_print_fields_with_no_presence=True)
    for name in ("verdict", "cause", "risk"):
        answer[name] = answer[name].removeprefix(f"{name.upper()}_").lower()
    for name in ("arguments", "result"):
        answer[name] = json.loads(answer.pop(f"{name}_json") or "null")
    return answer


def with_numbered_ids(answer: dict[str, Any], numbers: dict[str, int]) -> dict[str, Any]:
    """Ids are random. What must agree is which answers have one, and which share one."""
    ids = {name: answer[name] for name in ("approval_id", "decision_id") if answer[name]}
    return answer | {name: numbers.setdefault(value, len(numbers)) for name, value in ids.items()}


def test_every_call_gets_the_answer_of_grpc_and_the_status_of_its_verdict(
    binary: Path, folder: Path, suite: Suite
) -> None:
    # Calls are counted and remembered, so each protocol has a daemon of its own.
    (folder / "grpc").mkdir()
    grpc_ids: dict[str, int] = {}
    http_ids: dict[str, int] = {}
    with (
        serve(binary, folder, suite.policy) as http_daemon,
        serve(binary, folder / "grpc", suite.policy) as grpc_daemon,
        grpc.insecure_channel(grpc_daemon.address, options=[("grpc.enable_http_proxy", 0)]) as channel,
    ):
        gate = gate_pb2_grpc.GateServiceStub(channel)
        for case in suite.cases:
            response = check_now(gate, case.call)
            reply = send(http_daemon.address, "POST", "/api/v1/check", case.call)
            assert reply.status == {"allow": 200, "deny": 403}.get(EFFECTS[response.verdict], 409), (case.call, reply)
            expected = with_numbered_ids(as_json_answer(response), grpc_ids)
            assert with_numbered_ids(reply.body, http_ids) == expected, case.call
            assert EFFECTS[response.verdict] in case.expected_effects, case.call


def test_curl_with_fail_succeeds_only_on_a_plain_allow(binary: Path, folder: Path) -> None:
    (folder / "policy.toml").write_text(POLICY)
    with serve(binary, folder, folder / "policy.toml") as daemon:

        def curl(call: object, *options: str) -> tuple[int, str]:
            url, body = f"http://{daemon.address}/api/v1/check", json.dumps(call)
            result = run("curl", "--disable", "--silent", "--noproxy", "*", *options, "--json", "@-", url, stdin=body)
            return result.returncode, result.stdout and json.loads(result.stdout).get("verdict", "error")

        assert curl({"tool": "look"}, "--fail") == (0, "allow")
        socket = daemon.socket_address.removeprefix("unix:")
        assert curl({"tool": "look"}, "--fail", "--unix-socket", socket) == (0, "allow")
        for verdict, call in {
            "deny": {"tool": "wipe"},
            "pending": {"tool": "deploy"},
            "allow_changed": {"tool": "search"},
            "ask_in_host": {"tool": "deploy", "session": "host", "can_ask_in_host": True},
            "error": {"tool": "look", "arguments": [1]},
        }.items():
            assert curl(call, "--fail") == (CURL_HTTP_ERROR, "")
            assert curl(call, "--fail-with-body") == (CURL_HTTP_ERROR, verdict)

        def approve(call: object, **answer: object) -> None:
            approval_id = send(daemon.address, "POST", "/api/v1/check", call).body["approval_id"]
            path, owner = f"/api/v1/approvals/{approval_id}/answer", {"Authorization": f"Bearer {daemon.owner_token}"}
            assert send(daemon.review_address, "POST", path, {"approve": True, **answer}, owner).status == 200

        approve({"tool": "quote"}, result=189)
        assert curl({"tool": "quote"}, "--fail-with-body") == (CURL_HTTP_ERROR, "handled")
        approve({"tool": "deploy"})
        assert curl({"tool": "deploy"}, "--fail") == (0, "allow")
        assert curl({"tool": "deploy"}, "--fail") == (CURL_HTTP_ERROR, "")
