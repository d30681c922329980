"""The grammar of the questions that a mechanism can settle.

It is closed: a question is read only if one of these rules takes in every word. Dates are taken out first.
"""

from collections.abc import Iterator

from onceward.context.parsing import Grammar, Meaning, Rule
from onceward.context.phrases import BE, DO, EMIT, OCCUR, PHRASES, WE_HAVE, compared, containing, moved
from onceward.core.filters import Condition, Contains, Filter


def filter_of(meaning: Meaning) -> Filter:
    conditions = tuple(test for test in meaning.tests if isinstance(test, Condition))
    texts = tuple(test for test in meaning.tests if isinstance(test, Contains))
    return Filter() & Filter(conditions, contains=texts)


def _side_of_pair(meaning: Meaning) -> Iterator[Meaning]:
    if meaning["placed"]:
        meaning = meaning.doubted("the qualifier may apply to one side of the pair, or to both")
    yield meaning.having(head=None, kind=None)


def _as_then(meaning: Meaning) -> Iterator[Meaning]:
    yield Meaning((), meaning.keys, meaning.doubts).having(then=filter_of(meaning))


def _holding(meaning: Meaning) -> Iterator[Meaning]:
    """The events that have the field."""
    yield meaning.having(Condition(meaning["column"], "exists", True), column=None)


def _field_of_event(meaning: Meaning) -> Iterator[Meaning]:
    yield from _holding(meaning.having(part=meaning["column"]))


def _from_the_end(meaning: Meaning) -> Iterator[Meaning]:
    yield meaning.having(n=-meaning["n"])


def _singular(meaning: Meaning) -> Iterator[Meaning]:
    """The last alerts are more than the last one."""
    if not meaning["many"]:
        yield meaning


_WHAT = f"((what | which) {BE} | what 's | whats)"
_WHICH = "(which | what)"
_SHOW = "(show [me] | give me | tell me | get | find | print | display | calculate | compute)"
_ASK = f"[{_WHAT} | {_SHOW}] [the]"
_HOW_MANY = f"([tell me] how many | {_ASK} [total] (number | count) of | count [how many])"
_TIMES = "(how many times | how often)"
_AUXILIARY = f"({DO} | {BE})"
_JUST = "(just | right | immediately | directly | straight)"
_COME = f"(come | comes | came | {OCCUR} | [been] (logged | recorded))"
_HAD = f"([has | have] (had | {EMIT}) | has | have | saw)"
_WHEN = "(when | [at] what time | [on] what date)"
_CURRENT = "(current | present | latest | committed | current committed)"
_NOW = "(now | currently | right now | at the moment | at present)"
_OF = "(of | for | in | on | across | among | over)"
_DISTINCT = "(distinct | different | unique)"
_SOME = "(any | a | an | at least one)"
_EVENT = "(event | entry | line | record | row)"

_COUNTS = [
    Rule(f"{_HOW_MANY} [total] {{events}} [{{groups}}] {{clause}}*"),
    Rule(f"{_ASK} {{core}} count {{clause}}* [{{groups}}]"),
    Rule(f"{_ASK} (breakdown | distribution) of {{events}} {{groups}}"),
    Rule(f"{_HOW_MANY} {{phrase}} {DO} each {{group}} (have | had | {EMIT})"),
    Rule(f"{_TIMES} {_AUXILIARY} {{thing}} {{occurs}} {{clause}}* [{{groups}}]"),
    Rule(f"{_TIMES} ({DO} {{doer}} | {BE} there) [a | an] {{phrase}} [{{groups}}]"),
    Rule(f"{_HOW_MANY} (occurrences | instances) of {{thing}} {{clause}}*"),
    Rule(f"{_HOW_MANY} {{attribute_held}} {{clause}}*", doubt="it may count events, and not values"),
]
_DISTINCT_COUNTS = [
    Rule(f"{_HOW_MANY} {_DISTINCT} ([values (of | for)] {{counted}} | {{counted}} values) {{among}}"),
    Rule(f"{_HOW_MANY} [{_DISTINCT}] {{counted_things}} {_HAD} [{_SOME}] {{phrase}}"),
    Rule(f"{_HOW_MANY} {{counted_fields}} {{clause}}*"),
]
_RATES = [
    Rule(f"{_ASK} (rate | frequency | (average | mean) (number | count | rate)) of {{phrase}} {{per}}"),
    Rule("how many {phrase} ({per} {clause}* on average | on average {clause}* {per}) {clause}*"),
    Rule("on average how many {phrase} {per} {clause}*"),
]
_EXISTENCE = [
    Rule(f"({BE} there | (has | have) there been) [{_SOME}] {{phrase}}"),
    Rule(f"{_AUXILIARY} ({_SOME} | any of the) {{phrase}} | any {{phrase}}"),
    Rule(f"{_AUXILIARY} {{thing}} {{occurs}} {{clause}}*"),
    Rule(f"{DO} ({{doer}} | {WE_HAVE} | the (log | file) (contain | have)) {_SOME} {{phrase}}"),
]
_GROUPS = [
    Rule(f"{_WHICH} {{group}} {_HAD} [the] {{most}} {{phrase}}"),
    Rule(f"[on | in | from] {_WHICH} {{group}} {BE} there [the] {{most}} {{phrase}}"),
    Rule(f"(on | in | from) {_WHICH} {{group}} (did | were) [the] {{most}} {{phrase}}"),
    Rule(f"who [has] {EMIT} [the] {{most}} {{phrase}}", by="actor"),
    Rule(f"{_ASK} {{commonest}} {{group}} {{among}}"),
    Rule(f"{_WHICH} {{group}} ({BE} [the] {{commonest}} | {OCCUR} [the] {{most}} [often]) {{among}}"),
    Rule(f"{_ASK} busiest {{group}} {{among}}", give="most"),
    Rule(f"{_WHICH} {{group}} {_HAD} [any] {{phrase}}", give="groups"),
    Rule(f"(on | in) {_WHICH} {{bucket}} {BE} there [any] {{phrase}}", give="groups"),
    Rule(f"{_WHICH} {{listed}} ({BE} there | {{occurs}}) {{among}}", give="groups"),
    Rule(
        f"[on | in] how many [{_DISTINCT}] {{bucket}} (had | {BE} there) [{_SOME}] {{phrase}}", give="count"
    ),
]
_MEASURES = [
    Rule(f"{_ASK} {{statistic}} {{measured}} [{{groups}}]"),
    Rule("how (many | much) {quantity} {clause}*", op="sum", doubt="it does not say that it wants a total"),
    Rule(f"{_WHICH} {{group}} {_HAD} the {{highest}} (average | mean) {{measured}}", op="mean"),
    Rule(f"{_WHICH} {{group}} {_HAD} the {{highest}} total {{measured}}", op="sum"),
    Rule(f"{_WHICH} {{group}} {_HAD} the (highest | maximum) {{measured}}", op="max", give="most"),
    Rule(f"{_WHICH} {{group}} {_HAD} the (lowest | minimum) {{measured}}", op="min", give="least"),
]
_ONE_EVENT = [
    Rule(f"{_ASK} {{one}} | what {DO} [the] ({{one}} | {{record}}) (say | contain)"),
    Rule(f"{_ASK} (text | content | contents) of [the] ({{one}} | {{record}})"),
    Rule(f"{_WHAT} in {{record}} | ({_SHOW} | read) [the] {{record}} | {_WHAT} {{identified}}"),
    Rule(f"{_ASK} {{part}} (of | for | in) {{event}}"),
    Rule(f"{_WHICH} {{part}} ({_HAD} [the] {{one}} | {DO} {{event}} (have | come from))"),
    Rule(f"who {EMIT} {{event}}", part="actor"),
    Rule(f"{_ASK} {{position}} {{field_held}} [reading | value] {{clause}}*", op="nth"),
]
_NEIGHBOURS = [
    Rule(f"what ({_COME} | (is | was) [{_COME}]) ({_JUST} | next) {{side_of}}"),
    Rule("what (comes | came) {side_of}"),
    Rule(f"what {OCCUR} {{side_of}}", doubt="it may ask for more than the one nearest event"),
    Rule(f"{_WHICH} {{an_event}} ({_COME} | (is | was) [{_COME}]) [{_JUST}] {{side_of}}"),
    Rule(f"(what | {_WHICH} {{an_event}}) [{_JUST}] (preceded | precedes) {{anchor}}", op="before"),
    Rule(f"(what | {_WHICH} {{an_event}}) [{_JUST}] (followed | follows) {{anchor}}", op="after"),
]
_TIMES_OF_EVENTS = [
    Rule(f"({_WHEN} ({BE} | 's) | {_ASK} (time | timestamp) of) {{event}} [{{occurs}}]"),
    Rule(f"{_WHEN} did {{event}} {{occurs}} {{clause}}*"),
    Rule(f"{_WHEN} {_AUXILIARY} {{thing}} ({{end}} {{occurs}} | {{occurs}} {{end}}) {{clause}}*"),
    Rule(f"{_WHEN} did ({{speaker}} {{end}} {EMIT} | {{holder}} {{end}} have) [a | an] {{phrase}}"),
    Rule(f"{_WHEN} did we {{end}} (have | see | log | record) {{thing}}"),
    Rule(f"{_WHEN} {BE} the {{end}} time [that] {{thing}} {{occurs}} {{clause}}*"),
    Rule(f"{_WHEN} {BE} the {{end}} time [that] ({{doer}} | there was | we had) [a | an] {{phrase}}"),
]
_PAIRS = [
    Rule(f"{{first}} [{_COME}] {_JUST} before {{second}} | {{second}} [{_COME}] {_JUST} after {{first}}"),
    Rule(f"{{first}} {_JUST} (precede | precedes | preceded) {{second}}"),
    Rule(f"{{second}} {_JUST} (follow | follows | followed) {{first}}"),
    Rule(f"{{first}} [been] ({_JUST} followed | followed {_JUST}) by {{second}}"),
    Rule(f"{{second}} [been] ({_JUST} preceded | preceded {_JUST}) by {{first}}"),
    Rule(
        "{first} ([been] followed by | precede) {second} | {second} (follow | followed) {first}",
        doubt="it does not say whether other events may come between the two",
    ),
]
_FACTS = [
    Rule(f"({_ASK} [value of] | who {BE}) {{fact}} [{_NOW}]"),
    Rule(f"{_WHICH} {{fact_field}} ({BE} {{subject}} [{_NOW}] [in | on] | {DO} {{subject}} have) [{_NOW}]"),
    Rule(f"{BE} ([the] {{subject}} | {{fact}}) [{_NOW} | still] [in] {{fact_value}} [{_NOW}]"),
    Rule(f"{_WHEN} was {{fact}} last (set | committed)", give="since"),
    Rule("who (set | committed) {fact}", give="by"),
    Rule(f"{_ASK} [current] version of {{fact}}", give="version"),
]
_HISTORIES = [
    Rule(f"{_ASK} (history of {{fact}} | {{fact_field}} history (of | for) {{subject}} | {{fact}} history)"),
    Rule("(was ({subject} | {fact}) ever | has ({subject} | {fact}) ever been) {fact_value}"),
    Rule(f"{_WHEN} (was {{subject}} | did ({{subject}} | {{fact}}) become) {{fact_value}}", give="since"),
]
_SUBJECTS = [
    Rule(f"{_WHICH} {{subjects}} {{in_state}} | (list | {_SHOW}) [all] [the] {{subjects_in_state}}"),
    Rule(f"what {BE} ({_NOW} {{fact_value}} | {{fact_value}} {_NOW})"),
    Rule(f"{_HOW_MANY} {{subjects_in_state}} [{BE} there]", give="count"),
]

GRAMMAR: Grammar = {
    **PHRASES,
    "question": [
        Rule("{count} | {grouping}", op="count"),
        Rule("{existence}", op="count", give="any"),
        Rule("{distinct_count}", op="distinct"),
        Rule("{rate}", op="rate"),
        *_MEASURES,
        *_ONE_EVENT,
        *_NEIGHBOURS,
        Rule("{time_of_event}", give="at"),
        Rule(f"({_TIMES} [{_AUXILIARY}] | how many) {{pair}}", op="pairs"),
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
    "about_fact": _FACTS,
    "about_history": _HISTORIES,
    "about_subjects": _SUBJECTS,
    # Fields, in each of the parts that they play.
    "counted": [Rule("{field} | {family}", moved("column", "field"))],
    "counted_fields": [Rule("{entities} | {attributes}", moved("column", "field"))],
    "counted_things": [Rule("{entities} | {attributes} | {family}", moved("column", "field"))],
    "attribute_held": [Rule("{attributes}", _holding)],
    "field_held": [Rule("{measure}", _field_of_event)],
    "part": [Rule("{field}", moved("column", "part"))],
    "listed": [Rule("{entities} | {attributes}", moved("column", "by"))],
    "group": [Rule("{field} | {family}", moved("column", "by")), Rule("{bucket}")],
    "groups": [Rule("([grouped | broken down | split] by | per | [for | in | on | of | from] each) {group}")],
    "per": [Rule("(per | a | an | each) {rate_unit}")],
    "quantity": [Rule("{measure}", moved("column", "field"))],
    "measured": [Rule(f"{{modifier}}* {{quantity}} [value | reading] ({_OF} {{events}} | {{clause}}*)")],
    "among": [Rule(f"{{clause}}* [({_OF} | {DO}) {{events}} [have]]")],
    "statistic": [
        Rule("average | mean | avg", op="mean"),
        Rule("total [[number] of] | sum of [all] [the]", op="sum"),
        Rule("maximum | max | highest | largest | biggest | greatest | peak", op="max"),
        Rule("minimum | min | lowest | smallest", op="min"),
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
    "event": [Rule("[the] ({one} | {identified})")],
    "one": [Rule("{nth}", op="nth"), Rule("only {phrase}", op="only"), Rule("{adjacent}")],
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
    "an_event": [Rule(f"[log] {_EVENT} | [log] {{messages}}", _singular)],
    "adjacent": [
        Rule(f"({{an_event}} | one) [[that] {_COME}] [{_JUST}] {{side_of}}"),
        Rule("(last | previous) {an_event} before {anchor}", op="before"),
        Rule("(first | next) {an_event} after {anchor}", op="after"),
    ],
    "side_of": [
        Rule("(before | prior to | preceding) {anchor}", op="before"),
        Rule("(after | following) {anchor}", op="after"),
    ],
    "anchor": [
        Rule(f"[the] {{nth}} | [{_EVENT} | message] {{id}} | the [only] {{phrase}}"),
        Rule("{coded_subject}", compared),
        Rule("{quoted_text}", containing("any")),
    ],
    "identified": [Rule(f"[{_EVENT} | message] [[with] id] {{id}}", op="get")],
    "record": [
        Rule("{identified}"),
        Rule("[{core} (on | about | for)] {coded_subject}", compared, op="only"),
    ],
    "side": [Rule("{thing}", _side_of_pair)],
    "first": [Rule(f"{{side}} [{BE}]")],
    "second": [Rule(f"{{side}} [{BE}]", _as_then)],
    # State.
    "fact": [
        Rule(f"[the] [{_CURRENT}] [value of [the]] {{fact_field}} (of | for | on) [the] {{subject}}"),
        Rule(f"[the] {{subject}} ['s] [{_CURRENT}] {{fact_field}}"),
    ],
    "subjects": [Rule("subjects | {family_name}")],
    "in_state": [
        Rule(f"[that | which] {BE} [{_NOW} | still] [in] {{fact_value}} [{_NOW}]"),
        Rule(f"[that | which] [{_NOW}] (have | has | had | with | {BE} in) [a | the] {{setting}} [{_NOW}]"),
    ],
    "setting": [
        Rule(f"[{_CURRENT}] ({{fact_field}} [of | =] {{fact_value}} | {{fact_value}} {{fact_field}})")
    ],
    "subjects_in_state": [Rule(f"{{subjects}} {{in_state}} | [{_NOW}] {{fact_value}} {{subjects}}")],
}
GRAMMAR_WORDS = frozenset(word for rules in GRAMMAR.values() for rule in rules for word in rule.words)
