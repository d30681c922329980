"""Import and export."""

from onceward.formats.exporter import export_file
from onceward.formats.importer import import_files, read_events
from onceward.formats.report import Imported

__all__ = ["Imported", "export_file", "import_files", "read_events"]
