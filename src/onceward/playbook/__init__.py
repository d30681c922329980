"""Lessons that carry over from task to task. A model proposes changes; code decides and applies them."""

from onceward.playbook.lessons import Lesson, Proposal, Selection
from onceward.playbook.playbook import Playbook

__all__ = ["Lesson", "Playbook", "Proposal", "Selection"]
