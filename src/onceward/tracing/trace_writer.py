"""Writing a trace as JSON Lines while its turns are taken."""

import json
from typing import BinaryIO

from onceward.tracing.turn import Turn


class TraceWriter:
    """Writes turns to a file as they are taken.

    An unfinished turn is written too, and overwritten when it ends, so a killed run shows where it was.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._unfinished_at: int | None = None

    def write(self, turn: Turn) -> None:
        unfinished = turn.status == "unfinished"
        if unfinished and not self._file.seekable():
            return
        if self._unfinished_at is not None:
            self._file.seek(self._unfinished_at)
        self._unfinished_at = self._file.tell() if unfinished else None
        # In ASCII, since some readers take U+2028 for the end of a line. A turn's line only ever grows.
        self._file.write(json.dumps(turn.to_dict()).encode() + b"\n")
        self._file.flush()
