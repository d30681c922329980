"""What English and common field names say about any history. Nothing here is drawn from one memory."""

from collections.abc import Collection

from onceward.context.words import words_in_name
from onceward.core.filters import DATA_PREFIX


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def is_named(column: str, names: Collection[str]) -> bool:
    return any(word in names for word in words_in_name(column.removeprefix(DATA_PREFIX)))


def without_unit(column: str) -> str:
    words = words_in_name(column.rpartition(".")[2])
    return "".join(words[:-1] if words[1:] and words[-1] in UNITS else words)


def last_word(name: str) -> str:
    return "".join(words_in_name(name)[-1:])


# "How many hosts" asks for different hosts. "How many errors", where error is a field, may not.
ENTITIES = _words("""actor thread subject kind tags role level severity type category label priority status
    user customer account client author tenant team owner session product assignee employee driver vendor
    supplier merchant department host hostname node server machine device sensor component service module
    process app application pod container cluster namespace logger source agent tool model method browser
    platform environment project repo repository branch pipeline workflow queue channel region country city
    zone site location room station warehouse currency ip address endpoint path url template id name pid""")
PEOPLE = _words("user customer employee account member patient")
# `order_id` says which order an event is about.
KEYS = _words("id uuid number no ref")
# The last word of `client_ip` or `total_amount` can stand for the field.
SHORT_NAMES = (ENTITIES - KEYS - {"name", "type", "kind"}) | _words("duration latency")
# A preposition must suit the field that holds the value: mail "to Ann" is not mail from her.
SENDERS = _words("from sender author speaker src source origin caller by reporter")
RECEIVERS = _words("to recipient receiver dst dest destination target cc assignee")
# People who are named on an event and did not cause it.
BYSTANDERS = _words("reviewer reviewers approver manager owner attendee attendees participants members")
ADDRESSES = _words("path url uri endpoint route")
PLACES = _words("country city region location address")
ACTIONS = _words("event action op operation verb activity")
RESULTS = _words("result outcome conclusion")
# The values of these fields name sorts of events, so "logins" or "errors" can stand for the events.
SORTS = ACTIONS | RESULTS | _words("kind type level severity method")
# A row's status may have been set long after the row's own time, and by someone else.
STATES = _words("status state stage phase resolution")
MONEY = _words("amount price total subtotal cost revenue sales spend fee value usd eur gbp")
# "The highest" or "the average per day" of these may be that of their totals.
ADDITIVE = (MONEY - {"price", "value"}) | _words("bytes quantity qty count units items tokens profit volume")
# Levels and shares, whose total is their latest value, if they have one.
LEVELS = _words("balance stock hand inventory remaining cumulative running pct percent rate ratio")
PERCENTAGES = _words("pct percent percentage humidity cpu battery usage utilization utilisation")
# Fields that say what the numbers of some others are in.
UNIT_FIELDS = {"currency": MONEY | {"balance"}} | dict.fromkeys(
    ("unit", "units", "metric"), _words("value reading amount quantity qty temperature temp weight size")
)
# "Is it running?" asks about one of these. A `desired_state` or a `birthplace` must be named.
CONDITIONS = STATES | PLACES | _words("mode health condition position priority severity room zone plan tier")
# Whereas these have no total.
INTENSIVE = _words("""temperature temp celsius humidity pressure bar psi voltage latency response cpu load
    speed rate rating score pct percent""")
OUTFLOWS = ("refund", "withdrawal", "debit", "expense", "chargeback")
TOPICS = _words("topic category type tag product component service feature area module issue reason about")
# Fields that say how long or how large the event itself was, less their unit. `timeout_s` does not.
DURATIONS = _words("""duration latency elapsed took time runtime elapsedtime responsetime requesttime
    totaltime executiontime resolution resolutiontime""")
SIZES = _words("amount total cost totalamount totalprice ordertotal temperature temp bytes")
SHORT_FORMS = {"warning": "warn", "error": "err", "critical": "crit", "production": "prod"}
# `EventId` may number a log's templates, so it does not say what "events" are.
ANY_ROW = _words("event entry record row line log message")
TOOL_CALLED = "data.tool_calls.function.name"

FAILURE = _words("fail fails failed failure")
SUCCESS = _words("succeed succeeds succeeded successful success pass passes passed")
OTHER_FAILURES = ("error", "errored", "timeout", "timed_out", "crashed", "broken")
# An event has these from the start, while "closed" or "shipped" may have come later.
OUTCOMES = FAILURE | SUCCESS | {"ok", *OTHER_FAILURES}
UNDER_WAY = _words("open pending active outstanding unresolved unpaid overdue running waiting")
# A thing is "isolated on Friday" if it is so then, but "shipped on Friday" only if it became so then.
LASTING = _words("""isolated stopped locked unlocked blocked enabled disabled paused suspended degraded armed
    connected disconnected occupied flooded jammed overloaded""")
NOT_BEGUN = ("skipped", "queued", "scheduled", "draft", "declined", "undelivered")

UNITS = _words("ms s sec secs seconds minutes mins hours bytes pct percent")
SECONDS_IN = {
    word: seconds
    for words, seconds in (
        ("ms millis millisecond milliseconds", "0.001"),
        ("s sec secs second seconds", "1"),
        ("min mins minute minutes", "60"),
        ("h hr hrs hour hours", "3600"),
        ("day days", "86400"),
    )
    for word in words.split()
}

TRANSFERS = _words("payment transaction transfer deposit withdrawal refund")
# "Total sales" may be money.
TAKINGS = TRANSFERS | _words("sale purchase expense charge donation")
_CASES = "ticket issue bug incident case complaint claim report pr request"
_RUNS = "build job test run deploy deployment pipeline workflow query backup scan task migration"
_DEALINGS = f"order purchase sale booking reservation {' '.join(TRANSFERS)}"
_CONTACTS = "request hit call visit commit change edit comment note"
# Each verb's forms, and the events that it brings into being: every order was placed, but not every
# email was opened.
MAKES = {
    form: _words(nouns)
    for forms, nouns in (
        ("create creates created", f"{_CASES} {_RUNS} {_DEALINGS} {_CONTACTS} event row alert"),
        ("make makes made", f"{_DEALINGS} {_CONTACTS} complaint claim"),
        ("place places placed", "order call bid bet"),
        ("open opens opened file files filed submit submits submitted", _CASES),
        ("run runs ran execute executed start started", _RUNS),
        ("serve served handle handled", "request hit"),
        ("received", "ticket request complaint alert"),
        ("fire fires fired", "alert alarm event"),
        ("take took taken", "reading measurement sample"),
    )
    for form in forms.split()
}
MADE = frozenset().union(*MAKES.values())
# And the things whose every mention in a log is a use of them.
USES = {
    form: _words(nouns)
    for forms, nouns in (
        ("use used", "tool browser method model"),
        ("request requested hit visit visited access accessed", "path url uri endpoint route page"),
        ("call called invoke invoked", "tool endpoint"),
    )
    for form in forms.split()
}
# These can be adjectives or nouns too ("open tickets"), so they are verbs only just after their subject.
BARE_VERBS = _words(
    "create make place open file submit execute start take use request visit access call invoke"
)
# Verbs that name a field: tickets are "assigned to" their assignee.
ROLES = {
    "assigned to": "assignee",
    "owned by": "owner",
    "owns": "owner",
    "own": "owner",
    "managed by": "manager",
    "manages": "manager",
    "reviewed by": "reviewer",
    "approved by": "approver",
}
