"""How the parts that keep something drawn from the ledger follow its changes."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from types import MappingProxyType

from onceward.core.events import Entry
from onceward.ledger.arrays import Mask
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import Transaction

# Given one block's segments by name, its first seq and which of its events are deleted, it returns those
# segments as they would be built now. Any that it leaves out is deleted.
Rewriter = Callable[[Mapping[str, bytes], int, Mask], Mapping[str, bytes]]


class Projection:
    """Something that is drawn from the ledger and must follow its changes.

    Each method runs inside the transaction that it is given. Override those that apply.
    """

    # How receipts and reports name what this keeps, such as "facts".
    name: str
    # For each family of its segments. The blocks of any other family go whole with any of their events.
    rewriters: Mapping[str, Rewriter] = MappingProxyType({})

    def apply(self, tx: Transaction, added: Sequence[Entry], replaced: Sequence[Entry]) -> None:
        """Takes in rows that were just `added`, and those that they `replaced`. Raising refuses the write."""

    def follows_plain_rows(self, tx: Transaction) -> bool:
        """Whether `apply` must see rows that hold no fact and replace nothing. Else an import may skip it."""
        return False

    def events_drawn_from(self, tx: Transaction, ids: Collection[str]) -> Iterable[str]:
        """The ids of events that must be forgotten along with these."""
        return ()

    def remove(self, tx: Transaction, entries: Sequence[Entry]) -> int:
        """Drops what it has of rows that are about to be forgotten, and counts the records reached."""
        return 0

    def forget_sources(self, tx: Transaction, ids: Collection[str]) -> int:
        """Drops the text of all that was drawn from these ids, which need not be events'."""
        return 0

    def forget_unsourced(self, tx: Transaction) -> int:
        """Something was forgotten. Drops what may quote anything in the memory."""
        return 0

    def expire(self, tx: Transaction, entries: Sequence[Entry]) -> None:
        """Follows retention, which is about to drop these rows. One with a fact stays, cut down to it."""

    def unfinished(self, tx: Transaction) -> Iterable[str]:
        """What a person should see before the memory is erased."""
        return ()

    def verify(self, snapshot: Snapshot) -> Iterable[str]:
        """Builds what it keeps afresh, without writing, and describes each difference."""
        return ()

    def reindex(self, tx: Transaction) -> None:
        """Fills in what an older format or an archive leaves out: its entries in the store's indexes."""

    def upgraded(self, tx: Transaction) -> None:
        """Is called once a memory from an older format has been reindexed."""

    def restored(self, tx: Transaction) -> None:
        """Is called once a memory from an archive has been reindexed. Its original may still be in use."""

    def rebuild(self, tx: Transaction) -> None:
        """Replaces what it keeps with what the ledger gives."""
