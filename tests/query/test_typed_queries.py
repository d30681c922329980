"""Typed queries on the shapes of data that invite a confident wrong answer."""

import sys
from datetime import UTC, datetime, timedelta

import pytest

from onceward import InvalidInput, Query

ORDERS = [
    {"shop": "a", "items": [{"sku": "kettle", "quantity": 1}, {"sku": "cup", "quantity": 10}]},
    {"shop": "b", "items": [{"sku": "kettle", "quantity": 2}]},
]
CONCERTS = "band,seats\nAbba,100\nBlur,250\n"
SALES = "When,Description,Quantity\n2026-03-01 09:00,Mug,2\n2026-03-02 09:00,Lamp,1\n2026-03-03 09:00,Mug,4\n"


def causes(result):
    return [note.cause for note in result.notes]


def both(memory, **query):
    """The query's value, which its SQL must give too."""
    result = memory.query(query)
    rows = memory.sql(result.sql)
    assert (dict(rows.rows) if "by" in query and "give" not in query else rows.value) == result.value
    return result.value


def test_the_fields_of_one_item_stay_together(holding):
    memory = holding(*ORDERS)
    assert both(memory, op="sum", field="items.quantity", by="items.sku") == {"cup": 10, "kettle": 3}
    assert both(memory, op="sum", field="items.quantity", filter={"data": {"items.sku": "kettle"}}) == 3
    many_kettles = {"items.sku": "kettle", "items.quantity": {"gt": 5}}
    assert both(memory, op="count", filter={"data": many_kettles}) == 0
    assert list(memory.events(data=many_kettles)) == []
    assert memory.forget(data=many_kettles).events == 0
    assert (
        both(memory, op="max", field="items.quantity", filter={"data": {"items.sku": "kettle"}}, give="shop")
        == "b"
    )
    assert memory.stats.declare("kettles", "sum", "items.quantity", data={"items.sku": "kettle"}).value == 3


def test_two_values_of_one_field_ask_about_two_items(holding):
    assert both(holding(*ORDERS), op="count", filter={"data": {"items.sku": {"all": ["kettle", "cup"]}}}) == 1


def test_an_order_counts_once_however_many_of_its_items_match(holding):
    memory = holding({"fee": 5, "items": [{"sku": "cup", "quantity": 1}, {"sku": "cup", "quantity": 1}]})
    where = {"data": {"items.quantity": 1}}
    assert both(memory, op="count", by="items.sku", filter=where) == {"cup": 1}
    assert both(memory, op="sum", field="fee", by="items.sku", filter=where) == {"cup": 5}
    assert both(memory, op="sum", field="items.quantity", by="items.sku") == {"cup": 2}


@pytest.mark.parametrize("gap", ["expiry", "retraction"])
def test_a_spell_begins_anew_after_a_gap(holding, gap):
    memory, (january, february, june) = (
        holding(),
        (datetime(2025, month, 1, tzinfo=UTC) for month in (1, 2, 6)),
    )
    memory.state.commit(
        "pump-1", "status", "running", at=january, valid_until=february if gap == "expiry" else None
    )
    if gap == "retraction":
        memory.state.retract("pump-1", "status", at=february)
    for at in (june, june + timedelta(9)):
        memory.state.commit("pump-1", "status", "running", at=at)
    since = {"op": "history", "subject": "pump-1", "field": "status", "value": "running", "give": "since"}

    assert (both(memory, **since, n=-1), both(memory, **since, n=1)) == (june, january)
    assert causes(memory.query(since)) == ["several-matches"]


def test_a_fact_that_is_a_list_has_each_of_its_members(holding):
    memory = holding()
    for subject, status in {"pump-1": ["running", "noisy"], "pump-2": "running", "pump-3": ["off"]}.items():
        memory.state.commit(subject, "status", status)
    assert both(memory, op="subjects", field="status", value="running", give="count") == 2
    assert both(memory, op="fact", subject="pump-1", field="status", value="noisy") is True
    assert both(memory, op="history", subject="pump-3", field="status", value="off") is True
    rows = memory.sql("select count(*) from facts where value = 'running'")
    assert not rows.exact
    assert "members" in rows.notes[-1].message


def test_an_events_time_equals_any_spelling_of_it(holding):
    memory = holding(timezone="Europe/Paris")
    memory.append("x", at="2025-10-26T00:30:00Z")
    for value, is_it in {
        "2025-10-26T00:30:00Z": True,
        "2025-10-26T02:30:00+02:00": True,
        "2025-10-26 02:30": True,
        "2025-10-26T02:30:00+01:00": False,
    }.items():
        assert both(memory, op="nth", n=1, give="at", value=value) is is_it
    with pytest.raises(InvalidInput, match="ISO 8601"):
        memory.query({"op": "nth", "n": 1, "give": "at", "value": "noon"})


def test_stats_run_gives_the_part_that_is_asked_for(holding):
    memory = holding({"shop": "a"}, {"shop": "b"}, {"shop": "b"})
    assert memory.stats.run(Query("count", by="shop", give="most")).value == "b"
    assert memory.stats.run(Query("nth", n=1, give="shop")).value == "a"
    assert memory.stats.run(Query("count", give="any")).value is True


@pytest.mark.parametrize(
    "query",
    [
        Query("count", by="shop", give="banana"),
        Query("count", give="most"),
        Query("sum", field="n", give="any"),
        Query("max", field="n", give="banana"),
    ],
)
def test_a_part_that_a_result_does_not_have_is_an_error(holding, query):
    memory = holding({"shop": "a", "n": 1})
    for run in (memory.stats.run, memory.query):
        with pytest.raises(InvalidInput, match="cannot give"):
            run(query)


@pytest.mark.parametrize(("stored", "asked"), [("Zoe\u0308", "Zoë"), ("Zoë", "Zoe\u0308")])
def test_an_accent_matches_in_either_form(holding, stored, asked):
    memory = holding()
    memory.append(f"Passport of {stored}", subject=stored, tags=[stored], data={"name": stored})
    for where in (
        {"contains": asked.upper()},
        {"contains": {"word": asked}},
        {"contains": {"cased": asked}},
        {"subject": asked},
        {"tags": [asked]},
        {"data": {"name": {"gte": asked, "lte": asked}}},
    ):
        assert both(memory, op="count", filter=where) == 1, where
    assert memory.forget(contains=asked).events == 1


@pytest.mark.parametrize(
    "where", [{"data": {"payment": "card"}}, {"data": {"payment": "csh"}}, {"subject": ""}]
)
def test_a_zero_from_a_guessed_value_is_not_exact(holding, where):
    result = holding({"payment": "credit card"}, {"payment": "cash"}).query({"op": "count", "filter": where})
    assert (result.value, result.exact) == (0, False)


def test_rows_of_a_table_with_no_time_column_have_no_time(imported):
    memory = imported(CONCERTS)
    for query, value in (
        ({"op": "nth", "n": -1, "give": "at"}, None),
        ({"op": "max", "field": "seats", "give": "at"}, None),
        ({"op": "count", "filter": {"since": "2026-03-18"}}, 0),
        ({"op": "count", "by": "day"}, {}),
        ({"op": "rate", "per": "day"}, None),
    ):
        assert both(memory, **query) == value
        assert not (result := memory.query(query)).exact
        assert "no-time" in causes(result)
    assert causes(memory.sql("select max(ts) from events")) == ["no-time"]
    assert memory.sql("select sum(seats) from events").exact
    assert memory.stats.sum("seats").exact
    assert "no-time" in causes(memory.stats.declare("daily", by="day"))
    assert "- ts" not in memory.schema().text


def test_rows_with_no_time_do_not_stretch_a_rate_or_pass_for_neighbours(imported):
    memory = imported(CONCERTS)
    memory.extend({"text": "x", "kind": "call", "at": f"2026-01-0{day}"} for day in (1, 3))
    assert both(memory, op="rate", per="day", filter={"kind": "call"}) == 1
    assert "no-time" in causes(memory.stats.after(n=-1, kind="call"))


def test_the_columns_that_became_the_text_and_the_time_keep_their_names(imported):
    memory = imported(SALES, mapping={"text": "Description"})
    assert both(memory, op="sum", field="Quantity", by="Description") == {"Lamp": 1, "Mug": 6}
    assert both(memory, op="count", by="text") == {"Lamp": 1, "Mug": 2}
    assert both(memory, op="count", filter={"data": {"Description": "Mug"}}) == 2
    assert both(memory, op="max", field="Quantity", give="When") == datetime(2026, 3, 3, 9, tzinfo=UTC)
    assert memory.sql('select bool_and("When" = ts and Description = text) from events').value is True


def test_a_column_may_be_data_in_one_file_and_the_text_in_the_next(imported):
    memory = imported("When,Note,Description\n2026-02-01 09:00,first,Vase\n", mapping={"text": "Note"})
    memory.stats.declare("mugs", data={"Description": "Mug"})
    assert both(memory, op="count", by="Description") == {"Vase": 1}
    imported(SALES, memory.name, mapping={"text": "Description"})

    assert both(memory, op="count", by="Description") == {"Lamp": 1, "Mug": 2, "Vase": 1}
    assert "renamed-field" in causes(memory.stats.declared("mugs"))


def test_a_files_headers_go_with_its_last_row(imported):
    memory = imported(SALES, mapping={"text": "Description"})
    memory.retention.set("*", timedelta(0))
    memory.retention.apply(scrub=False)
    assert "Description" not in memory.sql("select * from events").columns


def test_importing_a_file_again_can_rename_its_rows(shared_store, tmp_path):
    from onceward.formats import import_files

    (tmp_path / "sales.csv").write_text(SALES)
    for rows, noun in ((None, "sales"), ("orders", "orders")):
        import_files(shared_store, "renamed rows", tmp_path / "sales.csv", rows=rows)
        assert f'3 rows ("{noun}")' in shared_store.memory("renamed rows").schema().text


def test_an_event_that_is_in_no_table_has_no_sql(holding):
    memory = holding()
    old = memory.append("old")
    memory.append("new", replaces=old.id)
    memory.state.commit("a", "b", 1)
    for query in ({"op": "get", "id": old.id}, {"op": "count", "filter": {"kind": "fact"}}):
        assert memory.query(query).sql is None


def lines_run(call):
    """A measure of work that no other process can disturb."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize(
    "extra",
    [
        lambda row: {f"key{row}_{n}": n for n in range(60)},
        lambda row: {"counts": {f"key{row}_{n}": n for n in range(60)}},
        lambda row: {"vector": [row + n / 1000 for n in range(384)]},
    ],
    ids=["30,000 keys", "30,000 keys in an object", "384 numbers"],
)
def test_a_warm_query_costs_what_it_names(holding, extra):
    def costs(memory):
        calls = [
            lambda: memory.count(data={"shop": "a", "items": {"exists": True}}),
            lambda: memory.query({"op": "sum", "field": "items.quantity", "by": "items.sku"}),
            lambda: memory.query({"op": "nth", "n": -1, "give": "shop"}),
            lambda: memory.sql("select shop, count(*) from events where shop <> 'b' group by 1 order by all"),
        ]
        for call in calls:
            call()
        memory.append(data=ORDERS[0])
        return list(map(lines_run, calls))

    narrow = costs(holding(*(ORDERS[row % 2] for row in range(500))))
    wide = costs(holding(*(ORDERS[row % 2] | extra(row) for row in range(500))))
    assert all(cost < 1.2 * plain for cost, plain in zip(wide, narrow, strict=True)), (wide, narrow)


def test_a_statement_that_reads_every_one_of_very_many_columns_says_to_name_them(holding):
    with pytest.raises(InvalidInput, match="name those you need"):
        holding({f"key{n}": n for n in range(1_001)}).sql("select * from events")


@pytest.mark.parametrize(("phrase", "count"), [("needle", 3), ("NEEDLE", 3), ("hay", 2), ("pin", 0)])
def test_a_text_is_found_alike_whether_or_not_it_has_been_sampled(sqlite_memory, phrase, count):
    sqlite_memory.extend({"text": text} for text in ("a needle", "hay " * 500 + "needle", "hay"))
    sqlite_memory.schema()  # samples the texts so far, each by its start
    sqlite_memory.append("Needles")
    assert sqlite_memory.count(contains=phrase).value == count
