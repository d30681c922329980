"""What is known of a memory's owner, entry by entry, and the ways to correct or forget an entry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from onceward.context.knowledge import knowledge_of, members
from onceward.core.errors import Conflict, InvalidInput, NotFound
from onceward.core.events import Event
from onceward.core.filters import EVERYTHING
from onceward.core.messages import without_original
from onceward.core.results import Note
from onceward.core.times import from_micros
from onceward.core.values import canonical_json, load_json
from onceward.ledger import forgetting
from onceward.ledger.appender import tombstones
from onceward.server.confirmed_forget import code_for, rehearsal, remove
from onceward.server.endpoint import Call, Effect, Endpoints
from onceward.server.endpoints.arguments import Reason, Whole
from onceward.server.endpoints.authority import guarded_projections
from onceward.server.endpoints.events import append
from onceward.views.occurrences import Occurrence, occurrences
from onceward.views.state import Fact, Member
from onceward.views.state.extracted import HAS_EXTRACTED

endpoint = Endpoints("inspector")


@dataclass(frozen=True, slots=True)
class Entry:
    """A fact's value, a member of a set, or (with no `fact`) an occurrence.

    `event` is the id of the event that holds it, and `sources` those of the messages behind it. An occurrence
    happened from `since` to before `until`; if it is not `dated`, that is only the day on which it was told.
    """

    key: str
    event: str
    subject: str
    value: Any
    quote: str | None
    since: datetime
    sources: tuple[str, ...]
    by: str | None = None
    fact: Fact | None = None
    until: datetime | None = None
    dated: bool = True


@dataclass(frozen=True, slots=True)
class Person:
    """What is known of a memory's owner.

    `others` are all other facts, if a model extracts any here. The latest occurrence comes first.
    """

    name: str
    profile: list[Entry]
    others: list[Entry]
    occurrences: list[Entry]
    notes: tuple[Note, ...] = ()

    @property
    def entries(self) -> list[Entry]:
        return [*self.profile, *self.others, *self.occurrences]


@dataclass(frozen=True, slots=True)
class Loss:
    """What forgetting an entry would remove. `code` names just that, and `reached` counts other records."""

    code: str
    events: list[Event]
    entries: list[Entry]
    reached: dict[str, int]


@dataclass(frozen=True, slots=True)
class Changed:
    """The event that shows what was done to an entry."""

    id: str


@endpoint("GET /person", "read")
def get_person(call: Call) -> Person:
    """Read all that is known of the memory's owner, with no budget."""
    person = person_of(call)
    notes = (note for note in call.memory.profile().notes if note.cause != "cut")
    return replace(person, notes=(*notes, *person.notes))


def person_of(call: Call) -> Person:
    with call.ledger.snapshot() as snapshot:
        known, happened = knowledge_of(snapshot), occurrences(snapshot, EVERYTHING)
        has_extracted = snapshot.setting(HAS_EXTRACTED)
    pins = {field: place for place, field in enumerate(known.owner.pinned)}
    own = sorted((each.fact for each in known.own), key=lambda f: (pins.get(f.field, len(pins)), f.field))
    others = [each.fact for each in known.others or () if has_extracted]
    others.sort(key=lambda fact: (fact.subject, fact.field))
    is_cut = known.others is None or known.own_total > len(own)
    return Person(
        known.owner.names[-1],
        [entry for fact in own for entry in _entries_of(fact)],
        [entry for fact in others for entry in _entries_of(fact)],
        list(map(_occurrence, reversed(happened))),
        (
            (Note("cut", "there are too many facts to list here; the State page has them all"),)
            if is_cut
            else ()
        ),
    )


def _entries_of(fact: Fact) -> Iterator[Entry]:
    parts: Sequence[Fact | Member] = [fact] if fact.members is None else fact.members
    for number, part in enumerate(parts):
        # Members that one commit made share its id.
        twins = sum(earlier.id == part.id for earlier in parts[:number])
        about = (fact.subject, part.value, part.reason, part.valid_from, part.evidence, part.by, fact)
        yield Entry(f"f{twins}:{part.id}", part.id, *about)


def _occurrence(occurrence: Occurrence) -> Entry:
    told = occurrence.mention
    about = (told.subject, told.what, told.quote, from_micros(told.at), occurrence.sources)
    key = f"o{told.number}:{told.source}"
    return Entry(key, told.source, *about, until=from_micros(told.until), dated=bool(told.dated))


def entry_named(person: Person, key: str) -> Entry:
    if entry := next((each for each in person.entries if each.key == key), None):
        return entry
    raise NotFound("this entry is no longer there: it was changed or forgotten")


@endpoint("GET /entries/{entry}/loss", "admin", Effect.STEPS)
def get_loss(call: Call, entry: str) -> Loss:
    """See what forgetting an entry would remove: the messages behind it, and all that was drawn from them."""
    person = person_of(call)
    chosen = entry_named(person, entry)
    with call.ledger.read() as tx:
        named = tx.entries_by_id([chosen.event, *chosen.sources]).values()
        going = tx.entries_at(
            forgetting.with_related(tx, guarded_projections(call), [each.seq for each in named])
        )
        code, ids = code_for(tx, going), {each.id for each in going}
    with rehearsal(call, code) as removal:
        lost = [each for each in person.entries if _is_lost(call, each, ids)]
        return Loss(code, [each.event() for each in going], lost, dict(removal.reached))


def _is_lost(call: Call, entry: Entry, going: set[str]) -> bool:
    if entry.fact is None:
        return going.issuperset(entry.sources)
    left = call.memory.state.get(entry.subject, entry.fact.field)
    values = [] if left is None else [left.value] if entry.fact.members is None else members(left)
    return canonical_json(entry.value) not in map(canonical_json, values)


@endpoint("POST /entries/{entry}/forget", "admin", Effect.STEPS)
def forget_entry(call: Call, entry: str, code: str) -> Changed:
    """Forget what `get_loss` showed, or nothing. To ask again for what is forgotten is no error."""
    anchor = entry.partition(":")[2]
    try:
        remove(call, code, scrub=True)
    except Conflict:
        with call.ledger.read() as tx:
            if not any(stone.reason == "forgotten" for stone in tombstones(tx, [anchor]).values()):
                raise
    return Changed(anchor)


def _fact_behind(call: Call, entry: str) -> tuple[Fact, Any]:
    """The fact in force that has this entry, and the entry's value."""
    event = call.memory.get(entry.partition(":")[2])
    fact = event and event.fact and call.memory.state.get(event.subject or "", event.fact["field"])
    if not fact or not (found := [each for each in _entries_of(fact) if each.key == entry]):
        raise Conflict("this entry is no longer in force")
    return fact, found[0].value


@endpoint("POST /entries/{entry}/correct", "commit", Effect.WRITE)
def correct_entry(call: Call, entry: str, reason: Reason, expect: Whole, value: str = "") -> Changed:
    """Commit another value in an entry's place. It is text if the old one was, and JSON otherwise."""
    state, signed = call.memory.state, dict[str, Any](by=call.by, reason=reason)
    with call.ledger.write():
        fact, old = _fact_behind(call, entry)
        new = value if isinstance(old, str) else _from_json(value)
        if not value or canonical_json(new) == canonical_json(old):
            raise InvalidInput("a correction needs another value")
        if fact.members is None:
            made = state.commit(
                fact.subject, fact.field, new, expect=expect, valid_until=fact.valid_until, **signed
            )
            return Changed(made.id)
        state.remove(fact.subject, fact.field, old, expect=expect, **signed)
        return Changed(state.add(fact.subject, fact.field, new, **signed).id)


def _from_json(text: str) -> Any:
    try:
        return load_json(text)
    except ValueError:
        raise InvalidInput('this value is no text, so write it as JSON: 7, true, "text" or [1, 2]') from None


@endpoint("POST /entries/{entry}/end", "commit", Effect.WRITE)
def end_entry(call: Call, entry: str, reason: Reason, expect: Whole) -> Changed:
    """Retract an entry's fact, or remove it from its set."""
    state = call.memory.state
    with call.ledger.write():
        fact, old = _fact_behind(call, entry)
        named = (fact.subject, fact.field)
        if fact.members is None:
            return Changed(state.retract(*named, expect=expect, by=call.by, reason=reason).id)
        return Changed(state.remove(*named, old, expect=expect, by=call.by, reason=reason).id)


@endpoint("POST /entries/{entry}/reword", "append", Effect.WRITE)
def reword_message(call: Call, entry: str, value: str = "") -> Changed:
    """Replace the message behind an occurrence, which is only a reading of it."""
    call.access.require("read", to="correct a message")
    old = call.memory.get(entry.partition(":")[2])
    if old is None:
        raise NotFound("its message is no longer there")
    if value in ("", old.text):
        raise InvalidInput("a correction needs other words")
    kept = {
        key: each for key, each in old.native().items() if key not in ("id", "seq", "recorded_at", "fact")
    }
    kept |= {"text": value, "data": without_original(old.data), "replaces": old.id}
    return Changed(append(call, **kept).id)
