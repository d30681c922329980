"""Keeps a store of today's format, once for each format: `python -m tests.compatibility.write_store`."""

import gzip
import json
import re
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from onceward.formats import export_file
from onceward.storage.connect import open_database
from onceward.storage.migrate import MIGRATIONS
from tests.compatibility import sample
from tests.support.postgres import PostgresServer, find_programs

FORMAT = len(list(MIGRATIONS.iterdir()))


def folder_of(format):
    return Path(__file__).with_name(f"format-{format}")


def keep(name, content):
    (folder_of(FORMAT) / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))


def fill_and_read(url, name):
    secret = sample.fill(url)
    with sample.opened(url) as store:
        readings = {"secret": secret, "store": sample.read(store)}
    with closing(open_database(url, create=False)) as database, database.transaction(write=False) as sql:
        tables = [table for table in database.tables(sql) if table.startswith("ow_")]
        if unused := [table for table in tables if not sql.row(f"SELECT 1 FROM {table} LIMIT 1")]:
            sys.exit(f"sample.py must use these tables too: {unused}")
    keep(f"{name}.json", json.dumps(readings).encode())


def main():
    folder_of(FORMAT).mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        path, archive = Path(scratch, "store.db"), Path(scratch, "plant.archive")
        fill_and_read(path, "sqlite")
        with sample.opened(path) as store:
            export_file(store.memory("plant"), archive, format="archive")
        keep("sqlite.db", path.read_bytes())
        keep("plant.archive", archive.read_bytes())
    with PostgresServer(find_programs()) as server:
        fill_and_read(server.url, "postgres")
        dump = subprocess.check_output([server.programs / "pg_dump", "--no-owner", server.url])
        # Older versions of psql do not know these two commands.
        keep("postgres.sql", re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", dump))


if __name__ == "__main__":
    main()
