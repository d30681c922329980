"""Exchanges as the messages of one form: as they came if that is their form, and written anew if not."""

import re
from collections.abc import Sequence
from itertools import count, groupby
from typing import NamedTuple

from onceward.core.messages.exchanges import Exchange
from onceward.core.messages.forms import CHAT
from onceward.core.messages.forms.form import Form, Lost
from onceward.core.messages.from_events import Kept
from onceward.core.messages.original import ORIGINAL
from onceward.core.messages.turns import (
    INSTRUCTING,
    FunctionCall,
    FunctionResult,
    Json,
    Opaque,
    Part,
    Text,
    Turn,
)

# Within what every provider takes: Anthropic limits the characters, and OpenAI the length.
_UNSAFE = re.compile(r"[^a-zA-Z0-9_-]")
_LONGEST_ID = 40
# Gemini refuses a call that no turn of the user's comes before.
OPENING = Turn("user", (Text("..."),))


class Sent(NamedTuple):
    """Messages in one form, with what was `lost` on the way. `opened` says that `OPENING` was put first."""

    messages: list[Json]
    system: str | None
    lost: Lost
    opened: bool


def own_form(exchanges: Sequence[Exchange]) -> Form:
    """The form that the turns came in, or OpenAI Chat's if they came in several."""
    forms = {kept.form for exchange in exchanges for kept in exchange.turns if not kept.is_plain}
    return forms.pop() if len(forms) == 1 else CHAT


def is_native(kept: Kept, form: Form) -> bool:
    return kept.form is form or (kept.is_plain and form.takes_plain(kept.share))


def messages_for(exchanges: Sequence[Exchange], form: Form, *, cut: bool) -> Sent:
    writer = _Writer(form, exchanges)
    for exchange in exchanges:
        writer.add(exchange)
    messages = writer.finish()
    opened = False
    if form.name == "gemini" and (cut or writer.converted):
        opened = bool(messages) and bool(form.read(form.split(messages[0])[0]).calls)
    opening = form.write(OPENING, []) if opened else []
    return Sent([*opening, *messages], "\n\n".join(writer.system) or None, writer.lost, opened)


class _Writer:
    def __init__(self, form: Form, exchanges: Sequence[Exchange]) -> None:
        self.system: list[str] = []
        self.lost: Lost = []
        self.converted = False
        self._form = form
        self._messages: list[Json] = []
        # Native turns wait here, since the next may belong to the same message.
        self._native: list[Kept] = []
        self._ids = {call.id for each in exchanges if self._are_native(each.said) for call in each.calls}

    def _are_native(self, turns: Sequence[Kept]) -> bool:
        return all(is_native(kept, self._form) for kept in turns)

    def add(self, exchange: Exchange) -> None:
        form, first, calls = self._form, exchange.said[0], exchange.calls
        native = self._are_native(exchange.said)
        if form.system_apart and first.turn.role in INSTRUCTING and not native:
            self.system.append(first.turn.text)
            self._lose([part for part in first.turn.parts if not isinstance(part, Text)])
            return
        if native:
            self._native += exchange.said
        else:
            calls = [call._replace(id=self._free_id(call.id)) for call in calls]
            parts = [
                part
                for kept in exchange.said
                for part in kept.turn.parts
                if not isinstance(part, FunctionCall)
            ]
            self._write(first.turn._replace(parts=(*parts, *(call for call in calls if call.name))), first)
        if native and self._are_native(exchange.returned):
            self._native += exchange.returned
            return
        results: list[FunctionResult] = []
        for place, kept in sorted(exchange.answers.items()):
            if (result := kept.turn.result) and calls[place].name:
                results.append(result._replace(id=calls[place].id, name=calls[place].name))
            else:
                self._write(Turn("user", (Text(kept.turn.text),)), kept)
        self._lose(
            [part for kept in exchange.returned for part in kept.turn.parts if isinstance(part, Opaque)]
        )
        if results:
            form.write_results(results, self.finish(), self.lost)

    def _lose(self, parts: Sequence[Part]) -> None:
        self.lost += [part.what if isinstance(part, Opaque) else "a file" for part in parts]

    def _write(self, turn: Turn, source: Kept) -> None:
        self.converted = True
        messages = self.finish()
        if turn.name and self._form.name not in (CHAT.name, "langchain"):
            self.lost.append("a speaker's name")
        for message in self._form.write(turn, self.lost):
            if self._form.name == "vercel-ui":
                message = {"id": source.event.id + (f"#{source.place}" if source.place else ""), **message}
            # Gemini wants the two roles to take turns.
            if (
                self._form.name == "gemini"
                and messages
                and messages[-1].get("role") == message["role"] == "model"
            ):
                messages[-1] = self._form.join([messages[-1], message])
            else:
                messages.append(message)

    def _free_id(self, id: str) -> str:
        """Anthropic refuses a request in which two calls have the same id."""
        safe = _UNSAFE.sub("_", id)[:_LONGEST_ID] or "call"
        spellings = (f"{safe[: _LONGEST_ID - 8]}_{n}" if n > 1 else safe for n in count(1))
        free = next(spelling for spelling in spellings if spelling not in self._ids)
        self._ids.add(free)
        return free

    def finish(self) -> list[Json]:
        """The messages so far."""
        for _, same in groupby(self._native, _message_of):
            shares = [kept.share for kept in sorted(same, key=lambda kept: kept.place)]
            self._messages.append(self._form.join(shares) if shares[1:] else shares[0])
        self._native.clear()
        return self._messages


def _message_of(kept: Kept) -> object:
    """Returns a key that the turns of one message share.

    They are stored one after another, but a UI message may gain more later.
    """
    if kept.form.name == "vercel-ui" and "id" in kept.share:
        return str(kept.share["id"])
    first = kept.event.seq - kept.place if ORIGINAL in kept.event.data else kept.event.seq
    return kept.form, kept.share.get("role"), isinstance(kept.share.get(kept.form.parts_key), list), first
