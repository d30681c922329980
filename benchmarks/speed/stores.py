"""Onceward's stores for the benchmark. Each is built once, and kept in the cache folder."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import onceward
from benchmarks.speed.corpus import Corpus

MEMORY = "default"
SIZES = (1_000, 10_000, 100_000, 1_000_000)
CROWD = 1_000
STATISTIC = "urgent"
FACT = ("account", "plan")


def cached(folder: Path, build: Callable[[Path], object]) -> Path:
    """The folder, filled by `build` unless an earlier run finished that."""
    if not (folder / "done").exists():
        print(f"building {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build(folder)
        (folder / "done").touch()
    return folder


def single(corpus: Corpus, cache: Path, size: int) -> Path:
    """A store with one memory."""

    def build(folder: Path) -> None:
        with onceward.open(folder / "store.db", embedder=corpus) as store:
            _fill(store.memory(MEMORY), corpus, size)

    return cached(cache / f"onceward-{size}", build) / "store.db"


def crowded(corpus: Corpus, cache: Path) -> Path:
    """A store with a thousand small memories. The middle one is the same as the smallest single one."""

    def build(folder: Path) -> None:
        with onceward.open(folder / "store.db", embedder=corpus, cache_bytes=0) as store:
            for seed in range(-CROWD // 2, CROWD // 2):
                _fill(store.memory(f"user{seed}" if seed else MEMORY), corpus, SIZES[0], seed)

    return cached(cache / "onceward-crowd", build) / "store.db"


def sentences(corpus: Corpus, cache: Path) -> Path:
    """A store with an event for each sentence, so its vectors are the model's own."""

    def build(folder: Path) -> None:
        with onceward.open(folder / "store.db", embedder=corpus) as store:
            store.memory(MEMORY).extend({"text": text} for text in corpus.sentences)
            store.memory(MEMORY).index()

    return cached(cache / "onceward-sentences", build) / "store.db"


def _fill(memory: onceward.Memory, corpus: Corpus, size: int, seed: int = 0) -> None:
    memory.stats.declare(STATISTIC, tags=[STATISTIC])
    memory.extend(corpus.events(size, seed))
    memory.state.commit(*FACT, "pro", expect=0, by="benchmark")
    if (indexed := memory.index()).missing:
        raise SystemExit(str(indexed.notes[0]))
