"""Any number of events, composed from the sentences of real conversations.

Embedding a million texts would take hours. So the model embeds each sentence once, and an event's vector is
the mean of its sentences' vectors, weighted by length.
"""

import json
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from onceward.models.embedding import normalized
from onceward.models.onnx import default_embedder

START, END = datetime(2022, 1, 1, tzinfo=UTC), datetime(2024, 1, 1, tzinfo=UTC)
TAGS = ("starred", "urgent", "private", "draft")
CHANNELS = ("web", "phone", "email")
_TURNS_A_THREAD = 20
_SENTENCES_A_SPEAKER = 1_200
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?])\s+|\n")
_PROSE = re.compile(r"[A-Z][^`*#{}|]{12,200}[.!?]")


class Corpus:
    """Also the embedder of its events. It has the default model's name, and that model embeds the queries."""

    def __init__(self, folder: Path, cache: Path) -> None:
        self._chats = [_speakers(file) for file in sorted(folder.glob("*/*.events.jsonl"))]
        if not self._chats:
            raise SystemExit(f"{folder} holds no */*.events.jsonl")
        asked = (line for file in sorted(folder.glob("*/*.questions.jsonl")) for line in _lines(file))
        self.questions = list(dict.fromkeys(line["question"] for line in asked))
        random.Random(0).shuffle(self.questions)
        self.sentences = sorted({text for chat in self._chats for said in chat.values() for text in said})
        self.model = default_embedder()
        self.name, self.dimensions = self.model.name, self.model.dimensions
        self.related_above = self.model.related_above
        self._rows = {text: row for row, text in enumerate(self.sentences)}
        self._queries: dict[str, np.ndarray] = {}
        stored = cache / "sentences.npy"
        if not stored.exists():
            np.save(stored, self.model.embed(self.sentences, purpose="document"))
        self._vectors = np.load(stored, mmap_mode="r").view(np.ndarray)

    def events(self, count: int) -> Iterator[dict]:
        """Threads between the two speakers of one chat, over two years. A turn has two or three sentences."""
        chance = random.Random(0)
        step = timedelta(seconds=(END - START).total_seconds() // count)
        for number in range(count):
            thread, turn = divmod(number, _TURNS_A_THREAD)
            if not turn:
                speakers = list(self._chats[thread % len(self._chats)].items())
            actor, said = speakers[turn % len(speakers)]
            event = {
                "id": f"e{number}",
                "at": (START + number * step).isoformat(),
                "actor": actor,
                "thread": f"chat-{thread}",
                "text": " ".join(chance.sample(said, chance.choice((2, 3)))),
            }
            if chance.random() < 0.25:
                event |= {"tags": [chance.choice(TAGS)], "data": {"channel": chance.choice(CHANNELS)}}
            yield event

    def embed(self, texts: Sequence[str], *, purpose: str) -> np.ndarray:
        if purpose == "query":
            return np.array([self.query_vector(text) for text in texts])
        parts = [_BETWEEN_SENTENCES.split(text) for text in texts]
        sentences = [sentence for own in parts for sentence in own]
        weighted = self._vectors[[self._rows[sentence] for sentence in sentences]]
        weighted *= np.array(list(map(len, sentences)), np.float32)[:, None]
        return normalized(np.add.reduceat(weighted, np.cumsum([0, *map(len, parts[:-1])])))

    def query_vector(self, text: str) -> np.ndarray:
        """The model runs the first time only, so a timed query has its vector ready."""
        if text not in self._queries:
            self._queries[text] = self.model.embed([text], purpose="query")[0]
        return self._queries[text]


def _speakers(file: Path) -> dict[str, list[str]]:
    said: dict[str, dict[str, None]] = defaultdict(dict)
    for event in _lines(file):
        for sentence in filter(_PROSE.fullmatch, _BETWEEN_SENTENCES.split(event["text"])):
            said[event["actor"]][sentence] = None
    return {actor: list(sentences)[:_SENTENCES_A_SPEAKER] for actor, sentences in said.items()}


def _lines(file: Path) -> list[dict]:
    with file.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
