import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import onceward


@pytest.fixture(autouse=True)
def filled(sqlite_url):
    with onceward.open(sqlite_url, embedder=None) as store:
        memory = store.memory("default")
        memory.extend(
            {"id": f"e{n}", "text": "x", "at": "2020-01-01", "subject": "\x1b[2Jp", "data": {"bar": n}}
            for n in range(5)
        )
        memory.stats.declare("all")


def test_count_prints_the_value_then_its_rule_and_coverage(cli):
    lines = cli("count", "--data", "bar>=1", "--data", "bar!=3").stdout.splitlines()

    assert lines[:2] == ["3", "exact: count of events with bar >= 1, bar != 3"]
    assert lines[2].startswith("covers all of a record of 5 events")
    assert "\x1b" not in cli("count", "--by", "subject").stdout


def test_json_has_the_keys_of_the_python_result_and_notes_go_to_standard_error(cli):
    done = cli("count", "--kind", "mesage", "--json")

    assert json.loads(done.stdout).items() >= {"value": 0, "exact": False}.items()
    assert 'the nearest known is "message"' in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["count", "--memory", "defualt"], "the nearest is 'default'"),
        (["count", "--db", "absent.db"], "there is no store at absent.db"),
        (["count", "--since", "soon"], "ISO 8601"),
        (["count", "--data", "bar"], "FIELD=VALUE"),
        (["forget"], "ids or a filter"),
        (["backup", "no/such/folder.db"], "cannot back up"),
    ],
)
def test_a_mistake_exits_with_2_and_names_its_cause(cli, arguments, cause):
    assert cause in cli(*arguments, status=2).stderr


def test_forget_backup_retention_and_erase(cli):
    assert json.loads(cli("forget", "e0", "--json").stdout)["events"] == 1
    cli("backup", "copy.db")
    cli("retention", "set", "message", "--days", "30")
    assert "events: 4" in cli("retention", "apply").stdout
    cli("erase", "--memory", "default")

    assert cli("memories").stdout == ""
    assert cli("count", "--db", "copy.db").stdout.startswith("4\n")


def test_verify_exits_with_1_until_the_difference_is_repaired(cli, sqlite_url):
    with closing(sqlite3.connect(sqlite_url)) as connection, connection:
        connection.execute("UPDATE ow_tallies SET events = 9")

    assert "statistics:" in cli("verify", status=1).stdout
    assert "no differences" in cli("verify", "--repair").stdout


def test_an_export_whose_reader_leaves_early_is_no_failed_check(sqlite_url):
    with onceward.open(sqlite_url, embedder=None) as store:
        store.memory("default").extend({"text": "more than a pipe holds " * 50} for _ in range(500))
    command = [sys.executable, "-m", "onceward", "export", "--db", str(sqlite_url)]

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as export:
        assert json.loads(export.stdout.readline())["id"] == "e0"
        export.stdout.close()
        assert (export.stderr.read(), export.wait()) == (b"", 0)


def test_the_filters_keyword_tags_is_a_flag_too(cli, sqlite_url):
    with onceward.open(sqlite_url, embedder=None) as store:
        store.memory("default").extend([{"tags": ["red", "hot"]}, {"tags": ["red"]}])

    assert cli("count", "--tags", "red", "--tags", "hot").stdout.splitlines()[0] == "1"
