"""What the guard tells the model, and what it asks a person."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from onceward.actions.machine import Kind
from onceward.actions.record import Record
from onceward.core.times import from_micros
from onceward.core.values import quoted
from onceward.guard.decision import TOOL_ERROR, Disposition, GateDecision, only_failed
from onceward.guard.gate import Choice

_QUOTED_CHARACTERS = 500
_PREFIX = "[Onceward guard]"
_CHOICES = {
    Disposition.AWAITING: (Choice.DENY, Choice.APPROVE),
    Disposition.REPEAT: (Choice.KEEP, Choice.REPEAT),
    Disposition.IN_DOUBT: (Choice.HAPPENED, Choice.NEVER_HAPPENED, Choice.ANYWAY),
}
_CAUSES = {
    "timeout": "no reply came in time",
    "cancelled": "it was cancelled or timed out before a reply came",
    "lease-expired": "the guard stopped before a reply came",
    "interrupted": "the guard stopped before a reply came",
    TOOL_ERROR: "it ended in an error, which does not prove that nothing happened",
}


def choices(ruling: GateDecision) -> tuple[Choice, ...]:
    """What a person can decide, the safest first. Empty where there is nothing to decide."""
    return _CHOICES.get(ruling.verdict, ())


def question(ruling: GateDecision, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters of an elicitation. What would be sent is shown whole, as JSON."""
    record = ruling.record
    call = f"{quoted(record.action)} with {quoted(record.arguments)}"
    again = "the same call" if ruling.is_same else f"to call it with {quoted(arguments)}"
    if ruling.verdict is Disposition.AWAITING:
        text = f"The assistant wants to call {call}. {_why_approval(record)}"
    elif ruling.verdict is Disposition.REPEAT:
        text = f"{call} was done at {_completed_at(record)}. The assistant now wants {again}."
    else:
        text = (
            f"{call} was sent at {_time(record.standing.first_claimed_at)}, and may have happened: "
            f"{_why_unknown(record)}. The assistant now wants {again}. Check whether the first one happened."
        )
    decision = {"type": "string", "title": "Decision", "enum": [each.value for each in choices(ruling)]}
    schema = {"type": "object", "properties": {"decision": decision}, "required": ["decision"]}
    return {"message": f"{_PREFIX} {text}", "requestedSchema": schema}


@dataclass(frozen=True)
class Notices:
    """The model's side. `store_options` make `onceward actions` open the guard's store and memory."""

    store_options: tuple[str, ...]

    def unknown(self, record: Record, *, may_resend: bool) -> str:
        """The reply to the call that has just been sent."""
        text = (
            f"{_PREFIX} It is UNKNOWN whether this call had its effect: {_why_unknown(record)}. "
            "Do not say that it failed or that it succeeded, and do not reword it or do it by other means. "
        )
        if may_resend:
            return f"{text}It is safe to make exactly the same call again."
        return f"{text}If a late reply comes, exactly the same call returns it. {self._to_settle(record)}"

    def not_sent(self, why: str) -> str:
        return f"{_PREFIX} This call was NOT sent, and had no effect: {why}."

    def not_stored(self, why: str) -> str:
        return f"{_PREFIX} This result could not be recorded ({why}). Do not make the call again."

    def on(self, ruling: GateDecision) -> str:
        """Why a call that has not been done was not sent."""
        record = ruling.record
        if ruling.verdict is Disposition.STOPPED:
            denier = next((seen for seen in record.history if seen.kind is Kind.DENIED), None)
            reason = f", saying {_cut(denier.detail)}" if denier and denier.detail else ""
            why = (
                f"a person denied it{reason}"
                if denier
                else f"the policy does not allow it ({record.standing.cause})"
            )
            return f"{self.not_sent(why)} Do not try to do it by other means."
        if ruling.verdict is Disposition.AWAITING:
            return (
                f"{self.not_sent('it waits for approval')} {_why_approval(record)} "
                f"{self._where(record, f'approve {record.key}')} Then make exactly the same call again."
            )
        running = (
            f"{_PREFIX} This call was NOT sent: {_earlier(ruling)} is STILL RUNNING, and has not failed."
        )
        if ruling.verdict is Disposition.RUNNING:
            return f"{running} To get its result, make exactly that call again later."
        if ruling.verdict is Disposition.SLOW:
            return (
                f"{running} If this call was meant as a retry, make exactly the earlier call again. "
                "If it is a different piece of work, make this call again."
            )
        return (
            f"{_PREFIX} This call was NOT sent. It is UNKNOWN whether {_earlier(ruling)} had its effect: "
            f"{_why_unknown(record)}. Do not reword it or do it by other means. "
            + ("If the arguments were wrong, call it with corrected ones. " if only_failed(record) else "")
            + self._to_settle(record)
        )

    def confirmed(self, record: Record, *, has_result: bool) -> str:
        """The reply to a call that lost its connection, and was then found to have been done."""
        evidence = _evidence(record, has_result)
        return f"{_PREFIX} No reply came at first, but this call SUCCEEDED. {evidence}".strip()

    def done(self, ruling: GateDecision, *, has_result: bool, was_declined: bool) -> str:
        """Tells the model that the call was done before.

        `has_result` is whether the recorded result comes with this text.
        """
        record = ruling.record
        text = (
            f"{_PREFIX} This call was NOT sent, since {_earlier(ruling)} SUCCEEDED "
            f"at {_completed_at(record)}. {_evidence(record, has_result)}"
        )
        if ruling.verdict is Disposition.UNHEARD and not ruling.is_same:
            return f"{text}If this call was meant as a retry, the work is done. Otherwise make it again."
        if was_declined:
            return f"{text}A person was asked, and chose not to have it done again."
        how = self._where(record, f"allow-repeat {record.key}")
        return f"{text}It is done a second time only if a person allows that. {how}"

    def _to_settle(self, record: Record) -> str:
        commands = (f"resolve {record.key} {status}" for status in ("completed", "not-sent"))
        return f"A person must check whether it happened, and record that. {self._where(record, *commands)}"

    def _where(self, record: Record, *commands: str) -> str:
        lines = (f"onceward actions {each} {shlex.join(self.store_options)}".strip() for each in commands)
        return (
            f"Tell the user that they can do so with `{'` or `'.join(lines)}`, "
            "or in the inspector of `onceward serve`, "
            f"under the operations of the memory {quoted(record.memory)}. Never do it for them."
        )


def _evidence(record: Record, has_result: bool) -> str:
    if has_result:
        return "The result above is the one that was recorded then. "
    done = record.confirmation
    return f"What is recorded of it: {_cut(done.receipt)}. " if done and done.receipt is not None else ""


def _earlier(ruling: GateDecision) -> str:
    return "the same call" if ruling.is_same else f"an earlier call with {_cut(ruling.record.arguments)}"


def _why_unknown(record: Record) -> str:
    ends = [seen for seen in record.history if seen.kind in (Kind.NO_ANSWER, Kind.LEASE_EXPIRED)]
    return (ends and (_CAUSES.get(ends[-1].cause or "") or ends[-1].detail)) or "no reply came"


def _why_approval(record: Record) -> str:
    asked = [seen for seen in record.history if seen.kind is Kind.APPROVAL_ASKED][-1]
    return f"A person must approve it, since {asked.detail}." if asked.detail else "A person must approve it."


def _completed_at(record: Record) -> str:
    return _time(record.confirmation.at if record.confirmation else None)


def _time(micros: int | None) -> str:
    return f"{from_micros(micros or 0).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def _cut(value: Any) -> str:
    text = quoted(value)
    return text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}... (cut)"
