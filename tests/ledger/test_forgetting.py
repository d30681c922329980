import json
import random
import sqlite3
from contextlib import closing

import pytest

import onceward
from onceward import InvalidInput
from onceward.internal import ledger_of
from onceward.ledger.records import Records
from tests.support.files import store_bytes


def causes(result):
    return [note.cause for note in result.notes]


def test_a_forgotten_event_leaves_every_view_and_cannot_come_back(memory):
    memory.stats.declare("total", "sum", "n")
    memory.extend({"id": f"e{n}", "text": f"note {n}", "data": {"n": n}} for n in (1, 2, 4))

    receipt = memory.forget(ids=["e2", "never"])

    assert (receipt.events, receipt.reached["statistics"]) == (1, 1)
    assert "unknown-id" in causes(receipt)
    assert memory.get("e2") is None
    assert memory.stats.declared("total").value == memory.stats.sum("n").value == 5
    assert causes(memory.append("note 2", id="e2")) == ["forgotten"]
    assert memory.extend([{"id": "e2", "text": "other"}]).skipped == 1
    assert memory.append("next").seq == 4
    assert memory.verify().ok


@pytest.mark.parametrize(
    "keys", [{}, {"ids": []}, {"tags": []}, {"subject": None}, {"ids": "e1"}, {"after_seq": 0}]
)
def test_forgetting_without_saying_what_is_an_error(sqlite_memory, keys):
    sqlite_memory.append("x", id="e1")
    with pytest.raises(InvalidInput):
        sqlite_memory.forget(**keys)
    assert sqlite_memory.count().value == 1


def test_forgetting_a_correction_takes_what_it_corrected_but_not_the_reverse(memory):
    for name in "ab":
        memory.append("wrong", id=f"{name}-old")
        memory.append("right", id=f"{name}-new", replaces=f"{name}-old")

    assert memory.forget(ids=["a-new"]).events == 2
    assert memory.forget(contains="wrong").events == 1
    assert [line["id"] for line in memory.export()] == ["b-new"]
    assert memory.verify().ok


def test_text_in_a_tool_call_or_a_fact_is_reported_and_goes_with_in_data(memory):
    call = {"function": {"name": "Bash", "arguments": json.dumps({"command": r"type C:\Acme"})}}
    memory.append(r"See C:\Acme", id="said")
    memory.append(id="call", data={"tool_calls": [call]})
    memory.append(id="other", data={"path": "{C:", r"C:\Acme": 1})
    memory.state.commit("shop", "folder", r"C:\Acme")
    receipt = memory.forget(contains=r"c:\acme")
    assert (receipt.events, receipt.notes[0].cause) == (1, "left-in-data")
    assert receipt.notes[0].message.startswith("2 other events")
    receipt = memory.forget(contains=r"c:\acme", in_data=True)
    assert (receipt.events, memory.state.get("shop", "folder")) == (2, None)
    assert "left-in-data" not in [note.cause for note in receipt.notes]
    assert [event.id for event in memory.events()] == ["other"]


def test_another_connections_cache_follows_forget_and_erase(url, store):
    store.memory("m").extend({"text": "x", "tags": ["odd" if n % 2 else "even"]} for n in range(5000))
    with onceward.open(url, embedder=None) as other:
        assert other.memory("m").count(by="tags").value == {"even": 2500, "odd": 2500}

        store.memory("m").forget(tags=["odd"])
        assert other.memory("m").count(by="tags").value == {"even": 2500}

        store.erase("m")
        store.memory("m").extend({"text": "x", "tags": ["new"]} for _ in range(5001))
        assert other.memory("m").count(by="tags").value == {"new": 5001}


def test_forgetting_reaches_records_drawn_from_the_event(memory):
    ledger = ledger_of(memory)
    memory.append("x", id="e")
    with ledger.write() as tx:
        Records(tx, "summaries").put("drawn", "about x", sources=["e"])
        Records(tx, "summaries").put("apart", "about y", sources=["f"])

    assert memory.forget(ids=["e"]).reached == {"records": 1}
    with ledger.read() as tx:
        assert Records(tx, "summaries").page() == [("apart", "about y")]


def test_no_byte_of_forgotten_text_stays_in_the_sqlite_files(sqlite_url):
    chance = random.Random(3)
    with onceward.open(sqlite_url, embedder=None) as store, onceward.open(sqlite_url, embedder=None) as other:
        memory = store.memory("m")
        memory.extend(
            {
                "id": f"hush{n}",
                "text": "hush " * chance.randint(1, 900),
                "tags": ["hush"],
                "data": {"hush": "hush"},
            }
            if n % 9 == 0
            else {"text": f"plain {n}"}
            for n in range(9000)
        )
        assert other.memory("m").recall("hush").hits
        assert b"hush" in store_bytes(sqlite_url)

        assert memory.forget(tags=["hush"]).scrubbed
        assert b"hush" not in store_bytes(sqlite_url)
        assert memory.count().value == 8000


def test_erasing_one_memory_of_two_leaves_the_other_whole(store, url):
    for name, word in (("ana-private", "zanzibar"), ("ben", "lisbon")):
        memory = store.memory(name)
        memory.stats.declare("all")
        memory.extend({"text": f"flew to {word}", "subject": word} for _ in range(4200))
        memory.state.commit(word, "seen", word, by="me")
        assert memory.recall(word).hits

    receipt = store.erase("ana-private")

    assert receipt.events == 4201
    assert store.memories() == ["ben"]
    assert store.memory("ana-private").count().value == 0
    assert store.memory("ben").count().value == 4200
    assert store.memory("ben").verify().ok
    if url.startswith("postgres"):
        assert (receipt.scrubbed, causes(receipt)) == (False, ["not-scrubbed"])
    else:
        assert b"zanzibar" not in store_bytes(url)
        assert b"ana-private" not in store_bytes(url)


def test_a_receipt_says_when_a_reader_kept_the_bytes_alive(sqlite_url, monkeypatch):
    monkeypatch.setattr("onceward.storage.sqlite._READER_WAIT_MS", 10)
    with onceward.open(sqlite_url, embedder=None) as store, closing(sqlite3.connect(sqlite_url)) as reader:
        store.memory("m").append("hush", id="e")
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM ow_events").fetchall()

        receipt = store.memory("m").forget(ids=["e"])
        assert (receipt.scrubbed, causes(receipt)) == (False, ["not-scrubbed"])

        reader.rollback()
        assert store.scrub() == ()
        assert b"hush" not in store_bytes(sqlite_url)


def test_erasing_a_memory_that_is_not_there_says_so(store):
    assert causes(store.erase("nobody")) == ["unknown-memory"]
    assert store.memories() == []
