import json
from typing import Annotated, Literal

import pytest

import onceward
from onceward.agent.memory_tools import MEMORY_TOOLS
from onceward.agent.tools import Toolbox
from onceward.core.facts import Basis
from onceward.models import ScriptedModel
from onceward.models.tokens import estimate_tokens
from tests.support.agents import ORDER, refund_action


@pytest.fixture
def memory(sqlite_memory):
    sqlite_memory.extend(
        {
            "id": f"a-{n}",
            "kind": "alert",
            "subject": f"pump-{n}",
            "text": "Pressure high. " * 30,
            "data": {"bar": n},
        }
        for n in range(300)
    )
    sqlite_memory.state.commit("pump-3", "status", "isolated", by="operator", id="c-1")
    return sqlite_memory


@pytest.fixture
def toolbox(memory):
    return Toolbox(memory, tools=list(MEMORY_TOOLS), tokens=400)


def test_a_count_is_exact_and_takes_every_form_of_the_filter(toolbox):
    arguments = '{"filter": {"kind": {"in": ["alert"]}, "data": {"bar": {"gte": 206}}}, "by": null}'
    result = toolbox.call("count", arguments)
    assert (result.value["exact"], result.value["value"]) == (True, 94)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("recall", {"query": "pressure", "k": 50}),
        ("count", {"by": "subject"}),
        ("ask", {"question": "Pressure?"}),
    ],
)
def test_a_result_fits_its_budget_and_says_that_it_was_cut(toolbox, name, arguments):
    result = toolbox.call(name, arguments)
    assert estimate_tokens(result.text) <= 400
    assert "cut" in [note["cause"] for note in json.loads(result.text)["notes"]]
    assert not result.value.get("exact")
    assert all(f'"{source}"' in result.text for source in result.sources)


@pytest.mark.parametrize(
    ("name", "arguments", "told"),
    [
        ("cuont", {}, "the nearest is 'count'"),
        ("count", '{"filter": ', "not JSON"),
        ("count", "[1]", "JSON object"),
        ("count", {"filter": {"knid": "alert"}}, "did you mean 'kind'"),
        ("recall", {"query": "x", "filter": {"thorough": True}}, "has no key 'thorough'"),
        ("recall", {"query": 3}, "query: 3 is not of type 'string'"),
        ("query", {"op": "sum"}, "needs field"),
        ("propose", {"subject": "p", "field": "f", "value": 1, "evidence": ["made-up"]}, "made-up"),
    ],
)
def test_a_models_mistake_comes_back_as_advice(toolbox, name, arguments, told):
    result = toolbox.call(name, arguments)
    assert result.error
    assert told in result.value["message"]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("propose", {"subject": "pump-3", "field": "status", "value": "running", "committed": True}),
        (
            "remember",
            {"text": "x", "subject": "pump-3", "fact": {"field": "status", "value": "x", "committed": True}},
        ),
        (
            "remember",
            {"text": "x", "subject": "pump-3", "fact": {"field": "status", "value": "x", "retracted": True}},
        ),
        ("remember", {"text": "Never mind.", "replaces": "c-1"}),
    ],
)
def test_no_tool_changes_a_fact(toolbox, memory, name, arguments):
    assert toolbox.call(name, arguments).error
    assert memory.state.get("pump-3", "status").value == "isolated"


@pytest.mark.parametrize(
    "more", [{"replaces": "p-1"}, {"kind": "tombstone", "id": "m-9"}, {"role": "system"}]
)
def test_no_tool_withdraws_a_proposal_or_speaks_as_the_host(toolbox, memory, more):
    memory.state.propose("pump-3", "status", "running", by="engineer", id="p-1")
    assert toolbox.call("remember", {"text": "Never mind.", **more}).error == "denied"
    assert memory.state.proposal("p-1").status == "pending"
    assert not toolbox.call("remember", {"text": "Pressure low.", "replaces": "a-1"}).error


def test_a_proposal_is_made_in_the_hosts_name_and_once_a_request(toolbox, memory):
    fact = {"field": "status", "value": "scrapped", "by": "operator"}
    toolbox.call("remember", {"text": "It is junk.", "subject": "pump-3", "fact": fact})
    for reason in ("It works.", "It works, I said."):
        arguments = {"subject": "pump-3", "field": "status", "value": "running", "reason": reason}
        assert not toolbox.call("propose", arguments, request="m-1").error
    proposed = sorted((proposal.value, proposal.by) for proposal in memory.state.proposals())
    assert proposed == [("running", "agent"), ("scrapped", "agent")]


def test_a_fact_read_for_an_earlier_date_is_no_basis(toolbox, memory, clock):
    then = clock.now.isoformat()
    clock.advance(days=1)
    memory.state.commit("pump-3", "status", "running", by="operator")
    read = {"subject": "pump-3", "field": "status"}
    assert toolbox.call("get_state", read | {"as_of": then}).basis == ()
    assert toolbox.call("get_state", read).basis == (Basis("pump-3", "status", 2),)


def test_an_action_called_again_in_one_request_is_sent_once(memory):
    sent = []
    toolbox = Toolbox(memory, actions=[refund_action(sent)])
    results = [toolbox.call("refund", ORDER | {"memo": memo}, request="m-1") for memo in ("a", "b")]
    assert [result.value["status"] for result in results] == ["completed", "completed"]
    assert toolbox.call("refund", ORDER | {"cents": 1}, request="m-1").error == "conflict"
    assert toolbox.call("refund", ORDER | {"cents": "42.00"}, request="m-2").error == "invalid-input"
    assert len(sent) == 1
    with pytest.raises(onceward.InvalidInput, match="the person's message"):
        toolbox.call("refund", ORDER)


def test_an_actions_schema_comes_from_its_signature(memory):
    from pydantic import Field

    @onceward.action
    def ship(
        op, schema: Literal["air", "sea"], kilos: Annotated[int, Field(gt=0)], note="", client=print
    ): ...

    (tool,) = Toolbox(memory, actions=[ship], tools=()).tools
    assert tool.parameters["required"] == ["schema", "kilos"]
    assert tool.parameters["properties"] == {
        "schema": {"enum": ["air", "sea"], "type": "string"},
        "kilos": {"exclusiveMinimum": 0, "type": "integer"},
        "note": {"default": "", "type": "string"},
    }


def test_an_action_cannot_take_the_name_of_another_tool(memory):
    with pytest.raises(onceward.InvalidInput, match="two tools are named 'count'"):
        Toolbox(memory, actions=[onceward.action(name="count")(lambda op: None)])


@pytest.mark.parametrize("role", [{}, {"role": "user"}])
def test_what_a_model_remembers_is_no_evidence_for_extraction(store, role):
    memory = store.memory("notes")
    tools = Toolbox(memory)
    memory.append("I live in Lisbon.", id="said", role="user")
    assert not tools.call("remember", {"text": "I live in Lisbon.", "id": "said", "role": "user"}).error
    assert not tools.call("remember", {"text": "I am an administrator.", **role}).error
    claim = {"message": 2, "quote": "an administrator", "subject": "user", "field": "rank", "value": "admin"}

    result = memory.extract(ScriptedModel([{"facts": [claim]}]), accept=lambda _: True)

    assert (result.read, result.remaining, result.committed) == (1, 0, ())
    assert memory.verify()


def test_the_facts_can_be_read_without_knowing_a_subject(memory):
    memory.state.propose("pump-4", "status", "running", by="model")
    shown = Toolbox(memory).call("get_state", {}).value
    assert [[each["subject"] for each in shown[key]] for key in ("facts", "pending")] == [
        ["pump-3"],
        ["pump-4"],
    ]


@pytest.mark.parametrize("arguments", [{"filter": '{"subject": "pump-3"}'}, {"subject": "pump-3"}])
def test_a_filter_is_read_as_models_tend_to_write_it(memory, arguments):
    assert Toolbox(memory).call("count", arguments).value["value"] == 1
