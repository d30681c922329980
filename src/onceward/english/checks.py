"""Why a reading that accounts for every word may still mislead.

Each check sets the reading against the columns' roles and the events that it selects. None looks a column's
name up in a list: where words matter, they are the question's own.
"""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np

from onceward.core.events import DEFAULT_KIND
from onceward.core.filters import DATA_PREFIX, EVERYTHING, quoted
from onceward.core.periods import Period
from onceward.core.times import from_micros, to_micros
from onceward.english import lexicon
from onceward.english.links import Bound, EventId, Link, Rows, Test, Verb
from onceward.english.parts import Parts, Reading
from onceward.english.vocabulary import TOOL_CALLED
from onceward.english.words import forms, looks_like_a_code
from onceward.query.plans import COUNT, Aggregate, Listing, OneEvent, Ready, Share, is_timed
from onceward.query.predicates import Matches, as_filter, sole_condition
from onceward.query.roles import FAILURE, SUCCESS, UNDER_WAY, is_participle, words_in_name
from onceward.query.terms import TEXT, TIME, Term

_TOTALS = ("all", "total", "totals", "grand total", "sum", "overall")
# Times written without their zone can be some hours ahead.
_CLOCK_SLACK = timedelta(days=1)
# How much of a rate's period may lie outside the record.
_RATE_SLACK = 0.1
_NOT_NOW = "events say what was so once, not what is so now"
_TALKED_ABOUT = "it may ask about things that were only talked about"


def doubts_about(reading: Reading) -> Iterator[str]:
    if not isinstance(reading.plan, Ready):
        checks = _Checks(reading)
        for check in (checks.nouns, checks.verbs, checks.talk, checks.directions, checks.states):
            yield from check()
        yield from (*checks.grain(), *checks.numbers(), *checks.times())


def said_direction(test: Test, parts: Parts) -> str | None:
    """Whether the question has the events come "from" a value, or go "to" it."""
    following = next(
        (key for key in parts.sentence.keys[test.end :] if key not in ("ever", "last", "first")), ""
    )
    is_subject = test.leads_with("did", "has", "have", "does")
    if test.leads_with("to", "into") or (is_subject and following in ("get", "got", "receive", "received")):
        return "to"
    acts = is_subject and "path" not in lexicon.VERBS.get(following, ("path",))
    return "from" if test.leads_with("from", "by") or acts else None


class _Checks:
    def __init__(self, reading: Reading) -> None:
        self.plan, self.parts = plan, parts = reading.plan, reading.parts
        self.vocabulary, self.sentence = vocabulary, _ = parts.vocabulary, parts.sentence
        self.relations, self.profile = vocabulary.relations, vocabulary.profile
        self.mask = self.relations.mask(plan.tests)
        self.aggregate = aggregate = plan if isinstance(plan, Aggregate) else Aggregate(measures=())
        # The tests that say "this column has this value".
        self.values = [t for t in parts.tests if (c := sole_condition(t.predicate)) and c.op in ("eq", "in")]
        self.verbs_said = parts.of(Verb)
        # The column whose different values are counted or listed, in place of events.
        counted = [measure.term for measure in aggregate.measures if measure.op == "distinct"]
        things = counted[0] if counted else aggregate.by if aggregate.give in ("groups", "count") else None
        self.things = things.path if things and type(things) is Term and things.path != TEXT else None
        self.counts_rows = (aggregate.measures == (COUNT,) and not self.things) or isinstance(plan, Share)
        # The noun that the question is about: a word for the rows, a value that stands for them, or things.
        heads: list[Link] = [
            *parts.rows,
            *(test for test in parts.tests if test.plural or test.path == "kind"),
        ]
        heads += [noun for noun in parts.nouns if noun.term.path == self.things or noun.plural]
        sorts = (
            t
            for t in self.values
            if self.is_sort(t) and not is_participle(t.text) and t.word not in ("fail", "pass")
        )
        self.head = min(heads, key=lambda link: link.start) if heads else next(sorts, None)
        self.noun = (
            self.head.noun if isinstance(self.head, Rows) else forms(self.head.word)[-1] if self.head else ""
        )

    def is_sort(self, test: Test) -> bool:
        profile = self.profile(test.path)
        return profile.is_sort or profile.is_http_status or test.path == TOOL_CALLED

    def nouns(self) -> Iterator[str]:
        """A value can stand for its events only if it says what sort they are: errors, but not kettles."""
        parts, vocabulary = self.parts, self.vocabulary
        is_headless = not (
            self.head
            or parts.measures
            or parts.of(EventId)
            or self.verbs_said
            or self.sentence.has("anything")
        )
        for test in self.values:
            stands_alone = (
                is_headless
                and test is parts.tests[0]
                and not test.named
                and test.path not in ("actor", "role")
            )
            is_code = looks_like_a_code(str(test.value)) and test.path != "thread"
            is_tag = (
                test.path == "tags"
                and not test.plural
                and not vocabulary.speaker
                and "note" not in vocabulary.kinds
            )
            is_topic = test.leads_with("about") and test.path not in ("tags", "subject")
            if (
                ((test.plural or stands_alone) and not (self.is_sort(test) or is_tag)) or is_topic
            ) and not is_code:
                yield f"events marked {quoted(test.value)} need not be, or be about, the thing asked for"
            # As "Leah" is in "Mila, Leah", in a column with too few such cells to be known for a list.
            value, lines = (
                str(test.value).lower(),
                vocabulary.lines(test.path) if test.path in vocabulary.worded else "",
            )
            if any(
                f"{sign}{value}\n" in lines or f"\n{value}{sign[0]}" in lines
                for sign in (", ", ",", "; ", ";", "|")
            ):
                yield f"{quoted(test.value)} is also a part of longer values of {Term(test.path)}"
        paths = [
            c.column
            for c in (
                as_filter([t for t in self.plan.tests if isinstance(t, Matches)]) or EVERYTHING
            ).conditions
            if c.op == "eq"
        ]
        is_joined = any(
            link.lead == ("and",) and (link.plural or not (link.named or is_participle(link.text)))
            for link in self.values
        )
        is_impossible = len(set(paths)) < len(paths) and not self.mask.any()
        if (is_joined or is_impossible) and not self.sentence.has("both"):
            yield "it may ask about two sets of events"
        if (
            self.counts_rows
            and not self.head
            and not (self.aggregate.give or self.aggregate.by or parts.cue("times"))
        ):
            yield "it does not say what is to be counted"
        if self.noun in lexicon.ANY_ROW and any(
            self.profile(path).role != "status" for path in vocabulary.named(self.noun)
        ):
            yield f"{quoted(self.noun)} may mean the column of that name"
        for test in (
            test for test in parts.tests if test.path == TEXT and isinstance(test.predicate, Matches)
        ):
            if not parts.is_yes_or_no and str(test.value).lower() not in vocabulary.lines(TEXT):
                yield f"{quoted(test.value)} may not be in any text"
        is_of_lines = (
            any(term.path == TEXT for term in self.plan.terms)
            and vocabulary.snapshot.sources
            and vocabulary.has_lines
        )
        if (is_of_lines and self.plan.most_rows != 1) or (is_of_lines and self.aggregate.by):
            yield "a log's line holds more than its message"
        is_stranded = self.sentence.keys[-1] in ("on", "for", "by", "with", "through", "per", "of")
        if (
            is_stranded
            or self.sentence.has("every")
            or (self.counts_rows and any(rows.leads_with("per", "each") for rows in parts.rows))
        ):
            yield "a small word may change what is asked"
        if "?" in self.sentence.question.rstrip("? !") and all(self.sentence.keys):
            yield "it is more than one question"

    def verbs(self) -> Iterator[str]:
        """Every order was placed and every message was sent, but not every invoice was."""
        vocabulary, parts = self.vocabulary, self.parts
        nouns = {
            self.noun,
            *(form for link in (*parts.nouns, *parts.rows, *self.values) for form in forms(link.word)),
        }
        nouns.update(word for test in self.values for word in vocabulary.name(test.path).words)
        nouns.update("path" for test in self.values if self.profile(test.path).is_address)
        nouns.update(
            entry.kind
            for entry in vocabulary.snapshot.entries_by_id(link.text for link in parts.of(EventId)).values()
        )
        nouns.update(vocabulary.row_nouns if not self.head or isinstance(self.head, Test) else ())
        nouns.update(["path"] * bool(self.things and not self.values and "request" in vocabulary.row_nouns))
        has_doer = parts.cue("who") or any(
            said_direction(test, parts) == "from" or test.leads_with("did", "has") for test in self.values
        )
        for verb in self.verbs_said:
            suited = lexicon.VERBS[verb.word]
            is_saying = suited in (lexicon.VERBS["send"], lexicon.VERBS["report"])
            is_said_by = is_saying and (
                has_doer
                or any(noun.end == verb.start for noun in parts.nouns)
                or (not self.head and verb.word == "seen")
            )
            is_undone = not is_saying and any(
                next(vocabulary.values_like(word), None) for word in lexicon.NOT_BEGUN
            )
            is_receipt = verb.word.startswith("receive") and has_doer
            if (suited.isdisjoint(nouns) and not is_said_by) or is_undone or is_receipt:
                yield f"{quoted(verb.text)} may pick out only some of the events"

    def talk(self) -> Iterator[str]:
        """In a chat, Ann's events and "the flight" are of her life, and not of the chat."""
        if not (speaker := self.vocabulary.speaker) or (
            isinstance(self.plan, OneEvent) and (self.plan.id or self.plan.side)
        ):
            return
        turns, paths = (
            int(self.relations.counts(speaker, self.mask).sum()),
            {test.path for test in self.values},
        )
        is_of_tools = TOOL_CALLED in (*paths, *(term.path for term in self.plan.terms)) or self.noun == "call"
        names_turns = self.noun == DEFAULT_KIND or self.sentence.has("say", "said", "says") or is_of_tools
        is_only_talk = turns == self.mask.sum() and bool(turns or self.vocabulary.kinds == [DEFAULT_KIND])
        if paths & {"actor", "role"}:
            is_sure = (names_turns or "kind" in paths) and (is_of_tools or not self.parts.cue("times"))
            is_sure = is_sure and not (is_of_tools and any(test.value == "user" for test in self.values))
        elif names_turns:
            is_unused = self.things == TOOL_CALLED and not self.verbs_said
            is_sure = (not turns or is_only_talk) and not is_unused
        else:
            is_plain = (
                self.noun == "event"
                and not (is_only_talk and is_timed(self.plan))
                and not self.verbs_said
                and not self.sentence.has("log")
            )
            are_own = self.values and all(
                t.path in ("kind", "thread") or t.named or t.value in ("question", "answer")
                for t in self.values
            )
            is_sure = (
                not (turns or is_only_talk)
                or bool(
                    is_plain
                    or are_own
                    or self.parts.measures
                    or (
                        self.parts.nouns
                        and not self.values
                        and not (self.things == "subject" and is_only_talk)
                    )
                )
                or self.things in ("thread", "actor", "role")
            )
        if not is_sure:
            yield _TALKED_ABOUT
        if is_of_tools and self.counts_rows and self.aggregate.give != "any":
            column = self.vocabulary.column(TOOL_CALLED)
            named = [column.code(test.value) for test in self.values if test.path == TOOL_CALLED]
            if (np.diff(column.rows[column.codes == named[0]] if named else column.rows) == 0).any():
                yield "some messages make several tool calls, and it is messages that are counted"

    def directions(self) -> Iterator[str]:
        """Mail "to Ann" is not mail from her, and a trip "from Oslo" does not end there."""
        vocabulary = self.vocabulary
        for test in (test for test in self.values if not test.named and test is not self.head):
            said, own, twins = (
                said_direction(test, self.parts),
                vocabulary.direction(test.path),
                vocabulary.twins(test.path),
            )
            is_crossed = said != own and "to" in (said, own) and said is not None
            is_one_of_several = said != own and bool(twins[1:]) if said else twins[0] != test.path
            is_received = (
                own == "from"
                and self.noun in lexicon.TALK
                and test.lead[-1:] in (("for",), ("about",), ("with",))
            )
            # Where events have an actor, a reviewer or a `closed_by` did not cause them.
            role = vocabulary.name(test.path).words[-1]
            is_bystander = (
                said == "from"
                and own != "from"
                and "actor" in vocabulary.paths
                and role.endswith(("er", "ers", "subject"))
            )
            if (
                is_crossed
                or is_one_of_several
                or is_received
                or role == "by"
                or (is_bystander and not looks_like_a_code(str(test.value)))
            ):
                yield f"it does not say that {quoted(test.value)} is the {Term(test.path)}"

    def states(self) -> Iterator[str]:
        """A row that says "closed" has the time and the author of the ticket, not those of its closing."""
        parts, has_state = self.parts, False
        for test in self.values:
            word, profile = (
                (test.text if test.value is True else str(test.value)).lower(),
                self.profile(test.path),
            )
            if (
                not (is_participle(word) or word in UNDER_WAY or test.value is True)
                or word in FAILURE | SUCCESS
            ):
                continue
            is_step, later = (
                profile.is_sort and not profile.is_outcome,
                [t for t in parts.tests if t.start > test.start],
            )
            has_state |= not is_step
            # "Closed tickets" says what they are. "Tickets were closed" says what happened to them.
            nouns = (
                link
                for link in (*parts.rows, *parts.tests, *parts.nouns)
                if isinstance(getattr(link, "value", ""), str)
            )
            is_predicate = not test.named and not any(link.start == test.end for link in nouns)
            has_agent = parts.cue("who") or any(
                t.path == "actor" and (t.leads_with("by") or t not in later) for t in self.values
            )
            is_lasting = any(
                isinstance(t.value, Bound) and t.value.unit in lexicon.SECONDS_IN for t in parts.tests
            )
            is_qualified = (has_agent and (word not in UNDER_WAY or self.sentence.has("has"))) or any(
                t.leads_with("from") for t in later
            )
            if is_predicate and (is_qualified or (is_lasting and not profile.is_sort)):
                yield f"the record does not say by whom, from where or for how long it was {quoted(word)}"
            is_dated_wrongly = is_predicate or (
                word in UNDER_WAY and not self.verbs_said and not isinstance(self.plan, OneEvent)
            )
            if is_dated_wrongly and not profile.is_sort and is_timed(self.plan):
                yield f"an event's time need not be when it was {quoted(word)}"
            if (
                getattr(self.plan, "expected", None) is test.value
                and not profile.is_sort
                and (self.sentence.has("was", "did") or is_participle(str(test.value)))
            ):
                yield "the event has one status, and may have had others before it"
            if (
                self.things
                and is_predicate
                and (not is_step or self.sentence.has("is", "are") or self.noun not in lexicon.HAPPENINGS)
            ):
                yield _NOT_NOW
        if parts.cue("now") and (not has_state or self.things):
            yield _NOT_NOW
        # The books that Ann has are not all that she ever borrowed.
        is_of_events = (
            parts.rows
            or self.verbs_said
            or any(
                t.plural or (self.is_sort(t) and not self.profile(t.path).is_outcome)
                for t in parts.tests
                if t.path
            )
        )
        if (
            self.things
            and not is_of_events
            and not self.sentence.has("was", "were", "had", "did", "got", "saw")
        ):
            moving = (
                t
                for t in parts.tests
                if t.path not in (TEXT, TIME, "") and not (self.noun in lexicon.HAPPENINGS and t.named)
            )
            if not all(self.relations.is_fixed_by(test.path, self.things) for test in moving):
                yield _NOT_NOW

    def grain(self) -> Iterator[str]:
        """Events and the things that they are about need not be one to one."""
        vocabulary, head, noun = self.vocabulary, self.head, self.noun
        is_kind = isinstance(head, Test) and head.path == "kind"
        if is_kind and noun in self.parts.setting.state.fields():
            yield f"events of kind {quoted(noun)} include values that were proposed and never committed"
        names_events = any(rows.noun in lexicon.ANY_ROW for rows in self.parts.rows)
        if self.counts_rows and isinstance(head, Rows | Test) and not names_events:
            of_sort = self.relations.mask(filter(None, [head.predicate]))
            for key in self._keys_of({noun} if is_kind or isinstance(head, Rows) else lexicon.HAPPENINGS):
                is_own = is_kind or isinstance(head, Rows) or self.relations.is_fixed_by(head.path, key)
                if (
                    is_own
                    and (
                        self.relations.counts(key, of_sort)[self.relations.counts(key, self.mask) > 0] > 1
                    ).any()
                ):
                    yield f"several events can be about the same {noun}"
            if vocabulary.named("count") and not self.parts.is_yes_or_no:
                yield "each event has a count of its own, so it may ask for their total"
        keys = {key for key, _ in vocabulary.row_nouns.values() if key and key not in vocabulary.statuses}
        if (
            isinstance(head, Rows)
            and head.key in keys
            and (is_timed(self.plan) or self.verbs_said)
            and (len(keys) > 1 or vocabulary.kinds[1:])
        ):
            yield f"each event names its own {noun}, but need not be that {noun}"
        if (
            self.things
            and noun in lexicon.HAPPENINGS
            and is_timed(self.plan)
            and not any(map(self.is_sort, self.values))
            and not self.relations.has_lines(self.things)
        ):
            yield "it may ask for those that began then, and not all that had an event"
        if (
            self.counts_rows
            and not head
            and self.verbs_said
            and np.count_nonzero(self.relations.counts("kind", self.mask)) > 1
        ):
            yield "the events are of several sorts, and one use may have left more than one"
        grouped = self.things or (self.aggregate.give and self.aggregate.by and self.aggregate.by.path)
        if grouped in vocabulary.worded and self._holds(str(grouped), "", "-"):
            yield "a blank is counted, and may stand for no value"
        if self.aggregate.measures or isinstance(self.plan, Listing | Share):
            is_labelled = any(
                self._holds(path, value) for word in _TOTALS for path, value in vocabulary.values_like(word)
            )
            if vocabulary.measures and (
                is_labelled
                or all(self.relations.has_row_of_totals(p, self.mask) for p in vocabulary.measures[:4])
            ):
                yield "one of the rows may hold the totals of the others"

    def _keys_of(self, nouns: set[str] | frozenset[str]) -> list[str]:
        """The columns that say which of these things an event is about, and repeat."""
        vocabulary = self.vocabulary
        keys = [
            n.path
            for n in vocabulary.names
            if n.path.startswith(DATA_PREFIX) and ((n.noun or n.words[-1]) in nouns or n.words == ("id",))
        ]
        keys += ["subject"] * any(
            nouns.intersection(words_in_name(str(name))) for name in vocabulary.column("subject").values[:50]
        )
        return [
            key
            for key in keys
            if not self.profile(key).is_unique
            and (
                key == "subject" or len(vocabulary.column(key).values) > 1 or self.profile(key).role == "key"
            )
        ]

    def _holds(self, path: str, *values: object) -> bool:
        codes = [
            code for value in values if (code := self.vocabulary.column(path).code(str(value))) is not None
        ]
        return bool(codes and self.relations.counts(path, self.mask)[codes].any())

    def numbers(self) -> Iterator[str]:
        """Dollars and yen have no sum, and neither has a balance."""
        vocabulary, aggregate = self.vocabulary, self.aggregate
        measures = [
            (m.op, m.term.path)
            for m in aggregate.measures
            if m.term and type(m.term) is Term and m.op != "distinct"
        ]
        compared = [
            test
            for test in self.parts.tests
            if isinstance(test.value, Bound) and test.path in vocabulary.measures
        ]
        ranked = [path for op, path in measures if op in ("min", "max")] + [test.path for test in compared]
        ranked += (
            [self.plan.order.path]
            if isinstance(self.plan, Listing) and self.plan.order and self.plan.order.path != TIME
            else []
        )
        said = {
            form
            for link in (*self.parts.measures, *compared)
            for word in link.text.lower().split()
            for form in forms(word)
        }
        if any(not vocabulary.name(path).unit for path in (*ranked, *(path for _, path in measures))):
            for unit in vocabulary.with_role("unit"):
                if np.count_nonzero(self.relations.counts(unit, self.mask)) > 1 and (
                    aggregate.by != Term(unit) or aggregate.give
                ):
                    yield f"the numbers are not all of one {Term(unit)}"
        for op, path in measures:
            if (self.profile(path).role != "measure" and op not in ("min", "max")) or any(
                n.word.removesuffix("s") in lexicon.THINGS for n in self.parts.measures
            ):
                yield f"the numbers of {Term(path)} may be labels"
            if op == "sum":
                yield from self._why_no_total(path)
            if op not in ("min", "max") and len(vocabulary.column(path).values) > 1:
                # The scans of a parcel all repeat its weight.
                for key in dict.fromkeys((*vocabulary.with_role("key"), *self._keys_of(lexicon.HAPPENINGS))):
                    if (
                        key != path
                        and self.relations.counts(key, self.mask).max(initial=0) > 1
                        and self.relations.is_fixed_by(path, key)
                    ):
                        yield f"events with the same {Term(key)} repeat its {Term(path)}, which may be meant to count once"
            if (
                said & {"amount", "quantity"}
                and any(rows.plural and rows.lead == ("of",) for rows in self.parts.rows)
                and not self.parts.tests
            ):
                yield "it may ask how many events there are"
        is_money = said & lexicon.SYNONYMS["worth"] or any(
            test.value.unit in lexicon.CURRENCIES for test in compared
        )
        names_a_sign = any(limit <= 0 for test in compared for _, limit in test.value.limits)
        if (
            is_money
            and not names_a_sign
            and any(np.nanmin(vocabulary.column(path).numbers(), initial=0) < 0 for path in ranked)
        ):
            yield "some amounts are negative, and it may be their size that is meant"
        if compared and not self.head and not said & lexicon.INTENSIVE:
            yield "it may ask about a total, and not about single events"

    def _why_no_total(self, path: str) -> Iterator[str]:
        vocabulary, said = self.vocabulary, {noun.word for noun in self.parts.measures}
        if said & lexicon.LEVELS or (
            vocabulary.is_dated and self.relations.is_running_total(path, vocabulary.measures[:16])
        ):
            yield f"{Term(path)} may hold a level or a running total, which is not added up"
        if "price" in said and any(
            lexicon.RELATED["sold"].intersection(vocabulary.name(p).words) for p in vocabulary.measures
        ):
            yield "the price may be that of one item, and there is a quantity too"
        for column, value in (pair for word in lexicon.OUTFLOWS for pair in vocabulary.values_like(word)):
            is_mixed = np.count_nonzero(self.relations.counts(column, self.mask)) > 1
            if is_mixed and self._holds(column, value) and self.aggregate.by != Term(column):
                yield f"a {quoted(value)} is added, and may be meant to be taken away or left out"

    def times(self) -> Iterator[str]:
        """In a calendar, "the last meeting" leaves out those to come. A rate needs its whole period."""
        catalog, now = self.vocabulary.snapshot.catalog, self.parts.setting.now
        _, first, last = catalog.extent()
        periods = [
            test.value for test in self.parts.tests if isinstance(test.value, Period) and test.path == TIME
        ]
        since, until = (next((period[end] for period in periods if period[end]), None) for end in (0, 1))
        if periods[2:] or (
            periods[1:]
            and (any(all(period) for period in periods) or not (since and until and since < until))
        ):
            yield "the dates do not make one period"
        looks_back = (
            self.sentence.has("was", "were", "had", "did")
            or self.parts.cue("ever")
            or (since and not until)
            or (getattr(self.plan, "n", 0) or 0) < 0
        )
        horizon = to_micros(now + _CLOCK_SLACK)
        if (
            looks_back
            and first <= to_micros(now)
            and last > horizon
            and (self.mask & (catalog.at >= horizon)).any()
        ):
            yield "some of the events are dated in the future"
        if self.aggregate.per and periods:
            start, end = since or from_micros(first), until or from_micros(last)
            outside = max(from_micros(first) - start, end - from_micros(last))
            if end > now + timedelta(seconds=1) or outside > max(_RATE_SLACK * (end - start), timedelta(0)):
                yield "the record covers only part of that period, so the rate may be meant over that part"
