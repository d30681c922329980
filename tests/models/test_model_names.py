"""Names and other libraries' models, wherever a model is taken."""

import asyncio
import json
import sys

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models import infer_model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel

import onceward
import onceward.aio
from onceward.cli import main
from onceward.cli.model_options import open_model
from onceward.core.errors import MissingExtra
from onceward.models import ChatRequest, ModelError, OpenAIChat, ScriptedModel, chat_model
from onceward.models.caller import Caller
from onceward.tasks import Settings, Task, solve
from tests.support.agents import ORDER, refund_action
from tests.support.chat_server import DROP, ChatServer, Raw, Says, calls
from tests.support.provider_servers import USED, AnthropicServer, GeminiServer, OpenAIServer

HELLO = ChatRequest([{"role": "user", "content": "Hello"}], "test")


def from_langchain(server):
    name = server.name.partition(":")[2]
    return {
        OpenAIServer: lambda: ChatOpenAI(model=name, base_url=server.url, use_responses_api=True),
        AnthropicServer: lambda: ChatAnthropic(model=name, base_url=server.root),
        GeminiServer: lambda: ChatGoogleGenerativeAI(model=name, base_url=server.root),
    }[type(server)]()


def from_pydantic_ai(server):
    return infer_model(server.name)


@pytest.mark.parametrize("made", [from_pydantic_ai, from_langchain])
def test_another_librarys_model_takes_a_turn_and_does_not_retry(serve, sqlite_memory, made):
    failures = []

    def answer(asked):
        return failures[0] if failures else "Refunded." if asked.results else calls("refund", ORDER)

    server = serve(answer)
    model, heard = made(server), []
    agent = onceward.Agent(sqlite_memory, model, actions=[refund_action([])])
    for on_text in (None, heard.append):
        turn = agent.turn("Refund A-7.", on_text=on_text)
        assert (turn.error, turn.reply, len(turn.calls), server.refusals) == (None, "Refunded.", 2, [])
        assert turn.calls[0].usage.output_tokens == USED["output"]
    assert "".join(heard) == "Refunded."
    for failure, cause in (
        (server.error(429, "Slow down"), "rate-limit"),
        (server.error(500, "Our fault"), "server-error"),
        (DROP, "connection"),
        (Says("The answer is", finish="length"), "cut-off"),
    ):
        failures[:], before = [failure], len(server.requests)
        with pytest.raises(ModelError) as raised:
            chat_model(model).complete(HELLO)
        assert (raised.value.cause, len(server.requests) - before) == (cause, 1)


def test_a_langchain_model_is_told_the_schema_and_is_left_as_it_was():
    with ChatServer(['{"a": 1}']) as server:
        model = ChatOpenAI(model="m", base_url=server.url, api_key="none")
        request = ChatRequest(HELLO.messages, "test", 50, schema={"required": ["a"]}, temperature=0.5)
        assert Caller(model).complete_json(request) == {"a": 1}
    (body,) = server.requests
    assert '{"required":["a"]}' in body["messages"][0]["content"]
    assert (body["temperature"], body["max_completion_tokens"]) == (0.5, 50)
    assert (model.temperature, model.root_client.max_retries) == (None, 2)


def test_pydantic_ais_models_without_a_server_work_too():
    model = FunctionModel(lambda messages, info: ModelResponse([TextPart("Hi")]))
    assert [chat_model(each).complete(HELLO).text for each in (model, FallbackModel(model))] == ["Hi", "Hi"]


def test_a_name_is_taken_wherever_a_model_is(sqlite_url, monkeypatch):
    reply = json.dumps({"facts": [], "changes": [], "sql": None})

    async def awaited(name):
        async with await onceward.aio.open(sqlite_url, embedder=None) as store:
            return (await store.memory("m").ask("Any milk?", model=name)).reply

    with ChatServer(lambda body: reply) as server:
        monkeypatch.setenv("OLLAMA_BASE_URL", server.url.removesuffix("/v1"))
        name = "ollama:qwen2.5:3b"
        with onceward.open(sqlite_url, embedder=None, model=name) as store:
            memory = store.memory("m")
            assert onceward.Agent(memory, name).turn("I like milk").reply == reply
            assert memory.extract().remaining == 0
            assert memory.playbook.learn(name, "Add", "2").notes == ()
            solve(memory, [Task("1+1", "2")], name, Settings(approach="none"), run="r")
            assert "1+1" in json.dumps(server.requests[-1])
        assert asyncio.run(awaited(name)) == reply
    assert {body["model"] for body in server.requests} == {"qwen2.5:3b"}


def test_the_command_line_takes_a_name(start, sqlite_url, monkeypatch, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as ended:  # in this process, which has imported the SDK already
            main([*arguments, "--db", sqlite_url, "--no-embed"])
        assert not ended.value.code

    server = start(OpenAIServer, lambda asked: json.dumps({"facts": []}) if asked.schema else "Hello.")
    run("chat", "Hi", "--model", server.name, "--temperature", "0", "--thinking-tokens", "2000")
    assert "Hello." in capsys.readouterr().out
    monkeypatch.setenv("ONCEWARD_EXTRACT_MODEL", server.name)
    monkeypatch.setattr("onceward.server.logs.log_to_stderr", lambda **options: None)
    run("work", "--once")
    assert ([body["max_output_tokens"] for body in server.requests], server.refusals) == ([3024, 17_024], [])


@pytest.mark.parametrize(
    "name",
    ["m", "llama3:8b", "mistral:7b-instruct", "mistral:mine", "ft:gpt-4o:acme::x1", "a/b:free", "my:own"],
)
def test_a_servers_own_name_may_hold_a_colon(name, monkeypatch):
    with ChatServer(["Hi", "Hi"]) as server:
        given = open_model(name, server.url)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        for model in (given, open_model(name, None)):
            assert isinstance(model, OpenAIChat)
            model.complete(HELLO)
    assert [body["model"] for body in server.requests] == [name, name]


def test_openais_name_at_a_url_is_first_sent_as_it_stands():
    with ChatServer(["Hi"]) as server:
        assert open_model("openai:gpt-4o", server.url).complete(HELLO).text == "Hi"
    assert server.requests[0]["model"] == "openai:gpt-4o"


@pytest.mark.parametrize("status", [400, 404])
def test_openais_name_at_a_url_that_does_not_know_it_goes_to_the_responses_api(start, status):
    server = start(OpenAIServer, ["Hi", "Hi"])
    respond, unknown = server.respond, server.error(status, f"No model {server.name}")
    server.respond = lambda path, *rest: unknown if "chat" in path else respond(path, *rest)
    caller = Caller(open_model(server.name, server.url))
    assert [caller.complete(HELLO).text for _ in range(2)] == ["Hi", "Hi"]
    assert server.paths == ["/v1/chat/completions", "/v1/responses", "/v1/responses"]
    assert [body["model"] for body in server.requests[:2]] == [server.name, "gpt-6-sol"]


@pytest.mark.parametrize("name", ["ollama:qwen3", "anthropic:claude-sonnet-5"])
def test_a_gateway_with_a_key_of_its_own_gets_a_providers_name_as_it_stands(name, monkeypatch):
    monkeypatch.setenv("ONCEWARD_MODEL_KEY", "the-gateways")
    with ChatServer(["Hi"]) as server:
        assert open_model(name, server.url).complete(HELLO).text == "Hi"
    assert (server.requests[0]["model"], server.headers[0]["authorization"]) == (name, "Bearer the-gateways")


@pytest.mark.parametrize("provider", ["ollama", "vllm", "deepseek", "openrouter", "litellm", "together"])
def test_a_provider_gets_its_own_key_and_nothing_of_anothers(provider, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "not-yours")
    for name in ("ANTHROPIC_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "not-yours")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Proxy-Key: not-yours\nAuthorization: Bearer not-yours")
    needs_key = provider in ("deepseek", "openrouter", "together")
    if needs_key:
        with pytest.raises(onceward.InvalidInput, match=f"{provider.upper()}_API_KEY"):
            chat_model(f"{provider}:a/m")
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", "its-own")
    with ChatServer([Raw({}, 400)]) as server, pytest.raises(ModelError, match="bad-request"):
        open_model(f"{provider}:a/m", server.url).complete(HELLO)
    assert "not-yours" not in json.dumps([server.headers, server.paths, server.requests])
    assert (server.headers[0]["authorization"] == "Bearer its-own") == needs_key


def test_the_main_providers_get_no_other_key_either(serve, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "ONCEWARD_MODEL_KEY"):
        monkeypatch.setenv(name, "not-yours")
    server = serve(["Hi"])
    assert chat_model(server.name).complete(HELLO).text == "Hi"
    assert "not-yours" not in json.dumps([server.headers, server.paths])


@pytest.mark.parametrize("reason", ["model_length", "aborted", "insufficient_system_resource"])
@pytest.mark.parametrize("on_text", [None, print])
def test_an_unusual_ending_is_a_cut_off_by_name_too(reason, on_text):
    with (
        ChatServer([Says("The answer", finish=reason)]) as server,
        pytest.raises(ModelError, match="cut-off"),
    ):
        chat_model("ollama:m", url=server.url).complete(HELLO, on_text)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: chat_model("gpt-5-mini"), "must look like 'openai:"),
        (lambda: open_model("antropic:claude", None), "'antropic' is no provider"),
        (lambda: chat_model("anthropic:claude"), "ANTHROPIC_API_KEY` environment variable$"),
        (lambda: chat_model("ollama:m", url="localhost:11434"), "must look like http"),
        (lambda: chat_model(object()), "and object does not"),
        (lambda: chat_model(ScriptedModel([]), context_tokens=5), "takes its options when it is made"),
    ],
)
def test_what_names_no_model_is_refused_at_once(make, message):
    with pytest.raises(onceward.InvalidInput, match=message):
        make()


@pytest.mark.parametrize(
    ("name", "absent", "importers", "command"),
    [
        ("ollama:m", "pydantic_ai.exceptions", "onceward.models.providers", "'.[models]'"),
        ("anthropic:m", "anthropic", "pydantic_ai.providers.anthropic", "'.[models]'"),
        ("groq:m", "groq", "pydantic_ai.providers.groq", "'pydantic-ai-slim[groq]'"),
    ],
)
def test_a_missing_extra_says_what_to_install(name, absent, importers, command, monkeypatch):
    monkeypatch.setitem(sys.modules, absent, None)
    monkeypatch.delitem(sys.modules, importers, raising=False)
    with pytest.raises(MissingExtra) as raised:
        chat_model(name)
    assert f"pip install {command}" in str(raised.value)
