"""Actions that are one HTTP request with an Idempotency-Key, in the IETF's way or in Stripe's."""

import dataclasses
import functools
import ssl
import string
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from datetime import timedelta
from typing import Any, Literal
from urllib.parse import quote, urlencode

from onceward.actions.declaration import Keyed, check_period
from onceward.actions.defining import Action, action
from onceward.actions.replies import KeyMismatch, NotSent, Refused, Reply, RevisionConflict, Undecided
from onceward.actions.reports import describe
from onceward.actions.results import Operation
from onceward.actions.running import call
from onceward.core.errors import InvalidInput, needs_extra
from onceward.core.values import canonical_json, check_keys

with needs_extra("http", "An HTTP action"):
    import httpx

__all__ = ["http_action"]

Profile = Literal["ietf", "stripe"]
Headers = Mapping[str, str] | Callable[[], Mapping[str, str]]

_STRIPE_RETENTION = timedelta(hours=24)
_TURNED_AWAY = {401: "unauthorized", 429: "rate-limited"}
_UNDECIDED = {408: "timeout", 409: "in-flight", 424: "server-error"}
# No byte of the request has left when one of these is raised.
_NEVER_LEFT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.UnsupportedProtocol)
_BODY_CHARACTERS = 500


def http_action(
    url: str,
    *,
    profile: Profile,
    retention: timedelta | None = None,
    method: str = "POST",
    headers: Headers | None = None,
    lookup_url: str | None = None,
    timeout: timedelta = timedelta(seconds=20),
    client: httpx.Client | None = None,
    **options: Any,
) -> Callable[[Callable[..., Any]], Action]:
    """Declares `body(op, **arguments)`, which returns the request's body, as an action.

    The body must follow from the arguments alone, so that a resend has the same bytes. `{name}` in `url`
    is that argument, and `{key}` in `lookup_url` the operation's key. `headers` are never stored. The
    IETF profile resends only if given the service's `retention`. Other options are those of `action`.
    """
    if profile not in ("ietf", "stripe"):
        raise InvalidInput(f"profile must be 'ietf' or 'stripe', not {profile!r}")
    if retention is None and profile == "stripe":
        retention = _STRIPE_RETENTION
    if retention is not None:
        options = {"contract": Keyed(retention), **options}
    endpoint = _Endpoint(profile, headers or {}, check_period(timeout, "timeout").total_seconds(), client)
    if lookup_url is not None:
        options = {"lookup": functools.partial(endpoint.look_up, lookup_url), **options}

    def declare(body: Callable[..., Any]) -> Action:
        declared: Action = action(**options)(body)
        names = (*declared.signature.parameters, *(declared.observe.fills if declared.observe else ()))
        _check_template(url, names)
        if lookup_url is not None:
            _check_template(lookup_url, (*names, "key"))
        return dataclasses.replace(declared, send=functools.partial(endpoint.send, method, url, body))

    return declare


@dataclasses.dataclass(frozen=True, repr=False)
class _Endpoint:
    profile: Profile
    headers: Headers
    timeout_seconds: float
    client: httpx.Client | None

    def send(
        self, method: str, url: str, body: Callable[..., Any], op: Operation, /, **arguments: Any
    ) -> Any:
        with self._client() as client:
            try:
                content, headers = self._encode(op, call(functools.partial(body, op, **arguments)))
                request = self._request(client, method, _fill(url, arguments), headers, content)
            except Reply:
                raise
            except Exception as error:
                raise NotSent(describe(error), cause="bad-request") from error
            try:
                response = client.send(request, follow_redirects=False)
            except _NEVER_LEFT as error:
                raise NotSent(describe(error), cause="connection") from error
            except (httpx.NetworkError, httpx.RemoteProtocolError) as error:
                raise Undecided(describe(error), cause="connection") from error
        if response.headers.get("Idempotency-Key", op.key).strip('"') != op.key:
            raise Undecided("the reply names another key", cause="receipt-rejected")
        if not response.is_success:
            raise _meaning(self.profile, response)
        return _receipt(response)

    def look_up(self, url: str, op: Operation) -> Any:
        with self._client() as client:
            request = self._request(client, "GET", _fill(url, {**op.arguments, "key": op.key}), {}, None)
            response = client.send(request, follow_redirects=False)
        if response.status_code == 404:
            return None
        # Stricter than a send: a login page or a 202 is no record.
        if response.status_code != 200:
            raise Undecided(_summary(response))
        found = response.json()
        if isinstance(found, dict) and found.get("object") in ("list", "search_result"):
            raise Undecided("the reply is a list, not a record; pick the record in a lookup= of your own")
        return found

    def _client(self) -> "httpx.Client | nullcontext[httpx.Client]":
        return nullcontext(self.client) if self.client else httpx.Client(verify=_trust())

    def _request(
        self, client: httpx.Client, method: str, url: str, own: dict[str, str], content: bytes | None
    ) -> httpx.Request:
        headers = httpx.Headers(self.headers() if callable(self.headers) else self.headers)
        headers.update(own)
        for name, value in headers.items():
            # The HTTP library would find it only while sending, and quote the secret in its error.
            if value != value.strip() or not value.replace("\t", " ").isprintable():
                raise InvalidInput(f"the header {name!r} has a line break, a control or an outer space in it")
        return client.build_request(
            method, url, headers=headers, content=content, timeout=self.timeout_seconds
        )

    def _encode(self, op: Operation, body: Any) -> tuple[bytes, dict[str, str]]:
        if self.profile == "stripe":
            content = urlencode(list(_form_fields("", body or {})))
            headers = {"Idempotency-Key": op.key, "Content-Type": "application/x-www-form-urlencoded"}
        else:
            content = "" if body is None else canonical_json(body)
            headers = {"Idempotency-Key": f'"{op.key}"', "Content-Type": "application/json"}
        if op.if_match is not None:
            headers["If-Match"] = op.if_match if op.if_match.endswith('"') else f'"{op.if_match}"'
        return content.encode(), headers


@functools.cache
def _trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _check_template(url: str, names: tuple[str, ...]) -> None:
    if not isinstance(url, str) or not url.startswith(("http://", "https://")):
        raise InvalidInput("an HTTP action's URL must start with http:// or https://")
    if "{" in url.split("/")[2]:
        raise InvalidInput(
            "an argument cannot choose the host of an HTTP action; put it in the path or query"
        )
    try:
        used = [name for _, name, _, _ in string.Formatter().parse(url) if name is not None]
    except ValueError as error:
        raise InvalidInput(f"the braces of an HTTP action's URL are not paired: {error}") from None
    check_keys(used, names, "the action that this URL is filled from")


def _fill(url: str, values: Mapping[str, Any]) -> str:
    """Each value stays within its own part of the URL."""
    texts = {name: str(values[name]) for _, name, _, _ in string.Formatter().parse(url) if name}
    for name, text in texts.items():
        if text in ("", ".", ".."):
            raise Refused(f"{name} is {text!r}, which would change the URL's path", cause="bad-request")
    return url.format_map({name: quote(text, safe="") for name, text in texts.items()})


def _form_fields(path: str, value: Any) -> Iterator[tuple[str, str]]:
    """Stripe's form encoding: `metadata[order]=A-7&items[0][price]=p1`."""
    if isinstance(value, Mapping):
        for name in sorted(value):
            yield from _form_fields(f"{path}[{name}]" if path else name, value[name])
    elif not path:
        raise InvalidInput(f"a form body must be a mapping, not {type(value).__name__}")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _form_fields(f"{path}[{index}]", item)
    elif value is not None:
        yield path, value if isinstance(value, str) else canonical_json(value)


def _meaning(profile: Profile, response: httpx.Response) -> Reply:
    """What a reply that is no success proves."""
    status, summary = response.status_code, _summary(response)
    replayed = response.headers.get("Idempotent-Replayed", "").lower() == "true"
    if (
        (status == 422)
        if profile == "ietf"
        else (status == 400 and _error_type(response) == "idempotency_error")
    ):
        return KeyMismatch(summary)
    if status in _TURNED_AWAY and not replayed:
        return NotSent(summary, cause=_TURNED_AWAY[status], retry_after=_retry_after(response))
    if status == 412:
        return RevisionConflict(summary, for_key=replayed)
    if response.is_client_error and status not in _UNDECIDED:
        return Refused(summary, for_key=replayed)
    # Stripe answers a key with the same 500 for as long as it keeps it, so this call does not ask again.
    wait = _STRIPE_RETENTION if (profile, status) == ("stripe", 500) else _retry_after(response)
    cause = _UNDECIDED.get(status, "server-error" if response.is_server_error else "redirect")
    return Undecided(summary, cause=cause, retry_after=wait)


def _error_type(response: httpx.Response) -> object:
    try:
        return response.json()["error"]["type"]
    except (ValueError, LookupError, TypeError):
        return None


def _retry_after(response: httpx.Response) -> timedelta | None:
    """The header is a number of seconds or a date."""
    from email.utils import parsedate_to_datetime

    given = response.headers.get("Retry-After", "")
    try:
        if given.isdecimal():
            return timedelta(seconds=int(given))
        return parsedate_to_datetime(given) - parsedate_to_datetime(response.headers.get("Date", ""))
    except (ValueError, OverflowError, TypeError):
        return None  # none that can be read, so the usual backoff applies


def _receipt(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return {"status": response.status_code, "text": response.text}


def _summary(response: httpx.Response) -> str:
    return f"HTTP {response.status_code} {response.text[:_BODY_CHARACTERS]}".strip()
