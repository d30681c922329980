"""The approaches in which a curator writes one whole sheet."""

from collections.abc import Mapping

from onceward.core.causes import passed_on
from onceward.core.results import Note
from onceward.models.chat import ChatRequest, ModelError
from onceward.playbook.prompt_templates import excerpt, fill
from onceward.tasks import prompts, sheet_guards
from onceward.tasks.approaches.base import Approach, Shown
from onceward.tasks.approaches.pairs import Retrieval, as_shown
from onceward.tasks.work import RunContext, Work


class _WholeSheet(Approach):
    template: str
    fallback: str

    def _first_time(self, work: Work) -> int:
        """The position at which the run first met this task."""
        return min(self.bench.journal.positions_of(work.row.task), default=work.row.position)

    def _standing(self, work: Work) -> Shown:
        """The sheet in force. For a repeated task, the one from before the task could have shaped it."""
        if written := [step.written for step in work.row.steps if step.written]:
            return Shown(work.sheets[written[-1]], written[-1])
        if (first := self._first_time(work)) < work.row.position:
            work.note("same-task", "the sheet from before this task first came was used, and none is kept")
        key, text = self.bench.journal.standing_sheet(first)
        return Shown(text, key)

    def _keep(self, work: Work, key: str | None) -> None:
        repeated = self._first_time(work) < work.row.position
        work.row.sheet = (
            key if key and not repeated else self.bench.journal.standing_sheet(work.row.position)[0]
        )

    def _fitted(self, work: Work, sheet: Shown, tokens: int) -> Shown:
        if (text := excerpt(sheet.text, tokens, self.bench.count_tokens)) == sheet.text:
            return sheet
        work.note("cut", f"the sheet was cut to {tokens:,} tokens for the prompt")
        return as_shown(work, text)

    def _write(self, work: Work, old: str, values: Mapping[str, str], elastic: str) -> Shown | None:
        """The curator's sheet, or None with notes on why not. `elastic` names the value to cut if need be."""
        sheet = self._ask(work, {"PREVIOUS_CHEATSHEET": old or prompts.EMPTY, **values}, elastic)
        if isinstance(sheet, Note):
            return self._fall_back(work, [sheet])
        if self.bench.settings.guards:
            objections = sheet_guards.objections(old, sheet, work.verdict)
            merged = sheet_guards.without_repeats(sheet)
            if self.bench.count_tokens(merged) > self.bench.budgets.tokens:
                objections.append(Note("over-budget", "it is larger than the budget"))
            if objections:
                return self._fall_back(work, objections)
            if merged != sheet:
                work.note("merged", "entries that repeat others were dropped from the sheet")
            sheet = merged
        return as_shown(work, sheet)

    def _fall_back(self, work: Work, reasons: list[Note]) -> Shown | None:
        for reason in reasons:
            work.note(reason.cause, f"no new sheet: {reason.message}")
        work.note("fallback", self.fallback)
        return None

    def _ask(self, work: Work, values: dict[str, str], elastic: str) -> str | Note:
        def request(text: str) -> ChatRequest:
            prompt = fill(self.bench.settings.curator_template or self.template, values | {elastic: text})
            return ChatRequest(
                [{"role": "user", "content": prompt}], "curate", self.bench.budgets.curator_tokens
            )

        whole = values[elastic]
        fitted = excerpt(whole, work.caller.room(request("")) - 8, self.bench.count_tokens) or whole
        if fitted != whole:
            work.note("cut", "the curator's prompt was cut to fit")
        try:
            reply = work.caller.complete(request(fitted)).text
        except ModelError as error:
            return Note(passed_on(error.cause), error.message)
        sheet = prompts.last_tagged(reply, "cheatsheet")
        if sheet is None and "<cheatsheet>" in reply.casefold():
            return Note("cut-off", "the reply never closes its <cheatsheet>")
        return sheet or Note("no-sheet", "the reply holds nothing between <cheatsheet> and </cheatsheet>")


class Cumulative(_WholeSheet):
    """A standing sheet, rewritten after each answer. With `retrieval`, the nearest pairs are shown too."""

    template = prompts.CUMULATIVE
    fallback = "the old sheet stays"

    def __init__(self, bench: RunContext, retrieval: Retrieval | None = None) -> None:
        super().__init__(bench)
        self._retrieval = retrieval

    def recall(self, work: Work, tokens: int) -> Shown:
        sheet = self._fitted(work, self._standing(work), tokens)
        if self._retrieval:
            start = f"{sheet.text}\n\n" if sheet.text else ""
            if pairs := self._retrieval.pairs(work, tokens - self.bench.count_tokens(start) - 1):
                return as_shown(work, start + pairs)
        return sheet

    def between_rounds(self, work: Work) -> None:
        # Guards wait for the verdict, which must not shape the prompt of a later round.
        if not self.bench.settings.guards:
            self._rewrite(work)

    def reflect(self, work: Work) -> None:
        if work.verdict is False:
            work.note("failed-attempt", "a wrong answer does not change the sheet")
        elif self._first_time(work) == work.row.position:
            self._rewrite(work)
            if self.bench.settings.guards and work.verdict is None and work.row.steps[-1].written:
                work.note("unverified", "the sheet changed on an answer that nothing checked")
        self._keep(work, self._standing(work).key)

    def _rewrite(self, work: Work) -> None:
        values = {"QUESTION": work.question, "MODEL_ANSWER": work.row.output}
        if work.row.output and (new := self._write(work, self._standing(work).text, values, "MODEL_ANSWER")):
            work.row.steps[-1].written = new.key


class Synthesis(_WholeSheet):
    """A sheet written for each task before it is answered, from the nearest pairs and the last sheet."""

    template = prompts.SYNTHESIS
    fallback = "the generator was shown the retrieved pairs themselves"

    def __init__(self, bench: RunContext, retrieval: Retrieval) -> None:
        super().__init__(bench)
        self._retrieval = retrieval
        self._sheet: Shown | None = None

    def recall(self, work: Work, tokens: int) -> Shown:
        if not work.row.steps:
            pairs = self._retrieval.pairs(work, self.bench.budgets.tokens)
            values = {"PREVIOUS_INPUT_OUTPUT_PAIRS": pairs or prompts.EMPTY, "NEXT_INPUT": work.question}
            self._sheet = self._write(work, self._standing(work).text, values, "PREVIOUS_INPUT_OUTPUT_PAIRS")
        return (
            self._fitted(work, self._sheet, tokens) if self._sheet else self._retrieval.recall(work, tokens)
        )

    def reflect(self, work: Work) -> None:
        self._keep(work, self._sheet.key if self._sheet else None)
