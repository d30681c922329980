"""Adds a question's sure links: to cues, columns, values, ids and nouns for the rows."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from onceward.core import limits
from onceward.core.events import DEFAULT_KIND, FACT_KIND
from onceward.core.numbers import ordinal
from onceward.core.values import quoted
from onceward.english import lexicon
from onceward.english.lexicon import FUNCTION_WORDS
from onceward.english.links import Cue, EventId, Filler, Link, Noun, Quotation, Rows, Test, Verb
from onceward.english.quantities import link_number, link_times
from onceward.english.sentence import Sentence
from onceward.english.signals import IMPLIED
from onceward.english.vocabulary import TOOL_CALLED, Name, Vocabulary
from onceward.english.words import forms, singulars, stem
from onceward.query.predicates import Compares, all_of, condition, one_of
from onceward.query.roles import KEY_WORDS, LOG_LEVELS, is_participle, words_in_name
from onceward.query.terms import TEXT, TIME, Bucket, Cycle, Term

_LONGEST_NAME_WORDS = 4
_SMALL = FUNCTION_WORDS | {"i", "me", "my", "us", "he", "no", "not", "or", "so", "if"}
_VAGUE = ("time", "date", "count", "number")
_STATUS = re.compile(r"([1-5])(xx|\d\d)(s?)")
_PERCENTILE = re.compile(r"p(\d\d)|(\d\d?)(?:st|nd|rd|th) percentile")
_ADDRESS = re.compile(r"[\d.]+|[\da-f]*:[\da-f:]+")


class Linker:
    def __init__(self, sentence: Sentence, vocabulary: Vocabulary) -> None:
        self._sentence = sentence
        self._vocabulary = vocabulary

    def link(self, now: datetime) -> None:
        sentence = self._sentence
        dated = link_times(sentence, self._vocabulary, now)
        for start, word in enumerate(sentence.words):
            is_english = word.key in lexicon.VERBS or word.key in lexicon.FILLERS
            # In "did Ann open" and "did we get", those are no stored values.
            if not (is_english and word.text.islower() and sentence.is_verb(start)):
                self._values(start)
            self._status(start)
            self._id(start)
            if word.quoted:
                sentence.add(Quotation(), start, start + 1)
            elif start not in dated:
                self._columns(start)
                self._rows(start)
            # What looks like a date may be a number too.
            if start not in dated or word.key[:1].isdigit():
                link_number(sentence, start)
        for start in (place for place, key in enumerate(sentence.keys) if key and place not in dated):
            self._english(start)
        # "Pickup zone" is one column and "at least" one cue, and not what their words are alone.
        names = [link for link in sentence.of(Noun) if type(link.term) is Term]
        self._drop_inside(names, (Noun, Rows))
        self._drop_inside([cue for cue in sentence.of(Cue) if cue.kind == "compare"], (Cue,))

    def _drop_inside(self, wholes: Sequence[Link], kinds: tuple[type[Link], ...]) -> None:
        for whole in wholes:
            for links in self._sentence.links[whole.start : whole.end]:
                inside = (
                    n for n in links if n.end <= whole.end and n.end - n.start < whole.end - whole.start
                )
                dropped = [link for link in inside if isinstance(link, kinds)]
                links[:] = [link for link in links if link not in dropped]

    def _english(self, start: int) -> None:
        sentence, (text, key, _, _) = self._sentence, self._sentence.words[start]
        is_value = any(isinstance(link, Test) and link.end == start + 1 for link in sentence.links[start])
        # A word in capitals, such as POST or the state OR, is no word of English.
        if text.isupper() and not sentence.question.isupper() and (is_value or len(text) > 3):
            return
        self._cues(start)
        is_filler = not is_value and self._is_filler(start)
        is_noun = any(isinstance(link, Rows) for link in sentence.links[start])
        is_noun = is_noun and not sentence.is_verb(start) and not singulars(sentence.key(start - 1))
        if key in lexicon.VERBS and not (is_value or is_noun or (is_filler and key in lexicon.CONNECTIVES)):
            sentence.add(Verb(), start, start + 1)
        if is_filler:
            sentence.add(Filler(), start, start + 1)
        if not sentence.links[start] and key.isalpha() and key not in FUNCTION_WORDS:
            like, members = self._vocabulary.family(key)
            if members and like != key and sentence.key(start - 1) in ("on", "from", "at", "in"):
                sentence.add(Test(condition("subject", "in", members), "subject"), start, start + 1)
            elif members:
                sentence.add(Noun(Term("subject"), like, members, plural=like != key), start, start + 1)

    def _is_filler(self, start: int) -> bool:
        sentence, key = self._sentence, self._sentence.keys[start]
        places = (
            at for at in range(start + 1, len(sentence.keys)) if sentence.keys[at] not in FUNCTION_WORDS
        )
        following = next((sentence.links[place] for place in places), [])
        values = (link for link in following if isinstance(link, Test | Quotation))
        leads_to_a_value = any(not link.leads_with("by", "from") for link in values)
        if key in ("value", "values", "reading"):
            roles = (self._vocabulary.profile(n.term.path).role for n in sentence.of(Noun) if n.end == start)
            return any(role != "key" for role in roles) or sentence.key(start - 1) == "distinct"
        if key in ("log", "logged") and sentence.key(start + 1) in ("in", "on"):
            return leads_to_a_value or any(link.text[0].isupper() for link in sentence.links[start + 1])
        if is_participle(key) and self._restates_column(key, following):
            return True
        return key in lexicon.FILLERS or (key in lexicon.CONNECTIVES and leads_to_a_value)

    def _restates_column(self, verb: str, following: list[Link]) -> bool:
        """Tells whether a verb only repeats a column's name, as in "paid in cash" for `payment`."""
        root = lexicon.IRREGULAR.get(verb) or stem(verb)
        tests = (
            link
            for link in following
            if isinstance(link, Test) and link.leads_with("in", "with", "by", "via")
        )
        paths = {test.path for test in tests if isinstance(test.value, str) and "." in test.path}
        return any(self._vocabulary.name(path).words[0].startswith(root) for path in paths)

    def _cues(self, start: int) -> None:
        sentence, key = self._sentence, self._sentence.keys[start]
        opens = (
            not start or sentence.words[start].text.istitle() or sentence.key(start - 1) in ("please", "you")
        )
        if key in lexicon.CUE_STARTS:
            for end in range(min(start + 5, len(sentence.keys)), start, -1):
                if (words := sentence.keys[start:end]) in lexicon.FILLER_PHRASES:
                    sentence.add(Filler(), start, end)
                    break
                if words in lexicon.CUES:
                    kind, argument, measure = lexicon.CUES[words]
                    if kind in ("unit", "cycle", "periodic") and argument not in ("second", "minute"):
                        term = Cycle(TIME, unit=argument) if kind == "cycle" else Bucket(TIME, unit=argument)
                        signal = not self._vocabulary.is_dated and IMPLIED
                        sentence.add(Noun(term, plural=key.endswith("s")), start, end, signal)
                    elif kind in ("who", "where") and start > 2:
                        sentence.add(Filler(), start, end)  # it only joins a clause
                    elif kind == "list" and not opens:
                        break  # "did we return" gives no order
                    elif kind == "beyond" and sentence.key(end)[:1].isdigit():
                        continue  # "30 or over 50" has no "30 or over"
                    else:
                        sentence.add(Cue(kind, argument, measure), start, end)
                    # "The highest number of staff" may be a count, or a column's value.
                    if words[1:] != ("number", "of"):
                        break
        if key == "oldest" and self._vocabulary.named("age"):
            sentence.add(Cue("extreme", "max", "old"), start, start + 1)
        if (n := ordinal(key)) and sentence.key(start - 1) not in ("per", "each", "every"):
            tails = (("to", "last"), ("last",), ("most", "recent"), ("latest",), ())
            tail = next(tail for tail in tails if sentence.keys[start + 1 :][: len(tail)] == tail)
            sentence.add(Cue("ordinal", str(-n if tail else n)), start, start + 1 + len(tail))
        for end, phrase in sentence.runs[start][:2]:
            if found := _PERCENTILE.fullmatch(phrase.lower()):
                sentence.add(Cue("stat", str(int(found[1] or found[2]) / 100)), start, end)

    def _values(self, start: int) -> None:
        sentence, vocabulary, word = self._sentence, self._vocabulary, self._sentence.words[start]
        for end, phrase in sentence.runs[start]:
            is_small = end == start + 1 and word.key in _SMALL and not (start and phrase.isupper())
            if end > start + 1 and sentence.keys[end - 1] in FUNCTION_WORDS:
                continue
            if not is_small:
                for path, member in vocabulary.members_like(phrase):
                    sentence.add(
                        Test(Compares(vocabulary.term(path), "eq", member), path, member), start, end
                    )
            for spelling in [phrase.strip()] if word.quoted or is_small else forms(phrase):
                held, plural = self._held(spelling), spelling != phrase.strip()
                # A number or a sign does not say which column it is from: "the last 5" are not line 5.
                needs_name = is_small or not re.search(r"[^\W\d_]|\d\D+\d+\D+\d|^/", spelling)
                for path, values in held.items():
                    values = [spelling] if spelling in values and not plural else values
                    test = Test(
                        one_of(path, tuple(values)), path, values[0], needs_name=needs_name, plural=plural
                    )
                    several = len(values) > 1 and f"all the spellings of {quoted(phrase)} are taken"
                    is_change = (path, values[0]) == ("kind", FACT_KIND) and "those are changes, not facts"
                    sentence.add(test, start, end, several, is_change)
                if held:
                    break
        value, _, name = word.key.rpartition("-")
        if not value:
            return
        for path in set(vocabulary.named(name)).intersection(vocabulary.worded):
            for found in vocabulary.column(path).spelt_like(value):
                sentence.add(Test(condition(path, "eq", found), path, found, named=True), start, start + 1)

    def _held(self, spelling: str) -> dict[str, list[Any]]:
        """The values of each column that a spelling may mean. A log's level need not occur."""
        vocabulary = self._vocabulary
        held: dict[str, list[Any]] = {}
        for each in lexicon.SAME_VALUES.get(spelling.lower(), (spelling,)):
            for path, value in vocabulary.values_like(each):
                if (path, value) != ("kind", DEFAULT_KIND) and not vocabulary.profile(path).separator:
                    held.setdefault(path, []).append(value)
        if not held and spelling.lower() in LOG_LEVELS:
            return {path: [spelling] for path in vocabulary.worded if vocabulary.profile(path).is_level}
        return held

    def _status(self, start: int) -> None:
        """Such as "404", "5xx" and "HTTP 500 errors"."""
        sentence = self._sentence
        place = start + (sentence.key(start) == "http")
        if not (found := _STATUS.fullmatch(sentence.key(place))):
            return
        before, after, low = sentence.key(start - 1), sentence.key(place + 1), 100 * int(found[1])
        has_noun = after in ("error", "errors") and low >= 400
        end, plural = place + 1 + has_noun, bool(found[3]) or (has_noun and after == "errors")
        for path in self._vocabulary.statuses:
            if found[2] == "xx":
                limits = [condition(path, "gte", low), condition(path, "lt", low + 100)]
                sentence.add(Test(all_of(limits), path, plural=plural), start, end)
            elif self._vocabulary.column(path).code(status := low + int(found[2])) is not None or plural:
                is_adjective = before in ("many", "any", "most", "fewest", "count", "the", "of", "all")
                counts = singulars(after) and after not in FUNCTION_WORDS and not is_adjective
                counts = not has_noun and bool(counts or (before in ("first", "last") and status == low))
                test = Test(condition(path, "eq", status), path, status, plural=plural)
                sentence.add(test, start, end, counts and f"{status} may say how many")

    def _id(self, start: int) -> None:
        sentence, word = self._sentence, self._sentence.words[start]
        is_named = sentence.key(start - 1) == "id"
        may_be = is_named or word.quoted or not (word.text.isalpha() or word.key in FUNCTION_WORDS)
        fits = len(word.text) <= limits.NAME_BYTES // 4
        if may_be and fits and self._vocabulary.snapshot.entries_by_id([word.text]):
            sentence.add(link := EventId(), start - is_named, start + 1)
            link.text = word.text

    def _columns(self, start: int) -> None:
        sentence, vocabulary = self._sentence, self._vocabulary
        for end, phrase in sentence.runs[start][:_LONGEST_NAME_WORDS]:
            words = words_in_name(phrase)
            ends = (sentence.keys[start], sentence.keys[end - 1])
            if not words or not phrase[-1].isalnum() or not (FUNCTION_WORDS - {"is"}).isdisjoint(ends):
                continue
            for last in forms(words[-1]):
                paths = vocabulary.named("".join((*words[:-1], last)))
                paths = paths or vocabulary.named("".join((*(w for w in words[:-1] if w != "in"), last)))
                lists = vocabulary.named("".join((*words[:-1], last, "s")))  # a label is one of `labels`
                paths = paths or [path for path in lists if vocabulary.profile(path).role == "list"]
                paths = paths or (self._called((*words[:-1], last)) if words not in lexicon.CUES else [])
                for path in (path for path in paths if path != "kind" or vocabulary.kinds != [DEFAULT_KIND]):
                    noun = Noun(vocabulary.term(path), plural=bool(singulars(words[-1])))
                    # "Events" are likelier the rows than a column, and "retweets" a number than a flag.
                    is_flag = last != words[-1] and vocabulary.profile(path).yes is not None
                    is_rows = last in lexicon.ANY_ROW and not words[1:]
                    sentence.add(noun, start, end, (is_rows or is_flag) and IMPLIED)
                if paths:
                    break

    def _called(self, words: tuple[str, ...]) -> list[str]:
        """The columns of which the words are a short name, or else a synonym."""
        vocabulary, spelling = self._vocabulary, "".join(words)
        if spelling in vocabulary.row_nouns or words[-1] in FUNCTION_WORDS:
            return []
        short = [name for name in vocabulary.with_stem(words[-1]) if _is_short_for(words, name)]
        if words[-1] == "time":
            timed = (name for name in vocabulary.names if name.unit in lexicon.SECONDS_IN)
            short += [name for name in timed if name.words == words[:-1]]
        # Beside `document_id` and `template_id`, the "id" of a document is the first; and "document" is too.
        own = [name for name in short if name.words[0] in vocabulary.row_nouns or name.noun == words[-1]]
        if short or spelling not in lexicon.SYNONYMS or (spelling == "author" and vocabulary.speaker):
            return list(dict.fromkeys(name.path for name in own or short))
        meant = lexicon.SYNONYMS[spelling]
        paths = [path for path in vocabulary.paths if vocabulary.name(path).words[-1] in meant]
        if spelling == "ip":
            return [path for path in paths if _ADDRESS.fullmatch(str(vocabulary.column(path).values[0]))]
        return [path for path in paths if path in vocabulary.measures or not meant & {"duration", "amount"}]

    def _rows(self, start: int) -> None:
        sentence, vocabulary, key = self._sentence, self._vocabulary, self._sentence.keys[start]
        for end in (start + 1, start + 2) if key in ("log", "tool", "function") else (start + 1,):
            for noun in forms(sentence.key(end - 1)):
                rows, doubt = Rows(noun, plural=noun != sentence.key(end - 1)), None
                if noun == "call" and TOOL_CALLED in vocabulary.paths:
                    rows.key, rows.predicate = TOOL_CALLED, condition(TOOL_CALLED, "exists", True)
                    if end == start + 1 and not any(
                        isinstance(link, Test) for link in sentence.links[start - 1]
                    ):
                        doubt = "it may ask about calls that were only talked about"
                elif end > start + 1 and key != "log":
                    continue
                elif noun == DEFAULT_KIND and (noun in vocabulary.kinds or not vocabulary.kinds[1:]):
                    rows.predicate = condition("kind", "eq", noun) if vocabulary.kinds[1:] else None
                    sentence.add(Noun(Term(TEXT), plural=rows.plural), start, end, IMPLIED)
                elif noun in vocabulary.row_nouns and not self._is_a_sort(noun):
                    rows.key, rows.predicate = vocabulary.row_nouns[noun]
                elif noun not in lexicon.ANY_ROW:
                    continue
                if end > start + 1:
                    sentence.links[start].clear()  # "tool calls" are neither a role nor a column
                sentence.add(rows, start, end, doubt)
                break

    def _is_a_sort(self, noun: str) -> bool:
        return any(self._vocabulary.profile(path).is_sort for path, _ in self._vocabulary.values_like(noun))


def _is_short_for(words: tuple[str, ...], name: Name) -> bool:
    """Tells whether words are short for a name, as "order" is for `order_id` and "IP" for `client_ip`."""
    if "of" in words:
        return {stem(word) for word in words} - {"of", "the"} == set(map(stem, name.words))
    if name.words[:-1] == words and name.words[-1] in (*KEY_WORDS, "name"):
        return words[-1] not in lexicon.ANY_ROW
    return name.words[-len(words) :] == words and words[-1] not in _VAGUE and not is_participle(words[-1])
