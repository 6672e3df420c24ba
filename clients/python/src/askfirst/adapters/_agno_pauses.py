"""Paused runs in Agno.

Agno pauses only for a tool that always needs confirmation, and decides that in the model's loop, before any hook.
So the gate's hook marks a call that must wait, and the model turns the result of a marked call into a pause.
"""

from __future__ import annotations

import asyncio
import copy
import json
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from agno.models.base import Model
from agno.models.message import Message
from agno.models.response import ModelResponse, ModelResponseEvent, ToolExecution
from agno.run.agent import RunOutput
from agno.run.requirement import RunRequirement
from agno.run.team import TeamRunOutput
from agno.tools import FunctionCall

from ._enforcer import is_gated, mix_in
from ._pause import Pause, from_data, to_data

AnyRun = TypeVar("AnyRun", bound=RunOutput | TeamRunOutput)

_FALLBACKS = ("on_error", "on_rate_limit", "on_context_overflow")
_HELD = "_askfirst_held"
_PAUSED = ModelResponseEvent.tool_call_paused.value
_COMPLETED = ModelResponseEvent.tool_call_completed.value


def pauses(run: RunOutput | TeamRunOutput) -> list[Pause]:
    """What the gate has paused, without the confirmations that tools ask for themselves."""
    return [pause for requirement in run.requirements or [] if (pause := _pause_of(requirement))]


def resumable(run: AnyRun) -> AnyRun:
    """Confirms the gate's requirements in place, which only has their calls checked again."""
    for requirement in run.requirements or []:
        if pause := _pause_of(requirement):
            requirement.confirm()  # type: ignore[no-untyped-call]
            # A run that was read from a store has a second copy of the call, and that is the one that Agno runs.
            for tool in run.tools or []:
                if tool.tool_call_id == pause.call_id and tool.requires_confirmation:
                    tool.confirmed = True
    return run


def _pause_of(requirement: RunRequirement) -> Pause | None:
    if not requirement.needs_confirmation or requirement.tool_execution is None:
        return None
    try:
        return from_data(json.loads(requirement.tool_execution.confirmation_note or "null"))
    except ValueError:
        return None


def let_pause(agent: Any) -> None:
    """Other agents may share these models, which change only what `hold` has marked."""
    fallbacks = [getattr(agent.fallback_config, name, None) or [] for name in _FALLBACKS]
    for model in (agent.model, *(model for models in fallbacks for model in models)):
        if isinstance(model, Model) and not is_gated(model):
            mix_in(model, _PausingModel, _askfirst=True)


@dataclass(frozen=True)
class _Held:
    pause: Pause
    # Applies the output guards to a text. Agno runs no post hook on a paused run.
    screen: Callable[[Any], Any]


def hold(call: FunctionCall, pause: Pause, screen: Callable[[Any], Any]) -> None:
    vars(call)[_HELD] = _Held(pause, screen)


def release(call: FunctionCall) -> None:
    """An application's hook may try a held call again, and only the last decision counts."""
    vars(call).pop(_HELD, None)


def _held(marked: object) -> _Held | None:
    return vars(marked).get(_HELD)


class _PausingModel:
    def _base(self) -> Any:
        return super()

    def create_function_call_result(self, function_call: FunctionCall, *args: Any, **options: Any) -> Message:
        message: Message = self._base().create_function_call_result(function_call, *args, **options)
        if held := _held(function_call):
            vars(message)[_HELD] = held
        return message

    def run_function_calls(
        self, function_calls: list[FunctionCall], function_call_results: list[Message], *args: Any, **options: Any
    ) -> Iterator[Any]:
        turn = _Turn(function_calls, function_call_results)
        for event in self._base().run_function_calls(function_calls, function_call_results, *args, **options):
            yield turn.translate(event)
        turn.drop_held_results()

    async def arun_function_calls(
        self, function_calls: list[FunctionCall], function_call_results: list[Message], *args: Any, **options: Any
    ) -> AsyncIterator[Any]:
        # A resumed call is outside the model's loop. Its marked result stays, for `_pause_again` to find.
        turn = None if options.get("skip_pause_check") else _Turn(function_calls, function_call_results)
        async for event in self._base().arun_function_calls(function_calls, function_call_results, *args, **options):
            yield turn.translate(event) if turn else event
        if turn:
            turn.drop_held_results()

    def response(self, messages: list[Message], *args: Any, **options: Any) -> ModelResponse:
        response = _paused_response(messages, options.get("run_response"))
        return _screened(response or self._base().response(messages, *args, **options), messages)

    async def aresponse(self, messages: list[Message], *args: Any, **options: Any) -> ModelResponse:
        response = _paused_response(messages, options.get("run_response"))
        response = response or await self._base().aresponse(messages, *args, **options)
        return await asyncio.to_thread(_screened, response, messages)

    def response_stream(self, messages: list[Message], *args: Any, **options: Any) -> Iterator[Any]:
        run = options.get("run_response")
        again = [_pause_event(execution) for execution in _pause_again(messages, run)]
        for event in again or self._base().response_stream(messages, *args, **options):
            _forget_start(event, run)
            yield event

    async def aresponse_stream(self, messages: list[Message], *args: Any, **options: Any) -> AsyncIterator[Any]:
        run = options.get("run_response")
        if again := _pause_again(messages, run):
            for execution in again:
                yield _pause_event(execution)
            return
        async for event in self._base().aresponse_stream(messages, *args, **options):
            _forget_start(event, run)
            yield event


class _Turn:
    """The calls that the model made in one message."""

    def __init__(self, calls: list[FunctionCall], results: list[Message]) -> None:
        # The application's hooks may change the arguments in place, and will do so again on a resume.
        self._calls = [(call, copy.deepcopy(call.arguments)) for call in calls]
        self._results = results

    def translate(self, event: Any) -> Any:
        """Gives a pause in place of the end of a held call."""
        if not isinstance(event, ModelResponse) or event.event != _COMPLETED or not event.tool_executions:
            return event
        for call, arguments in self._calls:
            if call.call_id == event.tool_executions[0].tool_call_id and (held := _held(call)):
                # This is what ends a streaming loop. Other calls share the function, so it is copied.
                call.function = copy.copy(call.function)
                call.function.requires_confirmation = True
                return _pause_event(_execution(call.call_id, call.function.name, arguments, held))
        return event

    def drop_held_results(self) -> None:
        self._results[:] = [message for message in self._results if not _held(message)]


def _execution(call_id: str | None, tool: str | None, arguments: dict[str, Any] | None, held: _Held) -> ToolExecution:
    note = json.dumps(to_data(held.pause))
    execution = ToolExecution(call_id, tool, arguments or {}, requires_confirmation=True, confirmation_note=note)
    vars(execution)[_HELD] = held
    return execution


def _pause_event(execution: ToolExecution) -> ModelResponse:
    return ModelResponse(tool_executions=[execution], event=_PAUSED)


def _pause_again(messages: list[Message], run: Any) -> list[ToolExecution]:
    """Takes back the results of resumed calls that must still wait, before the model is sent them."""
    executions = []
    for message in list(messages) if run is not None else []:
        earlier = next((tool for tool in run.tools or [] if tool.tool_call_id == message.tool_call_id), None)
        if earlier is not None and (held := _held(message)):
            messages[:] = [other for other in messages if other is not message]
            _forget(run, earlier.tool_call_id)
            executions.append(_execution(earlier.tool_call_id, earlier.tool_name, earlier.tool_args, held))
    return executions


def _paused_response(messages: list[Message], run: Any) -> ModelResponse | None:
    if not (executions := _pause_again(messages, run)):
        return None
    run.requirements = [*(run.requirements or []), *map(RunRequirement, executions)]
    return ModelResponse(tool_executions=executions)


def _forget_start(event: Any, run: Any) -> None:
    """A stream has recorded the call as started, and is about to record it again as paused."""
    if run is not None and isinstance(event, ModelResponse) and event.event == _PAUSED:
        for execution in event.tool_executions or []:
            if vars(execution).pop(_HELD, None):
                _forget(run, execution.tool_call_id)


def _forget(run: Any, call_id: str | None) -> None:
    run.tools = [tool for tool in run.tools or [] if tool.tool_call_id != call_id]
    run.requirements = [
        requirement
        for requirement in run.requirements or []
        if requirement.tool_execution is None or requirement.tool_execution.tool_call_id != call_id
    ]


def _screened(response: ModelResponse, messages: list[Message]) -> ModelResponse:
    """What the model has said before a pause goes to the application and to the session's store."""
    marks = [held for execution in response.tool_executions or [] if (held := vars(execution).pop(_HELD, None))]
    if marks:
        response.content = marks[0].screen(response.content)
        for message in messages:
            if message.role == "assistant" and not message.from_history:
                message.content = marks[0].screen(message.content)
    return response
