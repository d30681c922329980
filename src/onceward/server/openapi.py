"""The OpenAPI document, drawn from the table of endpoints."""

import re
from collections.abc import Iterator
from importlib.metadata import version
from types import NoneType
from typing import Any

from onceward.server.encoding import Schema, Schemas
from onceward.server.endpoint import Endpoint
from onceward.server.endpoints import TOPICS
from onceward.server.http import METHODS_WITH_A_BODY
from onceward.server.idempotency import KEY_CHARACTERS
from onceward.server.problems import MEDIA_TYPE, Problem

_DESCRIPTION = (
    "Memory an agent can act on. Names in a path are percent-encoded, a slash as %2F. "
    "Null counts as a key left out, except for a fact's value. Errors have a stable `code`."
)
_NAME = {"type": "string", "minLength": 1}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A retry with the same key is given the first reply, and nothing is done again.",
    "schema": {"type": "string", "minLength": 1, "maxLength": KEY_CHARACTERS},
}
_CONDITIONS = (
    {
        "name": "If-Match",
        "in": "header",
        "description": "The ETag that the fact must still have, or * for any version in force.",
        "schema": {"type": "string", "pattern": '^("[0-9]{1,18}"|\\*)$'},
    },
    {
        "name": "If-None-Match",
        "in": "header",
        "description": "* if no version may be in force.",
        "schema": {"type": "string", "enum": ["*"]},
    },
)


def document() -> dict[str, Any]:
    schemas, paths = Schemas("#/components/schemas/"), dict[str, Any]()
    for topic in TOPICS:
        for endpoint in topic.members:
            operation = {"tags": [topic.topic], **_operation(endpoint, schemas)}
            paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "Onceward", "version": version("onceward"), "description": _DESCRIPTION},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": schemas.named,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(endpoint: Endpoint, schemas: Schemas) -> dict[str, Any]:
    in_path = re.findall(r"\{(\w+)\}", endpoint.path)
    rest = _without(endpoint.schema, in_path)
    parameters: list[Any] = [
        {"name": name, "in": "path", "required": True, "schema": _NAME} for name in in_path
    ]
    if endpoint.effect.keyed:
        parameters.append(_IDEMPOTENCY_KEY)
    parameters += _CONDITIONS if endpoint.conditional else ()
    summary, _, details = endpoint.description.partition("\n\n")
    operation = {
        "operationId": endpoint.name,
        "summary": summary,
        "description": f"{details}\n\nNeeds the `{endpoint.right}` right.".lstrip(),
        "x-right": endpoint.right,
        "parameters": parameters,
        "responses": _responses(endpoint, schemas),
    }
    if endpoint.method not in METHODS_WITH_A_BODY:
        parameters += _in_query(rest)
    elif rest["properties"]:
        operation["requestBody"] = {"required": bool(rest["required"]), **_content(rest)}
    return operation


def _without(schema: Schema, names: list[str]) -> Schema:
    return schema | {
        "properties": {name: each for name, each in schema["properties"].items() if name not in names},
        "required": [name for name in schema.get("required", ()) if name not in names],
    }


def _in_query(arguments: Schema) -> Iterator[dict[str, Any]]:
    for name, schema in arguments["properties"].items():
        value = _content(schema) if schema.get("type", "object") == "object" else {"schema": schema}
        yield {"name": name, "in": "query", "required": name in arguments["required"], **value}


def _responses(endpoint: Endpoint, schemas: Schemas) -> dict[str, Any]:
    problem = {"description": "Nothing was done, unless the status is 410 or 5xx."}
    problem |= _content(schemas.of(Problem), MEDIA_TYPE)
    if endpoint.returns is NoneType:
        return {"204": {"description": "Done."}, "default": problem}
    return {
        "200": {"description": "The result.", **_content(schemas.of(endpoint.returns))},
        "default": problem,
    }


def _content(schema: Schema, media_type: str = "application/json") -> dict[str, Any]:
    return {"content": {media_type: {"schema": schema}}}
