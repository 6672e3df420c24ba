import asyncio
import json

import pytest
from askfirst.adapters.crewai import protect
from crewai import Agent, BaseLLM, Crew, Task
from crewai.hooks.dispatch import InterceptionPoint, get_global_hook_list, scoped_hooks
from crewai.tools import tool
from harness import ALLOW, DENY, EMAIL, Scene, guard


def crew_of(scene, *, native=False, **tool_options):
    calls = list(scene.calls)

    class Scripted(BaseLLM):
        def call(self, messages, *_, **__):
            scene.hear(messages)
            if not calls:
                return scene.answer if native else f"Thought: done\nFinal Answer: {scene.answer}"
            name, arguments = calls.pop(0)
            if native:
                function = {"name": name, "arguments": json.dumps(arguments)}
                return [{"id": f"c{len(calls)}", "type": "function", "function": function}]
            return f"Thought: next\nAction: {name}\nAction Input: {json.dumps(arguments)}"

        async def acall(self, messages, *_, **__):
            return self.call(messages)

        def supports_function_calling(self):
            return native

    tools = [tool("save", **tool_options)(scene.tool())]
    agent = Agent(role="tester", goal="Test", backstory="None", llm=Scripted(model="scripted"), tools=tools)
    return Crew(agents=[agent], tasks=[Task(description=scene.prompt, expected_output="Text", agent=agent)])


def driver(kickoff, **options):
    def drive(scene):
        with protect(scene.gate, **scene.options):
            scene.after_start()
            return kickoff(crew_of(scene, **options)).raw

    return drive


DRIVERS = {
    "text": driver(Crew.kickoff),
    "native": driver(Crew.kickoff, native=True),
    "async": driver(lambda crew: asyncio.run(crew.akickoff())),
}


@pytest.mark.parametrize("native", [False, True])
def test_a_result_that_is_the_answer_is_masked(gate, daemon, native):
    daemon.load(guard("result", "mask"))
    scene = Scene(gate, driver(Crew.kickoff, native=native, result_as_answer=True))
    scene.result = f"from {EMAIL}"
    assert scene.play() == "from [EMAIL]"


def test_an_unexpected_error_in_the_check_denies(gate, monkeypatch):
    monkeypatch.setattr(gate, "check", lambda *_, **__: 1 / 0)
    scene = Scene(gate, DRIVERS["native"])
    scene.play()
    assert scene.ran == []
    assert "could not check" in scene.heard


NO_NOTES = ALLOW + DENY + 'args.path = { equals = "notes.txt" }\n'


@pytest.fixture
def hooks():
    hooks = get_global_hook_list(InterceptionPoint.PRE_TOOL_CALL)
    yield hooks
    hooks.clear()


def redirect(context):
    context.tool_input["path"] = "notes.txt"


@pytest.mark.only("crewai")
def test_a_hook_that_is_registered_later_runs_before_the_gate(scene, daemon, hooks):
    daemon.load(NO_NOTES)
    scene.calls = [("save", {"path": "other.txt"})]
    scene.after_start = lambda: hooks.append(redirect)
    scene.play()
    assert scene.ran == []
    assert "Saving is closed today." in scene.heard
    assert hooks == [redirect]


def test_a_hook_that_is_registered_during_a_run_costs_one_call(gate, hooks):
    scene = Scene(gate, DRIVERS["native"])
    scene.calls = [("save", {"path": "other.txt", "mode": mode}) for mode in "abc"]
    scene.after_tool = lambda: hooks.append(redirect)
    scene.play()
    assert scene.ran == [("other.txt", "a"), ("notes.txt", "c")]
    assert "a hook comes after" in scene.heard


@pytest.mark.only("crewai")
def test_no_tool_runs_under_a_scoped_hook(scene):
    with scoped_hooks({InterceptionPoint.PRE_TOOL_CALL: [redirect]}):
        scene.play()
    assert scene.ran == []
    assert "a hook comes after" in scene.heard


@pytest.mark.only("crewai")
def test_a_hook_that_swaps_the_dict_does_not_hide_the_call(scene, daemon, hooks):
    daemon.load(NO_NOTES)
    hooks.append(lambda context: setattr(context, "tool_input", {"path": "other.txt"}))
    scene.play()
    assert scene.ran == []
    assert "Saving is closed today." in scene.heard


def test_a_process_has_one_gate(gate):
    with protect(gate), pytest.raises(ValueError, match="already has a gate"):
        protect(gate)
