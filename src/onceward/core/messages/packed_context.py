"""The context that `ask` packs for a prompt, and how it is known when a message brings it back."""

import re

# `ask` wraps its text in these two lines, so that it is known again when it comes back in a message.
CONTEXT_START = "<memory>"
CONTEXT_END = "</memory>"
CONTEXT_HEADING = "## "
_CONTEXT_START = re.compile(f"{CONTEXT_START}\n(?={CONTEXT_HEADING})")
_WRAPPER = re.compile(r"<(?=\s*/?\s*memory\s*>)", re.I)
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def one_line(text: str) -> str:
    """Stored text as one line of a prompt, where it can pass for no heading and close no block."""
    line = " ".join(text.split())
    if not line.isprintable():
        line = " ".join(_CONTROLS.sub(" ", line).split())
    return _WRAPPER.sub("&lt;", line) if "<" in line else line


def without_context(text: str) -> str:
    """The text less any block that `ask` packed."""
    kept, position = [], 0
    while (start := _CONTEXT_START.search(text, position)) and (
        end := text.find(f"\n{CONTEXT_END}", start.end())
    ) > 0:
        kept.append(text[position : start.start()])
        position = end + 1 + len(CONTEXT_END)
    return "".join([*kept, text[position:]]).strip() if kept else text
