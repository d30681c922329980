"""`onceward playbook`: see and govern lessons, and judge the results of runs."""

import json
from operator import attrgetter
from pathlib import Path
from typing import Annotated

import typer

from onceward import tasks
from onceward.cli.options import AsJson, Db, MemoryName, account_name, open_memory
from onceward.cli.output import say, say_json, say_table, show, tell
from onceward.core.errors import InvalidInput, NotFound
from onceward.core.results import to_plain
from onceward.core.times import iso
from onceward.internal import ledger_of
from onceward.playbook.lessons import History, Lesson, Lessons
from onceward.playbook.playbook import STATUSES
from onceward.tasks.journal import Journal, run_headers
from onceward.tasks.solver import summary
from onceward.tasks.task import Source

app = typer.Typer(no_args_is_help=True, help="See and govern lessons, and judge the results of `solve`.")

By = Annotated[str | None, typer.Option("--by", metavar="NAME", help="Who decides; you, by default.")]
Reason = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why, for the history.")]
Expect = Annotated[
    int | None, typer.Option("--expect", metavar="VERSION", help="Refuse unless it is still at this version.")
]
LessonId = Annotated[str, typer.Argument(metavar="LESSON", help="A lesson's id, such as L3.")]
Results = Annotated[str, typer.Argument(help="A results file, or the name of a run in the memory.")]
ScorerName = Annotated[
    str | None,
    typer.Option("--scorer", metavar="NAME", help="As for `solve`. By default the recorded one, or exact."),
]


@app.command("show")
def show_lessons(
    lesson: Annotated[str | None, typer.Argument(metavar="[LESSON]", help="One lesson, in full.")] = None,
    status: Annotated[str, typer.Option(help=f"One of {', '.join(STATUSES)}.")] = "active",
    version: Annotated[int | None, typer.Option(metavar="N", help="As of this version.")] = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """List the lessons, or show one."""
    if lesson and version is not None:
        raise InvalidInput("--version is for the list; one lesson is shown as it is now")
    with open_memory(db, memory) as opened:
        playbook = opened.playbook
        if lesson:
            show(playbook.get(lesson), as_json, _say_lesson)
            return
        show(playbook.lessons(status=status, version=version), as_json, _say_lessons)
        if (status, version) == ("active", None) and (count := len(playbook.pending())):
            tell(f"waiting for approval: {count}; --status pending lists them")


def _say_lesson(lesson: Lesson) -> None:
    fields = to_plain(lesson)
    text = fields.pop("text")
    for name, value in fields.items():
        if value or value == 0:
            say(f"{name}: {', '.join(value) if isinstance(value, list) else value}")
    say(f"\n{text}")


def _say_lessons(lessons: Lessons) -> None:
    say(f"version {lessons.version}{'' if lessons else ': no lessons'}")
    if lessons:
        plain = ("id", "version", "status", "kind", "trust", "helped", "harmed")
        say_table(
            (*map(str.upper, plain), "REPLACES", "TEXT"),
            ((*attrgetter(*plain)(x), ",".join(x.replaces) or "-", x.text) for x in lessons),
        )


@app.command()
def history(
    limit: Annotated[int | None, typer.Option(metavar="N", help="Only the newest versions.")] = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """List the versions, newest first."""
    with open_memory(db, memory) as opened:
        show(opened.playbook.history(limit=limit), as_json, _say_history)


def _say_history(versions: History) -> None:
    say_table(
        ("VERSION", "AT", "BY", "ACTION", "CHANGES", "REASON"),
        (
            (
                x.version,
                iso(x.at.replace(microsecond=0)),
                x.by,
                x.action,
                ", ".join(f"{change.lesson} {change.after}" for change in x.changes),
                x.reason or "; ".join(change.reason for change in x.changes if change.reason),
            )
            for x in versions
        ),
    )


@app.command()
def diff(
    old: Annotated[int | None, typer.Argument(help="By default, the version before the newest.")] = None,
    new: Annotated[int | None, typer.Argument(help="By default, the newest.")] = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Show what differs between two versions."""
    with open_memory(db, memory) as opened:
        playbook = opened.playbook
        show(playbook.diff(max(playbook.version - 1, 0) if old is None else old, new), as_json)


@app.command()
def rollback(
    version: Annotated[int, typer.Argument(help="The version to go back to; `history` lists them.")],
    by: By = None,
    reason: Reason = "",
    expect: Expect = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Go back to a version. That is a new version, so it can be undone."""
    with open_memory(db, memory) as opened:
        show(opened.playbook.rollback(version, by=_person(by), reason=reason, expect=expect), as_json)


@app.command()
def add(
    text: Annotated[str, typer.Argument(help="The lesson.")],
    warning: Annotated[bool, typer.Option("--warning", help="It describes a mistake to avoid.")] = False,
    expires: Annotated[str | None, typer.Option(metavar="TIME", help="When it stops being chosen.")] = None,
    by: By = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Add a lesson of your own."""
    with open_memory(db, memory, create=True) as opened:
        show(opened.playbook.add(text, by=_person(by), warning=warning, expires_at=expires), as_json)


@app.command()
def approve(
    lesson: LessonId,
    by: By = None,
    reason: Reason = "",
    expect: Expect = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Approve a pending or unverified lesson."""
    with open_memory(db, memory) as opened:
        show(opened.playbook.approve(lesson, by=_person(by), reason=reason, expect=expect), as_json)


@app.command()
def reject(
    lesson: LessonId,
    reason: Reason,
    by: By = None,
    expect: Expect = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Turn down a pending lesson, or take out an active one."""
    with open_memory(db, memory) as opened:
        show(opened.playbook.reject(lesson, by=_person(by), reason=reason, expect=expect), as_json)


@app.command()
def runs(db: Db = None, memory: MemoryName = "default", as_json: AsJson = False) -> None:
    """List the runs of `solve`."""
    with open_memory(db, memory) as opened:
        ledger = ledger_of(opened)
        found = [summary(Journal(ledger, header.name)) for header in run_headers(ledger)]
    if as_json:
        say_json(found)
    else:
        rows = ((x.name, x.settings["approach"], x.tasks, x.scored, x.correct, x.cost) for x in found)
        say_table(("RUN", "APPROACH", "TASKS", "SCORED", "CORRECT", "COST"), rows)


@app.command()
def export(
    run: Annotated[str, typer.Argument(help="The name of a run; `runs` lists them.")],
    db: Db = None,
    memory: MemoryName = "default",
) -> None:
    """Print a run's results as JSON Lines, in Dynamic Cheatsheet's row format."""
    with open_memory(db, memory) as opened:
        for row in tasks.export(opened, run):
            print(json.dumps(row))


@app.command()
def audit(
    results: Results,
    scorer: ScorerName = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Report a run's collapses, placeholders, fallbacks, and wrong answers that changed its sheet."""
    show(tasks.audit(_results(results, db, memory), scorer=scorer), as_json)


@app.command()
def compare(
    a: Results,
    b: Results,
    scorer: ScorerName = None,
    db: Db = None,
    memory: MemoryName = "default",
    as_json: AsJson = False,
) -> None:
    """Give A's wins and losses against B on the same tasks, with an exact sign test and the cost."""
    show(tasks.compare(_results(a, db, memory), _results(b, db, memory), scorer=scorer), as_json)


def _results(name: str, db: str | None, memory: str) -> Source:
    if name == "-" or Path(name).exists():
        return name
    try:
        with open_memory(db, memory) as opened:
            return list(tasks.export(opened, name))
    except NotFound as error:
        raise NotFound(f"there is no file {name}, and {error}") from None


def _person(by: str | None) -> str:
    return by or account_name()
