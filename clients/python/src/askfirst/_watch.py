"""Follows the daemon's approvals on a thread, so that a slow callback never makes the stream fall behind."""

from __future__ import annotations

import logging
import math
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from ._errors import GateError
from ._transport import Transport
from ._waiting import call, reconnect
from .v1 import review_pb2 as pb

log = logging.getLogger("askfirst")

# The daemon's default for all pending approvals.
_MAX_REMEMBERED = 100_000
# The stream is renewed this often, in case its connection died silently.
_STREAM_SECONDS = 300.0
_FATAL = ("UNAUTHENTICATED", "PERMISSION_DENIED", "UNIMPLEMENTED", "INVALID_ARGUMENT", "")


class Watch:
    """Offers each revision of each approval that this reviewer can answer, once. `wake` is called on any change."""

    def __init__(self, transport: Transport, wake: Callable[[], object]) -> None:
        self._transport = transport
        self._wake = wake
        self._lock = threading.Lock()
        self._waiting: OrderedDict[str, pb.Approval] = OrderedDict()
        self._offered: OrderedDict[str, int] = OrderedDict()
        self._stream: Any = None
        self._error: BaseException | None = None
        self._stopped = threading.Event()
        threading.Thread(target=self._follow, name="askfirst-watch", daemon=True).start()

    @property
    def stopped(self) -> bool:
        if self._error is not None:
            raise self._error
        return self._stopped.is_set()

    def stop(self) -> None:
        self._stopped.set()
        if self._stream is not None:
            self._stream.cancel()
        self._wake()

    def take(self) -> pb.Approval | None:
        with self._lock:
            if not self._waiting:
                return None
            _, approval = self._waiting.popitem(last=False)
            self._offered[approval.id] = approval.revision
            if len(self._offered) > _MAX_REMEMBERED:
                self._offered.popitem(last=False)
            return approval

    def is_current(self, approval: pb.Approval) -> bool:
        with self._lock:
            return self._offered.get(approval.id) == approval.revision

    def _follow(self) -> None:
        warned = False
        while not self._stopped.is_set():
            try:
                self._stream = self._transport.stream(
                    "WatchApprovals", pb.WatchApprovalsRequest(), pb.WatchApprovalsResponse, _STREAM_SECONDS
                )
                if self._stopped.is_set():
                    self._stream.cancel()
                with self._transport.translating_errors():
                    for response in self._stream:
                        warned = False
                        self._update(self._whole(response.approval))
            except Exception as error:
                if self._stopped.is_set():
                    return
                if not isinstance(error, GateError) or error.code in _FATAL:
                    self._error = error
                    self.stop()
                elif error.code != "DEADLINE_EXCEEDED" and not warned:
                    log.warning("reconnecting: %s", error)
                    warned = True
            with self._lock:
                # The next stream begins with those that are still pending.
                self._waiting.clear()
            self._transport.run(reconnect())

    def _whole(self, listed: pb.Approval) -> pb.Approval:
        """The stream leaves out the subject of a very large approval."""
        if not listed.abridged or listed.state != pb.APPROVAL_STATE_PENDING:
            return listed
        request = pb.GetApprovalRequest(id=listed.id)
        try:
            return self._transport.run(call("GetApproval", request, pb.GetApprovalResponse, math.inf)).approval
        except GateError as error:
            # It has left this reviewer's routes.
            if error.code == "PERMISSION_DENIED":
                return listed
            raise

    def _update(self, approval: pb.Approval) -> None:
        with self._lock:
            if not approval.can_answer:
                self._waiting.pop(approval.id, None)
                self._offered.pop(approval.id, None)
            elif self._offered.get(approval.id) != approval.revision:
                self._offered.pop(approval.id, None)
                # One that does not fit comes again with the next stream.
                if approval.id in self._waiting or len(self._waiting) < _MAX_REMEMBERED:
                    self._waiting[approval.id] = approval
        self._wake()
