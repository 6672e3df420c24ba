"""Interruptions in the OpenAI Agents SDK.

The SDK interrupts a run where a tool's `needs_approval` says so, and does not ask again once the application has
approved the call. The gate must be asked on each resume, so the run's context hides that approval at that one step.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from agents import FunctionTool, RunContextWrapper, RunResult, RunResultStreaming, RunState, Tool, ToolApprovalItem
from agents.util._approvals import evaluate_function_tool_approval, parse_function_tool_arguments

from ._enforcer import is_gated, mix_in
from ._pause import Pause

_NEVER_ASKING = "_askfirst_never_asking"
_PAUSE = "_askfirst_pause"


def pauses(result: RunResult | RunResultStreaming) -> list[Pause]:
    """The gate's interruptions, without those of a tool's own `needs_approval`."""
    return [pause for item in result.interruptions if (pause := vars(item).get(_PAUSE))]


def resumable(result: RunResult | RunResultStreaming) -> RunState[Any]:
    """The state to store and to run later. The gate's interruptions are approved in it, which only has them checked."""
    state = result.to_state()
    for item in result.interruptions:
        if vars(item).get(_PAUSE):
            state.approve(item)
    return state


def let_pause(context: RunContextWrapper[Any], tools: Iterable[Tool]) -> None:
    """`tools` are those of the coming turn, as the application made them."""
    if not is_gated(context):
        mix_in(context, _PausingContext, _askfirst=True)
    functions = [tool for tool in tools if isinstance(tool, FunctionTool)]
    asking = {tool.name for tool in functions if tool.needs_approval is not False}
    vars(context)[_NEVER_ASKING] = {tool.name for tool in functions} - asking


async def needs_own_approval(
    tool: FunctionTool, context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str
) -> bool:
    """The application's approval comes first, so that a yes is collected only when the tool can run."""
    if call_id in _approved(context):
        return False
    return (await evaluate_function_tool_approval(tool, context, json.dumps(arguments), call_id)).outcome != "invoke"


def note_pause(context: RunContextWrapper[Any], call_id: str, pause: Pause | None) -> None:
    _noted(context)[call_id] = pause


class _PausingContext:
    def get_approval_status(self, tool_name: str, call_id: str, **options: Any) -> bool | None:
        """The SDK calls this before and after `needs_approval`, with the item that would be the interruption."""
        status: bool | None = super().get_approval_status(tool_name, call_id, **options)  # type: ignore[misc]
        item = options.get("current_invocation")
        if item is None or options.get("existing_pending") is not None or not _can_pause(item):
            return status
        if parse_function_tool_arguments(item.arguments) is None:
            # The SDK would interrupt this call unasked, because `needs_approval` is now a function. It goes on to the
            # gate's guardrail, as in a run that cannot pause.
            return True if status is None and tool_name in vars(self).get(_NEVER_ASKING, ()) else status
        if pause := _noted(self).pop(call_id, None):
            vars(item)[_PAUSE] = pause
        if not status:
            _approved(self).discard(call_id)
            return status
        _approved(self).add(call_id)
        return None


def _can_pause(item: ToolApprovalItem) -> bool:
    enforcer = getattr(item.agent, "_askfirst", None)
    return enforcer is not None and enforcer.pauses and getattr(item.raw_item, "type", None) == "function_call"


def _approved(context: object) -> set[str]:
    """The ids of the calls whose approval is being hidden."""
    approved: set[str] = vars(context).setdefault("_askfirst_approved", set())
    return approved


def _noted(context: object) -> dict[str, Pause | None]:
    noted: dict[str, Pause | None] = vars(context).setdefault("_askfirst_pauses", {})
    return noted
