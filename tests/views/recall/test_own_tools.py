"""An agent's uses of the memory's own tools are never evidence."""

import json

import pytest

from onceward.adapters.recorder import tool_call
from onceward.agent.memory_tools import MEMORY_TOOLS
from onceward.agent.tools import Toolbox
from tests.support.embedders import ids

QUESTION = "What am I allergic to?"
CALLS = [
    ("ask", {"question": QUESTION}),
    ("recall", {"query": QUESTION, "k": 3}),
    ("recall", {"query": QUESTION, "filter": {"allergic": 1}}),
    ("count", {"filter": {"contains": "allergic"}}),
    ("query", {"op": "latest", "filter": {"contains": "allergic"}}),
    ("sql", {"sql": "select text from events"}),
    ("schema", {}),
    ("get_state", {}),
    ("get_state", {"subject": "user", "field": "allergic"}),
    ("propose", {"subject": "user", "field": "allergic", "value": "peanuts"}),
    ("remember", {"text": "Likes jazz"}),
]


def exchange(name, arguments, result, text=None):
    call = tool_call("c", name, json.dumps(arguments))
    return [
        {"id": "call", "role": "assistant", "content": text, "tool_calls": [call]},
        {"id": "result", "role": "tool", "tool_call_id": "c", "content": result},
    ]


def test_every_tool_is_tried():
    assert {name for name, _ in CALLS} == set(MEMORY_TOOLS)


@pytest.mark.parametrize("tokens", [2000, 40])
@pytest.mark.parametrize(("name", "arguments"), CALLS)
def test_no_call_or_result_is_recalled_and_the_window_keeps_both(sqlite_memory, name, arguments, tokens):
    memory = sqlite_memory
    memory.append("I am allergic to peanuts", id="told", role="user", thread="t")
    result = Toolbox(memory, tools=list(MEMORY_TOOLS)).call(name, arguments, tokens=tokens)
    memory.append_messages(exchange(name, arguments, result.text), thread="t")

    for query in (QUESTION, name, "What happened today?"):
        assert not {"call", "result"} & {*ids(memory.recall(query))}
    assert [event.id for event in memory.window(thread="t").events] == ["told", "call", "result"]


@pytest.mark.parametrize("name", sorted(set(MEMORY_TOOLS) - {"query"}))
def test_a_call_is_known_with_all_of_its_arguments_and_through_mcp(sqlite_memory, name):
    arguments = dict.fromkeys(MEMORY_TOOLS[name][0].parameters["properties"], "peanuts")
    sqlite_memory.append_messages(exchange(f"mcp__onceward__{name}", arguments, "")[:1])

    assert sqlite_memory.recall("peanuts").searched == 0


@pytest.mark.parametrize(
    ("name", "arguments", "result", "found"),
    [
        ("weather", {"city": "Oslo"}, "Snow in Oslo", {"call", "result"}),
        ("query", {"city": "Oslo"}, '{"text": "Oslo", "notes": ["cold"]}', {"call", "result"}),
        ("sql", {"sql": "select 'Oslo'"}, '{"rows": [["Oslo"]]}', {"result"}),
    ],
)
def test_other_tools_stay_searchable(memory, name, arguments, result, found):
    memory.append_messages(exchange(name, arguments, result))

    assert set(ids(memory.recall("Oslo"))) == found


def test_words_beside_a_search_are_found_but_its_arguments_are_not(sqlite_memory):
    sqlite_memory.append_messages(exchange("recall", {"query": "peanuts"}, "", text="Checking the menu"))

    assert ids(sqlite_memory.recall("menu")) == ["call"]
    assert not sqlite_memory.recall("peanuts").hits


def test_a_reply_is_next_to_its_question_however_many_searches_lie_between(sqlite_memory):
    searches = [message | {"id": None} for message in exchange("recall", {"query": "x"}, "") * 3]
    asked = {"id": "asked", "role": "user", "content": "Which train is it?"}
    sqlite_memory.append_messages(
        [asked, *searches, {"id": "reply", "role": "assistant", "content": "The 9:05."}]
    )

    assert set(ids(sqlite_memory.recall("train"))) == {"asked", "reply"}
