"""The session, user and context that `with gate.session(...)` sets for the current thread or task."""

from __future__ import annotations

import contextlib
import os
import uuid
from collections.abc import Generator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Scope:
    """`user` is None where the gate's own applies. `context` is laid over the gate's."""

    session: str = ""
    user: str | None = None
    context: tuple[tuple[str, str], ...] = ()

    def narrowed(self, session: str | None, user: str | None, context: Mapping[str, str] | None) -> Scope:
        """Keeps whatever is not given."""
        return Scope(
            session or self.session,
            self.user if user is None else user,
            tuple({**dict(self.context), **(context or {})}.items()),
        )


_scope: ContextVar[Scope] = ContextVar("askfirst_scope")
_PROGRAM = uuid.uuid4().hex


def current_scope() -> Scope:
    """Outside any session, the process is one session.

    The empty name would share approvals and grants with other programs, and a name for each call would escape limits
    and labels. The process id keeps forked workers apart.
    """
    return _scope.get(None) or Scope(f"process-{_PROGRAM}-{os.getpid()}")


@contextlib.contextmanager
def entered(scope: Scope) -> Generator[None, None, None]:
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)
