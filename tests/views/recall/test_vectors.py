"""Vectors: when they are made, and what happens when they cannot be."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest

import onceward
from onceward.core.errors import ModelUnavailable
from tests.support.embedders import WordEmbedder, causes, ids


@pytest.fixture
def opened(url):
    """Opens the memory as another process would, with its own cache."""
    with ExitStack() as stack:
        yield lambda embedder, **more: stack.enter_context(
            onceward.open(url, embedder=embedder, **more)
        ).memory("m")


def three_events(memory):
    memory.extend({"id": word, "text": f"the {word}"} for word in ("cat", "car", "doctor"))


def test_a_write_needs_no_model_and_a_recall_embeds_a_small_backlog(opened):
    embedder = WordEmbedder()
    memory = opened(embedder)
    three_events(memory)
    assert not memory.recall("kitten", lexical=True).hits
    assert embedder.calls == 0

    recalled = memory.recall("kitten")

    assert (ids(recalled), recalled.matched, recalled.notes) == (["cat"], 0, ())
    later = WordEmbedder()
    assert ids(opened(later).recall("automobile")) == ["car"]
    assert later.texts == []


def test_a_large_backlog_is_noted_until_index_drains_it(opened):
    embedder = WordEmbedder()
    memory, reader = opened(embedder), opened(WordEmbedder())
    memory.append("cat", id="first")
    memory.extend({"text": f"line {n % 7}"} for n in range(700))
    early = reader.recall("kitten")
    assert not early.hits
    assert "669 events have no vector" in early.notes[0].message
    steps = []

    indexed = memory.index(progress=lambda *step: steps.append(step))

    assert (indexed.embedded, indexed.missing, steps[-1]) == (669, 0, (669, 669))
    assert len(embedder.texts) == 8, "equal texts are embedded once"
    assert (ids(late := reader.recall("kitten")), late.notes) == (["first"], ())
    assert memory.index().embedded == 0


def test_an_event_that_the_embedder_fails_on_is_named_and_the_rest_go_on(opened):
    memory = opened(WordEmbedder(fails_on="car"))
    three_events(memory)

    indexed, recalled = memory.index(), memory.recall("physician")

    assert (indexed.embedded, indexed.missing, memory.count().value) == (2, 1, 3)
    assert ids(recalled) == ["doctor"]
    for result in (indexed, recalled):
        assert causes(result) == ["vectors-missing"]
        assert '("car")' in result.notes[0].message
        assert "the model broke" in result.notes[0].message
    assert opened(WordEmbedder()).index().embedded == 1


def test_with_the_model_out_of_reach_recall_is_by_words_and_says_so(opened):
    embedder = WordEmbedder(fails_on="")
    memory = opened(embedder)
    three_events(memory)
    memory.extend({"text": f"line {n}"} for n in range(1200))

    recalled, indexed = memory.recall("cat"), memory.index()

    assert (ids(recalled), causes(recalled)) == (["cat"], ["embedder-unavailable"])
    assert (indexed.missing, causes(indexed)) == (1203, ["embedder-unavailable", "vectors-missing"])
    assert embedder.calls < 10


@pytest.mark.parametrize("output", [np.ones((1, 3)), np.full((1, 256), np.nan), "nonsense"], ids=str)
def test_what_is_no_vector_is_never_stored(sqlite_url, output):
    embedder = WordEmbedder()
    embedder.embed = lambda texts, purpose: output
    with onceward.open(sqlite_url, embedder=embedder) as store:
        store.memory("m").append("cat")

        assert store.memory("m").index().missing == 1
        assert causes(store.memory("m").recall("cat")) == ["embedder-unavailable"]


@pytest.mark.parametrize("other", [{"name": "other"}, {"dimensions": 100}], ids=["name", "size"])
def test_vectors_of_two_embedders_are_never_mixed(opened, other):
    first, second = opened(WordEmbedder()), opened(WordEmbedder(**other))
    three_events(first)
    assert ids(first.recall("kitten")) == ["cat"]

    refused = second.recall("kitten car")
    assert (ids(refused), causes(refused)) == (["car"], ["embedder-mismatch"])
    with pytest.raises(onceward.Conflict, match="reembed"):
        second.index()

    assert second.index(reembed=True).embedded == 3
    assert ids(second.recall("kitten")) == ["cat"]
    assert causes(first.recall("cat")) == ["embedder-mismatch"]
    assert second.verify().ok


def test_reembedding_with_a_broken_model_keeps_the_old_vectors(opened):
    memory = opened(WordEmbedder())
    three_events(memory)
    memory.index()

    with pytest.raises(ModelUnavailable, match="kept"):
        opened(WordEmbedder("other", fails_on="")).index(reembed=True)

    assert memory.index().embedded == 0


def test_a_recall_does_not_wait_for_a_writer(sqlite_url):
    with (
        onceward.open(sqlite_url, embedder=WordEmbedder()) as store,
        closing(sqlite3.connect(sqlite_url)) as writer,
    ):
        memory = store.memory("m")
        three_events(memory)
        writer.execute("BEGIN IMMEDIATE")

        recalled = memory.recall("kitten")

        writer.rollback()
        assert (ids(recalled), recalled.notes) == (["cat"], ())
        assert memory.index().embedded == 3


def test_threads_that_write_and_recall_at_once_each_find_their_own(opened):
    memory = opened(WordEmbedder())

    def write_and_recall(number):
        memory.append(f"cat ticket{number}", id=str(number))
        return ids(memory.recall(f"ticket{number}"))[0]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(write_and_recall, range(30))) == [str(number) for number in range(30)]
    assert memory.index().missing == 0
    assert memory.verify().ok


def test_the_passages_of_one_long_event_do_not_crowd_out_the_rest(opened):
    memory = opened(WordEmbedder())
    memory.extend([{"id": "long", "text": "cat " * 40_000}, {"id": "short", "text": "my cat"}])
    memory.index()

    assert set(ids(memory.recall("kitten"))) == {"long", "short"}


class Shortest:
    def rerank(self, query, texts):
        return [-len(text) for text in texts]


class Broken:
    def rerank(self, query, texts):
        return [1.0]


def test_a_reranker_orders_the_hits_but_for_the_id_asked_for(opened):
    memory = opened(None, reranker=Shortest())
    memory.extend([{"id": "a-1", "text": "red valve, red valve"}, {"id": "b-2", "text": "valve"}])

    assert ids(memory.recall("red valve")) == ["b-2", "a-1"]
    assert ids(memory.recall("red valve", lexical=True)) == ["a-1", "b-2"]
    assert ids(memory.recall("valve a-1")) == ["a-1", "b-2"]
    assert memory.recall("red").hits[0].why.keys() == {"reranker"}
    unranked = opened(None, reranker=Broken()).recall("red valve")
    assert (ids(unranked), causes(unranked)) == (["a-1", "b-2"], ["reranker-unavailable"])


def test_thorough_says_when_the_embedder_cannot_do_it(opened):
    memory = opened(WordEmbedder())
    three_events(memory)

    assert causes(memory.recall("kitten", thorough=True)) == ["not-thorough"]
