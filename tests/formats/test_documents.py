import tracemalloc

import pytest

from onceward import InvalidInput
from onceward.formats import limits
from onceward.formats.parsers import read_records
from onceward.formats.parsers.documents import read_document
from tests.support.formats import write


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '```json\n{"a": 1}\n```', "Markdown fence"),
        ("a.json", '// mine\n{"a": 1}', "no comments"),
        ("a.json", '{"a": 1,\n}', "comma"),
        ("a.json", " \n", "is empty"),
        ("a.yaml", "```yaml\na: 1\n```", "Markdown fence"),
        ("a.yaml", "a:\n\tb: 1\n", "spaces, not tabs"),
        ("a.yaml", "a:\xa01\nb: 2\n", "no-break space"),
        ("a.toml", "a." * 65 + "b = 1", "nested deeper"),
        ("a.toml", "x = {" + '"a" . ' * 65 + "b = 1}", "nested deeper"),
    ],
    ids=range(9),
)
def test_a_documents_fault_is_named(tmp_path, name, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_document(write(tmp_path, content, name), default="yaml")


def test_a_document_past_the_limit_is_not_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_CHARACTERS", 1_000)
    path = write(tmp_path, "# remark\n" * 10**6, "a.yaml")
    tracemalloc.start()
    try:
        with pytest.raises(InvalidInput, match="longer than the limit of 1,000 characters"):
            read_document(path, default="yaml")
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "content",
    [
        "a,b\n" + "1,x\n" * 70_000 + ('"\n",' + "x," * 400) * 20,
        '{"a": 1}\n{"a": [' + "1, " * 300_000 + "1]}",
        "{" + ", ".join(f'"k{n}": {[1] * 400}' for n in range(20)) + "}",
    ],
    ids=["cells over many lines", "values of a list", "values under many keys"],
)
def test_the_parts_of_a_record_are_counted_however_they_are_spread(tmp_path, monkeypatch, content):
    monkeypatch.setattr(limits, "RECORD_PARTS", 5_000)
    with pytest.raises(InvalidInput, match="more parts than the limit of 5,000"):
        list(read_records(write(tmp_path, content)))
