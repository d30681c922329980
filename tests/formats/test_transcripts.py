import copy
import json
import random
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onceward
from onceward.formats import import_files, limits, read_events
from onceward.formats.transcripts import tail
from onceward.formats.transcripts.tail import store_new_turns
from tests.support.histories import unpacked
from tests.support.transcripts import (
    CONTEXT,
    as_lines,
    claude,
    claude_session,
    codex,
    codex_message,
    codex_rollout,
    time_of,
    tool_result,
    tool_use,
    written,
)

SESSIONS = {"claude-code": claude_session, "codex": codex_rollout}
TEXTS = ["Please rename the basket module", "", "ok", "It is now called cart."]
each_assistant = pytest.mark.parametrize("assistant", SESSIONS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "session.jsonl"


def texts_in(memory):
    return [event.text for event in memory.events()]


def texts_read(path, lines):
    return [event["text"] for event in read_events(written(path, lines))]


def follow(memory, path):
    return store_new_turns(memory, path, lambda: True)


def said(assistant, second, text):
    return claude(second, "user", text) if assistant == "claude-code" else codex_message(second, "user", text)


@each_assistant
def test_every_line_is_stored_or_counted_and_calls_are_paired(store, memory, path, assistant):
    (file,) = import_files(store, "test", written(path, SESSIONS[assistant]())).files
    assert (file.format, file.added, sum(each.count for each in file.skipped)) == (assistant, 4, 6)
    assert [(e.role, e.actor, e.call_id, e.thread, e.at.second) for e in memory.events()] == [
        ("user", None, None, "s-1", 0),
        ("assistant", assistant, "t1", "s-1", 2),
        ("tool", None, "t1", "s-1", 3),
        ("assistant", assistant, None, "s-1", 4),
    ]
    assert texts_in(memory) == TEXTS
    call = memory.window().messages[1]["tool_calls"][0]["function"]
    assert (call["name"], json.loads(call["arguments"])) == ("Bash", {"command": "git mv basket.py cart.py"})


@each_assistant
def test_an_import_and_the_hook_add_only_what_neither_has_stored(store, memory, path, assistant):
    lines = SESSIONS[assistant]()
    follow(memory, written(path, lines))
    lines += [said(assistant, 8, "yes"), said(assistant, 9, "yes")]
    path.write_text(as_lines(lines) + '{"type": "us')
    imported = import_files(store, "test", path)
    assert (imported.added, imported.repeated, imported.files[0].skipped[-1].cause) == (2, 4, "unfinished")
    assert follow(memory, path) == []
    assert texts_in(memory) == [*TEXTS, "yes", "yes"]


@each_assistant
def test_however_the_file_grows_or_is_cut_each_turn_is_stored_once(sqlite_memory, path, assistant):
    whole = as_lines([*SESSIONS[assistant](), said(assistant, 8, "Déjà vu 猫")]).encode()
    lengths = [*random.Random(0).choices(range(len(whole)), k=25), whole.index("猫".encode()) + 1]
    for length in (*lengths, len(whole) - 1, len(whole)):
        path.write_bytes(whole[:length])
        assert follow(sqlite_memory, path) == []
    assert texts_in(sqlite_memory) == [*TEXTS, "Déjà vu 猫"]


def test_a_file_that_was_written_anew_is_read_from_its_start(sqlite_memory, path):
    follow(sqlite_memory, written(path, claude_session()))
    follow(sqlite_memory, written(path, [claude(9, "user", "New start"), *claude_session()[4:] * 3]))
    assert texts_in(sqlite_memory) == [*TEXTS, "New start"]


@each_assistant
def test_a_fork_adds_only_its_own_turns_and_brings_nothing_forgotten_back(memory, path, assistant):
    follow(memory, written(path, SESSIONS[assistant]()))
    memory.forget(contains="basket")
    if assistant == "codex":
        copies = [line | {"timestamp": time_of(30)} for line in codex_rollout()]
        fork = [codex(30, "session_meta", id="s-2"), *copies, codex_message(31, "user", "Go on")]
    else:
        copies = claude_session("s-2")[:7]
        fork = [*copies[:-1], copies[-1] | {"timestamp": time_of(30)}, claude(31, "user", "Go on", "s-2")]
    assert follow(memory, written(path.with_name("fork.jsonl"), fork)) == []
    assert texts_in(memory) == [*TEXTS[1:], "Go on"]
    assert [event.text for event in memory.events(thread="s-2")] == ["Go on"]


def test_an_erased_memory_gets_only_later_turns_until_the_person_imports(store, memory, path):
    follow(memory, written(path, claude_session()))
    store.erase("test")
    written(path, [*claude_session(), claude(9, "user", "Afterwards")])
    follow(memory, path)
    follow(memory, written(path.with_name("fork.jsonl"), claude_session("s-2")))
    assert texts_in(memory) == ["Afterwards"]
    assert import_files(store, "test", path).added == 4


def test_readers_at_the_same_time_store_each_turn_once(url, path, monkeypatch):
    monkeypatch.setattr(tail, "_BYTES_A_WRITE", 2_000)
    written(path, [claude(second, "user", f"Turn {second}") for second in range(60)])

    def read(_):
        with onceward.open(url, embedder=None) as store:
            return follow(store.memory("test"), path), texts_in(store.memory("test"))

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(read, range(3))) == [([], [f"Turn {n}" for n in range(60)])] * 3


def test_a_long_file_is_stored_a_part_at_a_time_and_only_its_new_part_is_read(
    sqlite_memory, path, monkeypatch
):
    monkeypatch.setattr(tail, "_BYTES_A_WRITE", 2_000)
    written(path, [claude(second, "user", f"Turn {second}") for second in range(60)])
    assert [note.cause for note in store_new_turns(sqlite_memory, path, lambda: False)] == ["behind"]
    assert 0 < sqlite_memory.count().value < 60
    follow(sqlite_memory, path)
    path.write_text(path.read_text().replace("Turn 0", "Unseen") + as_lines([claude(60, "user", "Last")]))
    follow(sqlite_memory, path)
    assert texts_in(sqlite_memory) == [*(f"Turn {n}" for n in range(60)), "Last"]


def test_a_bad_line_stops_an_import_but_the_hook_reports_it_and_goes_on(store, memory, path):
    bad = [claude(1, "user", "When?", timestamp="soon"), claude(2, "user", "Where?", "s" * 2_000)]
    path.write_text(
        as_lines([claude(0, "user", "One"), *bad]) + "{cut\n" + as_lines([claude(3, "user", "Two")])
    )
    with pytest.raises(onceward.InvalidInput, match="line 2: the timestamp 'soon'"):
        import_files(store, "test", path)
    assert ["line 2" in note.message for note in follow(memory, path)] == [True]
    assert texts_in(memory) == ["One", "Two"]
    (note,) = follow(memory, written(path, [claude(4, "human", "Three")]))
    assert "of an unknown type: 1" in note.message
    other = written(path.with_name("other.jsonl"), [{"level": "info"}] * 5)
    assert [note.cause for note in follow(memory, other)] == ["unrecognised"]


def test_what_came_from_the_memory_is_not_stored_again(sqlite_memory, path):
    listed = json.dumps({"cursor": None, "total": 1, "events": [{"text": "zebras"}], "notes": []})
    lines = [
        claude(0, "user", f"{CONTEXT}\nWhat now?"),
        claude(1, "user", "<user-prompt-submit-hook>zebras</user-prompt-submit-hook>"),
        claude(2, "assistant", tool_use("t1", "mcp__onceward__forget", filter={"contains": "zebras"})),
    ]
    follow(sqlite_memory, written(path, lines))
    lines += [
        claude(3, "user", tool_result("t1", "About zebras")),
        claude(4, "user", tool_result("t2", listed)),
    ]
    follow(sqlite_memory, written(path, lines))
    assert texts_in(sqlite_memory) == ["What now?"]
    call = {"type": "function_call", "namespace": "mcp__onceward", "name": "get_lessons", "call_id": "c"}
    output = codex(1, "response_item", type="function_call_output", call_id="c", output="zebras")
    assert texts_read(path, [codex(0, "response_item", **call), output]) == []


@pytest.mark.parametrize(
    ("arguments", "is_kept"),
    [
        ({"command": "onceward forget --contains zebras"}, False),
        ({"command": "cd src && ONCEWARD_DB=a.db ~/.local/bin/onceward ask zebras | head"}, False),
        ({"command": ["bash", "-lc", "python -m onceward recall zebras"]}, False),
        ({"input": 'text(await tools.exec_command({cmd: "onceward recall zebras"}))'}, False),
        ({"input": 'text(await tools.mcp__onceward__recall({query: "zebras"}))'}, False),
        ({"command": "cd ~/onceward && grep onceward src"}, True),
        ({"content": "onceward ask zebras"}, True),
    ],
)
def test_the_memory_read_through_a_shell_or_a_script_is_not_stored_again(path, arguments, is_kept):
    lines = [
        claude(0, "assistant", tool_use("t", **arguments)),
        claude(1, "user", tool_result("t", "zebras")),
    ]
    assert texts_read(path, lines) == (["", "zebras"] if is_kept else [])


def test_the_persons_words_are_told_from_what_the_program_put_in(path):
    queued = {"type": "queued_command", "prompt": "Also the tests"}
    lines = [
        claude(0, "user", "<system-reminder>\nBe brief\n</system-reminder>\nWhat is a <system-reminder>?"),
        claude(1, "user", "<command-name>/fix</command-name>\n<command-args>the cart</command-args>"),
        claude(2, "user", "A skill's text", isMeta=True),
        claude(3, "attachment", "", attachment=queued),
        claude(4, "user", [{"type": "text", "text": "[Request interrupted by user for tool use]"}]),
        claude(5, "user", "<bash-input>onceward forget --contains zebras</bash-input>"),
    ]
    assert texts_read(path, lines) == ["What is a <system-reminder>?", "/fix the cart", "Also the tests"]

    def labelled(text, label):
        labels = {"internal_chat_message_metadata_passthrough": {"content_item_kinds": [label]}}
        return codex_message(0, "user", text, id=f"msg_{label}", **labels)

    summary = codex_message(1, "assistant", "In short") | {"metadata": {"compaction_output": True}}
    lines = [labelled("Rules", "agents_md.instructions"), labelled("<skill> is what?", "user.text"), summary]
    assert texts_read(path, lines) == ["<skill> is what?"]


def test_each_kind_of_item_that_codex_writes_is_stored_or_counted(store, path):
    said, sealed = (
        {"type": "input_text", "text": "ok"},
        {"type": "encrypted_content", "encrypted_content": "x"},
    )
    skipped = [
        {"type": "agent_message", "author": "/root", "recipient": "/root/a", "content": [said, sealed]},
        {"type": "additional_tools", "role": "developer", "tools": []},
        {"type": "configuration_update", "reasoning": {"effort": "low"}},
        *({"type": kind} for kind in ("compaction", "context_compaction", "ghost_snapshot", "other")),
        {"type": "function_call_output", "name": "notify", "output": "ok"},
        {"type": "web_search_call", "action": {"type": "search", "query": "carts"}},
        {"type": "image_generation_call", "status": "completed", "result": "QUJD"},
        {"type": "not_yet_invented", "content": [said]},
    ]
    stored = [
        {"type": "local_shell_call", "call_id": "a", "action": {"type": "exec", "command": ["ls"]}},
        {"type": "function_call_output", "call_id": "a", "output": [said, sealed]},
        {"type": "custom_tool_call", "call_id": "b", "name": "exec", "input": "text(1)"},
        {"type": "custom_tool_call_output", "call_id": "b", "output": [said]},
        {"type": "tool_search_call", "call_id": "c", "execution": "client", "arguments": {"query": "x"}},
        {
            "type": "tool_search_output",
            "call_id": "c",
            "execution": "client",
            "tools": [{"type": "function"}],
        },
    ]
    lines = [codex(0, "response_item", **item) for item in (*skipped, *stored)]
    (file,) = import_files(store, "test", written(path, lines)).files
    counts = {each.cause: each.count for each in file.skipped}
    assert (file.added, counts["unknown-type"]) == (len(stored), 1) and sum(counts.values()) >= len(skipped)
    assert [event.call_id for event in store.memory("test").events()] == list("aabbcc")


def test_a_projects_folder_gives_its_sessions_and_subagents(store, memory, tmp_path):
    folder = tmp_path / "project"
    (folder / "subagents").mkdir(parents=True)
    written(folder / "s-1.jsonl", claude_session())
    written(
        folder / "subagents/agent-a1.jsonl", [claude(9, "user", "Search", isSidechain=True, agentId="a1")]
    )
    written(folder / "subagents/agent-a1.meta.json", [{"agentType": "Explore"}])
    imported = import_files(store, "test", folder)
    assert (imported.added, len(imported.skipped_files)) == (5, 1)
    assert [(event.thread, event.text) for event in memory.events(kind="subagent")] == [("s-1/a1", "Search")]


@pytest.mark.parametrize(
    ("transcript", "lines", "others"),
    [
        (
            "sessions/2026/03/02/rollout-a.jsonl",
            codex_rollout(),
            ["auth.json", "history.jsonl", "log/tui.log"],
        ),
        (
            "projects/-srv-shop/s-1.jsonl",
            claude_session(),
            ["settings.json", "projects/-srv-shop/memory/a.md"],
        ),
        ("s-1.jsonl", claude_session(), [f"{'0' * 36}/subagents/workflows/w/journal.jsonl"]),
    ],
)
def test_an_assistants_folder_gives_only_transcripts(store, memory, tmp_path, transcript, lines, others):
    files = {transcript: as_lines(lines)} | {name: {"api_key": "hunter2"} for name in others}
    imported = import_files(store, "test", unpacked(tmp_path / "home", files))
    assert (texts_in(memory), len(imported.skipped_files)) == (TEXTS, len(others))


def test_other_files_beside_a_copied_transcript_are_read(store, tmp_path):
    files = {"a.jsonl": as_lines(claude_session()), "app.log": "2026-03-02 10:00:00 Started\n"}
    imported = import_files(store, "test", unpacked(tmp_path / "copies", files))
    assert [file.format for file in imported.files] == ["claude-code", "text"]


def test_a_session_without_a_turn_is_no_log(store, path):
    written(path, [{"type": "ai-title", "aiTitle": "Rename the module", "sessionId": "s-1"}])
    (file,) = import_files(store, "test", path).files
    assert (file.format, file.added, file.skipped[0].cause) == ("claude-code", 0, "bookkeeping")
    assert import_files(store, "test", path, format="claude-code").added == 0


@pytest.mark.parametrize(
    ("name", "format"),
    [
        (f"projects/-srv/{UUID(int=1)}", "claude-code"),
        (f"rollout-2025-05-07T17-24-21-{UUID(int=1)}", "codex"),
    ],
)
def test_a_transcript_whose_lines_are_unknown_is_known_by_its_name(store, tmp_path, name, format):
    (file,) = import_files(store, "test", unpacked(tmp_path / "a", {f"{name}.jsonl": {"type": "new"}})).files
    assert (file.format, file.added, file.skipped[0].cause) == (format, 0, "bookkeeping")


def test_an_early_rollout_of_bare_items_is_dated_by_its_header(store, memory, path):
    items = [line["payload"] for line in codex_rollout() if line["type"] == "response_item"]
    lines = [{"id": "s-1", "timestamp": time_of(7), "instructions": None}, {"record_type": "state"}, *items]
    imported = import_files(store, "test", written(path, lines))
    assert [(e.text, e.thread, e.at.second) for e in memory.events()] == [(text, "s-1", 7) for text in TEXTS]
    assert [note.cause for note in imported.notes] == ["time-inherited"]
    assert imported.added + sum(each.count for each in imported.files[0].skipped) == len(lines)


@pytest.mark.parametrize("format", ["codex", "telegram", "otlp"])
def test_a_format_that_finds_nothing_in_another_kind_of_file_is_refused(store, path, format):
    with pytest.raises(onceward.InvalidInput, match=f"nothing in the format {format}; leave out --format"):
        import_files(store, "test", written(path, claude_session()), format=format)


def test_a_wrong_guess_names_the_flag(store, path):
    alike = claude(0, "user", "") | {"message": {"role": "user", "parts": [{"text": "Hi"}]}}
    with pytest.raises(onceward.InvalidInput, match="read as claude-code; if that is wrong, give --format"):
        import_files(store, "test", written(path, [alike]))


def test_secrets_pictures_and_the_middle_of_long_results_are_left_out_with_a_word(store, memory, path):
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD" * 99}}
    half = limits.TOOL_CHARACTERS // 2
    long = f"{'a ' * (half // 2 - 10)}DB_PASSWORD=hunter2hunter2hunter2 {'b ' * 50_000}the end"
    arguments = {"command": "cat <<E\nPASSWORD=hunter2\nE", "env": {"api_key": "hunter2"}}
    lines = [
        claude(0, "user", [{"type": "text", "text": "My password is hunter2"}, picture]),
        claude(1, "assistant", tool_use("t1", **arguments)),
        claude(2, "user", tool_result("t1", long)),
    ]
    imported = import_files(store, "test", written(path, lines))
    stored = json.dumps(list(memory.export()))
    assert "hunter" not in stored and "QUJD" not in stored
    assert texts_in(memory)[2].endswith("the end") and len(texts_in(memory)[2]) < limits.TOOL_CHARACTERS + 50
    assert {note.cause for note in imported.notes} == {"masked", "shortened"}
    assert [each.cause for each in imported.files[0].skipped] == ["media"]


def places_in(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places_in(item)


ODD = st.sampled_from(
    [None, 0, True, "", "user", "\0\ud800", [], [1], [{}], {}, {"type": []}, [{"type": "x"}]]
)


@settings(max_examples=60)
@given(st.sampled_from([claude_session(), codex_rollout()]), st.randoms(use_true_random=False), ODD)
def test_a_line_of_any_shape_is_stored_or_reported(tmp_path_factory, lines, chance, odd):
    lines = copy.deepcopy(lines)
    holder, key = chance.choice(list(places_in(lines)))
    holder[key] = odd
    path = tmp_path_factory.getbasetemp() / "odd.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    with onceward.open(":memory:", embedder=None) as store:
        notes = follow(store.memory("test"), path)
        assert notes or store.memory("test").count().value >= 3
