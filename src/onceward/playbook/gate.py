"""Which proposed changes enter the playbook, and with what trust."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from onceward.core.causes import Cause
from onceward.core.errors import Conflict, InvalidInput
from onceward.ledger.appender import tombstones
from onceward.playbook.changes import Change, parse_change
from onceward.playbook.lessons import Kind, Lesson, Ruling, Trust
from onceward.playbook.rows import PlaybookRows
from onceward.playbook.text_checks import find_placeholder, near_duplicates, words

_TRUST_ORDER = ("unverified", "verified", "approved")


@dataclass(frozen=True, slots=True)
class Grounds:
    """What a proposal rests on. It comes from the host application, never from the proposer."""

    sources: tuple[str, ...] = ()
    task_fingerprint: str | None = None
    verdict: bool | None = None
    hold: bool = False
    expires_at: datetime | None = None
    approved: bool = False

    @property
    def trust(self) -> Trust:
        return "approved" if self.approved else "verified" if self.verdict else "unverified"


def rule_on(book: PlaybookRows, given: Mapping[str, Any], grounds: Grounds) -> Ruling:
    """Applies, holds or rejects one change."""
    try:
        change = parse_change(given)
    except InvalidInput as error:
        return _rejected("malformed", str(error))
    if objection := _objection(book, change, grounds):
        return objection
    kind = _kind(book, change)
    twin = None if kind == "withdrawal" else _twin(book, change.text, kind, grounds)
    if twin and twin.status in ("rejected", "retired"):
        cause: Cause = "already-rejected" if twin.status == "rejected" else "already-retired"
        return _rejected(cause, f"it repeats {twin.id}, which was {twin.status}")
    if twin and _adds_nothing(change, twin, grounds):
        return _merge_into(book, twin, grounds)
    if twin and twin.status == "active" and twin.id not in change.ids:
        change = replace(change, ids=(*change.ids, twin.id))
    held = _reason_to_hold(book, change, grounds)
    if kind == "withdrawal" and not held:
        for lesson_id in change.ids:
            book.stand(lesson_id, "withdrawn", change.reason)
        return Ruling("withdrawn", change.ids[0])
    text = change.reason if kind == "withdrawal" else change.text
    lesson = book.create(text, kind, grounds.trust, change.ids, _expiry(book, change, grounds))
    book.credit(lesson.id, grounds.sources, grounds.task_fingerprint)
    if held:
        book.stand(lesson.id, "pending", change.reason)
        return Ruling("pending", lesson.id, *held)
    admit(book, lesson, grounds.trust, change.reason)
    return Ruling("admitted", lesson.id)


def admit(book: PlaybookRows, lesson: Lesson, trust: Trust, reason: str) -> None:
    """Puts a pending lesson in force, in place of those that it replaces."""
    earlier = [book.lessons[lesson_id] for lesson_id in lesson.replaces]
    for old in earlier:
        if old.status != "active":
            raise Conflict(
                f"{lesson.id} would change {old.id}, which is now {old.status}; reject {lesson.id}"
            )
    if lesson.kind == "withdrawal":
        for old in earlier:
            book.stand(old.id, "withdrawn", lesson.text)
        book.stand(lesson.id, "applied", reason, trust)
        return
    for old in earlier:
        book.stand(old.id, "replaced", f"replaced by {lesson.id}")
    book.stand(lesson.id, "active", reason, trust)
    if earlier and not lesson.helped + lesson.harmed:
        # The record carries over, or rewording would save a harmful lesson from retirement.
        book.count(lesson.id, sum(old.helped for old in earlier), sum(old.harmed for old in earlier))


def _objection(book: PlaybookRows, change: Change, grounds: Grounds) -> Ruling | None:
    if any(stone.reason == "forgotten" for stone in tombstones(book.tx, grounds.sources).values()):
        return _rejected("forgotten-source", "it was drawn from an event that has been forgotten")
    if grounds.verdict is False and not (change.op == "add" and change.warning):
        return _rejected("failed-attempt", "a failed attempt can only add a warning")
    if find_placeholder(change.text):
        return _rejected("placeholder", "its text holds a placeholder where content should be")
    if change.text.count("```") % 2:
        return _rejected("cut-off", "its text ends inside a code block")
    for lesson_id in change.ids:
        if lesson_id not in book.lessons:
            return _rejected("unknown-lesson", f"there is no lesson {lesson_id[:40]!r}")
        if (status := book.lessons[lesson_id].status) != "active":
            return _rejected("inactive-lesson", f"{lesson_id} is {status}")
    if change.op == "revise" and change.text == book.lessons[change.ids[0]].text:
        return _rejected("unchanged", f"{change.ids[0]} already has this text")
    return None


def _kind(book: PlaybookRows, change: Change) -> Kind:
    if change.op == "withdraw":
        return "withdrawal"
    from_warnings = change.ids and all(book.lessons[old].kind == "warning" for old in change.ids)
    return "warning" if change.warning or from_warnings else "strategy"


def _twin(book: PlaybookRows, text: str, kind: Kind, grounds: Grounds) -> Lesson | None:
    """The lesson that says the same. Only a person can bring back what was rejected or retired."""
    statuses = ("active",) if grounds.approved else ("active", "pending", "rejected", "retired")
    new_words = words(text)
    twins = [
        lesson
        for lesson in book.index.nested_with(set(new_words))
        if lesson.status in statuses
        and lesson.kind == kind
        and not lesson.expired(book.tx.now)
        and (lesson.text == text or near_duplicates(new_words, words(lesson.text)))
    ]
    return min(twins, key=lambda lesson: statuses.index(lesson.status), default=None)


def _adds_nothing(change: Change, twin: Lesson, grounds: Grounds) -> bool:
    if grounds.approved:
        # A person approves their own words, never a model's that come close.
        return (twin.text, twin.expires_at) == (change.text, grounds.expires_at)
    return change.op == "add" or (twin.status, twin.replaces) == ("pending", change.ids)


def _expiry(book: PlaybookRows, change: Change, grounds: Grounds) -> datetime | None:
    if grounds.expires_at or grounds.approved:
        return grounds.expires_at
    return min(filter(None, (book.lessons[old].expires_at for old in change.ids)), default=None)


def _merge_into(book: PlaybookRows, twin: Lesson, grounds: Grounds) -> Ruling:
    book.credit(twin.id, grounds.sources, grounds.task_fingerprint)
    if twin.status == "active" and not grounds.hold and _outranks(grounds.trust, twin.trust):
        book.stand(twin.id, "active", "confirmed by a near-duplicate", grounds.trust)
    return Ruling("merged", twin.id)


def _reason_to_hold(book: PlaybookRows, change: Change, grounds: Grounds) -> tuple[Cause, str] | None:
    if grounds.hold:
        return "awaiting-approval", "it waits for a person's approval"
    for lesson_id in change.ids:
        if _outranks(trust := book.lessons[lesson_id].trust, grounds.trust):
            return "outranked", f"{lesson_id} is {trust}, so this change waits for a person's approval"
    return None


def _outranks(first: Trust, second: Trust) -> bool:
    return _TRUST_ORDER.index(first) > _TRUST_ORDER.index(second)


def _rejected(cause: Cause, message: str) -> Ruling:
    return Ruling("rejected", None, cause, message)
