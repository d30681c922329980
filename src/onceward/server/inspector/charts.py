"""The geometry of charts. Places across are percentages, so that text keeps its size at any width."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from onceward.server.inspector.formatting import digits, dollars, short_number
from onceward.tracing.turn import Turn

if TYPE_CHECKING:
    from onceward.actions.results import Happening
    from onceward.server.inspector.endpoints.timeline import Timeline
    from onceward.server.inspector.visit import Visit

_MOST_LABELS = 6
_MOST_BARS = 400
_FEWEST_SLOTS = 8  # so that two bars are not each half a page wide
_TIME_FORMATS = {
    "second": "%H:%M:%S",
    "minute": "%H:%M",
    "hour": "%d %b %H:%M",
    "day": "%d %b",
    "week": "%d %b %Y",
    "month": "%b %Y",
    "year": "%Y",
}
_LOOKUPS = ("found", "absent", "lookup-failed")
_BY_PEOPLE = ("approval-asked", "approved", "denied", "superseded", "repeat-allowed", "resolved")


class Bar(NamedTuple):
    """One bar of a chart.

    `parts` are stacked. With none, the value is unknown, which is not drawn as zero.
    """

    label: str
    title: str
    parts: Sequence[float]
    link: str | None = None


@dataclass(frozen=True, slots=True)
class Chart:
    """A bar chart, laid out.

    `lefts` are the bars' places and `slot` their width. `labels` are by place, and `ticks` by value.
    """

    bars: Sequence[Bar]
    lefts: Sequence[float]
    slot: float
    bottom: float
    top: float
    ticks: dict[float, str]
    labels: dict[float, str]

    def share(self, value: float) -> float:
        """How far up the chart a value lies, from 0 to 1."""
        return (value - self.bottom) / (self.top - self.bottom)


def bar_chart(
    bars: Sequence[Bar],
    write: Callable[[float], str] = short_number,
    least: float = 2,
    places: Sequence[float] = (),
) -> Chart:
    """Lays out bars.

    `least` is the lowest top. `places` are in widths of a bar, by default one after the other.
    """
    places = places or range(len(bars))
    totals = [sum(bar.parts) for bar in bars]
    top, bottom = _round_up(max((least, *totals))), -_round_up(-min((0, *totals)))
    ticks = {value: write(value) for value in ((bottom, 0, top) if bottom else (0, top / 2, top))}
    slot = 100 / max(max(places, default=0) + 1, _FEWEST_SLOTS)
    labels: dict[float, str] = {}
    for bar, place in zip(bars, places, strict=True):
        middle = (place + 0.5) * slot
        if middle < 97 and middle - max(labels, default=-100) >= 100 / _MOST_LABELS - 0.01:
            labels[middle] = bar.label
    return Chart(bars, [place * slot for place in places], slot, bottom, top, ticks, labels)


def _round_up(value: float) -> float:
    if not value:
        return 0
    scale: float = 10 ** math.floor(math.log10(value))
    # Half of the top is labelled too, and half an event or a token would look odd.
    steps = (2, 4, 6, 8, 10) if scale == 1 else (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10)
    return next((step * scale for step in steps if step * scale >= value), value)


def series(bars: Sequence[Bar], times: Sequence[float]) -> Chart:
    """Each bar stands at its time, so a gap in the times is a gap in the chart."""
    ordered = sorted(zip(times, bars, strict=True), key=lambda pair: pair[0])
    first, last = ordered[0][0], ordered[-1][0]
    step = min((b - a for (a, _), (b, _) in pairwise(ordered) if b > a), default=1)
    places = [(time - first) / max(step, (last - first) / _MOST_BARS) for time, _ in ordered]
    largest = max(abs(sum(bar.parts)) for bar in bars)
    return bar_chart([bar for _, bar in ordered], least=largest / 4 or 2, places=places)


class Extent(NamedTuple):
    """A bar that lies on its side."""

    left: float
    width: float


def extents(values: Sequence[float | None]) -> list[Extent | None]:
    """Lays out horizontal bars from a shared zero, with negative values reaching to the left."""
    known = [0, *filter(None, values)]
    low, scale = min(known), 100 / (max(known) - min(known) or 1)
    return [None if v is None else Extent((min(v, 0) - low) * scale, abs(v) * scale) for v in values]


def histogram(found: "Timeline", visit: "Visit") -> Chart:
    """Each bar leads to its own events."""
    form = _TIME_FORMATS[found.unit.split()[-1].removesuffix("s")]
    bars = []
    for start, end, events in found.spans:
        label = start.astimezone(visit.zone).strftime(form)
        link = visit.within(start, end) if events else None
        bars.append(Bar(label, f"{label}: {events:,}", [events], link))
    return bar_chart(bars)


@dataclass(frozen=True, slots=True)
class Usage:
    """What some turns took. `causes` gives the turns of each fallback and failure.

    In a long run a bar stands for `turns_a_bar` turns, and shows the largest of them.
    """

    turns: int
    turns_a_bar: int
    tokens: Chart
    cost: Chart
    causes: dict[str, list[int]]


def usage(
    turns: Sequence[Turn], link: Callable[[Turn], str] | None = None, scale_with: Sequence[Turn] = ()
) -> Usage:
    """Charts the tokens and cost of each turn.

    `scale_with` are the turns of another chart that is to have the same scale.
    """
    tokens, cost, causes = [], [], defaultdict(list)
    size = math.ceil(len(turns) / _MOST_BARS) or 1
    for some in (turns[start : start + size] for start in range(0, len(turns), size)):
        turn = max(some, key=lambda each: sum(_tokens(each)))
        said = f"{used.input_tokens:,} in, {used.output_tokens:,} out" if (used := turn.usage) else "unknown"
        tokens.append(Bar(str(turn.turn), f"Turn {turn.turn}: {said}", _tokens(turn), link and link(turn)))
        turn = max(some, key=lambda each: each.cost_usd or 0)
        paid = [] if turn.cost_usd is None else [turn.cost_usd]
        cost.append(
            Bar(str(turn.turn), f"Turn {turn.turn}: {dollars(turn.cost_usd)}", paid, link and link(turn))
        )
    for turn in turns:
        for cause in dict.fromkeys(note.cause for note in (*turn.fallbacks, turn.error) if note):
            causes[cause].append(turn.turn)
        if turn.status == "unfinished":
            causes["unfinished"].append(turn.turn)
    dearest = max((turn.cost_usd or 0 for turn in (*turns, *scale_with)), default=0)
    return Usage(
        len(turns),
        size,
        bar_chart(tokens, least=max((2, *(sum(_tokens(turn)) for turn in scale_with)))),
        bar_chart(cost, lambda usd: f"${digits(usd, 3)}", dearest or 0.001),
        dict(sorted(causes.items(), key=lambda item: -len(item[1]))),
    )


def _tokens(turn: Turn) -> list[int]:
    return [turn.usage.input_tokens, turn.usage.output_tokens] if turn.usage else []


class Mark(NamedTuple):
    across: float
    happening: "Happening"


def lanes(history: Sequence["Happening"]) -> dict[str, list[Mark]]:
    """An operation's history to scale, with a lane for each attempt, for lookups and for decisions."""
    found = defaultdict(list)
    times = [each.at.timestamp() for each in history]
    first, last = min(times, default=0), max(times, default=0)
    for time, each in zip(times, history, strict=True):
        found[_lane_of(each)].append(Mark(100 * (time - first) / (last - first or 1), each))
    return found


def _lane_of(happening: "Happening") -> str:
    if happening.kind in _LOOKUPS:
        return "Lookups"
    if happening.kind.startswith(_BY_PEOPLE):
        return "Decisions"
    if happening.attempt:
        return f"Attempt {happening.attempt}"
    return "Receipts" if happening.kind.startswith("receipt") else "Ledger"
