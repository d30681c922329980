"""The profile: what is known of a memory's owner, as a section of a prompt."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from itertools import accumulate
from typing import Any

from onceward.context.knowledge import Knowledge, Relevance
from onceward.context.lines import brief_fact_line, proposal_line
from onceward.context.packing import Line, Listed, Material, pack
from onceward.core.results import Note
from onceward.core.values import quoted
from onceward.ledger.transaction import Transaction
from onceward.models.tokens import TokenCounter
from onceward.views.state import Fact, Proposal
from onceward.views.state.extracted import is_extracted
from onceward.views.state.owner import Owner
from onceward.views.state.proposals import newest_pending

_MOST_PROPOSALS, _PROPOSALS_A_FIELD = 6, 2
# About a quarter of the budget.
_CHARACTERS_A_TOKEN_OF_BUDGET = 0.5
INCOMPLETE = Note(
    "extracted", "a model extracted some of these facts from messages, and may have missed others"
)


@dataclass(frozen=True, slots=True)
class Profile:
    """What is known of a memory's owner.

    `text` is for a prompt. It shows `facts` of the subject `owner`, and `left_out` more did not fit.
    """

    owner: str
    text: str
    tokens: int
    facts: tuple[Fact, ...]
    left_out: int
    notes: tuple[Note, ...] = ()

    def __str__(self) -> str:
        return self.text


def pending_about(tx: Transaction, subjects: Sequence[str]) -> list[Proposal]:
    """A few of the newest proposals about the owner: what the person has just said may be among them."""
    seen: Counter[str] = Counter()
    proposals = []
    for proposal in newest_pending(tx, subjects, 4 * _MOST_PROPOSALS):
        seen[proposal.field] += 1
        if seen[proposal.field] <= _PROPOSALS_A_FIELD:
            proposals.append(proposal)
    return proposals[:_MOST_PROPOSALS]


def owner_notes(owner: Owner) -> list[Note]:
    message = "several people speak here, so there is no profile; say whose memory it is with owner="
    return [Note("owner-unknown", message)] if owner.is_one_of_several else []


def profile_section(
    knowledge: Knowledge, pending: Sequence[Proposal], relevance: Relevance, zone: tzinfo, tokens: int
) -> Listed:
    """Pinned fields come first, then pending proposals, what bears on the question, and the newest."""
    pins = {field: place for place, field in enumerate(knowledge.owner.pinned)}
    ranked = sorted(relevance.ranked(knowledge.own), key=lambda known: pins.get(known.fact.field, len(pins)))
    lines = [
        Line(brief_fact_line(fact, _shown_members(fact, relevance, tokens), zone), fact=fact)
        for fact, _, _ in ranked
    ]
    pinned = sum(known.fact.field in pins for known in ranked)
    lines[pinned:pinned] = [Line(proposal_line(proposal), drawn_from=(proposal.id,)) for proposal in pending]
    title = 'Profile of the person ("I", "me") now'
    if any(is_extracted(known.fact) for known in ranked):
        title += "; what is extracted is a model's reading, and may be incomplete"
    return Listed(title, lines, knowledge.own_total + len(pending))


def _shown_members(fact: Fact, relevance: Relevance, tokens: int) -> Any:
    """The fact's value. Of a list that is long for the budget: what the question names, and the newest."""
    if not isinstance(fact.value, list):
        return fact.value
    places = sorted(
        range(len(fact.value)), key=lambda at: (-relevance.shared_words(str(fact.value[at])), -at)
    )
    lengths = accumulate(len(quoted(fact.value[at])) + 2 for at in places)
    count = max(1, sum(length <= tokens * _CHARACTERS_A_TOKEN_OF_BUDGET for length in lengths))
    return [fact.value[at] for at in sorted(places[:count])]


def packed_profile(
    section: Listed, owner: str, notes: Sequence[Note], tokens: int, count_tokens: TokenCounter
) -> Profile:
    packed = pack(Material({"profile": section}), tokens, count_tokens)
    facts = tuple(fact for each in packed.sections for fact in each.facts)
    left_out = sum(each.left_out for each in packed.sections)
    label = [INCOMPLETE] if any(map(is_extracted, facts)) else []
    return Profile(owner, packed.text, packed.tokens, facts, left_out, (*label, *notes, *packed.notes))
