"""A memory's own names and values, each looked up and none listed."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from onceward.context.words import FUNCTION_WORDS, singulars, words_in_name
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
}
# What a chat message keeps in its data is no part of what people ask about.
_UNSPOKEN = (
    "data.tool_calls.id",
    "data.tool_calls.type",
    "data.tool_calls.function.arguments",
    "data.content.",
)
UNITS = ("ms", "s", "sec", "seconds", "bytes")
_MOST_JOINED_WORDS = 4
_HISTORIES_TO_READ = 25
# Of a subject that the question does not name. Any unknown word leads there, so it must stay cheap.
_VERSIONS_TO_READ = 20
_ALL_VERSIONS = 2**62


@lru_cache(maxsize=4_096)
def squeezed(name: str) -> str:
    """One spelling for "event id", `EventId` and `event_id`."""
    return "".join(words_in_name(name))


class Vocabulary:
    def __init__(self, snapshot: Snapshot, state: State) -> None:
        self.snapshot = snapshot
        self.state = state
        self._values: dict[str, list[tuple[str, Scalar]]] = {}
        self._past_values: dict[str, list[Any]] = {}

    @cached_property
    def columns(self) -> dict[str, Column]:
        names = self.snapshot.catalog.column_names
        return {name: self.snapshot.column(name) for name in names if not name.startswith(_UNSPOKEN)}

    @cached_property
    def _columns_by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for column in self.columns:
            path = column.removeprefix(DATA_PREFIX)
            words = words_in_name(path.rpartition(".")[2])
            without_unit = words[:-1] if words[1:] and words[-1] in UNITS else words
            for name in {squeezed(path), "".join(words), "".join(without_unit)}:
                found.setdefault(name, []).append(column)
        return {word: found[name] for word, name in _SYNONYMS.items() if name in found} | found

    @cached_property
    def fact_fields(self) -> tuple[str, ...]:
        return self.state.fields()

    @cached_property
    def kinds(self) -> list[Scalar]:
        """The first few, which is enough to tell one from several."""
        return [kind for kind in self.snapshot.column("kind").values[:3] if kind != FACT_KIND]

    @cached_property
    def is_chat(self) -> bool:
        """Whether people talk here, so that "events" and "records" may be things that they talk about."""
        has_data = any(name.startswith(DATA_PREFIX) for name in self.columns)
        talk = "role" in self.columns or (
            "actor" in self.columns and ("thread" in self.columns or not has_data)
        )
        return talk and self.snapshot.column("kind").code(DEFAULT_KIND) is not None

    def columns_named(self, phrase: str) -> list[str]:
        return self._columns_by_name.get(squeezed(phrase), [])

    def values_like(self, phrase: str) -> list[tuple[str, Scalar]]:
        """Each column and value that is spelt like the phrase, letter case and word breaks aside."""
        if phrase not in self._values:
            words = phrase.split(" ")
            is_name = len(words) <= 2 or (
                len(words) <= _MOST_JOINED_WORDS and FUNCTION_WORDS.isdisjoint(words)
            )
            joints = (" ", "-", "_", "") if is_name else (" ",)
            spellings = {phrase.replace(" ", joint) for joint in joints}
            self._values[phrase] = [
                (name, value)
                for name, column in self.columns.items()
                for spelling in sorted(spellings)
                for value in column.spelt_like(spelling)
            ]
        return self._values[phrase]

    def holds_numbers(self, column: str) -> bool:
        return not np.isnan(self.columns[column].numbers()).all()

    def is_flag(self, column: str) -> bool:
        return all(isinstance(value, bool) for value in self.columns[column].values[:3])

    def occurs(self, text: Contains) -> bool:
        return bool(self.snapshot.select(Filter(contains=(text,))).any())

    def family(self, noun: str) -> tuple[str, list[str]]:
        """The word that the noun shares with names of subjects ("pump" for "pumps"), and those subjects."""
        subjects = [str(subject) for subject in self.snapshot.column("subject").values]
        for word in (*singulars(noun), noun):
            if members := [
                name for name in subjects if word in name.casefold() and word in words_in_name(name)
            ]:
                return word, members
        return noun, []

    def recurs_by_subject(self, kind: str) -> bool:
        """Whether several events of the kind "order" are about one subject such as `order-7`."""
        subjects = self.snapshot.column("subject")
        named = (kind in words_in_name(str(subject)) for subject in subjects.values[:50])
        if not any(named):
            return False
        of_kind = self.snapshot.select(Filter((Condition("kind", "eq", kind),)))
        return bool(np.bincount(subjects.codes[of_kind[subjects.rows]]).max(initial=0) > 1)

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
            if found := [pair for pair in found if pair[1] == phrase] or found:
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
