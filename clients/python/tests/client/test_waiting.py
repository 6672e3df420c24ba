import asyncio
import contextvars
import signal
import time

import pytest
from askfirst import GateError, Verdict, _waiting


def test_a_daemon_that_is_down_runs_nothing(daemon, gate, style, monkeypatch):
    monkeypatch.setattr(_waiting, "CONNECT_SECONDS", 0.3)
    daemon.stop()
    ran = []
    with pytest.raises(GateError, match="askfirst serve"):
        style.tool(gate.guard(name="read", timeout=None), lambda: ran.append(1))()
    assert not ran


@pytest.mark.parametrize("how", ["kill", "terminate"])
def test_a_wait_goes_on_through_a_restart(daemon, gate, style, background, monkeypatch, how):
    ran = []
    waiting = background(style.tool(gate.guard(name="deploy"), lambda: ran.append(1)))
    asked = daemon.asked()
    time.sleep(0.2)
    with monkeypatch.context() as patch:
        # The outage outlasts what a first attempt would put up with.
        patch.setattr(_waiting, "CONNECT_SECONDS", 0)
        getattr(daemon.process, how)()
        daemon.process.wait(30)
        daemon.stop()
        time.sleep(0.3)
        daemon.start()
    assert not ran
    assert daemon.answer().id == asked.id
    waiting.result()
    assert ran == [1]


def test_a_daemon_that_stays_down_ends_the_wait(daemon, gate, background, monkeypatch):
    monkeypatch.setattr(_waiting, "RESTART_SECONDS", 0.5)
    waiting = background(gate.check, "deploy", timeout=None)
    daemon.asked()
    daemon.stop()
    with pytest.raises(GateError, match="UNAVAILABLE"):
        waiting.result(30)


def test_a_wait_outlasts_one_rpc(daemon, gate, background, monkeypatch):
    monkeypatch.setattr(_waiting, "HOLD_SECONDS", 0.05)
    waiting = background(gate.check, "deploy")
    daemon.asked()
    time.sleep(0.4)
    daemon.answer()
    assert waiting.result().verdict is Verdict.ALLOW


def test_a_daemon_that_hangs_is_an_error(daemon, gate, style, monkeypatch):
    gate.describe()
    monkeypatch.setattr(_waiting, "OVERRUN_SECONDS", 0.1)
    monkeypatch.setattr(_waiting, "ANSWER_SECONDS", 3600)
    daemon.process.send_signal(signal.SIGSTOP)
    with pytest.raises(GateError, match="DEADLINE_EXCEEDED"):
        style.method(gate, "check")("read", timeout=0.1)


def test_a_sync_call_inside_a_loop_keeps_its_context_and_timeout(daemon, gate):
    variable = contextvars.ContextVar("variable")

    async def main():
        variable.set("kept")
        with gate.session("in-loop"):
            return gate.guard(lambda: variable.get(), name="read")(), gate.check("deploy", timeout=0.2).verdict

    assert asyncio.run(main()) == ("kept", Verdict.PENDING)
    assert daemon.asked().call.session == "in-loop"


def test_many_waits_leave_the_loop_free_and_cancelled_ones_run_nothing(daemon, gate, until):
    ran = []

    @gate.guard
    async def deploy(number):
        ran.append(number)

    async def main():
        tasks = [asyncio.create_task(deploy(number)) for number in range(60)]
        await asyncio.to_thread(until, lambda: len(daemon.pending()) == 60)
        assert (await gate.acheck("read")).verdict is Verdict.ALLOW
        for task in tasks[1:]:
            task.cancel()
        await asyncio.wait(tasks[1:])
        answers = [{"id": approval.id, "approve": True} for approval in daemon.pending()]
        daemon.review("ResolveApprovals", answers=answers)
        await tasks[0]

    asyncio.run(main())
    assert ran == [0]


def test_close_ends_a_wait(daemon, gate, style, background):
    waiting = background(style.method(gate, "check"), "deploy", timeout=None)
    daemon.asked()
    time.sleep(0.1)
    gate.close()
    with pytest.raises(GateError):
        waiting.result(30)


def test_a_gate_works_again_after_an_outage(daemon, gate, style):
    check = style.method(gate, "check")
    daemon.stop()
    with pytest.raises(GateError):
        check("read", timeout=0.2)
    daemon.start()
    assert check("read").verdict is Verdict.ALLOW
