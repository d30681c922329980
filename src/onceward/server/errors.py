"""The errors that only a server raises, and the HTTP status of every error."""

from onceward.core.errors import (
    Conflict,
    Denied,
    Error,
    InvalidInput,
    MissingExtra,
    ModelUnavailable,
    NotFound,
    StorageUnavailable,
)


class Unauthenticated(Error):
    code = "unauthenticated"


class WrongHost(Denied):
    code = "wrong-host"


class WrongOrigin(Denied):
    code = "wrong-origin"


class PreconditionFailed(Conflict):
    """A conflict with `If-Match` or `If-None-Match`. It has the code of any other conflict."""


class KeyReused(Conflict):
    code = "idempotency-key-reused"


class ReplyForgotten(Error):
    code = "reply-forgotten"


class TooSlow(Error):
    code = "request-timeout"


class TooLarge(InvalidInput):
    code = "too-large"


class NotJson(InvalidInput):
    code = "unsupported-media-type"


class RateLimited(Error):
    code = "rate-limited"


class Overloaded(Error):
    code = "overloaded"


class Internal(Error):
    code = "internal"


STATUSES: dict[type[BaseException], int] = {
    InvalidInput: 400,
    Unauthenticated: 401,
    Denied: 403,
    NotFound: 404,
    TooSlow: 408,
    Conflict: 409,
    ReplyForgotten: 410,
    PreconditionFailed: 412,
    TooLarge: 413,
    NotJson: 415,
    KeyReused: 422,
    RateLimited: 429,
    Error: 500,
    MissingExtra: 501,
    ModelUnavailable: 503,
    Overloaded: 503,
    StorageUnavailable: 503,
}


def status_of(error: Error) -> int:
    return next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)
