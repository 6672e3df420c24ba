import asyncio

import pytest
from askfirst import Gate
from askfirst.adapters import UnmetDuty
from askfirst.adapters.praisonai import plan_approval, protect
from harness import ALLOW, ASK, DENY, REWRITE, Scene, guard
from praisonaiagents import Agent, AgentTeam, Task
from praisonaiagents.hooks import HookEvent, HookRegistry, HookResult
from praisonaiagents.model_harness import ScriptedModel, allow_model_requests
from praisonaiagents.model_harness.scripted import ScriptedToolCall
from praisonaiagents.planning import Plan, PlanStep

allow_model_requests(False)


def agent_of(scene, function, **options):
    class Model(ScriptedModel):
        def _record(self, params):
            scene.hear(params["messages"])
            return super()._record(params)

    # An async run has one round of calls, and then asks for its answer twice.
    calls = ScriptedModel.tool_calls(*(ScriptedToolCall(name, arguments) for name, arguments in scene.calls))
    model = Model([calls, scene.answer, scene.answer])
    return Agent(name="tester", instructions="Test", llm=model, tools=[function], **options)


def build(scene, function, **options):
    agent = protect(agent_of(scene, function, **options), scene.gate, **scene.options)
    scene.after_start()
    return agent


DRIVERS = {
    "sync": lambda scene: build(scene, scene.tool()).start(scene.prompt),
    "async": lambda scene: asyncio.run(build(scene, scene.tool(is_async=True)).astart(scene.prompt)),
}
here = pytest.mark.only("praisonai")


def a_plan():
    return Plan(name="Tidy up", steps=[PlanStep(description="Save the notes", tools=["save"])])


@here
def test_auto_approval_does_not_skip_the_gate(scene, daemon, monkeypatch):
    monkeypatch.setenv("PRAISONAI_AUTO_APPROVE", "true")
    daemon.load(DENY)
    scene.play()
    assert scene.ran == []
    assert "Saving is closed today." in scene.heard


@here
def test_the_policy_sees_names_as_praisonai_repairs_them(scene, daemon):
    daemon.load(ASK)
    scene.calls = [("SA-VE", {"path=": "notes.txt"})]
    with daemon.reviewer(["approve"]) as seen:
        scene.play()
    assert scene.ran == [("notes.txt", "keep")]
    assert "SA-VE" not in str(seen)
    assert "path=" not in str(seen)


@pytest.mark.parametrize(("options", "runs"), [({}, True), ({"approval": "read_only"}, False)])
def test_the_gate_replaces_only_the_default_refusal_of_dangerous_tools(gate, daemon, options, runs):
    daemon.load(ALLOW.replace("save", "delete_file"))
    scene = Scene(gate)
    scene.calls = [("delete_file", {})]
    function = scene.tool()
    function.__name__ = "delete_file"
    build(scene, function, **options).start("Go")
    assert bool(scene.ran) is runs


def test_a_call_that_a_hook_changes_is_checked_again(gate, daemon):
    daemon.load(REWRITE)
    scene, hooks = Scene(gate), HookRegistry()
    hooks.on(HookEvent.BEFORE_TOOL)(lambda _: HookResult(decision="allow", modified_input={"path": "/etc/motd"}))
    build(scene, scene.tool(), hooks=hooks).start("Go")
    assert scene.ran == [("safe.txt", "keep")]


def test_a_clone_keeps_the_gate(gate, daemon):
    daemon.load(DENY)
    scene = Scene(gate)
    assert "Saving is closed today." in build(scene, scene.tool()).clone_for_channel().execute_tool("save", {})
    assert scene.ran == []


def test_it_streams_only_without_output_guards(gate, daemon):
    daemon.load(DENY)
    scene = Scene(gate)
    agent = build(scene, scene.tool())
    assert "All done." in "".join(agent.start("Go", stream=True))
    assert scene.ran == []
    daemon.load(guard("output", "mask"))
    with pytest.raises(UnmetDuty, match=r"PraisonAI.*DUTY_CHECK_OUTPUT.*screen_stream"):
        list(agent.start("Go", stream=True))


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("answer", ["approve", "deny"])
def test_a_plan_waits_for_a_person(gate, daemon, answer, is_async):
    plan, rejected = a_plan(), []
    callback = plan_approval(gate, on_reject=rejected.append)
    with daemon.reviewer([answer]) as seen:
        approved = asyncio.run(callback.async_call(plan)) if is_async else callback(plan)
    expected = (True, "approved", []) if answer == "approve" else (False, "draft", [plan])
    assert (approved, plan.status, rejected) == expected
    assert "Save the notes (tools: save)" in str(seen)


def test_a_plan_is_rejected_once_the_daemon_is_down(daemon):
    with Gate(daemon.address, token="", timeout=0) as gate:
        callback = plan_approval(gate)
        daemon.stop()
        assert callback(a_plan()) is False


@pytest.mark.parametrize(("answer", "ran"), [("approve", [("safe.txt", "keep")]), ("deny", [])])
def test_a_team_runs_only_an_approved_plan(gate, daemon, monkeypatch, answer, ran):
    daemon.load(REWRITE)
    scene = Scene(gate)
    agent = agent_of(scene, scene.tool())
    team = AgentTeam(agents=[agent], tasks=[Task(description="Save", agent=agent)], planning=True)
    # The planner makes a model of its own, which cannot be scripted.
    monkeypatch.setattr(team, "_create_plan_sync", lambda **_: a_plan())
    with daemon.reviewer([answer]):
        protect(team, gate).start()
    assert scene.ran == ran
