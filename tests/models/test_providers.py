"""Models by name, through each provider's own SDK, against servers that keep the provider's rules."""

import asyncio
import copy
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest

import onceward
from onceward.models import ChatRequest, ModelError, chat_model
from onceward.models.caller import Caller
from onceward.runs import Script, compare, play
from tests.support.agents import ORDER, bytes_of, causes, refund_action
from tests.support.chat_server import DROP, HANG, Raw, Says, calls
from tests.support.extractors import fact, reply_to
from tests.support.provider_servers import (
    THOUGHT,
    USED,
    AnthropicServer,
    GeminiServer,
    OpenAIServer,
    signed,
)

HELLO = ChatRequest([{"role": "user", "content": "Hello"}], "test")
either_way = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


def refunding(asked):
    both = (("refund", ORDER), ("recall", {"query": "order"}))
    return "Refunded in full." if asked.results else Says("It was broken.", both, "tool_calls")


def failure_of(server, streamed=False, **options):
    with pytest.raises(ModelError) as raised:
        Caller(chat_model(server.name, **options), attempts=1).complete(HELLO, print if streamed else None)
    return raised.value


def has_reasoning(body):
    return any(
        key in json.dumps(body)
        for key in ('"encrypted_content": "', '"signature": "', '"thoughtSignature": "')
    )


@either_way
def test_a_turn_with_an_action_sends_its_reasoning_back(serve, sqlite_memory, streamed):
    server, sent, heard = serve(refunding), [], []
    agent = onceward.Agent(sqlite_memory, server.name, actions=[refund_action(sent)], temperature=0, seed=1)
    turn = agent.turn("Refund A-7.", on_text=heard.append if streamed else None)
    assert (turn.error, turn.reply, len(sent), server.refusals) == (None, "Refunded in full.", 1, [])
    assert [has_reasoning(body) for body in server.requests] == [False, True]
    assert "".join(heard) == "It was broken.Refunded in full." * streamed
    for call, body in zip(turn.calls, server.requests, strict=True):
        usage = call.usage
        assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == tuple(USED.values())
        assert call.cost_usd > 0
        assert (call.temperature == 0) == ('"temperature": 0' in json.dumps(body))
        assert (call.seed == 1) == ('"seed": 1' in json.dumps(body))
    assert not any("x-stainless-os" in headers for headers in server.headers)
    assert agent.turn("Thanks. And again?").status == "finished"


PROGRAM = """
import os, sys
import onceward

url, name, effects = sys.argv[1:]


@onceward.action(identity=("order",))
def refund(op, order: str, cents: int):
    with open(effects, "a") as file:
        print(op.key, file=file)


with onceward.open(url, embedder=None) as store:
    onceward.Agent(store.memory("test"), name, actions=[refund]).turn("Refund A-7.", id="m-1")
"""


def test_a_process_killed_after_the_action_is_resumed_with_its_reasoning(serve, sqlite_url, tmp_path):
    def deadly(asked):
        if asked.results and child.poll() is None:
            child.kill()
            return DROP
        return refunding(asked)

    server, effects, sent = serve(deadly), tmp_path / "effects", []
    with subprocess.Popen([sys.executable, "-c", PROGRAM, sqlite_url, server.name, effects]) as child:
        assert child.wait() == -signal.SIGKILL
    with onceward.open(sqlite_url, embedder=None) as store:
        turn = onceward.Agent(store.memory("test"), server.name, actions=[refund_action(sent)]).resume("m-1")
    assert (turn.error, turn.reply, server.refusals) == (None, "Refunded in full.", [])
    assert (effects.read_text().split(), sent) == ([turn.operations[0].key], [])
    assert [has_reasoning(body) for body in server.requests] == [False, True, True]


def test_a_thread_that_another_provider_began_goes_on(serve, sqlite_memory):
    photo = "QUJD" * 200_000  # as text it would overflow any context
    urls = (f"data:image/png;base64,{photo}", "https://example.invalid/a.png")
    images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    call = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    history = [
        {"role": "user", "content": images},
        {"role": "assistant", "content": "Let me look.", "reasoning_content": "Hm.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "a quince"},
        {"role": "assistant", "content": "A fruit.", "opaque": "not ours"},
    ]
    sqlite_memory.append_messages(history, thread="main")
    server = serve(["A quince."])
    turn = onceward.Agent(sqlite_memory, server.name, window_tokens=5000).turn("Which?")
    assert (turn.error, turn.reply, server.refusals) == (None, "A quince.", [])
    sent = json.dumps(server.requests)
    assert [text in sent for text in (photo, "an attachment", "A fruit.", urls[1])] == [True] * 3 + [False]
    assert [set(message) for message in turn.context.window] == [{"role", "content"}] * 2


def test_an_extraction_has_room_to_think_and_is_traced(serve, sqlite_memory):
    def extracting(asked):
        lines = map(json.loads, asked.texts[-1].split("\n"))
        assert set(asked.schema["properties"]) == {"facts", "occurrences"}
        return json.dumps(reply_to(lines, {"I moved to Lisbon": [fact("city", "Lisbon")]}))

    server = serve(extracting)
    sqlite_memory.append("I moved to Lisbon", role="user")
    result = sqlite_memory.extract(server.name, commit=True)
    assert ([each.value for each in result.committed], server.refusals) == (["Lisbon"], [])
    (traced,) = sqlite_memory.traces.turns("onceward:extract")
    assert (len(server.requests), traced.cost_usd) == (1, result.calls[0].cost_usd)
    assert "Lisbon" not in json.dumps(traced.to_dict())


def without(kind):
    return lambda items: [item for item in items if item.get("type") != kind]


def in_blocks(change):
    return lambda messages: [message | {"content": change(message["content"])} for message in messages]


def replacing(old, new):
    return lambda items: json.loads(json.dumps(items).replace(old, new))


BREACHES = {
    OpenAIServer: {
        "required reasoning item": (
            "input",
            lambda items: [i for i in items if i.get("id", "fc")[0] not in "rm"],
        ),
        "not valid": ("input", replacing(signed("rs_1"), "other")),
        "not persisted": ("input", replacing("encrypted_content", "other")),
        "No tool output": ("input", without("function_call_output")),
        "No tool call": ("input", without("function_call")),
        "temperature": ("temperature", lambda _: 0),
    },
    AnthropicServer: {
        "Expected `thinking`": ("messages", in_blocks(without("thinking"))),
        "Invalid `signature`": ("messages", replacing(THOUGHT, "Another thought.")),
        "without `tool_result`": ("messages", lambda messages: messages[:-1]),
        "unexpected `tool_use_id`": ("messages", in_blocks(without("tool_use"))),
        "temperature": ("temperature", lambda _: 0),
    },
    GeminiServer: {
        "missing a thought_signature": ("contents", replacing("thoughtSignature", "other")),
        "Corrupted": ("contents", replacing('"thoughtSignature": "', '"thoughtSignature": "AAAA')),
        "must match": ("contents", lambda contents: contents[:-1]),
    },
}


def test_the_servers_refuse_a_request_that_breaks_a_rule(serve, sqlite_memory):
    server = serve(refunding)
    onceward.Agent(sqlite_memory, server.name, actions=[refund_action([])]).turn("Refund A-7.")
    good, url = copy.deepcopy(server.requests[1]), server.root + server.paths[1]
    keys = {name: value for name, value in server.headers[1].items() if server.key in value}
    with httpx.Client(trust_env=False) as client:
        assert client.post(url, json=good, headers=keys).status_code == 200
        assert client.post(url, json=good).status_code == 401
        for complaint, (key, change) in BREACHES[type(server)].items():
            response = client.post(url, json=good | {key: change(good.get(key))}, headers=keys)
            assert response.is_client_error and complaint in response.text, complaint


@either_way
def test_each_failure_has_our_cause_and_takes_one_request(serve, streamed):
    server = serve(lambda asked: answer)
    model = Caller(chat_model(server.name), attempts=1)
    failures = [
        (server.error(429, "Slow down"), "rate-limit"),
        (server.error(500, "Our fault"), "server-error"),
        (server.error(401, f"Wrong key {server.key}"), "auth"),
        (server.error(404, "No such model"), "unknown-model"),
        (server.error(400, "prompt is too long"), "overflow"),
        (server.error(400, "Unknown field"), "bad-request"),
        (DROP, "connection"),
        (Raw('{"a": [', headers={"Content-Length": 500, "Connection": "close"}), "connection"),
        *[(Raw(body), "malformed-reply") for body in ("<html>Log in</html>", {"candidates": 1})]
        * (not streamed),
        (Says("The answer is", finish="length"), "cut-off"),
        (Says("Well", finish="content_filter"), "refusal"),
        (Says(), "empty-reply"),
        *[(Says("The answer is", finish=None), "connection")] * streamed,
    ]
    for count, (answer, cause) in enumerate(failures, 1):  # noqa: B007 - the server reads `answer`
        with pytest.raises(ModelError) as raised:
            model.complete(HELLO, print if streamed else None)
        assert (raised.value.cause, len(server.requests)) == (cause, count), raised.value
        assert server.key not in str(raised.value)


def test_a_provider_that_says_nothing_times_out(serve):
    assert failure_of(serve([HANG]), timeout_seconds=0.2).cause == "timeout"


def test_retries_wait_as_the_provider_asks_and_are_recorded(serve):
    server, waits = serve(lambda asked: next(answers)), []
    answers = iter([replace(server.error(429, "Slow down"), headers={"Retry-After": 7}), DROP, "Hi"])
    caller = Caller(server.name, sleep=waits.append)
    assert caller.complete(HELLO).text == "Hi"
    assert [call.cause for call in caller.calls] == ["rate-limit", "connection", None]
    assert (len(server.requests), waits) == (3, [7, 1])


def test_a_model_is_called_again_from_threads_and_inside_an_event_loop(serve):
    model = chat_model(serve(lambda asked: asked.texts[-1]).name)

    def echoed(text):
        return model.complete(ChatRequest([{"role": "user", "content": text}], "test")).text

    async def inside_a_loop(text):
        return echoed(text)

    texts = [f"text {number}" for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(echoed, texts)) == texts
    assert [asyncio.run(inside_a_loop(text)) for text in texts[:2]] == texts[:2]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_model_works_on_both_sides_of_a_fork(start):
    model = chat_model(start(OpenAIServer, lambda asked: "Hi").name, timeout_seconds=20)
    model.complete(HELLO)
    if not (pid := os.fork()):
        try:
            os._exit(model.complete(HELLO).text != "Hi")
        finally:
            os._exit(2)
    assert (os.waitpid(pid, 0)[1], model.complete(HELLO).text) == (0, "Hi")


def test_a_prompt_that_changes_under_bound_reasoning_takes_no_second_request(start, sqlite_memory):
    server = start(AnthropicServer, refunding)
    turn = onceward.Agent(sqlite_memory, server.name, actions=[refund_action([])], max_steps=1).turn(
        "Refund."
    )
    assert (turn.reply, causes(turn.fallbacks)[-1]) == ("Refunded in full.", "step-limit")
    assert (len(server.requests), server.refusals) == (2, [])


def test_a_model_newer_than_any_list_learns_what_it_needs(start, sqlite_memory):
    server = start(OpenAIServer, refunding)
    agent = onceward.Agent(sqlite_memory, "openai:gpt-99", actions=[refund_action([])], temperature=0)
    turn = agent.turn("Refund A-7.")
    assert turn.reply == "Refunded in full."
    assert [call.adjusted for call in turn.calls] == ["without temperature", "with room to think", None, None]
    assert [has_reasoning(body) for body in server.requests] == [False, False, False, True]


def test_forgetting_a_message_removes_the_reasoning_about_it(start, sqlite_url):
    server = start(AnthropicServer, refunding)
    with onceward.open(sqlite_url, embedder=None) as store:
        memory = store.memory("test")
        onceward.Agent(memory, server.name, actions=[refund_action([])]).turn("Refund A-7.", id="m-1")
        assert THOUGHT in json.dumps(memory.traces.get("m-1").to_dict())
        memory.forget(ids=["m-1"])
    assert THOUGHT.encode() not in bytes_of(sqlite_url)
    assert signed(THOUGHT).encode() not in bytes_of(sqlite_url)


@pytest.mark.parametrize("name", [OpenAIServer.name, "openai:gpt-99"])
def test_a_run_is_replayed_with_its_reasoning_and_its_adjustments(start, name):
    server = start(
        OpenAIServer, lambda asked: "None." if asked.results else calls("recall", {"query": "keys"})
    )
    script = Script.parse(
        {"clock": "2026-03-01T09:30:00Z", "turns": [{"say": "Where are my keys?"}, {"say": "And now?"}]}
    )
    live = play(script, name, embedder=None)
    sent = len(server.requests)
    replayed = play(script, replay=live.turns, embedder=None)
    assert [turn.reply for turn in replayed.turns] == ["None.", "None."]
    assert (len(server.requests), causes(replayed.notes)) == (sent, ["no-checks"])
    assert compare(live.turns, replayed.turns).verdict == "equivalent"
    again = play(script, name, embedder=None)  # with other ids and signatures
    assert compare(live.turns, again.turns).verdict == "equivalent"
