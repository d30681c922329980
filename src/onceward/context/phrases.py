"""The grammar of a phrase that selects events, such as "red alerts on pump-3 with bar above 9"."""

from collections.abc import Callable, Iterator

from onceward.context.parsing import Grammar, Meaning, Rule, Step
from onceward.context.words import looks_like_a_code, words_in_name
from onceward.core.filters import DATA_PREFIX, Condition, Contains, quoted

# A preposition must suit the field that holds the value: mail "to Ann" is not mail from her.
_SENDERS = {"from", "sender", "author", "speaker", "src", "source", "origin", "caller", "by", "reporter"}
_RECEIVERS = {"to", "recipient", "receiver", "dst", "dest", "destination", "target", "cc", "assignee"}
_ADDRESSES = {"path", "url", "uri", "endpoint", "route"}
# The values of these fields name sorts of events, so "logins" or "errors" can stand for the events.
_SORTS = {"kind", "type", "level", "severity", "event", "action", "op", "operation", "method", "verb"}
_TALK = ("message", "mail", "email", "reply")


def _named(column: str, names: set[str]) -> bool:
    return not names.isdisjoint(words_in_name(column.removeprefix(DATA_PREFIX)))


def _is_speaker(column: str) -> bool:
    return column in ("actor", "role")


def _is_sender(column: str) -> bool:
    return _is_speaker(column) or _named(column, _SENDERS)


def _as_test(meaning: Meaning, test: Condition | Contains, **keys: object) -> Meaning:
    return meaning.having(test, column=None, operand=None, loose=None, test=None, **keys)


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
    elif column not in ("kind", "tags") and not _named(column, _RECEIVERS):
        yield from compared(meaning)


def _head(meaning: Meaning) -> Iterator[Meaning]:
    """A value that stands for the events themselves."""
    column, value = meaning["column"], str(meaning["operand"])
    if column in ("actor", "role", "thread", "subject") and not meaning["plural"]:
        return
    if column == "kind":
        meaning = meaning.having(head="talk" if value in _TALK else None, kind=value)
    elif not _named(column, _SORTS) and not (looks_like_a_code(value) and column != "subject"):
        if not meaning["plural"]:
            return
        meaning = meaning.doubted(f"events marked {quoted(value)} may only be about the things asked for")
    yield from _described(meaning.having(plural=None, many=meaning["plural"]))


def containing(mode: str) -> Step:
    return lambda meaning: [_as_test(meaning, Contains(str(meaning["operand"]), mode))]


def _between(meaning: Meaning) -> Iterator[Meaning]:
    low, high = sorted((meaning["low"], meaning["operand"]))
    at_least = meaning.having(Condition(meaning["column"], "gte", low), low=None)
    yield _as_test(at_least, Condition(meaning["column"], "lte", high))


def moved(source: str, target: str) -> Step:
    return lambda meaning: [meaning.having(**{source: None, target: meaning[source]})]


def _any(column: str) -> bool:
    return True


def _is_neutral(column: str) -> bool:
    return not _is_sender(column) and not _named(column, _RECEIVERS)


def _failure(meaning: Meaning) -> Iterator[Meaning]:
    """A "404 error" need not have the level "error" too."""
    if str(meaning["operand"]).isdigit() and int(meaning["operand"]) >= 400:
        yield from compared(meaning)


def _is_outcome(column: str) -> bool:
    return _named(column, {"status", "code", "result", "outcome"})


BE = "(is | are | was | were)"
DO = "(do | does | did | has | have | had)"
EMIT = """(send | sends | sent | write | writes | wrote | written | post | posted | log | logs | logged
    | raise | raised | report | reports | reported | generate | generated | emit | emitted | produce
    | produced | trigger | triggered | record | recorded | throw | threw | thrown)"""
OCCUR = """(occur | occurs | occurred | happen | happens | happened | appear | appears | appeared | exist
    | exists | (take | took | taken) place | (come | came) in | (show | shows | showed) up)"""
WE_HAVE = "we (have | had | see | seen | log | logged | record | recorded)"
_PASSIVE = f"({BE} | (has | have | had) been | been | got)"
_CONTAIN = "(contain | contains | contained | containing | include | includes | included | including)"
_MENTION = "(mention | mentions | mentioned | mentioning | say | says | said | saying)"
_COME = "(come | comes | came | coming | originate | originated | originating)"
_WITH = "(with | having | has | have | had)"
_ABOUT = "(about | regarding | concerning | concern | concerned | involve | involved | involving)"
_EQUALS = "(is | was | of | = | == | equal to | equals | set to)"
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
    ],
    "status_code": [Rule("{value}", _failure)],
    "head": [
        Rule("[log] event | occurrence", head="event"),
        Rule("[log] events | occurrences", head="event", many=True),
        Rule("[log] (entry | record | row | line) | log", head="row"),
        Rule("[log] (entries | records | rows | lines) | logs", head="row", many=True),
        Rule("log message | {messages}", head="talk"),
        Rule("log messages", head="talk", many=True),
        Rule("{value} | {plural}", _head),
    ],
    "modifier": [
        Rule("{value}", _in(_any, _described, speaker="speaks")),
        Rule("{value} 's", _in(_any, speaker="speaks")),
        Rule("{tag} tagged"),
        Rule("{named} | {flag}", compared),
        Rule("{quoted_text}", containing("any")),
    ],
    # What can be said to occur: "FATAL events", or just "T07".
    "thing": [
        Rule("[a | an | the] {phrase}"),
        Rule("[a | an | the] {value}", _in(lambda column: not _is_speaker(column), _described)),
        Rule("[the] {named}", compared),
        Rule("{quoted_text}", containing("any")),
    ],
    "named": [
        Rule(f"{{field}} [{_EQUALS}] {{literal}} | {{measure}} [{_EQUALS}] {{number}}"),
        Rule("{value} {field}"),
    ],
    "origin": [Rule("[the] {value}", _origin), Rule("[the] {named}", compared)],
    "holder": [Rule("[the] {value}", _in(_any, speaker="has")), Rule("[the] {named}", compared)],
    "speaker": [Rule("{origin}", speaks=True)],
    "doer": [Rule(f"{{speaker}} {EMIT}"), Rule("{holder} (have | has | had | experience | experienced)")],
    "occurs": [
        Rule(f"[have | has | had | did] {OCCUR} | [{_PASSIVE}] (logged | recorded | stored)"),
        Rule(f"[{_PASSIVE}] (raised | generated | emitted | triggered | produced | thrown)", raised=True),
        Rule(f"[{_PASSIVE}] (reported | seen | observed | found)", noticed=True),
        Rule(f"[{_PASSIVE}] (sent | written | posted)", sent=True),
    ],
    "clause": [
        Rule(f"[that | which] {{occurs}} | {BE} there | (have | has) there been"),
        Rule(f"{DO} ({WE_HAVE} | you have)"),
        Rule(f"{DO} we (get | got | receive | received)", receives=True),
        Rule(f"{DO} (the | this) {_RECORD} (have | contain | hold | show)"),
        Rule(f"[{BE}] (in | on) [the | this | our | my] [whole | entire] {_RECORD}"),
        Rule(f"[{DO} | that | which] {{doer}}", placed=True),
        Rule(f"[that | which] {_PASSIVE} [a | an] {{quality}}", predicated=True),
        Rule(f"[that | which | and] [{_PASSIVE}] {{test}}"),
        Rule(f"[that | which] [{_PASSIVE}] {{place}}", placed=True),
        Rule("[that | which] [have | has] {participle}", compared),
    ],
    "quality": [
        Rule("{value}", _in(_is_neutral, _described)),
        Rule("{plural}", _head),
        Rule("{modifier} {modifier}* (event | events)"),
        Rule("{named} | {flag}", compared),
    ],
    "place": [
        Rule(f"[{_COME}] from {{origin}} | by {{origin}}"),
        Rule("to [the] {value}", _in(lambda column: _named(column, _RECEIVERS | _ADDRESSES))),
        Rule("(on | in | at | of | under) [the] {value}", _in(_is_neutral)),
        Rule("for {holder} | (belong | belongs | belonged | belonging) to {holder}"),
        Rule(f"({_ABOUT} | {_WITH}) [the] {{value}}", _in(_is_neutral, _described)),
        Rule(f"(on | in | under | {_ABOUT}) [the] {{named}}", compared),
    ],
    "test": [
        Rule(f"(tagged [as | with] | ({_WITH} | carry | carrying) [the] tags) {{tags}}"),
        Rule("(marked | labelled | labeled | flagged | classified | logged) [as] {value}", _in(_is_neutral)),
        Rule("(return | returned | returning) [a | an] ({value} | {named})", _in(_is_outcome)),
        Rule(f"[{_WITH} | where | whose | of | at] [a | an | the] {{comparison}}"),
        Rule(f"({_WITH} | where | whose | of | at | and) [a | an | the] {{named}}", compared),
        Rule("{field} (= | ==) {literal}", compared),
        Rule(f"[whose text | where the text] ({_CONTAIN} | {_MENTION} | {_WITH}) {{text}}"),
        Rule(f"{_CONTAIN} {{found_word}}", containing("any")),
        Rule(f"{_CONTAIN} {{found_word}}", containing("word")),
        Rule(f"{_MENTION} {{term}}", containing("any"), doubt=_TOPIC),
    ],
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
        Rule(f"{{measure}} [{BE} | of] {{relation}} {{number}} [{{unit}}]", compared),
        Rule("{relation} {number} {measure}", compared),
        Rule(f"{{measure}} [{BE} | of] between {{low}} and {{number}} [{{unit}}]", _between),
    ],
    "low": [Rule("{number}", moved("operand", "low"))],
    "relation": [
        Rule("> | above | over | exceeding | exceeds | exceeded", test="gt"),
        Rule("(more | greater | higher | larger | bigger) than", test="gt"),
        Rule("< | below | under | (less | fewer | lower | smaller) than", test="lt"),
        Rule(">= | at least", test="gte"),
        Rule("<= | at most", test="lte"),
    ],
}
