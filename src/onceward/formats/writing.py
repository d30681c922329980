"""Stores a file's events in batches, and finds the line behind whatever the ledger refuses."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime

import orjson

from onceward.core.errors import Conflict, Error, StorageError
from onceward.core.results import Note
from onceward.core.values import digest
from onceward.formats.items import Item, Remarks
from onceward.ledger.ledger import Ledger

_EVENTS_A_BATCH = 1_000
_CHARACTERS_A_BATCH = 2**22


class Tally:
    """What became of one file's events."""

    def __init__(self, file: str, remarks: Remarks) -> None:
        self.file = file
        self.remarks = remarks
        self.counts: Counter[str] = Counter()
        self.notes: dict[Note, None] = {}

    def located(self, error: Error, line: int) -> Error:
        return type(error)(f"{self.file}, line {line}: {str(error).removeprefix('event 1: ')}")


def batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += _size(item)
        if len(batch) >= _EVENTS_A_BATCH or size >= _CHARACTERS_A_BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _size(item: Item) -> int:
    try:
        return len(orjson.dumps(item.event))
    except orjson.JSONEncodeError:  # the ledger will say what is wrong
        return _CHARACTERS_A_BATCH


def store_batch(ledger: Ledger, batch: list[Item], tally: Tally) -> None:
    """Call it inside a write, where a refused `extend` undoes only itself."""
    try:
        appended = ledger.extend([item.event for item in batch])
    except StorageError:
        raise
    except Error as error:
        item = batch[0]
        if len(batch) > 1:
            store_batch(ledger, batch[: len(batch) // 2], tally)
            store_batch(ledger, batch[len(batch) // 2 :], tally)
        elif isinstance(error, Conflict) and not item.own_id and ledger.get(item.event["id"]):
            _store_changed(ledger, item, tally)
        else:
            raise tally.located(error, item.line) from None
    else:
        tally.counts.update(added=appended.added, repeated=appended.repeated, forgotten=appended.skipped)
        tally.notes |= {note: None for note in appended.notes if note.cause != "forgotten"}


def _store_changed(ledger: Ledger, item: Item, tally: Tally) -> None:
    """The record is stored in another form: it has been edited since, or was read with other options."""
    if item.revised and (older := _older_version(ledger, item.event["id"], item.revised)):
        revision = {"id": f"{item.event['id']}@{digest(item.revised.isoformat())[:8]}", "replaces": older}
        store_batch(ledger, [item._replace(event=item.event | revision, own_id=True)], tally)
        return
    tally.counts["repeated"] += 1
    if not item.revised:
        tally.remarks.note("already-stored", item.line)


def _older_version(ledger: Ledger, event_id: str, revised: datetime) -> str | None:
    """The id of the version in force, if it is older than `revised`."""
    with ledger.read() as tx:
        entries = list(tx.entries_by_id([event_id]).values())
        while entries and entries[0].replaced_by:
            entries = tx.entries_at([entries[0].replaced_by])
    if not entries:
        return None
    with suppress(KeyError, TypeError, ValueError):  # a first version has no such time
        if datetime.fromisoformat(entries[0].event().data["updated_at"]) >= revised:
            return None
    return entries[0].id
