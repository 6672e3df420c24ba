"""A client that holds each exchange against the OpenAPI document, and notes which parts of the document it has met."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from jsonschema import Draft202012Validator, ValidationError, validators

from daemon import Daemon
from generate import ROOT
from web import send

Json = dict[str, Any]

DOCUMENT: Json = json.loads((ROOT / "src/http/openapi.json").read_text())
SCHEMAS: dict[str, Json] = DOCUMENT["components"]["schemas"]
AGENTS, REVIEWERS = "http://127.0.0.1:7410", "http://127.0.0.1:7411"


def resolve(part: Json) -> Json:
    if "$ref" not in part:
        return part
    _, _, kind, name = part["$ref"].split("/")
    return resolve(DOCUMENT["components"][kind][name])


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    servers: list[str]
    spec: Json

    @property
    def parameters(self) -> dict[str, Json]:
        return {parameter["name"]: parameter for parameter in map(resolve, self.spec.get("parameters", []))}

    def schema(self, status: int | None = None) -> Json:
        """That of the answer with this status, or else of the request."""
        part = self.spec["requestBody"] if status is None else resolve(self.spec["responses"][str(status)])
        schema: Json = part["content"]["application/json"]["schema"]
        return schema


OPERATIONS = {
    spec["operationId"]: Operation(method.upper(), path, [server["url"] for server in item["servers"]], spec)
    for path, item in DOCUMENT["paths"].items()
    for method, spec in item.items()
    if method != "servers"
}


def documented() -> set[str]:
    """Every status, parameter and field, under the name that `Client.met` gives it."""
    parts = {f"{name}.{key}" for name, schema in SCHEMAS.items() for key in schema.get("properties", {})}
    for name, operation in OPERATIONS.items():
        parts |= {f"{name} {key}" for key in [*operation.spec["responses"], *operation.parameters]}
    return parts | {f"code {code}" for code in SCHEMAS["Error"]["properties"]["code"]["enum"]}


def address_of(daemon: Daemon, server: str) -> str:
    return {AGENTS: daemon.address, REVIEWERS: daemon.review_address}[server]


@dataclass
class Client:
    daemon: Daemon
    met: set[str] = field(default_factory=set)

    def call(
        self,
        name: str,
        status: int,
        body: Json | None = None,
        *,
        headers: dict[str, str] | None = None,
        is_wrong: bool = False,
        **parameters: object,
    ) -> Any:  # noqa: ANN401
        """Reviews as the owner, unless `headers` says otherwise. The document must refuse a request that `is_wrong`."""
        operation = OPERATIONS[name]
        schemas = {key: parameter["schema"] for key, parameter in operation.parameters.items()}
        errors, met = validate({"type": "object", "properties": schemas}, parameters)
        if "requestBody" in operation.spec:
            body_errors, met = validate(operation.schema(), body)
            errors += body_errors
        assert bool(errors) == is_wrong, (name, errors)

        query = urlencode({key: value for key, value in parameters.items() if key != "id"})
        target = operation.path.format(**parameters) + (query and f"?{query}")
        server = operation.servers[0]
        owner = bearer(self.daemon.owner_token) if server == REVIEWERS else {}
        reply = send(address_of(self.daemon, server), operation.method, target, body, owner | (headers or {}))
        assert reply.status == status, (name, reply)

        errors, answered = validate(operation.schema(status), reply.body)
        assert not errors, (name, reply)
        self.met |= {f"{name} {status}", *answered}
        if "error" in reply.body:
            self.met.add(f"code {reply.body['code']}")
        else:
            # Only a request that was taken shows that its fields exist.
            self.met |= {*met, *(f"{name} {key}" for key in parameters)}
        return reply.body


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def validate(schema: Json, value: object) -> tuple[list[str], set[str]]:
    """Gives the errors, and the fields that the value has. Unlike the document, it lets no answer have other fields."""
    met: set[str] = set()

    def properties(validator: Any, known: Json, instance: object, owner: Json) -> Iterator[ValidationError]:  # noqa: ANN401
        yield from Draft202012Validator.VALIDATORS["properties"](validator, known, instance, owner)
        if isinstance(instance, dict):
            if unknown := instance.keys() - known.keys():
                yield ValidationError(f"undocumented: {unknown}")
            else:
                met.update(f"{name}.{key}" for name, it in SCHEMAS.items() if it is owner for key in instance)

    strict = validators.extend(Draft202012Validator, {"properties": properties})  # type: ignore[no-untyped-call]
    root = {**schema, "components": DOCUMENT["components"]}
    errors = strict(root, format_checker=Draft202012Validator.FORMAT_CHECKER).iter_errors(value)
    return [f"{error.json_path}: {error.message}" for error in errors], met
