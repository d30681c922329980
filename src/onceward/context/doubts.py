"""Ways in which words that all fit the grammar can still ask for something else."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from onceward.context import lexicon
from onceward.context.lexicon import is_named, last_word
from onceward.context.parsing import Meaning
from onceward.context.phrases import filter_of
from onceward.context.vocabulary import Vocabulary
from onceward.context.words import singulars
from onceward.core.events import DEFAULT_KIND
from onceward.core.filters import Filter, quoted
from onceward.core.periods import Period
from onceward.core.queries import BUCKETS
from onceward.core.times import from_micros

# How much of a rate's period may lie outside the record.
_SLACK = 0.1


def doubts_about(
    meaning: Meaning, period: Period | None, vocabulary: Vocabulary, now: datetime
) -> Iterator[str]:
    where = filter_of(meaning)
    yield from _about_people(meaning, where, vocabulary)
    yield from _about_talk(meaning, where, period, vocabulary)
    yield from _about_things(meaning, where, period, vocabulary)
    yield from _about_spellings(meaning, where, vocabulary)
    yield from _about_changes(meaning, where, period)
    yield from _about_measures(meaning, where, vocabulary)
    if period:
        yield from _about_period(meaning, period, vocabulary, now)
    if _verb_may_narrow(meaning, vocabulary):
        yield "the verb may pick out only some of the events"
    tags = tuple(test for test in where.conditions if test.column == "tags")
    if len(tags) > 1 and not meaning["both"] and not vocabulary.ever_together(tags):
        yield "no event has all of these tags, so it may ask for any of them"
    if meaning["by"] == "hour" and meaning["give"]:
        yield "it may ask for an hour of the day"
    if meaning["side"] == "before" and (meaning["n"] or 0) > 0:
        yield "it may count back from that event, and not on from the start"
    for test in where.conditions if meaning["has_some"] else ():
        if test.op == "exists" and vocabulary.columns[test.column].code(0) is not None:
            yield "it may leave out the events in which that field is 0"
    if meaning["must_occur"]:
        yield from (
            f"no text has {quoted(text.text)}" for text in where.contains if not vocabulary.occurs(text)
        )


def verb_fits(meaning: Meaning) -> bool:
    """Whether the question's verb says nothing beyond its noun, as "placed" does of orders."""
    if not (verb := meaning["verb"]):
        return True
    if last_word(meaning["kind"] or meaning["head"] or "") in lexicon.MAKES.get(verb, ()):
        return True
    columns = [meaning["field"], meaning["by"], *(test.column for test in filter_of(meaning).conditions)]
    nouns = {"tool" if column == lexicon.TOOL_CALLED else last_word(column) for column in columns if column}
    return not nouns.isdisjoint(lexicon.USES.get(verb, ()))


def _is_timed(meaning: Meaning, period: Period | None) -> bool:
    """Whether the answer depends on when events happened."""
    keys = meaning["landmark"] or meaning["per"] or meaning["n"]
    return bool(period or keys or meaning["by"] in BUCKETS or meaning["give"] == "at")


def _about_people(meaning: Meaning, where: Filter, vocabulary: Vocabulary) -> Iterator[str]:
    head = meaning["head"]
    if head == "talk" and (meaning["has"] or meaning["receives"]):
        yield "the record says who sent a message, not who received it"
    elif meaning["has"] and any(
        last_word(name) in ("to", "recipient", "receiver") for name in vocabulary.columns
    ):
        yield "it may ask about what was received, and not what was sent"
    if meaning["verb"] == "received" and (meaning["agent"] or meaning["speaks"]):
        yield "the record does not say who received it"
    if meaning["verb"] in lexicon.USES and any(
        test.column == "role" and test.value == "user" for test in where.conditions
    ):
        yield "it may ask about things that were only talked about"


def _about_talk(
    meaning: Meaning, where: Filter, period: Period | None, vocabulary: Vocabulary
) -> Iterator[str]:
    """In a chat, "Ann's events" and "how often did Ann message?" are of her life, and not of the chat."""
    if not vocabulary.is_chat:
        return
    head = meaning["head"]
    of_a_person = any(test.column in ("actor", "role") for test in where.conditions)
    theirs = of_a_person and (
        meaning["reports"]
        or (meaning["deed"] and meaning["kind"] == DEFAULT_KIND)
        or (head in ("event", "row") and (meaning["has"] or meaning["speaks"]))
        or (meaning["op"] == "distinct" and meaning["has"])
    )
    speakers = [column for name, column in vocabulary.columns.items() if name in ("actor", "role")]
    all_spoken = any(len(column.rows) == vocabulary.snapshot.seq for column in speakers)
    only_talk = vocabulary.kinds == [DEFAULT_KIND] and (all_spoken or not vocabulary.has_data)
    dated = head == "event" and only_talk and (period or meaning["give"] == "at")
    bare = (head == "row" or meaning["verb"] or meaning["anything"] or dated) and not where.conditions
    listed = meaning["by"] if meaning["give"] == "groups" else meaning["field"]
    unused_tools = listed == lexicon.TOOL_CALLED and not meaning["verb"]
    if theirs or (bare and head and not where.contains) or unused_tools:
        yield "it may ask about things that were only talked about"


def _about_things(
    meaning: Meaning, where: Filter, period: Period | None, vocabulary: Vocabulary
) -> Iterator[str]:
    """Events and the things that they are about need not be one to one."""
    kind, op, field = meaning["kind"], meaning["op"], meaning["field"]
    if kind and vocabulary.fact_fields_named(kind):
        yield f"events of kind {quoted(kind)} include values that were proposed and never committed"
    depends_on_it = op in ("count", "rate") or meaning["verb"] or meaning["status"] or meaning["expected"]
    if kind and depends_on_it and vocabulary.recurs(kind):
        yield f"several events can be about the same {kind}"
    # "Shipped" is something that happened to an order, and not to its customer.
    happened = (
        meaning["step"] and not meaning["present"] and is_named(field or meaning["by"] or "", lexicon.MADE)
    )
    of_groups = op == "distinct" or meaning["give"] in ("groups", "count")
    if of_groups and (meaning["predicated"] or meaning["now"]) and not happened:
        yield "events say what was so once, not what is so now"
    if meaning["now"] and not (kind and meaning["status"]):
        yield "events say what was so once, not what is so now"
    states = [test for test in where.conditions if is_named(test.column, lexicon.STATES | lexicon.RESULTS)]
    if of_groups and not kind and is_named(field or meaning["by"] or "", lexicon.MADE):
        for test in states:
            if isinstance(test.value, str) and is_named(test.column, lexicon.STATES):
                yield "events say what was so once, not what is so now"
    if meaning["only_about"] and op != "pairs" and not meaning["verb"]:
        yield f"events marked {quoted(meaning['only_about'])} may only be about the thing asked for"
    timed = _is_timed(meaning, period)
    if (
        op == "distinct"
        and timed
        and not happened
        and last_word(field) in lexicon.KEYS
        and is_named(field, lexicon.MADE)
    ):
        yield "it may ask for those that began then, and not all that had an event"
    if (
        (key := meaning["known_by"])
        and (timed or states or meaning["verb"] or meaning["sent"])
        and vocabulary.may_be_secondary(key)
    ):
        yield f"each event names its own {kind}, but need not be that {kind}"
    if op in ("count", "rate") and meaning["give"] != "any" and meaning["head"] != "talk":
        tools = [test for test in where.conditions if test.column == lexicon.TOOL_CALLED]
        named = [test.value for test in tools if test.op == "eq"]
        if tools and vocabulary.holds_twice(lexicon.TOOL_CALLED, *named[:1]):
            yield "some messages make several tool calls, and it is messages that are counted"
    if meaning["by"] == lexicon.TOOL_CALLED and vocabulary.repeats_within_events(lexicon.TOOL_CALLED):
        yield "some messages make several tool calls, and it is messages that are counted"


def _about_spellings(meaning: Meaning, where: Filter, vocabulary: Vocabulary) -> Iterator[str]:
    """A plural is spelt as no value is, so "warnings" are those of `warn` and `WARNING` alike."""
    for test in where.conditions if meaning["many"] else ():
        if test.column == meaning["sort"] and test.op == "eq":
            word = str(test.value).casefold()
            alike = (lexicon.FAILURE, lexicon.SUCCESS, *lexicon.SHORT_FORMS.items())
            forms = next((forms for forms in alike if word in forms), (word,))
            if sum(len(vocabulary.columns[test.column].spelt_like(form)) for form in forms) > 1:
                yield f"{quoted(test.value)} is spelt in other ways too"


def _about_changes(meaning: Meaning, where: Filter, period: Period | None) -> Iterator[str]:
    """A row that says "closed" has the time and the author of the ticket, not those of its closing."""
    if (status := meaning["status"]) and _is_timed(meaning, period):
        yield f"an event's time need not be when it was {quoted(status)}"
    for test in where.conditions if period and not meaning["verb"] else ():
        if is_named(test.column, lexicon.STATES) and str(test.value).casefold() in lexicon.UNDER_WAY:
            yield f"an event's time need not be when it was {quoted(test.value)}"
    if meaning["from_place"] and str(status).casefold() in ("shipped", "sent", "dispatched"):
        yield f"the record does not say from where it was {quoted(status)}"
    if status and meaning["so_long"]:
        yield f"the record does not say for how long it was {quoted(status)}"
    if (done := meaning["done"]) and (meaning["agent"] or "actor" in (meaning["by"], meaning["part"])):
        yield f"the record does not say by whom it was {quoted(done)}"
    expected = meaning["expected"]
    passes = isinstance(expected, str) and expected.casefold() not in lexicon.OUTCOMES
    if passes and (meaning["past"] or expected.endswith("ed")) and is_named(meaning["part"], lexicon.STATES):
        yield "the event has one status, and may have had others before it"


def _about_measures(meaning: Meaning, where: Filter, vocabulary: Vocabulary) -> Iterator[str]:
    op, field = meaning["op"], meaning["field"]
    of_each = meaning["head"] or meaning["kind"] or meaning["sort"] or is_named(field or "", lexicon.MADE)
    for test in () if of_each else where.conditions:
        adds_up = is_named(test.column, lexicon.ADDITIVE) or singulars(lexicon.without_unit(test.column))
        if test.op in ("gt", "gte", "lt", "lte") and adds_up and test.column not in vocabulary.http_statuses:
            yield "it may ask about a total, and not about single events"
    nouns = [meaning["kind"], *(test.value for test in where.conditions if test.column == meaning["sort"])]
    is_loose = op == "count" and not meaning["counts"] and meaning["give"] not in ("any", "groups")
    of_takings = is_loose and any(str(noun).casefold() in lexicon.TAKINGS for noun in nouns)
    if of_takings and any(is_named(name, lexicon.MONEY) for name in vocabulary.columns):
        yield "it may ask how much they came to, and not how many there were"
    if op not in ("sum", "mean", "min", "max"):
        return
    if op == "sum" and is_named(field, lexicon.LEVELS):
        yield "the field may hold a level or a share, which is not added up"
    if op == "sum" and is_named(field, ["price"]) and any(map(vocabulary.columns_named, ("quantity", "qty"))):
        yield "the price may be that of one item, and there is a quantity too"
    if meaning["pluralised"]:
        yield "it may ask how many there are, and not about the field's numbers"
    of_all = meaning["kind"] and all(
        test.column == "kind" or test.op == "exists" for test in where.conditions
    )
    as_count = meaning["many"] and (meaning["head"] or of_all)
    if as_count and last_word(field) in ("amount", "quantity", "number"):
        yield "it may ask how many events there are"
    one_each = meaning["by"] in vocabulary.columns and vocabulary.is_unique(meaning["by"])
    if op in ("min", "max") and meaning["by"] and meaning["give"] and meaning["holds"] and not one_each:
        yield "it may ask about each group's latest or usual value"
    by_time = meaning["by"] in BUCKETS and not is_named(field, lexicon.INTENSIVE)
    if (
        op != "sum"
        and meaning["of_totals"]
        and (by_time or is_named(field, lexicon.ADDITIVE))
        and not one_each
    ):
        yield "it may ask about each group's total"


def _about_period(meaning: Meaning, period: Period, vocabulary: Vocabulary, now: datetime) -> Iterator[str]:
    since, until = period
    if since and until and until - since == timedelta(minutes=1) and not since.minute:
        yield "it may mean the whole hour, and not its first minute"
    if meaning["op"] == "rate":
        _, first, last = vocabulary.snapshot.catalog.extent()
        start, end = since or from_micros(first), until or from_micros(last)
        outside = max(from_micros(first) - start, end - from_micros(last))
        if end > now + timedelta(seconds=1) or outside > max(_SLACK * (end - start), timedelta(0)):
            yield "the record covers only part of that period, so the rate may be meant over that part"


def _verb_may_narrow(meaning: Meaning, vocabulary: Vocabulary) -> bool:
    """Every message was sent and every alert was raised, but not every invoice was sent."""
    if (verb := meaning["verb"]) in lexicon.MAKES:
        if verb == "open" and meaning["holds"]:
            return True
        if meaning["known_by"] in vocabulary.http_statuses and verb.startswith("create"):
            return True
        has_steps = any(last_word(column) in lexicon.ACTIONS for column in vocabulary.columns)
        undone = (*lexicon.NOT_BEGUN, *(["failed"] if meaning["kind"] in lexicon.TRANSFERS else []))
        return has_steps or any(map(vocabulary.values_like, (word for word in undone if word != verb)))
    is_talk = meaning["head"] == "talk"
    if not (meaning["head"] or meaning["kind"] or meaning.tests):
        return bool(meaning["sent"] or meaning["noticed"] or meaning["raised"])
    return bool(meaning["noticed"] if is_talk else meaning["sent"] and not meaning["placed"])
