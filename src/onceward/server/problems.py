"""Errors as `application/problem+json` (RFC 9457), with Onceward's own `code`."""

from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from onceward.core.errors import Error
from onceward.server.encoding import encode
from onceward.server.errors import status_of

MEDIA_TYPE = "application/problem+json"
_DETAIL_CHARACTERS = 2_000
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


@dataclass(frozen=True, slots=True)
class Problem:
    """The body of an error response. `code` is stable, and `detail` is for people."""

    type: str
    title: str
    status: int
    code: str
    detail: str


def problem_for(error: Error) -> Response:
    status = status_of(error)
    return _response(status, error.code, str(error), _HEADERS.get(status))


async def routing_problem(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "-")
    detail = f"{error.detail}. /openapi.json lists the routes; a slash inside a name is written %2F"
    if allowed := (error.headers or {}).get("Allow"):
        detail = f"this route takes {allowed}, not {request.method}; /openapi.json describes it"
    return _response(error.status_code, code, detail, error.headers)


def _response(status: int, code: str, detail: str, headers: Mapping[str, str] | None) -> Response:
    problem = Problem("about:blank", HTTPStatus(status).phrase, status, code, detail[:_DETAIL_CHARACTERS])
    return Response(encode(problem), status, headers, MEDIA_TYPE)
