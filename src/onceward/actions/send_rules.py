"""What may happen next to an operation. Pure: the engine brings the facts and stores the result."""

from collections.abc import Callable, Mapping
from typing import Any

from onceward.actions.declaration import FOREVER, Terms
from onceward.actions.errors import KeyMismatch, RevisionConflict
from onceward.actions.machine import (
    CLOCK_AHEAD,
    DOUBTED,
    STATUS,
    UNRESOLVED,
    UNSENT,
    Kind,
    Observation,
    Phase,
)
from onceward.actions.policy import Authorization
from onceward.actions.record import Intent, Record
from onceward.core.errors import Conflict
from onceward.core.times import FAR_AHEAD_MICROS, from_micros, iso
from onceward.core.values import canonical_json, quoted

WITHOUT_EFFECT = frozenset({Phase.CLOSED, Phase.REFUSED})
_FAILURES = frozenset({Kind.NO_ANSWER, Kind.NO_EFFECT})
_QUICK_ATTEMPTS = 6
_MINUTE = 60_000_000


def lapsed(record: Record, now: int, stale_since: Callable[[], int] | None) -> Record:
    """The record with what the clock and its basis have decided since it was last written.

    `stale_since` is None while the basis holds.
    """
    while seen := _dated_ahead(record, now):
        record = record.observing(seen)
    standing = record.standing
    if standing.phase is Phase.SENDING and now >= standing.leased_until:
        at = _dated(record, standing.leased_until)
        record = record.observing(Observation(Kind.LEASE_EXPIRED, at, "lease-expired", standing.attempts))
    if standing.phase in UNRESOLVED and stale_since and not standing.stopped:
        return record.observing(Observation(Kind.STOPPED, _dated(record, stale_since()), "stale"))
    if standing.phase in UNSENT and standing.stopped:
        return record.observing(Observation(Kind.STOPPED, now, standing.stopped))
    if standing.phase is Phase.READY and 0 < standing.approved_until <= now:
        at = _dated(record, standing.approved_until)
        return record.observing(Observation(Kind.APPROVAL_ASKED, at, "approval-expired"))
    return record


def _dated_ahead(record: Record, now: int) -> Observation | None:
    """Ends a lease, a resend window or an approval that a fast clock began, since its true end is unknown."""
    standing, window = record.standing, record.terms.resend_within
    if standing.phase is Phase.SENDING:
        if standing.leased_until > now + FAR_AHEAD_MICROS and _is_ahead(record, Kind.CLAIMED, now):
            return Observation(Kind.LEASE_EXPIRED, now, CLOCK_AHEAD, standing.attempts)
        return None
    if standing.phase not in UNRESOLVED or standing.stopped:
        return None
    # A ninth of the window is a contract's usual margin, which is there for clocks that differ a little.
    first, margin = standing.first_claimed_at or now, min(window // 9, FAR_AHEAD_MICROS)
    if 0 < window < FOREVER and first > now + margin:
        why = f"its first attempt is dated {iso(from_micros(first))}, so the key's age is unknown"
        return Observation(Kind.STOPPED, now, CLOCK_AHEAD, detail=why)
    if standing.approved_until > now and _is_ahead(record, Kind.APPROVED, now):
        kind = Kind.HELD if standing.phase in DOUBTED else Kind.APPROVAL_ASKED
        return Observation(kind, now, CLOCK_AHEAD, detail="its approval is dated in the future")
    return None


def _is_ahead(record: Record, kind: Kind, now: int) -> bool:
    latest: int = next(seen.at for seen in reversed(record.history) if seen.kind is kind)
    return latest > now + FAR_AHEAD_MICROS


def _dated(record: Record, ran_out_at: int) -> int:
    """Dates a lapse at when it ran out, however late that is seen, but never before the last observation."""
    return max(ran_out_at, record.history[-1].at if record.history else record.opened_at)


def open_to_sending(record: Record, terms: Terms) -> bool:
    """Whether its phase and its contract leave room for an attempt. `barrier` checks the rest."""
    standing = record.standing
    if standing.stopped:
        return False
    return standing.phase is Phase.READY or (standing.phase is Phase.IN_DOUBT and terms.resend_within > 0)


def barrier(record: Record, terms: Terms, now: int, ruling: Authorization) -> Observation | None:
    """What stands in the way of an attempt now, if anything does."""
    standing = record.standing
    first = standing.first_claimed_at
    if first is not None and terms.resend_within and now >= first + terms.resend_within:
        return Observation(Kind.STOPPED, _dated(record, first + terms.resend_within), "key-expired")
    if standing.attempts >= terms.max_attempts:
        return Observation(Kind.STOPPED, now, "attempts-exhausted")
    in_doubt = standing.phase in DOUBTED
    if ruling.verdict == "deny":
        return Observation(Kind.HELD if in_doubt else Kind.STOPPED, now, "denied")
    if not (record.needs_approval or ruling.verdict == "approve") or standing.approved_until > now:
        return None
    kind = Kind.HELD if in_doubt else Kind.APPROVAL_ASKED
    if standing.approved_until:
        return Observation(kind, _dated(record, standing.approved_until), "approval-expired")
    is_repeat = record.needs_approval and record.has(Kind.REPEATED)
    return Observation(kind, now, "repeat" if is_repeat else ruling.cause, detail=ruling.detail)


def rests_until(record: Record, now: int) -> int:
    """Returns the time before which `reconcile` sends nothing.

    The service may have asked for a pause, and without one an outage would use up every attempt. What a fast
    clock dated causes no pause.
    """
    if record.standing.attempts >= record.terms.max_attempts:
        return 0
    past = [seen for seen in record.history if seen.at <= now + FAR_AHEAD_MICROS]
    asked = max((seen.until or 0 for seen in past if seen.kind in _FAILURES), default=0)
    beyond = record.standing.attempts - _QUICK_ATTEMPTS
    if beyond < 0:
        return asked
    last = max((seen.at for seen in past if seen.kind is Kind.CLAIMED), default=0)
    rest: int = _MINUTE * 3 ** min(beyond, 5)
    return max(asked, last + min(rest, record.terms.resend_within // 4 or rest))


def stricter(frozen: Terms, declared: Terms) -> Terms:
    """A contract that was withdrawn since counts as withdrawn; one that was added does not count."""
    return Terms(
        min(frozen.resend_within, declared.resend_within),
        max(frozen.lease, declared.lease),
        min(frozen.max_attempts, declared.max_attempts),
    )


def answers_for(intent: Intent) -> int:
    """Returns how long a completion answers new requests: for ever if it undoes another, else `once_per`."""
    return FOREVER if intent.compensates else intent.declaration.answers_for


def differing(left: Mapping[str, Any], right: Mapping[str, Any], ignore: tuple[str, ...] = ()) -> list[str]:
    return sorted(
        name
        for name in left.keys() | right.keys()
        if name not in ignore
        and (
            name not in left or name not in right or canonical_json(left[name]) != canonical_json(right[name])
        )
    )


def check_same_operation(record: Record, intent: Intent) -> None:
    changed = differing(record.arguments, intent.arguments, intent.declaration.ignore)
    if changed and not record.forgotten:
        advice = "" if intent.declaration.identity else ", or declare the action's identity to tell two apart"
        raise Conflict(
            f"{quoted(record.action)} with this identity is already operation {record.key} "
            f"({STATUS[record.standing.phase]}), "
            f"which has another value for {', '.join(map(quoted, changed))}. "
            f"Nothing was sent; repeat that operation's arguments to get its status{advice}"
        )


def repeats(record: Record, intent: Intent) -> bool:
    return record.forgotten or (
        record.basis == intent.basis
        and not differing(record.arguments, intent.arguments, intent.declaration.ignore)
    )


def done_again(completed: Record, intent: Intent) -> bool:
    """Whether the intent repeats this completion of its identity. With none declared, the arguments tell."""
    declared = intent.declaration
    if declared.identity:
        return True
    return not completed.forgotten and not differing(completed.arguments, intent.arguments, declared.ignore)


def makes_way(record: Record, intent: Intent) -> bool:
    """Whether this call may open a successor: the record had no effect, and is not its final answer."""
    standing = record.standing
    if standing.phase not in WITHOUT_EFFECT:
        return False
    if standing.phase is Phase.REFUSED:
        final = standing.cause != RevisionConflict.code
    else:
        final = record.has(Kind.DENIED)
    return not (final and repeats(record, intent))


def inherited_approval(predecessor: Record, record: Record, now: int) -> Observation | None:
    """Returns the predecessor's approval if it still holds.

    It is bound to payload and basis, and not to a key.
    """
    if (
        predecessor.standing.approved_until <= now
        or predecessor.forgotten
        or (predecessor.basis, predecessor.if_match) != (record.basis, record.if_match)
        or differing(predecessor.payload, record.payload)
    ):
        return None
    approvals = [seen for seen in predecessor.history if seen.kind is Kind.APPROVED]
    return approvals[-1]


def is_news(record: Record, seen: Observation) -> bool:
    """Tells whether a report or a receipt has not been delivered before."""
    if seen.kind in (Kind.RECEIPT, Kind.FOUND):
        return record.standing.phase is not Phase.COMPLETED
    if seen.attempt is None:
        return True
    news = (seen.kind, seen.attempt, seen.cause)
    return not any((old.kind, old.attempt, old.cause) == news for old in record.history)


def mismatch(record: Record, receipt: object, payload: Mapping[str, Any] | None = None) -> str | None:
    """Why a receipt cannot be this operation's, if it cannot."""
    if not record.standing.attempts:
        return "the operation was never sent"
    named = receipt.get("idempotency_key") if isinstance(receipt, Mapping) else None
    # A send may put a prefix of its own before the key.
    if isinstance(named, str) and record.key not in named:
        return "it names another key"
    if payload is not None and not record.forgotten and differing(record.payload, payload):
        return "it is for another payload"
    if payload is None and (record.standing.attempts, record.standing.stopped) == (1, KeyMismatch.code):
        return "the service held this key for another payload before the operation was first sent"
    return None
