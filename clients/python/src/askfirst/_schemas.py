"""Pydantic models and Python signatures as schemas of their defaults. Import it only where pydantic is installed."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Collection, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from . import _values
from ._defaults import FACTORY, Schema

_ANY: TypeAdapter[Any] = TypeAdapter(Any)
_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def of_model(model: Any, *, without: Collection[str] = ()) -> Schema:
    """`model` is a pydantic model, of either major version, or is a JSON Schema already."""
    if isinstance(model, Mapping):
        return model
    if hasattr(model, "model_json_schema"):
        schema: dict[str, Any] = model.model_json_schema(schema_generator=_Generator)
    else:
        schema = model.schema()
    for name in without:
        schema.get("properties", {}).pop(name, None)
    return schema


def of_function(function: Callable[..., Any], *, only: Collection[str] | None = None) -> Iterator[Schema]:
    """One schema for each parameter, so that an annotation that cannot be read hides no other."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    for parameter in parameters:
        if parameter.kind in _BY_NAME and (only is None or parameter.name in only):
            try:
                yield _of_parameter(parameter, _annotation(parameter, scope))
            except (NameError, AttributeError, SyntaxError, TypeError, PydanticUserError):
                yield _of_parameter(parameter, Any)


def _annotation(parameter: inspect.Parameter, scope: dict[str, Any]) -> Any:
    if parameter.annotation is parameter.empty:
        return Any
    holder = SimpleNamespace(__annotations__={"value": parameter.annotation})
    return typing.get_type_hints(holder, scope, include_extras=True)["value"]


def _of_parameter(parameter: inspect.Parameter, annotation: Any) -> Schema:
    default = ... if parameter.default is parameter.empty else parameter.default
    model = create_model("Arguments", __config__=ConfigDict(arbitrary_types_allowed=True), value=(annotation, default))
    schema = of_model(model)
    properties = schema.get("properties", {})
    if "value" in properties:
        member = properties[parameter.name] = properties.pop("value")
        if member.get("default") is not None and default is not ... and not isinstance(default, FieldInfo):
            # The object itself, since nothing may be there to turn JSON back into a path or an enum.
            member[FACTORY] = lambda: default
    return schema


class _Generator(GenerateJsonSchema):
    def default_schema(self, schema: Any) -> dict[str, Any]:
        described = dict(self.generate_inner(schema["schema"]))
        if "default" in schema:
            described["default"] = _as_json(schema["default"])
        elif not schema.get("default_factory_takes_data"):
            described[FACTORY] = lambda: _made_by(schema["default_factory"])
        return described

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {}

    def sort(self, value: dict[str, Any], parent_key: str | None = None) -> dict[str, Any]:
        return value


def _made_by(factory: Callable[[], Any]) -> Any:
    """A new value each time, such as a random id, would keep a repeated call from finding its approval."""
    value = _as_json(factory())
    return value if value == _as_json(factory()) else None


def _as_json(default: Any) -> Any:
    """None for what no model could have sent, such as a connection or a sentinel."""
    try:
        return _values.plain(_ANY.dump_python(default, by_alias=True), "a default")
    except (_values.Unencodable, ValueError):
        return None
