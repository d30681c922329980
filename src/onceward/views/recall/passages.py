"""Cuts a long text into passages of several sentences, each enough to answer from."""

_WHOLE_CHARACTERS = 640
_LONGEST_CHARACTERS = 520
_SHORTEST_CHARACTERS = 240
# From the most natural place to cut to the least.
_BOUNDARIES = (("\n\n",), (". ", "? ", "! ", "\n", "。", "？", "！", "। "), ("; ", ", ", "，", "、"), (" ",))


def spans_of(text: str) -> list[tuple[int, int]]:
    """The start and end of each passage. There is always one, and only white space lies between them."""
    if len(text) <= _WHOLE_CHARACTERS:
        return [(0, len(text))]
    spans = []
    start = 0
    while start < len(text):
        end = _cut(text, start)
        piece = text[start:end]
        if kept := len(piece.strip()):
            first = end - len(piece.lstrip())
            spans.append((first, first + kept))
        start = end
    return spans or [(0, 0)]


def passages_of(text: str) -> list[str]:
    return [text[start:end] for start, end in spans_of(text)]


def _cut(text: str, start: int) -> int:
    if len(text) - start <= _WHOLE_CHARACTERS:
        return len(text)
    earliest = start + _SHORTEST_CHARACTERS
    latest = min(start + _LONGEST_CHARACTERS, len(text) - _SHORTEST_CHARACTERS)
    for marks in _BOUNDARIES:
        ends = [found + len(mark) for mark in marks if (found := text.rfind(mark, earliest, latest)) >= 0]
        if ends:
            return max(ends)
    return latest
