"""What a column is for, judged by its values. A name only settles what the values leave open."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from onceward.core.conditions import DATA_PREFIX
from onceward.core.values import Scalar
from onceward.ledger.columns import Column
from onceward.query.column_types import Type

Role = Literal["key", "measure", "unit", "status", "category", "list", "time", "text"]


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_VALUES_TO_READ = 1_000
KEY_WORDS = frozenset(("id", "uuid", "guid", "key", "no", "nr", "number", "ref", "code", "pid"))
CURRENCIES = word_set(
    """usd eur gbp jpy cny rmb inr cad aud nzd chf sek nok dkk pln czk huf rub brl mxn ars clp cop zar krw
    sgd hkd twd thb idr myr php vnd try ils aed sar egp ngn kes uah ron btc eth $ € £ ¥ ₹ dollar dollars
    euro euros yen pound pounds"""
)
UNITS = CURRENCIES | word_set(
    """mg g kg t lb lbs oz mm cm m km in ft yd mi ml l gal ms s sec min h hr c f k °c °f celsius fahrenheit
    bar psi pa kpa hpa b kb mb gb tb w kw kwh wh v % mph km/h m/s pcs grams kilograms miles meters
    metres liters litres seconds minutes hours days"""
)
UNIT_NAMES = frozenset(("currency", "unit", "units", "uom", "metric"))
# States that a thing is in for a while, besides the participles ("closed") that most others are.
UNDER_WAY = word_set(
    """open new pending active inactive outstanding overdue running waiting draft todo done online offline
    idle faulty ready"""
) | {"in progress", "in_progress", "on hold"}
FAILURE = frozenset(("fail", "fails", "failed", "failure"))
SUCCESS = frozenset(("succeed", "succeeds", "succeeded", "successful", "success", "pass", "passes", "passed"))
MILD_LEVELS = word_set("trace debug info notice warn warning")
LOG_LEVELS = MILD_LEVELS | word_set("error err severe crit critical alert emerg fatal")
_SORT_NAMES = word_set("kind type level severity event action op operation verb activity method")
_HTTP_STATUSES = frozenset(
    (*range(100, 104), *range(200, 209), *range(300, 309), *range(400, 432), 451, 499, *range(500, 512))
)
_SEPARATORS = (", ", "; ", ",", ";", " | ", "|")


@dataclass(frozen=True, slots=True)
class Profile:
    """A column's role. `separator` parts the members of a list that is written as text.

    The values of a column that `is_sort` say what sort of event each row is, so that "errors" or "logins"
    are those rows. One that `is_level` holds a log's levels, and one that `is_outcome` how each row ended.
    """

    type: Type
    role: Role
    is_unique: bool
    separator: str | None = None
    is_sort: bool = False
    is_level: bool = False
    is_outcome: bool = False
    is_address: bool = False  # a path or a URL
    is_year: bool = False
    yes: Scalar | None = None  # of a flag, the value that means yes

    @property
    def is_http_status(self) -> bool:
        return self.role == "status" and self.type.is_number


@lru_cache(maxsize=4_096)
def words_in_name(name: str) -> tuple[str, ...]:
    """The words of `EventId`, `event_id` or `pump-3`, in lower case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


def is_participle(word: str) -> bool:
    return len(word) > 3 and word.casefold().endswith(("ed", "sent", "paid", "sold")) and word[-3] != "e"


def profile_of(path: str, type: Type, column: Column, *, in_list: bool) -> Profile:
    values = column.values[:_VALUES_TO_READ]
    is_unique = len(column.values) == len(column.rows) and not in_list
    name = words_in_name(path.removeprefix(DATA_PREFIX).rpartition(".")[2])
    last = name[-1] if name else ""
    if type.is_time:
        return Profile(type, "time", is_unique)
    if type.is_number:
        is_year = (
            "year" in name
            and type.kind == "integer"
            and 1000 <= float(np.nanmax(column.numbers(), initial=0)) < 2200
        )
        role = _role_of_numbers(type, values, column, last, in_list)
        return Profile(type, role, is_unique, is_year=is_year, yes=1 if set(values) == {0, 1} else None)
    if in_list or type.kind == "boolean" or not path.startswith(DATA_PREFIX):
        yes = True if type.kind == "boolean" else None
        return Profile(type, "list" if in_list else "category", is_unique, is_sort=path == "kind", yes=yes)
    texts = [str(value).casefold() for value in values]
    if separator := _separator(texts):
        return Profile(type, "list", is_unique, separator)
    if sorted(texts) in (["no", "yes"], ["n", "y"], ["false", "true"]):
        return Profile(type, "category", is_unique, yes=values[texts.index(max(texts))])
    is_level = len(texts) < 12 and 2 * sum(text in LOG_LEVELS for text in texts) > len(texts)
    is_outcome = (
        not FAILURE.isdisjoint(texts) and not SUCCESS.isdisjoint(texts) and UNDER_WAY.isdisjoint(texts)
    )
    is_sort = is_level or is_outcome or last in _SORT_NAMES
    is_address = all(text.startswith(("/", "http")) or text in ("-", "*") for text in texts[:20])
    role = _role_of_texts(texts, last, is_unique)
    return Profile(type, role, is_unique, None, is_sort, is_level, is_outcome, is_address and bool(texts))


def _role_of_numbers(type: Type, values: Sequence[Scalar], column: Column, last: str, in_list: bool) -> Role:
    if type.kind != "integer" or in_list:
        return "measure"
    is_status = not type.parsed and all(isinstance(v, str) or v in _HTTP_STATUSES for v in values)
    # Round amounts are codes too, so the values must be typical or the name must agree.
    if is_status and (last in ("status", "code") or (200 in values and any(int(v) % 50 for v in values))):
        return "status"
    numbers = column.numbers()
    is_serial = len(values) >= 20 and len(column.values) == len(column.rows) and (np.diff(numbers) == 1).all()
    return "key" if last in KEY_WORDS or is_serial else "measure"


def _role_of_texts(texts: Sequence[str], last: str, is_unique: bool) -> Role:
    # A lone letter is as likely a grade or a sex.
    units = [text for text in texts if text in UNITS]
    are_units = 2 * len(units) > len(texts) and any(len(unit) > 1 or not unit.isalpha() for unit in units)
    if are_units or last in UNIT_NAMES or sorted(texts) == ["c", "f"]:
        return "unit"
    states = sum(is_participle(text) or text in UNDER_WAY | FAILURE | SUCCESS for text in texts)
    if len(texts) <= 30 and (2 * states > len(texts) or (last in ("status", "state") and states)):
        return "status"
    words = sum(text.count(" ") + 1 for text in texts)
    if words > 4 * len(texts):
        return "text"
    are_codes = words == len(texts) and all(re.search(r"\d", text) for text in texts)
    return "key" if are_codes and (is_unique or last in KEY_WORDS) else "category"


def _separator(texts: Sequence[str]) -> str | None:
    """Members of a list turn up alone or in several places; the parts of "Paris, France" keep to one."""
    for separator in _SEPARATORS:
        lists = [parts for text in texts if len(parts := text.split(separator)) > 1]
        if not lists or any(len(part) > 40 for parts in lists for part in parts):
            continue
        places = {(part, min(place, 1)) for parts in lists for place, part in enumerate(parts)}
        members = Counter(part for part, _ in places)
        alone = set(texts)
        moving = sum(count > 1 or part in alone for part, count in members.items())
        if moving > 1 and 3 * moving >= len(members):
            return separator
    return None
