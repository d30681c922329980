"""A playbook's lessons in memory, with the arrays by which they are compared with a text.

A lesson's place in every array is its number less one. Words are indexed when they are first needed.
"""

from collections.abc import Iterable
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from onceward.core.times import to_micros
from onceward.ledger.arrays import Growing, Mask
from onceward.playbook.lessons import Lesson
from onceward.playbook.text_checks import words

_UNVERIFIED_WEIGHT = 0.75
_NEVER = 2**62
# Weights are multiples of its inverse, so sums are exact and equal lessons tie whatever their words' order.
_WEIGHT_STEPS = 2**24


def lesson_number(lesson_id: str) -> int:
    return int(lesson_id[1:])


class LessonIndex:
    """A playbook's lessons in memory.

    `stamp` names the stored state that it shows. Only one thread may use it at a time.
    """

    def __init__(self, lessons: Iterable[Lesson], stamp: str | None) -> None:
        self.stamp = stamp
        self.lessons: dict[str, Lesson] = {}
        self.vectors: Growing | None = None
        self.has_vector = Growing(np.bool_)
        self.track_records = Growing(np.float64)
        self._active_until = Growing(np.int64)
        self._codes: dict[str, int] = {}
        self._word_counts = Growing(np.intp)
        # One entry for each distinct word of each lesson.
        self._places, self._words = Growing(np.intp), Growing(np.intp)
        self.update(lessons)

    def update(self, lessons: Iterable[Lesson]) -> None:
        """Adds the next lessons, or replaces earlier ones. A lesson's text must not change."""
        changed = {lesson.id: lesson for lesson in lessons}
        self.lessons |= changed
        for array in (self.has_vector, self.track_records, self._active_until):
            array.pad(len(self.lessons))
        places = [lesson_number(key) - 1 for key in changed]
        self.track_records.array[places] = list(map(_track_record, changed.values()))
        self._active_until.array[places] = list(map(_active_until, changed.values()))

    def at(self, place: int) -> Lesson:
        return self.lessons[f"L{place + 1}"]

    def active(self, now: datetime) -> Mask:
        """The lessons that are active and have not expired."""
        return self._active_until.array > to_micros(now)

    def word_overlap(self, text: str, among: Mask) -> NDArray[np.float64]:
        """Each lesson's cosine with the text, as sets of words weighted by rarity among these lessons."""
        asked = self._word_mask(set(words(text)) - {"(", ")"})
        places, codes, size = self._places.array, self._words.array, len(self.lessons)
        counts = np.bincount(codes, among[places], len(asked))
        rarity = np.log1p(among.sum() / np.maximum(counts, 1)) ** 2
        weights = np.where(counts > 0, np.round(rarity * _WEIGHT_STEPS) / _WEIGHT_STEPS, 0)
        shared = np.bincount(places, (weights * asked)[codes], size)
        lengths = np.sqrt(weights[asked].sum() * np.bincount(places, weights[codes], size))
        cosines = np.zeros(size)
        np.divide(shared, lengths, out=cosines, where=shared > 0)
        return cosines

    def nested_with(self, text_words: set[str]) -> list[Lesson]:
        """The lessons that have all of these words, or no others."""
        is_shared = self._word_mask(text_words)[self._words.array]
        shared = np.bincount(self._places.array, is_shared, len(self.lessons))
        found = (shared == len(text_words)) | (shared == self._word_counts.array)
        return list(map(self.at, np.flatnonzero(found).tolist()))

    def _word_mask(self, wanted: set[str]) -> Mask:
        """Indexes the new lessons' words, and marks these among all."""
        new, codes = range(len(self._word_counts), len(self.lessons)), self._codes
        sets = [set(words(self.at(place).text)) for place in new]
        self._word_counts.extend(sizes := list(map(len, sets)))
        self._places.extend(np.repeat(new, sizes))
        self._words.extend([codes.setdefault(word, len(codes)) for found in sets for word in found])
        mask = np.zeros(len(codes), bool)
        mask[[codes[word] for word in wanted if word in codes]] = True
        return mask


def _track_record(lesson: Lesson) -> float:
    chance_of_helping = (lesson.helped + 1) / (lesson.helped + lesson.harmed + 2)
    return chance_of_helping * (_UNVERIFIED_WEIGHT if lesson.trust == "unverified" else 1)


def _active_until(lesson: Lesson) -> int:
    if lesson.status != "active":
        return -_NEVER
    return to_micros(lesson.expires_at) if lesson.expires_at else _NEVER
