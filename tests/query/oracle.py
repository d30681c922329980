"""What each typed query means, by brute force over plain dicts. It shares no code with Onceward."""

import operator
import re
import unicodedata
from collections import Counter
from datetime import UTC, datetime, time, timedelta
from fractions import Fraction
from itertools import pairwise

NAMES = ("kind", "role", "actor", "thread", "subject")
BUCKETS = ("hour", "day", "week", "month", "year")
SECONDS = {"hour": 3_600, "day": 86_400}
ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


def path_of(name):
    return (name,) if name in (*NAMES, "tags") else ("data", *name.split("."))


def is_number(value):
    return type(value) in (int, float)


def key(value):
    if isinstance(value, str):
        return "text", unicodedata.normalize("NFC", value)
    return "truth" if isinstance(value, bool) else "number", value


def nodes(node, path, chosen, here=(), place=()):
    """Each thing at the path with its place, looking into a list only at the item `chosen` for it."""
    if isinstance(node, list):
        for index, item in enumerate(node):
            if chosen.get(here, index) == index:
                yield from nodes(item, path, chosen, here, (*place, index))
    elif here == path:
        yield place, node
    elif isinstance(node, dict):
        step = path[len(here)]
        yield from nodes(node.get(step), path, chosen, (*here, step), place)


def cells(event, path, chosen):
    return {at: v for at, v in nodes(event, path, chosen) if v is not None and not isinstance(v, dict)}


def has_value(node):
    if isinstance(node, dict | list):
        return any(map(has_value, node.values() if isinstance(node, dict) else node))
    return node is not None


def holds(event, path, op, wanted, chosen):
    if op == "exists":
        return wanted == any(has_value(node) for _, node in nodes(event, path, chosen))
    held = cells(event, path, chosen).values()
    if op in ORDERINGS:
        return any(key(v)[0] == key(wanted)[0] and ORDERINGS[op](key(v), key(wanted)) for v in held)
    is_named = any(key(v) == key(each) for v in held for each in (wanted if op == "in" else [wanted]))
    return is_named != (op == "ne")


def conditions(where):
    tests = {name: where[name] for name in NAMES if name in where} | where.get("data", {})
    found = [(("tags",), "eq", tag) for tag in where.get("tags", ())]
    for name, test in tests.items():
        for each in test["all"] if isinstance(test, dict) and "all" in test else [test]:
            found += [
                (path_of(name), *pair) for pair in (each if isinstance(each, dict) else {"eq": each}).items()
            ]
    return found


def item_choices(event, lists, chosen):
    if not lists:
        yield chosen
        return
    holder = next((node for _, node in nodes(event, lists[0][:-1], chosen)), None)
    items = holder.get(lists[0][-1]) if isinstance(holder, dict) else None
    for index in range(len(items) if isinstance(items, list) and items else 1):
        yield from item_choices(event, lists[1:], chosen | {lists[0]: index})


def has_text(event, wanted):
    mode, wanted = next(iter(wanted.items())) if isinstance(wanted, dict) else ("any", wanted)
    text, wanted = (unicodedata.normalize("NFC", each) for each in (event.get("text", ""), wanted))
    if mode == "word":
        return wanted.casefold() in re.findall(r"\w+", text.casefold())
    return wanted in text if mode == "cased" else wanted.casefold() in text.casefold()


def passing(event, where, *paths):
    """The ways to choose items of the event that pass the filter: one item from each list named twice."""
    since, until = (where.get(bound) for bound in ("since", "until"))
    if (since and event["at"] < since) or (until and event["at"] >= until):
        return []
    if event["seq"] <= where.get("after_seq", 0) or (
        "contains" in where and not has_text(event, where["contains"])
    ):
        return []
    tests = conditions(where)
    spelt = Counter(path for path, op, _ in tests if op in ("eq", "ne"))
    if not all(holds(event, *test, {}) for test in tests if spelt[test[0]] > 1):
        return []
    tests = [test for test in tests if spelt[test[0]] < 2]
    uses = Counter(p[:end] for p in (*(test[0] for test in tests), *paths) for end in range(2, len(p)))
    lists = sorted((path for path, count in uses.items() if count > 1), key=len)
    return [c for c in item_choices(event, lists, {}) if all(holds(event, *test, c) for test in tests)]


def bucket(at, unit, zone):
    """Its label, start and end."""
    local = at.astimezone(zone)
    if unit == "hour":
        start = local.replace(minute=0, second=0, microsecond=0)
        return (
            start.isoformat().replace("+00:00", "Z"),
            start.astimezone(UTC),
            start.astimezone(UTC) + timedelta(hours=1),
        )

    def label(day):
        monday = day - timedelta(day.weekday())
        return (
            monday.isoformat()
            if unit == "week"
            else day.isoformat()[: {"day": 10, "month": 7, "year": 4}[unit]]
        )

    first = last = local.date()
    while label(first - timedelta(1)) == label(first):
        first -= timedelta(1)
    while label(last) == label(first):
        last += timedelta(1)
    return label(first), *(datetime.combine(day, time(), zone).astimezone(UTC) for day in (first, last))


class Oracle:
    """`events` are those in view. `versions` has each fact's versions, in the order of their commits."""

    def __init__(self, zone, clock):
        self.zone, self.clock = zone, clock
        self.events, self.versions = [], {}

    def answer(self, query):
        if query["op"] in ("fact", "history", "subjects"):
            return getattr(self, query["op"])(query)
        if query["op"] in ("get", "only", "nth", "before", "after"):
            return self.part(self.event(query), query)
        return self.pairs(query) if query["op"] == "pairs" else self.aggregate(query)

    def matching(self, where):
        return sorted((e for e in self.events if passing(e, where)), key=lambda e: (e["at"], e["seq"]))

    def event(self, query):
        matches, n = self.matching(query.get("filter", {})), query.get("n")
        if "id" in query:
            matches = [event for event in self.events if event["id"] == query["id"]]
        if (n is None and len(matches) != 1) or abs(n or 1) > len(matches):
            return None
        anchor = matches[0 if n is None else n - 1 if n > 0 else n]
        if query["op"] not in ("before", "after"):
            return anchor
        among, sign = self.matching(query.get("within", {})), -1 if query["op"] == "before" else 1
        beyond = operator.lt if sign < 0 else operator.gt
        return next(
            (e for e in among[::sign] if beyond((e["at"], e["seq"]), (anchor["at"], anchor["seq"]))), None
        )

    def part(self, event, query):
        give = query.get("give", "text")
        if event is None:
            return None
        if give in ("at", "id", "text"):
            value = event.get(give) or event["data"] or None
            return value if value is None or "value" not in query else value == query["value"]
        held = list(cells(event, path_of(give), {}).values())
        if held and "value" in query:
            return key(query["value"]) in map(key, held)
        return held[0] if len(held) == 1 and give != "tags" else held or None

    def pairs(self, query):
        among = self.matching(query.get("within", {}))
        return sum(
            bool(passing(a, query["filter"]) and passing(b, query["then"])) for a, b in pairwise(among)
        )

    def groups(self, query):
        """For each group, the cells of each of its events by their places."""
        by, field = query.get("by"), query.get("field")
        paths = [path_of(name) for name in (field, None if by in BUCKETS else by) if name]
        groups = {} if by else {None: {}}
        for event in self.events:
            for chosen in passing(event, query.get("filter", {}), *paths):
                if by in BUCKETS:
                    labels = [bucket(event["at"], by, self.zone)]
                else:
                    labels = map(key, cells(event, paths[-1], chosen).values()) if by else [None]
                for label in labels:
                    held = groups.setdefault(label, {}).setdefault(event["seq"], {})
                    held |= cells(event, paths[0], chosen) if field else {}
        return groups

    def measure(self, query, label, members):
        op, held = query["op"], [value for event in members.values() for value in event.values()]
        numbers = list(filter(is_number, held))
        total = sum(Fraction(repr(number)) for number in numbers)
        if op == "rate":
            return self.rate(query, label, len(members))
        return {
            "count": len(members),
            "none": not members,
            "distinct": len(set(map(key, held))),
            "sum": int(total) if total.denominator == 1 else float(total),
            "mean": float(total / len(numbers)) if numbers else None,
            "min": min(numbers, default=None),
            "max": max(numbers, default=None),
        }[op]

    def rate(self, query, label, count):
        since, until = (query.get("filter", {}).get(bound) for bound in ("since", "until"))
        times = [event["at"] for event in self.events]
        if query.get("by") in BUCKETS:
            span = min(label[2], until or label[2]) - max(label[1], since or label[1])
        else:
            span = (until or max(times)) - (since or min(times))
        return count * SECONDS[query["per"]] / span.total_seconds() if span > timedelta(0) else None

    def aggregate(self, query):
        groups, give = self.groups(query), query.get("give")
        values = {label: self.measure(query, label, members) for label, members in groups.items()}
        if "by" not in query:
            if give is None or values[None] is None:
                return values[None]
            if give == "any":
                return values[None] > 0
            best = key(values[None])
            holders = [e for e in self.events if best in map(key, groups[None].get(e["seq"], {}).values())]
            return self.part(holders[0], query) if len(holders) == 1 else None
        if query["by"] in BUCKETS:
            values = {label[0]: values[label] for label in sorted(values, key=lambda label: label[1])}
        else:
            values = {
                label[1]: values[label] for label in sorted(values, key=lambda k: (k[0] == "text", k[1]))
            }
        if give in ("most", "least"):
            best = (max if give == "most" else min)(
                (v for v in values.values() if v is not None), default=None
            )
            winners = [label for label, value in values.items() if value == best and best is not None]
            return winners[0] if len(winners) == 1 else winners or None
        return {"groups": list(values), "count": len(values), None: values}[give]

    def in_force(self, name, as_of=None, known_at=None):
        at = as_of or known_at or self.clock()
        known = [
            v
            for v in self.versions.get(name, ())
            if v["at"] <= at and v["recorded"] <= (known_at or self.clock())
        ]
        last = max(known, key=lambda v: (v["at"], v["version"]), default=None)
        if last is None or last["value"] is None or last["void"] or (last["until"] and last["until"] <= at):
            return None
        return last

    def fact(self, query):
        found = self.in_force((query["subject"], query["field"]), query.get("as_of"), query.get("known_at"))
        if found and "value" in query:
            return is_or_has(found["value"], query["value"])
        return found and found[{"since": "at"}.get(query.get("give"), query.get("give", "value"))]

    def history(self, query):
        versions = self.versions.get((query["subject"], query["field"]), ())
        versions = sorted((v for v in versions if not v["void"]), key=lambda v: (v["at"], v["version"]))

        def begins(before, version):
            if before is None or (before["until"] and before["until"] < version["at"]):
                return True
            return (
                not is_or_has(before["value"], query["value"])
                if "value" in query
                else before["value"] != version["value"]
            )

        starts = [v for before, v in pairwise([None, *versions]) if begins(before, v)]
        if "value" not in query:
            return (
                [v["value"] for v in versions]
                if "give" not in query
                else starts[-1]["at"]
                if starts[1:]
                else None
            )
        times, n = [v["at"] for v in starts if is_or_has(v["value"], query["value"])], query.get("n")
        if "give" not in query:
            return bool(times)
        if n:
            times = [times[n - 1 if n > 0 else n]] if abs(n) <= len(times) else []
        return times[0] if len(times) == 1 else times

    def subjects(self, query):
        names = [
            subject
            for subject, field in sorted(self.versions)
            if field == query["field"]
            and (found := self.in_force((subject, field), query.get("as_of")))
            and is_or_has(found["value"], query["value"])
            and query.get("like") in (None, *subject.split("-"))
        ]
        return {"count": len(names), "any": bool(names), None: names}[query.get("give")]


def is_or_has(held, value):
    return held == value or (isinstance(held, list) and value in held)
