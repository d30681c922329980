"""Solving a list of tasks with a memory that carries over between them, and judging whether that helped."""

from onceward.tasks.results.auditing import audit
from onceward.tasks.results.comparing import compare
from onceward.tasks.results.exporting import export
from onceward.tasks.running import Run, solve
from onceward.tasks.sandbox import Sandbox
from onceward.tasks.settings import Settings
from onceward.tasks.task import Task

__all__ = ["Run", "Sandbox", "Settings", "Task", "audit", "compare", "export", "solve"]
