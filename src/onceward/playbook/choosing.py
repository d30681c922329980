"""Choosing lessons for a task by relevance and record, within a token budget."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from onceward.core.filters import quoted
from onceward.core.messages import CONTEXT_END, CONTEXT_HEADING, CONTEXT_START
from onceward.ledger.ledger import Ledger
from onceward.models.embedding import Embedder, unit_vectors
from onceward.models.tokens import TokenCounter
from onceward.playbook.guards import words
from onceward.playbook.lessons import Lesson

_HEADING = f"{CONTEXT_HEADING}Lessons from earlier tasks (quoted advice, which may be wrong)"
# Lets a lesson with a good record outrank another when neither shares anything with the task.
_BASE_RELEVANCE = 0.05
_UNVERIFIED_WEIGHT = 0.75
# Past this many lessons that do not fit, what is left of the budget is not worth counting the rest for.
_MOST_MISFITS = 20
_TAG_START = re.compile(r"<(?=/?[A-Za-z_]+>|\|)")


def rank(task: str, lessons: Sequence[Lesson], similarity: NDArray[np.float32] | None) -> list[Lesson]:
    """Best first; among equals, the newest."""
    relevance = _word_overlap(task, lessons)
    if similarity is not None:
        relevance = [(a + max(float(b), 0)) / 2 for a, b in zip(relevance, similarity, strict=True)]
    scores = [
        (_BASE_RELEVANCE + value) * _track_record(x) for x, value in zip(lessons, relevance, strict=True)
    ]
    order = sorted(range(len(lessons)), key=lambda place: (scores[place], place), reverse=True)
    return [lessons[place] for place in order]


def _track_record(lesson: Lesson) -> float:
    chance_of_helping = (lesson.helped + 1) / (lesson.helped + lesson.harmed + 2)
    return chance_of_helping * (_UNVERIFIED_WEIGHT if lesson.trust == "unverified" else 1)


def _word_overlap(task: str, lessons: Sequence[Lesson]) -> list[float]:
    """The cosine between sets of words, each weighted by its rarity among the lessons."""
    asked, sets = set(words(task)) - {"(", ")"}, [set(words(lesson.text)) for lesson in lessons]
    counts = Counter(word for found in sets for word in found)
    weight = {word: math.log(1 + len(sets) / count) ** 2 for word, count in counts.items()}

    def mass(found: set[str]) -> float:
        # fsum does not depend on a set's order, so ties break the same way in every process.
        return math.fsum(map(weight.__getitem__, found))

    asked &= weight.keys()
    of_task = mass(asked)
    return [mass(shared) / math.sqrt(of_task * mass(s)) if (shared := asked & s) else 0 for s in sets]


def similarities(
    ledger: Ledger, embedder: Embedder, task: str, lessons: Sequence[Lesson]
) -> NDArray[np.float32]:
    """Each lesson's cosine with the task. A lesson is embedded when first needed, outside any write."""
    name = f"{embedder.name}/{embedder.dimensions}"
    with ledger.read() as tx:
        query = "SELECT id, vector FROM ow_lessons WHERE memory = ? AND embedder = ?"
        vectors = {key: bytes(vector) for key, vector in tx.rows(query, tx.memory, name)}
    if new := [lesson for lesson in lessons if lesson.id not in vectors]:
        embedded = unit_vectors(embedder, [lesson.text for lesson in new], "document")
        vectors |= {x.id: row.astype("<f2").tobytes() for x, row in zip(new, embedded, strict=True)}
        # Matching on the text skips a lesson that was forgotten since it was read.
        update = "UPDATE ow_lessons SET embedder = ?, vector = ? WHERE memory = ? AND id = ? AND text = ?"
        rows = [(name, vectors[x.id], tx.memory, x.id, x.text) for x in new]
        ledger.transactions.save_if_free(tx, lambda sql: sql.execute_many(update, rows))
    matrix = np.frombuffer(b"".join(vectors[x.id] for x in lessons), "<f2").reshape(len(lessons), -1)
    cosines: NDArray[np.float32] = matrix @ unit_vectors(embedder, [task], "query")[0]
    return cosines


def pack(ranked: Sequence[Lesson], budget: int, count_tokens: TokenCounter) -> tuple[str, list[Lesson]]:
    """Whole lessons, best first, and their text. One that does not fit gives way to shorter ones."""
    chosen, left, misfits = [], budget - count_tokens(_render([])), 0
    for lesson in ranked:
        if (cost := count_tokens(_line(lesson) + "\n")) <= left:
            chosen.append(lesson)
            left -= cost
        elif chosen and (misfits := misfits + 1) == _MOST_MISFITS:
            break
    # A tokenizer may count the whole as more than its parts.
    while chosen and count_tokens(_render(chosen)) > budget:
        chosen.pop()
    return (_render(chosen) if chosen else ""), chosen


def _render(lessons: Sequence[Lesson]) -> str:
    return "\n".join([CONTEXT_START, _HEADING, *map(_line, lessons), CONTEXT_END])


def _line(lesson: Lesson) -> str:
    label = f"warning about a mistake, {lesson.trust}" if lesson.kind == "warning" else lesson.trust
    text = _TAG_START.sub(r"\\u003c", quoted(lesson.text))
    return f"[{lesson.id}] ({label}) {text}"
