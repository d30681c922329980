"""Lessons. What a caller proposes waits for someone with the right to approve it."""

from typing import Annotated, Literal

from onceward.core.pages import Page, slice_of
from onceward.playbook.changes import OPS
from onceward.playbook.lessons import Diff, Lesson, Lessons, Proposal, Selection, Status, Version
from onceward.server.endpoint import Call, Effect, Endpoints
from onceward.server.endpoints.arguments import (
    PAGE,
    Budget,
    Cursor,
    Ids,
    Json,
    Limit,
    Reason,
    Time,
    Whole,
    says,
    shaped,
)

endpoint = Endpoints("playbook")
_Task = Annotated[str, says("the task, in words")]
_Seen = Annotated[Whole, says("the `version` that you saw on it")]
_CHANGE = shaped(
    {
        "op": {"type": "string", "enum": list(OPS)},
        "text": {"type": "string", "description": "the lesson: short, general, and no task's answer"},
        "ids": {"type": "array", "items": {"type": "string"}, "description": "to revise, merge or withdraw"},
        "reason": {"type": "string"},
        "warning": {"type": "boolean", "description": "whether it says what to avoid"},
    },
    "op",
    description="One change to the playbook.",
)


@endpoint("POST /playbook/select", "read")
def select_lessons(call: Call, task: _Task, tokens: Budget = 1_000, task_id: str | None = None) -> Selection:
    """Choose the best lessons for a task within a budget, less any made from this same task."""
    return call.memory.playbook.select(task, tokens=tokens, task_id=task_id)


@endpoint("POST /playbook/proposals", "propose", Effect.WRITE)
def propose_lessons(
    call: Call,
    changes: Annotated[list[Annotated[Json, _CHANGE]], says("the changes", max_length=100)],
    task: _Task | None = None,
    sources: Ids | None = None,
    expires_at: Time | None = None,
) -> Proposal:
    """Propose changes. Those that pass the checks wait for approval."""
    return call.memory.playbook.propose(
        changes, by=call.by, task=task, sources=sources or (), hold=True, expires_at=expires_at
    )


@endpoint("GET /playbook/lessons", "read")
def list_lessons(
    call: Call,
    status: Literal[Status, "all"] = "active",
    version: Whole | None = None,
    limit: Limit = PAGE,
    cursor: Cursor | None = None,
) -> Page[Lesson]:
    """List lessons, oldest first: now, or in an earlier version of the playbook."""
    found = call.memory.playbook.lessons(status=status, version=version)
    return slice_of(found.lessons, limit, cursor, found.notes, rank=lambda lesson: int(lesson.id[1:]))


@endpoint("POST /playbook/lessons", "approve", Effect.WRITE)
def add_lesson(
    call: Call, text: str, warning: bool = False, sources: Ids | None = None, expires_at: Time | None = None
) -> Lesson:
    """Add a person's own lesson, which is approved at once."""
    return call.memory.playbook.add(
        text, by=call.by, warning=warning, sources=sources or (), expires_at=expires_at
    )


@endpoint("GET /playbook/lessons/{lesson}", "read")
def get_lesson(call: Call, lesson: str) -> Lesson:
    """Read one lesson."""
    return call.memory.playbook.get(lesson)


@endpoint("POST /playbook/lessons/{lesson}/approve", "approve", Effect.WRITE)
def approve_lesson(call: Call, lesson: str, reason: Reason = "", expect: _Seen | None = None) -> Lesson:
    """Approve a pending or active lesson."""
    return call.memory.playbook.approve(lesson, by=call.by, reason=reason, expect=expect)


@endpoint("POST /playbook/lessons/{lesson}/reject", "approve", Effect.WRITE)
def reject_lesson(call: Call, lesson: str, reason: Reason, expect: _Seen | None = None) -> Lesson:
    """Turn down a pending lesson, or take out an active one."""
    return call.memory.playbook.reject(lesson, by=call.by, reason=reason, expect=expect)


@endpoint("POST /playbook/outcomes", "approve", Effect.WRITE)
def record_outcome(call: Call, lessons: list[str], helped: bool, task_id: str | None = None) -> Lessons:
    """Count a verified outcome for or against lessons, once for each task. It can retire them."""
    return call.memory.playbook.record(lessons, helped=helped, task_id=task_id)


@endpoint("GET /playbook/versions", "read")
def list_versions(call: Call, limit: Limit = PAGE, cursor: Cursor | None = None) -> Page[Version]:
    """List the playbook's versions, oldest first."""
    history = call.memory.playbook.history()
    return slice_of(history.versions, limit, cursor, history.notes, rank=lambda each: each.version)


@endpoint("GET /playbook/diff", "read")
def diff_playbook(call: Call, old: Whole, new: Whole | None = None) -> Diff:
    """Show what differs between two versions; `new` is the newest by default."""
    return call.memory.playbook.diff(old, new)


@endpoint("POST /playbook/rollback", "approve", Effect.WRITE)
def roll_back_playbook(call: Call, version: Whole, reason: Reason = "", expect: _Seen | None = None) -> Diff:
    """Go back to a version, as a new one."""
    return call.memory.playbook.rollback(version, by=call.by, reason=reason, expect=expect)
