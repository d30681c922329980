"""What the adapters save for their frameworks. It is here so that forgetting reaches it without them.

A blob is bytes that only its framework can read. One that is a message holds all but its text, which
stands in the message's event and nowhere else.
"""

import base64
import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, Self

from onceward.core.events import Entry
from onceward.core.values import digest
from onceward.ledger.projection import Projection
from onceward.ledger.records import Records, linked, unlink
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import Transaction

# Two encodings: a session's items, and the empty place of a message that must not be saved.
JSON, GONE = "json", "gone"
# A list's items are its refs, or those of its runs. A long value is the chunks in its first ref's list.
LIST, RUN, CHUNKED, CHUNK = "list", "run", "chunked", "chunk"
TABLES = ("ow_pieces", "ow_checkpoints", "ow_checkpoint_writes")
# Families of links: a message's event to those that it was drawn from, and to the tool calls that it is in.
DRAWN = "drawn-message"
CALLS = "tool-call"
# A family of links: a request, by its id's digest, to the events that its model has been shown.
SHOWN_TO = "shown-to"
# Families of records: a LangGraph store's items, a thread's latest request, and what a model was shown.
ITEMS, LATEST, SEEN, SHOWN = "store-item", "latest-request", "seen-facts", "shown-events"

_NOT_CUT = -1
_SHORTEST_QUOTE = 12
_BLOBS_A_READ = 200


def request_key(request: str | None) -> str:
    return digest(request)[:32]


class Blob(NamedTuple):
    key: str
    encoding: str
    body: bytes
    refs: str = ""
    source: str | None = None
    cut: int | None = None
    masked: int = 0

    @classmethod
    def of(cls, encoding: str, body: bytes, refs: Iterable[str] = ()) -> Self:
        listed = " ".join(refs)
        hashed = hashlib.blake2b(f"{encoding}\0{listed}\0".encode() + body, digest_size=15)
        return cls(base64.urlsafe_b64encode(hashed.digest()).decode(), encoding, body, listed)

    def without_text(self, event: Entry) -> Self:
        text = _spelt(event.text, self.encoding)
        cut = self.body.find(text) if text else _NOT_CUT
        body = self.body if cut == _NOT_CUT else self.body[:cut] + self.body[cut + len(text) :]
        return self._replace(body=body, source=event.id, cut=cut)

    def without_event(self, source: str) -> Self:
        """A message that is settled as no event, and so keeps its text."""
        return self._replace(source=source, cut=_NOT_CUT)

    def with_text(self, text: str) -> "Blob":
        key, encoding, body, refs, source, cut, masked = self  # several times quicker than `_replace`
        return Blob(
            key, encoding, body[:cut] + _spelt(text, encoding) + body[cut:], refs, source, cut, masked
        )

    @property
    def is_cut(self) -> bool:
        return self.cut not in (None, _NOT_CUT)


COLUMNS = ", ".join(Blob._fields)


def _spelt(text: str, encoding: str) -> bytes:
    return (json.dumps(text, ensure_ascii=False)[1:-1] if encoding == JSON else text).encode()


def summary_source(thread: str, seq: int) -> str:
    """The source of a blob that summarises a thread up to `seq`. It goes when any of those events does."""
    return f"summary:{digest(thread)[:16]}:{seq:019}"


def items_of(listing: Blob, known: Mapping[str, Blob]) -> Iterator[str]:
    for key in listing.refs.split():
        blob = known.get(key)
        yield from items_of(blob, known) if blob and blob.encoding == RUN else [key]


def chunks_in(chunked: Blob, known: Mapping[str, Blob]) -> list[Blob]:
    return [known[key] for key in items_of(known[chunked.refs.split()[0]], known)]


def reachable(tx: Transaction, owner: str, keys: Iterable[str]) -> Iterator[Blob]:
    seen: set[str] = set()
    wanted = set(keys)
    while wanted:
        seen |= wanted
        found = stored(tx, owner, wanted)
        yield from found
        wanted = {key for blob in found for key in blob.refs.split()} - seen


def save(tx: Transaction, owner: str, blobs: Iterable[Blob]) -> None:
    tx.execute_many(
        "INSERT INTO ow_pieces VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (memory, owner, key) DO UPDATE "
        "SET encoding = excluded.encoding, body = excluded.body, "
        "source = excluded.source, cut = excluded.cut, masked = excluded.masked",
        [(tx.memory, owner, *blob) for blob in blobs],
    )


def stored(tx: Transaction, owner: str, keys: Iterable[str]) -> list[Blob]:
    query = f"SELECT {COLUMNS} FROM ow_pieces WHERE memory = ? AND owner = ? AND key IN (...)"
    return list(map(Blob._make, tx.look_up(query, tx.memory, owner, among=keys)))


def cuts_of(tx: Transaction, owner: str, keys: Iterable[str]) -> dict[str, int | None]:
    """The `cut` of each of these blobs that is stored and was never masked."""
    query = "SELECT key, cut FROM ow_pieces WHERE memory = ? AND owner = ? AND masked = 0 AND key IN (...)"
    return dict(tx.look_up(query, tx.memory, owner, among=keys))


def last(tx: Transaction, owner: str, limit: int | None) -> list[Blob]:
    """The blobs with the highest keys, in ascending order."""
    query = f"SELECT {COLUMNS} FROM ow_pieces WHERE memory = ? AND owner = ? ORDER BY key DESC LIMIT ?"
    return list(map(Blob._make, tx.rows(query, tx.memory, owner, 2**62 if limit is None else limit)))[::-1]


def delete(tx: Transaction, owner: str, keys: Iterable[str]) -> None:
    query = "DELETE FROM ow_pieces WHERE memory = ? AND owner = ? AND key IN (...)"
    tx.execute_in(query, tx.memory, owner, among=keys)


def whole(tx: Transaction, blobs: Sequence[Blob]) -> list[Blob]:
    """These blobs with their text put back. One whose event is missing, as `verify` reports, is left out."""
    cut = {blob.key: blob.source for blob in blobs if blob.is_cut}
    query = "SELECT id, text FROM ow_events WHERE memory = ? AND id IN (...)"
    texts: dict[str | None, str] = dict(tx.look_up(query, tx.memory, among=cut.values()))
    return [
        blob.with_text(texts[blob.source]) if blob.key in cut else blob
        for blob in blobs
        if blob.key not in cut or blob.source in texts
    ]


def cut_texts(tx: Transaction, owner: str, ids: Iterable[str]) -> None:
    """Cuts these events' text out of the other forms in which their messages were saved."""
    query = f"SELECT owner, {COLUMNS} FROM ow_pieces WHERE memory = ? AND cut IS NULL AND source IN (...)"
    found = [Blob(*rest) for own, *rest in tx.look_up(query, tx.memory, among=ids) if own == owner]
    events = tx.entries_by_id(blob.source for blob in found if blob.source)
    cut = (blob.without_text(events[blob.source]) for blob in found if blob.source in events)
    save(tx, owner, (blob for blob in cut if blob.is_cut))


def move_source(tx: Transaction, owner: str, old: str | None, new: str) -> None:
    """Gives the other forms in which a message was saved the source that it has turned out to have."""
    query = "UPDATE ow_pieces SET source = ? WHERE memory = ? AND owner = ? AND source = ? AND cut IS NULL"
    if old is not None:
        tx.execute(query, new, tx.memory, owner, old)


def drop(tx: Transaction, owner: str) -> None:
    for table in TABLES:
        tx.execute(f"DELETE FROM {table} WHERE memory = ? AND owner = ?", tx.memory, owner)


def _pages(tx: Transaction, condition: str = "") -> Iterator[list[tuple[str, Blob]]]:
    query = (
        f"SELECT owner, {COLUMNS} FROM ow_pieces WHERE memory = ? AND (owner, key) > (?, ?) {condition} "
        f"ORDER BY owner, key LIMIT {_BLOBS_A_READ}"
    )
    place = ("", "")
    while rows := tx.rows(query, tx.memory, *place):
        yield [(owner, Blob(*rest)) for owner, *rest in rows]
        place = rows[-1][:2]


class BlobProjection(Projection):
    name = "checkpoints and sessions"

    def events_drawn_from(self, tx: Transaction, ids: Collection[str]) -> Iterable[str]:
        return linked(tx, DRAWN, ids)

    def remove(self, tx: Transaction, entries: Sequence[Entry]) -> int:
        ids = [entry.id for entry in entries]
        for family in (DRAWN, CALLS):
            unlink(tx, family, ids)
        unlink(tx, SHOWN_TO, map(request_key, ids))
        query = "SELECT owner FROM ow_pieces WHERE memory = ? AND source IN (...)"
        owners = {owner for (owner,) in tx.look_up(query, tx.memory, among=ids)}
        removed = self.forget_sources(tx, ids) + _drop_summaries(tx, entries)
        for owner in owners:
            # With its last message go its summaries, and all else that a framework made of them.
            query = "SELECT 1 FROM ow_pieces WHERE memory = ? AND owner = ? AND cut IS NOT NULL LIMIT 1"
            if not tx.row(query, tx.memory, owner):
                drop(tx, owner)
        return removed + _mask_quotes(tx, {entry.text for entry in entries if entry.text}, owners)

    def forget_sources(self, tx: Transaction, ids: Collection[str]) -> int:
        query = "DELETE FROM ow_pieces WHERE memory = ? AND source IN (...)"
        return tx.change_in(query, tx.memory, among=ids)

    def expire(self, tx: Transaction, entries: Sequence[Entry]) -> None:
        ids = [entry.id for entry in entries]
        # A model refuses a history that has a tool's result without its call.
        calls = "SELECT source FROM ow_sources WHERE memory = ? AND family = ? AND key IN (...)"
        tokens = [token for (token,) in tx.look_up(calls, tx.memory, CALLS, among=ids)]
        self.forget_sources(tx, linked(tx, CALLS, tokens) - set(ids))
        self.remove(tx, entries)
        for family in (ITEMS, LATEST, SEEN, SHOWN):
            Records(tx, family).delete(linked(tx, family, ids))

    def verify(self, snapshot: Snapshot) -> Iterator[str]:
        for page in _pages(snapshot, f"AND masked = 0 AND encoding <> '{GONE}'"):
            for owner, blob in page:
                restored = whole(snapshot, [blob])
                if not restored:
                    yield f"a message of {owner!r} has lost its event, {blob.source!r}"
                elif not blob.key.endswith(Blob.of(blob.encoding, restored[0].body, blob.refs.split()).key):
                    yield f"blob {blob.key} of {owner!r} differs from what was saved"


def _drop_summaries(tx: Transaction, entries: Sequence[Entry]) -> int:
    if not tx.row("SELECT 1 FROM ow_pieces WHERE memory = ? LIMIT 1", tx.memory):
        return 0
    oldest = {entry.thread: entry.seq for entry in sorted(entries, reverse=True) if entry.thread}
    query = "SELECT source FROM ow_pieces WHERE memory = ? AND source BETWEEN ? AND ?"
    spans = ((summary_source(thread, seq), summary_source(thread, tx.seq)) for thread, seq in oldest.items())
    sources = {source for span in spans for (source,) in tx.rows(query, tx.memory, *span)}
    return BlobProjection().forget_sources(tx, sources)


def _mask_quotes(tx: Transaction, texts: set[str], owners: set[str]) -> int:
    """Writes asterisks over these texts in the blobs that are no events. They stay readable."""
    quotes = {_spelt(text, encoding) for text in texts for encoding in (JSON, "")}
    long = sorted((quote for quote in quotes if len(quote) >= _SHORTEST_QUOTE), key=len, reverse=True)
    # A word or two could be anyone's. They count as a whole MessagePack string, in their own thread.
    short = [bytes([0xA0 + len(quote)]) + quote for quote in quotes if len(quote) < _SHORTEST_QUOTE]

    def masked(body: bytes, among: Sequence[bytes], owner: str, encoding: str) -> bytes:
        for quote in among:
            body = body.replace(quote, b"*" * len(quote))
        if owner in owners and encoding == "msgpack":
            for string in short:
                body = body.replace(string, string[:1] + b"*" * (len(string) - 1))
        return body

    if not quotes:
        return 0
    count = 0
    chunked: dict[str, list[Blob]] = {}
    for page in _pages(tx, f"AND cut IS NULL AND length(body) > 0 AND encoding <> '{CHUNK}'"):
        joined = b"".join(blob.body for _, blob in page)
        on_page = [quote for quote in long if quote in joined]
        for owner, blob in page:
            if blob.encoding == CHUNKED:
                chunked.setdefault(owner, []).append(blob)
            elif (body := masked(blob.body, on_page, owner, blob.encoding)) != blob.body:
                save(tx, owner, [blob._replace(body=body, masked=1)])
                count += 1
    for owner, values in chunked.items():
        # A quote may run over several chunks, so each value is searched whole, as it was before any mask.
        known = {blob.key: blob for blob in reachable(tx, owner, (v.refs.split()[0] for v in values))}
        changed: dict[str, Blob] = {}
        for value in values:
            chunks = chunks_in(value, known)
            body = masked(b"".join(chunk.body for chunk in chunks), long, owner, value.body.decode())
            for chunk, end in zip(chunks, accumulate(len(chunk.body) for chunk in chunks), strict=True):
                if (part := body[end - len(chunk.body) : end]) != chunk.body:
                    so_far = changed.get(chunk.key, chunk).body
                    both = bytes(
                        new if new == ord("*") else old for old, new in zip(so_far, part, strict=True)
                    )
                    changed[chunk.key] = chunk._replace(body=both, masked=1)
        save(tx, owner, changed.values())
        count += len(changed)
    return count
