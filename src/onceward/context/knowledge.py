"""The facts in force about a memory's owner and about others, and which of them bear on a question."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from onceward.core.filters import Filter
from onceward.core.times import to_micros
from onceward.core.values import dump_json
from onceward.ledger.snapshot import Snapshot
from onceward.models.embedding import Embedder, Vectors, unit_vectors
from onceward.query.roles import words_in_name
from onceward.views.keywords import Keywords, keywords
from onceward.views.state import Fact
from onceward.views.state.fact_reader import FactReader
from onceward.views.state.owner import Owner, owner_of
from onceward.views.state.rows import AFTER_ALL_TIME, HEADS, FactHead

# Each is embedded once in a process, which takes about a millisecond.
MOST_FACTS = 1_000
_PHRASE_CHARACTERS = 300
_LEAST_COSINE = 0.3
# What a word in common counts for, beside a cosine.
_SHARED_WORD = 0.5
_MOST_SEEDS = 12


class Known(NamedTuple):
    """A fact, with the words by which it is found."""

    fact: Fact
    phrase: str
    words: Keywords


class Knowledge(NamedTuple):
    """The newest facts come first. `own_total` counts the owner's; `others` is None if they are too many.

    `changed` are the facts, in force or not, that have had another value.
    """

    owner: Owner
    own: Sequence[Known]
    own_total: int
    others: Sequence[Known] | None
    changed: Sequence[FactHead]
    vectors: dict[str, Vectors]

    @property
    def may_have_changed(self) -> bool:
        return bool(self.changed) or self.others is None

    def within(self, where: Filter) -> "Knowledge":
        """Keeps the facts that the filter's conditions on the subject let through."""
        if not where:
            return self

        def admitted(facts: Sequence[Known]) -> list[Known]:
            return [known for known in facts if where.admits_subject(known.fact.subject)]

        own = admitted(self.own)
        total = self.own_total if len(own) == len(self.own) else len(own)
        return self._replace(own=own, own_total=total, others=self.others and admitted(self.others))


class _Index:
    """Holds until a fact changes or expires. Only the facts that have changed are then read again."""

    def __init__(self) -> None:
        self.knowledge: Knowledge | None = None
        self._seq = -1
        self._stamp: object = None
        self._expiry = AFTER_ALL_TIME
        self._known: dict[tuple[str, int], Known] = {}

    @property
    def nbytes(self) -> int:
        return 3_000 * len(self._known)

    def current(self, snapshot: Snapshot) -> Knowledge:
        now = to_micros(snapshot.now)
        if self.knowledge and self._seq == snapshot.seq and now < self._expiry:
            return self.knowledge
        owner = owner_of(snapshot)
        last = snapshot.value("SELECT max(seq) FROM ow_fact_versions WHERE memory = ?", snapshot.memory)
        # A correction voids a version without making one.
        corrections = (
            "SELECT 1 FROM ow_events WHERE memory = ? AND seq > ? AND replaces_seq IS NOT NULL LIMIT 1"
        )
        is_current = self._stamp == (owner, last) and now < self._expiry
        if not (self.knowledge and is_current) or (
            last and snapshot.row(corrections, snapshot.memory, self._seq)
        ):
            self.knowledge = self._read(snapshot, owner, now)
        self._seq, self._stamp = snapshot.seq, (owner, last)
        return self.knowledge

    def _read(self, snapshot: Snapshot, owner: Owner, now: int) -> Knowledge:
        own = [head for name in owner.subjects for head in HEADS.where(snapshot, "subject = ?", name)]
        some = HEADS.where(snapshot, "subject IS NOT NULL LIMIT ?", len(own) + MOST_FACTS + 1)
        others = [head for head in some if head.subject not in owner.subjects]
        are_too_many = len(others) > MOST_FACTS
        heads = sorted(own if are_too_many else some, key=lambda head: (-head.valid_from, -head.seq))
        held = [head for head in heads if head.in_force(now)]
        own_held = [head for head in held if head.subject in owner.subjects]
        kept = own_held[:MOST_FACTS] + [head for head in held if head.subject not in owner.subjects]
        reader, old = FactReader(snapshot), self._known
        unread = [head for head in kept if (head.key, head.version) not in old]
        for head, fact in zip(unread, reader.in_force(unread), strict=True):
            old[head.key, head.version] = _known(fact)
        self._known = {(head.key, head.version): old[head.key, head.version] for head in kept}
        self._expiry = min((head.valid_until for head in held if head.valid_until), default=AFTER_ALL_TIME)
        found = [known._replace(fact=reader.judged(known.fact)) for known in self._known.values()]
        vectors = (
            self.knowledge.vectors if self.knowledge and len(self.knowledge.vectors) < 4 * len(kept) else {}
        )
        count = min(len(own_held), MOST_FACTS)
        changed = [head for head in heads if head.versions > 1 or head.valid_until]
        return Knowledge(
            owner, found[:count], len(own_held), None if are_too_many else found[count:], changed, vectors
        )


def knowledge_of(snapshot: Snapshot) -> Knowledge:
    with snapshot.updating():
        return snapshot.index("knowledge", _Index).current(snapshot)


def _known(fact: Fact) -> Known:
    values = ", ".join(
        value if isinstance(value, str) else dump_json(value, "value") for value in members(fact)
    )
    said = f"{' '.join(words_in_name(fact.field))}: {values}"
    return Known(fact, f"{fact.subject}'s {said}"[:_PHRASE_CHARACTERS], keywords(said))


def members(fact: Fact) -> list[Any]:
    return fact.value if isinstance(fact.value, list) else [fact.value]


class Relevance:
    """How much each fact bears on a question: by the words that they share, and then by meaning."""

    def __init__(self, question: str) -> None:
        self._question = question
        self._words = keywords(question)
        self._cosines: dict[str, float] = {}
        self._least = _LEAST_COSINE

    def compare_meanings(self, knowledge: Knowledge, facts: Sequence[Known], embedder: Embedder) -> None:
        """Runs the embedder, so it is called outside a snapshot. Raises `ModelUnavailable` if that fails."""
        phrases, vectors = list(dict.fromkeys(known.phrase for known in facts)), knowledge.vectors
        if lacking := [phrase for phrase in phrases if phrase not in vectors]:
            vectors.update(zip(lacking, unit_vectors(embedder, lacking, "document"), strict=True))
        question = unit_vectors(embedder, [self._question], "query")[0]
        cosines = np.stack([vectors[phrase] for phrase in phrases]) @ question
        self._cosines = dict(zip(phrases, cosines.tolist(), strict=True))
        self._least = getattr(embedder, "related_above", None) or _LEAST_COSINE

    def shared_words(self, text: str) -> int:
        return len(keywords(text) & self._words) if self._words else 0

    def of(self, known: Known) -> float:
        return _SHARED_WORD * min(len(known.words & self._words), 2) + self._cosines.get(known.phrase, 0.0)

    def ranked(self, facts: Iterable[Known]) -> list[Known]:
        return sorted(facts, key=self.of, reverse=True)

    def of_others(self, knowledge: Knowledge) -> list[Known]:
        """The facts about others that bear on the question, and all of those whom such a fact names.

        So "my sister's city" leads from the owner's `sister` to the person whose name is its value.
        """
        others = knowledge.others or ()
        ranked = self.ranked((*knowledge.own, *others))
        seeds = [known for known in ranked[:_MOST_SEEDS] if self.of(known) >= min(self._least, _SHARED_WORD)]
        named = {str(value).casefold() for known in seeds for value in members(known.fact)}
        named |= {known.fact.subject.casefold() for known in seeds}
        return self.ranked(known for known in others if known.fact.subject.casefold() in named)

    def of_the_owners_circle(self, knowledge: Knowledge) -> list[Known]:
        """A few facts about those whom the owner's facts name, for whom a question may have any word."""
        named = {str(value).casefold() for known in knowledge.own for value in members(known.fact)}
        theirs = (known for known in knowledge.others or () if known.fact.subject.casefold() in named)
        return self.ranked(theirs)[:_MOST_SEEDS]
