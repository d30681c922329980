"""The command line, with an embedder that needs no model: each word has a fixed direction."""

import zlib

import numpy as np

import onceward.store
from onceward.cli import main


class WordEmbedder:
    name, dimensions = "words", 32

    def embed(self, texts, *, purpose):
        vectors = np.zeros((len(texts), self.dimensions))
        for row, text in enumerate(texts):
            for word in text.lower().split():
                vectors[row, zlib.crc32(word.encode()) % self.dimensions] += 1
        return vectors


if __name__ == "__main__":
    onceward.store.default_embedder = WordEmbedder
    main()
