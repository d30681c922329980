"""Import and export."""

from onceward.formats.exporting import export_file
from onceward.formats.importing import import_files, read_events
from onceward.formats.report import Imported

__all__ = ["Imported", "export_file", "import_files", "read_events"]
