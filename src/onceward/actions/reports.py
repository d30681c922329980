"""Turns what a send returned or raised into what can be recorded."""

from collections.abc import Sized
from typing import Any

from onceward.actions.engine import Report
from onceward.actions.errors import KeyMismatch, NotSent, Refused, SendError, Undecided
from onceward.actions.machine import Kind
from onceward.core.errors import InvalidInput
from onceward.core.results import to_plain
from onceward.core.values import check_name, dump_json, load_json

_DETAIL_CHARACTERS = 2_000
_RESULTS = {
    "refused": (Kind.REFUSED, Refused.code),
    "key-refused": (Kind.KEY_REFUSED, Refused.code),
    "not-sent": (Kind.NO_EFFECT, NotSent.code),
    "unknown": (Kind.NO_ANSWER, Undecided.code),
}


def _as_detail(text: object) -> str:
    return str(text)[:_DETAIL_CHARACTERS].encode(errors="backslashreplace").decode()


def describe(error: BaseException) -> str:
    return _as_detail(f"{type(error).__name__}: {error}".removesuffix(": "))


def of_receipt(kind: Kind, receipt: Any) -> Report:
    """Reports a receipt. The effect has happened, so one of any shape is kept rather than refused."""
    try:
        plain = receipt.model_dump(mode="json") if hasattr(receipt, "model_dump") else to_plain(receipt)
        return Report(kind, receipt=load_json(dump_json(plain, "the receipt")))
    except Exception as error:  # noqa: BLE001 - the receipt's own methods may raise anything
        detail = _as_detail(
            f"the receipt is kept as text, of at most {_DETAIL_CHARACTERS:,} characters: {error}"
        )
        return Report(kind, detail=detail, receipt=_as_detail(repr(receipt)))


def of_absence(found: Any) -> Report | None:
    """Reports a lookup that found nothing or failed, or returns None if it found a record."""
    if found is None:
        return Report(Kind.ABSENT)
    # `return key in saved`, a count or a list of matches are easy to write, and must not pass for a record.
    if (isinstance(found, int) and not found) or (isinstance(found, Sized) and not len(found)):
        return Report(Kind.LOOKUP_FAILED, detail=f"the lookup returned {found!r}, not a record or None")
    return None


def of_failed_lookup(why: str) -> Report:
    return Report(Kind.LOOKUP_FAILED, detail=_as_detail(why))


def of_result(result: str, receipt: Any, cause: str | None, detail: str | None) -> Report:
    """Reports the result of a caller that did the sending itself."""
    if result == "completed":
        return of_receipt(Kind.RECEIPT, receipt)
    if not isinstance(result, str) or result not in _RESULTS:
        raise InvalidInput(f"result must be one of completed, {', '.join(_RESULTS)}, not {result!r}")
    if receipt is not None:
        raise InvalidInput("only a completed attempt has a receipt")
    kind, usual = _RESULTS["unknown" if cause == KeyMismatch.code else result]
    return Report(kind, usual if cause is None else check_name(cause, "cause"), detail and _as_detail(detail))


def of_failure(error: BaseException) -> Report:
    if not isinstance(error, SendError):
        return Report(Kind.NO_ANSWER, _cause_of(error), describe(error))
    if isinstance(error, Refused):
        kind = Kind.KEY_REFUSED if error.for_key else Kind.REFUSED
    else:
        kind = Kind.NO_EFFECT if isinstance(error, NotSent) else Kind.NO_ANSWER
    return Report(kind, _as_detail(error.cause), _as_detail(error) or None)


def _cause_of(error: BaseException) -> str:
    """Labels an exception. Whatever the label, the attempt stays unknown."""
    if not isinstance(error, Exception):
        return "interrupted"
    # By name, since each HTTP library has a timeout of its own that is no TimeoutError.
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    if "Timeout" in names:
        return "timeout"
    return "connection" if "Connect" in names else "error"
