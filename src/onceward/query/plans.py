"""What a question asks for. Each plan is a typed query where there is one, and else a statement of SQL."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from onceward.core.filters import EVERYTHING, Filter
from onceward.core.queries import Query
from onceward.query.predicates import SIGNS, Matches, Predicate, as_filter, terms_in
from onceward.query.terms import TEXT, TIME, Bucket, Duration, Term
from onceward.query.translation import Translator, Untranslatable, joined

_GIVEN = {
    "groups": "the groups",
    "count": "their number",
    "any": "whether there is any",
    "none": "whether there is none",
}


@dataclass(frozen=True, slots=True)
class Measure:
    """What is worked out over the rows.

    `op` is count, distinct, sum, mean, min, max or quantile; `at` is the quantile's place.
    """

    op: str
    term: Term | None = None
    at: float = 0.5

    def sql(self, cell: str | None) -> str:
        if self.op == "quantile":
            return f"median({cell})" if self.at == 0.5 else f"quantile_cont({cell}, {self.at})"
        if self.op in ("count", "distinct"):
            return "count(*)" if self.op == "count" else f"count(distinct {cell})"
        function = "avg" if self.op == "mean" else self.op
        if function in ("avg", "sum") and isinstance(self.term, Duration):
            return f"to_seconds({function}(epoch({cell})))"
        return f"{function}({cell})"

    @property
    def name(self) -> str:
        if self.op == "quantile":
            return "median" if self.at == 0.5 else f"percentile {100 * self.at:g}"
        return self.op

    def __str__(self) -> str:
        if self.op == "distinct":
            return f"number of distinct {self.term}"
        return f"{self.name} of {self.term}" if self.term else self.name


COUNT = Measure("count")
_THE_TEXT = Term(TEXT)


class Having(NamedTuple):
    """A limit on a group's measure, taken over those of its events that pass the test `among`."""

    measure: Measure
    op: str
    limit: float
    among: Predicate | None = None

    def __str__(self) -> str:
        return f"{self.measure}{f' with {self.among}' * bool(self.among)} {SIGNS[self.op]} {self.limit:g}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    tests: tuple[Predicate, ...] = ()

    def query(self, translator: Translator, within: Filter) -> tuple[Query, str]:
        """The query, confined by the caller's filter, and its rule in words."""
        where = as_filter(self.tests)
        is_plain = where is not None and not any(_needs_sql(term, translator) for term in self.terms)
        if is_plain and where is not None and (query := self.typed(where, within)):
            return query, str(query)
        tests = (*self.tests, Matches(within)) if within else self.tests
        self._check_lists(translator)
        # One filter, so that tests on the fields of a list's items are of the same item.
        merged: list[Predicate] = [test for test in tests if not isinstance(test, Matches)]
        if plain := as_filter([test for test in tests if isinstance(test, Matches)]):
            merged.insert(0, Matches(plain))
        statement = self.sql(translator, [test.sql(translator) for test in merged])
        said = ", ".join(map(str, merged))
        joint = " " if said.startswith(("from ", "before ", "tagged ")) else " with "
        return Query("sql", sql=statement), self.words(f"events{joint}{said}" if said else "events")

    def _check_lists(self, translator: Translator) -> None:
        """Raises `Untranslatable` if one list item's fields must stay together, which takes a typed query."""
        is_in_list = translator.schema.is_in_list
        terms = [term.path for term in self.terms if term.path != TIME and is_in_list(term.path)]
        tested = [term.path for test in self.all_tests for term in terms_in(test)]
        if terms[1:] or (terms and any("." in path and is_in_list(path) for path in tested)):
            raise Untranslatable

    @property
    def all_tests(self) -> tuple[Predicate, ...]:
        """Its tests, with those that pick out a part of the selected events."""
        return self.tests

    @property
    def terms(self) -> list[Term]:
        return []

    @property
    def most_rows(self) -> int | None:
        """The number of rows that the answer should have. More than this are a tie."""
        return None

    def typed(self, where: Filter, within: Filter) -> Query | None:
        return None

    def sql(self, translator: Translator, tests: list[str]) -> str:
        raise NotImplementedError

    def words(self, events: str) -> str:
        raise NotImplementedError


def _needs_sql(term: Term, translator: Translator) -> bool:
    """Tells whether only SQL can compute a term, as with numbers that are stored as text."""
    type = translator.schema.value_type(term.path)
    return term != Term(TIME) and (term.typed is None or (type.parsed and type.is_number))


@dataclass(frozen=True, slots=True, kw_only=True)
class Aggregate(Plan):
    """Measures of all the events, or of groups.

    `give` is as in a typed query. "most" and "least" give the `top` few groups, or the one in a `place`.
    `having` keeps the groups that are within limits. `then` is a further measure over the groups' values, and
    `per` makes the count a rate.
    """

    measures: tuple[Measure, ...] = (COUNT,)
    by: Term | None = None
    and_by: Term | None = None
    give: str | None = None
    top: int = 1
    place: int = 1
    having: tuple[Having, ...] = ()
    then: Measure | None = None
    per: str | None = None

    @property
    def terms(self) -> list[Term]:
        measures = (*self.measures, *(each.measure for each in self.having))
        return [term for term in (self.by, self.and_by, *(measure.term for measure in measures)) if term]

    @property
    def all_tests(self) -> tuple[Predicate, ...]:
        return (*self.tests, *(each.among for each in self.having if each.among))

    @property
    def most_rows(self) -> int | None:
        return self.top if self.give in ("most", "least") else None

    def typed(self, where: Filter, within: Filter) -> Query | None:
        measure, *others = self.measures
        is_nested = self.top * self.place > 1 or self.having or self.then or self.and_by
        if others or measure.op == "quantile" or is_nested or not all(term.typed for term in self.terms):
            return None
        field, by = (term.typed if term else None for term in (measure.term, self.by))
        if self.give == "none":
            return Query("none", where & within)
        op = "rate" if self.per else measure.op
        return Query(op, where & within, field=field, by=by, per=self.per, give=self.give)

    def sql(self, translator: Translator, tests: list[str]) -> str:
        if self.per:
            raise Untranslatable  # only a typed query knows the length of a rate's period
        sources = ["events"]

        def cell(term: Term | None) -> str | None:
            if not term or not term.is_list(translator):
                return term.sql(translator) if term else None
            name = f"member{len(sources)}"
            # An event is in each of its groups once.
            members = f"list_distinct({term.sql(translator)})" if term is self.by else term.sql(translator)
            sources.append(f"unnest({members}) as {name}s({name})")
            return name

        def limit(each: Having) -> str:
            among = f" filter ({each.among.sql(translator)})" if each.among else ""
            return f"{each.measure.sql(cell(each.measure.term))}{among} {SIGNS[each.op]} {each.limit!r}"

        keys, limits = (
            [key for key in (cell(self.by), cell(self.and_by)) if key],
            list(map(limit, self.having)),
        )
        measure, *others = (each.sql(cell(each.term)) for each in self.measures)
        rows = f"from {', '.join(sources)}{joined([*tests, *(f'{key} is not null' for key in keys)])}"
        if not keys:
            tested = {"any": " > 0", "none": " = 0"}.get(self.give or "", "")
            return f"select {', '.join([measure + tested, *others])} {rows}"
        group, places = ", ".join(keys), "1, 2" if keys[1:] else "1"
        if self.measures[0].term and not others:
            limits.append(f"{measure} is not null")
        having = f" having {' and '.join(limits)}" if limits else ""
        groups = f"{rows} group by {places}{having}"
        if self.then:
            return f"select {self.then.sql('value')} from (select {group}, {measure} as value {groups})"
        if self.give in ("most", "least"):
            order = f"{measure}{' desc' * (self.give == 'most')}"
            return f"select {group} {groups} {_best(order, self.top, self.place)}, 1"
        if self.give == "count":
            return f"select count(*) from (select {group} {groups})"
        if self.give:
            return _as_list(f"select {group} {groups} order by 1")
        return f"select {', '.join([group, measure, *others])} {groups} order by {places}"

    def words(self, events: str) -> str:
        measures = " and ".join(map(str, self.measures))
        measured = f"{measures} {'of' if self.measures == (COUNT,) else 'in'} {events}"
        parts = [f"{self.then.name} of the {measured}" if self.then else measured]
        if self.by:
            parts.append(f"by {self.by} and {self.and_by}" if self.and_by else f"by {self.by}")
        if self.having:
            parts.append(f"having {' and '.join(map(str, self.having))}")
        if self.give:
            best = f"the {f'{self.top} groups' if self.top > 1 else 'group'} with the {self.give}"
            best += f", in place {self.place}" if self.place > 1 else ""
            parts.append(f"giving {_GIVEN.get(self.give, best)}")
        return ", ".join(parts)


@dataclass(frozen=True, slots=True, kw_only=True)
class Listing(Plan):
    """Parts of the events: of all of them, or of the `top` few in an order."""

    show: tuple[Term, ...]
    order: Term | None = None
    descending: bool = False
    top: int | None = None
    place: int = 1
    distinct: bool = False

    @property
    def terms(self) -> list[Term]:
        return [*self.show, *filter(None, [self.order])]

    @property
    def most_rows(self) -> int | None:
        return self.top

    def typed(self, where: Filter, within: Filter) -> Query | None:
        if (self.top, self.place) != (1, 1) or self.show[1:] or not self.order or not self.order.typed:
            return None
        op = "max" if self.descending else "min"
        return Query(op, where & within, field=self.order.typed, give=_part(self.show[0]))

    def sql(self, translator: Translator, tests: list[str]) -> str:
        shown = ", ".join(replace(term, separator=None).sql(translator) for term in self.show)
        if self.distinct and not self.order:
            return f"select distinct {shown} from events{joined(tests)} order by all"
        key, direction = (self.order or Term(TIME)).sql(translator), " desc" * self.descending
        matches = f"select {shown} from events{joined(tests)}"
        if not self.top:
            return f"{matches} order by {f'{key}{direction}, ' * bool(self.order)}seq"
        if key == TIME:
            return f"{matches} order by ts{direction}, seq{direction} limit {self.top}"
        best = f"{_best(key + direction, self.top, self.place)}, seq"
        return f"select {shown} from events{joined([*tests, f'{key} is not null'])} {best}"

    def words(self, events: str) -> str:
        shown = f"{'distinct ' * self.distinct}{', '.join(map(str, self.show))} of {events}"
        if self.top:
            end = "greatest" if self.descending else "least"
            which = f"number {self.place} of those" if self.place > 1 else f"the {self.top}"
            return f"{shown}, for {which} with the {end} {self.order}"
        return f"{shown}, by {self.order}{', descending' * self.descending}" if self.order else shown


def _as_list(statement: str) -> str:
    """Wraps a statement so that its value is a list, even of one member."""
    return f"select array({statement})"


def _best(order: str, top: int, place: int) -> str:
    """Writes the clause that keeps the best rows. Ties are kept, so that the result shows them."""
    test = f"= {place}" if place > 1 else f"<= {top}"
    return f"qualify {'dense_' * (place > 1)}rank() over (order by {order}) {test} order by {order}"


def _part(term: Term) -> str | None:
    return "at" if term.path == TIME else term.typed


@dataclass(frozen=True, slots=True, kw_only=True)
class OneEvent(Plan):
    """A part of the event with an `id`, the `n`-th match or the only one; or of its neighbour on a `side`.

    With `expected`, whether the part has that value.
    """

    id: str | None = None
    n: int | None = None
    side: str | None = None
    show: Term = _THE_TEXT
    expected: Any = None

    def typed(self, where: Filter, within: Filter) -> Query | None:
        give = None if self.show.path == TEXT else _part(replace(self.show, separator=None))
        if give is None and self.show.path != TEXT:
            return None
        if self.side:
            anchor = EVERYTHING if self.id else where & within
            return Query(self.side, anchor, id=self.id, n=self.n, within=within, give=give)
        if self.id:
            return Query("get", id=self.id, give=give, value=self.expected)
        return Query("nth" if self.n else "only", where & within, n=self.n, give=give, value=self.expected)

    @property
    def most_rows(self) -> int | None:
        return 1

    def sql(self, translator: Translator, tests: list[str]) -> str:
        if self.side or self.id or self.expected is not None:
            raise Untranslatable
        matches = f"select {self.show.sql(translator)} from events{joined(tests)}"
        if not self.n:
            return matches
        direction, offset = (
            (" desc" if self.n < 0 else ""),
            (f" offset {abs(self.n) - 1}" if abs(self.n) > 1 else ""),
        )
        return f"{matches} order by ts{direction}, seq{direction} limit 1{offset}"

    def words(self, events: str) -> str:
        which = {None: "the only one", 1: "the first", -1: "the last"}.get(self.n, f"number {self.n}")
        return f"{self.show} of {which} of the {events}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Share(Plan):
    """The percentage of the events that also pass the tests of the `part`."""

    part: Predicate

    @property
    def all_tests(self) -> tuple[Predicate, ...]:
        return (*self.tests, self.part)

    def sql(self, translator: Translator, tests: list[str]) -> str:
        part = f"count(*) filter ({self.part.sql(translator)})"
        return f"select 100 * {part} / nullif(count(*), 0) from events{joined(tests)}"

    def words(self, events: str) -> str:
        return f"percentage of {events} that have {self.part}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Gap(Plan):
    """A measure of the times between one event and the next. Their sum is the time from first to last."""

    measure: Measure

    def sql(self, translator: Translator, tests: list[str]) -> str:
        gaps = f"select ts - lag(ts) over (order by ts) as gap from events{joined(tests)}"
        if self.measure.op == "sum":
            return f"select max(ts) - min(ts) from events{joined(tests)}"
        return f"select {replace(self.measure, term=Duration(TIME)).sql('gap')} from ({gaps})"

    def words(self, events: str) -> str:
        if self.measure.op == "sum":
            return f"time from the first to the last of the {events}"
        return f"{self.measure.name} time between {events}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Ready(Plan):
    """A typed query that needs no other form: pairs, and all that is about the state."""

    ready: Query

    def query(self, translator: Translator, within: Filter) -> tuple[Query, str]:
        query = self.ready
        if query.op == "pairs":
            query = replace(query, within=query.within & within)
        return query, str(query)


def is_timed(plan: Plan) -> bool:
    """Whether the result depends on when the events happened."""
    dated = any(isinstance(test, Matches) and (test.where.since or test.where.until) for test in plan.tests)
    ordered = isinstance(plan, OneEvent) and (plan.n or plan.show.path == TIME)
    by_time = any(term.path == TIME or isinstance(term, Bucket) for term in plan.terms)
    return bool(dated or ordered or by_time or isinstance(plan, Gap) or getattr(plan, "per", None))
