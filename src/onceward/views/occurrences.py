"""Occurrences: things that messages say have happened. They are extracted, and never count as events.

Each *mention* is stored with its message, and goes when that does. Mentions of one thing are joined as they
are read, so forgetting the first leaves the occurrence with the second.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from onceward.core.events import Entry
from onceward.core.filters import Filter
from onceward.core.results import Note
from onceward.core.values import quoted
from onceward.ledger.projection import Projection
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import Transaction
from onceward.views.keywords import Keywords, keywords

INCOMPLETE = Note("extracted", "a model extracted the occurrences from messages, and may have missed some")
_TWO_DAYS_MICROS = 2 * 86_400 * 10**6
_EARLIER_TO_COMPARE = 50
_DONE_ONCE = keywords("read watch finish adopt marry graduate die sell join quit")
# "Skipped the gym" has all the words of "went to the gym".
NOT_DONE = keywords("skip miss cancel postpone avoid forget fail never")


class Mention(NamedTuple):
    """One message's word that something happened.

    It happened some time from `at` to before `until`, in microseconds. `source` is the message's id.

    If the message gives no time it is not `dated`, and has the day on which it was told.
    """

    seq: int
    number: int
    source: str
    subject: str
    what: str
    at: int
    until: int
    dated: int
    quote: str

    @property
    def checksum(self) -> int:
        return zlib.crc32("\0".join(map(str, self)).encode()) + 1


def store_mentions(tx: Transaction, mentions: Sequence[Mention]) -> None:
    """Stores mentions after any that their messages have already."""
    query = "SELECT count(*) FROM ow_mentions WHERE memory = ? AND seq = ?"
    for mention in mentions:
        numbered = mention._replace(number=tx.value(query, tx.memory, mention.seq))
        row = (tx.memory, *numbered, numbered.checksum)
        tx.insert("ow_mentions", ("memory", *Mention._fields, "checksum"), [row])


def has_occurrences(tx: Transaction) -> bool:
    return tx.row("SELECT 1 FROM ow_mentions WHERE memory = ? LIMIT 1", tx.memory) is not None


def _mentions(tx: Transaction, after: tuple[int, int] = (0, 0)) -> list[Mention]:
    query = (
        f"SELECT {', '.join(Mention._fields)} FROM ow_mentions WHERE memory = ? AND (seq, number) > (?, ?)"
    )
    return list(map(Mention._make, tx.rows(f"{query} ORDER BY seq, number", tx.memory, *after)))


class Occurrence(NamedTuple):
    """One thing that happened, by the mention that dates it best. `sources` are all that mention it."""

    mention: Mention
    words: Keywords
    sources: tuple[str, ...]


class _Calendar:
    """An index of a memory's occurrences, in the order in which they were first mentioned."""

    def __init__(self) -> None:
        self.occurrences: list[Occurrence] = []
        self._checksum = 0
        self._last = (0, 0)
        self._by_word: dict[tuple[str, int], list[int]] = defaultdict(list)

    @property
    def nbytes(self) -> int:
        return 1_000 * len(self.occurrences)

    def catch_up(self, tx: Transaction) -> bool:
        """Reads the new mentions. Returns False if the stored ones have changed other than at their end."""
        total = tx.value("SELECT sum(checksum) FROM ow_mentions WHERE memory = ?", tx.memory) or 0
        if total:
            for mention in _mentions(tx, self._last):
                self._add(mention)
                self._checksum, self._last = self._checksum + mention.checksum, mention[:2]
        return bool(self._checksum == total)

    def _add(self, mention: Mention) -> None:
        new = Occurrence(mention, keywords(mention.what), (mention.source,))
        places = [self._by_word[mention.subject.casefold(), word] for word in new.words]
        for place in sorted(
            {place for each in places for place in each[-_EARLIER_TO_COMPARE:]}, reverse=True
        ):
            if _are_one(known := self.occurrences[place], new):
                sources = tuple(dict.fromkeys(known.sources + new.sources))
                self.occurrences[place] = min(known, new, key=_vagueness)._replace(sources=sources)
                return
        for each in places:
            each.append(len(self.occurrences))
        self.occurrences.append(new)


def names_something(mention: Mention) -> bool:
    """Whether what happened has a title or another proper name in it."""
    return any(word.lstrip("\"'")[:1].isupper() for word in mention.what.split()[1:])


def _vagueness(occurrence: Occurrence) -> tuple[int, int]:
    return -occurrence.mention.dated, occurrence.mention.until - occurrence.mention.at


def _are_one(earlier: Occurrence, later: Occurrence) -> bool:
    """Whether the words of one are among the other's, and their times can be the same."""
    one, other = earlier.mention, later.mention
    is_same = earlier.words <= later.words or later.words <= earlier.words
    if not is_same or (earlier.words ^ later.words) & NOT_DONE:
        return False
    if one.dated and other.dated:
        return one.at < other.until and other.at < one.until
    # With no time given, "read Dune" is the same reading whenever it is told; "flew to Paris" is not.
    if earlier.words == later.words and names_something(one) and earlier.words & _DONE_ONCE:
        return True
    undated, dated = (other, one) if one.dated else (one, other)
    return dated.at < undated.until and undated.at < dated.until + _TWO_DAYS_MICROS * dated.dated


def occurrences(snapshot: Snapshot, where: Filter) -> list[Occurrence]:
    """The occurrences whose messages pass the filter, in order of time."""
    calendar = snapshot.index("occurrences", _Calendar)
    with snapshot.updating():
        if not calendar.catch_up(snapshot):
            calendar = snapshot.index("occurrences", _Calendar, anew=True)
            calendar.catch_up(snapshot)
    found = calendar.occurrences
    if where and found:
        passing = snapshot.select(where)
        found = [each for each in found if passing[each.mention.seq - 1]]
    return sorted(found, key=lambda each: (each.mention.at, each.mention.seq))


class OccurrenceProjection(Projection):
    name = "occurrences"

    def apply(self, tx: Transaction, added: Sequence[Entry], replaced: Sequence[Entry]) -> None:
        self.remove(tx, replaced)

    def remove(self, tx: Transaction, entries: Sequence[Entry]) -> int:
        query = "DELETE FROM ow_mentions WHERE memory = ? AND seq IN (...)"
        return tx.change_in(query, tx.memory, among=[entry.seq for entry in entries])

    def expire(self, tx: Transaction, entries: Sequence[Entry]) -> None:
        self.remove(tx, entries)

    def verify(self, snapshot: Snapshot) -> Iterator[str]:
        for mention in _unfounded(snapshot):
            yield f"no message {quoted(mention.source)} has the quote of its occurrence"

    def rebuild(self, tx: Transaction) -> None:
        query = "DELETE FROM ow_mentions WHERE memory = ? AND seq = ? AND number = ?"
        tx.execute_many(query, [(tx.memory, *mention[:2]) for mention in _unfounded(tx)])


def _unfounded(tx: Transaction) -> list[Mention]:
    mentions = _mentions(tx)
    entries = tx.entries_at({mention.seq for mention in mentions})
    texts = {entry.id: entry.text for entry in entries if entry.replaced_by is None}
    return [mention for mention in mentions if mention.quote not in texts.get(mention.source, "")]
