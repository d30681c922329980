"""What an event may do in its caller's name."""

from collections.abc import Mapping
from typing import Any

from onceward.core.events import FACT_KIND
from onceward.core.facts import decides
from onceward.core.filters import quoted
from onceward.core.results import Note
from onceward.core.values import check_name, load_json
from onceward.server.endpoint import Call


def authorised(call: Call, event: Mapping[str, Any], notes: list[Note]) -> dict[str, Any]:
    """The event with the caller as its authority, if the caller has the rights for all that it does.

    Call it inside the write that appends the event, so that what it replaces cannot change meanwhile.
    """
    event, fact = dict(event), event.get("fact")
    governs = decides(fact) or event.get("kind") == FACT_KIND or _replaces_anothers_word(call, event)
    if governs:
        call.access.require("commit", to="change a fact or decide a proposal")
    elif fact is not None:
        call.access.require("propose", to="propose a fact")
    if isinstance(fact, Mapping):
        claimed, event["fact"] = fact.get("by"), {**fact, "by": call.by}
    elif governs:
        claimed, event["actor"] = event.get("actor"), call.by  # with no fact, the actor is the authority
    else:
        return event
    if claimed not in (None, call.by):
        notes.append(
            Note("authority", f"recorded as by {quoted(call.by)}, the caller, and not as it claimed")
        )
    return event


def _replaces_anothers_word(call: Call, event: Mapping[str, Any]) -> bool:
    """Replacing a commit makes its fact unknown, and replacing a proposal closes it. One's own is free."""
    if (replaces := event.get("replaces")) is None:
        return False
    with call.ledger.read() as tx:
        old = tx.entries_by_id([check_name(replaces, "replaces")]).get(replaces)
    if old is None or old.fact is None:
        return False
    fact = load_json(old.fact)
    return decides(fact) or fact.get("by", old.actor) != call.by
