"""The grammar's open symbols: words that stand for a memory's values, fields and ids, or for numbers."""

import re
from collections.abc import Iterator, Sequence

from onceward.context import lexicon
from onceward.context.amounts import NUMBER, Amounts
from onceward.context.lexicon import is_named, last_word
from onceward.context.parsing import NOTHING, Match, Meaning, Terminal
from onceward.context.vocabulary import Vocabulary
from onceward.context.words import FUNCTION_WORDS, Word, looks_like_a_code, singulars, words_in_name
from onceward.core import limits
from onceward.core.events import FACT_KIND
from onceward.core.filters import DATA_PREFIX, Condition, Scalar, quoted
from onceward.core.numbers import ordinal
from onceward.core.queries import BUCKETS, RATE_UNITS

_LONGEST_VALUE_WORDS = 8
_LONGEST_NAME_WORDS = 4
_STATUS_CODE = re.compile("[1-5][0-9][0-9]")
_SYMBOLS = (
    *("value", "plural", "literal", "participle", "flag", "subject", "coded_subject", "id", "messages"),
    *("field", "measure", "entities", "attributes", "family", "family_name", "fact_field", "fact_value"),
    *("number", "ordinal", "bucket", "rate_unit", "quotation", "quoted_text", "term", "found_word", "unit"),
    *("amount", "bare_verb", "slowest"),
    *("status_class", "row", "verb", "outcome", "tool", "role", "fact_role", "compound", "keyed", "members"),
)


def _means(**keys: object) -> Meaning:
    return NOTHING.having(**keys)


class Terminals(Amounts):
    """Each public method is a symbol: from a position, it yields where a match ends and its meaning."""

    def __init__(self, words: Sequence[Word], vocabulary: Vocabulary) -> None:
        super().__init__(words, vocabulary)
        self._runs: dict[int, list[tuple[int, str]]] = {}

    def by_name(self) -> dict[str, Terminal]:
        return {name: getattr(self, name) for name in _SYMBOLS}

    def _phrases(self, start: int, longest: int) -> list[tuple[int, str]]:
        if start not in self._runs:
            self._runs[start] = list(self._runs_from(start))
        return self._runs[start][:longest]

    def _runs_from(self, start: int) -> Iterator[tuple[int, str]]:
        """The runs of words from `start`. A quotation is a run of its own."""
        phrase = self._words[start].text
        yield start + 1, phrase
        for end in range(start + 1, min(start + _LONGEST_VALUE_WORDS, len(self._words))):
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
            unsaid = self._vocabulary.needs_naming(column) or None
            meaning = _means(column=column, operand=value, loose=loose, unsaid=unsaid)
            is_change = (column, value) == ("kind", FACT_KIND)
            yield meaning.doubted("events of kind fact are changes, not facts") if is_change else meaning

    def value(self, start: int) -> Iterator[Match]:
        for end, phrase in self._phrases(start, _LONGEST_VALUE_WORDS):
            word = self._words[start]
            if word.key not in FUNCTION_WORDS and not word.negates:
                for meaning in self._stored(phrase):
                    counts = phrase.isdigit() and self._may_count(start)
                    yield end, meaning.doubted(f"{phrase} may say how many") if counts else meaning
            elif end > start + 1 or phrase == "A":
                yield from (
                    (end, m) for m in self._stored(phrase) if m["operand"] == phrase or end > start + 1
                )

    def _may_count(self, place: int) -> bool:
        """The number in "were there 200 requests?" need not be a status."""
        before = self._words[place - 1].key if place else ""
        after = self._words[place + 1].key if self._words[place + 1 :] else ""
        is_plural = bool(singulars(after)) and after not in ("errors", "was", "has", "does", "this")
        return is_plural and before not in ("many", "any", "most", "fewest", "count", "the", "of", "all")

    def plural(self, start: int) -> Iterator[Match]:
        for end, phrase in self._phrases(start, _LONGEST_NAME_WORDS):
            for stem in (
                () if self._words[start].quoted or phrase.casefold() in FUNCTION_WORDS else singulars(phrase)
            ):
                for meaning in self._stored(stem):
                    loose = None if _is_plain(meaning["column"], stem) and not meaning["loose"] else stem
                    if any(value == phrase for _, value in self._vocabulary.values_like(phrase)):
                        meaning = meaning.doubted(f"{quoted(phrase)} is itself a value")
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
            yield from self.value(start)
            yield from self.flag(start)

    def outcome(self, start: int) -> Iterator[Match]:
        """Any form of "fail" or "succeed", for the form that a field of results holds."""
        word, values_like = self._words[start].key, self._vocabulary.values_like
        forms = next((forms for forms in (lexicon.FAILURE, lexicon.SUCCESS) if word in forms), frozenset())
        found = [pair for form in sorted(forms) for pair in values_like(form)]
        for column, value in found:
            if is_named(column, lexicon.RESULTS | lexicon.STATES):
                meaning = _means(column=column, operand=value)
                others = lexicon.OTHER_FAILURES if forms is lexicon.FAILURE else ()
                if word != str(value).casefold() and any(column in dict(values_like(o)) for o in others):
                    meaning = meaning.doubted(f"results other than {quoted(value)} may be failures too")
                yield start + 1, meaning

    def verb(self, start: int) -> Iterator[Match]:
        word = self._words[start].key
        if (word in lexicon.MAKES or word in lexicon.USES) and word not in lexicon.BARE_VERBS:
            yield start + 1, _means(verb=word)

    def bare_verb(self, start: int) -> Iterator[Match]:
        if self._words[start].key in lexicon.BARE_VERBS:
            yield start + 1, _means(verb=self._words[start].key)

    def row(self, start: int) -> Iterator[Match]:
        """A noun for the events that no event spells out, as "orders" is where each has its own order_id."""
        for end, phrase in self._phrases(start, 2) if self._vocabulary.has_marks else ():
            if self._words[end - 1].key in FUNCTION_WORDS or not phrase.replace(" ", "").isalpha():
                return
            forms = [phrase.casefold(), *singulars(phrase.casefold())]
            for noun in forms:
                for column in self._vocabulary.marks_of(noun):
                    if not self._names_a_sort(noun):
                        in_all = len(self._vocabulary.columns[column].rows) == self._vocabulary.snapshot.seq
                        tests = () if in_all else (Condition(column, "exists", True),)
                        many = noun != forms[0] or None
                        yield end, NOTHING.having(*tests, kind=noun, many=many, known_by=column)

    def _names_a_sort(self, noun: str) -> bool:
        return any(is_named(column, lexicon.SORTS) for column, _ in self._vocabulary.values_like(noun))

    def tool(self, start: int) -> Iterator[Match]:
        return (match for match in self.literal(start) if match[1]["column"] == lexicon.TOOL_CALLED)

    def role(self, start: int) -> Iterator[Match]:
        """A field as a verb and its preposition: "assigned to" for `assigned_to` or `assignee`."""
        for end, phrase in self._phrases(start, 2):
            if end == start + 2 and self._words[end - 1].key in ("to", "by"):
                for name in filter(None, (phrase, lexicon.ROLES.get(phrase.casefold()))):
                    yield from ((end, _means(column=c)) for c in self._vocabulary.columns_named(name))

    def fact_role(self, start: int) -> Iterator[Match]:
        for end, phrase in self._phrases(start, 2):
            if name := lexicon.ROLES.get(phrase.casefold()):
                yield from ((end, _means(field=field)) for field in self._vocabulary.fact_fields_named(name))

    def compound(self, start: int) -> Iterator[Match]:
        """A value and its field in one word, as in "high-priority"."""
        value, hyphen, name = self._words[start].key.rpartition("-")
        for column in self._vocabulary.columns_named(name) if hyphen and name.isalpha() else ():
            for found in self._vocabulary.columns[column].spelt_like(value):
                yield start + 1, _means(column=column, operand=found)

    def keyed(self, start: int) -> Iterator[Match]:
        """The value of a key field: "ORD-7", or with its noun, "order 7"."""
        word = self._words[start]
        if looks_like_a_code(word.text) and not NUMBER.fullmatch(word.text):
            for end, meaning in self.literal(start):
                if last_word(column := meaning["column"]) in lexicon.KEYS:
                    yield end, self._as_key(column, meaning["operand"])
        elif word.key.isalpha() and word.key not in FUNCTION_WORDS and start + 1 < len(self._words):
            own = filter(self._vocabulary.is_unique, self._vocabulary.columns_named(word.key))
            for column in dict.fromkeys((*self._vocabulary.keys_of(word.key), *own)):
                for value in self._vocabulary.columns[column].spelt_like(self._words[start + 1].text):
                    yield start + 2, self._as_key(column, value)

    def _as_key(self, column: str, value: Scalar) -> Meaning:
        noun = "".join(words_in_name(column)[-2:-1])
        is_row = column in self._vocabulary.marks_of(noun)
        return _means(column=column, operand=value, **({"kind": noun, "known_by": column} if is_row else {}))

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
        for plural in (False, True):
            for end, meaning in self._fields(start, plural=plural):
                column = meaning["column"]
                # "Orders" and "the order" are no numbers, though `order_id` holds some.
                said = last_word(self._words[end - 1].text)
                is_key = last_word(column) in lexicon.KEYS and said not in lexicon.KEYS
                if self._vocabulary.holds_numbers(column) and not is_key:
                    yield end, meaning.having(pluralised=plural or None)

    def entities(self, start: int) -> Iterator[Match]:
        for end, meaning in self._fields(start, plural=True):
            column, last = meaning["column"], self._words[end - 1].key
            if last_word(column) in lexicon.KEYS and last[:-1] not in lexicon.KEYS:
                # Where events are themselves the orders, it is events that are counted.
                if not any(self.row(start)) and not any(map(self._names_a_sort, singulars(last))):
                    yield end, meaning
            elif _is_entity(column):
                yield end, meaning

    def members(self, start: int) -> Iterator[Match]:
        """A plural for subjects that are numbered, such as "pumps", if no value or field has that name."""
        word = self._words[start].key
        if word.endswith("s") and not any(self.plural(start)):
            yield from (match for match in self.family(start) if self._vocabulary.is_numbered_family(word))

    def attributes(self, start: int) -> Iterator[Match]:
        for end, meaning in self.field(start):
            column = meaning["column"]
            is_plural = self._words[end - 1].key.endswith("s")
            if is_plural and not _is_entity(column) and lexicon.without_unit(column) not in lexicon.ANY_ROW:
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

    def unit(self, start: int) -> Iterator[Match]:
        """A word that ends a field's name, as "ms" ends `latency_ms`."""
        for column in filter(self._vocabulary.has_unit, self._vocabulary.columns):
            if last_word(column) == self._words[start].key:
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
    if not NUMBER.fullmatch(str(value)) and isinstance(value, str):
        return True
    return bool(_STATUS_CODE.fullmatch(str(value))) and not {"status", "code"}.isdisjoint(
        words_in_name(column)
    )


def _is_plain(column: str, phrase: str) -> bool:
    """Whether the phrase names the value beyond doubt, though it is in another case or number."""
    return looks_like_a_code(phrase) or not (column == "tags" or column.startswith(DATA_PREFIX))


def _is_entity(column: str) -> bool:
    return last_word(column) in lexicon.ENTITIES or last_word(column) in lexicon.KEYS
