import csv
import io
import random
import re
from contextlib import ExitStack
from datetime import UTC
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onceward import InvalidInput
from onceward.core.time_spellings import CERTAIN, read_spelling
from onceward.formats import ids, import_files, read_events
from onceward.formats.items import Options, Remarks
from onceward.formats.logs.amounts import LIKE_AN_AMOUNT, amount_in
from onceward.formats.logs.times import TimeColumn
from onceward.formats.parsers import tables
from onceward.formats.parsers.sources import file_source
from onceward.formats.parsers.tables import Block
from onceward.formats.parsers.text import TextFile
from tests.support.formats import causes, imported, json_lines, skipped, write


def events_of(tmp_path, content):
    return list(read_events(write(tmp_path, content)))


def data_of(tmp_path, content):
    return [event.get("data") for event in events_of(tmp_path, content)]


def quoted(rows, separator=",", quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Date", ["14 April 1205", "June 1205", "31 January 1206"]),
        ("Date", ["14 April 1205", "June 1205", "31 June 1208"]),
        ("Born", ["1 May 1900"] * 120 + ["", "1901"]),
        ("Date", ["9 June", "10 June"]),
        ("Date", ["3–5 June 2007", "10–12 June 2007"]),
        ("Date", ["2007", "2008"]),
        ("Time", ["2:09:26", "2:10:01", "DNF"]),
        ("Time", ["1:52.34", "58.25"]),
        ("Time", ["1h 23m 45s", "1h 25m 02s"]),
        ("Day", ["Monday", "Tuesday"]),
        ("Release date", ["2001-03-14", "", "2003-01-20", "TBA"]),
    ],
)
def test_a_column_that_is_only_named_like_a_time_stays_in_data(tmp_path, name, cells):
    events = events_of(tmp_path, quoted([["who", name], *(["Ada", cell] for cell in cells)]))
    assert [str(event["data"].get(name, "")) for event in events] == cells
    assert not any("at" in event for event in events)


def test_the_report_says_which_column_gave_no_time(tmp_path):
    _, report = imported(tmp_path, "text,Date\nheat,9 June\n")
    assert causes(report) == {"undated", "time-unused"}


@pytest.mark.parametrize("name", ["Date", "Order date"])
def test_a_spreadsheets_serial_dates_name_their_flag(tmp_path, name):
    table = f"{name},item\n45730,chair\n45731,desk\n"
    with pytest.raises(InvalidInput, match="--time-format excel"):
        events_of(tmp_path, table)
    assert imported(tmp_path, table, time_format="excel")[0][1]["at"] == "2025-03-15T00:00:00Z"


@pytest.mark.parametrize("rows", [[["Elm", 310, 1950]], [["Elm", "open", "shut"], ["Oak", "shut", "open"]]])
def test_years_can_head_columns(tmp_path, rows):
    header = ["School", "2007", "2008"]
    assert data_of(tmp_path, quoted([header, *rows])) == [dict(zip(header, row, strict=True)) for row in rows]


@pytest.mark.parametrize(
    "table",
    [
        "Ada,34,red\nBo,35,blue\n",
        "Ada,1990,2005\nBo,1985,2001\n",
        "Ada,red,admin\nBo,red,admin\nCy,blue,user\n",
        "web-1,up\nweb-2,down\nweb-3,up\n",
        "ada@example.com,red\nbo@example.com,blue\n",
        "School,2007\nElm,open\nOak,shut\n",
    ],
)
def test_a_header_in_doubt_is_refused_and_the_flag_settles_it(tmp_path, table):
    with pytest.raises(InvalidInput, match="--header 0"):
        events_of(tmp_path, table)
    lines = table.count("\n")
    events, _ = imported(tmp_path, table, header=0)
    assert (len(events), events[0]["data"]["column_1"]) == (lines, table.split(",")[0])
    assert imported(tmp_path, table, header=1)[1].added == lines - 1


def test_a_header_line_that_holds_no_row_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="line 2: --header names this line"):
        imported(tmp_path, "a,b\n\n1,2\n", header=2)


@pytest.mark.parametrize(
    "units",
    [
        ",,°C,mm",
        ",,-,",
        "----,----,----,----",
        "yyyy-mm-dd,,deg,mm",
        ",-,[degrees],",
        ",,Celsius,millimetres",
    ],
)
def test_a_row_of_units_is_skipped_and_counted(tmp_path, units):
    events, report = imported(tmp_path, f"date,site,heat,rain\n{units}\n2025-03-14,Oslo,3.5,12\n")
    assert [event["data"] for event in events] == [{"site": "Oslo", "heat": 3.5, "rain": 12}]
    assert skipped(report) == {"units": 1}


def test_a_first_row_with_a_word_for_a_number_is_data(tmp_path):
    assert len(events_of(tmp_path, "site,heat,rain\nOslo,unknown,unknown\nBonn,3,12\n")) == 2


@pytest.mark.parametrize(("last", "count"), [("Total,5", 2), ("Total,40", 3)])
def test_without_times_a_total_is_known_by_adding_up(tmp_path, last, count):
    assert len(events_of(tmp_path, f"firm,wells\nAcme,2\nBorex,3\n{last}\n")) == count


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        ("a,1 b,2 Subtotal,3 c,4 Subtotal,4 Total,7", [1, 2, 4]),
        ("a,1 b,2 North_Total,3 c,4 d,5 South_Total,9 Grand_Total,12", [1, 2, 4, 5]),
        ("a,1 b,2 Total,3 c,4", [1, 2, 4]),
        ("a,1 b,2 Total,9 c,4", [1, 2, 9, 4]),
        ("a,2 Total,2 c,4", [2, 2, 4]),
    ],
)
def test_without_times_subtotals_are_known_by_adding_up(tmp_path, rows, kept):
    events, report = imported(tmp_path, "firm,wells\n" + rows.replace(" ", "\n").replace("_", " ") + "\n")
    assert [event["data"]["wells"] for event in events] == kept
    assert skipped(report).get("total", 0) == len(rows.split()) - len(kept)


@pytest.mark.parametrize(
    ("ending", "rows", "notes"),
    [
        ("Closing balance:,115.50", 2, 1),
        ("Made for you by Acme Bank,,\nPage 1,,", 2, 2),
        ("Cy,,\nSource: our survey,,", 3, 1),
        ("(2 rows)", 2, 1),
        ("\nConfidential", 2, 1),
        (",,\nConfidential,,", 2, 1),
        ("\nCy,Bonn,3\n\nDi,,", 4, 0),
        ("Some,,\n,like to write down here,", 2, 2),
        ("Cy,,\n\n,like to write down here,", 3, 1),
        ("Cy,,", 3, 0),
        ("Note: by post,,\nCy,Bonn,3", 4, 0),
    ],
)
def test_notes_below_the_last_row_are_skipped_and_counted(tmp_path, ending, rows, notes):
    _, report = imported(tmp_path, f"who,city,n\nAda,Oslo,1\nBo,Rome,2\n{ending}\n")
    assert (report.added, skipped(report).get("footer", 0)) == (rows, notes)


def test_a_last_row_that_is_cut_short_is_no_note(tmp_path):
    with pytest.raises(InvalidInput, match="line 3: the header has 3 columns"):
        events_of(tmp_path, "who,city,n\nAda,Oslo,1\nBo,Ro")


def test_the_half_of_the_day_may_have_a_column_of_its_own(tmp_path):
    events = events_of(tmp_path, "date,time,half,n\n2025-03-14,9:47,PM,1\n2025-03-15,9:47,AM,2\n")
    assert [(event["at"].hour, event["data"]) for event in events] == [(21, {"n": 1}), (9, {"n": 2})]


@pytest.mark.parametrize("mark", [" ", "^"])
def test_columns_with_a_rare_separator_are_not_taken_for_one(tmp_path, mark):
    table = "who age city\nAda 34 Oslo\nBo 35 Bonn\n".replace(" ", mark)
    with pytest.raises(InvalidInput, match=r"seem to be parted by.*--header 1"):
        imported(tmp_path, table, "staff.csv")
    assert imported(tmp_path, table, "staff.csv", header=1)[1].added == 2


POSTS = {f"p{n}": {"ts": 1741964966 + n, "text": "hello there"} for n in range(2)}


@pytest.mark.parametrize(("export", "path"), [(POSTS, "*"), ({"version": 2, "posts": POSTS}, "posts.*")])
def test_records_that_lie_under_their_keys_are_refused_with_the_flag(tmp_path, export, path):
    with pytest.raises(InvalidInput, match=re.escape(f"--records '{path}'")):
        events_of(tmp_path, json_lines(export))
    events, _ = imported(tmp_path, json_lines(export), records=path)
    assert [event["at"][-3:] for event in events] == ["26Z", "27Z"]
    assert "p1" in events[1]["data"].values()


@pytest.mark.parametrize(
    "table",
    [
        {"columns": ["who", "n"], "data": [["Ada", 1], ["Bo", 2]]},
        {"who": ["Ada", "Bo"], "n": [1, 2]},
        {"who": {"0": "Ada", "1": "Bo"}, "n": {"0": 1, "1": 2}},
    ],
)
def test_a_table_within_one_json_object_is_not_stored_as_one_event(tmp_path, table):
    with pytest.raises(InvalidInput, match=r"seems to hold a table.*--format jsonl"):
        events_of(tmp_path, json_lines(table))
    assert imported(tmp_path, json_lines(table | {"message": "the staff"}))[1].added == 1


def test_a_comma_parts_thousands_where_commas_part_cells(tmp_path):
    table = 'text,seats\nArena,"27,000"\n'
    (event,), report = imported(tmp_path, table)
    assert (event["data"], causes(report)) == ({"seats": 27_000}, {"thousands", "undated"})
    assert imported(tmp_path, table, decimal="comma")[0][0]["data"] == {"seats": 27}


ISSUES = """Key,Created,Summary,Labels,Labels,Labels
OPS-1,2025-03-20 10:00,Renew the certificate,billing,,
OPS-2,2025-03-21 10:00,Fix the footer,urgent,billing,web
OPS-3,2025-03-22 10:00,Check the export,,,
"""


def test_columns_of_one_name_side_by_side_are_one_list(tmp_path):
    events, report = imported(tmp_path, ISSUES)
    assert [event["data"].get("Labels") for event in events] == [
        ["billing"],
        ["urgent", "billing", "web"],
        None,
    ]
    assert causes(report) == {"repeated-column"}
    assert imported(tmp_path, ISSUES, mapping={"tags": "Labels"})[0][1]["tags"] == [
        "urgent",
        "billing",
        "web",
    ]


def test_columns_of_one_name_that_stand_apart_stay_apart(tmp_path):
    (event,), report = imported(tmp_path, "low,high,low,high\n1,2,3,4\n")
    assert event["data"] == {"low": 1, "high": 2, "low_3": 3, "high_4": 4}
    assert "repeated-column" in causes(report)


@pytest.mark.parametrize(
    ("cells", "amounts"),
    [
        (["1,200.50 CR", "45.20 DR", "0.00"], [1200.5, -45.2, 0]),
        (["45.20", "12.00CR"], [45.2, -12]),
        (["45.20", "12.00 Dr."], [45.2, -12]),
        (["1.200,50 H", "45,20 S"], [1200.5, -45.2]),
        (["$ (45.20)", "($3.10)", "$-1", "- $2"], [-45.2, -3.1, -1, -2]),
        (["(1,200)", "3.5"], [-1200, 3.5]),
        (["12,50+", "45,20 -", "– 3,10", "7,-"], [12.5, -45.2, -3.1, 7]),
        (["4.5-", "3"], [-4.5, 3]),
        (["45,20- EUR", "+1.200,50 EUR"], [-45.2, 1200.5]),
        (["Rs. 1,20,000.00", "Rs. 45"], [120_000, 45]),
        (["AUD 12.50", "-3.00 AUD"], [12.5, -3]),
        (["12 kg", "3.5kg"], [12, 3.5]),
        (["12 kg", "3 g"], ["12 kg", "3 g"]),
        (["1990s", "12A", "EUR100"], ["1990s", "12A", "EUR100"]),
    ],
)
def test_amounts_are_read_as_statements_write_them(tmp_path, cells, amounts):
    table = quoted([["who", "amount"], *(["Ada", cell] for cell in cells)], "\t")
    assert [data["amount"] for data in data_of(tmp_path, table)] == amounts


STATEMENT = """Konto;BLZ code;Valuta;Buchungstag;Zweck;Betrag
1234567890;20-11-09;17.03.25;14.03.25;Miete im März;-850,00
1234567890;20-11-09;18.03.25;15.03.25;Lohn im März;2.500,00
;;;;Kontostand;1.650,00
"""


def test_a_statement_is_dated_by_its_booking_and_not_by_its_account(tmp_path):
    with pytest.raises(InvalidInput, match=r"Buchungstag are ambiguous.*--time-format dmy for 14 March 2025"):
        events_of(tmp_path, STATEMENT)
    events, report = imported(tmp_path, STATEMENT, time_format="dmy")
    assert [(event["at"][:10], event["data"]["Betrag"]) for event in events] == [
        ("2025-03-14", -850),
        ("2025-03-15", 2500),
    ]
    assert skipped(report) == {"total": 1}


def test_a_number_is_a_date_where_its_column_says_that_something_happened(tmp_path):
    (event,) = events_of(tmp_path, "Account,Posted,Amount\n1612345678,20250314,45.20 OD\n")
    assert (event["at"].day, event["data"]) == (14, {"Account": 1612345678, "Amount": -45.2})


def test_json_whose_text_lies_in_lists_is_refused_with_the_flag(tmp_path):
    lines = json_lines(*({"ts": 1741964966 + n, "parts": [{"text": "hello there"}]} for n in range(2)))
    with pytest.raises(InvalidInput, match="--map text="):
        events_of(tmp_path, lines)
    assert imported(tmp_path, lines, mapping={"text": ""})[1].added == 2


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("2025-02-30 10:00:00,a,b", {}, "2025-02-30"),
        ("2025-03-14 25:00:00,a,b", {}, "25:00"),
        (f"2025-03-14 10:00:00,{'x' * 1_001},b", {"mapping": {"subject": "who"}}, "the limit is 1,000"),
        ("2025-03-14 10:00:00,fact,b", {"mapping": {"kind": "who"}}, "kept for changes of state"),
    ],
    ids=["day", "hour", "name", "kind"],
)
def test_a_fault_in_a_later_block_names_its_line_and_stores_nothing(
    store, tmp_path, monkeypatch, row, options, message
):
    monkeypatch.setattr(tables, "_BLOCK_CHARACTERS", 200)
    table = "time,who,message\n" + "2025-03-14 10:00:00,Ada,up\n" * 40 + f"{row}\n"
    with pytest.raises(InvalidInput, match=f"line 42: .*{message}"):
        import_files(store, "test", write(tmp_path, table), **options)
    assert store.memories() == []


def test_rows_stored_in_bulk_are_those_that_extend_stores(store, tmp_path):
    rows = [["at", "text", "kind", "tags", "n"], ["2025-03-14T10:00:00+01:00", 'é\n"', "", "a;b", ""]]
    path = write(tmp_path, quoted([*rows, ["2025-03-15T10:00:00Z", "", "alert", "", "2.5"]]))
    bulk, single = store.memory("bulk"), store.memory("single")
    for memory in (bulk, single):
        memory.append("first", id="first", at="2025-01-01")
    bulk.stats.declare("total", "sum", "n")
    import_files(store, "bulk", path)
    single.extend(read_events(path))
    assert list(bulk.export()) == list(single.export())
    assert (bulk.count().value, bulk.stats.declared("total").value, bulk.verify().ok) == (3, 2.5, True)


CELLS = st.lists(st.sampled_from([*'ab ,,"\n\\é😀\x7f\x01\t', "1", "ok"]), max_size=3).map("".join)


@settings(max_examples=120)
@given(st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=8), st.integers(1, 40), st.sampled_from([0, 1]))
def test_rows_lines_and_ids_do_not_depend_on_where_a_block_ends(tmp_path_factory, rows, size, quoting):
    header = ("zone", "name", "kind")
    path = write(tmp_path_factory.getbasetemp(), "sep=,\n" + quoted([header, *rows], quoting=quoting))
    expected, line = [], 3
    for row in rows:
        if any(cells := [cell.strip() for cell in row]):
            expected.append((line, dict(zip(header, cells, strict=True))))
        line += 1 + "".join(row).count("\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "_BLOCK_CHARACTERS", size)
        patch.setattr(ids, "_COUNTS_IN_MEMORY", 2)
        patch.setattr(ids, "_FILTER_BITS", 8)
        table = tables.Table(TextFile(file_source(path, ExitStack()), "utf-8"), header_line=2)
        assert [(record.line, record.value) for record in table.rows()] == expected
        by_block, by_row = ids.ContentIds(), ids.ContentIds()
        assert [found for block in table.blocks() for found in by_block.of_rows(block.cells)] == [
            by_row.of({name: cell for name, cell in row.items() if cell}) for _, row in expected
        ]
        by_block.close()
        by_row.close()


@pytest.mark.parametrize("zone", [UTC, ZoneInfo("America/New_York")], ids=str)
@pytest.mark.parametrize(
    "pattern",
    [
        *(
            "%Y-%m-%dT%H:%M:%S",
            "%Y-%m-%d %H:%M:%S.%f",
            "%Y-%m-%dT%H:%M:%S-03:30",
            "%Y-%m-%d %H:%M",
            "%Y-%m-%d",
        ),
        *("%d.%m.%Y %H:%M:%S,%f", "%d/%b/%y %I:%M %p", "%a %b %d %H:%M:%S %Y", "{seconds}", "{seconds}123"),
    ],
)
def test_the_short_cuts_for_times_agree_with_the_general_reader(zone, pattern):
    seconds = random.Random(0).sample(range(10**9, 18 * 10**8), 200)
    texts = [read_spelling(str(n), UTC)[CERTAIN].strftime(pattern).format(seconds=n) for n in seconds]
    block, column = Block("file", range(200), {}), TimeColumn("time", Options(zone=zone))
    column.observe_all(block, texts)
    column.settle()
    readings = [read_spelling(text, zone) for text in texts]
    moments = [found.get(CERTAIN) or found["dmy"] for found in readings]
    expected = [moment if moment.tzinfo else moment.replace(tzinfo=zone) for moment in moments]
    assert column.read_all(block, texts, Remarks()) == expected


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*"0123.,-+() $€%e−’", "000", "CR", "kg", "EUR", "１", "²"]), max_size=8).map(
        "".join
    )
)
def test_an_amount_has_the_digits_of_its_cell(cell):
    assert not amount_in(cell) or re.fullmatch(LIKE_AN_AMOUNT, cell)
    if (amount := amount_in(cell)) and "e" not in cell:
        digits = "".join(str(int(character)) for character in cell if character.isdecimal())
        for value in amount.values.values():
            written = f"{abs(value):.25f}" if value == int(value) else repr(abs(value)).partition("e")[0]
            assert written.replace(".", "").strip("0") == digits.strip("0") or len(digits) > 15
