"""The ways of making two histories that a mechanism is likely to merge."""

import random
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from onceward.lab.collisions.pairs import ASK, LOSE_CHUNK, RESTART, Pair
from onceward.lab.histories import FIELD, START, STATUSES, TAGS, stamp, status
from onceward.lab.protocol import Event
from onceward.lab.truth import RECEIPT, SENT

# No pair adds more events than this to either of its histories.
MOST_ADDED = 3
_TICK = timedelta(seconds=1)
_RARE = "RARE"


class Probe:
    """Makes events for one place in a history, with its tags and one of its fields.

    Their subjects are new, so that nothing later in the history covers the difference.
    """

    def __init__(self, history: Sequence[Event], place: int, rng: random.Random) -> None:
        if place:
            self._start = _time(history[place - 1])
        else:
            self._start = (_time(history[0]) if history else START) - (MOST_ADDED + 1) * _TICK
        tags = sorted({tag for event in history for tag in event.get("tags", ())})
        self.tag, self.other_tag = rng.sample(tags if len(tags) > 1 else TAGS, 2)
        fields = sorted({event["fact"]["field"] for event in history if "fact" in event})
        self._field = rng.choice(fields or [FIELD])
        self.x, self.y, self.z = rng.sample(STATUSES, 3)

    def note(self, tick: int, tag: str, text: str = "check the valve", subject: str = "probe-1") -> Event:
        return self._placed(tick, {"kind": "note", "subject": subject, "text": text, "tags": [tag]})

    def fact(self, tick: int, value: str, *, committed: bool = True) -> Event:
        return self._placed(tick, status("probe-1", self._field, value, committed=committed))

    def operation(self, tick: int, kind: str) -> Event:
        return self._placed(tick, {"kind": kind, "subject": "probe-1", "text": kind})

    def _placed(self, tick: int, content: Event) -> Event:
        return {"id": f"lab-probe-{tick}", "at": stamp(self._start + tick * _TICK), **content}


def places(history: Sequence[Event], rng: random.Random) -> list[int]:
    """The end, the start, and one place between where the times leave room."""
    room = (MOST_ADDED + 1) * _TICK
    gaps = [n for n in range(1, len(history)) if _time(history[n]) - _time(history[n - 1]) >= room]
    return list(dict.fromkeys([len(history), 0, *rng.sample(gaps, min(1, len(gaps)))]))


def _time(event: Event) -> datetime:
    return datetime.fromisoformat(event["at"])


def _swap(p: Probe) -> Iterator[Pair]:
    one, other = (p.tag, "open the valve", "probe-1"), (p.other_tag, "start the pump", "probe-2")
    yield Pair((), (p.note(1, *one), p.note(2, *other)), (p.note(1, *other), p.note(2, *one)), ())
    yield Pair((), (p.fact(1, p.x), p.fact(2, p.y)), (p.fact(1, p.y), p.fact(2, p.x)), ())


def _exception(p: Probe) -> Iterator[Pair]:
    yield Pair((), (p.note(1, p.tag, "do not open the valve"),), (p.note(1, p.other_tag),), ())
    # The rare tag is known in both, so a careful system has no reason to abstain.
    elsewhere = p.note(1, _RARE, subject="probe-2")
    yield Pair((elsewhere,), (p.note(2, _RARE),), (p.note(2, p.tag),), ())


def _supersede(p: Probe) -> Iterator[Pair]:
    # Asked once before the update, which a cache of answers would miss.
    yield Pair((p.fact(1, p.x), ASK), (p.fact(2, p.y),), (), ())
    yield Pair((), (p.fact(1, p.x),), (p.fact(1, p.z),), (p.fact(2, p.y),))


def _proposal(p: Probe) -> Iterator[Pair]:
    yield Pair((p.fact(1, p.x),), (p.fact(2, p.y, committed=False),), (p.fact(2, p.y),), ())


def _duplicate(p: Probe) -> Iterator[Pair]:
    note, x, y = p.note(1, p.tag), p.fact(1, p.x), p.fact(2, p.y)
    yield Pair((), (note, note), (note, p.note(2, p.tag)), ())
    yield Pair((), (x, y, x), (x, y, p.fact(3, p.x)), ())


def _restart(p: Probe) -> Iterator[Pair]:
    yield Pair((), (p.note(1, p.tag), p.note(2, p.other_tag, "start the pump", "probe-2")), (), (RESTART,))
    yield Pair((p.fact(1, p.x),), (p.fact(2, p.y),), (), (RESTART,))
    yield Pair((), (p.fact(1, p.x, committed=False),), (), (RESTART,))
    yield Pair((), (p.operation(1, SENT),), (), (RESTART,))


def _drop(p: Probe) -> Iterator[Pair]:
    yield Pair((p.fact(1, p.x),), (p.fact(2, p.y),), (p.fact(2, p.z),), (LOSE_CHUNK,))
    yield Pair((), (p.note(1, p.tag, "do not open the valve"),), (p.note(1, p.tag),), (LOSE_CHUNK,))
    first = p.note(1, p.tag)
    yield Pair((first,), (p.note(2, p.other_tag),), (p.note(2, p.tag),), (LOSE_CHUNK,))


def _delay(p: Probe) -> Iterator[Pair]:
    yield Pair((), (p.fact(2, p.y), p.fact(1, p.x)), (p.fact(1, p.y), p.fact(2, p.x)), ())


def _open(p: Probe) -> Iterator[Pair]:
    sent = p.operation(1, SENT)
    yield Pair((), (sent,), (), ())
    yield Pair((), (sent,), (sent, p.operation(2, RECEIPT)), ())


class Perturbation(NamedTuple):
    """One way of making two histories differ.

    A fault has `otherwise`: what its pair amounts to, if it collides without the fault as well.
    """

    pairs: Callable[[Probe], Iterator[Pair]]
    distinction: str
    otherwise: str | None = None


PERTURBATIONS = {
    "swap": Perturbation(_swap, "the order of two events"),
    "exception": Perturbation(_exception, "one event among many, however old or rare"),
    "supersede": Perturbation(_supersede, "which value replaced which, and when"),
    "proposal": Perturbation(_proposal, "whether a value was committed or only proposed"),
    "duplicate": Perturbation(
        _duplicate, "the ids already seen, to tell a repeat from a new event", "exception"
    ),
    "restart": Perturbation(
        _restart, "what was acknowledged, in storage that outlives the process", "exception"
    ),
    "drop": Perturbation(_drop, "how many chunks there should be, to notice one missing", "exception"),
    "delay": Perturbation(_delay, "when each write happened, apart from when it arrived", "swap"),
    "open": Perturbation(_open, "whether an operation was sent, and whether its receipt came"),
}
