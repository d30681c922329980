import pytest

import onceward
from onceward.models import ChatRequest, ModelError, OpenAIChat, Price, Usage
from onceward.models.caller import Caller, total_usage
from onceward.models.chat import Tool
from onceward.models.prices import listed_cost
from tests.support.chat_server import DROP, HANG, ChatServer, Raw, Says, calls, events

HELLO = ChatRequest([{"role": "user", "content": "Hello"}], "test")
either_way = pytest.mark.parametrize("on_text", [None, lambda text: None], ids=["whole", "streamed"])


def error(status, message, **keys):
    return Raw({"error": {"message": message, **keys}}, status)


def delta(finish=None, **keys):
    return {"choices": [{"index": 0, "delta": keys, "finish_reason": finish}]}


def failure_of(answer, on_text=None, **options):
    with ChatServer([answer]) as server, pytest.raises(ModelError) as raised:
        Caller(OpenAIChat("m", url=server.url, **options), attempts=1).complete(HELLO, on_text)
    assert len(server.requests) == 1
    return raised.value


@either_way
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (error(400, "Too long.", code="context_length_exceeded"), "overflow"),
        (error(400, "request (5000 tokens) exceeds the available context size (4096 tokens)"), "overflow"),
        (Raw({"object": "error", "message": "This model's maximum context length is 4096"}, 400), "overflow"),
        (error(429, "Slow down"), "rate-limit"),
        (error(429, "Pay first", code="insufficient_quota"), "quota"),
        (error(401, "Wrong key"), "auth"),
        (error(404, "No such model"), "unknown-model"),
        (error(400, "Unsupported value"), "bad-request"),
        (Raw("<html>Bad gateway</html>", 502), "server-error"),
        (error(200, "Upstream failed"), "error-body"),
        (events({"error": {"message": "Upstream failed"}}), "error-body"),
        (Says(refusal="I cannot help with that."), "refusal"),
        (Says("Well", finish="content_filter"), "refusal"),
        (Says("The answer is", finish="length"), "cut-off"),
        *(
            (Says("The answer is", finish=reason), "cut-off")
            for reason in ("model_length", "aborted", "insufficient_system_resource", "not-invented-yet")
        ),
        (Says(" \n"), "empty-reply"),
        (Says("half \ud83d"), "malformed-reply"),
        (Raw("<html>Log in</html>"), "malformed-reply"),
        (Raw({"choices": None}), "malformed-reply"),
        (DROP, "connection"),
        (Raw('{"choices": [', headers={"Content-Length": 500}), "connection"),
        (events(delta(content="The answer")), "connection"),
    ],
)
def test_each_failure_has_its_own_cause(answer, cause, on_text):
    assert failure_of(answer, on_text).cause == cause


def test_a_server_that_says_nothing_times_out():
    assert failure_of(HANG, timeout_seconds=0.2).cause == "timeout"


def test_a_reply_that_was_cut_off_is_still_paid_for():
    failure = failure_of(Says("The answer is", finish="length"), price=Price(input=1, output=10))
    assert (failure.partial.text, failure.partial.cost_usd) == ("The answer is", pytest.approx(200e-6))


def test_a_stream_gives_its_text_as_it_comes_and_its_tool_calls_whole():
    pieces = []
    with ChatServer([calls("count", {"kind": "alert"}, "Let me count.")]) as server:
        reply = OpenAIChat("m", url=server.url).complete(HELLO, pieces.append)
    assert pieces == ["Let ", "me ", "count."]
    assert [(call.name, call.arguments) for call in reply.tool_calls] == [("count", '{"kind": "alert"}')]
    assert reply.usage == Usage(100, 10)


def test_streamed_calls_that_share_an_index_and_lack_ids_stay_apart():
    parts = [delta(tool_calls=[{"index": 0, "function": {"name": n, "arguments": {"a": 1}}}]) for n in "fg"]
    with ChatServer([events(*parts, delta("stop"))]) as server:
        made = OpenAIChat("m", url=server.url).complete(HELLO, print).tool_calls
    assert [(call.name, call.arguments) for call in made] == [("f", '{"a": 1}'), ("g", '{"a": 1}')]
    assert len({call.id for call in made}) == 2


def test_the_request_holds_what_was_asked_and_nothing_about_this_machine(monkeypatch):
    monkeypatch.setenv("ONCEWARD_MODEL_KEY", "sk-test-123456")
    request = ChatRequest(HELLO.messages, "test", 50, [Tool("f", "Does f.", {"type": "object"})], seed=0)
    with ChatServer(["Hi"]) as server:
        OpenAIChat("m", url=server.url.removesuffix("/v1"), extra={"top_p": 0.5}).complete(request)
    function = {"name": "f", "description": "Does f.", "parameters": {"type": "object"}}
    asked = {"model": "m", "messages": HELLO.messages, "max_tokens": 50, "seed": 0, "top_p": 0.5}
    assert server.requests == [asked | {"tools": [{"type": "function", "function": function}]}]
    assert server.headers[0]["authorization"] == "Bearer sk-test-123456"
    assert "x-stainless-os" not in server.headers[0]


def test_a_key_that_the_server_quotes_is_kept_out_of_the_error(monkeypatch):
    monkeypatch.setenv("ONCEWARD_MODEL_KEY", "sk-test-123456")
    assert "sk-test" not in str(failure_of(error(401, "Wrong key sk-test-123456")))


def test_retries_are_ours_and_every_one_is_recorded():
    waits = []
    with ChatServer([Raw("", 429, {"Retry-After": 7}), DROP, "Hi"]) as server:
        caller = Caller(OpenAIChat("m", url=server.url), sleep=waits.append)
        assert caller.complete(HELLO).text == "Hi"
    assert [(call.attempt, call.cause) for call in caller.calls] == [
        (1, "rate-limit"),
        (2, "connection"),
        (3, None),
    ]
    assert (len(server.requests), waits) == (3, [7, 1])


def test_cached_tokens_are_a_part_of_the_input_and_not_more_of_it():
    usage = {
        "prompt_tokens": 130_000,
        "completion_tokens": 0,
        "prompt_tokens_details": {"cached_tokens": 129_000},
    }
    with ChatServer([Says("Hi", usage=usage)]) as server:
        caller = Caller(OpenAIChat("m", url=server.url, price=Price(input=2, cached=1, output=8)))
        reply = caller.complete(HELLO)
    assert total_usage(caller.calls) == Usage(130_000, 0, 129_000)
    assert reply.cost_usd == pytest.approx(0.131)
    cached, fresh = (
        listed_cost(Usage(130_000, 0, n), "gpt-4o", "https://api.openai.com/v1") for n in (129_000, 0)
    )
    assert 0 < cached < fresh


@pytest.mark.parametrize(
    ("counts", "usage"),
    [
        ({"completion_tokens": 50, "total_tokens": 150}, Usage(100, 50, reasoning_tokens=40)),
        ({"completion_tokens": 50, "total_tokens": 190}, Usage(100, 90, reasoning_tokens=40)),
        ({"completion_tokens": 10}, Usage(100, 50, reasoning_tokens=40)),
    ],
)
def test_reasoning_is_counted_once_whether_or_not_the_completion_includes_it(counts, usage):
    given = {"prompt_tokens": 100, "completion_tokens_details": {"reasoning_tokens": 40}, **counts}
    with ChatServer([Says("Hi", usage=given)]) as server:
        assert OpenAIChat("m", url=server.url).complete(HELLO).usage == usage


def test_writing_to_a_cache_has_its_own_price():
    details = {"cached_tokens": 600, "cache_write_tokens": 300}
    usage = {"prompt_tokens": 1000, "completion_tokens": 0, "prompt_tokens_details": details}
    with ChatServer([Says("Hi", usage=usage)]) as server:
        price = Price(input=10, cached=1, cache_write=20, output=0)
        reply = OpenAIChat("m", url=server.url, price=price).complete(HELLO)
    assert reply.cost_usd == pytest.approx((100 * 10 + 600 + 300 * 20) / 1e6)
    written, plain = (
        listed_cost(Usage(1000, 0, 0, n), "claude-sonnet-4-5", None, "anthropic") for n in (1000, 0)
    )
    assert written == pytest.approx(1.25 * plain)


@pytest.mark.parametrize("reason", ["stop", "eos", "end_turn", "STOP", "tool_calls", "stop_sequence", None])
def test_servers_have_many_words_for_a_finished_reply(reason):
    with ChatServer([Says("Hi", finish=reason)]) as server:
        assert OpenAIChat("m", url=server.url).complete(HELLO).text == "Hi"


def test_a_providers_own_keys_go_back_where_they_came_from():
    signature = {"extra_content": {"google": {"thought_signature": "SIGNED"}}}
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}, **signature}
    block = {"type": "reasoning.text", "index": 0, "format": "v1"}
    own = {
        "reasoning_content": "Let me see",
        "reasoning_details": [block | {"text": "Hm, so", "signature": "S"}],
    }
    message = {"role": "assistant", "content": None, "tool_calls": [call], **own}
    pieces = events(
        delta(reasoning_content="Let me", reasoning_details=[block | {"text": "Hm,"}]),
        delta(reasoning_content=" see", reasoning_details=[block | {"text": " so", "signature": "S"}]),
        delta("tool_calls", reasoning_content=None, tool_calls=[{"index": 0, **call}]),
    )
    whole = Raw({"choices": [{"message": message, "finish_reason": "tool_calls"}]})
    for answer, on_text in ((whole, None), (pieces, print)):
        with ChatServer([answer, "Done"]) as server:
            model = OpenAIChat("m", url=server.url)
            model.complete(ChatRequest([model.complete(HELLO, on_text).message()], "test"))
        assert server.requests[1]["messages"] == [message]


def test_an_azure_url_keeps_its_query(monkeypatch):
    monkeypatch.setenv("ONCEWARD_MODEL_KEY", "azure-key")
    with ChatServer(["Hi"]) as server:
        OpenAIChat("m", url=f"{server.url}/chat/completions?api-version=2024-10-21").complete(HELLO)
    assert server.paths == ["/v1/chat/completions?api-version=2024-10-21"]
    assert server.headers[0]["api-key"] == "azure-key"


@pytest.mark.parametrize(
    "usage", [None, {"prompt_tokens": 0, "completion_tokens": 0}, {"prompt_tokens": "9"}]
)
def test_usage_that_was_not_counted_is_unknown(usage):
    with ChatServer([Says("Hi", usage=usage)]) as server:
        reply = OpenAIChat("m", url=server.url, price=Price(input=1, output=1)).complete(HELLO)
    assert (reply.usage, reply.cost_usd) == (None, None)


def test_a_known_name_at_an_unknown_address_has_no_price():
    with ChatServer(["Hi"]) as server:
        assert OpenAIChat("gpt-4o", url=server.url).complete(HELLO).cost_usd is None


@pytest.mark.parametrize("url", ["localhost:11434", "ftp://host/v1", "http://", "http://host:port/v1"])
def test_a_url_that_is_none_is_refused(url):
    with pytest.raises(onceward.InvalidInput, match="must look like"):
        OpenAIChat("m", url=url)
