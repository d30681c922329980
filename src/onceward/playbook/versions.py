"""Earlier versions: reading them, comparing them and going back to one."""

from dataclasses import replace
from typing import NamedTuple

from onceward.core.errors import NotFound
from onceward.core.results import Note
from onceward.core.times import from_micros
from onceward.core.values import check_whole
from onceward.ledger.transaction import Transaction
from onceward.playbook.lessons import Diff, Difference, History, Lesson, Status, Trust, Version
from onceward.playbook.rows import PlaybookRows


class _Standing(NamedTuple):
    lesson: str
    version: int
    status: Status
    trust: Trust
    reason: str


def _standings(book: PlaybookRows, through: int) -> list[_Standing]:
    query = (
        f"SELECT {', '.join(_Standing._fields)} FROM ow_lesson_standings "
        "WHERE memory = ? AND version <= ? ORDER BY version, length(lesson), lesson"
    )
    return list(map(_Standing._make, book.tx.rows(query, book.tx.memory, through)))


def lessons_at(book: PlaybookRows, version: int) -> dict[str, Lesson]:
    """The lessons as they stood in a version, with today's counts of helped and harmed."""
    if check_whole(version, "a version") > book.version:
        raise NotFound(f"the playbook has no version {version}; the newest is {book.version}")
    newest = {standing.lesson: standing for standing in _standings(book, version)}
    return {
        key: replace(lesson, status=then.status, trust=then.trust, reason=then.reason, version=then.version)
        for key, lesson in book.lessons.items()
        if (then := newest.get(key))
    }


def diff(book: PlaybookRows, old: int, new: int) -> Diff:
    before, after = lessons_at(book, old), lessons_at(book, new)
    changes = []
    for key in book.lessons:
        was, now = before.get(key), after.get(key)
        if (shown := now or was) and _mark(was) != _mark(now):
            statuses = (was.status if was else None, now.status if now else None)
            changes.append(Difference(key, shown.text, *statuses, shown.trust, now.reason if now else ""))
    return Diff(old, new, tuple(changes))


def _mark(lesson: Lesson | None) -> tuple[Status, Trust] | None:
    return (lesson.status, lesson.trust) if lesson else None


def history(book: PlaybookRows, limit: int | None) -> History:
    changes: dict[int, list[Difference]] = {}
    last: dict[str, Status] = {}
    for key, version, status, trust, reason in _standings(book, book.version):
        difference = Difference(key, book.lessons[key].text, last.get(key), status, trust, reason)
        changes.setdefault(version, []).append(difference)
        last[key] = status
    left_out = 0 if limit is None else max(book.version - check_whole(limit, "limit", 1), 0)
    query = (
        "SELECT version, at, actor, action, reason FROM ow_playbook_versions "
        "WHERE memory = ? AND version > ? ORDER BY version DESC"
    )
    versions = tuple(
        Version(version, from_micros(at), by, action, reason, tuple(changes[version]))
        for version, at, by, action, reason in book.tx.rows(query, book.tx.memory, left_out)
    )
    return History(versions, (Note("cut", f"{left_out:,} older versions are not shown"),) if left_out else ())


def made_by(tx: Transaction, version: int) -> tuple[str, str, str] | None:
    """What made this version, who did it and why. None if there is no such version."""
    query = "SELECT action, actor, reason FROM ow_playbook_versions WHERE memory = ? AND version = ?"
    row = tx.row(query, tx.memory, version)
    return (row[0], row[1], row[2]) if row else None


def roll_back(book: PlaybookRows, version: int) -> Diff:
    """Makes a new version that equals an earlier one. What was forgotten is so in every version."""
    before, then = book.version, lessons_at(book, version)
    for key, lesson in list(book.lessons.items()):
        old = then.get(key)
        if old is None and lesson.status not in ("forgotten", "rolled-back"):
            book.stand(key, "rolled-back", f"added after version {version}")
        elif old and _mark(old) != _mark(lesson):
            book.stand(key, old.status, f"restored from version {version}", old.trust)
    forgotten = sum(lesson.status == "forgotten" for lesson in then.values())
    note = Note("forgotten", f"{forgotten:,} lessons of version {version} are forgotten and stay so")
    return replace(diff(book, before, book.version), notes=(note,) if forgotten else ())
