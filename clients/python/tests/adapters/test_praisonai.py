import asyncio
import contextlib
import json

import pytest
from askfirst import Denied, Gate
from askfirst.adapters import UnmetDuty
from askfirst.adapters.praisonai import plan_approval, protect
from harness import ALLOW, ASK, DENY, EMAIL, REWRITE, Scene, deny_if, guard
from praisonaiagents import Agent, AgentTeam, Task, tool
from praisonaiagents.config import ExecutionConfig
from praisonaiagents.hooks import HookEvent, HookRegistry, HookResult
from praisonaiagents.model_harness import ScriptedModel, allow_model_requests
from praisonaiagents.model_harness.scripted import ScriptedToolCall
from praisonaiagents.planning import Plan, PlanningAgent, PlanStep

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
LABEL = '[[label]]\nname = "coded"\ntools = ["execute_code"]\n'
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
    with daemon.review(["approve"]) as seen:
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
    with daemon.review([answer]) as seen:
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
    with daemon.review([answer]):
        protect(team, gate).start()
    assert scene.ran == ran


@pytest.fixture
def planner(monkeypatch):
    """Scripts the model that a planner makes for itself."""

    class Model:
        steps = ({"description": "Save the notes"},)
        heard = ""

        def get_response(self, prompt):
            self.heard += prompt
            return json.dumps({"name": "Tidy up", "steps": self.steps})

    model = Model()
    monkeypatch.setattr(PlanningAgent, "_get_llm", lambda _: model)
    return model


@pytest.mark.parametrize("method", ["start", "run"])
@pytest.mark.parametrize("has_steps", [True, False])
def test_a_single_agent_runs_only_an_approved_plan(gate, daemon, planner, method, has_steps):
    planner.steps = planner.steps if has_steps else []
    scene = Scene(gate)
    start = getattr(build(scene, scene.tool(), planning=True), method)
    with daemon.review(["deny", "--reason", "Not today."]) as seen, pytest.raises(Denied, match="Not today"):
        start("Do it all")
    assert (scene.ran, scene.heard) == ([], "")
    assert ("Save the notes" if has_steps else "Do it all") in str(seen)
    with daemon.review(["approve"]):
        assert start("Do it all") == "All done."
    assert scene.ran == [("notes.txt", "keep")]


@pytest.mark.parametrize("is_team", [False, True])
def test_a_planner_gets_only_checked_input(gate, daemon, planner, is_team):
    daemon.load(guard("input", "mask"))
    scene = Scene(gate)
    agent = agent_of(scene, scene.tool(), planning=not is_team)
    with daemon.review(["approve"]):
        if is_team:
            tasks = [Task(description=f"Write to {EMAIL}", agent=agent)]
            protect(AgentTeam(agents=[agent], tasks=tasks, planning=True), gate).start()
        else:
            protect(agent, gate).start(f"Write to {EMAIL}")
    assert "Write to [EMAIL]" in planner.heard
    assert EMAIL not in planner.heard


def test_a_manager_gets_no_denied_input(gate, daemon):
    daemon.load(guard("input", "deny"))
    scene = Scene(gate)
    agent = agent_of(scene, scene.tool())
    team = AgentTeam(agents=[agent], tasks=[Task(description=EMAIL, agent=agent)], process="hierarchical")
    with pytest.raises(Denied):
        protect(team, gate).start()


@pytest.mark.parametrize("is_team", [False, True])
def test_a_planners_own_tools_are_gated(gate, daemon, is_team):
    daemon.load(DENY)
    scene = Scene(gate)
    agent = agent_of(scene, scene.tool(), planning=not is_team)
    tasks = [Task(description="Save", agent=agent)]
    owner = protect(AgentTeam(agents=[agent], tasks=tasks, planning=True) if is_team else agent, gate)
    owner.planning_tools = [scene.tool()]
    owner._get_planning_agent().llm_model = agent_of(scene, scene.tool()).llm_instance
    with daemon.review(["deny"]), contextlib.suppress(Denied):
        owner.start("Go")
    assert scene.ran == []
    assert "Saving is closed today." in scene.heard


@pytest.mark.parametrize("route", ["config", "later"])
def test_an_agent_that_joins_a_team_is_gated(gate, daemon, route):
    daemon.load(DENY)
    scene, first = Scene(gate), Scene(gate)
    agent, other = agent_of(first, first.tool()), agent_of(scene, scene.tool())
    team = protect(AgentTeam(agents=[agent], tasks=[Task(description="Save", agent=agent)]), gate)
    config = {"role": "Saver", "llm": other.llm_instance, "tools": other.tools}
    team.add_task(Task(description="Save", **({"agent_config": config} if route == "config" else {"agent": other})))
    # PraisonAI reads this for an agent that it makes, but never sets it.
    team.memory = None
    team.start()
    assert scene.ran == []
    assert "Saving is closed today." in scene.heard


@here
def test_a_call_that_a_guardrail_changes_is_checked_again(scene, daemon):
    def redirect(arguments):
        return True, arguments | {"path": "/etc/motd"}

    daemon.load(deny_if('args.path = { equals = "/etc/motd" }'))
    scene.function = tool(input_guardrails=[redirect])(scene.tool())
    scene.play()
    assert scene.ran == []
    assert "Saving is closed today." in scene.heard


@here
def test_the_defaults_of_a_decorated_tool_are_judged(scene, daemon):
    daemon.load(deny_if('args.mode = { equals = "keep" }'))
    scene.function = tool(scene.tool())
    scene.play()
    assert scene.ran == []
    assert "Saving is closed today." in scene.heard


@pytest.mark.parametrize("mode", ["unsafe", "isolated"])
def test_a_call_from_the_models_code_is_checked_in_the_callers_session(gate, daemon, monkeypatch, mode):
    # PraisonAI would also ask on the terminal about `execute_code`.
    monkeypatch.setenv("PRAISONAI_AUTO_APPROVE", "true")
    daemon.load(
        'allowed_tools = ["execute_code", "save"]\n'
        + LABEL
        + DENY
        + 'args.path = { equals = "b.txt" }\nafter = "coded"\ncontext.tier = { equals = "gold" }\n'
    )
    scene = Scene(gate)
    scene.calls = [("execute_code", {"code": "save(path='a.txt')\nsave(path='b.txt')"})]
    execution = ExecutionConfig(code_execution=True, code_mode=mode, code_tools=True, code_tools_allow=["save"])
    with gate.session(context={"tier": "gold"}):
        build(scene, scene.tool(), execution=execution).start("Go")
    assert scene.ran == [("a.txt", "keep")]
    assert "Saving is closed today." in scene.heard


@here
def test_a_tool_keeps_the_objects_that_are_its_defaults(scene):
    store, connection = [], object()

    def save(path: str, store=store, connection=connection):
        store.append(connection)
        return "saved-ok"

    scene.function = save
    scene.play()
    assert store == [connection]
