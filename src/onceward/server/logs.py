"""One JSON object a line, on standard error, with no text of a user's: not even a memory's name."""

import logging
import sys
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson

_log = logging.getLogger("onceward.server")


def log(event: str, level: int = logging.INFO, **fields: Any) -> None:
    if _log.isEnabledFor(level):
        # Made by hand, since finding the caller's file and line would cost more than the rest.
        _log.handle(_log.makeRecord(_log.name, level, "", 0, event, (), None, extra={"fields": fields}))


def described(error: BaseException) -> dict[str, Any]:
    """An exception's type and where it came from. Its message may quote a user, so that is left out."""
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "error": type(error).__name__,
        "stack": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": datetime.fromtimestamp(record.created, UTC), "level": record.levelname.lower()}
        if (fields := getattr(record, "fields", None)) is not None:
            line |= {"event": record.msg, **fields}
        else:
            # Another library's message may quote a request, so it is named by its place in the source.
            line |= {
                "event": "library",
                "logger": record.name,
                "source": f"{record.pathname}:{record.lineno}",
            }
        if record.exc_info and record.exc_info[1]:
            line |= described(record.exc_info[1])
        return orjson.dumps(line, option=orjson.OPT_UTC_Z).decode()


def log_to_stderr(*, requests: bool) -> None:
    """Takes over the process's logging. Without `requests`, only warnings and errors are written."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    _log.setLevel(logging.INFO if requests else logging.WARNING)
