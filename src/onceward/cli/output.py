"""Results go to standard output; progress, notes and errors to standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from onceward.core.results import Note, to_plain

# Control characters but newline and tab, the marks that reorder text, and halves of characters.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def safe(text: object) -> str:
    """Text that cannot steer a terminal."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def say(text: object = "") -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(safe(text).encode(encoding, "backslashreplace").decode(encoding))


def tell(text: object) -> None:
    """A line for the person, not part of the result."""
    sys.stdout.flush()
    print(safe(text), file=sys.stderr)


def tell_notes(notes: Iterable[Note]) -> None:
    for note in notes:
        tell(f"note ({note.cause}): {note.message}")


def complain(error: Exception) -> None:
    if isinstance(error, OSError) and error.filename:
        tell(f"error: {error.filename}: {error.strerror}")
    else:
        tell(f"error: {error}")


def say_json(result: Any) -> None:
    print(json.dumps(to_plain(result), indent=2))


def show(result: Any, as_json: bool, render: Callable[[Any], object] = say) -> None:
    """Prints a result, as JSON or by `render`, and then its notes."""
    if as_json:
        say_json(result)
    else:
        render(result)
    tell_notes(getattr(result, "notes", ()))


def say_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns padded with spaces, a row a line, so that `grep` and `awk` work on it."""
    lines = [
        [" ".join(safe("" if cell is None else cell).split()) for cell in row] for row in (headings, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and nothing elsewhere. Call what it yields with the work done and the total."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(safe(label)), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)
