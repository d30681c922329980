"""Groups turns into exchanges: what a provider accepts only whole."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from onceward.core.messages.from_events import Kept
from onceward.core.messages.turns import FunctionCall


@dataclass(eq=False)
class Exchange:
    """One speaker's turns, their `calls`, and what came back. `answers` are by their call's place."""

    said: list[Kept]
    calls: list[FunctionCall] = field(default_factory=list)
    returned: list[Kept] = field(default_factory=list)
    answers: dict[int, Kept] = field(default_factory=dict)

    @property
    def turns(self) -> list[Kept]:
        return [*self.said, *self.returned]

    @property
    def is_whole(self) -> bool:
        last = self.said[-1]
        # The Responses API refuses reasoning without the item that it led to.
        dangles = last.turn.is_reasoning and last.form.name == "openai-responses"
        return len(self.answers) == len(self.calls) and not dangles

    def goes_on_with(self, kept: Kept) -> bool:
        last = self.said[-1]
        return (
            kept.form is last.form
            and kept.form.replies_in_pieces
            and kept.turn.role == last.turn.role == "assistant"
            and kept.event.thread == last.event.thread
            and not self.returned
            and bool(kept.turn.calls or last.turn.is_reasoning)
        )

    def take(self, kept: Kept, id: str, name: str | None) -> bool:
        """Takes a result for the first open call of its id. Gemini may leave the id out of either half."""
        threads = {kept.event.thread, self.said[0].event.thread} - {None}
        waiting = [
            (n, call) for n, call in enumerate(self.calls) if n not in self.answers and len(threads) < 2
        ]
        matches = [n for n, call in waiting if call.id == id]
        matches = matches or [n for n, call in waiting if call.name == name and name in (id, call.id)]
        if matches:
            self.answers[matches[0]] = kept
            self.returned.append(kept)
        return bool(matches)


def exchanges_in(turns: Iterable[Kept]) -> list[Exchange]:
    """A result joins the latest exchange that waits for it, however late it came, or else is left out."""
    exchanges: list[Exchange] = []
    waiting: list[Exchange] = []
    for kept in turns:
        turn, result, calls = kept.turn, kept.turn.result, kept.turn.calls
        # An application may also pair events of its own, by `call_id` alone.
        answers = result.id if result else None if calls or turn.role == "assistant" else kept.event.call_id
        name = result.name if result else None
        if taker := answers and next((e for e in reversed(waiting) if e.take(kept, answers, name)), None):
            if len(taker.answers) == len(taker.calls):
                waiting.remove(taker)
        elif turn.role == "tool":
            if not result and waiting:  # such as an approval, which stands between a call and its result
                waiting[-1].returned.append(kept)
        else:
            if exchanges and exchanges[-1].goes_on_with(kept):
                exchanges[-1].said.append(kept)
            else:
                exchanges.append(Exchange([kept]))
            exchanges[-1].calls += calls or (
                [FunctionCall(kept.event.call_id, "", "")] if kept.event.call_id else []
            )
            if exchanges[-1].calls and exchanges[-1] not in waiting[-1:]:
                waiting.append(exchanges[-1])
    return exchanges
