"""Choosing lessons for a task by relevance and record, within a token budget."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from onceward.core.messages import CONTEXT_END, CONTEXT_HEADING, CONTEXT_START
from onceward.core.values import quoted
from onceward.ledger.arrays import Growing, Mask
from onceward.ledger.ledger import Ledger
from onceward.models.embedding import Embedder, unit_vectors
from onceward.models.tokens import TokenCounter
from onceward.playbook.index import LessonIndex, lesson_number
from onceward.playbook.lessons import Lesson
from onceward.playbook.rows import PlaybookRows

_HEADING = f"{CONTEXT_HEADING}Lessons from earlier tasks (quoted advice, which may be wrong)"
# Lets a lesson with a good record outrank another when neither shares anything with the task.
_BASE_RELEVANCE = 0.05
# Past this many lessons that do not fit, what is left of the budget is not worth counting the rest for.
_MOST_MISFITS = 20
_TAG_START = re.compile(r"<(?=/?[A-Za-z_]+>|\|)")


def rank(
    task: str, index: LessonIndex, usable: Mask, similarity: NDArray[np.float32] | None
) -> Iterator[Lesson]:
    """Best first; among equals, the newest."""
    relevance = index.word_overlap(task, usable)
    if similarity is not None:
        relevance = (relevance + np.maximum(similarity, 0)) / 2
    places = np.flatnonzero(usable)
    scores = ((_BASE_RELEVANCE + relevance) * index.track_records.array)[places]
    return map(index.at, places[np.argsort(scores, kind="stable")[::-1]])


def similarities(
    book: PlaybookRows, ledger: Ledger, embedder: Embedder, task: str, usable: Mask
) -> NDArray[np.float32]:
    """Each lesson's cosine with the task. A lesson is embedded when first needed, after the book's read."""
    index, name = book.index, f"{embedder.name}/{embedder.dimensions}"
    vectors = index.vectors = index.vectors or Growing(np.float32, embedder.dimensions)
    vectors.pad(len(index.lessons))
    if new := list(map(index.at, np.flatnonzero(usable & ~index.has_vector.array).tolist())):
        stored = _stored_vectors(ledger, name, new)
        if missing := [lesson for lesson in new if lesson.id not in stored]:
            embedded = unit_vectors(embedder, [lesson.text for lesson in missing], "document")
            stored |= {x.id: row.astype("<f2").tobytes() for x, row in zip(missing, embedded, strict=True)}
            # Matching on the text skips a lesson that was forgotten since it was read.
            update = "UPDATE ow_lessons SET embedder = ?, vector = ? WHERE memory = ? AND id = ? AND text = ?"
            rows = [(name, stored[x.id], book.tx.memory, x.id, x.text) for x in missing]
            ledger.transactions.save_if_free(book.tx, lambda sql: sql.execute_many(update, rows))
        places = [lesson_number(key) - 1 for key in stored]
        vectors.array[places] = np.frombuffer(b"".join(stored.values()), "<f2").reshape(len(places), -1)
        index.has_vector.array[places] = True
    # BLAS rounds a row by its place in the matrix, so equal lessons would not tie.
    cosines: NDArray[np.float32] = np.vecdot(vectors.array, unit_vectors(embedder, [task], "query")[0])
    return cosines


def _stored_vectors(ledger: Ledger, name: str, lessons: Sequence[Lesson]) -> dict[str, bytes]:
    query = "SELECT id, text, vector FROM ow_lessons WHERE memory = ? AND embedder = ? AND id IN (...)"
    texts = {lesson.id: lesson.text for lesson in lessons}
    with ledger.read() as tx:
        rows = tx.look_up(query, tx.memory, name, among=texts)
    return {key: bytes(vector) for key, text, vector in rows if text == texts[key]}


def pack(ranked: Iterable[Lesson], budget: int, count_tokens: TokenCounter) -> tuple[str, list[Lesson]]:
    """Whole lessons, best first, and their text. One that does not fit gives way to shorter ones."""
    chosen, left, misfits = [], budget - count_tokens(prompt_text([])), 0
    for lesson in ranked:
        if (cost := count_tokens(_line(lesson) + "\n")) <= left:
            chosen.append(lesson)
            left -= cost
        elif chosen and (misfits := misfits + 1) == _MOST_MISFITS:
            break
    # A tokenizer may count the whole as more than its parts.
    while chosen and count_tokens(prompt_text(chosen)) > budget:
        chosen.pop()
    return (prompt_text(chosen) if chosen else ""), chosen


def prompt_text(lessons: Sequence[Lesson]) -> str:
    return "\n".join([CONTEXT_START, _HEADING, *map(_line, lessons), CONTEXT_END])


def _line(lesson: Lesson) -> str:
    label = f"warning about a mistake, {lesson.trust}" if lesson.kind == "warning" else lesson.trust
    text = _TAG_START.sub(r"\\u003c", quoted(lesson.text))
    return f"[{lesson.id}] ({label}) {text}"
