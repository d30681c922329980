import asyncio
import json

import agents
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onceward
from onceward.adapters.openai_agents import Session, memory_tools
from tests.support.frameworks import agents_model

REFUND = ("refund", {"order": "A-7"})
SECRET = 'my "locker" code is zebra-4471'

_TEXTS = st.text(max_size=8) | st.sampled_from(["user", "\0", "\ud83d", 'a"\\\n'])
_ITEMS = st.one_of(
    _TEXTS.map(lambda text: {"role": "user", "content": text}),
    _TEXTS.map(lambda text: {"role": "assistant", "content": [{"type": "output_text", "text": text}] * 2}),
    st.just({"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}),
    _TEXTS.map(lambda text: {"type": "function_call_output", "call_id": "c", "output": text}),
    st.just({"type": "reasoning", "id": "r", "summary": []}),
)
_STEPS = st.one_of(
    st.tuples(st.just("add_items"), st.lists(_ITEMS, max_size=5)),
    st.tuples(st.just("get_items"), st.none() | st.integers(0, 3)),
    st.sampled_from([("pop_item",), ("pop_item",), ("clear_session",)]),
)


def run(steps, tools, message, session, **options):
    agent = agents.Agent("support", model=agents_model(steps), tools=tools)
    return asyncio.run(agents.Runner.run(agent, message, session=session, **options))


@settings(max_examples=15)
@given(st.lists(_STEPS, min_size=4, max_size=10))
def test_generated_operations_give_what_the_sdks_own_session_gives(memory, steps):
    async def play(session):
        await session.clear_session()
        return [await getattr(session, name)(*arguments) for name, *arguments in [*steps, ("get_items",)]]

    theirs = agents.SQLiteSession("s")
    assert isinstance(ours := Session(memory, "s"), agents.Session)
    assert asyncio.run(play(ours)) == asyncio.run(play(theirs))
    assert memory.verify().ok
    theirs.close()


def test_a_conversation_is_stored_once_and_forgotten_with_all_that_showed_it(memory, copies):
    session = Session(memory, "s", request_id="m-1")
    run(["Noted."], [], SECRET, session)
    assert copies(memory, "zebra") == 1

    session = Session(memory, "s")
    result = run(
        [("recall", {"query": "locker"}), "It is zebra-4471 [m-1]."], memory_tools(session), "Code?", session
    )
    assert json.loads(result.new_items[1].output)["hits"][0]["text"] == SECRET

    memory.forget(ids=["m-1"])

    assert asyncio.run(session.get_items()) == [{"content": "Code?", "role": "user"}]
    assert copies(memory, "zebra") == 0


def test_a_part_of_a_text_that_sql_showed_is_forgotten_with_its_event(memory, copies):
    memory.append(SECRET, id="secret")
    session = Session(memory, "s")
    statement = {"sql": "select upper(right(text, 10)) from events where id = 'secret'"}
    run([("sql", statement), "Found it."], memory_tools(session), "Code?", session)
    memory.append("Stored since", id="later")
    memory.forget(ids=["later", "no-such-id"])
    assert (copies(memory, "ZEBRA"), memory.count(contains="zebra").value) == (1, 1)

    memory.forget(ids=["secret"])

    assert copies(memory, "ZEBRA") == 0
    assert [item["role"] for item in asyncio.run(session.get_items())] == ["user", "assistant"]
    assert memory.verify().ok


def test_reasoning_goes_with_the_item_that_it_led_to(memory):
    session, asked = Session(memory, "s"), {"role": "user", "content": "Hello"}
    items = [asked, {"type": "reasoning", "id": "r", "summary": []}, {"role": "assistant", "content": "Hi"}]
    asyncio.run(session.add_items(items))

    memory.forget(role="assistant")

    assert asyncio.run(session.get_items()) == [asked]


def test_each_message_is_a_request_also_when_streamed_by_a_shared_agent(memory, service, billing):
    tools = memory_tools(lambda context: context, actions=[billing.action()])
    agent = agents.Agent("support", model=agents_model([REFUND, REFUND, "Done."] * 2), tools=tools)
    session = Session(memory, "s")

    async def ask():
        async for _ in agents.Runner.run_streamed(
            agent, "Refund.", session=session, context=session
        ).stream_events():
            pass

    asyncio.run(ask())
    asyncio.run(ask())

    requests = [operation.request for operation in memory.actions.list()]
    assert requests[::-1] == [event.id for event in memory.events(role="user")]
    assert len(service.records) == 2


def test_the_model_is_told_that_an_action_awaits_approval(memory, service, billing):
    session, action = Session(memory, "s"), billing.action(approval=True)
    result = run([REFUND, "It waits."], memory_tools(session, actions=[action]), "Refund.", session)
    assert json.loads(result.new_items[1].output)["status"] == "awaiting-approval"

    memory.actions.approve(memory.actions.list()[0].key, by="dana")
    memory.actions.reconcile([action])

    assert len(service.records) == 1


def test_an_action_is_refused_if_the_runner_was_not_given_the_session(sqlite_memory, service, billing):
    tools = memory_tools(Session(sqlite_memory, "s"), actions=[billing.action()])
    with pytest.raises((onceward.InvalidInput, agents.UserError), match="session="):
        run([REFUND], tools, "Refund.", None)
    assert service.records == ()
