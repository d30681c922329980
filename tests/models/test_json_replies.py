import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onceward.models import ModelError
from onceward.models.json_replies import PARSING_CAUSES, parse_object

SCHEMA = {"type": "object", "properties": {"facts": {"type": "array"}}, "required": ["facts"]}


@pytest.mark.parametrize(
    "text",
    [
        '{"facts": ["a}"]}',
        'Sure!\n```json\n{"facts": ["a}"]}\n```\nAnything else?',
        'For the set {1, 2} and the template {name}, as in {"x": 1} or {}: {"facts": ["a}"]}',
        'A lone { and "a quote. {"facts": ["a}"]}',
        '<think>Perhaps {"facts": []}</think>{"facts": ["a}"]}',
        '{"facts": ["a}"]} That is, {"facts":["a}"]}',
    ],
)
def test_the_object_is_found_among_prose(text):
    assert parse_object(text, SCHEMA) == {"facts": ["a}"]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("There are none.", "no-json"),
        ('{"items": []}', "wrong-shape"),
        ('{"facts": null}', "wrong-shape"),
        ('{"result": {"facts": []}}', "wrong-shape"),
        ('{"facts": [{"facts": []}, {"sub', "cut-off-json"),
        ('If none, {"facts": []}. Here: {"facts": ["a', "cut-off-json"),
        ('If none, {"facts": []}. Here: {"facts": ["a",]}', "bad-json"),
        ('If none, {"facts": []}. Here: {"facts": ["a"]}', "ambiguous-json"),
        ('<think>Perhaps {"facts": []}', "cut-off-json"),
        ("{'facts': ['a']}", "bad-json"),
        ('{"facts": ["a"], "facts": []}', "bad-json"),
        ('{"facts": [NaN]}', "bad-json"),
        ('{"facts": ["\\ud83d"]}', "bad-json"),
        pytest.param('{"facts": ' + "[" * 100_000 + "]" * 100_000 + "}", "bad-json", id="deep"),
        pytest.param('{"a' * 100_000, "cut-off-json", id="many openings"),
    ],
)
def test_anything_else_is_a_labelled_failure_and_never_an_empty_answer(text, cause):
    with pytest.raises(ModelError) as raised:
        parse_object(text, SCHEMA)
    assert raised.value.cause == cause


@given(st.lists(st.text(), min_size=1), st.text("{}[]\"':, \\afcts\n", max_size=30), st.integers(0, 400))
def test_a_reply_cut_anywhere_after_any_noise_gives_the_right_object_or_a_cause(facts, noise, length):
    try:
        parsed = parse_object(noise + json.dumps({"facts": facts})[:length], SCHEMA)
    except ModelError as error:
        assert error.cause in PARSING_CAUSES
    else:
        assert parsed == {"facts": facts}
