"""Packs what was gathered for a question into labelled sections, within a budget of tokens."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import NamedTuple

from onceward.context.answer import Section
from onceward.context.lines import CUT, Span, day_of, event_line
from onceward.core.events import Event
from onceward.core.messages import CONTEXT_END, CONTEXT_HEADING, CONTEXT_START, one_line
from onceward.core.results import Note
from onceward.core.values import quoted
from onceward.models.tokens import TokenCounter
from onceward.views.state import Fact
from onceward.views.state.results import events_of
from onceward.views.window import Window

# The most of what room is left that a section may take while others wait behind it.
SHARES = {"answer": 0.7, "operations": 0.7, "profile": 0.4, "state": 0.5, "occurrences": 0.4, "schema": 0.6}
SHARES |= {"recent": 0.4, "evidence": 0.2}
_ORDER = ("answer", "operations", "profile", "state", "occurrences", "schema", "evidence", "recent")
_SHORTEST_EXCERPT_CHARACTERS = 24
_SHORT_ANSWER_TOKENS = 80
MOST_ALIKE = 3
_SMALLEST_LINE_TOKENS = 8


class Line(NamedTuple):
    """One line of a section. `source` is the id of the event whose text the line holds."""

    text: str
    source: str | None = None
    fact: Fact | None = None
    drawn_from: tuple[str, ...] = ()  # other events that a value in it comes from


class Mark(NamedTuple):
    """What has become of the facts that an event states, and the events that those values come from."""

    text: str = ""
    drawn_from: tuple[str, ...] = ()


class Listed(NamedTuple):
    """A section's title and lines, the most needed first, out of `total` that there are.

    The first few may be `pressing`: they take whatever room they need.
    """

    title: str
    lines: Sequence[Line]
    total: int = 0
    pressing: int = 0


class Evidence(NamedTuple):
    """An event, and the passages of it that matter, the best first. With none, all of it does.

    One of another memory has that memory's name in `shared_by`, and in its id.
    """

    event: Event
    spans: Sequence[Span] = ()
    shared_by: str | None = None


@dataclass(frozen=True, slots=True)
class Material:
    listed: dict[str, Listed]
    evidence: Sequence[Evidence] = ()
    # What the evidence is a sample of, such as "419 events".
    sampled_from: str = ""
    window: Callable[[int], Window] | None = None
    # The ids of events that the prompt has already.
    shown: Collection[str] = ()
    zone: tzinfo = UTC
    # By id, what has become of the facts that these events state.
    outdated: Callable[[Sequence[Event]], Mapping[str, Mark]] | None = None

    def marks_for(self, events: Sequence[Event]) -> Mapping[str, Mark]:
        return self.outdated(events) if self.outdated and events else {}


class Packed(NamedTuple):
    text: str
    tokens: int
    sections: tuple[Section, ...]
    notes: tuple[Note, ...]


def pack(material: Material, budget: int, count_tokens: TokenCounter) -> Packed:
    # Lines are counted one by one, and a tokenizer need not add up, so the whole is counted too.
    room = budget - count_tokens(f"{CONTEXT_START}\n{CONTEXT_END}")
    marks = material.marks_for([item.event for item in material.evidence if not item.shared_by])
    while True:
        packer = _Packer(material, marks, room, count_tokens)
        sections = packer.sections()
        if packer.room > _SMALLEST_LINE_TOKENS and any(s.name == "profile" and s.left_out for s in sections):
            # The profile takes the room that the rest turned out not to need.
            packer = _Packer(material, marks, room, count_tokens, for_profile=packer.room)
            sections = packer.sections()
        body = "\n".join(section.text for section in sections if section.text)
        text = f"{CONTEXT_START}\n{body}\n{CONTEXT_END}" if body else ""
        tokens = count_tokens(text) if text else 0
        if tokens <= budget:
            return Packed(text, tokens, sections, tuple(packer.notes))
        room -= tokens - budget


class _Packer:
    def __init__(
        self,
        material: Material,
        marks: Mapping[str, Mark],
        room: int,
        count_tokens: TokenCounter,
        for_profile: int = 0,
    ) -> None:
        self.notes: list[Note] = []
        self._material = material
        self.room = room
        self._marks = marks
        self._for_profile = for_profile
        self._count_tokens = count_tokens
        self._shown = set(material.shown)
        self._shared_by = {item.event.id: item.shared_by for item in material.evidence if item.shared_by}
        self._has_repeats = False

    def sections(self) -> tuple[Section, ...]:
        material = self._material
        waiting = [name for name, listed in material.listed.items() if listed.lines]
        waiting += (["recent"] if material.window else []) + (["evidence"] if material.evidence else [])
        sections = []
        for position, name in enumerate(waiting, 1):
            share = self.room if position == len(waiting) else int(self.room * SHARES[name])
            share = min(self.room, share + self._for_profile) if name == "profile" else share
            if name in material.listed:
                spared = self._for_operations() if name == "answer" else 0
                section = self._listed(name, material.listed[name], min(share, self.room - spared), spared)
            elif name == "recent" and material.window:
                section = self._recent(material.window, share)
            else:
                section = self._evidence()
            self.room -= self._cost(section.text) if section.text else 0
            if name != "occurrences":  # which show only a quote
                self._shown.update(section.sources)
            if section.left_out:
                of = f"{section.left_out:,} of {section.shown + section.left_out:,}"
                repeats = ", or repeat a text" if name == "evidence" and self._has_repeats else ""
                self.notes.append(Note("cut", f"{name}: {of} items did not fit in the budget{repeats}"))
            if section.text or section.left_out:
                sections.append(section)
        return tuple(sorted(sections, key=lambda section: _ORDER.index(section.name)))

    def _for_operations(self) -> int:
        """The room that an answer's details must leave: to lose sight of an operation is to repeat it."""
        listed = self._material.listed.get("operations")
        if not listed or not listed.lines:
            return 0
        needed = self._heading_cost(listed)
        for line in listed.lines[: listed.pressing or 1]:
            if (needed := needed + self._cost(line.text)) > self.room:
                break
        return needed

    def _heading_cost(self, listed: Listed) -> int:
        return self._cost(
            f"{CONTEXT_HEADING}{listed.title} ({max(listed.total, len(listed.lines))} more left out)"
        )

    def _cost(self, line: str) -> int:
        return self._count_tokens(line + "\n")

    def _section(self, name: str, title: str, lines: Sequence[Line], shown: int, left_out: int) -> Section:
        text = "\n".join([CONTEXT_HEADING + title, *(line.text for line in lines)]) if lines else ""
        sources = tuple(line.source for line in lines if line.source)
        facts = tuple(line.fact for line in lines if line.fact)
        drawn_from = [each for line in lines for each in line.drawn_from]
        drawn_from += (each for fact in facts for each in events_of(fact))
        tokens = self._count_tokens(text) if text else 0
        return Section(name, text, tokens, shown, left_out, sources, facts, tuple(dict.fromkeys(drawn_from)))

    def _listed(self, name: str, listed: Listed, share: int, spared: int) -> Section:
        """A value or an operation matters most, so the first may take more than the section's share."""
        total = max(listed.total, len(listed.lines))
        used, kept = self._heading_cost(listed), list[Line]()
        # A long value, such as a count for each of many groups, is cut before it takes the operations' room.
        for_first = min(self.room, max(self.room - spared, self.room // 2, _SHORT_ANSWER_TOKENS))
        for place, line in enumerate(listed.lines):
            room = (
                max(share, for_first if not kept and name in ("answer", "operations", "schema") else 0) - used
            )
            room = self.room - used if place < listed.pressing else room
            if self._cost(line.text) > room:
                if (kept and not line.source) or not (short := self._shortened(line.text, room)):
                    continue
                line = Line(short, drawn_from=line.drawn_from + (events_of(line.fact) if line.fact else ()))
            kept.append(line)
            used += self._cost(line.text)
        left_out = total - len(kept)
        title = f"{listed.title} ({left_out} more left out)" if left_out else listed.title
        return self._section(name, title, kept, len(kept), left_out)

    def _shortened(self, line: str, room: int) -> str | None:
        """As much of the line's start as fits, marked as cut."""
        low, high = 0, min(len(line), 16 * max(room, 0))
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (
                (middle, high) if self._cost(f"{line[:middle]}{CUT} [cut]") <= room else (low, middle - 1)
            )
        if low < _SHORTEST_EXCERPT_CHARACTERS:
            return None
        self.notes.append(Note("cut", f"only the start of this fits in the budget: {line[:40]}{CUT}"))
        return f"{line[:low]}{CUT} [cut]"

    def _by_day(self, lines: Sequence[tuple[Event, Line]]) -> list[Line]:
        days: dict[str, list[Line]] = {}
        ordered = sorted(
            lines, key=lambda pair: (self._shared_by.get(pair[0].id, ""), pair[0].at, pair[0].seq)
        )
        for event, line in ordered:
            days.setdefault(self._heading_of(event), []).append(line)
        return [line for day, of_day in days.items() for line in (Line(day), *of_day)]

    def _heading_of(self, event: Event) -> str:
        day, memory = day_of(event, self._material.zone), self._shared_by.get(event.id)
        return one_line(f"{day}, in the shared memory {quoted(memory)}") if memory else day

    def _recent(self, window_of: Callable[[int], Window], share: int) -> Section:
        """Packs the recent turns.

        If they are too long it reads a smaller window, which keeps calls with their results.
        """
        allowance = max(share, 0)
        while True:
            window = window_of(allowance)
            events = [event for event in window.events if event.id not in self._shown]
            marks, zone = self._material.marks_for(events), self._material.zone
            lines = self._by_day([(e, _event_line(e, zone, (), marks)) for e in events])
            title = f"Recent turns ({window.cut} earlier left out)" if window.cut else "Recent turns"
            section = self._section("recent", title, lines, len(events), window.cut)
            if not lines or section.tokens < share:
                return section
            allowance = min(window.tokens - 1, window.tokens * share // section.tokens)

    def _evidence(self) -> Section:
        items = [item for item in self._material.evidence if item.event.id not in self._shown]
        room = self.room - self._cost(CONTEXT_HEADING + self._evidence_title(len(items), cut=True))
        shelf = _Shelf(room, self._cost, self._heading_of, self._material.zone, self._marks)
        alike: Counter[str] = Counter()
        for rank, (event, spans, _) in enumerate(items):
            alike[event.text] += bool(event.text)
            if alike[event.text] > MOST_ALIKE or shelf.put(event, spans[:1]) or rank:
                continue
            # A part of the best hit is better than none of it.
            day = self._cost(self._heading_of(event))
            line = _event_line(event, self._material.zone, spans[:1], self._marks)
            if short := self._shortened(line.text, shelf.room - day):
                shelf.place(event, Line(short, drawn_from=line.drawn_from))
        self._has_repeats = max(alike.values(), default=0) > MOST_ALIKE
        for event, spans, _ in items:
            if spans and event.id in shelf.lines and event.id not in shelf.whole:
                shelf.put(event, ()) or shelf.put(event, spans) or shelf.put(event, spans[:2])
        if shelf.in_part:
            self.notes.append(
                Note("cut", f"evidence: {len(shelf.in_part)} long events are shown by their passages")
            )
        title = self._evidence_title(len(shelf.lines), cut=bool(shelf.in_part))
        lines = self._by_day(list(shelf.lines.values()))
        return self._section("evidence", title, lines, len(shelf.lines), len(items) - len(shelf.lines))

    def _evidence_title(self, shown: int, *, cut: bool) -> str:
        return f"Evidence ({shown} of {self._material.sampled_from}{f'; {CUT} marks a cut' if cut else ''})"


def _event_line(event: Event, zone: tzinfo, spans: Sequence[Span], marks: Mapping[str, Mark]) -> Line:
    mark = marks.get(event.id, Mark())
    return Line(
        event_line(event, zone, spans, outdated=mark.text or None), event.id, drawn_from=mark.drawn_from
    )


class _Shelf:
    """The lines of evidence chosen so far, and the room that is left for more."""

    def __init__(
        self,
        room: int,
        cost: Callable[[str], int],
        heading_of: Callable[[Event], str],
        zone: tzinfo,
        marks: Mapping[str, Mark],
    ) -> None:
        self.room = room
        self.lines: dict[str, tuple[Event, Line]] = {}
        self.in_part: set[str] = set()
        self.whole: set[str] = set()
        self._cost = cost
        self._heading_of = heading_of
        self._zone = zone
        self._marks = marks
        self._costs: dict[str, int] = {}
        self._days: set[str] = set()

    def put(self, event: Event, spans: Sequence[Span]) -> bool:
        """Shows these spans of the event, in place of any that were shown, if there is room."""
        length = sum(end - start for start, end in spans) if spans else len(event.text)
        available = self.room + self._costs.get(event.id, 0)
        # No tokenizer averages 16 characters a token, so the hopeless are not even counted.
        if self.room < _SMALLEST_LINE_TOKENS or length > 16 * available:
            return False
        if not self.place(event, _event_line(event, self._zone, spans, self._marks)):
            return False
        self.in_part.discard(event.id)
        (self.in_part if length < len(event.text.strip()) else self.whole).add(event.id)
        return True

    def place(self, event: Event, line: Line) -> bool:
        day, cost = self._heading_of(event), self._cost(line.text)
        extra = cost - self._costs.get(event.id, 0) + (0 if day in self._days else self._cost(day))
        if extra > self.room:
            return False
        self.room -= extra
        self._days.add(day)
        self._costs[event.id] = cost
        self.lines[event.id] = event, line
        return True
