import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import onceward
from onceward.runs.files import read_lines, read_turns
from onceward.runs.policy import Policy
from onceward.runs.script import Script

SCRIPT = {
    "clock": "2026-03-02T07:00:00Z",
    "turns": [{"say": "Ça va ?", "expect": {"reply": "no", "value": 1.5}}],
}
YAML = "clock: 2026-03-02T07:00:00Z\nturns:\n  - say: Ça va ?\n    expect: {reply: no, value: 1.5}\n"
TOML = 'inputs = ["message"]  # é\nmin_clean = 2\n[tolerated]\nsampling = ["reply"]\n'
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.fixture
def saved(tmp_path):
    def save(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_read_the_same_however_they_were_saved(saved, encoding):
    as_json = json.dumps(SCRIPT, ensure_ascii=False, indent=1)
    for name, text in (("s.json", as_json), ("s.YML", YAML), ("s.txt", YAML), ("s", as_json)):
        assert Script.read(saved(name, text.replace("\n", "\r\n"), encoding)) == Script.parse(SCRIPT)
    assert Policy.read(saved("p.toml", TOML, encoding)).min_clean == 2
    assert read_lines(saved("t.jsonl", '{"a": "é"}\r\n\r\n{"a": 2}', encoding)) == [{"a": "é"}, {"a": 2}]


def test_yaml_keeps_text_as_text_and_follows_aliases(saved):
    text = "clock: 2026-03-02\nturns:\n- {say: no, expect: &e {a: 12:30, b: 007, c: true}}\n"
    text += "- {say: on, expect: {<<: *e, c: 1}}"
    first, second = Script.read(saved("s.yaml", text)).turns
    assert (first.say, first.expect, second.expect["c"]) == ("no", {"a": "12:30", "b": "007", "c": True}, 1)


@pytest.mark.parametrize(
    ("name", "text", "told"),
    [
        ("s.yaml", BOMB, "passes the limit"),
        ("s.yaml", "a: &a [*a]", "names no anchor"),
        ("s.yaml", "[" * 100_000, "nest"),
        ("s.json", "[" * 100_000, "nested deeper"),
        ("s.yaml", "a: !!python/object/apply:os.getcwd []", "line 1"),
        ("s.yaml", "a: !!bool maybe", "cannot be read as YAML"),
        ("s.yaml", YAML + "    expect: {}\n", "line 5: the key 'expect' is given twice"),
        ("s.json", '{"turns": [], "turns": []}', "given twice"),
        ("s.json", '{"clock": ', "line 1"),
        ("s.yaml", "", "a script is an object"),
        ("s.yaml", "hello", "a script is an object"),
        ("s.yaml", "clock: 2026-03-02\nturns: []", "needs turns"),
        ("s.yaml", "clock: 02/03/2026\nturns: [Hi]", "not an ISO 8601 time"),
        ("s.yaml", YAML.replace("expect", "expects"), "turn 1: .* did you mean 'expect'"),
        ("s.yaml", YAML.replace("no", "{matches: '('}"), "regular expression"),
        ("s.yaml", YAML + "without: [recal]", "did you mean 'recall'"),
    ],
    ids=lambda value: value[:20],
)
def test_a_script_that_cannot_be_trusted_is_refused_with_the_cause(saved, name, text, told):
    with pytest.raises(onceward.InvalidInput, match=told):
        Script.read(saved(name, text))


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("\n", "holds no turns"),
        ("[]", "holds no turns"),
        ('{"a": 1}\n3', "line 2"),
        ('{"a": 1}\n{"a": ', "line 2"),
        ('{"a": 1}', "line 1: this is no turn of Onceward's"),
        ('{"format": "onceward-trace/1"}', "line 1: the turn's id is damaged"),
    ],
)
def test_a_trace_that_is_none_is_refused_with_its_line(saved, text, told):
    with pytest.raises(onceward.InvalidInput, match=told):
        read_turns(saved("t.jsonl", text))


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)
SCRIPT_KEYS = [
    "clock",
    "timezone",
    "history",
    "events",
    "lessons",
    "seed",
    "temperature",
    "ranker",
    "without",
    "turns",
]
TURN_KEYS = ["say", "expect", "at", "thread", "events", "outcomes", "allow_fallbacks"]
POLICY_KEYS = ["inputs", "exact", "tolerated", "min_clean", "near_tie", "scores", "key", "amendment"]


@given(st.sampled_from(SCRIPT_KEYS), st.sampled_from(TURN_KEYS), st.sampled_from(POLICY_KEYS), anything)
def test_any_value_anywhere_is_read_or_refused_by_name(script_key, turn_key, policy_key, value):
    for parse, document in (
        (Script.parse, SCRIPT | {script_key: value}),
        (Script.parse, SCRIPT | {"turns": [{"say": "Hi", turn_key: value}]}),
        (Policy.parse, {"inputs": ["message"], policy_key: value}),
    ):
        try:
            assert len(parse(document).hash) == 16
        except onceward.InvalidInput as error:
            assert str(error)
