"""grpcurl finds the services by reflection, with no proto file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from daemon import Daemon, run, serve

CHECK = "askfirst.v1.GateService/CheckToolCall"


@pytest.fixture
def daemon(binary: Path, folder: Path) -> Iterator[Daemon]:
    with serve(binary, folder) as daemon:
        yield daemon


@pytest.fixture(params=["tcp", "unix"])
def address(request: pytest.FixtureRequest, daemon: Daemon) -> str:
    return daemon.address if request.param == "tcp" else daemon.socket_address


def grpcurl(*arguments: str) -> str:
    result = run("grpcurl", "-plaintext", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def call(address: str, method: str, request: dict[str, Any], *options: str) -> dict[str, Any]:
    response: dict[str, Any] = json.loads(grpcurl(*options, "-d", json.dumps(request), address, method))
    return response


def test_agents_see_the_gate_and_no_way_to_approve(address: str) -> None:
    services = grpcurl(address, "list").split()
    assert [name for name in services if name.startswith("askfirst.")] == ["askfirst.v1.GateService"]


def test_health_is_serving(address: str) -> None:
    assert call(address, "grpc.health.v1.Health/Check", {}) == {"status": "SERVING"}


def test_a_call_is_asked_about_approved_and_collected(address: str, daemon: Daemon) -> None:
    request = {"tool": "write_file", "arguments_json": '{"path": "notes.txt"}', "wait": "0s"}
    pending = call(address, CHECK, request)
    assert pending["verdict"] == "VERDICT_PENDING"

    vote = {"id": pending["approvalId"], "approve": True}
    token = f"authorization: Bearer {daemon.owner_token}"
    call(daemon.review_address, "askfirst.v1.ReviewService/ResolveApproval", vote, "-H", token)

    assert call(address, CHECK, request)["verdict"] == "VERDICT_ALLOW"


def test_reviewers_see_the_review_and_admin_services(daemon: Daemon) -> None:
    services = sorted(name for name in grpcurl(daemon.review_address, "list").split() if name.startswith("askfirst."))
    assert services == ["askfirst.v1.AdminService", "askfirst.v1.ReviewService"]


def test_a_freeze_denies_until_it_is_thawed(daemon: Daemon) -> None:
    token = ("-H", f"authorization: Bearer {daemon.owner_token}")
    scope = {"scope": {"everything": True}}
    request = {"tool": "read_file", "arguments_json": '{"path": "notes.txt"}', "wait": "0s"}

    call(daemon.review_address, "askfirst.v1.AdminService/Freeze", scope, *token)
    frozen = call(daemon.address, CHECK, request)
    assert (frozen["verdict"], frozen["cause"]) == ("VERDICT_DENY", "CAUSE_OPERATOR")

    call(daemon.review_address, "askfirst.v1.AdminService/Thaw", scope, *token)
    assert call(daemon.address, CHECK, request)["verdict"] == "VERDICT_ALLOW"


def test_a_question_gets_one_of_its_choices(daemon: Daemon) -> None:
    ask = "askfirst.v1.GateService/AskHuman"
    fields = [{"name": "region", "choices": [{"label": "eu"}, {"label": "us"}]}]
    question = {"prompt": "Which region?", "fields": fields, "wait": "0s"}
    pending = call(daemon.address, ask, question)

    vote = {"id": pending["approvalId"], "approve": True, "values_json": '{"region": "eu"}'}
    token = f"authorization: Bearer {daemon.owner_token}"
    call(daemon.review_address, "askfirst.v1.ReviewService/ResolveApproval", vote, "-H", token)

    answered = call(daemon.address, ask, question)
    assert (answered["verdict"], json.loads(answered["answersJson"])) == ("VERDICT_HANDLED", {"region": "eu"})
