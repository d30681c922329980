"""A playbook that keeps its index between calls answers as one that reads the rows afresh."""

import random
from contextlib import suppress
from datetime import timedelta

import onceward
from onceward.internal import ledger_of
from onceward.playbook import index
from tests.support.embedders import WordEmbedder
from tests.support.rewinds import back_up

WORDS = ["carry", "digit", "metre", "leap", "day", "round", "up", "not", "twice", "unit", "sum", "check"]


def change_something(memory, rng, clock):
    playbook, text = memory.playbook, " ".join(rng.sample(WORDS, rng.randint(1, 5)))
    some = [f"L{rng.randint(1, 12)}"]
    grounds = {"by": "model", "sources": [f"t{rng.randint(1, 6)}"], "verdict": rng.choice([True, None])}
    steps = [
        *[lambda: playbook.propose([{"op": "add", "text": text}], **grounds)] * 3,
        lambda: playbook.propose([{"op": "add", "text": text}], expires_at=clock() + timedelta(3), **grounds),
        lambda: playbook.propose([{"op": "revise", "ids": some, "text": text, "reason": text}], **grounds),
        lambda: playbook.record(some, helped=rng.random() < 0.5),
        lambda: playbook.reject(some[0], by="dana", reason="no"),
        lambda: playbook.rollback(max(playbook.version - 1, 0), by="dana"),
        lambda: memory.forget(ids=grounds["sources"], scrub=False),
        lambda: clock.advance(days=1),
    ]
    with suppress(onceward.NotFound, onceward.Conflict):
        rng.choice(steps)()


def test_under_other_writers_undone_writes_forgetting_and_restores(url, clock):
    rng = random.Random(0)
    with onceward.open(url, embedder=WordEmbedder(), clock=clock) as store:
        kept, restore = store.memory("m"), back_up(url)
        for step in range(100):
            if step % 25 == 10:
                restore = back_up(url)
            elif step % 25 == 20:
                restore()
            change_something(rng.choice([kept, kept, store.memory("m")]), rng, clock)
            if step % 7 == 0:
                with suppress(InterruptedError), ledger_of(kept).write():
                    kept.playbook.add(f"undone {step}", by="dana")
                    raise InterruptedError
            task, fresh = " ".join(rng.sample(WORDS, 3)), store.memory("m").playbook

            assert kept.playbook.select(task, task_id="t1") == fresh.select(task, task_id="t1")
            assert kept.playbook.lessons(status="all") == fresh.lessons(status="all")
        assert len({lesson.status for lesson in fresh.lessons(status="all")}) >= 4


def test_a_reason_that_is_forgotten_without_its_lesson_leaves_the_index(memory):
    memory.playbook.propose([{"op": "add", "text": "Round up."}], by="model")
    withdrawal = {"op": "withdraw", "ids": ["L1"], "reason": "Ann said so"}
    memory.playbook.propose([withdrawal], by="model", sources=[memory.append("Ann says no").id])
    assert memory.playbook.get("L1").reason == "Ann said so"

    memory.forget(contains="Ann")

    assert memory.playbook.get("L1").reason == ""


def test_a_call_reads_only_the_words_of_its_own_text(sqlite_memory, monkeypatch):
    playbook, read = sqlite_memory.playbook, []
    playbook.propose([{"op": "add", "text": f"Carry {n}."} for n in range(30)], by="model")
    playbook.select("warm")
    words = index.words
    monkeypatch.setattr(index, "words", lambda text: read.append(text) or words(text))

    playbook.record(["L1"], helped=True)
    playbook.propose([{"op": "add", "text": "Use one unit."}], by="model")

    assert playbook.select("Which unit?").ids[0] == "L31"
    assert read == ["Which unit?", "Use one unit."]
