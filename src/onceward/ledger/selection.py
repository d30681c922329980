"""The events that a filter selects for deletion. An index finds them, and their own rows confirm it."""

from dataclasses import replace

from onceward.core.errors import StorageError
from onceward.core.events import Entry
from onceward.core.filters import Filter, meets_every_part
from onceward.core.messages import without_original
from onceward.ledger import lineage
from onceward.ledger.arrays import seqs_in
from onceward.ledger.coverage import caveats_for
from onceward.ledger.ledger import Ledger
from onceward.ledger.text_search import all_text, select_with_data
from onceward.ledger.transaction import Transaction


class Selection:
    """Made before the write that deletes, so that no writer waits for the search.

    With `in_data`, `contains` also looks in an event's data and fact. `holding` has the seqs that this gives.
    """

    def __init__(self, ledger: Ledger, where: Filter, *, in_data: bool = False) -> None:
        self._where, self._in_data = where, in_data
        with ledger.snapshot() as snapshot:
            self._head = snapshot.head
            holding = select_with_data(snapshot, where, hidden_too=True)
            chosen = snapshot.select(where, hidden_too=True) if where.contains and not in_data else holding
            self.seqs = seqs_in(chosen)
            self.holding = set(seqs_in(holding))
            self.notes = caveats_for(snapshot, where).notes
            named = {condition.column for condition in where.conditions}
            self._renamings = [snapshot.renaming(name) for name in named & snapshot.renamed.keys()]

    def is_current(self, tx: Transaction) -> bool:
        """Whether the memory has only been appended to since."""
        earlier = self._head
        return (tx.epoch, tx.timezone) == (earlier.epoch, earlier.timezone) and lineage.continues(tx, earlier)

    def checked(self, tx: Transaction) -> list[int]:
        """The seqs, once each of their rows has passed the filter."""
        for entries in tx.batches(self.seqs):
            for entry in entries:
                if not self._passes(entry):
                    raise StorageError(
                        f"an index of {tx.name!r} selects seq {entry.seq}, which does not pass the filter, "
                        "so nothing was deleted; `onceward verify --repair` rebuilds it"
                    )
        return self.seqs

    def _passes(self, entry: Entry) -> bool:
        event = entry.event()
        renamed = {
            renaming.header: value
            for renaming in self._renamings
            for source in renaming.sources
            if source.first_seq <= entry.seq <= source.last_seq
            and (value := renaming.value(source, entry.at, entry.text))
        }
        data = without_original(event.data) if event.role else event.data
        text = all_text(entry) if self._in_data else event.text
        return meets_every_part(replace(event, text=text, data={**data, **renamed}), self._where)
