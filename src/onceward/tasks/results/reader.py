"""Reading result rows, whether Dynamic Cheatsheet wrote them or Onceward did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.values import check_keys
from onceward.models.caller import storable
from onceward.tasks.journal import UNKNOWN_COST, Cost
from onceward.tasks.prompts import EMPTY
from onceward.tasks.scorers import Check, check_fit, find_scorer
from onceward.tasks.task import Source, Task, as_text, read_each

NO_ANSWER = "No final answer found"
# Dynamic Cheatsheet frames retrieved pairs with these lines, and closes even an empty list of them.
_PAIRS_START, _PAIRS_END = "PREVIOUS SOLUTIONS (START)", "PREVIOUS SOLUTIONS (END)"


@dataclass(frozen=True, slots=True)
class Result:
    """One row. The fields from `approach` on are known only where Onceward wrote it.

    `shown` is the memory in the first round's prompt and `sheet` the one that the row ends with.
    `rewritten` says whether a curator wrote a sheet after the answer; None if the row does not tell.
    """

    task: Task
    answer: str | None
    output: str
    shown: str
    sheet: str
    rewritten: bool | None
    shows_pairs: bool
    approach: str | None = None
    scorer: str | None = None
    correct: bool | None = None
    gated_on: str | None = None
    fallback: bool = False
    cost: Cost = UNKNOWN_COST

    @property
    def holds_pairs(self) -> bool:
        return _PAIRS_START in self.sheet


def read_results(source: Source) -> list[Result]:
    """Reads results from a file, or from rows such as `export` gives."""
    return read_each(source, _parse, "results")


def _parse(row: Mapping[str, Any]) -> Result:
    if not isinstance(row, Mapping) or "final_answer" not in row:
        raise InvalidInput("a result needs `final_answer`; is this a list of tasks?")
    steps, ours = row.get("steps") or [], row.get("onceward") or {}
    if not isinstance(steps, list) or not all(isinstance(part, dict) for part in (*steps, ours)):
        raise InvalidInput("`steps` must be a list of objects, and `onceward` an object")
    question = _text(row, "raw_input") or _text(row, "input")
    answer, sheet = _text(row, "final_answer"), _sheet(row, "final_cheatsheet")
    return Result(
        Task(question, _text(row, "target") or None, _text(ours, "id")),
        None if answer in ("", NO_ANSWER) else answer,
        _text(row, "final_output"),
        _sheet(steps[0], "current_cheatsheet") if steps else "",
        sheet,
        any(step.get("new_cheatsheet") for step in steps) if steps else None,
        ours.get("shows_pairs") is True or _PAIRS_START in sheet or _PAIRS_END in sheet,
        _text(ours, "approach") or None,
        _text(ours, "scorer") or None,
        ours["correct"] if isinstance(ours.get("correct"), bool) else None,
        _text(ours, "gated_on") or None,
        ours.get("fallback") is True,
        _cost(ours.get("cost")),
    )


def _text(fields: Mapping[str, Any], key: str) -> str:
    return storable(as_text(fields.get(key), key) or "")


def _sheet(fields: Mapping[str, Any], key: str) -> str:
    text = _text(fields, key)
    return "" if text.strip() == EMPTY else text


def _cost(given: object) -> Cost:
    if given is None:
        return UNKNOWN_COST
    if not isinstance(given, dict) or not all(isinstance(x, int | float | None) for x in given.values()):
        raise InvalidInput("`cost` must be an object of numbers")
    check_keys(given, Cost.__slots__, "`cost`")
    return Cost(*map(given.get, Cost.__slots__))


def verdicts(results: Sequence[Result], scorer: str | Check | None) -> tuple[str, list[bool | None]]:
    """The scorer's name and each row's verdict. With no scorer: the recorded verdicts, or else `exact`."""
    if scorer is None and results and all(result.scorer for result in results):
        return str(results[0].scorer), [result.correct for result in results]
    found = find_scorer(scorer or "exact")
    check_fit(found, [result.task for result in results])
    return found.name, [found.score(result.task, result.answer) for result in results]
