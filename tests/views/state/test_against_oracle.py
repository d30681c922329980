"""Random histories, set against a model that keeps plain lists and searches all of them for every answer."""

import json
import random
from dataclasses import dataclass
from datetime import datetime, timedelta

import pytest

from onceward import Conflict, NotFound

KEYS = [("a", "status"), ("b", "status"), ("a", "mode")]
VALUES = ["open", "shut", 7, {"x": [1]}, None]
HOUR = timedelta(hours=1)


@dataclass
class Commit:
    id: str
    order: int
    key: tuple
    version: int
    value: object
    start: datetime
    until: datetime | None
    recorded: datetime
    retracted: bool
    basis: tuple | None
    replaced_at: datetime | None = None
    moved: bool = False
    forgotten: bool = False


@dataclass
class Proposed:
    id: str
    order: int
    key: tuple
    value: object
    at: datetime
    against: int
    status: str = "open"


class Oracle:
    def __init__(self, clock):
        self.clock = clock
        self.commits, self.proposed = [], []
        self.goes_with = {}  # the id of each stored event, and the ids that are forgotten along with it

    def last(self, key, as_of=None, known_at=None):
        known = [c for c in self.commits if c.key == key and (not known_at or c.recorded <= known_at)]
        placed = [c for c in known if not c.moved or (known_at and known_at < c.replaced_at)]
        begun = [c for c in placed if not as_of or c.start <= as_of]
        return max(begun, key=lambda c: (c.start, c.order), default=None)

    def get(self, key, as_of=None, known_at=None):
        c = self.last(key, as_of, known_at)
        if (
            not c
            or c.forgotten
            or c.retracted
            or (c.replaced_at and not (known_at and known_at < c.replaced_at))
        ):
            return None
        return None if c.until and c.until <= (as_of or known_at or self.clock.now) else c

    def version(self, key):
        return self.get(key).version if self.get(key) else 0

    def stale(self, commit):
        if not commit.basis:
            return False
        key, version = commit.basis
        return self.version(key) != version or bool(version and self.stale(self.get(key)))

    def start(self, key, at):
        return at or max(self.clock.now, self.last(key).start if self.last(key) else self.clock.now)

    def status(self, p):
        last = self.last(p.key)
        if p.status != "open":
            return p.status
        return "superseded" if last and (last.start, last.order) > (p.at, p.order) else "pending"

    def forget(self, event_id):
        for other in self.goes_with.pop(event_id, ()):
            self.forget(other)
        self.proposed = [p for p in self.proposed if p.id != event_id]
        for commit in self.commits:
            commit.forgotten |= commit.id == event_id


class Driver:
    """Takes each random step in the memory and in the oracle."""

    def __init__(self, memory, clock, seed):
        self.memory, self.clock, self.random = memory, clock, random.Random(seed)
        self.oracle, self.order, self.replaced = Oracle(clock), 0, set()
        self.began = clock.now

    def step(self):
        self.order += 1
        self.clock.advance(seconds=self.random.choice([0, 1, 3600, 3600, 7200]))
        steps = [self.commit, self.propose, self.decide, self.note, self.forget]
        self.random.choices(steps, [9, 4, 3, 2, 1.5])[0](f"e{self.order}")

    def sometimes(self, chance, options):
        return self.random.choice(options) if options and self.random.random() < chance else None

    def date(self):
        back_dated = [self.clock.now - hours * HOUR for hours in range(12)]
        return self.sometimes(0.45, [*back_dated, self.clock.now + timedelta(seconds=20)])

    def links(self):
        stored = sorted(self.oracle.goes_with)
        correctable = [name for name in stored[-25:] if name not in self.replaced]
        return self.sometimes(0.2, stored), self.sometimes(0.25, correctable)

    def stored(self, name, source=None, replaces=None):
        self.oracle.goes_with[name] = {replaces} - {None}
        if source:
            self.oracle.goes_with[source].add(name)
        self.replaced.add(replaces)
        for old in self.oracle.commits:
            if old.id == replaces:
                old.replaced_at = self.clock.now
        for old in self.oracle.proposed:
            if old.id == replaces:
                old.status = "replaced"

    def committed(self, name, key, value, start, until=None, retracted=False, basis=None):
        version = 1 + sum(c.key == key for c in self.oracle.commits)
        made = Commit(name, self.order, key, version, value, start, until, self.clock.now, retracted, basis)
        self.oracle.commits.append(made)

    def commit(self, name):
        key, value, at = self.random.choice(KEYS), self.random.choice(VALUES), self.date()
        (source, replaces), version = self.links(), self.oracle.version(key)
        expect = self.sometimes(0.5, [version] * 4 + [version + 1, 0])
        retracted = self.random.random() < 0.1
        until = (
            None if retracted else self.sometimes(0.25, [(at or self.clock.now) + n * HOUR for n in (1, 4)])
        )
        other = self.sometimes(0.25, [each for each in KEYS if each != key])
        basis = other and (other, self.oracle.version(other))
        fact = {"field": key[1], "committed": True, "expect": expect, "valid_until": until}
        fact |= {"retracted": True} if retracted else {"value": value}
        fact |= {"evidence": source and [source], "basis": basis and [(*other, basis[1])]}
        event = {"id": name, "at": at, "kind": "log", "subject": key[0], "fact": fact, "replaces": replaces}
        refusal = (
            Conflict if expect not in (None, version) else retracted and not (version or at) and NotFound
        )
        if refusal:
            with pytest.raises(refusal):
                self.memory.append(**event)
            return
        self.memory.append(**event)
        start = self.oracle.start(key, at)
        self.stored(name, source, replaces)
        for old in self.oracle.commits:
            old.moved |= old.id == replaces and old.key == key and start < old.start
        self.committed(name, key, value, start, until, retracted, basis)

    def propose(self, name):
        key, value, at = self.random.choice(KEYS), self.random.choice(VALUES), self.date()
        source, against = self.links()[0], self.oracle.version(key)
        self.memory.state.propose(*key, value, at=at, id=name, evidence=[source] if source else [])
        self.oracle.proposed.append(
            Proposed(name, self.order, key, value, self.oracle.start(key, at), against)
        )
        self.stored(name, source)

    def decide(self, name):
        p = self.sometimes(1, self.oracle.proposed[-4:])
        if p is None:
            return
        version, status, accepts = (
            self.oracle.version(p.key),
            self.oracle.status(p),
            self.random.random() < 0.6,
        )
        options = {"id": name, "reason": "because", "expect": self.sometimes(0.5, [version])}
        decide = self.memory.state.accept if accepts else self.memory.state.reject
        outdated = status == "superseded" or (accepts and p.against != version)
        if p.status != "open" or (outdated and options["expect"] is None):
            with pytest.raises(Conflict):
                decide(p.id, **options)
            return
        decide(p.id, **options)
        p.status = "accepted" if accepts else "rejected"
        self.stored(name, p.id)
        if accepts:
            self.committed(name, p.key, p.value, self.oracle.start(p.key, None))

    def note(self, name):
        replaces = self.links()[1]
        self.memory.append("a note", id=name, kind="log", replaces=replaces)
        self.stored(name, None, replaces)

    def forget(self, _):
        if name := self.sometimes(1, sorted(self.oracle.goes_with)):
            self.memory.forget(ids=[name], scrub=False)
            self.oracle.forget(name)

    def moment(self):
        span = int((self.clock.now - self.began) / HOUR)
        edges = [time for c in self.oracle.commits for time in (c.start, c.until, c.recorded) if time]
        return self.sometimes(0.6, edges) or self.began + self.random.randint(-12, span + 5) * HOUR


def check_reads(state, oracle, as_of=None, known_at=None):
    times = {"as_of": as_of, "known_at": known_at}
    held = {key: oracle.get(key, **times) for key in sorted(KEYS)}
    for key, commit in held.items():
        fact = state.get(*key, **times)
        assert (fact and (fact.version, fact.value, fact.valid_from, fact.id)) == (
            commit and (commit.version, commit.value, commit.start, commit.id)
        ), (key, times)
        if fact and not (as_of or known_at):
            assert fact.stale == oracle.stale(commit)
    assert [fact.id for fact in state.facts(**times)] == [commit.id for commit in held.values() if commit]
    are_open = [key[0] for key, c in held.items() if c and key[1] == "status" and c.value == "open"]
    assert list(state.subjects("status", "open", **times)) == are_open


def check_everything(memory, driver, *, known_at_too):
    state, oracle = memory.state, driver.oracle
    check_reads(state, oracle)
    for _ in range(6):
        check_reads(state, oracle, driver.moment())
        if known_at_too:
            check_reads(state, oracle, driver.sometimes(0.5, [driver.moment()]), driver.moment())
    for key in KEYS:
        kept = [c for c in oracle.commits if c.key == key and not (c.forgotten or c.replaced_at)]
        kept.sort(key=lambda c: (c.start, c.order))
        assert [(f.version, f.id) for f in state.history(*key)] == [(c.version, c.id) for c in kept]
        assert state.version(*key) == oracle.version(key)
    proposed = sorted((p for p in oracle.proposed if p.status != "replaced"), key=lambda p: (p.at, p.order))
    listed = [(p.id, p.status, p.against) for p in state.proposals(status="all")]
    assert listed == [(p.id, oracle.status(p), p.against) for p in proposed]
    assert [p.id for p in state.proposals()] == [p.id for p in proposed if oracle.status(p) == "pending"]
    assert memory.verify().differences == ()


def imported(store, source, name):
    copy = store.memory(name)
    copy.extend(json.loads(json.dumps(line)) for line in source.export())
    return copy


@pytest.mark.parametrize(
    ("url", "seed"),
    [*(("sqlite", seed) for seed in range(10)), ("postgres", 10), ("postgres", 11)],
    indirect=["url"],
)
def test_every_answer_is_the_oracles_also_after_export_and_import(store, memory, clock, seed):
    driver = Driver(memory, clock, seed)
    for _ in range(3):
        for _ in range(25):
            driver.step()
            check_reads(memory.state, driver.oracle)
        check_everything(memory, driver, known_at_too=True)

    if seed % 2:
        memory.retention.set("log", 20 * HOUR)
        memory.retention.apply(scrub=False)
        check_everything(memory, driver, known_at_too=True)

    clock.advance(hours=seed)
    copy = imported(store, memory, "copy")
    check_everything(copy, driver, known_at_too=False)
    second_copy = imported(store, copy, "second copy")
    check_everything(second_copy, driver, known_at_too=False)
    memory.extend(list(memory.export()))
    check_everything(memory, driver, known_at_too=True)

    for key in KEYS:
        following = 1 + sum(c.key == key for c in driver.oracle.commits)
        assert {each.state.commit(*key, "next").version for each in (memory, copy, second_copy)} == {
            following
        }
