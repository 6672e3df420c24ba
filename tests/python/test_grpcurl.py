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
