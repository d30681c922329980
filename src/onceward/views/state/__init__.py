"""State: what is true now, and what was true when.

Every change of a fact is an event in the ledger, and the tables (`rows`) are only a projection of those
events. `state` builds the event, `checks` may refuse it as it is appended, and the `reducer` turns it into
rows. `replay` runs the same reducer over the whole ledger, to verify or repair them.

A version has two times: when it took effect, and when it was stored. `fact_reader` answers for any pair of
them, in two index look-ups. Nothing is overwritten, and no earlier version ever comes back. A version of a
set holds only its own member (`sets`), so forgetting one message rewrites no other event.
"""

from onceward.core.facts import Basis
from onceward.views.state.projection import StateProjection
from onceward.views.state.results import Fact, Listing, Member, Moved, Proposal, Standing
from onceward.views.state.state import State

__all__ = ["Basis", "Fact", "Listing", "Member", "Moved", "Proposal", "Standing", "State", "StateProjection"]
