"""Runs a typed query on the mechanism that can answer it. Every caller comes through here."""

from dataclasses import replace

from onceward.core.filters import quoted
from onceward.core.queries import Query
from onceward.ledger.ledger import Ledger
from onceward.query import facts
from onceward.query.parts import part_of_event
from onceward.query.result import Result
from onceward.query.scan import finding_of, finished
from onceward.query.sql.engine import SqlEngine
from onceward.query.state_translation import state_sql
from onceward.query.translation import Translator
from onceward.views.state import State
from onceward.views.statistics.finding import Finding

_STATE_OPERATIONS = {"fact": facts.fact, "history": facts.history, "subjects": facts.subjects}


class Executor:
    def __init__(self, ledger: Ledger, state: State, engine: SqlEngine) -> None:
        self._ledger = ledger
        self._state = state
        self._engine = engine

    def run(self, query: Query) -> Result:
        """Inside a snapshot of this memory, every query but a SQL one reads from that snapshot."""
        if query.op == "sql":
            result = self._statement(query)
        elif query.op in _STATE_OPERATIONS:
            with self._ledger.read() as tx:
                result = replace(
                    _STATE_OPERATIONS[query.op](self._state, query), sql=state_sql(query, tx.zone)
                )
        else:
            result = self._of_events(query)
        return replace(result, rule=str(query))

    def _statement(self, query: Query) -> Result:
        statement = query.sql or ""
        rows = self._engine.run(statement, where=query.filter)
        if query.filter:
            with self._ledger.snapshot() as snapshot:
                statement = Translator(snapshot).confined(statement, query.filter)
        return Result(query, rows.value, rows.exact, rows.coverage, notes=rows.notes, sql=statement)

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
            sql = Translator(snapshot).statement(query, is_empty=found.value is None)
        return Result(
            query, found.value, found.exact, coverage, found.event, notes=tuple(found.notes), sql=sql
        )

    def _by_id(self, query: Query) -> Finding:
        if event := self._ledger.get(query.id or ""):
            return Finding(1, event, not event.notes, list(event.notes), event)
        found = Finding(0, exact=False)
        found.note("no-such-id", f"no event has the id {quoted(query.id)}")
        return found
