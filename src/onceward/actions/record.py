"""An operation as the engine holds it, and the intent from which one is opened."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import orjson

from onceward.actions.declaration import Declaration, Terms
from onceward.actions.machine import (
    CLOCK_AHEAD,
    CONFIRMATIONS,
    DECISIONS,
    Kind,
    Observation,
    Standing,
    fold,
    step,
)

# The facts that an operation rests on: subject, field and version.
Basis = tuple[tuple[str, str, int], ...]

# These can repeat without end and change no phase, so the first and the newest of each kind are kept.
_REPEATABLE = frozenset({Kind.ABSENT, Kind.LOOKUP_FAILED, Kind.ATTACHED, Kind.HELD, Kind.RECEIPT_REJECTED})
_REPEATS_KEPT = 25
# A send can give any text as the cause of these. Only the library's own causes outlive forgetting.
_WITH_A_SENDS_CAUSE = frozenset(
    {Kind.REFUSED, Kind.KEY_REFUSED, Kind.NO_EFFECT, Kind.NO_ANSWER, Kind.STOPPED}
)
_OWN_CAUSES = frozenset(
    {"refused", "revision-conflict", "not-sent", "undecided", "key-mismatch", "tool-error"}
    | {"timeout", "connection", "error", "interrupted", "cancelled"}
    | {"stale", "denied", "abstained", "observation-failed", "attempts-exhausted", "key-expired"}
    | {"already-done", "superseded", "replaced", "forgotten", CLOCK_AHEAD}
)
OTHER_CAUSE = "other"
_KINDS = {kind.value: kind for kind in Kind}


class Decision(NamedTuple):
    """What was made of an observation of the outside state."""

    arguments: Mapping[str, Any]
    if_match: str | None = None
    declined: str | None = None  # the cause, if nothing is to be sent
    detail: str | None = None


NO_DECISION = Decision({})


class Intent(NamedTuple):
    """One call of an action under a request, checked and not yet recorded."""

    request: str
    declaration: Declaration
    arguments: Mapping[str, Any]
    identity: str
    basis: Basis
    by: str
    sources: tuple[str, ...]
    compensates: str | None


class Record(NamedTuple):
    number: int
    key: str
    action: str
    identity: str
    opened_at: int
    request: str | None
    by: str | None
    arguments: Mapping[str, Any]
    decided: Mapping[str, Any]
    if_match: str | None
    needs_approval: bool
    compensates: str | None
    predecessor: str | None
    successor: str | None
    forgotten: bool
    revision: int
    basis: Basis
    terms: Terms
    history: tuple[Observation, ...] = ()
    standing: Standing = Standing()
    memory: str = ""
    not_before: int = 0  # once it is saved, no worker takes it up until then

    @property
    def payload(self) -> dict[str, Any]:
        """A copy each time, so that nothing a send does to it changes what is frozen."""
        payload: dict[str, Any] = orjson.loads(orjson.dumps({**self.arguments, **self.decided}))
        return payload

    @property
    def confirmation(self) -> Observation | None:
        """The first evidence that it completed."""
        for seen in self.history:
            if seen.kind in CONFIRMATIONS:
                return seen
        return None

    def has(self, kind: Kind) -> bool:
        return any(seen.kind is kind for seen in self.history)

    def observing(self, seen: Observation) -> "Record":
        history = self.history
        if seen.kind in _REPEATABLE:
            alike = [at for at, old in enumerate(history) if old.kind is seen.kind and old.attempt is None]
            if len(alike) >= _REPEATS_KEPT:
                history = history[: alike[1]] + history[alike[1] + 1 :]
        kept = _wordless(seen) if self.forgotten else seen
        return self._replace(
            history=(*history, kept), standing=step(self.standing, kept), revision=self.revision + 1
        )

    def leased_until(self, until: int) -> "Record":
        """Moves the end of the newest claim. The revision stays, since a renewal is no news."""
        newest = (Kind.CLAIMED, self.standing.attempts)
        history = tuple(
            seen._replace(until=until) if (seen.kind, seen.attempt) == newest else seen
            for seen in self.history
        )
        return self._replace(history=history, standing=fold(history))

    def without_text(self) -> "Record":
        history = tuple(map(_wordless, self.history))
        return self._replace(
            request=None,
            by=None,
            arguments={},
            decided={},
            if_match=None,
            basis=(),
            forgotten=True,
            revision=self.revision + 1,
            history=history,
            standing=fold(history),
        )

    def dump(self) -> str:
        """JSON arrays in the order of the fields, which is therefore part of the stored format.

        The fields after the history are left out. The standing is always worked out again from it.
        """
        return orjson.dumps(self[:-3], default=tuple).decode()

    @classmethod
    def load(cls, text: str, memory: str) -> "Record":
        *plain, basis, terms, observations = orjson.loads(text)
        history = tuple([Observation(_KINDS[kind], *rest) for kind, *rest in observations])
        return cls._make([*plain, tuple(map(tuple, basis)), Terms(*terms), history, fold(history), memory, 0])


def _wordless(seen: Observation) -> Observation:
    """Strips an observation of all that may quote a user. Who decided stays, and their reason goes."""
    is_foreign = seen.kind in _WITH_A_SENDS_CAUSE and seen.cause and seen.cause not in _OWN_CAUSES
    cause, by = OTHER_CAUSE if is_foreign else seen.cause, seen.by if seen.kind in DECISIONS else None
    return seen._replace(cause=cause, by=by, detail=None, receipt=None)
