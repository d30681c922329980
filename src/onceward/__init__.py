"""Onceward: memory an agent can act on."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from onceward.core.errors import Conflict, Denied, Error, InvalidInput, NotFound, StorageError
from onceward.core.events import Event
from onceward.core.queries import Query
from onceward.core.results import Note
from onceward.memory import Memory
from onceward.store import Store, open

if TYPE_CHECKING:
    from onceward.actions import Idempotent, Keyed, NotSent, Refused, action
    from onceward.agent import Agent
    from onceward.context import Answer
    from onceward.views.state import Fact

__all__ = [
    "Agent",
    "Answer",
    "Conflict",
    "Denied",
    "Error",
    "Event",
    "Fact",
    "Idempotent",
    "InvalidInput",
    "Keyed",
    "Memory",
    "NotFound",
    "NotSent",
    "Note",
    "Query",
    "Refused",
    "StorageError",
    "Store",
    "action",
    "open",
]

# Imported on first use, so that a short-lived process that only reads does not pay for them.
_HOMES = {
    "Agent": "agent",
    "Answer": "context",
    "Fact": "views.state",
    "Idempotent": "actions",
    "Keyed": "actions",
    "NotSent": "actions",
    "Refused": "actions",
    "action": "actions",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("aio", "testing"):
            return import_module(f"onceward.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'onceward' has no attribute {name!r}")
        return getattr(import_module(f"onceward.{_HOMES[name]}"), name)
