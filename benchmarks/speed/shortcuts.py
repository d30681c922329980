"""What the shortlist by signs loses against a full scan, and whether numpy gives simsimd's results."""

import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from unittest.mock import patch

import onceward
from benchmarks.speed import stores
from benchmarks.speed.corpus import END, Corpus
from benchmarks.speed.measuring import Report, figure, medians, short
from benchmarks.speed.stores import MEMORY, SIZES
from onceward.internal import ledger_of
from onceward.views.recall import kernels, vector_index
from onceward.views.recall.text_index import TextIndex
from onceward.views.recall.vector_index import Probe, Scan, VectorIndex

_QUESTIONS = 300


def shortcuts(corpus: Corpus, cache: Path, report: Report) -> None:
    questions = corpus.questions[:_QUESTIONS]
    kept = {
        f"{short(size)} events": _kept(corpus, stores.single(corpus, cache, size), questions)
        for size in SIZES[2:]
    }
    # These are too few for the shortcut, so it is forced, with as small a share of the rows as at 100k.
    with patch.multiple(vector_index, FULL_SCAN_ROWS=0, _SHORTLIST_ROWS=len(corpus.sentences) // 50):
        name = f"{len(corpus.sentences):,} sentences with the model's own vectors, shortcut forced"
        kept[name] = _kept(corpus, stores.sentences(corpus, cache), questions)
    report.target(
        "Top 10 of a full int8 scan that is kept, at worst", min(map(min, kept.values())), "at least", 99, "%"
    )
    report.add(
        ("Top 10 of a full scan that is kept, %", "By `recall`", "By vectors alone"),
        ((name, *(f"{share:.2f}" for share in shares)) for name, shares in kept.items()),
    )
    _without_simsimd(corpus, cache, report, questions[:200])


def _kept(corpus: Corpus, path: Path, questions: Sequence[str]) -> list[float]:
    with onceward.open(path, embedder=corpus) as store:
        memory = store.memory(MEMORY)

        def recalled(question: str) -> set[int]:
            return {hit.event.seq for hit in memory.recall(question, now=END).hits}

        def nearest(question: str) -> set[int]:
            with ledger_of(memory).snapshot() as snapshot:
                text = TextIndex.of(snapshot)
                vectors = VectorIndex.of(snapshot, text)
                scan = Scan(vectors, Probe.of(corpus.query_vector(question)))
                rows, cosines = scan.shortlist(text.row_mask(vectors.held), 10)
            return set(rows[kernels.highest(cosines, 10)].tolist())

        return [_overlap(search, questions) for search in (recalled, nearest)]


def _overlap(search: Callable[[str], set[int]], questions: Sequence[str]) -> float:
    quick = list(map(search, questions))
    with patch.object(vector_index, "FULL_SCAN_ROWS", 2**62):
        full = list(map(search, questions))
    return 100 * statistics.mean(len(a & b) / len(b) for a, b in zip(quick, full, strict=True) if b)


def _without_simsimd(corpus: Corpus, cache: Path, report: Report, questions: Sequence[str]) -> None:
    if not kernels.simsimd:
        raise SystemExit("simsimd is not installed")
    rows, same = [], []
    for size in SIZES[1:3]:
        with onceward.open(stores.single(corpus, cache, size), embedder=corpus) as store:

            def fast(question: str, memory: onceward.Memory = store.memory(MEMORY)) -> tuple:  # noqa: B008
                return memory.recall(question, now=END).hits

            def plain(question: str, recall: Callable[[str], tuple] = fast) -> tuple:
                with patch.object(kernels, "simsimd", None):
                    return recall(question)

            same += [fast(question) == plain(question) for question in questions]
            took = medians({"simsimd": fast, "numpy": plain}, questions)
        rows.append((f"{short(size)} events", figure(took["numpy"] / took["simsimd"]) + "×"))
    report.target(
        "Recalls with the same hits and scores from numpy alone",
        100 * statistics.mean(same),
        "at least",
        100,
        "%",
    )
    report.add(("Recall with numpy alone", "Time against simsimd"), rows)
