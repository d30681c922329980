"""A notification as an HTTP request: signed as Standard Webhooks specifies, or as a message for Slack."""

import base64
import binascii
import hashlib
import hmac
import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Literal
from urllib.parse import urlencode, urlsplit

import orjson

from onceward.actions.http_replies import retry_after
from onceward.core.errors import Error, InvalidInput, needs_extra
from onceward.core.results import to_plain
from onceward.core.values import quoted
from onceward.notifications.feed import Notification

_TIMEOUT_SECONDS = 15
_SECRET_BYTES = range(24, 65)
# Slack refuses a section of more than 3,000 characters.
_SLACK_CHARACTERS = 2_900
_HEADLINES = {
    "approval.needed": "An operation needs approval",
    "approval.expired": "An approval has expired",
    "operation.unknown": "An operation may or may not have happened",
    "operation.settled": "An operation was settled",
    "proposal.waiting": "A proposal waits for a decision",
    "lesson.waiting": "A lesson waits for approval",
}
_PAGES = {"proposal.waiting": "proposal", "lesson.waiting": "lesson"}


class Undelivered(Error):
    """The message never quotes the URL, which may be the secret."""

    code = "undelivered"

    def __init__(self, message: str, cause: str, retry_after: timedelta | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        self.retry_after = retry_after


class Webhook:
    """A receiver that posts each notification to a URL. Any 2xx acknowledges it.

    Args:
        url: The address. It is also the receiver's name; if it may change, end it in `#NAME`, which is not
            sent and stands for it.
        secret: `whsec_` and 24 to 64 bytes in base64. Give several while you rotate it, and each signs.
        format: "slack" for an incoming webhook of Slack's, which is the default for hooks.slack.com.
        inspector: The server's address, for links.

    Raises:
        InvalidInput: The URL or a secret is malformed.

    Examples:
        >>> store.notifications.deliver(Webhook("http://127.0.0.1:8801/hook")).delivered
        0
    """

    def __init__(
        self,
        url: str,
        *,
        secret: str | Sequence[str] = (),
        format: Literal["standard", "slack"] | None = None,
        inspector: str | None = None,
    ) -> None:
        with needs_extra("http", "A webhook"):
            import httpx  # noqa: F401
        host = _host_of(url, "a webhook's URL")
        if format not in (None, "standard", "slack"):
            raise InvalidInput(f"format must be 'standard' or 'slack', not {format!r}")
        if inspector is not None:
            _host_of(inspector, "the inspector's address")
        self._url = url
        self._keys = list(map(_key_of, secret if isinstance(secret, list | tuple) else [secret]))
        self._is_slack = format == "slack" or (format is None and host == "hooks.slack.com")
        known_as = f"{'slack' if self._is_slack else 'standard'} {urlsplit(url).fragment or url}"
        self._name = hashlib.sha256(known_as.encode()).hexdigest()[:32]
        self._inspector = inspector and inspector.rstrip("/").removesuffix("/inspector")

    def __call__(self, notification: Notification) -> None:
        import httpx

        from onceward.actions.http import trust

        link = self._link(notification)
        body = orjson.dumps((_slack_message if self._is_slack else _event)(notification, link))
        # The real time, whatever the store's clock: the receiver holds it against its own.
        headers = self._headers(notification.id, int(time.time()), body)
        try:
            # The reply's body is not read, so a receiver cannot hold the worker with an endless one.
            with httpx.stream(
                "POST", self._url, content=body, headers=headers, timeout=_TIMEOUT_SECONDS, verify=trust()
            ) as response:
                status = response.status_code
        except httpx.HTTPError as error:
            raise Undelivered(f"the webhook gave no answer ({type(error).__name__})", "no-answer") from None
        if not response.is_success:
            raise Undelivered(f"the webhook answered {status}", f"http-{status}", retry_after(response))

    def _headers(self, id: str, timestamp: int, body: bytes) -> dict[str, str]:
        headers = {"content-type": "application/json", "webhook-id": id, "webhook-timestamp": str(timestamp)}
        signed = f"{id}.{timestamp}.".encode() + body
        signatures = [base64.b64encode(hmac.digest(key, signed, "sha256")).decode() for key in self._keys]
        if signatures:
            headers["webhook-signature"] = " ".join(f"v1,{signature}" for signature in signatures)
        return headers

    def _link(self, notification: Notification) -> str | None:
        if not self._inspector:
            return None
        page = _PAGES.get(notification.type, "operation")
        query = {"memory": notification.memory, "key" if page == "operation" else "id": notification.item}
        return f"{self._inspector}/inspector/{page}?{urlencode(query)}"

    def __repr__(self) -> str:
        return f"<Webhook at {urlsplit(self._url).hostname}>"


def _host_of(url: object, what: str) -> str:
    try:
        parts = urlsplit(url) if isinstance(url, str) and url.isprintable() and " " not in url else None
        if parts and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname
    except ValueError as error:
        raise InvalidInput(f"{what} has a malformed host or port") from error
    raise InvalidInput(f"{what} must start with http:// or https://, name a host and hold no space")


def _key_of(secret: object) -> bytes:
    problem = InvalidInput(
        "a webhook's secret is whsec_ and 24 to 64 random bytes in base64; "
        "`echo whsec_$(openssl rand -base64 32)` makes one"
    )
    if not isinstance(secret, str) or not secret.isascii():
        raise problem
    try:
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    except binascii.Error:
        raise problem from None
    if len(key) not in _SECRET_BYTES:
        raise problem
    return key


def _event(notification: Notification, link: str | None) -> dict[str, Any]:
    data = to_plain(notification) | {"url": link}
    return {"type": data.pop("type"), "timestamp": data.pop("at"), "data": data}


def _slack_message(notification: Notification, link: str | None) -> dict[str, Any]:
    """Words a notification for Slack.

    Only our own words are markup. All else is `plain_text`, and escaped too, so it can mention nobody.
    """
    headline = _HEADLINES[notification.type]
    named = {name: getattr(notification, name) for name in ("memory", "action", "status", "cause")}
    shown = named | dict(notification.details or {})
    text = _escaped(
        "\n".join(f"{name}: {quoted(value)}" for name, value in shown.items() if value is not None)
    )
    if len(text) > _SLACK_CHARACTERS:
        text = f"{text[:_SLACK_CHARACTERS]}... (cut)"
    opening = f" <{_escaped(link).replace('|', '%7C')}|Open it in the inspector>" if link else ""
    return {
        "text": f"{headline}.{opening}",
        "blocks": [
            {"type": "section", "text": {"type": "mrkdwn", "text": f"*{headline}.*{opening}"}},
            {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}},
        ],
        "unfurl_links": False,
    }


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
