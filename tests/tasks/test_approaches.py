import pytest

from onceward import InvalidInput
from onceward.models import ModelError
from onceward.tasks import Task
from onceward.tasks.settings import APPROACHES
from tests.support.tasks import adder, causes, current, prompts, sums

REMEMBERING = APPROACHES[1:]


def test_the_control_remembers_nothing(solve):
    solve(sums(2), model := adder(), approach="none")
    first, second = prompts(model)
    assert (first.replace("is 1 plus", "is 2 plus"), len(model.requests)) == (second, 2)


def test_full_history_keeps_the_newest_within_the_budget_and_says_what_was_cut(solve):
    rows = solve(sums(12), model := adder(), approach="full-history", tokens=150)
    last = prompts(model)[-1]
    assert last.index("sum 10.") < last.index("sum 11.")
    assert "sum 1." not in last
    assert f"{11 - last.count('Earlier task:')} of 11 did not fit" in last
    assert causes(rows[-1]) == ["cut"]


def test_retrieval_shows_the_k_nearest_with_the_nearest_last(solve):
    listed = [sums(1, n)[0] for n in (9, 1, 30, 5, 8)]
    rows = solve(listed, model := adder(), approach="retrieval", k=2)
    assert rows[-1]["top_k_original_inputs"] == [listed[0].input, listed[3].input]
    assert prompts(model)[-1].index("sum 5.") < prompts(model)[-1].index("sum 9.")
    assert rows[-1]["onceward"]["embeddings"] == "model by-number"


def test_vectors_can_come_from_a_file_which_must_cover_the_tasks(solve, tmp_path):
    file, listed = tmp_path / "vectors.csv", sums(4)
    lines = [
        f'{task.input},6,"{vector}"' for task, vector in zip(listed, ([1, 0], [0, 1], [9, 1]), strict=False)
    ]
    file.write_text("\n".join(["input,tokens,embedding", *lines]))
    with pytest.raises(InvalidInput, match="lacks 1 of the tasks"):
        solve(listed, adder(), approach="retrieval", embeddings=file)
    last = solve(listed[:3], adder(), approach="retrieval", k=1, embeddings=file)[-1]
    assert last["top_k_original_inputs"] == [listed[0].input]
    assert last["onceward"]["embeddings"].startswith("file vectors.csv")


def test_synthesis_writes_a_sheet_first_and_falls_back_to_the_pairs_with_a_label(solve):
    model = adder(curator=lambda prompt: current(prompt) == 2 and "I would rather not.")
    rows = solve(sums(3), model, approach="retrieval-synthesis")
    assert [request.purpose for request in model.requests[:2]] == ["curate", "solve"]
    assert "> Working on sum 1." in prompts(model)[1]
    assert causes(rows[1]) == ["no-sheet", "fallback"]
    assert rows[2]["final_cheatsheet"] == "Tip number 1; Tip number 3"


@pytest.mark.parametrize(
    ("reply", "cause"), [("<cheatsheet>Half a sh", "cut-off"), (ModelError("quota"), "quota")]
)
def test_cumulative_keeps_the_old_sheet_with_a_label_when_the_curator_fails(solve, reply, cause):
    model = adder(curator=lambda prompt: current(prompt) == 2 and reply)
    rows = solve(sums(3), model, approach="cumulative", initial_sheet="Tip number 0")
    assert causes(rows[1]) == [cause, "fallback"]
    assert rows[2]["final_cheatsheet"] == "Tip number 0; Tip number 1; Tip number 3"


def test_cumulative_retrieval_shows_the_sheet_and_the_pairs_but_keeps_only_the_sheet(solve):
    rows = solve(sums(2), model := adder(), approach="cumulative-retrieval")
    assert prompts(model)[1].index("Tip number 1") < prompts(model)[1].index("> Working on sum 1.")
    assert rows[1]["final_cheatsheet"] == "Tip number 1; Tip number 2"


@pytest.mark.parametrize(
    ("sheet", "cause"),
    [
        ("[Previous content preserved]\nTip number 2", "placeholder"),
        ("Tip", "collapse"),
        ("Tip number 1\n```python\nfor", "cut-off"),
        ("Tip number 1" + " and more" * 200, "over-budget"),
    ],
)
def test_guards_keep_a_bad_sheet_out_and_without_them_it_gets_in(solve, sheet, cause):
    model = adder(curator=lambda prompt: current(prompt) == 2 and f"<cheatsheet>{sheet}</cheatsheet>")
    guarded = solve(sums(2), model, approach="cumulative", guards=True, tokens=200)[1]
    assert (guarded["final_cheatsheet"], causes(guarded)) == ("Tip number 1", [cause, "fallback"])
    assert solve(sums(2), model, approach="cumulative", name="open")[1]["final_cheatsheet"] == sheet


@pytest.mark.parametrize("approach", ["cumulative", "cumulative-retrieval"])
def test_under_guards_nothing_of_a_wrong_answer_reaches_a_later_prompt(solve, approach):
    solve(sums(3), model := adder(wrong=[2]), approach=approach, guards=True)
    assert "Tip number 1" in prompts(model)[2]
    assert "number 2" not in prompts(model)[2]
    assert "sum 2" not in prompts(model)[2]


def test_guards_merge_repeated_entries(solve):
    entry = "- Add the units column first and carry into the tens column"
    model = adder(curator=lambda prompt: f"<cheatsheet>{entry}\n- Check\n{entry}.\n- Check</cheatsheet>")
    (row,) = solve(sums(1), model, approach="cumulative", guards=True)
    assert row["final_cheatsheet"] == f"{entry}\n- Check\n- Check"


def test_the_playbook_gates_on_the_verdict(solve, solver):
    rows = solve([*sums(2), Task("What is 3 plus 7000?")], adder(wrong=[2]))
    assert [(x.kind, x.trust) for x in solver.playbook.lessons()] == [
        ("strategy", "verified"),
        ("warning", "unverified"),
        ("strategy", "unverified"),
    ]
    assert [row["onceward"]["gated_on"] for row in rows] == ["targets", "targets", None]


def test_with_the_approval_gate_no_lesson_is_used_before_a_person_approves_it(solve, solver):
    solve(sums(2), model := adder(), gate="approval")
    solver.playbook.approve("L2", by="ana")
    solve(sums(3), model, gate="approval")
    assert ["Tip" in prompt for prompt in prompts(model)] == [False, False, True]
    assert "number 1" not in prompts(model)[2]


def test_only_a_lesson_that_was_used_takes_the_blame_and_is_retired(solve, solver):
    model = adder(generator=lambda prompt: "By [L1], <answer>0</answer>")
    solve(sums(4), model, initial_sheet="Guess zero.\n\nRead this:\n```\na\n\nb\n```")
    assert (solver.playbook.get("L1").status, solver.playbook.get("L1").harmed) == ("retired", 3)
    assert (solver.playbook.get("L2").text[-3:], solver.playbook.get("L2").harmed) == ("```", 0)
    assert "Guess zero" not in prompts(model)[3]


@pytest.mark.parametrize("approach", REMEMBERING)
@pytest.mark.parametrize("again", [Task("What is 2 plus 7000?"), Task("What is 2 plus 7,000?", id="t2")])
def test_a_repeated_task_is_shown_nothing_that_was_made_from_itself(solve, approach, again):
    model = adder(
        curator=lambda prompt: "Coming task" in prompt and f"<cheatsheet>{_echo(prompt)}</cheatsheet>"
    )
    rows = solve([*sums(3), again], model, approach=approach)
    assert "number 2" in prompts(model)[2] or "sum 2." in prompts(model)[2]
    assert "number 2" not in prompts(model)[3]
    assert "sum 2." not in prompts(model)[3]
    assert "same-task" in causes(rows[3])


def _echo(prompt):
    return "Seen: " + " ".join(f"sum {n}." for n in range(1, 4) if f"sum {n}." in prompt)


@pytest.mark.parametrize("approach", APPROACHES)
def test_no_target_reaches_any_prompt(solve, approach):
    solve(sums(3), model := adder(wrong=[1, 2, 3]), approach=approach, rounds=2)
    assert not any(task.target in str(model.requests) for task in sums(3))


@pytest.mark.parametrize("approach", REMEMBERING)
def test_the_memory_in_a_prompt_never_passes_the_budget(solve, approach):
    rows = solve(sums(30), adder(), approach=approach, tokens=70)
    assert 0 < max(row["onceward"]["memory_tokens"] for row in rows) <= 70


def test_a_later_round_sees_the_earlier_answers_and_the_rewritten_sheet(solve):
    model = adder(generator=lambda prompt: "Round 1" not in prompt and "<answer>5</answer>")
    (row,) = solve(sums(1), model, approach="cumulative", rounds=2)
    assert "Round 1: 5" in prompts(model)[1]
    assert row["steps"][1]["current_cheatsheet"] == "Tip number 1"
    assert (row["final_answer"], row["onceward"]["correct"]) == ("7001", True)


def test_templates_are_filled_once_so_that_a_task_cannot_use_a_placeholder(solve):
    task = Task("What is 1 plus [[CHEATSHEET]]?")
    templates = {
        "generator_template": "[[CHEATSHEET]]\n[[QUESTION]]",
        "curator_template": "<cheatsheet> [[PREVIOUS_CHEATSHEET]] [[MODEL_ANSWER]]\n[[QUESTION]]",
    }
    solve([task], model := adder(), approach="cumulative", initial_sheet="S", **templates)
    assert prompts(model) == [f"S\n{task.input}"]
    assert prompts(model, "curate")[0].startswith("<cheatsheet> S Working on sum 1.")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"generator_template": "[[QUESTION]]"}, "needs ..CHEATSHEET"),
        (
            {"curator_template": "[[NEXT_INPUT]]", "approach": "cumulative"},
            "NEXT_INPUT.., which nothing fills",
        ),
        ({"approach": "retrieval", "guards": True}, "guards is for"),
        ({"approach": "cumulativ"}, "unknown approach"),
        ({"scorer": "game-of-24"}, "cannot score task 1"),
        ({"max_tokens": 10**6}, "no room for a prompt"),
        ({"initial_sheet": "Good.\n\n[Previous content preserved]"}, "the initial sheet, at '.Previous"),
        ({"rounds": 0}, "rounds must be"),
    ],
)
def test_bad_settings_are_refused_before_any_call(solve, settings, message):
    with pytest.raises(InvalidInput, match=message):
        solve(sums(1), model := adder(), **settings)
    assert model.requests == []
