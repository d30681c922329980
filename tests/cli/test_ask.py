import json

import pytest

LOG = """time,level,message
2005-06-30T10:00:00Z,FATAL,disk full
2005-07-01T10:00:00Z,INFO,parity error corrected
2005-07-02T10:00:00Z,FATAL,kernel panic
2005-07-03T10:00:00Z,ERROR,link down
"""


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    return "log.csv"


def test_a_file_is_asked_with_no_store_and_the_value_comes_first(cli, log, tmp_path):
    lines = cli("ask", "--from", log, "How many FATAL events were there in July 2005?").stdout.splitlines()
    assert lines[0] == "1"
    assert lines[1].startswith('read as: count of events with level = "FATAL", from 2005-07-01')
    assert lines[2].startswith("covers: 2005-07-01T00:00:00Z up to 2005-08-01T00:00:00Z")
    assert not (tmp_path / "store.db").exists()


def test_an_open_question_leads_with_the_likely_value_and_the_sql_to_correct_it(cli, log):
    done = cli("ask", "--from", log, "--no-embed", "How many errors were there?")
    likely, rule, _, statement, other = done.stdout.splitlines()
    assert (likely, rule) == ("likely, not exact: 1", 'read as: count of events with level = "ERROR"')
    assert other.startswith("or: 1, as count of events") and "text" in other
    assert cli("sql", "--from", log, statement.removeprefix("sql: ")).stdout == "1\n"
    assert "note (ambiguous)" in done.stderr


def test_a_question_with_no_reading_gets_the_evidence(cli, log):
    done = cli("ask", "--from", log, "--no-embed", "Why the kernel panic?")
    assert done.stdout.startswith("not exact\n")
    assert "kernel panic" in done.stdout
    assert "note (not-understood)" in done.stderr


def test_a_store_is_asked_as_json_from_another_moment(cli, log):
    cli("import", log, "--no-embed")
    answer = json.loads(cli("ask", "Any FATAL events yesterday?", "--now", "2005-07-03", "--json").stdout)
    assert (answer["exact"], answer["value"], answer["reading"]["op"]) == (True, True, "count")


def test_an_option_that_would_do_nothing_is_refused(cli):
    assert "--from" in cli("ask", "How many events?", "--format", "csv", status=2).stderr


def test_an_exact_answer_says_nothing_of_evidence_that_is_not_printed(cli, log):
    asked = ("ask", "--from", log, "How many events?", "--tokens", "80")
    assert "note (cut)" in cli(*asked, "--context").stderr
    assert "note (cut)" not in cli(*asked).stderr


def test_help_shows_no_value_after_a_flag(cli):
    shown = cli("ask", "--help").stdout
    assert "QUESTION" in shown
    assert "<bool>" not in shown


def test_the_lab_reads_a_log_with_the_options_of_import(cli, log):
    scored = cli("lab", "canyon", "--events", log, "--map", "tags=level", "--system", "replay", "--json")
    assert json.loads(scored.stdout)[0]["count"] == 100
