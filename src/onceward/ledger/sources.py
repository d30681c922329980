"""What an import knows of a table that its rows do not say: what they and their time and text were called."""

from typing import NamedTuple

from onceward.ledger.transaction import Transaction

_SETTING = "sources"


class Source(NamedTuple):
    """What an import knew of one table or log.

    The events from `first_seq` to `last_seq` are rows of a table or lines of a log.

    `at` and `text` name the columns that became the time and the text. Rows that are not `dated` have no
    time: their `at` is only the moment of import.
    """

    first_seq: int
    last_seq: int
    rows: str | None
    dated: bool
    at: str | None
    text: str | None


def sources_of(tx: Transaction) -> list[Source]:
    return [Source(*stored) for stored in tx.setting(_SETTING) or ()]


def record_source(tx: Transaction, source: Source) -> None:
    """Adds a source, or extends the last one if this is more of the same."""
    known = sources_of(tx)
    if known and known[-1].last_seq + 1 == source.first_seq and known[-1][2:] == source[2:]:
        source = source._replace(first_seq=known.pop().first_seq)
    _store(tx, [*known, source])


def rename_rows(tx: Transaction, rows: str, at: str | None, text: str | None) -> None:
    """Says anew what the rows are called, in the sources that have these columns."""
    known = sources_of(tx)
    renamed = [s._replace(rows=rows) if (s.at, s.text) == (at, text) else s for s in known]
    if renamed != known:
        _store(tx, renamed)
        tx.new_epoch()  # processes read the sources again only after an append, or in a new epoch


def _store(tx: Transaction, sources: list[Source]) -> None:
    tx.set_setting(_SETTING, [list(source) for source in sources] or None)


def drop_empty_sources(tx: Transaction) -> None:
    """A file's name and headers go when its last row does."""
    known = sources_of(tx)
    query = "SELECT 1 FROM ow_events WHERE memory = ? AND seq BETWEEN ? AND ? LIMIT 1"
    kept = [source for source in known if tx.row(query, tx.memory, source.first_seq, source.last_seq)]
    if len(kept) < len(known):
        _store(tx, kept)
