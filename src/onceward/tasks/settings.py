"""What decides a run's results. A run resumes only under the settings with which it began."""

from dataclasses import dataclass, fields
from os import PathLike
from typing import Any

from onceward.core.errors import InvalidInput
from onceward.core.results import to_plain
from onceward.core.values import check_text, check_whole, digest
from onceward.tasks import prompts
from onceward.tasks.sandbox import Sandbox
from onceward.tasks.scorers import Check

SHEET_APPROACHES = ("retrieval-synthesis", "cumulative", "cumulative-retrieval")
RETRIEVING_APPROACHES = ("retrieval", "retrieval-synthesis", "cumulative-retrieval")
APPROACHES = ("none", "full-history", "retrieval", *SHEET_APPROACHES, "playbook")
GATES = ("verifier", "approval", "none")
_TEXTS = ("instructions", "initial_sheet", "generator_template", "curator_template")
_LEAST = {
    "k": 1,
    "rounds": 1,
    "tokens": 1,
    "max_tokens": 1,
    "curator_tokens": 1,
    "shuffle": 0,
    "validate_every": 1,
}
_ONLY_FOR = {
    "guards": (*SHEET_APPROACHES, "playbook"),
    "initial_sheet": (*SHEET_APPROACHES, "playbook"),
    "curator_template": (*SHEET_APPROACHES, "playbook"),
    "embeddings": RETRIEVING_APPROACHES,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """What decides the results of `solve`. A budget left at None follows from the model's context.

    Args:
        approach: How earlier tasks reach the next one, such as "playbook", "cumulative" or "none".
        scorer: "exact", "multiple-choice", "game-of-24", "equation", or a function of task and answer.
        gate: With "verifier" the scorer's verdict gates what is kept, with "approval" lessons also wait for a
            person, and with "none" verdicts are only reported.
        guards: Rejects a sheet that is from a wrong answer, is cut off, holds a placeholder, passes the
            budget or halves in length.
        k: How many earlier pairs are retrieved.
        rounds: Attempts at each task, each seeing the earlier answers.
        tokens: The budget for memory in a prompt.
        max_tokens: The longest answer.
        curator_tokens: The longest reply of the curator's.
        temperature: None means the server's default.
        shuffle: A seed for the order of the tasks.
        instructions: Go before each task, in place of the scorer's own.
        initial_sheet: The first sheet. For the playbook, each paragraph becomes an approved lesson.
        generator_template: Has the placeholders `[[QUESTION]]` and `[[CHEATSHEET]]`.
        curator_template: Has `[[QUESTION]]`, `[[MODEL_ANSWER]]` and `[[PREVIOUS_CHEATSHEET]]`. For
            "retrieval-synthesis", the first two give way to `[[NEXT_INPUT]]` and
            `[[PREVIOUS_INPUT_OUTPUT_PAIRS]]`.
        embeddings: A CSV file of `input,tokens,embedding`, in place of the store's embedder.
        validate_every: How many tasks pass between validations.
        sandbox: Runs the Python that the model writes.
    """

    approach: str = "playbook"
    scorer: str | Check = "exact"
    gate: str = "verifier"
    guards: bool = False
    k: int = 3
    rounds: int = 1
    tokens: int | None = None
    max_tokens: int | None = None
    curator_tokens: int | None = None
    temperature: float | None = None
    shuffle: int | None = None
    instructions: str | None = None
    initial_sheet: str | None = None
    generator_template: str = prompts.GENERATOR
    curator_template: str | None = None
    embeddings: str | PathLike[str] | None = None
    validate_every: int = 1
    sandbox: Sandbox | None = None

    def __post_init__(self) -> None:
        for name, choices in (("approach", APPROACHES), ("gate", GATES)):
            if (value := getattr(self, name)) not in choices:
                raise InvalidInput(f"unknown {name} {value!r}; use one of {', '.join(choices)}")
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None:
                check_whole(value, name, least)
        for name in _TEXTS:
            check_text(getattr(self, name) or "", name)
        for name, approaches in _ONLY_FOR.items():
            if getattr(self, name) and self.approach not in approaches:
                raise InvalidInput(f"{name} is for {', '.join(approaches)}, not for {self.approach}")
        if self.gate == "approval" and self.approach != "playbook":
            raise InvalidInput("only the playbook approach can hold changes for approval")
        if self.temperature is not None and not 0 <= self.temperature <= 2:
            raise InvalidInput(f"temperature must be from 0 to 2, not {self.temperature}")
        self._check_templates()

    def _check_templates(self) -> None:
        for needed in ("QUESTION",) if self.approach == "none" else ("QUESTION", "CHEATSHEET"):
            prompts.check_template(
                self.generator_template, prompts.GENERATOR, "the generator's template", needed
            )
        if self.curator_template is not None:
            synthesis = self.approach == "retrieval-synthesis"
            like = prompts.SYNTHESIS if synthesis else prompts.CUMULATIVE
            needed = "PREVIOUS_INPUT_OUTPUT_PAIRS" if synthesis else "MODEL_ANSWER"
            prompts.check_template(self.curator_template, like, "the curator's template", needed)

    @property
    def gated(self) -> bool:
        """Whether verdicts decide what is kept."""
        return self.gate != "none" and (self.guards or self.approach == "playbook")

    def recorded(self, **resolved: Any) -> dict[str, Any]:
        """Returns the settings as a run stores them: texts by their hash, and `resolved` in place."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        hashes = {name: values[name] and f"sha256:{digest(values[name])[:12]}" for name in _TEXTS}
        plain: dict[str, Any] = to_plain(values | hashes | resolved)
        return plain
