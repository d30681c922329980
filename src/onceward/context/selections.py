"""Doubts that the words alone do not raise, but the events that they select do."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from onceward.context import lexicon
from onceward.context.lexicon import is_named, last_word
from onceward.context.parsing import Meaning
from onceward.context.phrases import filter_of
from onceward.context.vocabulary import Vocabulary
from onceward.context.words import words_in_name
from onceward.core.filters import DATA_PREFIX, Condition, Filter, is_number, quoted
from onceward.core.times import from_micros
from onceward.ledger.arrays import Mask

_PLACEHOLDERS = ("", "-")
# Times written without their zone can be some hours ahead.
_CLOCK_SLACK = timedelta(days=1)
_TURNS = ("question", "answer", "reply")
_NOTES = Filter((Condition("kind", "eq", "note"),))


class Selection:
    """The events of one reading. They are looked up only if the memory has a field that calls for it."""

    def __init__(self, meaning: Meaning, where: Filter, vocabulary: Vocabulary) -> None:
        self._meaning = meaning
        self._where = where
        self._vocabulary = vocabulary
        self._columns = vocabulary.columns

    def doubts(self, now: datetime) -> Iterator[str]:
        yield from self._about_the_future(now)
        yield from self._about_units()
        yield from self._about_repeats()
        yield from self._about_moves()
        yield from self._about_talk()
        yield from self._about_blanks()
        yield from self._about_other_fields()

    @cached_property
    def _mask(self) -> Mask:
        return self._vocabulary.snapshot.select(self._where)

    def _codes(self, name: str) -> NDArray[np.integer]:
        column = self._columns[name]
        return column.codes[self._mask[column.rows]]

    def _about_the_future(self, now: datetime) -> Iterator[str]:
        """In a calendar, "the last meeting" and "meetings so far" leave out those still to come."""
        meaning, snapshot = self._meaning, self._vocabulary.snapshot
        is_open = self._where.since and not self._where.until
        looks_back = meaning["past"] or meaning["so_far"] or is_open or (meaning["n"] or 0) < 0
        _, first, last = snapshot.catalog.extent()
        straddles = from_micros(first) <= now and from_micros(last) - now > _CLOCK_SLACK
        if (
            looks_back
            and straddles
            and (self._mask & snapshot.select(Filter(since=now + _CLOCK_SLACK))).any()
        ):
            yield "some of the events are dated in the future"

    def _about_blanks(self) -> Iterator[str]:
        meaning = self._meaning
        name = meaning["field"] if meaning["op"] == "distinct" else meaning["give"] and meaning["by"]
        for blank in _PLACEHOLDERS if name in self._columns else ():
            if (code := self._columns[name].code(blank)) is not None:
                counts = np.bincount(self._codes(name), minlength=code + 1)
                loses = meaning["op"] == "count" and meaning["give"] == "most" and counts[code] < counts.max()
                if counts[code] and not loses:
                    yield f"{quoted(blank)} is counted, and may stand for no value"

    def _about_other_fields(self) -> Iterator[str]:
        """Fields that the question does not name, and that may hold what it asks about."""
        meaning, snapshot = self._meaning, self._vocabulary.snapshot
        since, until = self._where.since, self._where.until
        is_year = since and until and (until - since).days in (365, 366)
        is_tally = meaning["op"] in ("count", "rate") and meaning["give"] not in ("any", "groups", "count")
        for name in self._vocabulary.columns_named("count") if is_tally else ():
            if meaning["head"] not in ("event", "row") and len(self._codes(name)):
                yield "each event has a count of its own, so it may ask for their total"
        for name in self._vocabulary.columns_named("year") if is_year else ():
            year = (since or snapshot.now).astimezone(snapshot.zone).year
            of_year = filter_of(meaning) & Filter((Condition(name, "eq", year),))
            if (snapshot.select(of_year) & ~self._mask).any():
                yield "the year may be that of a field, and not of the event"
        if is_tally and meaning["verb"] in lexicon.USES and not (meaning["kind"] or meaning["sort"]):
            sorts = [name for name in self._columns if last_word(name) in ("kind", "type", *lexicon.ACTIONS)]
            if any(len(np.unique(self._codes(name))) > 1 for name in sorts):
                yield "the events are of several sorts, and one use may have left more than one"
        acts = meaning["agent"] or (meaning["speaks"] and meaning["verb"])
        tested = {test.column for test in self._where.conditions}
        of_subject = acts and tested & {"subject", "actor"} == {"subject"}
        if of_subject and "actor" in self._columns and len(self._codes("actor")):
            yield "these events have an actor, who is not their subject"

    def _about_units(self) -> Iterator[str]:
        """Dollars and yen have no sum, and neither have degrees and bars."""
        meaning = self._meaning
        fields = [test.column for test in self._where.conditions if test.op in ("gt", "gte", "lt", "lte")]
        if meaning["op"] in ("sum", "mean", "min", "max"):
            fields.append(meaning["field"])
        is_ranked = meaning["op"] not in ("sum", "mean") or meaning["give"]
        for field in fields if is_ranked else ():
            is_money = is_named(field, lexicon.MONEY - {"value"})
            if is_money and (self._columns[field].numbers() < 0).any() and not self._names_a_sign():
                yield "some amounts are negative, and it may be their size that is meant"
        adds_money = meaning["op"] == "sum" and is_named(meaning["field"], lexicon.MONEY)
        for word in lexicon.OUTFLOWS if adds_money else ():
            for name, value in self._vocabulary.values_like(word):
                if is_named(name, lexicon.SORTS) and name != meaning["by"]:
                    is_out = self._codes(name) == self._columns[name].code(value)
                    if is_out.any() and not is_out.all():
                        yield f"a {quoted(value)} is added, and may be meant to be taken away or left out"
        for name in self._columns if fields else ():
            if name == meaning["by"] and not meaning["give"]:
                continue
            governed = lexicon.UNIT_FIELDS.get(last_word(name), ())
            if any(is_named(field, governed) for field in fields) and len(np.unique(self._codes(name))) > 1:
                yield f"the numbers are not all of one {name.removeprefix(DATA_PREFIX)}"

    def _names_a_sign(self) -> bool:
        return any(is_number(test.value) and test.value <= 0 for test in self._where.conditions)

    def _about_repeats(self) -> Iterator[str]:
        """A ticket's every row may repeat its type and its points, which are then the ticket's own."""
        op, sort = self._meaning["op"], self._meaning["sort"]
        repeated = [self._meaning["field"]] if op in ("sum", "mean") else []
        if sort and last_word(sort) == "type":
            repeated.append(sort)
        for name in repeated:
            for key in self._columns:
                if (
                    name != key
                    and _names_a_thing(key, any_sort=name != sort)
                    and self._is_repeated_for(name, key)
                ):
                    shared, own = key.removeprefix(DATA_PREFIX), name.removeprefix(DATA_PREFIX)
                    yield f"events with the same {shared} repeat its {own}, which may be meant to count once"

    def _is_repeated_for(self, name: str, key: str) -> bool:
        if self._vocabulary.is_unique(key) or len(self._columns[name].values) < 2:
            return False
        if not self._is_fixed_by(name, key):
            return False
        selected = self._codes(key)
        # A bug's row that says "open" may be followed by one that is not selected, and says "closed".
        counts = np.bincount(self._columns[key].codes if name == self._meaning["sort"] else selected)
        return bool((counts[selected] > 1).any())

    def _is_fixed_by(self, name: str, key: str) -> bool:
        """Whether some events have both fields, and those that agree on the key agree on the other too."""
        column, keys = self._columns[name], self._columns[key]
        of_row = np.full(len(self._mask), -1)
        of_row[column.rows] = column.codes
        has_both = of_row[keys.rows] >= 0
        codes, things = of_row[keys.rows[has_both]], keys.codes[has_both]
        of_thing = np.zeros(len(keys.values), int)
        of_thing[things] = codes
        return bool(len(things) and (of_thing[things] == codes).all())

    def _about_moves(self) -> Iterator[str]:
        """The books that Ann has are not all that she has ever borrowed."""
        meaning = self._meaning
        listed = meaning["by"] if meaning["give"] == "groups" else None
        key = meaning["field"] if meaning["op"] == "distinct" else listed
        of_events = (
            meaning["head"] or meaning["kind"] or meaning["sort"] or meaning["verb"] or meaning["step"]
        )
        if key in self._columns and not of_events and not meaning["past"]:
            for test in filter_of(meaning).conditions:
                if (
                    test.op == "eq"
                    and test.column in self._columns
                    and not self._is_fixed_by(test.column, key)
                ):
                    yield "events say what was so once, not what is so now"

    def _about_talk(self) -> Iterator[str]:
        meaning, vocabulary = self._meaning, self._vocabulary
        of_the_log = meaning["head"] == "row" or meaning["in_log"]
        of_messages = meaning["head"] == "talk" and "actor" not in self._columns
        if (of_the_log or of_messages) and "role" in self._columns:
            turns = len(self._codes("role"))
            if 0 < turns < self._mask.sum():
                yield "it takes in both the turns of a chat and other events"
        # A turn's own kind says what it is. Its tags, subject and data may say what it is about.
        is_label = meaning["sort"] not in (None, "kind") and not any(
            test.column == meaning["sort"] and test.value in _TURNS for test in self._where.conditions
        )
        is_bare = meaning["bare"] and meaning["op"] != "pairs" and not meaning["verb"]
        if is_bare or is_label or (meaning["family"] and meaning["op"] == "distinct"):
            talk = [_NOTES]
            if vocabulary.is_chat:
                talk.append(
                    Filter((Condition("role" if "role" in self._columns else "actor", "exists", True),))
                )
            if any(vocabulary.snapshot.select(filter_of(meaning) & where).any() for where in talk):
                yield "it may ask about things that were only talked about"


def _names_a_thing(column: str, *, any_sort: bool) -> bool:
    """As `ticket`, `ticket_id` and `id` do. Users and parcels have one age or weight, but many events."""
    words = words_in_name(column.rpartition(".")[2])
    is_key = bool(words) and words[-1] in (*lexicon.KEYS, "key")
    noun = "".join(words[-2:-1] if is_key else words[-1:])
    fits = noun in lexicon.MADE or (is_key and not noun) or (any_sort and (is_key or noun in lexicon.PEOPLE))
    return column.startswith(DATA_PREFIX) and fits and noun not in lexicon.ANY_ROW
