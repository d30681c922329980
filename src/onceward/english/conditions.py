"""Joins a cover's links into tests on events: a column with its value, a phrase, a "not", an "or"."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile

from onceward.core.periods import Period
from onceward.core.values import quoted
from onceward.english.comparisons import Comparisons, with_bounds
from onceward.english.links import (
    Bound,
    Cue,
    Dates,
    Link,
    Noun,
    Number,
    Quotation,
    Remark,
    Rows,
    Test,
    Unknown,
)
from onceward.english.signals import IMPLIED, SECOND_CHOICE, Signal
from onceward.english.vocabulary import Vocabulary
from onceward.english.words import forms, looks_like_a_code, singulars
from onceward.query.predicates import Has, Matches, Predicate, condition, containing, either, negated
from onceward.query.terms import TEXT, TIME, Derived, Duration, Term

_MOST_WAYS = 6
_EQUALS = {"is", "was", "are", "were", "of", "=", "==", "equal", "equals", "to", "as", "either", "both"}
_ARTICLES = {"the", "a", "an", "their", "its"}
_OF_TEXT = ("contain", "starts", "literally")


def with_tests(cover: Sequence[Link], vocabulary: Vocabulary) -> Iterator[list[Link]]:
    """Each way to read the cover's conditions, as its links with a `Test` in the place of each."""
    # These may stand inside a condition: "did the temperature ever exceed 30".
    aside = [link for link in cover if isinstance(link, Cue) and link.kind in ("ever", "ordinal", "now")]
    links = with_bounds([link for link in cover if link not in aside])
    for way in islice(_Conditions(vocabulary).ways(links, []), _MOST_WAYS):
        joined = _with_negations(_with_alternatives(way), vocabulary)
        yield sorted([*joined, *aside], key=lambda link: link.start)


class _Conditions:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._compare = Comparisons(vocabulary)

    def ways(self, rest: list[Link], done: list[Link]) -> Iterator[list[Link]]:
        if not rest:
            yield done
            return
        named = self._named(rest) or self._named_last(rest)
        for link in [named] if named else list(self._unnamed(rest, done)) or rest[:1]:
            yield from self.ways([later for later in rest if later.start >= link.end], [*done, link])

    def _named(self, rest: list[Link]) -> Test | None:
        """A column and then what it must hold, as in "level is ERROR" and "fare over 50"."""
        name, vocabulary, compare = rest[0], self._vocabulary, self._compare
        term = name.term if isinstance(name, Noun) else Term("tags")
        if not isinstance(name, Noun) and not (isinstance(name, Cue) and name.kind == "tagged"):
            return None
        kind = self._kind(term)
        match rest[1:]:
            case [Test() as test, *_] if _is_of(test, name) and _only(test.lead, _EQUALS | {"by", "with"}):
                return Test(test.predicate, test.path, test.value, named=True).of(name, test)
            case [Cue("not") as no, Test() as test, *_] if _is_of(test, name):
                return _negation(replace(test, named=True), vocabulary, name, no, test)
            case [Cue("truth", truth) as cue, *_] if kind == "boolean":
                return compare.equal(term, truth == "true", name, cue)
            case [Dates() as dates, *_] if kind and term.path in (TIME, *vocabulary.times, *vocabulary.years):
                return compare.within(dates, term.path, name, dates)
            case [Bound() as bound, *_] if self._is_number(name):
                return compare.bounded(term, bound, name, bound)
            case [Number(n, "") as number, *_] if kind == "number" and set(number.lead) <= _EQUALS:
                return compare.equal(term, n, name, number)
            case [Quotation() | Unknown() as text, *_] if kind == "text" and _may_be_value(text, name):
                absent = isinstance(text, Unknown) and Signal("absent")
                return compare.equal(term, text.text.strip(), name, text, absent)
        return None

    def _named_last(self, rest: list[Link]) -> Test | None:
        """Such as "ERROR level", "over 3 passengers" and "order 7"."""
        match rest[:2]:
            case [Test() as test, Noun() as name] if _is_of(test, name) and _only(name.lead, {"as"}):
                return Test(test.predicate, test.path, test.value, named=True).of(test, name)
            case [Bound() as bound, Noun() as name] if self._is_number(name):
                is_joined = set(name.lead) <= {"a", "in", "of"}
                return self._compare.bounded(name.term, bound, bound, name) if is_joined else None
            case [Number(n, "") as number, Noun(lead=()) as name] if self._is_number(name):
                is_had = number.leads_with("with", "had", "have", "has")
                return self._compare.equal(name.term, n, number, name) if is_had else None
            case [Rows(key=str(key), plural=False) as rows, Number(n, "", lead=()) as number]:
                is_key = key not in self._vocabulary.statuses
                return self._compare.equal(Term(key), n, rows, number) if is_key else None
        return None

    def _unnamed(self, rest: list[Link], done: list[Link]) -> Iterator[Link]:
        """What else the first few links may be. Nothing, if the first stays as it is."""
        compare, first = self._compare, _before_or(done)
        match rest:
            case [Cue(kind), *_] | [Noun(signals=()), Cue(kind), *_] if kind in _OF_TEXT:
                yield from self._in_text(rest)
            case [Quotation(), *_]:
                yield from self._in_text(rest)
            case [Bound() as bound, *following]:
                yield from self._lone_bound(bound, following[0] if following else None, done)
            case [Dates() as dates, *_]:
                yield from compare.dated(dates)
            case [Number(n, "") as number, *_] if first and isinstance(first.simplest[0].value, int | float):
                yield compare.equal(Term(first.simplest[0].path), n, number)
            case [Number(n, "") as number, *_] if n in range(1000, 2200):
                yield from (compare.equal(Term(path), n, number, IMPLIED) for path in self._vocabulary.years)
            case [Test(needs_name=True) as test, *_]:
                yield Unknown().of(test, Signal("unknown_word"))
            case [Noun(term) as name, *_] if type(term) is Term and not name.leads_with("by", "per", "each"):
                yield from self._flag(name)

    def _flag(self, name: Noun) -> Iterator[Link]:
        """Reads a flag's name as a test that it is set. A column of 0 and 1 may be a measure too."""
        path, profile = name.term.path, self._vocabulary.profile(name.term.path)
        if profile.yes is not None:
            test = Test(condition(path, "eq", profile.yes), path, True, plural=name.plural)
            yield test.of(name, profile.type.is_number and IMPLIED)
            if profile.type.is_number:
                yield name

    def _kind(self, term: Term) -> str:
        held = self._vocabulary.profile(term.path).type
        return "" if type(term) is not Term else "number" if held.is_number else held.kind

    def _is_number(self, link: Link) -> bool:
        # "Orders over 200" compares no `order_id`.
        if not isinstance(link, Noun) or self._vocabulary.name(link.term.path).noun in forms(link.word):
            return False
        return isinstance(link.term, Duration) or self._kind(link.term) == "number"

    def _lone_bound(self, bound: Bound, following: Link | None, done: list[Link]) -> Iterator[Link]:
        if not bound.unit and following and not following.lead and not isinstance(following, Cue | Dates):
            yield bound  # it may say how many
        match next((link for link in done[::-1] if not isinstance(link, Cue)), None):
            case Test(value=Bound()) as last if bound.leads_with("and") or last is not done[-1]:
                yield self._compare.bounded(Term(last.path), bound, bound, IMPLIED)
            case _:
                yield from self._compare.of_implied_column(bound)

    def _in_text(self, rest: list[Link]) -> Iterator[Link]:
        """Such as `contain the word x`, `name starts with "A"` and `"timed out" in the message`."""
        vocabulary, noun = self._vocabulary, rest[0] if isinstance(rest[0], Noun) else None
        leading = takewhile(lambda link: isinstance(link, Cue) and link.kind in _OF_TEXT, rest[bool(noun) :])
        cues = [cue for cue in leading if isinstance(cue, Cue)]
        taken = rest[: bool(noun) + len(cues) + 1]
        target = taken[-1]
        if not isinstance(target, Quotation | Unknown | Test) or (cues and not _only(target.lead, set())):
            return
        match rest[len(taken) :]:
            case [Noun() as after, *_] if not noun and after.leads_with("in"):
                noun, taken = after, [*taken, after]
        phrase, path = target.text, noun.term.path if noun else TEXT
        if (noun and self._kind(noun.term) != "text") or not phrase.strip():
            return
        if isinstance(target, Test) and isinstance(target.predicate, Matches | Has) and target.signals:
            phrase = target.value  # as the text spells it
        doubt = _doubt_about_phrase(target, cues, is_talk=bool(vocabulary.speaker))

        def test(predicate: Predicate, of: str, *remarks: Remark) -> Test:
            link = Test(predicate, of, phrase, named=bool(noun)).of(*taken)
            link.signals = noun.signals if noun and path != TEXT else ()
            return link.mark(doubt, *remarks)

        is_start = any(cue.kind == "starts" for cue in cues)
        yield test(Has(path, phrase, at_start=True) if is_start else containing(path, phrase), path)
        # Whether "errors" holds the word "error" is open, so it is exact only where that changes nothing.
        may_be_word = any(cue.argument == "word" for cue in cues) or not (
            doubt or isinstance(target, Quotation)
        )
        if path == TEXT and may_be_word and not is_start:
            yield test(containing(path, phrase, "word"), path, SECOND_CHOICE)
        if cues and not noun and phrase.lower() not in vocabulary.lines(TEXT):
            holders = (other for other in vocabulary.worded if phrase.lower() in vocabulary.lines(other))
            yield from (test(Has(other, phrase), other) for other in holders)


def _doubt_about_phrase(target: Link, cues: list[Cue], *, is_talk: bool) -> Remark:
    if isinstance(target, Quotation):
        has_signs = any(sign in target.text for sign in "*?.+[]()|^$\\%")
        return has_signs and any(cue.word.startswith("match") for cue in cues) and "the text may be a pattern"
    if any(cue.measure == "?" for cue in cues):
        return "people can speak of a thing without that word, and use the word without the thing"
    if any(cue.kind != "contain" for cue in cues) or looks_like_a_code(target.text):
        return None
    return (is_talk or bool(singulars(target.text))) and f"{quoted(target.text)} may not be meant literally"


def _only(words: tuple[str, ...], allowed: set[str]) -> bool:
    return set(words) - _ARTICLES <= allowed


def _is_of(test: Test, name: Link) -> bool:
    """Whether the link names the column that the test is of."""
    if not isinstance(name, Noun):
        return test.path == "tags" and not test.named
    is_column = not name.members and not isinstance(name.term, Derived) and name.term.path != TIME
    return is_column and name.term.path == test.path and not test.named


def _may_be_value(text: Link, name: Link) -> bool:
    is_name = isinstance(text, Quotation) or looks_like_a_code(text.text) or text.text[0].isupper()
    return is_name and set(text.lead) <= {"is", "was", "="} and isinstance(name, Noun) and not name.signals


def _before_or(done: list[Link]) -> Test | None:
    match done[-2:]:
        case [Test() as first, Cue("or")]:
            return first
    return None


def _with_alternatives(links: list[Link]) -> list[Link]:
    done: list[Link] = []
    doubt: Remark
    for link in links:
        match done[-2:], link:
            case [Test() as first, Cue("or") as cue], Test() as second:
                doubt = cue.argument == "versus" and "it may ask for a difference or a ratio"
                done[-2:] = [_either(first, second).of(first, cue, second, doubt)]
            case [*_, Test() as first], Test(lead=() | ("and",)) as second if _exclude_each_other(
                first, second
            ):
                doubt = f"either {quoted(first.text)} or {quoted(second.text)} is taken"
                done[-1] = _either(first, second).of(first, second, doubt)
            case _:
                done.append(link)
    return done


def _exclude_each_other(first: Test, second: Test) -> bool:
    """Two values of one column, or two days, never mean "both": no one asks for a count that must be zero."""
    if first.path != second.path or first.path in ("tags", TEXT):
        return False
    if isinstance(first.value, Period) and isinstance(second.value, Period):
        return all((*first.value, *second.value)) and second.lead == ("and",)
    return isinstance(first.value, str | int) and isinstance(second.value, str | int)


def _either(first: Test, second: Test) -> Test:
    path = first.path if first.path == second.path else ""
    if first.opposite and path:  # "status not 200 or 304"
        denied = _either(first.opposite, second)
        return Test(negated(denied.predicate), path, named=True, opposite=denied)
    test = Test(either(first.predicate, second.predicate), path, first.value, first.named or second.named)
    test.plural, test.members = second.plural, (first, second)
    return test.mark(not path and 'it is not clear how far the "or" reaches')


def _with_negations(links: list[Link], vocabulary: Vocabulary) -> list[Link]:
    done: list[Link] = []
    for link in links:
        # A verb may stand between: "weren't sent from the phone".
        no = next((other for other in done[:-3:-1] if isinstance(other, Cue | Test | Noun)), None)
        kind = no.kind if isinstance(no, Cue) else ""
        is_lacking = kind == "missing" or (kind == "not" and link.leads_with("have"))
        if no and isinstance(link, Test) and (kind == "not" or no.word == "without"):
            link = _negation(link, vocabulary, no, link)
        elif isinstance(link, Noun) and "." in link.term.path and is_lacking:
            link = presence(link, vocabulary, no)
        else:
            no = None
        done = [*(other for other in done if other is not no), link]
    return done


def _negation(test: Test, vocabulary: Vocabulary, *links: Link) -> Test:
    is_sparse = "." in test.path and len(vocabulary.column(test.path).rows) < vocabulary.snapshot.seq
    doubt = not vocabulary.kinds[1:] and is_sparse and f"events with no {Term(test.path)} at all are taken in"
    return Test(negated(test.predicate), test.path, named=test.named, plural=test.plural, opposite=test).of(
        *links, doubt
    )


def presence(noun: Noun, vocabulary: Vocabulary, no: Link | None = None) -> Test:
    """Makes the test for "had tolls" or "had no tip". A measure that can be 0 is absent when it is."""
    path, column = noun.term.path, vocabulary.column(noun.term.path)
    blank = next((value for value in (0, "None", "none") if column.code(value) is not None), None)
    has_it = Test(
        condition(path, "gt", 0) if blank == 0 else condition(path, "exists", True), path, named=True
    )
    opposite = has_it.of(noun) if no else None
    if blank is None or (no and no.word == "missing") or (blank == 0 and path not in vocabulary.measures):
        return Test(condition(path, "exists", not no), path, named=True, opposite=opposite).of(no, noun)
    is_sure = no and len(column.rows) == vocabulary.snapshot.seq
    doubt = not is_sure and f"{quoted(blank)} is taken for no {noun.term}"
    test = condition(path, "eq" if no else "gt" if blank == 0 else "ne", blank)
    return Test(test, path, named=True, opposite=opposite).of(no, noun, doubt)
