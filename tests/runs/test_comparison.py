"""Comparing anyone's traces under a policy."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import onceward
from onceward.core.values import canonical_json
from onceward.runs.comparison import compare
from onceward.runs.policy import Policy
from onceward.runs.reports import comparison_lines

POLICY = {
    "inputs": ["message", "context"],
    "exact": ["intent", "calls.*.purpose"],
    "excluded": ["id", "calls.*.latency_ms"],
    "tolerated": {"sampling": ["reply"], "embedding-jitter": ["recalled"]},
}


def run(turns=4, **changes):
    """`t2={"reply": "x"}` changes the second turn."""
    return [
        {
            "id": number,
            "message": f"message {number}",
            "context": f"context {number}",
            "intent": "ask",
            "calls": [{"purpose": "reply", "latency_ms": 5}],
            "reply": "yes",
            "recalled": ["a", "b"],
            **changes.get(f"t{number}", {}),
        }
        for number in range(1, turns + 1)
    ]


def against(b, a=None, **policy):
    return compare(a or run(), b, Policy.parse(POLICY | policy))


def found(comparison):
    return [(turn.turn, each.path, each.kind) for turn in comparison.by_turn for each in turn.differences]


def test_excluded_fields_may_differ():
    comparison = against(run(t1={"id": "x", "calls": [{"purpose": "reply", "latency_ms": 9}]}))
    assert (comparison.verdict, comparison.clean_turns, comparison.by_turn) == ("equivalent", 4, ())


def test_a_hard_difference_in_a_clean_turn_fails_even_after_drift():
    comparison = against(run(t1={"reply": "yep"}, t2={"context": "x"}, t3={"intent": "order"}))
    assert (comparison.verdict, comparison.first_drift, comparison.first_hard) == ("different", 2, 3)
    assert (comparison.clean_turns, comparison.agreed_despite_drift) == (3, (2,))


def test_a_hard_difference_downstream_is_counted_apart_and_fails_only_the_strict_verdict():
    comparison = against(run(t1={"reply": "yep"}, t2={"context": "x", "intent": "order"}))
    assert (comparison.verdict, comparison.strict_verdict) == ("equivalent", "different")
    assert (comparison.hard_in_clean_turns, comparison.hard_downstream) == (0, 1)
    assert comparison.agreed_despite_drift == ()


@pytest.mark.parametrize(
    ("changes", "path"),
    [
        ({"t2": {"mood": "sad"}}, "mood"),
        ({"t2": {"mood": None}}, "mood"),
        ({"t2": {"calls": [{"purpose": "reply", "latency_ms": 5, "model": "x"}]}}, "calls.0.model"),
        ({"t2": {"context": "x"}, "t3": {"reply": "yep"}}, "context"),
        ({"t2": {"context": "x", "reply": "yep"}}, "context"),
        ({"t1": {"reply": "yep"}, "t2": {"context": "x", "mood": "sad"}}, "mood"),
    ],
)
def test_what_no_named_mechanism_explains_is_unattributed(changes, path):
    comparison = against(run(**changes))
    assert comparison.verdict == "different"
    assert [(turn, at) for turn, at, kind in found(comparison) if kind == "unattributed"] == [(2, path)]


@pytest.mark.parametrize("calls", [[], [{"purpose": "reply"}, {"purpose": "retry"}], None, "none"])
def test_another_sequence_of_calls_never_passes(calls):
    assert against(run(t2={"calls": calls})).verdict == "different"


def test_the_report_tells_an_item_that_one_run_lacks_in_one_line():
    calls = [{"purpose": "reply", "latency_ms": 5}, {"purpose": "retry", "latency_ms": 1}]
    lines = comparison_lines(against(run(t2={"calls": calls}), exact=["calls.*.*"], excluded=["id"]))
    assert '  hard: calls.1.purpose = "retry", latency_ms = 1 only in B' in lines


def test_true_is_not_one_and_one_is_one_point_zero():
    a = run(t1={"intent": 1})
    assert [against(run(t1={"intent": value}), a).verdict for value in (1.0, True)] == [
        "equivalent",
        "different",
    ]


def test_a_missing_turn_is_unattributed():
    comparison = against(run(3))
    assert (comparison.verdict, found(comparison), comparison.first_drift) == (
        "different",
        [(4, "", "unattributed")],
        None,
    )
    assert "the turn is missing from run B" in "\n".join(comparison_lines(comparison))


def test_with_a_key_a_missing_turn_does_not_shift_the_rest():
    assert found(against([turn for turn in run() if turn["id"] != 2], key="id")) == [(2, "", "unattributed")]


@pytest.mark.parametrize("inputs", [["message", "context"], ["message", "context", "recalled"]])
def test_jitter_explains_its_own_turns_inputs(inputs):
    comparison = against(run(t2={"recalled": ["b", "a"], "context": "x"}), inputs=inputs)
    assert (comparison.verdict, comparison.clean_turns) == ("equivalent", 3)


@pytest.mark.parametrize(
    "form",
    [
        lambda pairs: {"recalled": [{"id": name, "score": score} for name, score in pairs]},
        lambda pairs: {"recalled": [list(pair) for pair in pairs]},
        lambda pairs: {"recalled": [name for name, _ in pairs], "scores": [score for _, score in pairs]},
    ],
)
@pytest.mark.parametrize(
    ("ranking", "verdict"),
    [
        ([("b", 0.801), ("a", 0.8), ("c", 0.5)], "equivalent"),
        ([("a", 0.801), ("b", 0.8), ("d", 0.501)], "equivalent"),
        ([("c", 0.801), ("b", 0.8), ("a", 0.5)], "different"),
        ([("a", 0.801), ("c", 0.5), ("b", 0.8)], "different"),
        ([("d", 0.801), ("b", 0.8), ("c", 0.5)], "different"),
        ([], "different"),
    ],
)
def test_where_there_are_scores_jitter_is_only_between_near_ties(form, ranking, verdict):
    a = run(t2=form([("a", 0.801), ("b", 0.8), ("c", 0.5)]))
    excluded = POLICY["excluded"] + ["scores"] * ("scores" in a[1])
    assert against(run(t2=form(ranking) | {"context": "x"}), a, excluded=excluded).verdict == verdict


def test_too_few_clean_turns_are_inconclusive():
    drifted = run(t1={"reply": "yep"}, t3={"context": "x"})
    assert [against(drifted, min_clean=least).verdict for least in (3, 4)] == ["equivalent", "inconclusive"]
    hard = against(run(t2={"intent": "order"}), min_clean=5)
    assert (hard.verdict, hard.first_hard) == ("inconclusive", 2)
    jittered = run(1, t1={"recalled": ["b", "a"], "context": "x"})
    assert against(jittered, run(1)).verdict == "inconclusive"


def test_the_most_specific_path_decides():
    a, b = (run(t1={"context": {"text": "x", "built_at": at}}) for at in (1, 2))
    assert against(b, a, excluded=["id", "calls", "context.built_at"]).clean_turns == 4
    assert against(run(t1={"calls": [{"purpose": "x"}]}), excluded=["id", "calls"]).verdict == "different"


def test_a_key_with_dots_is_reached_by_its_path():
    a, b = (run(t1={"gen_ai.model": name}) for name in "ab")
    assert found(against(b, a, exact=["gen_ai.model"])) == [(1, "gen_ai.model", "hard")]


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"exact": ["intnet"]}, "matches no field in either run; the nearest is 'intent'"),
        ({"tolerated": {"sampling": ["calls.*.text"]}}, "matches no field"),
        ({"inputs": []}, "needs inputs"),
        ({"exact": "intent"}, "must be a list"),
        ({"exact": ["reply"]}, "in both exact and sampling"),
        ({"excluded": ["context"]}, "in both inputs and excluded"),
        ({"tolerance": 0.05}, "has no key 'tolerance'"),
        ({"tolerated": {"sampling": ["reply"], "min_clean": 3}}, "move it above"),
    ],
)
def test_a_policy_that_would_check_less_than_it_seems_to_is_refused(change, told):
    with pytest.raises(onceward.InvalidInput, match=told):
        against(run(), **change)


def test_other_traces_need_a_policy_and_some_turns():
    with pytest.raises(onceward.InvalidInput, match="give a policy"):
        compare(run(), run())
    with pytest.raises(onceward.InvalidInput, match="no turns"):
        against([])


values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.text("ab", max_size=1),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "0", "a.b", ""]), inner)
    ),
    max_leaves=5,
)


@given(values, values)
def test_no_difference_of_any_shape_goes_unseen(left, right):
    a, b = [{"m": 1, "x": left, "y": {"a": 1}}], [{"m": 1, "x": right, "y": {"a": 1}}]
    comparison = compare(a, b, Policy.parse({"inputs": ["m"], "exact": ["*.a"]}))
    assert (comparison.verdict == "equivalent") == (canonical_json(left) == canonical_json(right))
