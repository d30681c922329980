"""`ask` with the parts around it: the embedder, a chat model, and typed queries."""

import numpy as np
import pytest

import onceward
from onceward.core.filters import EVERYTHING
from onceward.internal import asker_of
from onceward.ledger.transaction import Transaction
from onceward.models import ScriptedModel
from onceward.models.chat import ModelError
from tests.support.plant import fill

UNREADABLE = "How many alerts were serious?"
FATAL = {"sql": "select count(*) from events where Level = 'FATAL'"}
MISSPELT = {"sql": "select count(*) from events where Level = 'FATL'"}
BROKEN = {"sql": "select count(*) from events where severity = 'FATAL'"}


class Watched:
    name, dimensions, calls = "watched", 2, 0

    def embed(self, texts, *, purpose):
        self.calls += 1
        return np.ones((len(texts), 2), np.float32)


def purposes(model):
    return [request.purpose for request in model.requests]


def test_an_exact_answer_never_touches_the_embedder(clock):
    embedder = Watched()
    with onceward.open(":memory:", embedder=embedder, clock=clock) as store:
        memory = fill(store.memory("plant"))
        for question in (
            "How many alerts?",
            "What does a-5 say?",
            "What is the status of pump-3?",
            "How many alerts were not red?",
            "How many alerts on Tuesdays?",
            "What is the median bar?",
            "What percentage of alerts are red?",
            "What were the last 4 alerts?",
        ):
            assert memory.ask(question).exact, question
            assert embedder.calls == 0, question
        memory.ask("pressure trouble")
        assert embedder.calls > 0


def test_a_models_reading_is_marked_and_never_exact(sqlite_memory):
    answer = fill(sqlite_memory).ask(UNREADABLE, model=ScriptedModel([FATAL, "Three."]))
    assert (answer.exact, answer.value, answer.read_by, answer.reply) == (False, None, "model", "Three.")
    assert answer.results[0].value == 3
    assert answer.text.splitlines()[1].startswith("## Not exact: a model's reading")
    assert answer.text.splitlines()[2].startswith("- 3: a model's SQL")
    assert answer.notes[0].cause == "model-reading"
    assert not answer.results[0].exact
    assert sqlite_memory.query(answer.reading.to_dict()).value == 3


def test_a_model_may_reply_with_a_typed_query_which_the_filter_confines_too(sqlite_memory):
    memory = fill(sqlite_memory)
    counted = {"query": {"op": "count"}}

    def value(**where):
        return memory.ask(UNREADABLE, model=ScriptedModel([counted, "Some."]), **where).results[0].value

    assert value() == memory.count().value > value(data={"Level": "FATAL"}) == 3


def test_a_models_empty_match_stands_if_its_second_try_fails(sqlite_memory):
    answer = fill(sqlite_memory).ask(UNREADABLE, model=ScriptedModel([MISSPELT, "no idea", "None."]))
    assert (answer.read_by, answer.results[0].value) == ("model", 0)


def test_a_model_that_gives_up_after_a_failure_leaves_a_note(sqlite_memory):
    answer = fill(sqlite_memory).ask(UNREADABLE, model=ScriptedModel([BROKEN, {"sql": None}, "No idea."]))
    assert any(note.cause == "model-failed" and "severity" in note.message for note in answer.notes)


def test_a_model_is_given_the_schema_and_the_question(sqlite_memory):
    model = ScriptedModel([FATAL, "Three."])
    fill(sqlite_memory).ask(UNREADABLE, model=model)
    system, user = (message["content"] for message in model.requests[0].messages)
    assert all(word in system for word in ("Level", "SEVERE", "2026-03-18"))
    assert user.startswith(UNREADABLE)
    assert user.endswith("select count(*) from events where kind = 'alert'")  # the rules' guess, as a draft
    assert purposes(model) == ["read-question", "word-reply"]


@pytest.mark.parametrize(
    ("first", "told"), [(BROKEN, ["failed", "severity"]), (MISSPELT, ["matched nothing", "FATAL"])]
)
def test_a_model_is_told_what_went_wrong_and_tries_again(sqlite_memory, first, told):
    model = ScriptedModel([first, FATAL, "Three."])
    answer = fill(sqlite_memory).ask(UNREADABLE, model=model)
    assert (answer.exact, answer.read_by, answer.results[0].value) == (False, "model", 3)
    assert purposes(model) == ["read-question", "read-question", "word-reply"]
    assert all(words in model.requests[1].messages[-1]["content"] for words in told)


def test_a_model_whose_sql_fails_twice_gets_no_third_try(sqlite_memory):
    model = ScriptedModel([BROKEN, BROKEN, "No idea."])
    answer = fill(sqlite_memory).ask(UNREADABLE, model=model)
    assert purposes(model) == ["read-question", "read-question", "word-reply"]
    assert (answer.exact, answer.read_by) == (False, "rules")
    assert any(note.cause == "model-failed" and "severity" in note.message for note in answer.notes)


@pytest.mark.parametrize("second", [MISSPELT, BROKEN, {"sql": None}])
def test_a_models_zero_for_a_value_that_is_never_held_names_the_nearest(sqlite_memory, second):
    answer = fill(sqlite_memory).ask(UNREADABLE, model=ScriptedModel([MISSPELT, second, "None."]))
    (zero,) = (result for result in answer.results if result.query.op == "sql")
    assert (zero.value, zero.exact, answer.exact, answer.reply) == (0, False, False, "None.")
    assert any("FATL" in note.message and "FATAL" in note.message for note in zero.notes)


def test_a_model_may_say_that_no_query_answers(sqlite_memory):
    model = ScriptedModel([{"sql": None}, "The disk was full."])
    answer = fill(sqlite_memory).ask("disk trouble", model=model)
    assert (answer.results, answer.read_by, answer.reply) == ((), None, "The disk was full.")
    assert "model-failed" not in [note.cause for note in answer.notes]


@pytest.mark.parametrize(
    "statement", ["delete from events", "select 1; drop table events", "select * from read_csv('{file}')"]
)
def test_a_models_forbidden_statement_is_refused_with_a_note(sqlite_memory, tmp_path, statement):
    (file := tmp_path / "private.csv").write_text("word\nswordfish\n")
    reply = {"sql": statement.format(file=file)}
    answer = fill(sqlite_memory).ask(UNREADABLE, model=ScriptedModel([reply, reply, "No idea."]))
    assert answer.read_by != "model"
    assert [note.cause for note in answer.notes].count("model-failed") == 1
    assert "swordfish" not in answer.text
    assert sqlite_memory.sql("select count(*) from events where kind = 'alert'").value == 6


def test_a_models_reading_is_held_to_the_callers_filter(sqlite_memory):
    model = ScriptedModel([FATAL, "Two."])
    answer = fill(sqlite_memory).ask(UNREADABLE, model=model, subject="pump-3")
    assert (answer.read_by, answer.results[0].value) == ("model", 2)
    assert sqlite_memory.query(answer.reading.to_dict()).value == 2
    sent = str([request.messages for request in model.requests])
    assert [other for other in ("valve-1", "SEVERE", "disk full") if other in sent] == []


def test_a_model_only_words_what_the_rules_could_read(sqlite_memory):
    model = ScriptedModel(["Ninety."])
    answer = fill(sqlite_memory).ask("How many alerts?", model=model)
    assert (answer.exact, answer.value, answer.read_by) == (True, 6, "rules")
    assert purposes(model) == ["word-reply"]


@pytest.mark.parametrize("reading", ["no idea", {"op": "count"}, ModelError("auth")])
def test_a_model_that_fails_leaves_a_note_and_the_evidence(sqlite_memory, reading):
    answer = fill(sqlite_memory).ask("disk trouble", model=ScriptedModel([reading, ModelError("auth")]))
    assert (answer.reading, answer.reply) == (None, None)
    assert [note.cause for note in answer.notes].count("model-failed") == 2
    assert "a-5" in answer.sources


def test_a_mechanism_that_is_left_out_is_not_stood_in_for(sqlite_memory):
    asker = asker_of(fill(sqlite_memory))
    answer = asker.ask("What is the status of pump-3?", EVERYTHING, without=["state"])
    assert not answer.exact
    assert "isolated" not in answer.text
    assert "switched-off" in [note.cause for note in answer.notes]
    assert "a-5" not in asker.ask("disk", EVERYTHING, shown=["a-5"]).sources


def test_a_record_that_was_replaced_or_forgotten_is_no_exact_answer(memory):
    memory.extend([{"id": "n-1", "text": "old"}, {"id": "n-2", "text": "new", "replaces": "n-1"}])
    assert not memory.ask("What does n-1 say?").exact
    assert memory.ask("What does n-2 say?").value == "new"
    memory.forget(ids=["n-2"])
    assert "new" not in memory.ask("What does n-2 say?").text


def test_an_empty_memory_has_no_events_and_no_names(memory):
    assert memory.ask("How many events are there?").value == 0
    assert not memory.ask("How many alerts are there?").exact


@pytest.mark.parametrize(
    ("question", "options", "message"),
    [
        (" ", {}, "is empty"),
        (None, {}, "must be text"),
        ("a" * 100_001, {}, "the limit is"),
        ("why", {"tokens": -1}, "tokens must be"),
        ("why", {"now": "soon"}, "now is 'soon'"),
    ],
    ids=["empty", "none", "long", "tokens", "now"],
)
def test_bad_input_is_named(sqlite_memory, question, options, message):
    with pytest.raises(onceward.InvalidInput, match=message):
        sqlite_memory.ask(question, **options)


def test_a_query_cannot_give_a_part_that_its_result_lacks(sqlite_memory):
    with pytest.raises(onceward.InvalidInput, match="cannot give 'most'; it can give any"):
        sqlite_memory.query({"op": "count", "give": "most"})


def test_a_question_about_no_fact_does_not_read_whole_histories(memory, monkeypatch):
    fact = {"field": "status", "committed": True}
    memory.extend(
        {"kind": "status", "subject": "pump", "tags": ["T01"], "fact": {**fact, "value": f"mode{number}"}}
        for number in range(200)
    )
    assert memory.ask("Was pump ever mode3?").value is True
    read, entries_at = [], Transaction.entries_at

    def counting(tx, seqs):
        entries = entries_at(tx, seqs)
        read.extend(entries)
        return entries

    monkeypatch.setattr(Transaction, "entries_at", counting)

    assert memory.ask("How many events are tagged T01?").value == 200
    assert 0 < len(read) < 100
