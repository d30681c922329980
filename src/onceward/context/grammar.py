"""The grammar of the questions that a mechanism can settle.

It is closed: a question is read only if one of these rules takes in every word. Dates are taken out first.
"""

from collections.abc import Iterator

from onceward.context.lexicon import ENTITIES, last_word
from onceward.context.parsing import Grammar, Meaning, Rule, prepared
from onceward.context.phrases import PHRASES, compared, containing, filter_of, holding, is_step_in, moved
from onceward.context.state_grammar import STATE
from onceward.context.wording import (
    ASK,
    AUXILIARY,
    BE,
    COME,
    DISTINCT,
    DO,
    EMIT,
    EVENT,
    GOT,
    HAD,
    HOW_MANY,
    JUST,
    OCCUR,
    OF,
    SHOW,
    SOME,
    TIMES,
    WE_HAVE,
    WHAT,
    WHEN,
    WHICH,
)


def _side_of_pair(meaning: Meaning) -> Iterator[Meaning]:
    if meaning["placed"]:
        meaning = meaning.doubted("the qualifier may apply to one side of the pair, or to both")
    yield meaning.having(head=None, kind=None, known_by=None, sort=None, only_about=None)


def _as_then(meaning: Meaning) -> Iterator[Meaning]:
    yield Meaning((), meaning.keys, meaning.doubts).having(then=filter_of(meaning))


def _field_of_event(meaning: Meaning) -> Iterator[Meaning]:
    yield from holding(meaning.having(part=meaning["column"]))


def _from_the_end(meaning: Meaning) -> Iterator[Meaning]:
    yield meaning.having(n=-meaning["n"])


def _singular(meaning: Meaning) -> Iterator[Meaning]:
    """The last alerts are more than the last one."""
    if not meaning["many"]:
        yield meaning


def _nearest(meaning: Meaning) -> Iterator[Meaning]:
    """The build before a deploy is the last of those before it."""
    yield meaning.having(n=-1 if meaning["side"] == "before" else 1)


def _expected(meaning: Meaning) -> Iterator[Meaning]:
    """The value that one event is tested for."""
    is_aside = meaning["column"] in ("actor", "role") or meaning["unsaid"]
    if not is_aside and not is_step_in(meaning["column"], meaning["operand"]):
        part, value = meaning["column"], meaning["operand"]
        yield meaning.having(part=part, expected=value, column=None, operand=None, loose=None)


def _step(meaning: Meaning) -> Iterator[Meaning]:
    if is_step_in(meaning["column"], meaning["operand"]):
        yield from compared(meaning)


def _quantity(meaning: Meaning) -> Iterator[Meaning]:
    """The numbers in a field called `user` are names, and have no sum or mean."""
    if last_word(meaning["column"]) not in ENTITIES - {"level", "severity", "priority"}:
        yield from moved("column", "field")(meaning)


def _kind_as_verb(meaning: Meaning) -> Iterator[Meaning]:
    if meaning["column"] == "kind" and not meaning["operand"].endswith("s"):
        yield from compared(meaning.having(kind=meaning["operand"], deed=True))


_COUNTS = [
    Rule(f"{HOW_MANY} [total] {{events}} [{{groups}}] {{clause}}*"),
    Rule(f"{{groups}} {HOW_MANY} {{events}} | {ASK} total {{phrase}}"),
    Rule(f"{TIMES} {DO} (we | {{speaker}}) {{using}} {{clause}}*"),
    Rule(f"{ASK} {{core}} count {{clause}}* [{{groups}}]"),
    Rule(f"({ASK} (breakdown | distribution) of | break down | group | count) {{events}} {{groups}}"),
    Rule(f"{ASK} (count | counts | breakdown) {{groups}} {{clause}}* | {{phrase}} {{groups}}"),
    Rule(f"{ASK} {{periodic}} (count | counts | number) of {{events}}"),
    Rule(f"{HOW_MANY} {{phrase}} {DO} each {{group}} (have | had | {EMIT})"),
    Rule(f"{TIMES} {AUXILIARY} {{thing}} {{happens}} {{clause}}* [{{groups}}]"),
    Rule(f"{TIMES} {DO} (we | {{speaker}}) {{deed}} {{clause}}* [{{groups}}]"),
    Rule(f"{TIMES} ({DO} {{doer}} | {BE} there) [a | an] {{phrase}} [{{groups}}]"),
    Rule(f"{HOW_MANY} (occurrences | instances) of {{thing}} {{clause}}*"),
    Rule(f"{HOW_MANY} {{attribute_held}} {{clause}}*", doubt="it may count events, and not values"),
]
_DISTINCT_COUNTS = [
    Rule(f"{HOW_MANY} {DISTINCT} ([values (of | for)] {{counted}} | {{counted}} values) {{among}}"),
    Rule(f"{HOW_MANY} [{DISTINCT}] {{counted_things}} ({HAD} | {GOT}) [{SOME}] {{phrase}}"),
    Rule(f"{HOW_MANY} [{DISTINCT}] {{counted_things}} {{verb}} {{used}} {{clause}}*"),
    Rule(f"{HOW_MANY} {{counted_fields}} {{clause}}*"),
    Rule(f"{HOW_MANY} {{counted_members}} [{BE} there | do we have | [{BE} [there]] {{place}}]"),
]
_RATES = [
    Rule(f"{ASK} (rate | frequency | (average | mean) (number | count | rate)) of {{phrase}} {{per}}"),
    Rule("how many {phrase} ({per} {clause}* on average | on average {clause}* {per}) {clause}*"),
    Rule("on average how many {phrase} {per} {clause}*"),
]
_EXISTENCE = [
    Rule(f"({BE} there | (has | have) there been) [{SOME}] {{phrase}}"),
    Rule(f"{AUXILIARY} ({SOME} | any of the) {{phrase}} | any {{phrase}}"),
    Rule(f"{AUXILIARY} {{thing}} {{occurs}} {{clause}}*"),
    Rule(f"{DO} ({{doer}} | {WE_HAVE} | the (log | file) (contain | have)) {SOME} {{phrase}}"),
    Rule(f"{DO} (we | {{speaker}}) ({{deed}} | {{using}}) {{clause}}*"),
    Rule(f"({DO} anything {OCCUR} | {BE} there anything) {{clause}}*", head="event", anything=True),
    Rule(f"{DO} {{speaker}} (log | logged | report | reported) anything {{clause}}*", reports=True),
    Rule("(was {key} | has {key} been) {step}"),
    Rule(f"({DO} | was | were) {{crossing}} {{clause}}*"),
]
_GROUPS = [
    Rule(f"{WHICH} {{group}} ({HAD} | {GOT}) [the] {{most}} {{phrase}}"),
    Rule(f"[on | in | from] {WHICH} {{group}} {BE} there [the] {{most}} {{phrase}}"),
    Rule(f"(on | in | from) {WHICH} {{group}} (did | were) [the] {{most}} {{phrase}}"),
    Rule(f"who [has] {EMIT} [the] {{most}} {{phrase}}", by="actor"),
    Rule(f"{ASK} {{commonest}} {{group}} {{among}}"),
    Rule(f"{WHICH} {{group}} ({BE} [the] {{commonest}} | {OCCUR} [the] {{most}} [often]) {{among}}"),
    Rule(f"{ASK} {{most}} [often | frequently] {{verb}} {{group}} {{among}}"),
    Rule(f"{WHICH} {{group}} {BE} {{verb}} [the] {{most}} [often] {{among}}"),
    Rule(f"({ASK} busiest {{group}} | {WHICH} {{group}} {BE} [the] busiest) {{among}}", give="most"),
    Rule(f"{WHICH} {{group}} ({HAD} | {GOT}) [{SOME}] {{phrase}}", give="groups"),
    Rule(f"{WHICH} {{group}} had [a | an] {{comparison}} {{clause}}*", give="groups"),
    Rule(
        f"(list [all] [the] [{DISTINCT}] | {ASK} [all [the]] {DISTINCT}) {{listed}} {{among}}",
        give="groups",
    ),
    Rule(f"(on | in) {WHICH} {{bucket}} {BE} there [any] {{phrase}}", give="groups"),
    Rule(f"{WHICH} {{listed}} ({BE} there | {{occurs}}) {{among}}", give="groups"),
    Rule(
        f"[on | in] how many [{DISTINCT}] {{bucket}} (had | {BE} there) "
        f"[{SOME}] ({{phrase}} | {{comparison}})",
        give="count",
    ),
]
_MEASURES = [
    Rule(f"{ASK} [{{holder}} 's] {{statistic}} {{measured}} [{{groups}}]"),
    Rule(f"{ASK} {{periodic}} {{statistic}} {{measured}}", of_totals=True),
    Rule(f"{ASK} {{slowest}} {{single}}", give="text"),
    Rule(
        f"{WHEN} {BE} the ({{extreme}} {{measured}} | {{quantity}} {{clause}}* [the] {{extreme}})", give="at"
    ),
    Rule("how (many | much) {quantity} {clause}*", op="sum", doubt="it does not say that it wants a total"),
    Rule(f"{WHICH} {{group}} {HAD} the {{highest}} (average | mean) {{measured}}", op="mean"),
    Rule(f"{WHICH} {{group}} {HAD} the {{highest}} total {{measured}}", op="sum"),
    Rule(
        f"{WHICH} {{group}} {HAD} the (highest | maximum) {{measured}}",
        op="max",
        give="most",
        of_totals=True,
    ),
    Rule(
        f"{WHICH} {{group}} {HAD} the (lowest | minimum) {{measured}}",
        op="min",
        give="least",
        of_totals=True,
    ),
]
_ONE_EVENT = [
    Rule(f"{ASK} {{one}} | what {DO} [the] ({{one}} | {{record}}) (say | contain)"),
    Rule(f"{ASK} (text | content | contents) of [the] ({{one}} | {{record}})"),
    Rule(f"{WHAT} (in | on) {{record}} | ({SHOW} | read) [the] {{record}} | [{WHAT}] {{identified}}"),
    Rule(f"{WHAT} the {{an_event}} {{clause}} {{clause}}*", op="only", head="event"),
    Rule(f"({ASK} | who {BE} the) {{part}} (of | for | in) {{event}} | {ASK} {{named_event}} 's {{part}}"),
    Rule(f"who {BE} {{named_event}} {{role_part}} | {WHICH} {{part}} {BE} {{event}}"),
    Rule(f"({BE} {{event}} [a | an] {{tested}} | did {{event}} {{tested_outcome}})"),
    Rule("what did {speaker} ({end} say | say {end})", head="talk"),
    Rule(f"{WHAT} the {{end}} thing [that] {{speaker}} (said | wrote)", head="talk"),
    Rule(f"{WHICH} {{part}} ({HAD} {{event}} | {DO} {{event}} (have | come from))"),
    Rule(f"{WHICH} {{part}} {BE} in {{named_event}}"),
    Rule(f"who ({EMIT} | did) {{event}}", part="actor"),
    Rule(f"{ASK} {{position}} {{field_held}} [reading | value] {{clause}}*", op="nth"),
]
_NEIGHBOURS = [
    Rule(f"what ({COME} | (is | was) [{COME}]) ({JUST} | next) {{side_of}}"),
    Rule("what (comes | came) {side_of}"),
    Rule(f"what {OCCUR} {{side_of}}", doubt="it may ask for more than the one nearest event"),
    Rule(f"{WHICH} {{an_event}} ({COME} | (is | was) [{COME}]) [{JUST}] {{side_of}}"),
    Rule(f"(what | {WHICH} {{an_event}}) [{JUST}] (preceded | precedes) {{anchor}}", op="before"),
    Rule(f"(what | {WHICH} {{an_event}}) [{JUST}] (followed | follows) {{anchor}}", op="after"),
]
_TIMES_OF_EVENTS = [
    Rule(f"({WHEN} ({BE} | 's) | {ASK} (time | timestamp) of) {{event}} [{{occurs}}]"),
    Rule(f"{WHEN} did {{event}} {{occurs}} {{clause}}*"),
    Rule(f"{WHEN} (did | was) [the] {{measure}} {{end}} [go | get] {{limit}}", compared),
    Rule(f"{WHEN} was {{key}} {{step}}", op="only"),
    Rule(f"{WHEN} {AUXILIARY} {{thing}} ({{end}} {{happens}} | {{happens}} {{end}}) {{clause}}*"),
    Rule(f"{WHEN} did (we | {{speaker}}) {{end}} {{deed}} {{clause}}*"),
    Rule(f"{WHEN} (does | did) the (log | record | file | history) (start | begin)", op="nth", n=1),
    Rule(f"{WHEN} (does | did) the (log | record | file | history) end", op="nth", n=-1),
    Rule(f"{WHEN} did ({{speaker}} | we) {{end}} ({EMIT} | {{bare_verb}}) [a | an] {{phrase}}"),
    Rule(f"{WHEN} did {{holder}} {{end}} have [a | an] {{phrase}}"),
    Rule(f"{WHEN} did {{speaker}} {{end}} (report | log) [anything]", reports=True),
    Rule(f"{WHEN} did we {{end}} (have | see | log | record) {{thing}}"),
    Rule(f"{WHEN} {BE} the {{end}} time [that] {{thing}} {{happens}} {{clause}}*"),
    Rule(f"{WHEN} {BE} the {{end}} time [that] (we | {{speaker}}) {{deed}} {{clause}}*"),
    Rule(f"{WHEN} {BE} the {{end}} time [that] ({{doer}} | there was | we had) [a | an] {{phrase}}"),
]
_PAIRS = [
    Rule(f"{{first}} [{COME}] {JUST} before {{second}} | {{second}} [{COME}] {JUST} after {{first}}"),
    Rule(f"{{first}} {JUST} (precede | precedes | preceded) {{second}}"),
    Rule(f"{{second}} {JUST} (follow | follows | followed) {{first}}"),
    Rule(f"{{first}} [been] ({JUST} followed | followed {JUST}) by {{second}}"),
    Rule(f"{{second}} [been] ({JUST} preceded | preceded {JUST}) by {{first}}"),
    Rule(
        "{first} ([been] followed by | precede) {second} | {second} (follow | followed) {first}",
        doubt="it does not say whether other events may come between the two",
    ),
]
_RULES: Grammar = {
    **PHRASES,
    **STATE,
    "question": [
        Rule("{count} | {grouping}", op="count"),
        Rule("{existence}", op="count", give="any"),
        Rule("{distinct_count}", op="distinct"),
        Rule("{rate}", op="rate"),
        *_MEASURES,
        *_ONE_EVENT,
        *_NEIGHBOURS,
        Rule("{time_of_event}", give="at"),
        Rule(f"({TIMES} [{AUXILIARY}] | how many) {{pair}}", op="pairs"),
        Rule("{about_fact}", op="fact"),
        Rule("{about_history}", op="history"),
        Rule("{about_subjects}", op="subjects"),
    ],
    "count": _COUNTS,
    "grouping": _GROUPS,
    "existence": _EXISTENCE,
    "distinct_count": _DISTINCT_COUNTS,
    "rate": _RATES,
    "time_of_event": _TIMES_OF_EVENTS,
    "pair": _PAIRS,
    # Fields, in each of the parts that they play.
    "counted": [Rule("{field} | {family}", moved("column", "field"))],
    "counted_fields": [Rule("{entities} | {attributes}", moved("column", "field"))],
    "counted_things": [Rule("{entities} | {attributes} | {family}", moved("column", "field"))],
    "counted_members": [Rule("{members}", moved("column", "field"))],
    "using": [Rule("({verb} | {bare_verb}) {used}")],
    "used": [Rule("[the] ({value} | {named})", compared)],
    "role_part": [Rule("{role}", moved("column", "part"))],
    "tested": [Rule("{value} | {named} | {role} {literal} | {flag} | {outcome}", _expected)],
    "tested_outcome": [Rule("{outcome}", _expected)],
    "attribute_held": [Rule("{attributes}", holding)],
    "field_held": [Rule("{measure}", _field_of_event)],
    "part": [Rule("{field}", moved("column", "part"))],
    "listed": [Rule("{entities} | {attributes}", moved("column", "by"))],
    "group": [Rule("{field} | {family}", moved("column", "by")), Rule("{bucket}")],
    "groups": [
        Rule("([grouped | broken down | split] by | [for | in | on | of | from] each) {group}"),
        Rule("per {group}", of_totals=True),
    ],
    "periodic": [
        Rule(word, by=bucket)
        for word, bucket in (("hourly", "hour"), ("daily", "day"), ("weekly", "week"), ("monthly", "month"))
    ],
    "happens": [Rule("{occurs}"), Rule("{outcome}", compared)],
    "deed": [Rule("{value}", _kind_as_verb)],
    "crossing": [
        Rule("[the] {measure} [go | get] {limit}", compared),
        Rule("[the] {measure} (rise | climb) above ({number} | {amount})", compared, test="gt"),
        Rule("[the] {measure} (fall | drop) below ({number} | {amount})", compared, test="lt"),
    ],
    "per": [Rule("(per | a | an | each) {rate_unit}")],
    "quantity": [Rule("{measure} [in {unit}]", _quantity)],
    "measured": [
        Rule(f"{{modifier}}* {{quantity}} [value | reading] ({OF} [a | an] {{events}} | {{clause}}*)")
    ],
    "among": [Rule(f"{{clause}}* [({OF} | {DO}) {{events}} [have]]")],
    "statistic": [
        Rule("average | mean | avg", op="mean"),
        Rule("total [[number] of] | (sum [of] | add up) [all] [the]", op="sum"),
        Rule("{extreme}"),
    ],
    "extreme": [
        Rule("maximum | max | highest | largest | biggest | greatest | peak | longest", op="max"),
        Rule("minimum | min | lowest | smallest | shortest", op="min"),
    ],
    "highest": [
        Rule("highest | largest | greatest | biggest", give="most"),
        Rule("lowest | smallest", give="least"),
    ],
    "most": [
        Rule("most", give="most"),
        Rule("fewest | least", give="least"),
        Rule("{highest} (number | count) of"),
    ],
    "commonest": [Rule("{most} (common | frequent)"), Rule("rarest", give="least")],
    # One event, and its neighbours.
    "event": [Rule("[the] {one} | {named_event}")],
    "named_event": [Rule("[the] {identified}"), Rule("[the] {keyed}", compared, op="only", by_key=True)],
    "landmark": [Rule("the {nth}", op="nth"), Rule("{named_event}")],
    "one": [
        Rule("{nth}", op="nth"),
        Rule("only {phrase}", op="only"),
        Rule("{adjacent}"),
        Rule("{nearest}", _nearest, op="nth"),
    ],
    "nearest": [Rule(f"{{core}} [{JUST}] {{bound}}", _singular)],
    "nth": [
        Rule("[{speaker} 's] {position} [recorded | logged] {phrase}", _singular),
        Rule("{position} (occurrence | instance) of {thing} {clause}*"),
    ],
    "position": [
        Rule("[very] {ordinal}"),
        Rule("earliest | oldest", n=1),
        Rule("[very] last | latest | newest | most recent | final", n=-1),
        Rule("penultimate | next to last | next-to-last | second-to-last | second-last", n=-2),
        Rule("{ordinal} ([to | from] last | latest | most recent)", _from_the_end),
    ],
    "end": [Rule("first", op="nth", n=1), Rule("last | most recently", op="nth", n=-1)],
    "an_event": [Rule(f"[log] {EVENT} | [log] {{messages}}", _singular)],
    "adjacent": [
        Rule(f"({{an_event}} | one) [[that] {COME}] [{JUST}] {{side_of}}"),
        Rule("(last | previous) {an_event} before {anchor}", op="before"),
        Rule("(first | next) {an_event} after {anchor}", op="after"),
    ],
    "side_of": [
        Rule("(before | prior to | preceding) {anchor}", op="before"),
        Rule("(after | following) {anchor}", op="after"),
    ],
    "anchor": [
        Rule(f"[the] {{nth}} | [{EVENT} | message] {{id}} | the [only] {{phrase}}"),
        Rule("{coded_subject} | {keyed}", compared),
        Rule("{quoted_text}", containing("any")),
    ],
    "identified": [Rule(f"[{EVENT} | message] [[with] id] {{id}} | {{sort}} [[with] id] {{id}}", op="get")],
    "single": [Rule("{phrase}", _singular)],
    "key": [Rule("{keyed}", compared)],
    "step": [Rule("{value}", _step)],
    "sort": [Rule("{head}", _singular)],
    "record": [
        Rule("{identified}"),
        Rule("[{core} (on | about | for)] {coded_subject}", compared, op="only"),
        Rule("{keyed}", compared, op="only", by_key=True),
    ],
    "side": [Rule("{thing}", _side_of_pair)],
    "first": [Rule(f"{{side}} [{BE}]")],
    "second": [Rule(f"{{side}} [{BE}]", _as_then)],
}
GRAMMAR = prepared(_RULES)
GRAMMAR_WORDS = frozenset(word for rules in GRAMMAR.values() for rule in rules for word in rule.words)
