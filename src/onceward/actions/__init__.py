"""Actions that are not done twice, and that say "unknown" when that is the truth.

An operation is recorded, with a random key, before it is sent. Its status is never set: it follows from a
list of observations, and only evidence ends a doubt. Start with `machine`, which is that rule as a table.

One `act` goes down through four layers, of which only the last two do I/O:

- `operations` is the public interface. It has `intents` check and freeze the call.
- `driver` is a generator that decides when to send, look up and pause, by the `send_rules`.
- `executor` carries out what the driver yields. The simulator steps the same driver under faults.
- `engine` makes each step one short transaction, so none is open during a send. It loads an operation as an
  `update`, applies `repeat_checks` and the `policy` in force (`authorization`), and saves to the `table`.

A worker finds operations through two indexed times, which each save sets (`attention`, `schedule`): when a
clock or a fact may change one without a write, and when one is next due.
"""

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
