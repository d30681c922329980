import csv

import pytest

import onceward
from onceward.formats import import_files
from tests.conftest import Clock


@pytest.fixture
def table(tmp_path):
    """Imports rows as a CSV file. If `dated`, they are a day apart from March 1."""
    with onceward.open(":memory:", embedder=None, clock=Clock()) as store:

        def imported(name, columns, rows, /, *, dated=True, **options):
            if dated:
                columns = ("time", *columns)
                rows = [(f"2026-03-{day:02} 09:00:00", *row) for day, row in enumerate(rows, 1)]
            with (path := tmp_path / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([columns, *rows])
            import_files(store, name, path, **options)
            return store.memory(name)

        yield imported
