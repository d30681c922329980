"""What an assistant should know before it is asked anything: the profile, open operations, and what waits."""

import shlex

from onceward.actions.store_queries import OperationFilter
from onceward.context.lines import event_line
from onceward.context.packing import Line, Listed, Material, pack
from onceward.core.filters import Filter
from onceward.core.messages import one_line
from onceward.core.results import Note
from onceward.internal import ledger_of, token_counter_of, transactions_of
from onceward.ledger.ledger import Ledger
from onceward.ledger.scope import Scope
from onceward.memory import Memory
from onceward.notifications import waiting

_DECIDED_WITH = {"proposal": "onceward state proposals", "lesson": "onceward playbook show --status pending"}
_LONGEST_NAME_SHOWN = 120
_MOST_OPERATIONS = 50
_MOST_TURNS, _EVENTS_LOOKED_AT, _TURN_CHARACTERS = 12, 200, 400


def briefing(memory: Memory, tokens: int, *, recent: Filter | None = None) -> str:
    """Text for a prompt, empty if there is nothing to say. The newest of `recent` fill the room left."""
    count_tokens = token_counter_of(memory)
    blocks = [memory.profile(tokens=tokens // 3).text, *(note.message for note in waiting_notes(memory))]
    operations = memory.actions.list(status="unresolved", limit=_MOST_OPERATIONS)
    lines = [Line(one_line(f"- {operation}")) for operation in operations]
    listed = {"operations": Listed("Open operations", lines, operations.total)}
    if recent:
        listed["recent"] = Listed("The last turns, newest first", _last_turns(ledger_of(memory), recent))
    room = tokens - sum(count_tokens(f"{block}\n") for block in blocks)
    blocks.insert(1, pack(Material(listed), max(room, 0), count_tokens).text)
    return "\n".join(filter(None, blocks))


def _last_turns(ledger: Ledger, where: Filter) -> list[Line]:
    """Returns the start of each recent turn, so that one long reply does not crowd out what was asked."""
    with ledger.snapshot() as snapshot:
        newest = snapshot.catalog.ordered(snapshot.select(where))[::-1][:_EVENTS_LOOKED_AT]
        said = [event for event in snapshot.events_at(newest.tolist()) if event.text][:_MOST_TURNS]
    return [
        Line(event_line(each, snapshot.zone, [(0, _TURN_CHARACTERS)], dated=True), each.id) for each in said
    ]


def waiting_notes(memory: Memory) -> list[Note]:
    """One note if proposals or lessons wait for a person, else none."""
    transactions, selection = transactions_of(memory), OperationFilter(Scope((memory.name,)))
    name = shlex.quote(memory.name) if len(memory.name) <= _LONGEST_NAME_SHOWN else "NAME"
    found = [
        f"{total:,} {kind}{'s' * (total > 1)} (`{command} --memory={name}`)"
        for kind, command in _DECIDED_WITH.items()
        if (total := waiting.page(transactions, selection, kind, 1, None).total)
    ]
    message = one_line(f"Tell the person that these wait for their decision: {', '.join(found)}")
    return [Note("waiting", message)] if found else []
