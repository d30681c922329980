"""A case is something that a person can decide, as it stands now: what is open, and what was last decided.

Every form and every confirmation is drawn from a case, and so from the store, never from an address.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, NamedTuple

from onceward.actions import authorization, table
from onceward.actions.decisions import open_decisions
from onceward.actions.update import OperationUpdate
from onceward.core.errors import InvalidInput
from onceward.core.events import Event
from onceward.core.pages import Page
from onceward.core.results import Note
from onceward.core.times import iso
from onceward.internal import confined
from onceward.ledger.appender import tombstones
from onceward.ledger.scope import Scope
from onceward.notifications.waiting import Waiting
from onceward.playbook.lessons import Lesson
from onceward.playbook.versions import made_by
from onceward.server.endpoint import Call, Endpoints
from onceward.server.endpoints.arguments import PAGE, Cursor, Limit
from onceward.server.endpoints.events import get_event
from onceward.server.endpoints.state import get_proposal
from onceward.server.inspector.endpoints.person import entry_named, person_of
from onceward.views.state.checks import objection_to_accepting

endpoint = Endpoints("inspector")
Topic = Literal["operation", "proposal", "lesson", "version", "entry", "event"]
_ON_OPERATIONS = {
    "completed": ("happened", "It happened"),
    "refused": ("refused", "It was refused"),
    "not-sent": ("never-arrived", "It never arrived"),
    "supersede": ("supersede", "Supersede"),
    "repeat": ("repeat", "Allow a repeat"),
}
_DECIDED = {
    "approved": "Approved",
    "denied": "Denied",
    "superseded": "Superseded",
    "repeat-allowed": "A repeat was allowed",
    "resolved-completed": "Recorded as completed",
    "resolved-refused": "Recorded as refused",
    "resolved-not-sent": "Recorded as not sent",
    "approve": "Approved",
    "reject": "Rejected",
    "rollback": "Rolled back",
}


class Choice(NamedTuple):
    """A button. `obstacle` says why it cannot be pressed now."""

    label: str
    obstacle: str | None = None


class LastDecision(NamedTuple):
    said: str
    by: str | None
    reason: str | None = None
    at: datetime | None = None
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True, slots=True)
class Case:
    """An item that a person can decide.

    `version` is what a decision must have seen. `beside` holds what the item's card shows with it.
    """

    item: Any
    version: int = 0
    choices: dict[str, Choice] = field(default_factory=dict)
    verdict: LastDecision | None = None
    beside: dict[str, Any] = field(default_factory=dict)
    memory: str = ""
    topic: str = ""
    id: str = ""


@endpoint("GET /cases/{topic}/{id}", "read")
def get_case(call: Call, topic: Topic, id: str) -> Case:
    """Read an item with the decisions that are open on it."""
    return replace(_READERS[topic](call, id), memory=call.memory.name, topic=topic, id=id)


def _operation(call: Call, key: str) -> Case:
    with call.ledger.read() as tx:
        op, change = call.memory.actions.get(key), OperationUpdate(tx, table.get(tx, key))
        choices, hold = open_decisions(change), authorization.hold_note(tx) if op.unresolved else None
    approve, deny = ("Approve again", "Stop trying") if op.status == "unknown" else ("Approve", "Deny")
    named = _ON_OPERATIONS | {"approve": ("approve", approve), "deny": ("deny", deny)}
    op = replace(op, notes=(*op.notes, hold)) if hold else op
    decided = (each for each in reversed(op.history) if each.kind in _DECIDED)
    return Case(
        op,
        op.revision,
        {named[name][0]: Choice(named[name][1], obstacle) for name, obstacle in choices.items()},
        next(
            (LastDecision(_DECIDED[each.kind], each.by, each.detail, each.at, op.notes) for each in decided),
            None,
        ),
    )


def _proposal(call: Call, id: str) -> Case:
    with call.ledger.read() as tx:
        proposal = get_proposal(call, id)
        standing = call.memory.state.read(proposal.subject, proposal.field)
        beside = {"standing": standing, "events": _events(call, proposal.evidence)}
        version = standing.fact.version if standing.fact else 0
        if proposal.status in ("pending", "superseded"):
            accept = Choice("Accept", objection_to_accepting(tx, id, call.by))
            return Case(proposal, version, {"accept": accept, "reject": Choice("Reject")}, beside=beside)
    verdict = LastDecision(proposal.status.capitalize(), proposal.decided_by, proposal.decision_reason)
    return Case(proposal, version, {}, None if proposal.status == "replaced" else verdict, beside)


def _events(call: Call, ids: tuple[str, ...]) -> dict[str, Event | None]:
    return {id: call.memory.get(id) for id in ids}


def _lesson(call: Call, id: str) -> Case:
    playbook = call.memory.playbook
    with call.ledger.read() as tx:
        lesson = playbook.get(id)
        earlier = [playbook.get(each) for each in lesson.replaces]
        verdict, choices = _playbook_verdict(call, lesson.version, "approve", "reject"), {}
        if lesson.status == "pending" or (lesson.status == "active" and lesson.trust != "approved"):
            choices["adopt"] = Choice("Approve", _against_adopting(lesson, earlier, tx.now))
    if lesson.status in ("pending", "active"):
        choices["drop"] = Choice("Reject" if lesson.status == "pending" else "Take out")
    # Approving one lesson is also the last change to those that it replaces.
    is_own = lesson.status in ("active", "applied", "rejected")
    return Case(lesson, lesson.version, choices, verdict if is_own else None, {"earlier": earlier})


def _against_adopting(lesson: Lesson, earlier: list[Lesson], now: datetime) -> str | None:
    if lesson.expires_at and lesson.expired(now):
        return f"it expired at {iso(lesson.expires_at)}, so no model would be shown it"
    changed = (old for old in earlier if old.status != "active" and lesson.status == "pending")
    return next((f"it would change {old.id}, which is now {old.status}" for old in changed), None)


def _playbook_verdict(call: Call, version: int, *actions: str) -> LastDecision | None:
    with call.ledger.read() as tx:
        made = made_by(tx, version)
    return LastDecision(_DECIDED[made[0]], *made[1:]) if made and made[0] in actions else None


def _version(call: Call, id: str) -> Case:
    """Going back to a version of the playbook. Its item is what that would change."""
    if not (id.isascii() and id.isdecimal() and len(id) < 16):
        raise InvalidInput(f"a version must be a whole number, not {id[:40]!r}")
    playbook = call.memory.playbook
    with call.ledger.read():
        lessons = playbook.lessons(status="all")
        diff = playbook.diff(lessons.version, int(id))
        verdict = _playbook_verdict(call, lessons.version, "rollback")
    # A lesson that is out of the playbook for good stays as it is.
    changes = [each for each in diff.changes if each.after or each.before not in ("rolled-back", "forgotten")]
    choices = {"roll-back": Choice("Roll back")} if changes else {}
    return Case(changes, lessons.version, choices, verdict, {"lessons": {each.id: each for each in lessons}})


def _entry(call: Call, key: str) -> Case:
    person = person_of(call)
    entry = entry_named(person, key)
    beside: dict[str, Any] = {"events": _events(call, entry.sources)}
    if entry.fact:
        choices = {"correct": Choice("Correct"), "end": Choice("It is no longer so")}
    else:
        choices = {"reword": Choice("Correct the message")}
        beside["alongside"] = [each for each in person.entries if entry.event in each.sources]
    return Case(entry, entry.fact.version if entry.fact else 0, choices, beside=beside)


def _event(call: Call, id: str) -> Case:
    """What was done to an entry. Nothing is left to decide."""
    with call.ledger.read() as tx:
        stone = tombstones(tx, [id]).get(id)
    event, verdict = stone.event() if stone else get_event(call, id), None
    if stone:
        left = Note("not-scrubbed", "deleted bytes may stay in the database's files, its log and its backups")
        notes = () if call.ledger.transactions.database.is_scrubbed() else (left,)
        verdict = LastDecision(stone.reason.capitalize(), None, None, event.at, notes)
    elif event.fact and event.fact["committed"]:
        verdict = LastDecision("Changed", event.fact.get("by"), event.fact.get("reason"), event.recorded_at)
    elif event.replaces:
        verdict = LastDecision("The message was corrected", None, None, event.recorded_at, event.notes)
    return Case(event, verdict=verdict)


_READERS: dict[str, Callable[[Call, str], Case]] = {
    "operation": _operation,
    "proposal": _proposal,
    "lesson": _lesson,
    "version": _version,
    "entry": _entry,
    "event": _event,
}


def _scope(call: Call, memories: list[str] | None) -> Scope:
    for name in memories or ():
        call.access.require("read", name)
    return call.access.scope if memories is None else Scope(tuple(memories))


@endpoint("GET /v1/inbox", "read")
def list_inbox(
    call: Call, memories: list[str] | None = None, limit: Limit = PAGE, cursor: Cursor | None = None
) -> Page[Waiting]:
    """List what waits in these memories, or in all that the caller reaches, the longest waiting first."""
    return confined(call.store, _scope(call, memories)).waiting(limit=limit, cursor=cursor)


@endpoint("GET /v1/inbox/counts", "read")
def count_inbox(call: Call, memories: list[str]) -> Counter[str]:
    """Count what waits in each of these memories."""
    return Counter(each.memory for each in confined(call.store, _scope(call, memories)).waiting())
