"""A message as it came in, kept in its event's data without the text and arguments that the event holds."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from onceward.core.errors import InvalidInput
from onceward.core.messages.turns import Json, as_text

# Its value is one JSON text, so whatever walks an event's data meets none of a provider's keys.
ORIGINAL = "_original"
# A shorter value takes less room than the note of where it stands.
_SHORTEST_CUT = 16


class Original(NamedTuple):
    """One turn's part of a message, as it came in.

    `message` is the share of one turn, and `place` the number of turns before it in the whole.
    """

    form: str
    message: Json
    place: int


def without_original(data: Mapping[str, Any]) -> dict[str, Any]:
    """An event's data, less what is kept only to give a message back."""
    return {key: value for key, value in data.items() if key != ORIGINAL}


def dump_original(original: Original, sources: Sequence[str]) -> str:
    """Writes the original as JSON, less what the event holds.

    A value that stands in one of the `sources` is replaced by its path, source and span.
    """
    cuts: list[list[Any]] = []
    ends = [0] * len(sources)

    def hollow(value: Any, path: list[str | int]) -> Any:
        if not isinstance(value, str | dict | list):
            return value
        if path and len(text := as_text(value)) >= _SHORTEST_CUT:
            for number, source in enumerate(sources):
                if (start := source.find(text, ends[number])) >= 0 or (start := source.find(text)) >= 0:
                    ends[number] = start + len(text)
                    cuts.append([path, number, start, ends[number], not isinstance(value, str)])
                    return None
        if isinstance(value, dict):
            return {key: hollow(item, [*path, key]) for key, item in value.items()}
        return value if isinstance(value, str) else [hollow(item, [*path, n]) for n, item in enumerate(value)]

    kept = [original.form, hollow(original.message, []), original.place, cuts]
    return json.dumps(kept, ensure_ascii=False, separators=(",", ":"))


def load_original(kept: Any, sources: Sequence[str]) -> Original:
    try:
        form, message, place, cuts = json.loads(kept)
        for (*path, last), number, start, end, is_json in cuts:
            holder, text = message, sources[number][start:end]
            for key in path:
                holder = holder[key]
            holder[last] = json.loads(text) if is_json else text
        return Original(str(form), dict(message), int(place))
    except (TypeError, ValueError, LookupError) as error:
        raise InvalidInput(f"{ORIGINAL} is not as append_messages wrote it: {error}") from None
