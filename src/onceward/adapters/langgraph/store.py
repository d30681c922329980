"""LangGraph's long-term store in a memory: each item is an event, and search is recall."""

import asyncio
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, takewhile
from typing import Any, NamedTuple

from langgraph.store.base import (
    BaseStore,
    GetOp,
    InvalidNamespaceError,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    get_text_at_path,
)

from onceward.adapters.tool_service import chooser
from onceward.core.conditions import leaves
from onceward.core.errors import InvalidInput
from onceward.core.events import Entry, Event
from onceward.core.times import from_micros
from onceward.internal import ledger_of
from onceward.ledger.blobs import ITEMS
from onceward.ledger.records import Records
from onceward.ledger.transaction import Transaction
from onceward.memory import Memory
from onceward.models.caller import storable

_KIND, _UNINDEXED_KIND = "item", "unindexed-item"
_ITEMS_A_READ = 200
_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = {"$eq": operator.eq, "$ne": operator.ne, **_ORDERS}
_JOINS = {"$and": all, "$or": any}


class _Slot(NamedTuple):
    """Where an item's newest event is. `first_seq` orders items, and an update leaves it as it was."""

    first_seq: int
    created: int
    event: str
    namespace: tuple[str, ...]
    key: str

    def fields(self, event: Event) -> dict[str, Any]:
        times = {"created_at": from_micros(self.created), "updated_at": event.at}
        return {"namespace": self.namespace, "key": self.key, "value": dict(event.data), **times}


class MemoryStore(BaseStore):
    """LangGraph's long-term store in a memory. The methods are those of its `BaseStore`.

    An item is an event of kind "item": its namespace, joined by full stops, is the `thread`, its key the
    `subject`, and its value, which must be JSON, the `data`. It differs from `InMemoryStore` in these ways:

    - `search(query=...)` is recall, and needs no `index` configuration. Items that are irrelevant, or were
      put with `index=False`, come last with no score. Without a query they come in order of creation.
    - `index=[paths]` chooses the text that is embedded. Words of the other fields still match.
    - A filter also takes `$and`, `$or` and dotted paths. An unknown operator is an error. A range passes over
      a missing value, and compares texts as text.
    - There is no `ttl`: set retention on the kind. `list_namespaces` leaves out empty ones.
    - An update keeps `created_at`. A delete forgets every version, and `store.scrub()` then wipes the files.

    Args:
        memory: A memory, or a function from a namespace, or the prefix that is searched, to its memory.

    Examples:
        >>> items = MemoryStore(memory)
        >>> items.put(("users", "7"), "likes", {"tea": True})
        >>> items.get(("users", "7"), "likes").value
        {'tea': True}
    """

    def __init__(self, memory: Memory | Callable[[tuple[str, ...]], Memory]) -> None:
        self._memory_for = chooser(memory, Memory)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, reads come before writes, and an item's last write wins."""
        ops = list(ops)
        for op in ops:
            _check_labels(op)
        placed = [(self._memory_of(op), op) for op in ops]
        results = [_Items(memory).read(op) for memory, op in placed]
        for name, memory in {memory.name: memory for memory, _ in placed}.items():
            puts = (op for own, op in placed if own.name == name and isinstance(op, PutOp))
            _Items(memory).write({(op.namespace, op.key): op for op in puts}.values())
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _memory_of(self, op: Op) -> Memory:
        if isinstance(op, ListNamespacesOp):
            paths = (each.path for each in op.match_conditions or () if each.match_type == "prefix")
            namespace = tuple(takewhile(lambda label: label != "*", next(paths, ())))
        elif isinstance(op, GetOp | PutOp | SearchOp):
            namespace = op.namespace_prefix if isinstance(op, SearchOp) else op.namespace
        else:
            raise InvalidInput(f"a store has no operation {type(op).__name__}")
        try:
            return self._memory_for(namespace)
        except IndexError:
            raise InvalidInput(f"the namespace {namespace!r} is too short to say which memory") from None


class _Items:
    """The items of one memory."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._ledger = ledger_of(memory)

    def write(self, puts: Collection[PutOp]) -> None:
        if puts:
            with self._ledger.write() as tx:
                doomed = [event for op in puts for event in self._put(tx, op)]
            if doomed:
                self._memory.forget(ids=doomed, scrub=False)

    def _put(self, tx: Transaction, op: PutOp) -> list[str]:
        """Returns the ids to forget, if this is a delete."""
        records, name = Records(tx, ITEMS), _name(op.namespace, op.key)
        slot = _slot(records, op.namespace, op.key)
        old = _newest(tx, slot.event) if slot else None
        if op.value is None:
            return [old.id] if old else []
        event = self._ledger.append(
            {
                "kind": _UNINDEXED_KIND if op.index is False else _KIND,
                "thread": ".".join(op.namespace) or None,
                "subject": op.key or None,
                "text": _text(op.value, op.index),
                "data": op.value,
                "replaces": old and old.id,
            }
        )
        first = slot[:2] if slot and old else (event.seq, tx.entries_at([event.seq])[0].at)
        records.delete([name])
        records.put(name, [*first, event.id], [event.id])
        return []

    def read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            with self._ledger.read() as tx:
                slot = _slot(Records(tx, ITEMS), op.namespace, op.key)
                found = (Item(**slot.fields(event)) for slot, event in self._live([slot] if slot else []))
                return next(found, None)
        if isinstance(op, SearchOp):
            return self._search(op)
        if isinstance(op, ListNamespacesOp):
            names = {slot.namespace for slot in self._slots(())}
            fitting = (name for name in names if all(_fits(name, each) for each in op.match_conditions or ()))
            return sorted({name[: op.max_depth] for name in fitting})[op.offset : op.offset + op.limit]
        return None

    def _slots(self, prefix: tuple[str, ...]) -> list[_Slot]:
        with self._ledger.read() as tx:
            page = Records(tx, ITEMS).page("".join(f"{label}." for label in prefix))
        named = ((name.partition(".."), body) for name, body in page)
        return sorted(_Slot._make((*body, tuple(path.split(".")), key)) for (path, _, key), body in named)

    def _live(self, slots: Sequence[_Slot]) -> Iterator[tuple[_Slot, Event]]:
        for start in range(0, len(slots), _ITEMS_A_READ):
            some = slots[start : start + _ITEMS_A_READ]
            with self._ledger.read() as tx:
                found = tx.entries_by_id(slot.event for slot in some)
                live = {
                    id: entry if entry.replaced_by is None else _newest(tx, id) for id, entry in found.items()
                }
            yield from ((slot, entry.event()) for slot in some if (entry := live.get(slot.event)))

    def _search(self, op: SearchOp) -> list[SearchItem]:
        slots, end = self._slots(op.namespace_prefix), op.offset + op.limit
        if op.filter:
            if comparing := [key for key in op.filter if key in _OPERATORS]:
                raise InvalidInput(
                    f"{comparing[0]} needs a field, as in {{'price': {{'{comparing[0]}': ...}}}}"
                )
            passes = _test_of(op.filter)
            slots = [slot for slot, event in self._live(slots) if passes(event.data)]
        scores = self._scores(op, slots, end) if op.query and op.query.strip() and slots and end > 0 else {}
        # What recall finds irrelevant comes last and has no score, as unindexed items do in other stores.
        ranked = chain(scores, (slot for slot in slots if slot not in scores))
        page = self._live(list(islice(ranked, max(op.offset, 0), max(end, 0))))
        return [SearchItem(**slot.fields(event), score=scores.get(slot)) for slot, event in page]

    def _scores(self, op: SearchOp, slots: list[_Slot], end: int) -> dict[_Slot, float]:
        where: dict[str, Any] = {"thread": {"in": sorted({".".join(slot.namespace) for slot in slots})}}
        if op.filter and all(slot.key for slot in slots):
            where["subject"] = {"in": sorted({slot.key for slot in slots})}
        # A filter may pass a key in one namespace and not in another. Such hits take no place on the page.
        others = len(self._slots(op.namespace_prefix)) - len(slots) if op.filter else 0
        several = len(where["thread"]["in"]) > 1 or "subject" not in where
        hits = self._memory.recall(op.query or "", k=end + others * several, kind=_KIND, **where).hits
        by_event = {slot.event: slot for slot in slots}
        return {by_event[hit.event.id]: hit.score for hit in hits if hit.event.id in by_event}


def _check_labels(op: Op) -> None:
    """Refuses a label with a full stop, since ("a.b",) would be stored as ("a", "b") is."""
    if isinstance(op, ListNamespacesOp):
        labels = [label for condition in op.match_conditions or () for label in condition.path]
    else:
        labels = list(op.namespace_prefix if isinstance(op, SearchOp) else op.namespace)
    for label in labels:
        if not isinstance(label, str) or not label or "." in label or "\0" in label:
            raise InvalidNamespaceError(
                f"a namespace's label must be text with no full stop or NUL, not {label!r}"
            )


def _name(namespace: tuple[str, ...], key: str) -> str:
    """Returns an item's unique name.

    No label is empty or has a full stop, so two of those end the namespace.
    """
    return f"{'.'.join(namespace)}..{key}"


def _slot(records: Records, namespace: tuple[str, ...], key: str) -> _Slot | None:
    body = records.get(_name(namespace, key))
    return _Slot._make((*body, namespace, key)) if body else None


def _newest(tx: Transaction, id: str) -> Entry | None:
    """The event, or the correction that something other than the store has made of it."""
    found = list(tx.entries_by_id([id]).values())
    while found and found[0].replaced_by:
        found = tx.entries_at([found[0].replaced_by])
    return found[0] if found else None


def _text(value: Mapping[str, Any], index: Sequence[str] | bool | None) -> str:
    if isinstance(index, Sequence):
        texts = [text for path in index for text in get_text_at_path(value, path)]
    else:
        texts = [leaf for _, leaf in leaves("", dict(value)) if isinstance(leaf, str) and index is not False]
    return storable("\n".join(texts))


def _fits(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    size = len(condition.path)
    part = (
        namespace[:size] if condition.match_type == "prefix" else namespace[max(len(namespace) - size, 0) :]
    )
    return len(part) == size and all(
        want in ("*", label) for want, label in zip(condition.path, part, strict=True)
    )


def _test_of(wanted: Any) -> Callable[[Any], bool]:
    """A filter as a function. All of it is checked now, so a mistake never passes for an empty result."""
    if isinstance(wanted, list | tuple):
        each = list(map(_test_of, wanted))
        return lambda value: (
            isinstance(value, list) and len(value) == len(each) and all(map(operator.call, each, value))
        )
    if not isinstance(wanted, dict):
        return lambda value: bool(value == wanted)
    tests = [_test_of_key(str(key), operand) for key, operand in wanted.items()]
    return lambda value: all(test(value) for test in tests) if tests else isinstance(value, dict)


def _test_of_key(key: str, operand: Any) -> Callable[[Any], bool]:
    if not key.startswith("$"):
        test = _test_of(operand)
        return lambda value: isinstance(value, dict) and test(_field(value, key))
    if key not in _OPERATORS and key not in _JOINS:
        raise InvalidInput(
            f"a store's filter has no operator {key!r}; there are {', '.join([*_OPERATORS, *_JOINS])}"
        )
    if key in _JOINS and not isinstance(operand, list | tuple):
        raise InvalidInput(f"{key} takes a list, not {type(operand).__name__}")
    if key in _JOINS:
        tests = list(map(_test_of, operand))
        return lambda value: _JOINS[key](test(value) for test in tests)
    return lambda value: _compares(value, key, operand)


def _field(value: dict[str, Any], path: str) -> Any:
    """The key of that name, or else the one that its full stops lead to."""
    first, _, rest = path.partition(".")
    return (
        value.get(path)
        if path in value or not isinstance(value.get(first), dict)
        else _field(value[first], rest)
    )


def _compares(value: Any, name: str, operand: Any) -> bool:
    if name not in _ORDERS:
        return bool(_OPERATORS[name](value, operand))
    try:
        return bool(_ORDERS[name](float(value), float(operand)))
    except (TypeError, ValueError):
        # Two texts, such as ISO dates, compare as text. A value that is missing is in no range.
        return isinstance(value, str) and isinstance(operand, str) and bool(_ORDERS[name](value, operand))
