import asyncio
import hashlib
import os
import pickle
import subprocess
import sys
from pathlib import Path

import askfirst
import pytest
from askfirst import Denied, Duty, Field, Gate, GateError, PlanStep, Stage, Verdict
from askfirst.v1 import gate_pb2 as pb


def test_the_package_is_the_installed_wheel_and_is_typed():
    assert "site-packages" in askfirst.__file__
    assert Path(askfirst.__file__).with_name("py.typed").exists()


def test_verdicts(gate, style):
    check = style.method(gate, "check")
    allowed = check("read", {"id": 2**70 + 1})
    assert (allowed.verdict, allowed.arguments, allowed.risk) == (Verdict.ALLOW, {"id": 2**70 + 1}, "low")
    assert allowed.policy_version == gate.describe().policy_version

    changed = check("save", {"path": "/etc/a", "id": 2**70 + 1})
    assert (changed.verdict, changed.arguments) == (Verdict.ALLOW_CHANGED, {"path": "/tmp/safe/etc/a", "id": 2**70 + 1})

    denied = check("wipe", {"all": True})
    assert (denied.verdict, denied.cause, denied.arguments) == (Verdict.DENY, "blocked_tool", {})
    assert "wipe" in denied.reason

    pending = check("deploy", timeout=0)
    assert pending.verdict is Verdict.PENDING
    assert pending.approval_id


def test_no_answer_has_a_truth_value(gate):
    answers = [gate.check("wipe"), gate.check("read"), gate.check_content(Stage.INPUT, "a"), Verdict.DENY]
    answers += [gate.ask("Why?", timeout=0), gate.check_plan("t", [PlanStep(tool="wipe")])]
    for answer in answers:
        with pytest.raises(TypeError, match="neither true nor false"):
            bool(answer)


def test_the_request_carries_every_field(daemon):
    gate = Gate(daemon.address, agent="a", user="u", context={"k": "v"}, cwd="/w/x", workspace="/w", home="/h")
    options = {"server": "s", "call_id": "c", "note": "n", "min_risk": "critical", "require_approval": True}
    gate.check("read", {"x": 1}, session="run", timeout=0, **options)
    call = daemon.asked().call
    assert (call.agent, call.user, call.session, dict(call.context)) == ("a", "u", "run", {"k": "v"})
    assert (call.cwd, call.workspace, call.home) == ("/w/x", "/w", "/h")
    assert (call.server, call.call_id, call.note, call.require_approval) == ("s", "c", "n", True)
    assert call.min_risk == pb.RISK_CRITICAL


def test_cwd_follows_the_process_and_the_workspace_stays(daemon, gate, tmp_path, monkeypatch):
    start = os.getcwd()
    monkeypatch.chdir(tmp_path)
    gate.check("deploy", timeout=0)
    call = daemon.asked().call
    assert (call.cwd, call.workspace) == (os.getcwd(), start)


def test_address_and_token_come_from_the_environment_and_proxies_are_ignored(daemon, monkeypatch):
    digest = hashlib.sha256(b"agent-token").hexdigest()
    daemon.restart(f'allowed_tools = ["read"]\n[agents.bot]\ntoken_sha256 = "{digest}"')
    monkeypatch.setenv("ASKFIRST_ADDR", daemon.tcp_address)
    with pytest.raises(GateError, match="Check the token") as error:
        Gate(agent="bot").check("read")
    assert error.value.code == "UNAUTHENTICATED"

    environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    # The daemon is no proxy, so a client that took it for one would fail.
    environment |= {"ASKFIRST_AGENT_TOKEN": "agent-token", "grpc_proxy": f"http://{daemon.tcp_address}"}
    program = "import askfirst; print(askfirst.Gate(agent='bot').check('read').verdict)"
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "Verdict.ALLOW\n"


@pytest.mark.parametrize("settings", [{"address": "http://x:1"}, {"address": ""}, {"timeout": -1}, {"token": "a\n"}])
def test_bad_settings_are_refused(daemon, settings):
    with pytest.raises(ValueError, match=r"address|timeout|token"):
        Gate(**{"address": daemon.address} | settings)


def test_bad_requests_raise(gate):
    with pytest.raises(ValueError, match="low, medium, high, critical"):
        gate.check("read", min_risk="hihg")
    with pytest.raises(GateError, match="INVALID_ARGUMENT"):
        gate.check("")
    with pytest.raises(GateError, match="OUT_OF_RANGE"):
        gate.check("read", {"text": "a" * (13 << 20)})
    with pytest.raises(GateError, match="mapping"):
        gate.check("read", [])
    with pytest.raises(GateError, match="Unicode"):
        gate.check_content(Stage.INPUT, "\ud800")


def test_labels_belong_to_the_session_of_each_task(gate):
    async def run(name, browse):
        with gate.session(name):
            await gate.acheck("browse" if browse else "read")
            await asyncio.sleep(0.05)
            return gate.check("mail").verdict

    async def both():
        return await asyncio.gather(run("a", True), run("b", False))

    assert asyncio.run(both()) == [Verdict.DENY, Verdict.ALLOW]
    assert gate.check("mail").verdict is Verdict.ALLOW
    assert gate.check("mail", session="a").verdict is Verdict.DENY


def test_the_default_session_is_this_process(daemon, gate):
    gate.check("browse")
    assert Gate(daemon.address, agent="tester").check("mail").verdict is Verdict.DENY
    program = f"import askfirst; print(askfirst.Gate({daemon.address!r}, agent='tester').check('mail').verdict)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "Verdict.ALLOW\n"


def test_describe(gate, style):
    description = style.method(gate, "describe")(["read", "wipe"])
    assert description.duties == frozenset(Duty)
    assert {name: tool.effect for name, tool in description.tools.items()} == {"read": "allow", "wipe": "deny"}


def test_an_approved_plan_lets_its_steps_through_once(daemon, gate, style, background):
    steps = [PlanStep("Ship", "deploy", {"env": "prod"}, open_arguments=["build"]), PlanStep("Tell the team")]
    waiting = background(style.method(gate, "check_plan"), "Release", steps)
    daemon.answer()
    plan = waiting.result()
    assert (plan.verdict, plan.steps[0].effect) == (Verdict.ALLOW, "ask")
    assert gate.check("deploy", {"env": "prod", "build": 7}, timeout=0).cause == "plan"
    assert gate.check("deploy", {"env": "prod", "build": 7}, timeout=0).verdict is Verdict.PENDING


def test_ask(daemon, gate, style, background):
    fields = [Field("region", choices={"eu": "Near", "us": "Far"}), Field("count", "integer", optional=True)]
    waiting = background(style.method(gate, "ask"), "Where?", fields)
    asked = daemon.answer(values_json='{"region": "eu", "count": 2}')
    assert asked.fields[0].choices[1].description == "Far"
    assert (waiting.result().verdict, waiting.result().values) == (Verdict.HANDLED, {"region": "eu", "count": 2})


def test_clear_approvals(daemon, gate, style):
    first = gate.check("deploy", {"n": 1}, timeout=0)
    gate.check("deploy", {"n": 2}, timeout=0)
    assert style.method(gate, "clear_approvals")(first.approval_id).approvals_cancelled == 1
    assert len(daemon.pending()) == 1
    assert style.method(gate, "clear_approvals")().approvals_cancelled == 1
    assert not daemon.pending()


def test_errors_cross_process_boundaries(gate):
    denied = pickle.loads(pickle.dumps(Denied("no", gate.check("wipe"))))
    assert (str(denied), denied.decision.verdict) == ("no", Verdict.DENY)
    assert pickle.loads(pickle.dumps(GateError("down", "UNAVAILABLE"))).code == "UNAVAILABLE"


@pytest.mark.parametrize(
    ("answer", "duties"),
    [
        ({"verdict": 0}, []),
        ({"verdict": 99}, []),
        ({"verdict": pb.VERDICT_ALLOW_CHANGED}, []),
        ({"verdict": pb.VERDICT_ALLOW_CHANGED, "arguments_json": "[]"}, []),
        ({"verdict": pb.VERDICT_HANDLED}, []),
        ({"verdict": pb.VERDICT_ALLOW}, [99]),
        ({"verdict": pb.VERDICT_ALLOW}, [0]),
    ],
)
def test_an_answer_that_is_not_understood_runs_nothing(stand_in, answer, duties):
    gate, _ = stand_in(
        CheckToolCall=pb.CheckToolCallResponse(**answer), DescribePolicy=pb.DescribePolicyResponse(duties=duties)
    )
    ran = []
    with pytest.raises(GateError, match=r"does not know|JSON"):
        gate.guard(lambda: ran.append(1), name="read")()
    assert not ran


def test_a_verdict_that_makes_no_sense_for_content_shows_nothing(stand_in):
    gate, _ = stand_in(CheckContent=pb.CheckContentResponse(verdict=pb.VERDICT_PENDING))
    with pytest.raises(GateError, match="does not know"):
        gate.check_content(Stage.OUTPUT, "text")
