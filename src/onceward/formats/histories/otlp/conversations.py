"""Makes conversations of calls to a model, each of which repeats the messages before it.

A message is known by its thread, its content and its number among the equal ones in that thread. So a later
file, which has it only as history, gives it the same id. A trace's root is written last and may be the span
that names the conversation, so a message also has the id that it had before, in its trace's own thread.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from onceward.formats.histories.otlp.genai import GenAiMessage
from onceward.formats.ids import content_hash
from onceward.formats.items import Item, Remarks

_TABLES = """
CREATE TABLE said (thread TEXT, content TEXT, count INTEGER, PRIMARY KEY (thread, content)) WITHOUT ROWID;
CREATE TABLE in_trace (trace TEXT, content TEXT, at INTEGER, PRIMARY KEY (trace, content)) WITHOUT ROWID;
CREATE TABLE links (key TEXT PRIMARY KEY, thread TEXT) WITHOUT ROWID;
"""
_ANY_CALL = "any call"


class Exchange(NamedTuple):
    """One call to a model, an agent or a tool. `conversation` is empty if its trace names none."""

    line: int
    trace: str
    conversation: str
    agent: str
    start: int
    end: int
    sent: list[GenAiMessage]
    returned: list[GenAiMessage]
    is_tool: bool = False

    @property
    def closes(self) -> int:
        """Its end, but after its start even if it took no time."""
        return max(self.end, self.start + 1)


class Conversations:
    """Takes each exchange twice, at its start and at its end, in the order of time."""

    def __init__(self, scratch: sqlite3.Connection, remarks: Remarks) -> None:
        self._scratch = scratch
        self._remarks = remarks
        scratch.executescript(_TABLES)

    def opened(self, exchange: Exchange) -> Iterator[Item]:
        turns = self._said(exchange.sent, exchange.line)
        if exchange.is_tool:
            # Where the model's own messages are recorded they have the call, though perhaps under another id.
            call = f"call {turns[0].calls[0].id}"
            if self._last(exchange.trace, _ANY_CALL) is None and not self._overlaps(exchange, call):
                self._remember(exchange.trace, call, exchange.closes)
                yield from self._new(exchange, turns[0], self._thread(exchange, []))
            return
        replies = [place for place, turn in enumerate(turns) if turn.role == "assistant"]
        history = replies[-1] + 1 if replies else 0
        thread, seen = self._thread(exchange, turns[:history]), Counter[str]()
        for place, turn in enumerate(turns):
            seen[content := _content(turn)] += 1
            is_known = seen[content] <= self._count(thread, content)
            if is_known and (place < history or self._last(exchange.trace, content) is not None):
                self._remarks.skip("history", exchange.line)
            else:
                self._remember(exchange.trace, content, exchange.start)
                yield from self._new(exchange, turn, thread)

    def closed(self, exchange: Exchange) -> Iterator[Item]:
        thread, turns = self._thread(exchange, []), self._said(exchange.returned, exchange.line)
        if exchange.is_tool:
            turns = [turn for turn in turns if self._last(exchange.trace, f"call {turn.call_id}") is not None]
        for turn in turns:
            if self._overlaps(exchange, content := _content(turn)):
                self._remarks.skip("history", exchange.line)
                continue
            self._remember(exchange.trace, content, exchange.closes)
            for call in turn.calls:
                self._remember(exchange.trace, f"call {call.id}", exchange.end)
                self._remember(exchange.trace, _ANY_CALL, exchange.end)
            yield from self._new(exchange, turn, thread)
        if turns:
            self._link(_chain([*filter(_has_content, exchange.sent), *turns]), thread)

    def _overlaps(self, exchange: Exchange, content: str) -> bool:
        """Whether another span gave this meanwhile: one within it, another library's, or a copy of it."""
        return (self._last(exchange.trace, content) or 0) > exchange.start

    def _said(self, turns: list[GenAiMessage], line: int) -> list[GenAiMessage]:
        for turn in turns:
            if not _has_content(turn):
                for cause in turn.left_out or ["inserted" if turn.role == "system" else "not-recorded"]:
                    self._remarks.skip(cause, line)
        return list(filter(_has_content, turns))

    def _thread(self, exchange: Exchange, history: list[GenAiMessage]) -> str:
        """Finds an exchange's thread: the conversation that it names, or else the one that it repeats."""
        if exchange.conversation:
            return exchange.conversation
        if not (thread := self._linked(exchange.trace)):
            thread = (history and self._linked(_chain(history))) or exchange.trace
            self._link(exchange.trace, thread)
        return thread

    def _new(self, exchange: Exchange, turn: GenAiMessage, thread: str) -> Iterator[Item]:
        for cause in turn.left_out:
            self._remarks.skip(cause, exchange.line)
        content = _content(turn)
        event = {
            "id": self._next_id(thread, content),
            "thread": thread,
            "role": turn.role,
            "actor": exchange.agent if exchange.agent and turn.role == "assistant" else None,
            "text": turn.text,
            "call_id": turn.calls[0].id if turn.calls else turn.call_id or None,
            "data": {"tool_calls": [call.in_chat_form() for call in turn.calls]} if turn.calls else {},
        }
        former_id = self._next_id(exchange.trace, content) if thread != exchange.trace else None
        yield Item(exchange.line, event, former_id=former_id)

    def _next_id(self, thread: str, content: str) -> str:
        count = self._count(thread, content) + 1
        self._scratch.execute("INSERT OR REPLACE INTO said VALUES (?, ?, ?)", (thread, content, count))
        return content_hash(["otlp", thread, content, count])

    def _count(self, thread: str, content: str) -> int:
        query = "SELECT count FROM said WHERE thread = ? AND content = ?"
        return int((self._scratch.execute(query, (thread, content)).fetchone() or [0])[0])

    def _last(self, trace: str, content: str) -> int | None:
        query = "SELECT at FROM in_trace WHERE trace = ? AND content = ?"
        row = self._scratch.execute(query, (trace, ascii(content))).fetchone()
        return int(row[0]) if row else None

    def _remember(self, trace: str, content: str, at: int) -> None:
        self._scratch.execute("INSERT OR REPLACE INTO in_trace VALUES (?, ?, ?)", (trace, ascii(content), at))

    def _linked(self, key: str) -> str:
        return str(
            (self._scratch.execute("SELECT thread FROM links WHERE key = ?", (key,)).fetchone() or [""])[0]
        )

    def _link(self, key: str, thread: str) -> None:
        self._scratch.execute("INSERT OR REPLACE INTO links VALUES (?, ?)", (key, thread))


def _has_content(turn: GenAiMessage) -> bool:
    return bool(turn.text or turn.calls or turn.call_id)


def _content(turn: GenAiMessage) -> str:
    """Returns the key by which a turn is known again.

    For a result that is its call, since spans spell it differently.
    """
    calls = [(call.name, call.arguments) for call in turn.calls]
    return content_hash(["result", turn.call_id] if turn.call_id else [turn.role, turn.text, calls])


def _chain(turns: list[GenAiMessage]) -> str:
    return content_hash(list(map(_content, turns)))
