"""The grammar of the questions that a mechanism can settle.

It is closed: a question is read only if one of these rules takes in every word. Dates are taken out first.
"""

from collections.abc import Iterator

from onceward.context.parsing import Grammar, Meaning, Rule
from onceward.context.phrases import BE, DO, EMIT, OCCUR, PHRASES, compared, moved
from onceward.core.filters import Condition, Contains, Filter


def filter_of(meaning: Meaning) -> Filter:
    conditions = tuple(test for test in meaning.tests if isinstance(test, Condition))
    texts = tuple(test for test in meaning.tests if isinstance(test, Contains))
    return Filter() & Filter(conditions, contains=texts)


def _neighbour(meaning: Meaning) -> Iterator[Meaning]:
    """One side of a pair."""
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


_WHAT = f"(what {BE} | what's | whats | which {BE})"
_SHOW = "(show [me] | give me | tell me | get | find | print | display | calculate | compute)"
_ASK = f"[{_WHAT} | {_SHOW}] [the]"
_HOW_MANY = f"(how many | {_ASK} [total] (number | count) of | count | {_ASK} total of)"
_TIMES = "(how many times | how often)"
_AUXILIARY = f"({DO} | {BE})"
_JUST = "(just | right | immediately | directly | straight)"
_COME = f"(come | comes | came | {OCCUR} | [been] (logged | recorded))"
_HAD = f"([has | have] (had | {EMIT}) | has | have | saw)"
_WHEN = "(when | [at] what time)"
_CURRENT = "(current | present | latest | committed | current committed)"
_NOW = "(now | currently | right now | at the moment | at present)"
_OF = "(of | for | in | on | across | among | over)"
_DISTINCT = "(distinct | different | unique)"

_COUNTS = [
    Rule(f"{_HOW_MANY} {{counted}} [{{groups}}] {{clause}}*", op="count"),
    Rule(f"{_ASK} {{core}} count {{clause}}* [{{groups}}]", op="count"),
    Rule(f"{_HOW_MANY} {{phrase}} {DO} each {{group}} (have | had | {EMIT})", op="count"),
    Rule(f"{_TIMES} {_AUXILIARY} {{thing}} {{occurs}} {{clause}}* [{{groups}}]", op="count"),
    Rule(f"{_TIMES} ({DO} {{doer}} | {BE} there) [a | an] {{phrase}} [{{groups}}]", op="count"),
    Rule(f"{_HOW_MANY} (occurrences | instances) of {{thing}} {{clause}}*", op="count"),
    Rule(f"{_HOW_MANY} {_DISTINCT} {{counted_field}} {{among}}", op="distinct"),
    Rule(f"{_HOW_MANY} {_DISTINCT} values (of | for) {{counted_field}} {{among}}", op="distinct"),
    Rule(f"{_HOW_MANY} {_DISTINCT} {{counted_field}} values {{among}}", op="distinct"),
    Rule(f"{_HOW_MANY} [{_DISTINCT}] {{counted_things}} {_HAD} [any | a | an] {{phrase}}", op="distinct"),
    Rule(f"{_HOW_MANY} {{counted_fields}} {{clause}}*", op="distinct"),
    Rule(f"{_HOW_MANY} {{attribute_held}} {{clause}}*", op="count", doubt="it may count events, not values"),
    Rule(
        "how (many | much) {quantity} {clause}*",
        op="sum",
        doubt="it does not ask for a total in so many words",
    ),
    Rule(
        f"{_ASK} (rate | frequency | (average | mean) (number | count | rate)) of {{phrase}} {{per}}",
        op="rate",
    ),
    Rule("how many {phrase} ({per} {clause}* on average | on average {clause}* {per}) {clause}*", op="rate"),
    Rule("on average how many {phrase} {per} {clause}*", op="rate"),
    Rule(f"{_ASK} {{statistic}} {{measured}} [{{groups}}]"),
]
_EXISTENCE = [
    Rule(f"({BE} there | (has | have) there been) [any | a | an] {{phrase}}"),
    Rule(f"{_AUXILIARY} (any [of the] | a | an) {{phrase}} | any {{phrase}}"),
    Rule(f"{_AUXILIARY} {{thing}} {{occurs}} {{clause}}*"),
    Rule(f"{DO} {{doer}} (any | a | an) {{phrase}}"),
    Rule(f"{DO} we (have | had | see | seen | log | logged | record | recorded) (any | a | an) {{phrase}}"),
]
_GROUPS = [
    Rule(f"(which | what) {{group}} {_HAD} [the] {{most}} {{phrase}}", op="count"),
    Rule(f"[on | in | from] (which | what) {{group}} {BE} there [the] {{most}} {{phrase}}", op="count"),
    Rule("(on | in | from) (which | what) {group} (did | were) the {most} {phrase}", op="count"),
    Rule(f"who {_HAD} [the] {{most}} {{phrase}}", op="count", by="actor"),
    Rule(f"{_ASK} {{commonest}} {{group}} {{among}}", op="count"),
    Rule(
        f"(which | what) {{group}} ({BE} [the] {{commonest}} | {OCCUR} [the] {{most}} [often]) {{among}}",
        op="count",
    ),
    Rule(f"{_ASK} busiest {{group}} {{among}}", op="count", give="most"),
    Rule(f"(which | what) {{group}} {_HAD} the {{highest}} (average | mean) {{measured}}", op="mean"),
    Rule(f"(which | what) {{group}} {_HAD} the {{highest}} total {{measured}}", op="sum"),
    Rule(f"(which | what) {{group}} {_HAD} the (highest | maximum) {{measured}}", op="max", give="most"),
    Rule(f"(which | what) {{group}} {_HAD} the (lowest | minimum) {{measured}}", op="min", give="least"),
    Rule(f"(which | what) {{listed}} {_HAD} [any] {{phrase}}", op="count", give="groups"),
    Rule(f"(which | what) {{listed_field}} ({BE} there | {{occurs}}) {{among}}", op="count", give="groups"),
]
_ORDER = [
    Rule(f"{_ASK} {{one}} | what {DO} [the] {{one}} say"),
    Rule(
        f"{_ASK} (text | content | contents) of [the] {{one}} | what (does | did) [the] {{record}} (say | contain)"
    ),
    Rule(f"{_WHAT} in {{record}} | ({_SHOW} | read) [the] {{record}} | {_WHAT} {{identified}}"),
    Rule(f"{_ASK} (text | content | contents) of {{record}}"),
    Rule(f"({_WHEN} {BE} | when's) [the] ({{one}} | {{identified}}) [{{occurs}}]", give="at"),
    Rule(f"{_WHEN} did [the] ({{one}} | {{identified}}) {{occurs}} {{clause}}*", give="at"),
    Rule(f"{_ASK} (time | timestamp) of [the] ({{one}} | {{identified}})", give="at"),
    Rule(f"{_WHEN} {_AUXILIARY} {{thing}} ({{end}} {{occurs}} | {{occurs}} {{end}}) {{clause}}*", give="at"),
    Rule(
        f"{_WHEN} did ({{speaker}} {{end}} {EMIT} | {{holder}} {{end}} have) [a | an] {{phrase}}", give="at"
    ),
    Rule(f"{_WHEN} did we {{end}} (have | see | log | record) {{thing}}", give="at"),
    Rule(f"{_WHEN} {BE} the {{end}} time [that] {{thing}} {{occurs}} {{clause}}*", give="at"),
    Rule(
        f"{_WHEN} {BE} the {{end}} time [that] ({{doer}} | there was | we had) [a | an] {{phrase}}", give="at"
    ),
    Rule(f"{_ASK} {{part}} (of | for | in) [the] ({{one}} | {{identified}})"),
    Rule(f"(which | what) {{part}} ({_HAD} [the] {{one}} | {DO} [the] ({{one}} | {{identified}}) have)"),
    Rule(f"who {EMIT} [the] ({{one}} | {{identified}})", part="actor"),
    Rule(f"what ({_COME} | was | is | was {_COME}) ({_JUST} | next) {{side_of}}"),
    Rule("what (comes | came) {side_of}"),
    Rule(f"what {OCCUR} {{side_of}}", doubt="it may ask for more than the one nearest event"),
    Rule(f"(what | which) (event | entry | line | record) ({_COME} | {BE} [{_COME}]) [{_JUST}] {{side_of}}"),
    Rule(f"(what | which event | what event) [{_JUST}] (preceded | precedes) {{anchor}}", op="before"),
    Rule(f"(what | which event | what event) [{_JUST}] (followed | follows) {{anchor}}", op="after"),
    Rule(f"{_ASK} {{position}} {{field_held}} [reading | value] {{clause}}*", op="nth"),
]
_PAIRS = [
    Rule(f"{{first}} [{_COME}] {_JUST} before {{second}} | {{second}} [{_COME}] {_JUST} after {{first}}"),
    Rule(f"{{first}} {_JUST} (precede | precedes | preceded) {{second}}"),
    Rule(f"{{second}} {_JUST} (follow | follows | followed) {{first}}"),
    Rule(f"{{first}} [been] ({_JUST} followed | followed {_JUST}) by {{second}}"),
    Rule(f"{{second}} [been] ({_JUST} preceded | preceded {_JUST}) by {{first}}"),
    Rule(
        "{first} [been] followed by {second} | {second} (follow | followed) {first} | {first} precede {second}",
        doubt="it does not say whether other events may come between the two",
    ),
]
_STATE = [
    Rule(
        f"{_ASK} [{_CURRENT}] [value of [the]] {{fact_field}} (of | for | on) [the] {{subject}} [{_NOW}]",
        op="fact",
    ),
    Rule(f"{_ASK} {{subject}} ['s] [{_CURRENT}] {{fact_field}} [{_NOW}]", op="fact"),
    Rule(
        f"who {BE} (the [{_CURRENT}] {{fact_field}} (of | for) {{subject}} | {{subject}} 's {{fact_field}})",
        op="fact",
    ),
    Rule(
        f"(what | which) {{fact_field}} ({BE} {{subject}} [{_NOW}] [in | on] | {DO} {{subject}} have) [{_NOW}]",
        op="fact",
    ),
    Rule(f"{BE} [the] {{subject}} ['s {{fact_field}}] [{_NOW} | still] {{fact_value}} [{_NOW}]", op="fact"),
    Rule(f"{BE} the [{_CURRENT}] {{fact_field}} of {{subject}} [{_NOW} | still] {{fact_value}}", op="fact"),
    Rule(
        f"{_WHEN} was (the {{fact_field}} of {{subject}} | {{subject}} 's {{fact_field}}) last (set | committed)",
        op="fact",
        give="since",
    ),
    Rule(
        "who (set | committed) (the {fact_field} of {subject} | {subject} 's {fact_field})",
        op="fact",
        give="by",
    ),
    Rule(
        f"{_ASK} [current] version of (the {{fact_field}} of {{subject}} | {{subject}} 's {{fact_field}})",
        op="fact",
        give="version",
    ),
    Rule(
        f"{_ASK} (history of [the] {{fact_field}} | {{fact_field}} history) (of | for) {{subject}}",
        op="history",
    ),
    Rule(
        f"{_ASK} (history of {{subject}} 's {{fact_field}} | {{subject}} 's {{fact_field}} history)",
        op="history",
    ),
    Rule(
        f"(which | what) {{subjects}} {{in_state}} | (list | {_SHOW}) [all] [the] {{subjects_in_state}}",
        op="subjects",
    ),
    Rule(f"what {BE} ({_NOW} {{fact_value}} | {{fact_value}} {_NOW})", op="subjects"),
    Rule(f"{_HOW_MANY} {{subjects_in_state}} [{BE} there]", op="subjects", give="count"),
]

GRAMMAR: Grammar = {
    **PHRASES,
    "question": [
        *_COUNTS,
        Rule("{existence}", op="count", give="any"),
        *_GROUPS,
        *_ORDER,
        Rule(f"({_TIMES} [{_AUXILIARY}] | how many) {{pair}}", op="pairs"),
        *_STATE,
    ],
    "existence": _EXISTENCE,
    "pair": _PAIRS,
    "side": [Rule("{thing}", _neighbour)],
    "first": [Rule(f"{{side}} [{BE}]")],
    "second": [Rule(f"{{side}} [{BE}]", _as_then)],
    "counted": [Rule("{events}"), Rule("total {phrase}")],
    "among": [Rule(f"{{clause}}* [({_OF} | {DO}) {{events}} [have]]")],
    # Fields, in each of the parts that they play.
    "counted_field": [Rule("{field} | {family}", moved("column", "field"))],
    "counted_fields": [Rule("{entities} | {attributes}", moved("column", "field"))],
    "counted_things": [Rule("{entities} | {attributes} | {family}", moved("column", "field"))],
    "attribute_held": [Rule("{attributes}", _holding)],
    "field_held": [Rule("{measure}", _field_of_event)],
    "part": [Rule("{field}", moved("column", "part"))],
    "listed": [Rule("{listed_field} | {bucket}"), Rule("{family}", moved("column", "by"))],
    "listed_field": [Rule("{entities} | {attributes}", moved("column", "by"))],
    "group": [Rule("{field} | {family}", moved("column", "by")), Rule("{bucket}")],
    "groups": [Rule("([grouped | broken down | split] by | per | [for | in | on | from] each) {group}")],
    "per": [Rule("(per | a | an | each) {rate_unit}")],
    "quantity": [Rule("{measure}", moved("column", "field"))],
    "measured": [
        Rule(f"{{modifier}}* {{quantity}} [value | reading] [{_OF} {{events}} | {{clause}} {{clause}}*]"),
    ],
    "statistic": [
        Rule("average | mean | avg", op="mean"),
        Rule("total [of] | sum of [all] [the] | total number of", op="sum"),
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
    "commonest": [
        Rule("{most} (common | frequent)"),
        Rule("commonest", give="most"),
        Rule("rarest", give="least"),
    ],
    # One event.
    "end": [Rule("first", op="nth", n=1), Rule("last | most recently", op="nth", n=-1)],
    "position": [
        Rule("[very] {ordinal}"),
        Rule("earliest | oldest", n=1),
        Rule("[very] last | latest | newest | most recent | final", n=-1),
        Rule("penultimate | next to last | next-to-last | second-to-last | second-last", n=-2),
        Rule("{ordinal} ([to | from] last | latest | most recent)", _from_the_end),
    ],
    "nth": [
        Rule("{position} [recorded | logged] {phrase}"),
        Rule("{speaker} 's {position} {phrase}"),
        Rule("{position} (occurrence | instance) of {thing} {clause}*"),
    ],
    "anchor": [Rule("[the] {nth} | [the] {id} | (event | entry | record | message) {id} | {single}")],
    "single": [
        Rule("the [only] {phrase}"),
        Rule("{value}", compared, column="subject"),
        Rule(
            "[the] {quoted_text}",
            lambda meaning: [meaning.having(Contains(meaning["operand"]), operand=None)],
        ),
    ],
    "one": [Rule("{nth}", op="nth"), Rule("only {phrase}", op="only"), Rule("{adjacent}")],
    "adjacent": [
        Rule(
            f"(event | entry | line | record | row | one | {{messages}}) [[that] {_COME}] [{_JUST}] {{side_of}}"
        ),
        Rule("(last | previous) (event | entry | line) before {anchor}", op="before"),
        Rule("(first | next) (event | entry | line) after {anchor}", op="after"),
    ],
    "side_of": [
        Rule("(before | prior to | preceding) {anchor}", op="before"),
        Rule("(after | following) {anchor}", op="after"),
    ],
    "identified": [Rule("[event | entry | record | message] [[with] id] {id}", op="get")],
    "record": [
        Rule("{identified}"),
        Rule("{coded_subject}", compared, op="only"),
        Rule("{coded_record}", op="only"),
    ],
    "coded_record": [Rule("{core} (on | about | for) {coded_subject}", compared)],
    # Subjects by their state.
    "subjects": [Rule("subjects | ones | {family_name}")],
    "in_state": [
        Rule(f"[that | which] {BE} [{_NOW} | still] [in] {{fact_value}} [{_NOW}]"),
        Rule(
            f"[that | which] [{_NOW}] (have | has | had | with | {BE} in) [a | the] [{_CURRENT}]"
            f" ({{fact_field}} [of | =] {{fact_value}} | {{fact_value}} {{fact_field}}) [{_NOW}]"
        ),
    ],
    "subjects_in_state": [Rule(f"{{subjects}} {{in_state}} | [{_NOW}] {{fact_value}} {{subjects}}")],
}
GRAMMAR_WORDS = frozenset(word for rules in GRAMMAR.values() for rule in rules for word in rule.words)
