import json
from collections import Counter
from xml.etree import ElementTree

import pytest

import onceward
from onceward.lab import Question, Reply
from onceward.lab.canyon import Exam, score
from onceward.lab.histories import Stream, status
from onceward.lab.mechanisms import Design, built_in
from onceward.lab.protocol import SystemFailed
from onceward.lab.truth import Truth
from tests.lab import systems

FAMILIES = ("note", "relation", "count", "state")
EVENTS = [
    {"kind": "note", "subject": "n1", "text": "first", "tags": ["red"]},
    {**status("pump", "status", "OPEN"), "tags": ["blue"]},
    {"kind": "note", "subject": "n2", "text": "second", "tags": ["red"]},
    {**status("pump", "status", "SHUT", committed=False), "tags": ["blue"]},
]


@pytest.fixture(scope="module")
def exam():
    return Exam.generate(size=1500, count=40)


def right(name, exam, **design):
    return score(built_in(name, Design(**design)), exam).right


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def test_the_stream_is_seeded_and_has_the_stated_mix():
    events = list(Stream(10_000, seed=3))
    kinds = Counter(event["kind"] for event in events)
    committed = [event["fact"]["committed"] for event in events if "fact" in event]

    assert events[:50] == list(Stream(50, seed=3)) != list(Stream(50, seed=4))
    assert kinds == pytest.approx({"signal": 4800, "note": 2000, "status": 3200}, abs=150)
    assert sum(committed) / len(committed) == pytest.approx(0.68, abs=0.02)
    assert len({event["subject"] for event in events if "fact" in event}) == 128
    assert len({event["tags"][0] for event in events}) == 16


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (("last",), "SHUT"),
        (("note", "n1"), "first"),
        (("relation", "red", "blue"), 2),
        (("relation", "blue", "red"), 1),
        (("count", "red"), 2),
        (("absence", "red", "pump"), False),
        (("state", "pump", "status"), "OPEN"),
        (("past", "pump", "status", "0"), None),
        (("past", "pump", "status", "1"), "OPEN"),
        (("proposal", "pump", "status"), "SHUT"),
        (("operation", "refund"), "not-sent"),
    ],
)
def test_the_oracle_agrees_with_a_history_worked_out_by_reading_it(question, answer):
    truth = Truth({**event, "at": str(place)} for place, event in enumerate(EVENTS))
    assert truth.answer(Question.of(*question)) == answer


def test_each_mechanism_answers_its_own_family_and_the_product_answers_all(exam):
    perfect = {
        name: [family for family, share in right(name, exam).items() if share == 100]
        for name in ("replay", "window", "retrieval", "summary", "state")
    }
    product = score(built_in("onceward"), exam)

    assert perfect == {
        "replay": list(FAMILIES),
        "window": [],
        "retrieval": ["note"],
        "summary": ["count"],
        "state": ["state"],
    }
    assert product.right == dict.fromkeys(FAMILIES, 100)
    assert 0 < product.tokens_shown <= 256


def test_an_intervention_helps_only_where_it_keeps_the_missing_distinction(exam):
    assert right("retrieval", exam, k=16) == right("retrieval", exam)
    assert right("retrieval", exam, commit_filter=True)["state"] == 100 > right("retrieval", exam)["state"]
    assert right("state", exam, counter=True) == {"note": 0, "relation": 0, "count": 100, "state": 100}
    assert right("summary", exam, slots=8)["relation"] == 100 > right("summary", exam)["relation"]
    assert right("window", exam, window=1000)["count"] == 0
    assert right("window", exam, window=1500)["count"] == 100


def test_wrong_answers_are_told_from_abstentions(exam):
    window = score(built_in("window"), exam)

    assert (window.wrong["count"], window.abstained["count"]) == (100, 0)
    assert window.wrong["note"] == 0
    assert window.right["note"] + window.abstained["note"] == 100


def test_files_of_events_and_questions_are_scored(cli, tmp_path):
    events = write_lines(tmp_path / "events.jsonl", EVENTS)
    questions = tmp_path / "questions.csv"
    questions.write_text(
        'family,about,answer\nnote,n1,first\nnote,n2,second\ncount,red,2\nrelation,"red,blue",2\nstate,pump,\n'
    )

    done = cli("lab", "canyon", "--events", events, "--questions", questions, "--window", 2, "--json")

    table = {row["mechanism"]: [row[family] for family in FAMILIES] for row in json.loads(done.stdout)}
    assert table == {
        "replay": [100, 100, 100, 100],
        "window": [50, 0, 0, 0],
        "retrieval": [100, 0, 100, 0],
        "summary": [50, 100, 100, 100],
        "state": [0, 0, 0, 100],
        "onceward": [100, 100, 100, 100],
    }


def test_an_answer_that_the_events_do_not_give_is_noted(tmp_path):
    events = write_lines(tmp_path / "events.jsonl", EVENTS)
    questions = write_lines(tmp_path / "q.jsonl", [{"family": "count", "about": ["red"], "answer": 3}])

    exam = Exam.read(events, questions)

    assert [note.cause for note in exam.notes] == ["answers-differ"]
    assert right("replay", exam) == {"note": None, "relation": None, "count": 0, "state": None}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ({"family": "cuont", "about": ["red"]}, "line 1.*no family"),
        ({"family": "relation", "about": ["red"]}, r"about \[first, then\]"),
        ({"family": "count", "about": ["red"], "answer": "many"}, "is text"),
    ],
)
def test_a_bad_question_is_refused_with_its_line(tmp_path, line, cause):
    events = write_lines(tmp_path / "events.jsonl", EVENTS)
    with pytest.raises(onceward.InvalidInput, match=cause):
        Exam.read(events, write_lines(tmp_path / "q.jsonl", [line]))


def test_a_users_system_is_loaded_and_measured_by_its_folder(cli):
    done = cli("lab", "canyon", "--size", 50, "--system", f"{systems.__file__}:Counter", "--json")

    (row,) = json.loads(done.stdout)
    assert (row["count"], row["note"], row["abstained"]["note"]) == (100, 0, 100)
    assert row["bytes_kept"] > 100


def test_a_system_cannot_change_the_right_answers_or_claim_one_by_abstaining():
    class Meddler(systems.Counter):
        def add(self, events):
            super().add(events)
            events[0].clear()

        def answer(self, question):
            return Reply(super().answer(question), abstained=True)

    exam = Exam([{"id": "1", "tags": ["red"]}], ((Question.of("count", "red"), 1),))

    assert score(Meddler, exam).abstained["count"] == 100
    assert exam.events == [{"id": "1", "tags": ["red"]}]


def test_a_system_that_raises_is_not_scored(exam):
    with pytest.raises(SystemFailed, match="KeyError"):
        score(systems.Broken, exam)
    with pytest.raises(SystemFailed, match="has no add"):
        score(str, exam)


def test_the_sweep_prints_and_draws_every_setting(cli, tmp_path):
    done = cli("lab", "canyon", "--size", 200, "--count", 8, "--plot", "sweep.svg")

    labels = [text.text for text in ElementTree.parse(tmp_path / "sweep.svg").findall(".//{*}text")]
    assert {"1,024", "commit filter", "relation"} <= set(labels)
    assert "window window=1,024" in done.stdout
    assert "% abstained" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--questions", "q.jsonl"), "needs --events"),
        (("--system", "windw"), "choose from"),
        (("--system", "json:nothing"), "no function or class"),
        (("--size", 0), "size must be"),
    ],
)
def test_bad_options_are_named(cli, arguments, cause):
    assert cause in cli("lab", "canyon", *arguments, status=2).stderr
