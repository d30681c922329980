"""Building a turn's context from the memory's mechanisms."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta

from onceward.agent.memory_tools import basis_of, drawn_from, is_dated, is_unsourced
from onceward.agent.prompt import Shares
from onceward.context import Answer
from onceward.core.events import Event
from onceward.core.filters import EVERYTHING
from onceward.core.messages import message_from_event
from onceward.core.results import Note, to_plain
from onceward.internal import asker_of, token_counter_of
from onceward.memory import Also, Memory, shared_recalls
from onceward.models.chat import Message
from onceward.playbook import Playbook, Selection
from onceward.tracing.traces import ANY_EVENT
from onceward.tracing.turn import Turn

MECHANISMS = ("window", "recall", "statistics", "state", "playbook", "tools")

# These say that a mechanism did not work as it was set up to, not merely that something did not fit.
DEGRADED = frozenset(
    {"embedder-unavailable", "not-thorough", "vectors-missing", "reranker-unavailable", "words-only"}
)
_LEAST_CONTEXT_TOKENS = 100
_NOT_TURNS = {"all": [{"ne": "system"}, {"ne": "developer"}]}


@dataclass(frozen=True, slots=True)
class Gatherer:
    memory: Memory
    playbook: Playbook
    without: frozenset[str]
    thorough: bool
    also: Also

    def lessons(self, turn: Turn, tokens: int) -> Selection | None:
        if "playbook" in self.without:
            return None
        return self.playbook.select(turn.message, tokens=tokens, task_id=turn.id)

    def gather(self, turn: Turn, shares: Shares) -> tuple[Turn, list[str]]:
        """The turn with its context filled in, and the ids that this drew on without showing them."""
        assert turn.context is not None
        events, window, cuts = self._window(turn, shares.window)
        said = [event.id for event in events]
        answer = self._answer(turn, max(shares.memory, _LEAST_CONTEXT_TOKENS), [turn.id, *said])
        scores = answer.scores.items()
        context = replace(
            turn.context,
            text=answer.text,
            window=tuple(window),
            sources=(*answer.sources, *said),
            recalled=tuple(
                {"id": name, "score": round(score, 4)} for name, score in scores if name in answer.sources
            ),
            basis=tuple(to_plain(basis_of(self.memory, answer.facts, dated=is_dated(answer.results)))),
            notes=tuple(dict.fromkeys(note.cause for note in (*answer.notes, *cuts))),
        )
        value = to_plain(answer.value)
        turn = replace(
            turn, context=context, reading=to_plain(answer.reading), exact=answer.exact, value=value
        )
        requests = (operation.request for operation in self.memory.actions.in_view(turn.at))
        unshown = [*drawn_from(answer), *filter(None, requests)]
        return fell_back(turn, answer.notes), unshown + [ANY_EVENT] * is_unsourced(answer.results)

    def _answer(self, turn: Turn, tokens: int, shown: list[str]) -> Answer:
        without = self.without & {"recall", "statistics", "state"}
        return asker_of(self.memory).ask(
            turn.message,
            EVERYTHING,
            tokens=tokens,
            now=turn.at,
            thorough=self.thorough,
            shown=shown,
            without=without,
            also=shared_recalls(self.memory, self.also),
        )

    def _window(self, turn: Turn, tokens: int) -> tuple[list[Event], list[Message], tuple[Note, ...]]:
        """The thread before this turn's message, from a message of the person's, as chat templates demand."""
        message = self.memory.get(turn.id)
        if "window" in self.without or message is None:
            return [], [], ()
        own = token_counter_of(self.memory)(turn.message) + 8
        until = turn.at + timedelta(microseconds=1)
        window = self.memory.window(
            tokens=tokens + own, thread=turn.thread, kind="message", role=_NOT_TURNS, until=until
        )
        events = [event for event in window.events if (event.at, event.seq) < (message.at, message.seq)]
        while events and message_from_event(events[0])["role"] != "user":
            events.pop(0)
        # A tool exchange stored by another agent would need its tools declared to this model.
        events = [event for event in events if not event.call_id]
        return events, [_said(event) for event in events], window.notes if window.cut else ()


def _said(event: Event) -> Message:
    """Returns an event as a plain message, without a provider's own keys, which another may refuse."""
    message = message_from_event(event)
    return {key: message[key] for key in ("role", "content", "name") if key in message}


def fell_back(turn: Turn, notes: Iterable[Note]) -> Turn:
    """The turn with those of these notes that are fallbacks."""
    known = {note.cause for note in turn.fallbacks}
    new = {note.cause: note for note in notes if note.cause in DEGRADED and note.cause not in known}
    return replace(turn, fallbacks=(*turn.fallbacks, *new.values()))
