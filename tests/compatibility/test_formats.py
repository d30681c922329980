"""A store of every released format opens whole, and goes on where it stopped."""

import gzip
import json
import signal
import subprocess
import sys
import uuid
from contextlib import closing

import pytest

from onceward.formats import import_files
from onceward.storage.connect import open_database
from tests.compatibility import sample
from tests.compatibility.write_store import FORMAT, folder_of
from tests.support.server import ThreadedServer

RELEASED = range(1, FORMAT + 1)
KILLED_AT = """
import os, pkgutil, signal, sys
import onceward

owner, _, name = sys.argv[2].rpartition(".")
owner = pkgutil.resolve_name(owner)
step = getattr(owner, name)
def step_and_die(*arguments):
    step(*arguments)
    os.kill(os.getpid(), signal.SIGKILL)
setattr(owner, name, step_and_die)
onceward.open(sys.argv[1], embedder=None)
"""


@pytest.fixture(params=RELEASED)
def format(request):
    return request.param


def kept(format, name):
    return gzip.decompress((folder_of(format) / f"{name}.gz").read_bytes())


@pytest.fixture(params=["sqlite", "postgres"])
def old(request, format, tmp_path):
    """The kept store's URL, and what was read from it when it was written."""
    readings = json.loads(kept(format, f"{request.param}.json"))
    if request.param == "sqlite":
        (tmp_path / "old.db").write_bytes(kept(format, "sqlite.db"))
        return str(tmp_path / "old.db"), readings
    server, name = request.getfixturevalue("postgres"), f"old_{uuid.uuid4().hex}"
    url = f"{server.url.rpartition('/')[0]}/{name}"
    psql = [server.programs / "psql", "-Xq", "-v", "ON_ERROR_STOP=1"]
    subprocess.run([*psql, server.url, "-c", f"CREATE DATABASE {name}"], check=True)
    subprocess.run([*psql, url], input=kept(format, "postgres.sql"), check=True)
    return url, readings


def with_only_the_keys_of(then, now):
    """A later release may add keys to a result, and reword its notes."""
    if isinstance(then, dict) and isinstance(now, dict):
        keys = then.keys() & now.keys()
        return {
            key: then[key] if key == "notes" else with_only_the_keys_of(then[key], now[key]) for key in keys
        }
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [with_only_the_keys_of(*pair) for pair in zip(then, now, strict=True)]
    return now


def test_everything_reads_as_it_did(old):
    url, readings = old
    with sample.opened(url) as store:
        assert with_only_the_keys_of(readings["store"], sample.read(store)) == readings["store"]
        assert {store.memory(name).verify().differences for name in store.memories()} == {()}


def test_what_was_done_is_not_done_again(old):
    url, readings = old
    with sample.opened(url) as store, ThreadedServer(store) as server:
        memory, sample.SENT[:] = store.memory("plant"), []

        assert memory.index().embedded == 0
        assert memory.recall("kitten").hits[0].event.id == "n-3"
        assert memory.append("Pressure too high", id="a-1").seq == 3
        assert memory.append("A secret", id="s-1").notes[0].cause == "forgotten"
        assert (
            memory.request("m-1").act(sample.order, {"part": "valve", "memo": "again"}).status == "completed"
        )
        assert sample.SENT == []
        retried = server.client_with(readings["secret"], "plant").post("/events", **sample.KEYED_WRITE)
        assert retried.headers["Idempotent-Replayed"] == "true"


def test_what_was_open_can_be_finished_and_forgetting_still_finds_its_way(old):
    with sample.opened(old[0]) as store:
        memory = store.memory("plant")
        (unknown,) = memory.actions.list(request="m-2")
        (waiting,) = memory.actions.list(request="m-3")
        sample.SENT[:] = []

        memory.actions.approve(waiting.key, by="operator")
        assert memory.request("m-3").act(sample.order, {"part": "pump"}).status == "completed"
        memory.request("m-2").act(sample.order, {"part": "seal"})
        assert [waiting.key, unknown.key] == sample.SENT
        assert memory.state.accept(memory.state.proposals()[0], by="operator").version == 3

        memory.forget(ids=["a-1"])
        assert memory.playbook.get("L2").status == "forgotten"
        assert memory.traces.get("turn-1").redacted
        assert memory.verify().ok


def test_an_archive_restores_into_either_database(format, url, tmp_path):
    (tmp_path / "plant.archive").write_bytes(kept(format, "plant.archive"))
    then = json.loads(kept(format, "sqlite.json"))["store"]["plant"]

    with sample.opened(url) as store:
        import_files(store, "plant", tmp_path / "plant.archive")
        assert with_only_the_keys_of(then, sample.read_memory(store.memory("plant"))) == then


def test_its_schema_is_that_of_a_new_store(format, tmp_path):
    """So a released migration cannot be edited in place."""
    (tmp_path / "old.db").write_bytes(kept(format, "sqlite.db"))

    def schema_of(name):
        with closing(open_database(tmp_path / name, create=True)) as db, db.transaction(write=False) as sql:
            return sql.rows("SELECT name, sql FROM sqlite_master WHERE tbl_name LIKE 'ow%' ORDER BY name")

    assert schema_of("old.db") == schema_of("new.db")


@pytest.mark.parametrize("format", [1])
def test_an_upgrade_that_is_killed_at_any_stage_can_be_repeated(old):
    url, readings = old
    database = "onceward.storage." + ("postgres.Postgres" if "://" in url else "sqlite.Sqlite")
    # After the first script, after the last, and while the library fills in what SQL cannot.
    for step in (f"{database}.run_script", f"{database}.guide_planner", "onceward.ledger.outbox.announce"):
        assert subprocess.run([sys.executable, "-c", KILLED_AT, url, step]).returncode == -signal.SIGKILL

    with sample.opened(url) as store:
        assert with_only_the_keys_of(readings["store"], sample.read(store)) == readings["store"]
        assert store.memory("plant").verify().ok
        assert len(store.notifications.list()) == len(store.waiting()) > 0


@pytest.mark.parametrize("format", [1])
def test_what_waited_is_announced_once(old):
    for _ in range(2):
        with sample.opened(old[0]) as store:
            announced = sorted(each.item for each in store.notifications.list())
            assert announced and announced == sorted(each.id for each in store.waiting())


def test_what_waited_is_found_across_the_store(old, format, tmp_path):
    (tmp_path / "plant.archive").write_bytes(kept(format, "plant.archive"))
    with sample.opened(old[0]) as store:
        import_files(store, "moved", tmp_path / "plant.archive")
        for name in ("plant", "moved"):
            memory = store.memory(name)
            own = [op.key for op in memory.actions.list(status="unresolved")]
            own += [each.id for each in (*memory.state.proposals(), *memory.playbook.pending())]
            assert own and sorted(each.id for each in store.waiting(prefix=name)) == sorted(own)
            assert set(store.actions.list(prefix=name, since="2000-01-01")) == set(memory.actions.list())
