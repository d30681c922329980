"""The mark of an unlabelled fallback: the same few field values, repeating across very different inputs.

A status of "ok" repeats too, and so does every category. What sets a fallback apart is that its fields
*vary* in the other turns, so that their repeating is a surprise.
"""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, median
from typing import Any

Row = Mapping[str, str]  # each field's value, as JSON
Item = tuple[str, str]
Mark = frozenset[Item]

_TURNS_PAIRED = 300
_MARKS_TRIED = 150
_MOST_WORDS_SHARED = 0.4
_INPUT_NAMES = ("message", "input", "question", "query", "say", "utterance", "user", "prompt", "request")
_REPLY_NAMES = ("reply", "response", "answer", "output", "completion")
# These say which conversation a turn is in, or when: they repeat by design.
_BOOKKEEPING = re.compile(
    r"(?:^|[._])(?:id|uuid|session|thread|conversation|turn|at|ts|time|timestamp|date)$|[a-z]Id$"
)
_EMPTY = frozenset({"null", "[]", "{}", "false"})
_ZERO = frozenset({"0", "0.0"})


@dataclass(frozen=True, slots=True)
class Repeat:
    """Field values that these turns share although their inputs have little in common."""

    values: Mapping[str, Any]
    turns: tuple[int, ...]
    share: float
    example_inputs: tuple[str, ...]


def flattened(line: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    row: dict[str, str] = {}
    for key, value in line.items():
        if isinstance(value, Mapping) and value:
            row |= flattened(value, f"{prefix}{key}.")
        else:
            row[prefix + key] = json.dumps(value, sort_keys=True)
    return row


def input_field(rows: Sequence[Row]) -> str | None:
    """The field that is named like an input, or else the text that varies most."""
    texts: defaultdict[str, set[str]] = defaultdict(set)
    for row in rows:
        for name, value in row.items():
            if value[0] in '"[' and not _BOOKKEEPING.search(name):
                texts[name].add(value)

    def rank(name: str) -> tuple[bool, int, int]:
        words = re.split(r"[^a-z]+", name.lower())
        named = [-place for place, word in enumerate(_INPUT_NAMES) if word in words]
        varied = 2 * len(texts[name]) > len(rows)
        return varied, max(named, default=-99) if not _is_reply(name) else -100, len(texts[name])

    return max(texts, key=rank, default=None)


def find_repeats(rows: Sequence[Row], given: str) -> tuple[Repeat, ...]:
    """Finds field values that repeat across unlike inputs.

    `given` is the field that holds the input. Turns are counted from 1; the largest group comes first.
    """
    return _Search(rows, given).repeats()


class _Search:
    def __init__(self, rows: Sequence[Row], given: str) -> None:
        self._rows = rows
        self._inputs = [str(json.loads(row.get(given, '""'))) for row in rows]
        self._words = _telling_words(self._inputs)
        holders: defaultdict[Item, set[int]] = defaultdict(set)
        for index, row in enumerate(rows):
            for name, value in row.items():
                if name != given and not _BOOKKEEPING.search(name):
                    holders[name, value].add(index)
        # A field that never varies is a setting, unless it is the reply: then every turn fell back.
        self._holders = {
            item: found
            for item, found in holders.items()
            if len(found) >= 3 and (len(found) < len(rows) or (_is_reply(item[0]) and _is_text(item[1])))
        }

    def repeats(self) -> tuple[Repeat, ...]:
        groups = {frozenset(self._turns_with(self._telling(mark))) for mark in self._candidates()}
        found: list[frozenset[int]] = []
        for turns in sorted(groups, key=self._precedence):
            if self._surprising(turns, found) and self._unlike(turns):
                found.append(turns)
        # A group may have stood out only against one that was found after it.
        for turns in found[:-1]:
            if not self._surprising(turns, [other for other in found if other != turns]):
                found.remove(turns)
        return tuple(map(self._repeat, sorted(found, key=len, reverse=True)))

    def _telling(self, mark: Mark) -> Mark:
        """Less the values that most other turns have too, such as a status of "ok", unless that is all."""
        if replies := frozenset(item for item in mark if _is_reply(item[0])):
            return replies
        turns = self._turns_with(mark)
        others = len(self._rows) - len(turns)
        rare = (item for item in mark if 2 * len(self._holders[item] - turns) < max(others, 1))
        return frozenset(rare) or mark

    def _precedence(self, turns: frozenset[int]) -> tuple[bool, int, list[int]]:
        """Large groups first, since chance makes small ones within them; but a lone label last."""
        mark = self._telling(self._shared_by(turns))
        lone = len(mark) == 1 and not any(_is_text(value) or _is_reply(name) for name, value in mark)
        return lone, -(len(turns) ** 2) * len(mark), sorted(turns)

    def _candidates(self) -> Iterator[Mark]:
        """Each repeated value alone, and what pairs of turns most often have in common."""
        by_count = sorted(
            self._holders, key=lambda item: (not _is_text(item[1]), -len(self._holders[item]), item)
        )
        yield from (frozenset([item]) for item in by_count[:_MARKS_TRIED])
        sample = [frozenset(row.items() & self._holders.keys()) for row in _spread(self._rows, _TURNS_PAIRED)]
        common = Counter(shared for one, other in combinations(sample, 2) if len(shared := one & other) > 1)
        yield from (mark for mark, _ in common.most_common(_MARKS_TRIED))

    def _turns_with(self, mark: Mark) -> set[int]:
        return set.intersection(*(self._holders[item] for item in mark))

    def _shared_by(self, turns: frozenset[int]) -> Mark:
        items = self._rows[min(turns)].items()
        return frozenset(item for item in items if turns <= self._holders.get(item, set()))

    def _surprising(self, group: frozenset[int], others: Sequence[frozenset[int]]) -> bool:
        """Judged without the turns of the `others`, which would skew every share."""
        explained = frozenset[int]().union(*others)
        mark, turns = self._shared_by(group), group - explained
        total, count = len(self._rows) - len(explained), len(turns)
        if count < 3:
            return False
        rest = [row for index, row in enumerate(self._rows) if index not in turns and index not in explained]
        texts = [name for name, value in mark if value not in _EMPTY and (_is_text(value) or _is_reply(name))]
        if count >= 0.02 * total and any(_is_free_text(name, rest, count) for name in texts):
            return True
        if count < max(5, 0.08 * total) or len(rest) < 5:
            return False
        mark = _independent(mark, rest)
        if all(value in _EMPTY or (value in _ZERO and len(mark) == 1) for _, value in mark):
            return False
        combined = Counter(tuple(row.get(name) for name, _ in mark) for row in rest)
        # How often, typically, another turn's values for these fields are repeated.
        if 4 * median(size for size in combined.values() for _ in range(size)) > count:
            return False
        if len(mark) == 1:
            spike = len(combined) >= 10 and count >= 4 * max(combined.values())
            return (spike or 2 * len(combined) >= len(rest)) and 2 * count < total
        by_chance = total * math.prod(len(self._holders[item] - explained) / total for item in mark)
        return count >= by_chance + 4 * math.sqrt(by_chance * (1 - by_chance / total))

    def _unlike(self, turns: frozenset[int]) -> bool:
        sample = [self._words[index] for index in _spread(sorted(turns), 40)]
        shared = (
            len(one & other) / len(one | other) if one | other else 1
            for one, other in combinations(sample, 2)
        )
        return len(set(sample)) >= 3 and fmean(shared) <= _MOST_WORDS_SHARED

    def _repeat(self, group: frozenset[int]) -> Repeat:
        mark, turns = self._shared_by(group), sorted(group)
        examples = list(dict.fromkeys(self._inputs[index][:120] for index in turns))[:3]
        values = {name: json.loads(value) for name, value in sorted(mark)}
        return Repeat(
            values, tuple(index + 1 for index in turns), len(turns) / len(self._rows), tuple(examples)
        )


def _independent(mark: Mark, others: Sequence[Row]) -> Mark:
    """Less the fields that never vary elsewhere, and those that follow another, as a team does an intent."""

    def variety(*names: str) -> int:
        return len({tuple(map(row.get, names)) for row in others})

    kept: dict[str, str] = {}
    for name, value in sorted(mark, key=lambda item: (-variety(item[0]), item)):
        # Anything seems to follow a field that is different in most turns.
        follows = any(variety(leader, name) == variety(leader) <= len(others) / 2 for leader in kept)
        if variety(name) > 1 and not follows:
            kept[name] = value
    return frozenset(kept.items())


def _is_free_text(name: str, others: Sequence[Row], count: int) -> bool:
    """Whether the other turns mostly word this field each in their own way, or all are this one reply."""
    if len(others) < 3:
        return _is_reply(name) and count >= 5
    values = Counter(row.get(name) for row in others)
    once = sum(size == 1 for size in values.values())
    return 2 * once >= len(others) or (once >= 5 and _is_reply(name) and 4 * once >= len(others))


def _telling_words(inputs: Sequence[str]) -> list[frozenset[str]]:
    """Each input's words, less those of any template that nearly all inputs share."""
    words = [frozenset(re.findall(r"\w+", text.casefold())) for text in inputs]
    counts = Counter(word for some in words for word in some)
    template = {word for word, count in counts.items() if count > 0.9 * len(inputs)}
    return [some - template for some in words]


def _is_text(value: str) -> bool:
    return value.startswith('"') and (value.count(" ") >= 2 or value.count("\\u") >= 5)


def _is_reply(name: str) -> bool:
    *_, before, last = ["", *re.split(r"[^a-z]+", name.lower())]
    return last in _REPLY_NAMES or (before in _REPLY_NAMES and last in ("text", "content", "message"))


def _spread(items: Sequence[Any], most: int) -> Sequence[Any]:
    """At most so many, from all over, by steps that no period in the items can follow."""
    if len(items) <= most:
        return items
    golden = (math.sqrt(5) - 1) / 2
    return [items[index] for index in sorted({int(step * golden % 1 * len(items)) for step in range(most)})]
