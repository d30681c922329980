"""Working through a list of tasks. Each is stored when it ends, so a run resumes where it stopped."""

import random
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from onceward.core.causes import Cause
from onceward.core.errors import Conflict, InvalidInput
from onceward.core.results import Note, to_plain
from onceward.core.values import check_whole
from onceward.internal import embedder_of, ledger_of, token_counter_of
from onceward.memory import Memory
from onceward.models.chat import ModelError
from onceward.models.model_names import ModelLike, chat_model
from onceward.tasks.approaches.base import Approach
from onceward.tasks.approaches.governed import Governed, seed
from onceward.tasks.approaches.pairs import FullHistory, Retrieval
from onceward.tasks.approaches.sheets import Cumulative, Synthesis
from onceward.tasks.generator import answer
from onceward.tasks.journal import Cost, Journal, Step, chained
from onceward.tasks.nearest import Neighbours
from onceward.tasks.results.reader import Result, read_results
from onceward.tasks.scorers import caveats_for_targets, check_fit, find_scorer
from onceward.tasks.settings import RETRIEVING_APPROACHES, SHEET_APPROACHES, Settings
from onceward.tasks.task import Source, Task, TaskSource, read_tasks
from onceward.tasks.validation import Validator, check_validation
from onceward.tasks.work import Budgets, RunContext


@dataclass(frozen=True, slots=True)
class Run:
    """A run so far. `resumed` tasks had ended before this call. A note sums up the rows that have it."""

    name: str
    tasks: int
    scored: int
    correct: int
    resumed: int
    cost: Cost
    settings: Mapping[str, Any]
    notes: tuple[Note, ...] = ()

    def __str__(self) -> str:
        score = f"{self.correct:,} of {self.scored:,} scored are correct" if self.scored else "none scored"
        resumed = f" ({self.resumed:,} done before)" if self.resumed else ""
        return f"run {self.name}: {self.tasks:,} task{'s' * (self.tasks != 1)}{resumed}, {score}; {self.cost}"


def solve(
    memory: Memory,
    tasks: TaskSource,
    model: ModelLike,
    settings: Settings | None = None,
    *,
    run: str,
    limit: int | None = None,
    validation: TaskSource = (),
    continue_from: Source = (),
    progress: Callable[[int, int], None] | None = None,
) -> Run:
    """Works through a list of tasks, carrying a memory from each to the next.

    Each task is stored when it ends, so the same call resumes a run that was stopped.

    Args:
        memory: Holds the run and its playbook.
        tasks: A file, or `Task`s.
        model: A chat model.
        settings: What decides the results.
        run: The run's name.
        limit: The most tasks. A run can be made longer, with more tasks or a higher limit.
        validation: Held-out tasks. A version of the playbook that does worse on them is rolled back.
        continue_from: Result rows to take over.
        progress: Is called as each task ends.

    Raises:
        Conflict: The run began under other settings.
        ModelError: The generator failed in a way that is no task's result, such as an outage.

    Examples:
        >>> model = ScriptedModel(["<answer>50</answer>"])
        >>> solve(memory, "examples/tasks.jsonl", model, Settings(approach="none"), run="a", limit=1).correct
        1
    """
    settings, model = settings or Settings(), chat_model(model)
    scorer, journal = find_scorer(settings.scorer), Journal(ledger_of(memory), run)
    bench = RunContext(
        settings, Budgets.of(settings, model), model, scorer, token_counter_of(memory), journal
    )
    listed, held_out, earlier = read_tasks(tasks), read_tasks(validation), read_results(continue_from)
    check_fit(scorer, listed)
    check_fit(scorer, taken_over := [result.task for result in earlier], "the earlier run's task")
    if held_out:
        check_validation(bench, held_out, listed + taken_over)
    every = _in_order(listed, settings.shuffle, earlier)
    wanted = every if limit is None else every[: check_whole(limit, "limit", 1)]
    neighbours = None
    if settings.approach in RETRIEVING_APPROACHES:
        neighbours = Neighbours(embedder_of(memory), settings.embeddings)
        neighbours.check_covers(wanted)
    notes = caveats_for_targets(scorer.name, wanted) + (settings.sandbox.check() if settings.sandbox else ())
    recorded = settings.recorded(
        **to_plain(bench.budgets),
        model=model.name,
        scorer=scorer.name,
        embeddings=neighbours and neighbours.origin,
        validation=_label(held_out),
        continue_from=_label(taken_over),
    )
    if journal.header.done or journal.header.settings == recorded:
        _check_unchanged(journal, recorded, every)
    else:
        notes += _begin(memory, bench, recorded, earlier)
    resumed, approach = journal.header.done, _approach(memory, bench, neighbours)
    validator = Validator(bench, approach, held_out) if held_out and isinstance(approach, Governed) else None
    try:
        _work_through(bench, approach, validator, wanted, progress or (lambda done, total: None))
    except ModelError as error:
        kept = f"Tasks stored: {journal.header.done:,} of {len(wanted):,}; start the run again to resume it"
        raise ModelError(error.cause, f"{error.message}. {kept}") from error
    return summary(journal, resumed, notes)


def _in_order(tasks: list[Task], shuffle: int | None, earlier: Sequence[Result]) -> list[Task]:
    """The tasks of an earlier run, then those that it did not reach."""
    if not tasks:
        raise InvalidInput("there are no tasks to solve")
    shuffled, done = list(tasks), Counter(result.task.fingerprint for result in earlier)
    if shuffle is not None:
        random.Random(shuffle).shuffle(shuffled)
    ordered = [result.task for result in earlier]
    for task in shuffled:
        done[task.fingerprint] -= 1
        if done[task.fingerprint] < 0:
            ordered.append(task)
    return ordered


def _label(tasks: Sequence[Task]) -> str | None:
    return f"{len(tasks)} tasks, sha256:{reduce(chained, tasks, '')[:12]}" if tasks else None


def _check_unchanged(journal: Journal, settings: dict[str, Any], tasks: list[Task]) -> None:
    header = journal.header
    changed = [
        f"{name} was {header.settings.get(name)!r} and is now {value!r}"
        for name, value in settings.items()
        if header.settings.get(name) != value
    ]
    if not changed and reduce(chained, tasks[: header.done], "") != header.tasks:
        changed.append(f"tasks: the first {header.done:,} are not those that it solved")
    if changed:
        raise Conflict(
            f"the run {journal.name!r} cannot resume with other settings: {'; '.join(changed)}. "
            "Change them back, or give a new run another name (--run)"
        )


def _begin(
    memory: Memory, bench: RunContext, recorded: dict[str, Any], earlier: Sequence[Result]
) -> tuple[Note, ...]:
    settings, journal, notes = bench.settings, bench.journal, []
    with journal.ledger.write():
        journal.begin(recorded, settings.initial_sheet if settings.approach in SHEET_APPROACHES else None)
        if settings.approach == "playbook":
            if lessons := len(memory.playbook.lessons()):
                notes.append(Note("earlier-lessons", f"lessons from before this run: {lessons:,}"))
            if earlier:
                notes.append(
                    Note("not-learnt", "the playbook takes nothing from the earlier run's rows or sheet")
                )
            seed(memory.playbook, settings.initial_sheet or "")
        for position, result in enumerate(earlier):
            work = bench.start(position, result.task)
            work.row.steps.append(Step(result.output, result.answer))
            work.row.correct = bench.scorer.score(result.task, result.answer)
            work.row.gated_on, work.row.cost = result.gated_on, result.cost
            if result.sheet and not result.shows_pairs and settings.approach in SHEET_APPROACHES:
                work.row.sheet = work.add_sheet(result.sheet)
            work.note("taken-over", "it was solved in the run that this one continues")
            journal.append(work.row, work.sheets)
    return tuple(notes)


def _approach(memory: Memory, bench: RunContext, neighbours: Neighbours | None) -> Approach:
    retrieval = Retrieval(bench, neighbours) if neighbours else None
    match bench.settings.approach:
        case "playbook":
            return Governed(bench, memory.playbook)
        case "full-history":
            return FullHistory(bench)
        case "cumulative" | "cumulative-retrieval":
            return Cumulative(bench, retrieval)
        case "retrieval-synthesis" if retrieval:
            return Synthesis(bench, retrieval)
    return retrieval or Approach(bench)


def _work_through(
    bench: RunContext,
    approach: Approach,
    validator: Validator | None,
    tasks: list[Task],
    progress: Callable[[int, int], None],
) -> None:
    journal = bench.journal
    for position in range(journal.header.done, len(tasks)):
        progress(position, len(tasks))
        # Validating before a task, not after, also covers a run that was killed between the two.
        if validator and (position % bench.settings.validate_every == 0 or not journal.header.validated):
            validator.check()
        _solve_one(bench, approach, position, tasks[position])
    if validator:
        validator.check()
    progress(len(tasks), len(tasks))


def _solve_one(bench: RunContext, approach: Approach, position: int, task: Task) -> None:
    bench.journal.catch_up()
    work = bench.start(position, task)
    answer(bench, approach, work)
    if bench.settings.gated and work.row.correct is not None:
        work.verdict = work.row.correct
        work.row.gated_on = "targets" if bench.scorer.reads_target(task) else "verifier"
    approach.reflect(work)
    work.row.cost = Cost.of(work.caller.calls)
    with bench.journal.ledger.write():
        approach.keep(work)
        bench.journal.append(work.row, work.sheets)


def summary(journal: Journal, resumed: int = 0, notes: tuple[Note, ...] = ()) -> Run:
    rows, header = journal.rows, journal.header
    alike: dict[tuple[Cause, str], dict[int, str]] = {}
    for row in rows:
        for note in row.notes:
            # One cause can befall the generator and the curator. A message's start tells them apart.
            start = re.sub(r"[\d,]", "", note.message.partition(":")[0])
            alike.setdefault((note.cause, start), {}).setdefault(row.position, note.message)
    for (cause, _), messages in alike.items():
        position, message = min(messages.items())
        notes += (Note(cause, f"{len(messages):,} of {len(rows):,} rows, first row {position}: {message}"),)
    if forgotten := header.done - len(rows):
        notes += (Note("forgotten", f"{forgotten:,} of the solved tasks have been forgotten"),)
    scores = [row.correct for row in rows if row.correct is not None]
    if unscored := len(rows) - len(scores):
        notes += (Note("unscored", f"{unscored:,} of the tasks have no verdict; give a target or a scorer"),)
    cost = sum((row.cost for row in rows), header.overhead)
    return Run(journal.name, len(rows), len(scores), sum(scores), resumed, cost, header.settings, notes)
