"""The playbook's rows, as one transaction sees and changes them."""

import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import Any

from onceward.core.errors import NotFound
from onceward.core.times import from_micros, to_micros
from onceward.core.values import check_name, dump_json, load_json
from onceward.ledger import outbox
from onceward.ledger.records import link, linked
from onceward.ledger.transaction import Transaction
from onceward.playbook.index import LessonIndex, lesson_number
from onceward.playbook.lessons import Kind, Lesson, Status, Trust

# Families of links: lessons to the ids they came from, lessons to their tasks' fingerprints, and
# versions to the ids that their reasons may quote.
SOURCES, TASKS, VERSIONS = "lessons", "lesson-tasks", "playbook-versions"
_STAMP = "playbook-stamp"
_SELECT = (
    "SELECT l.id, l.text, l.kind, s.status, s.trust, s.reason, l.version, l.helped, l.harmed, l.expires_at, "
    "l.replaces FROM ow_lessons l JOIN ow_lesson_standings s "
    "ON (s.memory, s.lesson, s.version) = (l.memory, l.id, l.version) WHERE l.memory = ?"
)


class PlaybookRows:
    """All that one Book changes is one version, made by `by` when the first change comes.

    `known` is an earlier Book's index. It is used, and changed, if the rows are still as it shows them.
    """

    def __init__(
        self,
        tx: Transaction,
        action: str = "",
        by: str = "",
        reason: str = "",
        known: LessonIndex | None = None,
    ) -> None:
        self.tx = tx
        self.changed = False
        self.version: int = (
            tx.value("SELECT max(version) FROM ow_playbook_versions WHERE memory = ?", tx.memory) or 0
        )
        self._heading = (by, action, reason)
        self._known = known
        self._is_restamped = False

    @cached_property
    def index(self) -> LessonIndex:
        stamp = self.tx.setting(_STAMP)
        if stamp and self._known and self._known.stamp == stamp:
            return self._known
        rows = sorted(self.tx.rows(_SELECT, self.tx.memory), key=lambda row: lesson_number(row[0]))
        return LessonIndex(map(_lesson, rows), stamp)

    @property
    def lessons(self) -> Mapping[str, Lesson]:
        """Every lesson there ever was, oldest first, without its sources."""
        return self.index.lessons

    def restamp(self) -> None:
        """Outdates every other index. A version would not do: a rollback or a restore can repeat one."""
        if not self._is_restamped:
            self.index.stamp, self._is_restamped = secrets.token_hex(8), True
            self.tx.set_setting(_STAMP, self.index.stamp)

    def _put(self, lesson: Lesson) -> Lesson:
        self.restamp()
        self.index.update([lesson])
        return lesson

    def get(self, lesson_id: str) -> Lesson:
        if check_name(lesson_id, "a lesson's id") not in self.lessons:
            raise NotFound(f"the playbook has no lesson {lesson_id!r}")
        return self.lessons[lesson_id]

    def create(
        self, text: str, kind: Kind, trust: Trust, replaces: Iterable[str], expires_at: datetime | None
    ) -> Lesson:
        """A new lesson, which `stand` must give its first status."""
        lesson_id, replaces = f"L{len(self.lessons) + 1}", tuple(replaces)
        self.tx.execute(
            "INSERT INTO ow_lessons VALUES (?, ?, ?, ?, ?, ?, 0, 0, 0, NULL, NULL)",
            self.tx.memory,
            lesson_id,
            kind,
            text,
            dump_json(replaces, "ids"),
            expires_at and to_micros(expires_at),
        )
        return self._put(Lesson(lesson_id, text, kind, "pending", trust, "", 0, 0, 0, expires_at, replaces))

    def stand(self, lesson_id: str, status: Status, reason: str, trust: Trust | None = None) -> None:
        """Gives a lesson its standing in this Book's version."""
        tx, lesson = self.tx, self.lessons[lesson_id]
        if not self.changed:
            self.version, self.changed = self.version + 1, True
            query = "INSERT INTO ow_playbook_versions VALUES (?, ?, ?, ?, ?, ?)"
            tx.execute(query, tx.memory, self.version, to_micros(tx.now), *self._heading)
        trust = trust or lesson.trust
        tx.execute(
            "INSERT INTO ow_lesson_standings VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (memory, lesson, version) "
            "DO UPDATE SET status = excluded.status, trust = excluded.trust, reason = excluded.reason",
            tx.memory,
            lesson_id,
            self.version,
            status,
            trust,
            reason,
        )
        query = "UPDATE ow_lessons SET version = ? WHERE memory = ? AND id = ?"
        tx.execute(query, self.version, tx.memory, lesson_id)
        self._put(replace(lesson, status=status, trust=trust, reason=reason, version=self.version))
        if status == "pending":
            outbox.start_waiting(tx, "lesson", {lesson_number(lesson_id): outbox.Pending(to_micros(tx.now))})
        elif lesson.status == "pending" and lesson.version:
            outbox.stop_waiting(tx, "lesson", [lesson_number(lesson_id)])

    def count(self, lesson_id: str, helped: int, harmed: int) -> Lesson:
        lesson = self.lessons[lesson_id]
        lesson = replace(lesson, helped=lesson.helped + helped, harmed=lesson.harmed + harmed)
        query = "UPDATE ow_lessons SET helped = ?, harmed = ? WHERE memory = ? AND id = ?"
        self.tx.execute(query, lesson.helped, lesson.harmed, self.tx.memory, lesson_id)
        return self._put(lesson)

    def credit(self, lesson_id: str, sources: Iterable[str], task_fingerprint: str | None) -> None:
        link(self.tx, SOURCES, lesson_id, sources)
        link(self.tx, TASKS, lesson_id, [task_fingerprint] if task_fingerprint else [])

    def drawn_from(self, sources: Collection[str], fingerprints: Collection[str] = ()) -> set[str]:
        """The lessons made from these ids or tasks, and every revision and merger of those."""
        found = linked(self.tx, SOURCES, sources) | linked(self.tx, TASKS, fingerprints)
        if found:
            for lesson in self.lessons.values():
                if not found.isdisjoint(lesson.replaces):
                    found.add(lesson.id)
        return found

    def with_sources(self, lessons: Iterable[Lesson]) -> tuple[Lesson, ...]:
        """Each with its own sources and its predecessors'. Storing those again would grow quadratically."""
        lineages = [(lesson, self._lineage(lesson)) for lesson in lessons]
        keys = {key for _, lineage in lineages for key in lineage}
        own: dict[str, list[str]] = {}
        query = "SELECT key, source FROM ow_sources WHERE memory = ? AND family = ? AND key IN (...)"
        for key, source in self.tx.look_up(query, self.tx.memory, SOURCES, among=keys):
            own.setdefault(key, []).append(source)
        return tuple(
            replace(lesson, sources=tuple(sorted({s for key in lineage for s in own.get(key, ())})))
            for lesson, lineage in lineages
        )

    def _lineage(self, lesson: Lesson) -> set[str]:
        lineage, waiting = {lesson.id}, list(lesson.replaces)
        while waiting:
            if (earlier := waiting.pop()) not in lineage:
                lineage.add(earlier)
                waiting.extend(self.lessons[earlier].replaces)
        return lineage


def _lesson(row: Sequence[Any]) -> Lesson:
    *fields, expires_at, replaces = row
    fields += [None if expires_at is None else from_micros(expires_at), tuple(load_json(replaces))]
    return Lesson(*fields)
