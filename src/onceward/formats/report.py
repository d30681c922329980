"""What an import did."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from onceward.core.results import Note
from onceward.formats.items import Skipped


@dataclass(frozen=True, slots=True)
class ImportedFile:
    """What one file added.

    For a log, `mapping` names the columns behind each key, `times` says how they were read, and `numbers`
    lists the columns that became numbers.
    """

    name: str
    format: str
    added: int
    repeated: int = 0
    mapping: Mapping[str, str] = field(default_factory=dict, hash=False)
    times: str = ""
    numbers: tuple[str, ...] = ()
    skipped: tuple[Skipped, ...] = ()

    def __str__(self) -> str:
        lines = [f"{self.name} ({self.format}): {_counts(self.added, self.repeated)}"]
        if self.mapping:
            how = {"at": f" ({self.times})" if self.times else ""}
            chosen = ", ".join(f"{key}={columns}{how.get(key, '')}" for key, columns in self.mapping.items())
            lines.append(f"  mapping: {chosen}; the rest in data")
        if self.numbers:
            lines.append(f"  numbers: {', '.join(self.numbers)}")
        return "\n".join([*lines, *(f"  skipped {skipped}" for skipped in self.skipped)])


@dataclass(frozen=True, slots=True)
class SkippedFile:
    """A file in a folder or zip that was not read."""

    name: str
    reason: str


@dataclass(frozen=True, slots=True)
class Imported:
    """Events that were stored, that were there already, and that stay out because they were forgotten."""

    added: int
    repeated: int
    forgotten: int
    memories: tuple[str, ...]
    files: tuple[ImportedFile, ...]
    skipped_files: tuple[SkippedFile, ...] = ()
    notes: tuple[Note, ...] = ()

    def __str__(self) -> str:
        lines = [str(file) for file in self.files]
        for reason in dict.fromkeys(file.reason for file in self.skipped_files):
            lines.append(
                f"skipped {_some([f.name for f in self.skipped_files if f.reason == reason])}: {reason}"
            )
        if self.memories:
            noun = "memories" if self.memories[1:] else "memory"
            names = _some([repr(name) for name in self.memories])
            lines.append(f"{noun} {names}: {_counts(self.added, self.repeated)}")
        return "\n".join(lines)


def _counts(added: int, repeated: int) -> str:
    already = f", {repeated:,} already there" if repeated else ""
    return f"{added:,} {'event' if added == 1 else 'events'} added{already}"


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if names[5:] else "")
