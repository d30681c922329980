"""Fitting a tool's result into a token budget, as JSON that is still whole and says what was cut."""

import json
from collections.abc import Mapping
from typing import Any

from onceward.models.tokens import TokenCounter

_CUT = "... (cut)"
_SHORTEST_TEXT = 120
_NOTE = {"cause": "cut", "message": "lists or texts were shortened to fit; ask for less to see the rest"}


def as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def fits(value: Any, tokens: int, count_tokens: TokenCounter) -> bool:
    text = as_text(value)
    return len(text) <= 16 * tokens and count_tokens(text) <= tokens


def bounded(result: Mapping[str, Any], tokens: int, count_tokens: TokenCounter) -> dict[str, Any]:
    """The result itself if it fits. A cut one has a note, and is never `exact`."""
    if fits(result, tokens, count_tokens):
        return dict(result)
    marks = {"exact": False} if "exact" in result else {}
    items, characters = 128, 4 * tokens
    while items:
        cut = {key: _shortened(value, items, characters) for key, value in result.items()}
        cut |= marks | {"notes": [*cut.get("notes", ()), _NOTE]}
        if fits(cut, tokens, count_tokens):
            return cut
        items, characters = items * 3 // 4, max(_SHORTEST_TEXT, characters * 7 // 8)
    return marks | {"notes": [_NOTE]}


def _shortened(value: Any, items: int, characters: int) -> Any:
    if isinstance(value, str):
        return value if len(value) <= characters else value[:characters] + _CUT
    if isinstance(value, list):
        return [_shortened(item, items, characters) for item in value[:items]]
    if isinstance(value, Mapping):
        # A small object is a record, whose keys all matter; a large one is a table.
        kept = list(value.items())[: max(items, 16)]
        return {key: _shortened(item, items, characters) for key, item in kept}
    return value
