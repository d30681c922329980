"""The grammar of a phrase that selects events, such as "red alerts on pump-3 with bar above 9"."""

from collections.abc import Callable, Iterator

from onceward.context import lexicon
from onceward.context.lexicon import is_named
from onceward.context.parsing import NOTHING, Grammar, Meaning, Rule, Step
from onceward.context.wording import BE, DO, EMIT, OCCUR, WE_HAVE
from onceward.context.words import is_participle, looks_like_a_code
from onceward.core.filters import DATA_PREFIX, Condition, Contains, Filter, quoted

_TALK = ("message", "mail", "email", "reply")


def filter_of(meaning: Meaning) -> Filter:
    conditions = tuple(test for test in meaning.tests if isinstance(test, Condition))
    texts = tuple(test for test in meaning.tests if isinstance(test, Contains))
    return Filter() & Filter(conditions, contains=texts)


def _is_speaker(column: str) -> bool:
    return column in ("actor", "role")


def _is_sender(column: str) -> bool:
    return _is_speaker(column) or is_named(column, lexicon.SENDERS)


def _is_receiver(column: str) -> bool:
    return is_named(column, lexicon.RECEIVERS | lexicon.ADDRESSES)


def _as_test(meaning: Meaning, test: Condition | Contains, **keys: object) -> Meaning:
    if meaning["unsaid"]:
        meaning = meaning.doubted(
            f"it does not say that it means the {meaning['column'].removeprefix(DATA_PREFIX)}"
        )
    used = dict.fromkeys(("column", "operand", "loose", "test", "pluralised", "unsaid"))
    return meaning.having(test, **used, **keys)


def compared(meaning: Meaning) -> Iterator[Meaning]:
    yield _as_test(meaning, Condition(meaning["column"], meaning["test"] or "eq", meaning["operand"]))


def _described(meaning: Meaning) -> Iterator[Meaning]:
    """A value used to describe events. Spelt loosely, it may as well be a word in their text."""
    yield from compared(meaning)
    if word := meaning["loose"]:
        yield _as_test(meaning, Contains(word), rival=True).doubted(f"{quoted(word)} may be meant as text")


def _in(suits: Callable[[str], bool], step: Step = compared, speaker: str | None = None) -> Step:
    """Takes a value only from the columns that suit. A `speaker` key records how an actor was brought in."""

    def narrowed(meaning: Meaning) -> Iterator[Meaning]:
        if suits(column := meaning["column"]):
            yield from step(meaning.having(**{speaker: True}) if speaker and _is_sender(column) else meaning)

    return narrowed


def _origin(meaning: Meaning) -> Iterator[Meaning]:
    column = meaning["column"]
    if column == "subject" and not looks_like_a_code(meaning["operand"]):
        yield from compared(meaning.doubted(f"{quoted(meaning['operand'])} is a subject, not an actor"))
    elif is_named(column, lexicon.BYSTANDERS):
        yield from compared(meaning.doubted(f"{quoted(meaning['operand'])} need not have caused the events"))
    elif column not in ("kind", "tags") and not _is_receiver(column):
        is_any_place = is_named(column, lexicon.PLACES) and not _is_sender(column)
        yield from compared(meaning.having(from_place=is_any_place or None))


def _head(meaning: Meaning) -> Iterator[Meaning]:
    """A value that stands for the events themselves."""
    column, value = meaning["column"], str(meaning["operand"])
    if column in ("actor", "role", "thread", "subject") and not meaning["plural"]:
        return
    if column == "kind":
        meaning = meaning.having(head="talk" if value in _TALK else None, kind=value)
    elif is_named(column, lexicon.STATES) and value.casefold() in lexicon.OUTCOMES and meaning["plural"]:
        pass
    elif not is_named(column, lexicon.SORTS) and not (looks_like_a_code(value) and column != "subject"):
        if not meaning["plural"]:
            return
        meaning = meaning.doubted(f"events marked {quoted(value)} may only be about the things asked for")
    yield from _described(meaning.having(plural=None, many=meaning["plural"], sort=column))


def _bare(meaning: Meaning) -> Iterator[Meaning]:
    """A value that is said to occur. Events about a trip are no trips."""
    column, value = meaning["column"], str(meaning["operand"])
    happens = is_named(column, {*lexicon.SORTS, *lexicon.STATES, "error", "exception"})
    may_be_a_sort = happens or column == "tags" or (looks_like_a_code(value) and column != "thread")
    if not _is_speaker(column):
        yield from _described(
            meaning.having(bare=column != "kind" or None, only_about=None if may_be_a_sort else value)
        )


def is_step_in(column: str, value: object) -> bool:
    """Whether events with the value are the very happening that it names, as with `event: shipped`."""
    return (column == "kind" or is_named(column, lexicon.ACTIONS)) and is_participle(str(value))


def _predicated(meaning: Meaning) -> Iterator[Meaning]:
    """Marks what events are said to be, where that may have come about later: "tickets were closed"."""
    for test in meaning.tests:
        if not isinstance(test, Condition) or is_named(test.column, lexicon.SORTS - lexicon.RESULTS):
            is_step = isinstance(test, Condition) and is_step_in(test.column, test.value)
            meaning = meaning.having(step=is_step or None)
            continue
        word = test.column.removeprefix(DATA_PREFIX) if test.value is True else str(test.value)
        done = test.value is True or is_participle(word)
        lasts = is_named(test.column, lexicon.STATES) or (done and not is_named(test.column, lexicon.RESULTS))
        if not word.isdigit() and word.casefold() not in lexicon.OUTCOMES:
            meaning = meaning.having(done=word if done or lasts else None, status=word if lasts else None)
    yield meaning.having(predicated=True)


def _as_verb(meaning: Meaning) -> Iterator[Meaning]:
    yield from (marked for tested in compared(meaning) for marked in _predicated(tested))


def _as_adjective(meaning: Meaning) -> Iterator[Meaning]:
    if not meaning["many"]:
        yield meaning.having(kind=None, known_by=None)


def _measuring(names: frozenset[str]) -> Step:
    """An amount whose field goes unsaid must be of the event itself."""
    return _in(lambda column: lexicon.without_unit(column) in names)


def _topic(meaning: Meaning) -> Iterator[Meaning]:
    """A ticket that came by email is not about email."""
    column, value = meaning["column"], str(meaning["operand"])
    if column.startswith(DATA_PREFIX) and not (is_named(column, lexicon.TOPICS) or looks_like_a_code(value)):
        meaning = meaning.doubted(f"events with {quoted(value)} in a field need not be about it")
    yield from _described(meaning)


def _marked(meaning: Meaning) -> Iterator[Meaning]:
    yield from (marked.having(done=marked["done"] or "marked") for marked in _as_verb(meaning))


def _calling(meaning: Meaning) -> Iterator[Meaning]:
    yield meaning.having(Condition(lexicon.TOOL_CALLED, "exists", True), kind="call")


def holding(meaning: Meaning) -> Iterator[Meaning]:
    """The events that have the field."""
    yield meaning.having(Condition(meaning["column"], "exists", True), column=None, pluralised=None)


def _as_landmark(meaning: Meaning) -> Iterator[Meaning]:
    """The event that bounds a period is a question of its own, so its words stay apart from the rest."""
    bare = not (meaning["head"] or meaning["kind"] or meaning["by_key"])
    if bare and any(
        isinstance(test, Condition) and test.value in (100, 200, 300, 400, 500) for test in meaning.tests
    ):
        meaning = meaning.doubted("the number may say how many")
    yield NOTHING.having(landmark=meaning.having(side=None, give="at"), side=meaning["side"])


def containing(mode: str) -> Step:
    return lambda meaning: [_as_test(meaning, Contains(str(meaning["operand"]), mode))]


def _unless_a_pattern(meaning: Meaning) -> Iterator[Meaning]:
    if not any(sign in meaning["operand"] for sign in "*?.+[]()|^$\\%"):
        yield from containing("any")(meaning)


def _between(meaning: Meaning) -> Iterator[Meaning]:
    low, high = sorted((meaning["low"], meaning["operand"]))
    at_least = meaning.having(Condition(meaning["column"], "gte", low), low=None)
    yield _as_test(at_least, Condition(meaning["column"], "lte", high))


def moved(source: str, target: str) -> Step:
    return lambda meaning: [meaning.having(**{source: None, target: meaning[source]})]


def _any(column: str) -> bool:
    return True


def _is_neutral(column: str) -> bool:
    return not _is_sender(column) and not is_named(column, lexicon.RECEIVERS)


def _failure(meaning: Meaning) -> Iterator[Meaning]:
    """A "404 error" need not have the level "error" too."""
    if str(meaning["operand"]).isdigit() and int(meaning["operand"]) >= 400:
        yield from compared(meaning)


def _is_outcome(column: str) -> bool:
    return is_named(column, {"status", "code", *lexicon.RESULTS})


_PASSIVE = f"({BE} | (has | have | had) been | been | got)"
_CONTAIN = "(contain | contains | contained | containing | include | includes | included | including)"
_MENTION = "(mention | mentions | mentioned | mentioning | say | says | said | saying)"
_COME = "(come | comes | came | coming | originate | originated | originating)"
_WITH = "(with | having | has | have | had)"
_ABOUT = "(about | regarding | concerning | concern | concerned | involve | involved | involving)"
_EQUALS = "(is | was | of | = | == | equal to | equals | set to)"
_END_IN = "(return | returned | returning | (end | ended | result | resulted) (in | with)) [a | an]"
_TOOK = "(take | takes | took | taking | last | lasted | lasting)"
_RECORD = "(log | logs | record | history | memory | file | ledger | data | dataset)"
_TOPIC = "people can speak of a thing without that word, and use the word without the thing"

# Besides the keys of a query, rules leave marks (`head`, `many`, `sent`, ...) from which doubts are drawn.
PHRASES: Grammar = {
    "events": [Rule("[all] [of] [the] {phrase}")],
    "phrase": [Rule("{core} {clause}*")],
    "core": [
        Rule("{modifier}* {head} | {modifier} {modifier}* one"),
        Rule("{modifier} {modifier}* ones", many=True),
        Rule("{modifier}* {status_code} error"),
        Rule("{modifier}* {status_code} errors", many=True),
        Rule("{modifier}* (tool | function | {tool_named} [tool]) call", _calling),
        Rule("{modifier}* (tool | function | {tool_named} [tool]) calls", _calling, many=True),
    ],
    "status_code": [Rule("[http] {value}", _failure), Rule("[http] {status_class}")],
    "tool_named": [Rule("{tool}", compared)],
    "head": [
        Rule("[log] event | occurrence", head="event"),
        Rule("[log] events | occurrences", head="event", many=True),
        Rule("[log] (entry | record | row | line) | log", head="row"),
        Rule("[log] (entries | records | rows | lines) | logs", head="row", many=True),
        Rule("log message | {messages}", head="talk"),
        Rule("log messages", head="talk", many=True),
        Rule("{value} | {plural}", _head),
        Rule("{row} | {status_class}"),
    ],
    "modifier": [
        Rule("{value}", _in(_any, _described, speaker="speaks")),
        Rule("{value} 's", _in(_any, speaker="speaks")),
        Rule("{tag} tagged"),
        Rule("{named} | {flag} | {outcome}", compared),
        Rule("{quoted_text}", containing("any")),
        Rule("{status_class} | {row}", _as_adjective),
    ],
    # What can be said to occur: "FATAL events", or just "T07".
    "thing": [
        Rule("[a | an | the] {phrase}"),
        Rule("[a | an | the] {value}", _bare),
        Rule("[the] {named}", compared),
        Rule("{quoted_text}", containing("any"), bare=True),
    ],
    "named": [
        Rule(f"{{field}} [{_EQUALS}] {{literal}} | {{measure}} [{_EQUALS}] {{number}}"),
        Rule("{value} {field} | {compound}", lambda meaning: [meaning.having(unsaid=None)]),
    ],
    "origin": [Rule("[the] {value}", _origin), Rule("[the] {named}", compared)],
    "holder": [Rule("[the] {value}", _in(_any, speaker="has")), Rule("[the] {named}", compared)],
    "speaker": [Rule("{origin}", speaks=True)],
    "doer": [
        Rule(f"{{speaker}} ({EMIT} | {{bare_verb}})"),
        Rule("{holder} (have | has | had | experience | experienced)"),
        Rule("[the] {value} (get | got | receive | received)", _in(_is_receiver)),
    ],
    "occurs": [
        Rule(f"[have | has | had | did] {OCCUR} | [{_PASSIVE}] (logged | recorded | stored)"),
        Rule(f"[{_PASSIVE}] (raised | generated | emitted | triggered | produced | thrown)", raised=True),
        Rule(f"[{_PASSIVE}] (reported | seen | observed | found)", noticed=True),
        Rule(f"[{_PASSIVE}] (sent | written | posted)", sent=True),
        Rule(f"[{_PASSIVE} | have | has] {{verb}}"),
    ],
    "clause": [
        Rule(f"[that | which] {{occurs}} | {BE} there | there {BE} | (have | has) there been"),
        Rule(f"[{DO}] ({WE_HAVE} | we ({{verb}} | {{bare_verb}})) | {DO} you have"),
        Rule(f"{DO} we (get | got | receive | received)", receives=True),
        Rule(f"{DO} (the | this) {_RECORD} (have | contain | hold | show)"),
        Rule(f"[{BE}] (in | on | of) [the | this | our | my] [whole | entire] {_RECORD}", in_log=True),
        Rule(f"[{DO} | that | which] {{doer}}", placed=True),
        Rule(f"[that | which | and] {_PASSIVE} [a | an] {{quality}}", _predicated),
        Rule(
            "[that | which] ((is | are) (still | currently | now) | remain | remains) {quality}",
            _predicated,
            now=True,
        ),
        Rule("(is | are) {quality} ([right] now | at the moment)", _predicated, now=True),
        Rule(f"[that | which | and] [{_PASSIVE}] {{test}}"),
        Rule(f"[that | which] [{_PASSIVE}] {{place}}", placed=True),
        Rule("[that | which | and] [have | has] ({participle} | {outcome})", _as_verb),
        Rule(f"[that | which] [{_PASSIVE}] {{role}} {{literal}}", compared),
        Rule(f"{DO} {{holder}} have {{quality_held}}"),
        Rule("{bound}"),
    ],
    "quality_held": [Rule("{value}", _in(lambda column: is_named(column, lexicon.STATES), _as_verb))],
    "bound": [
        Rule("(before | prior to) {landmark}", _as_landmark, side="before"),
        Rule("(after | since) {landmark}", _as_landmark, side="after"),
    ],
    "quality": [
        Rule("{value}", _in(_is_neutral, _described)),
        Rule("{plural}", _head),
        Rule("{modifier} {modifier}* (event | events)"),
        Rule("{named} | {flag} | {outcome}", compared),
        Rule("{status_class}"),
    ],
    "place": [
        Rule(f"[{_COME}] from {{origin}}"),
        Rule("by {origin}", agent=True),
        Rule(f"[{_COME}] (via | through) [the] ({{value}} | {{named}})", _in(_is_neutral)),
        Rule("to [the] {value}", _in(_is_receiver)),
        Rule("(on | in | at | of | under) [the] {value}", _in(_is_neutral)),
        Rule("for [a | an] {holder} | (belong | belongs | belonged | belonging) to {holder}"),
        Rule(f"{_WITH} [the] {{value}}", _in(_is_neutral, _described)),
        Rule(f"{_ABOUT} [the] {{value}}", _in(_is_neutral, _topic)),
        Rule(f"(on | in | under | {_ABOUT}) [the] {{named}}", compared),
    ],
    "test": [
        Rule(f"(tagged [as | with] | ({_WITH} | carry | carrying) [the] tags) {{tags}}"),
        Rule("(marked | labelled | labeled | flagged | classified) [as] {value}", _in(_is_neutral, _marked)),
        Rule("logged [as] {value}", _in(_is_neutral)),
        Rule("(used | using) {value}", _in(lambda column: lexicon.last_word(column) in lexicon.USES["used"])),
        Rule(f"{_END_IN} ({{value}} | {{named}})", _in(_is_outcome)),
        Rule(f"{_END_IN} ({{status_class}} | {{status_code}} (error | errors))"),
        Rule(f"{_WITH} (a | an) {{measure}}", holding, has_some=True),
        Rule(f"{_TOOK} {{bounded}}", _measuring(lexicon.DURATIONS)),
        Rule(
            f"[{_TOOK}] (longer | slower) than {{amount}}",
            _measuring(lexicon.DURATIONS),
            test="gt",
            so_long=True,
        ),
        Rule(
            f"[{_TOOK}] (shorter | faster) than {{amount}}",
            _measuring(lexicon.DURATIONS),
            test="lt",
            so_long=True,
        ),
        Rule("[worth | costing | cost] {bounded}", _measuring(lexicon.SIZES)),
        Rule(f"[{_WITH} | where | whose | of | at] [a | an | the] {{comparison}}"),
        Rule(f"({_WITH} | where | whose | of | at | and) [a | an | the] {{named}}", compared),
        Rule("{field} (= | ==) {literal}", compared),
        Rule(f"[whose text | where the text] ({_CONTAIN} | {_MENTION} | {_WITH}) {{text}}"),
        Rule("(match | matches | matched | matching) {plain_quotation}"),
        Rule(f"{_CONTAIN} {{found_word}}", containing("any")),
        Rule(f"{_CONTAIN} {{found_word}}", containing("word")),
        Rule(f"{_MENTION} {{term}}", containing("any"), doubt=_TOPIC),
    ],
    "plain_quotation": [Rule("{quotation}", _unless_a_pattern)],
    "tag": [Rule("{literal}", compared, column="tags")],
    "tags": [Rule("{tag} {further_tag}*"), Rule("both {tag} {further_tag}", both=True)],
    "further_tag": [Rule("[and] {tag}")],
    "text": [
        Rule("[the (text | string | phrase | substring)] {quotation}", containing("any")),
        Rule("the (text | string | substring) {term}", containing("any")),
        # Whether "errors" holds the word "error" is open, so it is exact only where that changes nothing.
        Rule("the word ({quotation} | {term})", containing("any")),
        Rule("the word ({quotation} | {term})", containing("word")),
    ],
    "comparison": [
        Rule(f"{{measure}} [{BE} | of] {{limit}} | {{relation}} {{number}} {{measure}}", compared),
        Rule(f"{{measure}} [{BE} | of] between {{low}} and {{number}} [{{unit}}]", _between),
    ],
    "limit": [Rule("{bounded} | {relation} {number} | {number} {or_beyond}")],
    "bounded": [Rule("{relation} {amount} | {amount} {or_beyond}")],
    "or_beyond": [
        Rule("(or | and) (more | higher | greater | above | over | longer)", test="gte"),
        Rule("(or | and) (less | fewer | lower | below | under)", test="lte"),
    ],
    "low": [Rule("{number}", moved("operand", "low"))],
    "relation": [
        Rule("> | above | over | exceed | exceeding | exceeds | exceeded", test="gt"),
        Rule("(more | greater | higher | larger | bigger) than", test="gt"),
        Rule("< | below | under | (less | fewer | lower | smaller) than", test="lt"),
        Rule(">= | at least", test="gte"),
        Rule("<= | at most", test="lte"),
    ],
}
