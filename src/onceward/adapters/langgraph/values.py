"""A graph's values as trees of pieces, each named by its hash, so that what states share is stored once."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
)
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.types import Overwrite, Send

from onceward.adapters.recording import Recorder, Said, tool_call
from onceward.ledger import pieces
from onceward.ledger.appending import tombstones
from onceward.ledger.pieces import Piece
from onceward.ledger.transaction import Transaction

# A long list is made of runs of its items, and of runs of runs, so that one more item costs a few keys.
_LIST, _RUN = "list", "run"
_KEYS_A_RUN = 8
# These start the bytes that stand for a piece within another, and a graph's own bytes that look like them.
_MARK = b"\xffonceward"
_PIECE, _LITERAL = _MARK + b">", _MARK + b"="
_ROLES = {HumanMessage: "user", AIMessage: "assistant", ToolMessage: "tool", SystemMessage: "system"}

FORGOTTEN: Any = object()


def said_in(message: BaseMessage | dict[str, Any]) -> Said:
    if isinstance(message, dict):
        content = message["content"]
        return Said(message["role"], content if isinstance(content, str) else "", message["id"])
    other = message.role if isinstance(message, ChatMessage) else message.type
    role = next((role for kind, role in _ROLES.items() if isinstance(message, kind)), other)
    calls = [
        tool_call(call["id"], call["name"], json.dumps(call["args"], ensure_ascii=False, default=str))
        for call in getattr(message, "tool_calls", ())
        if call["id"]
    ]
    answers = getattr(message, "tool_call_id", None)
    return Said(role, str(message.text), message.id, message.name, calls, answers)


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
    """Turns values into pieces before a transaction opens, and saves those that are new."""

    def __init__(self, serde: SerializerProtocol) -> None:
        self._serde = serde
        self._pieces: dict[str, Piece] = {}
        self._messages: dict[str, BaseMessage | dict[str, Any]] = {}
        self._dialogues: list[list[str]] = []

    def add(self, value: Any, *, is_state: bool = False) -> str:
        """The value's key. The messages of a channel's state become events; those in flight do not yet."""
        if _is_message(value):
            key = self._keep(Piece.of(*self._serde.dumps_typed(value)))
            self._messages[key] = value
            return key
        if _is_list_of_records(value):
            keys = [self.add(item) for item in value]
            if is_state:
                self._dialogues.append([key for key in keys if self._holds_a_message(key)])
            return self._list(keys)
        refs: list[str] = []

        def marked(item: Any) -> Any:
            if _is_message(item) or _is_list_of_records(item):
                refs.append(self.add(item))
                return _PIECE + refs[-1].encode()
            if isinstance(item, bytes) and item.startswith(_MARK):
                return _LITERAL + item
            return _mapped(item, marked)

        return self._keep(Piece.of(*self._serde.dumps_typed(marked(value)), refs))

    def _list(self, keys: list[str]) -> str:
        while len(keys) > _KEYS_A_RUN:
            full = len(keys) - len(keys) % _KEYS_A_RUN
            runs = (keys[start : start + _KEYS_A_RUN] for start in range(0, full, _KEYS_A_RUN))
            keys = [*(self._keep(Piece.of(_RUN, b"", run)) for run in runs), *keys[full:]]
        return self._keep(Piece.of(_LIST, b"", keys))

    def _keep(self, piece: Piece) -> str:
        self._pieces[piece.key] = piece
        return piece.key

    def _holds_a_message(self, key: str) -> bool:
        return _is_message_class(type(self._messages.get(key)))

    def _inherited(self, tx: Transaction, owner: str, earlier: Iterable[str]) -> set[str]:
        """The runs and messages that these lists have too, and that so need no looking up."""
        lists = (piece for piece in pieces.stored(tx, owner, earlier) if piece.encoding == _LIST)
        keys = [key for piece in lists for key in piece.refs.split() if key in self._pieces]
        found = set()
        while keys:
            piece = self._pieces[keys.pop()]
            if piece.encoding == _RUN:
                keys += piece.refs.split()
            elif not self._holds_a_message(piece.key):
                continue
            found.add(piece.key)
        return found

    def save(self, tx: Transaction, owner: str, recorder: Recorder, earlier: Iterable[str] = ()) -> None:
        """`earlier` are the keys of the parent checkpoint's channels."""
        inherited = self._inherited(tx, owner, earlier)
        others = [key for key in self._pieces if key not in inherited]
        query = (
            "SELECT key, cut FROM ow_pieces WHERE memory = ? AND owner = ? AND masked = 0 AND key IN (...)"
        )
        cuts: dict[str, int | None] = dict(tx.look_up(query, tx.memory, owner, among=others))
        new = [key for key in others if key not in cuts]
        said = {key: said_in(self._messages[key]) for key in new if key in self._messages}
        sources = {key: recorder.identify(each) for key, each in said.items() if each.id}
        # A run that is under way still holds what was forgotten after it began.
        gone = tombstones(tx, sources.values()) if sources else {}
        kept = (key for key in new if sources.get(key) not in gone)
        pieces.save(tx, owner, (self._pieces[key]._replace(source=sources.get(key)) for key in kept))
        recorded = inherited | {key for key, cut in cuts.items() if cut is not None}
        events = [
            event for keys in self._dialogues for event in self._record(tx, owner, recorder, keys, recorded)
        ]
        pieces.cut_texts(tx, owner, [*sources.values(), *events])

    def _record(
        self, tx: Transaction, owner: str, recorder: Recorder, keys: list[str], recorded: set[str]
    ) -> Iterator[str]:
        """Makes events of a dialogue's new messages, in its order, and yields their ids."""
        messages = [self._messages[key] for key in keys]
        for place, (key, message) in enumerate(zip(keys, messages, strict=True)):
            if key not in recorded:
                recorded.add(key)
                before = (messages[back] for back in range(place, -1, -1))
                asked = next((each for each in before if isinstance(each, HumanMessage)), None)
                request = recorder.identify(said_in(asked)) if asked and asked.id else None
                if event := recorder.record(said_in(message), request):
                    pieces.save(tx, owner, [self._pieces[key].without_text(event)])
                    yield event.id
                else:
                    # Its place stays taken, or its node's write, which may arrive late, would save it.
                    pieces.save(tx, owner, [Piece(key, pieces.GONE, b"")])


def _is_list_of_records(value: Any) -> bool:
    kinds = set(map(type, value)) if type(value) is list else set()
    return bool(kinds) and all(issubclass(kind, BaseMessage | dict) for kind in kinds)


class Joiner:
    """Reads the pieces under some keys within a transaction, and makes values of them after it."""

    def __init__(self, serde: SerializerProtocol, tx: Transaction, owner: str, keys: Iterable[str]) -> None:
        self._serde = serde
        self._pieces = {piece.key: piece for piece in pieces.whole(tx, list(reachable(tx, owner, keys)))}

    def value(self, key: str) -> Any:
        piece = self._pieces.get(key)
        if piece is None or piece.encoding == pieces.GONE:
            return FORGOTTEN
        if piece.encoding == _LIST:
            return [item for item in map(self.value, self._items(piece)) if item is not FORGOTTEN]
        value = self._serde.loads_typed((piece.encoding, piece.body))
        return self._unmarked(value) if _MARK in piece.body else value

    def _items(self, listing: Piece) -> Iterator[str]:
        for key in listing.refs.split():
            piece = self._pieces.get(key)
            yield from self._items(piece) if piece and piece.encoding == _RUN else [key]

    def _unmarked(self, value: Any) -> Any:
        if isinstance(value, bytes) and value.startswith(_MARK):
            rest = value[len(_PIECE) :]
            return self.value(rest.decode()) if value.startswith(_PIECE) else rest
        return _mapped(value, self._unmarked)


def reachable(tx: Transaction, owner: str, keys: Iterable[str]) -> Iterator[Piece]:
    seen: set[str] = set()
    wanted = set(keys)
    while wanted:
        seen |= wanted
        found = pieces.stored(tx, owner, wanted)
        yield from found
        wanted = {key for piece in found for key in piece.refs.split()} - seen


def delete(tx: Transaction, owner: str, keys: Iterable[str]) -> None:
    query = "DELETE FROM ow_pieces WHERE memory = ? AND owner = ? AND key IN (...)"
    tx.execute_in(query, tx.memory, owner, among=keys)
