from datetime import date, timedelta
from typing import Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field

from onceward import Conflict, Denied, InvalidInput

RULES = {
    "x-initial": ["running"],
    "x-transitions": {"running": ["isolated"], "isolated": ["running", "scrapped"]},
    "x-committers": ["ann"],
}


class Site(BaseModel):
    hall: int


class Pump(BaseModel):
    model_config = ConfigDict(extra="forbid")
    status: Literal["running", "isolated", "scrapped"] = Field(json_schema_extra=RULES)
    bar: float = Field(ge=0)
    site: Site
    serviced: date
    spare: "Pump | None" = None


@pytest.fixture
def state(memory):
    memory.state.set_schema(Pump)
    return memory.state


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("bar", "9", "not of type 'number'"),
        ("bar", -1, "less than the minimum"),
        ("site", {"hall": "B"}, "at hall"),
        ("serviced", "last week", "not a 'date'"),
        ("barr", 1, "the nearest is 'bar'"),
    ],
)
def test_a_value_must_fit_whether_committed_or_proposed(sqlite_memory, field, value, message):
    sqlite_memory.state.set_schema(Pump)
    for change in (sqlite_memory.state.commit, sqlite_memory.state.propose):
        with pytest.raises(InvalidInput, match=message):
            change("p", field, value)


def test_the_schema_is_stored_with_the_memory_and_binds_plain_events(store, state):
    fact = {"field": "bar", "value": "high", "committed": True}
    with pytest.raises(InvalidInput, match="does not fit the schema"):
        store.memory("test").append(subject="p", fact=fact)
    store.memory("other").append(subject="p", fact=fact)
    state.set_schema(None)
    assert state.schema is None
    assert state.commit("p", "bar", "high").version == 1


def test_only_listed_transitions_are_allowed(state):
    with pytest.raises(Conflict, match="cannot start as 'isolated'"):
        state.commit("p", "status", "isolated", by="ann")
    for value in ("running", "running", "isolated", "scrapped"):
        state.commit("p", "status", value, by="ann")
    with pytest.raises(Conflict, match="cannot go from 'scrapped' to 'running'; the schema allows none"):
        state.commit("p", "status", "running", by="ann")


def test_a_back_dated_commit_follows_the_value_of_its_own_time(state, clock):
    state.commit("p", "status", "running", by="ann", at=clock.now - timedelta(days=2))
    state.commit("p", "status", "isolated", by="ann")
    with pytest.raises(Conflict, match="from 'running' to 'scrapped'"):
        state.commit("p", "status", "scrapped", by="ann", at=clock.now - timedelta(days=1))


def test_a_correction_follows_the_value_before_the_mistake(memory, state):
    for value in ("running", "isolated", "scrapped"):
        mistake = state.commit("p", "status", value, by="ann")
    fact = {"field": "status", "value": "running", "committed": True, "by": "ann"}
    memory.append(subject="p", fact=fact, replaces=mistake.id)
    assert state.get("p", "status").value == "running"


def test_anyone_may_propose_but_only_a_committer_may_decide(memory, state):
    fact = state.commit("p", "status", "running", by="ann")
    proposal = state.propose("p", "status", "isolated", by="model")
    for attempt in (
        lambda: state.commit("p", "status", "isolated"),
        lambda: state.retract("p", "status", by="model"),
        lambda: state.accept(proposal, by="model"),
        lambda: state.reject(proposal, reason="no", by="model"),
        lambda: memory.append("never mind", actor="model", replaces=fact.id),
    ):
        with pytest.raises(Denied, match="the schema allows 'ann'"):
            attempt()
    assert state.accept(proposal, by="ann").value == "isolated"


def test_a_new_schema_names_the_facts_that_do_not_fit(memory):
    memory.state.commit("p", "bar", "high")
    (note,) = memory.state.set_schema({"properties": {"bar": {"type": "number"}}})
    assert (note.cause, note.message[:12]) == ("schema-misfit", "'bar' of 'p'")


def test_transitions_between_numbers_are_keyed_by_their_json(sqlite_memory):
    state = sqlite_memory.state
    state.set_schema({"properties": {"gear": {"type": "integer", "x-transitions": {"1": [2]}}}})
    state.commit("car", "gear", 1)
    with pytest.raises(Conflict, match="from 1 to 3"):
        state.commit("car", "gear", 3)
    assert state.commit("car", "gear", 2).version == 2


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("status", "pydantic model or a JSON Schema"),
        ({"status": {"type": "string"}}, "has no key 'status'"),
        ({"properties": {"a": {"type": "text"}}}, "not valid at"),
        ({"properties": {"a": {"$ref": "other.json"}}}, "not in it"),
        ({"properties": {"a": {"x-commiters": ["ann"]}}}, "did you mean 'x-committers'"),
        ({"properties": {"a": {"x-committers": "ann"}}}, "list of names"),
        (
            {"properties": {"a": {"enum": ["on"], "x-transitions": {"on": ["of"]}}}},
            "'of', in the transitions",
        ),
    ],
)
def test_a_schema_that_cannot_be_kept_is_refused(sqlite_memory, schema, message):
    with pytest.raises(InvalidInput, match=message):
        sqlite_memory.state.set_schema(schema)
