"""Observations of the outside state that an action depends on, and the decisions drawn from them."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from onceward.actions.definition import Observe
from onceward.actions.record import Decision
from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.core.times import from_micros, to_micros
from onceward.core.values import dump_json, load_json
from onceward.ledger.appender import refuse_forgotten
from onceward.ledger.ledger import Ledger
from onceward.ledger.records import Records

_FAMILY = "observation"


@dataclass(frozen=True, slots=True)
class Observed:
    """A reading of the outside `state`, with its `revision` and the time `at` which it was taken."""

    state: Any = field(hash=False)
    revision: str | None
    at: datetime
    notes: tuple[Note, ...] = ()


def cached(ledger: Ledger, identity: str) -> Observed | None:
    with ledger.read() as tx:
        body = Records(tx, _FAMILY).get(identity)
    return None if body is None else Observed(body["state"], body["revision"], from_micros(body["at"]))


def keep(ledger: Ledger, observe: Observe, identity: str, reading: Any, sources: Sequence[str]) -> Observed:
    """Checks what `read` returned, and stores it if a later call will use it."""
    if not isinstance(reading, tuple) or len(reading) != 2:
        raise InvalidInput(f"read must return (state, revision), not a {type(reading).__name__}")
    state, revision = reading
    if revision is None and observe.policy == "checked":
        raise InvalidInput("the policy 'checked' needs a revision, and read returned None for it")
    seen = Observed(state, None if revision is None else str(revision), ledger.clock())
    if observe.policy == "cached":
        with ledger.write() as tx:
            refuse_forgotten(tx, sources, "nothing was recorded or sent")
            body = {"state": state, "revision": seen.revision, "at": to_micros(seen.at)}
            Records(tx, _FAMILY).put(identity, body, sources)
    return seen


def decide(observe: Observe, seen: Observed, arguments: Mapping[str, Any]) -> Decision:
    decided = observe.decide(seen.state, deepcopy(arguments))
    if decided is None:
        return Decision({}, declined="abstained")
    if not isinstance(decided, Mapping) or set(decided) != set(observe.fills):
        raise InvalidInput(
            f"decide must return None or a mapping with the keys in fills: {list(observe.fills)}"
        )
    if_match = seen.revision if observe.policy == "checked" else None
    return Decision(load_json(dump_json(decided, "the decision")), if_match)
