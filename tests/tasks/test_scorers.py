import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onceward import InvalidInput
from onceward.tasks import Task
from onceward.tasks.arithmetic import tokens_of, value_of
from onceward.tasks.prompts import answer_in
from onceward.tasks.scorers import find_scorer
from onceward.tasks.task import read_tasks

PLANETS = "Which is largest?\n(A) Mars\n(B) Jupiter\n(C) Venus"


@pytest.mark.parametrize(
    ("scorer", "question", "target", "right", "wrong"),
    [
        (
            "exact",
            "?",
            "025",
            ["25", " $25$ ", "\\boxed{25}", "25.0", "25."],
            ["2.5", "-25", "25 or 26", None],
        ),
        ("exact", "?", "0.5", [".5", "+.50"], ["5", "-.5", "e5"]),
        ("exact", "?", "1200", ["1,200"], ["12,00", "1.200"]),
        ("exact", "?", "2.2E+01", ["22", "２２"], ["2²"]),
        ("exact", "?", "Cafe\u0301", ["café"], ["cafe"]),
        ("exact", "?", "New York", ["new  york."], ["NewYork", "York"]),
        (
            "multiple-choice",
            PLANETS,
            "(B)",
            ["B", "b)", "(B) Jupiter", "jupiter", "Option B"],
            ["A", "(B) Mars", "(B) or (C)", "Because", ""],
        ),
        (
            "game-of-24",
            "3 3 8 8",
            None,
            ["8 / (3 - 8/3)", "8 ÷ (3 − 8 ÷ 3) = 24"],
            [
                "8 * 3",
                "24",
                "8/(3-3)*8",
                "8**3*3*8",
                "print(8/(3-8/3))",
                "8/(3-8/3) = 25",
                "(" * 5000,
                "9" * 9000,
            ],
        ),
        (
            "equation",
            "2 ? 2 ? 9 = -5",
            "2 + 2 - 9 = -5",
            ["2+2-9=-5", "2 × 2 - 9 = -5", "2 * 2 - 9"],
            ["2 - 9 + 2 = -5", "2 + 2 + 9 = 13", "2 - 2 - 9 = -5", "-5 = -5", "2 ? 2 ? 9 = -5"],
        ),
    ],
)
def test_scorers(scorer, question, target, right, wrong):
    scores = [find_scorer(scorer).score(Task(question, target), answer) for answer in right + wrong]
    assert scores == [True] * len(right) + [False] * len(wrong)


@given(st.text("0123456789+-*/(). x", max_size=30))
def test_any_text_has_a_value_or_none(text):
    assert isinstance(value_of(tokens_of(text)), Fraction | None)


@given(*[st.integers(1, 99)] * 4)
def test_arithmetic_is_exact_and_follows_precedence(a, b, c, d):
    assert value_of(tokens_of(f"{a} - {b} / {c} / {d} - -{a}")) == 2 * a - Fraction(b, c * d)


def test_a_users_scorer_is_loaded_from_a_file_and_its_faults_are_named(tmp_path):
    (file := tmp_path / "mine.py").write_text("def even(task, answer):\n    return int(answer) % 2 == 0\n")
    scorer = find_scorer(f"{file}:even")
    assert scorer.score(Task("?"), "4") is True
    with pytest.raises(InvalidInput, match="failed on t1: ValueError"):
        scorer.score(Task("?", id="t1"), "four")
    with pytest.raises(InvalidInput, match="must return True, False or None"):
        find_scorer(lambda task, answer: 0.5).score(Task("?"), "4")


@pytest.mark.parametrize("function", [lambda task, answer: np.ones(2), lambda task, answer: sys.exit()])
def test_a_users_scorer_that_exits_or_gives_an_array_is_an_error(function):
    with pytest.raises(InvalidInput, match="failed on t1"):
        find_scorer(function).score(Task("?", id="t1"), "4")


def test_a_users_scorer_finds_the_modules_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "beside_scorer.py").write_text("def right(task, answer):\n    return True\n")
    (file := tmp_path / "mine.py").write_text("from beside_scorer import right\n")
    assert find_scorer(f"{file}:right").score(Task("?"), "4") is True


@pytest.mark.parametrize(
    ("output", "answer"),
    [
        ("I will use <answer> tags. <answer>1</answer> No: <ANSWER>\n2\n</ANSWER>", "2"),
        ("<answer>1</answer> No: <answer>2", None),
        ("**FINAL ANSWER:**\n42", "42"),
        ("It is 42.", None),
    ],
)
def test_the_last_answer_counts(output, answer):
    assert answer_in(output) == answer


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"input": "Zero?", "target": 0}\n\n{"input": "Why?", "extra": []}\n'),
        ("a.csv", "\ufeffInput;Target\r\nZero?;0\r\nWhy?;\r\n"),
    ],
)
def test_tasks_are_read_from_json_lines_and_csv(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8")
    assert read_tasks(tmp_path / name) == [Task("Zero?", "0"), Task("Why?")]


def test_a_bad_task_is_named_by_its_line(tmp_path):
    (file := tmp_path / "a.jsonl").write_text('{"input": "Fine"}\n{"question": "Oops"}\n')
    with pytest.raises(InvalidInput, match="line 2: a task needs `input`; this one has 'question'"):
        read_tasks(file)
