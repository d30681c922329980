"""Embedders for tests."""

import re
import zlib

import numpy as np

from onceward.core.errors import ModelUnavailable
from onceward.models.onnx import default_embedder

SYNONYMS = {"kitten": "cat", "automobile": "car", "physician": "doctor"}


class WordEmbedder:
    """Sums a fixed random vector a word, and knows a few synonyms. `texts` are the documents it saw."""

    related_above = 0.3

    def __init__(self, name="words", dimensions=256, *, fails_on=None, before_documents=None):
        self.name = name
        self.dimensions = dimensions
        self.fails_on = fails_on
        self.before_documents = before_documents
        self.texts = []
        self.calls = 0

    def embed(self, texts, *, purpose):
        self.calls += 1
        if self.fails_on is not None and any(self.fails_on in text for text in texts):
            raise RuntimeError("the model broke")
        if purpose == "document":
            self.texts += texts
            if act := self.before_documents:
                self.before_documents = None
                act()
        return np.array([sum(map(self._word, re.findall(r"\w+", text.lower()) or [""])) for text in texts])

    def _word(self, word):
        seed = zlib.crc32(SYNONYMS.get(word, word).encode())
        return np.random.default_rng(seed).standard_normal(self.dimensions)


def real_embedder(missing):
    embedder = default_embedder()
    try:
        embedder.embed(["ready"], purpose="query")
    except ModelUnavailable as error:
        missing(f"the default embedder is not tested: {error}")
    return embedder


def ids(recalled):
    return [hit.event.id for hit in recalled.hits]


def causes(result):
    return [note.cause for note in result.notes]
