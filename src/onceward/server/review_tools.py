"""The tools with which a person sees, through a model, what is remembered, and has some of it forgotten.

Forgetting takes two calls. The first shows the events that would go, and gives a code that the second takes.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from onceward.agent.result_budget import as_text, bounded, fits
from onceward.core.errors import InvalidInput
from onceward.core.events import FACT_KIND, Entry
from onceward.core.filters import Filter
from onceward.core.results import Note, to_plain
from onceward.core.values import check_whole, quoted
from onceward.internal import token_counter_of
from onceward.ledger import forgetting
from onceward.ledger.arrays import seqs_in
from onceward.ledger.coverage import caveats_for
from onceward.ledger.paging import cursor_after, page_of_events
from onceward.ledger.text_search import select_with_data
from onceward.server.confirmed_forget import code_for, rehearsal, remove
from onceward.server.endpoint import Call
from onceward.server.endpoints.authority import guarded_projections

PAGE, MOST_EVENTS = 20, 100
_SHOWN_CHARACTERS = 240
_NOT_SHOWN = ("seq", "recorded_at", "call_id", "thread")
_ROOM_FOR_REACHED_TOKENS = 30

Json = dict[str, Any]


def list_remembered(call: Call, arguments: Mapping[str, Any], tokens: int) -> Json:
    """A page of events, newest first. It ends where the budget does, so its cursor skips nothing."""
    where = call.ledger.filter(arguments.get("filter", {}))
    facts = call.ledger.filter({"kind": FACT_KIND})
    limit = min(check_whole(int(arguments.get("limit", PAGE)), "limit", 1), MOST_EVENTS)
    with call.ledger.snapshot() as snapshot:
        # Commits and proposals are remembered too, though a filter sees them only if it names their kind.
        mask = select_with_data(snapshot, where) | select_with_data(snapshot, where & facts)
        entries, _ = page_of_events(snapshot, mask, limit, arguments.get("cursor"), newest_first=True)
        notes = to_plain(caveats_for(snapshot, where).notes)
    shown = list(map(_briefly, entries))

    def page(count: int) -> Json:
        cursor = cursor_after(entries[count - 1]) if count < len(entries) else entries.cursor
        return {"cursor": cursor, "total": entries.total, "events": shown[:count], "notes": notes}

    if found := _longest_fitting(call, page, len(entries), tokens):
        return found
    shown = [{"id": each["id"]} for each in shown]
    notes = [*notes, to_plain(Note("cut", "the event is too long for the budget"))]
    return bounded(page(min(len(entries), 1)), tokens, token_counter_of(call.store))


def forget(call: Call, arguments: Mapping[str, Any], tokens: int) -> Json:
    call.access.require("read", to="see what would be forgotten")
    if "confirm" in arguments:
        removal = remove(call, arguments["confirm"], scrub=True, advice="call forget without confirm")
        result = {"forgotten": removal.events, "reached": removal.reached, "notes": to_plain(removal.notes)}
        return bounded(result, tokens, token_counter_of(call.store))
    preview = _preview(call, arguments, tokens - _ROOM_FOR_REACHED_TOKENS)
    if not preview["confirm"]:
        return preview | {"reached": {}}
    with rehearsal(call, preview["confirm"]) as removal:
        preview["reached"] = removal.reached
    return preview


def _preview(call: Call, arguments: Mapping[str, Any], tokens: int) -> Json:
    """As many of the chosen events as can be shown, each with those that would go along with it."""
    chosen, notes = _chosen(call, arguments.get("ids", []), call.ledger.filter(arguments.get("filter", {})))
    projections = guarded_projections(call)
    with call.ledger.read() as tx:

        def preview(count: int) -> Json:
            seqs = forgetting.with_related(tx, projections, chosen[:count])
            entries = tx.entries_at(seqs)
            return {
                "would_forget": list(map(_briefly, entries)),
                "more": len(set(chosen) - set(seqs)),
                "confirm": code_for(tx, entries) if entries else None,
                "notes": to_plain(notes),
            }

        if found := _longest_fitting(call, preview, min(len(chosen), MOST_EVENTS), tokens):
            return found
    raise InvalidInput("what would go is too much to show here; the person can use `onceward forget`")


def _chosen(call: Call, ids: Sequence[str], where: Filter) -> tuple[list[int], list[Note]]:
    if bool(ids) == bool(where):
        raise InvalidInput("forget takes either ids or a filter that is not empty, and then confirm")
    with call.ledger.snapshot() as snapshot:
        if where:
            seqs = seqs_in(select_with_data(snapshot, where, hidden_too=True))
            return seqs[::-1], list(caveats_for(snapshot, where).notes)
        stored = snapshot.entries_by_id(ids)
    unknown = [quoted(each[:80]) for each in ids if each not in stored]
    note = Note("unknown-id", f"no event has {len(unknown):,} of the ids: {', '.join(unknown[:3])}")
    return [entry.seq for entry in stored.values()], ([note] if unknown else [])


def _longest_fitting(call: Call, result_of: Callable[[int], Json], most: int, tokens: int) -> Json | None:
    """The result with about as many events as fit. None if there are some, and not even one does."""
    count = most
    while not fits(result := result_of(count), tokens, token_counter_of(call.store)):
        if (count := count * 3 // 4) < 1:
            return None
    return result


def _briefly(entry: Entry) -> Json:
    """The event, with each long value cut to its start."""
    shown = {key: value for key, value in entry.event().native().items() if key not in _NOT_SHOWN}
    for key, value in shown.items():
        text = value if isinstance(value, str) else as_text(value)
        if key != "id" and len(text) > _SHOWN_CHARACTERS:
            shown[key] = f"{text[:_SHOWN_CHARACTERS]}... (cut)"
    return shown
