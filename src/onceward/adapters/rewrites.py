"""Tells what is new when a framework replaces a history: by compacting, summarising, trimming or editing it.

Such a history has no ids to go by, so its messages are lined up with the events of the one that it replaces.
"""

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from onceward.adapters.recorder import Said
from onceward.core.events import Entry
from onceward.core.messages.turns import INSTRUCTING

_LEAST_LIKENESS = 0.5


class Origin(NamedTuple):
    """Where a message of a rewritten history comes from.

    A `copy` or an `edit` is of an `event`. A `summary` is anything else that the framework put in.
    """

    kind: Literal["new", "copy", "edit", "summary"]
    event: Entry | None = None


NEW, SUMMARY = Origin("new"), Origin("summary")


def likeness(message: Said | Entry) -> tuple[str | None, str | None, str]:
    """What a copy has in common with its original. A tool's result may have been shortened."""
    if isinstance(message, Entry):
        return message.role, message.call_id, "" if message.role == "tool" else message.text
    call = message.calls[0]["id"] if message.calls else message.answers
    return message.role, call, "" if message.role == "tool" else message.own_words


def origins(old: Sequence[Entry], new: Sequence[Said], *, may_go_on: bool) -> list[Origin]:
    """Where each of `new` comes from. If the history `may_go_on`, what follows its last copy is new."""
    before, after = list(map(likeness, old)), list(map(likeness, new))
    steps = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    end = max((stop for step, *_, stop in steps if step == "equal"), default=0) if may_go_on else len(new)
    moved = defaultdict(list)
    for step, start, stop, *_ in steps:
        if step != "equal":
            for place in range(start, stop):
                moved[before[place]].append(old[place])
    found = []
    for step, start, stop, first, last in steps:
        edited = step == "replace" and _are_edits(old[start:stop], new[first:last], leading=first == 0)
        for offset, place in enumerate(range(first, last)):
            if step == "equal":
                found.append(Origin("copy", old[start + offset]))
            elif place >= end:
                found.append(SUMMARY if new[place].role in INSTRUCTING else NEW)
            elif moved[after[place]]:
                found.append(Origin("copy", moved[after[place]].pop()))
            else:
                found.append(Origin("edit", old[start + offset]) if edited else SUMMARY)
    return found


def _are_edits(old: Sequence[Entry], new: Sequence[Said], *, leading: bool) -> bool:
    if [likeness(each)[:2] for each in old] != [likeness(each)[:2] for each in new]:
        return False
    # A summary stands first, and may happen to be as many messages as it replaces.
    return not leading or all(
        SequenceMatcher(None, event.text.split(), said.text.split()).ratio() >= _LEAST_LIKENESS
        for event, said in zip(old, new, strict=True)
    )
