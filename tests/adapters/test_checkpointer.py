import asyncio
import operator
from datetime import timedelta
from random import Random
from typing import Annotated, TypedDict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt

import onceward
from onceward.adapters.langgraph import Checkpointer, memory_tools
from onceward.formats import export_file, import_files
from onceward.internal import ledger_of
from tests.support.frameworks import graph_of

THREAD = {"configurable": {"thread_id": "t"}}
SECRET = "my locker code is zebra-4471"


class State(MessagesState):
    question: str
    turns: Annotated[int, operator.add]


def chat(checkpointer):
    def reply(state):
        turn = state["turns"] + 1
        answer = AIMessage(f"reply {turn}.", id=f"a-{turn}")
        return {"messages": [answer], "question": f"They asked: {state['messages'][-1].text}", "turns": 1}

    return StateGraph(State).add_node(reply).add_edge(START, "reply").compile(checkpointer=checkpointer)


def say(graph, text, id=None, config=THREAD, **options):
    return graph.invoke({"messages": [HumanMessage(text, id=id)]}, config, **options)


def texts(graph, config=THREAD):
    return [message.text for message in graph.get_state(config).values.get("messages", [])]


def test_every_conformance_test_passes(memory):
    @checkpointer_test(name="onceward")
    async def made():
        yield Checkpointer(memory)

    results = asyncio.run(validate(made)).results

    assert [failure for result in results.values() for failure in result.failures] == []
    assert all(result.passed for result in results.values())
    assert sum(result.tests_passed for result in results.values()) >= 81
    assert memory.verify().ok


def test_each_message_is_stored_once_as_an_event(memory, copies):
    graph = graph_of([f"answer {n}." for n in range(12)], [], Checkpointer(memory))
    forms = [HumanMessage, lambda text: ("user", text), lambda text: {"role": "user", "content": text}]
    for n in range(12):
        graph.invoke({"messages": [forms[n % 3](f"question {n}.")]}, THREAD)

    said = [f"{word} {n}." for n in range(12) for word in ("question", "answer")]
    assert texts(graph) == [event.text for event in memory.events(thread="t")] == said
    assert {copies(memory, text) for text in said} == {1}
    assert memory.recall("question 7").hits[0].event.role == "user"


_TEXTS = st.text(max_size=12) | st.sampled_from(["yes", "content", 'a "b"\n', "\0"])


@settings(max_examples=12)
@given(st.lists(st.tuples(st.sampled_from(["say", "say", "edit", "remove", "fork"]), _TEXTS), max_size=9))
def test_a_history_reads_back_as_it_does_from_langgraphs_own_saver(steps):
    def history(checkpointer):
        graph = chat(checkpointer)
        say(graph, "hello", "m")
        for number, (step, text) in enumerate(steps):
            first = graph.get_state(THREAD).values["messages"][0]
            if step == "edit":
                graph.update_state(THREAD, {"messages": [first.model_copy(update={"content": text})]})
            elif step == "remove":
                graph.update_state(
                    THREAD, {"messages": [RemoveMessage(first.id), AIMessage(text, id=f"{number}")]}
                )
            else:
                ends = [state.config for state in graph.get_state_history(THREAD) if not state.next]
                say(graph, text, f"m-{number}", ends[-1] if step == "fork" else THREAD)
        return [
            (state.values, state.next, state.metadata, [task.result for task in state.tasks])
            for state in graph.get_state_history(THREAD)
        ]

    with onceward.open(":memory:", embedder=None) as store:
        assert history(Checkpointer(store.memory("test"))) == history(InMemorySaver())
        assert store.memory("test").verify().ok


def test_an_async_graph_resumes_a_subgraph_and_its_sends(memory, copies):
    def ask(state):
        return {"messages": [AIMessage(interrupt("which?"))]}

    inner = StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile()
    outer = StateGraph(MessagesState).add_node("inner", inner)
    outer.add_conditional_edges(START, lambda state: [Send("inner", state)])

    async def run(given):
        return await outer.compile(checkpointer=Checkpointer(memory)).ainvoke(given, THREAD)

    assert asyncio.run(run({"messages": [SECRET]}))["__interrupt__"][0].value == "which?"
    assert [each.text for each in asyncio.run(run(Command(resume="blue")))["messages"]] == [SECRET, "blue"]
    assert copies(memory, SECRET) == 1


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_forgetting_a_message_takes_it_and_its_reply_from_every_checkpoint(memory, copies, durability):
    graph = chat(Checkpointer(memory))
    say(graph, "hello", "m-1", durability=durability)
    say(graph, SECRET, "m-2", {**THREAD, "metadata": {"title": SECRET}}, durability=durability)
    graph.checkpointer.copy_thread("t", "copy")

    receipt = memory.forget(ids=["m-2"])

    assert copies(memory, "zebra") == 0
    assert receipt.reached["checkpoints and sessions"] > 0
    assert "zebra" not in str(list(graph.get_state_history(THREAD)))
    assert texts(graph) == texts(graph, {"configurable": {"thread_id": "copy"}}) == ["hello", "reply 1."]
    assert graph.get_state(THREAD).values["question"] == "They asked: " + "*" * len(SECRET)
    assert say(graph, "still there?")["turns"] == 3
    assert memory.verify().ok


def test_a_run_under_way_does_not_bring_back_what_was_forgotten(memory, copies):
    def reply(state):
        if state["messages"][-1].id == "m-2":
            memory.forget(ids=["m-2"])
        return {"messages": [AIMessage(f"You said: {state['messages'][-1].text}")]}

    graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile(Checkpointer(memory))
    say(graph, "hello", "m-1")
    reply = say(graph, SECRET, "m-2", durability="sync")["messages"][-1]
    graph.checkpointer.put_writes(graph.get_state(THREAD).parent_config, [("messages", [reply])], "late")

    assert texts(graph) == ["hello", "You said: hello"]
    assert copies(memory, "zebra") == 0
    assert memory.verify().ok


def test_what_a_memory_tool_showed_is_not_stored_as_news_and_is_forgotten_with_its_call(memory, copies):
    memory.append(SECRET, id="note")
    steps = [[("recall", {"query": "locker"}), ("count", {})], "Found it."]
    graph = graph_of(steps, memory_tools(memory), Checkpointer(memory))

    assert "zebra" in say(graph, "What opens it?")["messages"][2].text
    assert [event.id for event in memory.events(contains="zebra")] == ["note"]

    memory.forget(ids=["note"])

    assert texts(graph) == ["What opens it?", "Found it."]
    assert copies(memory, "zebra") == 0


def test_forgetting_a_thread_or_letting_it_expire_drops_its_whole_state(memory, clock):
    graph, other = chat(Checkpointer(memory)), {"configurable": {"thread_id": "other"}}
    say(graph, "hello")
    say(graph, "good day", config=other)

    memory.forget(thread="t")
    assert list(graph.get_state_history(THREAD)) == []
    assert texts(graph, other)[0] == "good day"

    memory.retention.set("message", timedelta(days=1))
    clock.advance(days=2)
    memory.retention.apply()
    assert list(graph.checkpointer.list(None)) == []


def test_an_id_that_two_threads_use_names_two_messages(memory):
    graph, other = (
        graph_of(["one", "two"], [], Checkpointer(memory)),
        {"configurable": {"thread_id": "other"}},
    )
    say(graph, "first", "1")
    say(graph, "second", "1", other)

    assert graph.get_state(other).values["messages"][0] == HumanMessage("second", id="1")
    assert [event.text for event in memory.events(role="user")] == ["first", "second"]


def test_an_edit_corrects_the_event_and_is_forgotten_with_it(memory, copies):
    graph = chat(Checkpointer(memory))
    say(graph, "hello")
    say(graph, "the first wording", "m")
    graph.update_state(THREAD, {"messages": [HumanMessage("the second wording", id="m")]})
    assert [event.text for event in memory.events(contains="wording")] == ["the second wording"]

    memory.forget(ids=["m"])

    assert copies(memory, "wording") == 0


def test_pruning_frees_what_only_old_checkpoints_held(memory, copies):
    graph = chat(Checkpointer(memory))
    for n in range(3):
        say(graph, f"question {n}")
    before = graph.get_state(THREAD).values

    graph.checkpointer.prune(["t"])

    assert [state.values for state in graph.get_state_history(THREAD)] == [before]
    assert (copies(memory, "asked: question 1"), copies(memory, "asked: question 2")) == (0, 1)


def test_pruning_keeps_the_writes_that_a_delta_channel_is_rebuilt_from(memory):
    def extended(state, writes):
        return [*state, *(item for write in writes for item in write)]

    class Log(TypedDict):
        log: Annotated[list, DeltaChannel(extended, snapshot_frequency=5)]

    builder = StateGraph(Log).add_node("add", lambda _: {"log": ["out"]}).add_edge(START, "add")
    graph = builder.compile(Checkpointer(memory))
    for n in range(4):
        graph.invoke({"log": [n]}, THREAD)

    graph.checkpointer.prune(["t"])

    assert graph.get_state(THREAD).values["log"] == [0, "out", 1, "out", 2, "out", 3, "out"]
    assert len(list(graph.checkpointer.list(THREAD))) < 12


def test_a_graphs_own_bytes_never_pass_for_a_stored_piece(sqlite_memory):
    graph = chat(Checkpointer(sqlite_memory))
    say(graph, "hello")
    values = {"question": [b"\xffonceward>abc", {"raw": b"\xffonceward="}]}
    graph.update_state(THREAD, values)

    assert graph.get_state(THREAD).values["question"] == values["question"]


def test_one_graph_serves_many_memories_and_erasing_one_leaves_the_other(store):
    graph = chat(Checkpointer(lambda thread: store.memory(thread.split("/")[0])))
    ann, bob = ({"configurable": {"thread_id": f"{name}/1"}} for name in ("ann", "bob"))
    say(graph, "I am Ann", config=ann)
    say(graph, "I am Bob", config=bob)

    store.erase("ann")

    assert (texts(graph, ann), texts(graph, bob)) == ([], ["I am Bob", "reply 1."])
    with pytest.raises(onceward.InvalidInput, match="different memories"):
        graph.checkpointer.copy_thread("bob/1", "ann/2")
    with pytest.raises(onceward.InvalidInput, match="one memory"):
        list(graph.checkpointer.list(None))


def test_a_backup_and_an_archive_carry_the_checkpoints(sqlite_url, postgres_url, tmp_path):
    with onceward.open(sqlite_url, embedder=None) as store:
        graph = chat(Checkpointer(store.memory("test")))
        say(graph, "hello")
        history = list(graph.get_state_history(THREAD))
        store.backup(tmp_path / "copy.db")
        export_file(store.memory("test"), tmp_path / "archive.jsonl", format="archive")

    with onceward.open(postgres_url, embedder=None) as moved, onceward.open(tmp_path / "copy.db") as copy:
        import_files(moved, "test", tmp_path / "archive.jsonl")
        for each in (moved, copy):
            assert list(chat(Checkpointer(each.memory("test"))).get_state_history(THREAD)) == history


def test_verify_finds_a_message_that_was_changed_or_lost(memory):
    say(chat(Checkpointer(memory)), "hello", "m")
    with ledger_of(memory).write() as tx:
        tx.execute("UPDATE ow_events SET text = 'jello' WHERE id = 'm'")
        tx.execute("UPDATE ow_pieces SET source = 'gone' WHERE source = 'a-1'")

    found = " ".join(map(str, memory.verify().differences))

    assert "differs from what was saved" in found
    assert "has lost its event, 'gone'" in found


def test_mistakes_are_named(store):
    with pytest.raises(onceward.InvalidInput, match=r"needs a onceward\.memory\.Memory"):
        Checkpointer(store)
    checkpointer = Checkpointer(store.memory("test"))
    say(chat(checkpointer), "hello")
    with pytest.raises(onceward.InvalidInput, match="list of ids"):
        checkpointer.prune("t")
    with pytest.raises(onceward.Conflict, match="has checkpoints"):
        checkpointer.copy_thread("t", "t")


GROWTH = {
    "dict": (dict, operator.or_, lambda n, text: {f"{n}.png": text}),
    "many small keys": (
        dict,
        operator.or_,
        lambda n, text: {text[k : k + 50]: n for k in range(0, len(text), 50)},
    ),
    "list": (list, operator.add, lambda n, text: [text.encode()]),
    "text": (str, operator.add, lambda n, text: text),
}


def growing(memory, kind, reducer):
    class Growing(MessagesState):
        kept: Annotated[kind, reducer]

    builder = StateGraph(Growing).add_node("look", lambda _: {}).add_edge(START, "look")
    return builder.compile(Checkpointer(memory))


@pytest.mark.parametrize(("kind", "reducer", "more"), GROWTH.values(), ids=GROWTH)
def test_a_value_that_grows_is_not_stored_whole_each_time(sqlite_memory, kind, reducer, more):
    graph, random, expected = growing(sqlite_memory, kind, reducer), Random(1), kind()
    for n in range(16):
        expected = reducer(expected, added := more(n, random.randbytes(20_000).hex()))
        graph.invoke({"kept": added}, THREAD)

    with ledger_of(sqlite_memory).read() as tx:
        size = tx.value("SELECT sum(length(body) + length(refs)) FROM ow_pieces")
    assert size < 2.5 * 16 * 40_000
    assert graph.get_state(THREAD).values["kept"] == expected
    assert sqlite_memory.verify().ok


def test_a_quote_is_masked_in_a_long_value_wherever_its_chunks_end(memory, copies):
    random = Random(2)
    quote, around = ("".join(random.choices("aé日🙂 ", k=9_000)) for _ in range(2))
    graph = growing(memory, str, operator.add)
    say(graph, "hello")
    graph.invoke({"messages": [HumanMessage(quote, id="m")], "kept": around + quote}, THREAD)
    graph.invoke({"kept": around}, THREAD)

    memory.forget(ids=["m"])

    assert graph.get_state(THREAD).values["kept"] == around + "*" * len(quote.encode()) + around
    history = str(list(graph.get_state_history(THREAD)))
    assert not any(quote[start : start + 40] in history for start in range(0, 8_960, 40))
    assert memory.verify().ok
