from pathlib import Path

import pytest

import onceward
from onceward import tasks
from onceward.models import ModelError, Reply
from onceward.tasks import Sandbox, Settings, Task
from onceward.tasks.settings import APPROACHES
from tests.support.tasks import ByNumber, adder, causes, current, prompts, sums


class Stopped(BaseException):
    pass


def stopping_at(call):
    def count(prompt):
        return len(model.requests) == call and Stopped()

    model = adder(generator=count, curator=count)
    return model


@pytest.mark.parametrize("approach", APPROACHES)
def test_a_run_stopped_at_any_call_resumes_to_the_same_results(url, approach):
    with onceward.open(url, embedder=ByNumber()) as store:

        def run(name, model):
            tasks.solve(store.memory(name), sums(3), model, Settings(approach=approach, shuffle=5), run="r")
            return list(tasks.export(store.memory(name), "r"))

        whole = run("whole", steady := adder())
        for call in range(1, len(steady.requests) + 1):
            with pytest.raises(Stopped):
                run(f"m{call}", stopping_at(call))
            assert run(f"m{call}", again := adder()) == whole
            assert len(again.requests) <= len(steady.requests) - call + 2


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"k": 5}, "k was 3 and is now 5"),
        ({"approach": "none"}, "approach was 'playbook'"),
        ({"shuffle": 1}, "shuffle was None"),
        ({"instructions": "Be quick."}, "instructions was"),
        ({"model": adder(name="other")}, "model was 'scripted' and is now 'other'"),
        ({"listed": sums(3, start=2)}, "tasks: the first 2"),
    ],
)
def test_resuming_with_other_settings_is_refused_by_name(solve, changes, named):
    solve(sums(3), adder(), limit=2)
    with pytest.raises(onceward.Conflict, match=named):
        solve(**{"listed": sums(3), "model": adder()} | changes)


def test_a_failing_server_stops_the_run_and_costs_no_task(solve):
    with pytest.raises(ModelError, match="Tasks stored: 1 of 2"):
        solve(sums(2), adder(generator=lambda prompt: current(prompt) == 2 and ModelError("auth")))
    assert [row["onceward"]["correct"] for row in solve(sums(2), adder())] == [True, True]


def test_a_run_that_ended_no_task_can_begin_again_with_other_settings(solve):
    mistyped = adder(generator=lambda prompt: ModelError("unknown-model"), name="typo")
    with pytest.raises(ModelError):
        solve(sums(1), mistyped, approach="cumulative", initial_sheet="Tip number 0")
    (row,) = solve(sums(1), adder(), approach="cumulative")
    assert (row["onceward"]["model"], row["final_cheatsheet"]) == ("scripted", "Tip number 1")


def test_a_run_that_another_process_began_again_stores_nothing_under_the_new_settings(solve):
    def overtake(prompt):
        with pytest.raises(Stopped):
            solve(sums(1), stopping_at(1), approach="cumulative")

    with pytest.raises(onceward.Conflict, match="another process"):
        solve(sums(1), adder(generator=overtake), approach="none")


def test_the_summary_tells_the_generators_failure_from_the_curators(solver):
    cut = ModelError("cut-off", partial=Reply("So"))
    model = adder(generator=lambda prompt: current(prompt) == 2 and cut, curator=lambda prompt: cut)
    notes = tasks.solve(solver, sums(3), model, run="r").notes
    assert [note.message.split(": ")[:2] for note in notes if note.cause == "cut-off"] == [
        ["3 of 3 rows, first row 0", "the curator proposed nothing"],
        ["1 of 3 rows, first row 1", "the generator failed"],
    ]


def test_a_cut_off_answer_is_a_labelled_wrong_answer(solve):
    cut = ModelError("cut-off", partial=Reply("So <answer>70"))
    (row,) = solve(sums(1), adder(generator=lambda prompt: cut), approach="none")
    assert (row["onceward"]["correct"], causes(row)) == (False, ["cut-off", "no-answer"])


def test_two_runners_never_both_store_a_task_or_its_lesson(solve, solver):
    def overtake(prompt):
        solve(sums(1), adder())
        return {"changes": [{"op": "add", "text": "From the slower runner."}]}

    with pytest.raises(onceward.Conflict, match="another process"):
        solve(sums(1), adder(curator=overtake))
    assert [lesson.text for lesson in solver.playbook.lessons()] == ["Tip number 1: mind the carry."]


def misled(prompt):
    return "Tip number 2:" in prompt and "<answer>0</answer>"


def test_a_version_that_scores_worse_on_the_validation_set_is_rolled_back(solve, solver):
    rows = solve(sums(3), model := adder(generator=misled), validation=sums(2, start=50))
    assert [x.id for x in solver.playbook.lessons()] == ["L1", "L3"]
    assert [causes(row) for row in rows] == [["validated"], ["rolled-back"], ["validated"]]
    assert sum(row["onceward"]["cost"]["calls"] for row in rows) == len(model.requests)


def test_validation_does_not_undo_what_a_person_did_meanwhile(solve, solver):
    def interject(prompt):
        if current(prompt) == 2:
            solver.playbook.add("Write clearly.", by="ana")

    rows = solve(sums(2), adder(generator=misled, curator=interject), validation=sums(1, start=50))
    assert (causes(rows[1]), len(solver.playbook.lessons())) == (["not-rolled-back"], 3)


def test_lessons_that_wait_for_approval_are_not_validated_or_rolled_back(solve, solver):
    solve(sums(3), model := adder(), gate="approval", validation=sums(1, start=50))
    assert list(map(current, prompts(model))) == [50, 1, 2, 3]
    assert len(solver.playbook.pending()) == 3


def test_an_earlier_run_of_another_kind_of_task_is_refused(solve):
    earlier = [{"input": "Which is larger?", "final_answer": "7"}]
    with pytest.raises(onceward.InvalidInput, match="cannot score the earlier run's task 1"):
        solve([Task("2 ? 2 = 4")], adder(), scorer="equation", continue_from=earlier)


def test_a_validation_set_must_be_held_out(solve):
    with pytest.raises(onceward.InvalidInput, match="must be held out"):
        solve(sums(2), adder(), validation=sums(1))


def test_a_run_continues_from_a_results_file_with_its_sheet(solve):
    row = {
        "input": "Question #1: ...",
        "raw_input": sums(2)[1].input,
        "target": "7002",
        "final_answer": "7002",
    }
    earlier = [row | {"final_output": "7002", "final_cheatsheet": "Tip number 99"}]
    rows = solve(sums(3), model := adder(), approach="cumulative", continue_from=earlier)
    assert list(map(current, prompts(model))) == [1, 3]
    assert rows[-1]["final_cheatsheet"] == "Tip number 99; Tip number 1; Tip number 3"


@pytest.mark.parametrize("approach", APPROACHES)
def test_forgetting_a_task_reaches_its_row_and_all_memory_made_from_it(solve, solver, sqlite_url, approach):
    solve(sums(3), adder(), approach=approach)
    solver.forget(ids=["t2"])
    stored = b"".join(file.read_bytes() for file in Path(sqlite_url).parent.glob("store.db*"))
    assert [text in stored for text in (b"is 1 plus", b"is 2 plus", b"sum 2.", b"number 2")] == [1, 0, 0, 0]
    rows = solve(sums(4), model := adder(), approach=approach)
    assert [row["onceward"]["id"] for row in rows] == ["t1", "t3", "t4"]
    assert list(map(current, prompts(model))) == [4]


@pytest.mark.parametrize("approach", ["cumulative", "full-history"])
def test_forgetting_during_a_run_is_not_undone_by_the_task_in_progress(solve, solver, approach):
    def forget(prompt):
        if current(prompt) == 2:
            solver.forget(ids=["t1"])
            return "<answer>7002</answer>"
        return None

    rows = solve(sums(3), adder(generator=forget), approach=approach)
    assert "number 1" not in str(rows)
    assert "sum 1." not in str(rows)


def test_code_runs_only_when_asked_for_and_its_output_goes_back_to_the_model(solve):
    def coder(prompt):
        return (
            f"<answer>{prompt.split()[-1]}</answer>" if "Output" in prompt else "```python\nprint(6*7)\n```"
        )

    listed = [Task("Six sevens?", "42")]
    (off,) = solve(listed, adder(generator=coder), approach="none", name="off")
    (on,) = solve(listed, adder(generator=coder), approach="none", sandbox=Sandbox(bubblewrap=False))
    assert (off["onceward"]["correct"], on["onceward"]["correct"]) == (False, True)


@pytest.mark.parametrize("target", ["1,5", "2\u00a0500"])
def test_a_target_that_may_be_a_number_or_a_list_is_pointed_out(solver, target):
    run = tasks.solve(solver, [Task("What is 1 plus 0.5?", target)], adder(), run="r")
    assert run.notes[0].cause == "ambiguous-target"
