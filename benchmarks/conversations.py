"""Labelled conversations for the recall benchmarks, each loaded into a memory of its own.

The folder holds `locomo/` and `beam/`, with `NAME.events.jsonl` in the native format and
`NAME.questions.jsonl`, whose lines have `question`, `evidence` (event ids) and `kind`.
"""

import argparse
import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import onceward
from onceward.models.onnx import default_embedder


@dataclass(frozen=True)
class Chat:
    dataset: str
    name: str
    questions: list[dict]
    hybrid: onceward.Memory
    lexical: onceward.Memory  # the same memory, opened with embedder=None


class CachedEmbedder:
    """The default embedder, with its output kept in a file so that a second run is quick."""

    def __init__(self, path: Path | None) -> None:
        self._model = default_embedder()
        self._cache = sqlite3.connect(path or ":memory:")
        self._cache.execute("CREATE TABLE IF NOT EXISTS outputs (key BLOB PRIMARY KEY, output BLOB)")

    def __getattr__(self, name: str):
        return getattr(self._model, name)

    def embed(self, texts, *, purpose):
        return np.concatenate(self._cached("embed", texts, purpose))

    def tokenize(self, text, *, purpose):
        return self._model.tokenize(text, purpose=purpose)

    def embed_tokens(self, texts, *, purpose):
        return self._cached("embed_tokens", texts, purpose)

    def _cached(self, method, texts, purpose):
        keys = {
            text: hashlib.sha256(f"{self.name} {method} {purpose} {text}".encode()).digest() for text in texts
        }
        query = "SELECT output FROM outputs WHERE key = ?"
        found = {text: row[0] for text, key in keys.items() for row in self._cache.execute(query, (key,))}
        if new := [text for text in keys if text not in found]:
            outputs = getattr(self._model, method)(new, purpose=purpose)
            found |= {text: output.tobytes() for text, output in zip(new, outputs, strict=True)}
            with self._cache:
                self._cache.executemany(
                    "INSERT INTO outputs VALUES (?, ?)", [(keys[t], found[t]) for t in new]
                )
        return [np.frombuffer(found[text], np.float32).reshape(-1, self.dimensions) for text in texts]


def arguments(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="the folder that holds locomo/ and beam/")
    parser.add_argument("--cache", type=Path, help="a file in which to keep embeddings between runs (1 GB)")
    return parser


@contextmanager
def loaded(folder: Path, cache: Path | None) -> Iterator[list[Chat]]:
    files = sorted(folder.glob("*/*.events.jsonl"))
    if not files:
        raise SystemExit(f"{folder} holds no */*.events.jsonl")
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "chats.db")
        with (
            onceward.open(path, embedder=CachedEmbedder(cache)) as hybrid,
            onceward.open(path, embedder=None) as lexical,
        ):
            yield [_load(file, hybrid, lexical) for file in files]


def _load(file: Path, hybrid: onceward.Store, lexical: onceward.Store) -> Chat:
    name = file.name.removesuffix(".events.jsonl")
    memory = hybrid.memory(name)
    memory.extend(_lines(file))
    if (indexed := memory.index()).missing:
        raise SystemExit(f"{name}: {indexed.notes[0]}")
    questions = [line for line in _lines(file.with_name(f"{name}.questions.jsonl")) if line["evidence"]]
    return Chat(file.parent.name, name, questions, memory, lexical.memory(name))


def _lines(file: Path) -> list[dict]:
    with file.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
