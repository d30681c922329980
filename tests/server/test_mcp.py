import asyncio
import json
import os
import shlex
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

import onceward
from onceward.agent.briefing import waiting_notes
from onceward.agent.memory_tools import MEMORY_TOOLS
from onceward.agent.result_budget import as_text
from onceward.models.tokens import estimate_tokens
from onceward.server.app import mcp_app
from tests.support.server import ServerProcess, ThreadedServer, client_for, path_of, refused

READING = {"ask", "recall", "count", "query", "sql", "schema", "get_state", "get_lessons", "list_remembered"}
USUAL = READING | {"remember", "propose", "propose_lessons"}
COMMIT = {"subject": "pump", "field": "status", "value": "open", "expect": 0}


def over_stdio(db, *options, mode="auto"):
    arguments = ["-m", "onceward", "mcp", "--db", db, "--memory", "test", "--no-embed", *options]
    process = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    return Client(stdio_client(process), mode=mode)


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


@pytest.fixture
def forgetting_server(store):
    with ThreadedServer(store, lambda service: mcp_app(service, "test"), mcp_forgets=True) as server:
        yield server


def talk_to(server, scenario, rights="read append propose admin"):
    return talk(over_http(f"{server.url}/mcp", server.token(rights)), scenario)


def test_with_every_flag_on_the_tools_fit_in_2500_tokens_and_describe_each_parameter(sqlite_url):
    async def scenario(client):
        return (await client.list_tools()).tools

    tools = talk(over_stdio(sqlite_url, "--allow-commit", "--allow-forget"), scenario)
    assert {tool.name for tool in tools} == USUAL | {"commit", "forget"}
    told = [{"name": t.name, "description": t.description, "parameters": t.input_schema} for t in tools]
    assert estimate_tokens(as_text(told)) <= 2_500
    for tool in tools:
        parameters = tool.input_schema["properties"]
        assert all(parameter["description"] for parameter in parameters.values())
        if tool.name in MEMORY_TOOLS:
            checked = MEMORY_TOOLS[tool.name][0].parameters
            assert set(parameters) == set(checked["properties"])
            assert tool.input_schema.get("required", []) == checked["required"]


def test_pages_hold_each_event_once_newest_first_while_others_arrive(forgetting_server, memory):
    at = "2026-03-02T10:00:00Z"
    memory.extend({"id": f"e{n}", "at": at, "text": "word " * 20 * (1 + n % 5)} for n in range(90))

    async def scenario(client):
        pages = [await use(client, "list_remembered", limit=100, cursor="")]
        while pages[-1]["cursor"]:
            memory.append("newer")
            pages.append(await use(client, "list_remembered", limit=100, cursor=pages[-1]["cursor"]))
        for wrong in ({"cursor": "x"}, {"limit": 0}, {"page": 2}, {"filter": {"colour": "red"}}):
            assert (await use(client, "list_remembered", **wrong))["error"] == "invalid-input"
        assert (await use(client, "list_remembered", contains="absent"))["events"] == []
        return pages

    pages = talk_to(forgetting_server, scenario)
    assert [event["id"] for page in pages for event in page["events"]] == [f"e{n}" for n in range(89, -1, -1)]
    assert (len(pages) > 1, pages[0]["total"]) == (True, 90)
    assert max(estimate_tokens(as_text(page)) for page in pages) <= forgetting_server.settings.mcp_tokens


def test_forgetting_removes_what_was_shown_and_nothing_else(forgetting_server, memory):
    memory.append("Ann has asthma", id="first")
    memory.append("Ann has diabetes", id="second", replaces="first")
    memory.playbook.add("Offer Ann no sweets.", by="me", sources=["second"])

    async def scenario(client):
        shown = await use(client, "forget", filter={"contains": "diabetes"})
        assert [event["text"] for event in shown["would_forget"]] == ["Ann has asthma", "Ann has diabetes"]
        assert memory.get("second") and len(memory.playbook.lessons().lessons) == 1
        memory.append("A leaflet on diabetes", id="later")
        for wrong in ("3:" + shown["confirm"].partition(":")[2], "yes"):
            assert (await use(client, "forget", confirm=wrong))["error"] == "conflict"
        done = await use(client, "forget", filter={"contains": "diabetes"}, confirm=shown["confirm"])
        assert (done["forgotten"], done["reached"]) == (2, shown["reached"]) and shown["reached"]
        assert (await use(client, "forget", confirm=shown["confirm"]))["error"] == "conflict"
        assert (await use(client, "forget", filter={}))["error"] == "invalid-input"
        assert (await use(client, "forget", ids=["nothing"]))["confirm"] is None

    talk_to(forgetting_server, scenario)
    assert [event.id for event in memory.events()] == ["later"]


def test_a_removal_that_has_grown_is_refused_and_a_long_one_goes_in_parts(forgetting_server, memory):
    memory.extend({"id": f"e{n}", "kind": "note", "text": "word " * 40} for n in range(150))

    async def scenario(client):
        shown = await use(client, "forget", ids=["e0"])
        memory.state.propose("ann", "diet", "vegan", evidence=["e0"], by="model")
        assert (await use(client, "forget", confirm=shown["confirm"]))["error"] == "conflict"
        assert memory.count(kind="note").value == 150
        shown = await use(client, "forget", filter={"kind": "note"})
        await use(client, "forget", confirm=shown["confirm"])
        return shown

    shown = talk_to(forgetting_server, scenario)
    left = {event.id for event in memory.events(kind="note")}
    assert left == {f"e{n}" for n in range(150)} - {event["id"] for event in shown["would_forget"]}
    assert 0 < len(left) == shown["more"]


def test_facts_and_tool_calls_are_listed_and_found_for_forgetting(forgetting_server, memory):
    memory.append("Nothing of note", id="other")
    memory.append(id="call", data={"tool_calls": [{"function": {"arguments": '{"to": "Lisbon"}'}}]})
    proposal = memory.state.propose("user", "city", "Lisbon", by="model")

    async def scenario(client):
        assert (await use(client, "list_remembered"))["total"] == 3
        listed = await use(client, "list_remembered", filter={"contains": "lisbon"})
        assert [event["id"] for event in listed["events"]] == [proposal.id, "call"]
        shown = await use(client, "forget", filter={"contains": "lisbon"})
        assert (await use(client, "forget", confirm=shown["confirm"]))["forgotten"] == 2

    talk_to(forgetting_server, scenario)
    assert ([event.id for event in memory.events()], len(memory.state.proposals())) == (["other"], 0)


def test_the_commands_that_are_given_for_what_waits_show_it(sqlite_store, cli):
    memory = sqlite_store.memory("project:/srv/ann's shop")
    memory.state.propose("pump", "status", "open", by="model")
    memory.playbook.propose([{"op": "add", "text": "Check the seal first."}], by="model", hold=True)
    (note,) = waiting_notes(memory)
    proposals, lessons = (cli(*shlex.split(line)[1:]).stdout for line in note.message.split("`")[1::2])
    assert "pump" in proposals and "Check the seal" in lessons


def test_forgetting_needs_the_flag_and_the_rights(forgetting_server, store, memory):
    memory.state.commit("pump", "status", "shut", id="commit")
    memory.append("A note", id="note")

    def forgetting(event_id):
        return lambda client: use(client, "forget", ids=[event_id])

    assert "forget" not in talk_to(forgetting_server, tools_of, "read")
    for rights, event_id in (("read", "note"), ("admin", "note"), ("read admin", "commit")):
        assert talk_to(forgetting_server, forgetting(event_id), rights)["error"] == "denied"
    assert talk_to(forgetting_server, forgetting("commit"), "all")["confirm"]
    with ThreadedServer(store, lambda service: mcp_app(service, "test")) as unflagged:
        assert talk_to(unflagged, forgetting("note"), "all")["error"] == "not-found"


def test_the_resource_and_results_say_what_is_known_open_and_waiting(forgetting_server, memory):
    @onceward.action
    def refund(operation, order: str):
        raise TimeoutError

    memory.state.commit("user", "city", "Lisbon")
    memory.request("r").act(refund, {"order": "A-7"})

    async def scenario(client):
        assert "waiting" not in as_text(await use(client, "get_lessons", task="Refund"))
        await use(client, "propose", subject="pump", field="status", value="open")
        await use(client, "propose_lessons", changes=[{"op": "add", "text": "Check the seal first."}])
        for tool, arguments in (("ask", {"question": "Which city?"}), ("list_remembered", {})):
            note = (await use(client, tool, **arguments))["notes"][-1]
            assert note["cause"] == "waiting" and "1 proposal" in note["message"]
        assert (await client.list_resource_templates()).resource_templates == []
        (resource,) = (await client.list_resources()).resources
        return (await client.read_resource(resource.uri)).contents[0].text

    async def without_the_right(client):
        assert (await client.list_resources()).resources == []
        with pytest.raises(MCPError, match="needs the read right"):
            await client.read_resource("onceward://briefing")

    text = talk_to(forgetting_server, scenario)
    assert all(part in text for part in ("Lisbon", "Open operations", "A-7", "1 proposal", "1 lesson"))
    talk_to(forgetting_server, without_the_right, "append")


def test_listing_and_forgetting_never_become_evidence(forgetting_server, memory):
    memory.append("The zebra escaped", id="zebra")

    async def scenario(client):
        for name in ("list_remembered", "forget"):
            arguments = {"filter": {"contains": "zebra"}}
            call = {
                "id": name,
                "function": {"name": f"mcp__onceward__{name}", "arguments": as_text(arguments)},
            }
            result = as_text(await use(client, name, **arguments))
            memory.append_messages(
                [
                    {"role": "assistant", "tool_calls": [call]},
                    {"role": "tool", "tool_call_id": name, "content": result},
                ]
            )

    talk_to(forgetting_server, scenario)
    assert [hit.event.id for hit in memory.recall("zebra").hits] == ["zebra"]
