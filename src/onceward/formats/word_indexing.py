"""Indexes the words of what an import stored, so that the first recall need not."""

from collections.abc import Callable

from onceward.formats.binary_tables import BINARY_FORMATS
from onceward.formats.report import Imported
from onceward.internal import ledger_of
from onceward.store import Store
from onceward.views.recall.prebuild import prebuild

_TABLE_FORMATS = ("csv", "tsv", *BINARY_FORMATS)


def index_words(
    store: Store, imported: Imported, index: bool | None, progress: Callable[[int, int], None] | None = None
) -> None:
    """Indexes the words of what was imported.

    With `index` None, it passes over an import of tables alone, which is mostly there to be counted.
    """
    if index is None:
        index = any(file.format not in _TABLE_FORMATS for file in imported.files)
    if index:
        for name in imported.memories:
            prebuild(ledger_of(store.memory(name)), imported.added, progress)
