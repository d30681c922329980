"""Questions as people word them, about several sorts of history, against answers in plain Python."""

import statistics
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest

import onceward
from tests.conftest import Clock
from tests.context import histories


def questions():
    """By history, each question and the expression for its answer."""
    found = {}
    for line in Path(__file__).with_name("everyday_questions.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            of_history = found.setdefault(line.strip("[]"), {})
        elif " :: " in line:
            question, expression = line.split(" :: ")
            of_history[question] = expression
    return found


QUESTIONS = questions()


class Row(dict):
    """An event with its data laid flat. What it lacks is None."""

    __getattr__ = dict.get


def day(month, number, hour=0, minute=0):
    return datetime(2026, month, number, hour, minute, tzinfo=UTC)


def oracle(given):
    """The names that an answer's expression can use. They share no code with the product."""
    events = sorted((Row(e, **e.get("data", {})) for e in given if "fact" not in e), key=lambda e: e.at)
    absent = dict.fromkeys(key for event in events for key in event)
    times = {
        "day": day,
        "last_week": lambda at: day(3, 9) <= at < day(3, 16),
        "yesterday": lambda at: day(3, 17) <= at < day(3, 18),
    }

    def where(test="True"):
        code = compile(test, "test", "eval")
        return [event for event in events if eval(code, times, absent | event)]

    def values(field, test="True"):
        return [event[field] for event in where(test) if field in event]

    def by(group, field, reduce):
        return {name: reduce(values(field, f"{group} == {name!r}")) for name in set(values(group))}

    return times | {
        "events": events,
        "where": where,
        "values": values,
        "by": by,
        "count": lambda test="True": len(where(test)),
        "beside": lambda event, step: events[events.index(event) + step],
        "commonest": lambda items, place=0: Counter(items).most_common()[place][0],
        "best": lambda groups, pick=max: pick(groups, key=groups.get),
        "Counter": Counter,
        "fmean": statistics.fmean,
        "median": statistics.median,
        "quantiles": statistics.quantiles,
    }


def agrees(value, truth):
    if isinstance(truth, set):
        return set(value) == truth
    if isinstance(truth, float | dict):
        return value == truth or value == pytest.approx(truth)
    return value == truth and isinstance(value, bool) == isinstance(truth, bool)


@pytest.mark.parametrize("history", QUESTIONS)
def test_each_answer_is_right_or_says_why_it_is_not_exact(history):
    events = histories.events_of(getattr(histories, history))
    names, faults = oracle(events), []
    with onceward.open(":memory:", embedder=None, clock=Clock()) as store:
        memory = store.memory(history)
        memory.extend(events)
        for question, expression in QUESTIONS[history].items():
            answer = memory.ask(question, tokens=0)
            if not answer.exact:
                is_right = bool(answer.notes) and expression.startswith(("inexact", "maybe "))
            else:
                is_right = expression != "inexact" and agrees(
                    answer.value, eval(expression.removeprefix("maybe "), names)
                )
                is_right &= memory.query(answer.reading.to_dict()).value == answer.value
            if not is_right:
                faults.append((question, answer, answer.notes))
    assert not faults


def test_parallel_tool_calls_are_not_counted_as_one(sqlite_memory):
    calls = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}}
        for id, name in (("a", "search"), ("b", "search"), ("c", "fetch"))
    ]
    sqlite_memory.append_messages([{"role": "assistant", "tool_calls": calls}])
    assert sqlite_memory.ask("How many times was fetch called?").value == 1
    for question in ("How many tool calls?", "How many search calls?", "Which tool was called most often?"):
        assert not sqlite_memory.ask(question).exact


def test_a_row_is_not_taken_for_a_thing_that_it_only_names(sqlite_memory):
    sqlite_memory.extend({"text": "sent back", "data": {"refund_id": n, "order_id": 7 * n}} for n in (1, 2))
    assert sqlite_memory.ask("How many orders are there?").value == 2
    assert not sqlite_memory.ask("How many orders were placed today?").exact


def test_a_ticket_with_several_rows_is_not_counted_twice(sqlite_memory):
    sqlite_memory.extend(
        {"kind": "ticket", "data": {"ticket_id": 1, "status": status}} for status in ("open", "closed")
    )
    assert not sqlite_memory.ask("How many tickets are there?").exact
    assert not sqlite_memory.ask("How many tickets are open?").exact


def test_events_at_the_very_time_of_the_one_that_bounds_them_are_in_doubt(sqlite_memory):
    sqlite_memory.extend({"kind": kind, "text": kind, "at": "2026-03-01"} for kind in ("deploy", "alert"))
    assert sqlite_memory.ask("How many alerts before the last deploy?").value == 0
    assert not sqlite_memory.ask("How many alerts since the last deploy?").exact


def test_a_length_of_time_is_not_read_from_a_field_that_measures_something_else(sqlite_memory):
    sqlite_memory.append("done", kind="job", data={"timeout_s": 600})
    assert sqlite_memory.ask("How many jobs had a timeout over 5 minutes?").value == 1
    assert not sqlite_memory.ask("How many jobs took over 5 minutes?").exact
