"""A graph's values as trees of blobs, each named by its hash, so that what states share is stored once."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, RemoveMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.types import Overwrite, Send

from onceward.adapters.langgraph.dialogue import is_summary, origins_in, request_for, said_in
from onceward.adapters.recorder import Recorder
from onceward.core.events import Entry
from onceward.ledger import blobs
from onceward.ledger.appender import tombstones
from onceward.ledger.blobs import CHUNK, CHUNKED, LIST, RUN, Blob
from onceward.ledger.chunking import chunks_of
from onceward.ledger.transaction import Transaction

# A long list is made of runs of its items, and of runs of runs, so that one more item costs a few keys.
_KEYS_A_RUN = 8
_LONGEST_WHOLE_VALUE = 8_192
# These start the bytes that stand for a blob within another, and a graph's own bytes that look like them.
_MARK = b"\xffonceward"
_BLOB, _LITERAL = _MARK + b">", _MARK + b"="

FORGOTTEN: Any = object()


def _is_message(value: object) -> bool:
    if type(value) is dict:  # as a run's input is, until the reducer has read it
        return "content" in value and "role" in value and isinstance(value.get("id"), str)
    return _is_message_class(type(value))


# Cached, as pydantic makes such checks slow and each step makes them of the whole chat.
_is_message_class: Callable[[type], bool] = cache(
    lambda kind: issubclass(kind, BaseMessage) and not issubclass(kind, RemoveMessage)
)


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """A container with each of its values changed, less those that are forgotten."""

    def kept(item: Any) -> Any:
        return None if (changed := change(item)) is FORGOTTEN else changed

    if type(value) is dict:
        return {key: changed for key, item in value.items() if (changed := change(item)) is not FORGOTTEN}
    if type(value) in (list, tuple):
        return type(value)(changed for item in value if (changed := change(item)) is not FORGOTTEN)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(kept, value))
    if type(value) is Send:
        return Send(value.node, kept(value.arg), timeout=value.timeout)
    if type(value) is Overwrite:
        return replace(value, value=kept(value.value))
    return value


class Splitter:
    """Turns values into blobs before a transaction opens, and saves those that are new."""

    def __init__(self, serde: SerializerProtocol) -> None:
        self._serde = serde
        self._blobs: dict[str, Blob] = {}
        self._messages: dict[str, BaseMessage | dict[str, Any]] = {}
        self._dialogues: dict[str, list[str]] = {}

    def add(self, value: Any, *, channel: str | None = None) -> str:
        """The value's key. The messages of a `channel`'s state become events; those in flight do not yet."""
        if _is_message(value):
            key = self._keep(Blob.of(*self._serde.dumps_typed(value)))
            self._messages[key] = value
            return key
        if _is_list_of_records(value):
            keys = [self.add(item) for item in value]
            if channel is not None:
                self._dialogues[channel] = [key for key in keys if self._holds_a_message(key)]
            return self._list(keys)
        refs: list[str] = []

        def marked(item: Any) -> Any:
            if _is_message(item) or _is_list_of_records(item):
                refs.append(self.add(item))
                return _BLOB + refs[-1].encode()
            if isinstance(item, bytes) and item.startswith(_MARK):
                return _LITERAL + item
            return _mapped(item, marked)

        encoding, body = self._serde.dumps_typed(marked(value))
        if len(body) <= _LONGEST_WHOLE_VALUE:
            return self._keep(Blob.of(encoding, body, refs))
        chunks = self._list([self._keep(Blob.of(CHUNK, chunk)) for chunk in chunks_of(body)])
        return self._keep(Blob.of(CHUNKED, encoding.encode(), [chunks, *refs]))

    def _list(self, keys: list[str]) -> str:
        while len(keys) > _KEYS_A_RUN:
            full = len(keys) - len(keys) % _KEYS_A_RUN
            runs = (keys[start : start + _KEYS_A_RUN] for start in range(0, full, _KEYS_A_RUN))
            keys = [*(self._keep(Blob.of(RUN, b"", run)) for run in runs), *keys[full:]]
        return self._keep(Blob.of(LIST, b"", keys))

    def _keep(self, blob: Blob) -> str:
        self._blobs[blob.key] = blob
        return blob.key

    def _holds_a_message(self, key: str) -> bool:
        return _is_message_class(type(self._messages.get(key)))

    def _inherited(self, lists: Iterable[Blob]) -> set[str]:
        """The runs and messages that these lists have too, and that so need no looking up."""
        keys = [key for blob in lists for key in blob.refs.split() if key in self._blobs]
        found = set()
        while keys:
            blob = self._blobs[keys.pop()]
            if blob.encoding == RUN:
                keys += blob.refs.split()
            elif not self._holds_a_message(blob.key):
                continue
            found.add(blob.key)
        return found

    def save(
        self,
        tx: Transaction,
        owner: str,
        recorder: Recorder,
        earlier: Mapping[str, str] | None = None,
        *,
        is_next_step: bool = False,
    ) -> None:
        """Stores the new blobs, and their messages as events.

        `earlier` has the keys of the parent checkpoint's channels.

        Only if this `is_next_step` after it does the difference show how a history was rewritten.
        """
        earlier = earlier or {}
        lists = {
            blob.key: blob for blob in blobs.stored(tx, owner, earlier.values()) if blob.encoding == LIST
        }
        inherited = self._inherited(lists.values())
        others = [key for key in self._blobs if key not in inherited]
        cuts = blobs.cuts_of(tx, owner, others)
        new = [key for key in others if key not in cuts]
        said = {key: said_in(self._messages[key]) for key in new if key in self._messages}
        sources = {key: recorder.identify(each) for key, each in said.items() if each.id}
        sources |= {key: recorder.summary_source for key in said if is_summary(self._messages[key])}
        # A run that is under way still holds what was forgotten after it began.
        gone = tombstones(tx, sources.values()) if sources else {}
        kept = (key for key in new if sources.get(key) not in gone)
        blobs.save(tx, owner, (self._blobs[key]._replace(source=sources.get(key)) for key in kept))
        recorded = inherited | {key for key, cut in cuts.items() if cut is not None}
        events: list[str] = []
        for channel, keys in self._dialogues.items():
            before = lists.get(earlier.get(channel, "")) if is_next_step else None
            removed = self._removed(tx, owner, before) if before else []
            events += self._record(tx, owner, recorder, keys, recorded, removed)
        blobs.cut_texts(tx, owner, [*sources.values(), *events])

    def _removed(self, tx: Transaction, owner: str, before: Blob) -> list[Entry]:
        """The events of the messages that were in this list, and are in the state no longer."""
        lost = [key for key in before.refs.split() if key not in self._blobs]
        known = {blob.key: blob for blob in blobs.reachable(tx, owner, lost)}
        keys = (key for key in blobs.items_of(before, known) if key in known and key not in self._blobs)
        sources = [source for key in keys if (source := known[key].source)]
        events = tx.entries_by_id(sources) if sources else {}
        return [events[source] for source in sources if source in events]

    def _record(
        self,
        tx: Transaction,
        owner: str,
        recorder: Recorder,
        keys: list[str],
        recorded: set[str],
        removed: list[Entry],
    ) -> Iterator[str]:
        """Makes events of a dialogue's new messages, in its order, and yields their ids."""
        messages: list[Any] = [self._messages[key] for key in keys]
        unsaved = {place: messages[place] for place, key in enumerate(keys) if key not in recorded}
        for place, origin in origins_in(recorder, unsaved, len(keys), removed).items():
            blob, said = self._blobs[keys[place]], said_in(messages[place])
            if blob.key in recorded:
                continue
            recorded.add(blob.key)
            if origin.kind == "summary":
                blobs.save(tx, owner, [blob.without_event(recorder.summary_source)])
                blobs.move_source(tx, owner, said.id, recorder.summary_source)
                if said.role == "user" and not is_summary(messages[place]) and recorder.latest_request:
                    recorder.alias(said, recorder.latest_request)
                continue
            if origin.event:
                recorder.alias(said, origin.event.id)
                blobs.move_source(tx, owner, said.id, origin.event.id)
                said = said._replace(id=origin.event.id)
            before = (messages[back] for back in range(place, -1, -1))
            request = request_for(recorder, next((m for m in before if isinstance(m, HumanMessage)), None))
            if event := origin.event if origin.kind == "copy" else recorder.record(said, request):
                blobs.save(tx, owner, [blob.without_text(event)])
                yield event.id
            else:
                # Its place stays taken, or its node's write, which may arrive late, would save it.
                blobs.save(tx, owner, [Blob(blob.key, blobs.GONE, b"")])


def _is_list_of_records(value: Any) -> bool:
    kinds = set(map(type, value)) if type(value) is list else set()
    return bool(kinds) and all(issubclass(kind, BaseMessage | dict) for kind in kinds)


class Joiner:
    """Reads the blobs under some keys within a transaction, and makes values of them after it."""

    def __init__(self, serde: SerializerProtocol, tx: Transaction, owner: str, keys: Iterable[str]) -> None:
        self._serde = serde
        self._blobs = {blob.key: blob for blob in blobs.whole(tx, list(blobs.reachable(tx, owner, keys)))}

    def value(self, key: str) -> Any:
        blob = self._blobs.get(key)
        if blob is None or blob.encoding == blobs.GONE:
            return FORGOTTEN
        if blob.encoding == LIST:
            items = map(self.value, blobs.items_of(blob, self._blobs))
            return [item for item in items if item is not FORGOTTEN]
        encoding, body = blob.encoding, blob.body
        if encoding == CHUNKED:
            encoding, body = (
                body.decode(),
                b"".join(chunk.body for chunk in blobs.chunks_in(blob, self._blobs)),
            )
        value = self._serde.loads_typed((encoding, body))
        return self._unmarked(value) if _MARK in body else value

    def _unmarked(self, value: Any) -> Any:
        if isinstance(value, bytes) and value.startswith(_MARK):
            rest = value[len(_BLOB) :]
            return self.value(rest.decode()) if value.startswith(_BLOB) else rest
        return _mapped(value, self._unmarked)
