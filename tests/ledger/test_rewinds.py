"""A restore, a failover or a replaced file, under processes that have read what is then gone."""

import random
import shutil
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

import onceward
from onceward import Conflict, StorageError
from onceward.formats import import_files
from onceward.internal import ledger_of
from onceward.ledger.selection import Selection
from onceward.storage.database import Sql
from onceward.views.occurrences import Mention, store_mentions
from tests.support import rewinds
from tests.support.billing import Billing
from tests.support.embedders import WordEmbedder, causes, ids
from tests.support.postgres import PostgresServer
from tests.support.rewinds import Process, back_up

WORDS = ("anvil", "bucket", "candle", "drum", "engine", "funnel")


@pytest.fixture
def small_blocks(monkeypatch):
    rewinds.use_small_blocks(monkeypatch.setattr)


def add(memory, kind, count):
    memory.extend({"kind": kind, "text": f"a {kind}"} for _ in range(count))


def add_elsewhere(url, kind, count):
    with onceward.open(url, embedder=None) as other:
        add(other.memory("test"), kind, count)


def kinds(memory):
    return memory.count(by="kind").value


def expected(events, word):
    statuses = [event["fact"]["value"] for event in events if "fact" in event]
    return {
        "kinds": Counter(event["kind"] for event in events),
        "total": sum(event["data"]["n"] for event in events),
        "ids": [event["id"] for event in events if event["subject"] == word],
        "holders": sorted(event["id"] for event in events if word in (event["text"], event["subject"])),
        "lacks vectors": False,
        "status": statuses[-1] if statuses else None,
    }


def test_restores_forgets_and_reads_in_several_processes_agree_with_an_oracle(url):
    chance, events, backups, done = random.Random(21), [], [], Counter()
    number = 0

    def new_event():
        nonlocal number
        number += 1
        text, subject = chance.sample(WORDS, 2)
        event = {"id": f"e{number}", "kind": chance.choice("abc"), "text": text, "subject": subject}
        if chance.random() < 0.1:
            fact = {"field": "status", "value": f"v{number}", "committed": True, "by": "test"}
            event |= {"subject": "pump", "fact": fact}
        return event | {"data": {"n": number}}

    with ExitStack() as stack:
        processes = [stack.enter_context(closing(Process(url))) for _ in range(3)]
        for _ in range(150):
            process, word = chance.choice(processes), chance.choice(WORDS)
            weights = {"write": 6, "read": 9, "forget": 2, "back up": 1, "restore": 2, "verify": 1}
            (step,) = chance.choices(list(weights), list(weights.values())) if events else ["write"]
            done[step] += 1
            if step == "write":
                # Equal sizes make a restored ledger grow to the very same seq again.
                events += (added := [new_event() for _ in range(chance.choice((1, 5, 5, 20)))])
                assert process.call(rewinds.write, added) == len(added)
            elif step == "read":
                assert process.call(rewinds.read, word) == expected(events, word)
            elif step == "forget":
                doomed = [event for event in events if event["subject"] == word]
                assert process.call(rewinds.forget, {"subject": word}) == len(doomed)
                events = [event for event in events if event not in doomed]
            elif step == "verify":
                assert process.call(rewinds.differences) == []
            elif step == "back up" or not backups:
                backups.append((back_up(url), list(events), number))
            else:
                restore, held, number = chance.choice(backups)  # the same ids come again, with other content
                restore()
                events = list(held)
    assert min(done.values()) >= 3


@pytest.mark.parametrize("notes", [0, 3, 5, 9])
def test_a_ledger_that_has_grown_again_is_not_taken_for_the_old_one(url, memory, notes, caplog):
    add(memory, "alert", 10)
    restore = back_up(url)
    add(memory, "refund", 5)
    assert kinds(memory) == {"alert": 10, "refund": 5}

    restore()
    add_elsewhere(url, "note", notes)

    assert memory.forget(kind="refund").events == 0
    assert kinds(memory) == +Counter(alert=10, note=notes)
    assert "as by a restore" in caplog.text


def test_a_table_that_is_imported_after_a_restore_is_noticed_and_otherwise_is_no_rewind(
    sqlite_url, sqlite_memory, tmp_path, caplog
):
    def import_rows(kind):
        (tmp_path / "rows.csv").write_text("kind,n\n" + "".join(f"{kind},{n}\n" for n in range(5)))
        with onceward.open(sqlite_url, embedder=None) as other:
            import_files(other, "test", tmp_path / "rows.csv", mapping={"kind": "kind"})

    add(sqlite_memory, "alert", 10)
    restore = back_up(sqlite_url)
    assert sqlite_memory.count().value == 10
    import_rows("refund")
    assert (kinds(sqlite_memory), caplog.text) == ({"alert": 10, "refund": 5}, "")

    restore()
    import_rows("note")

    assert kinds(sqlite_memory) == {"alert": 10, "note": 5}


def test_another_removal_at_the_same_seq_is_noticed_by_every_reader(sqlite_url, sqlite_memory):
    memory = sqlite_memory
    for city in ("Oslo", "Lima"):
        fact = {"field": "city", "value": city, "committed": True, "by": "app"}
        memory.append(f"moved to {city}", id=city, subject="user", data={"city": city}, fact=fact)
    memory.append("a note", kind="note")
    restore = back_up(sqlite_url)

    def cities():
        shown = [
            memory.sql("select city from events").rows,
            memory.recall("moved").hits,
            memory.schema().text,
        ]
        return [{city for city in ("Oslo", "Lima") if city in str(each)} for each in shown]

    memory.forget(ids=["Lima"])
    assert cities() == [{"Oslo"}] * 3
    assert "Lima" not in memory.ask("Where do I live?").text
    restore()
    with onceward.open(sqlite_url, embedder=None) as other:
        other.memory("test").forget(ids=["Oslo"])

    assert cities() == [{"Lima"}] * 3
    assert "Lima" in memory.profile().text
    assert "Oslo" not in memory.ask("Where do I live?").text


def test_what_a_restore_takes_without_any_event_is_noticed_too(sqlite_url, small_blocks):
    def mention(what):
        with ledger_of(memory).write() as tx:
            store_mentions(tx, [Mention(1, 0, "e0", "user", what, 0, 1, 1, "cat")])

    with onceward.open(sqlite_url, embedder=WordEmbedder()) as store:
        memory = store.memory("test")
        memory.extend({"id": f"e{n}", "text": "cat", "data": {"n": n}} for n in range(40))
        restore = back_up(sqlite_url)
        memory.index()
        mention("fed the cat")
        with onceward.open(sqlite_url, embedder=WordEmbedder()) as later:
            reader = later.memory("test")
            assert len(reader.recall("kitten", k=50).hits) == 40
            assert reader.sql("select what from occurrences").value == "fed the cat"

            restore()  # the vectors, the occurrence, and blocks of which the reader has loaded only a part
            mention("washed the cat")
            reader.append("car", id="new")

            assert reader.stats.sum("n").value == sum(range(40))
            assert reader.sql("select what from occurrences").value == "washed the cat"
            found = reader.recall("automobile", k=1)
            assert (ids(found), causes(found)) == (["new"], [])
            assert reader.index().embedded == 40


def test_a_restore_that_takes_only_a_commit_or_only_an_operation_changes_every_answer(url, memory):
    def answers():
        return [
            memory.ask("What is the status of pump-1?").value,
            memory.sql("select value from facts").value,
            memory.ask("How many refunds were there?").value,
            memory.sql("select count(*) from operations").value,
        ]

    memory.state.commit("pump-1", "status", "idle")
    Billing().act(memory)
    restore = back_up(url)
    Billing().act(memory, order="B-2")
    assert answers() == ["idle", "idle", 2, 2]
    restore()
    assert answers() == ["idle", "idle", 1, 1]

    memory.state.commit("pump-1", "status", "running")
    assert answers()[:2] == ["running"] * 2
    restore()
    with onceward.open(url, embedder=None, clock=ledger_of(memory).clock) as other:
        other.memory("test").state.commit("pump-1", "status", "broken")  # the same seq and version
    assert answers()[:2] == ["broken"] * 2


def test_a_read_that_a_restore_overtakes_stores_no_segment(url, memory, small_blocks):
    add(memory, "alert", 10)
    restore = back_up(url)
    add(memory, "refund", 30)
    with ledger_of(memory).snapshot() as snapshot:
        snapshot.column("kind")
        assert snapshot.unsaved
        restore()
        add_elsewhere(url, "note", 30)

    with onceward.open(url, embedder=None) as fresh:
        assert kinds(fresh.memory("test")) == {"alert": 10, "note": 30}


def test_a_call_that_a_restore_interrupts_does_not_go_on_with_other_events(sqlite_url):
    def rewind():
        restore()
        add_elsewhere(sqlite_url, "note", 5)

    with onceward.open(sqlite_url, embedder=WordEmbedder(before_documents=rewind)) as store:
        memory = store.memory("test")
        add(memory, "alert", 1)
        restore = back_up(sqlite_url)
        add(memory, "refund", 5)
        refunds = memory.events(kind="refund")

        with pytest.raises(Conflict, match="as by a restore"):
            memory.index()
        with pytest.raises(Conflict, match="as by a restore"):
            next(refunds)
        assert memory.index().embedded == 6


def test_a_restore_between_choosing_and_deleting_makes_forget_choose_again(url, memory, monkeypatch):
    add(memory, "refund", 2)
    restore = back_up(url)
    add(memory, "refund", 5)
    choose = Selection.__init__

    def then_restore(*arguments, **options):
        choose(*arguments, **options)
        monkeypatch.undo()
        restore()
        add_elsewhere(url, "note", 5)

    monkeypatch.setattr(Selection, "__init__", then_restore)
    assert memory.forget(kind="refund").events == 2
    assert kinds(memory) == {"note": 5}


def test_rows_changed_behind_the_indexes_stop_a_forget_and_fail_verify(memory):
    add(memory, "refund", 3)
    assert len(memory.recall("refund").hits) == 3
    with ledger_of(memory).write() as tx:
        tx.execute("UPDATE ow_events SET kind = 'note', text = 'a note' WHERE seq = 2")

    with pytest.raises(StorageError, match="seq 2, which does not pass the filter"):
        memory.forget(kind="refund")
    found = str(memory.verify())
    assert "this process's index of the column 'kind'" in found
    assert "this process's index of the terms" in found
    assert memory.verify(repair=True).ok
    assert memory.forget(kind="refund").events == 2


def test_telling_a_rewind_takes_only_the_statement_that_reads_the_head(url, memory, monkeypatch):
    add(memory, "alert", 3)
    memory.count()
    add_elsewhere(url, "note", 2)
    statements, run = [], Sql._run
    monkeypatch.setattr(
        Sql, "_run", lambda sql, query, values: statements.append(query) or run(sql, query, values)
    )

    with ledger_of(memory).snapshot() as snapshot:
        assert snapshot.held_indexes(object)
    assert len(statements) == 1


def sidecars(path):
    return [Path(f"{path}-wal"), Path(f"{path}-shm")]


@pytest.mark.parametrize("put_back", [shutil.move, shutil.copyfile])
@pytest.mark.parametrize("writes_first", [False, True])
def test_a_sqlite_file_that_is_replaced_is_opened_again(sqlite_url, tmp_path, put_back, writes_first):
    with onceward.open(sqlite_url, embedder=None) as store, onceward.open(sqlite_url, embedder=None) as twin:
        memory = store.memory("test")
        add(memory, "alert", 10)
        store.backup(tmp_path / "copy")
        add(memory, "refund", 5)
        assert kinds(memory) == kinds(twin.memory("test")) == {"alert": 10, "refund": 5}

        for file in sidecars(sqlite_url):
            file.unlink()
        put_back(tmp_path / "copy", sqlite_url)

        if not writes_first:
            assert kinds(memory) == {"alert": 10}
        add(memory, "note", 5)
        assert kinds(memory) == kinds(twin.memory("test")) == {"alert": 10, "note": 5}
    with onceward.open(sqlite_url, embedder=None) as store:
        assert kinds(store.memory("test")) == {"alert": 10, "note": 5}
        assert store.memory("test").verify().ok


def test_closing_a_store_does_not_write_its_old_log_into_a_restored_file(sqlite_url, tmp_path):
    with onceward.open(sqlite_url, embedder=None) as store:
        add(store.memory("test"), "alert", 10)
        store.backup(tmp_path / "copy")
        add(store.memory("test"), "refund", 5)
        for file in sidecars(sqlite_url):
            file.unlink()
        shutil.copyfile(tmp_path / "copy", sqlite_url)
    assert Path(sqlite_url).read_bytes() == (tmp_path / "copy").read_bytes()


def test_a_file_that_is_overwritten_while_its_log_is_empty_is_read_again(sqlite_url, sqlite_memory):
    def checkpoint():
        with closing(sqlite3.connect(sqlite_url)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    add(sqlite_memory, "alert", 10)
    checkpoint()
    before = Path(sqlite_url).read_bytes()
    add(sqlite_memory, "refund", 5)
    checkpoint()
    assert kinds(sqlite_memory) == {"alert": 10, "refund": 5}

    Path(sqlite_url).write_bytes(before)
    assert kinds(sqlite_memory) == {"alert": 10}


def test_a_file_that_is_half_replaced_is_refused_until_the_job_is_done(sqlite_url, tmp_path):
    with onceward.open(sqlite_url, embedder=None) as store:
        memory = store.memory("test")
        add(memory, "alert", 10)
        store.backup(tmp_path / "copy")
        add(memory, "refund", 5)

        Path(sqlite_url).unlink()
        with pytest.raises(StorageError, match="still belongs to the old file"):
            memory.append("lost")
        for file in sidecars(sqlite_url):
            file.unlink()
        with pytest.raises(StorageError, match="was removed"):
            memory.count()
        shutil.move(tmp_path / "copy", sqlite_url)
        assert kinds(memory) == {"alert": 10}


def test_a_postgres_dump_is_restored_under_a_running_process(postgres_url, postgres_programs, tmp_path):
    def run(program, *arguments):
        subprocess.run([postgres_programs / program, "-d", postgres_url, *arguments], check=True)

    with onceward.open(postgres_url, embedder=None) as store:
        memory = store.memory("test")
        add(memory, "alert", 10)
        run("pg_dump", "-Fc", "-n", postgres_url.rpartition("%3D")[2], "-f", tmp_path / "dump")
        add(memory, "refund", 5)
        assert kinds(memory) == {"alert": 10, "refund": 5}

        run("pg_restore", "--clean", "--single-transaction", tmp_path / "dump")
        add(memory, "note", 5)

        assert memory.forget(kind="refund").events == 0
        assert kinds(memory) == {"alert": 10, "note": 5}


def test_a_failover_to_a_postgres_replica_that_lags(postgres_programs):
    import psycopg

    def replicated_events():
        with psycopg.connect(replica.url) as connection:
            has_table = connection.execute("SELECT to_regclass('ow_events')").fetchone()[0]
            return has_table and connection.execute("SELECT count(*) FROM ow_events").fetchone()[0]

    with (
        PostgresServer(postgres_programs) as primary,
        PostgresServer(postgres_programs, primary=primary) as replica,
    ):
        hosts = f"127.0.0.1:{primary.port},127.0.0.1:{replica.port}"
        url = f"postgresql://onceward@{hosts}/postgres?target_session_attrs=read-write"
        with onceward.open(url, embedder=None) as store:
            memory = store.memory("test")
            add(memory, "alert", 10)
            deadline = time.monotonic() + 30
            while replicated_events() != 10:
                assert time.monotonic() < deadline
                time.sleep(0.05)
            replica.stop()
            add(memory, "refund", 5)
            assert len(memory.recall("refund").hits) == 5

            primary.stop("immediate")
            replica.start()
            replica.promote()
            add_elsewhere(url, "note", 5)

            assert memory.recall("refund").hits == ()
            assert memory.forget(kind="refund").events == 0
            assert kinds(memory) == {"alert": 10, "note": 5}
            assert memory.verify().ok


def test_forgetting_a_member_of_a_set_is_no_rewind(memory, caplog):
    kiwi = memory.state.add("user", "allergies", "kiwi")
    memory.state.add("user", "allergies", "nuts")
    assert "kiwi" in memory.profile().text
    memory.forget(ids=[kiwi.id], scrub=False)
    assert "kiwi" not in memory.profile().text
    memory.append("And then.")
    assert memory.count().value == 1
    assert caplog.records == []
