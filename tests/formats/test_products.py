import json

import pytest

from onceward import InvalidInput
from onceward.formats import import_files
from tests.support.formats import causes, imported, json_lines, skipped, write
from tests.support.formats import chatgpt_conversation as conversation
from tests.support.formats import chatgpt_message as message

NOV_14 = 1_700_000_000


def chats(tmp_path, *conversations):
    return imported(tmp_path, json.dumps(conversations), "conversations.json")


def said(events):
    return [(event["role"], event.get("text")) for event in events]


def test_a_message_keeps_its_own_date_whatever_it_says(tmp_path):
    (event,), _ = chats(tmp_path, conversation("c", message("user", "I moved yesterday", at=NOV_14)))
    assert (event["at"], event["thread"]) == ("2023-11-14T22:13:20Z", "c")


def test_chatgpt_keeps_only_the_branch_that_was_chosen(tmp_path):
    chat = conversation("c", message("user", "Name a fruit"), message("assistant", "Pear"))
    chat["mapping"]["other"] = {"parent": "n1", "message": message("assistant", "Leek", at=NOV_14 + 9)}
    events, report = chats(tmp_path, chat)
    assert said(events) == [("user", "Name a fruit"), ("assistant", "Pear")]
    assert skipped(report) == {"abandoned-branch": 1}


def test_chatgpt_without_a_current_node_takes_the_newest_branch_and_says_so(tmp_path):
    chat = conversation("c", message("user", "Name a fruit"), message("assistant", "Pear", at=NOV_14 + 9))
    chat["mapping"]["other"] = {"parent": "n1", "message": message("assistant", "Leek", at=NOV_14)}
    events, report = chats(tmp_path, chat | {"current_node": None})
    assert events[-1]["text"] == "Pear"
    assert "branch-guessed" in causes(report)


def test_chatgpt_reports_all_that_was_not_said(tmp_path):
    chat = conversation(
        "c",
        message("system", "", metadata={"is_visually_hidden_from_conversation": True}),
        message("user", content={"content_type": "user_editable_context", "user_instructions": "Be brief"}),
        message("user", {"content_type": "image_asset_pointer"}, "What is this?"),
        message("assistant", content={"content_type": "thoughts", "thoughts": []}),
        message("assistant", "search('pear')", recipient="web"),
        message("tool", "Pears are fruit"),
        message("assistant", {"content_type": "audio_transcription", "text": "A pear"}),
    )
    events, report = chats(tmp_path, chat, conversation("empty"))
    assert said(events) == [("user", "What is this?"), ("assistant", "A pear")]
    once = ("hidden", "custom-instructions", "media", "reasoning", "empty-conversation")
    assert skipped(report) == dict.fromkeys(once, 1) | {"tool-use": 2}


def test_a_long_conversation_needs_no_recursion_and_a_loop_is_refused(tmp_path):
    chat = conversation("c", *[message("user", "again")] * 3_000)
    assert chats(tmp_path, chat)[1].added == 3_000
    chat["mapping"]["n0"]["parent"] = "n7"
    with pytest.raises(InvalidInput, match="its own ancestor"):
        chats(tmp_path, chat)


def test_replies_stay_after_their_questions_when_times_are_missing_or_skewed(store, tmp_path):
    turns = (
        message("user", "1", at=NOV_14 + 5.5),
        message("assistant", "2", at=NOV_14 + 5),
        message("user", "3"),
    )
    report = import_files(store, "test", write(tmp_path, json.dumps([conversation("c", *turns)])))
    assert [event.text for event in store.memory("test").events()] == ["1", "2", "3"]
    assert causes(report) == {"time-adjusted", "time-inherited"}


def test_a_newer_export_adds_only_what_is_new_even_after_a_rename(store, tmp_path):
    old = [conversation("c", message("user", "Hello"))]
    new = [
        conversation("c", message("user", "Hello"), message("assistant", "Hi"), title="Renamed"),
        conversation("d", message("user", "Hello")),
    ]
    import_files(store, "test", write(tmp_path, json.dumps(old)))
    report = import_files(store, "test", write(tmp_path, json.dumps(new)))
    assert (report.added, report.repeated) == (2, 1)


def claude(*messages):
    numbered = [
        {
            "uuid": f"m{n}",
            "sender": "assistant" if n % 2 else "human",
            "created_at": f"2025-01-01T00:00:0{n}Z",
        }
        | keys
        for n, keys in enumerate(messages)
    ]
    return {"uuid": "c", "name": "A chat", "chat_messages": numbered}


def test_claude_takes_words_from_blocks_and_attachments(tmp_path):
    blocks = [
        {"type": "thinking", "thinking": "Hmm"},
        {"type": "tool_use", "name": "search"},
        {"type": "text", "text": "It is a lease."},
    ]
    attached = [{"file_name": "a.txt", "extracted_content": "The tenant agrees"}]
    chat = claude({"text": "What is this?", "attachments": attached}, {"text": "", "content": blocks})
    events, report = chats(tmp_path, claude(), chat)
    assert said(events) == [
        ("user", "The tenant agrees"),
        ("user", "What is this?"),
        ("assistant", "It is a lease."),
    ]
    assert (events[0]["kind"], events[2]["at"]) == ("attachment", "2025-01-01T00:00:01Z")
    assert skipped(report) == {"empty-conversation": 1, "reasoning": 1, "tool-use": 1}


def test_claude_leaves_out_a_reply_that_was_retried(tmp_path):
    links = {"Name a fruit": "root", "Leek": "m0", "Pear": "m0"}
    events, _ = chats(
        tmp_path, claude(*({"text": text, "parent_message_uuid": to} for text, to in links.items()))
    )
    assert [event["text"] for event in events] == ["Name a fruit", "Pear"]


CALL = {"id": "call-1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
MESSAGES = [
    {"role": "user", "content": [{"type": "text", "text": "Will it rain?"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call-1", "content": "dry"},
    {"role": "assistant", "content": "No."},
]


@pytest.mark.parametrize(
    "content",
    [json.dumps({"messages": MESSAGES}), json.dumps(MESSAGES), json_lines(*MESSAGES)],
    ids=["object", "list", "lines"],
)
def test_openai_messages_come_back_ready_to_send(store, tmp_path, content):
    import_files(store, "test", write(tmp_path, content))
    sent = list(store.memory("test").window().messages)
    assert sent == [{"role": "user", "content": "Will it rain?"}, *MESSAGES[1:]]


def test_equal_openai_conversations_stay_apart_and_a_longer_copy_adds_its_end(store, tmp_path):
    short = write(tmp_path, json_lines({"messages": MESSAGES[:3]}, {"messages": MESSAGES[:3]}))
    assert import_files(store, "test", short).added == 6
    assert len({event.thread for event in store.memory("test").events()}) == 2
    assert import_files(store, "test", write(tmp_path, json_lines({"messages": MESSAGES}))).added == 1


def memory_of(user, text, **keys):
    return {
        "id": f"{user}-1",
        "memory": text,
        "user_id": user,
        "created_at": "2024-07-20T01:30:00-07:00",
    } | keys


@pytest.mark.parametrize("key", [None, "results", "memories", "records"])
def test_mem0_users_get_a_memory_each(store, tmp_path, key):
    memories = [memory_of("ana", "Likes tea", metadata={"topic": "food"}), memory_of("bo", "Has a dog")]
    report = import_files(store, None, write(tmp_path, json.dumps({key: memories} if key else memories)))
    assert list(report.memories) == store.memories() == ["ana", "bo"]
    (event,) = store.memory("ana").export()
    assert (event["id"], event["at"], event["data"]) == ("ana-1", "2024-07-20T08:30:00Z", {"topic": "food"})


def test_a_named_memory_takes_one_mem0_user_but_never_two(store, tmp_path):
    ana, bo = memory_of("ana", "Likes tea"), memory_of("bo", "Has a dog")
    assert import_files(store, "mine", write(tmp_path, json.dumps([ana]))).memories == ("mine",)
    assert import_files(store, "app", write(tmp_path, json.dumps([ana, bo]))).memories == (
        "app/ana",
        "app/bo",
    )


def test_a_bad_mem0_record_leaves_every_user_unwritten(store, tmp_path):
    lines = json_lines(memory_of("ana", "Likes tea"), memory_of("bo", "Has a dog", categories=[7]))
    with pytest.raises(InvalidInput, match="line 2: a tag"):
        import_files(store, None, write(tmp_path, lines))
    assert store.memories() == []


def test_a_mem0_memory_is_replaced_by_its_update_and_not_by_an_older_export(store, tmp_path):
    versions = [
        memory_of("ana", "Lives in Oslo"),
        memory_of("ana", "Lives in Rome", updated_at="2024-08-01T00:00:00Z"),
        memory_of("ana", "Lives in Lima", updated_at="2024-09-01T00:00:00Z"),
    ]
    added = [
        import_files(store, None, write(tmp_path, json.dumps([versions[n]]))).added
        for n in (0, 1, 2, 2, 1, 0)
    ]
    assert added == [1, 1, 1, 0, 0, 0]
    assert [event.text for event in store.memory("ana").events()] == ["Lives in Lima"]


def test_an_mcp_graph_becomes_events_about_its_entities(store, tmp_path):
    entity = {"type": "entity", "name": "Ana", "entityType": "person", "observations": ["Likes tea"]}
    relation = {"type": "relation", "from": "Ana", "to": "Acme", "relationType": "works_at"}
    import_files(store, "test", write(tmp_path, json_lines(entity, relation), "memory.json"))
    entity["observations"].insert(0, "Has a dog")
    assert import_files(store, "test", write(tmp_path, json_lines(entity, relation))).added == 1
    texts = [event.text for event in store.memory("test").events(subject="Ana")]
    assert texts == ["Ana (person)", "Ana: Likes tea", "Ana works at Acme", "Ana: Has a dog"]


def test_the_graph_that_an_mcp_server_returns_reads_as_its_file_does(tmp_path):
    entity = {"name": "Ana", "entityType": "person", "observations": ["Likes tea"]}
    relation = {"from": "Ana", "to": "Acme", "relationType": "works_at"}
    lines = imported(tmp_path, json_lines(entity | {"type": "entity"}, relation | {"type": "relation"}))[0]
    graph = imported(tmp_path, json.dumps({"entities": [entity], "relations": [relation]}))[0]
    assert len(lines) == 3
    assert [event["id"] for event in graph] == [event["id"] for event in lines]


def test_messages_that_carry_reasoning_are_still_a_conversation(tmp_path):
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes", "reasoning": "Hm"}]
    events, report = imported(tmp_path, json.dumps(messages))
    assert said(events) == [("user", "Hi"), ("assistant", "Yes")]
    assert skipped(report) == {"reasoning": 1}
