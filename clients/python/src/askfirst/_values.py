"""Python values as the JSON that the policy judges, and back. What JSON would misstate is refused."""

from __future__ import annotations

import copy
import dataclasses
import datetime
import json
import math
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from ._errors import GateError

_MAX_DEPTH = 128
_TIMES = (datetime.date, datetime.time)
_COLLECTIONS = (list, tuple, set, frozenset)


class Unencodable(GateError):
    """The message names types and places, never values: it may reach a model or a log."""


def plain(value: Any, where: str, *, lenient: bool = False, depth: int = 0) -> Any:
    """A copy of JSON's types alone. `lenient` is for results, where only the text in them matters."""

    def inner(member: Any, name: str = "") -> Any:
        return plain(member, name if name and not lenient else where, lenient=lenient, depth=depth + 1)

    if depth > _MAX_DEPTH:
        raise Unencodable(f"{where[:80]} nests too deep or contains itself")
    if isinstance(value, Enum):
        return inner(value.value)
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float | Decimal):
        return _number(value, where, lenient)
    if isinstance(value, PurePath | UUID):
        return str(value)
    if isinstance(value, _TIMES):
        return value.isoformat()
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((inner(item) for item in value), key=_canonical)
    if lenient and isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    members = _members(value)
    if members is None:
        raise Unencodable(f"{where} holds a {type(value).__name__}, which the policy cannot read: use JSON values")
    if lenient and (computed := getattr(type(value), "model_computed_fields", None)):
        # Pydantic prints these with the fields.
        members = {**members, **{name: getattr(value, name) for name in computed}}
    if not lenient and not all(isinstance(name, str) for name in members):
        raise Unencodable(f"{where} has a key that is not a string: JSON has no others")
    names = [name if isinstance(name, str) else _canonical(name) for name in map(inner, members)]
    if len(set(names)) != len(names):
        raise Unencodable(f"{where} has two keys that are the same in JSON")
    return {name: inner(member, f"{where}.{name}") for name, member in zip(names, members.values(), strict=True)}


def encode(value: Any, where: str) -> str:
    try:
        text = json.dumps(plain(value, where), ensure_ascii=False, separators=(",", ":"))
        text.encode()
    except ValueError as error:
        raise Unencodable(f"{where} holds invalid Unicode or an integer that is too long for JSON") from error
    return text


def encode_object(value: Mapping[str, Any] | None, where: str) -> str:
    if value is not None and not isinstance(value, Mapping):
        raise Unencodable(f"{where} must be a mapping from name to value, not a {type(value).__name__}")
    return encode({} if value is None else value, where)


def decode(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise GateError("the daemon's answer holds invalid JSON: check that the address is askfirst's") from error


def decode_object(text: str) -> dict[str, Any]:
    value = decode(text)
    if not isinstance(value, dict):
        raise GateError("the daemon's answer lacks a JSON object: check that the address is askfirst's")
    return value


def same(first: Any, second: Any, *, lenient: bool = False) -> bool:
    """Whether the policy would see no difference. Unlike with `==`, 1, 1.0 and True all differ."""
    try:
        return _canonical(plain(first, "", lenient=lenient)) == _canonical(plain(second, "", lenient=lenient))
    except (Unencodable, ValueError):
        return False


def restore(original: Any, changed: Any, *, lenient: bool = False) -> Any:
    """`changed`, which is JSON, in the types of `original` wherever they hold exactly that value."""
    if same(original, changed, lenient=lenient):
        return original
    try:
        rebuilt = _rebuild(original, changed, lenient)
    except (TypeError, ValueError, AttributeError, ArithmeticError):
        return changed
    return rebuilt if same(rebuilt, changed, lenient=lenient) else changed


def _rebuild(original: Any, changed: Any, lenient: bool) -> Any:
    if isinstance(original, Enum | PurePath | UUID):
        return type(original)(changed)
    if isinstance(original, Decimal):
        return Decimal(str(changed))
    if isinstance(original, _TIMES):
        return type(original).fromisoformat(changed)
    if isinstance(original, _COLLECTIONS) and isinstance(changed, list):
        items = [restore(old, new, lenient=lenient) for old, new in zip(original, changed, strict=False)]
        items += changed[len(items) :]
        if hasattr(original, "_make"):
            return original._make(items)
        return next(kind for kind in _COLLECTIONS if isinstance(original, kind))(items)
    before = _members(original)
    if before is None or not isinstance(changed, dict):
        return changed
    after = {name: restore(before.get(name), new, lenient=lenient) for name, new in changed.items()}
    if isinstance(original, Mapping) or lenient:
        # A copied object could keep, outside its fields, the text that was masked.
        return after
    if not dataclasses.is_dataclass(original):
        return original.model_copy(update=after)
    rebuilt = copy.copy(original)
    for name, member in after.items():
        object.__setattr__(rebuilt, name, member)
    return rebuilt


def _members(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_fields") and hasattr(value, "model_copy"):
        # Not pydantic's model_dump, whose serializers and exclusions can hide what the tool will read.
        return dict(iter(value))
    return None


def _number(value: float | Decimal, where: str, lenient: bool) -> float | int | str:
    if isinstance(value, float):
        if math.isfinite(value):
            return value
    elif value.is_finite() and math.isfinite(value):
        if value == value.to_integral_value():
            return int(value)
        if Decimal(repr(float(value))) == value:
            return float(value)
    if lenient:
        return str(value)
    raise Unencodable(f"{where} holds a number that JSON cannot carry exactly: pass it as a string")


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
