"""How forgetting and `verify` reach the playbook."""

from collections.abc import Collection, Iterable

from onceward.ledger import outbox
from onceward.ledger.projection import Projection
from onceward.ledger.records import linked, unlink
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import Transaction
from onceward.playbook.index import lesson_number
from onceward.playbook.rows import SOURCES, TASKS, VERSIONS, PlaybookRows
from onceward.playbook.sheets import forget_sheets

_STANDINGS = "ow_lesson_standings"


class PlaybookProjection(Projection):
    name = "lessons"

    def forget_sources(self, tx: Transaction, ids: Collection[str]) -> int:
        forget_sheets(tx, ids)
        book = PlaybookRows(tx, "forget", "onceward")
        doomed = [key for key in book.drawn_from(ids) if book.lessons[key].status != "forgotten"]
        # A reason may quote its source or any lesson that its version touched.
        query = f"SELECT version FROM {_STANDINGS} WHERE memory = ? AND lesson IN (...)"
        versions = {version for (version,) in tx.rows_in(query, tx.memory, among=doomed)}
        versions.update(map(int, linked(tx, VERSIONS, ids)))
        if versions:
            book.restamp()
        for table in (_STANDINGS, "ow_playbook_versions"):
            query = f"UPDATE {table} SET reason = '' WHERE memory = ? AND version IN (...)"
            tx.execute_in(query, tx.memory, among=versions)
        for lesson_id in doomed:
            book.stand(lesson_id, "forgotten", "")
        for query in (
            f"UPDATE {_STANDINGS} SET status = 'forgotten' WHERE memory = ? AND lesson IN (...)",
            "UPDATE ow_lessons SET text = '', embedder = NULL, vector = NULL "
            "WHERE memory = ? AND id IN (...)",
            "DELETE FROM ow_lesson_outcomes WHERE memory = ? AND lesson IN (...)",
        ):
            tx.execute_in(query, tx.memory, among=doomed)
        outbox.forget(tx, "lesson", list(map(lesson_number, doomed)))
        unlink(tx, SOURCES, doomed)
        unlink(tx, TASKS, doomed)
        return len(doomed)

    def verify(self, snapshot: Snapshot) -> Iterable[str]:
        query = (
            "SELECT l.id FROM ow_lessons l WHERE l.memory = ? AND l.version <> coalesce("
            f"(SELECT max(s.version) FROM {_STANDINGS} s WHERE s.memory = l.memory AND s.lesson = l.id), -1)"
        )
        for (lesson_id,) in snapshot.rows(query, snapshot.memory):
            yield f"lesson {lesson_id} is not at the newest version in its history"
        for lesson in PlaybookRows(snapshot).lessons.values():
            if lesson.status == "forgotten" and lesson.text:
                yield f"lesson {lesson.id} is forgotten but still has its text"
        yield from outbox.differences(snapshot, "lesson", _pending(snapshot))

    def reindex(self, tx: Transaction) -> None:
        outbox.relist(tx, "lesson", _pending(tx))

    rebuild = reindex


def _pending(tx: Transaction) -> dict[int, outbox.Pending]:
    query = "SELECT version, at FROM ow_playbook_versions WHERE memory = ?"
    times: dict[int, int] = dict(tx.rows(query, tx.memory))
    pending = (lesson for lesson in PlaybookRows(tx).lessons.values() if lesson.status == "pending")
    return {lesson_number(lesson.id): outbox.Pending(times[lesson.version]) for lesson in pending}
