"""Finds which of the events that a model was shown its words were drawn from, so that they go with those.

A model seldom says. To take all that it was shown would let one forgotten greeting remove every later fact
and reply. So wording decides, and a word that the person has just used is no sign of an event.
"""

from collections.abc import Iterable, Iterator

from onceward.core.conditions import leaves
from onceward.core.events import Entry
from onceward.core.messages import without_original
from onceward.core.values import load_json
from onceward.ledger.transaction import Transaction
from onceward.views.keywords import Keywords, keywords

_LEAST_WORDS_REPEATED = 2


def behind_write(tx: Transaction, written: str, shown: Iterable[str], request: str | None) -> list[str]:
    """The events that share a word with the proposal or the note that has this id."""
    news = _words_at(tx, written) - _words_at(tx, request)
    return [entry.id for entry in _others(tx, shown, written) if news & _words(entry)]


def behind_reply(tx: Transaction, reply: str, shown: Iterable[str], request: str | None) -> list[str]:
    """The events of which this text repeats at least half, other than replies, which are often alike."""
    said = keywords(reply)
    news = said - _words_at(tx, request)
    sources = (
        (entry.id, _words(entry)) for entry in _others(tx, shown, request) if entry.role != "assistant"
    )
    return [
        event_id
        for event_id, words in sources
        if words & news and len(words & said) >= max(_LEAST_WORDS_REPEATED, len(words) / 2)
    ]


def _others(tx: Transaction, shown: Iterable[str], own: str | None) -> Iterator[Entry]:
    return (entry for entry in tx.entries_by_id(shown).values() if entry.id != own)


def _words_at(tx: Transaction, event_id: str | None) -> Keywords:
    found = tx.entries_by_id([event_id]).get(event_id) if event_id else None
    return _words(found) if found else frozenset()


def _words(entry: Entry) -> Keywords:
    """Returns an event's keywords, less its fact's subject and field, which all versions share."""
    fact = load_json(entry.fact or "{}")
    data = load_json(entry.data or "{}")
    held = [entry.text, without_original(data) if entry.role else data, fact.get("value"), fact.get("reason")]
    return keywords("\n".join(str(value) for _, value in leaves("", held) if type(value) is not bool))
