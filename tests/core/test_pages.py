import pytest

from onceward import InvalidInput
from onceward.core.pages import cursor_at, key_in, slice_of


def test_a_page_goes_on_after_its_last_item_whatever_came_or_went_before_it():
    first = slice_of([10, 20, 30, 40], 2, None, rank=int)

    for now in ([20, 30, 40], [10, 30, 40], [5, 10, 20, 30, 40]):
        second = slice_of(now, 2, first.cursor, rank=int)
        assert (first.items, second.items, second.cursor) == ((10, 20), (30, 40), None)


def test_items_of_one_rank_keep_their_order_across_pages():
    first = slice_of("cab", 2, None)
    assert (*first, *slice_of("cab", 2, first.cursor)) == ("c", "a", "b")


def test_a_cursor_gives_its_key_back_and_another_lists_is_refused():
    cursor = cursor_at("a_ü", -7)

    assert key_in(cursor, str, int) == ("a_ü", -7)
    for types in ((int, int), (str,), (str, str)):
        with pytest.raises(InvalidInput, match="not a cursor"):
            key_in(cursor, *types)
