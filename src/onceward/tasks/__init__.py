"""Solves a list of tasks with a memory that carries over, and judges whether that helped.

The `solver` shows each task what one of the `approaches` has kept, has the `generator` answer, and scores
that. A task's row and its changes to the memory commit together (`journal`), so a run resumes where it
stopped. No prompt holds a target, and no task sees what was made from itself. `results` audits and compares
runs.
"""

from onceward.tasks.results.comparison import compare
from onceward.tasks.results.exporter import export
from onceward.tasks.results.sheet_audit import audit
from onceward.tasks.sandbox import Sandbox
from onceward.tasks.settings import Settings
from onceward.tasks.solver import Run, solve
from onceward.tasks.task import Task

__all__ = ["Run", "Sandbox", "Settings", "Task", "audit", "compare", "export", "solve"]
