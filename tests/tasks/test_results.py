import pytest

from onceward import InvalidInput
from onceward.tasks import audit, compare
from onceward.tasks.results.comparison import sign_test
from tests.support.tasks import adder, current, sums

LONG = "A method worth keeping. " * 5
PAIRS = "### PREVIOUS SOLUTIONS (START)\nraw examples\n#### PREVIOUS SOLUTIONS (END)"


def recorded(answers, sheets=None, *, rewritten=True):
    """Rows as Dynamic Cheatsheet writes them. The right answer is always 1."""
    sheets = sheets or [None] * len(answers)
    return [
        {
            "input": f"Task {n}",
            "target": "1",
            "final_answer": answer,
            "final_cheatsheet": sheet,
            "steps": [{"current_cheatsheet": before, "new_cheatsheet": sheet if rewritten else None}],
        }
        for n, (answer, sheet, before) in enumerate(zip(answers, sheets, ["(empty)", *sheets], strict=False))
    ]


def test_an_audit_finds_each_fault_and_the_guards_stop_them():
    gutted = "[Previous content preserved]"
    report = audit(recorded("10101", [LONG, LONG + "Wrong.", gutted, gutted, LONG + "More."]))
    assert (report.rows, report.correct, report.collapses, report.placeholders) == (5, 3, (2,), 2)
    assert (report.wrong_changed_sheet, report.fallback_rows, report.guarded.admitted) == (1, (3,), (0, 4))


def test_raw_pairs_are_a_fallback_only_in_a_run_that_curates():
    synthesis = audit(recorded("100", [LONG, PAIRS, LONG], rewritten=False))
    assert (synthesis.fallback_rows, synthesis.wrong_changed_sheet) == ((1,), None)
    assert audit(recorded("10", [PAIRS, PAIRS], rewritten=False)).fallbacks == 0


def test_equations_scored_by_their_targets_get_a_note():
    rows = [{"input": "2 ? 2 = 4", "target": "2 + 2 = 4", "final_answer": "2 * 2 = 4"}]
    assert [note.cause for note in (*audit(rows).notes, *compare(rows, rows).notes)] == ["scorer", "scorer"]
    assert (audit(rows, scorer="equation").correct, audit(rows, scorer="equation").notes) == (1, ())


def test_our_own_results_audit_with_their_labels(solve):
    model = adder(wrong=[1], curator=lambda prompt: current(prompt) == 2 and "No.")
    report = audit(solve(sums(3), model, approach="cumulative"))
    assert (report.correct, report.fallback_rows, report.wrong_changed_sheet) == (2, (1,), 1)


@pytest.mark.parametrize(("wins", "losses", "p"), [(0, 0, 1), (3, 3, 1), (6, 0, 1 / 32), (1, 9, 22 / 1024)])
def test_the_sign_test_is_exact_and_two_sided(wins, losses, p):
    assert sign_test(wins, losses) == p


def test_rows_pair_by_task_and_what_is_left_out_is_said():
    a = recorded("11100")
    result = compare(a + a[:1], recorded("0011")[::-1])
    assert (result.wins, result.losses, result.ties, result.a.cost.usd) == (2, 1, 1, None)
    assert [note.cause for note in result.notes] == ["unpaired", "repeated"]
    with pytest.raises(InvalidInput, match="no scored task in common"):
        compare(a[:2], a[2:])


@pytest.mark.parametrize(("gate", "notes"), [("verifier", ["gated-on-targets"]), ("none", [])])
def test_a_comparison_says_when_only_one_side_was_gated_on_targets(solve, gate, notes):
    runs = solve(sums(2), adder(), gate=gate), solve(sums(2), adder(), approach="none", name="control")
    result = compare(*runs)
    assert [note.cause for note in result.notes] == notes
    assert (result.a.cost.calls, result.b.cost.calls) == (4, 2)
