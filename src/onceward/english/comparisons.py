"""Tests that compare a column with a number or a date."""

from collections.abc import Iterator
from datetime import timedelta
from fractions import Fraction
from typing import Any

import numpy as np

from onceward.core.filters import Filter
from onceward.english import lexicon
from onceward.english.guesses import measures_for
from onceward.english.links import Bound, Cue, Dates, Link, Noun, Number, Remark, Test
from onceward.english.signals import IMPLIED, SECOND_CHOICE, Signal
from onceward.english.vocabulary import Vocabulary
from onceward.query.predicates import Compares, Matches, Predicate, all_of, condition
from onceward.query.terms import TEXT, TIME, Derived, Duration, Term

_OTHER_MONEY = frozenset(("usd", "eur", "gbp", "cents", "pence", "minor", "k", "thousands", "millions"))
_LONGEST_SECONDS = 10**12


def with_bounds(rest: list[Link]) -> list[Link]:
    """The links, with one `Bound` in the place of each comparison's words and numbers."""
    links: list[Link] = []
    while rest:
        match rest:
            case [Cue("between"), Number() as low, Number() as high, *_]:
                link: Link = _range_of(low, high).of(*rest[:3])
            case [Number() as low, Number(lead=("to",)) as high, *_] if low.value < high.value:
                link = _range_of(low, high).of(*rest[:2])
            case [Cue("compare", op, measure), Number(n, unit), *_]:
                link = Bound(((op, n),), unit, measure).of(*rest[:2])
            case [Number(n, unit), Cue("beyond", op), *_]:
                link = Bound(((op, n),), unit).of(*rest[:2])
            case [Cue("sign", op) as sign, Noun(), *_]:
                link = Bound(((op, 0),)).of(sign)
            case _:
                link = rest[0]
        links.append(link)
        rest = [later for later in rest if later.start >= link.end]
    return links


def _range_of(first: Number, second: Number) -> Bound:
    """Joins two numbers into a range. The first may leave its unit or its thousands to the second."""
    value, units = first.value, (lexicon.SECONDS_IN.get(first.unit), lexicon.SECONDS_IN.get(second.unit))
    is_short = first.multiple == 1 < second.multiple and value * second.multiple <= second.value
    if is_short:
        value *= second.multiple
    elif units[0] and units[1]:
        value = float(Fraction(str(value)) * Fraction(str(units[0])) / Fraction(str(units[1])))
    is_mixed = len({first.unit, second.unit} - {""}) > 1 and not all(units)
    low, high = sorted((value, second.value))
    bound = Bound((("gte", low), ("lte", high)), second.unit or first.unit)
    return bound.mark((is_short or is_mixed) and "it is not clear in what unit the range starts")


class Comparisons:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    def equal(self, term: Term, value: Any, *remarks: Remark) -> Test:
        return Test(self._compared(term, "eq", value), term.path, value, named=True).of(*remarks)

    def bounded(self, term: Term, bound: Bound, *remarks: Remark) -> Test:
        scale, is_known = self._scale(term, bound.unit)
        scaled = ((op, Fraction(str(number)) * scale) for op, number in bound.limits)
        limits = tuple((op, int(exact) if exact.denominator == 1 else float(exact)) for op, exact in scaled)
        predicate = all_of([self._compared(term, op, limit) for op, limit in limits])
        doubt = not is_known and f"{term} is not known to be in {bound.unit}"
        return Test(predicate, term.path, bound, named=True, limits=limits).of(*remarks, doubt)

    def _compared(self, term: Term, op: str, value: Any) -> Predicate:
        if isinstance(term, Duration):
            value = timedelta(seconds=min(abs(value), _LONGEST_SECONDS))
        is_stored_so = term.path != TEXT and not self._vocabulary.profile(term.path).type.parsed
        return (
            condition(term.path, op, value)
            if type(term) is Term and is_stored_so
            else Compares(term, op, value)
        )

    def _scale(self, term: Term, unit: str) -> tuple[Fraction, bool]:
        """What one of the question's unit is in the column's own, and whether that is known."""
        vocabulary, name = self._vocabulary, self._vocabulary.name(term.path)
        if seconds := lexicon.SECONDS_IN.get(unit):
            own = 1 if isinstance(term, Duration) else lexicon.SECONDS_IN.get(name.unit)
            likely = own or (60 if seconds == 3_600 else seconds)
            has_one_length = seconds <= lexicon.SECONDS_IN["week"]
            return Fraction(str(seconds)) / Fraction(str(likely)), bool(own) and has_one_length
        if unit in lexicon.CURRENCIES:
            others = (_OTHER_MONEY - {lexicon.CURRENCIES[unit]}).intersection(name.words)
            return Fraction(1), not (others or name.unit or vocabulary.with_role("unit"))
        if unit in ("%", "percent") and not 1 < self._range(term.path)[1] <= 100:
            return Fraction(1, 100), False
        return Fraction(1), unit not in lexicon.UNITS or unit in (name.unit, *name.words)

    def _range(self, path: str) -> tuple[float, float]:
        numbers = self._vocabulary.column(path).numbers()
        return np.nanmin(numbers, initial=np.inf), np.nanmax(numbers, initial=-np.inf)

    def of_implied_column(self, bound: Bound) -> Iterator[Test]:
        """A comparison that names no column is of one that suits its unit, or else its numbers."""
        vocabulary, is_money = self._vocabulary, bound.unit in lexicon.CURRENCIES
        word = "took" if bound.unit in lexicon.SECONDS_IN or bound.measure else "worth" if is_money else ""
        terms = measures_for(word, vocabulary)
        terms += [Term(name.path) for name in vocabulary.names if name.unit == bound.unit in lexicon.UNITS]
        suited = [term for term in terms if isinstance(term, Derived) or term.path in vocabulary.measures]
        # "Requests over 2 days" may be those of two days.
        is_said = word and (is_money or (bound.measure and bound.unit)) and len(suited) == 1
        for term in suited:
            is_sure = is_said and vocabulary.name(term.path).words[-1] in lexicon.SYNONYMS[word]
            yield self.bounded(term, bound, bound, not is_sure and IMPLIED)
        for path in () if suited else (*vocabulary.years, *vocabulary.measures):
            low, high = self._range(path)
            if all(low <= number <= high for _, number in bound.limits):
                yield self.bounded(
                    Term(path), bound, bound, Signal("implied", 1 + (path in vocabulary.measures))
                )

    def dated(self, dates: Dates) -> Iterator[Test]:
        """Yields the tests that a date may stand for: on the event's time, or on a column."""
        # A date takes in its own preposition, so one that is left was refused there: "on the last day".
        is_odd = dates.leads_with("on", "at", "to", "by", "from", "about") and dates.lead[-1] != "in"
        dates.mark(is_odd and "it is not clear how the date is meant")
        are_years = all((end.month, end.day, end.hour) == (1, 1, 0) for end in dates.period if end)
        years, is_dated = self._vocabulary.years if are_years else [], self._vocabulary.is_dated
        if is_dated or not years:
            yield self.within(dates, TIME, dates)
        for path in years:
            yield self.within(dates, path, dates, SECOND_CHOICE if is_dated else IMPLIED)

    def within(self, dates: Dates, path: str, *remarks: Remark) -> Test:
        since, until = dates.period
        ends = [(op, end) for op, end in (("gte", since), ("lt", until)) if end]
        if path in self._vocabulary.years:
            if since and until and until.year == since.year + 1:
                return self.equal(Term(path), since.year, *remarks)
            return self.bounded(Term(path), Bound(tuple((op, end.year) for op, end in ends)), *remarks)
        is_moment = bool(since and until and until - since <= timedelta(minutes=1) and not since.minute)
        doubt = is_moment and "it may mean the whole hour, and not its first minute"
        limits = [Compares(Term(path), op, end) for op, end in ends]
        test = Matches(Filter(since=since, until=until)) if path == TIME else all_of(limits)
        return Test(test, path, dates.period).of(*remarks, doubt)
