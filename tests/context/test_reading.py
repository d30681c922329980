"""Which questions are answered exactly, and which must not be."""

from datetime import UTC, datetime

import pytest

import onceward
from tests.conftest import Clock
from tests.support.plant import fill


@pytest.fixture(scope="module")
def plant():
    with onceward.open(":memory:", embedder=None, clock=Clock()) as store:
        yield fill(store.memory("plant"))


def march(day, hour, minute=0):
    return datetime(2026, 3, day, hour, minute, tzinfo=UTC)


COUNTS = {
    "How many events are there?": 10,
    "how many alerts": 6,
    "How many red alerts on pump-3 last week?": 2,
    "How many red alerts were there on Pump 3 last week?": 2,
    "In February, how many alerts were raised?": 1,
    "How many alerts did pump-1 have?": 2,
    "How many alerts has pump-3 had so far?": 3,
    "How many FATAL events came from APP?": 2,
    "How many of the FATAL events were from APP?": 2,
    "How many FATAL events did the KERNEL component log?": 1,
    "How many fatal events were there in total?": 3,
    "How many ERROR events were logged?": 2,
    "How many events were FATAL?": 3,
    "How many events have level FATAL and component APP?": 2,
    "How many events with Level=FATAL?": 3,
    "How many events where the level is fatal?": 3,
    "How many FATAL-level events?": 3,
    "How many FATALs are in the log?": 3,
    "Count the events tagged red.": 4,
    "Please tell me the number of alerts since March 10": 4,
    "What's the total number of alerts before March 10?": 2,
    "What is the alert count for pump-3?": 3,
    "How many alerts after March 3 and before March 12?": 2,
    "How many alerts between March 9 and March 13?": 3,
    "How many alerts in the last 2 days?": 1,
    "How many of yesterday's alerts were red?": 1,
    "How many alerts from yesterday?": 1,
    "How many alerts from last week?": 3,
    "How many alerts on Tuesday, March 10, 2026?": 2,
    "How many alerts had bar above 9?": 2,
    "How many alerts with a bar of at least 9?": 3,
    "How many alerts over 9 bar?": 2,
    "How many alerts with bar between 7 and 9?": 3,
    "How many acknowledged alerts?": 2,
    'How many events contain "pressure at"?': 4,
    "How many events contain the word disk?": 1,
    "How many messages did Bob send?": 2,
    "How many messages are there in thread shift-4?": 3,
    "How many notes were written by Ann?": 1,
    "How many times did FATAL occur?": 3,
    "How many times did pump-3 raise a red alert?": 2,
    "How many different components are there?": 2,
    "How many levels are there?": 3,
    "How many pumps had red alerts?": 2,
    "How many distinct subjects had alerts last week?": 2,
    "How many times did amber come immediately before red?": 1,
    "How often was a FATAL event directly followed by a FATAL event?": 1,
    "How many times did ERROR come right after FATAL in March?": 0,
    "How many FATAL events were immediately followed by an ERROR event?": 1,
    "How many alerts were not red?": 2,
    "How many alerts weren't red?": 2,
    "How many non-FATAL events?": 7,
    "How many red or amber alerts?": 6,
    "How many SEVERE or ERROR alerts?": 3,
    "How many alerts on Mondays?": 0,
    "How many alerts on Tuesdays?": 4,
}
STATISTICS = {
    "What is the average bar?": 8.0,
    "What was the highest bar on pump-3?": 10.0,
    "minimum bar of red alerts": 8.5,
    "What is the total bar for FATAL events in March?": 19,
    "average bar of alerts on pump-3 per day": {"2026-03-03": 7.0, "2026-03-10": 9.5},
    "How many alerts per month?": {"2026-02": 1, "2026-03": 5},
    "Count FATAL events by component": {"APP": 2, "KERNEL": 1},
    "How many alerts did each pump have?": {"pump-1": 2, "pump-3": 3},
    "What is the average number of alerts per day last week?": 3 / 7,
    "Which component had the most alerts?": "KERNEL",
    "Which component has the most events?": "KERNEL",
    "Which pump had the most alerts?": "pump-3",
    "Which day had the most alerts?": "2026-03-10",
    "Which subject had the highest average bar?": "pump-1",
    "Which pump had the highest bar?": "pump-3",
    "What is the most common level?": "FATAL",
    "On how many days were there red alerts?": 3,
    "Who sent the most messages?": "Bob",
    "Which components had FATAL events?": ["APP", "KERNEL"],
    "What is the median bar?": (8.5 + 9.0) / 2,
    "What percentage of alerts are red?": 100 * 4 / 6,
}
ABSENCE = {
    "Were there any SEVERE events in February 2026?": False,
    "Were there any SEVERE events?": True,
    "Has there ever been a red alert on valve-1?": False,
    "Did any FATAL events occur yesterday?": False,
    "Did APP log any ERROR events?": False,
    "Did pump-1 have any alerts this week?": True,
    "Any alerts today?": False,
}
ORDER = {
    "What does note-17 say?": "Seal replaced",
    "What does a-5 say?": "disk full",
    "Show me event a-5": "disk full",
    "What was the first alert?": "pressure at 9.5",
    "What was the second FATAL event?": "parity error corrected",
    "What is the most recent amber alert?": "disk full",
    "What was the second to last alert?": "disk full",
    "What was Bob's last message?": "Thanks",
    "What happened just before the third FATAL event?": "parity error corrected",
    "What was the event just before the third FATAL one?": "parity error corrected",
    "Which event came right after the last FATAL event?": "Seal replaced",
    "What was the first alert after the last note?": "disk full",
    "How many alerts before the second FATAL event?": 2,
    "What came after a-4?": "Seal replaced",
    "What preceded the SEVERE event?": "Seal replaced",
    "When was the last red alert on pump-3?": march(10, 11),
    "When did the first SEVERE event occur?": march(12, 12),
    "When did ERROR last occur?": march(17, 13),
    "When did Ann last send a message?": march(16, 9, 5),
    "When was the last time pump-1 had an alert?": march(17, 13),
    "What was the level of the last alert?": "ERROR",
    "Which component logged the first FATAL event?": "APP",
    "Who sent the first message?": "Bob",
    "What was the latest bar on pump-3?": 10.0,
    "What were the last 4 alerts?": [
        "pressure at 8.5",
        "disk full",
        "pressure at 10.0",
        "parity error corrected",
    ],
}
STATE = {
    "What is the current status of pump-3?": "isolated",
    "What's pump-3's status?": "isolated",
    "status of pump-1": "running",
    "Who is the owner of pump-3?": "Ann",
    "What was the status of pump-3 on March 3?": "running",
    "What was the status of pump-3 yesterday?": "isolated",
    "What was the status of pump-3 before March 10?": "running",
    "What was the status of pump-3 as of 2026-03-10T11:00Z?": "running",
    "Is pump-3 isolated?": True,
    "Is pump-3 still running?": False,
    "Was pump-2 flooded on February 10?": True,
    "Which pumps are isolated?": ["pump-2", "pump-3"],
    "Which subjects have status isolated?": ["pump-2", "pump-3", "valve-1"],
    "Which pumps are flooded?": [],
    "Which pumps were running on March 3?": ["pump-1", "pump-3"],
    "How many pumps are currently isolated?": 2,
    "Was pump-2 ever flooded?": True,
    "Has pump-1 ever been isolated?": False,
    "When was pump-3 isolated?": march(10, 12),
    "Who set the status of pump-3?": "operator",
    "What is the status history of pump-3?": ["running", "isolated"],
}


@pytest.mark.parametrize(("question", "value"), (COUNTS | STATISTICS | ABSENCE | ORDER | STATE).items())
def test_ordinary_english_is_answered_exactly(plant, question, value):
    answer = plant.ask(question)
    assert (answer.exact, answer.value) == (True, value), answer.notes
    assert type(answer.value) is type(value)
    assert plant.query(answer.reading.to_dict()).value == value


@pytest.mark.parametrize(
    ("question", "cause", "named"),
    [
        ("Which pumps are not isolated?", "not-understood", '"not"'),
        ("How many serious alerts?", "not-understood", '"serious"'),
        ("How many alerts on pump-3 at night?", "uncertain-reading", "no fixed hours"),
        ("How many alerts on pump-33?", "not-understood", '"pump-33"'),
        ("How many FATL events?", "not-understood", 'nearest known is "FATAL"'),
        ("How many dogs does she have?", "not-understood", '"dogs"'),
        ("How many alerts in February and in March?", "uncertain-reading", "either"),
        ("What was the status of pump-3?", "uncertain-reading", "names no time"),
        ("What is the owner of pump-1?", "unset", "no value"),
        ("Which level had the fewest red alerts?", "empty-groups", "fewer"),
        ("Which pump had the most red alerts?", "tie", "pump-1"),
        ("What does pump-3 say?", "several-matches", "3 events"),
        ("When was the last red alert on valve-1?", "no-match", "no event"),
        ("Which machines are isolated?", "uncertain-reading", "machines"),
    ],
)
def test_what_is_not_exact_says_why(plant, question, cause, named):
    answer = plant.ask(question)
    assert (answer.exact, answer.value) == (False, None)
    assert any(note.cause == cause and named in note.message for note in answer.notes), answer.notes


@pytest.mark.parametrize(
    "question",
    [
        "How many messages were sent to Ann?",
        "How many messages for Ann?",
        "How many messages about Ann?",
        "How many messages did Ann receive?",
        "How many messages did I send?",
        "How many records does Ann have?",
        "How many events did Ann attend?",
        "How many FATAL ERROR events?",
        "How many FATAL and ERROR events?",
        "How many red and amber alerts?",
        "How many alerts on pump-1 and pump-3?",
        "How many more alerts than notes?",
        "How many alerts are there now?",
        "How many times was pump-3 isolated?",
        "How many times did amber come before red?",
        "How many times did amber come immediately before red on pump-3?",
        "How many alerts in the last week of February?",
        "How many alerts in early March?",
        "How many messages mention pressure?",
        "How many messages contain questions?",
        "What were the last alerts?",
        "What was the last one?",
        "How many alerts on the last day?",
        "How many alerts on 2049?",
        "How many actors logged in yesterday?",
        "How many alerts were sent?",
        "How many messages were reported?",
        "How many lines are there?",
        "How many red, amber alerts?",
        "What is the total of alerts?",
        "Which notes are isolated?",
        "What is the highest level?",
        "Why was the last alert red?",
        "Were all alerts red?",
        "Were there more than 2 FATAL events?",
        "What was the previous status of pump-3?",
        "What is the proposed status of pump-3?",
        "What will the status of pump-3 be tomorrow?",
        "What is the status of pump-3 tomorrow?",
        "What is pump-3?",
        "Who is Ann?",
        "What did Ann say?",
        "How many alerts? And how many notes?",
    ],
)
def test_a_question_that_only_resembles_a_query_is_not_exact(plant, question):
    assert not plant.ask(question).exact


def values_of(answer):
    assert not answer.exact
    assert answer.reading is None
    assert len(answer.candidates) == len(answer.results)
    return [result.value for result in answer.results]


def test_a_loosely_spelt_value_may_also_be_a_word_in_the_text(plant):
    answer = plant.ask("How many errors were there?")
    assert values_of(answer) == [2, 1]
    assert [str(query.filter) for query in answer.candidates] == ['Level = "ERROR"', 'text contains "error"']


def test_a_day_on_which_a_fact_changed_gives_both_values(plant):
    assert values_of(plant.ask("What was the status of pump-3 on March 10?")) == ["isolated", "running"]


def test_an_open_end_matters_only_if_events_lie_in_it(plant):
    assert values_of(plant.ask("How many alerts until March 10?")) == [4, 2]
    assert plant.ask("How many alerts until March 9?").value == 2


def test_a_value_in_two_fields_is_exact_only_while_both_select_the_same_events(sqlite_memory):
    sqlite_memory.append("up", data={"node": "R02", "peer": "R02"})
    assert sqlite_memory.ask("How many R02 events?").value == 1
    sqlite_memory.extend([{"text": "up", "data": {"node": "R02"}}, {"text": "up", "data": {"peer": "R02"}}])
    assert values_of(sqlite_memory.ask("How many R02 events?")) == [2, 2]
    assert sqlite_memory.ask("How many events with node R02?").value == 2


def test_a_preposition_picks_the_field_that_suits_it(sqlite_memory):
    pairs = [("ann", "bob"), ("ann", "cy"), ("bob", "ann")]
    sqlite_memory.extend({"kind": "mail", "data": {"sender": a, "recipient": b}} for a, b in pairs)
    assert sqlite_memory.ask("How many mails from ann?").value == 2
    assert sqlite_memory.ask("How many mails were sent to ann?").value == 1
    assert not sqlite_memory.ask("How many mails from cy?").exact


def test_a_bare_number_is_a_value_only_as_a_status_code(sqlite_memory):
    rows = [(404, 5), (404, 7), (200, 404)]
    sqlite_memory.extend(
        {"kind": "request", "text": f"sent {b}", "data": {"status": s, "bytes": b}} for s, b in rows
    )
    assert sqlite_memory.ask("How many 404s were there?").value == 2
    assert sqlite_memory.ask("How many requests returned 404?").value == 2
    assert sqlite_memory.ask("What was the last 5 requests?").value == ["sent 404", "sent 7", "sent 5"]
    assert not sqlite_memory.ask("How many bytes were there?").exact
    assert sqlite_memory.ask("How many 404 errors?").value == 2


def test_events_about_things_are_not_counted_as_the_things(sqlite_memory):
    sqlite_memory.extend(
        {"kind": "order", "subject": "order-1", "text": step} for step in ("paid", "shipped")
    )
    sqlite_memory.extend({"text": text, "actor": "Ann", "tags": ["dog"]} for text in ("my dog", "that dog"))
    assert not sqlite_memory.ask("How many orders are there?").exact
    assert not sqlite_memory.ask("How many dogs are there?").exact
    assert sqlite_memory.ask("How many order events are there?").value == 2


def test_the_stored_question_is_no_rival_to_the_log(sqlite_memory):
    sqlite_memory.append("disk full", kind="log", data={"level": "ERROR"})
    sqlite_memory.append("How many errors?", role="user")
    assert sqlite_memory.ask("How many errors?").value == 1


def test_days_are_those_of_the_memory_and_count_from_now(store):
    memory = store.memory("tokyo", timezone="Asia/Tokyo")
    memory.append("late", kind="alert", at="2026-01-01T20:00Z")
    assert memory.ask("How many alerts on January 2, 2026?").value == 1
    assert memory.ask("How many alerts yesterday?", now="2026-01-03T08:00").value == 1
    assert memory.ask("How many alerts yesterday?").value == 0


def test_the_callers_filter_bounds_every_reading(plant):
    assert plant.ask("How many alerts?", subject="pump-3").value == 3
    assert plant.ask("What came just before a-6?", subject="pump-1").value == "pressure at 9.5"
    for question in ("What does a-5 say?", "What is the status of valve-1?", "What came just after a-5?"):
        answer = plant.ask(question, subject="pump-3")
        assert not answer.exact
        assert "disk full" not in answer.text
        assert "valve-1" not in answer.text
