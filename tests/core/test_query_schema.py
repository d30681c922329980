import pytest
from jsonschema import Draft202012Validator

from onceward.core.keywords import FILTER_KEYS
from onceward.core.queries import OPERATIONS
from onceward.core.query_schema import filter_schema, query_schema


@pytest.mark.parametrize("op", OPERATIONS)
def test_a_model_is_offered_every_key_that_an_operation_needs_and_none_that_it_refuses(op):
    schema = query_schema([op])
    Draft202012Validator.check_schema(schema)
    required, optional = OPERATIONS[op]
    assert set(required) <= schema["properties"].keys() - {"op"} <= {*required, *optional}


def test_a_model_is_offered_the_filter_but_for_positions_in_the_ledger():
    assert filter_schema()["properties"].keys() == set(FILTER_KEYS) - {"after_seq"}
