"""The grammar's open symbols: words that stand for a memory's values, fields and ids, or for numbers."""

import re
from collections.abc import Iterator, Sequence

from onceward.context.parsing import NOTHING, Match, Meaning, Terminal
from onceward.context.vocabulary import UNITS, Vocabulary
from onceward.context.words import FUNCTION_WORDS, Word, looks_like_a_code, singulars, words_in_name
from onceward.core import limits
from onceward.core.events import FACT_KIND
from onceward.core.filters import DATA_PREFIX, Scalar, quoted
from onceward.core.numbers import CARDINAL, cardinal, ordinal
from onceward.core.queries import BUCKETS, RATE_UNITS

_LONGEST_VALUE_WORDS = 8
_LONGEST_NAME_WORDS = 4
_NUMBER = re.compile(r"-?(?:[0-9]{1,3}(?:,[0-9]{3}){1,5}|[0-9]{1,18})(?:\.[0-9]+)?")
_STATUS_CODE = re.compile("[1-5][0-9][0-9]")
# "How many hosts" asks for different hosts. "How many errors", where error is a field, may not.
_ENTITIES = frozenset(
    {"actor", "thread", "subject", "kind", "tags", "role", "level", "severity", "type", "category", "label"}
    | {"user", "customer", "account", "client", "author", "tenant", "team", "owner", "session", "product"}
    | {"host", "node", "server", "machine", "device", "sensor", "component", "service", "module", "process"}
    | {
        "app",
        "application",
        "pod",
        "container",
        "cluster",
        "logger",
        "source",
        "agent",
        "tool",
        "model",
        "method",
    }
    | {"region", "country", "city", "ip", "address", "endpoint", "template", "status", "id", "name", "pid"}
)
_SYMBOLS = (
    *("value", "plural", "literal", "participle", "flag", "subject", "coded_subject", "id", "messages"),
    *("field", "measure", "entities", "attributes", "family", "family_name", "fact_field", "fact_value"),
    *("number", "ordinal", "bucket", "rate_unit", "quotation", "quoted_text", "term", "found_word", "unit"),
)


def _means(**keys: object) -> Meaning:
    return NOTHING.having(**keys)


class Terminals:
    """Each public method is a symbol: from a position, it yields where a match ends and its meaning."""

    def __init__(self, words: Sequence[Word], vocabulary: Vocabulary) -> None:
        self._words = words
        self._vocabulary = vocabulary

    def by_name(self) -> dict[str, Terminal]:
        return {name: getattr(self, name) for name in _SYMBOLS}

    def _phrases(self, start: int, longest: int) -> Iterator[tuple[int, str]]:
        """The runs of words from `start`. A quotation is a run of its own."""
        phrase = self._words[start].text
        yield start + 1, phrase
        for end in range(start + 1, min(start + longest, len(self._words))):
            before, word = self._words[end - 1], self._words[end]
            if before.quoted or word.quoted or word.start - before.end > 2:
                return
            phrase += word.text if word.start == before.end else " " + word.text
            yield end + 1, phrase

    def _stored(self, phrase: str) -> Iterator[Meaning]:
        """A phrase that is spelt exactly as a value means that value, and none that is only like it."""
        found = [pair for pair in self._vocabulary.values_like(phrase) if _speaks_for_itself(*pair)]
        exact = [(column, value) for column, value in found if str(value) == phrase]
        for column, value in exact or found:
            loose = None if exact or _is_plain(column, phrase) else phrase
            meaning = _means(column=column, operand=value, loose=loose)
            is_change = (column, value) == ("kind", FACT_KIND)
            yield meaning.doubted("events of kind fact are changes, not facts") if is_change else meaning

    def value(self, start: int) -> Iterator[Match]:
        for end, phrase in self._phrases(start, _LONGEST_VALUE_WORDS):
            word = self._words[start]
            if word.key not in FUNCTION_WORDS and not word.negates:
                yield from ((end, meaning) for meaning in self._stored(phrase))
            elif end > start + 1 or phrase == "A":
                yield from (
                    (end, m) for m in self._stored(phrase) if m["operand"] == phrase or end > start + 1
                )

    def plural(self, start: int) -> Iterator[Match]:
        for end, phrase in self._phrases(start, _LONGEST_NAME_WORDS):
            for stem in (
                () if self._words[start].quoted or phrase.casefold() in FUNCTION_WORDS else singulars(phrase)
            ):
                for meaning in self._stored(stem):
                    loose = None if _is_plain(meaning["column"], stem) and not meaning["loose"] else stem
                    yield end, meaning.having(plural=True, loose=loose)

    def literal(self, start: int) -> Iterator[Match]:
        """Any value at all, for where its field is named too."""
        for end, phrase in self._phrases(start, _LONGEST_VALUE_WORDS):
            found = self._vocabulary.values_like(phrase)
            exact = {column for column, value in found if str(value) == phrase}
            for column, value in found:
                if column not in exact or str(value) == phrase:
                    yield end, _means(column=column, operand=value)

    def participle(self, start: int) -> Iterator[Match]:
        """A value used as a verb, as in "how many requests failed?"."""
        if self._words[start].key.endswith("ed"):
            yield from (
                (end, m.having(predicated=True)) for end, m in (*self.value(start), *self.flag(start))
            )

    def flag(self, start: int) -> Iterator[Match]:
        """A field that is true or false, used as an adjective."""
        for end, phrase in self._phrases(start, _LONGEST_NAME_WORDS):
            for name in (phrase, f"is {phrase}"):
                for column in filter(self._vocabulary.is_flag, self._vocabulary.columns_named(name)):
                    yield end, _means(column=column, operand=True)

    def subject(self, start: int) -> Iterator[Match]:
        for end, meaning in self.literal(start):
            if meaning["column"] == "subject":
                yield end, _means(subject=meaning["operand"])

    def coded_subject(self, start: int) -> Iterator[Match]:
        """A subject that names a record, as `note-17` does and `Ann` does not."""
        for end, meaning in self.literal(start):
            if meaning["column"] == "subject" and looks_like_a_code(meaning["operand"]):
                yield end, meaning

    def id(self, start: int) -> Iterator[Match]:
        word = self._words[start]
        named = start > 0 and self._words[start - 1].key == "id"
        fits = len(word.text) <= limits.NAME_BYTES and (named or word.quoted or not word.text.isalpha())
        if fits and self._vocabulary.snapshot.entries_by_id([word.text]):
            yield start + 1, _means(id=word.text)

    def messages(self, start: int) -> Iterator[Match]:
        """In a log of one kind, every event is a message."""
        if self._words[start].key in ("message", "messages") and len(self._vocabulary.kinds) == 1:
            yield start + 1, _means(many=self._words[start].key == "messages" or None)

    def _fields(self, start: int, *, plural: bool) -> Iterator[Match]:
        for end, phrase in self._phrases(start, _LONGEST_NAME_WORDS):
            if end == start + 1 and self._words[start].key in FUNCTION_WORDS - {"from", "to"}:
                continue
            # Names are compared without their signs, so a run must not end in one.
            if self._words[end - 1].text[-1].isalnum() and phrase[0].isalnum():
                for name in singulars(phrase) if plural else [phrase]:
                    yield from (
                        (end, _means(column=column)) for column in self._vocabulary.columns_named(name)
                    )

    def field(self, start: int) -> Iterator[Match]:
        yield from self._fields(start, plural=False)
        yield from self._fields(start, plural=True)

    def measure(self, start: int) -> Iterator[Match]:
        return (match for match in self.field(start) if self._vocabulary.holds_numbers(match[1]["column"]))

    def entities(self, start: int) -> Iterator[Match]:
        return (match for match in self._fields(start, plural=True) if _is_entity(match[1]["column"]))

    def attributes(self, start: int) -> Iterator[Match]:
        for end, meaning in self.field(start):
            if self._words[end - 1].key.endswith("s") and not _is_entity(meaning["column"]):
                yield end, meaning

    def family_name(self, start: int) -> Iterator[Match]:
        """A noun that may stand for subjects by name. It is looked up only if the whole question fits."""
        word = self._words[start].key
        if word.isalpha() and word not in (*FUNCTION_WORDS, *BUCKETS, "subjects", "ones"):
            yield start + 1, _means(family=word)

    def family(self, start: int) -> Iterator[Match]:
        if not any(self.field(start)):
            yield from ((end, meaning.having(column="subject")) for end, meaning in self.family_name(start))

    def fact_field(self, start: int) -> Iterator[Match]:
        for end, phrase in self._phrases(start, _LONGEST_NAME_WORDS):
            fields = self._vocabulary.fact_fields_named(phrase)
            yield from ((end, _means(field=field)) for field in ([phrase] if phrase in fields else fields))

    def fact_value(self, start: int) -> Iterator[Match]:
        """Words that may name a value of the state. They are looked up only if the whole question fits."""
        if self._words[start].key not in ("the", "a", "an") and self._vocabulary.fact_fields:
            yield from ((end, _means(said=phrase)) for end, phrase in self._phrases(start, 3))

    def number(self, start: int) -> Iterator[Match]:
        word = self._words[start].key
        if _NUMBER.fullmatch(word):
            digits = word.replace(",", "")
            yield start + 1, _means(operand=float(digits) if "." in digits else int(digits))
        elif re.fullmatch(CARDINAL, word) or word == "zero":
            yield start + 1, _means(operand=0 if word == "zero" else cardinal(word))

    def unit(self, start: int) -> Iterator[Match]:
        """A word that ends a field's name, as "ms" ends `latency_ms`."""
        for column in self._vocabulary.columns:
            if self._words[start].key in UNITS and words_in_name(column)[-1] == self._words[start].key:
                yield start + 1, _means(column=column)

    def ordinal(self, start: int) -> Iterator[Match]:
        if n := ordinal(self._words[start].key):
            yield start + 1, _means(n=n)

    def bucket(self, start: int) -> Iterator[Match]:
        word = self._words[start].key.removesuffix("s").replace("date", "day")
        if word in BUCKETS:
            yield start + 1, _means(by=word)

    def rate_unit(self, start: int) -> Iterator[Match]:
        if self._words[start].key in RATE_UNITS:
            yield start + 1, _means(per=self._words[start].key)

    def quotation(self, start: int) -> Iterator[Match]:
        if self._words[start].quoted:
            yield start + 1, _means(operand=self._words[start].text)

    def quoted_text(self, start: int) -> Iterator[Match]:
        """A quotation that is no stored value, and so is text to find."""
        if not any(self._stored(self._words[start].text)):
            yield from ((end, meaning.having(must_occur=True)) for end, meaning in self.quotation(start))

    def term(self, start: int) -> Iterator[Match]:
        word = self._words[start]
        if not word.quoted and word.key not in FUNCTION_WORDS:
            yield start + 1, _means(operand=word.text)

    def found_word(self, start: int) -> Iterator[Match]:
        """Text to find that is not in quotes. Messages that "contain links" need not hold that word."""
        for end, phrase in self._phrases(start, _LONGEST_NAME_WORDS):
            word = self._words[end - 1]
            if word.quoted or word.negates or word.key in (*FUNCTION_WORDS, "or"):
                return
            meaning = _means(operand=phrase, must_occur=True)
            literal = looks_like_a_code(phrase) or not (self._vocabulary.is_chat or singulars(phrase))
            yield end, meaning if literal else meaning.doubted(f"{quoted(phrase)} may not be meant literally")


def _speaks_for_itself(column: str, value: Scalar) -> bool:
    """A number or a truth does not say which field it is from: "the last 5 events" are not line 5."""
    if isinstance(value, bool) or not any(map(str.isalnum, str(value))):
        return False
    if not _NUMBER.fullmatch(str(value)) and isinstance(value, str):
        return True
    return bool(_STATUS_CODE.fullmatch(str(value))) and not {"status", "code"}.isdisjoint(
        words_in_name(column)
    )


def _is_plain(column: str, phrase: str) -> bool:
    """Whether the phrase names the value beyond doubt, though it is in another case or number."""
    return looks_like_a_code(phrase) or not (column == "tags" or column.startswith(DATA_PREFIX))


def _is_entity(column: str) -> bool:
    return not _ENTITIES.isdisjoint(words_in_name(column)[-1:])
