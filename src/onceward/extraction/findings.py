"""Checks what the model found against the message that it cites."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple

from onceward.core.causes import Cause
from onceward.core.errors import InvalidInput
from onceward.core.mentioned_dates import MentionedDate, told_dates
from onceward.core.times import to_micros
from onceward.core.values import check_name, quoted
from onceward.extraction.messages import Part
from onceward.views.occurrences import Mention
from onceward.views.recall.english import BASE_FORMS
from onceward.views.state.owner import Owner

_LOOKALIKES = {mark: f"[{marks}]" for marks in ("'‘’", '"“”') for mark in marks}
_SPEAKER = frozenset(("i", "me", "my", "myself", "we", "user", "the user", "speaker"))
_SENTENCE_END = re.compile(r"[.!?;]+(?:\s|$)|\n")
_SUPPOSED = re.compile(
    r"\b(?:if (?:only )?(?:i|we) (?:were|had|was|ever|\w+ed)|what if"
    r"|(?:suppos(?:e|ing)|imagine|pretend)(?: that)? (?:i|we)"
    r"|hypothetically|(?:i|we) (?:\w+ )?wish (?:that )?(?:i|we|my)|in (?:the )?first person)\b",
    re.IGNORECASE,
)
_ASKING = re.compile(r"\s*(?:is|are|was|were|do|does|did|can|could|what|which|how|why|where)\b.*\?\s*", re.I)
_OF_ONESELF = re.compile(r"\b(?:i|my|we|our|since|now that)\b", re.IGNORECASE)
# A title or a name in quotation marks is shorter than this.
_QUOTED_SPEECH = re.compile(r'["“](?:[^\s"“”]+ ){5,}[^"“”]*["”]')
_PAST_TENSE = re.compile(
    rf"\b(?:\w+ed|read|had|was|were|did|put|quit|cut|hit|hurt|left|set|let|beat|{'|'.join(BASE_FORMS)})\b"
)
_LONGEST_QUOTE_CHARACTERS = 1_000


class Discard(Exception):
    """Raised by a check that a finding fails."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(cause, message)


class Said(NamedTuple):
    """The words that a finding rests on, from `start` in the part's text, and whom they are about."""

    part: Part
    quote: str
    start: int
    subject: str
    owner: Owner

    @property
    def sentence(self) -> tuple[int, int]:
        """The span of the sentences that the quote is in."""
        text, end = self.part.text, self.start + len(self.quote)
        first = max((stop.end() for stop in _SENTENCE_END.finditer(text, 0, self.start)), default=0)
        stop = _SENTENCE_END.search(text, end - 1)
        return first, stop.end() if stop else len(text)


def said_in(parts: Sequence[Part], finding: Mapping[str, Any], owner: Owner) -> Said:
    """The quote as it stands in its message. Only spacing, case and quotation marks may differ."""
    if not 1 <= finding["message"] <= len(parts):
        raise Discard("unknown-message", f"no message had the number {finding['message']}")
    part, quote = parts[int(finding["message"]) - 1], finding["quote"][:_LONGEST_QUOTE_CHARACTERS]
    words = (
        "".join(_LOOKALIKES.get(c) or re.escape(c) for c in word) for word in quote.rstrip(".,!").split()
    )
    found = re.search(r"\s+".join(words), part.text, re.IGNORECASE)
    if not found or len(re.findall(r"\w", found[0])) < 2:
        raise Discard("quote-not-found", f"{quoted(part.event.id)} does not say {quoted(quote[:200])}")
    subject = finding["subject"].strip()
    if subject.casefold() in _SPEAKER:
        subject = part.speaker
    # A speaker who is the owner only for being alone keeps their own name, since another may yet speak.
    is_owner = owner.is_called(subject) and subject != part.speaker
    return Said(part, found[0], found.start(), owner.subject if is_owner else subject, owner)


def check_asserted(said: Said) -> None:
    """Refuses words that the speaker only asks, supposes, wishes for or repeats. It knows only English."""
    text, (first, last) = said.part.text, said.sentence
    end = said.start + len(said.quote)
    is_repeated = any(m.start() < said.start and end <= m.end() for m in _QUOTED_SPEECH.finditer(text))
    is_asked = _ASKING.fullmatch(text, first, last) and not _OF_ONESELF.search(text, first, last)
    if is_repeated or is_asked or _SUPPOSED.search(text, first, end):
        raise Discard(
            "not-asserted", f"{quoted(said.quote[:200])} is a question, a what-if or someone else's words"
        )


def mention_of(said: Said, finding: Mapping[str, Any]) -> Mention:
    """An occurrence, dated by its own sentence. The model's sums with dates are not trusted."""
    part, told = said.part, _time_told(said, finding.get("when") or "")
    today = part.said_at.date()
    check_asserted(said)
    if part.relayed:
        raise Discard("not-asserted", "a model stored that message, so it may not be the person's words")
    if not told and not _PAST_TENSE.search(finding["what"].lower()):
        raise Discard("not-past", f"nothing says that {quoted(finding['what'][:200])} has happened")
    first, last = (told.first, min(told.last, today)) if told else (today, today)
    if first > today:
        raise Discard("not-yet", f"{quoted(said.quote[:200])} is dated after its message")
    try:
        subject, what = (
            check_name(said.subject, "a subject"),
            check_name(finding["what"].strip(), "what happened"),
        )
    except InvalidInput as error:
        raise Discard("refused", str(error)) from None

    def start_of(day: date) -> int:
        return to_micros(datetime.combine(day, time(), part.said_at.tzinfo))

    period = start_of(first), start_of(last + timedelta(1))
    return Mention(part.event.seq, 0, part.event.id, subject, what, *period, int(bool(told)), said.quote)


def _time_told(said: Said, when: str) -> MentionedDate | None:
    """The time that the model points to, or else the nearest one in the quote's sentence."""
    text, (first, last) = said.part.text, said.sentence
    times = told_dates(text, said.part.said_at, absolute=True, past=True)
    words = when.casefold().strip()
    spelt = ((told, text[told.start : told.end].casefold()) for told in times)
    named = [told for told, own in spelt if words and (words in own or own in words)]
    near = named or [told for told in times if first <= told.start < last]
    if not times and re.fullmatch(r"\d{4}-\d\d-\d\d", when):  # from words that only the model can read
        return next(iter(told_dates(when, said.part.said_at, absolute=True)), None)
    end = said.start + len(said.quote)
    return min(near, key=lambda told: max(0, told.start - end, said.start - told.end), default=None)
