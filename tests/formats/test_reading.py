import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onceward import InvalidInput, NotFound
from onceward.formats import limits
from onceward.formats.parsers import json_stream, read_json_lines, read_records, read_text
from tests.support.formats import json_lines, write

TABLE = 'site,count,note\nZürich,3,"one, two"\nKöln,4,café\n'
ROWS = [{"site": "Zürich", "count": "3", "note": "one, two"}, {"site": "Köln", "count": "4", "note": "café"}]


def values(path):
    return [record.value for record in read_records(path)]


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "mac-roman"]
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_read_alike(tmp_path, encoding, line_end):
    assert values(write(tmp_path, TABLE.replace("\n", line_end).encode(encoding))) == ROWS


def test_a_cyrillic_code_page_is_detected(tmp_path):
    text = "Давление в третьем насосе выше предела, требуется проверка обратного клапана\n" * 3
    assert read_text(write(tmp_path, text.encode("cp1251"))) == text


def test_a_stray_byte_in_utf8_is_reported_by_line(tmp_path):
    with pytest.raises(InvalidInput, match=r"line 4: this is not utf-8"):
        values(write(tmp_path, TABLE.encode() + b"Oslo,5,\xff\n"))


@pytest.mark.parametrize(
    "untidy",
    [
        "site;count;note\nZürich;3;one, two\nKöln;4;café",
        "site\tcount\tnote\nZürich\t3\tone, two\nKöln\t4\tcafé\n",
        "site|count|note\nZürich|3|one, two\nKöln|4|café\n",
        "sep=;\nsite;count;note\nZürich;3;one, two\nKöln;4;café\n",
        "Sites, by count\n\n" + TABLE,
        "Monthly report,,\nExported,2025-03-01 10:00,\n,,\n" + TABLE,
        "Owner,Ana\n" + TABLE,
        "# made by a script\n" + TABLE + "# the end\n",
        "\n\n" + TABLE.replace("\n", "\n,,\n\n"),
        'site, count, note\nZürich, 3, "one, two"\n Köln , 4, café\n',
        'site,count,note\nZürich,3,"one, two",\nKöln,4,café,,\n',
        'site,count,note\nZürich,3,"one, two"\n\ufeffsite,count,note\nKöln,4,café\n',
    ],
)
def test_an_untidy_table_gives_the_rows_of_a_tidy_one(tmp_path, untidy):
    assert values(write(tmp_path, untidy)) == ROWS


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("Report,Sales\nOwner,Ana\ndate,amount\n2025-01-01,3\n", ["date", "amount"]),
        ("time,message\nsoon,a\n2025-01-01,b\n", ["time", "message"]),
        ("date,2023,2024\n2025-01-01,3,4\n", ["date", "2023", "2024"]),
        ("name,,remark\nAna,x,hi\nBo,y,ho\nCy,z,ha\n", ["name", "column_2", "remark"]),
    ],
)
def test_the_header_is_told_from_the_rows_around_it(tmp_path, content, columns):
    assert list(values(write(tmp_path, content))[0]) == columns


def test_a_row_knows_the_line_on_which_it_starts(tmp_path):
    path = write(tmp_path, 'Title\n\na,b\n1,"two\nlines"\n\n2,x\n')
    assert [record.line for record in read_records(path)] == [4, 7]


def test_no_column_is_lost_to_a_repeated_or_missing_name(tmp_path):
    assert values(write(tmp_path, ",a,a\n0,1,2\n")) == [{"column_1": "0", "a": "1", "a_3": "2"}]


def test_quotes_in_an_unquoted_tsv_are_characters(tmp_path):
    path = write(tmp_path, 'n\ttext\n1\t"GET /" failed\n2\t"unclosed\n3\tend\n')
    assert [row["text"] for row in values(path)] == ['"GET /" failed', '"unclosed', "end"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,x\n2,x,y\n3,x\n", "line 3: the header has 2 columns, but this row has 3"),
        ("a,b,c\n1,x,y\n2,x,y\n3,x", "line 4: the header has 3 columns, but this row has 2"),
        ('a,b\n1,x\n2,"open\n3,x\n', "line 3: a quoted cell is not closed"),
        ("2025-01-01,5,x\n2025-01-02,6,y\n", "has no header"),
        ('{"a": 1}\n\n{"a": }\n', "line 3: this is not valid JSON"),
        ('{"a": 1}\n{"a": 2\n{"a": 3}\n', "line 2: this is not valid JSON"),
        ('[{"a": 1},\n{"a": 2}', "line 2: this is not valid JSON: the file is cut off"),
        ('{"a": 1}\n7\n', "line 2: expected a JSON object"),
        pytest.param('{"a": ' + "[" * 100_000, "nested deeper", id="deep"),
        pytest.param('{"a": ' + "[" * 500 + "]" * 500 + "}", "nested deeper", id="less-deep"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "save it as CSV"),
        (bytes(range(256)), "not a text file"),
        pytest.param(gzip.compress(TABLE.encode())[:-12], "damaged or cut off", id="gzip"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(tmp_path, content, message):
    with pytest.raises(InvalidInput, match=rf"file\.csv.*{message}"):
        values(write(tmp_path, content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(NotFound, match=r"gone\.csv"):
        values(tmp_path / "gone.csv")


@pytest.mark.parametrize(
    "content",
    [
        json_lines(*ROWS),
        json.dumps(ROWS, indent=2),
        json.dumps({"count": 2, "results": ROWS}),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        pytest.param(gzip.compress(json_lines(*ROWS).encode()), id="gzip"),
    ],
)
def test_json_records_are_found_in_any_wrapping(tmp_path, content):
    assert values(write(tmp_path, content)) == ROWS


def test_a_line_with_a_list_of_its_own_is_not_unwrapped(tmp_path):
    lines = [{"results": [{"a": 1}]}, {"results": [{"a": 2}]}]
    assert values(write(tmp_path, json_lines(*lines))) == lines


def test_a_whole_number_past_64_bits_keeps_its_digits(tmp_path):
    path = write(tmp_path, json_lines({"small": 2**63 - 1, "large": 2**80}))
    assert values(path) == [{"small": 2**63 - 1, "large": str(2**80)}]


@pytest.mark.parametrize(
    "content", ["a,b\n1," + "x" * 5_000, '{"a": 1}\n{"a": "' + "x" * 5_000], ids=["csv", "json"]
)
def test_a_record_past_the_limit_is_refused(tmp_path, monkeypatch, content):
    monkeypatch.setattr(limits, "RECORD_CHARACTERS", 1_000)
    with pytest.raises(InvalidInput, match="line 2: a record is longer than the limit"):
        values(write(tmp_path, content))


@pytest.mark.parametrize(
    "content", ["a,b\n1,2\n" + "," * 5_000, '{"a": [' + "{}," * 500], ids=["csv", "json"]
)
def test_a_record_of_too_many_parts_is_refused(tmp_path, monkeypatch, content):
    monkeypatch.setattr(limits, "RECORD_PARTS", 100)
    with pytest.raises(InvalidInput, match="more parts than the limit"):
        values(write(tmp_path, content))


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False)
    | st.text(max_size=9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=100)
@given(st.lists(JSON, max_size=5), st.integers(1, 9))
def test_values_and_lines_do_not_depend_on_where_a_block_ends(tmp_path_factory, written, block):
    path = write(tmp_path_factory.getbasetemp(), json_lines(*written), "blocks.jsonl")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_BLOCK_CHARACTERS", block)
        assert [(record.line, record.value) for record in read_json_lines(path)] == list(
            enumerate(written, 1)
        )


@pytest.mark.parametrize("cell", ["1,50 kr", "red,hot,new"])
def test_commas_in_every_row_do_not_hide_the_true_header(tmp_path, cell):
    content = f"site;value\nOslo;{cell}\nBergen;{cell}\n"
    assert values(write(tmp_path, content)) == [{"site": site, "value": cell} for site in ("Oslo", "Bergen")]
