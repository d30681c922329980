"""From a URL or path to a database that is ready to use."""

import os

from onceward.core.errors import InvalidInput
from onceward.storage.database import Database
from onceward.storage.migrate import migrate
from onceward.storage.sqlite import Sqlite


def open_database(url: str | os.PathLike[str], *, create: bool) -> Database:
    if not isinstance(url, str | os.PathLike) or not os.fspath(url):
        raise InvalidInput("a store's URL is a file's path, ':memory:' or postgresql://...")
    location = os.fspath(url)
    scheme, is_url, _ = location.partition("://")
    database: Database
    if not is_url or location.startswith("sqlite:///"):
        database = Sqlite(location.removeprefix("sqlite:///"), create=create)
    elif scheme in ("postgresql", "postgres"):
        from onceward.storage.postgres import Postgres

        database = Postgres(location)
    else:
        raise InvalidInput(f"unknown kind of store {scheme!r}; use a file's path or postgresql://...")
    try:
        migrate(database, create=create)
    except BaseException:
        database.close()
        raise
    return database
