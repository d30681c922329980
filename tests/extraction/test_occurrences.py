from datetime import date, timedelta

import pytest

from onceward.internal import ledger_of
from tests.support.agents import causes
from tests.support.extractors import happened, told


@pytest.fixture
def diary(sqlite_memory):
    for at, text, *found in (
        ("2026-01-08", "Yesterday I went to the gym.", happened("went to the gym", "Yesterday")),
        ("2026-01-10", "Still sore from the gym on Wednesday.", happened("went to the gym", "on Wednesday")),
        (
            "2026-02-03",
            "I read Dune on Sunday, and was at the gym today.",
            happened("read Dune", "on Sunday"),
            happened("went to the gym", "today"),
        ),
        ("2026-02-20", "I finished the novel Emma.", happened("finished the novel Emma")),
        ("2026-03-01", "Since I read Dune I dream of sand.", happened("read Dune")),
        (
            "2026-03-05",
            "I read the meter, and Bo went to the gym.",
            happened("read the meter"),
            happened("went to the gym", subject="Bo"),
        ),
    ):
        told(sqlite_memory, text, *found, at=f"{at}T18:00", id=at, thread=at[:7])
    return sqlite_memory


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("How many times did I go to the gym?", 2),
        ("How often was I at the gym in January?", 1),
        ("How many times did I go to the gym in March?", 0),
        ("How many times did Bo go to the gym?", 1),
        ("Which books have I read?", ["read Dune", "finished the novel Emma"]),
        ("How many books have I read?", 2),
        ("When did I last go to the gym?", date(2026, 2, 3)),
        ("What did I do on January 7?", "went to the gym"),
    ],
)
def test_a_question_gets_a_likely_value_with_its_list_and_its_sql(diary, question, value):
    answer = diary.ask(question)
    assert (answer.exact, answer.results[0].value, diary.sql(answer.results[0].sql).value) == (
        False,
        value,
        value,
    )
    assert "extracted" in causes(answer.notes)
    assert ("## Occurrences" in answer.text) == bool(value)


@pytest.mark.parametrize("question", ["How many times did I fly?", "What should I read?", "Is the gym open?"])
def test_no_value_is_made_up(diary, question):
    assert diary.ask(question).results == ()


def test_they_are_no_events_and_a_filter_bounds_them_by_their_messages(diary):
    assert diary.count().value == 6
    assert diary.sql("select what, ts::date, until - ts, quote, source from occurrences limit 1").rows == [
        ("went to the gym", date(2026, 1, 7), timedelta(1), "Yesterday I went to the gym", "2026-01-08")
    ]
    result = diary.ask("How many times did I go to the gym?", thread="2026-02").results[0]
    assert (result.value, diary.sql(result.sql).value) == (1, 1)
    assert "Table occurrences" in diary.schema().text


def test_one_goes_with_its_last_mention_whether_forgotten_corrected_or_expired(diary):
    def sources():
        return diary.sql(
            "select list(source order by ts, source) from occurrences where subject = 'user'"
        ).value

    diary.forget(ids=["2026-01-08"])
    assert sources()[0] == "2026-01-10"
    diary.append("I meant the pool.", replaces="2026-01-10")
    assert sources()[0] == "2026-02-03"
    diary.retention.set("message", timedelta(days=15))
    diary.retention.apply()
    assert (sources(), diary.verify().ok) == (["2026-03-05"], True)


def test_what_is_yet_to_happen_is_no_occurrence(sqlite_memory):
    result = told(sqlite_memory, "I fly to Rome tomorrow.", happened("flew to Rome", "tomorrow"))
    assert (result.occurrences, causes(result.discarded)) == (0, ["not-yet"])


def test_verify_finds_one_that_its_message_does_not_say(diary):
    with ledger_of(diary).write() as tx:
        tx.execute("UPDATE ow_mentions SET quote = 'made up' WHERE source = '2026-02-20'")
    assert [each.view for each in diary.verify().differences] == ["occurrences"]
    assert diary.verify(repair=True).ok


def test_what_was_skipped_repeated_or_done_in_numbers_is_not_miscounted(sqlite_memory):
    for at, what in (
        ("2023", "flew to Paris"),
        ("2025", "flew to Paris"),
        ("2025", "went to the gym"),
        ("2025", "skipped the gym"),
        ("2025", "bought 3 books"),
    ):
        told(sqlite_memory, f"I {what}", happened(what), at=f"{at}-05-01")

    def values(question):
        return [result.value for result in sqlite_memory.ask(question).results]

    assert values("How many times did I fly to Paris?") == [2]
    assert values("How many times did I go to the gym?") == values("How often did I skip the gym?") == [1]
    assert values("How many times did I not go to the gym?") == values("How many books did I buy?") == []
