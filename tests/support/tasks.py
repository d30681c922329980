"""Sums to solve, and a model that plays both generator and curator for them."""

import json
import re

from onceward.models import ScriptedModel
from onceward.tasks import Task


def sums(count, start=1):
    return [Task(f"What is {n} plus 7000?", str(n + 7000), f"t{n}") for n in range(start, start + count)]


def current(prompt):
    """The number in the task at hand. Earlier tasks are quoted, so they do not start a line."""
    return int(re.findall(r"^What is (\d+) plus", prompt, re.MULTILINE)[-1])


def play(prompt, *, wants_json=False, wrong=()):
    n = current(prompt)
    if wants_json:
        return json.dumps({"changes": [{"op": "add", "text": f"Tip number {n}: mind the carry."}]})
    if "<cheatsheet>" in prompt:
        tips = dict.fromkeys([*re.findall(r"Tip number \d+", prompt), f"Tip number {n}"])
        return f"<cheatsheet>{'; '.join(tips)}</cheatsheet>"
    return f"Working on sum {n}. <answer>{-1 if n in wrong else n + 7000}</answer>"


def adder(*, wrong=(), curator=None, generator=None, **options):
    """`curator` and `generator` are given the prompt, and return a reply or None for the usual one."""

    def reply(request):
        prompt = request.messages[-1]["content"]
        special = curator if request.purpose == "curate" else generator
        return (special and special(prompt)) or play(prompt, wants_json=bool(request.schema), wrong=wrong)

    return ScriptedModel(reply, **options)


def prompts(model, purpose="solve"):
    return [request.messages[-1]["content"] for request in model.requests if request.purpose == purpose]


def causes(row):
    return [note["cause"] for note in row["onceward"]["notes"]]


class ByNumber:
    """Sums are near each other when their numbers are."""

    name, dimensions = "by-number", 2

    def embed(self, texts, *, purpose):
        return [[10, int(re.search(r"\d+|$", text)[0] or 0)] for text in texts]
