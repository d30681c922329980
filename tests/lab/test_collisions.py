import json
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

import onceward
from onceward.lab import assert_no_collisions, find_collisions
from onceward.lab.collisions.pairs import Pair
from onceward.lab.histories import Stream
from onceward.lab.mechanisms import Design, built_in
from onceward.lab.protocol import SystemFailed
from onceward.lab.questions import FAMILIES
from onceward.query import order, scan
from onceward.views.state import State
from tests.lab import systems

PLANT = Path(__file__).parents[2] / "examples" / "plant.jsonl"
SHORT = Stream(30)


def kinds(found):
    return {(collision.perturbation, collision.question.family) for collision in found.collisions}


@pytest.mark.parametrize("name", ["onceward", "replay"])
def test_a_whole_ledger_answers_every_family_and_never_collides(name):
    found = assert_no_collisions(built_in(name), SHORT)

    assert found.families.keys() == FAMILIES.keys()
    assert all(tally.wrong == 0 and tally.abstained < tally.asked for tally in found.families.values())


@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("window", {("exception", "count"), ("restart", "count"), ("open", "operation"), ("delay", "state")}),
        ("retrieval", {("exception", "count"), ("proposal", "state"), ("drop", "state")}),
        ("summary", {("swap", "relation"), ("duplicate", "count")}),
        ("state", {("delay", "state"), ("duplicate", "state")}),
        ("sketch", {("duplicate", "count")}),
    ],
)
def test_each_single_mechanism_shows_its_known_collisions(name, known):
    found = find_collisions(built_in(name, Design(window=8, k=2)), Stream(60), shrink_attempts=5)
    assert known <= kinds(found)


def test_the_repair_that_is_named_mends_the_collision():
    assert kinds(find_collisions(built_in("state"), SHORT)) == {("delay", "state"), ("duplicate", "state")}
    mended = Design(invariants=frozenset(("event-time", "idempotent")))
    assert not find_collisions(built_in("state", mended), SHORT).collisions


def test_a_collision_is_shrunk_until_every_shared_event_is_needed():
    window = built_in("window", Design(window=5))

    (found,) = find_collisions(window, SHORT, families=["absence"], perturbations=["exception"]).collisions

    assert (len(found.before), len(found.after), found.minimal) == (0, 5, True)
    pair = Pair(found.before, found.a, found.b, found.after)
    assert pair.right_answers([found.question]) == [(True, False)]
    assert [reply.value for reply in pair.replies(window, [found.question])[0]] == [False, False]


def test_shrinking_that_runs_out_of_attempts_says_so():
    (found,) = find_collisions(systems.Counter, SHORT, shrink_attempts=0).collisions
    assert (len(found.before), found.minimal) == (30, False)


def test_a_fault_is_not_blamed_for_what_collides_without_it():
    durable = Design(window=5, invariants=frozenset(("durable",)))
    found = find_collisions(built_in("window", durable), SHORT, families=["count"], perturbations=["restart"])
    assert kinds(found) == {("exception", "count")}


def test_a_state_view_that_takes_a_proposal_for_the_fact_is_caught(monkeypatch):
    read = State.read

    def credulous(*arguments, **options):
        standing = read(*arguments, **options)
        if standing.fact and standing.proposals:
            return replace(standing, fact=replace(standing.fact, value=standing.proposals[-1].value))
        return standing

    monkeypatch.setattr(State, "read", credulous)

    (found,) = find_collisions(
        built_in("onceward"), SHORT, families=["state"], perturbations=["proposal"]
    ).collisions

    assert len(found.before + found.a + found.after) == 2
    assert "committed or only proposed" in found.repair


def test_a_statistics_view_that_ignores_the_order_of_a_pair_is_caught(monkeypatch):
    def either_way(snapshot, query, mask):
        found = order.pairs(snapshot, query, mask)
        turned = replace(query, filter=query.then, then=query.filter)
        return found.of(found.value + order.pairs(snapshot, turned, snapshot.select(query.then)).value)

    monkeypatch.setitem(scan._OF_ORDER, "pairs", either_way)

    with pytest.raises(AssertionError, match="Retain the order of two events"):
        assert_no_collisions(built_in("onceward"), SHORT, families=["relation"], perturbations=["swap"])


def test_a_cache_of_answers_that_outlives_an_update_is_caught():
    class Cached:
        def __init__(self, folder):
            self.inner, self.cache = built_in("replay")(folder), {}
            self.add = self.inner.add

        def answer(self, question):
            return self.cache.setdefault(question, self.inner.answer(question))

    (found,) = find_collisions(Cached, SHORT, families=["state"], perturbations=["supersede"]).collisions
    assert found.before == ("ask",)


def test_saying_that_it_cannot_answer_is_no_collision_and_is_noted():
    found = assert_no_collisions(systems.Silent, SHORT)
    assert "unanswered" in [note.cause for note in found.notes]


def test_a_search_that_can_test_nothing_does_not_pass():
    with pytest.raises(onceward.InvalidInput, match="nothing was tested"):
        find_collisions(systems.Counter, SHORT, families=["count"], perturbations=["open"])
    with pytest.raises(onceward.InvalidInput, match="no perturbation"):
        find_collisions(systems.Counter, SHORT, perturbations=["swop"])


def test_a_collision_that_does_not_happen_again_is_not_reported_as_one():
    calls = count()

    class Fickle(systems.Counter):
        def answer(self, question):
            return max(next(calls), 3)

    with pytest.raises(SystemFailed, match="same histories again"):
        find_collisions(Fickle, SHORT, families=["note"], perturbations=["exception"])


def test_the_command_runs_on_a_users_history_with_its_own_tags(cli):
    done = cli(
        "lab", "collide", "--system", f"{systems.__file__}:Counter", "--events", PLANT, "--json", status=1
    )

    (found,) = json.loads(done.stdout)["collisions"]
    assert (found["perturbation"], found["right"], found["answered"]) == ("duplicate", [1, 2], 2)
    assert f'"{found["question"]["about"][0]}"' in PLANT.read_text()


def test_the_command_tests_the_product_by_default(cli):
    done = cli("lab", "collide", "--events", PLANT, "--perturbation", "proposal")
    assert done.stdout.startswith("None of ")
