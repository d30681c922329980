import json
from pathlib import Path

import pytest

import onceward
from onceward.lab.review import review
from onceward.lab.review.bounds import Classes
from onceward.lab.tolerance import Tolerance
from tests.lab import systems

EXAMPLE = Path(__file__).parents[2] / "examples" / "support-agent.review.yaml"


@pytest.fixture
def reviewed(tmp_path):
    def run(system=None, kind="statistics", **keys):
        path = tmp_path / "review.json"
        path.write_text(json.dumps({"objects": [{"kind": kind, **keys}]}))
        return review(path, system)

    return run


def broken(result):
    return [verdict.promise for verdict in result.promises if not verdict.kept]


def test_the_example_has_three_mistakes(cli):
    result = json.loads(cli("lab", "review", EXAMPLE, "--json", status=1).stdout)

    mistakes = [verdict for verdict in result["promises"] if not verdict["kept"]]
    assert [verdict["object"] for verdict in mistakes] == ["refund counts", "order status", "receipts"]
    assert all(verdict["collisions"] for verdict in mistakes)
    missing = {(each["object"], each["invariant"]) for each in result["missing_invariants"]}
    assert {
        ("refund counts", "idempotent"),
        ("order status", "authority"),
        ("receipts", "durable"),
    } <= missing
    assert [(case["classes"], case["bits"]) for case in result["classes"]] == [(5, 3), (16, 4), (2, 1)]
    assert result["attention_cache_bytes"] == 2**30


def test_a_sound_design_in_toml_passes(cli, tmp_path):
    (tmp_path / "design.toml").write_text(
        '[[objects]]\nkind = "statistics"\nmechanism = "summary"\ninvariants = ["idempotent"]\n'
        'reads = ["count"]\nupdates = ["redeliver", "restart"]\nnever = ["double-count"]\n'
    )
    assert cli("lab", "review", "design.toml").stdout.endswith("None of 4 promises broken.\n")


def test_a_window_keeps_a_promise_only_as_far_as_its_retention(reviewed):
    reads = [{"ask": "count", "horizon": 20}, {"ask": "count", "horizon": 21}, "last"]
    assert broken(reviewed(mechanism="window", retention=20, reads=reads)) == ["count up to 21 events"]


def test_a_limit_beyond_the_tested_history_still_breaks_the_promise(reviewed):
    (verdict,) = reviewed(mechanism="window", retention=10**6, reads=["note"]).promises
    assert (verdict.kept, verdict.collisions) == (False, ())
    assert "last 1,000,000 events" in verdict.reason


def test_a_tolerance_is_measured(reviewed):
    reads = ["count", {"ask": "count", "tolerance": 1}, {"ask": "count", "tolerance": 300}]
    assert broken(reviewed(mechanism="sketch", buckets=2, reads=reads)) == ["count", "count within 1"]


def test_abstaining_breaks_a_read_and_keeps_a_negative_promise(reviewed):
    result = reviewed(systems.Silent, mechanism="system", reads=["count"], never=["double-count"])
    assert broken(result) == ["count"]


def test_finding_what_is_there_does_not_prove_absence(reviewed):
    class Finder(systems.Counter):
        def add(self, events):
            self.counts |= {f"{event['tags'][0]} {event['subject']}": True for event in events}

        def answer(self, question):
            return self.counts.get(" ".join(question.about))

    assert broken(reviewed(Finder, mechanism="system", reads=["absence"])) == ["absence"]


def test_a_commit_filter_does_not_save_a_commit_from_k_proposals(reviewed):
    result = reviewed(mechanism="retrieval", invariants=["authority"], reads=["state"], updates=["propose"])
    assert broken(result) == ["state, after propose"]


def test_an_update_that_no_read_can_see_is_noted(reviewed):
    result = reviewed(mechanism="summary", reads=["count"], updates=["leave-open"])
    assert [note.cause for note in result.notes] == ["not-tested"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"mechanism": "os:system", "reads": ["count"]}, "mechanism must be one of"),
        ({"mechanism": "system", "reads": ["count"]}, "--system"),
        ({"mechanism": "state", "raeds": ["count"]}, "object 1.*did you mean 'reads'"),
        ({"mechanism": "state"}, "promises no reads"),
        ({"mechanism": "state", "reads": [["count"]]}, "must be a mapping"),
        ({"mechanism": "state", "reads": [{"ask": "state", "tolerance": 1}]}, "only count and relation"),
        ({"mechanism": "sketch", "reads": [{"ask": "count", "tolerance": -1}]}, "a tolerance is"),
        ({"mechanism": "window", "retention": "30 days", "reads": ["last"]}, "in events"),
        ({"mechanism": "replay", "retention": 30, "reads": ["last"]}, "choose window"),
        ({"mechanism": "window", "slots": 2, "reads": ["last"]}, "setting of the mechanism summary"),
        ({"mechanism": "onceward", "invariants": ["durable"], "reads": ["last"]}, "run as it is"),
    ],
)
def test_a_bad_review_is_refused_with_the_cause(reviewed, keys, cause):
    with pytest.raises(onceward.InvalidInput, match=cause):
        reviewed(**keys)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must be a mapping"),
        ("name: x", "nothing to review"),
        ("objects: []\nobjects: []", "given twice"),
    ],
)
def test_a_file_that_promises_nothing_does_not_pass(tmp_path, text, cause):
    (tmp_path / "review.yaml").write_text(text)
    with pytest.raises(onceward.InvalidInput, match=cause):
        review(tmp_path / "review.yaml")


def test_questions_together_force_more_classes_than_each_alone():
    assert Classes.count(4, 2, ("count", "ends-match")).classes == 8
    assert Classes.count(3, 3, ("count",)).classes == 10
    assert Classes.count(1, 2, ("ends-match",)).bits == 0
    with pytest.raises(onceward.InvalidInput, match="too many"):
        Classes.count(10**9, 2, ("count",))


def test_two_answers_are_told_apart_only_if_no_one_reply_suits_both():
    tenth = Tolerance.parse("10%")
    assert (tenth.allows(110, 100), tenth.allows(111, 100)) == (True, False)
    assert (tenth.tells_apart(100, 120), tenth.tells_apart(100, 125)) == (False, True)
