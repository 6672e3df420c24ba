"""The two ways in which a call does not go ahead: the gate said no, or it could not be asked."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._results import Decision


class GateError(RuntimeError):
    """There is no usable answer, which is never permission. `code` names the gRPC status, if there was one."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class Denied(PermissionError):
    """A call may not run, or a text may not be shown. `reason` is written for the model."""

    def __init__(self, reason: str, decision: Decision | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.decision = decision


class StillPending(Denied):
    """Nobody answered within the timeout. The approval stays open, and the same call picks it up again."""

    def __init__(self, reason: str, decision: Decision | None = None, *, approval_id: str = "") -> None:
        super().__init__(reason, decision)
        self.approval_id = approval_id if decision is None else decision.approval_id
