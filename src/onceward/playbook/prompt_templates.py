"""Filling prompt templates, and fitting their parts into a budget."""

import re
from collections.abc import Mapping

from onceward.models.tokens import TokenCounter

PLACEHOLDER = re.compile(r"\[\[([A-Z][A-Z_]{2,})\]\]")
_CUT = "\n[cut to fit]\n"


def fill(template: str, values: Mapping[str, str]) -> str:
    """Fills a template's placeholders in one pass, so that one inside a value stays text."""
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)


def excerpt(text: str, tokens: int, count_tokens: TokenCounter) -> str:
    """The text, or as much of its start and end as fits, with a mark at the cut."""
    if count_tokens(text) <= tokens:
        return text
    kept = len(text) * max(tokens, 0) // count_tokens(text) // 2 if tokens > 0 else 0
    while kept:
        if count_tokens(shorter := text[:kept] + _CUT + text[-kept:]) <= tokens:
            return shorter
        kept = kept * 9 // 10
    return ""
