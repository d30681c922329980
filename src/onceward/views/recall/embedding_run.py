"""Calls the embedder for many events, and finds the texts that it fails on."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from onceward.core.errors import ModelUnavailable
from onceward.core.events import Entry
from onceward.models.embedding import Embedder, Vectors, unit_vectors
from onceward.views.recall.searchable_text import texts_to_embed
from onceward.views.recall.vector_store import Chunk, quantized

_TEXTS_A_CALL = 128
_TEXTS_REMEMBERED = 20_000
_FAILURES_BEFORE_A_CHECK = 3


class EmbeddingRun:
    """Embeds many events. Equal texts are embedded once, and a text that fails does not stop the rest."""

    def __init__(self, embedder: Embedder) -> None:
        self.failure: ModelUnavailable | None = None
        self.gave_up = False
        self.embedder = embedder
        self._known: dict[str, Vectors] = {}
        self._failures_in_a_row = 0

    def chunk_for(self, entries: Sequence[Entry]) -> Chunk | None:
        """The vectors of those events whose every passage could be embedded."""
        if len(self._known) > _TEXTS_REMEMBERED:
            self._known.clear()
        texts = {entry.seq: texts_to_embed(entry) for entry in entries}
        new = iter(dict.fromkeys(text for own in texts.values() for text in own if text not in self._known))
        while not self.gave_up and (batch := list(islice(new, _TEXTS_A_CALL))):
            self._embed(batch)
        done = {seq: own for seq, own in texts.items() if all(text in self._known for text in own)}
        if not done:
            return None
        vectors = np.array([self._known[text] for own in done.values() for text in own])
        passages = np.array([len(own) for own in done.values()], np.int32)
        return Chunk(np.array(list(done), np.int64), passages, *quantized(vectors))

    def works(self) -> bool:
        try:
            unit_vectors(self.embedder, ["ready"], "document")
        except ModelUnavailable as error:
            self.failure = error
            return False
        return True

    def _embed(self, texts: list[str]) -> None:
        try:
            self._known.update(zip(texts, unit_vectors(self.embedder, texts, "document"), strict=True))
            self._failures_in_a_row = 0
        except ModelUnavailable as error:
            self.failure = error
            self._failures_in_a_row += 1
            if self._failures_in_a_row % _FAILURES_BEFORE_A_CHECK == 0:
                self.gave_up = not self.works()
            if len(texts) > 1:
                for half in (texts[: len(texts) // 2], texts[len(texts) // 2 :]):
                    if not self.gave_up:
                        self._embed(half)
