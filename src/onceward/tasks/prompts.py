"""The built-in prompts, and reading the tags in a reply."""

import re

from onceward.core.errors import InvalidInput
from onceward.playbook.prompt_templates import PLACEHOLDER

EMPTY = "(empty)"

GENERATOR = """\
Solve the task below. The notes come from earlier tasks. Use what applies and check it, since notes can be \
wrong. If a note that you use has an id in square brackets, cite it with its brackets.

Notes:
[[CHEATSHEET]]

Task:
[[QUESTION]]

Work it out, then end with the final answer alone between <answer> and </answer>."""

CUMULATIVE = """\
You keep a sheet of methods that help with tasks like the one below. Here are the sheet, the latest task and \
an attempt at it, which may be wrong.

Sheet:
[[PREVIOUS_CHEATSHEET]]

Task:
[[QUESTION]]

Attempt:
[[MODEL_ANSWER]]

Write the sheet again with whatever this attempt teaches that carries over to other tasks. Your text \
replaces the old sheet, so copy out in full all that should stay. Keep it short. Put it between \
<cheatsheet> and </cheatsheet>."""

SYNTHESIS = """\
You prepare a sheet of methods for someone who is about to solve a task. Here are the last sheet, attempts \
at similar tasks, which may be wrong, and the coming task.

Last sheet:
[[PREVIOUS_CHEATSHEET]]

Similar tasks:
[[PREVIOUS_INPUT_OUTPUT_PAIRS]]

Coming task:
[[NEXT_INPUT]]

Write the methods that will help with the coming task, without solving it. The reader sees only your text, \
so copy out in full all that should stay. Keep it short. Put it between <cheatsheet> and </cheatsheet>."""

CODE_OFFER = """\
You can run Python. To do so, end your reply with one ```python block that prints what you need, and give no \
answer yet. You will be sent its output."""

ANOTHER_ROUND = "Your earlier answers to this task, which nobody has checked:\n{answers}\nSolve it afresh."

_CODE = re.compile(r"```(?:python3?|py)[ \t]*\n(.*?)```", re.DOTALL | re.IGNORECASE)
_FINAL_LINE = re.compile(r"^[*# ]*final answer[* ]*:[*\s]*(?:```\w*\s+)?(.+)", re.IGNORECASE | re.MULTILINE)
# Dynamic Cheatsheet's own prompts ask for these words after a block that should be run.
_RUN_MARK = "EXECUTE CODE!"


def check_template(template: str, like: str, what: str, needed: str) -> None:
    """Refuses a placeholder that would go unfilled, or the lack of one that the prompt is useless without."""
    allowed, found = PLACEHOLDER.findall(like), PLACEHOLDER.findall(template)
    if unknown := [name for name in found if name not in allowed]:
        names = ", ".join(f"[[{name}]]" for name in allowed)
        raise InvalidInput(f"{what} has [[{unknown[0]}]], which nothing fills here; it can use {names}")
    if needed not in found:
        raise InvalidInput(f"{what} needs [[{needed}]]")


def last_tagged(text: str, tag: str) -> str | None:
    """What the last opening tag encloses. None if there is none, or it is never closed."""
    *before, last = re.split(f"<{tag}>", text, flags=re.IGNORECASE)
    inside, *after = re.split(f"</{tag}>", last, flags=re.IGNORECASE)
    return inside.strip() if before and after else None


def answer_in(output: str) -> str | None:
    if "<answer>" in output.casefold():
        return last_tagged(output, "answer") or None
    lines = _FINAL_LINE.findall(output)
    return lines[-1].strip("* ") or None if lines else None


def code_to_run(reply: str) -> tuple[str, str] | None:
    """The reply up to its request to run code, and that code. What follows the request is only a guess."""
    asked, marked, _ = reply.partition(_RUN_MARK)
    blocks = _CODE.findall(asked)
    return (asked + marked, blocks[-1]) if blocks and (marked or answer_in(reply) is None) else None
