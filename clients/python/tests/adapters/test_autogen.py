import asyncio
import json

import pytest
from askfirst.adapters.autogen import protect
from autogen_agentchat.agents import AssistantAgent
from autogen_core import CancellationToken, FunctionCall
from autogen_core.models import CreateResult, RequestUsage
from autogen_core.tools import FunctionTool, StaticStreamWorkbench
from autogen_ext.models.replay import ReplayChatCompletionClient
from harness import ASK, DENY, EMAIL, Scene, guard, until

INFO = {
    "function_calling": True,
    "vision": False,
    "json_output": False,
    "family": "unknown",
    "structured_output": False,
}


def drive(scene, tools):
    class Model(ReplayChatCompletionClient):
        async def create(self, messages, **options):
            scene.hear(messages)
            return await super().create(messages, **options)

    calls = [FunctionCall(str(n), json.dumps(arguments), name) for n, (name, arguments) in enumerate(scene.calls)]
    usage = RequestUsage(0, 0)
    script = [CreateResult(finish_reason="function_calls", content=[c], usage=usage, cached=False) for c in calls]
    workbench = protect(tools, scene.gate, **scene.options)
    model = Model([*script, scene.answer], model_info=INFO)
    agent = AssistantAgent("tester", model, workbench=workbench, max_tool_iterations=5)
    scene.after_start()
    return asyncio.run(agent.run(task=scene.prompt)).messages[-1].content


DRIVERS = {
    "functions": lambda scene: drive(scene, [scene.tool()]),
    "workbench": lambda scene: drive(scene, StaticStreamWorkbench([FunctionTool(scene.tool(is_async=True), "Saves")])),
}


def test_the_policy_sees_the_server(gate, daemon):
    daemon.load(DENY.replace('"save"', '"files/save"'))
    scene = Scene(gate, DRIVERS["functions"])
    scene.options = {"server": "files"}
    scene.play()
    assert scene.ran == []
    assert "Saving is closed today." in scene.heard


def test_cancelling_ends_the_wait(gate, daemon):
    daemon.load(ASK)
    scene, token = Scene(gate), CancellationToken()

    async def cancel_while_waiting():
        calling = asyncio.create_task(protect([scene.tool()], gate).call_tool("save", {}, token))
        await asyncio.to_thread(until, lambda: daemon.approvals("list"))
        token.cancel()
        return await calling

    assert "cancelled" in asyncio.run(cancel_while_waiting()).to_text()
    assert scene.ran == []


def test_an_error_that_a_workbench_raises_is_screened(gate, daemon):
    class Failing(StaticStreamWorkbench):
        async def call_tool(self, *_):
            raise ValueError(f"no mailbox {EMAIL}")

    daemon.load(guard("result", "mask"))
    with pytest.raises(ValueError, match=r"no mailbox \[EMAIL\]") as raised:
        asyncio.run(protect(Failing([]), gate).call_tool("save", {}))
    assert raised.value.__context__ is None
