"""Actions that are one HTTP request with an Idempotency-Key, in the IETF's way or in Stripe's."""

import dataclasses
import functools
import inspect
import ssl
import string
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from datetime import timedelta
from typing import Any, Literal
from urllib.parse import quote

from onceward.actions import http_bodies, http_replies
from onceward.actions.declaration import Keyed, check_period
from onceward.actions.definition import Action, action
from onceward.actions.errors import NotSent, Refused, SendError, Undecided
from onceward.actions.executor import call
from onceward.actions.http_replies import Dialect
from onceward.actions.machine import Kind
from onceward.actions.reports import describe
from onceward.actions.results import Operation
from onceward.core.errors import InvalidInput, needs_extra
from onceward.core.values import check_keys

with needs_extra("http", "An HTTP action"):
    import httpx

__all__ = ["http_action"]

Profile = Literal["ietf", "stripe"]
Headers = Mapping[str, str] | Callable[[], Mapping[str, str]] | Callable[[Operation], Mapping[str, str]]

_RETENTION = {"stripe": timedelta(hours=24), "stripe-v2": timedelta(days=30)}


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
    """Declares an action that is one HTTP request with an `Idempotency-Key`.

    It decorates `body(op, **arguments)`, which returns the request's body. That must follow from the
    arguments alone, so that a resend has the same bytes. A `datetime` in it needs a zone, and is sent in RFC
    3339, or to Stripe's version 1 as seconds.

    Args:
        url: The address, in which `{name}` stands for that argument.
        profile: "ietf" or "stripe": how the service treats keys.
        retention: How long the service keeps keys. Without it, the IETF profile sends at most once.
        method: The HTTP method.
        headers: A mapping, or a function that gives one and may take the operation. They are never stored.
        lookup_url: Answers 200 with the operation's record, or 404. `{key}` stands for the key. Without that,
            a record counts only if `verify` accepts it or it names the key.
        timeout: For each request.
        client: An httpx client of your own.
        **options: Those of `onceward.action`.

    Raises:
        InvalidInput: An option is malformed.

    Examples:
        >>> from onceward.testing import FaultyService
        >>> with FaultyService("stripe") as stripe:
        ...     declare = http_action(stripe.url + "/refunds", profile="stripe", name="pay")
        ...     memory.request("m-1").act(declare(lambda op: {"amount": 1})).status
        'completed'
    """
    if profile not in ("ietf", "stripe"):
        raise InvalidInput(f"profile must be 'ietf' or 'stripe', not {profile!r}")
    is_v2 = profile == "stripe" and isinstance(url, str) and url.split("/")[3:4] == ["v2"]
    dialect: Dialect = "stripe-v2" if is_v2 else profile
    retention = _RETENTION.get(dialect) if retention is None else retention
    if retention is not None:
        options = {"contract": Keyed(retention), **options}
    endpoint = _Endpoint(
        dialect, _headers_of(headers or {}), check_period(timeout, "timeout").total_seconds(), client
    )
    if lookup_url is not None:
        is_checked = ("{key}" in str(lookup_url)) or options.get("verify") is not None
        options = {"lookup": functools.partial(endpoint.look_up, lookup_url, is_checked), **options}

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
    dialect: Dialect
    headers: Callable[[Operation], Mapping[str, str]]
    timeout_seconds: float
    client: httpx.Client | None

    def send(
        self, method: str, url: str, body: Callable[..., Any], op: Operation, /, **arguments: Any
    ) -> Any:
        with self._client() as client:
            try:
                content, headers = self._encode(op, call(functools.partial(body, op, **arguments)))
                request = self._request(client, op, method, _fill(url, arguments), headers, content)
            except SendError:
                raise
            except Exception as error:
                raise NotSent(describe(error), cause="bad-request") from error
            try:
                response = client.send(request, follow_redirects=False)
            except Exception as error:
                if reply := http_replies.of_exception(error):
                    raise reply from error
                raise
        if response.headers.get("Idempotency-Key", op.key).strip('"') != op.key:
            raise Undecided("the reply names another key", cause="receipt-rejected")
        if not response.is_success:
            without_effect = sum(each.kind == Kind.NO_EFFECT for each in op.history)
            raise http_replies.of_failure(self.dialect, response, is_fresh=without_effect == op.attempts - 1)
        return _receipt(response)

    def look_up(self, url: str, is_checked: bool, op: Operation) -> Any:
        with self._client() as client:
            request = self._request(client, op, "GET", _fill(url, {**op.arguments, "key": op.key}), {}, None)
            response = client.send(request, follow_redirects=False)
        if response.status_code == 404:
            return None
        # Stricter than a send: a login page or a 202 is no record.
        if response.status_code != 200:
            raise Undecided(http_replies.summary(response))
        found = response.json()
        if isinstance(found, dict) and found.get("object") in ("list", "search_result"):
            raise Undecided("the reply is a list, not a record; pick the record in a lookup= of your own")
        # The object that was acted on exists whether or not the operation happened.
        if not is_checked and op.key not in response.text:
            raise Undecided("the record does not name this key; put {key} in lookup_url, or give verify=")
        return found

    def _client(self) -> "httpx.Client | nullcontext[httpx.Client]":
        return nullcontext(self.client) if self.client else httpx.Client(verify=trust())

    def _request(
        self,
        client: httpx.Client,
        op: Operation,
        method: str,
        url: str,
        own: dict[str, str],
        content: bytes | None,
    ) -> httpx.Request:
        headers = httpx.Headers(self.headers(op))
        headers.update(own)
        for name, value in headers.items():
            # The HTTP library would find it only while sending, and quote the secret in its error.
            if value != value.strip() or not value.replace("\t", " ").isprintable():
                raise InvalidInput(f"the header {name!r} has a line break, a control or an outer space in it")
        return client.build_request(
            method, url, headers=dict(headers), content=content, timeout=self.timeout_seconds
        )

    def _encode(self, op: Operation, body: Any) -> tuple[bytes, dict[str, str]]:
        if self.dialect == "stripe":
            content, media_type = http_bodies.as_form(body), "application/x-www-form-urlencoded"
        else:
            content, media_type = http_bodies.as_json(body), "application/json"
        key = f'"{op.key}"' if self.dialect == "ietf" else op.key
        headers = {"Idempotency-Key": key, "Content-Type": media_type}
        if op.if_match is not None:
            headers["If-Match"] = op.if_match if op.if_match.endswith('"') else f'"{op.if_match}"'
        return content.encode(), headers


def _headers_of(
    given: Mapping[str, str] | Callable[..., Mapping[str, str]],
) -> Callable[[Operation], Mapping[str, str]]:
    if not callable(given):
        return lambda op: given
    try:
        inspect.signature(given).bind()
    except TypeError:
        return given
    except ValueError:
        return lambda op: given()  # a built-in with no signature, such as a dictionary's `copy`
    return lambda op: given()


@functools.cache
def trust() -> ssl.SSLContext:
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
    """Fills a URL's placeholders, escaping each value so that it stays within its own part."""
    texts = {name: str(values[name]) for _, name, _, _ in string.Formatter().parse(url) if name}
    for name, text in texts.items():
        if text in ("", ".", ".."):
            raise Refused(f"{name} is {text!r}, which would change the URL's path", cause="bad-request")
    return url.format_map({name: quote(text, safe="") for name, text in texts.items()})


def _receipt(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return {"status": response.status_code, "text": response.text}
