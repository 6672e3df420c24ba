"""The OpenAI Agents SDK: `agent = protect(Agent(...), gate)`.

A denied input or output trips a guardrail. An output guard that a reload adds does not hold back the turn that is
already streaming.
"""

from __future__ import annotations

import asyncio
import copy
import functools
import inspect
import json
import traceback
from collections.abc import Collection, Iterable, Iterator
from typing import Any, TypeVar

from agents import (
    Agent,
    FunctionTool,
    GuardrailFunctionOutput,
    InputGuardrail,
    OutputGuardrail,
    RunContextWrapper,
    Tool,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolSearchTool,
)
from agents.run_internal.run_loop import run_single_turn_streamed
from agents.tool import invoke_function_tool
from agents.tool_context import ToolContext

from .. import Denied, Gate, GateError, Stage, _schemas
from .._defaults import Schema
from .._exceptions import raise_alone
from .._outcome import Outcome
from ._enforcer import Call, Enforcer, Reply, Run, UncheckedTools, Ungated, gate_or_warn, is_gated, mix_in, unwrap
from ._openai_pauses import let_pause, needs_own_approval, note_pause, pauses, resumable

__all__ = ["pauses", "protect", "resumable"]

_NAME = "OpenAI Agents"
AnyAgent = TypeVar("AnyAgent", bound=Agent[Any])


def protect(
    agent: AnyAgent,
    gate: Gate | Ungated,
    *,
    app_checks: Collection[Stage] = (),
    unchecked_tools: Collection[str] = (),
    pause: bool = False,
) -> AnyAgent:
    """Gates the agent in place, with its MCP servers, its handoffs and the agents that are its tools.

    With `pause`, a call that needs a person interrupts the run. Resume it with `Runner.run(agent, resumable(result))`.
    """
    if (live := gate_or_warn(_NAME, gate)) is not None:
        enforcer = Enforcer(_NAME, live, applies=(Stage.INPUT, Stage.OUTPUT), app_checks=app_checks, pause=pause)
        _protect(agent, enforcer, UncheckedTools(_NAME, unchecked_tools))
    return agent


def _protect(agent: Agent[Any], enforcer: Enforcer, unchecked: UncheckedTools) -> None:
    mix_in(agent, _Gated, _askfirst=enforcer, _askfirst_unchecked=unchecked)

    async def check_input(_context: Any, _agent: Any, content: Any) -> GuardrailFunctionOutput:
        return await _trip(enforcer, Stage.INPUT, content)

    async def check_output(_context: Any, _agent: Any, content: Any) -> GuardrailFunctionOutput:
        return await _trip(enforcer, Stage.OUTPUT, content)

    # In parallel, the model would have the input before the guard had answered.
    agent.input_guardrails = [InputGuardrail(check_input, "askfirst", run_in_parallel=False), *agent.input_guardrails]
    agent.output_guardrails = [OutputGuardrail(check_output, "askfirst"), *agent.output_guardrails]
    _cover(agent, agent.tools, enforcer, unchecked)


def _cover(agent: Any, tools: Iterable[Tool], enforcer: Enforcer, unchecked: UncheckedTools) -> None:
    """Leaves no way from this agent to a tool that is not checked."""
    others = []
    for tool in tools:
        if isinstance(tool, FunctionTool):
            others.append(tool._agent_instance)
        elif not isinstance(tool, ToolSearchTool):
            unchecked.admit(tool)
    for handoff in agent.handoffs:
        target = handoff if isinstance(handoff, Agent) else handoff._agent_ref and handoff._agent_ref()
        if target is None:
            raise GateError(f"the {_NAME} adapter cannot see where {handoff.tool_name!r} leads: make it with handoff()")
        others.append(target)
    for other in others:
        if isinstance(other, Agent) and not is_gated(other):
            _protect(other, enforcer, unchecked)


async def _trip(enforcer: Enforcer, stage: Stage, content: Any) -> GuardrailFunctionOutput:
    try:
        if await enforcer.ascreen(stage, content) is content:
            return GuardrailFunctionOutput(None, tripwire_triggered=False)
        reason = f"A guard masks part of the {stage.value}, and the SDK's guardrails cannot change it."
    except Denied as denied:
        reason = denied.reason
    return GuardrailFunctionOutput(reason, tripwire_triggered=True)


class _Gated:
    _askfirst: Enforcer
    _askfirst_unchecked: UncheckedTools

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        """The runner asks on each turn, so this also meets MCP tools and tools that are added later."""
        if _is_streaming():
            await asyncio.to_thread(self._askfirst.refuse_streaming)
        tools: list[Tool] = await super().get_all_tools(run_context)  # type: ignore[misc]
        if self._askfirst.pauses:
            let_pause(run_context, tools)
        _cover(self, tools, self._askfirst, self._askfirst_unchecked)
        return [_gated(tool, self._askfirst) if isinstance(tool, FunctionTool) else tool for tool in tools]


def _is_streaming() -> bool:
    """Events reach the caller before output guardrails run, and only the stack tells an agent that it is streamed."""
    return any(frame.f_code is run_single_turn_streamed.__code__ for frame, _ in traceback.walk_stack(None))


def _declared(tool: FunctionTool) -> Iterator[Schema]:
    """A decorated function's model also has the defaults that a factory makes."""
    invoke = getattr(tool.on_invoke_tool, "_invoke_tool_impl", None)
    described = inspect.getclosurevars(invoke).nonlocals.get("schema") if inspect.isfunction(invoke) else None
    yield _schemas.of_model(getattr(described, "params_pydantic_model", tool.params_json_schema))


async def _invoke(tool: FunctionTool, context: ToolContext[Any], outcome: Outcome) -> Any:
    """The SDK turns errors and timeouts into ordinary results, so the tool's end is watched from inside those."""
    watched = copy.copy(tool)
    invoker: Any = watched.on_invoke_tool
    has_handler = invoker is not tool.on_invoke_tool and hasattr(invoker, "_invoke_tool_impl")
    body = invoker._invoke_tool_impl if has_handler else invoker
    # An MCP server's error and an agent's interrupted run both come back as a plain result.
    hides_errors = bool(tool._tool_origin and tool._tool_origin.mcp_server_name) or tool._agent_instance is not None

    @functools.wraps(body)
    async def watch(*args: Any) -> Any:
        with outcome.on_error("failed"):
            result = await body(*args)
        return result if hides_errors else outcome.returned(result)

    if has_handler:
        invoker._invoke_tool_impl = watch
    elif inspect.isroutine(invoker):
        watched.on_invoke_tool = watch
    return await invoke_function_tool(function_tool=watched, context=context, arguments=context.tool_arguments)


def _key(call: Call) -> tuple[str, str]:
    return call.call_id, json.dumps(call.arguments)


def _gated(tool: FunctionTool, enforcer: Enforcer) -> FunctionTool:
    """A guardrail decides, since its refusal need not fit the tool's output schema, but it cannot change arguments."""
    server = (tool._tool_origin and tool._tool_origin.mcp_server_name) or ""
    # Each decision, from the step that makes it to the step that acts on it, by the call's id and arguments.
    decided: dict[tuple[str, str], Run | Reply] = {}

    def call_of(context: ToolContext[Any], arguments: str) -> Call:
        try:
            parsed = json.loads(arguments or "{}")
        except (ValueError, RecursionError):
            parsed = None
        return Call(tool.name, parsed, context.tool_call_id, server, lambda: _declared(tool))

    async def take(call: Call) -> Run | Reply:
        return decided.pop(_key(call), None) or await enforcer.adecide(call)

    async def needs_approval(context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        if await needs_own_approval(tool, context, arguments, call_id):
            return True
        call = Call(tool.name, arguments, call_id, server, lambda: _declared(tool))
        step = decided[_key(call)] = await enforcer.adecide(call)
        pause = step.pause if isinstance(step, Reply) else None
        note_pause(context, call_id, pause)
        return pause is not None

    async def decide(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        call = call_of(data.context, data.context.tool_arguments)
        # A run may be set to try its guardrails before it pauses.
        if isinstance(held := decided.get(_key(call)), Reply) and held.pause:
            return ToolGuardrailFunctionOutput.allow()
        step = await take(call)
        if isinstance(step, Reply):
            return ToolGuardrailFunctionOutput.reject_content(step.text)
        decided[_key(call)] = step
        return ToolGuardrailFunctionOutput.allow()

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        call = call_of(context, arguments)
        step = await take(call)
        if isinstance(step, Reply):
            return step.text
        context.tool_arguments = json.dumps(step.arguments)
        try:
            with step.outcome.on_error("failed"):
                result = await _invoke(tool, context, step.outcome)
        except Exception as error:
            raise_alone(await enforcer.ashow_error(call, error))
        return unwrap(await enforcer.ashow(call, result))

    gated = copy.copy(tool)
    gated.on_invoke_tool = invoke
    gated.tool_input_guardrails = [*(tool.tool_input_guardrails or []), ToolInputGuardrail(decide, "askfirst")]
    if enforcer.pauses:
        gated.needs_approval = needs_approval
    # The tool itself keeps its timeout, which a wait for a person does not use up.
    gated.timeout_seconds = None
    return gated
