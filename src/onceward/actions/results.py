"""What callers are told about operations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, overload

from onceward.actions import hold
from onceward.actions.machine import DOUBTED, STATUS, UNRESOLVED, Kind, Observation, Phase, Status, fold
from onceward.actions.record import Record
from onceward.core.causes import passed_on
from onceward.core.errors import InvalidInput
from onceward.core.facts import Basis
from onceward.core.results import Note
from onceward.core.times import from_micros, iso
from onceward.core.values import quoted

_SHOWN_CHARACTERS = 240
_MEANING = {
    "completed": "done",
    "refused": "not done",
    "not-sent": "not done",
    "awaiting-approval": "not done yet; a person must approve it",
    "unknown": "it may have been done; do not call it failed or ask for it anew",
}
_PENDING = Note("pending", "it is still to be sent, by the next call or by reconcile")


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """Where an operation stood when the call returned. `current` is whether its basis still held."""

    key: str
    action: str
    arguments: Mapping[str, Any] = field(hash=False)
    status: Status
    cause: str | None
    current: bool
    receipt: Any = field(hash=False)
    notes: tuple[Note, ...] = ()

    @staticmethod
    def from_plain(plain: Mapping[str, Any]) -> "Outcome":
        """Rebuilds an outcome from its JSON, as a replay does."""
        try:
            keys = {name: plain[name] for name in Outcome.__dataclass_fields__ if name != "notes"}
            return Outcome(**keys, notes=tuple(Note(**note) for note in plain.get("notes", ())))
        except (KeyError, TypeError) as error:
            raise InvalidInput(f"this is not the JSON of an outcome: {error!r}") from None

    def __str__(self) -> str:
        """One line that stored text cannot break or pass for."""
        cause = f", cause {quoted(self.cause)}" if self.cause else ""
        meaning = "not done yet; it is still to be sent" if _PENDING in self.notes else _MEANING[self.status]
        line = f"{quoted(self.action)} {_cut(self.arguments)}: {self.status} ({meaning}){cause}"
        if self.receipt is not None:
            line += f", receipt {_cut(self.receipt)}"
        causes = {note.cause for note in self.notes}
        if hold.CAUSE in causes:
            line += "; an operator has held all sends for now"
        if "done-before" in causes:
            line += "; this is a repeat: an earlier request had already done the same"
        if "attached" in causes and self.status == "completed":
            line += "; it was done once, for an earlier request"
        if "forgotten" in causes:
            line += "; its payload was forgotten"
        elif not self.current:
            line += "; its basis has moved, so it does not answer the current goal"
        return f"{line}; key {self.key}"


def _cut(value: Any) -> str:
    text = quoted(value)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}... (cut)"


@dataclass(frozen=True, slots=True)
class Happening:
    """One entry of an operation's history: a claim, a reply, a lookup's answer or a person's decision."""

    kind: str
    at: datetime
    cause: str | None
    attempt: int | None
    until: datetime | None
    by: str | None
    detail: str | None
    receipt: Any = field(hash=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Operation(Outcome):
    """An outcome with its whole story. A send or a lookup gets one as `op`.

    `revision` moves with every observation; `if_match` is the outside state's revision, if checked.
    """

    memory: str
    request: str | None
    by: str | None
    basis: tuple[Basis, ...]
    if_match: str | None
    opened_at: datetime
    attempts: int
    unresolved: bool
    superseded: bool
    forgotten: bool
    predecessor: str | None
    successor: str | None
    compensates: str | None
    revision: int
    history: tuple[Happening, ...]


@dataclass(frozen=True, slots=True)
class Claim:
    """The answer to a request to send.

    If `granted`, send `operation.arguments` under `operation.key` once, and report on `attempt`.
    """

    granted: bool
    attempt: int | None
    leased_until: datetime | None
    operation: Operation
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True, slots=True)
class Operations(Sequence[Operation]):
    """Some operations out of `total`. Pass `cursor` to `list` for the next page."""

    operations: tuple[Operation, ...]
    total: int
    cursor: int | str | None = None
    notes: tuple[Note, ...] = ()

    @overload
    def __getitem__(self, index: int) -> Operation: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Operation]: ...
    def __getitem__(self, index: int | slice) -> Operation | Sequence[Operation]:
        return self.operations[index]

    def __len__(self) -> int:
        return len(self.operations)

    def __str__(self) -> str:
        return "\n".join(map(str, self.operations)) or "no operations"


def outcome_of(record: Record, current: bool, notes: tuple[Note, ...] = ()) -> Outcome:
    return Outcome(**_outcome_fields(record, current, notes))


def operation_of(record: Record, current: bool, notes: tuple[Note, ...] = ()) -> Operation:
    return Operation(
        **_outcome_fields(record, current, notes),
        memory=record.memory,
        request=record.request,
        by=record.by,
        basis=tuple(Basis(*entry) for entry in record.basis),
        if_match=record.if_match,
        opened_at=from_micros(record.opened_at),
        attempts=record.standing.attempts,
        unresolved=record.standing.phase in UNRESOLVED,
        superseded=record.standing.superseded,
        forgotten=record.forgotten,
        predecessor=record.predecessor,
        successor=record.successor,
        compensates=record.compensates,
        revision=record.revision,
        history=tuple(map(_happening, record.history)),
    )


def _outcome_fields(record: Record, current: bool, notes: tuple[Note, ...]) -> dict[str, Any]:
    confirmation = record.confirmation
    return {
        "key": record.key,
        "action": record.action,
        "arguments": record.payload,
        "status": STATUS[record.standing.phase],
        "cause": record.standing.cause,
        "current": current,
        "receipt": confirmation and confirmation.receipt,
        "notes": tuple(dict.fromkeys((*notes, *_notes(record, current)))),
    }


def _happening(seen: Observation) -> Happening:
    until = None if seen.until is None else from_micros(seen.until)
    return Happening(
        seen.kind.value,
        from_micros(seen.at),
        seen.cause,
        seen.attempt,
        until,
        seen.by,
        seen.detail,
        seen.receipt,
    )


def _notes(record: Record, current: bool) -> Iterator[Note]:
    phase = record.standing.phase
    if record.forgotten:
        yield Note(
            "forgotten", "its payload, basis and receipts were forgotten, and no reason is kept with it"
        )
    elif not current:
        yield Note("stale", "a fact that it rests on has changed, so it does not answer the current goal")
    for seen in record.history:
        if seen.kind is Kind.REPEATED:
            when = iso(from_micros(seen.until or 0))
            yield Note("done-before", f"it repeats operation {seen.cause}, which completed at {when}")
    if phase is Phase.READY:
        yield _PENDING
    if phase is Phase.COMPLETED:
        yield from _notes_on_completion(record)
    elif phase is not Phase.SENDING:
        yield from _notes_on_setbacks(record)


def _notes_on_completion(record: Record) -> Iterator[Note]:
    confirmation = record.confirmation
    assert confirmation is not None
    if confirmation.kind is not Kind.RESOLVED_COMPLETED and confirmation.detail:
        yield Note("receipt-not-json", confirmation.detail)
    before = record.history[: record.history.index(confirmation)]
    if len(before) > 1 and fold(before).phase not in DOUBTED:
        yield Note(
            "contradicted", "a receipt came after it was taken to have had no effect; check for a duplicate"
        )
    for seen in record.history:
        if seen.kind is Kind.COMPENSATED:
            yield Note("compensation", f"operation {seen.cause} was opened to undo it")


def _notes_on_setbacks(record: Record) -> Iterator[Note]:
    latest = {seen.kind: seen for seen in record.history}
    for seen in latest.values():
        if seen.detail and seen.kind not in (Kind.ATTACHED, Kind.APPROVED):
            yield Note(passed_on(seen.kind.value), seen.detail)
    if record.standing.phase is not Phase.IN_DOUBT:
        return
    if Kind.ABSENT in latest:
        yield Note("absent", "a lookup did not find it; a request that is on its way can still arrive")
    if record.standing.stopped or not record.terms.resend_within:
        why = record.standing.stopped or "its action declares no contract"
        yield Note(
            "no-resend", f"it is never sent again ({why}); a receipt, a lookup or a person can settle it"
        )
