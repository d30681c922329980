import shutil
import sqlite3
from contextlib import closing

import pytest

import onceward
from onceward import InvalidInput, NotFound, StorageError
from onceward.storage.connect import open_database
from onceward.storage.migrate import MIGRATIONS, migrate
from tests.support.postgres import PostgresServer, free_port


@pytest.fixture
def newer(tmp_path):
    """Today's migrations, and the folder of one more."""
    folder = shutil.copytree(MIGRATIONS, tmp_path / "migrations")
    step = folder / f"{len(list(folder.iterdir())) + 1:04}"
    step.mkdir()
    return step


def test_a_migration_keeps_the_data_and_an_older_version_then_refuses_the_store(url, store, newer):
    store.memory("m").append("kept")
    (newer / "add.sql").write_text("ALTER TABLE ow_events ADD COLUMN mood TEXT;\n")

    with closing(open_database(url, create=False)) as database:
        migrate(database, create=False, migrations=newer.parent)
        with database.transaction(write=False) as sql:
            assert sql.rows("SELECT text, mood FROM ow_events") == [("kept", None)]
    with pytest.raises(StorageError, match="from a newer Onceward"):
        onceward.open(url)


def test_a_migration_that_fails_changes_nothing(url, newer):
    (newer / "add.sql").write_text(
        "CREATE TABLE ow_half (n BIGINT);\nALTER TABLE ow_absent ADD COLUMN n TEXT;\n"
    )

    with closing(open_database(url, create=True)) as database:
        with pytest.raises(StorageError, match="ow_absent"):
            migrate(database, create=False, migrations=newer.parent)
        with database.transaction(write=False) as sql:
            assert "ow_half" not in database.tables(sql)
    onceward.open(url).close()


def test_without_create_a_missing_store_is_an_error(url, tmp_path):
    with pytest.raises(NotFound):
        onceward.open(url, create=False)
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_is_not_ours_is_refused_and_left_unchanged(tmp_path):
    text, foreign = tmp_path / "notes.txt", tmp_path / "other.db"
    text.write_text("shopping list\n" * 100)
    with closing(sqlite3.connect(foreign)) as connection:
        connection.execute("CREATE TABLE owners (name TEXT)")

    for path, cause in (
        (text, "not a SQLite database"),
        (foreign, "another program's"),
        (tmp_path, "cannot be opened"),
    ):
        before = path.is_file() and path.read_bytes()
        with pytest.raises(StorageError, match=cause):
            onceward.open(path)
        assert before == (path.is_file() and path.read_bytes())


@pytest.mark.parametrize("url", ["", "mysql://127.0.0.1/x", None])
def test_a_url_of_no_known_kind_is_refused(url):
    with pytest.raises(InvalidInput):
        onceward.open(url)


def test_an_unreachable_server_is_named_without_its_password():
    pytest.importorskip("psycopg")
    with pytest.raises(StorageError, match="unavailable") as raised:
        onceward.open(f"postgresql://me:hunter2@127.0.0.1:{free_port()}/x")
    assert "hunter2" not in str(raised.value)


def test_a_closed_store_says_so(store):
    store.close()
    with pytest.raises(StorageError, match="closed"):
        store.memory("m").count()


def test_a_store_recovers_after_its_server_crashes(postgres_programs):
    with PostgresServer(postgres_programs) as server, onceward.open(server.url, embedder=None) as store:
        memory = store.memory("m")
        memory.append("before")
        server.stop("immediate")
        with pytest.raises(StorageError, match="unavailable"):
            memory.append("during")
        server.start()
        memory.append("after")

        server.stop()
        server.start()
        assert [event.text for event in memory.events()] == ["before", "after"]


def test_a_backup_of_a_live_store_opens_whole(sqlite_url, tmp_path):
    copy = tmp_path / "copy.db"
    with onceward.open(sqlite_url, embedder=None) as store:
        memory = store.memory("m")
        memory.state.commit("pump", "status", "on", by="me")

        def with_a_backup_midway():
            yield from ({"text": "uncommitted"} for _ in range(2500))
            store.backup(copy)

        memory.append("committed")
        memory.extend(with_a_backup_midway())
        with pytest.raises(InvalidInput, match="never overwrites"):
            store.backup(copy)

    with onceward.open(copy, embedder=None, create=False) as restored:
        memory = restored.memory("m")
        assert [event.text for event in memory.events()] == ["committed"]
        assert memory.state.get("pump", "status").value == "on"
        assert memory.verify().ok
