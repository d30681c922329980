"""What each page reads. A page's function and its template have the page's name."""

from collections.abc import Awaitable, Callable
from typing import Any

from onceward.server.inspector.pages import events, facts, inbox, lessons, questions, traces
from onceward.server.inspector.visit import Visit

Reader = Callable[[Visit], Awaitable[dict[str, Any]]]
_READERS: list[Reader] = [
    questions.ask,
    questions.sql,
    events.timeline,
    events.event,
    facts.state,
    facts.fact,
    facts.person,
    facts.entry,
    inbox.memories,
    inbox.inbox,
    inbox.proposal,
    inbox.operations,
    inbox.operation,
    lessons.playbook,
    lessons.lesson,
    lessons.changes,
    lessons.rollback,
    traces.runs,
    traces.run,
    traces.turn,
    traces.compare,
]
PAGES = {reader.__name__: reader for reader in _READERS}
# These show what lies in all the memories that a token reaches.
ACROSS_MEMORIES = ("memories", "inbox")
