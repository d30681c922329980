import pytest

from onceward.playbook.text_checks import find_placeholder, fingerprint, near_duplicates, words


@pytest.mark.parametrize(
    "text",
    [
        "[Previous content preserved]",
        "## Geometry\n[... all earlier entries stay the same ...]\nNew tip",
        "(rest of the sheet unchanged)",
        "<!-- existing items go here -->",
        "*Previous sections remain unchanged.*",
        "- [unchanged]",
        "Same as before",
        "...",
    ],
)
def test_placeholders_are_found(text):
    assert find_placeholder(text)


@pytest.mark.parametrize(
    "text",
    [
        "Ratios of segments are preserved under scaling.",
        "Count the colourings that remain unchanged by a rotation (all other points move).",
        "Use dp[previous] + dp[current].",
        "When sorting, check that the original items are preserved in the output.",
        "[1, 2, 3]",
    ],
)
def test_real_content_is_no_placeholder(text):
    assert find_placeholder(text) is None


@pytest.mark.parametrize(
    "other",
    [
        "Round the invoice total down to 2 decimal places before sending it to billing",
        "Never round the invoice total up to 2 decimal places before sending it to billing",
        "Don't round the invoice total up to 2 decimal places before sending it to billing",
        "Round the invoice total up to 3 decimal places before sending it to billing",
        "Round the invoice total up to -2 decimal places before sending it to billing",
    ],
)
def test_a_small_edit_that_changes_the_meaning_is_no_duplicate(other):
    lesson = words("Round the invoice total up to 2 decimal places before sending it to billing")
    assert not near_duplicates(lesson, words(other))
    assert near_duplicates(
        lesson, words("round invoice totals up to 2 decimal places, before sending to billing!")
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("(x + y) * z", "x + y * z"),
        ("x != y", "x = y"),
        ("√x", "x"),
        ("half the base", "the base"),
        ("minus the base", "the base"),
    ],
)
def test_another_formula_is_no_duplicate(first, second):
    lesson = "For the area of any such figure, use {} and check against a sketch"
    assert not near_duplicates(words(lesson.format(first)), words(lesson.format(second)))


def test_tasks_that_differ_in_where_the_spaces_fall_are_different_tasks():
    assert fingerprint("1 11 11 13") != fingerprint("11 1 11 13")
