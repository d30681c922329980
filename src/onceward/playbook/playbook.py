"""A memory's playbook."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, get_args

from onceward.core.errors import Conflict, InvalidInput, ModelUnavailable
from onceward.core.results import Note
from onceward.core.times import TimeLike, iso, parse_time
from onceward.core.values import check_name, check_text, check_whole, digest
from onceward.ledger.ledger import Ledger
from onceward.ledger.records import link
from onceward.models.caller import Caller
from onceward.models.embedding import Embedder
from onceward.models.model_names import ModelLike
from onceward.models.tokens import TokenCounter
from onceward.playbook import gate, selection, versions
from onceward.playbook.changes import check_ids, check_words
from onceward.playbook.curator import curate
from onceward.playbook.index import LessonIndex, lesson_number
from onceward.playbook.lessons import Diff, History, Lesson, Lessons, Proposal, Selection, Status
from onceward.playbook.rows import VERSIONS, PlaybookRows
from onceward.playbook.text_checks import fingerprint

# A lesson is retired once it has harmed this often, and more than twice as often as it helped.
HARMS_TO_RETIRE = 3
STATUSES = (*get_args(Status), "all")


class Playbook:
    """`memory.playbook`: lessons that carry over from task to task. Each change is a version.

    `id` is a lesson's, such as "L3", and one that is unknown raises `NotFound`. `by` is who makes a change,
    and `reason` why. `expect` is the version that a person saw: if it has moved, the call raises `Conflict`.
    `sources` are the ids of the events or tasks that a lesson came from, and forgetting one empties it. From
    `expires_at` on a lesson is not chosen.
    """

    def __init__(self, ledger: Ledger, embedder: Embedder | None, count_tokens: TokenCounter) -> None:
        self._ledger = ledger
        self._embedder = embedder
        self._count_tokens = count_tokens
        # A call takes the index out while it runs, so another thread's call builds one of its own.
        self._idle_index: deque[LessonIndex] = deque(maxlen=1)

    def _take_index(self) -> LessonIndex | None:
        try:
            return self._idle_index.pop()
        except IndexError:
            return None

    @contextmanager
    def _book(self, action: str = "", by: str = "", reason: str = "") -> Iterator[PlaybookRows]:
        """The book in a transaction, which is a write if there is an `action`."""
        with self._ledger.write() if action else self._ledger.read() as tx:
            book = PlaybookRows(tx, action, by, reason, self._take_index())
            yield book
            self._idle_index.append(book.index)

    @property
    def version(self) -> int:
        """The newest version; 0 is the empty playbook."""
        with self._ledger.read() as tx:
            return PlaybookRows(tx).version

    def select(self, task: str, *, tokens: int = 1000, task_id: str | None = None) -> Selection:
        """Chooses the best lessons for a task, by relevance times record.

        The record is (helped + 1) / (helped + harmed + 2), and an unverified lesson weighs three quarters.

        Args:
            task: The task's text.
            tokens: The budget, which takes whole lessons only.
            task_id: The task's id. Lessons made from this same task, by its id or its text, are withheld.

        Examples:
            >>> _ = memory.playbook.add("Check the order first.", by="dana")
            >>> memory.playbook.select("Refund an order").ids
            ('L1',)
        """
        check_whole(tokens, "tokens")
        own_id = [] if task_id is None else [check_name(task_id, "task_id")]
        with self._ledger.read() as tx:
            book = PlaybookRows(tx, known=self._take_index())
            own = book.drawn_from(own_id, [fingerprint(check_text(task, "the task"))])
            index = book.index
            live = index.active(tx.now)
        usable = live.copy()
        usable[[lesson_number(key) - 1 for key in own]] = False
        notes, similarity, count = [], None, int(usable.sum())
        if withheld := int(live.sum()) - count:
            notes.append(Note("same-task", f"lessons made from this same task were withheld: {withheld:,}"))
        if self._embedder and count > 1:
            try:
                similarity = selection.similarities(book, self._ledger, self._embedder, task, usable)
            except ModelUnavailable as error:
                notes.append(Note("words-only", f"lessons were ranked by their words alone: {error}"))
        text, chosen = selection.pack(
            selection.rank(task, index, usable, similarity), tokens, self._count_tokens
        )
        self._idle_index.append(index)
        if left_out := count - len(chosen):
            notes.append(Note("over-budget", f"{left_out:,} of {count:,} lessons did not fit"))
        used = self._count_tokens(text) if text else 0
        return Selection(text, tuple(lesson.id for lesson in chosen), used, book.version, tuple(notes))

    def propose(
        self,
        changes: Sequence[Mapping[str, Any]],
        *,
        by: str,
        task: str | None = None,
        sources: Sequence[str] = (),
        verdict: bool | None = None,
        hold: bool = False,
        expires_at: TimeLike | None = None,
    ) -> Proposal:
        """Rules on a model's changes, and makes one version of those that pass.

        A near-duplicate, which has the same words in the same order but for a few inserted ones, merges into
        the lesson that it repeats. A swapped word, or an added number, operator or negation, is no duplicate.

        Args:
            changes: Mappings with `op`, which is "add", "revise", "merge" or "withdraw", and any of `text`,
                `ids`, `reason` and `warning`.
            task: The text of the task that they came from.
            verdict: A verifier's on the attempt, never the proposer's. With False only warnings are admitted.
            hold: Keep them from every prompt until a person approves.

        Examples:
            >>> changes = [{"op": "add", "text": "Count twice."}]
            >>> print(memory.playbook.propose(changes, by="model", verdict=True))
            version 1: admitted L1
        """
        if not isinstance(changes, list | tuple):
            raise InvalidInput(f"changes must be a list, not {type(changes).__name__}")
        grounds = gate.Grounds(
            check_ids(sources, "sources"),
            None if task is None else fingerprint(check_text(task, "the task")),
            _check_verdict(verdict),
            hold,
            None if expires_at is None else parse_time(expires_at, self._ledger.zone, "expires_at"),
        )
        return self._rule(changes, grounds, "propose", by)

    def learn(
        self,
        model: ModelLike,
        task: str,
        attempt: str,
        *,
        verdict: bool | None = None,
        sources: Sequence[str] = (),
        hold: bool = False,
        max_tokens: int = 1024,
    ) -> Proposal:
        """Asks a `model` what an `attempt` at a `task` teaches, and proposes that.

        `verdict` and `hold` are as for `propose`, and `max_tokens` is the room for the reply. If the model
        fails, nothing changes and a note says why.

        Examples:
            >>> curator = ScriptedModel([{"changes": [{"op": "add", "text": "Count twice."}]}])
            >>> print(memory.playbook.learn(curator, "Add 2 and 2", "It is 4", verdict=True))
            version 1: admitted L1
        """
        caller = Caller(model, self._count_tokens)
        advice = curate(
            caller,
            self._count_tokens,
            task=task,
            attempt=check_text(attempt, "the attempt"),
            lessons=self.select(task, tokens=min(2000, caller.context_tokens // 4)).text,
            verdict=_check_verdict(verdict),
            max_tokens=check_whole(max_tokens, "max_tokens", 1),
        )
        proposal = self.propose(
            advice.changes, by=caller.name, task=task, sources=sources, verdict=verdict, hold=hold
        )
        return replace(proposal, notes=advice.notes + proposal.notes)

    def add(
        self,
        text: str,
        *,
        by: str,
        warning: bool = False,
        sources: Sequence[str] = (),
        expires_at: TimeLike | None = None,
    ) -> Lesson:
        """Adds a person's own lesson, approved at once. A model's goes through `propose`.

        Args:
            text: The lesson.
            warning: Whether it says what to avoid.

        Examples:
            >>> memory.playbook.add("Check the order first.", by="dana").trust
            'approved'
        """
        expiry = None if expires_at is None else parse_time(expires_at, self._ledger.zone, "expires_at")
        grounds = gate.Grounds(check_ids(sources, "sources"), expires_at=expiry, approved=True)
        with self._ledger.write() as tx:
            if expiry and expiry <= tx.now:
                raise InvalidInput(f"expires_at is {iso(expiry)}, which has passed")
            change = {"op": "add", "text": text, "warning": warning}
            (ruling,) = self._rule([change], grounds, "add", by).rulings
            if ruling.lesson is None:
                raise InvalidInput(f"the lesson was not added: {ruling.message}")
            return self.get(ruling.lesson)

    def _rule(
        self, changes: Sequence[Mapping[str, Any]], grounds: gate.Grounds, action: str, by: str
    ) -> Proposal:
        with self._book(action, check_name(by, "by")) as book:
            rulings = tuple(gate.rule_on(book, change, grounds) for change in changes)
            if book.changed:
                link(book.tx, VERSIONS, str(book.version), grounds.sources)
        notes = tuple(
            Note(ruling.cause, f"change {number} is {ruling.outcome}: {ruling.message}")
            for number, ruling in enumerate(rulings, 1)
            if ruling.cause
        )
        return Proposal(book.version, rulings, notes)

    def record(self, ids: Sequence[str], *, helped: bool, task_id: str | None = None) -> Lessons:
        """Counts a verified outcome for or against lessons.

        One that has harmed three times, and over twice as often as it helped, is retired.

        Args:
            ids: The lessons that were used.
            helped: Whether the task went well.
            task_id: Makes it count once for this task.

        Examples:
            >>> _ = memory.playbook.add("Count twice.", by="dana")
            >>> _ = memory.playbook.record(["L1"], helped=True, task_id="t-1")
            >>> memory.playbook.get("L1").helped
            1
        """
        if not isinstance(helped, bool):
            raise InvalidInput(f"helped must be True or False, not {helped!r}")
        ids = check_ids(ids, "ids")
        with self._book("retire", "onceward") as book:
            notes = _count_outcome(book, ids, helped, task_id)
            return Lessons(book.version, book.with_sources(map(book.get, ids)), notes)

    def get(self, id: str) -> Lesson:
        """Returns one lesson, with its sources.

        Examples:
            >>> memory.playbook.get(memory.playbook.add("Count twice.", by="dana").id).text
            'Count twice.'
        """
        with self._book() as book:
            return _whole(book, id)

    def lessons(self, *, status: str = "active", version: int | None = None) -> Lessons:
        """Lists the lessons with this `status`, or "all", now or in an earlier `version`.

        Examples:
            >>> memory.playbook.lessons(status="all").lessons
            ()
        """
        if status not in STATUSES:
            raise InvalidInput(f"status must be one of {', '.join(STATUSES)}, not {status!r}")
        with self._book() as book:
            every = book.lessons if version is None else versions.lessons_at(book, version)
            found = book.with_sources(x for x in every.values() if status in ("all", x.status))
            expired = [x.id for x in found if x.status == "active" and x.expired(book.tx.now)]
        notes = (Note("expired", f"expired, and no longer chosen: {', '.join(expired)}"),) if expired else ()
        return Lessons(book.version if version is None else version, found, notes)

    def pending(self) -> Lessons:
        """Lists what waits for a person: new lessons, and changes to those named in `replaces`.

        Examples:
            >>> _ = memory.playbook.propose([{"op": "add", "text": "Count twice."}], by="model", hold=True)
            >>> [lesson.id for lesson in memory.playbook.pending().lessons]
            ['L1']
        """
        return self.lessons(status="pending")

    def approve(self, id: str, *, by: str, reason: str = "", expect: int | None = None) -> Lesson:
        """Records a person's approval of a pending or active lesson.

        Examples:
            >>> _ = memory.playbook.propose([{"op": "add", "text": "Count twice."}], by="model", hold=True)
            >>> [memory.playbook.approve(each.id, by="dana").status for each in memory.playbook.pending()]
            ['active']
        """
        with self._book("approve", check_name(by, "by"), reason := check_words(reason, "reason")) as book:
            lesson = _open_to_decision(book, id, expect)
            if lesson.status == "pending":
                gate.admit(book, lesson, "approved", reason)
            elif lesson.trust != "approved":
                book.stand(id, "active", reason, "approved")
            return _whole(book, id)

    def reject(self, id: str, *, by: str, reason: str, expect: int | None = None) -> Lesson:
        """Turns down a pending lesson, or takes out an active one. A model cannot add it again.

        Examples:
            >>> lesson = memory.playbook.add("Count twice.", by="dana")
            >>> memory.playbook.reject(lesson.id, by="dana", reason="Too slow").status
            'rejected'
        """
        if not (reason := check_words(reason, "reason")):
            raise InvalidInput("a rejection needs a reason")
        with self._book("reject", check_name(by, "by"), reason) as book:
            book.stand(_open_to_decision(book, id, expect).id, "rejected", reason)
            return _whole(book, id)

    def history(self, *, limit: int | None = None) -> History:
        """Lists the newest `limit` versions, or all, with who changed what and why.

        Examples:
            >>> _ = memory.playbook.add("Count twice.", by="dana")
            >>> memory.playbook.history().versions[0].by
            'dana'
        """
        with self._book() as book:
            return versions.history(book, limit)

    def diff(self, old: int, new: int | None = None) -> Diff:
        """Tells what differs between the versions `old` and `new`, which is by default the newest.

        Examples:
            >>> _ = memory.playbook.add("Count twice.", by="dana")
            >>> [change.lesson for change in memory.playbook.diff(0).changes]
            ['L1']
        """
        with self._book() as book:
            return versions.diff(book, old, book.version if new is None else new)

    def rollback(self, version: int, *, by: str, reason: str = "", expect: int | None = None) -> Diff:
        """Goes back to a `version` by making a new one, so it can be undone. Counts stay.

        Examples:
            >>> _ = memory.playbook.add("Count twice.", by="dana")
            >>> memory.playbook.rollback(0, by="dana").new
            2
        """
        why = check_words(reason, "reason") or f"to version {version}"
        with self._book("rollback", check_name(by, "by"), why) as book:
            if expect is not None and check_whole(expect, "expect") != book.version:
                raise Conflict(f"the playbook is at version {book.version}, not {expect}; look at it again")
            return versions.roll_back(book, version)

    def __repr__(self) -> str:
        return f"<Playbook of {self._ledger.name!r}>"


def count_outcome(playbook: Playbook, ids: Sequence[str], helped: bool, task_id: str) -> tuple[Note, ...]:
    """As `record`, but gives only the notes. A lesson's sources grow with each revision, and are not read."""
    with playbook._book("retire", "onceward") as book:
        return _count_outcome(book, ids, helped, task_id)


def _count_outcome(
    book: PlaybookRows, ids: Sequence[str], helped: bool, task_id: str | None
) -> tuple[Note, ...]:
    notes = []
    for lesson in map(book.get, ids):
        if lesson.status == "forgotten" or not _first_outcome(book, lesson, task_id):
            notes.append(Note("not-counted", f"{lesson.id} is forgotten or has this task's outcome"))
            continue
        now = book.count(lesson.id, int(helped), int(not helped))
        keeps_harming = now.harmed >= HARMS_TO_RETIRE and now.harmed > 2 * now.helped
        if keeps_harming and not helped and now.status == "active":
            book.stand(now.id, "retired", reason := f"harmed {now.harmed}, helped {now.helped}")
            notes.append(Note("retired", f"{now.id} was retired: {reason}"))
    return tuple(notes)


def _whole(book: PlaybookRows, lesson_id: str) -> Lesson:
    return book.with_sources([book.get(lesson_id)])[0]


def _check_verdict(verdict: object) -> bool | None:
    if verdict is None or isinstance(verdict, bool):
        return verdict
    raise InvalidInput(f"a verdict must be True, False or None, not {verdict!r}")


def _first_outcome(book: PlaybookRows, lesson: Lesson, task_id: str | None) -> bool:
    if task_id is None:
        return True
    query = "INSERT INTO ow_lesson_outcomes VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    return bool(book.tx.change(query, book.tx.memory, lesson.id, digest(check_name(task_id, "task_id"))))


def _open_to_decision(book: PlaybookRows, lesson_id: str, expect: int | None) -> Lesson:
    lesson = book.get(lesson_id)
    if expect is not None and check_whole(expect, "expect") != lesson.version:
        raise Conflict(
            f"{lesson.id} last changed in version {lesson.version}, not {expect}, and is {lesson.status}; "
            "look at it again"
        )
    if lesson.status not in ("pending", "active"):
        raise Conflict(f"{lesson.id} is {lesson.status}; only a pending or active lesson can be decided on")
    return lesson
