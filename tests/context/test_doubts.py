"""Histories on which every word of a question is understood and its plain reading gives a wrong value."""

import pytest


def rows(*names, of, **keys):
    return [{"text": "row", "data": dict(zip(names, values, strict=True)), **keys} for values in of]


def fact(subject, field, value, at="2026-02-01"):
    return {
        "at": at,
        "subject": subject,
        "fact": {"field": field, "value": value, "committed": True, "by": "ops"},
    }


# The events, the questions that must not be exact, and their neighbours that must be, with their answers.
CASES = {
    "two people talk": (
        [{"actor": actor, "thread": "t", "text": "beach, beach"} for actor in ("Ann", "Bob")],
        [
            "When did Ann last log in?",
            "Did Ann report anything?",
            "How many times did Ann message?",
            'How many times did "beach" appear?',
            "Were there any events last week?",
            "How many conversations did Ann have?",
            "How many authors are there?",
        ],
        {"How many messages did Ann send?": 1, 'How many messages contain "beach"?': 2},
    ),
    "notes about things": (
        [{"kind": "note", "subject": "dog", "tags": ["flight"], "text": "he ran off before we left"}],
        ["Was the dog found?", "Has the flight happened?"],
        {"How many notes are tagged flight?": 1},
    ),
    "a chat beside a log": (
        [*rows("level", of=[["WARN"]]), {"role": "user", "text": "any news?"}],
        ["How many log messages?", "How many events are in the log?"],
        {"How many WARN events?": 1},
    ),
    "currencies": (
        rows("amount", "currency", "balance", of=[(5, "USD", 5), (7, "USD", 12), (900, "JPY", 900)]),
        ["What is the total amount?", "What is the highest amount?", "What is the total balance for USD?"],
        {"total amount by currency": {"USD": 12, "JPY": 900}, "What is the total amount for USD?": 12},
    ),
    "refunds": (
        rows("type", "amount", of=[("sale", 9), ("refund", 4)]),
        [
            "What is the total amount?",
            "Did the amount exceed 10 today?",
            "What is the average amount per day?",
        ],
        {"What is the total amount of type sale?": 9},
    ),
    "a ticket's rows": (
        rows(
            *("ticket", "type", "status", "points"),
            of=[("T-1", "bug", "open", 3), ("T-1", "bug", "closed", 3), ("T-2", "task", "open", 5)],
        ),
        ["How many bugs?", "Are there any open bugs?", "total points"],
        {"How many tasks?": 1, "How many different tickets?": 2},
    ),
    "spellings": (
        rows("level", of=[["warn"], ["warning"], ["error"]]),
        ["How many warnings?"],
        {"How many errors?": 1, "How many events have level warn?": 1},
    ),
    "fields with like values": (
        rows("pickup_city", "dropoff_city", of=[("Oslo", "Molde"), ("Bergen", "Oslo")]),
        ["How many events from Molde?"],
        {"How many events with dropoff city Molde?": 1},
    ),
    "an access log": (
        rows("url", "referer", "user", of=[("/a", "/c", "-"), ("/b", "/a", "-"), ("/b", "/a", "frank")]),
        ["How many events for /c?", "How many events from /b?", "How many users?"],
        {"How many events for /b?": 2},
    ),
    "people on an event": (
        rows("reviewer", "closed_by", "read", of=[("cy", "di", True)], kind="commit", actor="ann"),
        ["How many commits did cy make?", "How many commits by di?", "How many commits were read by ann?"],
        {"How many commits were reviewed by cy?": 1, "How many commits did ann make?": 1},
    ),
    "another's logout": (
        [
            {"kind": kind, "actor": actor, "text": kind, "at": f"2026-03-0{day}"}
            for day, (kind, actor) in enumerate([("logout", "ann"), ("sale", "ann"), ("logout", "bob")], 1)
        ],
        ["How many sales did ann have since the last logout?"],
        {"How many sales since the last logout?": 0},
    ),
    "a calendar": (
        [{"kind": "meeting", "text": "plan", "at": at} for at in ("2026-03-10", "2026-04-10")],
        ["When was the last meeting?", "How many meetings so far?"],
        {"How many meetings?": 2, "How many meetings were there last week?": 1},
    ),
    "hours without am or pm": (
        [{"text": "ping", "at": f"2026-03-08T{hour}:30"} for hour in ("03", "15", "23")],
        [f"How many events on March 8 between {hours}?" for hours in ("9:00 and 5:00", "2:00 and 4pm")],
        {
            "How many events on March 8 between 11:00 and 4pm?": 1,
            "How many events on March 8 between 22:00 and 5:00?": 1,
        },
    ),
    "things that move": (
        rows("book_id", "member", of=[(1, "Ann"), (1, "Bob")]),
        ["How many books does Ann have?"],
        {"How many books are there?": 1},
    ),
    "no message calls a tool": (
        [{"kind": "alert", "text": "hot"}],
        ["How many tool calls?"],
        {"How many alerts?": 1},
    ),
    "a call and its result": (
        [{"kind": kind, "data": {"tool": "search"}} for kind in ("tool_call", "tool_result")],
        ["How many times was search called?"],
        {"How many tool calls?": 1},
    ),
    "sales": (
        rows("amount", "store", of=[(20, "York"), (30, "York")], kind="sale"),
        ["What were total sales?", "sales by store"],
        {"How many sales?": 2, "number of sales by store": {"York": 2}},
    ),
    "labelled turns": (
        rows("type", of=[["purchase"], ["question"]], role="user", subject="car-1"),
        [
            "Were there any events today?",
            "How many purchases?",
            "When was car-1 last seen?",
            "How many cars?",
        ],
        {"How many questions?": 1},
    ),
    "a parcel's scans": (
        rows("parcel_id", "weight", of=[(1, 5), (1, 5), (2, 7)]),
        ["total weight"],
        {"highest weight": 7},
    ),
    "spending as negative amounts": (
        rows("amount", of=[[-300], [-5]]),
        ["What is the largest amount?", "How many events over $100?"],
        {"total amount": -305, "How many events with amount below 0?": 2},
    ),
    "rows that are tallies": (
        rows("level", "count", "year", of=[("error", 40, 2019)]),
        ["How many errors?", "How many events in 2019?"],
        {"How many events?": 1},
    ),
    "state": (
        [
            fact("order-1", "status", "shipped"),
            fact("order-2", "status", "delivered"),
            fact("Ann", "birthplace", "Paris"),
            fact("pump-1", "mode", "idle"),
            fact("pump-house-1", "mode", "idle"),
        ],
        [
            "Was order-1 shipped yesterday?",
            "Is order-2 shipped?",
            "Is Ann in Paris?",
            "Which pumps are idle?",
        ],
        {"Is order-1 shipped?": True, "Is Ann's birthplace Paris?": True, "Is pump-1 idle?": True},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_misleading_reading_is_not_exact_and_a_plain_one_still_is(sqlite_memory, case):
    events, doubtful, plain = CASES[case]
    sqlite_memory.extend(events)
    assert [question for question in doubtful if sqlite_memory.ask(question, tokens=0).exact] == []
    assert {question: sqlite_memory.ask(question, tokens=0).value for question in plain} == plain


@pytest.mark.parametrize("question", ["Were there any ERROR events?", "Were there any errors?"])
def test_a_log_with_levels_and_no_error_has_no_errors(sqlite_memory, question):
    sqlite_memory.extend(rows("level", of=[["INFO"], ["WARN"]]))
    assert sqlite_memory.ask(question).value is False


@pytest.mark.parametrize("level", ["ERR", "E", "SEVERE", "FATAL"])
def test_errors_under_another_name_are_not_said_to_be_absent(sqlite_memory, level):
    sqlite_memory.extend(rows("level", of=[["INFO"], ["WARN"], [level]]))
    assert sqlite_memory.ask("Were there any errors?").value is not False
