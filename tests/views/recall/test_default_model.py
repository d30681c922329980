"""Recall with the real default embedder."""

import subprocess
import sys

import numpy as np
import pytest

import onceward
from tests.support.embedders import causes, ids, real_embedder

NOTES = {
    "dentist": "Dentist appointment moved to Thursday afternoon",
    "wifi": "The guest network password is on the fridge",
    "allergy": "Sam cannot eat peanuts or shellfish",
    "disk": "write failed: no space left on device /dev/sda1",
    "login": "authentication failure for root from a remote host",
    "pump": "三号泵压力过高",
    "weather": "今天天气很好",
}


@pytest.fixture(scope="module")
def embedder(missing):
    return real_embedder(missing)


@pytest.fixture(scope="module")
def notes(embedder):
    with onceward.open(":memory:", embedder=embedder) as store:
        store.memory("m").extend({"id": name, "text": text} for name, text in NOTES.items())
        yield store.memory("m")


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("tooth checkup", "dentist"),
        ("food allergies", "allergy"),
        ("disk is full", "disk"),
        ("wifi key", "wifi"),
    ],
)
def test_notes_and_log_lines_are_found_without_a_shared_word(notes, query, wanted):
    recalled = notes.recall(query)

    assert (ids(recalled)[0], recalled.matched, recalled.notes) == (wanted, 0, ())


def test_an_unrelated_query_finds_nothing(notes):
    assert causes(notes.recall("medieval Byzantine architecture")) == ["nothing-relevant"]


def test_a_script_that_the_model_cannot_read_is_searched_by_words(notes):
    recalled = notes.recall("压力")

    assert (ids(recalled), causes(recalled)) == (["pump"], ["unread-language"])


def test_thorough_adds_its_signals(notes):
    recalled = notes.recall("Which password failed for the remote login?", thorough=True)

    assert (ids(recalled)[0], recalled.notes) == ("login", ())
    assert recalled.hits[0].why["tokens"] > 0
    assert sum(recalled.hits[0].why.values()) == pytest.approx(recalled.hits[0].score)


@pytest.mark.parametrize("query", ["dentist", "dentist \u200b", "dentist " * 300])
def test_thorough_copes_with_one_finalist_and_with_odd_queries(notes, query):
    recalled = notes.recall(query, thorough=True, contains="Dentist")

    assert (ids(recalled), recalled.notes) == (["dentist"], ())


@pytest.mark.parametrize(
    ("query", "wanted"),
    [("Wann kommt die Lieferung?", "de"), ("¿Dónde está el pasaporte?", "es"), ("fuite de la pompe", "fr")],
)
def test_other_languages_in_latin_script_are_served_too(embedder, query, wanted):
    texts = {
        "de": "Die Lieferung kommt am Montag",
        "de-other": "Die Katze schläft auf dem Sofa",
        "es": "El pasaporte está en el cajón",
        "es-other": "El perro está en el jardín",
        "fr": "La pompe a une fuite depuis hier",
        "fr-other": "La porte de la cave est ouverte",
    }
    with onceward.open(":memory:", embedder=embedder) as store:
        store.memory("m").extend({"id": name, "text": text} for name, text in texts.items())

        assert ids(store.memory("m").recall(query))[0] == wanted


def test_a_vector_does_not_depend_on_what_is_embedded_with_it(embedder):
    texts = [*NOTES.values(), "", "word " * 5000]

    together = embedder.embed(texts, purpose="document")

    assert np.array_equal(together, np.concatenate([embedder.embed([t], purpose="document") for t in texts]))


def test_opening_writing_and_searching_by_words_load_no_model():
    script = (
        "import sys, onceward; memory = onceward.open(':memory:').memory('m'); memory.append('cat');"
        "assert memory.recall('cat', lexical=True).hits;"
        "assert not {'onnxruntime', 'tokenizers', 'huggingface_hub'} & set(sys.modules)"
    )

    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
