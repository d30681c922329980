"""The tokens that a turn takes in a prompt."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from onceward.core.messages.turns import (
    FunctionCall,
    FunctionResult,
    Media,
    Opaque,
    Part,
    Text,
    Turn,
    as_text,
)

# What a chat template puts around each message.
FRAME_TOKENS = 4
# An image or a recording has no text to count, so it is given a size that errs high for most models.
MEDIA_TOKENS = 1_600
# Encrypted reasoning stands for the text in it, and base64 is a third longer than that.
_BASE64 = re.compile(r"[\w+/=-]{100,}", re.A)
_BASE64_CHARACTERS_A_TOKEN = 4


def tokens_in(turn: Turn, count: Callable[[str], int], *, converted: bool) -> int:
    """What only the turn's own form can carry is not counted when it is `converted`."""

    def of_parts(parts: Iterable[Part]) -> int:
        return sum(map(of_part, parts))

    def of_part(part: Part) -> int:
        match part:
            case Text(text):
                return count(text)
            case FunctionCall():
                return count(as_text(part.in_chat_form() | {"function": part.name})) + count(part.arguments)
            case FunctionResult():
                return count(part.id) + of_parts(part.content)
            case Media(kind, data) if data and kind.startswith("text/"):
                return len(data) // _BASE64_CHARACTERS_A_TOKEN
            case Opaque(_, value):
                return 0 if converted else of_value(value)
        return MEDIA_TOKENS

    def of_value(value: Any) -> int:
        if isinstance(value, dict | list):
            return sum(1 + of_value(item) for item in (value.values() if isinstance(value, dict) else value))
        if isinstance(value, str) and _BASE64.fullmatch(value):
            return len(value) // _BASE64_CHARACTERS_A_TOKEN
        return 0 if value is None else count(str(value))

    return FRAME_TOKENS + (count(turn.name) if turn.name else 0) + of_parts(turn.parts)
