"""A memory's own names and values, each looked up and none listed."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from onceward.context import lexicon
from onceward.context.lexicon import is_named, last_word
from onceward.context.words import FUNCTION_WORDS, looks_like_a_code, singulars, words_in_name
from onceward.core.events import DEFAULT_KIND, FACT_KIND
from onceward.core.filters import DATA_PREFIX, Condition, Contains, Filter, Scalar
from onceward.ledger.columns import Column
from onceward.ledger.snapshot import Snapshot
from onceward.views.state import State
from onceward.views.state.reading import last_values

# Other words for a column. One is used only where no field has that name itself.
_SYNONYMS = {
    **dict.fromkeys(("user", "author", "sender", "speaker"), "actor"),
    "type": "kind",
    "tag": "tags",
    "severity": "level",
    "level": "severity",
    "loglevel": "level",
    "statuscode": "status",
    "status": "statuscode",
    "ipaddress": "ip",
    "conversation": "thread",
    "temp": "temperature",
    "temperature": "temp",
    **dict.fromkeys(("endpoint", "url", "route"), "path"),
}
# What a chat message keeps in its data is no part of what people ask about.
_UNSPOKEN = (
    "data.tool_calls.id",
    "data.tool_calls.type",
    "data.tool_calls.function.arguments",
    "data.content.",
)
_MOST_JOINED_WORDS = 4
_FIRST_SUBJECTS = 200
_HISTORIES_TO_READ = 25
# Of a subject that the question does not name. Any unknown word leads there, so it must stay cheap.
_VERSIONS_TO_READ = 20
_ALL_VERSIONS = 2**62


@lru_cache(maxsize=4_096)
def squeezed(name: str) -> str:
    """One spelling for "event id", `EventId` and `event_id`."""
    return "".join(words_in_name(name))


@lru_cache(maxsize=64)
def _names_of(columns: tuple[str, ...]) -> dict[str, list[str]]:
    """What each column may be called. A column's own name hides another's short name or synonym."""
    own: dict[str, list[str]] = {}
    short: dict[str, list[str]] = {}
    for column in columns:
        path = column.removeprefix(DATA_PREFIX)
        words = words_in_name(path.rpartition(".")[2])
        bare = words[:-1] if words[1:] and words[-1] in lexicon.UNITS else words
        names = {squeezed(path), "".join(words), "".join(bare)}
        for name in ("tool", "toolname") if column == lexicon.TOOL_CALLED else names:
            own.setdefault(name, []).append(column)
        if bare[1:] and bare[-1] in (*lexicon.KEYS, "name") and bare[-2] not in lexicon.ANY_ROW:
            short.setdefault("".join(bare[:-1]), []).append(column)
        elif bare[1:] and bare[-1] in lexicon.SHORT_NAMES:
            short.setdefault(bare[-1], []).append(column)
        if bare != words and words[-1] in lexicon.SECONDS_IN:
            short.setdefault("".join(bare) + "time", []).append(column)
    known = short | own
    return {word: known[name] for word, name in _SYNONYMS.items() if name in known} | known


def _named_with(word: str, subjects: list[Scalar]) -> list[str]:
    return [name for name in map(str, subjects) if word in name.casefold() and word in words_in_name(name)]


def _after(word: str, name: str) -> tuple[str, ...]:
    words = words_in_name(name)
    return words[words.index(word) + 1 :]


def _is_a_word(text: str) -> bool:
    return len(text) > 2 and text.isalpha()


def _may_be_meant(other: str, column: str) -> bool:
    """Of `status` and `upstream_status` the first goes without saying. Of two cities, neither does."""
    if last_word(other) != last_word(column):
        return last_word(other) in lexicon.ADDRESSES
    directed = is_named(column, lexicon.SENDERS | lexicon.RECEIVERS)
    return len(words_in_name(column)) > 2 and not directed


def _is_http_status(value: Scalar) -> bool:
    return type(value) is int and 100 <= value < 600


class Vocabulary:
    def __init__(self, snapshot: Snapshot, state: State) -> None:
        self.snapshot = snapshot
        self.state = state
        self._values: dict[str, list[tuple[str, Scalar]]] = {}
        self._families: dict[str, tuple[str, list[str]]] = {}
        self._past_values: dict[str, list[Any]] = {}

    @cached_property
    def columns(self) -> dict[str, Column]:
        names = self.snapshot.catalog.column_names
        return {name: self.snapshot.column(name) for name in names if not name.startswith(_UNSPOKEN)}

    @cached_property
    def _columns_by_name(self) -> dict[str, list[str]]:
        return _names_of(tuple(self.columns))

    @cached_property
    def http_statuses(self) -> list[str]:
        named = [name for name in self.columns if last_word(name) in ("status", "code")]
        return [name for name in named if all(map(_is_http_status, self.columns[name].values[:100]))]

    @cached_property
    def has_marks(self) -> bool:
        return bool(self.http_statuses) or any(last_word(name) in lexicon.KEYS for name in self.columns)

    @cached_property
    def fact_fields(self) -> tuple[str, ...]:
        return self.state.fields()

    @cached_property
    def kinds(self) -> list[Scalar]:
        """The first few, which is enough to tell one from several."""
        return [kind for kind in self.snapshot.column("kind").values[:3] if kind != FACT_KIND]

    @cached_property
    def has_data(self) -> bool:
        return any(name.startswith(DATA_PREFIX) for name in self.columns)

    @cached_property
    def is_chat(self) -> bool:
        """Whether people talk here, so that "events" and "records" may be things that they talk about."""
        talk = "role" in self.columns or (
            "actor" in self.columns and ("thread" in self.columns or not self.has_data)
        )
        return talk and self.snapshot.column("kind").code(DEFAULT_KIND) is not None

    def columns_named(self, phrase: str) -> list[str]:
        named = self._columns_by_name.get(name := squeezed(phrase), [])
        # People talk about authors.
        return [] if name == "author" and named == ["actor"] and self.is_chat else named

    def keys_of(self, noun: str) -> list[str]:
        """The fields that say which order, ticket or other such thing an event is about."""
        return [column for key in sorted(lexicon.KEYS) for column in self.columns_named(f"{noun} {key}")]

    def is_unique(self, column: str) -> bool:
        return len(self.columns[column].values) == len(self.columns[column].rows)

    def marks_of(self, noun: str) -> list[str]:
        """Fields whose every event is one `noun`: a key that never repeats, or the status of a request."""
        if noun in lexicon.ANY_ROW:
            return []
        if keys := self.keys_of(noun):
            return [key for key in keys if self.is_unique(key) and self.columns[key].single_valued]
        is_request = noun in ("request", "response", "hit") and not self.columns_named(noun + "s")
        if is_request and any(is_named(name, {"method", *lexicon.ADDRESSES}) for name in self.columns):
            return self.http_statuses
        return []

    def may_be_secondary(self, key: str) -> bool:
        """Whether events that each have their own `order_id` may be something else, such as refunds."""
        keys = [name for name in self.columns if last_word(name) in lexicon.KEYS]
        if key not in keys:
            return False
        rivals = [name for name in keys if name != key and words_in_name(name)[-2] not in lexicon.ANY_ROW]
        return self.kinds != [DEFAULT_KIND] or any(map(self.is_unique, rivals))

    def needs_naming(self, column: str) -> bool:
        """Whether a value alone does not point to this field: a `referer` beside a `url`, or `closed_by`."""
        words = words_in_name(column)
        if not column.startswith(DATA_PREFIX):
            return False
        if words[-1] == "by":
            return words[-2] not in (*lexicon.MAKES, "data", "sent", "reported", "triggered")
        if is_named(column, lexicon.SENDERS | lexicon.RECEIVERS | lexicon.ADDRESSES) and len(words) == 2:
            return False
        return any(
            any(self.columns[other].code(value) is not None for value in self.columns[column].values[:200])
            for other in self.columns
            if other != column and _may_be_meant(other, column)
        )

    def has_unit(self, column: str) -> bool:
        words = words_in_name(column.rpartition(".")[2])
        return len(words) > 1 and words[-1] in lexicon.UNITS

    def holds_twice(self, column: str, value: Scalar | None = None) -> bool:
        """Whether any event has several values in the field, or this one more than once."""
        held = self.columns[column]
        rows = held.rows if value is None else held.rows[held.codes == held.code(value)]
        return bool((rows[1:] == rows[:-1]).any())

    def repeats_within_events(self, column: str) -> bool:
        return any(self.holds_twice(column, value) for value in self.columns[column].values)

    def values_like(self, phrase: str) -> list[tuple[str, Scalar]]:
        """Each column and value that is spelt like the phrase, letter case and word breaks aside."""
        if phrase not in self._values:
            words = phrase.split(" ")
            is_name = len(words) <= 2 or (
                len(words) <= _MOST_JOINED_WORDS and FUNCTION_WORDS.isdisjoint(words)
            )
            joints = (" ", "-", "_", "") if is_name else (" ",)
            spellings = sorted({phrase.replace(" ", joint) for joint in joints})
            self._values[phrase] = [
                (name, value)
                for name, column in self.columns.items()
                for spelling in spellings
                for value in column.spelt_like(spelling)
            ]
            if not self._values[phrase] and (short := lexicon.SHORT_FORMS.get(phrase.casefold())):
                self._values[phrase] = self.values_like(short)
        return self._values[phrase]

    def holds_numbers(self, column: str) -> bool:
        return not np.isnan(self.columns[column].numbers()).all()

    def is_flag(self, column: str) -> bool:
        return all(isinstance(value, bool) for value in self.columns[column].values[:3])

    def occurs(self, text: Contains) -> bool:
        return bool(self.snapshot.select(Filter(contains=(text,))).any())

    def family(self, noun: str) -> tuple[str, list[str]]:
        """The word that the noun shares with names of subjects ("pump" for "pumps"), and those subjects."""
        if noun not in self._families:
            subjects = self.snapshot.column("subject").values
            found = ((word, _named_with(word, subjects)) for word in (*singulars(noun), noun))
            self._families[noun] = next((pair for pair in found if pair[1]), (noun, []))
        return self._families[noun]

    def strays_in(self, noun: str) -> list[str]:
        """Subjects such as `pump-house-1`, where the rest of the family are `pump-1` and the like."""
        word, names = self.family(noun)
        longer = [name for name in names if any(map(_is_a_word, _after(word, name)))]
        return longer if len(longer) < len(names) else []

    def is_numbered_family(self, noun: str) -> bool:
        """Whether the noun stands for subjects such as `pump-3`, each of which has events."""
        column = self.snapshot.column("subject")
        # Any unknown plural leads here, so the first subjects decide whether all are worth reading.
        if not any(_named_with(word, column.values[:_FIRST_SUBJECTS]) for word in singulars(noun)):
            return False
        word, names = self.family(noun)
        seen = set(np.unique(column.codes[self.snapshot.catalog.visible[column.rows]]).tolist())
        return all(
            words_in_name(name)[0] == word and looks_like_a_code(name) and column.code(name) in seen
            for name in names
        )

    def recurs(self, kind: str) -> bool:
        """Whether several events of the kind "order" share an `order_id`, or a subject such as `order-7`."""
        names = [name for name in (*self.keys_of(kind), f"{DATA_PREFIX}{kind}") if name in self.columns]
        if any(kind in words_in_name(str(name)) for name in self.snapshot.column("subject").values[:50]):
            names.append("subject")
        columns = [self.columns[name] for name in names if not self.is_unique(name)]
        if not columns:
            return False
        of_kind = self.snapshot.select(Filter((Condition("kind", "eq", kind),)))
        return any(np.bincount(c.codes[of_kind[c.rows]]).max(initial=0) > 1 for c in columns)

    def ever_together(self, tests: tuple[Condition, ...]) -> bool:
        return bool(self.snapshot.select(Filter(tests)).any())

    def any_has_fact(self, subjects: list[str], field: str) -> bool:
        holders = {fact.subject for fact in self.state.facts(field=field, limit=_HISTORIES_TO_READ)}
        return not holders.isdisjoint(subjects) or any(
            last_values(self.snapshot, subject, field, 1) for subject in subjects[:_HISTORIES_TO_READ]
        )

    def fact_fields_named(self, phrase: str) -> list[str]:
        return [field for field in self.fact_fields if squeezed(field) == squeezed(phrase) != ""]

    def fact_values_like(self, phrase: str, field: str | None, subject: str | None) -> list[tuple[str, Any]]:
        """Each field and value of the state that the phrase names; failing those, of its recent history."""
        fields = [field] if field else self.fact_fields
        for values_of in (self._values_now, self._values_once):
            known = [(name, value) for name in fields for value in values_of(name, phrase, subject)]
            found = [pair for pair in known if _names(phrase, *pair)]
            if any(value == phrase for _, value in found):
                found = [pair for pair in found if pair[1] == phrase or isinstance(pair[1], bool)]
            if found:
                return list(dict.fromkeys((name, True if type(v) is bool else v) for name, v in found))
        return []

    def _values_now(self, field: str, phrase: str, subject: str | None) -> Iterator[Any]:
        values = self.state.values(field)
        yield from values
        if len(values) < values.total and self.state.facts(field=field, value=phrase, limit=1):
            yield phrase

    def _values_once(self, field: str, phrase: str, subject: str | None) -> Iterator[Any]:
        yield from (self.state.schema or {}).get("properties", {}).get(field, {}).get("enum", ())
        if subject:
            yield from last_values(self.snapshot, subject, field, _ALL_VERSIONS)
        if field not in self._past_values:
            self._past_values[field] = [
                value
                for fact in self.state.facts(field=field, limit=_HISTORIES_TO_READ)
                for value in last_values(self.snapshot, fact.subject, field, _VERSIONS_TO_READ)
            ]
        yield from self._past_values[field]


def _names(phrase: str, field: str, value: Any) -> bool:
    if isinstance(value, bool):
        return squeezed(field) in (squeezed(phrase), "is" + squeezed(phrase))
    if isinstance(value, int | float):
        return str(value) == phrase
    return isinstance(value, str) and value.casefold() in {phrase.casefold().replace(" ", j) for j in " -_"}
