"""Onceward: memory an agent can act on.

`open` gives a `Store`, and `Store.memory` the `Memory` of one user, agent or tenant. Everything else is
reached from those two. `docs/architecture.md` has the map of the packages.
"""

from typing import TYPE_CHECKING

from onceward.core.errors import Conflict, Denied, Error, InvalidInput, NotFound, StorageError
from onceward.core.events import Event
from onceward.core.lazy_imports import lazy_names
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
if not TYPE_CHECKING:
    __getattr__ = lazy_names(
        __name__,
        {
            "actions": ("Idempotent", "Keyed", "NotSent", "Refused", "action"),
            "agent": ("Agent",),
            "context": ("Answer",),
            "views.state": ("Fact",),
            "aio": (),
            "testing": (),
        },
    )
