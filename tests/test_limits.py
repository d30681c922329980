"""The table of limits says what the code enforces, and long odd input stalls no parser."""

import re
from contextlib import suppress
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onceward
from onceward.actions import decisions
from onceward.agent import loop
from onceward.core import limits as core
from onceward.english import reader
from onceward.formats import limits as files
from onceward.lab.review import bounds, verdicts
from onceward.notifications import delivery, feed, webhooks
from onceward.playbook import changes
from onceward.query.sql import engine, statement, workers
from onceward.server import idempotency, lanes
from onceward.server.endpoints import arguments
from onceward.server.endpoints import questions as reading_routes
from onceward.server.settings import Settings
from tests.support import plant

MIB = 2**20
SERVER = Settings()
PAGE_ITEMS = next(rule.le for rule in get_args(arguments.Limit)[1].metadata if hasattr(rule, "le"))
ENFORCED = {
    "An id, kind": [core.NAME_BYTES],
    "An event's text": [core.TEXT_BYTES / MIB],
    "An event's `data`": [core.JSON_BYTES / MIB],
    "Nesting of that JSON": [core.JSON_DEPTH],
    "An event's tags": [core.TAGS],
    "A question or": [core.QUESTION_CHARACTERS],
    "A question that": [reader.LONGEST_QUESTION_WORDS, reader.LONGEST_QUESTION_CHARACTERS],
    "[Shared memories]": [core.SHARED_MEMORIES],
    "A statement's text": [core.QUESTION_CHARACTERS],
    "Nesting of its": [statement.MOST_DEPTH],
    "Columns of `events`": [engine.MOST_COLUMNS],
    "Its time": [workers.DEFAULT_SECONDS],
    "Its memory": [workers.DEFAULT_BYTES / MIB],
    "Its rows": [engine.MOST_ROWS, reading_routes.MOST_ROWS],
    "Its result": [workers.RESULT_BYTES / MIB],
    "Statements that run": [workers.MOST_WORKERS],
    "One line": [files.RECORD_CHARACTERS],
    "Its cells": [files.RECORD_PARTS],
    "Nesting of JSON": [files.JSON_DEPTH],
    "Columns": [files.COLUMNS],
    "What is kept of a transcript": [files.TURN_CHARACTERS],
    "What is kept of a tool": [files.TOOL_CHARACTERS],
    "One request of OTLP": [files.PROTOBUF_BYTES / MIB],
    "Names of fields": [files.LINE_FIELDS],
    "The start of an entry": [files.LINE_CHARACTERS_SEARCHED],
    "Rows of a sheet": [files.SHEET_ROWS],
    "A workbook's": [files.WORKBOOK_PART_BYTES / MIB],
    "Memory for decoding": [files.PARQUET_BYTES / MIB],
    "Decoded size": [files.DECODED_RATIO, files.DECODED_ALWAYS_ALLOWED_BYTES / MIB],
    "Files in": [files.FILES],
    "Unpacked": [files.EXPANSION_RATIO, files.EXPANSION_ALWAYS_ALLOWED_BYTES / MIB],
    "Length": [files.DOCUMENT_CHARACTERS],
    "Values in YAML": [files.DOCUMENT_VALUES],
    "Nesting of YAML": [core.JSON_DEPTH],
    "The text of one": [files.DOCUMENT_CHARACTERS],
    "Its passages": [files.DOCUMENT_PARTS],
    "Its front matter": [files.FRONT_MATTER_CHARACTERS],
    "A PDF or Word file": [files.DOCUMENT_BYTES / MIB],
    "The XML in": [files.WORD_XML_BYTES / MIB],
    "Reading a PDF": [files.PDF_SECONDS, files.PDF_MEMORY_BYTES / MIB],
    "A request's body": [SERVER.body_bytes / MIB],
    "Time for a body": [SERVER.body_seconds],
    "Requests for each": [SERVER.requests_a_second],
    "Requests waiting": [SERVER.requests_waiting],
    "A request's wait": [lanes.WAIT_SECONDS],
    "Items on a page": [PAGE_ITEMS],
    "An `Idempotency-Key`": [idempotency.KEY_CHARACTERS],
    "The reason": [decisions._REASON_BYTES],
    "Kept in": [feed.KEPT_FOR.days],
    "A webhook's": [webhooks._TIMEOUT_SECONDS],
    "The longest wait": [delivery._LONGEST_WAIT / 3_600e6],
    "Tool calls": [loop._CALLS_A_STEP],
    "A lesson": [changes.LESSON_BYTES],
    "Histories": [bounds.MOST_HISTORIES],
    "Events in a review": [verdicts.LONGEST_HISTORY],
}


def test_the_table_of_limits_agrees_with_the_code():
    page = (Path(__file__).parents[1] / "docs" / "limits.md").read_text(encoding="utf-8")
    rows = [line.split("|")[2:4] for line in page.splitlines() if line.startswith("|")][2:]
    for (what, limit), (start, enforced) in zip(rows, ENFORCED.items(), strict=True):
        assert what.strip().startswith(start)
        assert [int(number) for number in re.findall(r"\d+", limit.replace(",", ""))] == enforced, what


@pytest.fixture(scope="module")
def memory():
    with onceward.open(":memory:", embedder=None) as store:
        plant.fill(store.memory("plant"))
        yield store.memory("plant")


@pytest.mark.parametrize("filler", [" ", "."])
def test_the_longest_question_is_answered_whatever_fills_it(memory, filler):
    """A pattern that backtracks over the run takes minutes here."""
    question = "Ann ".ljust(core.QUESTION_CHARACTERS - 5, filler) + "x Ann"
    assert not memory.ask(question).exact
    with pytest.raises(onceward.InvalidInput, match="the limit is"):
        memory.ask(question + "?")


QUESTIONS = [
    "How many red alerts on pump-3 in March 2026",
    "What was the highest bar between 1 March and 5 March 2026",
    "What was the event just before the third FATAL one",
    "How many alerts with bar > 9 in the last 3 weeks",
    "What was the status of pump-3 on 11 February 2026 at 12:00",
]
ODD_WORDS = [
    "0",
    "0th",
    "9" * 20,
    "9" * 20 + "th",
    "1e999",
    "nan",
    "²",
    "٣",
    "0001",
    "9999-12-31",
    "25:61",
    '"',
    "İ",
]


@settings(max_examples=150)
@given(st.sampled_from(QUESTIONS), st.integers(0, 12), st.sampled_from(ODD_WORDS))
def test_a_question_with_an_odd_word_is_answered_within_its_budget_or_refused(memory, question, place, odd):
    words = question.split()
    words[place : place + 1] = [odd]
    with suppress(onceward.InvalidInput):
        assert memory.ask(" ".join(words), tokens=300).tokens <= 300
