"""An import stores the indexes that its first reader would otherwise build."""

import json

import pytest

import onceward
from onceward.formats import import_files
from onceward.internal import ledger_of
from onceward.ledger import blocks as catalog_blocks
from onceward.views.recall import blocks, mentioned_date_index, prebuild, text_index

EVENTS = 5_200


def write_notes(path):
    lines = ({"id": f"n{n}", "text": f"valve v{n} leaked yesterday"} for n in range(EVENTS))
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def stored_blocks(memory):
    with ledger_of(memory).read() as tx:
        query = "SELECT family, count(DISTINCT first_seq) FROM ow_segments WHERE memory = ? GROUP BY 1"
        return dict(tx.rows(query, tx.memory))


def test_the_first_recall_after_an_import_reads_only_the_last_few_events(url, tmp_path, monkeypatch):
    with onceward.open(url, embedder=None) as store:
        import_files(store, "m", write_notes(tmp_path / "notes.jsonl"))
        assert stored_blocks(store.memory("m")) == {
            catalog_blocks.FAMILY: 1,
            blocks.FAMILY: 5,
            mentioned_date_index.FAMILY: 5,
        }
    built = []
    monkeypatch.setattr(
        text_index, "build_block", lambda *given: built.append(given[1:]) or blocks.build_block(*given)
    )
    with onceward.open(url, embedder=None) as store:
        assert store.memory("m").recall("v17").hits[0].event.id == "n17"
        assert built == [(5_121, EVENTS)]
        assert not store.memory("m").verify().differences


@pytest.mark.parametrize(("index", "expected"), [(None, 0), (False, 0), (True, 1)])
def test_a_table_is_indexed_only_when_asked(tmp_path, index, expected):
    (table := tmp_path / "fares.csv").write_text("zone,fare\n" + "".join(f"z{n},{n}\n" for n in range(1_100)))
    with onceward.open(tmp_path / "store.db", embedder=None) as store:
        import_files(store, "m", table, index=index)
        assert stored_blocks(store.memory("m")).get(blocks.FAMILY, 0) == expected


def test_what_is_forgotten_during_the_indexing_is_not_stored_again(url, tmp_path, monkeypatch):
    with onceward.open(url, embedder=None) as store, onceward.open(url, embedder=None) as other:
        import_files(store, "m", write_notes(tmp_path / "notes.jsonl"), index=False)
        ledger = ledger_of(store.memory("m"))
        save = ledger.transactions.save_segments

        def forget_then_save(*given, **keywords):
            monkeypatch.undo()
            other.memory("m").forget(ids=["n17"])
            save(*given, **keywords)

        monkeypatch.setattr(ledger.transactions, "save_segments", forget_then_save)
        prebuild.prebuild(ledger, EVENTS)
        assert stored_blocks(store.memory("m"))[blocks.FAMILY] == 1  # that of the second step
        assert not store.memory("m").recall("v17").hits
