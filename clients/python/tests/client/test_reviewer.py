import asyncio
import hashlib
import json
import threading

import pytest
from askfirst import Approve, Field, GateError, PlanStep, Refuse, Remember, Reviewer, Verdict


@pytest.fixture(params=["run-sync", "run-async", "arun-sync", "arun-async"])
def review(request, reviewer, background):
    loops = []

    def start(callback):
        async def async_callback(approval):
            return callback(approval)

        chosen = async_callback if request.param.endswith("-async") else callback
        is_arun = request.param.startswith("arun")
        loops.append(background(asyncio.run, reviewer.arun(chosen)) if is_arun else background(reviewer.run, chosen))

    yield start
    reviewer.close()
    for loop in loops:
        loop.result(30)


def test_answers(gate, review):
    replies = {
        "yes": True,
        "no": False,
        "refuse": Refuse("Too late"),
        "edit": Approve(values={"amount": 80}),
        "fare": Approve(result=None),
        "seat": Approve(values={"seat": "aisle"}),
        "again": Approve(remember=Remember(max_uses=1)),
    }
    review(lambda approval: replies[approval.tool])
    assert gate.check("yes").verdict is Verdict.ALLOW
    assert gate.check("no").verdict is Verdict.DENY
    assert "Too late" in gate.check("refuse").reason
    assert gate.check("edit", {"amount": 100}).arguments == {"amount": 80}
    assert gate.check("fare").verdict is Verdict.HANDLED
    assert gate.check("seat").arguments == {"seat": "aisle"}
    assert [gate.check("again").cause for _ in range(3)] == ["approved", "grant", "approved"]


def test_a_failing_callback_approves_nothing_and_the_loop_goes_on(daemon, gate, review, caplog):
    replies = {"text": "no", "number": 1, "class": Approve, "none": None, "bad": Approve(result=1), "yes": True}
    review(lambda approval: replies[approval.tool])
    tools = ["raises", "text", "number", "class", "none", "bad"]
    for tool in tools:
        gate.check(tool, timeout=0)
    assert gate.check("yes").verdict is Verdict.ALLOW
    assert [approval.call.tool for approval in daemon.pending()] == tools
    assert caplog.text.count("was left unanswered") == 5


def test_the_callback_sees_what_would_run(gate, reviewer, background):
    seen = []
    background(reviewer.run, lambda approval: seen.append(approval) or False)
    gate.check("save", {"path": "/a"}, require_approval=True, note="Why")
    gate.check_plan("Plan", [PlanStep("Save", "save", {"path": "/b"}), PlanStep("Think")])
    gate.ask("Where?", [Field("region", choices=["eu"])])
    call, plan, question = seen
    assert (call.kind, call.agent, call.arguments, call.note) == ("call", "tester", {"path": "/tmp/safe/a"}, "Why")
    assert (plan.title, plan.steps) == ("Plan", (PlanStep("Save", "save", {"path": "/tmp/safe/b"}), PlanStep("Think")))
    assert (question.prompt, question.fields) == ("Where?", (Field("region", choices={"eu": ""}),))


def test_it_reconnects_and_offers_each_approval_once(daemon, gate, reviewer, background, until):
    seen = []
    background(reviewer.run, lambda approval: seen.append(approval.tool) or approval.tool == "after" or None)
    gate.check("before", timeout=0)
    until(lambda: seen)
    daemon.restart()
    assert gate.check("after").verdict is Verdict.ALLOW
    assert seen == ["before", "after"]


def test_a_yes_counts_only_for_the_revision_that_was_shown(daemon, gate, background, until):
    digest = hashlib.sha256(b"second").hexdigest()
    daemon.restart(f'[approval]\nquorum = 2\n[reviewers.second]\ntoken_sha256 = "{digest}"')
    seen, edited = [], threading.Event()

    def decide(approval):
        seen.append((approval.revision, approval.arguments["amount"]))
        edited.wait(30)
        return True if approval.revision == 0 else Refuse("Too much")

    with Reviewer(daemon.review_address, token="second") as reviewer:
        background(reviewer.run, decide)
        waiting = background(gate.check, "refund", {"amount": 1})
        until(lambda: seen)
        daemon.answer(values_json=json.dumps({"amount": 900}))
        edited.set()
        assert waiting.result().verdict is Verdict.DENY
    assert seen == [(0, 1), (1, 900)]


def test_callbacks_overlap_and_are_cancelled_when_their_approval_ends(gate, reviewer):
    async def main():
        started, cancelled = asyncio.Event(), asyncio.Event()

        async def decide(approval):
            if approval.tool == "quick":
                return True
            try:
                started.set()
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        loop = asyncio.create_task(reviewer.arun(decide, concurrency=2))
        await gate.acheck("slow", timeout=0)
        await started.wait()
        assert (await gate.acheck("quick")).verdict is Verdict.ALLOW
        assert not cancelled.is_set()
        await gate.aclear_approvals()
        await cancelled.wait()
        loop.cancel()

    asyncio.run(asyncio.wait_for(main(), 30))


def test_a_wrong_token_or_address_raises(daemon, monkeypatch):
    monkeypatch.setenv("ASKFIRST_REVIEW_ADDR", daemon.review_address)
    with pytest.raises(ValueError, match="ASKFIRST_REVIEW_TOKEN"):
        Reviewer()
    monkeypatch.setenv("ASKFIRST_REVIEW_TOKEN", "wrong")
    with pytest.raises(GateError, match="UNAUTHENTICATED"):
        Reviewer().run(lambda _: True)
    with pytest.raises(GateError, match="UNIMPLEMENTED"):
        Reviewer(daemon.address).run(lambda _: True)


def test_the_callback_gets_all_of_a_request_that_is_too_large_for_the_stream(gate, reviewer, background):
    text = "x" * 2_200_000
    background(reviewer.run, lambda approval: approval.arguments == {"text": text})
    assert gate.check("write", {"text": text}).verdict is Verdict.ALLOW
