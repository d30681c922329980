"""What all tasks of a run share, and the work in progress on one of them."""

from dataclasses import dataclass, field

from onceward.core.causes import Cause
from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.models.caller import Caller
from onceward.models.chat import ChatModel
from onceward.models.tokens import TokenCounter
from onceward.playbook.sheets import sheet_key
from onceward.tasks.journal import Journal, Row
from onceward.tasks.scorers import Scorer
from onceward.tasks.settings import Settings
from onceward.tasks.task import Task


@dataclass(frozen=True, slots=True)
class Budgets:
    """Tokens for the memory in a prompt, for an answer, and for a curator's reply."""

    tokens: int
    max_tokens: int
    curator_tokens: int

    @classmethod
    def of(cls, settings: Settings, model: ChatModel) -> "Budgets":
        quarter, lessons = model.context_tokens // 4, settings.approach == "playbook"
        for name in ("max_tokens", "curator_tokens"):
            if (reply := getattr(settings, name) or 0) >= model.context_tokens:
                raise InvalidInput(
                    f"{name} is {reply:,}, which leaves no room for a prompt in a context of "
                    f"{model.context_tokens:,} tokens; if {model.name} takes more, raise context_tokens"
                )
        return cls(
            settings.tokens or min(quarter, 2_000 if lessons else 16_000),
            settings.max_tokens or min(quarter, 2_048),
            settings.curator_tokens or min(quarter, 1_024 if lessons else 4_096),
        )


@dataclass(frozen=True, slots=True)
class RunContext:
    settings: Settings
    budgets: Budgets
    model: ChatModel
    scorer: Scorer
    count_tokens: TokenCounter
    journal: Journal

    def start(self, position: int, task: Task) -> "Work":
        given = self.settings.instructions
        instructions = self.scorer.instructions if given is None else given
        question = f"{instructions}\n\n{task.input}" if instructions else task.input
        caller = Caller(self.model, self.count_tokens, temperature=self.settings.temperature)
        return Work(Row(position, task), question, caller, self.journal.key)


@dataclass(slots=True)
class Work:
    """The work in progress on one task.

    Nothing of it is stored until the task ends. `verdict` is the score, where it may gate the memory.
    """

    row: Row
    question: str
    caller: Caller
    run_key: str
    verdict: bool | None = None
    sheets: dict[str, str] = field(default_factory=dict)

    def note(self, cause: Cause, message: str) -> None:
        if (note := Note(cause, message)) not in self.row.notes:
            self.row.notes.append(note)

    def add_sheet(self, text: str) -> str:
        """The key under which this text will be stored."""
        keys = {known: key for key, known in self.sheets.items()}
        key = keys.get(text) or sheet_key(self.run_key, self.row.position + 1, len(self.sheets))
        self.sheets[key] = text
        return key
