"""Puts an exam to one system."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from onceward.lab.canyon.exam import COLUMNS, Exam
from onceward.lab.protocol import Event, Factory, trial
from onceward.lab.truth import same
from onceward.models.tokens import estimate_tokens

_BATCH = 10_000


@dataclass(frozen=True, slots=True)
class Score:
    """Percentages for each family, None where it had no question. `tokens_shown` is a question's mean."""

    mechanism: str
    right: Mapping[str, float | None]
    wrong: Mapping[str, float | None]
    abstained: Mapping[str, float | None]
    bytes_kept: int
    tokens_shown: int
    add_seconds: float
    answer_seconds: float

    def to_dict(self) -> dict[str, Any]:
        rest = ("wrong", "abstained", "bytes_kept", "tokens_shown", "add_seconds", "answer_seconds")
        return {"mechanism": self.mechanism, **self.right, **{name: getattr(self, name) for name in rest}}


def score(factory: Factory, exam: Exam, *, name: str = "system") -> Score:
    """Gives a new system the exam's events, and then its questions."""
    verdicts: dict[str, Counter[str]] = defaultdict(Counter, {family: Counter() for family in COLUMNS})
    # Some mechanisms show the same long text for every question.
    count_tokens = lru_cache(maxsize=1)(estimate_tokens)
    tokens, adding, answering = 0, _Stopwatch(), _Stopwatch()
    with trial(factory) as system:
        for batch in _batches(exam.events):
            with adding:
                system.add(batch)
        for question, right in exam.questions:
            with answering:
                reply = system.answer(question)
            verdict = "abstained" if reply.abstained else "right" if same(reply.value, right) else "wrong"
            verdicts[question.family][verdict] += 1
            tokens += count_tokens(reply.shown)
        kept = system.finish()
    return Score(
        name,
        right=_percentages(verdicts, "right"),
        wrong=_percentages(verdicts, "wrong"),
        abstained=_percentages(verdicts, "abstained"),
        bytes_kept=kept,
        tokens_shown=round(tokens / len(exam.questions)),
        add_seconds=round(adding.seconds, 3),
        answer_seconds=round(answering.seconds, 3),
    )


def _batches(events: Iterable[Event]) -> Iterator[list[Event]]:
    remaining = iter(events)
    while batch := list(islice(remaining, _BATCH)):
        yield batch


def _percentages(verdicts: Mapping[str, Counter[str]], verdict: str) -> dict[str, float | None]:
    return {family: _percent(tally[verdict], tally.total()) for family, tally in verdicts.items()}


def _percent(part: int, whole: int) -> float | None:
    """Returns a percentage to one decimal, which is never rounded to all or to none."""
    if not whole:
        return None
    return 100 * part / whole if part in (0, whole) else min(max(round(100 * part / whole, 1), 0.1), 99.9)


class _Stopwatch:
    seconds = 0.0

    def __enter__(self) -> None:
        self._started = time.perf_counter()

    def __exit__(self, *exception: object) -> None:
        self.seconds += time.perf_counter() - self._started
