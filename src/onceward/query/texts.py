"""A bounded sample of a memory's texts: the phrases that occur in them, and a log's commonest messages."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from onceward.core.values import folded
from onceward.ledger.arrays import Mask
from onceward.ledger.snapshot import Snapshot

SAMPLE_EVENTS = 20_000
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
        self.counts: Counter[str] = Counter()
        self.events = 0
        # Each distinct text in lower case, on a line of its own.
        self.lines = "\n"
        self._seq = 0

    @property
    def nbytes(self) -> int:
        return 2 * len(self.lines) + 100 * len(self.counts)

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Texts":
        """The memory's own sample, which is kept with its indexes."""
        texts = snapshot.index("texts", cls)
        if texts._seq < snapshot.seq:
            with snapshot.updating():
                if texts.events > 2 * SAMPLE_EVENTS:
                    texts.__init__()  # type: ignore[misc]
                unread = snapshot.catalog.visible.copy()
                unread[: texts._seq] = False
                texts.add(snapshot, unread)
                texts._seq = snapshot.seq
        return texts

    def add(self, snapshot: Snapshot, mask: Mask) -> None:
        newest = np.zeros(len(mask), bool)
        newest[np.flatnonzero(mask)[-SAMPLE_EVENTS:]] = True
        texts = [text[:_CHARACTERS_A_TEXT] for seq, text in snapshot.texts(newest) if newest[seq - 1]]
        self.lines += as_lines(text for text in dict.fromkeys(texts) if text not in self.counts)
        self.counts.update(texts)
        self.events += len(texts)

    def patterns(self) -> list[tuple[str, int]]:
        """The texts with `*` for their variable parts, the commonest first."""
        found = Counter[str]()
        for text, count in self.counts.items():
            if text:
                pattern = " ".join(_VARIABLE.sub("*", text.partition("\n")[0]).split())
                found[pattern[:_PATTERN_CHARACTERS] + "\u2026" * (len(pattern) > _PATTERN_CHARACTERS)] += (
                    count
                )
        return found.most_common()


def as_lines(texts: Iterable[str]) -> str:
    return "".join(folded(text).replace("\n", " ") + "\n" for text in texts)
