"""Between the validated arguments that a Pydantic AI toolset gets and the JSON that the policy judges."""

from __future__ import annotations

import copy
import inspect
import sys
from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_ai import RunContext
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ModelResponse
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
from pydantic_core import to_json

from .. import _schemas, _values
from .._defaults import Schema
from ._enforcer import Call

_ANY: TypeAdapter[Any] = TypeAdapter(Any)


def call_of(name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]) -> Call:
    """The model's own arguments, unless a hook or the application has changed them since."""
    arguments = _as_sent(ctx)
    if arguments is None or not _lead_to(arguments, tool_args, ctx, tool):
        arguments = _as_json(tool_args, tool)
    return Call(name, arguments, ctx.tool_call_id or "", _server(tool), lambda: _declared(tool))


async def validated(
    call: Call, allowed: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
) -> dict[str, Any]:
    """The tool gets what was allowed, and never the objects that it would have got without the gate."""
    try:
        arguments = _validate(allowed, ctx, tool)
    except ValueError:
        raise ToolFailed("The tool did not run. The arguments that were allowed do not fit its parameters.") from None
    if tool.args_validator_func is not None and not _values.same(allowed, call.filled(call.arguments)):
        checked = tool.args_validator_func(ctx, **arguments)
        if inspect.isawaitable(checked):
            await checked
    return arguments


def _validate(arguments: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]) -> dict[str, Any]:
    # As JSON, because a strict field takes a date or an enum from text only there.
    result: dict[str, Any] = tool.args_validator.validate_json(to_json(arguments), context=ctx.validation_context)
    return result


def _as_sent(ctx: RunContext[Any]) -> dict[str, Any] | None:
    response = next((message for message in reversed(ctx.messages) if isinstance(message, ModelResponse)), None)
    for part in response.tool_calls if response else []:
        if part.tool_call_id == ctx.tool_call_id:
            return copy.deepcopy(part.args_as_dict())
    return None


def _lead_to(sent: dict[str, Any], tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]) -> bool:
    try:
        actual, expected = _dump(tool_args), _dump(_validate(sent, ctx, tool))
        if actual == expected:
            return True
        # A default that is new each time, such as a random id, is no change.
        again = _dump(_validate(sent, ctx, tool))
    except ValidationError:
        return False
    return actual.keys() == expected.keys() and all(
        actual[name] == value or again.get(name) != value for name, value in expected.items()
    )


def _dump(tool_args: dict[str, Any]) -> dict[str, Any]:
    dumped: dict[str, Any] = _ANY.dump_python(tool_args, by_alias=True, exclude_unset=True)
    return dumped


def _as_json(tool_args: dict[str, Any], tool: ToolsetTool[Any]) -> Any:
    """A function whose only parameter is a model is offered that model's fields."""
    single = getattr(_function_schema(tool), "single_arg_name", None)
    dumped = _dump(tool_args)
    return dumped.get(single, dumped) if single else dumped


def _function_schema(tool: ToolsetTool[Any]) -> Any:
    while (source := getattr(tool, "source_tool", None)) is not None:
        tool = source
    return getattr(getattr(tool, "call_func", None), "__self__", None)


def _declared(tool: ToolsetTool[Any]) -> Iterator[Schema]:
    """The tool's JSON Schema lacks the defaults that a factory makes, which its function's annotations have."""
    offered, described = tool.tool_def.parameters_json_schema, _function_schema(tool)
    if (function := getattr(described, "function", None)) is not None:
        if single := described.single_arg_name:
            for schema in _schemas.of_function(function, only=[single]):
                yield {**schema["properties"][single], "$defs": schema.get("$defs", {})}
        else:
            yield from _schemas.of_function(function, only=offered.get("properties") or ())
    yield offered


def _server(tool: ToolsetTool[Any]) -> str:
    """The `id` of the MCP toolset that the tool comes from. That module needs packages that may be absent."""
    if (mcp := sys.modules.get("pydantic_ai.mcp")) is None:
        return ""
    leaves: list[AbstractToolset[Any]] = []
    tool.toolset.apply(leaves.append)
    servers = {leaf.id for leaf in leaves if isinstance(leaf, mcp.MCPToolset)}
    return (tool.tool_def.toolset_id or "") if tool.tool_def.toolset_id in servers else ""
