"""What a send raises to say what it knows. Any other exception leaves the attempt unknown."""

from datetime import timedelta

from onceward.core.errors import Error, InvalidInput


class SendError(Error):
    """The base of what a send raises. Its message is stored, and its `cause` becomes the outcome's."""

    def __init__(
        self, message: object = "", *, cause: str | None = None, retry_after: timedelta | None = None
    ) -> None:
        if not isinstance(retry_after, timedelta | None):
            raise InvalidInput(f"retry_after must be a timedelta, not {retry_after!r}")
        super().__init__(message)
        self.cause = cause or self.code
        self.retry_after = retry_after


class NotSent(SendError):
    """This attempt provably had no effect, as when the connection was refused. It may be tried again."""

    code = "not-sent"


class Suspended(NotSent):
    """The send stopped before its effect to wait for something. Its `__cause__` goes on to the caller."""


class Undecided(SendError):
    """This attempt may have had its effect."""

    code = "undecided"


class KeyMismatch(Undecided):
    """The service holds this key with another payload. The operation stops, and never takes a new key."""

    code = "key-mismatch"


class Refused(SendError):
    """The service refused for good.

    That speaks for this attempt only, so an earlier unanswered one stays unknown. Pass `for_key=True`
    where the refusal is the service's stored answer to this key, and so speaks for every attempt.
    """

    code = "refused"

    def __init__(self, message: object = "", *, cause: str | None = None, for_key: bool = False) -> None:
        super().__init__(message, cause=cause)
        self.for_key = for_key


class RevisionConflict(Refused):
    """The outside state is no longer at `op.if_match`, so the service did nothing."""

    code = "revision-conflict"
