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
    """`memory.stats`: exact statistics over the whole history.

    A `field` is a dotted path in `data`, or kind, role, actor, thread, subject, tags or text. `by` groups by
    such a field, or by "hour", "day", "week", "month" or "year" in the memory's time zone. `where` is a
    filter. A name that the memory has never seen gives a note, and a malformed argument raises
    `InvalidInput`.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def run(self, query: Query) -> Statistic:
        """Runs a typed `query` that is a statistic.

        Examples:
            >>> memory.stats.run(memory.ask("How many orders?").reading).value
            2
        """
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
        """Counts the matching events.

        Examples:
            >>> memory.stats.count(kind="order").value
            2
        """
        return self.run(self._query("count", where, by=by))

    def distinct(self, field: str, *, by: str | None = None, **where: Unpack[FilterKeys]) -> Statistic:
        """Counts the different values of a field. `count(by=field)` lists them.

        Examples:
            >>> memory.stats.distinct("kind").value
            2
        """
        return self.run(self._query("distinct", where, field=field, by=by))

    def sum(self, field: str, *, by: str | None = None, **where: Unpack[FilterKeys]) -> Statistic:
        """Adds a field's numbers as they were written, so that 0.1 and 0.2 make 0.3.

        Examples:
            >>> memory.stats.sum("cents", by="month").value
            {'2026-03': 5000}
        """
        return self.run(self._query("sum", where, field=field, by=by))

    def min(self, field: str, *, by: str | None = None, **where: Unpack[FilterKeys]) -> Statistic:
        """Finds the least of a field's numbers.

        Examples:
            >>> memory.stats.min("cents").value
            800
        """
        return self.run(self._query("min", where, field=field, by=by))

    def max(self, field: str, *, by: str | None = None, **where: Unpack[FilterKeys]) -> Statistic:
        """Finds the greatest of a field's numbers.

        Examples:
            >>> memory.stats.max("cents").value
            4200
        """
        return self.run(self._query("max", where, field=field, by=by))

    def mean(self, field: str, *, by: str | None = None, **where: Unpack[FilterKeys]) -> Statistic:
        """Averages a field's numbers.

        Examples:
            >>> memory.stats.mean("cents").value
            2500.0
        """
        return self.run(self._query("mean", where, field=field, by=by))

    def rate(self, per: str = "day", *, by: str | None = None, **where: Unpack[FilterKeys]) -> Statistic:
        """Counts events `per` "second", "minute", "hour", "day" or "week".

        The period runs from the filter's `since` to its `until`, or else between the record's ends.

        Examples:
            >>> memory.stats.rate("day", kind="order", since="2026-03-01", until="2026-03-05").value
            0.5
        """
        return self.run(self._query("rate", where, per=per, by=by))

    def none(self, **where: Unpack[FilterKeys]) -> Statistic:
        """Tells whether no event matches.

        Examples:
            >>> memory.stats.none(kind="complaint", since="2026-03-03").value
            True
        """
        return self.run(self._query("none", where))

    def first(self, **where: Unpack[FilterKeys]) -> Statistic:
        """Finds the earliest match.

        Examples:
            >>> memory.stats.first(kind="order").event.id
            'o-1'
        """
        return self.nth(1, **where)

    def last(self, **where: Unpack[FilterKeys]) -> Statistic:
        """Finds the latest match.

        Examples:
            >>> memory.stats.last(kind="order").event.id
            'o-2'
        """
        return self.nth(-1, **where)

    def nth(self, n: int, **where: Unpack[FilterKeys]) -> Statistic:
        """Finds the `n`-th match in time order, counted from 1, or from the end if `n` is negative.

        Examples:
            >>> memory.stats.nth(-2).event.id
            'c-1'
        """
        return self.run(self._query("nth", where, n=n))

    def before(
        self,
        event: Event | str | None = None,
        *,
        n: int | None = None,
        within: Keys | None = None,
        **where: Unpack[FilterKeys],
    ) -> Statistic:
        """Finds the event just before another.

        Args:
            event: That other event, or its id. Without it, the filter's only match is meant.
            n: Means the filter's n-th match instead.
            within: A filter on the events that count as neighbours.

        Examples:
            >>> memory.stats.before(kind="complaint").event.id
            'o-1'
        """
        return self.run(self._query("before", where, id=_id_of(event), n=n, within=within))

    def after(
        self,
        event: Event | str | None = None,
        *,
        n: int | None = None,
        within: Keys | None = None,
        **where: Unpack[FilterKeys],
    ) -> Statistic:
        """Finds the event just after another. `event`, `n` and `within` are as for `before`.

        Examples:
            >>> memory.stats.after("c-1").event.id
            'o-2'
        """
        return self.run(self._query("after", where, id=_id_of(event), n=n, within=within))

    def pairs(self, first: Keys, then: Keys, **within: Unpack[FilterKeys]) -> Statistic:
        """Counts how often a match of one filter came immediately before a match of another.

        Args:
            first: The filter of the earlier event.
            then: The filter of the later event.
            **within: A filter on the events among which the two must be adjacent.

        Examples:
            >>> memory.stats.pairs({"kind": "order"}, {"kind": "complaint"}).value
            1
        """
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
        """Backfills a statistic, and from then on updates it inside each write.

        It is read without a scan, and outlives retention. Declaring it again is harmless.

        Args:
            name: The name to read it by.
            op: "count", "pairs", "sum" or "mean".
            field: The field of a sum or a mean.
            by: A unit of time to group by.
            then: For pairs, the filter of the later event.
            within: For pairs, a filter on the events among which the two must be adjacent.

        Raises:
            Conflict: The name is declared with another definition.

        Examples:
            >>> _ = memory.stats.declare("sales", "sum", "cents", kind="order")
            >>> memory.stats.declared("sales").value
            5000
        """
        query = self._query(op, where, field=field, by=by, then=then, within=within)
        with self._ledger.write() as tx:
            declared.declare(tx, check_name(name, "a statistic's name"), query)
        return self.declared(name)

    def declared(self, name: str, *, at: TimeLike | None = None) -> Statistic:
        """Reads the declared statistic of this `name`; with `at`, only that time's bucket.

        Raises:
            NotFound: Nothing is declared under this name.

        Examples:
            >>> _ = memory.stats.declare("daily", by="day")
            >>> memory.stats.declared("daily", at="2026-03-02").value
            {'2026-03-02': 1}
        """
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
        """Returns the declared statistics' queries, by name.

        Examples:
            >>> memory.stats.declarations()
            {}
        """
        with self._ledger.read() as tx:
            return declared.declarations(tx)

    def drop(self, name: str) -> None:
        """Removes the declared statistic of this `name`.

        Raises:
            NotFound: Nothing is declared under this name.

        Examples:
            >>> _ = memory.stats.declare("all")
            >>> memory.stats.drop("all")
        """
        with self._ledger.write() as tx:
            declared.drop(tx, check_name(name, "a statistic's name"))


def counts_by_time(tx: Transaction) -> bool:
    """Whether a declared statistic has buckets, which another time zone would cut differently."""
    return any(query.by for query in declared.declarations(tx).values())


def _id_of(event: Event | str | None) -> str | None:
    return event.id if isinstance(event, Event) else event
