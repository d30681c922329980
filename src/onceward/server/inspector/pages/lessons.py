"""The pages of the playbook."""

from typing import Any

from onceward.core.pages import slice_of
from onceward.playbook.lessons import Lesson
from onceward.server.inspector.visit import Visit

_CARDS = 20


async def lessons_of(visit: Visit) -> dict[str, Lesson]:
    return {lesson.id: lesson for lesson in await visit.every("list_lessons", status="all")}


async def playbook(visit: Visit) -> dict[str, Any]:
    versions = await visit.every("list_versions")
    return {
        "lessons": await lessons_of(visit),
        "versions": slice_of(versions[::-1], _CARDS, visit.query.get("cursor")),
    }


async def lesson(visit: Visit) -> dict[str, Any]:
    return {"case": await visit.case("lesson", visit.text("id"))}


async def changes(visit: Visit) -> dict[str, Any]:
    new = visit.number("new") if "new" in visit.query else None
    diff = await visit.call("diff_playbook", old=visit.number("old"), new=new)
    return {"diff": diff, "lessons": await lessons_of(visit)}


async def rollback(visit: Visit) -> dict[str, Any]:
    return {"case": await visit.case("version", visit.text("version"))}
