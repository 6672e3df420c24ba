"""Plain HTTP to a daemon, with no proxy, no redirect and no exception for a status."""

import json
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Any

from daemon import DEADLINE_SECONDS


@dataclass(frozen=True)
class Reply:
    status: int
    body: Any


def send(address: str, method: str, target: str, body: object = None, headers: dict[str, str] | None = None) -> Reply:
    with closing(HTTPConnection(address, timeout=DEADLINE_SECONDS)) as connection:
        text = None if body is None else json.dumps(body)
        connection.request(method, target, text, {"Content-Type": "application/json", **(headers or {})})
        response = connection.getresponse()
        assert response.getheader("Content-Type") == "application/json", (method, target, response.status)
        return Reply(response.status, json.load(response))
