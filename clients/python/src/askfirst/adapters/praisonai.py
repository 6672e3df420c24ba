"""PraisonAI: `agent = protect(Agent(...), gate)`.

Its own extension points do not hold. Approval backends are skipped for repeated calls and under
PRAISONAI_AUTO_APPROVE. Hooks time out, cannot remove an argument, and hide their reason from the model.
"""

from __future__ import annotations

import asyncio
import contextlib
import copy
import os
from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from praisonaiagents.agent.agent import Agent
from praisonaiagents.agents.agents import AgentTeam
from praisonaiagents.approval.backends import AutoApproveBackend
from praisonaiagents.planning.approval import ApprovalCallback
from praisonaiagents.planning.plan import Plan

from .. import Gate, GateError, PlanDecision, PlanStep, Stage, Verdict
from ._enforcer import Call, Enforcer, Reply, Run, Ungated, gate_or_warn, is_gated, log, mix_in, unwrap

__all__ = ["plan_approval", "protect"]

AgentOrTeam = TypeVar("AgentOrTeam", bound=Agent | AgentTeam)
_SEARCH_BRIDGES = ("tool_search", "tool_describe", "tool_call")
_OVERRIDDEN = ("execute_tool", "execute_tool_async", "_execute_tool_impl", "_execute_tool_async_impl", "_start_stream")


def protect(agent: AgentOrTeam, gate: Gate | Ungated, *, app_checks: Collection[Stage] = ()) -> AgentOrTeam:
    """Gates an agent in place, or a team's agents and its plans."""
    if (live := gate_or_warn("PraisonAI", gate)) is None:
        return agent
    enforcer = Enforcer("PraisonAI", live, applies=(Stage.INPUT, Stage.OUTPUT), app_checks=app_checks)
    if isinstance(agent, AgentTeam):
        _require(agent, ("_request_approval", "_request_approval_sync"))
        mix_in(agent, _GatedTeam, _askfirst=_PlanApproval(enforcer))
        agent.auto_approve_plan = False
        _protect_all([*agent.agents, *(task.agent for task in agent.tasks.values())], enforcer)
    else:
        _protect(agent, enforcer)
    return agent


def plan_approval(gate: Gate, *, on_reject: Callable[[Plan], None] | None = None) -> ApprovalCallback:
    """A callback that puts a plan to a person. It allows no tool call: `protect` checks those."""
    # A plan has no input or output to guard.
    return _PlanApproval(Enforcer("PraisonAI", gate, app_checks=(Stage.INPUT, Stage.OUTPUT)), on_reject)


def _require(target: object, methods: Collection[str]) -> None:
    if not all(hasattr(target, method) for method in methods):
        raise GateError(f"the PraisonAI adapter does not support this {type(target).__name__}, or this version")


def _protect(agent: Any, enforcer: Enforcer) -> None:
    _require(agent, _OVERRIDDEN)
    if getattr(agent, "backend", None) is not None:
        raise GateError("the PraisonAI adapter cannot check tools that run in a managed backend: remove `backend`")
    mix_in(agent, _GatedAgent, _askfirst=enforcer)
    _replace_default_approval(agent)
    _protect_all([getattr(handoff, "agent", handoff) for handoff in agent.handoffs or []], enforcer)


def _protect_all(agents: list[Any], enforcer: Enforcer) -> None:
    for agent in agents:
        if agent is not None and not is_gated(agent):
            _protect(agent, enforcer)


def _replace_default_approval(agent: Any) -> None:
    """By default PraisonAI refuses, or asks again about, what a reviewer has approved. The user's setting stays."""
    if agent._approval_config is None and not os.environ.get("PRAISONAI_TOOL_SAFETY"):
        agent._perm_deny = frozenset()
        agent._approval_backend = AutoApproveBackend()


@dataclass
class _Permit:
    """Carries a yes from the outside of PraisonAI's timeouts, hooks and retries to the tool inside them."""

    tool: str
    arguments: dict[str, Any]
    spent: bool = False
    failure: str = "The tool was not run again."


_permit: ContextVar[_Permit | None] = ContextVar("askfirst_praisonai_permit", default=None)


@contextlib.contextmanager
def _permitting(call: Call, run: Run) -> Iterator[None]:
    token = _permit.set(_Permit(call.tool, copy.deepcopy(run.arguments)))
    try:
        yield
    finally:
        _permit.reset(token)


def _redeem(call: Call) -> Run | Reply | None:
    """None means that this is not the call that was checked, as when a hook has changed it."""
    permit = _permit.get()
    if permit is None:
        return None
    if permit.spent:
        return Reply(permit.failure)
    permit.spent = True
    return Run(call.arguments) if (permit.tool, permit.arguments) == (call.tool, call.arguments) else None


def _noted(result: Any) -> Any:
    permit = _permit.get()
    if permit is not None and isinstance(result, dict) and result.get("error"):
        permit.failure = str(result["error"])
    return result


def _inner_answer(reply: Reply) -> Any:
    # PraisonAI does not retry a result with this mark.
    return {"error": reply.text, "approval_denied": True} if reply.is_error else reply.text


class _GatedAgent:
    _askfirst: Enforcer

    def __init__(self, *args: Any, **options: Any) -> None:
        # Only clones are made this way.
        super().__init__(*args, **options)
        _replace_default_approval(self)

    def _base(self) -> Any:
        return super()

    def _as_it_would_run(self, name: str, arguments: Any, call_id: str | None, tools: Any = None) -> Call:
        """PraisonAI runs `Delete-File` as `delete_file`, and passes `Path=` as `path`. The policy must see those."""
        agent = self._base()
        named = (
            agent._iter_active_named_tools() if tools is None else ((agent._get_tool_display_name(t), t) for t in tools)
        )
        tool = next((tool for known, tool in named if known == name), None)
        if tool is None and tools is None and (tool := agent._self_repair_tool_name(name)) is not None:
            name = agent._get_tool_display_name(tool)
        if tool is not None and isinstance(arguments, dict):
            arguments = agent._cast_arguments(agent._resolve_callable_signature_target(tool), arguments)
        return Call(name, {} if arguments is None else arguments, call_id or "")

    def execute_tool(self, function_name: str, arguments: Any, tool_call_id: str | None = None) -> Any:
        if function_name in _SEARCH_BRIDGES and getattr(self, "_tool_search_config", None) is not None:
            # The tool behind a bridge comes back through here.
            return self._base().execute_tool(function_name, arguments, tool_call_id)
        call = self._as_it_would_run(function_name, arguments, tool_call_id)
        outcome = self._askfirst.decide(call)
        if isinstance(outcome, Reply):
            return outcome.text
        try:
            with _permitting(call, outcome):
                result = self._base().execute_tool(call.tool, outcome.arguments, tool_call_id)
        except Exception as error:
            raise self._askfirst.show_error(call, error) from None
        return unwrap(self._askfirst.show(call, result))

    async def execute_tool_async(
        self, function_name: str, arguments: Any, tool_call_id: str | None = None, tools_override: Any = None
    ) -> Any:
        call = self._as_it_would_run(function_name, arguments, tool_call_id, tools_override)
        outcome = await self._askfirst.adecide(call)
        if isinstance(outcome, Reply):
            return outcome.text
        try:
            with _permitting(call, outcome):
                result = await self._base().execute_tool_async(
                    call.tool, outcome.arguments, tool_call_id, tools_override
                )
        except Exception as error:
            raise await asyncio.to_thread(self._askfirst.show_error, call, error) from None
        return unwrap(await self._askfirst.ashow(call, result))

    # These two never wait for a person: after PraisonAI's timeout, a late yes would run a call that nobody awaits.
    def _execute_tool_impl(self, function_name: str, arguments: Any) -> Any:
        outcome = _redeem(Call(function_name, arguments))
        if outcome is None:
            outcome = self._askfirst.decide(self._as_it_would_run(function_name, arguments, None), timeout=0)
        if isinstance(outcome, Reply):
            return _inner_answer(outcome)
        return _noted(self._base()._execute_tool_impl(function_name, outcome.arguments))

    async def _execute_tool_async_impl(
        self, function_name: str, arguments: Any, tool_call_id: str | None = None, tools_override: Any = None
    ) -> Any:
        outcome = _redeem(Call(function_name, arguments))
        if outcome is None:
            call = self._as_it_would_run(function_name, arguments, tool_call_id, tools_override)
            outcome = await self._askfirst.adecide(call, timeout=0)
        if isinstance(outcome, Reply):
            return _inner_answer(outcome)
        run = self._base()._execute_tool_async_impl
        return _noted(await run(function_name, outcome.arguments, tool_call_id, tools_override))

    def chat(self, prompt: Any, *args: Any, **options: Any) -> Any:
        if self._streams(options):
            self._askfirst.refuse_streaming()
        answer = self._base().chat(self._askfirst.screen(Stage.INPUT, prompt), *args, **options)
        return self._askfirst.screen(Stage.OUTPUT, answer)

    async def achat(self, prompt: Any, *args: Any, **options: Any) -> Any:
        if self._streams(options):
            await asyncio.to_thread(self._askfirst.refuse_streaming)
        answer = await self._base().achat(await self._askfirst.ascreen(Stage.INPUT, prompt), *args, **options)
        return await self._askfirst.ascreen(Stage.OUTPUT, answer)

    def _start_stream(self, prompt: Any, **options: Any) -> Any:
        self._askfirst.refuse_streaming()
        return self._base()._start_stream(self._askfirst.screen(Stage.INPUT, prompt), **options)

    def _streams(self, options: dict[str, Any]) -> bool:
        return bool(getattr(self, "stream", False) if options.get("stream") is None else options["stream"])


class _GatedTeam:
    """A team takes no callback, and with no terminal it approves every plan."""

    _askfirst: _PlanApproval

    def _request_approval_sync(self, plan: Plan) -> bool:
        return self._askfirst(plan)

    async def _request_approval(self, plan: Plan) -> bool:
        return await self._askfirst.async_call(plan)


class _PlanApproval(ApprovalCallback):  # type: ignore[misc]
    def __init__(self, enforcer: Enforcer, on_reject: Callable[[Plan], None] | None = None) -> None:
        super().__init__(approve_fn=self.__call__, on_reject=on_reject)
        self._gate = enforcer.gate

    def __call__(self, plan: Plan) -> bool:
        try:
            return self._settle(plan, self._gate.check_plan(plan.name, _steps(plan)))
        except GateError as error:
            return self._reject(plan, str(error))

    async def async_call(self, plan: Plan) -> bool:
        try:
            return self._settle(plan, await self._gate.acheck_plan(plan.name, _steps(plan)))
        except GateError as error:
            return self._reject(plan, str(error))

    def _settle(self, plan: Plan, decision: PlanDecision) -> bool:
        if decision.verdict is not Verdict.ALLOW:
            return self._reject(plan, decision.reason)
        plan.approve()
        return True

    def _reject(self, plan: Plan, reason: str) -> bool:
        log.warning("the plan %r was not approved: %s", plan.name, reason)
        if self.on_reject is not None:
            self.on_reject(plan)
        return False


def _steps(plan: Plan) -> list[PlanStep]:
    """Prose, because PraisonAI's steps name tools but have no arguments for a reviewer to approve."""
    return [
        PlanStep(f"{step.description} (tools: {', '.join(step.tools)})" if step.tools else step.description)
        for step in plan.steps
    ]
