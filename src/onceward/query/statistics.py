"""`memory.stats`: each method builds one typed query."""

from collections.abc import Mapping
from typing import Any, Unpack

from onceward.core.errors import InvalidInput
from onceward.core.events import Event
from onceward.core.keywords import FilterKeys
from onceward.core.queries import Query
from onceward.core.times import TimeLike, parse_time, to_micros
from onceward.core.values import check_name
from onceward.ledger.ledger import Ledger
from onceward.ledger.sources import sources_of
from onceward.ledger.transaction import Transaction
from onceward.query.scan import covering, names_in, scan, without_time
from onceward.views.statistics import declared
from onceward.views.statistics.buckets import bucket_of
from onceward.views.statistics.result import Statistic

Keys = Mapping[str, Any]


class Statistics:
    """A `field` is a dotted path in `data`, or kind, role, actor, thread, subject or tags.

    `by` is such a field, or hour, day, week, month or year in the memory's time zone.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def run(self, query: Query) -> Statistic:
        with self._ledger.snapshot() as snapshot:
            return scan(snapshot, query)

    def _query(self, op: str, where: Keys, **keys: Any) -> Query:
        keys |= {
            key: self._ledger.filter(keys[key]) for key in ("then", "within") if keys.get(key) is not None
        }
        return Query(
            op, self._ledger.filter(where), **{k: value for k, value in keys.items() if value is not None}
        )

    def count(self, *, by: str | None = None, **where: Unpack[FilterKeys]) -> Statistic:
        return self.run(self._query("count", where, by=by))

    def distinct(self, field: str, *, by: str | None = None, **where: Unpack[FilterKeys]) -> Statistic:
        """How many different values the field has. `count(by=field)` lists them."""
        return self.run(self._query("distinct", where, field=field, by=by))

    def sum(self, field: str, *, by: str | None = None, **where: Unpack[FilterKeys]) -> Statistic:
        return self.run(self._query("sum", where, field=field, by=by))

    def min(self, field: str, *, by: str | None = None, **where: Unpack[FilterKeys]) -> Statistic:
        return self.run(self._query("min", where, field=field, by=by))

    def max(self, field: str, *, by: str | None = None, **where: Unpack[FilterKeys]) -> Statistic:
        return self.run(self._query("max", where, field=field, by=by))

    def mean(self, field: str, *, by: str | None = None, **where: Unpack[FilterKeys]) -> Statistic:
        return self.run(self._query("mean", where, field=field, by=by))

    def rate(self, per: str = "day", *, by: str | None = None, **where: Unpack[FilterKeys]) -> Statistic:
        """Events per second, minute, hour, day or week, from `since` to `until` or the record's ends."""
        return self.run(self._query("rate", where, per=per, by=by))

    def none(self, **where: Unpack[FilterKeys]) -> Statistic:
        """Whether no event matches."""
        return self.run(self._query("none", where))

    def first(self, **where: Unpack[FilterKeys]) -> Statistic:
        return self.nth(1, **where)

    def last(self, **where: Unpack[FilterKeys]) -> Statistic:
        return self.nth(-1, **where)

    def nth(self, n: int, **where: Unpack[FilterKeys]) -> Statistic:
        """The n-th match in time order, counted from 1, or from the end when `n` is negative."""
        return self.run(self._query("nth", where, n=n))

    def before(
        self,
        event: Event | str | None = None,
        *,
        n: int | None = None,
        within: Keys | None = None,
        **where: Unpack[FilterKeys],
    ) -> Statistic:
        """The event just before `event`, or before the filter's n-th or only match, among those `within`."""
        return self.run(self._query("before", where, id=_id_of(event), n=n, within=within))

    def after(
        self,
        event: Event | str | None = None,
        *,
        n: int | None = None,
        within: Keys | None = None,
        **where: Unpack[FilterKeys],
    ) -> Statistic:
        """As `before`, the other way."""
        return self.run(self._query("after", where, id=_id_of(event), n=n, within=within))

    def pairs(self, first: Keys, then: Keys, **within: Unpack[FilterKeys]) -> Statistic:
        """How often a `first` match came immediately before a `then` match, among the events `within`."""
        return self.run(self._query("pairs", first, then=then, within=within))

    def declare(
        self,
        name: str,
        op: str = "count",
        field: str | None = None,
        *,
        by: str | None = None,
        then: Keys | None = None,
        within: Keys | None = None,
        **where: Unpack[FilterKeys],
    ) -> Statistic:
        """Keeps a count, pairs, sum or mean running, backfilled. Declaring it again is harmless."""
        query = self._query(op, where, field=field, by=by, then=then, within=within)
        with self._ledger.write() as tx:
            declared.declare(tx, check_name(name, "a statistic's name"), query)
        return self.declared(name)

    def declared(self, name: str, *, at: TimeLike | None = None) -> Statistic:
        """Reads a declared statistic without a scan; with `at`, only the bucket that holds that time."""
        with self._ledger.read() as tx:
            query = declared.declaration(tx, check_name(name, "a statistic's name"))
            buckets = None
            if at is not None:
                if query.by is None:
                    raise InvalidInput(f"statistic {name!r} has no time buckets, so it takes no `at`")
                buckets = [bucket_of(to_micros(parse_time(at, tx.zone, "at")), query.by, tx.zone).label]
            found, coverage = declared.read(tx, name, query, buckets)
            sources = sources_of(tx)
        found.doubt(*declared.renamed_since(query, sources))
        if not all(source.dated for source in sources):
            with self._ledger.snapshot() as snapshot:
                found.doubt(*without_time(snapshot, query))
        if not found.value and at is None:
            # Only an empty result can come from a misspelt name, so only that pays for the check.
            with self._ledger.snapshot() as snapshot:
                exact, notes = names_in(snapshot, query)
            found.add(notes, exact=exact)
        return covering(query, found, coverage)

    def declarations(self) -> dict[str, Query]:
        with self._ledger.read() as tx:
            return declared.declarations(tx)

    def drop(self, name: str) -> None:
        with self._ledger.write() as tx:
            declared.drop(tx, check_name(name, "a statistic's name"))


def counts_by_time(tx: Transaction) -> bool:
    """Whether a declared statistic has buckets, which another time zone would cut differently."""
    return any(query.by for query in declared.declarations(tx).values())


def _id_of(event: Event | str | None) -> str | None:
    return event.id if isinstance(event, Event) else event
