"""Seeded histories that are written to a memory and to the oracle alike, and queries about them."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from tests.query.oracle import BUCKETS, Oracle, passing

# Each zone with a moment at which its clocks change.
CHANGES = [
    ("Europe/Paris", datetime(2025, 10, 26, 1, tzinfo=UTC)),
    ("America/St_Johns", datetime(2025, 3, 9, 5, 30, tzinfo=UTC)),
    ("Europe/London", datetime(2025, 10, 26, 1, tzinfo=UTC)),
]
TEXTS = ["Pump failed", "pump-house flooded", "Zoe\u0308 on the Straße", "it's 100% done", "STRASSE", ""]
CONTAINS = ["pump", "zoë", "strasse", "'s 100%", {"word": "pump"}, {"word": "fail"}, {"cased": "Pump"}]
NUMBERS = {
    "total": [0.1, 0.2, 1.25, 1.26, 7, 7.0, -3.5, 120_000.75],
    "n": [0, 1, 2, 2.0, 3, 2**40],
    "ratio": [1 / 3, 2 / 7, 1e-12, 0.5, 3],
    "readings": [1, 2, 2.5, 4],
    "meta.seq": [1, 2, 3],
    "items.quantity": [1, 2, 10],
    "items.price": [0.1, 0.2, 9.99],
    "items.sizes": [36, 38, 40],
    "items.parts.grams": [5, 7.5, 20],
    "legs.km": [1, 2.5, 40],
    "odd": [1, 2, "high"],
    "shape": [1, 2],
    "shape.sides": [3, 4],
}
# Some have the names that a translation would give to its own columns.
LABELS = {
    "kind": ["order", "alert", "note"],
    "actor": ["ann", "bob"],
    "subject": ["pump-1", "pump-2", "fan-1"],
    "label": ["a", "b", "o'c"],
    "place": ["Nîmes", "Ni\u0302mes", "Oslo"],
    "order": [True, False],
    "cell": ["x", "y"],
    "meta.site": ["north", "south"],
    "items.sku": ["kettle", "cup", "pan"],
    "items.parts.name": ["lid", "base"],
    "legs.mode": ["bus", "rail"],
    "colours": ["red", "green", "blue"],
}
VALUES = NUMBERS | LABELS
TAGS = ["red", "hot", "old"]
FACTS = {
    "status": ["running", "stopped", "idle"],
    "speed": [1, 2.5, 30],
    "faults": [["leak"], ["leak", "noise"], ["heat"], "noise"],
}


class History:
    def __init__(self, store, clock, seed):
        self.rng, self.clock = random.Random(seed), clock
        zone, self.change = CHANGES[seed % len(CHANGES)]
        clock.now = self.change + timedelta(days=70)
        self.memory = store.memory(f"history-{seed}", timezone=zone)
        self.oracle = Oracle(ZoneInfo(zone), clock)
        self.seq = 0
        self.replaced = []

    def pick(self, name):
        return self.rng.choice(VALUES[name])

    def several(self, make):
        return [make() for _ in range(self.rng.choice([0, 1, 2, 2, 3]))]

    def some_of(self, **fields):
        kept = {name: value for name, value in fields.items() if self.rng.random() < 0.75}
        return {name: None if self.rng.random() < 0.05 else value for name, value in kept.items()}

    def moment(self):
        minutes = self.rng.choice([30, 30, 600, 20_000]) * self.rng.randint(-4, 4)
        return self.change + timedelta(minutes=minutes, microseconds=self.rng.choice([0, 0, 1_500_001]))

    def item(self):
        pick = self.pick
        return self.some_of(
            **{name: pick(f"items.{name}") for name in ("sku", "quantity", "price")},
            sizes=self.several(lambda: pick("items.sizes")),
            parts=self.several(
                lambda: self.some_of(name=pick("items.parts.name"), grams=pick("items.parts.grams"))
            ),
        )

    def event(self):
        rng, pick = self.rng, self.pick
        data = self.some_of(
            **{
                name: pick(name) for name in ("total", "n", "ratio", "odd", "label", "place", "order", "cell")
            },
            readings=self.several(lambda: rng.choice([*NUMBERS["readings"], None])),
            colours=self.several(lambda: pick("colours")) if rng.random() < 0.7 else pick("colours"),
            meta=self.some_of(site=pick("meta.site"), seq=pick("meta.seq")),
            items=self.several(self.item) if rng.random() < 0.9 else self.item(),
            legs=self.several(lambda: self.some_of(mode=pick("legs.mode"), km=pick("legs.km"))),
            shape=rng.choice([pick("shape"), {"sides": pick("shape.sides")}]),
        )
        self.seq += 1
        return {
            "id": f"e{self.seq}",
            "seq": self.seq,
            "at": self.moment(),
            "kind": pick("kind"),
            "text": rng.choice(TEXTS[:-1] if not data else TEXTS),
            "tags": sorted(rng.sample(TAGS, rng.randrange(3))),
            "data": data,
            **self.some_of(actor=pick("actor"), subject=pick("subject")),
        }

    def store(self, events):
        self.memory.extend({name: value for name, value in e.items() if name != "seq"} for e in events)
        self.oracle.events += events

    def append(self, count=None):
        self.store([self.event() for _ in range(count or self.rng.choice([1, 1, 3, 8]))])

    def correct(self):
        self.replaced.append(self.oracle.events.pop(self.rng.randrange(len(self.oracle.events))))
        self.store([self.event() | {"replaces": self.replaced[-1]["id"]}])

    def forget(self):
        event = self.oracle.events.pop(self.rng.randrange(len(self.oracle.events)))
        self.memory.forget(ids=[event["id"]], scrub=False)

    def expire(self):
        """Has retention drop the oldest notes."""
        notes = sorted(e["at"] for e in self.oracle.events if e["kind"] == "note")
        if notes and notes[0] < self.change:
            self.memory.retention.set("note", self.clock() - notes[0] - timedelta(seconds=1))
            self.memory.retention.apply(scrub=False)
            cut = notes[0] + timedelta(seconds=1)
            self.oracle.events = [e for e in self.oracle.events if e["kind"] != "note" or e["at"] >= cut]

    def change_a_fact(self):
        rng, state = self.rng, self.memory.state
        name = (self.pick("subject"), rng.choice(["status", *FACTS]))
        versions = self.oracle.versions.setdefault(name, [])
        self.clock.advance(hours=rng.randint(1, 30))
        version = {"value": None, "at": self.clock(), "until": None, "void": False, "recorded": self.clock()}
        version |= {"by": self.pick("actor"), "version": len(versions) + 1}
        if self.oracle.in_force(name) and rng.random() < 0.2:
            fact = state.retract(*name, by=version["by"])
        else:
            version["value"] = rng.choice(FACTS[name[1]])
            version["until"] = rng.choice([None, self.clock() + timedelta(hours=rng.randint(1, 200))])
            fact = state.commit(*name, version["value"], by=version["by"], valid_until=version["until"])
        versions.append(version)
        self.seq += 1
        if rng.random() < 0.04:
            self.memory.forget(ids=[fact.id], scrub=False)
            version["void"] = True

    def step(self):
        changes = (
            [self.append] * 6 + [self.change_a_fact] * 4 + [self.correct] * 3 + [self.forget, self.expire]
        )
        self.rng.choice(changes)()

    def test_on(self, name):
        rng, value, other = self.rng, self.pick(name), self.pick(name)
        tests = [value, value, {"ne": value}, {"in": [value, other]}, {"exists": rng.random() < 0.5}]
        if not isinstance(value, bool):
            tests += [{rng.choice(["gt", "gte", "lt", "lte"]): value}, {"gte": value, "lte": other}]
        if other != value:
            tests.append({"all": [value, {rng.choice(["eq", "ne"]): other}]})
        return rng.choice(tests)

    def name(self, among):
        """As often as not, a field of the items."""
        of_items = [name for name in among if name.startswith("items.")]
        return self.rng.choice(of_items if self.rng.random() < 0.3 else list(among))

    def filter(self, parts=(0, 1, 1, 2, 2, 3)):
        rng, where = self.rng, {}
        for _ in range(rng.choice(parts)):
            name, draw = self.name(VALUES), rng.random()
            if draw < 0.12:
                where |= dict(
                    zip(
                        rng.choice([["since"], ["until"], ["since", "until"]]),
                        sorted([self.moment(), self.moment()]),
                        strict=False,
                    )
                )
                where |= (
                    {"until": where["since"]}
                    if where.get("until", self.clock()) < where.get("since", datetime.min.replace(tzinfo=UTC))
                    else {}
                )
            elif draw < 0.3:
                where |= rng.choice(
                    [
                        {"tags": [rng.choice(TAGS)]},
                        {"contains": rng.choice(CONTAINS)},
                        {"after_seq": rng.randrange(self.seq)},
                    ]
                )
            elif draw < 0.35:
                container = rng.choice(["items", "meta", "items.parts", "absent"])
                where.setdefault("data", {})[container] = {"exists": rng.random() < 0.5}
            elif name in ("kind", "actor", "subject"):
                where[name] = self.test_on(name)
            else:
                where.setdefault("data", {})[name] = self.test_on(name)
        return where

    def maybe(self, **keys):
        return {key: value for key, value in keys.items() if value is not None and self.rng.random() < 0.5}

    def part(self):
        return self.rng.choice(["at", "id", "text", "tags", self.name(VALUES), self.name(VALUES)])

    def aggregate(self):
        rng = self.rng
        op = rng.choice(["count", "count", "distinct", "sum", "sum", "mean", "min", "max", "rate", "none"])
        query = {"op": op, "filter": self.filter()}
        if op in ("distinct", "sum", "mean", "min", "max"):
            query["field"] = self.name(VALUES if op == "distinct" else NUMBERS)
        if op != "none":
            query |= self.maybe(
                by=rng.choice([rng.choice(BUCKETS), "tags", *(self.name(VALUES) for _ in "ab")])
            )
        if op == "rate":
            return query | {"per": rng.choice(["hour", "day"])}
        if "by" in query:
            return query | self.maybe(give=rng.choice(["most", "least", "groups", "count"]))
        return query | self.maybe(give={"count": "any", "min": self.part(), "max": self.part()}.get(op))

    def about_one_event(self):
        rng, event = self.rng, self.rng.choice(self.oracle.events)
        op = rng.choice(["get", "only", "nth", "nth", "before", "after"])
        query = {"op": op} | self.maybe(give=self.part())
        if op == "get" or (op in ("before", "after") and rng.random() < 0.3):
            query["id"] = rng.choice([event["id"]] * 9 + ["unheard-of"])
        else:
            query["filter"] = self.filter((2, 3) if op == "only" else (0, 1, 2))
            query |= {} if op == "only" else {"n": rng.choice([1, -1, 2, -3, 40])}
        if op in ("before", "after"):
            return query | self.maybe(within=self.filter((1, 2)))
        give = query.get("give", "text")
        value = (
            self.pick(give)
            if give in VALUES
            else {"tags": "red", "at": event["at"].isoformat()}.get(give) or event[give]
        )
        return query | (self.maybe(value=value) if value else {})

    def about_state(self):
        rng, field = self.rng, self.rng.choice(list(FACTS))
        value = rng.choice(["leak", "noise", ["leak", "noise"]] if field == "faults" else FACTS[field])
        past, known = (self.clock() - timedelta(hours=rng.randrange(300)) for _ in "ab")
        named = {"subject": self.pick("subject"), "field": field}
        match rng.choice(["fact", "history", "subjects"]):
            case "fact":
                part = rng.choice([{}, {"value": value}, {"give": rng.choice(["since", "by", "version"])}])
                return {"op": "fact", **named, **part, **self.maybe(as_of=past, known_at=known)}
            case "history":
                query = {"op": "history", **named, **self.maybe(value=value, give="since")}
                return query | (self.maybe(n=rng.choice([1, -1, 2])) if len(query) == 5 else {})
        options = self.maybe(as_of=past, like="pump", give=rng.choice(["count", "any"]))
        return {"op": "subjects", "field": field, "value": value, **options}

    def query(self):
        def pairs():
            return {
                "op": "pairs",
                "filter": self.filter((1,)),
                "then": self.filter((1, 2)),
                "within": self.filter((0, 1)),
            }

        return self.rng.choices(
            [self.aggregate, self.about_one_event, self.about_state, pairs], [10, 4, 4, 1]
        )[0]()

    def matching(self, where):
        return [event for event in self.oracle.events if passing(event, where)]
