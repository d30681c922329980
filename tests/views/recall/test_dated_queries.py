"""What recall makes of the days that a turn tells of, and of a query that names only a period."""

from collections import Counter

import pytest

import onceward
from onceward.internal import ledger_of
from onceward.views.recall import mentioned_date_index
from onceward.views.recall.blocks import BLOCK_EVENTS
from tests.support.embedders import WordEmbedder, causes, ids

NOW = "2026-09-09T12:00"  # a Wednesday


@pytest.fixture(params=[None, WordEmbedder], ids=["by words", "by meaning"])
def diary(request):
    with onceward.open(":memory:", embedder=request.param and request.param()) as store:
        yield store.memory("m")


def say(memory, id, text, at, thread=None, **keys):
    memory.append(text, id=id, at=at, role="user", thread=thread or id, **keys)


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Yesterday I went to the dentist", "What did I do on September 7?"),
        ("We hiked last weekend", "What happened on 2026-09-06?"),
        ("I see the vet on Friday", "What do I have on Friday?"),
        ("The exam is on 10 September", "What is planned for tomorrow?"),
        ("I moved in May", "What did I do in May?"),
    ],
)
def test_a_turn_is_found_by_the_day_that_it_tells_of(diary, text, query):
    say(diary, "other", "Yesterday I baked bread", "2026-08-20T10:00")
    say(diary, "told", text, "2026-09-08T10:00")

    assert ids(diary.recall(query, now=NOW)) == ["told"]


def test_a_told_day_picks_among_turns_on_one_topic(diary):
    say(diary, "told", "I saw the dentist three days ago", "2026-09-08T10:00")
    say(diary, "vague", "I saw the dentist last year", "2026-09-08T10:00")
    best, other = diary.recall("Which dentist did I see on 5 September?", now=NOW).hits

    assert (best.event.id, "told_date" in best.why, "told_date" in other.why) == ("told", True, False)


def test_a_long_told_stretch_does_not_stand_for_one_of_its_days(diary):
    say(diary, "vague", "I moved last year", "2026-09-08T10:00")

    assert causes(diary.recall("What happened on 3 March 2025?", now=NOW)) == ["nothing-relevant"]
    assert ids(diary.recall("What happened in 2025?", now=NOW)) == ["vague"]


def test_told_days_are_stored_and_follow_the_zone_and_forgetting(store):
    memory = store.memory("m")
    say(memory, "told", "Yesterday I went to the dentist", "2026-09-08T23:00Z")
    memory.extend({"text": "tick", "at": "2026-09-20"} for _ in range(BLOCK_EVENTS))
    assert ids(memory.recall("What happened on 2026-09-07?")) == ["told"]
    with ledger_of(memory).snapshot() as snapshot:
        assert list(
            snapshot.segments(mentioned_date_index.FAMILY, mentioned_date_index.segment_name(snapshot))
        ) == [1]

    memory = store.memory("m", timezone="Asia/Tokyo")
    assert not memory.recall("What happened on 2026-09-07?").hits
    assert ids(memory.recall("What happened on 2026-09-08?")) == ["told"]
    assert memory.verify().ok

    memory.forget(ids=["told"])
    assert not memory.recall("What happened on 2026-09-08?").hits


@pytest.mark.parametrize(
    "query",
    [
        "What happened on September 8?",
        "Summarize yesterday",
        "What was I talking about on Tuesday?",
        "What did we work on this week?",
        "Give me a quick recap of last night",
    ],
)
def test_a_query_with_only_a_period_gets_that_periods_turns(diary, query):
    say(diary, "decoy", "Summarize what happened at work yesterday", "2026-03-10T09:00")
    say(diary, "turn", "The database keeps running out of connections", "2026-09-08T19:00")

    assert ids(diary.recall(query, now=NOW)) == ["turn"]
    assert "turn" in diary.ask(query, now=NOW).sources


def test_a_topic_beside_a_period_is_still_searched_for(diary):
    say(diary, "job", "I work at the bakery", "2025-03-10T09:00")
    say(diary, "other", "It is raining", "2025-04-10T09:00")

    assert "words" in diary.recall("Where did I work last year?", now=NOW).hits[0].why
    assert not diary.recall("Which opera did I hear last year?", now=NOW).hits


def test_an_overview_covers_every_thread_and_day_before_it_takes_more_of_one(diary):
    for day in (1, 2, 3):
        for minute in range(30):
            say(diary, f"long {day} {minute}", f"step {minute}", f"2026-09-0{day}T10:{minute:02}", "long")
    say(diary, "short 4 0", "My bread is dense", "2026-09-04T10:00")

    def places(k):
        return [id.split() for id in ids(diary.recall("What did we work on last week?", k=k, now=NOW))]

    assert {thread for thread, _, _ in places(2)} == {"long", "short"}
    assert sorted(day for _, day, _ in places(4)) == ["1", "2", "3", "4"]
    halves = Counter((day, int(minute) // 15) for thread, day, minute in places(7) if thread == "long")
    assert list(halves.values()) == [1] * 6


def test_an_overview_of_more_threads_than_places_covers_the_period(sqlite_memory):
    sqlite_memory.extend(
        {"text": "hello", "role": "user", "thread": f"t{n // 5}", "at": f"2026-08-{1 + n // 100:02}"}
        for n in range(2_800)
    )
    hits = sqlite_memory.recall("Summarize last month", k=4, now=NOW).hits

    assert sorted((hit.event.at.day - 1) // 7 for hit in hits) == [0, 1, 2, 3]


def test_an_overview_keeps_to_the_filter_and_to_a_named_speaker(diary):
    for actor in ("Ada", "Ben"):
        say(diary, actor, "Hello", "2026-09-08T10:00", actor=actor)

    assert ids(diary.recall("What did Ada say yesterday?", now=NOW)) == ["Ada"]
    assert ids(diary.recall("Summarize yesterday", thread="Ben", now=NOW)) == ["Ben"]


def test_a_record_that_spells_the_date_is_found_by_it(diary):
    diary.append("invoice", id="due", at="2026-01-05", data={"due": "2026-03-03"})
    diary.append("invoice", id="later", at="2026-01-05", data={"due": "2026-04-04"})
    diary.append("Team lunch every Friday", id="lunch", at="2026-09-08")

    assert ids(diary.recall("What is scheduled on 2026-03-03?", now=NOW)) == ["due"]
    assert ids(diary.recall("Friday", now=NOW)) == ["lunch"]


@pytest.mark.parametrize("query", ["What have you remembered?", "What did we talk about?"])
def test_a_request_for_everything_gets_what_there_is(diary, query):
    say(diary, "bread", "My bread is dense", "2026-03-10T09:00")
    say(diary, "cello", "I play the cello", "2026-09-08T09:00")

    assert set(ids(diary.recall(query))) == {"bread", "cello"}
    assert not diary.recall("Which plan?").hits


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles"])
@pytest.mark.parametrize("when", ["at 0001-01-01T00:00Z", "before 0001-01-01T00:00Z", "at 9999-12-31T23:58Z"])
def test_a_date_at_the_calendars_end_finds_nothing(zone, when):
    with onceward.open(":memory:", embedder=None) as store:
        say(store.memory("m", timezone=zone), "told", "I moved yesterday", NOW)

        assert not store.memory("m").recall(f"What happened {when}?").hits
