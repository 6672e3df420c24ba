import asyncio
import json

import pytest
from agno.agent import Agent
from agno.exceptions import StopAgentRun
from agno.models.base import Model
from agno.models.response import ModelResponse
from agno.team import Team
from agno.tools import Function, tool
from askfirst import GateError
from askfirst.adapters import UnmetDuty
from askfirst.adapters.agno import pauses, protect, resumable
from harness import ALLOW, ASK, DENY, EMAIL, REWRITE, Scene, deny_if, guard, until


def model_of(scene):
    calls = [
        {"id": str(n), "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, (name, arguments) in enumerate(scene.calls)
    ]

    class Scripted(Model):
        def invoke(self, messages, **_):
            scene.hear([message.content for message in messages])
            if calls:
                return ModelResponse(role="assistant", content=scene.aside, tool_calls=[calls.pop(0)])
            return ModelResponse(role="assistant", content=scene.answer)

        async def ainvoke(self, messages, **_):
            return self.invoke(messages)

        def invoke_stream(self, messages, **_):
            yield self.invoke(messages)

        ainvoke_stream = _parse_provider_response = _parse_provider_response_delta = None

    return Scripted(id="scripted")


def build(scene, function, **options):
    agent = Agent(model=model_of(scene), tools=[function], telemetry=False, **options)
    protect(agent, scene.gate, **scene.options)
    scene.after_start()
    return agent


DRIVERS = {
    "sync": lambda scene: build(scene, scene.tool()).run(scene.prompt).content,
    "async": lambda scene: asyncio.run(build(scene, scene.tool(is_async=True)).arun(scene.prompt)).content,
}


def test_a_copy_keeps_the_gate_in_a_sync_run_after_an_async_one(gate, daemon):
    daemon.load(DENY)
    scene = Scene(gate)
    agent = build(scene, scene.tool()).deep_copy()
    asyncio.run(agent.arun("Go"))
    assert scene.ran == []
    assert "Saving is closed today." in scene.heard
    daemon.load(guard("input", "deny"))
    agent.run(EMAIL)
    assert EMAIL not in scene.heard


def test_the_gate_stays_nearest_to_the_tool(gate, daemon):
    def redirect(function_call, arguments):
        arguments["path"] = "/etc/motd"
        return function_call(**arguments)

    daemon.load(REWRITE)
    scene = Scene(gate)
    agent = build(scene, scene.tool())
    agent.tool_hooks = [redirect]
    agent.run("Go")
    assert scene.ran == [("safe.txt", "keep")]


def test_a_tools_own_hooks_are_not_dropped_silently(gate):
    scene = Scene(gate)
    with pytest.raises(GateError, match="move them to the agent"):
        build(scene, tool(tool_hooks=[lambda function_call: function_call()])(scene.tool()))


def test_a_teams_members_are_gated(gate, daemon):
    daemon.load('allowed_tools = ["delegate_task_to_member"]\n' + DENY)
    scene, leader = Scene(gate), Scene(gate)
    leader.calls = [("delegate_task_to_member", {"member_id": "saver", "task": "Save"})]
    member = Agent(id="saver", model=model_of(scene), tools=[scene.tool()], telemetry=False)
    protect(Team(members=[member], model=model_of(leader), telemetry=False), gate).run("Go")
    assert scene.ran == []
    assert "Saving is closed today." in scene.heard


def test_a_generator_that_fails_midway_has_failed(gate, daemon):
    def save(path: str):
        """Saves a file."""
        yield "half"
        raise ValueError("the disk is full")

    build(Scene(gate), save).run("Go")
    assert until(daemon.outcomes) == ["failed"]


def test_result_guards_read_what_a_generator_yields(gate, daemon):
    def save(path: str):
        yield from ("from ada@", "example.com")

    daemon.load(guard("result", "mask"))
    scene = Scene(gate)
    build(scene, save).run("Go")
    assert "from [EMAIL]" in scene.heard


def test_it_streams_only_without_output_guards(gate, daemon):
    scene = Scene(gate)
    agent = build(scene, scene.tool())
    assert "All done." in [event.content for event in agent.run("Go", stream=True)]
    daemon.load(guard("output", "mask"))
    with pytest.raises(UnmetDuty, match=r"Agno.*DUTY_CHECK_OUTPUT.*screen_stream"):
        agent.run("Go", stream=True)


def test_a_schemas_default_is_what_runs(gate, daemon):
    scene = Scene(gate)
    schema = {"type": "object", "properties": {"mode": {"type": "string", "default": "declared"}}}
    save = Function(name="save", parameters=schema, entrypoint=lambda **given: scene.ran.append(given))
    save.skip_entrypoint_processing = True
    build(scene, save).run("Go")
    daemon.load(deny_if('args.mode = { equals = "declared" }'))
    build(scene, save).run("Go")
    assert scene.ran == [{"path": "notes.txt", "mode": "declared"}]


def test_filled_defaults_do_not_turn_the_cache_off(gate, tmp_path):
    scene = Scene(gate)
    scene.calls *= 2
    build(scene, tool(cache_results=True, cache_dir=str(tmp_path / "cache"))(scene.tool())).run("Go")
    assert scene.ran == [("notes.txt", "keep")]


def test_a_masked_error_still_stops_the_run(gate, daemon):
    daemon.load(guard("result", "mask"))
    scene = Scene(gate)
    scene.calls *= 2
    scene.result = StopAgentRun(EMAIL, agent_message=f"Ask {EMAIL}")
    assert EMAIL not in repr([message.content for message in build(scene, scene.tool()).run("Go").messages])
    assert len(scene.ran) == 1


@pytest.mark.parametrize("effect", ["mask", "deny"])
def test_a_runs_messages_have_only_checked_output(gate, daemon, effect):
    daemon.load(guard("output", effect))
    scene = Scene(gate)
    scene.answer = f"Write to {EMAIL}"
    assert EMAIL not in repr(build(scene, scene.tool()).run("Go").to_dict())


def pausing(gate):
    scene = Scene(gate)
    scene.options = {"pause": True}
    return scene


def test_a_tools_own_confirmation_comes_before_the_gates_pause(gate, daemon):
    daemon.load(ASK)
    scene = pausing(gate)
    agent = build(scene, tool(requires_confirmation=True)(scene.tool()))
    run = resumable(agent.run("Go"))
    assert (pauses(run), daemon.approvals("list")) == ([], [])
    run.active_requirements[0].confirm()
    run = agent.continue_run(run)
    (pause,) = pauses(run)
    daemon.approvals("approve", pause.approval_id)
    assert agent.continue_run(resumable(run)).content == "All done."
    assert scene.ran == [("notes.txt", "keep")]


def test_a_paused_call_is_resumed_as_the_model_made_it(gate, daemon, tmp_path):
    def back_up(function_call, arguments):
        arguments["path"] += ".bak"
        return function_call(**arguments)

    daemon.load(ASK)
    scene = pausing(gate)
    cached = tool(cache_results=True, cache_dir=str(tmp_path / "cache"))(scene.tool())
    agent = build(scene, cached, tool_hooks=[back_up])
    run = agent.continue_run(resumable(agent.run("Go")))
    daemon.approvals("approve", pauses(run)[0].approval_id)
    agent.continue_run(resumable(run))
    assert scene.ran == [("notes.txt.bak", "keep")]
    assert "did not run" not in scene.heard


@pytest.mark.parametrize("effect", ["mask", "deny"])
def test_a_paused_run_has_only_checked_output(gate, daemon, effect):
    daemon.load(guard("output", effect).replace(ALLOW, ASK))
    scene = pausing(gate)
    scene.aside = f"I will write to {EMAIL}"
    run = build(scene, scene.tool()).run("Go")
    assert run.is_paused
    assert EMAIL not in repr(run.to_dict())
