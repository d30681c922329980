import os

import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

import onceward
from onceward.models import ScriptedModel
from onceward.server import openapi
from onceward.server.endpoints import ENDPOINTS
from tests.support.server import ThreadedServer

EXAMPLES = int(os.environ.get("ONCEWARD_FUZZ_EXAMPLES", "3"))
CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]


@pytest.fixture(scope="module")
def fuzzed(tmp_path_factory):
    """A server, and names for the path that exist in it, so that requests get further than a 404."""
    url = os.environ.get("ONCEWARD_FUZZ_DB") or tmp_path_factory.mktemp("fuzzed") / "store.db"
    with onceward.open(url, embedder=None) as store, ThreadedServer(store) as server:
        memory = store.memory("known")
        memory.state.commit("pump", "status", "shut")
        memory.stats.declare("all")
        onceward.Agent(memory, ScriptedModel(["Hello."])).turn("Hi", id="m1", thread="chat")
        names = {
            "memory": "known",
            "subject": "pump",
            "field": "status",
            "name": "all",
            "id": "m1",
            "run": "chat",
        }
        names["proposal"] = memory.state.propose("pump", "status", "open").id
        names["lesson"] = memory.playbook.add("Check the seal first.", by="someone").id
        names["key"] = memory.request("m1").prepare({"name": "ship"}).key
        yield server, server.token(), names


@pytest.fixture(scope="module")
def described():
    schema = schemathesis.openapi.from_dict(openapi.document())
    schema.validate()
    return schema


@pytest.mark.parametrize("name", sorted(ENDPOINTS, key=lambda name: name in ("forget", "erase")))
def test_schemathesis_finds_no_server_error_and_no_reply_unlike_its_description(fuzzed, described, name):
    (server, token, names), endpoint = fuzzed, ENDPOINTS[name]
    operation = described[endpoint.path][endpoint.method]
    cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)

    @settings(max_examples=EXAMPLES)
    @given(cases, st.booleans())
    def check(case, made_up):
        if case.path_parameters and not made_up:
            case.path_parameters = {key: names.get(key, value) for key, value in case.path_parameters.items()}
        case.call_and_validate(server.url, headers={"Authorization": f"Bearer {token}"}, checks=CHECKS)

    check()
