"""The traces that a memory keeps."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from onceward.core.causes import passed_on
from onceward.core.errors import Conflict
from onceward.core.results import Note
from onceward.core.times import from_micros, to_micros
from onceward.core.values import check_name, check_whole
from onceward.ledger.appender import tombstones
from onceward.ledger.ledger import Ledger
from onceward.ledger.records import link
from onceward.ledger.transaction import Transaction
from onceward.models.caller import Call
from onceward.tracing.turn import Run, Turn

# Families of links: a turn to the ids that it drew on, and a reply to those that it answers or cites.
TRACE = "trace"
REPLY = "reply"
# A source that is no event's id. SQL can cut up or recode any text, so that no search would find it again.
# What is linked to this goes when any event that was stored before it is forgotten.
ANY_EVENT = ""
_COLUMNS = (
    "run",
    "turn",
    "seq",
    "at",
    "status",
    "fallbacks",
    "input_tokens",
    "output_tokens",
    "cost_usd",
    "redacted",
    "body",
)
_SAVE = (
    f"INSERT INTO ow_traces (memory, id, {', '.join(_COLUMNS)}) VALUES (?, ?{', ?' * len(_COLUMNS)}) "
    f"ON CONFLICT (memory, id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in _COLUMNS)}"
)
_TURNS_A_READ = 100


@dataclass(frozen=True, slots=True)
class RunSummary:
    """The stored turns of one run. A total is None if it is unknown for any of them."""

    id: str
    turns: int
    started_at: datetime
    ended_at: datetime
    not_finished: int
    fallbacks: int
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True, slots=True)
class TurnPage:
    """Some of a run's turns, in order, out of `total`."""

    turns: tuple[Turn, ...]
    total: int
    notes: tuple[Note, ...] = ()


def redactions(turns: Sequence[Turn]) -> tuple[Note, ...]:
    gone = sum(turn.redacted for turn in turns)
    note = Note("redacted", f"the text of {gone} of these turns was forgotten or has expired")
    return (note,) if gone else ()


class Traces:
    """`memory.traces`: an agent's turns, and the model calls of `ask` and `extract`. A thread is a `run`.

    Examples:
        >>> _ = onceward.Agent(memory, ScriptedModel(["Hello."])).turn("Hi", id="m-1")
        >>> memory.traces.get("m-1").reply, [run.id for run in memory.traces.runs()]
        ('Hello.', ['main'])
        >>> len(list(memory.traces.turns("main"))), memory.traces.page("main").total
        (1, 1)
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def get(self, id: str) -> Turn | None:
        """Returns the turn that began with the message of this `id`, or None."""
        with self._ledger.read() as tx:
            return load(tx, check_name(id, "a turn's id"))

    def runs(self) -> tuple[RunSummary, ...]:
        """Summarises each run, the latest first."""
        totals = ", ".join(
            f"CASE WHEN COUNT({name}) = COUNT(*) THEN SUM({name}) END"
            for name in ("input_tokens", "output_tokens", "cost_usd")
        )
        query = (
            "SELECT run, COUNT(*), MIN(at), MAX(at), COUNT(NULLIF(status, 'finished')), SUM(fallbacks), "
            f"{totals} FROM ow_traces WHERE memory = ? GROUP BY run ORDER BY MAX(seq) DESC"
        )
        with self._ledger.read() as tx:
            return tuple(_summary(*row) for row in tx.rows(query, tx.memory))

    def page(self, run: str, *, after: int = 0, limit: int = _TURNS_A_READ) -> TurnPage:
        """Returns up to `limit` turns of a run, from those whose number is above `after`."""
        scope = "FROM ow_traces WHERE memory = ? AND run = ?"
        bounds = (check_whole(after, "after"), check_whole(limit, "limit", 1))
        with self._ledger.read() as tx:
            total = tx.value(f"SELECT COUNT(*) {scope}", tx.memory, check_name(run, "a run's id"))
            rows = tx.rows(f"SELECT body {scope} AND turn > ? ORDER BY turn LIMIT ?", tx.memory, run, *bounds)
        turns = tuple(Turn.parse(json.loads(body)) for (body,) in rows)
        return TurnPage(turns, total, redactions(turns))

    def turns(self, run: str | None = None) -> Iterator[Turn]:
        """Yields every turn of one run, or of all runs, fetching as it goes."""
        for run_id in [summary.id for summary in reversed(self.runs())] if run is None else [run]:
            after = 0
            while turns := self.page(run_id, after=after).turns:
                yield from turns
                after = turns[-1].turn


def next_number(tx: Transaction, run: str) -> int:
    last = tx.value("SELECT MAX(turn) FROM ow_traces WHERE memory = ? AND run = ?", tx.memory, run)
    return int(last or 0) + 1


def save(tx: Transaction, turn: Turn, sources: Iterable[str] = ()) -> None:
    """Stores a turn, unless text that it shows was forgotten meanwhile. `sources` are ids that it drew on."""
    shown = {
        turn.id,
        *(turn.context.sources if turn.context else ()),
        *(source for use in turn.tools for source in use.sources),
        *(write["id"] for write in turn.writes),
    }
    if (
        not tx.entries_by_id([turn.id])
        or tx.value("SELECT redacted FROM ow_traces WHERE memory = ? AND id = ?", tx.memory, turn.id)
        or any(tombstone.reason == "forgotten" for tombstone in tombstones(tx, shown).values())
    ):
        raise Conflict(f"turn {turn.id!r} was dropped: text that it drew on was forgotten meanwhile")
    overwrite(tx, turn)
    link(tx, TRACE, turn.id, [*shown, *sources])


def save_calls(tx: Transaction, work: str, calls: Sequence[Call]) -> None:
    """Stores the model calls of some work that is no agent's as a turn of the run `onceward:WORK`.

    None of their text is kept, so forgetting has nothing to reach.
    """
    run = f"onceward:{work}"
    number, cause = next_number(tx, run), calls[-1].cause
    turn = Turn(
        f"{run}:{number}",
        Run(run, "calls"),
        number,
        tx.now,
        run,
        "",
        "failed" if cause else "finished",
        error=Note(passed_on(cause), "") if cause else None,
        calls=tuple(call.without_text() for call in calls),
        latency_ms=round(sum(call.latency_ms for call in calls), 1),
    )
    overwrite(tx, turn)


def link_reply(tx: Transaction, reply_id: str, sources: Iterable[str]) -> None:
    """Has what a model wrote forgotten with any of these: its request, and what it cites or draws on."""
    link(tx, REPLY, reply_id, sources)


def load(tx: Transaction, turn_id: str) -> Turn | None:
    body = tx.value("SELECT body FROM ow_traces WHERE memory = ? AND id = ?", tx.memory, turn_id)
    return None if body is None else Turn.parse(json.loads(body))


def overwrite(tx: Transaction, turn: Turn) -> None:
    usage = turn.usage
    has_no_text = turn.redacted or turn.run.mode == "calls"  # so forgetting need not search it
    tx.execute(
        _SAVE,
        tx.memory,
        turn.id,
        turn.run.id,
        turn.turn,
        tx.seq,
        to_micros(turn.at),
        turn.status,
        len(turn.fallbacks),
        usage and usage.input_tokens,
        usage and usage.output_tokens,
        turn.cost_usd,
        int(has_no_text),
        json.dumps(turn.to_dict(), ensure_ascii=False, separators=(",", ":")),
    )


def _summary(run: str, turns: int, first: int, last: int, *figures: Any) -> RunSummary:
    not_finished, fallbacks, input_tokens, output_tokens, cost_usd = figures
    # PostgreSQL sums whole numbers as decimals.
    tokens = [None if total is None else int(total) for total in (input_tokens, output_tokens)]
    return RunSummary(
        run,
        turns,
        from_micros(first),
        from_micros(last),
        not_finished,
        int(fallbacks),
        tokens[0],
        tokens[1],
        cost_usd,
    )
