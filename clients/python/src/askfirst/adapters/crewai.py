"""CrewAI: `protect(gate)`, once, for every crew and agent in the process.

The policy sees tool names in snake case, and a wait blocks the calling thread. Register your `before_tool_call` hooks
before a crew starts. Under a scoped one, which CrewAI always runs last, every call is denied.
"""

from __future__ import annotations

import contextlib
import threading
import traceback
from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from crewai.hooks import ToolCallHookContext
from crewai.hooks.dispatch import (
    HookAborted,
    InterceptionPoint,
    get_global_hook_list,
    get_hooks,
    get_scoped_hooks,
    register,
    unregister,
)
from crewai.tools.structured_tool import CrewStructuredTool
from crewai.tools.tool_failure import detect_tool_failure

from .. import Gate, Stage, _schemas, _values
from .._defaults import Schema
from .._outcome import Outcome
from ._enforcer import Call, Enforcer, Reply, Ungated, UnmetDuty, gate_or_warn, log, unwrap

__all__ = ["protect"]

Hook = Callable[[ToolCallHookContext], bool]

_BEFORE_TOOL = InterceptionPoint.PRE_TOOL_CALL
_NOT_LAST = Reply(
    "The tool did not run: a hook comes after askfirst's, and could change the call. Make the same call again. "
    "If this repeats, the application must register its scoped tool hooks globally."
)


def protect(gate: Gate | Ungated, *, app_checks: Collection[Stage] = ()) -> contextlib.ExitStack:
    """The gate is in force at once. Closing what is returned, or leaving a `with` on it, removes the gate."""
    installed = contextlib.ExitStack()
    if (live := gate_or_warn("CrewAI", gate)) is None:
        return installed
    if any(isinstance(getattr(hook, "__self__", None), _Hooks) for hook in get_hooks(_BEFORE_TOOL)):
        raise ValueError("CrewAI already has a gate, and its hooks are for the whole process: close that one first")
    hooks = _Hooks(Enforcer("CrewAI", live, app_checks=app_checks))
    for point, hook in (
        (InterceptionPoint.INPUT, hooks.start_run),
        (InterceptionPoint.POST_TOOL_CALL, hooks.after_tool),
        (InterceptionPoint.OUTPUT, hooks.require_duties),
    ):
        register(point, hook)
        installed.callback(unregister, point, hook)
    installed.enter_context(hooks.around_other_hooks())
    return installed


@dataclass
class _Attempt:
    tool: object
    # The same dict reaches both hooks, which is all that ties them together.
    arguments: dict[str, Any]
    reply: Reply | None
    error: Exception | None = None
    outcome: Outcome = field(default_factory=Outcome)


_attempt: ContextVar[_Attempt | None] = ContextVar("askfirst_crewai_attempt", default=None)


class _Hooks:
    """CrewAI runs the tool if a hook is async or raises, so these are sync and catch everything."""

    def __init__(self, enforcer: Enforcer) -> None:
        self._enforcer = enforcer
        self._lock = threading.Lock()
        self._judge: Hook | None = None

    @contextlib.contextmanager
    def around_other_hooks(self) -> Iterator[None]:
        """The application's hooks may change a call, so they run between these two."""
        get_global_hook_list(_BEFORE_TOOL).insert(0, self._note_arguments)
        self._judge = self._register_judge()
        try:
            yield
        finally:
            with self._lock:
                unregister(_BEFORE_TOOL, self._judge)
                unregister(_BEFORE_TOOL, self._note_arguments)
                self._judge = None

    def _note_arguments(self, context: ToolCallHookContext) -> None:
        vars(context)["_askfirst_arguments"] = context.tool_input

    def _register_judge(self) -> Hook:
        """A new object for each place, since a call under way keeps the order of hooks with which it began."""

        def judge(context: ToolCallHookContext) -> bool:
            return self._before_tool(context, judge)

        register(_BEFORE_TOOL, judge)
        return judge

    def _move_last(self) -> None:
        with self._lock:
            if (old := self._judge) is not None and get_hooks(_BEFORE_TOOL)[-1:] != [old]:
                # In this order, so that there is no moment without a gate.
                self._judge = self._register_judge()
                unregister(_BEFORE_TOOL, old)

    def start_run(self, context: object) -> None:
        self.require_duties(context)
        self._move_last()

    def require_duties(self, _context: object) -> None:
        try:
            self._enforcer.refresh()
        except UnmetDuty as error:
            raise HookAborted(str(error)) from error

    def _before_tool(self, context: ToolCallHookContext, judge: Hook) -> bool:
        # The tool gets the original dict, even if a hook has put another in its place.
        context.tool_input = vars(context).get("_askfirst_arguments", context.tool_input)
        attempt = _Attempt(
            context.tool, context.tool_input, Reply("The tool did not run: askfirst could not check it.")
        )
        _attempt.set(attempt)
        try:
            if get_hooks(_BEFORE_TOOL)[-1:] == [judge] and not get_scoped_hooks(_BEFORE_TOOL):
                attempt.reply = self._decide(context, attempt)
            else:
                attempt.reply = _NOT_LAST
                self._move_last()
        except UnmetDuty as error:
            log.error("%s", error)
            attempt.reply = Reply(f"The tool did not run: {error}")
        except Exception:
            log.exception("%r was denied, because the check failed", context.tool_name)
        if attempt.reply is not None:
            attempt.outcome.report("not_run")
        return attempt.reply is None

    def _decide(self, context: ToolCallHookContext, attempt: _Attempt) -> Reply | None:
        call = Call(context.tool_name, context.tool_input, schemas=lambda: _declared(context.tool))
        step = self._enforcer.decide(call)
        if isinstance(step, Reply):
            return step
        attempt.outcome = step.outcome
        if type(context.tool) is CrewStructuredTool:
            object.__setattr__(context.tool, "__class__", _CheckedTool)
        # CrewAI may drop what is added to `{}`. That does no harm to defaults, which the tool then adds itself.
        may_drop = not context.tool_input and not isinstance(context.tool, _CheckedTool)
        if may_drop and step.arguments and not _values.same(step.arguments, call.filled({})):
            return Reply("The tool did not run: CrewAI cannot add arguments to a call of this tool that has none.")
        context.tool_input.clear()
        context.tool_input.update(step.arguments)
        return None

    def after_tool(self, context: ToolCallHookContext) -> str | None:
        """Runs after a blocked call too, which is the only way to give the model a reason."""
        attempt = _attempt.get()
        _attempt.set(None)
        if attempt is not None and attempt.arguments is not context.tool_input:
            attempt = None
        if attempt is not None and attempt.reply is not None:
            return attempt.reply.text
        try:
            if attempt is not None:
                _report_native_call(attempt.outcome, context)
            shown = str(unwrap(self._enforcer.show(Call(context.tool_name, {}), context.tool_result)))
        except Exception:
            log.exception("the result of %r was withheld, because the check failed", context.tool_name)
            shown = "The tool ran, but its result was withheld. askfirst could not check it."
        if context.tool_result is None or shown == context.tool_result:
            return None
        # `result_as_answer` takes the task's answer from this record.
        for record in getattr(context.agent, "tools_results", None) or []:
            if str(record.get("result")) == context.tool_result:
                record["result"] = shown
        return shown


def _report_native_call(outcome: Outcome, context: ToolCallHookContext) -> None:
    """A hook gets an error or a cached result as if the tool had returned it. Only its caller's variables tell."""
    for frame, _ in traceback.walk_stack(None):
        if "after_hook_context" not in frame.f_code.co_varnames:
            continue
        known = frame.f_locals
        if known.get("after_hook_context") is context and {"from_cache", "tool_failure"} <= known.keys():
            if known["from_cache"] or known.get("max_usage_reached"):
                outcome.report("not_run")
            elif known["tool_failure"] is not None:
                outcome.report("failed")
            else:
                outcome.returned(context.raw_tool_result)
        return


def _returned(outcome: Outcome, result: Any) -> Any:
    if detect_tool_failure(result) is not None:
        outcome.report("failed")
    return outcome.returned(result)


def _declared(tool: Any) -> Iterator[Schema]:
    if (model := getattr(tool, "args_schema", None)) is not None:
        yield _schemas.of_model(model)
    elif (function := getattr(tool, "func", None)) is not None:
        yield from _schemas.of_function(function)


class _CheckedTool(CrewStructuredTool):
    """Without native tool calls, CrewAI reruns a tool that raises, with no hook, and drops what is added to `{}`."""

    def invoke(self, input: Any, *args: Any, **options: Any) -> Any:
        with _once(self, input) as (arguments, outcome):
            return _returned(outcome, super().invoke(arguments, *args, **options))

    async def ainvoke(self, input: Any, *args: Any, **options: Any) -> Any:
        with _once(self, input) as (arguments, outcome):
            return _returned(outcome, await super().ainvoke(arguments, *args, **options))


@contextlib.contextmanager
def _once(tool: CrewStructuredTool, arguments: Any) -> Iterator[tuple[Any, Outcome]]:
    attempt = _attempt.get()
    if attempt is None or attempt.tool is not tool:
        yield arguments, Outcome()
        return
    if attempt.error is not None:
        raise attempt.error
    # A tool that delegates makes attempts of its own.
    token = _attempt.set(None)
    try:
        with attempt.outcome.on_error("failed"):
            yield arguments or attempt.arguments, attempt.outcome
    except Exception as error:
        attempt.error = error
        raise
    finally:
        _attempt.reset(token)
