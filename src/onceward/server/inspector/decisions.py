"""What a person can decide. A decision carries the version that they saw, and is recorded only once."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import orjson

from onceward.core.errors import Conflict, InvalidInput
from onceward.core.values import digest
from onceward.server.errors import ReplyForgotten
from onceward.server.inspector.endpoints import ENDPOINTS
from onceward.server.inspector.visit import Draft, Visit, whole


class Decision(NamedTuple):
    """One kind of decision.

    `fields` are the form's fields that its endpoint takes. `seen` is its name for the version seen.
    """

    endpoint: str
    topic: str
    seen: str | None = "expect"
    fields: tuple[str, ...] = ("reason",)
    status: str | None = None


DECISIONS = {
    "accept": Decision("accept_proposal", "proposal"),
    "reject": Decision("reject_proposal", "proposal"),
    "approve": Decision("approve_operation", "operation", "revision", ("reason", "valid_for")),
    "deny": Decision("deny_operation", "operation", "revision"),
    "happened": Decision("resolve_operation", "operation", "revision", ("reason", "receipt"), "completed"),
    "refused": Decision("resolve_operation", "operation", "revision", ("reason", "receipt"), "refused"),
    "never-arrived": Decision(
        "resolve_operation", "operation", "revision", ("reason", "receipt"), "not-sent"
    ),
    "supersede": Decision("supersede_operation", "operation", "revision"),
    "repeat": Decision("allow_repeat", "operation", "revision"),
    "adopt": Decision("approve_lesson", "lesson"),
    "drop": Decision("reject_lesson", "lesson"),
    "roll-back": Decision("roll_back_playbook", "version"),
    "correct": Decision("correct_entry", "entry", fields=("reason", "value")),
    "end": Decision("end_entry", "entry"),
    "reword": Decision("reword_message", "entry", None, ("value",)),
    "forget": Decision("forget_entry", "entry", None, ("code",)),
}


def right_for(decision: str) -> str:
    return ENDPOINTS[DECISIONS[decision].endpoint].right


def draft_of(form: Mapping[str, str], memory: str | None) -> Draft:
    """What a form was about. `memory` is that of its page, for a form that names none."""
    if (decision := DECISIONS.get(form.get("decision", ""))) is None:
        raise InvalidInput("the form names no decision")
    return Draft.of(form, decision.topic, memory)


async def decide(visit: Visit, draft: Draft, proof: str) -> tuple[str, str]:
    """Carries out a decision. Returns the topic and the id of the case that shows it."""
    name = draft.fields["decision"]
    decision, arguments = DECISIONS[name], _arguments(DECISIONS[name], draft)
    if draft.topic != "entry":
        case = await visit.case(draft.topic, draft.id, draft.memory)
        choice = case.choices.get(name)
        if choice and choice.obstacle and draft.is_current(case):
            raise Conflict(choice.obstacle)
    # The version is among the arguments, so the same again is a second click and never a new decision.
    key, endpoint = digest([proof, name, arguments]), ENDPOINTS[decision.endpoint]
    try:
        reply = await visit.service.perform_once(endpoint, visit.access, draft.memory, arguments, key)
    except ReplyForgotten:
        return draft.topic, draft.id
    return ("event", orjson.loads(reply.body)["id"]) if draft.topic == "entry" else (draft.topic, draft.id)


def _arguments(decision: Decision, draft: Draft) -> dict[str, Any]:
    typed = {name: draft.fields.get(name, "").replace("\r\n", "\n").strip() for name in decision.fields}
    if typed.get("reason") == "":
        raise InvalidInput("a decision needs a reason")
    arguments: dict[str, Any] = {name: text for name, text in typed.items() if text}
    if "valid_for" in arguments:
        arguments["valid_for"] = whole(arguments["valid_for"], "the approval's period")
    if decision.seen:
        arguments[decision.seen] = whole(draft.fields.get("seen", ""), "the version that you saw")
    if decision.status:
        arguments["status"] = decision.status
    item = whole(draft.id, "the version") if decision.topic == "version" else draft.id
    return arguments | {"key" if decision.topic == "operation" else decision.topic: item}
