"""Joins a cover's links into tests on events: a column with its value, a comparison, a "not", an "or"."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from fractions import Fraction
from itertools import islice, takewhile
from typing import Any

import numpy as np

from onceward.core.filters import Filter, quoted
from onceward.english import lexicon
from onceward.english.guesses import measures_for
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
from onceward.query.predicates import (
    Compares,
    Has,
    Matches,
    Predicate,
    all_of,
    condition,
    containing,
    either,
    negated,
)
from onceward.query.terms import TEXT, TIME, Derived, Duration, Term

_MOST_WAYS = 6
_EQUALS = {
    "is",
    "was",
    "are",
    "were",
    "of",
    "=",
    "==",
    "equal",
    "equals",
    "to",
    "by",
    "as",
    "with",
    "either",
    "both",
}
_ARTICLES = {"the", "a", "an", "their", "its"}
_OF_TEXT = ("contain", "starts", "literally")
_OTHER_MONEY = frozenset(("usd", "eur", "gbp", "cents", "pence", "minor", "k", "thousands", "millions"))


def with_tests(cover: Sequence[Link], vocabulary: Vocabulary) -> Iterator[list[Link]]:
    """Each way to read the cover's conditions, as its links with a `Test` in the place of each."""
    # These may stand inside a condition: "did the temperature ever exceed 30".
    aside = [link for link in cover if isinstance(link, Cue) and link.kind in ("ever", "ordinal", "now")]
    links = _with_bounds([link for link in cover if link not in aside])
    for way in islice(_Conditions(vocabulary).ways(links, []), _MOST_WAYS):
        yield sorted(
            [*_with_negations(_with_alternatives(way), vocabulary), *aside], key=lambda link: link.start
        )


def _with_bounds(rest: list[Link]) -> list[Link]:
    links: list[Link] = []
    while rest:
        match rest:
            case [Cue("between"), Number(low), Number(high, unit), *_]:
                link: Link = Bound((("gte", min(low, high)), ("lte", max(low, high))), unit).of(*rest[:3])
            case [Number(low), Number(high, unit, lead=("to",)), *_] if low < high:
                link = Bound((("gte", low), ("lte", high)), unit).of(*rest[:2])
            case [Cue("compare", op, measure), Number(n, unit), *_] | [
                Number(n, unit),
                Cue("beyond", op, measure),
                *_,
            ]:
                link = Bound(((op, n),), unit, measure).of(*rest[:2])
            case [Cue("sign", op) as sign, Noun(), *_]:
                link = Bound(((op, 0),)).of(sign)
            case _:
                link = rest[0]
        links.append(link)
        rest = [later for later in rest if later.start >= link.end]
    return links


class _Conditions:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def ways(self, rest: list[Link], done: list[Link]) -> Iterator[list[Link]]:
        if not rest:
            yield done
        for link in (list(self._next(rest, done)) or rest[:1]) if rest else ():
            yield from self.ways([later for later in rest if later.start >= link.end], [*done, link])

    def _next(self, rest: list[Link], done: list[Link]) -> Iterator[Link]:
        """What the first few links may be together. Nothing, if the first stays as it is."""
        vocabulary = self._vocabulary
        match rest:
            case [Noun() | Cue("tagged") as name, Test() as test, *_] if _names(
                name, test, test.lead, _EQUALS
            ):
                yield Test(test.predicate, test.path, test.value, named=True).of(name, test)
            case [Test() as test, Noun() as name, *_] if _names(name, test, name.lead, {"as"}):
                yield Test(test.predicate, test.path, test.value, named=True).of(test, name)
            case [Noun() as name, Cue("not") as no, Test() as test, *_] if _names(name, test, (), set()):
                yield _negation(Test(test.predicate, test.path, named=True), vocabulary, name, no, test)
            case [Noun(term) as name, Cue("truth", truth) as cue, *_] if self._kind(term) == "boolean":
                yield self._equal(term, truth == "true", name, cue)
            case [Noun(term) as name, Dates() as dates, *_] if type(term) is Term and term.path in (
                TIME,
                *vocabulary.with_role("time"),
                *vocabulary.years,
            ):
                yield self._within(dates, term.path, name, dates)
            case [Noun(term) as name, Bound() as bound, *_] if self._is_number(name):
                yield self._bounded(term, bound, name, bound)
            case [Bound() as bound, Noun(term) as name, *_] if self._is_number(name) and set(name.lead) <= {
                "a",
                "in",
                "of",
            }:
                yield self._bounded(term, bound, bound, name)
            case [Noun(term) as name, Number(n, "") as number, *_] if self._kind(term) == "number" and set(
                number.lead
            ) <= _EQUALS - {"by", "with"}:
                yield self._equal(term, n, name, number)
            case [Rows(key=str(key), plural=False) as rows, Number(n, "", lead=()) as number, *_] if (
                key not in vocabulary.statuses
            ):
                yield self._equal(Term(key), n, rows, number)
            case [Number(n, "") as number, Noun(term, lead=()) as name, *_] if self._is_number(
                name
            ) and number.leads_with("with", "had", "have", "has"):
                yield self._equal(term, n, number, name)
            case [Noun(term) as name, Quotation() | Unknown() as text, *_] if self._may_name(name, text):
                yield self._equal(
                    term, text.text.strip(), name, text, isinstance(text, Unknown) and Signal("absent")
                )
            case [Cue(kind), *_] | [Noun(signals=()), Cue(kind), *_] if kind in _OF_TEXT:
                yield from self._in_text(rest)
            case [Quotation(), *_]:
                yield from self._in_text(rest)
            case [Bound() as bound, *following]:
                yield from self._implied(bound, following, done)
            case [Dates() as dates, *_]:
                yield from self._dated(dates)
            case [Number(n, "") as number, *_] if (first := _before_or(done)) and isinstance(
                first.value, int | float
            ):
                yield self._equal(Term(first.path), n, number)
            case [Number(n, "") as number, *_] if n in range(1000, 2200):
                yield from (self._equal(Term(path), n, number, IMPLIED) for path in vocabulary.years)
            case [Test(needs_name=True) as test, *_]:
                yield Unknown().of(test, Signal("unknown_word"))
            case [Noun(term) as name, *_] if self._kind(term) == "boolean" and not name.leads_with(
                "by", "per", "each"
            ):
                yield Test(condition(term.path, "eq", True), term.path, True).of(name)

    def _kind(self, term: Term) -> str:
        held = self._vocabulary.profile(term.path).type
        return "" if type(term) is not Term else "number" if held.is_number else held.kind

    def _is_number(self, noun: Noun) -> bool:
        # "Orders over 200" compares no `order_id`.
        is_key = self._vocabulary.name(noun.term.path).noun in forms(noun.word)
        return isinstance(noun.term, Duration) or (self._kind(noun.term) == "number" and not is_key)

    def _may_name(self, noun: Noun, text: Link) -> bool:
        is_name = isinstance(text, Quotation) or looks_like_a_code(text.text) or text.text[0].isupper()
        return (
            is_name
            and self._kind(noun.term) == "text"
            and set(text.lead) <= {"is", "was", "="}
            and not noun.signals
        )

    def _compared(self, term: Term, op: str, value: Any) -> Predicate:
        is_plain = (
            type(term) is Term and term.path != TEXT and not self._vocabulary.profile(term.path).type.parsed
        )
        return condition(term.path, op, value) if is_plain else Compares(term, op, value)

    def _equal(self, term: Term, value: Any, *remarks: Remark) -> Test:
        return Test(self._compared(term, "eq", value), term.path, value, named=True).of(*remarks)

    def _bounded(self, term: Term, bound: Bound, *remarks: Remark) -> Test:
        scale, is_known = self._scale(term, bound.unit)
        limits = []
        for op, number in bound.limits:
            exact = Fraction(str(number)) * scale
            limit = int(exact) if exact.denominator == 1 else float(exact)
            limits.append(
                self._compared(
                    term,
                    op,
                    timedelta(seconds=min(abs(limit), 10**12)) if isinstance(term, Duration) else limit,
                )
            )
        test = Test(all_of(limits), term.path, bound, named=True)
        return test.of(*remarks, not is_known and f"{term} is not known to be in {bound.unit}")

    def _scale(self, term: Term, unit: str) -> tuple[Fraction, bool]:
        """What one of the question's unit is in the column's own, and whether that is known."""
        vocabulary, name = self._vocabulary, self._vocabulary.name(term.path)
        if seconds := lexicon.SECONDS_IN.get(unit):
            own = 1 if isinstance(term, Duration) else lexicon.SECONDS_IN.get(name.unit)
            usual = 60 if seconds == 3_600 else seconds
            return Fraction(str(seconds)) / Fraction(str(own or usual)), bool(
                own
            ) and seconds <= lexicon.SECONDS_IN["week"]
        if unit in lexicon.CURRENCIES:
            others = (_OTHER_MONEY - {lexicon.CURRENCIES[unit]}).intersection(name.words)
            return Fraction(1), not (others or name.unit or vocabulary.with_role("unit"))
        is_share = (
            unit in ("%", "percent")
            and not 1 < np.nanmax(vocabulary.column(term.path).numbers(), initial=0) <= 100
        )
        return Fraction(1, 100 if is_share else 1), not is_share

    def _implied(self, bound: Bound, following: list[Link], done: list[Link]) -> Iterator[Link]:
        """A comparison that names no column: that of the one before, or one that suits its unit."""
        vocabulary, last = (
            self._vocabulary,
            next((link for link in done[::-1] if not isinstance(link, Cue)), None),
        )
        if (
            not bound.unit
            and following
            and not following[0].lead
            and not isinstance(following[0], Cue | Dates)
        ):
            yield bound  # it may say how many
        if (
            isinstance(last, Test)
            and isinstance(last.value, Bound)
            and (bound.leads_with("and") or last is not done[-1])
        ):
            yield self._bounded(Term(last.path), bound, bound, IMPLIED)
            return
        word = (
            "took"
            if bound.unit in lexicon.SECONDS_IN or bound.measure
            else "worth"
            if bound.unit in lexicon.CURRENCIES
            else ""
        )
        suited = [
            term
            for term in measures_for(word, vocabulary)
            if isinstance(term, Derived) or term.path in vocabulary.measures
        ]
        for term in suited:
            # "Requests over 2 days" may be those of two days.
            is_said = bound.unit in lexicon.CURRENCIES or (bound.measure and bound.unit)
            is_sure = (
                is_said and not suited[1:] and vocabulary.name(term.path).words[-1] in lexicon.SYNONYMS[word]
            )
            yield self._bounded(term, bound, bound, not is_sure and IMPLIED)
        for path in () if suited else (*vocabulary.years, *vocabulary.measures):
            numbers = vocabulary.column(path).numbers()
            if all(
                np.nanmin(numbers, initial=np.inf) <= n <= np.nanmax(numbers, initial=-np.inf)
                for _, n in bound.limits
            ):
                yield self._bounded(
                    Term(path), bound, bound, Signal("implied", 1 if path in vocabulary.years else 2)
                )

    def _dated(self, dates: Dates) -> Iterator[Link]:
        """A year may be that of the event, or of a column."""
        is_dated = self._vocabulary.is_dated
        # The date's own preposition is part of it. One that is left over was refused there, as in "on the last day".
        dates.mark(
            dates.leads_with("on", "at", "to", "by", "from", "about")
            and dates.lead[-1] != "in"
            and "it is not clear how the date is meant"
        )
        are_years = all((end.month, end.day, end.hour) == (1, 1, 0) for end in dates.period if end)
        years = self._vocabulary.years if are_years else []
        if is_dated or not years:
            yield self._within(dates, TIME, dates)
        yield from (
            self._within(dates, path, dates, SECOND_CHOICE if is_dated else IMPLIED) for path in years
        )

    def _within(self, dates: Dates, path: str, *remarks: Remark) -> Test:
        since, until = dates.period
        ends = [(op, end) for op, end in (("gte", since), ("lt", until)) if end]
        if path in self._vocabulary.years and since and until and until.year == since.year + 1:
            return self._equal(Term(path), since.year, *remarks)
        if path in self._vocabulary.years:
            return self._bounded(Term(path), Bound(tuple((op, end.year) for op, end in ends)), *remarks)
        is_moment = bool(since and until and until - since <= timedelta(minutes=1) and not since.minute)
        test = (
            Matches(Filter(since=since, until=until))
            if path == TIME
            else all_of([Compares(Term(path), *end) for end in ends])
        )
        return Test(test, path, dates.period).of(
            *remarks, is_moment and "it may mean the whole hour, and not its first minute"
        )

    def _in_text(self, rest: list[Link]) -> Iterator[Link]:
        """Such as `contain the word x`, `name starts with "A"` and `"timed out" in the message`."""
        vocabulary, noun = self._vocabulary, rest[0] if isinstance(rest[0], Noun) else None
        cues = [
            c
            for c in takewhile(lambda c: getattr(c, "kind", "") in _OF_TEXT, rest[bool(noun) :])
            if isinstance(c, Cue)
        ]
        taken = rest[: bool(noun) + len(cues) + 1]
        if not isinstance(target := taken[-1], Quotation | Unknown | Test) or (
            cues and set(target.lead) - _ARTICLES
        ):
            return
        match rest[len(taken) :]:
            case [Noun() as after, *_] if not noun and after.leads_with("in"):
                noun, taken = after, [*taken, after]
        if (noun and self._kind(noun.term) != "text") or not target.text.strip():
            return
        phrase, path = target.text, noun.term.path if noun else TEXT
        phrase = (
            target.value
            if isinstance(target, Test) and isinstance(target.predicate, Matches | Has) and target.signals
            else phrase
        )
        doubt = _doubt_about_phrase(target, cues, is_talk=bool(vocabulary.speaker))

        def test(predicate: Predicate, of: str, *remarks: Remark) -> Test:
            link = Test(predicate, of, phrase, named=bool(noun)).of(*taken)
            link.signals = noun.signals if noun and path != TEXT else ()
            return link.mark(doubt, *remarks)

        is_start = any(cue.kind == "starts" for cue in cues)
        yield test(Has(path, phrase, at_start=True) if is_start else containing(path, phrase), path)
        # Whether "errors" holds the word "error" is open, so it is exact only where that changes nothing.
        if (
            path == TEXT
            and not is_start
            and (any(cue.argument == "word" for cue in cues) or not (doubt or isinstance(target, Quotation)))
        ):
            yield test(containing(path, phrase, "word"), path, SECOND_CHOICE)
        if cues and not noun and phrase.lower() not in vocabulary.lines(TEXT):
            yield from (
                test(Has(other, phrase), other)
                for other in vocabulary.worded
                if phrase.lower() in vocabulary.lines(other)
            )


def _doubt_about_phrase(target: Link, cues: list[Cue], *, is_talk: bool) -> Remark:
    if isinstance(target, Quotation):
        has_signs = any(sign in target.text for sign in "*?.+[]()|^$\\%")
        return has_signs and any(cue.word.startswith("match") for cue in cues) and "the text may be a pattern"
    if any(cue.measure == "?" for cue in cues):
        return "people can speak of a thing without that word, and use the word without the thing"
    is_literal = any(cue.kind != "contain" for cue in cues) or looks_like_a_code(target.text)
    return (
        not is_literal
        and (is_talk or bool(singulars(target.text)))
        and f"{quoted(target.text)} may not be meant literally"
    )


def _names(name: Link, test: Test, between: tuple[str, ...], allowed: set[str]) -> bool:
    path = name.term.path if isinstance(name, Noun) else "tags"
    is_column = not isinstance(name, Noun) or (
        not name.members and not isinstance(name.term, Derived) and path != TIME
    )
    return is_column and path == test.path and not test.named and set(between) - _ARTICLES <= allowed


def _before_or(done: list[Link]) -> Test | None:
    match done[-2:]:
        case [Test() as first, Cue("or")]:
            return first
    return None


def _with_alternatives(links: list[Link]) -> list[Link]:
    done: list[Link] = []
    for link in links:
        first, taken, doubt = _before_or(done), 2, None
        if not first and isinstance(link, Test) and done and isinstance(last := done[-1], Test):
            # Two values of one column never mean "both": no one asks for a count that must be zero.
            are_values = isinstance(last.value, str | int) and isinstance(link.value, str | int)
            if last.path == link.path not in ("tags", TEXT) and are_values and link.lead in ((), ("and",)):
                first, taken, doubt = last, 1, f"either {quoted(last.text)} or {quoted(link.text)} is taken"
        if first and isinstance(link, Test):
            path = link.path if first.path == link.path else ""
            joined = Test(
                either(first.predicate, link.predicate),
                path,
                first.value,
                first.named or link.named,
                plural=link.plural,
            )
            done[-taken:] = [
                joined.of(
                    *done[-taken:], link, doubt, not path and 'it is not clear how far the "or" reaches'
                )
            ]
        else:
            done.append(link)
    return done


def _with_negations(links: list[Link], vocabulary: Vocabulary) -> list[Link]:
    done: list[Link] = []
    for link in links:
        # A verb may stand between: "weren't sent from the phone".
        no = next((other for other in done[:-3:-1] if isinstance(other, Cue | Test | Noun)), None)
        kind = no.kind if isinstance(no, Cue) else ""
        if no and isinstance(link, Test) and (kind == "not" or no.word == "without"):
            link = _negation(link, vocabulary, no, link)
        elif (
            no
            and isinstance(link, Noun)
            and "." in link.term.path
            and (kind == "missing" or (kind == "not" and link.leads_with("have")))
        ):
            link = presence(link, vocabulary, no)
        else:
            no = None
        done = [*(other for other in done if other is not no), link]
    return done


def _negation(test: Test, vocabulary: Vocabulary, *links: Link) -> Test:
    is_sparse = "." in test.path and len(vocabulary.column(test.path).rows) < vocabulary.snapshot.seq
    doubt = not vocabulary.kinds[1:] and is_sparse and f"events with no {Term(test.path)} at all are taken in"
    return Test(negated(test.predicate), test.path, named=test.named, plural=test.plural).of(*links, doubt)


def presence(noun: Noun, vocabulary: Vocabulary, no: Link | None = None) -> Test:
    """As in "had tolls" or "had no tip". Where a measure can be 0, that is how it is absent."""
    path, column = noun.term.path, vocabulary.column(noun.term.path)
    blank = next((value for value in (0, "None", "none") if column.code(value) is not None), None)
    if blank is None or (no and no.word == "missing") or (blank == 0 and path not in vocabulary.measures):
        return Test(condition(path, "exists", not no), path, named=True).of(no, noun)
    is_sure = no and len(column.rows) == vocabulary.snapshot.seq
    test = condition(path, "eq" if no else "gt" if blank == 0 else "ne", blank)
    return Test(test, path, named=True).of(
        no, noun, not is_sure and f"{quoted(blank)} is taken for no {noun.term}"
    )
