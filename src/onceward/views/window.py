"""The window: the newest turns that fit a token budget."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from onceward.core.events import Event
from onceward.core.filters import Filter
from onceward.core.messages import FormName
from onceward.core.messages.conversion import OPENING, Sent, is_native, messages_for, own_form
from onceward.core.messages.exchanges import Exchange, exchanges_in
from onceward.core.messages.forms import form_named
from onceward.core.messages.forms.form import Form
from onceward.core.messages.from_events import Kept, turns_of
from onceward.core.messages.token_counts import tokens_in
from onceward.core.results import Note
from onceward.core.values import check_whole
from onceward.ledger.arrays import Positions
from onceward.ledger.coverage import caveats_for
from onceward.ledger.ledger import Ledger
from onceward.ledger.snapshot import Snapshot
from onceward.models.tokens import TokenCounter

_EVENTS_A_READ = 64


@dataclass(frozen=True, slots=True)
class Window:
    """The newest turns that fit a budget.

    `events` oldest first, the same as `messages` in `form`, their `tokens`, and how many were `cut`.

    Anthropic and Gemini take instructions apart from the messages, so for them those are in `system`.
    """

    events: tuple[Event, ...]
    messages: list[dict[str, Any]]
    tokens: int
    cut: int
    notes: tuple[Note, ...] = ()
    form: FormName = "openai-chat"
    system: str | None = None


def read_window(
    ledger: Ledger, where: Filter, tokens: int, count_tokens: TokenCounter, form: FormName | None = None
) -> Window:
    room = check_whole(tokens, "tokens")
    wanted = None if form is None else form_named(form)

    def size(kept: Kept, form: Form | None) -> int:
        return tokens_in(kept.turn, count_tokens, converted=form is not None and not is_native(kept, form))

    read: list[list[Kept]] = []
    with ledger.snapshot() as snapshot:
        order = snapshot.catalog.ordered(snapshot.select(where))
        notes = list(caveats_for(snapshot, where).notes)
        for event in _newest_first(snapshot, order):
            read.append(turns_of(event))
            if (room := room - sum(size(kept, wanted) for kept in read[-1])) < 0:
                break
    # The event that did not fit is paired too, since what needs it cannot be sent without it.
    too_old = read[-1][0].event if room < 0 else None
    exchanges = [
        exchange
        for exchange in exchanges_in(kept for turns in reversed(read) for kept in turns)
        if exchange.is_whole and all(kept.event is not too_old for kept in exchange.said)
    ]
    chosen = wanted or own_form(exchanges)
    fitting = len(read) - (room < 0)
    paired = len(_events(exchanges))
    while True:
        events = _events(exchanges)
        sent = messages_for(exchanges, chosen, cut=len(events) < len(order))
        used = sum(size(kept, chosen) for exchange in exchanges for kept in exchange.turns)
        used += sent.opened * tokens_in(OPENING, count_tokens, converted=True)
        if used <= tokens:
            break
        exchanges = exchanges[1:]
    if older := len(order) - fitting + paired - len(events):
        what = (
            f"{older:,} older" if fitting else f"the newest takes {tokens - room:,} tokens, so all {older:,}"
        )
        notes.append(Note("cut", f"{what} of {len(order):,} turns did not fit in {tokens:,} tokens"))
    if unpaired := fitting - paired:
        what = f"left out {unpaired} tool calls or results that lack their other half"
        notes.append(Note("unpaired-tool-call", what))
    notes += _changes(exchanges, sent, chosen)
    return Window(
        events, sent.messages, used, len(order) - len(events), tuple(notes), chosen.name, sent.system
    )


def _newest_first(snapshot: Snapshot, order: Positions) -> Iterator[Event]:
    backwards = order[::-1]
    for start in range(0, len(backwards), _EVENTS_A_READ):
        yield from snapshot.events_at(backwards[start : start + _EVENTS_A_READ].tolist())


def _events(exchanges: Sequence[Exchange]) -> tuple[Event, ...]:
    events = {kept.event.seq: kept.event for exchange in exchanges for kept in exchange.turns}
    return tuple(sorted(events.values(), key=lambda event: (event.at, event.seq)))


def _changes(exchanges: Sequence[Exchange], sent: Sent, form: Form) -> Iterator[Note]:
    if sent.lost:
        listed = ", ".join(f"{what} ({times:,})" for what, times in Counter(sent.lost).items())
        yield Note("not-carried-over", f"left out of the {form.name} form: {listed}")
    if sent.opened:
        yield Note(
            "opening-added", "a turn of the user's was put first, as Gemini refuses to start with a call"
        )
    if damaged := sum(kept.damaged for exchange in exchanges for kept in exchange.turns):
        yield Note("text-only", f"{damaged:,} turns are given as their text: their data is in no known form")
