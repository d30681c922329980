"""Actions that are not done twice, and say "unknown" when that is the truth."""

from onceward.actions.declaration import Idempotent, Keyed
from onceward.actions.definition import Action, Observe, action
from onceward.actions.errors import KeyMismatch, NotSent, Refused, RevisionConflict, Undecided
from onceward.actions.operations import Actions, Request
from onceward.actions.results import Claim, Operation, Operations, Outcome

__all__ = [
    "Action",
    "Actions",
    "Claim",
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
]
