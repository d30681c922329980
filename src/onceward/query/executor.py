"""Runs a typed query on the mechanism that can answer it. Every caller comes through here."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from onceward.core.queries import Query
from onceward.core.values import quoted
from onceward.ledger.ledger import Ledger
from onceward.ledger.snapshot import Snapshot
from onceward.ledger.transaction import Transaction
from onceward.query import facts
from onceward.query.result import Result
from onceward.query.result_parts import part_of_event
from onceward.query.scan import finding_of, finished
from onceward.query.sql.engine import SqlEngine
from onceward.query.state_translation import state_sql
from onceward.query.translation import Translator
from onceward.query.type_differences import differs_in_sql
from onceward.views.state import State
from onceward.views.state.extracted import is_extracted
from onceward.views.state.fact_reader import all_versions, has_void_versions
from onceward.views.statistics.result import PartialStatistic

_STATE_OPERATIONS = {"fact": facts.fact, "history": facts.history, "subjects": facts.subjects}


class Executor:
    def __init__(
        self,
        ledger: Ledger,
        state: State,
        engine: SqlEngine,
        is_extracted_from: Callable[[Transaction], bool],
    ) -> None:
        self._is_extracted_from = is_extracted_from
        self._ledger = ledger
        self._state = state
        self._engine = engine

    def run(self, query: Query, *, now: datetime | None = None) -> Result:
        """Inside a snapshot of this memory, every query but a SQL one reads from that snapshot."""
        if query.op == "sql":
            result = self._statement(query, now)
        elif query.op in _STATE_OPERATIONS:
            result = self._of_state(query)
        else:
            result = self._of_events(query)
        return replace(result, rule=str(query))

    def _statement(self, query: Query, now: datetime | None) -> Result:
        statement = query.sql
        rows = self._engine.run(statement or "", now=now, where=query.filter)
        if query.filter:
            with self._ledger.snapshot() as snapshot:
                statement = Translator(snapshot).confined(statement or "", query.filter)
        return Result(query, rows.value, rows.exact, rows.coverage, notes=rows.notes, sql=statement)

    def _of_state(self, query: Query) -> Result:
        with self._ledger.read() as tx:
            result = _STATE_OPERATIONS[query.op](self._state, query)
            if self._is_extracted_from(tx) or (result.fact and is_extracted(result.fact)):
                is_one = query.op == "fact"
                behind = (
                    filter(None, [result.fact]) if is_one else all_versions(tx, query.subject, query.field)[0]
                )
                result = facts.labelled(result, behind)
            # What was known before a correction is in no table.
            if query.known_at and has_void_versions(tx, query.subject or "", query.field or ""):
                return result
            return replace(result, sql=state_sql(query, tx.zone))

    def _of_events(self, query: Query) -> Result:
        with self._ledger.snapshot() as snapshot:
            if query.op == "get":
                found, coverage = self._by_id(query), None
            else:
                found = finding_of(snapshot, query)
                statistic = finished(snapshot, query, found)
                found.notes, coverage = list(statistic.notes), statistic.coverage
            if found.event and found.value is found.event:
                part_of_event(snapshot, query, found.event, found)
            sql = _statement_for(snapshot, query, found)
        return Result(
            query, found.value, found.exact, coverage, found.event, notes=tuple(found.notes), sql=sql
        )

    def _by_id(self, query: Query) -> PartialStatistic:
        if event := self._ledger.get(query.id or ""):
            return PartialStatistic(1, event, not event.notes, list(event.notes), event)
        found = PartialStatistic(0, exact=False)
        found.note("no-such-id", f"no event has the id {quoted(query.id)}")
        return found


def _statement_for(snapshot: Snapshot, query: Query, found: PartialStatistic) -> str | None:
    """Writes the SQL that gives the query's value, or returns None if there is none."""
    named = None if query.id is None else snapshot.entries_by_id([query.id]).get(query.id)
    if named and not snapshot.catalog.visible[named.seq - 1]:
        return None
    translator = Translator(snapshot)
    if differs_in_sql(translator.schema, query):
        return None
    keys = found.value if found.event and isinstance(found.value, dict) else ()
    return translator.statement(query, is_empty=found.value is None, keys=keys)
