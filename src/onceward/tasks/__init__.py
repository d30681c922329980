"""Solving a list of tasks with a memory that carries over between them, and judging whether that helped."""

from onceward.tasks.results.comparison import compare
from onceward.tasks.results.exporter import export
from onceward.tasks.results.sheet_audit import audit
from onceward.tasks.sandbox import Sandbox
from onceward.tasks.settings import Settings
from onceward.tasks.solver import Run, solve
from onceward.tasks.task import Task

__all__ = ["Run", "Sandbox", "Settings", "Task", "audit", "compare", "export", "solve"]
