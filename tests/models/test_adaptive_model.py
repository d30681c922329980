"""What a model learns from its server, with every attempt in sight."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import onceward
from onceward.models import ChatRequest, ModelError, OpenAIChat, Reply, ScriptedModel
from onceward.models.caller import Caller
from tests.support.agents import ORDER, causes, refund_action
from tests.support.chat_server import ChatServer, Raw, Says, calls
from tests.support.extractors import fact, reply_to
from tests.support.provider_servers import OpenAIServer

HELLO = ChatRequest([{"role": "user", "content": "Hello"}], "test", temperature=0)


def refusal(message, status=400):
    return Raw({"error": {"message": message}}, status)


def thinking_for(tokens, answer):
    def respond(body):
        usage = {"prompt_tokens": 100, "completion_tokens": min(tokens + 10, body["max_tokens"])}
        return (
            Says(answer(body), usage=usage)
            if body["max_tokens"] > tokens
            else Says(None, (), "length", usage=usage)
        )

    return respond


def test_a_model_that_refuses_tools_on_chat_completions_is_asked_through_responses(start, sqlite_memory):
    server = start(OpenAIServer, lambda asked: "Refunded." if asked.results else calls("refund", ORDER))
    model = OpenAIChat("gpt-6-sol", url=server.url, extra={"reasoning_effort": "low"})
    agent = onceward.Agent(sqlite_memory, model, actions=[refund_action([])], temperature=0)
    turn = agent.turn("Refund A-7.")
    assert (turn.reply, causes(turn.notes)) == ("Refunded.", ["retried", "not-sent"])
    adjustments = ["without temperature", "with max_completion_tokens", "through the Responses API"]
    assert [call.adjusted for call in turn.calls] == [*adjustments, None, None]
    assert [call.temperature for call in turn.calls] == [0, None, None, None, None]
    assert (len(server.requests), server.requests[-1]["reasoning"]["effort"]) == (5, "low")
    assert len(agent.turn("And A-7 again.").calls) == 2


@pytest.mark.parametrize("tokens", [500, 3000])
def test_ask_gives_a_model_room_to_think_and_traces_its_calls(memory, tokens):
    memory.append("Milk", kind="note")
    sql = json.dumps({"sql": "select count(*) from events"})
    with ChatServer(
        thinking_for(tokens, lambda body: sql if "response_format" in body else "One.")
    ) as server:
        answer = memory.ask("Tot up my jottings", model=OpenAIChat("m", url=server.url))
    assert (answer.read_by, answer.results[0].value, answer.reply) == ("model", 1, "One.")
    assert all(body["max_tokens"] < 8192 for body in server.requests)
    (traced,) = memory.traces.turns("onceward:ask")
    assert len(traced.calls) == len(answer.calls) == len(server.requests) == 2 + (tokens > 1024)
    assert traced.usage.input_tokens == 100 * len(server.requests)
    assert "One." not in json.dumps(traced.to_dict())


def test_a_question_with_a_model_is_answered_from_a_store_that_cannot_be_written(postgres_url):
    with onceward.open(postgres_url, embedder=None) as store:
        store.memory("m").append("Milk", kind="note")
    with onceward.open(f"{postgres_url}%20-cdefault_transaction_read_only%3Don", embedder=None) as store:
        answer = store.memory("m").ask("How many events are there?", model=ScriptedModel(["One."]))
    assert (answer.reply, causes(answer.notes)[-1]) == ("One.", "not-traced")


def test_a_question_with_a_model_makes_no_memory(store):
    store.memory("nobody").ask("Who am I?", model=ScriptedModel(lambda request: "Nobody."))
    assert not list(store.memories())


def test_a_failed_extraction_is_traced_with_its_cause(memory):
    memory.append("I moved to Lisbon", role="user")
    memory.extract(ScriptedModel([ModelError("auth", "Lisbon is not allowed")]))
    (traced,) = memory.traces.turns()
    assert (traced.status, traced.error.cause, len(traced.calls)) == ("failed", "auth", 1)
    assert "Lisbon" not in json.dumps(traced.to_dict())


@pytest.mark.parametrize(
    "untold",
    [
        refusal("This response_format type is unavailable now"),
        refusal("1 validation error: 'json_schema' is not 'text' or 'json_object'", 500),
        "She moved to Lisbon.",
        '{"facts": [{"city": "Lisbon"}]}',
    ],
)
def test_a_schema_that_is_refused_or_ignored_goes_in_the_prompt(sqlite_memory, untold):
    def answer(body):
        is_refused = isinstance(untold, Raw) and "response_format" in body
        if is_refused or '"required":["facts"' not in body["messages"][0]["content"]:
            return untold
        lines = map(json.loads, body["messages"][-1]["content"].split("\n"))
        return json.dumps(reply_to(lines, {"I moved to Lisbon": [fact("city", "Lisbon")]}))

    with ChatServer(answer) as server:
        model = OpenAIChat("m", url=server.url)
        for requests in (2, 3):
            sqlite_memory.append("I moved to Lisbon", role="user")
            assert sqlite_memory.extract(model, commit=True).failure is None
            assert len(server.requests) == requests
    assert sqlite_memory.state.get("user", "city").value == "Lisbon"


def test_attachments_that_are_refused_are_left_out_and_others_are_still_sent():
    def showing(data):
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
        return ChatRequest([{"role": "user", "content": [{"type": "text", "text": "See"}, image]}], "test")

    with ChatServer(lambda body: refusal("Invalid image") if "AAAA" in str(body) else "Hi") as server:
        caller = Caller(OpenAIChat("m", url=server.url))
        for data in ("AAAA", "AAAA", "BBBB"):
            caller.complete(showing(data))
    assert [call.adjusted for call in caller.calls] == ["without its attachments", None, None, None]
    assert [call.unsent for call in caller.calls] == [(), ("attachments",), ("attachments",), ()]
    assert server.requests[1]["messages"][0]["content"] == "See\n[an attachment, not shown]"


def test_room_to_think_shrinks_to_what_the_server_allows():
    def answer(body):
        return refusal("max_tokens is too large") if body["max_tokens"] > 4096 else "Hi"

    with ChatServer(answer) as server:
        caller = Caller(OpenAIChat("m", url=server.url, context_tokens=100_000, thinking_tokens=16_000))
        assert caller.complete(HELLO).text == "Hi"
    assert [body["max_tokens"] for body in server.requests] == [17_024, 5024, 2024]


@pytest.mark.parametrize(
    ("answer", "cause", "requests"),
    [
        (refusal("Your temperature is the least of it"), "bad-request", 2),
        (Says(finish="length"), "cut-off", 2),
        (Says("A long answer", finish="length"), "cut-off", 1),
    ],
)
def test_an_adjustment_is_tried_once(answer, cause, requests):
    with ChatServer(lambda body: answer) as server, pytest.raises(ModelError, match=cause):
        Caller(OpenAIChat("m", url=server.url)).complete(HELLO)
    assert len(server.requests) == requests


def test_threads_that_are_refused_together_all_recover():
    together = threading.Barrier(3, timeout=30)

    def answer(body):
        if "temperature" not in body:
            return "Hi"
        together.wait()
        return refusal("Unsupported parameter: 'temperature'")

    with ChatServer(answer) as server, ThreadPoolExecutor(3) as pool:
        model = OpenAIChat("m", url=server.url)
        assert list(pool.map(lambda _: Caller(model).complete(HELLO).text, range(3))) == ["Hi"] * 3


@pytest.mark.parametrize("opaque", [{"mine": "half \ud83d"}, {"mine": object()}])
def test_an_opaque_part_that_cannot_be_stored_fails_the_turn_before_its_action(sqlite_memory, opaque):
    sent, reply = [], replace(ScriptedModel.call("refund", ORDER), opaque=opaque)
    turn = onceward.Agent(sqlite_memory, ScriptedModel([reply]), actions=[refund_action(sent)]).turn(
        "Refund."
    )
    assert (turn.error.cause, sent) == ("malformed-reply", [])


def test_each_step_gets_its_own_opaque_part_back_also_after_a_correction(sqlite_memory):
    steps = [replace(ScriptedModel.call("recall", {"query": "x"}), opaque={"step": n}) for n in (1, 2, 3)]
    model = ScriptedModel([*steps[:2], "Done.", steps[2], Reply("Done again.")])
    agent = onceward.Agent(sqlite_memory, model)
    agent.turn("Look.", id="m-1")
    agent.correct("m-1", step=2, thought="Look elsewhere.")
    said = [
        message.get("opaque") for message in model.requests[-1].messages if message["role"] == "assistant"
    ]
    assert said == [{"step": 1}, None, {"step": 3}]
