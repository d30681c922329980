"""Lessons that carry over from task to task.

A model that rewrites a whole sheet of notes loses things by omission. Here a `curator` only proposes
`changes`, the `gate` rules on each by code, and `rows` records those that pass as one of the `versions`. A
lesson's text never changes: a revision is a new lesson that replaces it. `selection` chooses lessons for a
task by their relevance and their record.
"""

from onceward.playbook.lessons import Lesson, Proposal, Selection
from onceward.playbook.playbook import Playbook

__all__ = ["Lesson", "Playbook", "Proposal", "Selection"]
