"""Made-up questions about made-up histories, set against an oracle that shares no code with `ask`."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from statistics import fmean

import pytest

from onceward.english import lexicon

START = datetime(2026, 2, 20, tzinfo=UTC)
SUBJECTS = ["pump-1", "pump-2", "valve-1"]
STATUSES = ["running", "isolated", "flooded"]


def day(month, number):
    return datetime(2026, month, number, tzinfo=UTC)


def history(chance):
    """Out of order, with ties in time, missing fields, and a value that lives in two fields."""
    return [
        {
            "id": f"e-{number}",
            "at": START + timedelta(hours=6 * chance.randrange(105)),
            "kind": chance.choice(["alert", "alert", "note"]),
            "subject": chance.choice(SUBJECTS),
            "actor": chance.choice(["Ann", "Bob"]),
            "tags": chance.sample(["red", "amber", "T07"], chance.randrange(3)),
            "text": f"{chance.choice(['parity error', 'disk full', 'all well'])} {number}",
            "data": {"level": chance.choice(["INFO", "ERROR", "FATAL"]), "unit": chance.choice(["APP", "DB"])}
            | ({"bar": chance.randrange(12)} if chance.random() < 0.8 else {})
            | ({"peer": "DB"} if number == 0 or chance.random() < 0.1 else {}),
        }
        for number in range(chance.choice([4, 30, 120]))
    ]


HEADS = [
    ("event", lambda e: True),
    ("alert", lambda e: e["kind"] == "alert"),
    ("note", lambda e: e["kind"] == "note"),
]
# Each list is one choice. A wording with several tests is open, and may be exact only if they all agree.
MODIFIERS = [
    [("red", lambda e: "red" in e["tags"]), ("T07", lambda e: "T07" in e["tags"])],
    [
        ("FATAL", lambda e: e["data"]["level"] == "FATAL"),
        ("level info", lambda e: e["data"]["level"] == "INFO"),
        ("non-FATAL", lambda e: e["data"]["level"] != "FATAL"),
        ("INFO or FATAL", lambda e: e["data"]["level"] != "ERROR"),
    ],
]
QUALIFIERS = [
    [
        ("on pump-1", lambda e: e["subject"] == "pump-1"),
        ("for valve-1", lambda e: e["subject"] == "valve-1"),
        ("not on pump-1", lambda e: e["subject"] != "pump-1"),
        ("on pumps", lambda e: e["subject"] != "valve-1"),
    ],
    [
        ("from APP", lambda e: e["data"]["unit"] == "APP"),
        ("by Ann", lambda e: e["actor"] == "Ann"),
        ("from DB", lambda e: e["data"]["unit"] == "DB", lambda e: "peer" in e["data"]),
        ("with unit DB", lambda e: e["data"]["unit"] == "DB"),
    ],
    [
        ("with bar above 6", lambda e: e["data"].get("bar", 0) > 6),
        ("with a bar of at most 4", lambda e: e["data"].get("bar", 99) <= 4),
        ("with an odd bar", lambda e: e["data"].get("bar", 0) % 2),
        ('containing "disk full"', lambda e: "disk full" in e["text"]),
    ],
    [
        ("last week", lambda e: day(3, 9) <= e["at"] < day(3, 16)),
        ("in February", lambda e: e["at"] < day(3, 1)),
        ("yesterday", lambda e: day(3, 17) <= e["at"] < day(3, 18)),
        ("since March 5", lambda e: e["at"] >= day(3, 5)),
        ("after March 5", lambda e: e["at"] >= day(3, 6)),
        ("until March 5", lambda e: e["at"] < day(3, 5), lambda e: e["at"] < day(3, 6)),
        ("on weekends", lambda e: e["at"].weekday() > 4),
    ],
]


def bars(events):
    return [event["data"]["bar"] for event in events if "bar" in event["data"]]


def most(values):
    ranked = Counter(values).most_common(2)
    return None if not ranked or (ranked[1:] and ranked[0][1] == ranked[1][1]) else ranked[0][0]


def neighbour(everything, anchors, step):
    place = everything.index(anchors[0]) + step if anchors else -1
    return everything[place]["text"] if 0 <= place < len(everything) else None


FORMS = [
    ("How many {many}?", lambda found, _: len(found)),
    ("What is the number of {many}?", lambda found, _: len(found)),
    ("Were there any {many}?", lambda found, _: bool(found)),
    ("Were there no {many}?", lambda found, _: not found),
    ("Count {many} by actor", lambda found, _: Counter(e["actor"] for e in found)),
    ("How many different subjects had {many}?", lambda found, _: len({e["subject"] for e in found})),
    ("Which actor had the most {many}?", lambda found, _: most(e["actor"] for e in found)),
    ("What is the total bar of {many}?", lambda found, _: sum(bars(found))),
    ("What was the highest bar of {many}?", lambda found, _: max(bars(found), default=None)),
    ("average bar of {many}", lambda found, _: pytest.approx(fmean(bars(found))) if bars(found) else None),
    ("What was the second {one}?", lambda found, _: found[1]["text"] if found[1:] else None),
    ("When was the last {one}?", lambda found, _: found[-1]["at"] if found else None),
    ("What happened just before the third {one}?", lambda found, events: neighbour(events, found[2:], -1)),
    ("What came right after the last {one}?", lambda found, events: neighbour(events, found[-1:], 1)),
]


def question_and_truths(chance, events):
    head, modifiers, qualifiers = (
        chance.choice(HEADS),
        [chance.choice(choices) for choices in MODIFIERS if chance.random() < 0.35],
        [chance.choice(choices) for choices in QUALIFIERS if chance.random() < 0.3],
    )
    chance.shuffle(qualifiers)
    form, oracle = chance.choice(FORMS)
    one, many = (
        " ".join([*(part[0] for part in modifiers), noun, *(part[0] for part in qualifiers)])
        for noun in (head[0], head[0] + "s")
    )
    selections = [events]
    for _, *tests in (head, *modifiers, *qualifiers):
        selections = [list(filter(test, found)) for found in selections for test in tests]
    return form.format(one=one, many=many), [oracle(found, events) for found in selections]


def stored(memory, events):
    memory.extend(events)
    return sorted(events, key=lambda event: event["at"])


@pytest.mark.parametrize("seed", range(6))
def test_an_exact_answer_about_events_is_the_oracles(sqlite_memory, seed):
    chance = random.Random(seed)
    events = stored(sqlite_memory, history(chance))
    exact = 0
    for _ in range(120):
        question, truths = question_and_truths(chance, events)
        answer = sqlite_memory.ask(question, tokens=0)
        exact += answer.exact
        # Groups that need SQL come as rows.
        value = dict(answer.value) if answer.exact and question.endswith("by actor") else answer.value
        assert not answer.exact or all(value == truth for truth in truths), question
    assert exact >= 15, "an ask that never commits itself would pass too"


def test_pairs_and_state_are_the_oracles(memory):
    chance = random.Random(7)
    events = stored(memory, history(chance) + [event | {"id": None} for event in history(chance)])
    for first in ("red", "amber", "T07"):
        for then in ("red", "T07"):
            truth = sum(first in a["tags"] and then in b["tags"] for a, b in pairwise(events))
            assert memory.ask(f"How many times did {first} come immediately before {then}?").value == truth
    hours = chance.sample(range(1, 24 * 10), 24)
    commits = [
        (day(3, 1) + timedelta(hours=h), chance.choice(SUBJECTS), chance.choice(STATUSES)) for h in hours
    ]
    commits += [(day(2, 1), subject, "running") for subject in SUBJECTS]
    for at, subject, status in commits:
        memory.state.commit(subject, "status", status, at=at)
        memory.state.propose(subject, "status", chance.choice(STATUSES))
    for number in range(1, 13):
        moments = [day(3, number) + timedelta(hours=hour) for hour in range(24)]
        states = [{subject: status for at, subject, status in sorted(commits) if at <= m} for m in moments]
        for question, truths in (
            ("What was the status of pump-1", {state["pump-1"] for state in states}),
            ("Was valve-1 isolated", {state["valve-1"] == "isolated" for state in states}),
            ("How many pumps were running", {[s["pump-1"], s["pump-2"]].count("running") for s in states}),
        ):
            answer = memory.ask(f"{question} on March {number}?")
            assert {result.value for result in answer.results} == truths
            assert not answer.exact or {answer.value} == truths


def test_no_jumble_of_words_breaks_ask(sqlite_memory):
    chance = random.Random(0)
    events = stored(sqlite_memory, history(chance))
    sqlite_memory.state.commit("pump-1", "status", "running")
    odd = ['"', "''", "'s", "=", "9" * 30, "e-1", "0th", "31 days ago", "status", "running", "İ", "²", "🎉"]
    words = [
        *sorted(
            {
                *(w for cue in lexicon.CUES for w in cue),
                *lexicon.FUNCTION_WORDS,
                *lexicon.FILLERS,
                *lexicon.VERBS,
            }
        ),
        *odd * 10,
    ]
    for _ in range(250):
        question = question_and_truths(chance, events)[0].split()
        question[(place := chance.randrange(len(question))) : place + chance.randrange(2)] = [
            chance.choice(words)
        ]
        answer = sqlite_memory.ask(" ".join(question), tokens=120)
        assert answer.tokens <= 120
        assert answer.exact or answer.notes, question
