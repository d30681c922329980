"""The window: the newest turns that fit a token budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from onceward.core.events import Event
from onceward.core.filters import Filter
from onceward.core.messages import calls_made_by, message_from_event
from onceward.core.results import Note
from onceward.core.values import check_whole, dump_json
from onceward.ledger.arrays import Positions
from onceward.ledger.coverage import doubts_about
from onceward.ledger.ledger import Ledger
from onceward.ledger.snapshot import Snapshot
from onceward.models.tokens import TokenCounter

# What a chat template puts around each message.
_FRAME_TOKENS = 4
# An image or a recording has no text to count, so it is given a size that errs high for most models.
_MEDIA_TOKENS = 1_600
_EVENTS_A_READ = 64


@dataclass(frozen=True, slots=True)
class Window:
    """`events` oldest first, the same as `messages` to send, their `tokens`, and how many were `cut`."""

    events: tuple[Event, ...]
    messages: list[dict[str, Any]]
    tokens: int
    cut: int
    notes: tuple[Note, ...] = ()


def read_window(ledger: Ledger, where: Filter, tokens: int, count_tokens: TokenCounter) -> Window:
    room = check_whole(tokens, "tokens")
    sizes: dict[int, int] = {}
    fitting: list[Event] = []
    with ledger.snapshot() as snapshot:
        order = snapshot.catalog.ordered(snapshot.select(where))
        notes = list(doubts_about(snapshot, where).notes)
        for event in _newest_first(snapshot, order):
            sizes[event.seq] = _size(event, count_tokens)
            room -= sizes[event.seq]
            if room < 0:
                break
            fitting.append(event)
    fitting.reverse()
    exchanges = _whole_exchanges(fitting)
    sent = [event for exchange in exchanges for event in exchange]
    if older := len(order) - len(fitting):
        what = (
            f"{older:,} older" if fitting else f"the newest takes {tokens - room:,} tokens, so all {older:,}"
        )
        notes.append(Note("cut", f"{what} of {len(order):,} turns did not fit in {tokens:,} tokens"))
    if unpaired := len(fitting) - len(sent):
        notes.append(
            Note(
                "unpaired-tool-call", f"left out {unpaired} tool calls or results that lack their other half"
            )
        )
    kept = {event.seq for event in sent}
    events = tuple(event for event in fitting if event.seq in kept)
    messages = [message_from_event(event) for event in sent]
    return Window(events, messages, sum(sizes[seq] for seq in kept), len(order) - len(events), tuple(notes))


def _newest_first(snapshot: Snapshot, order: Positions) -> Iterator[Event]:
    backwards = order[::-1]
    for start in range(0, len(backwards), _EVENTS_A_READ):
        yield from snapshot.events_at(backwards[start : start + _EVENTS_A_READ].tolist())


def _size(event: Event, count_tokens: TokenCounter) -> int:
    message = message_from_event(event)
    texts = [event.text, message.get("name"), message.get("tool_call_id")]
    if "tool_calls" in message:
        texts.append(dump_json(message["tool_calls"], "tool_calls"))
    parts = message["content"] if isinstance(message["content"], list) else []
    media = sum(isinstance(part, dict) and "text" not in part for part in parts)
    return _FRAME_TOKENS + _MEDIA_TOKENS * media + sum(count_tokens(text) for text in texts if text)


def _whole_exchanges(events: Sequence[Event]) -> list[list[Event]]:
    """Each turn with the results of its tool calls right after it, as chat APIs demand, or not at all."""
    exchanges: list[tuple[list[Event], set[str]]] = []
    awaiting: dict[str, tuple[list[Event], set[str]]] = {}
    for event in events:
        calls = calls_made_by(event)
        if event.call_id in awaiting and not calls:
            exchange, unanswered = awaiting.pop(event.call_id)
            exchange.append(event)
            unanswered.discard(event.call_id)
        elif not (event.role == "tool" and event.call_id):
            calls = calls or ([event.call_id] if event.call_id else [])
            exchanges.append(([event], set(calls)))
            awaiting |= dict.fromkeys(calls, exchanges[-1])
    return [exchange for exchange, unanswered in exchanges if not unanswered]
