"""The memory's owner: their profile, and the extraction that keeps it up to date."""

from dataclasses import dataclass
from typing import Annotated

from onceward.context.profile import Profile
from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.internal import extractor_of
from onceward.server.endpoint import Call, Effect, Endpoints
from onceward.server.endpoints.arguments import Budget, says

endpoint = Endpoints("person")


@dataclass(frozen=True, slots=True)
class Extracted:
    """What one request did, in numbers. `failure` is the cause for which it stopped short."""

    read: int
    remaining: int
    committed: int
    proposed: int
    occurrences: int
    discarded: int
    failure: str | None
    notes: tuple[Note, ...]


@endpoint("GET /profile", "read")
def get_profile(call: Call, tokens: Budget = 400) -> Profile:
    """Read what is known of the memory's owner, for a prompt."""
    return call.memory.profile(tokens=tokens)


@endpoint("PUT /owner", "admin", Effect.WRITE)
def set_owner(
    call: Call,
    owner: Annotated[str, says('the subject that "I" means')] | None = None,
    pinned: Annotated[list[str], says("the fields that come first in the profile")] | None = None,
) -> None:
    """Say whose memory it is, or which of their fields matter most."""
    call.store.memory(call.memory.name, owner=owner, pinned=pinned)


@endpoint("POST /extract", "append", Effect.MODEL)
def extract(call: Call, retry: Annotated[bool, says("also read what was set aside")] = False) -> Extracted:
    """Return when every message has been read for facts and occurrences. The server does that unasked too."""
    if extractor_of(call.store).model is None:
        raise InvalidInput("this server has no model to extract with; start it with --model")
    done = call.memory.extract(retry=retry)
    found = (len(done.committed), len(done.proposals), done.occurrences, len(done.discarded))
    # These may quote a fact or the model's server, and the caller need not have the right to read.
    notes = tuple(note for note in done.notes if note != done.failure and note.cause != "not-committed")
    return Extracted(done.read, done.remaining, *found, done.failure.cause if done.failure else None, notes)
