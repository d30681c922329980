"""Getting an answer to one task from the generator."""

from onceward.core.causes import passed_on
from onceward.models.chat import ChatRequest, Message, ModelError
from onceward.playbook.prompt_templates import fill
from onceward.tasks import prompts
from onceward.tasks.approaches.base import Approach
from onceward.tasks.journal import Step
from onceward.tasks.work import RunContext, Work

# These are the task's own result. Any other failure is the server's, and stops the run so that it can resume.
_TASK_FAILURES = ("cut-off", "empty-reply", "refusal", "overflow", "over-budget")
_MOST_CODE_RUNS = 3
# A tokenizer may count a filled template as a little more than its parts.
_SLACK_TOKENS = 16


def answer(bench: RunContext, approach: Approach, work: Work) -> None:
    """Runs every round, and scores the last."""
    row = work.row
    for number in range(bench.settings.rounds):
        if number:
            approach.between_rounds(work)
        room = work.caller.room(_request(bench, _messages(bench, work, ""))) - _SLACK_TOKENS
        room //= max(bench.settings.generator_template.count("[[CHEATSHEET]]"), 1)
        text, key = approach.recall(work, max(min(bench.budgets.tokens, room), 0))
        row.memory_tokens = max(row.memory_tokens, bench.count_tokens(text))
        row.steps.append(_converse(bench, work, _messages(bench, work, text or prompts.EMPTY)))
        row.steps[-1].shown = key
    if row.answer is None:
        work.note("no-answer", "the output holds no answer between <answer> and </answer>")
    row.correct = bench.scorer.score(row.task, row.answer)


def _messages(bench: RunContext, work: Work, memory: str) -> list[Message]:
    parts = [fill(bench.settings.generator_template, {"QUESTION": work.question, "CHEATSHEET": memory})]
    if work.row.steps:
        earlier = (f"Round {n}: {step.answer or 'none'}" for n, step in enumerate(work.row.steps, 1))
        parts.append(prompts.ANOTHER_ROUND.format(answers="\n".join(earlier)))
    if bench.settings.sandbox:
        parts.append(prompts.CODE_OFFER)
    return [{"role": "user", "content": "\n\n".join(parts)}]


def _request(bench: RunContext, messages: list[Message]) -> ChatRequest:
    return ChatRequest(tuple(messages), "solve", bench.budgets.max_tokens)


def _converse(bench: RunContext, work: Work, messages: list[Message]) -> Step:
    sandbox, reply = bench.settings.sandbox, _reply(bench, work, messages)
    for runs_left in reversed(range(_MOST_CODE_RUNS)):
        if not sandbox or not (asked := prompts.code_to_run(reply)):
            break
        said, code = asked
        done = sandbox.run(code)
        if done.cause:
            work.note(passed_on(done.cause), "the model's code did not end well")
        result = (
            f"Output of the code{f' ({done.cause})' if done.cause else ''}:\n{done.output or '(nothing)'}"
        )
        result += "" if runs_left else "\nNo more code can be run. Give your answer now."
        messages += [{"role": "assistant", "content": said}, {"role": "user", "content": result}]
        reply = _reply(bench, work, messages)
    transcript = [message["content"] for message in messages[1:]]
    return Step("\n\n".join([*transcript, reply]), prompts.answer_in(reply))


def _reply(bench: RunContext, work: Work, messages: list[Message]) -> str:
    try:
        return work.caller.complete(_request(bench, messages)).text
    except ModelError as error:
        if error.cause not in _TASK_FAILURES:
            raise
        work.note(passed_on(error.cause), f"the generator failed: {error.message}")
        return work.caller.calls[-1].text
