"""The part of a recall that needs the embedder: the query's vector, and those of a small backlog."""

import numpy as np

from onceward.core.causes import Cause
from onceward.core.errors import ModelUnavailable
from onceward.core.results import Note
from onceward.ledger.ledger import Ledger
from onceward.ledger.snapshot import Snapshot
from onceward.models.embedding import Embedder, unit_vectors
from onceward.views.recall import backlog
from onceward.views.recall.candidates import Meaning
from onceward.views.recall.embedding_run import EmbeddingRun
from onceward.views.recall.text_index import TextIndex
from onceward.views.recall.vector_index import EmbedderIdentity, Probe, Scan, VectorIndex
from onceward.views.recall.vector_store import Chunk

_RELATED_ABOVE = 0.2  # for an embedder that does not say


class QueryEmbedding:
    """Made in one snapshot, run outside any, and used in the next. What goes wrong is added to `notes`."""

    def __init__(self, snapshot: Snapshot, embedder: Embedder, notes: list[Note]) -> None:
        text = TextIndex.of(snapshot)
        vectors = VectorIndex.of(snapshot, text)
        self._embedder = embedder
        self._notes = notes
        self._read = snapshot
        self._stored_by = vectors.maker
        self._backlog = backlog.small_backlog(snapshot, text, vectors)
        self._probe: Probe | None = None
        self._unstored: Chunk | None = None
        self._failure: ModelUnavailable | None = None

    def run(self, ledger: Ledger, gist: str) -> None:
        embedder = self._embedder
        if not getattr(embedder, "reads", bool)(gist):
            self._by_words_only("unread-language", f"the embedder {embedder.name} cannot read this script")
            return
        try:
            if self._stored_by and (problem := backlog.mismatch(self._stored_by, embedder)):
                self._by_words_only("embedder-mismatch", problem)
                return
            self._probe = Probe.of(unit_vectors(embedder, [gist], "query")[0])
        except ModelUnavailable as error:
            self._by_words_only("embedder-unavailable", str(error))
            return
        embedding = EmbeddingRun(embedder)
        chunk = embedding.chunk_for(self._backlog)
        self._failure = embedding.failure
        if chunk and not backlog.offer(ledger, self._read, chunk, embedder):
            self._unstored = chunk

    def meaning(self, snapshot: Snapshot, text: TextIndex) -> Meaning | None:
        if self._probe is None:
            return None
        vectors = VectorIndex.of(snapshot, text)
        maker = EmbedderIdentity(self._embedder.name, len(self._probe.vector))
        if vectors.maker and (problem := backlog.mismatch(vectors.maker, self._embedder)):
            self._by_words_only("embedder-mismatch", problem)
            return None
        with snapshot.updating():
            vectors.use(maker, text)
            if self._unstored and snapshot.extends(self._read):
                vectors.hold(self._unstored, text)
        # Events that arrived during this recall are no backlog yet.
        waiting = vectors.lacking(snapshot)[: self._read.seq]
        if waiting.any():
            self._notes.append(backlog.missing_note(snapshot, np.flatnonzero(waiting), self._failure))
        related_above = getattr(self._embedder, "related_above", None)
        floor = _RELATED_ABOVE if related_above is None else related_above
        return Meaning(vectors, Scan(vectors, self._probe), vectors.usual_cosine(self._probe), floor)

    def _by_words_only(self, cause: Cause, reason: str) -> None:
        self._notes.append(Note(cause, f"searched by words only: {reason}"))
