"""Cuts the messages that are to be read into batches for the model."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from onceward.core.events import DEFAULT_KIND, Entry, Event
from onceward.extraction.progress import Place
from onceward.ledger.ledger import Ledger
from onceward.ledger.records import MODEL_WRITTEN, Records
from onceward.ledger.transaction import Transaction
from onceward.models.tokens import TokenCounter
from onceward.views.state.owner import named_owner

_TURN_BEFORE_CHARACTERS = 400
_EVENTS_TO_LOOK_BACK = 200


class Part(NamedTuple):
    """A message, or a stretch of one that is too long to send whole.

    `speaker` is the subject that its "I" means. It is `relayed` if a model stored it with a tool.
    """

    event: Event
    start: int
    end: int
    speaker: str
    said_at: datetime
    turn_before: str = ""
    relayed: bool = False

    @classmethod
    def plain(cls, text: str) -> "Part":
        """A message that is in no memory."""
        at = datetime(2000, 1, 1, tzinfo=UTC)
        return cls(Event("", 0, at, at, text=text), 0, len(text), "user", at)

    @property
    def text(self) -> str:
        return self.event.text[self.start : self.end]

    @property
    def next_place(self) -> Place:
        is_whole = self.end == len(self.event.text)
        return Place(self.event.seq + 1) if is_whole else Place(self.event.seq, self.end)

    def line(self, number: int) -> str:
        shown = {"message": number, "date": str(self.said_at.date()), "speaker": self.speaker}
        context = {"about": self.event.subject, "replying_to": self.turn_before}
        shown |= {key: value for key, value in context.items() if value}
        return json.dumps({**shown, "text": self.text}, ensure_ascii=False)


class Batches:
    """The messages at these positions, in order. The first is read from the character that `place` gives."""

    def __init__(self, ledger: Ledger, count_tokens: TokenCounter, seqs: Sequence[int], place: Place) -> None:
        self.read = 0
        self._ledger = ledger
        self._count_tokens = count_tokens
        self._seqs = seqs
        self._place = place

    def tokens_in(self, parts: Sequence[Part]) -> int:
        return sum(self._count_tokens(part.line(999)) + 1 for part in parts)

    def next(self, tokens: int, most: int) -> list[Part]:
        """As many of the messages that are left as fit, or the start of one. Empty if none is left."""
        parts: list[Part] = []
        with self._ledger.read() as tx:
            for at in range(self.read, len(self._seqs)):
                if (part := self._part(tx, self._seqs[at])) is None:
                    self.read += not parts
                    continue
                if (cost := self.tokens_in([part])) > tokens or len(parts) == most:
                    return parts or [self._opening(part, tokens)]
                parts.append(part)
                tokens -= cost
        return parts

    def done_up_to(self, place: Place) -> None:
        self._place = place
        while self.read < len(self._seqs) and self._seqs[self.read] < place.seq:
            self.read += 1

    def _part(self, tx: Transaction, seq: int) -> Part | None:
        """Reads one message as a part, or returns None if it has gone meanwhile."""
        entry = next(iter(tx.entries_at([seq])), None)
        if entry is None or entry.replaced_by is not None or not entry.text.strip():
            return None
        event, owner = entry.event(), named_owner(tx)
        speaker = owner.subject if not event.actor or owner.is_called(event.actor) else event.actor
        start = self._place.character if seq == self._place.seq else 0
        before = entry.text[:start] or _turn_before(tx, entry)
        relayed = Records(tx, MODEL_WRITTEN).has(str(seq))
        said_at = event.at.astimezone(tx.zone)
        return Part(
            event, start, len(event.text), speaker, said_at, before[-_TURN_BEFORE_CHARACTERS:], relayed
        )

    def _opening(self, part: Part, tokens: int) -> Part:
        """As much of a long message as fits, ending at a sentence if one is near."""
        if 2 * self._count_tokens(part.turn_before) > tokens:
            part = part._replace(turn_before=part.turn_before[-tokens // 2 :])
        part = part._replace(end=min(part.end, part.start + 8 * tokens))
        while self.tokens_in([part]) > tokens and len(part.text) > 40:
            part = part._replace(end=part.start + len(part.text) * 4 // 5)
        half = len(part.text) // 2
        for ending in (r".*(?:[.!?]\s|[。\n])\s*", r".*\s"):
            if part.end < len(part.event.text) and (found := re.match(ending, part.text[half:], re.DOTALL)):
                return part._replace(end=part.start + half + found.end())
        return part


def _turn_before(tx: Transaction, entry: Entry) -> str:
    """What someone else last said in the same thread, if this message is the next after it."""
    thread = "thread IS NULL" if entry.thread is None else "thread = ?"
    row = tx.row(
        "SELECT role, actor, text FROM ow_events WHERE memory = ? AND seq < ? AND seq >= ? AND kind = ? "
        f"AND text <> '' AND replaced_by IS NULL AND {thread} "
        "AND (role IS NULL OR role NOT IN ('tool', 'system', 'developer')) ORDER BY seq DESC LIMIT 1",
        tx.memory,
        entry.seq,
        entry.seq - _EVENTS_TO_LOOK_BACK,
        DEFAULT_KIND,
        *filter(None, [entry.thread]),
    )
    return str(row[2]) if row and tuple(row[:2]) != (entry.role, entry.actor) else ""
