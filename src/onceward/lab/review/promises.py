"""The words of a review, the pairs of histories that test each, and what each mechanism cannot keep."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from onceward.lab.mechanisms import Design
from onceward.lab.mechanisms.base import AUTHORITY, DURABLE, EVENT_TIME, IDEMPOTENT
from onceward.lab.tolerance import EXACT, Tolerance

INVARIANTS = {
    IDEMPOTENT: "an event delivered twice is taken twice",
    EVENT_TIME: "a late write passes for the newest",
    DURABLE: "a restart loses what it holds",
    AUTHORITY: "a proposal passes for a decision",
}
# What an object of each kind needs, whether or not it is promised.
KINDS = {
    "conversation": (),
    "evidence": (DURABLE,),
    "statistics": (IDEMPOTENT, DURABLE),
    "state": (AUTHORITY, EVENT_TIME, DURABLE),
    "proposals": (AUTHORITY, DURABLE),
    "permissions": (AUTHORITY, EVENT_TIME, IDEMPOTENT, DURABLE),
    "receipts": (IDEMPOTENT, DURABLE),
}
# The perturbation that tests each update. Every read is tested under `append`.
UPDATES = {
    "append": None,
    "supersede": "supersede",
    "propose": "proposal",
    "redeliver": "duplicate",
    "backdate": "delay",
    "restart": "restart",
    "lose-chunk": "drop",
    "leave-open": "open",
}
# Negative promises, each a family of questions and the perturbations under which it must stay right.
NEVER = {
    "proposal-as-fact": ("state", ("proposal",)),
    "stale-value": ("state", ("supersede", "delay", "duplicate")),
    "double-count": ("count", ("duplicate",)),
    "false-absence": ("absence", ("exception",)),
    "forgotten-operation": ("operation", ("open", "restart")),
}
_APPENDING = {"proposal": ("proposal",), "operation": ("open",)}


@dataclass(frozen=True, slots=True)
class Read:
    """A family of questions that a design promises to answer.

    `horizon` is the longest history, in events, for which it is promised.
    """

    family: str
    tolerance: Tolerance = EXACT
    horizon: int | None = None

    def __str__(self) -> str:
        within = f" within {self.tolerance}" if self.tolerance.amount else ""
        return f"{self.family}{within}" + (f" up to {self.horizon:,} events" if self.horizon else "")


@dataclass(frozen=True, slots=True)
class Promise:
    """One thing that a design promises.

    A read must be answered. A negative promise is kept by abstaining too.
    """

    wording: str
    read: Read
    perturbations: tuple[str, ...]
    update: str | None = None
    negative: bool = False


def promises(reads: Sequence[Read], updates: Sequence[str], never: Sequence[str]) -> Iterator[Promise]:
    for read in reads:
        yield Promise(str(read), read, _APPENDING.get(read.family, ("swap", "exception")))
        for update in updates:
            if perturbation := UPDATES[update]:
                yield Promise(f"{read}, after {update}", read, (perturbation,), update)
    for name in never:
        family, perturbations = NEVER[name]
        read = next((read for read in reads if read.family == family), Read(family))
        yield Promise(f"never {name}", read, perturbations, negative=True)


def limit_of(mechanism: str, design: Design, promise: Promise) -> str | None:
    """Why the mechanism cannot keep it on every history, even where a test's is too short to show that."""
    read = promise.read
    family, horizon = read.family, read.horizon or float("inf")
    match mechanism:
        case "window" if family != "last" and horizon > design.window:
            return f"it keeps only the last {design.window:,} events"
        case "retrieval" if family in ("last", "relation", "proposal"):
            return "it has no key for this question"
        case "retrieval" if family in ("count", "absence", "past") and horizon > design.k:
            return f"it keeps only the last {design.k:,} events of a key, and no totals"
        case "retrieval" if (
            promise.update == "propose" and horizon > design.k and AUTHORITY in design.invariants
        ):
            return f"{design.k:,} later proposals push a subject's commit out"
        case "summary" if family in ("note", "relation", "state") and read.horizon is None:
            return "its slots are fixed, and the history's names are not"
        case "summary" if family not in ("note", "relation", "state", "count"):
            return "it has no slot for this"
        case "state" if family != "state" and not (family == "count" and design.counter):
            return "it keeps only the last committed values" + (" and counts" if design.counter else "")
        case "sketch" if family != "count":
            return "it keeps only counts"
        case "sketch" if not read.tolerance.amount:
            return "tags share its cells, so its counts need a tolerance"
    return None
