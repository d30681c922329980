"""Import and export.

An import stores all of its files or none, and accounts for every record as stored or skipped. `importer`
finds the files, `detection` tells each one's format by its content, and that format's reader yields `items`,
which `batch_writer` stores. Ids are drawn from content (`ids`), so importing again adds nothing.

`parsers` streams untidy bytes as records. On it stand the readers of `logs` and tables, `documents`, chat
`histories`, assistants' `transcripts` and other `products`. Onceward's own formats are `native`, for events,
and `archive`, for a whole memory.
"""

from onceward.formats.exporter import export_file
from onceward.formats.importer import import_files, read_events
from onceward.formats.report import Imported

__all__ = ["Imported", "export_file", "import_files", "read_events"]
