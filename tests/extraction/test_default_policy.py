import json
from datetime import date

import pytest

import onceward
from onceward.formats import import_files
from onceward.models import ModelError, ScriptedModel
from tests.support.agents import bytes_of, causes
from tests.support.extractors import extractor, fact, happened, lines_of, told


def value_of(memory, field, subject="user", **when):
    found = memory.state.get(subject, field, **when)
    return found and found.value


def test_what_was_said_is_committed_with_its_quote_and_its_messages_date(memory):
    told(memory, "I live in Berlin.", fact("city", "Berlin"), at="2025-08-01")
    told(
        memory,
        "Big news. I moved to Lisbon.",
        fact("city", "Lisbon", quote="moved to Lisbon"),
        at="2025-10-12",
        id="m",
    )
    moved = memory.state.get("user", "city")
    assert (moved.by, moved.reason, moved.evidence) == ("extracted", "moved to Lisbon", ("m",))
    assert (moved.valid_from.date(), value_of(memory, "city", as_of="2025-09-01")) == (
        date(2025, 10, 12),
        "Berlin",
    )


def test_a_message_that_arrives_late_takes_its_place_in_the_history(sqlite_memory):
    told(sqlite_memory, "I live in Lisbon.", fact("city", "Lisbon"), at="2025-10-12")
    told(sqlite_memory, "I live in Berlin.", fact("city", "Berlin"), at="2020-01-01")
    assert [each.value for each in sqlite_memory.state.history("user", "city")] == ["Berlin", "Lisbon"]


@pytest.mark.parametrize(
    "second",
    [fact("allergies", "shellfish", "add"), fact("allergy", "shellfish"), fact("Allergies", "shellfish")],
)
def test_a_second_allergy_joins_the_first_and_no_absence_is_exact(sqlite_memory, second):
    told(sqlite_memory, "I am allergic to peanuts", fact("allergies", "peanuts"))
    told(sqlite_memory, "I am also allergic to shellfish", second)
    assert value_of(sqlite_memory, "allergies") == ["peanuts", "shellfish"]
    answer = sqlite_memory.ask("Is the user's allergy peanuts?")
    assert (answer.exact, answer.results[0].value, "extracted" in causes(answer.notes)) == (False, True, True)
    for query in (
        {"op": "fact", "subject": "user"},
        {"op": "history", "subject": "user"},
        {"op": "subjects"},
    ):
        absent = sqlite_memory.query(query | {"field": "allergies", "value": "kiwi"})
        assert (bool(absent.value), absent.exact) == (False, False)
    assert not sqlite_memory.sql("select count(*) from facts").exact


def test_a_member_is_removed_and_a_value_retracted(sqlite_memory):
    told(
        sqlite_memory,
        "Tom and Rex ride in my Clio",
        fact("pets", "Tom", "add"),
        fact("pets", "Rex", "add"),
        fact("car", "Clio"),
    )
    result = told(
        sqlite_memory,
        "Rex died, I sold the car and quit chess",
        *(fact("pets", "rex", "remove"), fact("car", None, "retract"), fact("hobbies", "chess", "remove")),
    )
    assert (value_of(sqlite_memory, "pets"), value_of(sqlite_memory, "car")) == (["Tom"], None)
    assert causes(result.discarded) == ["not-in-force"]


@pytest.mark.parametrize(
    ("finding", "change"),
    [
        (fact("city", "Oslo"), "set"),
        (fact("city", None, "retract"), "retract"),
        (fact("pets", "Tom", "remove"), "remove"),
    ],
)
def test_anothers_fact_is_never_overridden_but_the_change_is_proposed(memory, clock, finding, change):
    memory.state.commit("user", "city", "Lisbon", by="app")
    memory.state.add("user", "pets", "Tom", by="app")
    clock.advance(minutes=1)
    result = told(memory, "I left for Oslo without Tom", finding)
    assert (value_of(memory, "city"), value_of(memory, "pets")) == ("Lisbon", ["Tom"])
    assert ([each.change for each in memory.state.proposals()], causes(result.notes)) == (
        [change],
        ["not-committed"],
    )
    assert "only proposed by extractor" in memory.profile().text
    assert told(memory, "I said that I left for Oslo without Tom", finding).proposals == ()


def test_one_more_member_overrides_no_member_but_would_override_a_whole_value(sqlite_memory, clock):
    sqlite_memory.state.add("user", "pets", "Tom", by="app")
    sqlite_memory.state.commit("user", "payees", ["Ann"], by="app")
    clock.advance(minutes=1)
    told(sqlite_memory, "I got Rex from Bob", fact("pets", "Rex", "add"), fact("payees", "Bob", "add"))
    assert (value_of(sqlite_memory, "pets"), value_of(sqlite_memory, "payees")) == (["Tom", "Rex"], ["Ann"])


def test_a_schemas_rule_turns_a_commit_into_a_proposal(sqlite_memory):
    rules = {
        "tier": {"x-committers": ["billing"]},
        "plan": {"x-initial": ["free"]},
        "age": {"type": "integer"},
    }
    sqlite_memory.state.set_schema({"properties": rules})
    result = told(
        sqlite_memory, "I am gold, pro and old", fact("tier", "gold"), fact("plan", "pro"), fact("age", "old")
    )
    assert ([each.field for each in result.proposals], result.committed) == (["tier", "plan"], ())
    assert "does not fit the schema" in result.discarded[0].message


def test_the_model_sees_the_turn_before_and_the_values_in_force_but_only_the_person_is_evidence(
    sqlite_memory,
):
    told(sqlite_memory, "I am allergic to peanuts", fact("allergies", "peanuts", "add"))
    sqlite_memory.append("Where do you live? Any allergy to shellfish?", role="assistant", thread="t")
    sqlite_memory.append("Something else", role="assistant", thread="other")
    sqlite_memory.append("Oslo. And yes.", role="user", thread="t")
    found = [
        fact("city", "Oslo"),
        fact("allergies", "shellfish", "add", quote="And yes"),
        fact("pet", "x", quote="Where do you live"),
    ]
    model = extractor({"Oslo. And yes.": found})

    result = sqlite_memory.extract(model, commit=True)

    (line,) = lines_of(model.requests[0])
    assert (json.loads(model.requests[0].messages[-3]["content"])["known"], line["replying_to"][:9]) == (
        {"user": {"allergies": ["peanuts"]}},
        "Where do ",
    )
    assert (value_of(sqlite_memory, "allergies"), causes(result.discarded)) == (
        ["peanuts", "shellfish"],
        ["quote-not-found"],
    )


def test_i_is_whoever_speaks_and_the_owners_name_is_the_owner(store):
    memory = store.memory("m", owner="ana")
    told(memory, "I am Ana Reis", fact("name", "Ana Reis", subject="I"))
    told(
        memory,
        "Ana Reis lives in Faro, and I in Oslo",
        fact("city", "Faro", subject="ana reis"),
        fact("city", "Oslo"),
        actor="Bo",
    )
    assert [(each.subject, each.value) for each in memory.state.facts(field="city")] == [
        ("Bo", "Oslo"),
        ("ana", "Faro"),
    ]


def test_forgetting_a_message_takes_its_facts_members_and_occurrences(memory, url):
    told(memory, "I have Tom", fact("pets", "Tom", "add"))
    found = fact("pets", "Zebedee", "add"), fact("city", "Zanzibar"), happened("adopted Zebedee")
    told(memory, "I adopted Zebedee here in Zanzibar", *found, id="m")
    assert "Zebedee" in memory.ask("Which pets have I adopted?").text

    assert memory.forget(ids=["m"]).reached == {"facts": 2, "occurrences": 1}

    assert ([each.value for each in memory.state.facts()], memory.verify().ok) == ([["Tom"]], True)
    assert memory.sql("select count(*) from occurrences").value == 0
    assert "Zebedee" not in memory.ask("Which pets have I adopted?").text
    assert url.startswith("postgres") or b"Zebedee" not in bytes_of(url)


def test_a_message_that_is_forgotten_while_the_model_reads_it_leaves_nothing(sqlite_memory, sqlite_url):
    sqlite_memory.append("I flew to Zanzibar", id="m")
    inner = extractor({"I flew to Zanzibar": [fact("city", "Zanzibar"), happened("flew to Zanzibar")]})
    model = ScriptedModel(lambda request: sqlite_memory.forget(ids=["m"]) and inner.complete(request))
    assert sqlite_memory.extract(model, commit=True).remaining == 0
    assert b"Zanzibar" not in bytes_of(sqlite_url)


@pytest.mark.parametrize("error", [ModelError("refusal"), ModelError("cut-off"), KeyError("a bug")])
def test_one_bad_message_is_set_aside_and_can_be_tried_again(sqlite_memory, error):
    sqlite_memory.extend({"id": city, "text": f"I am in {city}"} for city in ("Oslo", "Rome", "Faro"))
    findings = {f"I am in {city}": [fact(f"in_{city}", city)] for city in ("Oslo", "Rome", "Faro")}

    result = sqlite_memory.extract(extractor(findings | {"I am in Rome": error}), commit=True)

    assert ([each.value for each in result.committed], result.remaining, result.failure) == (
        ["Oslo", "Faro"],
        0,
        None,
    )
    assert '"Rome"' in next(
        note.message for note in sqlite_memory.ask("Hi").notes if note.cause == "set-aside"
    )
    assert sqlite_memory.extract(extractor(findings), commit=True, retry=True).committed[0].value == "Rome"
    assert "set-aside" not in causes(sqlite_memory.profile().notes)


def test_a_model_that_fails_on_everything_loses_no_message(sqlite_memory):
    sqlite_memory.append("I live in Oslo")
    failed = sqlite_memory.extract(ScriptedModel(lambda request: "Sorry?"), commit=True)
    assert (failed.failure.cause, failed.remaining) == ("no-json", 1)
    assert causes(sqlite_memory.profile().notes) == ["extraction-failed"]
    sqlite_memory.extract(extractor({"I live in Oslo": [fact("city", "Oslo")]}), commit=True)
    assert causes(sqlite_memory.profile().notes) == ["extracted"]


def test_the_rows_of_an_imported_log_are_sent_to_no_model(store, tmp_path):
    (tmp_path / "log.csv").write_text(
        "time,message\n2026-01-01T10:00:00,disk full\n2026-01-01T11:00:00,disk ok\n"
    )
    store.memory("m").append("Before")
    import_files(store, "m", tmp_path / "log.csv")
    store.memory("m").append("After")
    model = extractor({})
    store.memory("m").extract(model, commit=True)
    assert [line["text"] for request in model.requests for line in lines_of(request)] == ["Before", "After"]


def test_a_call_that_cannot_work_says_why(sqlite_memory):
    for call, words in (
        (sqlite_memory.extract, "no model to extract with"),
        (lambda: sqlite_memory.extract(extractor({}), commit=True, accept=bool), "either accept"),
        (lambda: onceward.open(":memory:", model="gpt-5-mini"), "must look like 'openai:"),
        (lambda: onceward.open(":memory:", model=object()), "a chat model has name"),
    ):
        with pytest.raises(onceward.InvalidInput, match=words):
            call()
    assert (sqlite_memory.extract(extractor({}), commit=True).read, sqlite_memory.exists) == (0, False)


@pytest.mark.parametrize(
    ("text", "quote", "cause"),
    [
        ("If I lived in Rome, would it be dear?", "lived in Rome", "not-asserted"),
        ("I so wish I were in Rome.", "I were in Rome", "not-asserted"),
        ('She wrote: "I am a baker and I live in Rome."', "I live in Rome", "not-asserted"),
        ("Is Rome a good place to live?", "Rome", "not-asserted"),
    ],
)
def test_what_the_person_did_not_assert_is_discarded(sqlite_memory, text, quote, cause):
    assert causes(told(sqlite_memory, text, fact("city", "Rome", quote=quote)).discarded) == [cause]


def test_a_models_slip_between_set_and_add_does_not_change_what_a_common_field_holds(sqlite_memory):
    told(sqlite_memory, "I am a cook and have Tom", fact("job", "cook", "add"), fact("pets", "Tom"))
    result = told(
        sqlite_memory,
        "Now a vet, with long hours, and Rex",
        fact("job", "vet", "add"),
        fact("job", "long hours"),
        fact("pets", "Rex"),
    )
    assert (value_of(sqlite_memory, "job"), value_of(sqlite_memory, "pets")) == ("vet", ["Tom", "Rex"])
    assert causes(result.discarded) == ["second-value"]


def test_what_another_ended_does_not_come_back_at_its_next_mention(sqlite_memory):
    state = sqlite_memory.state
    state.commit("user", "plan", "pro", by="billing")
    state.retract("user", "plan", by="billing")
    state.add("user", "roles", "admin", by="app")
    state.remove("user", "roles", "admin", by="app")
    result = told(sqlite_memory, "I am an admin on pro", fact("plan", "pro"), fact("roles", "admin", "add"))
    assert (result.committed, len(result.proposals)) == ((), 2)


def test_a_denial_ends_no_other_value_and_an_opposite_is_no_repeat(sqlite_memory):
    told(
        sqlite_memory,
        "Vegan, in Lisbon, no pine nuts",
        fact("diet", "vegan"),
        fact("city", "Lisbon"),
        fact("allergies", "pine nuts"),
    )
    denials = (
        fact("allergies", "Brazil nuts", "remove"),
        fact("city", "Berlin", "retract"),
        fact("diet", "not vegan"),
    )
    told(sqlite_memory, "Not Brazil nuts, not Berlin, not vegan", *denials)
    assert [each.value for each in sqlite_memory.state.facts()] == [["pine nuts"], "Lisbon", "not vegan"]


def test_no_list_is_exact_that_extraction_could_have_added_to_or_taken_from(sqlite_memory):
    sqlite_memory.state.add("user", "allergies", "peanuts", by="app")
    sqlite_memory.state.commit("Bo", "city", "Rome", by="app")
    sqlite_memory.state.commit("pump", "status", "on", by="app")
    assert sqlite_memory.ask("What are my allergies?").exact
    told(sqlite_memory, "Sam is in Rome", fact("city", "Rome", subject="Sam"))
    told(sqlite_memory, "Sam left", fact("city", None, "retract", subject="Sam"))
    assert not sqlite_memory.ask("What are my allergies?").exact
    queries = ({"op": "subjects", "field": f, "value": v} for f, v in (("city", "Rome"), ("status", "on")))
    assert [sqlite_memory.query(query).exact for query in queries] == [False, True]


def test_the_owners_names_share_their_facts_and_a_name_that_is_said_adopts_nobodys(sqlite_memory):
    sqlite_memory.state.commit("user", "city", "Oslo", by="app")
    sqlite_memory.state.commit("Bob", "salary", 900, by="hr")
    result = told(sqlite_memory, "I am in Berlin", fact("city", "Berlin"), actor="ana")
    assert (result.committed, result.proposals[0].subject) == ((), "user")
    told(sqlite_memory, "My name is Bob", fact("name", "Bob"))
    assert [each.value for each in sqlite_memory.profile().facts] == ["Bob", "Oslo"]


def test_a_correction_ends_what_its_message_had_said(sqlite_memory):
    told(
        sqlite_memory,
        "Peanuts and kiwi, in Rome",
        fact("allergies", "peanuts"),
        fact("allergies", "kiwi"),
        fact("city", "Rome"),
        id="m",
    )
    told(sqlite_memory, "Peas and kiwi", fact("allergies", "peas"), fact("allergies", "kiwi"), replaces="m")
    assert [each.value for each in sqlite_memory.state.facts()] == [["peas", "kiwi"]]


def test_a_removal_that_does_not_spell_its_member_is_forgotten_with_it(sqlite_memory, sqlite_url):
    told(sqlite_memory, "Allergic to zorblax", fact("allergies", "zorblax"), id="m")
    told(sqlite_memory, "That one has gone", fact("allergies", "zorblax", "remove"))
    sqlite_memory.forget(ids=["m"])
    assert (b"zorblax" in bytes_of(sqlite_url), sqlite_memory.verify().ok) == (False, True)


def test_reading_an_exported_memory_again_adds_only_its_occurrences(store):
    findings = {
        "Berlin": [fact("city", "Berlin")],
        "I moved to Lisbon": [fact("city", "Lisbon"), happened("moved to Lisbon")],
    }
    store.memory("a").extend({"text": text} for text in findings)
    store.memory("a").extract(extractor(findings), commit=True)
    store.memory("b").extend(store.memory("a").export())
    again = store.memory("b").extract(extractor(findings), commit=True)
    assert (again.committed, again.proposals, again.occurrences) == ((), (), 1)


def test_a_message_that_timed_out_is_tried_again_unasked(sqlite_memory, monkeypatch):
    monkeypatch.setattr("onceward.models.caller._FIRST_WAIT_SECONDS", 0)
    sqlite_memory.append("I live in Oslo")
    slow = extractor({"I live in Oslo": ModelError("timeout")})
    assert causes(sqlite_memory.extract(slow, commit=True).notes) == ["set-aside"]
    result = sqlite_memory.extract(extractor({"I live in Oslo": [fact("city", "Oslo")]}), commit=True)
    assert (len(result.committed), result.notes) == (1, ())


def test_a_correction_that_the_schema_refuses_blocks_nothing(sqlite_memory):
    told(sqlite_memory, "In Rome", fact("city", "Rome"), id="m")
    sqlite_memory.state.set_schema({"properties": {"city": {"x-committers": ["app"]}}})
    result = told(sqlite_memory, "A cook", fact("job", "cook"), replaces="m")
    assert (causes(result.discarded), len(result.committed), result.remaining) == (["refused"], 1, 0)


def test_no_absence_becomes_exact_by_an_export_and_an_import(store):
    told(store.memory("a"), "I live in Rome", fact("city", "Rome"))
    store.memory("b").extend(store.memory("a").export())
    for query in ({"op": "history", "subject": "user"}, {"op": "subjects"}):
        assert not store.memory("b").query(query | {"field": "city", "value": "Oslo"}).exact
