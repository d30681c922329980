"""Plumbing against a real server, at ONCEWARD_TEST_MODEL_URL. Nothing here judges what the model says."""

import os

import pytest

from onceward.models import ChatRequest, ModelError, OpenAIChat, ScriptedModel
from onceward.models.caller import Caller
from onceward.runs import Script, compare, play

URL = os.environ.get("ONCEWARD_TEST_MODEL_URL")
pytestmark = [
    pytest.mark.skipif(not URL, reason="ONCEWARD_TEST_MODEL_URL is not set"),
    pytest.mark.timeout(900),
]


def model(**options):
    name = os.environ.get("ONCEWARD_TEST_MODEL", "smol")
    return OpenAIChat(name, url=URL, timeout_seconds=600, **options)


def asking(text, **keys):
    return ChatRequest([{"role": "user", "content": text}], "test", 60, temperature=0, **keys)


def test_a_stream_gives_the_reply_and_its_usage_within_our_estimate():
    pieces, caller = [], Caller(model(extra={"stop": [".", "\n"]}))
    reply = caller.complete(asking("What is the capital of France?"), pieces.append)
    assert "".join(pieces) == reply.text != ""
    assert 0 < reply.usage.input_tokens <= caller.calls[0].estimated_tokens


def test_a_schema_is_followed():
    schema = {"type": "object", "properties": {"wet": {"type": "boolean"}}, "required": ["wet"]}
    assert Caller(model()).complete_json(asking("Is water wet?", schema=schema))["wet"] in (True, False)


@pytest.mark.parametrize("on_text", [None, print])
def test_a_real_overflow_has_its_cause(on_text):
    with pytest.raises(ModelError) as raised:
        Caller(model(context_tokens=10**7)).complete(asking("pump " * 20_000), on_text)
    assert raised.value.cause == "overflow"


def test_another_seed_drifts_while_lockstep_stays_clean_and_catches_a_defect():
    turns = ["Tell me about pumps.", "And about valves?", "And about pipes?"]
    settings = {"ranker": "words", "without": ["tools", "recall"], "temperature": 1.0, "reply_tokens": 200}
    script = Script.parse({"clock": "2026-03-02", "turns": turns, **settings})
    brief = model(context_tokens=4096, extra={"stop": [".", ",", " and", " that", " to", " of", " in"]})
    reference = play(script, brief).turns

    def defective(request):
        if request.messages[-1]["content"] == turns[2]:
            return ScriptedModel.call("recall", {"query": "pipes"})
        return "Pipes." if request.messages[-1]["role"] == "tool" else brief.complete(request)

    free = compare(reference, play(script, brief, seed=2).turns)
    assert (free.first_drift in (2, 3), free.unattributed) == (True, 0)
    changed = ScriptedModel(defective, context_tokens=brief.context_tokens)
    stepped = compare(reference, play(script, changed, seed=2, lockstep=reference).turns)
    assert (stepped.clean_turns, stepped.first_hard, stepped.unattributed) == (3, 3, 0)
    assert stepped.by_turn[0].turn < 3
    assert compare(reference, play(script, replay=reference).turns).by_turn == ()
