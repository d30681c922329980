"""Tests on events: those that a filter can say, and those that need SQL."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any

from onceward.core.conditions import Condition, Contains
from onceward.core.filters import Filter
from onceward.core.times import iso
from onceward.core.values import quoted
from onceward.query.quoting import literal
from onceward.query.terms import TEXT, Term
from onceward.query.translation import Translator

SIGNS = {"eq": "=", "like": "=", "gt": ">", "gte": ">=", "lt": "<", "lte": "<="}


@dataclass(frozen=True, slots=True)
class Matches:
    where: Filter

    def sql(self, translator: Translator) -> str:
        return " and ".join(translator.tests(self.where))

    def __str__(self) -> str:
        return str(self.where)


@dataclass(frozen=True, slots=True)
class Has:
    """Tests that a column's text holds a phrase, in any case, or with `at_start` begins with it."""

    path: str
    phrase: str
    at_start: bool = False

    def sql(self, translator: Translator) -> str:
        cell = Term(self.path).sql(translator)
        cell = f"array_to_string({cell}, ', ')" if translator.schema.is_in_list(self.path) else cell
        function = "starts_with" if self.at_start else "contains"
        return f"{function}(lower({cell}), {literal(self.phrase.lower())})"

    def __str__(self) -> str:
        return f"{Term(self.path)} {'starts with' if self.at_start else 'contains'} {quoted(self.phrase)}"


@dataclass(frozen=True, slots=True)
class Compares:
    term: Term
    op: str
    value: Any

    def sql(self, translator: Translator) -> str:
        term, value = self.term.sql(translator), self.value
        if isinstance(value, timedelta):
            written = f"to_seconds({value.total_seconds()!r})"
        elif isinstance(value, time):
            written = f"time '{value}'"
        else:
            written = translator.time(value) if isinstance(value, datetime) else literal(value)
        if self.op == "like":
            return f"lower({term}) = lower({written})"
        if self.term.separator:
            return f"list_contains({term}, {written})"
        return f"{term} {SIGNS[self.op]} {written}"

    def __str__(self) -> str:
        value = self.value
        if isinstance(value, time | timedelta | datetime):
            shown = iso(value) if isinstance(value, datetime) else str(value)
        else:
            shown = quoted(value)
        return f"{self.term} {'has' if self.term.separator else SIGNS[self.op]} {shown}"


@dataclass(frozen=True, slots=True)
class Not:
    test: "Predicate"

    def sql(self, translator: Translator) -> str:
        return f"({self.test.sql(translator)}) is not true"

    def __str__(self) -> str:
        return f"not ({self.test})"


@dataclass(frozen=True, slots=True)
class Joined:
    """Tests of which all must hold ("and"), or one ("or")."""

    word: str
    tests: "tuple[Predicate, ...]"

    def sql(self, translator: Translator) -> str:
        return f"({f' {self.word} '.join(test.sql(translator) for test in self.tests)})"

    def __str__(self) -> str:
        return f"({f' {self.word} '.join(map(str, self.tests))})"


Predicate = Matches | Has | Compares | Not | Joined


def condition(path: str, op: str, value: Any) -> Matches:
    return Matches(Filter((Condition(path, op, value),)))


def one_of(path: str, values: tuple[Any, ...]) -> Matches:
    return condition(path, "in", values) if values[1:] else condition(path, "eq", values[0])


def containing(path: str, phrase: str, mode: str = "any") -> Predicate:
    return Matches(Filter(contains=(Contains(phrase, mode),))) if path == TEXT else Has(path, phrase)


def sole_condition(test: Predicate) -> Condition | None:
    if isinstance(test, Matches) and test.where == Filter(test.where.conditions[:1]):
        return next(iter(test.where.conditions), None)
    return None


def terms_in(test: Predicate) -> list[Term]:
    """The terms that it tests."""
    if isinstance(test, Matches):
        return [Term(each.column) for each in test.where.conditions]
    if isinstance(test, Not | Joined):
        return [
            term for each in ([test.test] if isinstance(test, Not) else test.tests) for term in terms_in(each)
        ]
    return [test.term if isinstance(test, Compares) else Term(test.path)]


def all_of(tests: Sequence[Predicate]) -> Predicate:
    where = as_filter(tests)
    return Matches(where) if where is not None else Joined("and", tuple(tests)) if tests[1:] else tests[0]


def negated(test: Predicate) -> Predicate:
    match sole_condition(test):
        case Condition(path, "eq" | "in") as plain:
            return Matches(Filter(tuple(Condition(path, "ne", value) for value in plain.named)))
        case Condition(path, "exists", value):
            return condition(path, "exists", not value)
    return Not(test)


def either(first: Predicate, second: Predicate) -> Predicate:
    a, b = sole_condition(first), sole_condition(second)
    if a and b and a.column == b.column and {a.op, b.op} <= {"eq", "in"}:
        return one_of(a.column, tuple(dict.fromkeys(a.named + b.named)))
    before = first.tests if isinstance(first, Joined) and first.word == "or" else (first,)
    return Joined("or", (*before, second))


def as_filter(tests: Sequence[Predicate]) -> Filter | None:
    """The filter that says all of these tests, if there is one."""
    where = Filter()
    for test in tests:
        if not isinstance(test, Matches):
            return None
        where &= test.where
    return where
