"""When an operation needs a person or a worker. Pure: it follows from the operation's history."""

import re
from collections.abc import Iterator

from onceward.actions import send_rules
from onceward.actions.machine import STATUS, UNRESOLVED, UNSENT, Kind, Phase, Standing, step
from onceward.actions.record import OTHER_CAUSE, Record
from onceward.ledger.outbox import Notice, Type

_SECOND = 1_000_000
_HOUR = 3_600 * _SECOND
# A send may give any text as its cause, and a notification holds no text of a user's.
_SLUG = re.compile(r"[a-z][a-z0-9_.-]{0,39}")
_UNEVENTFUL = frozenset({Kind.CLAIMED, Kind.RECEIPT, Kind.REPEATED, Kind.ATTACHED})


def notices(record: Record, after_revision: int) -> list[Notice]:
    """What the observations since that revision call for."""
    first = len(record.history) - (record.revision - after_revision)
    if first == len(record.history) or all(seen.kind in _UNEVENTFUL for seen in record.history):
        return []
    return [notice for place, notice in _notices(record) if place >= first]


def last_notice(record: Record) -> list[Notice]:
    return [notice for _, notice in _notices(record)][-1:]


def _notices(record: Record) -> Iterator[tuple[int, Notice]]:
    """Yields the notifications that an operation's history calls for.

    It is called unknown once, and settled only if someone was told that it was open.
    """
    before, told = Standing(), set[Type]()
    for place, seen in enumerate(record.history):
        after = step(before, seen)
        type: Type | None = None
        if seen.kind is Kind.APPROVAL_ASKED or (seen.kind is Kind.HELD and seen.cause != "denied"):
            type = "approval.expired" if seen.cause == "approval-expired" else "approval.needed"
        elif after.phase is Phase.IN_DOUBT and "operation.unknown" not in told:
            type = "operation.unknown"
        elif told and after.phase is not before.phase and after.phase not in UNRESOLVED:
            type = "operation.settled"
        if type:
            told.add(type)
            cause = after.cause if after.cause is None or _SLUG.fullmatch(after.cause) else OTHER_CAUSE
            yield place, Notice(type, seen.at, record.number, STATUS[after.phase], cause)
        before = after


def waits_since(record: Record) -> int | None:
    """Returns when it began to await approval or be unknown. A first attempt under way is neither."""
    standing = record.standing
    if standing.phase is Phase.AWAITING:
        return max(seen.at for seen in record.history if seen.kind is Kind.APPROVAL_ASKED)
    if standing.phase is Phase.IN_DOUBT or (standing.phase is Phase.SENDING and len(standing.doubtful) > 1):
        return next(notice.at for _, notice in _notices(record) if notice.type == "operation.unknown")
    return None


def lapses_at(record: Record, now: int) -> int | None:
    """When to see whether `send_rules.lapsed` has moved it to another phase; None if it never can."""
    standing = record.standing
    if standing.phase is Phase.SENDING:
        return standing.leased_until
    times = [now + _HOUR] if standing.phase in UNSENT and record.basis else []
    if standing.phase is Phase.READY and standing.approved_until:
        times.append(standing.approved_until)
    return min(times, default=None)


def due_at(record: Record, now: int) -> int | None:
    """When a worker may look it up or send it. One that was only prepared is first left to its caller."""
    if record.standing.phase is Phase.IN_DOUBT:
        return now
    if record.standing.phase is not Phase.READY:
        return None
    if record.standing.cause == "prepared":
        return now + record.terms.lease
    return max(now, send_rules.rests_until(record, now))


def next_try(record: Record, now: int) -> int:
    """A worker's backoff, from a second up to an hour.

    It is half of the time since the first attempt, or since the last approval if that came later.
    """
    approvals = [seen.at for seen in record.history if seen.kind is Kind.APPROVED]
    # One that a fast clock dated must not be tried every second until that date.
    age = abs(now - max([record.standing.first_claimed_at or record.opened_at, *approvals]))
    rest = min(max(age // 2, _SECOND), _HOUR)
    if send_rules.open_to_sending(record, record.terms):
        rest = min(rest, record.terms.resend_within // 4 or rest)
    # Lookups go on during a pause in sending, and must not put off the attempt that follows it.
    pause_ends = send_rules.rests_until(record, now)
    return min(now + rest, pause_ends) if pause_ends > now else now + rest
