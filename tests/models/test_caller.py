from dataclasses import replace

import pytest

from onceward.models import ChatRequest, ModelError, Reply, ScriptedModel, Usage
from onceward.models.caller import Caller, total_cost, total_usage
from onceward.models.chat import Tool

HELLO = ChatRequest([{"role": "user", "content": "Hello"}], "test", max_tokens=100)


def patient(model, **options):
    return Caller(model, sleep=lambda seconds: None, **options)


@pytest.mark.parametrize(
    "more",
    [
        {"max_tokens": 300},
        {"tools": [Tool("f", "word " * 300, {})]},
        {"schema": {"description": "word " * 300}},
        {"messages": [{"role": "user", "content": "压力" * 200}]},
    ],
)
def test_a_prompt_that_does_not_fit_with_its_tools_and_reply_is_not_sent(more):
    model = ScriptedModel(["Hi"], context_tokens=300)
    assert Caller(model).room(HELLO) > 0
    with pytest.raises(ModelError, match="over-budget"):
        Caller(model).complete(replace(HELLO, **more))
    assert model.requests == []


def test_retries_are_bounded_even_through_a_caller_made_from_a_caller():
    outer = patient(ScriptedModel(lambda request: ModelError("timeout")), attempts=2, seed=5)
    inner = Caller(outer)
    with pytest.raises(ModelError, match="timeout"):
        inner.complete(HELLO)
    assert [(call.attempt, call.seed) for call in outer.calls] == [(1, 5), (2, 5)]
    assert inner.calls == outer.calls


@pytest.mark.parametrize(
    "failure", [ModelError("overflow"), ModelError("connection", partial=Reply("The ans"))]
)
def test_what_would_fail_again_or_was_half_streamed_is_not_retried(failure):
    model = ScriptedModel([failure, "Hi"])
    with pytest.raises(ModelError):
        patient(model).complete(HELLO)
    assert len(model.requests) == 1


def test_a_reply_that_cannot_be_read_is_recorded_with_that_cause():
    caller = Caller(ScriptedModel(["Sorry, no."]))
    with pytest.raises(ModelError):
        caller.complete_json(HELLO)
    assert [(call.cause, call.text) for call in caller.calls] == [("no-json", "Sorry, no.")]


def test_one_call_of_unknown_cost_makes_the_total_unknown():
    caller = Caller(ScriptedModel([Reply("a", usage=Usage(5, 1), cost_usd=0.5), "b"]))
    caller.complete(HELLO)
    assert (total_cost(caller.calls), total_usage(caller.calls)) == (0.5, Usage(5, 1))
    caller.complete(HELLO)
    assert (total_cost(caller.calls), total_usage(caller.calls)) == (None, None)


def test_a_scripted_model_that_runs_out_says_so():
    with pytest.raises(ModelError, match="script-ended"):
        ScriptedModel([]).complete(HELLO)
