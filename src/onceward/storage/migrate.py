"""One list of migrations for both databases: a numbered folder of SQL files each.

Two comments in the SQL are dialect marks. `/* clustered */` keeps a SQLite table's rows in key order;
`/* bytewise */` makes PostgreSQL sort a text column as SQLite does.
"""

import re
from pathlib import Path

from onceward.core.errors import NotFound, StorageError
from onceward.storage.database import Database, Sql

MIGRATIONS = Path(__file__).with_name("migrations")


def _scripts(folder: Path) -> list[str]:
    return [file.read_text(encoding="utf-8") for file in sorted(folder.glob("*.sql"))]


def _steps(migrations: Path) -> list[Path]:
    return sorted(migrations.glob("[0-9][0-9][0-9][0-9]"))


def memory_tables() -> list[str]:
    """The tables whose rows belong to one memory: those whose first column is `memory`."""
    text = "\n".join(script for step in _steps(MIGRATIONS) for script in _scripts(step))
    return re.findall(r"CREATE TABLE (\w+) \(\s*memory BIGINT", text)


def migrate(database: Database, *, create: bool, migrations: Path = MIGRATIONS) -> None:
    """Brings the store to the newest format, all at once or not at all."""
    steps = _steps(migrations)
    with database.transaction(write=False) as sql:
        version = _version(sql, newest=len(steps))
    if version == len(steps):
        return
    if version == 0 and not create:
        raise NotFound(f"there is no store in {database.name}")
    with database.transaction(write=True) as sql:
        database.lock_schema(sql)
        sql.execute("CREATE TABLE IF NOT EXISTS ow_migrations (version BIGINT PRIMARY KEY)")
        for step in steps[_version(sql, newest=len(steps)) :]:
            for script in _scripts(step):
                database.run_script(sql, script)
            sql.execute("INSERT INTO ow_migrations (version) VALUES (?)", int(step.name))
        database.guide_planner(sql, memory_tables())


def _version(sql: Sql, newest: int) -> int:
    if "ow_migrations" not in sql.database.tables(sql):
        return 0
    version = sql.value("SELECT max(version) FROM ow_migrations") or 0
    if version > newest:
        raise StorageError(
            f"{sql.database.name} has format {version}, from a newer Onceward; "
            f"this one reads up to format {newest}. Upgrade Onceward to open it"
        )
    return int(version)
