"""Lessons that carry over from task to task. A model proposes changes; code decides and applies them."""

from onceward.playbook.changes import Change
from onceward.playbook.keeper import PlaybookKeeper
from onceward.playbook.lessons import Diff, History, Lesson, Lessons, Proposal, Ruling, Selection
from onceward.playbook.playbook import Playbook

__all__ = [
    "Change",
    "Diff",
    "History",
    "Lesson",
    "Lessons",
    "Playbook",
    "PlaybookKeeper",
    "Proposal",
    "Ruling",
    "Selection",
]
