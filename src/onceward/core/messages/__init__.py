"""Chat messages in any provider's form, as events and back. No provider's SDK is imported.

Each form reads its messages as *turns*: a role, and parts that mean the same in every form. A turn is stored
as one event, with its words as the text and its tool calls in OpenAI's form, so the rest of the library
knows one shape. Whatever else the message held is kept beside them as its *original*. On the way out a turn
is its original again if the form is the same, and is written anew from its parts if not.
"""

from onceward.core.messages.from_events import calls_made_by, message_from_event
from onceward.core.messages.original import ORIGINAL, without_original
from onceward.core.messages.packed_context import (
    CONTEXT_END,
    CONTEXT_HEADING,
    CONTEXT_START,
    one_line,
    without_context,
)
from onceward.core.messages.to_events import event_from_message, events_from_message, events_from_messages
from onceward.core.messages.turns import ROLES, FormName

__all__ = [
    "CONTEXT_END",
    "CONTEXT_HEADING",
    "CONTEXT_START",
    "ORIGINAL",
    "ROLES",
    "FormName",
    "calls_made_by",
    "event_from_message",
    "events_from_message",
    "events_from_messages",
    "message_from_event",
    "one_line",
    "without_context",
    "without_original",
]
