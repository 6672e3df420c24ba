"""Agno: `agent = protect(Agent(...), gate)`.

A denied input or output ends the run in an error. Agno runs your tool hooks again each time that a run resumes.
"""

from __future__ import annotations

import asyncio
import contextlib
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeVar

from agno.agent import Agent
from agno.exceptions import InputCheckError, OutputCheckError
from agno.guardrails import BaseGuardrail
from agno.run.base import BaseRunOutputEvent
from agno.team import Team
from agno.tools import Function, FunctionCall, Toolkit
from agno.tools.function import ToolResult

from .. import Denied, Gate, GateError, Stage, _schemas, _values
from .._defaults import Schema
from .._exceptions import raise_alone
from .._outcome import Outcome
from ._agno_pauses import hold, let_pause, pauses, release, resumable
from ._enforcer import Call, Enforcer, Reply, Run, UncheckedTools, Ungated, gate_or_warn, is_gated, mix_in, unwrap

__all__ = ["pauses", "protect", "resumable"]

AgentOrTeam = TypeVar("AgentOrTeam", bound=Agent | Team)
_MAX_STREAMED_CHARACTERS = 16 << 20


def protect(
    agent: AgentOrTeam,
    gate: Gate | Ungated,
    *,
    app_checks: Collection[Stage] = (),
    unchecked_tools: Collection[str] = (),
    pause: bool = False,
) -> AgentOrTeam:
    """Gates an agent, or a team and its members, in place.

    With `pause`, a call that needs a person pauses the run. Resume it with `agent.continue_run(resumable(run))`.
    """
    if (live := gate_or_warn("Agno", gate)) is not None:
        enforcer = Enforcer("Agno", live, applies=(Stage.INPUT, Stage.OUTPUT), app_checks=app_checks, pause=pause)
        _protect(agent, _Hooks(enforcer, UncheckedTools("Agno", unchecked_tools)))
    return agent


def _protect(agent: Any, hooks: _Hooks) -> None:
    if not isinstance(agent, Agent | Team):
        raise GateError(f"the Agno adapter cannot check the tools of a {type(agent).__name__}: use an Agent or a Team")
    hooks.install(agent)
    mix_in(agent, _Gated, _askfirst=hooks)


class _Gated:
    """Agno swallows what hooks raise, so whatever must stop a run is raised from here."""

    _askfirst: _Hooks

    def run(self, *args: Any, **options: Any) -> Any:
        return self._start("run", args, options)

    def arun(self, *args: Any, **options: Any) -> Any:
        return self._start("arun", args, options)

    def continue_run(self, *args: Any, **options: Any) -> Any:
        return self._start("continue_run", args, options)

    def acontinue_run(self, *args: Any, **options: Any) -> Any:
        return self._start("acontinue_run", args, options)

    def _start(self, method: str, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        self._askfirst.install(self)
        stream = options.get("stream")
        # Post hooks run after a stream has been sent.
        if getattr(self, "stream", None) if stream is None else stream:
            self._askfirst.enforcer.refuse_streaming()
        return getattr(super(), method)(*args, **options)


class _Hooks(BaseGuardrail):
    """No hook is async, since sync runs skip those. A guardrail's methods are never run in the background."""

    def __init__(self, enforcer: Enforcer, unchecked: UncheckedTools) -> None:
        self.enforcer = enforcer
        self._unchecked = unchecked

    def __deepcopy__(self, _: object) -> _Hooks:
        return self

    def install(self, agent: Any) -> None:
        """Done for each run, so that the gate stays nearest to the tool whatever has been added since."""
        for tool in agent.tools if isinstance(agent.tools, list) else ():
            self._admit(tool, has_agent_hooks=bool(_others(agent.tool_hooks)))
        members = getattr(agent, "members", None) or []
        if not isinstance(members, list):
            raise GateError("the Agno adapter cannot see the members that a function makes: give the team a list")
        for member in members:
            if not is_gated(member):
                _protect(member, self)
        if self.enforcer.pauses:
            let_pause(agent)
        agent.tool_hooks = [*_others(agent.tool_hooks), self.around_tool]
        agent.pre_hooks = [self.check, *_others(agent.pre_hooks)]
        agent.post_hooks = [*_others(agent.post_hooks), self.check_output]

    def _admit(self, tool: Any, *, has_agent_hooks: bool) -> None:
        if isinstance(tool, Toolkit):
            for function in (*tool.functions.values(), *tool.async_functions.values()):
                self._admit(function, has_agent_hooks=has_agent_hooks)
        elif isinstance(tool, dict) or (isinstance(tool, Function) and tool.external_execution):
            self._unchecked.admit(tool)
        elif isinstance(tool, Function) and _others(tool.tool_hooks) and not has_agent_hooks:
            raise GateError(f"Agno would drop the hooks of {tool.name!r} for the gate's: move them to the agent")

    def check(self, run_input: Any) -> None:
        try:
            run_input.input_content = self.enforcer.screen(Stage.INPUT, run_input.input_content)
        except Exception as error:
            raise InputCheckError(str(error)) from error

    async def async_check(self, run_input: Any) -> None:
        await asyncio.to_thread(self.check, run_input)

    def check_output(self, run_output: Any) -> None:
        content, run_output.content = run_output.content, None
        # The run's messages repeat the output, and go to the application and to the session's store.
        said = [(m, m.content) for m in run_output.messages or [] if m.role == "assistant" and not m.from_history]
        for message, _ in said:
            message.content = None
        try:
            run_output.content = self.enforcer.screen(Stage.OUTPUT, content)
            for message, text in said:
                message.content = run_output.content if text == content else self._screen_message(text)
        except Exception as error:
            raise OutputCheckError(str(error)) from error

    def _screen_message(self, text: Any) -> Any:
        try:
            return text and self.enforcer.screen(Stage.OUTPUT, text)
        except Denied:
            return "[withheld]"

    def around_tool(self, function_name: str, function_call: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        pending = _pending_call(function_call)
        release(pending)
        call = Call(function_name, pending.arguments or {}, pending.call_id or "", schemas=lambda: _declared(pending))
        if inspect.iscoroutinefunction(function_call):
            return self._around_async_tool(call, pending, function_call)
        step = self.enforcer.decide(call)
        if isinstance(step, Reply):
            return self._reply(pending, step)
        try:
            with _running_with(step, call, pending, function_call):
                result = self._drained(_returned(step.outcome, function_call(**step.arguments)))
        except Exception as error:
            raise_alone(self.enforcer.show_error(call, error))
        return unwrap(self.enforcer.show(call, result))

    async def _around_async_tool(self, call: Call, pending: FunctionCall, function_call: Callable[..., Any]) -> Any:
        step = await self.enforcer.adecide(call)
        if isinstance(step, Reply):
            return self._reply(pending, step)
        try:
            with _running_with(step, call, pending, function_call):
                result = self._drained(_returned(step.outcome, await function_call(**step.arguments)))
            if inspect.isasyncgen(result) and self.enforcer.guards(Stage.RESULT):
                items, result = result, ""
                async for item in items:
                    result = _append(result, item)
        except Exception as error:
            raise_alone(await self.enforcer.ashow_error(call, error))
        return unwrap(await self.enforcer.ashow(call, result))

    def _reply(self, pending: FunctionCall, reply: Reply) -> str:
        if reply.pause:
            hold(pending, reply.pause, self._screen_paused)
        return reply.text

    def _screen_paused(self, text: Any) -> Any:
        try:
            return self._screen_message(text)
        except GateError:
            return "[withheld]"

    def _drained(self, result: Any) -> Any:
        if not (inspect.isgenerator(result) and self.enforcer.guards(Stage.RESULT)):
            return result
        text = ""
        for item in result:
            text = _append(text, item)
        return text


def _declared(pending: FunctionCall) -> Iterator[Schema]:
    """Agno's schema leaves out a signature's defaults, but says which parameters are the model's to give."""
    function = pending.function
    if function.entrypoint is not None:
        yield from _schemas.of_function(function.entrypoint, only=function.parameters.get("properties") or ())
    yield function.parameters


@contextlib.contextmanager
def _running_with(run: Run, call: Call, pending: FunctionCall, function_call: Callable[..., Any]) -> Iterator[None]:
    """Agno skips its cache for a call whose arguments have changed, and filled defaults are no change."""
    arguments = run.arguments
    if not pending.function.cache_results or not _values.same(arguments, call.filled(call.arguments)):
        pending.arguments, recorded = arguments, _values.plain(arguments, "arguments")
    else:
        recorded, chain = pending.arguments, _chain_of(function_call)
        if chain["cached_result"] is None or pending._moved_its_key(chain["cache_key"], chain["entrypoint_args"]):
            pending.arguments = arguments
        else:
            run.outcome.report("not_run")
    try:
        with run.outcome.on_error("failed"):
            yield
    finally:
        pending.arguments = recorded


def _returned(outcome: Outcome, result: Any) -> Any:
    # MCP tools return their errors in this class, which has no mark for one.
    return result if isinstance(result, ToolResult) else outcome.returned(result)


def _append(text: str, item: Any) -> str:
    if isinstance(item, BaseRunOutputEvent):
        item = getattr(item, "content", None) if getattr(item, "event", "").endswith("RunContent") else None
    text += "" if item is None else str(item)
    if len(text) > _MAX_STREAMED_CHARACTERS:
        raise GateError("the tool's result is too long for guards to check")
    return text


def _others(hooks: list[Any] | None) -> list[Any]:
    return [hook for hook in hooks or [] if not isinstance(getattr(hook, "__self__", None), _Hooks)]


def _chain_of(function_call: Callable[..., Any]) -> Mapping[str, Any]:
    """The variables of the function that ends Agno's chain of hooks."""
    entrypoint = inspect.getclosurevars(function_call).nonlocals.get("inner_func")
    return inspect.getclosurevars(entrypoint).nonlocals if entrypoint else {}


def _pending_call(function_call: Callable[..., Any]) -> FunctionCall:
    """The tool reads its arguments from here. Keywords never reach it, nor does the hook's dict if it was empty."""
    pending = _chain_of(function_call).get("self")
    if not isinstance(pending, FunctionCall):
        raise GateError("the tool did not run: askfirst does not support this version of Agno")
    return pending
