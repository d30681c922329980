"""Which stored document a file is, and by what name it is cited.

A file is known by its absolute path, so two folders may each have a README. The path changes when a folder
is moved or checked out afresh. Then a file is the stored one of its name if that one is gone from its place,
and at least half of its passages are still there. Once most of a folder's documents are found so, the folder
has moved, and the rest are known by their names alone.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from onceward.core.documents import PASSAGE_KIND, is_passage
from onceward.core.values import load_json
from onceward.formats.ids import content_hash
from onceward.formats.parsers.sources import PathLike
from onceward.ledger.transaction import Transaction

_ROWS_A_READ = 10_000
_SELECT_PASSAGES = (
    "SELECT seq, data FROM ow_events WHERE memory = ? AND seq > ? AND kind = ? AND replaced_by IS NULL "
    "ORDER BY seq LIMIT ?"
)
_PIPED = "piped:"


@dataclass(slots=True)
class Stored:
    """A document in a memory: its absolute `path`, its cited `name`, and the positions of its passages."""

    path: str
    name: str
    seqs: list[int] = field(default_factory=list)


class Places:
    """The files, folders and zips that an import was given."""

    def __init__(self, given: Iterable[PathLike]) -> None:
        self._given = {absolute(path) for path in given}

    def folder_of(self, path: str) -> Path | None:
        """The outermost given folder or zip that holds this file."""
        return next((parent for parent in reversed(Path(path).parents) if str(parent) in self._given), None)

    def has_folder(self, paths: Collection[str]) -> bool:
        """Whether any of these files was found in a folder."""
        return not self._given.issuperset(paths)

    def was_found(self, name: str) -> bool:
        """Whether the file lies in a given folder, and was not named itself."""
        path = absolute(name)
        return path not in self._given and self.folder_of(path) is not None

    def path_of(self, name: str, texts: Iterable[str]) -> str:
        """What came through a pipe has no place, and is known by its content."""
        path = absolute(name)
        has_place = self.was_found(name) or (
            Path(path).is_file() and not path.startswith(("/dev/fd/", "/dev/stdin"))
        )
        return path if has_place else _PIPED + content_hash(list(texts))

    def names_for(self, name: str, path: str) -> Iterator[str]:
        """Its path within the given folder, or its bare name; then with ever more of the folders above."""
        if path.startswith(_PIPED):
            yield from (name, f"{name} {path.removeprefix(_PIPED)}")
            return
        parts, folder = Path(path).parts, self.folder_of(path) or Path(path).parent
        yield from (Path(*parts[start:]).as_posix() for start in range(len(folder.parts), -1, -1))


class Library:
    """The documents in a memory, as its ledger gives them."""

    def __init__(self, tx: Transaction) -> None:
        self.by_path: dict[str, Stored] = {}
        after = 0
        while rows := tx.rows(_SELECT_PASSAGES, tx.memory, after, PASSAGE_KIND, _ROWS_A_READ):
            for seq, written in rows:
                if is_passage(PASSAGE_KIND, data := load_json(written or "{}")):
                    self.by_path.setdefault(data["path"], Stored(data["path"], data["file"])).seqs.append(seq)
            after = rows[-1][0]
        self.by_name = {stored.name: stored for stored in self.by_path.values()}
        # How many documents went from one folder to another.
        self._moves: Counter[tuple[Path, Path]] = Counter()

    def find(self, tx: Transaction, path: str, names: Iterable[str], texts: Collection[str]) -> Stored:
        """The stored document that this file is, or a new one under the first of `names` that is free."""
        if path in self.by_path:
            return self.by_path[path]
        for name in names:
            if (other := self.by_name.get(name)) is None:
                return Stored(path, name)
            if _is_same_file(other.path, path) or (_is_gone(other.path) and _lives_on(tx, other, texts)):
                return other
        return Stored(path, path)

    def has_gone(self, name: str) -> bool:
        """Whether a document is cited by this name, and its file is gone."""
        return name in self.by_name and _is_gone(self.by_name[name].path)

    def update(self, stored: Stored, path: str, seqs: list[int], folder: Path | None) -> None:
        """Records a file's passages. `folder` is the given one in which it was found."""
        self.by_path.pop(stored.path, None)
        self.by_path[path] = self.by_name[stored.name] = Stored(path, stored.name, seqs)
        if folder and stored.path != path:
            within = Path(path).relative_to(folder).parts
            if Path(stored.path).parts[-len(within) :] == within:
                self._moves[Path(stored.path).parents[len(within) - 1], folder] += 1

    def follow_moved_folders(self) -> None:
        """Where most of a folder's documents have moved and none is left, looks for the rest beside them."""
        for (old, new), moved in self._moves.items():
            rest = [
                path for path in self.by_path if old in (above := Path(path).parents) and new not in above
            ]
            if len(rest) < moved and all(map(_is_gone, rest)):
                for path in rest:
                    if (moved_to := str(new / Path(path).relative_to(old))) not in self.by_path:
                        self.by_path[moved_to] = self.by_path.pop(path)


def absolute(path: PathLike) -> str:
    """Returns an absolute path that can be stored.

    Links stay, so a link to the latest release is one place.
    """
    return os.fsencode(os.path.abspath(path)).decode("utf-8", "backslashreplace")  # noqa: PTH100


def _is_same_file(one: str, other: str) -> bool:
    return os.path.exists(one) and os.path.exists(other) and Path(one).samefile(other)  # noqa: PTH110


def _is_gone(path: str) -> bool:
    """Tells whether a file no longer exists. The member of a zip exists while the zip does."""
    places = (Path(path), *Path(path).parents)
    return not path.startswith(_PIPED) and not any(os.path.isfile(place) for place in places)  # noqa: PTH113


def _lives_on(tx: Transaction, stored: Stored, texts: Collection[str]) -> bool:
    return 2 * sum(entry.text in texts for entry in tx.entries_at(stored.seqs)) >= len(stored.seqs)
