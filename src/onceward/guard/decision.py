"""What the gate rules on a tool call."""

from enum import Enum, auto
from typing import NamedTuple

from onceward.actions import send_rules
from onceward.actions.machine import Phase
from onceward.actions.record import Intent, Record

# The cause of an attempt that the server answered with an error, which is no proof that nothing happened.
TOOL_ERROR = "tool-error"


class Disposition(Enum):
    SEND = auto()  # an attempt has been claimed
    REPEAT = auto()  # it has been done, and the model was given the result
    UNHEARD = auto()  # it has been done, and the model does not know
    RUNNING = auto()  # it is being sent
    SLOW = auto()  # another call has run for so long that the client may have given up on it
    IN_DOUBT = auto()  # it may have been done
    AWAITING = auto()  # it needs approval
    STOPPED = auto()  # a person or a policy has denied it


class GateDecision(NamedTuple):
    """What the gate decided on a call.

    `record` is the operation that the verdict is about. It `is_same` if it has this call's arguments.
    """

    verdict: Disposition
    record: Record
    is_same: bool = True


def verdict_on(record: Record) -> Disposition:
    verdicts = {
        Phase.COMPLETED: Disposition.REPEAT,
        Phase.SENDING: Disposition.RUNNING,
        Phase.IN_DOUBT: Disposition.IN_DOUBT,
        Phase.AWAITING: Disposition.AWAITING,
    }
    return verdicts.get(record.standing.phase, Disposition.STOPPED)


def is_same_call(record: Record, intent: Intent) -> bool:
    return record.identity == intent.identity and send_rules.repeats(record, intent)


def only_failed(record: Record) -> bool:
    """Whether the server answered every attempt that is in doubt, and with an error."""
    answered = {seen.attempt for seen in record.history if seen.cause == TOOL_ERROR}
    return bool(answered) and record.standing.doubtful <= answered
