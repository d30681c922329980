"""A log that was still being written at an earlier import, whose last record may have been stored cut off."""

from onceward.core.events import Entry, Event
from onceward.formats.items import Item, ItemBlock, Remarks, each_item
from onceward.ledger.appender import tombstones
from onceward.ledger.ledger import Ledger
from onceward.ledger.sources import sources_of
from onceward.ledger.transaction import Transaction

Batch = list[Item] | ItemBlock


class Growth:
    """Follows a file's batches up to its first new record, and has that replace its own beginning."""

    def __init__(self, remarks: Remarks, *, is_text: bool) -> None:
        self._remarks = remarks
        self._is_text = is_text
        self._last_seq = 0
        self._is_past = False

    def completed(self, ledger: Ledger, batch: Batch) -> Batch:
        if self._is_past:
            return batch
        ids = batch.columns["id"] if isinstance(batch, ItemBlock) else [item.event["id"] for item in batch]
        with ledger.read() as tx:
            stored, gone = tx.entries_by_id(ids), tombstones(tx, ids)
            for index, event_id in enumerate(ids):
                if known := stored.get(event_id) or gone.get(event_id):
                    self._last_seq = max(self._last_seq, known.seq)
                    continue
                self._is_past = True
                items = list(each_item([batch] if isinstance(batch, ItemBlock) else batch))
                item = items[index]
                for end in self._ends(tx):
                    if end.id not in stored and not item.own_id and self._is_cut_from(end.event(), item):
                        items[index] = item._replace(event=item.event | {"replaces": end.id})
                        self._remarks.note("completed", item.line)
                        return items
                break
        return batch

    def _ends(self, tx: Transaction) -> list[Entry]:
        """What may have come next in the file when it was last read."""
        sources = [source for source in sources_of(tx) if source.last_seq > self._last_seq]
        if self._last_seq:
            seqs = [self._last_seq + 1, *(source.last_seq for source in sources)]
        else:
            seqs = [source.last_seq for source in sources if source.first_seq == source.last_seq]
        return [entry for entry in tx.entries_at(seqs) if entry.dated and entry.replaced_by is None]

    def _is_cut_from(self, old: Event, item: Item) -> bool:
        text, data = item.event.get("text", ""), item.event.get("data", {})
        if old.at != item.event.get("at"):
            return False
        if not self._last_seq:
            # No record before it shows that this is the same file, so only more lines count.
            return self._is_text and text.startswith(f"{old.text}\n")
        if self._is_text:
            # The next entry's time may have been cut off, and taken for a further line.
            whole, _, rest = old.text.rpartition("\n")
            return (text != old.text and text.startswith(old.text)) or (
                text == whole and rest[:1].strip() != ""
            )
        cells = [
            (old.text, text),
            *((str(old.data.get(key, "")), str(data.get(key, ""))) for key in {*old.data, *data}),
        ]
        changed = [(before, after) for before, after in cells if before != after]
        return len(changed) == 1 and changed[0][1].startswith(changed[0][0])
