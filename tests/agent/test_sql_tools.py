import json

import pytest

import onceward
from onceward import Agent
from onceward.adapters import Tools
from onceward.agent.memory_tools import MEMORY_TOOLS
from onceward.agent.tools import Toolbox
from onceward.core.results import to_plain
from onceward.formats import export_file, import_files
from onceward.models import ScriptedModel
from onceward.models.tokens import estimate_tokens
from tests.support.agents import ORDER, bytes_of, call, echo, refund_action

COUNT = "select count(*) from events"


@pytest.fixture
def memory(sqlite_memory):
    sqlite_memory.extend(
        {"id": f"t-{n}", "kind": "trip", "data": {"fare": n, "payment": "cash" if n % 3 else "voucher"}}
        for n in range(300)
    )
    for subject, status in (("A-7", "refundable"), ("A-8", "refundable"), ("A-9", "disputed")):
        sqlite_memory.state.commit(subject, "status", status, by="clerk")
    sqlite_memory.state.commit("A-7", "cents", 4200, by="clerk")
    return sqlite_memory


@pytest.fixture
def toolbox(memory):
    return Toolbox(memory, tools=list(MEMORY_TOOLS), tokens=400)


def causes(result):
    return [note["cause"] for note in result.value["notes"]]


def names_offered(model):
    return [tool.name for tool in model.requests[0].tools]


def test_a_statement_gives_its_value_its_columns_and_the_ids_that_may_be_cited(toolbox):
    statement = "select id, fare from events order by fare desc limit 2"
    result = toolbox.call("sql", {"sql": statement})
    assert result.value == {
        "exact": True,
        "value": [["t-299", 299], ["t-298", 298]],
        "columns": ["id", "fare"],
        "rule": statement,
        "notes": [],
    }
    assert result.sources == ("t-298", "t-299")


@pytest.mark.parametrize(("tool", "more"), [("sql", {}), ("query", {"op": "sql"})])
def test_a_filter_confines_a_statement(toolbox, tool, more):
    result = toolbox.call(tool, {"sql": COUNT, "filter": {"data": {"payment": "voucher"}}, **more})
    assert (result.value["exact"], result.value["value"]) == (True, 100)


def test_a_filter_confines_the_schema(toolbox):
    assert "'cash'" in toolbox.call("schema", {}).value["text"]
    assert "cash" not in toolbox.call("schema", {"filter": {"data": {"payment": "voucher"}}}).text


def test_now_is_the_time_of_the_turn(toolbox, clock):
    then = clock.now
    clock.advance(days=400)
    assert toolbox.call("sql", {"sql": "select year(now())"}, now=then).value["value"] == 2026


@pytest.mark.parametrize(
    ("statement", "total"),
    [("select * from events", "300"), ("select i, i from range(5000) t(i)", "over 1,000")],
)
def test_rows_that_do_not_fit_are_left_out_whole_and_counted(toolbox, statement, total):
    result = toolbox.call("sql", {"sql": statement})
    rows, (note,) = result.value["value"], result.value["notes"]
    assert estimate_tokens(result.text) <= 400
    assert not result.value["exact"]
    assert {len(row) for row in rows} == {len(result.value["columns"])}
    assert f"the first {len(rows)} of {total} rows" in note["message"]


def test_one_cell_that_does_not_fit_is_shortened(toolbox):
    result = toolbox.call("sql", {"sql": "select repeat('long ', 5000)"})
    assert estimate_tokens(result.text) <= 400
    assert (result.value["exact"], causes(result)) == (False, ["cut"])


def test_a_wrong_statement_comes_back_as_advice(toolbox):
    assert "did you mean fare" in toolbox.call("sql", {"sql": "select fares from events"}).value["message"]
    assert toolbox.call("sql", {"sql": "drop table events"}).error == "invalid-input"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("count", {"filter": {"data": {"payment": "card"}}}),
        ("query", {"op": "none", "filter": {"subject": "nobody"}}),
        ("query", {"op": "sql", "sql": f"{COUNT} where payment = 'card'"}),
        ("sql", {"sql": f"{COUNT} where payment = 'card'"}),
    ],
)
def test_a_model_is_not_told_that_the_result_of_a_guessed_value_is_certain(toolbox, tool, arguments):
    result = toolbox.call(tool, arguments)
    assert result.value["exact"] is False
    assert "unknown-value" in causes(result)


@pytest.mark.parametrize(
    "reading",
    [
        {"op": "count", "by": "payment", "give": "most"},
        {"op": "nth", "n": -1, "give": "fare"},
        {"op": "subjects", "field": "status", "value": "refundable", "like": "a", "give": "count"},
        {
            "op": "history",
            "subject": "A-7",
            "field": "status",
            "value": "refundable",
            "give": "since",
            "n": 1,
        },
        {"op": "sql", "sql": "select median(fare) from events"},
    ],
)
def test_any_reading_runs_as_it_does_in_python(toolbox, memory, reading):
    result, expected = toolbox.call("query", reading).value, memory.query(reading)
    assert (result["exact"], result["rule"]) == (True, expected.rule)
    assert result["value"] == to_plain(expected.value)


BLANK_FILTER = {"kind": "trip", "subject": "", "since": "", "contains": "", "tags": [""], "data": {}}


@pytest.mark.parametrize(
    ("tool", "blank", "meant"),
    [
        ("count", {"filter": BLANK_FILTER, "by": ""}, {"filter": {"kind": "trip"}}),
        ("count", {"filter": json.dumps(BLANK_FILTER)}, {"filter": {"kind": "trip"}}),
        ("count", {"filter": "", "kind": "trip", "actor": ""}, {"filter": {"kind": "trip"}}),
        ("query", {"op": "count", "field": "", "per": "", "n": "", "then": {}, "value": ""}, {"op": "count"}),
        ("query", {"op": "pairs", "then": {"kind": ""}, "within": ""}, {"op": "pairs", "then": {}}),
        ("sql", {"sql": COUNT, "filter": {"thread": ""}}, {"sql": COUNT}),
        ("schema", {"filter": {"kind": ""}}, {}),
        ("recall", {"query": "cash", "k": "", "filter": {"role": ""}}, {"query": "cash"}),
        ("ask", {"question": "How many trips?", "filter": {"until": ""}}, {"question": "How many trips?"}),
        ("get_state", {"subject": "A-7", "field": "", "as_of": ""}, {"subject": "A-7"}),
    ],
)
def test_an_empty_optional_argument_counts_as_left_out(toolbox, tool, blank, meant):
    result = toolbox.call(tool, blank)
    assert not result.error
    assert result.value == toolbox.call(tool, meant).value


def test_empty_text_that_is_the_users_own_is_kept(toolbox, memory):
    blank = {"id": "", "subject": "", "replaces": "", "fact": {"field": "", "value": ""}}
    stored = memory.get(toolbox.call("remember", {"text": "x", "data": {"memo": ""}, **blank}).written)
    assert (stored.subject, stored.fact, stored.data) == (None, None, {"memo": ""})
    assert toolbox.call("count", {"filter": {"data": {"memo": ""}}}).value["value"] == 1
    proposed = toolbox.call("propose", {"subject": "A-7", "field": "memo", "value": "", "evidence": [""]})
    assert proposed.value["proposal"]["value"] == ""


@pytest.mark.parametrize(
    ("statement", "basis"),
    [
        ("select value from facts where subject = 'A-7' and field = 'status'", ["A-7 status"]),
        ("select field, value from facts where subject = 'A-7'", ["A-7 cents", "A-7 status"]),
        ("select subject from facts where field = 'status' and value = 'disputed'", ["A-9 status"]),
        ("select value from FACTS where field = 'cents'", ["A-7 cents"]),
        ("select count(*) from facts where field = 'status'", []),
        ("select 'A-7', 'status' from events limit 1", []),
    ],
)
def test_the_facts_that_a_statement_shows_are_a_basis(toolbox, statement, basis):
    seen = toolbox.call("sql", {"sql": statement}).basis
    assert [f"{each.subject} {each.field}" for each in seen] == basis


def test_an_action_is_not_sent_if_a_fact_that_sql_showed_has_changed(memory):
    sent = []

    def replies():
        yield call("sql", {"sql": "select value from facts where subject = 'A-7' and field = 'status'"})
        memory.state.commit("A-7", "status", "disputed", by="clerk")
        yield call("refund", ORDER)
        yield "It was not sent."

    script = replies()
    turn = Agent(memory, ScriptedModel(lambda _: next(script)), actions=[refund_action(sent)]).turn("Go on.")
    assert (turn.context.basis, turn.operations[0].cause, sent) == ((), "stale", [])


@pytest.mark.parametrize(
    "asked",
    [
        call("sql", {"sql": "select left(text, 24) from events where kind = 'note'"}),
        call("sql", {"sql": "select left(text, 24)::int from events where kind = 'note'"}),
        call("query", {"op": "sql", "sql": "select left(text, 24) from events where kind = 'note'"}),
        call("schema", {"filter": {"kind": "note"}}),
    ],
)
def test_forgetting_reaches_a_turn_that_was_shown_a_part_of_the_text(sqlite_memory, sqlite_url, asked):
    memory = sqlite_memory
    memory.append("The code is zebra-4471, and it opens the locker by the door", id="secret", kind="note")
    counting = call("sql", {"sql": COUNT})
    agent = Agent(memory, ScriptedModel([asked, "Done.", counting, "Three."]), without=["recall", "window"])
    assert "zebra" in agent.turn("Look.", id="m-1").tools[0].result
    agent.turn("Go.", id="m-2")
    memory.append("Stored since", id="later")
    memory.forget(ids=["later"])
    assert not memory.traces.get("m-1").redacted

    memory.forget(ids=["secret"])

    assert [memory.traces.get(id).redacted for id in ("m-1", "m-2")] == [True, False]
    assert b"zebra" not in bytes_of(sqlite_url)


def test_an_archive_keeps_such_a_turn_within_reach_of_forgetting(store, tmp_path):
    memory = store.memory("first")
    memory.append("The code is zebra-4471", id="secret")
    asked = call("sql", {"sql": "select upper(text) from events"})
    Agent(memory, ScriptedModel([asked, "Done."]), without=["recall"]).turn("Look.", id="m-1")
    export_file(memory, tmp_path / "all.archive", format="archive")
    import_files(store, "second", tmp_path / "all.archive")

    store.memory("second").forget(ids=["secret"])

    assert store.memory("second").traces.get("m-1").redacted


def test_the_agent_and_the_adapters_offer_sql_and_the_schema(memory):
    model = ScriptedModel(echo)
    Agent(memory, model).turn("Hello")
    assert names_offered(model) == ["recall", "query", "sql", "schema", "propose"]
    assert "sql" in Tools(memory)
    assert "schema" in Tools(memory)


@pytest.mark.parametrize("mechanism", ["statistics", "state"])
def test_sql_does_not_bring_back_a_mechanism_that_is_left_out(memory, mechanism):
    statement = {"sql": "select count(*) from events, facts"}
    model = ScriptedModel([call("sql", statement), call("query", {"op": "sql", **statement}), "I cannot."])
    turn = Agent(memory, model, without=[mechanism]).turn("Hello")
    assert {"sql", "schema"}.isdisjoint(names_offered(model))
    assert [use.error for use in turn.tools] == ["not-found", "invalid-input"]


def test_sql_that_is_switched_off_is_not_offered():
    with onceward.open(":memory:", embedder=None, sql=False) as store:
        memory, model = store.memory("m"), ScriptedModel(echo)
        Agent(memory, model).turn("Hello")
        assert names_offered(model) == ["recall", "query", "schema", "propose"]
        tools = Tools(memory, tools=["query", "sql"])
        assert "sql" not in json.dumps(tools.openai)
        asked = {"type": "tool_use", "id": "1", "name": "sql", "input": {"sql": "select 1"}}
        assert "switched off" in tools.dispatch(asked, request="m-1")["content"]


def test_an_action_keeps_the_name_sql(memory):
    tools = Tools(memory, actions=[onceward.action(name="sql")(lambda op: {"ran": True})])
    asked = {"type": "tool_use", "id": "1", "name": "sql", "input": {}}
    assert json.loads(tools.dispatch(asked, request="m-1")["content"])["status"] == "completed"
