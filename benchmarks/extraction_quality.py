"""Precision and recall of extraction on the chats in `people/`, read one turn at a time.

    python benchmarks/extraction_quality.py tomasz amara --model NAME --model-url URL [--cache FILE] [--show]

Without a model, a script gives the labels back, which measures what `ask` makes of perfect extraction.
"""

import argparse
import json
import re
import shelve
from collections import Counter
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path

import onceward
from onceward.models import OpenAIChat, ScriptedModel
from onceward.models.caller import request_key, total_usage
from onceward.views.keywords import keywords

PEOPLE = Path(__file__).with_name("people")
ENDINGS = ("remove", "retract")


def chat_of(person):
    """The messages, and the questions that follow them."""
    lines = [
        json.loads(line) for line in (PEOPLE / f"{person}.jsonl").read_text(encoding="utf-8").splitlines()
    ]
    return [line for line in lines if "text" in line], [line for line in lines if "question" in line]


def perfect_model(messages):
    labels = {message["text"]: message for message in messages if message["role"] == "user"}

    def reply(request):
        lines = [json.loads(line) for line in request.messages[-1]["content"].splitlines()]
        return {
            kind: [
                {"message": line["message"], "value": None, **label}
                for line in lines
                for label in labels[line["text"]].get(kind, ())
                if not label.get("optional")
            ]
            for kind in ("facts", "occurrences")
        }

    return ScriptedModel(reply)


class Remembering:
    """A model that answers a request it has seen from a file."""

    def __init__(self, model, replies):
        self.name, self.context_tokens = model.name, model.context_tokens
        self._model, self._replies = model, replies

    def complete(self, request, on_text=None):
        if (key := request_key(request)) not in self._replies:
            self._replies[key] = self._model.complete(request)
            self._replies.sync()
        return self._replies[key]


def remember(memory, messages, model):
    """Stores the chat, extracting after each of the person's messages. Returns the extractions."""
    extractions = []
    for message in messages:
        memory.append(**{key: message[key] for key in ("id", "at", "thread", "role", "text")})
        if message["role"] == "user":
            extractions.append(memory.extract(model, commit=True, reply_tokens=600))
    return extractions


def words(text):
    return keywords(str(text).replace("_", " "))


def is_among(given, spellings):
    """Whether the words of one spelling hold all of the other's."""
    mine = words(given)
    return any(mine and theirs and (mine <= theirs or theirs <= mine) for theirs in map(words, spellings))


def is_right_fact(found, label):
    change = "retract" if found.get("retracted") else found.get("change", "set")
    return (
        (change in ENDINGS) == (label["change"] in ENDINGS)
        and is_among(found["subject"], [label["subject"], *label.get("subjects", ())])
        and is_among(found["field"], [label["field"], *label.get("fields", ())])
        and (
            "retract" in (change, label["change"])
            or is_among(found["value"], [label["value"], *label.get("values", ())])
        )
    )


def is_right_occurrence(found, label):
    """The right person and thing, and if the message gives a day, a period that holds it."""
    day = label["date"] and datetime.fromisoformat(label["date"]).replace(tzinfo=UTC)
    return (
        is_among(found["subject"], [label["subject"], *label.get("subjects", ())])
        and any(words(word) <= words(found["what"]) for word in label["words"])
        and (not day or found["ts"] <= day < found["until"])
    )


def score(kind, found, messages, is_right, show):
    """Counts findings that are right and wrong, and labels that are found and missed."""
    counts = Counter()
    for message in messages:
        mine, labels = [each for each in found if each["source"] == message["id"]], message.get(kind, ())
        required = [label for label in labels if not label.get("optional") and not label.get("same_as")]
        for label in required:
            is_found = any(is_right(each, label) for each in mine)
            counts["found" if is_found else "missed"] += 1
            if show and not is_found:
                print(
                    "missed",
                    message["id"],
                    [label.get(key) for key in ("change", "subject", "field", "value", "what")],
                )
        for each in mine:
            if any(is_right(each, label) for label in required):
                counts["right"] += 1
            elif not any(is_right(each, label) for label in labels if label.get("optional")):
                counts["wrong"] += 1
                if show:
                    print("WRONG ", message["id"], *(str(value)[:40] for value in each.values()), sep=" | ")
    return counts


def judge_answers(memory, questions, now, show):
    counts = Counter()
    for asked in questions:
        answer = memory.ask(asked["question"], now=now)
        value = answer.results[0].value if answer.results else None
        if "current" in asked:
            facts = " ".join(f"{fact.subject} {fact.value}" for fact in answer.facts)
            outcomes = {
                "current value among the facts shown": all(
                    words(each) <= words(facts) for each in asked["current"]
                ),
                "no outdated value unmarked": not unmarked(memory, answer, asked["outdated"]),
            }
        elif "count" in asked:
            outcomes = {"occurrence question right": value == asked["count"]}
        else:
            listed = value if isinstance(value, list) else [value or ""]
            is_whole = all(any(words(item) <= words(each) for each in listed) for item in asked["items"])
            outcomes = {"occurrence question right": is_whole and len(listed) == len(asked["items"])}
        for name, is_right in outcomes.items():
            counts[name, is_right] += 1
            if show and not is_right:
                print(
                    "not so:",
                    name,
                    "|",
                    asked["question"],
                    "|",
                    value,
                    unmarked(memory, answer, asked.get("outdated", ())),
                )
    return counts


def unmarked(memory, answer, outdated):
    """What the context shows of these values with no mark: a fact, or a message from before they ended."""
    found = []
    for value in outdated:
        ends = [
            member.valid_until
            for fact in memory.sql("select distinct subject, field from fact_versions").rows
            for member in memory.state.members(*fact)
            if member.valid_until and is_among(member.value, [value])
        ]
        found += [
            fact
            for fact in answer.facts
            if value in (fact.value if isinstance(fact.value, list) else [fact.value])
        ]
        for name, head, text in re.findall(r"^\[(\S+)\]((?: \w+| \(.*?\))*): (.*)", answer.text, re.M):
            is_old = not ends or memory.get(name).at < max(ends)
            if is_old and value.casefold() in text.casefold() and "OUTDATED" not in head:
                found.append(name)
    return found


def measure(person, model, *, show=False, **options):
    messages, questions = chat_of(person)
    now = datetime.fromisoformat(messages[-1]["at"]) + timedelta(days=1)
    with onceward.open(":memory:", clock=lambda: now, **options) as store:
        memory = store.memory(person)
        extractions = remember(memory, messages, model or perfect_model(messages))
        facts = [
            {"source": event.fact["evidence"][0], "subject": event.subject, **event.fact}
            for event in memory.events(kind="fact")
            if event.fact["committed"]
        ]
        rows = memory.sql("select * from occurrences")
        happened = [dict(zip(rows.columns, row, strict=True)) for row in rows.rows]
        usage = total_usage(call for extraction in extractions for call in extraction.calls)
        return {
            "facts": score("facts", facts, messages, is_right_fact, show),
            "occurrences": score("occurrences", happened, messages, is_right_occurrence, show),
            "answers": judge_answers(memory, questions, now, show),
            "cost": Counter(
                messages=len(extractions),
                **(
                    {"in": usage.input_tokens, "out": usage.output_tokens, "cached": usage.cached_tokens or 0}
                    if usage
                    else {}
                ),
            ),
        }


def report(name, totals):
    print(name)
    for kind in ("facts", "occurrences"):
        right, wrong, found, missed = (totals[kind][key] for key in ("right", "wrong", "found", "missed"))
        print(
            f"  {kind}: precision {right / max(right + wrong, 1):.0%} ({right} of {right + wrong}), "
            f"recall {found / (found + missed):.0%} ({found} of {found + missed})"
        )
    answers, cost = totals["answers"], totals["cost"]
    for outcome in dict.fromkeys(outcome for outcome, _ in answers):
        print(f"  {outcome}: {answers[outcome, True]} of {answers[outcome, True] + answers[outcome, False]}")
    if cost["in"]:
        sent, cached, written = (cost[key] / cost["messages"] for key in ("in", "cached", "out"))
        print(f"  tokens a message: {sent:.0f} in ({cached:.0f} of them cached), {written:.0f} out")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("people", nargs="+")
    parser.add_argument("--model")
    parser.add_argument("--model-url")
    parser.add_argument("--cache", help="a file that keeps the model's replies")
    parser.add_argument("--show", action="store_true", help="print each mistake")
    given = parser.parse_args()
    with shelve.open(given.cache) if given.cache else nullcontext() as replies:
        model = given.model and OpenAIChat(
            given.model,
            url=given.model_url,
            context_tokens=4096,
            timeout_seconds=600,
            extra={"temperature": 0},
        )
        model = Remembering(model, replies) if model and given.cache else model
        results = {person: measure(person, model, show=given.show) for person in given.people}
    for person, totals in results.items():
        report(person, totals)
    if len(results) > 1:
        parts = next(iter(results.values()))
        report(
            "together", {part: sum((each[part] for each in results.values()), Counter()) for part in parts}
        )


if __name__ == "__main__":
    main()
