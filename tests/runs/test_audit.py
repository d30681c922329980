import random

import pytest

import onceward
from onceward.models import ModelError, Reply, ScriptedModel, Usage
from onceward.runs.player import play
from onceward.runs.script import Script
from onceward.runs.trace_audit import Growth, audit

WORDS = [f"word{number}" for number in range(400)]
STOCK_REPLY = {"reply": "Sorry, could you say that again?"}
STOCK_READING = {"intent": "general", "confidence": 0.5, "mood": "neutral"}
STOCK_LABELS = {"intent": "general", "mood": "neutral", "urgency": "medium"}


def traffic(seed, turns=208, *, stock=None, share=49 / 208):
    """Healthy turns full of values that repeat for good reasons, and the numbers of those given `stock`."""
    rng = random.Random(seed)
    planted = sorted(rng.sample(range(1, turns + 1), round(share * turns))) if stock else []

    def turn(number):
        intent = rng.choices(["billing", "general", "order", "refund", "account", "bug"], [8, 4, 3, 2, 1, 1])[
            0
        ]
        failed = rng.random() < 0.1
        return {
            "session_id": f"s{number // 70}",
            "model": "m-1",
            "message": "Customer says: " + " ".join(rng.sample(WORDS, 6)),
            "intent": intent,
            "team": f"the {intent} team of ours",
            "confidence": round(rng.uniform(0.5, 1), 2),
            "mood": rng.choice(["neutral", "glad", "angry", "sad"]),
            "urgency": rng.choice(["low", "medium", "high"]),
            "status": "error" if failed else "ok",
            "error": f"it broke at step {rng.random()}" if failed else None,
            "tools": rng.sample(WORDS, rng.choice([0, 0, 1])),
            "reply": " ".join(rng.sample(WORDS, 8)),
            "usage": {"prompt_tokens": rng.randrange(100, 200)},
            **(stock if number in planted else {}),
        }

    return [turn(number) for number in range(1, turns + 1)], planted


@pytest.mark.parametrize(
    "stock", [STOCK_REPLY, STOCK_READING, STOCK_LABELS, {"reply": ""}, {"confidence": 0.25}]
)
@pytest.mark.parametrize("seed", range(2))
def test_an_unlabelled_fallback_is_found(stock, seed):
    lines, planted = traffic(seed, stock=stock)
    result = audit(lines)
    (repeat,) = result.repeats
    assert (result.input_field, repeat.values.items() >= stock.items()) == ("message", True)
    # A healthy turn can hold the same labels by chance, and nothing tells it apart.
    assert set(planted) <= set(repeat.turns)
    assert all(lines[number - 1].items() >= stock.items() for number in repeat.turns)


@pytest.mark.parametrize("turns", [12, 40, 208, 1000])
@pytest.mark.parametrize("seed", range(2))
def test_values_that_repeat_for_good_reasons_are_not_suspected(seed, turns):
    assert audit(traffic(seed, turns)[0]).repeats == ()


def test_one_answer_to_one_question_is_not_suspected():
    assert audit(traffic(0, stock=STOCK_REPLY | {"message": "What are your hours?"})[0]).repeats == ()


def test_a_trace_in_which_every_turn_fell_back_is_suspected():
    (repeat,) = audit(traffic(0, 20, stock=STOCK_REPLY, share=1)[0]).repeats
    assert (repeat.values, repeat.share) == (STOCK_REPLY, 1)


def test_readings_that_are_all_zero_are_suspected():
    lines, planted = traffic(0, stock={"confidence": 0.0, "usage": {"prompt_tokens": 0}})
    assert [repeat.turns for repeat in audit(lines).repeats] == [tuple(planted)]


def test_another_tools_labels_are_counted_and_not_suspected():
    lines, planted = traffic(0, stock=STOCK_REPLY | {"fallback_reason": "timeout"})
    result = audit(lines)
    assert (result.fallbacks, result.repeats, result.sound) == ({"timeout": tuple(planted)}, (), False)


def test_an_input_that_no_turn_has_is_refused():
    with pytest.raises(onceward.InvalidInput, match="the nearest is 'message'"):
        audit(traffic(0, 5)[0], input="mesage")


def test_our_trace_shows_fallbacks_by_cause_unfinished_turns_and_growth():
    def paid(tokens):
        return Reply("Yes.", usage=Usage(tokens, 1), cost_usd=tokens / 1000)

    script = Script.parse({"clock": "2026-01-01", "ranker": "words", "turns": list("abcdef")})
    replies = [
        paid(100),
        ModelError("overflow"),
        paid(150),
        ModelError("refusal"),
        paid(400),
        KeyboardInterrupt(),
    ]
    latest = {}
    with pytest.raises(KeyboardInterrupt):
        play(script, ScriptedModel(replies), on_turn=lambda turn: latest.update({turn.turn: turn.to_dict()}))
    result = audit(list(latest.values()))
    assert (result.fallbacks, result.failed) == ({"overflow": (2,)}, {"refusal": (3,)})
    assert (result.unfinished, result.never_run, result.cost_usd, result.sound) == ((5,), 1, None, False)
    assert audit(list(latest.values())[:4]).growth["cost_usd"] == Growth(0.1, 0.4)
