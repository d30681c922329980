"""The ways to change a fact other than committing it. Each needs the commit right too."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from onceward.core.events import FACT_KIND, Entry
from onceward.core.facts import decides
from onceward.core.results import Note
from onceward.core.values import load_json, quoted
from onceward.internal import projections_of
from onceward.ledger.projection import Projection
from onceward.ledger.transaction import Transaction
from onceward.server.endpoint import Call
from onceward.views.state.extracted import EXTRACTED


def authorised(call: Call, event: Mapping[str, Any], notes: list[Note]) -> dict[str, Any]:
    """The event with the caller as its authority, if the caller has the rights for all that it does.

    Call it inside the write that appends the event, so that what it replaces cannot change meanwhile.
    """
    event, fact = dict(event), event.get("fact")
    governs = (
        call.memory.state.needs_authority(event)
        or event.get("kind") == FACT_KIND
        or _closes_a_proposal(call, event.get("replaces"))
    )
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


def _closes_a_proposal(call: Call, replaces: str | None) -> bool:
    """Replacing a proposal closes it, and wipes out a decision on it. One's own undecided one is free."""
    proposal = None if replaces is None else call.memory.state.proposal(replaces)
    return proposal is not None and (proposal.by != call.by or proposal.status in ("accepted", "rejected"))


class _FactGuard(Projection):
    """Refuses a removal that would take a fact with it, inside the transaction that finds out."""

    name = "rights"

    def __init__(self, call: Call) -> None:
        self._call = call

    def remove(self, tx: Transaction, entries: Sequence[Entry]) -> int:
        facts = (load_json(entry.fact) for entry in entries if entry.fact)
        # What was extracted is only a reading of its message, and goes with it.
        if any(decides(fact) and fact.get("by") != EXTRACTED for fact in facts):
            self._call.access.require("commit", to="forget a commit, or the evidence for one")
        return 0

    def unfinished(self, tx: Transaction) -> Iterable[str]:
        if self._call.memory.state.facts(limit=1):
            self._call.access.require("commit", to="erase a memory that has facts in force")
        return ()


def guarded_projections(call: Call) -> list[Projection]:
    return [_FactGuard(call), *projections_of(call.memory)]
