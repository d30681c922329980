"""The playbook's guards, for a sheet that is rewritten whole."""

import re

from onceward.core.results import Note
from onceward.playbook.text_checks import find_placeholder, near_duplicates, words

# Code comes first, so that a line inside it is never taken for a list item.
_ENTRY = re.compile(
    r"```.*?```|(?P<entry><memory_item>.*?</memory_item>\n?|^[-*] [^\n]+(?:\n(?![ \t])|\Z))",
    re.DOTALL | re.MULTILINE,
)
# A shorter line takes its meaning from the heading above it.
_LEAST_WORDS = 7


def collapsed(old: str, new: str) -> bool:
    return len(new) < len(old) / 2


def objections(old: str, new: str, verdict: bool | None) -> list[Note]:
    """Every reason not to let `new` replace `old`."""
    found = {
        Note("failed-attempt", "it comes from a wrong answer"): verdict is False,
        Note("placeholder", "it holds a placeholder where content should be"): find_placeholder(new),
        Note("cut-off", "it ends inside a code block"): new.count("```") % 2,
        Note("collapse", "it is under half the length of the sheet before"): collapsed(old, new),
    }
    return [note for note, applies in found.items() if applies]


def without_repeats(sheet: str) -> str:
    """The sheet less each one-line list item or `<memory_item>` that nearly repeats an earlier one."""
    seen: list[list[str]] = []

    def once(match: re.Match[str]) -> str:
        entry = words((match["entry"] or "").lstrip("-* "))
        if len(entry) >= _LEAST_WORDS:
            if any(near_duplicates(entry, earlier) for earlier in seen):
                return ""
            seen.append(entry)
        return match[0]

    return _ENTRY.sub(once, sheet).rstrip()
