"""What a model drew from an event that it was shown is forgotten with that event, and nothing else is."""

from dataclasses import replace

import pytest

from onceward import Agent, Conflict
from onceward.adapters import Tools
from onceward.adapters.recorder import Recorder, Said
from onceward.internal import ledger_of
from onceward.models import ScriptedModel
from tests.support.agents import ORDER, bytes_of, call, refund_action

MESSAGE = "Ann has moved to Oslo. Update what we know of Ann."
WRITES = [
    ("propose", {"subject": "Ann", "field": "condition", "value": "diabetic"}),
    ("propose", {"subject": "Ann", "field": "city", "value": "Oslo"}),
    ("remember", {"text": "Mind the diabetes when ordering lunch"}),
]


@pytest.fixture
def memory(sqlite_memory):
    sqlite_memory.append("Ann has diabetes", id="source", kind="note")
    return sqlite_memory


def check_only_the_move_is_left(memory, sqlite_url):
    for proposal in memory.state.proposals():
        memory.state.accept(proposal.id, by="nurse")
    assert len(memory.state.facts("Ann")) == 2

    memory.forget(ids=["source"])

    assert [fact.value for fact in memory.state.facts("Ann")] == ["Oslo"]
    assert b"diabet" not in bytes_of(sqlite_url)
    assert memory.verify().ok


@pytest.mark.parametrize(("reply", "stays"), [("Noted: Ann has diabetes.", False), ("Ann is in Oslo.", True)])
def test_an_agents_proposals_notes_and_replies(memory, sqlite_url, reply, stays):
    turn = Agent(memory, ScriptedModel([*(call(*each) for each in WRITES), reply])).turn(MESSAGE, id="m1")
    assert "source" in turn.context.sources

    check_only_the_move_is_left(memory, sqlite_url)
    assert bool(memory.get("m1-reply")) == stays


@pytest.mark.parametrize("shown_by", ["context", "tool"])
def test_those_of_another_loop_and_its_actions(memory, sqlite_url, shown_by):
    tools, ledger = Tools(memory, actions=[refund_action([])]), ledger_of(memory)
    memory.append(MESSAGE, id="m1", role="user")
    if shown_by == "context":
        tools.context(MESSAGE, request="m1")
    searches = [("recall", {"query": "Ann"})] * (shown_by == "tool")
    for name, arguments in (*searches, *WRITES, ("refund", ORDER | {"memo": "diabetes supplies"})):
        tools.dispatch({"id": "c", "function": {"name": name, "arguments": arguments}}, request="m1")
    with ledger.write() as tx:
        Recorder(ledger, tx, "t").record(Said("assistant", "Ann has diabetes, so I refunded it."), "m1")

    check_only_the_move_is_left(memory, sqlite_url)


@pytest.mark.parametrize("write", [WRITES[0], WRITES[2]])
def test_nothing_is_stored_once_what_the_agent_was_shown_is_forgotten(memory, sqlite_url, write):
    def forget_source(use):
        memory.forget(ids=["source"])

    first, second = call("count", {}), call(*write)
    model = ScriptedModel([replace(first, tool_calls=first.tool_calls + second.tool_calls), "Noted."])
    with pytest.raises(Conflict, match="forgotten meanwhile"):
        Agent(memory, model).turn(MESSAGE, on_tool=forget_source)

    assert b"diabet" not in bytes_of(sqlite_url)
