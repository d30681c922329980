import pytest

import onceward
from onceward import InvalidInput


def call(*ids):
    calls = [{"id": id, "type": "function", "function": {"name": "look", "arguments": "{}"}} for id in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(id, content="found"):
    return {"role": "tool", "content": content, "tool_call_id": id}


def user(content):
    return {"role": "user", "content": content}


CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Look twice", "name": "ana"},
    call("c1", "c2"),
    result("c1"),
    result("c2", ""),
    {"role": "assistant", "content": "Done."},
    user([{"type": "text", "text": "And this?"}, {"type": "image_url", "image_url": {"url": "data:,"}}]),
]


def test_messages_come_back_ready_to_send(memory):
    memory.append_messages(CHAT, thread="a")
    memory.append_messages([user("elsewhere")], thread="b")

    window = memory.window(thread="a", tokens=5000)

    assert (window.messages, window.cut, window.notes) == (CHAT, 0, ())


def test_the_budget_is_in_tokens_not_messages(url):
    with onceward.open(url, embedder=None, count_tokens=lambda text: len(text.split())) as store:
        memory = store.memory("m")
        memory.append_messages([user("old"), user("long " * 100), user("a b"), user("c")])

        window = memory.window(tokens=50)

        assert [event.text for event in window.events] == ["a b", "c"]
        assert (window.tokens, window.cut, window.notes[0].cause) == (11, 2, "cut")
        assert "the newest takes 5 tokens" in memory.window(tokens=4).notes[0].message


def test_at_any_budget_a_tool_call_and_its_results_come_together_or_not_at_all(sqlite_memory):
    sqlite_memory.append_messages(CHAT[:-1] * 2)
    seen = set()
    for tokens in range(400):
        window = sqlite_memory.window(tokens=tokens)
        asked = [c["id"] for message in window.messages for c in message.get("tool_calls", ())]
        assert asked == [message["tool_call_id"] for message in window.messages if message["role"] == "tool"]
        assert window.tokens <= tokens
        seen.add(len(asked))
    assert seen == {0, 2, 4}


def test_a_late_result_is_sent_right_after_its_call_and_an_open_call_is_noted(sqlite_memory):
    sqlite_memory.append_messages([call("c1"), user("Still there?"), result("c1"), call("c2")])

    window = sqlite_memory.window()

    assert window.messages == [call("c1"), result("c1"), user("Still there?")]
    assert [note.cause for note in window.notes] == ["unpaired-tool-call"]


def test_packed_context_in_a_message_is_not_stored_again(sqlite_memory):
    context = "<memory>\n## Evidence\n[a] old words\n</memory>"

    done = sqlite_memory.append_messages(
        [{"role": "system", "content": context}, user(f"{context}\n\nAnd now?")]
    )

    assert [event.text for event in sqlite_memory.events()] == ["And now?"]
    assert [note.cause for note in done.notes] == ["fed-back"]


@pytest.mark.parametrize("bad", ["hello", {"content": "x"}, {"role": "tool", "content": "x"}, user(3)])
def test_a_malformed_message_is_named_and_nothing_is_stored(sqlite_memory, bad):
    with pytest.raises(InvalidInput, match="message 2"):
        sqlite_memory.append_messages([user("fine"), bad])
    assert sqlite_memory.count().value == 0
