"""Questions in which it matters what a "not", a limit, a rank or a time applies to."""

import pytest

COLUMNS = ("order_id", "ordered_at", "shipped_at", "customer", "city", "status", "amount", "gift", "silver")
ORDERS = [
    (1, "2026-03-02 09:15", "2026-03-03 10:00", "Ann", "Oslo", "paid", 120, "yes", 4),
    (2, "2026-03-02 23:00", "2026-03-09 11:00", "Bob", "Lima", "paid", 80, "no", 0),
    (3, "2026-03-03 18:30", "", "Ann", "Rome", "cancelled", 300, "no", 4),
    (4, "2026-03-07 01:20", "2026-03-09 09:00", "Cy", "Oslo", "paid", 45, "yes", 2),
    (5, "2026-03-08 12:00", "", "Bob", "Lima", "cancelled", 300, "no", 1),
    (6, "2026-03-10 06:00", "2026-03-16 19:00", "Ann", "Oslo", "paid", 60, "no", 0),
]


@pytest.fixture
def orders(table):
    return table("orders", COLUMNS, ORDERS, dated=False)


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("Which customers have at least 2 cities?", ["Ann"]),
        ("How many customers have more than 1 order?", 2),
        ("How many orders with amount between 50 and 120?", 3),
        ("How many orders between 10pm and 2am?", 2),
        ("How many orders with city not Oslo or Lima?", 1),
        ("What percent of orders that were from Ann were in Oslo?", pytest.approx(200 / 3)),
        ("Top 2 amounts", [300, 300]),
    ],
)
def test_an_exact_answer_applies_each_word_where_it_belongs(orders, question, value):
    answer = orders.ask(question)
    assert (answer.exact, answer.value) == (True, value), answer.notes


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("Which customers did not have cancelled orders?", ["Cy"]),
        ("Which customers have no cancelled orders?", ["Cy"]),
        ("Which customers have a total amount over 350?", ["Ann", "Bob"]),
        ("How many orders were gifts?", 2),
        ("How many silvers did Ann have?", 8),
        ("What is the second highest amount?", 120),
        ("How many orders in the morning?", 2),
        ("How many orders had an amount under 50 or over 200?", 3),
    ],
)
def test_the_likeliest_reading_is_the_one_that_was_meant(orders, question, value):
    assert orders.ask(question).results[0].value == value


@pytest.mark.parametrize(
    "question",
    [
        "Total amount excluding cancelled orders from Bob",
        "Did Ann not have any cancelled orders?",
        "How many orders shipped on Mondays?",
        "How many orders after 10pm and before 2am?",
        "How many orders with amount between 1 and 2 thousand?",
        "How many customers had an amount over 310?",
        "What percent of orders were cancelled for Ann?",
        "orders per second",
    ],
)
def test_words_that_may_reach_further_are_not_exact(orders, question):
    assert not orders.ask(question).exact


def test_no_reading_leaves_out_a_not(orders):
    assert not orders.ask("How many orders did not sparkle?").results


def test_a_range_may_have_a_unit_at_each_end(table):
    requests = table("requests", ("latency_ms",), [(50,), (150,), (1900,), (2500,)])
    assert requests.ask("How many requests with latency between 100ms and 2s?").value == 2


def test_dates_have_no_time_of_day(table):
    flights = table("flights", ("date", "gate"), [(f"2026-03-0{n}", "A") for n in range(1, 6)], dated=False)
    assert flights.ask("How many flights on Mondays?").value == 1
    assert not flights.ask("How many flights after 6pm?").exact


def test_values_that_differ_only_in_capitals_are_not_exactly_two(table):
    visits = table("visits", ("country",), [("US",), ("us",), ("Peru",), ("US",)])
    assert not visits.ask("How many countries?").exact
    assert not visits.ask("How many visits from US?").exact
    assert visits.ask('How many visits with country "US"?').value == 2


def test_the_highest_rank_may_be_the_lowest_number(table):
    teams = table("teams", ("rank", "team"), [(1, "Hull"), (2, "Leeds"), (3, "Derby")], dated=False)
    assert not teams.ask("Which team had the highest rank?").exact


def test_a_verb_that_only_names_the_column_of_a_value_is_accounted_for(table):
    trips = table("trips", ("payment",), [("cash",), ("card",), ("cash",)])
    assert trips.ask("How many trips were paid in cash?").value == 2
    assert not trips.ask("How many trips were refunded in cash?").exact


def test_a_corrected_text_leaves_the_schema(sqlite_memory):
    sqlite_memory.extend({"id": f"e{n}", "text": "disk full" if n else "leaked word"} for n in range(12))
    assert "leaked word" in sqlite_memory.schema().text
    sqlite_memory.append("disk full", replaces="e0")
    assert "leaked word" not in sqlite_memory.schema().text


def test_two_groups_are_kept_apart(orders):
    by_both = orders.ask("Total amount by customer and city")
    assert by_both.exact
    assert by_both.value == [
        ("Ann", "Oslo", 180),
        ("Ann", "Rome", 300),
        ("Bob", "Lima", 380),
        ("Cy", "Oslo", 45),
    ]
    for question in ("Average amount for Ann vs Bob", "Compare the average amount of Ann and Bob"):
        assert orders.ask(question).results[0].value == {"Ann": 160, "Bob": 190}


def test_a_measure_may_be_of_the_counts_of_groups(orders):
    assert orders.ask("Median number of orders per customer").results[0].value == 2


def test_a_group_with_no_value_has_no_rank(table):
    trips = table("trips", ("driver", "tip"), [("Ann", ""), ("Bob", 2), ("Cy", 5), ("Bob", 4)])
    assert trips.ask("Top 3 drivers by average tip").results[0].value == ["Cy", "Bob"]


def test_the_fields_of_an_item_are_never_crossed(sqlite_memory):
    items = [{"sku": "apple", "price": 1.5, "qty": 1}, {"sku": "pear", "price": 20.5, "qty": 3}]
    order = {"at": "2026-03-01", "kind": "order", "data": {"items": items, "labels": ["x1", "x1"]}}
    sqlite_memory.extend([order, order])
    assert sqlite_memory.ask("total qty by sku").value == {"apple": 2, "pear": 6}
    assert sqlite_memory.ask("Which labels have more than 3 orders?").results[0].value == []
    for question in ("total qty by sku on Sundays", "median price of apple", "top 2 skus by qty"):
        answer = sqlite_memory.ask(question)
        assert (answer.results, answer.notes[0].cause) == ((), "reading-failed")
        assert "a reading could not be run" in answer.text


def test_no_name_from_outside_the_filter_is_suggested(sqlite_memory):
    drivers = (("a", "Bob"), ("b", "Mallory"))
    sqlite_memory.extend({"kind": "trip", "thread": t, "data": {"driver": name}} for t, name in drivers)
    assert "Mallory" in sqlite_memory.ask("How many trips by Malory?").text
    assert "Mallory" not in sqlite_memory.ask("How many trips by Malory?", thread="a").text


def test_a_rate_that_needs_sql_is_not_given_as_a_count(orders):
    answer = orders.ask("Average number of orders per day after 6pm")
    assert not answer.exact
    assert answer.notes[0].cause == "reading-failed"
