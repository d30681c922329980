"""Which events are turns of a conversation, what comes before and after each, and who speaks."""

import re
from collections import defaultdict
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from onceward.core.events import DEFAULT_KIND, FACT_KIND
from onceward.core.messages import ROLES
from onceward.ledger.arrays import Growing, Mask, Positions
from onceward.ledger.snapshot import Snapshot
from onceward.views.recall.terms import folded
from onceward.views.recall.text_index import TextIndex

NOBODY = -1
NAME_PART = re.compile(r"\w+")
_BYTES_A_NAME = 300
_BYTES_A_THREAD = 100


class Turns:
    """The order of the turns in each conversation.

    A turn is an event with a role, or a message with a thread. Turns follow in order of arrival.

    A use of the memory's own tools is no turn, so a reply comes right after the question that it answers.
    """

    def __init__(self) -> None:
        # For each name, and for the first word of a longer one: the codes of the actors that go by it.
        self.actors_named: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self.speakers: set[int] = set()  # the codes of the actors that have a turn
        self.first_words: set[str] = set()
        self._actors_known = 0
        self._threads = Growing(np.int32)
        self._around = Growing(np.int32, 4)
        self._latest: dict[int, int] = {}

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Turns":
        turns = snapshot.index("recall turns", cls)
        if (start := len(turns._threads)) < snapshot.seq:
            searchable = TextIndex.of(snapshot).searchable[start:]
            with snapshot.updating():
                turns._link(np.where(searchable, _threads_from(snapshot, start), NOBODY))
                turns._learn_names(snapshot, start)
        return turns

    @property
    def nbytes(self) -> int:
        return (
            5 * self._threads.nbytes
            + _BYTES_A_NAME * len(self.actors_named)
            + _BYTES_A_THREAD * len(self._latest)
        )

    @property
    def threads(self) -> NDArray[np.int32]:
        """A code for each turn's thread, and NOBODY for an event that is no turn."""
        return self._threads.array

    def around(self, positions: Positions) -> Positions:
        """Four rows: the turn two before each event, one before, one after and two after; or NOBODY."""
        return self._around.array.take(positions, axis=0).T.astype(np.intp, order="C")

    def _link(self, threads: NDArray[np.int32]) -> None:
        start = len(self._threads)
        self._threads.extend(threads)
        self._around.extend(np.broadcast_to(np.int32(NOBODY), (len(threads), 4)))
        turns = np.flatnonzero(threads != NOBODY)
        if not len(turns):
            return
        turns = turns[threads[turns].argsort(kind="stable")]
        codes, turns = threads[turns], turns + start
        earlier = np.roll(turns, 1)
        edges = [0, *(np.flatnonzero(codes[1:] != codes[:-1]) + 1).tolist(), len(turns)]
        for first, end in pairwise(edges):
            thread = int(codes[first])
            earlier[first] = self._latest.get(thread, NOBODY)
            self._latest[thread] = int(turns[end - 1])
        two_before, before, after, two_after = self._around.array.T
        turns, earlier = turns[earlier != NOBODY], earlier[earlier != NOBODY]
        before[turns], after[earlier] = earlier, turns
        earlier = before[earlier]
        turns, earlier = turns[earlier != NOBODY], earlier[earlier != NOBODY]
        two_before[turns], two_after[earlier] = earlier, turns

    def _learn_names(self, snapshot: Snapshot, start: int) -> None:
        column = snapshot.column("actor")
        self.speakers.update(column.dense(snapshot.seq)[start:][self.threads[start:] != NOBODY].tolist())
        actors = column.values
        for code in range(self._actors_known, len(actors)):
            actor = str(actors[code])
            if actor.casefold() in ROLES:
                continue  # "user" in a question is seldom the speaker
            name = tuple(NAME_PART.findall(folded(actor)))
            self.first_words.update(name[:1])
            self.actors_named[name].append(code)
            if len(name) > 1 and actor.istitle() and " " in actor:
                self.actors_named[name[:1]].append(code)
        self._actors_known = len(actors)


def _threads_from(snapshot: Snapshot, start: int) -> NDArray[np.int32]:
    thread, role, kind = (
        snapshot.column(name).dense(snapshot.seq)[start:] for name in ("thread", "role", "kind")
    )

    def of_kind(name: str) -> Mask:
        code = snapshot.column("kind").code(name)
        return np.zeros(len(kind), bool) if code is None else kind == code

    is_turn = ((role >= 0) & ~of_kind(FACT_KIND)) | ((thread >= 0) & of_kind(DEFAULT_KIND))
    # Chat messages without a thread are one conversation, with the code 0.
    return np.where(is_turn, thread + 1, NOBODY).astype(np.int32)
