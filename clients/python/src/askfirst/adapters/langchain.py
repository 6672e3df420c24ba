"""LangChain: `create_agent(..., middleware=[..., middleware(gate)])`.

A denied input is answered with the reason, and a denied output raises Denied. With output guards, each message is
streamed whole. Resume a paused run with None, since a tool's own `interrupt` would get the value of
`Command(resume=...)`.
"""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NoReturn

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest, hook_config
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.pydantic import get_fields
from langgraph.constants import TAG_NOSTREAM
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Interrupt, interrupt

from .. import Denied, Gate, GateError, Stage, _schemas
from .._defaults import Schema
from .._exceptions import raise_alone
from .._outcome import Outcome
from ._enforcer import Call, Enforcer, Reply, UncheckedTools, Ungated, gate_or_warn
from ._pause import Pause, from_data, to_data

__all__ = ["middleware", "pauses"]

ToolAnswer = ToolMessage | Command[Any]


def middleware(
    gate: Gate | Ungated,
    *,
    app_checks: Collection[Stage] = (),
    unchecked_tools: Collection[str] = (),
    pause: bool = False,
) -> AgentMiddleware[Any, Any]:
    """Put it last in the list. No tool runs if middleware after it could change or repeat a checked call.

    With `pause`, a call that needs a person interrupts the graph. Resume it with `agent.invoke(None, config)`.
    """
    if (live := gate_or_warn("LangChain", gate)) is None:
        return AgentMiddleware()
    enforcer = Enforcer("LangChain", live, applies=(Stage.INPUT, Stage.OUTPUT), app_checks=app_checks, pause=pause)
    return _Askfirst(enforcer, UncheckedTools("LangChain", unchecked_tools))


def pauses(result: Mapping[str, Any] | Iterable[Interrupt]) -> list[Pause]:
    """The gate's interrupts, among those of what `invoke` returned or of `get_state(config).interrupts`."""
    interrupts = result.get("__interrupt__", ()) if isinstance(result, Mapping) else result
    return [pause for item in interrupts if (pause := from_data(item.value))]


class _Askfirst(AgentMiddleware[Any, Any]):
    def __init__(self, enforcer: Enforcer, unchecked: UncheckedTools) -> None:
        self._enforcer = enforcer
        self._unchecked = unchecked

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolAnswer]) -> ToolAnswer:
        _require_last(handler)
        call = _call(request)
        step = self._enforcer.decide(call)
        if isinstance(step, Reply):
            return _interrupt(step.pause) if step.pause else _message(call, step)
        try:
            with _reporting_errors(step.outcome):
                answer = handler(_with_arguments(request, step.arguments))
        except GraphBubbleUp:
            raise
        except Exception as error:
            raise_alone(self._enforcer.show_error(call, error))
        _report(step.outcome, answer)
        return self._show(call, answer)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolAnswer]]
    ) -> ToolAnswer:
        _require_last(handler)
        call = _call(request)
        step = await self._enforcer.adecide(call)
        if isinstance(step, Reply):
            return _interrupt(step.pause) if step.pause else _message(call, step)
        try:
            with _reporting_errors(step.outcome):
                answer = await handler(_with_arguments(request, step.arguments))
        except GraphBubbleUp:
            raise
        except Exception as error:
            raise_alone(await self._enforcer.ashow_error(call, error))
        _report(step.outcome, answer)
        return await asyncio.to_thread(self._show, call, answer)

    def _show(self, call: Call, answer: ToolAnswer) -> ToolAnswer:
        if not self._enforcer.guards(Stage.RESULT):
            return answer
        if isinstance(answer, ToolMessage):
            shown = self._enforcer.show(call, answer.content)
            return _message(call, shown) if isinstance(shown, Reply) else answer.model_copy(update={"content": shown})
        update = getattr(answer, "update", ())
        messages = update.get("messages", []) if isinstance(update, dict) else [] if update is None else None
        if not isinstance(messages, list) or not all(isinstance(message, ToolMessage) for message in messages):
            return _message(call, Reply("The tool ran, but its result was withheld: guards cannot read its form."))
        if not isinstance(update, dict) or not messages:
            return answer
        return dataclasses.replace(answer, update=update | {"messages": [self._show(call, m) for m in messages]})

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        """A denied message is replaced as well: a checkpointer would bring it back in the thread's next run."""
        self._enforcer.refresh()
        if not self._enforcer.guards(Stage.INPUT):
            return None
        changed, reason = [], None
        for message in state["messages"]:
            if isinstance(message, HumanMessage):
                try:
                    content = self._enforcer.screen(Stage.INPUT, message.content)
                except Denied as denied:
                    content, reason = "[withheld]", denied.reason
                if content != message.content:
                    changed.append(message.model_copy(update={"content": content}))
        if reason is not None:
            return {"messages": [*changed, AIMessage(reason)], "jump_to": "end"}
        return {"messages": changed} if changed else None

    @hook_config(can_jump_to=["end"])
    async def abefore_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.before_agent, state, runtime)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return self._screen_response(handler(self._prepare(request)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        prepared = await asyncio.to_thread(self._prepare, request)
        return await asyncio.to_thread(self._screen_response, await handler(prepared))

    def _prepare(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        for tool in request.tools:
            if isinstance(tool, dict):
                self._unchecked.admit(tool)
        self._enforcer.refresh()
        if not self._enforcer.guards(Stage.OUTPUT):
            return request
        # Keeps tokens out of the graph's stream, which then gets the checked message whole.
        tags = [*(request.model.tags or []), TAG_NOSTREAM]
        return request.override(model=request.model.model_copy(update={"tags": tags, "disable_streaming": True}))

    def _screen_response(self, response: ModelResponse[Any]) -> ModelResponse[Any]:
        self._enforcer.refresh()
        if not self._enforcer.guards(Stage.OUTPUT):
            return response
        messages = [
            message.model_copy(update={"content": self._enforcer.screen(Stage.OUTPUT, message.content)})
            for message in response.result
        ]
        structured = self._enforcer.screen(Stage.OUTPUT, response.structured_response)
        return dataclasses.replace(response, result=messages, structured_response=structured)


def _interrupt(pause: Pause) -> NoReturn:
    """`interrupt` returns each value with which the task has been resumed, and then raises. None of them is a yes."""
    while True:
        interrupt(to_data(pause))


@contextlib.contextmanager
def _reporting_errors(outcome: Outcome) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # An interrupt only pauses the tool, which is checked again when the graph resumes.
        if not isinstance(error, GraphBubbleUp):
            outcome.report("failed")
        raise


def _report(outcome: Outcome, answer: object) -> None:
    if any(message.status == "error" for message in _tool_messages(answer)):
        outcome.report("failed")
    else:
        outcome.returned(getattr(answer, "content", None))


def _tool_messages(answer: object) -> Iterator[ToolMessage]:
    if isinstance(answer, ToolMessage):
        yield answer
    elif isinstance(answer, list):
        for item in answer:
            yield from _tool_messages(item)
    elif isinstance(answer, Command):
        yield from _tool_messages(answer.update.get("messages") if isinstance(answer.update, dict) else answer.update)


def _require_last(handler: object) -> None:
    """Middleware never sees the list that it is in. Only the last that wraps tools is handed ToolNode's function."""
    if getattr(handler, "__module__", None) != ToolNode.__module__:
        raise GateError(
            "middleware after askfirst's wraps tool calls, and could change or repeat one that has been checked: "
            "put middleware(gate) last in the list"
        )


def _call(request: ToolCallRequest) -> Call:
    # Earlier middleware can make the two names differ, and it is `tool` that runs.
    name = request.tool_call["name"] if request.tool is None else request.tool.name
    return Call(name, request.tool_call["args"], request.tool_call["id"] or "", schemas=lambda: _declared(request.tool))


def _declared(tool: BaseTool | None) -> Iterator[Schema]:
    if tool is None:
        return
    offered = tool.tool_call_schema
    if isinstance(offered, dict):
        yield offered
        names = set(offered.get("properties") or ())
    else:
        # What the model is offered has lost its aliases, but leaves out the arguments that LangChain injects.
        model, names = tool.get_input_schema(), set(get_fields(offered))
        yield _schemas.of_model(model, without=get_fields(model).keys() - names)
    # With a JSON Schema, or with none, nothing stands between the call and the function's own defaults.
    if tool.args_schema is None or isinstance(tool.args_schema, dict):
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
        yield from _schemas.of_function(function, only=names)


def _with_arguments(request: ToolCallRequest, arguments: dict[str, Any]) -> ToolCallRequest:
    return request.override(tool_call={**request.tool_call, "args": arguments})


def _message(call: Call, reply: Reply) -> ToolMessage:
    status = "error" if reply.is_error else "success"
    return ToolMessage(reply.text, tool_call_id=call.call_id, name=call.tool, status=status)
