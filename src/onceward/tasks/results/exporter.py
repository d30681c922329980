"""A stored run as rows in Dynamic Cheatsheet's format. What that has no field for is under `onceward`."""

from collections.abc import Iterator, Mapping
from typing import Any

from onceward.core.errors import NotFound
from onceward.core.results import to_plain
from onceward.internal import ledger_of
from onceward.memory import Memory
from onceward.tasks.journal import Journal, Row, run_headers
from onceward.tasks.prompts import EMPTY
from onceward.tasks.results.reader import NO_ANSWER
from onceward.tasks.settings import RETRIEVING_APPROACHES


def export(memory: Memory, run: str) -> Iterator[dict[str, Any]]:
    """Yields the rows of a `run` that is stored in a `memory`, in Dynamic Cheatsheet's format.

    Raises:
        NotFound: There is no such run.

    Examples:
        >>> from onceward.tasks import Settings, solve
        >>> model, settings = ScriptedModel(["<answer>50</answer>"]), Settings(approach="none")
        >>> _ = solve(memory, "examples/tasks.jsonl", model, settings, run="a", limit=1)
        >>> [row["final_answer"] for row in export(memory, "a")]
        ['50']
    """
    journal = Journal(ledger_of(memory), run)
    if not journal.exists:
        names = ", ".join(header.name for header in run_headers(journal.ledger))
        raise NotFound(f"there is no run named {run!r}; {f'there are {names}' if names else 'there is none'}")
    lessons = {lesson.id: lesson.text for lesson in memory.playbook.lessons(status="all")}
    by_position = {row.position: row for row in journal.rows}
    return (_exported(journal, row, by_position, lessons) for row in journal.rows)


def _exported(
    journal: Journal, row: Row, by_position: Mapping[int, Row], lessons: Mapping[str, str]
) -> dict[str, Any]:
    settings = journal.header.settings
    approach, fallback = settings["approach"], any(note.cause == "fallback" for note in row.notes)
    shows_pairs = approach in ("full-history", "retrieval") or (
        approach == "retrieval-synthesis" and fallback
    )
    chosen = "\n".join(f"[{key}] {lessons[key] or '(forgotten)'}" for key in row.lessons)
    nothing = None if approach == "none" else EMPTY
    steps = [
        {
            "round": number,
            "generator_output": step.output,
            "generator_answer": step.answer or NO_ANSWER,
            "current_cheatsheet": journal.sheet(step.shown) or chosen or nothing,
            "new_cheatsheet": journal.sheet(step.written),
        }
        for number, step in enumerate(row.steps)
    ]
    pairs = [by_position[position] for position in row.pairs if position in by_position]
    retrieved = {
        "top_k_original_inputs": [pair.task.input for pair in pairs],
        "top_k_original_outputs": [pair.output for pair in pairs],
    }
    sheet = journal.sheet(row.steps[-1].shown if shows_pairs else row.sheet)
    # Validating belongs to no one task, so the last row bears it and the rows add up to the run.
    cost = row.cost + journal.header.overhead if row is journal.rows[-1] else row.cost
    return {
        "input": row.task.input,
        "target": row.task.target,
        "raw_input": row.task.input,
        "input_txt": row.task.input,
        "steps": steps,
        "previous_answers": [f"Round {n}: {step['generator_answer']}" for n, step in enumerate(steps, 1)],
        **(retrieved if approach in RETRIEVING_APPROACHES else {}),
        "final_answer": row.answer or NO_ANSWER,
        "final_output": row.output,
        "final_cheatsheet": sheet or (None if approach == "playbook" else nothing),
        "onceward": {
            "run": journal.name,
            "id": row.task.id,
            **{name: settings[name] for name in ("approach", "model", "scorer", "embeddings")},
            "correct": row.correct,
            "gated_on": row.gated_on or ("validation" if settings["validation"] else None),
            "fallback": fallback,
            "shows_pairs": shows_pairs,
            "lessons": row.lessons,
            "playbook_version": row.playbook_version,
            "memory_tokens": row.memory_tokens,
            "cost": to_plain(cost),
            "notes": to_plain(row.notes),
        },
    }
