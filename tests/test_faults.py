"""When the machine fails, the error names the cause and nothing that was acknowledged is lost."""

import json
import os
import resource
import shutil
import subprocess
import sys
import time

import pytest

import onceward
from onceward.storage.migrate import MIGRATIONS
from tests.support.postgres import free_port

ONCEWARD = [sys.executable, "-m", "onceward"]
DIE_IN_AN_IMPORT = """
import os, signal, sys, onceward
from onceward.formats import import_files
from onceward.ledger.appender import Appender

append, batches = Appender.append, []
def append_and_die(self, drafts):
    batches.append(append(self, drafts))
    if len(batches) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return batches[-1]
Appender.append = append_and_die
import_files(onceward.open(sys.argv[1], embedder=None), "default", sys.argv[2])
"""
DIE_IN_A_MIGRATION = """
import os, pathlib, signal, sys
from onceward.storage.connect import open_database
from onceward.storage.migrate import migrate

database = open_database(sys.argv[1], create=False)
database.guide_planner = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
migrate(database, create=False, migrations=pathlib.Path(sys.argv[2]))
"""


def write_log(path, rows):
    lines = (
        json.dumps({"at": "2026-01-01", "text": f"line {n} of a long log " * 8}) + "\n" for n in range(rows)
    )
    path.write_text("".join(lines))
    return path


def acknowledge(url):
    with onceward.open(url, embedder=None) as store:
        store.memory("default").append("acknowledged", id="kept")


def assert_only_the_acknowledged_is_there(url):
    with onceward.open(url, embedder=None) as store:
        memory = store.memory("default")
        assert [event.id for event in memory.events()] == ["kept"]
        assert memory.verify().ok


def fails(command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 2, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def test_an_import_that_fills_the_disk_stores_nothing(sqlite_url, tmp_path):
    acknowledge(sqlite_url)
    command = [
        *ONCEWARD,
        "import",
        write_log(tmp_path / "log.jsonl", 10_000),
        "--no-embed",
        "--db",
        sqlite_url,
    ]

    error = fails(command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20)))

    assert "full" in error
    assert_only_the_acknowledged_is_there(sqlite_url)


def test_a_read_only_store_is_read_and_refuses_a_write(sqlite_url, tmp_path, missing):
    acknowledge(sqlite_url)
    log = write_log(tmp_path / "log.jsonl", 1)
    (tmp_path / "store.db").chmod(0o444)
    command = ONCEWARD
    if os.geteuid() == 0:
        setpriv = shutil.which("setpriv") or missing("root ignores file modes, and setpriv is not installed")
        command = [setpriv, "--bounding-set=-dac_override", "--inh-caps=-dac_override", *command]

    assert "read-only" in fails([*command, "import", log, "--no-embed", "--db", sqlite_url])
    assert subprocess.check_output([*command, "count", "--db", sqlite_url], text=True).startswith("1\n")


@pytest.mark.parametrize("damage", ["overwritten", "cut"])
def test_a_damaged_file_is_called_damaged(cli, tmp_path, damage):
    cli("import", write_log(tmp_path / "log.jsonl", 2_000), "--no-embed")
    whole = (tmp_path / "store.db").read_bytes()
    half = len(whole) // 2
    rest = b"\xa5" * 40_960 + whole[half + 40_960 :] if damage == "overwritten" else b""
    (tmp_path / "store.db").write_bytes(whole[:half] + rest)

    assert "damaged" in cli("export", status=2).stderr
    verified = subprocess.run(
        [*ONCEWARD, "verify", "--db", tmp_path / "store.db"], capture_output=True, text=True
    )
    assert verified.returncode in (1, 2)
    assert "damaged" in verified.stdout + verified.stderr


def test_a_killed_import_stores_nothing_and_can_be_repeated(url, cli, tmp_path):
    acknowledge(url)
    log = write_log(tmp_path / "log.jsonl", 8_000)

    assert subprocess.run([sys.executable, "-c", DIE_IN_AN_IMPORT, url, log]).returncode == -9

    assert_only_the_acknowledged_is_there(url)
    assert "8,000 events added" in cli("import", log, "--no-embed", "--db", url).stdout


def test_a_killed_migration_leaves_the_old_format_whole(url, tmp_path):
    acknowledge(url)
    folder = shutil.copytree(MIGRATIONS, tmp_path / "migrations")
    step = folder / f"{len(list(folder.iterdir())) + 1:04}"
    step.mkdir()
    (step / "drop.sql").write_text("DROP TABLE ow_events;\n")

    assert subprocess.run([sys.executable, "-c", DIE_IN_A_MIGRATION, url, folder]).returncode == -9

    assert_only_the_acknowledged_is_there(url)


def test_a_connection_lost_within_a_write_stores_none_of_it(postgres_url):
    import psycopg

    acknowledge(postgres_url)

    def events():
        yield from ({"text": "lost"} for _ in range(5_000))
        with psycopg.connect(postgres_url, autocommit=True) as other:
            other.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks"
                " WHERE relation = 'ow_events'::regclass AND pid <> pg_backend_pid()"
            )
        yield {"text": "lost"}

    with onceward.open(postgres_url, embedder=None) as store:
        with pytest.raises(onceward.StorageError, match="unavailable") as raised:
            store.memory("default").extend(events())
        assert raised.value.code == "storage-unavailable"
        assert store.memory("default").count().value == 1
    assert_only_the_acknowledged_is_there(postgres_url)


def test_a_session_that_the_server_ends_for_idling_is_worth_a_retry(postgres_url):
    import psycopg

    def slow_events():
        with psycopg.connect(postgres_url, autocommit=True) as other:
            while other.execute("SELECT 1 FROM pg_stat_activity WHERE application_name = 'idler'").fetchone():
                time.sleep(0.05)
        yield {"text": "late"}

    acknowledge(postgres_url)
    url = f"{postgres_url}%20-cidle_in_transaction_session_timeout%3D1000&application_name=idler"
    with onceward.open(url, embedder=None) as store, pytest.raises(onceward.StorageError) as raised:
        store.memory("default").extend(slow_events())

    assert raised.value.code == "storage-unavailable"
    assert_only_the_acknowledged_is_there(postgres_url)


def test_a_clock_a_little_behind_keeps_the_order_and_one_far_behind_is_named(memory, clock):
    for text in "abc":
        assert memory.append(text).notes == ()
        clock.advance(seconds=-20)
    assert [event.text for event in memory.events()] == ["a", "b", "c"]

    clock.advance(hours=-1)
    event = memory.append("d")

    assert (event.at, event.notes[0].cause) == (clock(), "clock-behind")


def test_a_clock_that_steps_back_does_not_undo_a_later_commit(memory, clock):
    memory.state.commit("valve", "status", "open", by="operator")
    clock.advance(hours=-1)
    memory.state.commit("valve", "status", "shut", expect=1, by="operator")

    assert memory.state.get("valve", "status").value == "shut"
    assert memory.ask("What is the status of valve?").value == "shut"
    assert memory.verify().ok


def test_with_no_network_on_first_use_recall_is_by_words_and_says_so(cli, tmp_path):
    nowhere = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "HF_HOME": str(tmp_path / "hub")}
    nowhere |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "NO_PROXY": "127.0.0.1"}
    (tmp_path / "notes.jsonl").write_text('{"id": "n1", "text": "The valve is on shelf C4"}\n')

    assert "could not be loaded" in cli("import", "notes.jsonl", env=nowhere).stderr
    recalled = cli("recall", "valve", env=nowhere)

    assert "shelf C4" in recalled.stdout
    assert "embedder-unavailable" in recalled.stderr
