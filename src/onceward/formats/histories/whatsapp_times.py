"""The times in a WhatsApp export, which follow the phone's language, region, clock and calendar."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, time
from functools import lru_cache
from typing import NamedTuple

from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.core.time_spellings import ORDERS
from onceward.formats.items import Reading
from onceward.formats.parsers.text import error_at

# The hour at which the twelve hours begin that a word can stand beside. Points and spaces are left out.
_PERIODS_BY_START = {
    0: "am vorm morgens vormittags inthemorning delamañana delamadrugada mañana madrugada damanhã "
    "damadrugada dumatin dumat matin dimattina sochtends öö pd rn priešpiet priekšp to sa pg pagi dop "
    "de fm ap vm "
    "πμ ص قظ قبلازظهر претпл дп утра 上午 凌晨 清晨 早上 午前 오전 새벽 아침 सुबह पूर्वाह्न ก่อนเที่ยง לפנה״צ",
    6: "mittags noon delmediodía 中午 दोपहर siang",
    12: "pm nachm nachmittags abends intheafternoon intheevening delatarde tarde datarde dusoir soir "
    "delaprès-midi après-midi dipomeriggio disera smiddags savonds ös md in popiet pēcp pop tk ch ptg sore "
    "odp du em ip nm μμ م بظ بعدازظهر попл пп дня вечера 下午 傍晚 午後 오후 저녁 शाम अपराह्न หลังเที่ยง אחה״צ",
    18: "nachts night delanoche noche danoite dinotte snachts malam ночи 晚上 밤 रात",
}
_PERIODS = {word: start for start, words in _PERIODS_BY_START.items() for word in words.split()}
_FILLERS = re.compile(r"\b(?:klo|kl|à|um|at|às|ob|uhr|alle|ore|be|г|р|ч|น|เวลา|hs?)\b|[\s.,،'\u2019]")
_YEAR = r"[RH]?\d{1,4}"
_DATE = rf"(?P<a>{_YEAR})(?P<mark>[./-]) ?(?P<b>\d\d?)(?P=mark) ?(?P<c>{_YEAR})(?!\d)"
_CLOCK = r"(?P<hour>\d\d?)(?:[:.]| h )(?P<minute>\d\d)(?:[:.](?P<second>\d\d))?(?!\d)"
_STAMPS = [
    re.compile(rf"{_DATE}(?P<between>\D{{1,20}}){_CLOCK}(?P<outside>[^\d:]{{0,20}})"),
    re.compile(rf"(?P<outside>\D{{0,4}}){_CLOCK}(?P<between>\D+){_DATE}\.?"),
]
_JAPANESE_ERAS = {"R": 2018, "H": 1988}
_BUDDHIST_ERA = 543
_FIRST_YEAR = 2009  # of WhatsApp
_MEANINGS = {"ymd": "year first", "dmy": "day first", "mdy": "month first"}

Numbers = tuple[str, str, str]


class Form(NamedTuple):
    """What is the same in all the times that one phone wrote."""

    separator: str
    clock_first: bool
    has_comma: bool
    has_seconds: bool
    has_long_year: bool


class Stamp(NamedTuple):
    """A time as it is written. `clock` is None if it cannot be read."""

    text: str
    form: Form
    numbers: Numbers
    clock: time | None


@lru_cache(maxsize=1_024)
def stamp_in(text: str) -> Stamp | None:
    for place, pattern in enumerate(_STAMPS):
        if found := pattern.fullmatch(text):
            numbers = (found["a"], found["b"], found["c"])
            has_comma, has_long_year = "," in found["between"], max(map(len, numbers)) > 3
            form = Form(found["mark"], bool(place), has_comma, bool(found["second"]), has_long_year)
            return Stamp(text, form, numbers, _clock(found))
    return None


def _clock(found: re.Match[str]) -> time | None:
    hour, period = int(found["hour"]), _FILLERS.sub("", f"{found['between']} {found['outside']}".lower())
    if period:
        if period not in _PERIODS or hour > 12:
            return None
        hour = (_PERIODS[period] + (hour - _PERIODS[period]) % 12) % 24
    with suppress(ValueError):
        return time(hour, int(found["minute"]), int(found["second"] or 0))
    return None


@lru_cache(maxsize=1_024)
def days_of(numbers: Numbers) -> dict[str, date]:
    """The day that each order would make of them."""
    days = {}
    for order in ORDERS:
        year, month, day = (numbers[order.index(part)] for part in "ymd")
        with suppress(ValueError):
            days[order] = date(_year(year), int(month), int(day))
    return days


def _year(written: str) -> int:
    if written[0] in _JAPANESE_ERAS:
        year = _JAPANESE_ERAS[written[0]] + int(written[1:])
    elif len(written) == 2:
        year = int(written) + (2000 if int(written) <= 51 else 2500 - _BUDDHIST_ERA)
    else:
        year = int(written) - _BUDDHIST_ERA * (int(written) > 2500)
    if not _FIRST_YEAR <= year < 2100:
        raise ValueError("no year of a chat")
    return year


def order_of(stamps: Iterable[tuple[int, Stamp]], reading: Reading) -> str:
    """The order of day, month and year, from the lines and times of all the messages.

    Where the dates allow several, one is taken only if it alone keeps the messages in order, with a note.
    """
    asked = _asked(reading.options.time_format)
    orders = {asked} if asked else set(ORDERS)
    history: list[tuple[int, Stamp]] = []  # a message for each change of day
    for line, stamp in stamps:
        if not history or stamp.numbers != history[-1][1].numbers:
            if not orders & days_of(stamp.numbers).keys():
                raise error_at(reading.file.name, line, _no_date(stamp, orders, asked))
            orders &= days_of(stamp.numbers).keys()
            history.append((line, stamp))
    days = {order: [days_of(stamp.numbers)[order] for _, stamp in history] for order in sorted(orders)}
    order = next(iter(days))
    if any(other != days[order] for other in days.values()):
        likely = _likely(days)
        order = likely[0]
        differing = (
            place for other in likely for place, day in enumerate(days[other]) if day != days[order][place]
        )
        if (place := next(differing, None)) is not None:
            raise error_at(reading.file.name, history[place][0], _ambiguity(history[place][1], likely))
        doubt = (
            f"{reading.file.name}: its dates were read {_MEANINGS[order]}, which fits its messages best; "
            "if that is wrong, give --time-format dmy, mdy or ymd"
        )
        reading.notes.append(Note("date-order", doubt))
    return order


def _likely(days: dict[str, list[date]]) -> list[str]:
    # The notice at the top may be dated after the messages that follow it.
    likely = [order for order, read in days.items() if read[1:] == sorted(read[1:])] or list(days)
    if "ymd" in likely and likely[1:]:
        # From message to message it is the day that changes, not the year. Few phones write 24/03/01.
        spans = {order: max(days[order]) - min(days[order]) for order in likely}
        others = [order for order in likely if order != "ymd"]
        return ["ymd"] if all(spans["ymd"] < spans[order] for order in others) else others
    return likely


def _asked(time_format: str | None) -> str | None:
    """Returns the order of day, month and year that `--time-format` asks for."""
    if time_format is None or time_format in ORDERS:
        return time_format
    if (order := "".join(re.findall("%([Yymd])", time_format)).lower()) in ORDERS:
        return order
    raise InvalidInput(f"for a WhatsApp chat --time-format is dmy, mdy or ymd, not {time_format!r}")


def _no_date(stamp: Stamp, orders: set[str], asked: str | None) -> str:
    if not days_of(stamp.numbers):
        return (
            f"{stamp.text!r} is no date since {_FIRST_YEAR} in the Gregorian, Buddhist or Japanese calendar"
        )
    expected = " or ".join(_MEANINGS[order] for order in sorted(orders))
    return (
        f"{stamp.text!r} is not {expected} as {'--time-format asks' if asked else 'the dates above it are'}"
    )


def _ambiguity(stamp: Stamp, orders: list[str]) -> str:
    days = days_of(stamp.numbers)
    choices = (f"--time-format {order} for {days[order].day} {days[order]:%B %Y}" for order in orders)
    return f"the dates are ambiguous, such as {stamp.text!r}. Give {', or '.join(choices)}"
