"""Why the events that a reading selects may not give the value that was meant.

These go by the columns' roles and values. None looks a column's name up in a list: where words matter, they
are the question's own.
"""

import re
from collections.abc import Collection, Iterator
from datetime import timedelta

import numpy as np

from onceward.core.conditions import DATA_PREFIX
from onceward.core.periods import Period
from onceward.core.times import from_micros, to_micros
from onceward.core.values import quoted
from onceward.english import lexicon
from onceward.english.focus import Focus
from onceward.english.links import Bound, Rows, Test
from onceward.english.words import forms, stem
from onceward.query.plans import Listing, OneEvent, Share
from onceward.query.predicates import Matches, condition, sole_condition, terms_in
from onceward.query.roles import LOG_LEVELS, MILD_LEVELS, is_participle, words_in_name
from onceward.query.terms import TEXT, TIME, Bucket, Cycle, Term

_BLANKS = ("-", "?", "\u2014", "n/a", "null")
_TOTALS = ("all", "total", "totals", "grand total", "sum", "overall")
# Times written without their zone can be some hours ahead.
_CLOCK_SLACK = timedelta(days=1)
# How much of a rate's period may lie outside the record.
_RATE_SLACK = 0.1
_DAY_MICROSECONDS = 86_400 * 10**6
_TIMES_TO_READ = 2_000


def data_doubts(focus: Focus) -> Iterator[str]:
    for check in (_texts, _grain, _odd_rows, _measures, _comparable, _times, _time_columns):
        yield from check(focus)


def _texts(focus: Focus) -> Iterator[str]:
    """Flags a value or a phrase that the data may hold in another form than the one looked for."""
    vocabulary, plan = focus.vocabulary, focus.plan
    for test in (test for test in focus.values if test.path in vocabulary.worded):
        # As "Leah" is in "Mila, Leah", in a column with too few such cells to be known for a list.
        value, lines = str(test.value).lower(), vocabulary.lines(test.path)
        signs = (", ", ",", "; ", ";", "|")
        if any(f"{sign}{value}\n" in lines or f"\n{value}{sign[0]}" in lines for sign in signs):
            yield f"{quoted(test.value)} is also a part of longer values of {Term(test.path)}"
        is_quoted, held = focus.sentence.words[test.end - 1].quoted, vocabulary.column(test.path)
        named = equal.named if (equal := sole_condition(test.predicate)) else ()
        if not is_quoted and any(other not in named for other in held.spelt_like(value)):
            yield f"{quoted(test.value)} is spelt in other ways too"
        if focus.profile(test.path).is_level and not any(held.spelt_like(value)):
            levels = {str(level).lower() for level in held.values}
            if not levels <= (MILD_LEVELS if value.startswith("err") else LOG_LEVELS):
                yield f"no event has the level {quoted(test.value)}, but another level may be meant"
    for test in (t for t in focus.parts.tests if t.path == TEXT and isinstance(t.predicate, Matches)):
        if not focus.parts.is_yes_or_no and str(test.value).lower() not in vocabulary.lines(TEXT):
            yield f"{quoted(test.value)} may not be in any text"
    is_of_texts = any(term.path == TEXT for term in plan.terms) and (
        plan.most_rows != 1 or focus.aggregate.by
    )
    if is_of_texts and vocabulary.snapshot.sources and vocabulary.has_lines:
        yield "a log's line holds more than its message"
    if isinstance(plan, Listing) and Term(TEXT) in plan.show and not vocabulary.lines(TEXT).strip():
        yield "the events have no text to show"
    order = plan.order.path if isinstance(plan, Listing) and plan.order else ""
    if order in vocabulary.worded and re.search(r"\n\d", vocabulary.lines(order)):
        yield f"{Term(order)} is text, and is not put in the order of its numbers"


def _grain(focus: Focus) -> Iterator[str]:
    """Events and the things that they are about need not be one to one."""
    parts, vocabulary, head, noun = focus.parts, focus.vocabulary, focus.head, focus.noun
    if isinstance(head, Test) and head.path == "kind" and noun in parts.setting.state.fields():
        yield f"events of kind {quoted(noun)} include values that were proposed and never committed"
    names_events = any(rows.noun in lexicon.ANY_ROW for rows in parts.rows)
    if focus.counts_rows and isinstance(head, Rows | Test) and not names_events:
        if _has_several_rows(focus, head):
            yield f"several events can be about the same {noun}"
        if vocabulary.named("count") and not parts.is_yes_or_no:
            yield "each event has a count of its own, so it may ask for their total"
    keys = {key for key, _ in vocabulary.row_nouns.values() if key and key not in vocabulary.statuses}
    is_one_of_many = isinstance(head, Rows) and head.key in keys and (len(keys) > 1 or vocabulary.kinds[1:])
    if is_one_of_many and (focus.is_timed or focus.verbs):
        yield f"each event names its own {noun}, but need not be that {noun}"
    is_of_steps = noun in lexicon.HAPPENINGS and not any(map(focus.is_sort, focus.values))
    if focus.things and is_of_steps and focus.is_timed and not focus.relations.has_lines(focus.things):
        yield "it may ask for those that began then, and not all that had an event"
    if focus.counts_rows and not head and focus.verbs and focus.varies("kind"):
        yield "the events are of several sorts, and one use may have left more than one"


def _has_several_rows(focus: Focus, head: Rows | Test) -> bool:
    """Whether one of the things that are counted has more than one event of its sort."""
    relations, is_noun = focus.relations, isinstance(head, Rows) or head.path == "kind"
    of_sort = relations.mask(filter(None, [head.predicate]))
    for key in _repeating_keys(focus, {focus.noun} if is_noun else lexicon.HAPPENINGS):
        is_own = is_noun or (isinstance(head, Test) and relations.is_fixed_by(head.path, key))
        if is_own and (relations.counts(key, of_sort)[relations.counts(key, focus.mask) > 0] > 1).any():
            return True
    return False


def _repeating_keys(focus: Focus, nouns: Collection[str]) -> Iterator[str]:
    """The columns that say which of these things an event is about."""
    vocabulary = focus.vocabulary
    for name in (name for name in vocabulary.names if name.path.startswith(DATA_PREFIX)):
        if (name.noun or name.words[-1]) in nouns or name.words == ("id",):
            profile = focus.profile(name.path)
            if not profile.is_unique and (profile.role == "key" or vocabulary.column(name.path).values[1:2]):
                yield name.path
    words = (word for name in vocabulary.column("subject").values[:50] for word in words_in_name(str(name)))
    if any(word in nouns for word in words) and not focus.profile("subject").is_unique:
        yield "subject"


def _odd_rows(focus: Focus) -> Iterator[str]:
    """Flags a reading that takes in blank values, or a row that holds the totals of the others."""
    vocabulary, aggregate = focus.vocabulary, focus.aggregate
    grouped = focus.things or (aggregate.by.path if aggregate.give and aggregate.by else "")
    if grouped in vocabulary.worded:
        column, spellings = vocabulary.column(grouped), vocabulary.lines(grouped).splitlines()[1:]
        if focus.holds(grouped, "", *(value for blank in _BLANKS for value in column.spelt_like(blank))):
            yield "a blank is counted, and may stand for no value"
        if len(set(spellings)) < len(spellings) and not focus.profile(grouped).is_address:
            yield f"some values of {Term(grouped)} differ only in their capitals, and are kept apart"
    if vocabulary.measures and (aggregate.measures or isinstance(focus.plan, Listing | Share)):
        labels = (pair for word in _TOTALS for pair in vocabulary.values_like(word))
        sums = (focus.relations.has_row_of_totals(path, focus.mask) for path in vocabulary.measures[:4])
        if any(focus.holds(path, value) for path, value in labels) or all(sums):
            yield "one of the rows may hold the totals of the others"


def _measured(focus: Focus) -> list[tuple[str, str]]:
    """Each operation on a column of numbers, and that column."""
    measures = (measure for measure in focus.aggregate.measures if measure.op != "distinct")
    return [(m.op, m.term.path) for m in measures if m.term and type(m.term) is Term]


def _measures(focus: Focus) -> Iterator[str]:
    """Flags a sum or a mean that makes no sense: of ports, of balances, or of a repeated weight."""
    parts, vocabulary, relations = focus.parts, focus.vocabulary, focus.relations
    said = {form for noun in parts.measures for word in noun.text.lower().split() for form in forms(word)}
    for op, path in _measured(focus):
        is_thing = any(noun.word.removesuffix("s") in lexicon.THINGS for noun in parts.measures)
        if is_thing or (focus.profile(path).role != "measure" and op not in ("min", "max")):
            yield f"the numbers of {Term(path)} may be labels"
        if op == "sum":
            yield from _why_no_total(focus, path)
        if op not in ("min", "max") and vocabulary.column(path).values[1:2]:
            keys = dict.fromkeys((*vocabulary.with_role("key"), *_repeating_keys(focus, lexicon.HAPPENINGS)))
            for key in (key for key in keys if key != path):
                if relations.counts(key, focus.mask).max(initial=0) > 1 and relations.is_fixed_by(path, key):
                    yield f"events with the same {Term(key)} repeat its {Term(path)}, which may count once"
        is_of_rows = any(rows.plural and rows.lead == ("of",) for rows in parts.rows)
        if said & {"amount", "quantity"} and is_of_rows and not parts.tests:
            yield "it may ask how many events there are"


def _why_no_total(focus: Focus, path: str) -> Iterator[str]:
    vocabulary, said = focus.vocabulary, {noun.word for noun in focus.parts.measures}
    is_running = vocabulary.is_dated and focus.relations.is_running_total(path, vocabulary.measures[:16])
    if said & lexicon.LEVELS or is_running:
        yield f"{Term(path)} may hold a level or a running total, which is not added up"
    words = {word for measure in vocabulary.measures for word in vocabulary.name(measure).words}
    if "price" in said and words & lexicon.RELATED["sold"]:
        yield "the price may be that of one item, and there is a quantity too"
    for column, value in (pair for word in lexicon.OUTFLOWS for pair in vocabulary.values_like(word)):
        if focus.varies(column) and focus.holds(column, value) and focus.aggregate.by != Term(column):
            yield f"a {quoted(value)} is added, and may be meant to be taken away or left out"


def _comparable(focus: Focus) -> Iterator[str]:
    """Flags values that cannot be added or ranked as they stand: mixed currencies, negative expenses."""
    parts, vocabulary, plan, measured = focus.parts, focus.vocabulary, focus.plan, _measured(focus)
    compared = [t for t in parts.tests if isinstance(t.value, Bound) and t.path in vocabulary.measures]
    is_ranking = focus.aggregate.give in ("most", "least")
    ranked = [path for op, path in measured if op in ("min", "max") or is_ranking] + [
        t.path for t in compared
    ]
    if isinstance(plan, Listing) and plan.order and plan.order.path != TIME:
        ranked.append(plan.order.path)
    if any(not vocabulary.name(path).unit for path in (*ranked, *(path for _, path in measured))):
        for unit in vocabulary.with_role("unit"):
            if focus.varies(unit) and (focus.aggregate.by != Term(unit) or focus.aggregate.give):
                yield f"the numbers are not all of one {Term(unit)}"
    words = (word for link in (*parts.nouns, *compared) for word in link.text.lower().split())
    said = {form for word in words for form in forms(word)}
    is_money = said & lexicon.SYNONYMS["worth"] or any(t.value.unit in lexicon.CURRENCIES for t in compared)
    names_a_sign = any(limit <= 0 for test in compared for _, limit in test.value.limits)
    lowest = (np.nanmin(vocabulary.column(path).numbers(), initial=0) for path in ranked)
    if said & lexicon.PLACINGS and (focus.aggregate.give or len(ranked) > len(compared)):
        yield "the best place may be the lowest number, or the highest"
    if is_money and not names_a_sign and any(number < 0 for number in lowest):
        yield "some amounts are negative, and it may be their size that is meant"
    if compared and not (focus.head or focus.aggregate.having) and not said & lexicon.INTENSIVE:
        yield "it may ask about a total, and not about single events"


def _times(focus: Focus) -> Iterator[str]:
    """Flags a reading that takes in future events, or a rate over a period that is only partly on record."""
    parts, plan, catalog = focus.parts, focus.plan, focus.vocabulary.snapshot.catalog
    (_, first, last), now = catalog.extent(), parts.setting.now
    periods = [test.value for test in parts.tests if isinstance(test.value, Period) and test.path == TIME]
    since, until = (next((period[end] for period in periods if period[end]), None) for end in (0, 1))
    are_two_ends = len(periods) == 2 and not any(map(all, periods)) and since and until and since < until
    if periods[1:] and not are_two_ends:
        yield "the dates do not make one period"
    is_past = focus.sentence.has("was", "were", "had", "did") or parts.cue("ever") or (since and not until)
    looks_back = is_past or (isinstance(plan, OneEvent) and (plan.n or 0) < 0)
    horizon = to_micros(now + _CLOCK_SLACK)
    if looks_back and first <= to_micros(now) and last > horizon and focus.mask[catalog.at >= horizon].any():
        yield "some of the events are dated in the future"
    if focus.aggregate.per and periods:
        start, end = since or from_micros(first), until or from_micros(last)
        outside = max(from_micros(first) - start, end - from_micros(last))
        if end > now + timedelta(seconds=1) or outside > max(_RATE_SLACK * (end - start), timedelta(0)):
            yield "the record covers only part of that period, so the rate may be meant over that part"


def _time_columns(focus: Focus) -> Iterator[str]:
    """Flags a question about time that may mean another column, or an hour that the events do not have."""
    parts, vocabulary, sentence = focus.parts, focus.vocabulary, focus.sentence
    used = {test.path for test in parts.tests} | {term.path for term in focus.plan.terms}
    stems = {stem(key) for key in sentence.keys if is_participle(key)}
    for path in (path for path in vocabulary.times if path not in used):
        if stems.intersection(map(stem, vocabulary.name(path).words)):
            has_it = focus.relations.mask([condition(path, "exists", True)])
            states = [test.predicate for test in focus.values if stem(test.word) in stems]
            if focus.is_timed or (states and (focus.relations.mask(states) != has_it).any()):
                yield f"it may ask about {Term(path)}"
    if (
        isinstance(focus.plan, OneEvent)
        and focus.plan.show.path != TIME
        and sentence.has("latest", "earliest")
    ):
        shown = focus.plan.show
        is_clock = shown.path in vocabulary.worded and re.match(r"\n\d\d?:\d\d", vocabulary.lines(shown.path))
        if shown.path in vocabulary.times or is_clock:
            yield f"it may ask for the greatest or least {shown}, and not for that of an event"
    sources = [source for source in vocabulary.snapshot.sources if source.at]
    if not sources or not focus.is_timed:
        return
    # An employee is no event, and has more dates than one.
    if sentence.has("oldest") or (isinstance(focus.head, Rows) and focus.noun in lexicon.THINGS):
        yield f"it does not say that it asks about the {sources[0].at}"
    terms = [*focus.plan.terms, *(term for test in focus.plan.tests for term in terms_in(test))]
    has_hours = any(isinstance(term, Bucket | Cycle) and term.unit in ("hour", "clock") for term in terms)
    # A date is stored as its midnight, which daylight saving can move.
    if has_hours and len(np.unique(vocabulary.snapshot.catalog.at[:_TIMES_TO_READ] % _DAY_MICROSECONDS)) < 3:
        yield "the events have a date, and no time of day"
