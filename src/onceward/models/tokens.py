"""Token counting without a tokenizer: text is cut the way byte-pair vocabularies cut it, a little finer."""

import math
import re
from collections.abc import Callable
from itertools import islice

TokenCounter = Callable[[str], int]

_NOT_LETTERS = r"""
    [0-9]{1,3}
  | \ ?[!-/:-@\[-`{-~]{1,2}
  | \ {1,8}(?=\ ) | \ (?![^\W\d]) | [\x00-\x1f\x7f]
"""
# Vocabularies hold most English words whole, and only short parts of other words.
_ENGLISH_PIECE = re.compile(
    rf"(?<=[a-z])'(?:[stmd]|re|ve|ll)\b | [A-Z][a-z]{{1,5}} | [a-z]{{1,9}} | [A-Z]{{1,2}} | {_NOT_LETTERS}",
    re.X,
)
_OTHER_PIECE = re.compile(rf"[A-Z][a-z]{{1,2}} | [a-z]{{1,3}} | [A-Z]{{1,2}} | {_NOT_LETTERS}", re.X)
_ENGLISH_WORD = re.compile(
    r"\b(?:the|and|you|your|that|this|with|have|has|for|it|are|my|what|how|been|they|from|I|to|of|can|our"
    r"|or|if|be|not|she|he|his|her|about|when|just|like|would|should|there|their|some|it's|that's)\b",
    re.I,
)
_ENGLISH_CHARACTERS_A_WORD = 80
# Keys, hashes and sequences hold runs that no word does.
_UNWORDLY = re.compile(r"[b-df-hj-np-tv-xz]{4}|[a-z][A-Z](?![a-z]{2})|[0-9][a-zA-Z]{2}")
# Tokens for each character beyond ASCII.
_SCRIPTS = (
    (re.compile("[\u0400-\u045f]"), 0.7),
    (re.compile("[\u0080-\u024f\u0370-\u03ff\u0590-\u06ff\u2010-\u2027\u3000-\u30ff\uff00-\uff5f]"), 1.3),
    (re.compile("[\u0900-\u09ff\u0e00-\u0e7f\u4e00-\u9fff\uac00-\ud7af]"), 1.7),
)
# A line is counted again in each section and prompt that it joins. Only its hash and length are kept, so
# that no text outlives being forgotten.
_counted: dict[tuple[int, int], int] = {}
_MOST_COUNTED = 16_384


def estimate_tokens(text: str) -> int:
    """An estimate that errs high for current models: slightly on English prose, more on anything else."""
    tokens = text.count("\n") - text.count("\n\n")
    for line in text.split("\n"):
        if (count := _counted.get(key := (hash(line), len(line)))) is None:
            if len(_counted) >= _MOST_COUNTED:
                _counted.clear()
            count = _counted[key] = math.ceil(_in_line(line))
        tokens += count
    return tokens


def _is_english(line: str) -> bool:
    needed = math.ceil(len(line) / _ENGLISH_CHARACTERS_A_WORD)
    return len(list(islice(_ENGLISH_WORD.finditer(line), needed))) == needed


def _in_line(line: str) -> float:
    tokens: float = len((_ENGLISH_PIECE if _is_english(line) else _OTHER_PIECE).findall(line))
    tokens += len(_UNWORDLY.findall(line))
    if line.isascii():
        return tokens
    for script, cost in _SCRIPTS:
        line, count = script.subn("", line)
        tokens += cost * count
    # At worst a tokenizer spends a token on each byte.
    return tokens + len(line.encode(errors="surrogatepass")) - len(line.encode("ascii", errors="ignore"))
