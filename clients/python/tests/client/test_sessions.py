"""One gate that serves many users."""

import asyncio
import json
import os
import subprocess
import sys
import threading

import pytest
from askfirst import Gate, GateError, PlanStep, StillPending, Verdict


def callers(daemon):
    return {json.loads(a.call.arguments_json)["order"]: (a.call.user, dict(a.call.context)) for a in daemon.pending()}


def test_a_session_lays_its_user_and_context_over_the_gates(daemon):
    with Gate(daemon.address, user="service", context={"region": "eu", "tier": "free"}, timeout=0) as gate:
        with gate.session("outer", user="customer-1", context={"tier": "gold"}):
            gate.check("refund", {"order": "session"})
            gate.check("refund", {"order": "keywords"}, user="", context={"region": "us"})
            with gate.session("inner", context={"page": "cart"}):
                gate.check("refund", {"order": "nested"})
        gate.check("refund", {"order": "after"})
    assert callers(daemon) == {
        "session": ("customer-1", {"region": "eu", "tier": "gold"}),
        "keywords": ("", {"region": "us", "tier": "gold"}),
        "nested": ("customer-1", {"region": "eu", "tier": "gold", "page": "cart"}),
        "after": ("service", {"region": "eu", "tier": "free"}),
    }


def test_plans_and_questions_have_the_user(daemon, gate, style):
    with gate.session(user="customer-1", context={"tier": "gold"}):
        style.method(gate, "check_plan")("Refund", [PlanStep("Refund it")], timeout=0, context={"page": "cart"})
        style.method(gate, "ask")("Which order?", timeout=0, user="customer-2")
    plan, question = sorted(daemon.pending(), key=lambda approval: approval.HasField("question"))
    assert (plan.plan.user, dict(plan.plan.context)) == ("customer-1", {"tier": "gold", "page": "cart"})
    assert question.question.user == "customer-2"


def test_a_context_that_is_not_text_permits_nothing(gate):
    with gate.session(context={"tier": 1}), pytest.raises(GateError):
        gate.check("read")


def answer_only(daemon, until, user):
    until(lambda: len(daemon.pending()) == 2)
    assert callers(daemon) == {name: (name, {"for": name}) for name in ("first", "second")}
    for approval in daemon.pending():
        daemon.review("ResolveApproval", id=approval.id, approve=approval.call.user == user)


def test_two_threads_serve_two_users_at_once(daemon, gate, background, until):
    ran, both_inside = [], threading.Barrier(2, timeout=30)
    refund = gate.guard(lambda order: ran.append(order), name="refund")

    def serve(user):
        with gate.session("shared", user=user, context={"for": user}):
            both_inside.wait()
            refund(user)

    first, second = background(serve, "first"), background(serve, "second")
    answer_only(daemon, until, "second")
    assert isinstance(first.exception(30), PermissionError)
    assert (second.result(30), ran) == (None, ["second"])


def test_two_tasks_serve_two_users_at_once(daemon, gate, background, until):
    @gate.guard
    async def refund(order):
        return order

    async def serve(user):
        with gate.session("shared", user=user, context={"for": user}):
            # The other task enters its session now.
            await asyncio.sleep(0)
            return await refund(user)

    async def serve_both():
        return await asyncio.gather(serve("first"), serve("second"), return_exceptions=True)

    served = background(asyncio.run, serve_both())
    answer_only(daemon, until, "second")
    first, second = served.result(30)
    assert (isinstance(first, PermissionError), second) == (True, "second")


def test_a_yes_is_only_for_its_user(daemon, gate, style):
    refund = style.tool(gate.guard(name="refund", timeout=0), lambda order: "refunded")
    with gate.session("shared", user="first"), pytest.raises(StillPending) as pending:
        refund("A-1")
    assert daemon.answer().id == pending.value.approval_id
    assert gate.check("refund", {"order": "A-1"}, session="shared", user="second", timeout=0).verdict is Verdict.PENDING
    with gate.session("shared", user="first"):
        assert refund("A-1") == "refunded"


WORKER = """
import sys
from askfirst import Gate

with Gate(timeout=0) as gate, gate.session("ticket-42", user="customer-1"):
    print(gate.check(sys.argv[1], {"path": "notes.txt"}).verdict.value)
"""


@pytest.mark.parametrize(("tool", "verdict"), [("refund", "allow"), ("write", "pending")])
def test_a_worker_in_another_folder_collects_a_yes_unless_the_tool_has_a_path(daemon, tmp_path, tool, verdict):
    def work(folder):
        folder.mkdir()
        environment = os.environ | {"ASKFIRST_ADDR": daemon.address, "HOME": str(folder)}
        command = [sys.executable, "-c", WORKER, tool]
        return subprocess.check_output(command, cwd=folder, env=environment, text=True, timeout=60).strip()

    daemon.restart('[tools]\nrefund = "critical"\nwrite = { risk = "critical", args = { path = "write" } }')
    assert work(tmp_path / "old") == "pending"
    daemon.answer()
    assert work(tmp_path / "new") == verdict
