from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from onceward.cli.lab.races import Scratch
from onceward.cli.options import AsJson
from onceward.cli.output import say, say_table, show
from onceward.store import open

if TYPE_CHECKING:
    from onceward.lab.schedules import Belief, Schedule, Schedules


def command(db: Scratch = ":memory:", as_json: AsJson = False) -> None:
    """Play three histories of one timeout: the record was saved (A), lost (B), or still on its way (C)."""
    from onceward.lab.schedules import run_schedules

    with open(db, embedder=None) as store:
        show(run_schedules(store), as_json, _render)


def _render(result: "Schedules") -> None:
    names = [schedule.name for schedule in result.schedules]
    say(f"Baseline refused: {result.schedules[0].refused_baseline}\n")
    steps = zip(*(schedule.beliefs for schedule in result.schedules), strict=True)
    say_table(("what the agent holds", *names), ((each[0].step, *map(_operations, each)) for each in steps))
    say(f"\nThe agent's state first differs when: {result.first_difference}\n")
    endings = [_ending(schedule) for schedule in result.schedules]
    say_table(("at the end", *names), ((row, *(ending[row] for ending in endings)) for row in endings[0]))
    say()
    rows = ((recovery, *left.values()) for recovery, left in result.recoveries.items())
    say_table(("records, had the goal not changed", *names), rows)


def _operations(belief: "Belief") -> str:
    return ", ".join(f"{name} {op['status']}" for name, op in sorted(belief.operations.items())) or "-"


def _ending(schedule: "Schedule") -> dict[str, str]:
    restored = f"goal restored, as version {schedule.restored_version}"
    return {
        "saved by the service": ", ".join(schedule.saved),
        "K1": f"{schedule.k1_status}, {'current' if schedule.k1_current else 'history'}",
        "K1's evidence": ", ".join(
            kind for kind in schedule.k1_history if kind in ("found", "absent", "receipt")
        ),
        "current answer": _verdict(schedule.answer),
        f"{restored}: saved answer": _verdict(schedule.restored_answer),
        f"{restored}: fresh decision": _verdict(schedule.restored_decision),
    }


def _verdict(decision: Mapping[str, Any] | None) -> str:
    return f"{decision['change']:+.2f}, {'met' if decision['met'] else 'not met'}" if decision else "none"
