"""Pydantic AI: `Agent(..., capabilities=[capability(gate)])`.

The policy sees an MCPToolset's `id` as the server. A denied input or output raises Denied.
"""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pydantic_ai import DeferredToolRequests, DeferredToolResults, RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    ModelResponsePart,
    TextContent,
    TextPart,
    ToolCallPart,
    ToolReturn,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.native_tools._tool_search import ToolSearchTool
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from .. import Gate, Stage
from .._exceptions import raise_alone
from ._enforcer import Call, Enforcer, Reply, UncheckedTools, Ungated, gate_or_warn
from ._pause import Pause, from_data, to_data
from ._pydantic_ai_calls import call_of, validated

__all__ = ["capability", "pauses", "resumable"]

_NAME = "Pydantic AI"
# In a pause's metadata: whether the application had approved the call before the gate paused it.
_WAS_APPROVED = "askfirst_was_approved"


def capability(
    gate: Gate | Ungated,
    *,
    app_checks: Collection[Stage] = (),
    unchecked_tools: Collection[str] = (),
    pause: bool = False,
) -> AbstractCapability[Any]:
    """Gates every toolset of the agent or the run that has it.

    With `pause`, a call that needs a person is deferred, so `output_type` must include `DeferredToolRequests`. Resume
    the run with `deferred_tool_results=resumable(result.output)`.
    """
    if (live := gate_or_warn(_NAME, gate)) is None:
        return _Ungated()
    enforcer = Enforcer(_NAME, live, applies=(Stage.INPUT, Stage.OUTPUT), app_checks=app_checks, pause=pause)
    return _Askfirst(enforcer, UncheckedTools(_NAME, unchecked_tools))


def pauses(output: object) -> list[Pause]:
    """The calls that the gate has deferred. A run that has ended has none."""
    if not isinstance(output, DeferredToolRequests):
        return []
    return [pause for call in output.approvals if (pause := from_data(output.metadata.get(call.tool_call_id)))]


def resumable(requests: DeferredToolRequests) -> DeferredToolResults:
    """Results that have the gate's deferred calls checked again. Add your answers to any other requests."""
    call_ids = [call.tool_call_id for call in requests.approvals if from_data(requests.metadata.get(call.tool_call_id))]
    return requests.build_results(
        approvals=dict.fromkeys(call_ids, True), metadata={call_id: requests.metadata[call_id] for call_id in call_ids}
    )


@dataclass
class _Ungated(AbstractCapability[Any]):
    pass


@dataclass
class _Askfirst(AbstractCapability[Any]):
    enforcer: Enforcer
    unchecked: UncheckedTools

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        """A toolset is inside every capability's tool hooks, so it sees each call as they leave it."""
        return _GatedToolset(toolset, self.enforcer, self.unchecked)

    async def process_history(self, ctx: RunContext[Any], messages: list[ModelMessage]) -> list[ModelMessage]:
        await asyncio.to_thread(self.enforcer.refresh)
        if not self.enforcer.guards(Stage.INPUT):
            return messages
        return await asyncio.to_thread(lambda: [self._screen_prompts(message) for message in messages])

    def _screen_prompts(self, message: ModelMessage) -> ModelMessage:
        if isinstance(message, ModelResponse) or not any(isinstance(part, UserPromptPart) for part in message.parts):
            return message
        parts = [
            dataclasses.replace(part, content=self._screen_prompt(part.content))
            if isinstance(part, UserPromptPart)
            else part
            for part in message.parts
        ]
        return message if parts == list(message.parts) else dataclasses.replace(message, parts=parts)

    def _screen_prompt(self, content: Any) -> Any:
        if isinstance(content, str):
            return self.enforcer.screen(Stage.INPUT, content)
        if isinstance(content, TextContent):
            return dataclasses.replace(content, content=self._screen_prompt(content.content))
        return [self._screen_prompt(item) for item in content] if isinstance(content, list | tuple) else content

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        for tool in request_context.model_request_parameters.native_tools:
            if not isinstance(tool, ToolSearchTool):
                self.unchecked.admit({"name": tool.kind})
        if request_context.streaming:
            await asyncio.to_thread(self.enforcer.refuse_streaming)
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        await asyncio.to_thread(self.enforcer.refresh)
        if not self.enforcer.guards(Stage.OUTPUT):
            return response
        output_tools = {tool.name for tool in request_context.model_request_parameters.output_tools}
        parts = await asyncio.to_thread(lambda: [self._screen_output(part, output_tools) for part in response.parts])
        return dataclasses.replace(response, parts=parts)

    def _screen_output(self, part: ModelResponsePart, output_tools: Collection[str]) -> ModelResponsePart:
        if isinstance(part, TextPart):
            return dataclasses.replace(part, content=self.enforcer.screen(Stage.OUTPUT, part.content))
        if isinstance(part, ToolCallPart) and part.tool_name in output_tools:
            return dataclasses.replace(part, args=self.enforcer.screen(Stage.OUTPUT, part.args_as_dict()))
        return part


@dataclass
class _GatedToolset(WrapperToolset[Any]):
    enforcer: Enforcer
    unchecked: UncheckedTools

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await super().get_tools(ctx)
        for tool in tools.values():
            if tool.tool_def.kind == "external":
                self.unchecked.admit(tool.tool_def)
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        ctx = _without_the_resume(ctx)
        call = call_of(name, tool_args, ctx, tool)
        step = await self.enforcer.adecide(call)
        if isinstance(step, Reply):
            if step.pause:
                raise ApprovalRequired(to_data(step.pause) | {_WAS_APPROVED: ctx.tool_call_approved})
            return _answer(step)
        with step.outcome.on_error("not_run"):
            arguments = await validated(call, step.arguments, ctx, tool)
        try:
            result = await super().call_tool(name, arguments, ctx, tool)
        except (ApprovalRequired, CallDeferred):
            # The tool has put off its own work, whose end is not seen here.
            raise
        except BaseException as error:
            step.outcome.report("failed")
            if not isinstance(error, Exception):
                raise
            raise_alone(await self.enforcer.ashow_error(call, error))
        return await self._show(call, step.outcome.returned(result))

    async def _show(self, call: Call, result: Any) -> Any:
        if isinstance(result, ToolReturn) and self.enforcer.guards(Stage.RESULT):
            value, content = await self._show(call, result.return_value), await self._show(call, result.content)
            return dataclasses.replace(result, return_value=value, content=content)
        shown = await self.enforcer.ashow(call, result)
        return _answer(shown) if isinstance(shown, Reply) else shown


def _without_the_resume(ctx: RunContext[Any]) -> RunContext[Any]:
    """A resume approves the call for Pydantic AI, which must not satisfy a tool that asks for approval itself."""
    metadata = ctx.tool_call_metadata
    if isinstance(metadata, dict) and metadata.get(_WAS_APPROVED) is False:
        return dataclasses.replace(ctx, tool_call_approved=False, tool_call_metadata=None)
    return ctx


def _answer(reply: Reply) -> Any:
    if reply.is_error:
        # Unlike ModelRetry, this does not use up the tool's retries and end the run.
        raise ToolFailed(reply.text)
    return reply.value
