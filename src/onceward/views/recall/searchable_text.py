"""What recall reads of an event: the passages of its text, and the values of its other keys."""

from collections.abc import Iterator

from onceward.core.conditions import leaves
from onceward.core.documents import is_passage
from onceward.core.events import DEFAULT_KIND, Entry
from onceward.core.values import load_json
from onceward.views.recall.own_tools import data_without_own_calls
from onceward.views.recall.passages import passages_of

_DESCRIPTION_CHARACTERS = 1_000


def labels_of(entry: Entry) -> str:
    """The kind, subject, tags, data values and fact, as one text."""
    return " ".join(value for _, value in _labelled(entry))


def texts_to_embed(entry: Entry) -> list[str]:
    """One text for each passage. An event without text is described by its other keys."""
    if entry.text.strip():
        return passages_of(entry.text)
    described = ", ".join(f"{name} {value}".strip() for name, value in _labelled(entry))
    return [described[:_DESCRIPTION_CHARACTERS] or entry.kind]


def _labelled(entry: Entry) -> Iterator[tuple[str, str]]:
    if entry.kind != DEFAULT_KIND:
        yield "", entry.kind
    if entry.subject:
        yield "", entry.subject
    if entry.tags:
        yield from (("", tag) for tag in load_json(entry.tags))
    if entry.fact:
        fact = load_json(entry.fact)
        yield "", f"{fact.get('field', '')} {fact.get('value', '')}"
    if entry.data:
        data = data_without_own_calls(entry)
        if is_passage(entry.kind, data):  # a page's number and the folders above a file say nothing of it
            data = {key: value for key, value in data.items() if key not in ("page", "last_page", "path")}
        for path, value in leaves("", data):
            # An inline image is megabytes of letters that are no words.
            if not (text := str(value)).startswith("data:"):
                yield path[1:], text
