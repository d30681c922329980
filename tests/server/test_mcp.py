import asyncio
import json
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

import onceward
from onceward.models.tokens import estimate_tokens
from onceward.server.app import mcp_app
from tests.support.server import ServerProcess, ThreadedServer, client_for, path_of, refused

READING = {"ask", "recall", "count", "query", "sql", "schema", "get_state", "get_lessons"}
USUAL = READING | {"remember", "propose", "propose_lessons"}
COMMIT = {"subject": "pump", "field": "status", "value": "open", "expect": 0}


def over_stdio(db, *options, mode="auto"):
    arguments = ["-m", "onceward", "mcp", "--db", db, "--memory", "test", "--no-embed", *options]
    return Client(stdio_client(StdioServerParameters(command=sys.executable, args=arguments)), mode=mode)


@asynccontextmanager
async def over_http(url, token, mode="auto"):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, verify=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


def talk(connection, scenario):
    async def connected():
        async with connection as client:
            return await scenario(client)

    return asyncio.run(connected())


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert json.loads(result.content[0].text) == result.structured_content
    assert result.is_error == ("error" in result.structured_content)
    return result.structured_content


async def tools_of(client):
    return {tool.name for tool in (await client.list_tools()).tools}


async def a_days_work(client):
    assert await tools_of(client) == USUAL
    notes = (
        use(client, "remember", text=f"Valve V-{n} leaks", kind="alert", tags=["red"]) for n in range(20)
    )
    assert sorted(stored["seq"] for stored in await asyncio.gather(*notes)) == list(range(1, 21))
    answer = await use(client, "ask", question="How many red alerts?")
    assert (answer["exact"], answer["value"]) == (True, 20)
    assert (await use(client, "count", filter={"kind": "alert"}))["value"] == 20
    assert (await use(client, "count", kind="alert", contains="V-7"))["value"] == 1
    assert "'alert'" in (await use(client, "schema"))["text"]
    assert (await use(client, "sql", sql="select kind, count(*) from events group by 1"))["value"] == [
        ["alert", 20]
    ]
    assert (await use(client, "recall", query="V-13"))["hits"][0]["text"] == "Valve V-13 leaks"
    await use(client, "propose", subject="pump", field="status", value="open")
    state = await use(client, "get_state", subject="pump", field="status")
    assert (state["fact"], state["pending"][0]["value"]) == (None, "open")
    lesson = {"op": "add", "text": "Check the seal before replacing a valve."}
    assert (await use(client, "propose_lessons", changes=[lesson]))["rulings"][0]["outcome"] == "pending"
    assert (await use(client, "get_lessons", task="Fix a valve"))["ids"] == []
    assert (await use(client, "commit", **COMMIT))["error"] == "not-found"
    assert (await use(client, "ask"))["error"] == "invalid-input"


def assert_the_work_is_stored(db, by):
    with onceward.open(db, embedder=None) as store:
        memory = store.memory("test")
        assert (memory.count().value, [each.by for each in memory.state.proposals()]) == (20, [by])


def test_the_official_client_drives_a_process_over_stdio(sqlite_url):
    talk(over_stdio(sqlite_url), a_days_work)
    assert_the_work_is_stored(sqlite_url, "model")


def test_the_official_client_drives_a_process_over_http(sqlite_url):
    with ServerProcess(sqlite_url, "--http", "--memory", "test", command="mcp") as server:
        talk(over_http(server.url, server.first_token), a_days_work)
        with client_for(server.url.removesuffix("/mcp"), None) as anyone:
            assert refused(anyone.post("/mcp", json={})) == (401, "unauthenticated")
        assert server.stop() == 0
        assert "Valve" not in server.log()
    assert_the_work_is_stored(sqlite_url, "owner")


def test_the_api_server_offers_each_memorys_tools_to_older_clients_too(server, url):
    talk(over_http(f"{server.url}{path_of('test')}/mcp", server.token(), "legacy"), a_days_work)
    assert_the_work_is_stored(url, "tester")
    assert refused(server.client(memories=["other"]).post("/mcp", json={})) == (403, "denied")
    revoked = server.client(name="gone")
    server.tokens.revoke("gone")
    assert refused(revoked.post("/mcp", json={})) == (401, "unauthenticated")


def test_committing_is_there_when_the_person_allows_it(sqlite_url):
    async def scenario(client):
        assert await tools_of(client) == USUAL | {"commit"}
        blind = await use(client, "commit", **COMMIT | {"expect": None})
        assert (blind["error"], blind["message"]) == ("invalid-input", "commit needs expect")
        fact = await use(client, "commit", **COMMIT, valid_until="", evidence=[""])
        assert (fact["version"], fact["by"]) == (1, "desk")
        assert (await use(client, "commit", **COMMIT))["error"] == "conflict"

    talk(over_stdio(sqlite_url, "--allow-commit", "--by", "desk", mode="legacy"), scenario)


def test_sql_that_is_switched_off_is_not_offered_and_says_so_if_called(sqlite_url):
    async def scenario(client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert set(tools) == USUAL - {"sql"}
        assert "sql" not in json.dumps(tools["query"].input_schema)
        return [
            await use(client, "sql", sql="select 1"),
            await use(client, "query", op="sql", sql="select 1"),
        ]

    for result in talk(over_stdio(sqlite_url, "--no-sql"), scenario):
        assert result == {"error": "denied", "message": "SQL is switched off for this store"}


@pytest.fixture
def committing_server(sqlite_store):
    with ThreadedServer(sqlite_store, lambda service: mcp_app(service, "test"), mcp_commits=True) as server:
        yield server


def test_remember_never_commits_even_where_committing_is_allowed(committing_server, sqlite_store):
    state = sqlite_store.memory("test").state
    state.commit("pump", "status", "shut", id="c")
    state.propose("pump", "status", "idle", id="p", by="someone")
    fact = {"field": "status", "value": "open"}

    async def scenario(client):
        for keys in ({"fact": fact | {"committed": True}}, {"replaces": "c"}, {"replaces": "p"}):
            assert (await use(client, "remember", text="x", subject="pump", **keys))["error"] == "denied"
        await use(client, "remember", text="It looks open", subject="pump", fact=fact | {"by": "ceo"})

    talk(over_http(f"{committing_server.url}/mcp", committing_server.token()), scenario)
    assert state.get("pump", "status").value == "shut"
    assert [(each.value, each.by) for each in state.proposals()] == [("idle", "someone"), ("open", "tester")]


def test_a_token_is_offered_only_the_tools_that_it_has_the_rights_for(committing_server, sqlite_store):
    async def scenario(client):
        assert await tools_of(client) == READING | {"remember"}
        assert (await use(client, "commit", **COMMIT))["error"] == "denied"
        proposing = {"text": "x", "subject": "pump", "fact": {"field": "status", "value": 1}}
        for fact in (proposing["fact"], json.dumps(proposing["fact"])):
            assert (await use(client, "remember", **proposing | {"fact": fact}))["error"] == "denied"
        assert (await use(client, "remember", text="x", at="soon"))["error"] == "invalid-input"

    talk(over_http(f"{committing_server.url}/mcp", committing_server.token("read append")), scenario)
    assert sqlite_store.memories() == []


def test_results_keep_within_the_budget_and_say_what_was_cut(committing_server, sqlite_store):
    sqlite_store.memory("test").extend({"text": "pump " * 400, "subject": f"s{n}"} for n in range(3_000))

    async def scenario(client):
        return [await use(client, "recall", query="pump", k=50), await use(client, "count", by="subject")]

    for result in talk(over_http(f"{committing_server.url}/mcp", committing_server.token()), scenario):
        text = json.dumps(result, separators=(",", ":"))
        assert estimate_tokens(text) <= committing_server.settings.mcp_tokens
        assert "cut" in [note["cause"] for note in result["notes"]]
        assert not result.get("exact")
