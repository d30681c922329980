"""What an HTTP reply, or the lack of one, proves about an attempt."""

from datetime import timedelta
from typing import TYPE_CHECKING, Literal

from onceward.actions.errors import KeyMismatch, NotSent, Refused, RevisionConflict, SendError, Undecided
from onceward.actions.reports import describe

if TYPE_CHECKING:
    from httpx import Response

Dialect = Literal["ietf", "stripe", "stripe-v2"]

_TURNED_AWAY = {401: "unauthorized", 429: "rate-limited"}
_UNDECIDED = {408: "timeout", 409: "in-flight", 424: "server-error"}
# By name, since a caller's client may be of httpx or of its fork, httpx2.
_NEVER_LEFT = frozenset(
    {"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError", "UnsupportedProtocol"}
)
_BROKEN = frozenset({"NetworkError", "RemoteProtocolError"})
# Longer than any call waits, so this call does not ask again.
_NOT_IN_THIS_CALL = timedelta(minutes=1)
_BODY_CHARACTERS = 500


def of_exception(error: Exception) -> SendError | None:
    """Tells what an httpx error proves about the attempt, or None if it is not about the connection."""
    names = {kind.__name__ for kind in type(error).__mro__ if kind.__module__.startswith("httpx")}
    if names & _NEVER_LEFT:
        return NotSent(describe(error), cause="connection")
    return Undecided(describe(error), cause="connection") if names & _BROKEN else None


def of_failure(dialect: Dialect, response: "Response", *, is_fresh: bool) -> SendError:
    """Tells what a reply that is no success proves about the attempt.

    `is_fresh` means that no earlier attempt can have reached the service with this key.
    """
    status, text = response.status_code, summary(response)
    replayed = response.headers.get("Idempotent-Replayed", "").lower() == "true"
    advice = "" if dialect == "ietf" else response.headers.get("Stripe-Should-Retry", "").lower()
    # The draft gives 409 and 422 a meaning for a key that was used before. Otherwise they are ordinary.
    blames_key = _blames_key(response)
    is_about_key = blames_key or not is_fresh
    if (status == 422 and is_about_key) if dialect == "ietf" else (status == 400 and blames_key):
        return KeyMismatch(text)
    # Version 1 answers a key with the same 500 for as long as it keeps it.
    is_final = advice == "false" or (advice != "true" and (dialect, status) == ("stripe", 500))
    wait = (
        max(retry_after(response) or timedelta(0), _NOT_IN_THIS_CALL) if is_final else retry_after(response)
    )
    if status in _TURNED_AWAY and not replayed:
        return NotSent(text, cause=_TURNED_AWAY[status], retry_after=wait)
    if status == 412:
        return RevisionConflict(text, for_key=replayed)
    if response.is_client_error and (status not in _UNDECIDED or (status == 409 and not is_about_key)):
        if advice == "true" and not replayed:
            return NotSent(text, cause="try-again", retry_after=wait)
        return Refused(text, for_key=replayed)
    cause = _UNDECIDED.get(status, "server-error" if response.is_server_error else "redirect")
    return Undecided(text, cause=cause, retry_after=wait)


def _blames_key(response: "Response") -> bool:
    """Whether the error, in Stripe's form or as problem details, says that it is about the key."""
    try:
        body = response.json()
        error = body["error"] if isinstance(body.get("error"), dict) else body
        return any("idempoten" in str(error.get(name)).lower() for name in ("type", "code", "title"))
    except (ValueError, AttributeError):
        return False


def retry_after(response: "Response") -> timedelta | None:
    """Reads the `Retry-After` header, which is a number of seconds or a date."""
    from email.utils import parsedate_to_datetime

    given = response.headers.get("Retry-After", "")
    try:
        if given.isdecimal():
            return timedelta(seconds=int(given))
        return parsedate_to_datetime(given) - parsedate_to_datetime(response.headers.get("Date", ""))
    except (ValueError, OverflowError, TypeError):
        return None  # none that can be read, so the usual backoff applies


def summary(response: "Response") -> str:
    return f"HTTP {response.status_code} {response.text[:_BODY_CHARACTERS]}".strip()
