"""A framework's messages as events, with the links that let forgetting take a whole exchange."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from onceward.agent import provenance
from onceward.agent.citations import citations
from onceward.core.errors import Conflict
from onceward.core.events import Entry
from onceward.core.messages import without_context
from onceward.core.messages.turns import FunctionCall
from onceward.core.values import check_name, digest
from onceward.ledger.appender import tombstones
from onceward.ledger.blobs import CALLS, DRAWN, LATEST, SHOWN, SHOWN_TO, request_key, summary_source
from onceward.ledger.ledger import Ledger
from onceward.ledger.records import Records, link, linked, sources_of
from onceward.ledger.transaction import Transaction
from onceward.models.caller import storable


class Said(NamedTuple):
    """A message of any framework. `calls` are tool calls in OpenAI's form; `answers` is the id of one."""

    role: str
    text: str
    id: str | None = None
    actor: str | None = None
    calls: Sequence[Mapping[str, Any]] = ()
    answers: str | None = None

    @property
    def own_words(self) -> str:
        return storable(without_context(self.text))


class Recorder:
    """Records the messages of one thread, within a transaction."""

    def __init__(self, ledger: Ledger, tx: Transaction, thread: str) -> None:
        self._ledger = ledger
        self._tx = tx
        self._thread = check_name(thread, "a thread's id")
        self._records = Records(tx, LATEST)

    def identify(self, said: Said) -> str:
        """The message's id in the memory. That is its own, unless another thread's message has taken it."""
        given = check_name(said.id, "a message's id")
        taken = self._tx.entries_by_id([given]).get(given)
        if taken is None:
            return str(self._records.get(self._key("alias", given)) or given)
        if taken.thread == self._thread or taken.text == said.own_words:
            return given
        return f"{given}~{digest(self._thread)[:8]}"

    def event_of(self, said: Said) -> Entry | None:
        """The newest version of the message's event, if this thread has one."""
        found = self._tx.entries_by_id([self.identify(said)] if said.id else []).values()
        return next((self._newest(entry) for entry in found if entry.thread == self._thread), None)

    def alias(self, said: Said, event: str) -> None:
        """Records that the message's id stands for this event's from now on."""
        if said.id:
            self._records.put(self._key("alias", said.id), event, [event])

    @property
    def latest_request(self) -> str | None:
        """The id of the last message that the person wrote in this thread."""
        latest: str | None = self._records.get(self._key("asked"))
        return latest

    def note_request(self, event: str) -> None:
        self._records.delete([self._key("asked")])
        self._records.put(self._key("asked"), event, [event])

    @property
    def summary_source(self) -> str:
        """The source for a blob that is made from all that the thread has said so far."""
        return summary_source(self._thread, self._tx.seq)

    def _key(self, *names: str) -> str:
        return digest([self._thread, *names])[:32]

    def record(self, said: Said, request: str | None) -> Entry | None:
        """The message's event, new or not. None if it, or the request that it answers, is forgotten."""
        tx = self._tx
        first = self.identify(said) if said.id else self._ledger.new_id()
        sources = [request] if request and said.role in ("assistant", "tool") else []
        gone = tombstones(tx, [first, *sources])
        if first in gone or any(stone.reason == "forgotten" for stone in gone.values()):
            return None
        # What a memory tool showed is in the memory already, and must not be recalled a second time.
        shown = Records(tx, SHOWN).get(digest(said.text)[:32]) if said.role == "tool" else None
        text = "" if shown else said.own_words
        event: dict[str, Any] = {"id": first, "role": said.role, "thread": self._thread, "text": text}
        event["actor"] = said.actor or None
        if said.calls:
            event |= {"call_id": said.calls[0]["id"], "data": {"tool_calls": list(said.calls)}}
        elif said.answers or not text:
            event |= {"call_id": said.answers, "tags": None if said.answers else ["no-text"]}
        if earlier := tx.entries_by_id([first]).get(first):
            if earlier.text == text:
                return earlier
            event |= {"id": f"{first}~{digest(text)[:8]}", "replaces": self._newest(earlier).id}
            sources.append(first)
        name = event["id"]
        if name not in tx.entries_by_id([name]):
            if self._ledger.append(event).kind == "tombstone":
                return None
            link(
                tx,
                DRAWN,
                name,
                [*sources, *(shown or ()), *self._cited(said), *self._repeated(said, request)],
            )
            self._pair(name, said, request)
            if said.role == "user" and not earlier:
                self.note_request(name)
        return tx.entries_by_id([name])[name]

    def _newest(self, entry: Entry) -> Entry:
        while entry.replaced_by:
            (entry,) = self._tx.entries_at([entry.replaced_by])
        return entry

    def _cited(self, said: Said) -> list[str]:
        """The events that a reply cites, or that a message holds as context from `ask`."""
        if said.role != "assistant" and without_context(said.text) == said.text:
            return []
        _, named = citations(storable(said.text), (), lambda _: True)
        return list(self._tx.entries_by_id(named))

    def _repeated(self, said: Said, request: str | None) -> list[str]:
        """The events that a reply was shown, and repeats without citing them."""
        is_reply = request and said.role == "assistant" and said.text
        shown = sources_of(self._tx, SHOWN_TO, request_key(request)) if is_reply else []
        return provenance.behind_reply(self._tx, said.own_words, shown, request) if shown else []

    def _pair(self, event: str, said: Said, request: str | None) -> None:
        """Links a tool call with its results, so that they are forgotten together.

        A model refuses one alone.
        """
        ids = [said.answers] if said.answers else [call["id"] for call in said.calls]
        calls = [digest([self._thread, request, call])[:16] for call in ids]
        for other in linked(self._tx, CALLS, calls):
            link(self._tx, DRAWN, event, [other])
            link(self._tx, DRAWN, other, [event])
        link(self._tx, CALLS, event, calls)


class Requests:
    """Follows a thread's requests, for a framework whose messages have no ids."""

    def __init__(self, ledger: Ledger, tx: Transaction, thread: str, *, opening: str | None = None) -> None:
        """A run that starts a thread with the words `opening` is known by them, as its thread's id is new."""
        self._recorder = Recorder(ledger, tx, thread)
        self._thread = thread
        self._tx = tx
        self._records = Records(tx, LATEST)
        self._thread_key = digest([thread])[:32]
        self._key = self._thread_key if opening is None else digest(opening)[:32]

    @property
    def latest(self) -> str | None:
        latest: str | None = (self._records.get(self._key) or {}).get("id")
        return latest

    def begin(self, said: Said) -> Entry:
        """Records a person's message. Without an id, the same words as an unanswered one are that one."""
        latest = self._records.get(self._key)
        name = said.id or (latest["id"] if latest and not latest["answered"] else None)
        earlier = self._tx.entries_by_id([name]).get(name) if name else None
        if earlier and earlier.text != said.own_words:
            if said.id:
                raise Conflict(f"the request id {name!r} belongs to another message; give each its own")
            name = None
        event = self._recorder.record(said._replace(id=name), None)
        if event is None:
            raise Conflict(f"the message {name!r} was forgotten or has expired; use a new request id")
        self._records.delete([self._key])
        self._records.put(self._key, {"id": event.id, "answered": False}, [event.id])
        if event.thread != self._thread:  # a first message, sent again in a thread with a new id
            self._recorder.note_request(event.id)
        return event

    def add(self, said: Said, request: str | None) -> Entry | None:
        """Records any other message. Only a reply that no tool call follows answers the request."""
        for key in {self._key, self._thread_key}:
            if request and request == (self._records.get(key) or {}).get("id"):
                self._records.put(
                    key, {"id": request, "answered": said.role == "assistant" and not said.calls}
                )
        return self._recorder.record(said, request)


def tool_call(id: str, name: str, arguments: str) -> dict[str, Any]:
    return FunctionCall(id, name, storable(arguments)).in_chat_form()
