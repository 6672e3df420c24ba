import asyncio

import pytest
from askfirst import GateError
from askfirst.adapters.langchain import middleware
from harness import ALLOW, EMAIL, Scene, guard
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command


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
