"""Questions about what was done: "How many refunds this week, and for how much?"

Operations are not events, so these have a small grammar of their own. It gives a reading only where it
accounts for every word, and the reading is exact only if `operation_checks` finds nothing against it.
"""

from collections.abc import Iterator
from typing import NamedTuple

from onceward.actions import table
from onceward.actions.machine import STATUS, Kind
from onceward.actions.record import Record
from onceward.actions.update import OperationUpdate
from onceward.core.periods import Period, find_periods
from onceward.core.queries import Query
from onceward.core.results import Note
from onceward.core.times import from_micros, iso, to_micros
from onceward.core.values import is_number, quoted
from onceward.english import operation_checks as checks
from onceward.english.clause import Setting
from onceward.english.words import split_words, stem
from onceward.query.quoting import identifier, literal

_COUNT = ("how many", "number of", "count of", "count")
_SUM = ("how much", "total amount", "total value", "sum of", "total of", "amount", "total")
_STATUSES = {
    "awaiting-approval": ("awaiting approval", "await approval", "waiting for approval", "wait for approval"),
    "refused": ("refused",),
    "unknown": ("unknown",),
    "completed": ("completed", "successful", "succeeded", "went through", "go through", "gone through"),
}
_FILLERS = """and for in all altogether what what's is was were are there the of did do have has had been
    we i you they get got make made issue issued send sent pay paid out give gave given done so far"""
_FILLER = frozenset(_FILLERS.split())


class Statement(NamedTuple):
    query: Query
    rule: str
    notes: tuple[Note, ...]


class _Words:
    """What is left of a question to account for."""

    def __init__(self, text: str) -> None:
        self._text = f" {' '.join(word.key or '?' for word in split_words(text))} "

    def take(self, phrases: tuple[str, ...]) -> bool:
        before = self._text
        for phrase in phrases:
            self._text = self._text.replace(f" {phrase} ", " ")
        return self._text != before

    def left(self) -> list[str]:
        return self._text.split()

    def stems(self) -> set[str]:
        return {stem(word) for word in self.left() if word not in _FILLER}


def about_operations(question: str, setting: Setting) -> Iterator[Statement]:
    snapshot = setting.vocabulary.snapshot
    if (
        setting.within
        or not _Words(question).take((*_COUNT, *_SUM))
        or not (actions := table.actions(snapshot))
    ):
        return
    mentions = find_periods(question, setting.now, snapshot.zone)
    if mentions[1:]:
        return
    words = _Words(question[: mentions[0].start] + question[mentions[0].end :] if mentions else question)
    words.take(("in total",))
    is_count = words.take(("total number of", *_COUNT))
    is_sum = words.take(_SUM)
    statuses = [status for status, phrases in _STATUSES.items() if words.take(phrases)]
    left = words.stems()
    if len(statuses) > 1:
        return
    for action in actions:
        if checks.nouns_of(action) <= left:
            doubts = tuple(
                checks.about_wording(
                    words.left(), action, actions, setting.vocabulary, has_status=bool(statuses)
                )
            )
            status = statuses[0] if statuses else "completed"
            for period in mentions[0].readings if mentions else [Period(None, None)]:
                asked = _Asked(action, status, period, left - checks.stems_of(action), doubts)
                yield from asked.statements(setting, is_count=is_count, is_sum=is_sum)


class _Asked(NamedTuple):
    action: str
    status: str
    period: Period
    other_words: set[str]
    doubts: tuple[str, ...]

    def statements(self, setting: Setting, *, is_count: bool, is_sum: bool) -> Iterator[Statement]:
        snapshot = setting.vocabulary.snapshot
        records = [
            OperationUpdate(snapshot, each).record
            for each in table.select(snapshot, "AND action = ?", self.action)
        ]
        numbers = sorted(
            {name for each in records for name, value in each.payload.items() if is_number(value)}
        )
        counted = [each for each in records if self._is_counted(each, self.status)]
        doubts = [*self.doubts, *self._caveats_for(records, counted)]
        if self.other_words:
            # "How many cents were refunded?" names what to add up.
            summed = [name for name in numbers if self.other_words == checks.stems_of(name)]
            is_count = is_count and is_sum
        elif is_sum:
            summed = [name for name in numbers if checks.is_amount(name, self.action)]
            doubts += [] if summed else ["no argument is named as an amount is"]
            summed = summed or numbers
        else:
            yield self._statement(True, None, doubts)
            return
        payloads = [each.payload for each in counted]
        for name in summed:
            about_sum = checks.about_sum(payloads, name, is_named=bool(self.other_words))
            yield self._statement(is_count, name, [*doubts, *about_sum])

    def _is_counted(self, record: Record, status: str) -> bool:
        return STATUS[record.standing.phase] == status and self._holds(record.opened_at)

    def _holds(self, at: int) -> bool:
        since, until = self.period.since, self.period.until
        return (not since or to_micros(since) <= at) and (not until or from_micros(at) < until)

    def _caveats_for(self, records: list[Record], counted: list[Record]) -> Iterator[str]:
        unknown = sum(self._is_counted(each, "unknown") for each in records)
        if unknown and self.status != "unknown":
            yield f"{unknown:,} more are unknown, and may have been done"
        if undone := sum(each.has(Kind.COMPENSATED) for each in counted):
            yield f"{undone:,} of them may have been undone by a compensation"
        if len({each.compensates is None for each in counted}) > 1:
            yield "some of them undo other operations"
        if any(
            self._holds(each.opened_at) != self._holds(done.at)
            for each in records
            if (done := each.confirmation)
        ):
            yield "an operation was opened on one side of the period's edge and completed on the other"

    def _statement(self, is_count: bool, summed: str | None, doubts: list[str]) -> Statement:
        cells, what = (["count(*)"], ["count"]) if is_count else ([], [])
        if summed:
            cells.append(f"coalesce(sum(arguments.{identifier(summed)}), 0)")
            what.append(f"sum of {quoted(summed)}")
        tests = [f"action = {literal(self.action)}", f"status = {literal(self.status)}"]
        rule = f"{' and '.join(what)} of the {self.status} operations of {quoted(self.action)}"
        for sign, word, bound in ((">=", "from", self.period.since), ("<", "before", self.period.until)):
            if bound:
                tests.append(f"ts {sign} {literal(bound)}")
                rule += f", {word} {iso(bound)}"
        sql = f"select {', '.join(cells)} from operations where {' and '.join(tests)}"
        return Statement(
            Query("sql", sql=sql), rule, tuple(Note("uncertain-reading", each) for each in doubts)
        )
