"""Deciding whether an answer is right."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.formats.modules import load_module
from onceward.tasks.arithmetic import is_numeral, tokens_of, value_of
from onceward.tasks.task import Task

# Given a task and an answer: right, wrong, or None where it cannot tell.
Check = Callable[[Task, str], bool | None]

_WRAPPED = re.compile(
    r"\$(.+)\$|\*\*(.+)\*\*|`(.+)`|\\\((.+)\\\)|\\(?:boxed|text)\{(.+)\}|\"(.+)\"|(.+)\.", re.DOTALL
)
_NUMBER = re.compile(
    r"[-+]?(?=\.?[0-9])(?:[0-9]*|[1-9][0-9]{0,2}(?:,[0-9]{3})+)(?:\.[0-9]+)?(?:e[-+]?[0-9]{1,3})?"
)
# 12,5 and 2 500 may each be a number or a list.
_NUMBER_OR_LIST = re.compile(r"-?(?:[0-9][0-9. ]*,[0-9]{1,2}|[1-9][0-9]{0,2}(?: [0-9]{3})+(?:\.[0-9]+)?)")
# Full-width forms and the minus sign. NFKC would go too far: it reads 2² as 22.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {ord("−"): ord("-")}
_OPTION = re.compile(r"^[ \t]*\(?([a-z])[).:][ \t]+(.+)$", re.IGNORECASE | re.MULTILINE)
_LETTER = re.compile(r"(?:option |answer:? )?(?:\(?([a-z])\)?|\(?([a-z])[).:] (.+))")


@dataclass(frozen=True, slots=True)
class Scorer:
    """A way of judging answers.

    `instructions` go before each task. `misfit` says why a task is not of the kind that it scores.
    """

    name: str
    check: Check
    needs_target: bool = True
    instructions: str = ""
    misfit: Callable[[Task], str | None] = lambda task: None

    def score(self, task: Task, answer: str | None) -> bool | None:
        if self.needs_target and task.target is None:
            return None
        return False if answer is None else self.check(task, answer)

    def reads_target(self, task: Task) -> bool:
        """Tells whether it looks at the task's target. A user's function is handed that, so is taken to."""
        return task.target is not None and (self.needs_target or self is not SCORERS.get(self.name))


def _bare(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).translate(_TO_ASCII).casefold().split())
    for _ in range(8):
        if match := _WRAPPED.fullmatch(text):
            text = match[match.lastindex or 0].strip()
    return text


def _exact(task: Task, answer: str) -> bool:
    given, target = _bare(answer), _bare(task.target or "")
    if _NUMBER.fullmatch(given) and _NUMBER.fullmatch(target):
        return Decimal(given.replace(",", "")) == Decimal(target.replace(",", ""))
    return given == target


def _choice(task: Task, text: str) -> str | None:
    """The letter that a text names, by itself or by the option's words. None if it names several."""
    options = {_bare(words): letter.casefold() for letter, words in _OPTION.findall(task.input)}
    text = _bare(text)
    if not (match := _LETTER.fullmatch(text)):
        return options.get(text)
    letter, rest = match[1] or match[2], match[3] or ""
    hedged = rest not in options and re.search(r"(?:^|\s)\(?[a-z]\)", rest)
    return None if hedged or options.get(rest, letter) != letter else letter


def _multiple_choice(task: Task, answer: str) -> bool:
    chosen = _choice(task, answer)
    return chosen is not None and chosen == _choice(task, task.target or "")


def _no_option(task: Task) -> str | None:
    if task.target is not None and _choice(task, task.target) is None:
        return "its target is neither a letter nor one of its options"
    return None


def _numbers(tokens: list[str]) -> list[Fraction]:
    return sorted(Fraction(token) for token in tokens if is_numeral(token))


def _game_of_24(task: Task, answer: str) -> bool:
    tokens = tokens_of(_bare(answer))
    if tokens[-2:] == ["=", "24"]:
        del tokens[-2:]
    return value_of(tokens) == 24 and _numbers(tokens) == _numbers(tokens_of(task.input))


def _not_four_numbers(task: Task) -> str | None:
    numbers = list(filter(is_numeral, tokens_of(task.input)))
    if len(numbers) != 4:
        return f"its input must hold four numbers, not {len(numbers)}"
    return "its numbers are too long" if max(map(len, numbers)) > 100 else None


def _equation(task: Task, answer: str) -> bool:
    puzzle, filled = tokens_of(task.input), tokens_of(_bare(answer))
    if "=" not in filled:
        filled += puzzle[puzzle.index("=") :]
    if len(filled) != len(puzzle):
        return False
    if not all(new in "+-*/" if old == "?" else new == old for old, new in zip(puzzle, filled, strict=True)):
        return False
    left, right = _sides(filled)
    return left is not None and left == right


def _sides(tokens: list[str]) -> tuple[Fraction | None, Fraction | None]:
    middle = tokens.index("=")
    return value_of(tokens[:middle]), value_of(tokens[middle + 1 :])


def _not_an_equation(task: Task) -> str | None:
    tokens = ["+" if token == "?" else token for token in tokens_of(task.input)]
    if "?" not in task.input or "=" not in tokens or None in _sides(tokens):
        return "its input must be an equation such as 2 ? 3 ? 4 = 14"
    return None


SCORERS = {
    scorer.name: scorer
    for scorer in (
        Scorer("exact", _exact),
        Scorer("multiple-choice", _multiple_choice, True, "Answer with one option's letter.", _no_option),
        Scorer(
            "game-of-24",
            _game_of_24,
            False,
            "Make 24 from these four numbers, using each once, with + - * / and brackets. "
            "Answer with the expression.",
            _not_four_numbers,
        ),
        Scorer(
            "equation",
            _equation,
            False,
            "Put one of + - * / in place of each ? so that the equation holds, under the usual order of "
            "operations. Add no brackets. Answer with the whole equation.",
            _not_an_equation,
        ),
    )
}


def find_scorer(given: str | Check) -> Scorer:
    """A built-in scorer by name, a function, or one named as `module:function` or `file.py:function`."""
    if callable(given):
        return _users(getattr(given, "__qualname__", type(given).__name__) + "()", given)
    if given in SCORERS:
        return SCORERS[given]
    place, _, name = given.rpartition(":")
    if not place:
        raise InvalidInput(f"unknown scorer {given!r}; use {', '.join(SCORERS)}, or FILE.py:FUNCTION")
    if not callable(function := getattr(load_module(place, "the scorer"), name, None)):
        raise InvalidInput(f"{place} has no function {name!r}")
    return _users(given, function)


def _users(name: str, function: Check) -> Scorer:
    def check(task: Task, answer: str) -> bool | None:
        try:
            verdict = function(task, answer)
            is_verdict = verdict in (True, False, None)  # An array raises here.
        except (Exception, SystemExit) as error:
            problem = f"{type(error).__name__}: {error}"
            raise InvalidInput(f"the scorer {name} failed on {task.id}: {problem}") from error
        if not is_verdict:
            raise InvalidInput(f"the scorer {name} must return True, False or None, not {verdict!r}")
        return None if verdict is None else bool(verdict)

    return Scorer(name, check, needs_target=False)


def check_fit(scorer: Scorer, tasks: list[Task], what: str = "task") -> None:
    for number, task in enumerate(tasks, 1):
        if problem := scorer.misfit(task):
            raise InvalidInput(f"the scorer {scorer.name} cannot score {what} {number}: {problem}")


def caveats_for_targets(scorer_name: str, tasks: list[Task]) -> tuple[Note, ...]:
    """Returns notes on where the scorer `exact` is likely to take right answers for wrong."""
    if scorer_name != "exact":
        return ()
    if tasks and not any(map(_not_an_equation, tasks)):
        return (
            Note("scorer", "an equation can balance in ways other than its target; use --scorer equation"),
        )
    unclear = [task.target for task in tasks if _NUMBER_OR_LIST.fullmatch(_bare(task.target or ""))]
    if not unclear:
        return ()
    message = f"targets such as {unclear[0]!r} were compared as text; write a number as 1234.5"
    return (Note("ambiguous-target", message),)
