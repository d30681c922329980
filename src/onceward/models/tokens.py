"""Token counting."""

from collections.abc import Callable

TokenCounter = Callable[[str], int]


def estimate_tokens(text: str) -> int:
    """An estimate that errs high."""
    return -(-len(text.encode(errors="replace")) // 3)
