"""The grammar of questions about facts, their histories, and the subjects that have a value."""

from onceward.context.parsing import Grammar, Rule
from onceward.context.wording import (
    ASK,
    BE,
    CURRENT,
    DO,
    HOW_MANY,
    NOW,
    SHOW,
    WHEN,
    WHICH,
)

_FACTS = [
    Rule(f"({ASK} [value of] | who ({BE} | 's)) {{fact}} [{NOW}] [set to]"),
    Rule(f"who [{NOW}] {{fact_role}} [the] {{subject}} [{NOW}]"),
    Rule(f"{WHICH} {{fact_field}} ({BE} {{subject}} [{NOW}] [in | on] | {DO} {{subject}} have) [{NOW}]"),
    Rule(f"{BE} ([the] {{subject}} | {{fact}}) [{NOW} | still | back] [in] {{fact_value}} [{NOW}]"),
    Rule(f"{WHEN} was {{fact}} last (set | committed)", give="since"),
    Rule("who (set | committed) {fact}", give="by"),
    Rule(f"{ASK} [current] version of {{fact}}", give="version"),
]
_HISTORIES = [
    Rule(f"{ASK} (history of {{fact}} | {{fact_field}} history (of | for) {{subject}} | {{fact}} history)"),
    Rule("(was ({subject} | {fact}) ever | has ({subject} | {fact}) ever been) {fact_value}"),
    Rule(
        f"{WHEN} (was {{subject}} | did ({{subject}} | {{fact}}) (become | go)) {{fact_value}}", give="since"
    ),
    Rule("since when (has | have) ({subject} | {fact}) been {fact_value}", give="since", still=True),
    Rule(f"{WHEN} (did {{fact}} change | was {{fact}} (set | changed)) to {{fact_value}}", give="since"),
    Rule(f"{WHEN} (did {{fact}} (last change | change last) | was {{fact}} last changed)", give="since"),
]
_SUBJECTS = [
    Rule(f"{WHICH} {{subjects}} {{in_state}} | (list | {SHOW}) [all] [the] {{subjects_in_state}}"),
    Rule(f"what {BE} ({NOW} {{fact_value}} | {{fact_value}} {NOW})"),
    Rule(f"{HOW_MANY} {{subjects_in_state}} [{BE} there]", give="count"),
    Rule(f"{BE} [there] any {{subjects}} [{NOW} | still] {{fact_value}} [{NOW}]", give="any"),
    Rule(f"{BE} there any {{subjects_in_state}}", give="any"),
    Rule(f"{WHICH} {{subjects}} ({DO} {{fact_value}} {{fact_role}} | {BE} {{fact_role}} {{fact_value}})"),
]

STATE: Grammar = {
    "about_fact": _FACTS,
    "about_history": _HISTORIES,
    "about_subjects": _SUBJECTS,
    "fact": [
        Rule(f"[the] [{CURRENT}] [value of [the]] {{fact_field}} (of | for | on) [the] {{subject}}"),
        Rule(f"[the] {{subject}} ['s] [{CURRENT}] {{fact_field}}"),
    ],
    "subjects": [Rule("subjects | {family_name}")],
    "in_state": [
        Rule(f"[that | which] {BE} [{NOW} | still] [in] {{fact_value}} [{NOW}]"),
        Rule(f"[that | which] [{NOW}] (have | has | had | with | {BE} in) [a | the] {{setting}} [{NOW}]"),
    ],
    "setting": [
        Rule(f"[{CURRENT}] ({{fact_field}} [of | =] {{fact_value}} | {{fact_value}} {{fact_field}})")
    ],
    "subjects_in_state": [Rule(f"{{subjects}} {{in_state}} | [{NOW}] {{fact_value}} {{subjects}}")],
}
