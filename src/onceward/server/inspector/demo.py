"""Example data for `onceward serve --demo`: a water plant and a person's assistant, both invented.

The model is scripted and so are its prices. Two memories get the same history and the same conversation,
with models that differ, so that there are two runs to compare.
"""

import random
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path
from typing import Any

from onceward.agent import Agent
from onceward.memory import Memory
from onceward.models.chat import ChatRequest, ModelError, Reply, Usage
from onceward.models.prices import Price
from onceward.models.scripted import ScriptedModel
from onceward.models.tokens import estimate_tokens
from onceward.store import open

MEMORIES = ("plant", "plant-staging", "assistant")
_PRICE = Price(input=2.5, output=10)
_PUMPS = ("pump-1", "pump-2", "pump-3")
# Days ago, id, actor, subject and text.
_NOTES = (
    (27, "N-1", "night-shift", "pump-2", "Small puddle under the gland. Tightened it a quarter turn."),
    (19, "N-2", "day-shift", "tank-1", "The level sensor reads 4% high after heavy rain. Dip it by hand."),
    (12, "N-3", "night-shift", "pump-3", "Heard a rattle at the check valve each time the pump stops."),
    (8, "N-4", "fitter", "pump-3", "The spare check valve is in the store room, on shelf C4."),
    (3.2, "N-5", "fitter", "pump-3", "Opened the check valve: the hinge pin is worn and the disc sticks."),
    (0.9, "N-6", "fitter", "pump-3", "New check valve fitted. A test run held 7.1 bar for twenty minutes."),
    (0.4, "N-7", "night-shift", "pump-1", "The drive-end bearing runs hot, and it is getting louder."),
)
# Days ago, subject, field, value, reason and evidence.
_COMMITS = (
    *((30, pump, "status", "running", "Checked at the monthly round.", ()) for pump in _PUMPS),
    (30, "pump-4", "status", "standby", "Kept in reserve.", ()),
    (30, "pump-3", "pressure_limit", 8.5, "As on its data plate.", ()),
    (11, "pump-3", "pressure_limit", 8.0, "Lowered until the rattle is explained.", ("N-3",)),
    (3, "pump-3", "status", "isolated", "The check valve must be replaced.", ("N-3", "N-5")),
    (3, "pump-4", "status", "running", "Covers for pump-3.", ()),
)
_PROPOSAL = {"subject": "pump-3", "field": "status", "value": "running", "evidence": ["N-6"]}
_SEARCHES = [ScriptedModel.call("recall", {"query": query, "k": 3}) for query in ("bearing", "noise")]
# Each message, and the model's steps in answer to it.
_Turns = dict[str, Sequence[str | Reply | ModelError]]
_MORNING: _Turns = {
    "What is the status of pump-3?": ["It is isolated."],
    "What is the pressure limit of pump-3?": ["It is 8.0 bar."],
    "Who first heard the rattle?": ["The night shift did [N-3]."],
    "What did the fitter find in the check valve?": ["A worn hinge pin and a sticking disc [N-5]."],
    "Where is the spare check valve?": ["It was on shelf C4 [N-4]."],
    "The new valve is in. Can pump-3 run again?": [
        ScriptedModel.call("propose", _PROPOSAL | {"reason": "The new valve passed its test run."}),
        "The test run held, so I have proposed that it runs again [N-6].",
    ],
    "Has the bearing on pump-1 been noisy before?": [*_SEARCHES, "Only since last night [N-7]."],
    "Thanks, that is all.": ["Have a good shift."],
}
_MORNING_IN_STAGING: _Turns = _MORNING | {
    "Who first heard the rattle?": ["The night shift heard it first [N-3]."],
    "The new valve is in. Can pump-3 run again?": ["The test run held, so it runs again [N-6]."],
}
_HANDOVER: _Turns = {
    "Summarise the week.": [ModelError("overflow"), "The check valve of pump-3 was replaced [N-6]."],
    "Can I trust the level sensor on tank-1?": ["Not after heavy rain [N-2]."],
}

# Days ago, what the person wrote, and what a model finds in it: a quote with a field and its value, or with
# what happened and when.
_TOLD = (
    (
        88,
        "Hi, I'm Mara. I live in Porto and teach maths.",
        [
            ("I'm Mara", "name", "Mara"),
            ("I live in Porto", "city", "Porto"),
            ("teach maths", "job", "maths teacher"),
        ],
    ),
    (
        61,
        "No peanuts in the recipe, please: I'm allergic. Kiwi too.",
        [("No peanuts", "allergies", "peanuts"), ("Kiwi too", "allergies", "kiwi")],
    ),
    (
        40,
        "I swam in the sea yesterday and loved it.",
        [("I swam in the sea yesterday", "went swimming", "yesterday")],
    ),
    (23, "We moved to Lisbon, so I need a new dentist.", [("We moved to Lisbon", "city", "Lisbon")]),
    (
        9,
        "I finished Middlemarch last week. What next?",
        [("I finished Middlemarch last week", "read Middlemarch", "last week")],
    ),
    (
        2,
        "I swam again this morning, and my shoulder aches.",
        [("I swam again this morning", "went swimming", "this morning")],
    ),
)


class _Clock:
    """A clock that stands in the past while the story is written."""

    def __init__(self, end: datetime) -> None:
        self._end = self.now = end

    def __call__(self) -> datetime:
        return self.now

    def back(self, **ago: float) -> None:
        self.now = self._end - timedelta(**ago)

    def wait(self, **time: float) -> None:
        self.now += timedelta(**time)


def make_demo(path: Path, now: datetime) -> None:
    """Writes a new store whose story ends just before `now`."""
    clock = _Clock(now.replace(microsecond=0))
    with open(path, embedder=None, clock=clock) as store:
        plant, staging, assistant = map(store.memory, MEMORIES)
        for memory, turns, model in (
            (plant, _MORNING, "scripted-a"),
            (staging, _MORNING_IN_STAGING, "scripted-b"),
        ):
            _history(memory, clock)
            _lessons(memory, clock)
            clock.back(hours=6)
            _converse(memory, clock, "handover", _HANDOVER, model)
            clock.back(hours=5)
            _converse(memory, clock, "morning-shift", turns, model)
        _operations(plant, clock)
        _suggestions(plant, clock)
        _assistant(assistant, clock)


def _history(memory: Memory, clock: _Clock) -> None:
    clock.back(hours=6)
    end = clock()
    events = list(_measurements(end))
    for ago, id, actor, subject, text in _NOTES:
        about = {"kind": "note", "actor": actor, "subject": subject}
        events.append({"id": id, "at": end - timedelta(ago), "text": text, **about})
    for number, (ago, subject, field, value, reason, evidence) in enumerate(_COMMITS, 1):
        fact = {"field": field, "value": value, "committed": True, "by": "supervisor", "evidence": evidence}
        about = {"kind": "decision", "actor": "supervisor", "subject": subject}
        events.append(
            {"id": f"D-{number}", "at": end - timedelta(ago), "text": reason, "fact": fact, **about}
        )
    events.sort(key=lambda event: event["at"])
    for _, of_a_day in groupby(events, lambda event: event["at"].date()):
        batch = list(of_a_day)
        clock.now = batch[-1]["at"]
        memory.extend(batch)


def _measurements(end: datetime) -> Iterator[dict[str, Any]]:
    """Readings, and alerts as the check valve of pump-3 fails."""
    dice = random.Random(7)
    for number in range(1, 541):
        ago, pump = 30 - number / 18, dice.choice(_PUMPS)
        if pump == "pump-3" and ago < 3:
            pump = "pump-4"
        wear = max(0, 13 - ago) * 0.14 if pump == "pump-3" else 0
        bar = round(dice.gauss(6.9 + wear, 0.3), 1)
        event = {"at": end - timedelta(ago, dice.randrange(3_000)), "subject": pump, "data": {"bar": bar}}
        if bar >= 7.5:
            text = f"Pressure {'above' if bar > 8 else 'near'} its limit: {bar} bar"
            yield event | {"id": f"A-{number}", "kind": "alert", "text": text, "tags": [_colour(bar)]}
        elif dice.random() < 0.6:
            yield event | {"id": f"R-{number}", "kind": "reading", "text": f"Discharge at {bar} bar"}


def _colour(bar: float) -> str:
    return "red" if bar > 8 else "amber"


def _lessons(memory: Memory, clock: _Clock) -> None:
    playbook = memory.playbook
    clock.back(days=21)
    playbook.add(
        "Read a pump's current status before advising that it be started or stopped.", by="supervisor"
    )
    clock.back(days=14)
    learnt = [
        {"op": "add", "text": "When pressure alerts repeat on one pump, look at its check valve."},
        {"op": "add", "text": "Treat a single amber alert as noise, and leave it out of the handover."},
    ]
    playbook.propose(learnt, by="assistant", verdict=True)
    clock.back(days=9)
    warning = {"op": "add", "text": "Do not trust a level sensor after heavy rain.", "warning": True}
    playbook.propose([warning], by="assistant")
    clock.back(days=5)
    for lesson, helped, harmed in (("L1", 9, 0), ("L2", 5, 1), ("L3", 1, 3), ("L4", 2, 1)):
        for outcome in [True] * helped + [False] * harmed:
            playbook.record([lesson], helped=outcome)


def _converse(memory: Memory, clock: _Clock, thread: str, turns: _Turns, model_name: str) -> None:
    steps = iter([step for taken in turns.values() for step in taken])

    def answer(request: ChatRequest) -> Reply | ModelError:
        if isinstance(step := next(steps), ModelError):
            return step
        text, calls = (step, ()) if isinstance(step, str) else (step.text, step.tool_calls)
        usage = Usage(estimate_tokens(str(request.messages)), estimate_tokens(f"{text}{calls}"))
        return Reply(text, calls, usage, _PRICE.of(usage))

    model = ScriptedModel(answer, name=model_name)
    agent = Agent(memory, model, instructions="You assist a plant's operators.", tokens=600, max_steps=2)
    for number, message in enumerate(turns, 1):
        agent.turn(message, id=f"{thread}-{number}", thread=thread)
        clock.wait(minutes=2)


def _operations(memory: Memory, clock: _Clock) -> None:
    actions = memory.actions
    order = {"name": "order_part", "identity": ["part"], "contract": {"retention": 86_400}}

    def attempt(key: str, result: str, seconds: float, **report: Any) -> None:
        claim = actions.claim(key)
        assert claim.attempt is not None
        clock.wait(seconds=seconds)
        actions.report(key, claim.attempt, result, **report)
        clock.wait(seconds=12)

    clock.back(hours=4)
    key = memory.request("req-101").prepare(order, {"part": "hinge-pin-12", "quantity": 2}).key
    attempt(key, "refused", 1, detail="The supplier no longer stocks this part.")

    clock.back(hours=3)
    key = memory.request("req-102").prepare(order, {"part": "check-valve-dn150", "quantity": 1}).key
    attempt(key, "unknown", 20, cause="timeout", detail="The supplier did not answer in 20 seconds.")
    actions.report_lookup(key, None)
    clock.wait(seconds=8)
    attempt(key, "completed", 4, receipt={"order": "PO-20871", "delivery": "3 days"})

    clock.back(hours=2)
    call_out = {"name": "call_out_fitter", "identity": ["pump"]}
    key = memory.request("req-103").prepare(call_out, {"pump": "pump-1", "job": "Inspect the bearing"}).key
    attempt(
        key, "unknown", 15, cause="connection", detail="The connection dropped after the request was sent."
    )

    clock.back(minutes=25)
    running = memory.state.read("pump-1", "status").fact
    arguments = {"part": "bearing-6312", "quantity": 2, "price_usd": 1840}
    memory.request("req-104").prepare(order | {"approval": True}, arguments, requires=[running])


def _suggestions(memory: Memory, clock: _Clock) -> None:
    clock.back(minutes=12)
    text = "When pressure alerts repeat on one pump, look at its check valve first, and ask about any rattle."
    revision = {"op": "revise", "ids": ["L2"], "text": text, "reason": "The rattle came before the alerts."}
    memory.playbook.propose([revision], by="assistant", hold=True)


def _assistant(memory: Memory, clock: _Clock) -> None:
    for number, (ago, text, findings) in enumerate(_TOLD, 1):
        clock.back(days=ago)
        memory.append(text, id=f"chat-{number}", role="user", thread="chat")
        found: dict[str, list[dict[str, Any]]] = {"facts": [], "occurrences": []}
        for quote, name, detail in findings:
            told = {"message": 1, "quote": quote, "subject": "user"}
            if " " in name:
                found["occurrences"].append(told | {"what": name, "when": detail})
            else:
                change = "add" if name == "allergies" else "set"
                found["facts"].append(told | {"field": name, "value": detail, "change": change})
        memory.extract(ScriptedModel([found]), commit=True)
    clock.back(minutes=50)
    booking = {"name": "book_appointment", "approval": True}
    memory.request("chat-6").prepare(booking, {"with": "physiotherapist", "price_eur": 55})
