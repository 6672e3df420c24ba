import asyncio
import json
import uuid
from typing import Annotated

import pytest
from askfirst import Denied, GateError
from askfirst.adapters import UnmetDuty
from askfirst.adapters.pydantic_ai import capability, pauses, resumable
from harness import ALLOW, ASK, DENY, EMAIL, REWRITE, Scene, arguments_of, deny_if, guard
from mcp.server import MCPServer
from pydantic import BaseModel, Field
from pydantic_ai import Agent, ApprovalRequired, DeferredToolRequests, ModelRetry, RunContext, Tool, ToolReturn, models
from pydantic_ai.capabilities import Hooks, NativeTool
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import ExternalToolset

models.ALLOW_MODEL_REQUESTS = False


def model_of(scene):
    calls = list(scene.calls)

    def respond(messages, _info):
        scene.hear(messages)
        return ModelResponse([ToolCallPart(*calls.pop(0)) if calls else TextPart(scene.answer)])

    async def stream(messages, info):
        (part,) = respond(messages, info).parts
        yield part.content if isinstance(part, TextPart) else {0: DeltaToolCall(part.tool_name, json.dumps(part.args))}

    return FunctionModel(respond, stream_function=stream)


def build(scene, tools=(), *, others=(), **options):
    agent = Agent(
        model_of(scene), tools=tools, capabilities=[capability(scene.gate, **scene.options), *others], **options
    )
    scene.after_start()
    return agent


def run(scene):
    return asyncio.run(build(scene, [scene.tool()]).run(scene.prompt)).output


# `run_sync` only wraps `run`.
DRIVERS = {"async": run}


def play(agent, prompt="Go", **options):
    return asyncio.run(agent.run(prompt, **options))


def test_it_streams_only_without_output_guards(gate, daemon):
    async def stream():
        async with build(scene, [scene.tool()]).run_stream("Go") as result:
            return await result.get_output()

    daemon.load(REWRITE)
    scene = Scene(gate)
    assert asyncio.run(stream()) == "All done."
    daemon.load(guard("output", "mask"))
    with pytest.raises(UnmetDuty, match=r"Pydantic AI.*on a stream"):
        asyncio.run(stream())
    assert scene.ran == [("safe.txt", "keep")]


def test_what_a_hook_leaves_is_judged_and_runs(gate, daemon):
    async def redirect(ctx, *, call, tool_def, args):
        return args | {"path": "other.txt"}

    scene, hooks = Scene(gate), Hooks(before_tool_execute=redirect)
    play(build(scene, [scene.tool()], others=[hooks]))
    daemon.load(deny_if('args.path = { equals = "other.txt" }'))
    play(build(scene, [scene.tool()], others=[hooks]))
    assert scene.ran == [("other.txt", "keep")]
    assert "Saving is closed today." in scene.heard


def test_denials_do_not_use_up_a_tools_retries(gate, daemon):
    daemon.load(DENY)
    scene = Scene(gate, run)
    scene.calls *= 3
    assert (scene.play(), scene.ran) == ("All done.", [])


class Note(BaseModel):
    path: str
    tags: list[str] = Field(default_factory=lambda: ["urgent"])


def test_a_lone_model_is_judged_by_its_fields(gate, daemon):
    def save(note: Note):
        scene.ran.append(note)

    daemon.load(ASK)
    scene = Scene(gate)
    with daemon.review(["approve", "--edit", '{"path": "safe.txt"}']) as seen:
        play(build(scene, [save]))
    assert arguments_of(seen[0]) == {"path": "notes.txt", "tags": ["urgent"]}
    assert scene.ran == [Note(path="safe.txt")]


def test_a_random_default_is_no_part_of_the_call(gate, daemon):
    def save(path: str, key: Annotated[str, Field(default_factory=lambda: uuid.uuid4().hex)]):
        scene.ran.append(len(key))

    daemon.load(ASK)
    scene = Scene(gate)
    with daemon.review(["approve"]) as seen:
        play(build(scene, [save]))
    assert (arguments_of(seen[0]), scene.ran) == ({"path": "notes.txt"}, [32])


@pytest.mark.parametrize(("edit", "heard"), [('{"path": 7}', "do not fit"), ('{"path": "/etc/motd"}', "Not there.")])
def test_an_edit_meets_the_tools_validation(gate, daemon, edit, heard):
    def stay_inside(ctx, path, mode):
        if path.startswith("/"):
            raise ModelRetry("Not there.")

    daemon.load(ASK)
    scene = Scene(gate)
    with daemon.review(["approve", "--edit", edit]):
        play(build(scene, [Tool(scene.tool(), args_validator=stay_inside)]))
    assert scene.ran == []
    assert heard in scene.heard


@pytest.mark.parametrize("result", [ToolReturn(EMAIL, content=[f"from {EMAIL}"]), ModelRetry(f"from {EMAIL}")])
def test_result_guards_read_all_that_a_tool_tells_the_model(gate, daemon, result):
    daemon.load(guard("result", "mask"))
    scene = Scene(gate, run)
    scene.result = result
    assert scene.play() == "All done."
    assert "from [EMAIL]" in scene.heard
    assert EMAIL not in scene.heard


def test_structured_output_is_guarded(gate, daemon):
    scene = Scene(gate)
    scene.calls = [("final_result", {"path": EMAIL})]
    daemon.load(guard("output", "mask"))
    result = play(build(scene, output_type=Note))
    assert result.output.path == "[EMAIL]"
    assert EMAIL not in repr(result.all_messages())
    daemon.load(guard("output", "deny"))
    with pytest.raises(Denied):
        play(build(scene, output_type=Note))


def test_each_text_of_a_prompt_is_masked_in_the_history_too(gate, daemon):
    daemon.load(guard("input", "mask"))
    scene = Scene(gate)
    result = play(build(scene, [scene.tool()]), ["Write to", EMAIL])
    assert "[EMAIL]" in scene.heard
    assert EMAIL not in scene.heard + repr(result.all_messages())


@pytest.mark.parametrize(("denied", "ran"), [("files/save", []), ("other/save", [2])])
def test_mcp_tools_are_checked_under_their_toolsets_id(gate, daemon, denied, ran):
    def save(path: str, copies: int = 2) -> str:
        scene.ran.append(copies)
        return "saved-ok"

    daemon.load(
        ALLOW.replace("save", "files/save") + DENY.replace('"save"', f'"{denied}"') + "args.copies = { gt = 1 }"
    )
    scene, server = Scene(gate), MCPServer("files")
    server.add_tool(save)
    play(build(scene, toolsets=[MCPToolset(server, id="files")]))
    assert scene.ran == ran


@pytest.mark.parametrize(
    "options",
    [{"others": [NativeTool(WebSearchTool())]}, {"toolsets": [ExternalToolset([ToolDefinition(name="web_search")])]}],
    ids=["native", "external"],
)
def test_a_tool_that_runs_elsewhere_must_be_named(gate, options):
    scene = Scene(gate)
    scene.calls = []
    with pytest.raises(GateError, match=r"unchecked_tools=\['web_search'\]"):
        play(build(scene, **options))
    assert scene.heard == ""
    scene.options = {"unchecked_tools": ["web_search"]}
    with pytest.warns(RuntimeWarning, match="web_search"):
        assert play(build(scene, **options)).output == "All done."


def test_a_resume_is_not_the_approval_that_a_tool_asks_for_itself(gate, daemon):
    def save(ctx: RunContext, path: str):
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        scene.ran.append(path)

    def approve_and_resume(result):
        (pause,) = pauses(result.output)
        daemon.approvals("approve", pause.approval_id)
        return play(agent, None, message_history=result.all_messages(), deferred_tool_results=resumable(result.output))

    daemon.load(ASK)
    scene = Scene(gate)
    scene.options = {"pause": True}
    agent = build(scene, [save], output_type=[str, DeferredToolRequests])
    own = approve_and_resume(play(agent))
    assert (scene.ran, pauses(own.output), resumable(own.output).approvals) == ([], [], {})
    approved = own.output.build_results(approve_all=True)
    approve_and_resume(play(agent, None, message_history=own.all_messages(), deferred_tool_results=approved))
    assert scene.ran == ["notes.txt"]
