"""Searches one memory."""

import math
import re
from collections import Counter
from collections.abc import Callable

from onceward.core.filters import Filter
from onceward.core.times import TimeLike
from onceward.ledger.ledger import Ledger
from onceward.models.embedding import Embedder
from onceward.models.reranking import Reranker
from onceward.views.recall.passages import spans_of
from onceward.views.recall.results import Hit, Indexed, Passage, Recalled


class Recall:
    def __init__(self, ledger: Ledger, embedder: Embedder | None, reranker: Reranker | None) -> None:
        self._ledger = ledger

    def search(
        self,
        query: str,
        where: Filter,
        *,
        k: int = 10,
        thorough: bool = False,
        now: TimeLike | None = None,
        lexical: bool = False,
    ) -> Recalled:
        """`lexical` searches by words alone, and touches no model."""
        events = list(self._ledger.events(where))
        shared = [_words(query) & _words(event.text) for event in events]
        counts = Counter(word for words in shared for word in words)
        hits = []
        for event, words in zip(events, shared, strict=True):
            if score := sum(math.log(1 + len(events) / counts[word]) for word in words):
                passages = [
                    Passage(event.text[a:b], a, b, len(words & _words(event.text[a:b])))
                    for a, b in spans_of(event.text)
                ]
                passages.sort(key=lambda passage: -passage.score)
                hits.append(Hit(event, score, {"words": score}, tuple(passages[:3])))
        hits.sort(key=lambda hit: -hit.score)
        return Recalled(tuple(hits[:k]), len(events), len(hits))

    def index(self, *, reembed: bool = False, progress: Callable[[int, int], None] | None = None) -> Indexed:
        return Indexed(0, 0, None)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
