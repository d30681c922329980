"""What English says about any history. These are words of questions; none is drawn from one memory."""

from typing import Literal

from onceward.query.roles import FAILURE, SUCCESS, word_set

CueKind = Literal[
    "count", "times", "how-much", "stat", "extreme", "most", "top", "ordinal", "share", "rate", "distinct",
    "which", "list", "when", "who", "where", "since-when", "unit", "cycle", "periodic", "breakdown", "sorted",
    "direction", "gap", "more", "compare", "beyond", "between", "sign", "truth", "not", "missing", "or",
    "contain", "starts", "literally", "tagged", "side", "just", "now", "ever", "total", "only", "history",
    "change", "version", "subjects",
]  # fmt: skip


def _table(*rows: tuple[str, str]) -> dict[str, frozenset[str]]:
    return {word: word_set(related) for words, related in rows for word in words.split()}


# Each cue's kind and argument, and its spellings. A comparative or superlative also says of what, after ":".
_CUES: dict[CueKind, dict[str, str]] = {
    "count": {
        "": "how many|number of|numbers of|count of|count|counts|count how many|counts of|frequency"
        "|count the number of",
        "total": "total number of|total count of|total count",
    },
    "times": {"": "how many times|how often|number of times|how many occurrences of|how many instances of"},
    "how-much": {":cost": "how much", ":long": "how long", ":big": "how big|how large", ":far": "how far"},
    "stat": {
        "mean": "average|mean|avg|on average|typical",
        "sum": "total|sum|add up|combined",
        "0.5": "median",
    },
    "extreme": {
        "max": "maximum|max|highest|greatest|peak|largest|biggest",
        "min": "minimum|min|lowest|smallest",
        "max:long": "longest",
        "min:long": "shortest",
        "max:took": "slowest",
        "min:took": "fastest|quickest",
        "max:cost": "most expensive|priciest|costliest",
        "min:cost": "least expensive|cheapest",
        "max:?": "best|worst|strongest|heaviest|hottest|warmest",
        "min:?": "weakest|lightest|coldest|coolest|driest|nearest|closest",
        "min:old": "youngest",
    },
    "most": {
        "most": "most|highest number of|largest number of|greatest number of|biggest number of"
        "|most number of|maximum number of",
        "least": "fewest|least|lowest number of|smallest number of|least number of|minimum number of",
        "most:often": "most common|most frequent|most often|most frequently|most commonly|commonest|busiest",
        "least:often": "least common|least frequent|least often|rarest|quietest",
        "most:?": "most popular|most active|noisiest",
        "most:sold": "best-selling|best selling|best seller|top-selling",
        "least:?": "least popular|least active",
    },
    "top": {"most": "top", "least": "bottom"},
    "ordinal": {
        "1": "earliest|oldest|very first|first time",
        "-1": "last|latest|newest|most recent|most recently|final|very last|last time|last known",
        "-2": "penultimate|next to last|next-to-last|second-to-last|second-last",
    },
    "share": {"": "percent|percentage|%", ":?": "share|fraction|proportion"},
    "rate": {"": "rate|ratio"},
    "distinct": {"": "different|distinct|unique"},
    "which": {"": "what|which|whats|what kind of|what kinds of"},
    "list": {"": "list|show|show me|give me|give|return|find|look up|print|display|calculate|compute|read"},
    "when": {"": "when|what time|what date|time of|timestamp of"},
    "who": {"": "who|whom"},
    "where": {"": "where"},
    "since-when": {"": "since when"},
    "unit": {
        **{unit: f"{unit}|{unit}s" for unit in ("second", "minute", "hour", "week", "month", "year")},
        "day": "day|days|date|dates",
    },
    "cycle": {
        "weekday": "day of the week|day of week|days of the week|weekday",
        "hour": "hour of the day|hour of day|hours of the day|time of day",
        "month": "month of the year",
    },
    "periodic": {"hour": "hourly", "day": "daily", "week": "weekly", "month": "monthly", "year": "yearly"},
    "breakdown": {"": "breakdown|break down|break|broken down|distribution|group|grouped|split|compare"},
    "sorted": {"": "sorted|ordered by|order by|sort|order of|order the results|ordered in"},
    "direction": {"up": "ascending|from low to high", "down": "descending|from high to low"},
    "gap": {"": "gap between|gap|gaps between|time between|interval between"},
    "more": {"most": "more", "least": "fewer"},
    "compare": {
        "gt": ">|above|over|exceed|exceeds|exceeded|exceeding|more than|greater than|higher than|larger than"
        "|bigger than|later than|rise above|climb above|go above|get above",
        "lt": "<|below|under|less than|fewer than|lower than|smaller than|fall below|drop below|go below",
        "gte": ">=|at least|no less than|no fewer than",
        "lte": "<=|at most|no more than|up to",
        "gt:took": "longer than|slower than",
        "lt:took": "shorter than|faster than",
    },
    "beyond": {
        "gte": "or more|or higher|or greater|or above|or over|or longer|and above|and over|and up",
        "lte": "or less|or fewer|or lower|or below|or under|and below|and under",
    },
    "between": {"": "between"},
    "sign": {"lt": "negative", "gt": "positive"},
    "truth": {"true": "true", "false": "false"},
    "not": {
        "": "not|n't|non|neither|!=|but not|outside",
        "but": "except|excluding|other than|apart from|besides|leaving out",
    },
    "missing": {"": "no|without|missing|never"},
    "or": {"": "or|nor", "versus": "vs|versus|compared to|compared with"},
    "contain": {
        "": "contain|contains|contained|containing|include|includes|included|including"
        "|match|matches|matching",
        ":?": "mention|mentions|mentioned|mentioning|say|says|said|saying",
    },
    "starts": {"": "start with|starts with|starting with|begin with|begins with|beginning with"},
    "literally": {"": "substring|string|phrase|letter", "word": "word"},
    "tagged": {"": "tagged"},
    "side": {
        "before": "before|prior to|preceding",
        "after": "after|since|following",
        "before:verb": "precede|precedes|preceded|followed by",
        "after:verb": "follow|follows|followed|preceded by",
    },
    "just": {"": "just|right|immediately|directly|straight|next|previous"},
    "now": {
        "": "now|currently|current|right now|at the moment|at present|as of now|still|remain|remains|back"
    },
    "ever": {"": "ever|so far|to date|at all|of all time|yet|on record"},
    "total": {"": "in total|in all|altogether|overall"},
    "only": {"": "only"},
    "history": {"": "history"},
    "change": {"": "change|changed", "set": "set|committed", "become": "become|became|go|went"},
    "version": {"": "version"},
    "subjects": {"": "subjects"},
}
CUES: dict[tuple[str, ...], tuple[CueKind, str, str]] = {
    tuple(spelling.split()): (kind, *argument.partition(":")[::2])
    for kind, arguments in _CUES.items()
    for argument, spellings in arguments.items()
    for spelling in spellings.split("|")
}

AUXILIARIES = word_set("is are was were do does did has have had")
PREPOSITIONS = word_set("in on at of to by for from with per about via through across among as during into")
# These never stand for a stored value, unless quoted, in capitals or named with their field.
FUNCTION_WORDS = (
    AUXILIARIES
    | PREPOSITIONS
    | word_set(
        "a an the any all each every some this that these those there it its 's we our their and be been"
    )
    | word_set("whose having both either = == equal equals please being")
)
# They add nothing, unless the memory has a better use for them.
FILLERS = word_set(
    """occur occurs occurred happen happens happened appear appears appeared exist exists come comes came
    get gets got logged recorded stored see saw raise raised generate generated emit emitted produce produced
    trigger triggered throw threw thrown throwing logging log anything anyone one ones thing exactly actually
    whole entire corresponding along experienced"""
)
# These add nothing only on the way to a value: "returned a 404", but not "were returned".
CONNECTIVES = word_set(
    "return returned returning ended resulted named called belong belongs belonged belonging"
)
_PHRASES = """can you|could you|tell me|i want to know|i need to know|i 'd like to know|do you know|hey|hi
    |hello|take place|took place|show up|showed up|go off|went off|ended up|set to|in the log|in the logs
    |in the file|in the record|in the data|in the table|in the history|the log|the file"""
FILLER_PHRASES = tuple(tuple(phrase.split()) for phrase in _PHRASES.split("|"))
CUE_STARTS = frozenset(words[0] for words in (*CUES, *FILLER_PHRASES))
# No record explains these, and a question seldom turns on them.
MINOR_WORDS = word_set(
    """i me my us you your he she his her they them 'd 've something someone out up down off against than
    so if new left went paid"""
)

ANY_ROW = word_set("event row record entry line log occurrence")
TALK = word_set("message mail email reply note comment tweet post turn")
REQUESTS = word_set("request response hit")
# Money that changes hands: "total sales" may be their number or their worth.
TAKINGS = word_set(
    "payment transaction transfer deposit withdrawal refund sale purchase expense charge donation"
)
OUTFLOWS = word_set("refund withdrawal debit expense chargeback")
_CASES = "ticket issue bug incident case complaint claim report pr"
_RUNS = "build job test run deploy deployment pipeline workflow query backup scan task migration"
_DEALINGS = f"order invoice booking reservation {' '.join(TAKINGS)}"
_CONTACTS = "request hit call visit commit change edit comment note"
# Things that happen. A row may be one, and it may have several rows.
HAPPENINGS = word_set(
    f"{_CASES} {_RUNS} {_DEALINGS} {_CONTACTS} alert alarm error flight trip ride game match"
)
# "How many hosts" asks for different hosts, however many there are.
THINGS = word_set(
    """user customer account client author tenant team owner session product employee driver vendor supplier
    host node server machine device sensor component service module app pod source agent tool model browser
    project repo branch queue channel region country city zone site location ip address endpoint path url
    template id name actor thread subject tag conversation"""
)
# Each verb's forms, and the nouns of which it says nothing new: every order was placed, but not every
# email was opened.
VERBS = _table(
    ("create creates created", f"{_CASES} {_RUNS} {_DEALINGS} commit comment note event row alert"),
    ("make makes made", f"{_DEALINGS} {_CONTACTS} complaint claim"),
    ("place places placed", "order call bid bet"),
    ("open opens opened file files filed submit submits submitted", _CASES),
    ("run runs ran execute executed start started", _RUNS),
    ("serve served handle handled", "request hit response"),
    ("receive received", "ticket request complaint alert order"),
    ("fire fires fired", "alert alarm event"),
    ("taken", "reading measurement sample"),
    ("send sends sent write writes wrote written post posted", " ".join(TALK)),
    ("report reports reported seen observed found", f"{_CASES} event alert alarm error"),
    ("use uses used using", "tool browser method model"),
    ("request requested hit visit visited access accessed fetched", "path url uri endpoint route page"),
    ("call called invoke invoked", "tool endpoint"),
)
IRREGULAR = {"paid": "pay", "sold": "sell", "sent": "send", "bought": "buy", "written": "write"}
# An event with such a status may not have taken place at all.
NOT_BEGUN = word_set("skipped queued scheduled draft declined undelivered")
# A thing is "isolated on Friday" if it is so then, but "shipped on Friday" only if it became so then.
LASTING = word_set(
    """isolated stopped locked unlocked blocked enabled disabled paused suspended degraded armed connected
    disconnected occupied flooded jammed overloaded"""
)
# "Is it running?" asks about a fact of such a name. A birthplace must be named.
CONDITIONS = word_set(
    """status state stage phase mode health condition position priority severity room zone plan tier city
    country region location address"""
)
# Measures that have no total, so that "the highest" and "the average per day" can mean only one thing.
INTENSIVE = word_set(
    """temperature temp celsius humidity pressure bar psi voltage latency time cpu load speed rate rating
    score price age percent percentage"""
)
# The highest of these may be the lowest number.
PLACINGS = word_set("rank ranking position place placing seed priority tier")
# Their total is their latest value, if they have one.
LEVELS = word_set("balance stock inventory remaining cumulative percent percentage pct rate ratio")

_DURATION = "duration latency elapsed took runtime time resolution"
_MONEY = "amount total cost price"
# Other words for a column's name, which leave no doubt where just one column has such a name.
SYNONYMS = _table(
    ("take takes took taking lasted lasting", _DURATION),
    ("worth costing", _MONEY),
    ("user author sender speaker", "actor"),
    ("type", "kind"),
    ("tag", "tags"),
    ("conversation", "thread"),
    ("severity loglevel", "level"),
    ("level", "severity"),
    ("statuscode code", "status"),
    ("ipaddress", "ip"),
    ("ip", "client"),
    ("temp", "temperature"),
    ("temperature", "temp"),
    ("endpoint url route", "path"),
    ("assigned", "assignee"),
    ("own owns owned", "owner"),
    ("manages managed", "manager"),
    ("reviewed", "reviewer"),
    ("approved", "approver"),
)
# And words that only point towards one.
RELATED = _table(
    ("duration time", f"{_DURATION} minutes"),
    ("long longer", f"{_DURATION} length distance minutes"),
    ("far", "distance miles km"),
    ("big size bandwidth", "size bytes amount total"),
    ("cost costs spend spent revenue sales money income earn earned dollars value", f"{_MONEY} gross"),
    ("sell sold selling seller", "quantity qty units"),
    ("late", "delay"),
    ("old", "age"),
    ("where", "place location city country region address destination dest state"),
    ("who", "actor user author customer client name"),
    ("title summary description product item", "text"),
    ("order", "invoice"),
)
# What a column's name says of its direction: mail "to Ann" is not mail from her.
SENDERS = word_set(
    "from sender author speaker src source origin caller reporter pickup start actor role client"
)
RECEIVERS = word_set("to recipient receiver dst dest destination target cc assignee dropoff end")
# Words for one value.
_SAME = (
    FAILURE,
    SUCCESS,
    ("warn", "warning"),
    ("error", "err"),
    ("critical", "crit"),
    ("production", "prod"),
)
SAME_VALUES = {word: sorted(words) for words in _SAME for word in words}

SECONDS_IN = {
    word: seconds
    for words, seconds in (
        ("ms millis millisecond milliseconds", 0.001),
        ("s sec secs second seconds", 1),
        ("min mins minute minutes", 60),
        ("h hr hrs hour hours", 3_600),
        ("day days", 86_400),
        ("week weeks", 604_800),
        ("month months", 2_592_000),
        ("year years", 31_536_000),
    )
    for word in words.split()
}
UNITS = word_set("km mi miles cm mm ft kg lb lbs oz kb mb gb kw kwh mph kmh")
CURRENCIES = {"$": "usd", "dollars": "usd", "\u20ac": "eur", "euros": "eur", "\u00a3": "gbp"}
MULTIPLES = {"single": 1, "k": 10**3, "thousand": 10**3, "million": 10**6, "billion": 10**9}
# The hours at which each starts and ends.
PARTS_OF_DAY = {"morning": (6, 12), "afternoon": (12, 18), "evening": (18, 22), "night": (22, 6)}
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
