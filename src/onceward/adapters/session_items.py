"""The items of an Agents SDK session, which are in the Responses API's form."""

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from onceward.adapters.recorder import Recorder, Requests, Said, tool_call
from onceward.adapters.rewrites import NEW, SUMMARY, Origin, likeness, origins
from onceward.core.errors import InvalidInput
from onceward.core.events import Entry
from onceward.core.messages.forms import FORMS
from onceward.core.messages.forms.openai_responses import is_item
from onceward.core.values import digest
from onceward.internal import ledger_of
from onceward.ledger import blobs
from onceward.ledger.appender import tombstones
from onceward.ledger.blobs import LATEST, Blob
from onceward.ledger.records import Records
from onceward.ledger.transaction import Transaction
from onceward.memory import Memory

_POSITION_DIGITS = 12


class HeldItems:
    """Items that are stored nowhere."""

    def __init__(self, request: str | None) -> None:
        self._request = request
        self._items: list[Any] = []

    def get(self, limit: int | None) -> list[Any]:
        return deepcopy(self._items if limit is None else self._items[max(len(self._items) - limit, 0) :])

    def add(self, items: Sequence[Any]) -> None:
        self._items += deepcopy(items)

    def pop(self) -> Any:
        return self._items.pop() if self._items else None

    def clear(self) -> None:
        self._items = []

    def replace(self, items: Sequence[Any]) -> None:
        self._items = deepcopy(list(items))

    def request(self) -> str | None:
        return self._request

    def message(self) -> str:
        said = filter(None, map(_said, reversed(self._items)))
        return next((each.text for each in said if each.role == "user"), "")


class StoredItems:
    """Items as blobs, and their messages as events.

    The SDK rewrites a history by taking items out and adding them again. So the events of those taken out
    are noted, and what is added next is compared with them.
    """

    def __init__(self, memory: Memory, thread: str, request: str | None) -> None:
        self._memory = memory
        self._ledger = ledger_of(memory)
        self._thread = thread
        self._owner = f"session:{thread}"
        self._removed_key = digest([thread, "removed"])[:32]
        self._given = request
        self._request: str | None = None
        # The events of the messages that the caller has seen, and may hand back after they are forgotten.
        self._seen: dict[int, set[str]] = {}
        # A caller that reads, clears and then adds is rewriting. A runner reads again before it adds.
        self._last_read: int | None = None
        self._rewriting = False

    def get(self, limit: int | None) -> list[Any]:
        with self._ledger.read() as tx:
            found = blobs.whole(tx, blobs.last(tx, self._owner, limit))
        items = [json.loads(blob.body) for blob in found]
        for item, blob in zip(items, found, strict=True):
            if blob.source and (said := _said(item)):
                self._see(said, blob.source)
        self._last_read, self._rewriting = len(items), False
        return items

    def add(self, items: Sequence[Any], *, replacing: bool = False) -> None:
        messages = [_said(item) for item in items]
        with self._ledger.write() as tx:
            told = self._origins(tx, items, [said for said in messages if said], replacing)
            start = sum(int(last.key[:_POSITION_DIGITS]) + 1 for last in blobs.last(tx, self._owner, 1))
            made = [_blob(item, start + number) for number, item in enumerate(items)]
            request = self._save(tx, items, made, messages, told)
        self._request, self._last_read = request or self._request, None

    def pop(self) -> Any:
        with self._ledger.write() as tx:
            for last in blobs.whole(tx, blobs.last(tx, self._owner, 1)):
                self._note_removed(tx, [last], cleared=False)
                blobs.delete(tx, self._owner, [last.key])
                return json.loads(last.body)
        return None

    def clear(self) -> None:
        with self._ledger.write() as tx:
            self._note_removed(tx, blobs.last(tx, self._owner, None), cleared=True)
            blobs.drop(tx, self._owner)
        self._rewriting = bool(self._last_read)

    def replace(self, items: Sequence[Any]) -> None:
        with self._ledger.write():
            self.clear()
            self.add(items, replacing=True)

    def request(self) -> str | None:
        with self._ledger.read() as tx:
            return self._given or self._request or Requests(self._ledger, tx, self._thread).latest

    def message(self) -> str:
        event = self._memory.get(request) if (request := self.request()) else None
        return event.text if event else ""

    def _see(self, said: Said, event: str) -> None:
        self._seen.setdefault(hash(likeness(said)), set()).add(event)

    def _note_removed(self, tx: Transaction, removed: Sequence[Blob], *, cleared: bool) -> None:
        """Notes only their positions in the ledger, so that there is nothing in it to forget."""
        sources = [blob.source for blob in removed if blob.source and blob.cut is not None]
        events, records = tx.entries_by_id(sources), Records(tx, LATEST)
        earlier = records.get(self._removed_key) or {"seqs": [], "cleared": False}
        seqs = [*(events[source].seq for source in sources if source in events), *earlier["seqs"]]
        if seqs:
            records.put(self._removed_key, {"seqs": seqs, "cleared": cleared or earlier["cleared"]})

    def _origins(
        self, tx: Transaction, items: Sequence[Any], said: list[Said], replacing: bool
    ) -> list[Origin | None]:
        """The origin of each message, or None for one that has been forgotten."""
        records = Records(tx, LATEST)
        removed = records.get(self._removed_key)
        if removed is None and not replacing and not self._rewriting:
            return [NEW] * len(said)
        records.delete([self._removed_key])
        by_seq = {entry.seq: entry for entry in tx.entries_at(removed["seqs"])} if removed else {}
        old = [by_seq[seq] for seq in removed["seqs"] if seq in by_seq] if removed else []
        rewriting, self._rewriting = self._rewriting, False
        if replacing or any(map(_is_compaction, items)):
            told = origins(old, said, may_go_on=False)
        else:
            told = (
                _rewritten(old, said) if rewriting else self._perhaps_rewritten(old, said, removed["cleared"])
            )
            last = told[-1].event if told and all(origin.kind == "copy" for origin in told) else None
            # The rest may follow one by one.
            if last and (rewriting or not removed["cleared"]) and (rest := old[old.index(last) + 1 :]):
                records.put(self._removed_key, removed | {"seqs": [event.seq for event in rest]})
                self._rewriting = rewriting
        if all(origin == NEW for origin in told):
            return list(told)
        forgotten = (tombstones(tx, self._seen.get(hash(likeness(each)), ())) for each in said)
        return [
            None if gone and origin.kind != "copy" else origin
            for origin, gone in zip(told, forgotten, strict=True)
        ]

    def _perhaps_rewritten(self, old: list[Entry], said: list[Said], cleared: bool) -> list[Origin]:
        if said and said[-1].role == "user" and (len(said) == 1 or self._last_read is not None):
            # A run's input. The same words are the same message after an undo, but not after a fresh start.
            undone = [] if cleared or self._given or said[1:] else old[:1]
            return [*_if_alike(old, said[:-1]), *origins(undone, said[-1:], may_go_on=True)]
        return _if_alike(old, said)

    def _save(
        self,
        tx: Transaction,
        items: Sequence[Any],
        made: Sequence[Blob],
        messages: Sequence[Said | None],
        told: Sequence[Origin | None],
    ) -> str | None:
        """Returns the request that the last new message of the person's begins, if there is one."""
        recorder, requests = (
            Recorder(self._ledger, tx, self._thread),
            Requests(self._ledger, tx, self._thread),
        )
        places = [number for number, said in enumerate(messages) if said]
        origin_at = dict(zip(places, told, strict=True))
        asked = [n for n, said in enumerate(messages) if said and said.role == "user" and origin_at[n] == NEW]
        request, begun = self._request or requests.latest, None
        kept: list[Blob] = []
        thoughts: list[Blob] = []
        for number, (item, blob, said) in enumerate(zip(items, made, messages, strict=True)):
            origin = SUMMARY if _is_compaction(item) else origin_at.get(number, NEW)
            event: Entry | None = None
            if origin is None:
                pass
            elif origin == SUMMARY:
                # One that came with a forgotten message was made from it too.
                if None not in told:
                    kept += [each._replace(source=recorder.summary_source) for each in (*thoughts, blob)]
            elif item.get("type") == "reasoning":
                # The API refuses reasoning without the item that it led to, so the two go together.
                thoughts.append(blob)
                continue
            elif said is None:
                kept += [each._replace(source=request) for each in (*thoughts, blob)]
            elif origin.event:
                edited = said._replace(id=origin.event.id)
                event = origin.event if origin.kind == "copy" else recorder.record(edited, None)
            elif said.role == "user":
                event = requests.begin(said._replace(id=self._given if number == asked[-1] else None))
                begun = event.id
            else:
                event = requests.add(said, request)
            if event and said:
                request = event.id if said.role == "user" else request
                kept += [*(each._replace(source=event.id) for each in thoughts), blob.without_text(event)]
                self._see(said, event.id)
            thoughts = []
        blobs.save(tx, self._owner, [*kept, *(each._replace(source=request) for each in thoughts)])
        return begun


def _rewritten(old: list[Entry], said: list[Said]) -> list[Origin]:
    """Finds the origins of items that are added straight after the session was read and cleared."""
    same_roles = [event.role for event in old] == [each.role for each in said]
    is_edit = same_roles and not set(map(likeness, old)).isdisjoint(map(likeness, said))
    is_summary = len(said) == 1 and said[0].role != "user"
    return origins(old, said, may_go_on=not (is_edit or is_summary))


def _if_alike(old: list[Entry], said: list[Said]) -> list[Origin]:
    """Finds the origins of items, unless so few are copies that this may be another conversation."""
    told = origins(old, said, may_go_on=True)
    changed = sum(
        each.role == "user" and o.kind in ("edit", "summary") for each, o in zip(said, told, strict=True)
    )
    return told if sum(origin.kind == "copy" for origin in told) > changed else [NEW] * len(said)


def _blob(item: Any, position: int) -> Blob:
    # Half of an emoji is written as its escape, which is what JSON calls for.
    blob = Blob.of(blobs.JSON, json.dumps(item, ensure_ascii=False).encode(errors="backslashreplace"))
    return blob._replace(key=f"{position:0{_POSITION_DIGITS}}{blob.key}")


def _is_compaction(item: Mapping[str, Any]) -> bool:
    return item.get("type") == "compaction"


def _said(item: Any) -> Said | None:
    """Reads an item as a message, or returns None for one that is no dialogue, such as reasoning."""
    if not isinstance(item, Mapping):
        raise InvalidInput(f"a session's item must be a mapping, not {type(item).__name__}")
    item = dict(item)
    if not ({"role", "content"} <= item.keys() or (is_item(item) and item.get("call_id"))):
        return None
    turn = FORMS["openai-responses"].read(item)
    calls = [tool_call(*call) for call in turn.calls]
    return Said(turn.role, turn.text, calls=calls, answers=turn.result.id if turn.result else None)
