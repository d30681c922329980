"""Actions that are not done twice, and say "unknown" when that is the truth."""

from onceward.actions.declaration import Declaration, Idempotent, Keyed
from onceward.actions.defining import Action, Observe, action
from onceward.actions.keeper import ActionsKeeper
from onceward.actions.operations import Actions
from onceward.actions.replies import KeyMismatch, NotSent, Refused, RevisionConflict, Undecided
from onceward.actions.request import Request
from onceward.actions.results import Claim, Happening, Operation, Operations, Outcome
from onceward.actions.running import on_loop

__all__ = [
    "Action",
    "Actions",
    "ActionsKeeper",
    "Claim",
    "Declaration",
    "Happening",
    "Idempotent",
    "KeyMismatch",
    "Keyed",
    "NotSent",
    "Observe",
    "Operation",
    "Operations",
    "Outcome",
    "Refused",
    "Request",
    "RevisionConflict",
    "Undecided",
    "action",
    "on_loop",
]
