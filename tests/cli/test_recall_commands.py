import json

import pytest

import onceward
from tests.support.chat_server import ChatServer, Raw
from tests.support.embedders import WordEmbedder


@pytest.fixture(autouse=True)
def plant(sqlite_url):
    with onceward.open(sqlite_url, embedder=WordEmbedder()) as store:
        memory = store.memory("default")
        memory.append("Pressure \x1b[2Jabove\nlimit", id="a-17", kind="alert", at="2026-03-01T09:30")
        memory.append("Pressure is fine", id="n-1", kind="note")
        memory.index()


def test_recall_prints_each_hit_with_its_source_and_what_was_searched(cli):
    printed = cli("recall", "pressure", "--kind", "alert", "--why", "--no-embed").stdout.splitlines()

    assert printed[0].split()[1:] == ["a-17", "2026-03-01", "09:30", "alert"]
    assert printed[1].strip() == r"Pressure \x1b[2Jabove limit"
    assert printed[2].strip().startswith("why: words +")
    assert printed[3] == "the best 1 of 1 searched; 1 matched by words"


def test_recall_as_json_has_the_keys_of_the_result(cli):
    done = cli("recall", "a-99", "--json", env={"ONCEWARD_EMBEDDER": "none"})

    assert list(json.loads(done.stdout)) == ["hits", "searched", "matched", "notes"]
    assert "no such id" in done.stderr


def test_index_moves_a_memory_to_the_embedder_in_the_environment(cli):
    def answer(body):
        return Raw({"data": [{"index": n, "embedding": [1, n]} for n in range(len(body["input"]))]})

    with ChatServer(answer) as server:
        env = {"ONCEWARD_EMBEDDER": "small", "ONCEWARD_EMBEDDER_URL": server.url}

        assert "--reembed" in cli("index", env=env, status=2).stderr
        assert cli("index", "--reembed", env=env).stdout == "embedded: 2, without a vector: 0 (small)\n"


def test_index_fails_when_events_are_left_without_a_vector(cli, sqlite_url, tmp_path):
    with onceward.open(sqlite_url, embedder=None) as store:
        store.memory("new").append("hello")

    done = cli("index", "--memory", "new", env={"ONCEWARD_EMBEDDER": str(tmp_path)}, status=1)

    assert "there is no file" in done.stderr
