import asyncio
import time
import traceback

import pytest
from agents import (
    Agent,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    Runner,
    ToolExecutionConfig,
    WebSearchTool,
    function_tool,
    handoff,
)
from agents.mcp import MCPServer
from agents.testing import ScriptedModel, assistant_message, function_call
from askfirst import Denied, GateError, Stage
from askfirst.adapters import UnmetDuty
from askfirst.adapters._content import screen_content
from askfirst.adapters.openai_agents import pauses, protect, resumable
from harness import ALLOW, ASK, DENY, EMAIL, Scene, guard
from mcp.types import CallToolResult, TextContent, Tool
from pydantic import BaseModel


def model_of(scene):
    class Model(ScriptedModel):
        def _record_call(self, *args, **options):
            call = super()._record_call(*args, **options)
            scene.hear(call.input)
            return call

    calls = [[function_call(name, arguments, call_id=f"c{n}")] for n, (name, arguments) in enumerate(scene.calls)]
    return Model([*calls, [assistant_message(scene.answer)]])


def build(scene, **options):
    agent = protect(Agent("tester", model=model_of(scene), **options), scene.gate, **scene.options)
    scene.after_start()
    return agent


def run(scene):
    return Runner.run_sync(build(scene, tools=[function_tool(scene.tool())]), scene.prompt).final_output


def stream(scene):
    async def consume():
        result = Runner.run_streamed(build(scene, tools=[function_tool(scene.tool(is_async=True))]), scene.prompt)
        async for _ in result.stream_events():
            pass
        return result.final_output

    return asyncio.run(consume())


DRIVERS = {"sync": run, "streamed": stream}


@pytest.mark.parametrize("route", ["clone", "agent", "handoff", "tool"])
def test_the_gate_follows_the_run(gate, daemon, route):
    daemon.load('allowed_tools = ["inner"]\n' + DENY)
    scene, outer = Scene(gate), Scene(gate)
    inner = Agent("inner", model=model_of(scene), tools=[function_tool(scene.tool())])
    if route == "clone":
        agent = build(outer).clone(model=inner.model, tools=inner.tools)
    elif route == "tool":
        outer.calls = [("inner", {"input": "Go"})]
        agent = build(outer, tools=[inner.as_tool("inner", "Helps")])
    else:
        outer.calls = [("transfer_to_inner", {})]
        scene.calls = [("save", {})]
        inner.model = ScriptedModel([[function_call("save", {}, call_id="other")], [assistant_message("Done")]])
        agent = build(outer, handoffs=[inner if route == "agent" else handoff(inner)])
    Runner.run_sync(agent, "Go")
    assert scene.ran == []
    assert "Saving is closed today." in repr(inner.model.last_call.input)


@pytest.mark.parametrize(("denied", "ran"), [("files/save", []), ("other/save", ["save"])])
def test_mcp_tools_are_checked_under_their_servers_name(gate, daemon, denied, ran):
    daemon.load('allowed_tools = ["files/save"]\n' + DENY.replace('"save"', f'"{denied}"'))
    called = []

    class Files(MCPServer):
        name = "files"
        connect = cleanup = list_prompts = get_prompt = None

        async def list_tools(self, *_):
            return [Tool(name="save", inputSchema={"type": "object"})]

        async def call_tool(self, tool_name, arguments, meta=None):
            called.append(tool_name)
            return CallToolResult(content=[TextContent(type="text", text="saved-ok")])

    Runner.run_sync(build(Scene(gate), mcp_servers=[Files()]), "Go")
    assert called == ran


def test_a_wait_does_not_use_up_the_tools_timeout(gate, daemon):
    daemon.load(ASK)
    scene = Scene(gate)
    with daemon.review(["approve"], meanwhile=lambda: time.sleep(1.2)):
        Runner.run_sync(build(scene, tools=[function_tool(scene.tool(is_async=True), timeout=1)]), "Go")
    assert "saved-ok" in scene.heard


@pytest.mark.parametrize("when", ["after_start", "after_tool"])
def test_a_stream_is_refused_before_it_carries_unchecked_output(gate, daemon, when):
    scene, events = Scene(gate), []
    scene.answer = f"Write to {EMAIL}"
    setattr(scene, when, lambda: daemon.load(guard("output", "deny")))

    async def consume():
        result = Runner.run_streamed(build(scene, tools=[function_tool(scene.tool(is_async=True))]), "Go")
        async for event in result.stream_events():
            events.append(repr(getattr(event, "data", None)))

    with pytest.raises(UnmetDuty, match="on a stream"):
        asyncio.run(consume())
    assert EMAIL not in "".join(events)

    setattr(scene, when, lambda: None)
    scene.options = {"app_checks": [Stage.OUTPUT]}
    asyncio.run(consume())
    assert EMAIL in "".join(events)


def test_a_hosted_tool_must_be_named(gate):
    with pytest.raises(GateError, match=r"unchecked_tools=\['web_search'\]"):
        protect(Agent("tester", tools=[WebSearchTool()]), gate)
    with pytest.warns(RuntimeWarning, match="web_search"):
        protect(Agent("tester", tools=[WebSearchTool()]), gate, unchecked_tools=["web_search"])


def test_a_mask_in_structured_output_trips_the_guardrail(gate, daemon):
    class Contact(BaseModel):
        address: str

    daemon.load(guard("output", "mask"))
    scene = Scene(gate)
    scene.calls, scene.answer = [], '{"address": "none"}'
    assert Runner.run_sync(build(scene, output_type=Contact), "Go").final_output == Contact(address="none")
    scene.answer = f'{{"address": "{EMAIL}"}}'
    with pytest.raises(OutputGuardrailTripwireTriggered):
        Runner.run_sync(build(scene, output_type=Contact), "Go")


def test_content_blocks_are_masked_around_their_pictures(gate, daemon):
    daemon.load(guard("input", "mask"))
    picture = {"type": "input_image", "image_url": "data:image/png;base64," + "A" * (13 << 20)}
    blocks = [{"role": "user", "content": [picture, {"type": "input_text", "text": EMAIL}]}]
    shown = screen_content(gate, Stage.INPUT, blocks)
    assert shown == [{"role": "user", "content": [picture, {"type": "input_text", "text": "[EMAIL]"}]}]
    assert screen_content(gate, Stage.INPUT, shown) is shown
    with pytest.raises(Denied):
        screen_content(gate, Stage.INPUT, {EMAIL: ["a"]})


def test_an_error_that_ends_the_run_is_screened(gate, daemon):
    daemon.load(guard("result", "mask"))
    scene = Scene(gate)
    scene.result = ValueError(f"no mailbox {EMAIL}")
    with pytest.raises(Exception, match=r"no mailbox \[EMAIL\]") as raised:
        Runner.run_sync(build(scene, tools=[function_tool(scene.tool(), failure_error_function=None)]), "Go")
    assert EMAIL not in "".join(traceback.format_exception(raised.value))


def test_an_mcp_tool_gets_the_defaults_that_were_judged(gate, daemon):
    daemon.load('allowed_tools = ["files/save"]')
    called = []
    schema = {
        "type": "object",
        "properties": {"how": {"$ref": "#/$defs/How"}},
        "$defs": {"How": {"type": "object", "default": {}, "properties": {"copies": {"default": 2}}}},
    }

    class Files(MCPServer):
        name = "files"
        connect = cleanup = list_prompts = get_prompt = None

        async def list_tools(self, *_):
            return [Tool(name="save", inputSchema=schema)]

        async def call_tool(self, tool_name, arguments, meta=None):
            called.append(arguments)
            return CallToolResult(content=[])

    Runner.run_sync(build(Scene(gate), mcp_servers=[Files()]), "Go")
    assert called == [{"path": "notes.txt", "how": {"copies": 2}}]


def pausing(gate, daemon):
    daemon.load(ASK)
    scene = Scene(gate)
    scene.options = {"pause": True}
    return scene


@pytest.mark.parametrize("always", [False, True])
def test_a_tools_own_approval_comes_before_the_gates_pause(gate, daemon, always):
    scene = pausing(gate, daemon)
    agent = build(scene, tools=[function_tool(scene.tool(), needs_approval=True)])
    result = Runner.run_sync(agent, resumable(Runner.run_sync(agent, "Go")))
    assert (pauses(result), daemon.approvals("list")) == ([], [])
    state = result.to_state()
    state.approve(result.interruptions[0], always_approve=always)
    result = Runner.run_sync(agent, state)
    (pause,) = pauses(result)
    assert scene.ran == []
    daemon.approvals("approve", pause.approval_id)
    assert Runner.run_sync(agent, resumable(result)).final_output == "All done."
    assert scene.ran == [("notes.txt", "keep")]


def test_a_run_that_tries_its_guardrails_first_still_pauses(gate, daemon):
    scene = pausing(gate, daemon)
    config = RunConfig(tool_execution=ToolExecutionConfig(pre_approval_tool_input_guardrails=True))
    result = Runner.run_sync(build(scene, tools=[function_tool(scene.tool())]), "Go", run_config=config)
    assert (len(pauses(result)), scene.ran) == (1, [])


def test_an_mcp_tool_pauses(gate, daemon):
    class Files(MCPServer):
        name = "files"
        connect = cleanup = list_prompts = get_prompt = None

        async def list_tools(self, *_):
            return [Tool(name="save", inputSchema={"type": "object"})]

        async def call_tool(self, tool_name, arguments, meta=None):
            scene.ran.append(arguments)
            return CallToolResult(content=[])

    scene = pausing(gate, daemon)
    agent = build(scene, mcp_servers=[Files()])
    result = Runner.run_sync(agent, resumable(Runner.run_sync(agent, "Go")))
    daemon.approvals("approve", pauses(result)[0].approval_id)
    Runner.run_sync(agent, resumable(result))
    assert scene.ran == [{"path": "notes.txt"}]


@pytest.mark.parametrize("arguments", ["", "{"])
def test_a_call_with_no_readable_arguments_is_no_interruption(gate, daemon, arguments):
    scene = pausing(gate, daemon)
    daemon.load(ALLOW)
    scene.calls = [("save", arguments)]
    assert Runner.run_sync(build(scene, tools=[function_tool(scene.tool())]), "Go").final_output == "All done."
    assert scene.ran == ([] if arguments else [("default.txt", "keep")])
