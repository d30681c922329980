"""Stores a file's events in batches, and finds the line behind whatever the ledger refuses."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime

import orjson

from onceward.core.errors import Conflict, Error, InvalidInput, StorageError
from onceward.core.events import parse_columns, parse_event
from onceward.core.results import Note
from onceward.core.values import digest
from onceward.formats.items import Item, ItemBlock, Remarks
from onceward.ledger.appender import differences, tombstones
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


def batches(items: Iterable[Item | ItemBlock]) -> Iterator[list[Item] | ItemBlock]:
    batch: list[Item] = []
    size = 0
    for item in items:
        if isinstance(item, Item):
            batch.append(item)
            size += _size(item)
            if len(batch) < _EVENTS_A_BATCH and size < _CHARACTERS_A_BATCH:
                continue
        if batch:
            yield batch
            batch, size = [], 0
        if isinstance(item, ItemBlock):
            yield item
    if batch:
        yield batch


def _size(item: Item) -> int:
    try:
        return len(orjson.dumps(item.event))
    except orjson.JSONEncodeError:  # the ledger will say what is wrong
        return _CHARACTERS_A_BATCH


def replacing_former(ledger: Ledger, batch: list[Item] | ItemBlock) -> list[Item] | ItemBlock:
    """Makes each item replace its earlier, incomplete version. If that was forgotten, so is the item."""
    if isinstance(batch, ItemBlock) or not (ids := [item.former_id for item in batch if item.former_id]):
        return batch
    with ledger.read() as tx:
        changes = {id: {"replaces": id} for id in tx.entries_by_id(ids)}
        changes |= {id: {"id": id} for id in tombstones(tx, ids)}
    return [item._replace(event=item.event | changes.get(item.former_id or "", {})) for item in batch]


def store_batch(ledger: Ledger, batch: list[Item] | ItemBlock, tally: Tally) -> None:
    """Call it inside a write. A refused list undoes only itself, but a refused block must end the write."""
    if isinstance(batch, ItemBlock):
        if _store_if_new(ledger, batch, tally):
            return
        batch = list(batch.items())
    try:
        appended = ledger.extend([item.event for item in batch])
    except StorageError:
        raise
    except Error as error:
        item = batch[0]
        if isinstance(error, Conflict) and len(rest := _without_changed(ledger, batch, tally)) < len(batch):
            store_batch(ledger, rest, tally)
        elif len(batch) > 1:
            store_batch(ledger, batch[: len(batch) // 2], tally)
            store_batch(ledger, batch[len(batch) // 2 :], tally)
        elif (
            isinstance(error, Conflict) and item.revised and not item.own_id and ledger.get(item.event["id"])
        ):
            _store_revised(ledger, item, item.revised, tally)
        else:
            raise tally.located(error, item.line) from None
    else:
        tally.counts.update(added=appended.added, repeated=appended.repeated, forgotten=appended.skipped)
        tally.notes |= {note: None for note in appended.notes if note.cause != "forgotten"}


def _store_if_new(ledger: Ledger, block: ItemBlock, tally: Tally) -> bool:
    """Stores a block at once, or returns False if some of its events are stored already or faulty."""
    try:
        columns = parse_columns(block.columns)
    except InvalidInput:
        return False
    with ledger.read() as tx:
        appender, noted = ledger.appender(tx), len(tx.notes)
        # Ids that are drawn from content never repeat within a file.
        is_all_there_is = tx.seq == tally.counts["added"] and not block.own_id
        if not (is_all_there_is or appender.are_new(columns["id"])):
            return False
        appender.append_columns(columns)
        tally.notes |= dict.fromkeys(tx.notes[noted:])
    tally.counts["added"] += len(block.lines)
    return True


def _without_changed(ledger: Ledger, batch: list[Item], tally: Tally) -> list[Item]:
    """Counts the records that are stored in another form, since they were read in another way."""
    plain = [item for item in batch if not item.own_id and not item.revised]
    with ledger.read() as tx:
        stored, zone = tx.entries_by_id(item.event["id"] for item in plain if item.event.get("id")), tx.zone
    changed = set()
    for item in plain:
        with suppress(InvalidInput):  # the ledger will say what is wrong
            if (entry := stored.get(item.event.get("id", ""))) and differences(
                entry, parse_event(item.event, zone)
            ):
                changed.add(id(item))
                tally.counts["repeated"] += 1
                tally.remarks.note("already-stored", item.line)
    return [item for item in batch if id(item) not in changed]


def _store_revised(ledger: Ledger, item: Item, revised: datetime, tally: Tally) -> None:
    """Stores a record that has been edited since it was stored, if this version is the newer."""
    if older := _older_version(ledger, item.event["id"], revised):
        revision = {"id": f"{item.event['id']}@{digest(revised.isoformat())[:8]}", "replaces": older}
        store_batch(ledger, [item._replace(event=item.event | revision, own_id=True)], tally)
    else:
        tally.counts["repeated"] += 1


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
