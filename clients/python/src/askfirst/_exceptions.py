"""Result guards on a tool's exception, whose text is as likely to reach a model as a result is.

They read its attributes and causes too. If they cannot read an attribute, the caller gets a copy without it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from types import MemberDescriptorType
from typing import Any, NoReturn

from . import _values

# Gives what may be shown of a value, or raises.
Screen = Callable[[Any], Any]

_MAX_EXCEPTIONS = 32
_LINKS = ("__cause__", "__context__")


def screen_exception(error: BaseException, screen: Screen) -> BaseException:
    """`error` itself if guards read all that it carries and change nothing. Otherwise a copy with what they leave."""
    return _Screener(screen).exception(error)


def raise_alone(error: BaseException) -> NoReturn:
    """Even `raise ... from None` keeps the exception that is being handled, as `__context__`."""
    context = error.__context__
    try:
        raise error
    finally:
        error.__context__ = context


class _Screener:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._shown: dict[int, BaseException | None] = {}

    def exception(self, error: BaseException) -> BaseException:
        self._shown[id(error)] = None
        # Alone, so that a pattern with `^` or `$` meets the message as it would a result.
        message = _printed(str, error)
        shown_message = self._screen(message) if message else message

        members = {f"args[{index}]": value for index, value in enumerate(error.args)} | _attributes(error)
        shown: dict[str, Any] = {}
        data: dict[str, Any] = {}
        for name, value in members.items():
            if isinstance(value, BaseException):
                shown[name] = self._related(value)
            elif isinstance(value, list | tuple) and value and all(isinstance(item, BaseException) for item in value):
                related = [self._related(item) for item in value]
                intact = all(old is new for old, new in zip(value, related, strict=True))
                shown[name] = value if intact else [item for item in related if item is not None]
            elif name == "args[0]" and isinstance(value, str) and value == message:
                shown[name] = value if shown_message == message else shown_message
            elif value is not None and _is_readable(value):
                data[name] = value
        shown_data = self._screen(data) if data else data
        shown |= shown_data

        masked = shown_message != message or shown_data is not data
        if not masked and all(shown.get(name) is value for name, value in members.items()):
            # A class that is not written in Python can keep text that only these two show.
            rest = _printed(repr, error) + "\n" + _printed(lambda error: repr(error.__reduce__()[1:]), error)
            if self._screen(rest) == rest:
                self._shown[id(error)] = error
                return error
        args = tuple(shown.pop(f"args[{index}]", None) for index in range(len(error.args)))
        copy = self._shown[id(error)] = _copy(error, shown_message, args, dict.fromkeys(_attributes(error)) | shown)
        # A traceback prints lines of source, which may spell out what was masked.
        return copy if masked else copy.with_traceback(error.__traceback__)

    def _related(self, error: BaseException) -> BaseException | None:
        """None drops it: it closes a cycle, or is one too many."""
        if id(error) in self._shown or len(self._shown) >= _MAX_EXCEPTIONS:
            return self._shown.get(id(error))
        return self.exception(error)


def _attributes(error: BaseException) -> dict[str, Any]:
    slots = [
        name
        for kind in type(error).__mro__
        for name, member in vars(kind).items()
        if isinstance(member, MemberDescriptorType) and not name.startswith("__")
    ]
    # An OSError prints a file name that is set to None, so slots that hold nothing are not copied.
    filled = {name: value for name in (*slots, *_LINKS) if (value := getattr(error, name, None)) is not None}
    return filled | vars(error)


def _copy(error: BaseException, message: str, args: tuple[Any, ...], attributes: dict[str, Any]) -> BaseException:
    """Of the nearest class that prints `message`, so that handlers still catch it. No `__init__` runs."""
    for kind in (kind for kind in type(error).__mro__ if issubclass(kind, BaseException)):
        for values in (args, (message,)):
            with contextlib.suppress(Exception):
                copy = kind.__new__(kind, *values)
                copy.args = values
                for name, value in attributes.items():
                    with contextlib.suppress(AttributeError, TypeError):
                        object.__setattr__(copy, name, value)
                object.__setattr__(copy, "__suppress_context__", error.__suppress_context__)
                if str(copy) == message:
                    return copy
    return RuntimeError(message)


def _is_readable(value: Any) -> bool:
    try:
        _values.plain(value, "an attribute", lenient=True)
    except Exception:
        return False
    return True


def _printed(show: Callable[[BaseException], str], error: BaseException) -> str:
    try:
        return show(error)
    except Exception:
        return ""
