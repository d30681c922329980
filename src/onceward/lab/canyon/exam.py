"""A history, questions about it, and their right answers."""

import os
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC
from typing import Any

import orjson

from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.core.times import parse_time
from onceward.core.values import check_name, check_text, check_whole, dump_json
from onceward.formats import read_events
from onceward.formats.parsers import read_records
from onceward.lab.histories import FIELD, Stream, checked, stamp
from onceward.lab.protocol import Event
from onceward.lab.questions import Question
from onceward.lab.truth import Truth, in_order, is_beyond_the_oracle, same

COLUMNS = ("note", "relation", "count", "state")
PathLike = str | os.PathLike[str]


@dataclass(frozen=True, slots=True, repr=False)
class Exam:
    events: Iterable[Event]
    questions: tuple[tuple[Question, Any], ...]
    notes: tuple[Note, ...] = ()

    @classmethod
    def generate(cls, *, size: int = 4096, seed: int = 0, count: int = 256) -> "Exam":
        """A seeded stream of `size` events, with `count` questions in each family."""
        stream = Stream(size, seed)
        return cls._drawn(stream, stream, seed, count)

    @classmethod
    def read(
        cls,
        events: PathLike | Iterable[Event],
        questions: PathLike | None = None,
        *,
        seed: int = 0,
        count: int = 256,
    ) -> "Exam":
        """Events, or any file of them that can be imported. Without a file of questions, some are drawn."""
        history = checked(
            events if isinstance(events, Iterable) and not isinstance(events, str) else read_events(events)
        )
        happened = in_order(history)
        if questions is None:
            exam = cls._drawn(history, happened, seed, count)
        else:
            exam = cls._given(history, Truth(happened), questions)
        return replace(exam, notes=(*exam.notes, *_beyond_the_oracle(history)))

    @classmethod
    def _drawn(cls, events: Iterable[Event], happened: Iterable[Event], seed: int, count: int) -> "Exam":
        check_whole(count, "the number of questions", 1)
        noted: dict[str, None] = {}
        truth = Truth(_collecting_notes(happened, noted))
        tags = sorted(truth.counts)
        choices: dict[str, list[tuple[str, ...]]] = {
            "note": [(subject,) for subject in noted],
            "relation": sorted(truth.pairs),
            "count": [(tag,) for tag in tags],
            "state": sorted(truth.commits),
        }
        rng = random.Random(seed)
        questions = [
            Question.of(family, *about)
            for family, abouts in choices.items()
            if abouts
            for about in rng.choices(abouts, k=count)
        ]
        if not questions:
            raise InvalidInput("no question can be drawn: no event is a note, has a tag or commits a fact")
        notes = tuple(
            Note("no-questions", f"the history has nothing to ask a {family} question about")
            for family, abouts in choices.items()
            if not abouts
        )
        return cls(events, tuple((question, truth.answer(question)) for question in questions), notes)

    @classmethod
    def _given(cls, events: list[Event], truth: Truth, path: PathLike) -> "Exam":
        questions = []
        for record in read_records(path):
            try:
                questions.append(_parse_question(record.value, truth))
            except InvalidInput as error:
                raise record.error(error) from None
        if not questions:
            raise InvalidInput(f"{path} holds no questions")
        odd = [question for question, answer in questions if not same(answer, truth.answer(question))]
        if not odd:
            return cls(events, tuple(questions))
        message = (
            f"{len(odd):,} of the file's answers are not what the events give, such as that to "
            f"{odd[0].text!r}, which they give as {truth.answer(odd[0])!r}; the file's are used"
        )
        return cls(events, tuple(questions), (Note("answers-differ", message),))


def _collecting_notes(events: Iterable[Event], subjects: dict[str, None]) -> Iterator[Event]:
    for event in events:
        if event["kind"] == "note" and event.get("text") and "subject" in event:
            subjects[event["subject"]] = None
        yield event


def _parse_question(line: dict[str, Any], truth: Truth) -> tuple[Question, Any]:
    line = {key.strip().lower(): value for key, value in line.items() if value != ""}
    family, about = check_name(line.get("family"), "a question's family"), line.get("about", [])
    if not isinstance(about, list | str):
        raise InvalidInput(f"about must be a list of names, not {about!r}")
    # A table's cell holds them with commas between.
    parts = about if isinstance(about, list) else [part.strip() for part in about.split(",")]
    parts = [check_name(part, "a name in about") for part in parts]
    if family in ("state", "proposal") and len(parts) == 1:
        parts.append(FIELD)
    if family == "past" and len(parts) == 3:
        parts[2] = stamp(parse_time(parts[2], UTC, "the time in about"))
    question = Question.of(family, *parts)
    question = replace(question, text=check_text(line.get("question", question.text), "question"))
    right = truth.answer(question)
    answer = line.get("answer", right)
    # A table's cells are text, also where they spell a number or a boolean.
    if isinstance(answer, str) and not isinstance(right, str | None):
        return question, _cell(answer)
    dump_json(answer, "answer")
    return question, answer


def _cell(text: str) -> Any:
    try:
        return orjson.loads(text.lower())
    except orjson.JSONDecodeError:
        raise InvalidInput(f"the answer {text!r} is text, and this question's answer is not") from None


def _beyond_the_oracle(events: list[Event]) -> tuple[Note, ...]:
    odd = sum(map(is_beyond_the_oracle, events))
    message = (
        f"{odd:,} events correct, retract, expire, decide a proposal or are of the kind 'fact'; "
        "the lab's own answers take them as plain events"
    )
    return (Note("not-modelled", message),) if odd else ()
