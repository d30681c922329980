import asyncio
import json
import subprocess
import sys

import pytest
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessageFunctionToolCall
from openai.types.responses import FunctionToolParam
from pydantic import TypeAdapter

import onceward
from onceward.adapters import Tools


def use(name, **arguments):
    return {"type": "tool_use", "id": "c-1", "name": name, "input": arguments}


def test_the_definitions_have_each_apis_form(sqlite_memory, billing):
    tools = Tools(sqlite_memory, actions=[billing.action()])

    TypeAdapter(list[ChatCompletionFunctionToolParam]).validate_python(tools.openai)
    TypeAdapter(list[FunctionToolParam]).validate_python(tools.openai_responses)
    assert tools.anthropic[-1].keys() == {"name", "description", "input_schema"}
    assert tools.anthropic[-1]["input_schema"]["required"] == ["order"]
    assert ("refund" in tools, "weather" in tools) == (True, False)


def test_a_call_is_answered_in_its_own_form_and_done_once_in_all(memory, service, billing):
    tools = Tools(memory, actions=[billing.action()])
    function = {"name": "refund", "arguments": '{"order": "A-7"}'}
    chat = ChatCompletionMessageFunctionToolCall(id="c-2", type="function", function=function)

    block = tools.dispatch(use("refund", order="A-7"), request="m-1")
    message = tools.dispatch(chat, request="m-1")
    item = asyncio.run(
        tools.adispatch({"type": "function_call", "call_id": "c-3", **function}, request="m-1")
    )

    text = block["content"]
    assert block == {"type": "tool_result", "tool_use_id": "c-1", "content": text, "is_error": False}
    assert message == {"role": "tool", "tool_call_id": "c-2", "content": text}
    assert item == {"type": "function_call_output", "call_id": "c-3", "output": text}
    assert len(service.records) == 1


@pytest.mark.parametrize("by_tool", [True, False])
def test_an_action_rests_on_the_facts_that_its_request_was_shown(memory, service, billing, by_tool):
    memory.state.commit("A-7", "status", "returned", by="warehouse")
    tools = Tools(memory, actions=[billing.action()])
    if by_tool:
        tools.dispatch(use("get_state", subject="A-7"), request="m-1")
    else:
        assert "returned" in tools.context("What is the status of A-7?", request="m-1")
    memory.state.commit("A-7", "status", "lost", by="warehouse")

    result = json.loads(tools.dispatch(use("refund", order="A-7"), request="m-1")["content"])

    assert (result["status"], result["cause"], service.records) == ("not-sent", "stale", ())


def test_the_models_mistakes_are_results_and_the_hosts_are_errors(sqlite_memory):
    tools = Tools(sqlite_memory)

    assert tools.dispatch(use("recal"), request="m-1")["is_error"]
    with pytest.raises(onceward.InvalidInput, match="the keys"):
        tools.dispatch({"name": "recall"}, request="m-1")
    with pytest.raises(onceward.InvalidInput, match="request"):
        tools.dispatch(use("count"), request=None)
    with pytest.raises(onceward.InvalidInput, match="two tools are named 'ask'"):
        Tools(sqlite_memory, actions=[onceward.action(name="ask")(lambda op: None)])


def test_a_missing_framework_prints_its_install_command():
    script = """
import importlib, sys
sys.modules.update(dict.fromkeys(["langgraph", "langchain_core", "pydantic_ai", "agents"]))
for name in ("langgraph", "pydantic_ai", "openai_agents"):
    try:
        importlib.import_module(f"onceward.adapters.{name}")
    except ImportError as error:
        print(str(error).split("pip install ")[1])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8", check=True)

    assert done.stdout.split() == ["'.[langgraph]'", "'.[pydantic-ai]'", "'.[openai-agents]'"]
