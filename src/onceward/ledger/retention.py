"""Retention: raw events expire by kind and age, while declared statistics and facts live on."""

from collections.abc import Sequence, Set
from datetime import datetime, timedelta

from onceward.core.conditions import Condition
from onceward.core.errors import InvalidInput
from onceward.core.events import FACT_KIND, Entry
from onceward.core.filters import Filter
from onceward.core.results import Note
from onceward.core.times import from_micros, to_micros
from onceward.core.values import check_name
from onceward.ledger import jobs, lineage
from onceward.ledger.coverage import EXPIRED
from onceward.ledger.forgetting import Removal, finish_removal, scrubbed, with_related, write_tombstones
from onceward.ledger.ledger import Ledger
from onceward.ledger.projection import Projection
from onceward.ledger.selection import Selection
from onceward.ledger.transaction import Transaction

ANY_KIND = "*"
_RULES = "retention"
_MICROSECOND = timedelta(microseconds=1)
_LONGEST = timedelta(days=365_000)
_LONG = timedelta(days=45)
_LONG_OVERDUE = Note(
    "long-overdue",
    f"some of the events were over {_LONG.days} days past their rule, and nothing was written for that long; "
    "if that is not so, this machine's clock is ahead, and they must be restored from a backup",
)


class Retention:
    """`memory.retention`: the rules by which events expire. Nothing does until `apply` runs."""

    def __init__(self, ledger: Ledger, projections: Sequence[Projection]) -> None:
        self._ledger = ledger
        self._projections = projections

    def set(self, kind: str, keep: timedelta | None) -> None:
        """Sets how long events of one kind are kept after their `at`.

        Args:
            kind: The kind. "*" is every kind that has no rule of its own.
            keep: The period. None removes the rule.

        Raises:
            InvalidInput: The period is negative, or no `timedelta`.

        Examples:
            >>> memory.retention.set("order", timedelta(days=90))
        """
        if check_name(kind, "kind") == FACT_KIND:
            raise InvalidInput(
                "facts never expire by retention; forget them, or commit them with valid_until"
            )
        if keep is not None and not (isinstance(keep, timedelta) and timedelta(0) <= keep <= _LONGEST):
            raise InvalidInput(f"keep must be a timedelta between 0 and 1,000 years, or None, not {keep!r}")
        with self._ledger.write() as tx:
            rules = {other: age for other, age in (tx.setting(_RULES) or {}).items() if other != kind}
            tx.set_setting(_RULES, (rules if keep is None else rules | {kind: keep // _MICROSECOND}) or None)
            schedule_next(tx)

    def rules(self) -> dict[str, timedelta]:
        """Returns the period of each kind that has a rule.

        Examples:
            >>> memory.retention.rules()
            {}
        """
        with self._ledger.read() as tx:
            return {kind: age * _MICROSECOND for kind, age in sorted((tx.setting(_RULES) or {}).items())}

    def apply(self, *, scrub: bool = True) -> Removal:
        """Drops the events that are past their rule. Facts and declared statistics live on.

        Deleting cannot be undone, so the system's clock is checked first, and a note says if it may be wrong.

        Args:
            scrub: As for `Memory.forget`.

        Examples:
            >>> memory.retention.set("order", timedelta(days=1))
            >>> memory.retention.apply().events
            2
        """
        with self._ledger.read() as read:
            if not (rules := read.setting(_RULES)):
                return Removal(self._ledger.name, 0)
            now, notes = self._ledger.transactions.clock_check.cautious(read, read.now)
        if not (due := self._due(rules, now)):
            return Removal(self._ledger.name, 0, notes=notes)
        if self._follows_a_silence(now) and self._due(rules, now - _LONG):
            notes += (_LONG_OVERDUE,)
        with self._ledger.write() as tx:
            if tx.setting(_RULES) != rules or not all(each.is_current(tx) for each in due):
                due = self._due(tx.setting(_RULES), now)
            seqs = with_related(tx, (), [seq for each in due for seq in each.checked(tx)])
            kept: set[int] = set()
            marks: set[int] = set()
            for entries in tx.batches(seqs):
                kept |= self._expire(tx, entries)
                marks |= lineage.delete_events(tx, [entry.seq for entry in entries if entry.seq not in kept])
            if seqs:
                finish_removal(tx, self._projections, sorted(set(seqs) - kept), marks, sorted(kept))
        reached = {"cut down to their facts": len(kept)} if kept else {}
        return scrubbed(self._ledger, Removal(self._ledger.name, len(seqs), reached, notes=notes), scrub)

    def _follows_a_silence(self, now: datetime) -> bool:
        """Whether nothing was written for long before the last day, which is how a clock's jump looks."""
        query = "SELECT recorded_at FROM ow_events WHERE memory = ? AND recorded_at < ? ORDER BY seq DESC"
        with self._ledger.read() as tx:
            last = tx.value(f"{query} LIMIT 1", tx.memory, to_micros(now - timedelta(days=1)))
        return last is not None and last < to_micros(now - _LONG)

    def _due(self, rules: dict[str, int] | None, now: datetime) -> list[Selection]:
        """Selects the expired events of each rule that has any."""
        if not rules:
            return []
        with self._ledger.read() as tx:
            oldest = tx.value("SELECT min(at) FROM ow_events WHERE memory = ?", tx.memory)
        others = tuple(Condition("kind", "ne", kind) for kind in (*rules, FACT_KIND) if kind != ANY_KIND)
        filters = (
            Filter(others if kind == ANY_KIND else (Condition("kind", "eq", kind),), until=from_micros(end))
            for kind, age in rules.items()
            if oldest is not None and oldest < (end := to_micros(now) - age)
        )
        return [each for where in filters if (each := Selection(self._ledger, where)).seqs]

    def _expire(self, tx: Transaction, entries: Sequence[Entry]) -> Set[int]:
        """Returns the seqs of those that are cut down to their facts. The others are still to be deleted."""
        for projection in self._projections:
            projection.expire(tx, entries)
        newest = tx.setting(EXPIRED) or {}
        for entry in entries:
            if entry.replaced_by is None:
                newest[entry.kind] = max(entry.at, newest.get(entry.kind, entry.at))
        tx.set_setting(EXPIRED, newest)
        write_tombstones(tx, [(entry.id, entry.seq) for entry in entries], "expired")
        # State is rebuilt from facts and the corrections that void them, so those rows stay, textless.
        kept = {entry.seq for entry in entries if entry.fact} | {
            entry.seq for entry in entries if entry.replaces_seq and _holds_fact(tx, entry.replaces_seq)
        }
        tx.execute_in(
            "UPDATE ow_events SET kind = ?, text = '', role = NULL, thread = NULL, call_id = NULL, "
            "tags = NULL, data = NULL WHERE memory = ? AND seq IN (...)",
            FACT_KIND,
            tx.memory,
            among=kept,
        )
        return kept


def schedule_next(tx: Transaction) -> None:
    """Has a worker come when the next event expires, or after the next append."""
    rules = tx.setting(_RULES)
    if not rules:
        jobs.finish(tx, jobs.RETENTION)
        return
    times = [2**62]
    for kind, age in rules.items():
        test, kinds = ("NOT IN", [*rules, FACT_KIND]) if kind == ANY_KIND else ("IN", [kind])
        query = f"SELECT at FROM ow_events WHERE memory = ? AND kind {test} ({', '.join('?' * len(kinds))})"
        times += [at + age + 1 for (at,) in tx.rows(f"{query} ORDER BY at LIMIT 1", tx.memory, *kinds)]
    jobs.schedule(tx, jobs.RETENTION, min(times))
    tx.queued = 0


def _holds_fact(tx: Transaction, seq: int) -> bool:
    """Whether the event at `seq`, or one that it corrected, carries a fact."""
    found = tx.entries_at([seq])
    while found and not found[0].fact:
        found = tx.entries_at([found[0].replaces_seq or 0])
    return bool(found)


def reindex(tx: Transaction, projections: Sequence[Projection]) -> None:
    """Enters a memory that comes from an older format or from an archive in the store's indexes."""
    for projection in projections:
        projection.reindex(tx)
    schedule_next(tx)
