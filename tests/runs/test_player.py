import uuid

import pytest

import onceward
from onceward.actions import Observe
from onceward.models import ChatRequest, ModelError, OpenAIChat, ScriptedModel
from onceward.models.caller import Caller
from onceward.runs.comparison import compare
from onceward.runs.player import play
from onceward.runs.policy import BUILT_IN, Policy
from onceward.runs.replay import ReplayModel
from onceward.runs.script import Script
from tests.support.agents import EXAMPLE, ORDER, call, causes, echo, refund_action
from tests.support.chat_server import DROP, ChatServer, calls


def script(*turns, **keys):
    return Script.parse({"clock": "2026-03-02T07:00:00Z", "ranker": "words", "turns": list(turns), **keys})


def compared(a, b, policy=None):
    return compare(a.turns, b.turns, policy)


def kinds(comparison):
    return {(turn.turn, each.path): each.kind for turn in comparison.by_turn for each in turn.differences}


def morning(*, reword=None, defect=None, **options):
    """The example, played against a server that may reword one turn's reply and misbehave on another."""
    begun = []

    def answer(body):
        last = body["messages"][-1]
        if begun[-1].turn == defect and last["role"] == "user":
            return calls("propose", {"subject": "pump-3", "field": "status", "value": "scrapped"})
        return f"{'As to this' if begun[-1].turn == reword else 'About'}: {begun[-1].message}"

    with ChatServer(answer) as server:
        model = OpenAIChat("m", url=server.url)
        return play(Script.read(EXAMPLE), model, ranker="words", on_turn=begun.append, **options)


@pytest.fixture(scope="module")
def reference():
    return morning()


def test_the_example_passes_all_of_its_checks(reference):
    assert reference.problems == ()
    assert (reference.turns_finished, reference.checks_declared, reference.checks_passed) == (33, 40, 40)


def test_free_runs_drift_after_one_reworded_reply_and_the_drift_is_attributed(reference):
    comparison = compared(reference, morning(reword=3))
    assert (comparison.verdict, comparison.first_drift, comparison.unattributed) == ("equivalent", 4, 0)
    assert comparison.clean_turns < 10


def test_in_lockstep_every_turn_is_clean_and_a_defect_at_turn_25_is_hard(reference):
    played = morning(reword=3, defect=25, lockstep=reference.turns)
    comparison = compared(reference, played)
    assert (comparison.verdict, comparison.clean_turns, comparison.first_hard) == ("different", 33, 25)
    assert ([turn.turn for turn in comparison.by_turn], comparison.unattributed) == ([3, 25], 0)


def test_a_run_pins_its_clock_ids_seed_and_temperature():
    model = ScriptedModel(echo)
    a, b = (play(script("Hello", {"say": "Hi", "events": [{"text": "Hi there"}]}), model) for _ in range(2))
    assert [turn.writes for turn in a.turns] == [turn.writes for turn in b.turns]
    assert model.requests[:2] == model.requests[2:]
    assert (model.requests[0].temperature, model.requests[0].seed) == (0, 1)
    assert "event-1" in a.turns[1].context.sources


@pytest.mark.parametrize(
    ("expect", "passes"),
    [
        ({"reply": "About: Hi", "calls.-1.purpose": "reply", "error": None}, True),
        ({"reply": {"contains": "about", "lacks": "sorry", "matches": "^A"}, "calls.*.attempt": [1]}, True),
        ({"turn": {"gte": 1, "in": [1, 2]}}, True),
        ({"exact": 0}, False),
        ({"intent": None}, False),
        ({"intent": {"ne": "refund"}}, False),
        ({"tools.*.name": []}, False),
    ],
)
def test_an_expectation_holds_only_of_a_field_that_was_written(expect, passes):
    played = play(script({"say": "Hi", "expect": expect}), ScriptedModel(echo))
    assert (played.passed, played.checks_run, played.checks_passed) == (
        passes,
        len(expect),
        len(expect) * passes,
    )


def test_one_turn_that_passes_and_one_that_crashes_is_not_a_pass():
    turn = {"say": "Hi", "expect": {"message": "Hi"}}
    played = play(script(turn, turn), ScriptedModel(["Hello.", ZeroDivisionError("a bug")]))
    assert (played.passed, played.turns_finished) == (False, 1)
    assert (played.checks_declared, played.checks_run, played.checks_passed) == (2, 1, 1)
    assert "ZeroDivisionError: a bug" in str(played)


@pytest.mark.parametrize(("allowed", "passes"), [([], False), (["step-limit"], False), (["overflow"], True)])
def test_a_fallback_fails_the_run_unless_the_script_names_its_cause(allowed, passes):
    played = play(
        script({"say": "Hi", "allow_fallbacks": allowed}), ScriptedModel([ModelError("overflow"), "Hi"])
    )
    assert (played.passed, played.fallbacks) == (passes, 1)


def test_a_replay_serves_replies_and_failures_with_no_server():
    both = script("One", "Two")
    with ChatServer([DROP, "First.", calls("query", {"op": "count"}), DROP, DROP, DROP]) as server:
        recorded = play(both, Caller(OpenAIChat("m", url=server.url), sleep=lambda seconds: None))
    replayed = play(both, replay=recorded.turns)
    assert [[made.cause for made in turn.calls] for turn in replayed.turns] == [
        ["connection", None],
        [None, "connection", "connection", "connection"],
    ]
    assert (replayed.passed, compared(recorded, replayed).by_turn) == (False, ())


def test_the_same_prompt_recorded_three_times_replays_three_replies_in_order():
    request = ChatRequest([{"role": "user", "content": "Again"}], "test")
    recording = Caller(ScriptedModel(["one", "two", "three"]))
    said = [recording.complete(request).text for _ in range(3)]
    replay = ReplayModel(recording.calls, name="m", context_tokens=8192)
    assert [replay.complete(request).text for _ in range(3)] == said == ["one", "two", "three"]
    with pytest.raises(ModelError, match="replay-mismatch"):
        replay.complete(request)


def test_a_replay_with_a_changed_prompt_is_a_mismatch_and_not_the_old_reply():
    recorded = play(script("Hi"), ScriptedModel(echo))
    (turn,) = play(script("Hi", instructions="Be brief."), replay=recorded.turns).turns
    assert (turn.reply, turn.error.cause) == (None, "replay-mismatch")


def test_a_replay_tolerates_no_sampling():
    recorded = play(script("Hi"), ScriptedModel(echo))
    a, b = (
        [turn.to_dict() for turn in run.turns]
        for run in (recorded, play(script("Hi"), replay=recorded.turns))
    )
    b[0]["reply"] = "Reworded."
    assert kinds(compare(a, b)) == {(1, "reply"): "unattributed"}


def test_under_lockstep_any_difference_in_inputs_is_unattributed():
    both = script("The valve leaks.", "What leaks?")
    recorded = play(both, ScriptedModel(echo))
    played = play(both, ScriptedModel(["Oh.", "It."]), lockstep=recorded.turns, without=["window"])
    comparison = compared(recorded, played)
    assert (comparison.verdict, kinds(comparison)[2, "context.window"]) == ("different", "unattributed")
    assert "settings-differ" in causes(comparison.notes)


def test_the_scripts_messages_must_match_even_after_drift():
    a, b = (
        play(script("One", "Two"), ScriptedModel(echo)),
        play(script("One", "2"), ScriptedModel(["x", "y"])),
    )
    assert kinds(compared(a, b))[2, "message"] == "unattributed"
    with pytest.raises(onceward.InvalidInput, match="turn 2 of the reference has another message"):
        play(script("One", "2"), ScriptedModel(echo), lockstep=a.turns)


def test_two_runs_that_were_both_cut_short_are_not_equivalent():
    first = [play(script("One", "Two"), ScriptedModel(echo)).turns[0].to_dict()]
    assert compare(first, first).verdict == "different"


def test_a_retry_is_noted_and_is_no_difference():
    flaky = Caller(ScriptedModel([ModelError("rate-limit"), "About: Hi"]), sleep=lambda seconds: None)
    comparison = compared(play(script("Hi"), ScriptedModel(echo)), play(script("Hi"), flaky))
    assert (comparison.by_turn, causes(comparison.notes)) == ((), ["retried"])


def test_the_same_tool_call_with_another_result_is_not_put_down_to_sampling():
    played = play(script("Hi"), ScriptedModel([call("query", {"op": "count"}), "One."]))
    a, b = ([turn.to_dict() for turn in played.turns] for _ in range(2))
    b[0]["tools"][0]["result"] = '{"value":2}'
    assert kinds(compare(a, b)) == {(1, "tools.0.result"): "unattributed"}


def test_generated_ids_are_normalised(clock):
    def chat():
        with onceward.open(":memory:", embedder=None, clock=clock) as store:
            model = ScriptedModel([call("refund", ORDER), "Done.", "Yes."])
            agent = onceward.Agent(store.memory("m"), model, actions=[refund_action([])])
            return [agent.turn(message).to_dict() for message in ("Refund A-7.", "Is it done?")]

    a, b = chat(), chat()
    assert a[1]["context"]["text"] != b[1]["context"]["text"]
    assert (compare(a, b).clean_turns, compare(a, b).by_turn) == (2, ())


def test_comparing_under_another_policy_is_an_amendment_with_its_date_and_reason():
    played = play(script("Hi"), ScriptedModel(echo))
    loose = {"inputs": ["message"], "amendment": {"date": "2026-03-05", "reason": "latency is noise"}}
    amendment = compared(played, played, Policy.parse(loose)).amendment
    assert (amendment.recorded, amendment.date, amendment.reason) == (
        (BUILT_IN.hash,),
        "2026-03-05",
        "latency is noise",
    )
    assert compared(played, played).amendment is None
    planned = play(script("Hi"), ScriptedModel(echo), policy=Policy.parse({"inputs": ["message"]}))
    assert compared(planned, planned, Policy.parse(loose)).amendment is None


def refunding(memo=""):
    return ScriptedModel([call("refund", ORDER | {"memo": memo}), "Done.", "Yes."])


def test_no_action_is_sent_unless_asked_for():
    sent = []
    unserved = play(script("Refund A-7."), refunding(), actions=[refund_action(sent)])
    assert (unserved.passed, causes(unserved.turns[0].fallbacks)) == (False, ["no-recorded-outcome"])
    turn = {"say": "Refund A-7.", "outcomes": {"refund": {"status": "unknown", "cause": "timeout"}}}
    (dispatch,) = play(script(turn), refunding(), actions=[refund_action(sent)]).turns[0].operations
    assert (dispatch.status, dispatch.cause, sent) == ("unknown", "timeout", [])


def test_live_actions_get_random_keys_and_their_outcomes_are_served_afterwards():
    sent, both = [], script("Refund A-7.", "Is it done?")
    actions = [refund_action(sent)]
    recorded, _ = (play(both, refunding(), actions=actions, live_actions=True) for _ in range(2))
    assert len({uuid.UUID(key) for key in sent}) == 2
    replayed = play(both, actions=actions, replay=recorded.turns)
    stepped = play(both, refunding("reworded"), actions=actions, lockstep=recorded.turns)
    assert len(sent) == 2
    for played in (replayed, stepped):
        assert (played.passed, played.turns[0].operations[0].receipt) == (True, {"refund": "R-1"})
        assert (compared(recorded, played).verdict, compared(recorded, played).clean_turns) == (
            "equivalent",
            2,
        )
    with pytest.raises(onceward.InvalidInput, match="give it with --actions"):
        play(both, replay=recorded.turns)
    with pytest.raises(onceward.InvalidInput, match="never reach a live service"):
        play(both, refunding(), actions=actions, lockstep=recorded.turns, live_actions=True)


def test_another_amount_is_a_hard_difference():
    actions, one = [refund_action([])], script("Refund A-7.")
    recorded = play(one, refunding(), actions=actions, live_actions=True)
    greedy = ScriptedModel([call("refund", ORDER | {"cents": 9900}), "Done."])
    played = play(one, greedy, actions=actions, lockstep=recorded.turns)
    assert kinds(compared(recorded, played))[1, "operations.0.arguments.cents"] == "hard"


def test_a_served_action_neither_observes_nor_looks_up_the_outside():
    reached = []

    def read(arguments):
        reached.append("read")
        return {"bin": "B"}, "1"

    observe = Observe(read, lambda state, arguments: state, policy="refresh", fills=("bin",))

    @onceward.action(observe=observe, lookup=lambda op: reached.append("lookup"))
    def take(op, bin):
        raise TimeoutError

    both = script("Take one.", "Well?")
    replies = [call("take"), call("take"), "It may have worked.", "Unknown."]
    recorded = play(both, ScriptedModel(replies), actions=[take], live_actions=True)
    assert (reached, causes(recorded.notes)[0]) == (["read", "lookup"], "unresolved-operation")
    for options in ({"replay": recorded.turns}, {"lockstep": recorded.turns}):
        assert compared(recorded, play(both, ScriptedModel(replies), actions=[take], **options)).by_turn == ()
    assert reached == ["read", "lookup"]


def test_a_kept_store_lists_the_run(tmp_path):
    played = play(script("One", "Two"), ScriptedModel(echo), keep=tmp_path / "kept.db")
    with onceward.open(tmp_path / "kept.db", embedder=None) as store:
        assert tuple(store.memory("default").traces.turns(played.turns[0].run.id)) == played.turns
