import csv
import hashlib
import io
import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

import onceward
from onceward import Conflict, InvalidInput
from onceward.core.results import to_plain
from onceward.formats import export_file, import_files
from tests.support.formats import EXAMPLE, causes, write


class Lengths:
    name, dimensions = "lengths", 8

    def embed(self, texts, *, purpose):
        return np.eye(8, dtype=np.float32)[[len(text) % 8 for text in texts]]


def exported(memory, format):
    out = io.BytesIO()
    export_file(memory, out, format=format)
    return out.getvalue()


def answers(memory):
    return (
        [event.native() | {"recorded_at": None, "seq": None} for event in memory.events()],
        memory.count(by="kind").value,
        memory.stats.mean("bar", by="subject").value,
        [(fact.value, fact.version) for fact in (memory.state.get(f"pump-{n}", "status") for n in (1, 2, 3))],
    )


@pytest.mark.parametrize("format", ["native", "csv", "archive"])
def test_export_then_import_gives_the_same_answers(store, tmp_path, format):
    import_files(store, "old", EXAMPLE)
    old = store.memory("old")
    old.append("Discharge 6.0 bar", subject="pump-1", data={"bar": 6.0}, replaces="R-001")
    old.state.commit("pump-2", "status", "standby", by="Imani")
    old.forget(ids=["N-001"])
    export_file(old, tmp_path / "out", format=format)

    import_files(store, "new", tmp_path / "out")

    assert answers(store.memory("new")) == answers(old)
    assert store.memory("new").verify().ok


@pytest.mark.parametrize("format", ["native", "csv"])
def test_a_memorys_own_export_adds_nothing_to_it(store, tmp_path, format):
    import_files(store, "test", EXAMPLE)
    store.memory("test").state.commit("pump-2", "status", "standby", by="Imani")
    assert import_files(store, "test", write(tmp_path, exported(store.memory("test"), format))).added == 0


FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@A1", " =1", "\t=1", "'=1", "＝1"]


def test_no_cell_of_the_csv_starts_a_formula_and_import_takes_the_guard_off(store, tmp_path):
    store.memory("old").extend({"text": text, "actor": text} for text in FORMULAS)
    content = exported(store.memory("old"), "csv")
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))
    assert [(row["text"], row["actor"]) for row in rows] == [(f"'{text}",) * 2 for text in FORMULAS]

    import_files(store, "new", write(tmp_path, content))
    assert [event.text for event in store.memory("new").events()] == FORMULAS


def test_json_lines_cannot_steer_a_terminal(sqlite_memory):
    text = "\x1b[2J \x9b \u202e \u2028 é"
    sqlite_memory.append(text)
    line = exported(sqlite_memory, "native").decode()
    assert line.rstrip("\n").isprintable()
    assert json.loads(line)["text"] == text


def test_an_export_does_not_replace_the_store(sqlite_memory, sqlite_url):
    sqlite_memory.append("kept")
    with pytest.raises(InvalidInput, match="looks like a store"):
        export_file(sqlite_memory, sqlite_url)


def test_an_archive_crosses_to_postgres_and_back_with_nothing_lost(postgres_url, tmp_path, clock):
    sent = []

    @onceward.action(name="order", identity=("part",))
    def order(op, part):
        sent.append(part)
        return {"number": 7}

    def whole(memory):
        parts = memory.state.schema, memory.stats.declared("alerts").value, memory.retention.rules()
        lists = (
            [replace(each, memory="") for each in memory.actions.list()],
            memory.playbook.lessons().lessons,
        )
        return memory.timezone, list(memory.export()), parts, to_plain(lists)

    with onceward.open(tmp_path / "first.db", embedder=Lengths(), clock=clock) as store:
        import_files(store, "plant", EXAMPLE, timezone="Europe/Oslo")
        memory = store.memory("plant")
        memory.state.set_schema({"type": "object", "properties": {"status": {"type": "string"}}})
        memory.stats.declare("alerts", "count", kind="alert")
        memory.retention.set("sample", timedelta(days=30))
        memory.retention.apply()
        memory.request("r-1").act(order, {"part": "valve"})
        memory.playbook.add("Check the valve before the gauge.", by="Priya")
        memory.forget(ids=["N-001"])
        memory.index()
        expected = whole(memory)
        export_file(memory, tmp_path / "archive", format="archive")

    for url in (postgres_url, tmp_path / "second.db"):
        with onceward.open(url, embedder=Lengths(), clock=clock) as store:
            assert import_files(store, "moved", tmp_path / "archive").notes == ()
            memory = store.memory("moved")
            assert whole(memory) == expected
            assert memory.verify().ok
            assert memory.index().embedded == 0
            assert memory.request("r-1").act(order, {"part": "valve"}).receipt == {"number": 7}
            assert memory.append("Again", id="N-001").notes[0].cause == "forgotten"
            export_file(memory, tmp_path / "archive", format="archive")
    assert sent == ["valve"]


@pytest.fixture
def archive(store):
    store.memory("old").append("Hello", id="a", data={"n": 1})
    store.memory("old").state.commit("pump", "status", "open", by="me")
    store.memory("other").append("Private")
    return exported(store.memory("old"), "archive").decode()


def resealed(archive):
    lines = archive.splitlines()[:-1]
    checksum = hashlib.sha256("".join(lines).encode()).hexdigest()
    return "\n".join([*lines, f'{{"sha256":"{checksum}"}}'])


def test_an_archive_holds_one_memory_and_fills_only_an_empty_one(store, archive, tmp_path):
    assert "Private" not in archive
    with pytest.raises(Conflict, match="only into an empty memory"):
        import_files(store, "other", write(tmp_path, archive))
    assert (
        import_files(store, "new", write(tmp_path, archive.replace("\n", "\r\n").encode("utf-16"))).added == 2
    )


def test_a_damaged_or_forged_archive_is_refused_whole(store, archive, tmp_path):
    event = next(line for line in archive.splitlines() if "Hello" in line)
    forgeries = {
        archive[: len(archive) // 2]: "cut off or was changed",
        archive.replace("Hello", "Jello"): "cut off or was changed",
        resealed(archive.replace('"ow_settings"', '"ow_tokens"')): "no such table",
        resealed(
            archive.replace('"call_id"', '"id); DROP TABLE ow_events; --"')
        ): "no such table and columns",
        resealed(archive.replace('"Hello"', "5")): r"line \d+: .*text must be text",
        resealed(archive.replace(r"{\"n\":1}", "{")): r"line \d+: .*malformed",
        resealed(archive.replace(event, f"{event}\n{event}")): "rows of ow_events",
        resealed(archive.replace('"seq":2', '"seq":9000000000')): "does not hold so many",
        resealed(archive.replace('"UTC"', '"Mars"')): "unknown time zone",
        resealed(archive.replace('"onceward_archive":2', '"onceward_archive":99')): "format 99",
    }
    for forged, message in forgeries.items():
        with pytest.raises(onceward.Error, match=message):
            import_files(store, "new", write(tmp_path, forged))
    assert store.memories() == ["old", "other"]


def test_an_archive_whose_views_disagree_with_its_ledger_says_so(store, archive, tmp_path):
    lines = archive.splitlines()
    del lines[next(n for n, line in enumerate(lines) if '"ow_facts"' in line) + 1]
    assert causes(import_files(store, "new", write(tmp_path, resealed("\n".join(lines))))) == {
        "archive-differs"
    }


def test_a_csv_export_keeps_its_facts_after_its_columns_are_edited(sqlite_url, tmp_path):
    with onceward.open(sqlite_url, embedder=None) as store:
        store.memory("old").state.commit("pump-1", "status", "isolated", by="Imani")
        header, row = csv.reader(io.StringIO(exported(store.memory("old"), "csv").decode("utf-8-sig")))
        header = [name.replace("_", " ").title() for name in header]
        with (tmp_path / "edited.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["Remarks", *header[-2::-1], ""], ["checked", *row[-2::-1], ""]])
        import_files(store, "new", tmp_path / "edited.csv")
        assert store.memory("new").state.get("pump-1", "status").value == "isolated"
        assert [event["data"] for event in store.memory("new").export()] == [{"Remarks": "checked"}]
