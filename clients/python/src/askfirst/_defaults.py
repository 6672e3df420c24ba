"""The defaults that a tool declares, filled in so that the policy judges the values with which the tool will run.

The policy does not see a field's or a schema's default that is None, has no JSON form, or is new each time, as a random
id is. The adapters treat the defaults of a signature in the same way.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from . import _values
from ._errors import GateError

# A JSON Schema. Where a function makes a default, FACTORY holds that function.
Schema = Mapping[str, Any]
FACTORY = "x-default-factory"

_EMPTY: tuple[object, ...] = (None, False, 0, 0.0, "", [], {})
_MAX_STEPS = 1_000_000


def with_defaults(arguments: Mapping[str, Any], schemas: Iterable[Schema]) -> dict[str, Any]:
    """Where two schemas give a default, the first counts. A default of None stands for no value, and is left out."""
    filled = dict(arguments)
    try:
        for schema in schemas:
            filled = _Filler(schema).fill(filled, schema)
    except GateError:
        raise
    except Exception as error:
        # Only the type, because the message may come from the tool's own code.
        raise GateError(f"the tool's defaults cannot be read ({type(error).__name__}): correct its schema") from error
    return filled


def is_empty(value: Any) -> bool:
    return any(_values.same(value, nothing) for nothing in _EMPTY)


def dropped_default(arguments: Mapping[str, Any], schemas: Iterable[Schema]) -> str | None:
    """The name of an absent member for which the tool would take a default that is not empty."""
    added = _additions(arguments, with_defaults(arguments, schemas))
    return next((name for name, default in added if not is_empty(default)), None)


def _additions(before: Any, after: Any) -> Iterator[tuple[str, Any]]:
    """The members, at any depth, that filling has added."""
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for name, member in after.items():
            yield from _additions(before[name], member) if name in before else [(name, member)]
    elif isinstance(before, list) and isinstance(after, list):
        for old, new in zip(before, after, strict=True):
            yield from _additions(old, new)


class _Filler:
    """Gives back the value itself wherever it adds nothing."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self._steps = 0

    def fill(self, value: Any, schema: Any) -> Any:
        if not isinstance(value, dict | list):
            return value
        for part in self._parts(schema):
            value = self._fill_object(value, part) if isinstance(value, dict) else self._fill_list(value, part)
            for keyword in ("anyOf", "oneOf"):
                value = self._fill_union(value, part.get(keyword) or [])
        return value

    def _fill_object(self, value: dict[str, Any], schema: Schema) -> dict[str, Any]:
        filled = dict(value)
        properties, patterns = schema.get("properties") or {}, schema.get("patternProperties") or {}
        for name, member in properties.items():
            if name not in filled and (default := self._default(member)) is not None:
                filled[name] = default
        for name in filled:
            members = [properties[name]] if name in properties else []
            members += [member for pattern, member in patterns.items() if re.search(pattern, name)]
            for member in members or [schema.get("additionalProperties")]:
                filled[name] = self.fill(filled[name], member)
        return value if all(name in value and value[name] is member for name, member in filled.items()) else filled

    def _fill_list(self, value: list[Any], schema: Schema) -> list[Any]:
        first, rest = schema.get("prefixItems") or [], schema.get("items")
        if isinstance(rest, list):
            first, rest = rest, schema.get("additionalItems")
        filled = [self.fill(item, first[index] if index < len(first) else rest) for index, item in enumerate(value)]
        return value if all(old is new for old, new in zip(value, filled, strict=True)) else filled

    def _fill_union(self, value: Any, choices: list[Any]) -> Any:
        """Only the tool knows which choice it takes, so none that fits may have a default left to add."""
        fitting = [choice for choice in choices if self._fits(value, choice)] or choices
        if not fitting:
            return value
        best = max(fitting, key=lambda choice: self._known_names(value, choice))
        filled = self.fill(value, best)
        for other in [choice for choice in fitting if self._fits(filled, choice)] or fitting:
            if other is not best and (added := next(_additions(filled, self.fill(filled, other)), None)):
                raise GateError(f"the arguments fit several forms with different defaults: give `{added[0]}` a value")
        return filled

    def _fits(self, value: Any, schema: Any) -> bool:
        for part in self._parts(schema):
            kind = "object" if isinstance(value, dict) else "array"
            if kind not in part.get("type", kind):
                return False
            if isinstance(value, dict):
                properties = part.get("properties") or {}
                closed = part.get("additionalProperties") is False and not part.get("patternProperties")
                if set(part.get("required") or ()) - value.keys() or (closed and value.keys() - properties.keys()):
                    return False
                if not all(self._may_be(value[name], properties[name]) for name in value.keys() & properties.keys()):
                    return False
        return True

    def _may_be(self, value: Any, schema: Any) -> bool:
        return all(
            value == part.get("const", value) and value in part.get("enum", [value]) for part in self._parts(schema)
        )

    def _known_names(self, value: Any, schema: Any) -> int:
        names = {name for part in self._parts(schema) for name in part.get("properties") or ()}
        return len(names & value.keys()) if isinstance(value, dict) else 0

    def _default(self, schema: Any) -> Any:
        for part in self._parts(schema):
            if FACTORY in part:
                return part[FACTORY]()
            if "default" in part:
                return copy.deepcopy(part["default"])
            for choice in (*(part.get("anyOf") or ()), *(part.get("oneOf") or ())):
                if (default := self._default(choice)) is not None:
                    return default
        return None

    def _parts(self, schema: Any) -> Iterator[Schema]:
        """The schema, and each that it includes."""
        if not isinstance(schema, Mapping):
            return
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise GateError("the arguments are too large or too deep to fill in their defaults: send less")
        yield schema
        if "$ref" in schema:
            yield from self._parts(self._target(schema["$ref"]))
        for part in schema.get("allOf") or ():
            yield from self._parts(part)

    def _target(self, reference: str) -> Any:
        """None for what is not in this schema, which therefore declares no default."""
        start, *steps = unquote(reference).split("/")
        target: Any = self._root if start == "#" else None
        for step in steps:
            members = {str(index): item for index, item in enumerate(target)} if isinstance(target, list) else target
            target = members.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(members, Mapping) else None
        return target
