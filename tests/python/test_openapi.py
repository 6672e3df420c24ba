"""The OpenAPI document says what the daemon does, and nothing else."""

import hashlib
import re
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest
from askfirst.v1 import gate_pb2, review_pb2
from google.protobuf.descriptor import FieldDescriptor
from openapi_spec_validator import OpenAPIV31SpecValidator

from contract import (
    AGENTS,
    DOCUMENT,
    OPERATIONS,
    REVIEWERS,
    SCHEMAS,
    Client,
    Json,
    address_of,
    bearer,
    documented,
    resolve,
    validate,
)
from daemon import DEADLINE_SECONDS, serve
from generate import ROOT
from provider import AUDIENCE, provide
from web import Reply, send

GATE = gate_pb2.DESCRIPTOR.services_by_name["GateService"]
POLICY = f"""
agents.guarded.token_sha256 = "{hashlib.sha256(b"agent-token").hexdigest()}"
reviewers.second.token_sha256 = "{hashlib.sha256(b"second-token").hexdigest()}"
reviewers.outsider.token_sha256 = "{hashlib.sha256(b"outsider-token").hexdigest()}"
routes.pair = {{ reviewers = ["owner", "second"], quorum = 2 }}
approval = {{ in_host = true, timeout = "1h" }}
blocked_tools = ["wipe"]
rule = [
    {{ id = "payments", effect = "ask", tools = ["pay"], route = "pair" }},
    {{ id = "keys", effect = "deny", read = ["**/*.pem"] }},
]
rewrite = [{{ id = "short-pages", tools = ["search"], set = {{ limit = 10 }} }}]
guard = [
    {{ id = "mask-email", on = ["result"], detect = ["email"], effect = "mask" }},
    {{ id = "no-email", on = ["output"], detect = ["email"] }},
]

[tools]
look = "low"
search = "low"
deploy = "high"
quote = {{ risk = "low", external = true }}
shell = {{ risk = "high", args = {{ command = "shell" }} }}
"""
WHO = {"agent": "support", "session": "chat-17"}
WHERE = {"user": "customer-1", "cwd": "/app", "workspace": "/app", "home": "/home/app", "context": {"tier": "gold"}}
# A request that each of the agents' operations can read.
SMALLEST: dict[str, Json] = {
    "CheckToolCall": {"tool": "deploy"},
    "CheckPlan": {"steps": [{"tool": "deploy"}]},
    "AskHuman": {"prompt": "Which region?"},
    "CheckContent": {"stage": "input"},
    "DescribePolicy": {},
    "ListPaths": {"call": {"tool": "look"}},
    "ReportOutcome": {"decision_id": "unknown", "result": "failed"},
    "GetApprovalState": {"approval_id": "unknown"},
    "ClearApprovals": {},
}
REVIEWS: dict[str, Json] = {
    "ListApprovals": {},
    "GetApproval": {"id": "unknown"},
    "ResolveApproval": {"id": "unknown", "body": {"approve": True}},
    "SearchDecisions": {},
}
# A slow body is given up on only after a minute, and no limit on writes makes a read fail.
NOT_PROVOKED = {*(f"{name} 408" for name in SMALLEST), "GetApprovalState 503"}


@contextmanager
def start(binary: Path, folder: Path, *options: str, policy: str = POLICY) -> Iterator[Client]:
    folder.mkdir(exist_ok=True)
    (folder / "policy.toml").write_text(policy)
    with serve(binary, folder, folder / "policy.toml", *options) as daemon:
        yield Client(daemon)


@pytest.fixture
def api(binary: Path, folder: Path) -> Iterator[Client]:
    with start(binary, folder) as client:
        yield client


def test_a_stock_validator_accepts_it() -> None:
    assert list(OpenAPIV31SpecValidator(DOCUMENT).iter_errors()) == []


def test_both_listeners_serve_it_with_no_token(api: Client) -> None:
    assert OPERATIONS["GetOpenApi"].servers == [AGENTS, REVIEWERS]
    for address in (api.daemon.address, api.daemon.review_address):
        assert send(address, "GET", "/api/v1/openapi.json") == Reply(200, DOCUMENT)


def test_its_paths_are_those_of_the_routers() -> None:
    sources = "".join(path.read_text() for path in (ROOT / "src").rglob("*.rs"))
    assert set(re.findall(r'\.route\(\s*"(/api/v1/[^"]*)"', sources)) == DOCUMENT["paths"].keys()


def test_no_other_method_or_listener_serves_a_path(api: Client) -> None:
    for operation in OPERATIONS.values():
        for server in (AGENTS, REVIEWERS):
            is_here = server in operation.servers
            for method in {"GET", "POST", "PUT", "PATCH", "DELETE"} - ({operation.method} if is_here else set()):
                path, owner = operation.path.format(id="unknown"), bearer(api.daemon.owner_token)
                reply = send(address_of(api.daemon, server), method, path, headers=owner)
                assert reply.status == (405 if is_here and server == AGENTS else 404), (server, method, path)
                assert validate(SCHEMAS["Error"], reply.body)[0] == []


def test_each_rpc_of_the_gate_is_an_operation_with_its_messages() -> None:
    assert {name for name, it in OPERATIONS.items() if it.servers == [AGENTS]} == set(GATE.methods_by_name)
    assert SMALLEST.keys() == set(GATE.methods_by_name)
    for rpc in GATE.methods:
        operation = OPERATIONS[rpc.name]
        assert resolve(operation.schema()) is SCHEMAS[rpc.input_type.name]
        status = 200 if "200" in operation.spec["responses"] else 409
        assert resolve(operation.schema(status)) is SCHEMAS[rpc.output_type.name]


@pytest.mark.parametrize("name", gate_pb2.DESCRIPTOR.message_types_by_name)
def test_a_message_has_the_fields_of_its_proto(name: str) -> None:
    declared = gate_pb2.DESCRIPTOR.message_types_by_name[name].fields
    fields = {it.name.removesuffix("_json") if it.type == it.TYPE_STRING else it.name: it for it in declared}
    properties = SCHEMAS[name]["properties"]
    assert properties.keys() == fields.keys()
    for key, field in fields.items():
        # What the proto holds as JSON text is written as itself, and may be of any type.
        if key == field.name:
            assert_same_type(resolve(properties[key]), field)


def assert_same_type(schema: Json, field: Any) -> None:  # noqa: ANN401
    named = field.message_type or field.enum_type
    if field.message_type and field.message_type.GetOptions().map_entry:
        assert schema["additionalProperties"] == {"type": "string"}, field.name
        return
    if field.is_repeated:
        schema = resolve(schema["items"])
    if named and named.full_name.startswith("askfirst."):
        assert schema is SCHEMAS[named.name], field.name
    else:
        kind = {FieldDescriptor.TYPE_BOOL: "boolean", FieldDescriptor.TYPE_UINT32: "integer"}.get(field.type, "string")
        assert schema["type"] in (kind, [kind, "null"]), field.name


@pytest.mark.parametrize("name", [*gate_pb2.DESCRIPTOR.enum_types_by_name, "ApprovalState"])
def test_an_enum_has_the_values_of_its_proto(name: str) -> None:
    enums = {**gate_pb2.DESCRIPTOR.enum_types_by_name, **review_pb2.DESCRIPTOR.enum_types_by_name}
    unspecified, *values = (value.name for value in enums[name].values)
    prefix = unspecified.removesuffix("UNSPECIFIED")
    assert SCHEMAS[name]["enum"] == [value.removeprefix(prefix).lower() for value in values]


def test_every_exchange_fits_it_and_each_status_and_field_in_it_occurs(api: Client, binary: Path, folder: Path) -> None:
    for exchange in (
        calls,
        calls_that_people_answer,
        two_reviewers,
        plans,
        questions,
        content,
        policy_and_paths,
        grants,
        searches,
        wrong_requests,
        full_disk,
    ):
        exchange(api)
    met = api.met | limits(binary, folder / "limits") | provided_tokens(binary, folder / "provider")
    assert documented() - met == NOT_PROVOKED


def check(api: Client, status: int, verdict: str, body: Json, name: str = "CheckToolCall") -> Json:
    answer: Json = api.call(name, status, body)
    assert answer["verdict"] == verdict, answer
    return answer


def ask(api: Client, body: Json, name: str = "CheckToolCall") -> str:
    return str(check(api, 409, "pending", body, name)["approval_id"])


def approve(api: Client, approval_id: str, **answer: object) -> Json:
    approval: Json = api.call("ResolveApproval", 200, {"approve": True, **answer}, id=approval_id)
    return approval


def calls(api: Client) -> None:
    example = OPERATIONS["CheckToolCall"].spec["requestBody"]["content"]["application/json"]["example"]
    ask(api, {**example, "wait": "1ms"})
    check(api, 403, "deny", {"tool": "wipe"})
    assert check(api, 409, "allow_changed", {"tool": "search", "arguments": "{}"})["arguments"] == {"limit": 10}
    check(api, 409, "ask_in_host", {"tool": "deploy", "can_ask_in_host": True})
    check(api, 200, "allow", {"tool": "look", "handover": {"id": "call-1", "arguments": {}}, "min_risk": "low"})
    api.call("CheckToolCall", 200, {"tool": "look", "agent": "guarded"}, headers=bearer("agent-token"))

    call = {"tool": "deploy", "arguments": {"once": True}, **WHO, "request_id": "run-1"}
    approve(api, ask(api, call))
    outcome = {**WHO, "decision_id": check(api, 200, "allow", call)["decision_id"], "result": "succeeded"}
    api.call("ReportOutcome", 200, outcome)
    api.call("ReportOutcome", 409, outcome)
    api.call("ReportOutcome", 404, {**outcome, "session": "another"})
    assert api.call("CheckToolCall", 409, call)["code"] == "failed_precondition"


def calls_that_people_answer(api: Client) -> None:
    call: Json = {"tool": "deploy", "server": "ops", "arguments": {"replicas": 40}, **WHO, **WHERE}
    call |= {"call_id": "call-2", "note": "For the release.", "require_approval": True, "withdraw_on_cancel": True}
    api.call("ResolveApproval", 200, {"approve": False, "reason": "Not today."}, id=ask(api, call))
    check(api, 403, "deny", call)

    approval_id = ask(api, call)
    assert api.call("GetApproval", 200, id=approval_id)["refused_before"]["reason"] == "Not today."
    assert api.call("GetApprovalState", 200, {**WHO, "approval_id": approval_id})["expire_time"]
    assert api.call("ResolveApproval", 409, {"approve": True, "revision": 7}, id=approval_id)["code"] == "aborted"
    assert approve(api, approval_id, values={"replicas": 4})["edits"]
    api.call("ResolveApproval", 409, {"approve": True}, id=approval_id)
    decision_id = check(api, 409, "allow_changed", call)["decision_id"]
    api.call("ReportOutcome", 200, {**WHO, "decision_id": decision_id, "result": "not_run"})
    assert api.call("GetApproval", 200, id=approval_id)["outcome"]["verdict"] == "allow_changed"

    approve(api, ask(api, {"tool": "quote"}), result=[189])
    assert check(api, 409, "handled", {"tool": "quote"})["result"] == [189]

    cancelled = {**WHO, "approval_id": ask(api, call)}
    assert api.call("ClearApprovals", 200, cancelled)["approvals_cancelled"] == 1
    assert api.call("GetApprovalState", 200, cancelled)["state"] == "cancelled"
    for name in ("GetApprovalState", "ClearApprovals"):
        api.call(name, 404, {**cancelled, "session": "another"})


def two_reviewers(api: Client) -> None:
    approval_id = ask(api, {"tool": "pay"})
    api.call("GetApproval", 403, id=approval_id, headers=bearer("outsider-token"))
    api.call("ResolveApproval", 403, {"approve": True}, id=approval_id, headers=bearer("outsider-token"))
    api.call("ResolveApproval", 200, {"approve": True, "revision": 0}, id=approval_id, headers=bearer("second-token"))

    reload(api, POLICY.replace('["owner", "second"]', '["owner", "outsider"]'))
    assert [vote.get("uncounted") for vote in approve(api, approval_id)["votes"]] == [True, None]


def reload(api: Client, policy: str) -> None:
    before, deadline = api.call("DescribePolicy", 200, {}), time.monotonic() + DEADLINE_SECONDS
    draft = api.daemon.state_dir.with_name("draft.toml")
    draft.write_text(policy)
    draft.replace(draft.with_name("policy.toml"))
    while api.call("DescribePolicy", 200, {}) == before:
        assert time.monotonic() < deadline, "the policy was not reloaded"
        time.sleep(0.02)


def plans(api: Client) -> None:
    deploy = {"description": "Deploy.", "tool": "deploy", "server": "ops", "arguments": {}, "open_arguments": ["tag"]}
    steps = [deploy, {"tool": "search"}, {"description": "Tell the team."}]
    plan = {"title": "Release", "steps": steps, **WHO, **WHERE, "wait": "0s"}
    approve(api, ask(api, plan, "CheckPlan"))
    assert check(api, 200, "allow", plan, "CheckPlan")["steps"][1]["arguments"] == {"limit": 10}
    check(api, 403, "deny", {"steps": [{"tool": "wipe"}]}, "CheckPlan")


def questions(api: Client) -> None:
    choices = [{"label": "eu", "description": "Europe"}]
    field = {"name": "region", "type": "string", "description": "Where it runs", "choices": choices, "optional": False}
    question = {"prompt": "Which region?", "fields": [field], **WHO, "user": "customer-1", "wait": "0s"}
    approve(api, ask(api, question, "AskHuman"), values={"region": "eu"})
    assert check(api, 409, "handled", question, "AskHuman")["answers"] == {"region": "eu"}

    question = {"prompt": "Which account?", "route": "pair"}
    api.call("ResolveApproval", 200, {"approve": False}, id=ask(api, question, "AskHuman"))
    check(api, 403, "deny", question, "AskHuman")


def content(api: Client) -> None:
    text = {"text": '["someone@example.com"]', "is_json": True, **WHO, "tool": "look", "server": "ops"}
    check(api, 200, "allow", {**text, "stage": "input"}, "CheckContent")
    check(api, 403, "deny", {**text, "stage": "output"}, "CheckContent")
    check(api, 409, "allow_changed", {**text, "stage": "result"}, "CheckContent")


def policy_and_paths(api: Client) -> None:
    description = api.call("DescribePolicy", 200, {"agent": "support", "tools": ["look", "wipe"]})
    assert [tool["always_denied"] for tool in description["tools"]] == [False, True]
    assert description["duties"]
    api.call("GetOpenApi", 200)

    call = {"tool": "shell", "arguments": {"command": "cat notes/*"}, **WHERE}
    [look] = api.call("ListPaths", 200, {"call": call})["looks"]
    findings = [{"look_id": look["id"], "files": ["/app/notes/key.pem"], "complete": True}]
    check(api, 403, "deny", {**call, "findings": findings, "links": [{"path": "/app/a", "target": "/app/b"}]})


def grants(api: Client) -> None:
    call: Json = {"tool": "deploy", "session": "remembered"}
    terms = {"any_arguments": True, "any_session": False, "lifetime": "1h", "max_uses": 2, "until_revoked": False}
    approve(api, ask(api, call), remember=terms)
    assert check(api, 200, "allow", {**call, "arguments": {"replicas": 1}})["cause"] == "grant"

    # A session holds 256 patterns.
    for number, status in enumerate([200] * (256 // 16) + [429]):
        call = {"tool": "shell", "arguments": {"command": f"task-{number}-0"}, "session": "patterns", **WHERE}
        remember = {"similar": True, "patterns": [f"run task-{number}-{index}" for index in range(16)]}
        api.call("ResolveApproval", status, {"approve": True, "remember": remember}, id=ask(api, call))


def searches(api: Client) -> None:
    check(api, 403, "deny", {"tool": "wipe", "arguments": {"text": "long " * 1000}})
    for state in SCHEMAS["ApprovalState"]["enum"]:
        assert all(it["state"] == state for it in api.call("ListApprovals", 200, state=state)["approvals"])
    mine: Json = {"state": "approved", **WHO, "page_size": 1}
    token = api.call("ListApprovals", 200, **mine)["next_page_token"]
    assert token
    assert api.call("ListApprovals", 200, **mine, page_token=token)["approvals"]

    decisions = api.call("SearchDecisions", 200)["decisions"]
    assert {it["kind"] for it in decisions} == set(SCHEMAS["Decision"]["properties"]["kind"]["enum"])
    token = api.call("SearchDecisions", 200, page_size=1)["next_page_token"]
    assert api.call("SearchDecisions", 200, page_token=token)["decisions"] == decisions[1:]
    search: Json = {"start_time": "2000-01-01T00:00:00Z", "end_time": "2100-01-01T00:00:00Z", "agent": "support"}
    search |= {"user": "customer-1", "tool": "ops/deploy", "reviewer": "owner", "verdict": "allow_changed"}
    assert [it["result"] for it in api.call("SearchDecisions", 200, **search)["decisions"]] == ["not_run"]
    assert [it["tool"] for it in api.call("SearchDecisions", 200, rule_id="keys")["decisions"]] == ["shell"]


def with_agent(body: Json, agent: str) -> Json:
    return {"call": with_agent(body["call"], agent)} if "call" in body else {**body, "agent": agent}


def wrong_requests(api: Client) -> None:
    for name, body in SMALLEST.items():
        api.call(name, 400, {**body, "unknown": 1}, is_wrong=True)
        api.call(name, 401, with_agent(body, "guarded"))
        api.call(name, 415, body, headers={"Content-Type": "text/plain"})
        for headers in ({"Origin": "https://example.com"}, {"Host": "example.com"}):
            assert api.call(name, 403, body, headers=headers)["code"] == "permission_denied"
        # The smallest request has only what the document requires. A missing id is one that is not found.
        for key in body:
            status = 404 if key.endswith("_id") else 400
            api.call(name, status, {other: body[other] for other in body.keys() - {key}}, is_wrong=True)
    api.call("GetOpenApi", 403, headers={"Origin": "https://example.com"})

    for name, request in REVIEWS.items():
        api.call(name, 401, **request, headers=bearer("unknown"))
        if "id" in request:
            api.call(name, 404, **request)
            api.call(name, 400, **{**request, "id": "%FF"})
        else:
            api.call(name, 400, unknown=1, is_wrong=True)
    api.call("ResolveApproval", 400, {}, id="unknown", is_wrong=True)
    api.call("ResolveApproval", 400, {"approve": True, "unknown": 1}, id="unknown", is_wrong=True)


def full_disk(api: Client) -> None:
    outcome = {"decision_id": check(api, 200, "allow", {"tool": "look"})["decision_id"], "result": "failed"}
    ask(api, {"tool": "deploy", "arguments": {"to": "clear"}})
    assert api.daemon.pid
    resource.prlimit(api.daemon.pid, resource.RLIMIT_FSIZE, (0, 0))
    api.call("ReportOutcome", 503, outcome)
    for name in ("CheckToolCall", "CheckPlan", "AskHuman", "CheckContent", "ClearApprovals"):
        api.call(name, 503, SMALLEST[name])


def limits(binary: Path, folder: Path) -> set[str]:
    met: set[str] = set()
    for status, option in ((413, "--max-request-size"), (429, "--max-buffered-size")):
        with start(binary, folder, option, "1KiB") as api:
            for name, body in SMALLEST.items():
                api.call(name, status, with_agent(body, "a" * 20_000))
            met |= api.met
    return met


def provided_tokens(binary: Path, folder: Path) -> set[str]:
    met: set[str] = set()
    folder.mkdir()
    with provide(folder) as provider:
        policy = f'oidc = {{ issuer = "{provider.issuer}", client_id = "{AUDIENCE}", groups.finance = "treasury" }}'
        for status in (403, 503):
            provider.is_down = status == 503
            with start(binary, folder, policy=policy) as api:
                for name, request in REVIEWS.items():
                    api.call(name, status, **request, headers=bearer(provider.token("someone@example.com")))
                met |= api.met
    return met
