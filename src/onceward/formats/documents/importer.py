"""The part of an import that stores documents, and withdraws those that have left a folder."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property

from onceward.core.errors import Error, InvalidInput, MissingExtra
from onceward.core.results import Note
from onceward.formats.batch_writer import Tally
from onceward.formats.documents.detection import document_format
from onceward.formats.documents.identity import Library, Places, Stored, absolute
from onceward.formats.documents.reader import events_of, read_document
from onceward.formats.documents.versions import Event, Revision, Versions, with_first_ids
from onceward.formats.items import Options, Remarks
from onceward.formats.parsers.sources import PathLike, Source
from onceward.formats.report import ImportedFile, SkippedFile
from onceward.ledger.ledger import Ledger

_FILES_NAMED = 5


class DocumentImport:
    """Stores the documents of one import.

    `start_write` opens the import's write on `ledger`. `refused` are unreadable files of folders.
    """

    def __init__(
        self, given: Iterable[PathLike], options: Options, ledger: Ledger, start_write: Callable[[], object]
    ) -> None:
        self.refused: list[SkippedFile] = []
        self._errors: dict[str, Error] = {}
        self._places = Places(given)
        self._options = options
        self._ledger = ledger
        self._start_write = start_write
        self._versions = Versions(ledger)
        self._has_written = False
        # Files that have a stored document's name and little of its text, until it is known what has moved.
        self._undecided: list[tuple[str, list[Event], Tally]] = []

    @cached_property
    def _library(self) -> Library:
        with self._ledger.read() as tx:
            return Library(tx)

    def format_of(self, source: Source) -> str | None:
        return document_format(source, self._options, in_folder=self._places.was_found(source.name))

    def add(self, source: Source, format: str) -> list[tuple[ImportedFile, Tally]]:
        """Stores a file, and gives its report. One scan among a folder's files does not keep the rest out."""
        try:
            document = read_document(source, format, self._options.encoding)
            events = events_of(document, self._options)
        except (InvalidInput, MissingExtra) as error:
            if not self._places.was_found(source.name):
                raise
            self.refused.append(SkippedFile(source.name, str(error).replace(source.name, "it", 1)))
            self._errors[source.name] = error
            return []
        tally = Tally(source.name, Remarks())
        tally.notes = dict.fromkeys(document.notes)
        if events or absolute(source.name) in self._library.by_path:
            self._store(source.name, events, tally, may_wait=True)
        return [(ImportedFile(source.name, format, 0, skipped=document.skipped), tally)]

    def _write(self) -> None:
        """What was read before the write began may be out of date."""
        if not self._has_written:
            self._start_write()
            self._has_written = True
            self.__dict__.pop("_library", None)

    def _store(self, name: str, events: list[Event], tally: Tally, *, may_wait: bool) -> None:
        self._write()
        texts = [event["text"] for event in events]
        path = self._places.path_of(name, texts)
        names = list(self._places.names_for(name, path))
        with self._ledger.write() as tx:
            stored = self._library.find(tx, path, names, set(texts))
        if not stored.seqs and stored.name != names[0]:
            if may_wait and self._library.has_gone(names[0]):
                self._undecided.append((name, events, tally))
                return
            other = self._library.by_name[names[0]].path
            message = f"{name} is cited as {stored.name}, since {names[0]} is {other}, which stays stored"
            tally.notes[Note("same-name", message)] = None
        revision = self._versions.revise(path, _placed(events, stored.name, path), stored.seqs, stored.path)
        self._library.update(stored, path, revision.seqs, self._places.folder_of(path))
        repeated = revision.unchanged + revision.moved
        tally.counts.update(added=revision.added, repeated=repeated, forgotten=revision.forgotten)
        if revision.withdrawn or revision.moved:
            tally.notes[_changed(name, revision)] = None

    def finish(self, listed: Iterable[Source | SkippedFile], *, read_any: bool) -> list[Note]:
        """Withdraws the documents that a given folder no longer has. `listed` are the files that it has."""
        if self._errors and not read_any:
            raise next(iter(self._errors.values()))
        if self._has_written:
            self._library.follow_moved_folders()
        for name, events, tally in self._undecided:
            self._store(name, events, tally, may_wait=False)
        notes = [self._refusal(name, error) for name, error in self._errors.items()]
        present = {absolute(file.name) for file in listed}
        if self._places.has_folder(present) and self._vanished(present):
            self._write()
            vanished = self._vanished(present)
            count = sum(self._versions.withdraw(stored.seqs) for stored in vanished)
            notes.append(
                Note(
                    "document-gone",
                    f"{_passages(count)} withdrawn, of files that are gone: {_some(vanished)}",
                )
            )
        if self._has_written:
            self._versions.finish()
        return notes

    def _refusal(self, name: str, error: Error) -> Note:
        is_stored = absolute(name) in self._library.by_path
        return Note("document-refused", f"{error}{'. Its earlier version stays stored' * is_stored}")

    def _vanished(self, present: set[str]) -> list[Stored]:
        return [
            stored
            for path, stored in self._library.by_path.items()
            if path not in present and self._places.folder_of(path) and not os.path.exists(path)  # noqa: PTH110
        ]


def document_events(source: Source, format: str) -> Iterable[Event]:
    """The events that importing this file into a new memory stores."""
    events, places = events_of(read_document(source, format, None), Options()), Places([source.name])
    path = places.path_of(source.name, (event["text"] for event in events))
    placed = with_first_ids(path, _placed(events, next(places.names_for(source.name, path)), path))
    return ({key: value for key, value in event.items() if value} for event in placed)


def _placed(events: list[Event], name: str, path: str) -> list[Event]:
    return [event | {"data": {"file": name, **event["data"], "path": path}} for event in events]


def _changed(name: str, revision: Revision) -> Note:
    changes = [
        revision.withdrawn and f"{_passages(revision.withdrawn)} of its earlier version withdrawn",
        revision.moved and f"{_passages(revision.moved)} given a new place or front matter",
    ]
    return Note("document-changed", f"{name}: {', '.join(change for change in changes if change)}")


def _passages(count: int) -> str:
    return "1 passage" if count == 1 else f"{count:,} passages"


def _some(documents: list[Stored]) -> str:
    more = f" and {len(documents) - _FILES_NAMED:,} more" if documents[_FILES_NAMED:] else ""
    return ", ".join(stored.name for stored in documents[:_FILES_NAMED]) + more
