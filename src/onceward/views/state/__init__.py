"""State: what is true now, and what was true when."""

from onceward.core.facts import Basis
from onceward.views.state.projection import StateProjection
from onceward.views.state.results import Fact, Listing, Member, Moved, Proposal, Standing
from onceward.views.state.state import State

__all__ = ["Basis", "Fact", "Listing", "Member", "Moved", "Proposal", "Standing", "State", "StateProjection"]
