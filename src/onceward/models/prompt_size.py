"""Estimates how many tokens a request takes, before it is sent."""

import json
from collections.abc import Iterable

from onceward.core.messages.token_counts import MEDIA_TOKENS
from onceward.core.results import to_plain
from onceward.models.attachments import attachments_in, without_attachments
from onceward.models.chat import (
    OPAQUE,
    ChatRequest,
    Message,
)
from onceward.models.tokens import TokenCounter, estimate_tokens

# What a chat template wraps around each message, and around the whole prompt.
_MESSAGE_TOKENS = 6
_PROMPT_TOKENS = 16
# Encrypted reasoning cannot be counted as text. It is longer than the tokens that it stands for.
_OPAQUE_CHARACTERS_A_TOKEN = 4


def prompt_tokens(request: ChatRequest, count_tokens: TokenCounter = estimate_tokens) -> int:
    """About how many tokens the messages, tools and schema take."""
    extras = [
        json.dumps(to_plain(part), separators=(",", ":")) for part in (request.tools, request.schema) if part
    ]
    return _PROMPT_TOKENS + message_tokens(request.messages, count_tokens) + sum(map(count_tokens, extras))


def message_tokens(messages: Iterable[Message], count_tokens: TokenCounter) -> int:
    return sum(
        _MESSAGE_TOKENS
        + count_tokens(_words(without_attachments(message)))
        + MEDIA_TOKENS * attachments_in(message)
        + len(str(message.get(OPAQUE, ""))) // _OPAQUE_CHARACTERS_A_TOKEN
        for message in messages
    )


def _words(message: Message) -> str:
    parts = (value for key, value in message.items() if key not in ("role", OPAQUE) and value)
    return " ".join(part if isinstance(part, str) else json.dumps(part, ensure_ascii=False) for part in parts)
