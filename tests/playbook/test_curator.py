import pytest

from onceward.models import ModelError, ScriptedModel


@pytest.fixture
def book(sqlite_memory):
    return sqlite_memory.playbook


def adds(text, **more):
    return {"changes": [{"op": "add", "text": text, **more}]}


def test_the_curator_sees_the_lessons_and_its_changes_are_applied(book):
    book.propose([{"op": "add", "text": "Use metres."}], by="model")
    model = ScriptedModel([{"changes": [{"op": "revise", "ids": ["L1"], "text": "Use SI units."}]}])
    book.learn(model, "Add 5 m and 2 ft", "5.6 m", verdict=True, sources=["t1"])
    assert '[L1] (unverified) "Use metres."' in model.requests[0].messages[1]["content"]
    assert [(x.text, x.trust, x.sources) for x in book.lessons()] == [("Use SI units.", "verified", ("t1",))]


def test_what_comes_from_a_failure_is_a_warning_whatever_the_curator_calls_it(book):
    book.learn(ScriptedModel([adds("Mixing units gives nonsense.", warning=False)]), "t", "a", verdict=False)
    assert book.get("L1").kind == "warning"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ('{"changes": [{"op": "add", "text": "Half a les', "cut-off-json"),
        ({"lessons": []}, "wrong-shape"),
        ("Nothing to add.", "no-json"),
        (ModelError("cut-off"), "cut-off"),
        (adds("Trust me.", trust="approved"), "malformed"),
    ],
)
def test_a_curator_that_fails_changes_nothing_and_says_why(book, reply, cause):
    proposal = book.learn(ScriptedModel([reply]), "task", "attempt")
    assert (proposal.version, [note.cause for note in proposal.notes]) == (0, [cause])


def test_a_long_attempt_is_cut_to_fit_the_curator(book):
    model = ScriptedModel([adds("Be brief.")], context_tokens=2500)
    proposal = book.learn(model, "task", "start " + "and so on " * 5000 + "finish")
    assert (proposal.version, proposal.notes[0].cause) == (1, "cut")
    assert "finish" in model.requests[0].messages[1]["content"]
