"""A bounded sample of a memory's texts: the phrases that occur in them, and a log's commonest messages."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np

from onceward.core.conditions import Contains
from onceward.core.filters import Filter
from onceward.core.values import folded
from onceward.ledger.arrays import Growing, Mask, Positions
from onceward.ledger.columns import renumbered
from onceward.ledger.snapshot import Snapshot

SAMPLE_EVENTS = 20_000
_LEAST_SHARE_KEPT = 0.9
_CHARACTERS_A_TEXT = 400
_PATTERN_CHARACTERS = 90
# The variable parts of a message: words with a digit or two dots in them, and short names of days and months.
_VARIABLE = re.compile(
    r"(?<![^\s=(\[])(?:(?=[^\s=(\[,)\]]*(?:\d|\.\w+\.\w))[^\s,)\]]+"
    r"|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec)\b)"
)


class Texts:
    """How often each text occurs among the newest events, cut to its first few hundred characters."""

    def __init__(self) -> None:
        self.events = 0
        # Each distinct text in lower case, on a line of its own.
        self.lines = "\n"
        self._seq = 0
        self._lacks_some = False
        # Where the sample has events that were corrected after it took them.
        self._replaced = np.zeros(0, np.intp)
        self._judged = (0, False)
        self._places: dict[str, int] = {}
        self._folded: list[str] = []
        self._patterns: list[str] = []
        self._is_cut = Growing(np.bool_)
        self._positions, self._codes = Growing(np.int32), Growing(np.int32)

    @property
    def nbytes(self) -> int:
        return 3 * len(self.lines) + 400 * len(self._places) + 8 * self.events

    @property
    def counts(self) -> Counter[str]:
        return Counter({text: n for text, n in zip(self._places, self._counts(), strict=True) if n})

    def _counts(self) -> list[int]:
        codes = np.delete(self._codes.array, self._replaced)
        return list(np.bincount(codes, minlength=len(self._places)).tolist())

    @classmethod
    def so_far(cls, snapshot: Snapshot) -> "Texts":
        """The memory's own sample, as far as anything has needed it."""
        return snapshot.index("texts", cls)

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Texts":
        """The memory's own sample, which is kept with its indexes."""
        texts = cls.so_far(snapshot)
        if texts._seq < snapshot.seq:
            with snapshot.updating():
                if texts.events > 2 * SAMPLE_EVENTS:
                    texts.__init__()  # type: ignore[misc]
                unread = snapshot.catalog.visible.copy()
                unread[: texts._seq] = False
                texts.add(snapshot, unread)
                texts._seq = snapshot.seq
                texts._replaced = np.flatnonzero(~snapshot.catalog.visible[texts._positions.array])
        return texts

    def add(self, snapshot: Snapshot, mask: Mask) -> None:
        newest = np.zeros(len(mask), bool)
        newest[np.flatnonzero(mask)[-SAMPLE_EVENTS:]] = True
        self._lacks_some |= int(np.count_nonzero(mask)) > SAMPLE_EVENTS
        rows = sorted(
            (seq - 1, text[:_CHARACTERS_A_TEXT]) for seq, text in snapshot.texts(newest) if newest[seq - 1]
        )
        added = [text for text in dict.fromkeys(text for _, text in rows) if text not in self._places]
        self._places |= {text: place for place, text in enumerate(added, len(self._places))}
        self._folded += map(folded, added)
        self._is_cut.extend([len(text) == _CHARACTERS_A_TEXT for text in added])
        self.lines += as_lines(added)
        self._positions.extend([position for position, _ in rows])
        self._codes.extend([self._places[text] for _, text in rows])
        self.events += len(rows)

    def remove(self, snapshot: Snapshot, positions: Positions) -> None:
        """Keeps the rest of the sample, unless that is too little of a larger memory."""
        keep = ~np.isin(self._positions.array, positions)
        if keep.all():
            return
        self.events, self._judged = int(keep.sum()), (0, False)
        if self._lacks_some and self.events < _LEAST_SHARE_KEPT * SAMPLE_EVENTS:
            self.__init__()  # type: ignore[misc]
            return
        self._replaced = (keep.cumsum() - 1)[self._replaced[keep[self._replaced]]]
        for array in (self._positions, self._codes):
            array.keep(keep)
        self._codes.array[:], used = renumbered(self._codes.array, len(self._places))
        texts, is_cut = list(self._places), self._is_cut.array[used]
        self._places = {texts[code]: place for place, code in enumerate(used)}
        self._folded = [self._folded[code] for code in used]
        patterned = takewhile(lambda code: code < len(self._patterns), used)
        self._patterns = [self._patterns[code] for code in patterned]
        self._is_cut = Growing(np.bool_)
        self._is_cut.extend(is_cut)
        self.lines = "\n" + _joined(self._folded)

    def may_have(self, part: Contains, size: int) -> Mask:
        """The events whose text has it, and all whose text is not in the sample, or not all of it."""
        wanted, find, mask = folded(part.text), part.finder(), np.ones(size, bool)
        if part.mode == "any":
            found = [wanted in text for text in self._folded]
        else:
            found = list(map(find, self._places))
        mask[self._positions.array] = (np.array(found, bool) | self._is_cut.array)[self._codes.array]
        return mask

    def select(self, snapshot: Snapshot, where: Filter) -> Mask:
        """As `snapshot.select`, but the texts that are at hand are not read again."""
        if not where.contains or not self.events:
            return snapshot.select(where)
        mask = snapshot.select(replace(where, contains=()))
        for part in where.contains:
            mask &= self.may_have(part, len(mask))
            unread, find = mask.copy(), part.finder()
            unread[self._positions.array] &= self._is_cut.array[self._codes.array]
            mask[[seq - 1 for seq, text in snapshot.texts(unread) if not find(text)]] = False
        return mask

    @property
    def are_repetitive(self) -> bool:
        """Whether a few patterns make most of the texts, as in a log and not in what people write."""
        if self.events > 1.25 * self._judged[0]:
            self._judged = self.events, 3 * len(self.patterns()) <= self.events
        return self._judged[1]

    def patterns(self) -> list[tuple[str, int]]:
        """The texts with `*` for their variable parts, the commonest first."""
        for text in islice(self._places, len(self._patterns), None):
            pattern = " ".join(_VARIABLE.sub("*", text.partition("\n")[0]).split())
            self._patterns.append(
                pattern[:_PATTERN_CHARACTERS] + ("\u2026" if len(pattern) > _PATTERN_CHARACTERS else "")
            )
        found = Counter[str]()
        for text, pattern, count in zip(self._places, self._patterns, self._counts(), strict=True):
            if text and count:
                found[pattern] += count
        return found.most_common()


def as_lines(texts: Iterable[str]) -> str:
    return _joined(map(folded, texts))


def _joined(texts: Iterable[str]) -> str:
    return "".join(text.replace("\n", " ") + "\n" for text in texts)
