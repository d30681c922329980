"""Documents: text, Markdown, HTML, PDF and Word, stored as passages that cite their file, heading and page.

`detection` tells a document from a log. A reader for each format gives a `Document`, and `passages` cuts it.
`identity` finds which stored document the file is, and `versions` brings that one's passages up to date.
"""

from onceward.formats.documents.detection import DOCUMENT_FORMATS, document_format, documents_among
from onceward.formats.documents.importer import DocumentImport, document_events

__all__ = ["DOCUMENT_FORMATS", "DocumentImport", "document_events", "document_format", "documents_among"]
