"""Why a question's words may not mean what a reading takes them for, given the roles of the columns."""

from collections.abc import Iterator

import numpy as np

from onceward.core.events import DEFAULT_KIND
from onceward.core.periods import Period
from onceward.core.values import quoted
from onceward.english import lexicon
from onceward.english.focus import Focus, said_direction
from onceward.english.links import Bound, EventId, Test
from onceward.english.vocabulary import TOOL_CALLED
from onceward.english.words import forms, looks_like_a_code
from onceward.query.plans import OneEvent
from onceward.query.predicates import Matches
from onceward.query.roles import FAILURE, SUCCESS, UNDER_WAY, is_participle
from onceward.query.terms import TEXT, TIME, Term

_NOT_NOW = "events say what was so once, not what is so now"
_SPEAKERS = ("actor", "role")


def word_doubts(focus: Focus) -> Iterator[str]:
    for check in (_nouns, _shape, _negations, _verbs, _talk, _directions, _states, _present):
        yield from check(focus)


def _nouns(focus: Focus) -> Iterator[str]:
    """Flags a value that is used as the noun for events that are something else, as "kettles"."""
    parts, vocabulary = focus.parts, focus.vocabulary
    ids = parts.of(EventId)
    has_head = bool(focus.head or parts.measures or ids or focus.verbs or focus.sentence.has("anything"))
    tags_are_sorts = not vocabulary.speaker and "note" not in vocabulary.kinds
    for test in focus.values:
        stands_alone = not has_head and test is parts.tests[0] and not (test.named or test.path in _SPEAKERS)
        is_sort = focus.is_sort(test) or (test.path == "tags" and not test.plural and tags_are_sorts)
        is_topic = test.leads_with("about") and test.path not in ("tags", "subject")
        is_code = looks_like_a_code(str(test.value)) and test.path != "thread"
        if (((test.plural or stands_alone) and not is_sort) or is_topic) and not is_code:
            yield f"events marked {quoted(test.value)} need not be, or be about, the thing asked for"
    is_bare_count = focus.counts_rows and not (focus.aggregate.give or focus.aggregate.by)
    if is_bare_count and not focus.head and not parts.cue("times"):
        yield "it does not say what is to be counted"
    namesakes = vocabulary.named(focus.noun) if focus.noun in lexicon.ANY_ROW else []
    if any(focus.profile(path).role != "status" for path in namesakes):
        yield f"{quoted(focus.noun)} may mean the column of that name"


def _shape(focus: Focus) -> Iterator[str]:
    """Small words, such as "and" and "each", can make it another question, or two."""
    sentence, filters = focus.sentence, [test.where for test in focus.plan.tests if isinstance(test, Matches)]
    equal = [test.column for where in filters for test in where.conditions if test.op == "eq"]
    is_impossible = len(set(equal)) < len(equal) and not focus.mask.any()
    joined = (test for test in focus.values if test.lead == ("and",))
    is_joined = any(test.plural or not (test.named or is_participle(test.text)) for test in joined)
    if (is_joined or is_impossible) and not sentence.has("both"):
        yield "it may ask about two sets of events"
    is_stranded = sentence.keys[-1] in ("on", "for", "by", "with", "through", "per", "of")
    is_per_row = focus.counts_rows and any(rows.leads_with("per", "each") for rows in focus.parts.rows)
    if is_stranded or is_per_row or sentence.has("every"):
        yield "a small word may change what is asked"
    hours = [test for test in focus.parts.tests if test.path == TIME and not isinstance(test.value, Period)]
    if hours[1:] and hours[-1].leads_with("and"):
        yield "it may ask about either time, and not both"
    if "?" in sentence.question.rstrip("? !") and all(sentence.keys):
        yield "it is more than one question"


def _negations(focus: Focus) -> Iterator[str]:
    """Orders "excluding cancelled ones from Bob" may take in Ann's."""
    parts = focus.parts
    for test in (test for test in parts.tests if test.opposite and not focus.aggregate.having):
        later = [other for other in parts.tests if other.start > test.start and not other.opposite]
        if any(
            not isinstance(other.value, Period) or not focus.sentence.has("not", "n't") for other in later
        ):
            yield 'it is not clear how far the "not" reaches'
        if parts.is_yes_or_no and not any(rows.start < test.start for rows in parts.rows):
            yield "it may ask whether there was no such event, and not whether there was another"


def _verbs(focus: Focus) -> Iterator[str]:
    """Every order was placed and every message was sent, but not every invoice was."""
    parts, vocabulary = focus.parts, focus.vocabulary
    doers = (t for t in focus.values if said_direction(t, parts) == "from" or t.leads_with("did", "has"))
    has_doer = bool(parts.cue("who") or any(doers))
    for verb in focus.verbs:
        suited = lexicon.VERBS[verb.word]
        is_saying = suited in (lexicon.VERBS["send"], lexicon.VERBS["report"])
        has_subject = has_doer or any(noun.end == verb.start for noun in parts.nouns)
        is_said_by = is_saying and (has_subject or (not focus.head and verb.word == "seen"))
        is_undone = not is_saying and any(any(vocabulary.values_like(word)) for word in lexicon.NOT_BEGUN)
        is_receipt = verb.word.startswith("receive") and has_doer
        if (suited.isdisjoint(_nouns_in_play(focus)) and not is_said_by) or is_undone or is_receipt:
            yield f"{quoted(verb.text)} may pick out only some of the events"


def _nouns_in_play(focus: Focus) -> Iterator[str]:
    """The nouns that the question says, and those that its values and rows imply."""
    parts, vocabulary = focus.parts, focus.vocabulary
    yield focus.noun
    for link in (*parts.nouns, *parts.rows, *focus.values):
        yield from forms(link.word)
    for test in focus.values:
        yield from vocabulary.name(test.path).words + (
            ("path",) if focus.profile(test.path).is_address else ()
        )
    for entry in vocabulary.snapshot.entries_by_id(link.text for link in parts.of(EventId)).values():
        yield entry.kind
    if not focus.head or isinstance(focus.head, Test):
        yield from vocabulary.row_nouns
    if focus.things and not focus.values and "request" in vocabulary.row_nouns:
        yield "path"


def _talk(focus: Focus) -> Iterator[str]:
    """Flags a reading that counts a chat's messages where the question is about what they tell of."""
    plan, speaker = focus.plan, focus.vocabulary.speaker
    if not speaker or (isinstance(plan, OneEvent) and (plan.id or plan.side)):
        return
    paths = {part.path for part in focus.values} | {term.path for term in plan.terms}
    is_of_tools = TOOL_CALLED in paths or focus.noun == "call"
    if not _is_about_the_record(focus, speaker, is_of_tools):
        yield "it may ask about things that were only talked about"
    if is_of_tools and focus.counts_rows and focus.aggregate.give != "any":
        column = focus.vocabulary.column(TOOL_CALLED)
        named = [column.code(test.value) for test in focus.values if test.path == TOOL_CALLED]
        if (np.diff(column.rows[column.codes == named[0]] if named else column.rows) == 0).any():
            yield "some messages make several tool calls, and it is messages that are counted"


def _is_about_the_record(focus: Focus, speaker: str, is_of_tools: bool) -> bool:
    parts, values, paths = focus.parts, focus.values, {test.path for test in focus.values}
    turns = focus.relations.counts(speaker, focus.mask).sum()
    is_all_talk = turns == focus.mask.sum() and bool(turns or focus.vocabulary.kinds == [DEFAULT_KIND])
    names_turns = focus.noun == DEFAULT_KIND or focus.sentence.has("say", "said", "says") or is_of_tools
    if paths.intersection(_SPEAKERS):
        if is_of_tools:
            return all(test.value != "user" for test in values)
        return (names_turns or "kind" in paths) and not parts.cue("times")
    if names_turns:
        return (not turns or is_all_talk) and (focus.things != TOOL_CALLED or bool(focus.verbs))
    if not (turns or is_all_talk) or parts.measures or focus.things in ("thread", *_SPEAKERS):
        return True
    is_of_life = focus.verbs or focus.sentence.has("log") or (is_all_talk and focus.is_timed)
    if focus.noun == "event" and not is_of_life:
        return True
    if values:
        return all(
            t.path in ("kind", "thread") or t.named or t.value in ("question", "answer") for t in values
        )
    return bool(parts.nouns) and not (focus.things == "subject" and is_all_talk)


def _directions(focus: Focus) -> Iterator[str]:
    """Flags a preposition that may not fit the column: mail "to Ann" is not mail from her."""
    vocabulary = focus.vocabulary
    for test in (test for test in focus.values if not test.named and test is not focus.head):
        said, own = said_direction(test, focus.parts), vocabulary.direction(test.path)
        twins, role = vocabulary.twins(test.path), vocabulary.name(test.path).words[-1]
        is_crossed = said not in (own, None) and "to" in (said, own)
        is_one_of_several = said != own and len(twins) > 1 if said else twins[0] != test.path
        is_to_or_of = test.lead[-1:] in (("for",), ("about",), ("with",))
        is_received = own == "from" and focus.noun in lexicon.TALK and is_to_or_of
        # Where events have an actor, a reviewer or a `closed_by` did not cause them.
        is_person = role.endswith(("er", "ers", "subject")) and not looks_like_a_code(str(test.value))
        is_bystander = said == "from" != own and "actor" in vocabulary.paths and is_person
        if is_crossed or is_one_of_several or is_received or is_bystander or role == "by":
            yield f"it does not say that {quoted(test.value)} is the {Term(test.path)}"


def _state_words(focus: Focus) -> Iterator[tuple[Test, str, bool]]:
    """Each value that is a state, such as "closed", with its word and whether each row is a step."""
    for test in focus.values:
        word, profile = (
            (test.text if test.value is True else str(test.value)).lower(),
            focus.profile(test.path),
        )
        if (is_participle(word) or word in UNDER_WAY or test.value is True) and word not in FAILURE | SUCCESS:
            yield test, word, profile.is_sort and not profile.is_outcome


def _states(focus: Focus) -> Iterator[str]:
    """A row that says "closed" has the time and the author of the ticket, not those of its closing."""
    parts, plan, sentence = focus.parts, focus.plan, focus.sentence
    nouns = [*parts.rows, *parts.nouns, *(test for test in parts.tests if isinstance(test.value, str))]
    is_lasting = any(isinstance(t.value, Bound) and t.value.unit in lexicon.SECONDS_IN for t in parts.tests)
    for test, word, is_step in _state_words(focus):
        is_status, later = (
            not focus.profile(test.path).is_sort,
            [t for t in parts.tests if t.start > test.start],
        )
        # "Closed tickets" says what they are. "Tickets were closed" says what happened to them.
        is_predicate = not test.named and not any(noun.start == test.end for noun in nouns)
        agents = (t for t in focus.values if t.path == "actor" and (t.leads_with("by") or t not in later))
        has_agent = (parts.cue("who") or any(agents)) and (word not in UNDER_WAY or sentence.has("has"))
        has_origin = any(other.leads_with("from") for other in later)
        if is_predicate and (has_agent or has_origin or (is_lasting and is_status)):
            yield f"the record does not say by whom, from where or for how long it was {quoted(word)}"
        is_ongoing = word in UNDER_WAY and not focus.verbs and not isinstance(plan, OneEvent)
        if (is_predicate or is_ongoing) and is_status and focus.is_timed:
            yield f"an event's time need not be when it was {quoted(word)}"
        is_past = sentence.has("was", "did") or is_participle(str(test.value))
        if (
            isinstance(plan, OneEvent)
            and plan.expected is not None
            and plan.show.path == test.path
            and is_status
            and is_past
        ):
            yield "the event has one status, and may have had others before it"
        is_a_past_step = is_step and focus.noun in lexicon.HAPPENINGS and not sentence.has("is", "are")
        if focus.things and is_predicate and not is_a_past_step:
            yield _NOT_NOW


def _present(focus: Focus) -> Iterator[str]:
    """The books that Ann has are not all that she ever borrowed."""
    parts, things = focus.parts, focus.things
    if parts.cue("now") and (things or all(is_step for _, _, is_step in _state_words(focus))):
        yield _NOT_NOW
    tests = [test for test in parts.tests if test.path]
    has_sort = any(t.plural or (focus.is_sort(t) and not focus.profile(t.path).is_outcome) for t in tests)
    is_past = focus.sentence.has("was", "were", "had", "did", "got", "saw")
    if things and not (parts.rows or focus.verbs or has_sort or is_past):
        is_happening = focus.noun in lexicon.HAPPENINGS
        moving = (t for t in tests if t.path not in (TEXT, TIME) and not (is_happening and t.named))
        if not all(focus.relations.is_fixed_by(test.path, things) for test in moving):
            yield _NOT_NOW
