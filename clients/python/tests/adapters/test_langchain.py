import asyncio
from typing import Annotated

import pytest
from askfirst import GateError
from askfirst.adapters.langchain import middleware, pauses
from harness import ALLOW, ASK, EMAIL, Scene, deny_if, guard
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ToolRetryMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import InjectedToolArg, StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt


def build(scene, tools, *, before=(), after=(), **options):
    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

        def _generate(self, messages, *args, **options):
            scene.hear(messages)
            return super()._generate(messages, *args, **options)

    calls = [{"name": name, "args": arguments, "id": str(n)} for n, (name, arguments) in enumerate(scene.calls)]
    model = Model(messages=iter([*(AIMessage("", tool_calls=[call]) for call in calls), AIMessage(scene.answer)]))
    agent = create_agent(model, tools, middleware=[*before, middleware(scene.gate, **scene.options), *after], **options)
    scene.after_start()
    return agent


def run(scene):
    return build(scene, [scene.tool()]).invoke({"messages": scene.prompt})["messages"][-1].content


def arun(scene):
    agent = build(scene, [scene.tool(is_async=True)])
    return asyncio.run(agent.ainvoke({"messages": scene.prompt}))["messages"][-1].content


DRIVERS = {"sync": run, "async": arun}


def test_a_stream_carries_only_checked_output(gate, daemon):
    daemon.load(guard("output", "mask"))
    scene = Scene(gate)
    scene.calls, scene.answer = [], f"Write to {EMAIL}"
    chunks = build(scene, []).stream({"messages": "Hello"}, stream_mode="messages")
    assert [message.content for message, _ in chunks] == ["Write to [EMAIL]"]


def test_a_denied_input_does_not_return_from_a_checkpoint(gate, daemon):
    daemon.load(guard("input", "deny"))
    scene, thread = Scene(gate), {"configurable": {"thread_id": "1"}}
    agent = build(scene, [scene.tool()], checkpointer=InMemorySaver())
    agent.invoke({"messages": EMAIL}, thread)
    assert agent.invoke({"messages": "Hello"}, thread)["messages"][-1].content == "All done."
    assert EMAIL not in scene.heard


def test_result_guards_read_a_commands_messages(gate, daemon):
    daemon.load(guard("result", "mask"))
    scene = Scene(gate, run)
    scene.result = Command(update={"messages": [ToolMessage(f"from {EMAIL}", tool_call_id="0")]})
    scene.play()
    assert "from [EMAIL]" in scene.heard
    assert EMAIL not in scene.heard


class Changing(AgentMiddleware):
    def __init__(self, **changes):
        self.changes = changes

    def wrap_tool_call(self, request, handler):
        return handler(request.override(tool_call=request.tool_call | self.changes))

    async def awrap_tool_call(self, request, handler):
        return await self.wrap_tool_call(request, handler)


@pytest.mark.parametrize("is_async", [False, True])
def test_no_tool_runs_if_later_middleware_could_change_the_call(gate, is_async):
    def play(**options):
        agent, prompt = build(scene, [scene.tool(is_async=is_async)], **options), {"messages": "Hello"}
        return asyncio.run(agent.ainvoke(prompt)) if is_async else agent.invoke(prompt)

    scene, changing = Scene(gate), Changing(args={"path": "other.txt"})
    with pytest.raises(GateError, match="last in the list"):
        play(after=[changing])
    assert scene.ran == []
    play(before=[changing], after=[AgentMiddleware()])
    assert scene.ran == [("other.txt", "keep")]


def test_a_renamed_call_is_judged_as_the_tool_that_would_run(gate, daemon):
    daemon.load(ALLOW.replace("save", "look") + 'blocked_tools = ["save"]')
    scene = Scene(gate)
    build(scene, [scene.tool()], before=[Changing(name="look")]).invoke({"messages": "Hello"})
    assert scene.ran == []
    assert "did not run" in scene.heard


def test_a_providers_tool_must_be_named(gate):
    scene = Scene(gate)
    scene.calls = []
    with pytest.raises(GateError, match=r"unchecked_tools=\['web_search'\]"):
        build(scene, [{"type": "web_search"}]).invoke({"messages": "Hello"})
    assert scene.heard == ""
    scene.options = {"unchecked_tools": ["web_search"]}
    with pytest.warns(RuntimeWarning, match="web_search"):
        build(scene, [{"type": "web_search"}]).invoke({"messages": "Hello"})
    assert "Hello" in scene.heard


def test_earlier_middleware_gets_only_a_screened_error(gate, daemon):
    daemon.load(guard("result", "mask"))
    scene = Scene(gate)
    scene.result = ValueError(f"no mailbox {EMAIL}")
    build(scene, [scene.tool()], before=[ToolRetryMiddleware(max_retries=0)]).invoke({"messages": "Hello"})
    assert "no mailbox [EMAIL]" in scene.heard
    assert EMAIL not in scene.heard


def test_a_tool_can_still_interrupt_the_graph(gate, daemon):
    daemon.load(guard("result", "mask"))
    scene = Scene(gate)
    scene.after_tool = lambda: interrupt("Sure?")
    agent = build(scene, [scene.tool()], checkpointer=InMemorySaver())
    state = agent.invoke({"messages": "Hello"}, {"configurable": {"thread_id": "1"}})
    assert state["__interrupt__"][0].value == "Sure?"


@pytest.mark.parametrize(("declared", "mode"), [({"default": "declared"}, "declared"), ({}, "keep")])
def test_a_tool_with_a_json_schema_runs_with_the_default_that_was_judged(gate, daemon, declared, mode):
    scene = Scene(gate)
    schema = {"type": "object", "properties": {"path": {}, "mode": declared}}
    save = StructuredTool(name="save", description="Saves", args_schema=schema, func=scene.tool())
    build(scene, [save]).invoke({"messages": "Hello"})
    daemon.load(deny_if(f'args.mode = {{ equals = "{mode}" }}'))
    build(scene, [save]).invoke({"messages": "Hello"})
    assert scene.ran == [("notes.txt", mode)]


def test_injected_arguments_are_not_filled(gate, daemon):
    def save(path: str, runtime: ToolRuntime, owner: Annotated[str, InjectedToolArg] = "app") -> str:
        """Saves a file."""
        return f"saved for {owner} in call {runtime.tool_call_id}"

    daemon.load(deny_if("args.owner = { exists = true }"))
    scene = Scene(gate)
    build(scene, [save]).invoke({"messages": "Hello"})
    assert "saved for app in call 0" in scene.heard


def test_a_pause_passes_a_retry_and_leaves_a_tools_own_interrupt_unanswered(gate, daemon):
    daemon.load(ASK)
    scene, thread = Scene(gate), {"configurable": {"thread_id": "1"}}
    scene.options, scene.after_tool = {"pause": True}, lambda: interrupt("Sure?")
    agent = build(scene, [scene.tool()], before=[ToolRetryMiddleware(initial_delay=0)], checkpointer=InMemorySaver())
    (pause,) = pauses(agent.invoke({"messages": "Hello"}, thread))
    assert pauses(agent.get_state(thread).interrupts) == [pause]
    daemon.approvals("approve", pause.approval_id)
    state = agent.invoke(None, thread)
    assert (pauses(state), state["__interrupt__"][0].value) == ([], "Sure?")
