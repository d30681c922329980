"""Endpoints over HTTP: from a request to arguments, and from a reply to a response."""

import re
from collections.abc import Iterable
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, unquote_to_bytes

from pydantic_core import from_json
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from onceward.core.errors import InvalidInput
from onceward.server.access import Access
from onceward.server.endpoint import Call, Endpoint
from onceward.server.errors import NotJson
from onceward.server.idempotency import StoredResponse
from onceward.server.request_checks import LOGGED
from onceward.server.service import Service, reply

METHODS_WITH_A_BODY = ("POST", "PUT")
_ETAG = re.compile(r'"([0-9]{1,18})"')


def routes_for(endpoints: Iterable[Endpoint], service: Service) -> list[Route]:
    by_path: dict[str, dict[str, Endpoint]] = {}
    for endpoint in endpoints:
        by_path.setdefault(endpoint.path, {})[endpoint.method] = endpoint
    return [Route(path, _Resource(methods, service), methods=methods) for path, methods in by_path.items()]


async def authenticate(request: Request, service: Service) -> Access:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    access = await service.authenticate(secret.strip() if scheme.lower() == "bearer" else None)
    request.scope[LOGGED]["token"] = access.id
    return access


def path_text(request: Request, name: str) -> str:
    """A name in the path. Clients rewrite `.` and `..`, so `-` takes the name from the query instead."""
    written: str = request.path_params[name]
    if written == "-":
        return dict(_query(request)).get(name, written)
    try:
        return unquote_to_bytes(written.encode("latin-1")).decode()
    except UnicodeDecodeError:
        raise InvalidInput(f"{name} in the path is not percent-encoded UTF-8") from None


class _Resource:
    """The endpoints at one path."""

    def __init__(self, methods: dict[str, Endpoint], service: Service) -> None:
        self._methods = methods
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, service = Request(scope, receive), self._service
        endpoint = self._methods["GET" if request.method == "HEAD" else request.method]
        scope[LOGGED]["endpoint"] = endpoint.name
        # The body is not read until the caller is known to have the right.
        access = await authenticate(request, service)
        named = {name: path_text(request, name) for name in request.path_params}
        call = Call(service.store, access, named.pop("memory", None))
        access.require(endpoint.right, call.memory_name)
        call.if_match = _precondition(request, endpoint)
        body = b"" if endpoint.method == "GET" else await request.body()
        key = request.headers.get("idempotency-key") if endpoint.effect.keyed else None
        arguments, effect = partial(_arguments, request, endpoint, named, body), endpoint.effect
        if endpoint.runs_sql:
            # Its arguments choose its threads, and a body may be too large to parse on the loop.
            given = await service.off_loop(effect, call.queue, arguments)
            arguments, effect = partial(dict, given), endpoint.effect_of(given)

        def answer() -> StoredResponse:
            return reply(endpoint, call, arguments(), key)

        await _respond(send, await service.off_loop(effect, call.queue, answer))


def _arguments(request: Request, endpoint: Endpoint, named: dict[str, str], body: bytes) -> dict[str, Any]:
    # An argument in the wrong place is refused: left unread, it could be a condition on a write.
    query = [pair for pair in _query(request) if request.path_params.get(pair[0]) != "-"]
    if endpoint.method in METHODS_WITH_A_BODY:
        if query:
            raise InvalidInput(f"{endpoint.name} takes its arguments in a JSON body, not in the query")
        given = _from_body(request, body) if body else {}
    elif body:
        raise InvalidInput(f"{endpoint.name} takes its arguments in the query, not in a body")
    else:
        given = _from_query(endpoint, query)
    if twice := given.keys() & named.keys():
        raise InvalidInput(f"{min(twice)} is given in the path, so it cannot be given again")
    return given | named


def _from_body(request: Request, body: bytes) -> dict[str, Any]:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != "application/json":
        raise NotJson("send the body as JSON, with the header `Content-Type: application/json`")
    given = _parsed(body, "the body")
    if not isinstance(given, dict):
        raise InvalidInput(
            'the body must be a JSON object; several events go to /batches, as {"events": [...]}'
        )
    return given


def _query(request: Request) -> list[tuple[str, str]]:
    query: bytes = request.scope["query_string"]
    try:
        return parse_qsl(query.decode(), keep_blank_values=True, errors="strict") if query else []
    except UnicodeDecodeError:
        raise InvalidInput("the query is not percent-encoded UTF-8") from None


def _from_query(endpoint: Endpoint, query: list[tuple[str, str]]) -> dict[str, Any]:
    """Text stands as it is, a list of text is a repeated key, and any other value is JSON."""
    given: dict[str, Any] = {}
    for name, text in query:
        kind = endpoint.schema["properties"].get(name, {"type": "string"}).get("type")
        if kind == "array":
            given.setdefault(name, []).append(text)
        elif name in given:
            raise InvalidInput(f"{name[:100]} is given twice in the query")
        else:
            given[name] = text if kind == "string" else _parsed(text, f"{name} in the query")
    return given


def _parsed(text: str | bytes, what: str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False, cache_strings=False)
    except ValueError as error:
        raise InvalidInput(f"{what} is not valid JSON: {error}") from None


def _precondition(request: Request, endpoint: Endpoint) -> int | str | None:
    if not endpoint.effect.writes:
        return None
    match, none_match = (", ".join(request.headers.getlist(name)) for name in ("if-match", "if-none-match"))
    if "if-match" not in request.headers and "if-none-match" not in request.headers:
        return None
    if not endpoint.conditional:
        raise InvalidInput(f"{endpoint.name} takes no If-Match or If-None-Match; those are for facts")
    if (match, none_match) in (("", "*"), ("*", "")):
        return match or 0
    if none_match or not (version := _ETAG.fullmatch(match)):
        raise InvalidInput('send either If-Match with one ETag, such as "3", or *; or If-None-Match: *')
    return int(version[1])


async def _respond(send: Send, given: StoredResponse) -> None:
    body = b"" if given.body == b"null" else given.body
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))] if body else []
    if given.etag is not None:
        headers.append((b"etag", b'"%d"' % given.etag))
    if given.replayed:
        headers.append((b"idempotent-replayed", b"true"))
    await send({"type": "http.response.start", "status": 200 if body else 204, "headers": headers})
    await send({"type": "http.response.body", "body": body})
