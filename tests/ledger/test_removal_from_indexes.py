"""Indexes lose the removed events without being built again, and are then as if those had never been."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

import onceward
from onceward.internal import ledger_of
from onceward.ledger import blocks, lineage
from onceward.query import texts
from onceward.views.recall import mentioned_date_index, text_index
from tests.support import rewinds
from tests.support.embedders import WordEmbedder

START = datetime(2026, 3, 1, tzinfo=UTC)
WORDS = [
    f"{first}{second}" for first in ("ba", "ko", "mi", "su", "te") for second in ("lun", "dor", "vek", "rap")
]
QUERIES = ("balun", "kodor mivek", "What did Ann say about surap?", "What happened on March 2?", "Cy tevek")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    rewinds.use_small_blocks(monkeypatch.setattr)


@pytest.fixture
def built(monkeypatch):
    """The events that are parsed or tokenised from now on."""
    seen = []

    def counted(build):
        return lambda source, first, last: seen.extend(range(first, last + 1)) or build(source, first, last)

    for module in (blocks, text_index):
        monkeypatch.setattr(module, "build_block", counted(module.build_block))
    dates = mentioned_date_index.segment_of
    monkeypatch.setattr(
        mentioned_date_index,
        "segment_of",
        lambda read, zone: seen.extend(e.seq for e in read) or dates(read, zone),
    )
    return seen


def history(seed, count):
    chance = random.Random(seed)
    for n in range(count):
        is_doomed = chance.random() < 0.2 or 32 <= n < 48
        words = chance.choices(WORDS, k=chance.choice((2, 5, 9, 400 if n % 7 == 0 else 3)))
        fields = [("n", chance.randrange(9)), ("ok", n % 2 == 0), ("items", [{"sku": words[0], "qty": n}])]
        fields += [("secret", {"deep": [[n]]})] * is_doomed
        yield {
            "id": f"e{n}",
            "at": START + timedelta(hours=n - 50 * (is_doomed and n % 5 == 0)),
            "text": " ".join(words) + " yesterday" * (n % 4 == 0),
            "actor": "Cy" if is_doomed and n % 2 else chance.choice(("Ann", "Ben")),
            "role": chance.choice(("user", "assistant")),
            "thread": f"t{chance.randrange(4)}",
            "subject": "doomed" if is_doomed else None,
            "data": dict(chance.sample(fields, chance.randrange(len(fields) + 1))),
        }


def answers(memory):
    recalled = (memory.recall(query, k=4, now=START) for query in QUERIES)
    return [
        [[(hit.event.id, hit.score, hit.why) for hit in each.hits] for each in recalled],
        list(memory.count(by="actor").value.items()),
        memory.stats.sum("items.qty", by="items.sku").value,
        memory.count(since=START + timedelta(hours=30), data={"ok": True}).value,
        memory.count(data={"text": {"gt": "m"}}).value,
        memory.count(data={"secret": {"exists": True}}).notes,
        memory.schema(tokens=2000).text,
    ]


@pytest.mark.parametrize("seed", range(2))
def test_every_process_answers_as_a_memory_that_never_held_them(url, seed, built, monkeypatch):
    # Small enough for signs to choose the vectors, and for both of their samples to skip rows.
    for name, value in {"FULL_SCAN_ROWS": 60, "_SHORTLIST_ROWS": 1, "_SAMPLE_ROWS": 16}.items():
        monkeypatch.setattr(f"onceward.views.recall.vector_index.{name}", value)
    monkeypatch.setattr("onceward.views.recall.candidates._LEAST_SEEDS", 2)
    monkeypatch.setattr("onceward.views.recall.candidates._POOL_PER_SEED", 1)
    monkeypatch.setattr("onceward.views.recall.binary_vectors._SAMPLE_ROWS", 16)
    events, embedder = list(history(seed, 165)), WordEmbedder()
    with onceward.open(url, embedder=embedder) as store, onceward.open(url, embedder=embedder) as other:
        never = store.memory("never")
        never.extend(event for event in events if not event["subject"])
        never.index()
        right = answers(never)
        memory, reader = store.memory("m"), other.memory("m")
        memory.extend(events)
        memory.index()
        assert answers(memory) == answers(reader) != right
        built.clear()
        embedder.texts.clear()

        memory.forget(ids=[event["id"] for event in events[:40] if event["subject"]], scrub=False)
        memory.forget(subject="doomed", scrub=False)

        assert answers(memory) == right
        assert answers(reader) == right
        assert (built, embedder.texts) == ([], [])
        with onceward.open(url, embedder=embedder) as fresh:
            assert answers(fresh.memory("m")) == right
        assert min(built) == 161  # only what fills no block
        assert memory.verify().ok
        assert reader.verify().ok


def test_a_process_that_has_read_event_by_event_builds_nothing_again(sqlite_memory, built):
    for event in history(3, 50):
        sqlite_memory.append(**event)
        sqlite_memory.recall("balun", actor="Ann")
    built.clear()

    sqlite_memory.forget(subject="doomed", scrub=False)

    assert set(sqlite_memory.count(by="actor").value) == {"Ann", "Ben"}
    assert sqlite_memory.recall("balun").hits
    assert built == []
    assert sqlite_memory.verify().ok


@pytest.mark.parametrize(("sample", "doomed", "is_kept"), [(99, 30, True), (40, 3, True), (40, 9, False)])
def test_the_sample_of_texts_loses_just_theirs_or_is_taken_again(
    sqlite_memory, monkeypatch, sample, doomed, is_kept
):
    monkeypatch.setattr(texts, "SAMPLE_EVENTS", sample)
    memory, ledger = sqlite_memory, ledger_of(sqlite_memory)
    memory.extend({"id": f"e{n}", "text": f"line {n % 45}" + " hush" * (n < 59)} for n in range(60))
    memory.schema()
    memory.append("mended", replaces="e59")
    memory.schema()

    memory.forget(ids=[f"e{n}" for n in range(59 - doomed, 59)], scrub=False)

    with ledger.snapshot() as snapshot:
        assert bool(texts.Texts.so_far(snapshot).events) == is_kept
        held = texts.Texts.of(snapshot)
    said = [event.text for event in memory.events()]
    newest = Counter(said[-held.counts.total() :])
    assert held.counts == newest and held.counts.total() >= 0.9 * min(sample, len(said))
    assert set(held.lines.split("\n")) - {"", "line 14"} == set(newest)  # that of the corrected one
    assert held.patterns() == [("line * hush", newest.total() - 1), ("mended", 1)]
    assert memory.count(contains="line 1").value == sum("line 1" in text for text in said)


def test_a_removal_of_events_that_a_process_has_not_read_yet_is_no_rewind(url, memory, built, caplog):
    memory.extend({"text": "old"} for _ in range(5))
    assert memory.count().value == 5
    with onceward.open(url, embedder=None) as other:
        other.memory("test").extend({"text": text} for text in ("hush", "new"))
        other.memory("test").forget(contains="hush", scrub=False)
    built.clear()

    assert memory.count().value == 6
    assert (built, caplog.text) == ([6, 7], "")


def test_a_process_that_has_missed_too_many_removals_loads_its_indexes_again(
    sqlite_url, sqlite_memory, monkeypatch
):
    monkeypatch.setattr(lineage, "_REMOVALS_KEPT", 2)
    sqlite_memory.extend({"id": f"e{n}", "text": "x"} for n in range(5))
    assert sqlite_memory.count().value == 5
    with onceward.open(sqlite_url, embedder=None) as other:
        for n in range(3):
            other.memory("test").forget(ids=[f"e{n}"], scrub=False)

    assert sqlite_memory.count().value == 2
    with ledger_of(sqlite_memory).read() as tx:
        assert tx.value("SELECT count(*) FROM ow_removals") == 2


@pytest.mark.parametrize("with_fact", [False, True])
def test_retention_of_one_kind_builds_again_only_blocks_with_a_fact_that_it_keeps(memory, built, with_fact):
    fact = {"field": "bar", "value": 9, "committed": True, "by": "sensor"} if with_fact else None
    memory.append("reading", kind="reading", at=START, subject="pump", fact=fact)
    memory.append("reading", kind="reading", at=START, id="wrong")
    memory.append("reading", kind="reading", at=START, replaces="wrong")
    memory.extend({"text": "x", "kind": ("note", "reading")[n % 2], "at": START} for n in range(61))
    assert memory.recall("reading").hits
    memory.retention.set("reading", timedelta(days=1))
    built.clear()

    assert memory.retention.apply(scrub=False).events == 33

    assert memory.recall("reading").hits == ()
    assert memory.count(by="kind").value == {"note": 31}
    assert set(built) == set(range(1, 17) if with_fact else ())
    assert memory.verify().ok


def test_a_damaged_block_does_not_stand_in_the_way_of_forgetting(sqlite_memory):
    sqlite_memory.extend({"id": f"e{n}", "text": "x"} for n in range(16))
    sqlite_memory.index()
    with ledger_of(sqlite_memory).write() as tx:
        tx.execute("UPDATE ow_segments SET body = ?", b"junk")

    assert sqlite_memory.forget(ids=["e0", "e15"]).events == 2
    assert sqlite_memory.verify().ok


def test_removing_nothing_keeps_every_index_and_rewrites_no_file(sqlite_memory, monkeypatch):
    memory, ledger = sqlite_memory, ledger_of(sqlite_memory)
    memory.append("old, but kept", kind="note", at="2020-01-01")
    memory.append("new", kind="reading")
    memory.retention.set("reading", timedelta(days=1))
    memory.ask("How many readings?")
    with ledger.snapshot() as before:
        held = before.held_indexes(object)
    monkeypatch.setattr(ledger.transactions.database, "scrub", pytest.fail)

    assert memory.forget(ids=["never"]).scrubbed
    assert memory.forget(subject="nobody").scrubbed
    assert memory.retention.apply().events == 0

    with ledger.snapshot() as after:
        assert after.extends(before)
        assert after.held_indexes(object) == held


@pytest.mark.parametrize("again", [{"ids": ["e"]}, {"contains": "hush"}])
def test_forgetting_again_finishes_a_scrub_that_was_left_out(sqlite_memory, again):
    sqlite_memory.append("hush", id="e")
    assert not sqlite_memory.forget(ids=["e"], scrub=False).scrubbed
    assert not sqlite_memory.forget(ids=["never"]).scrubbed
    assert sqlite_memory.forget(**again).scrubbed
