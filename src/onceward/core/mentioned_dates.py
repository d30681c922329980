"""The days that a message tells of: "yesterday", said on 8 September, is 7 September.

`periods` reads a question and gives every reading. This reads a statement and gives the likeliest one,
so where the words leave the direction open ("on Monday"), the tense of the sentence decides.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple

from onceward.core.dates import MONTHS, WEEKDAYS, span_around
from onceward.core.numbers import CARDINAL, cardinal

_PAST, _UNKNOWN, _FUTURE = -1, 0, 1
# A verb is looked for only this far away, which keeps the work linear in the text's length.
_REACH_CHARACTERS = 160
_LEAD_CHARACTERS = 28
_VAGUE_COUNTS = {"couple": (2, 3), "few": (2, 5), "several": (3, 7)}
_NEAR_DAYS = {"yesterday": -1, "last": -1, "tomorrow": 1}
_STEPS = {"last": -1, "past": -1, "this": 0, "next": 1, "coming": 1}

_WORD_START = re.compile(r"\b\w")
_SENTENCE_END = re.compile(r"[.!?;](?:\s|$)|\n")
_VERB = re.compile(
    r"\b(?:(?P<future>will|shall|won't|gonna|going to|plan(?:s|ning|ned)?|scheduled|booked for|due|upcoming"
    r"|(?:hop(?:e|ing)|wants?|needs?|have|has|got|about|supposed) to|let's|can't wait|looking forward)"
    r"|(?P<past>(?:was|were|had|did)(?:n't)?|been|went|got|saw|met|took|made|came|left|ran|won|lost|began"
    r"|bought|sold|gave|found|ate|drank|drove|flew|rode|swam|sang|spoke|told|said|wrote|sent|spent|paid|felt"
    r"|fell|broke|built|brought|caught|taught|thought|heard|held|kept|slept|woke|wore|threw|became|chose"
    r"|forgot|read|quit|hurt|since|(?<!\bam )(?<!'m )(?<!\bis )(?<!\bare )(?<!'re )(?<!\bbe )(?<!\bso )"
    r"[a-z]{1,20}[a-df-z]ed))\b|(?P<will>'ll\b)"
)

_Days = tuple[date, date]


class MentionedDate(NamedTuple):
    """The characters `start:end` of a text, and the days that they mean, `first` to `last` inclusive."""

    start: int
    end: int
    first: date
    last: date


def told_dates(
    text: str, said_at: datetime, *, absolute: bool = False, past: bool = False
) -> list[MentionedDate]:
    """The expressions such as "last Saturday" in a text, in order, counted from the day of `said_at`.

    `said_at` is in the memory's zone. With `absolute`, dates such as "on 3 March" and "in 2019" are given
    too; a missing year or month is the nearest that fits the tense. A span includes a leading "on" or "in".
    With `past`, a sentence that shows no tense is taken to tell of the past.
    """
    plain, found = _lowered(text), []
    for match in _expressions(plain, _ANY_HINT if absolute else _RELATIVE_HINT):
        pattern, read, is_absolute = _FORMS[int(str(match.lastgroup)[1:])]
        is_untensed = past and _tense(match) == _UNKNOWN
        parts = pattern.match(f"was {match[0]}", 4) if is_untensed else pattern.match(plain, match.start())
        if (absolute or not is_absolute) and parts:
            with suppress(ValueError, OverflowError):  # no such date, so the words stay unread
                if days := read(parts, said_at):
                    found.append(MentionedDate(*match.span(), *days))
    return found


def _expressions(text: str, hint: re.Pattern[str]) -> Iterator[re.Match[str]]:
    """Finds the expressions of time in a text. For speed, it tries only just before words such as "week"."""
    position = 0
    for word in hint.finditer(text):
        for start in _WORD_START.finditer(text, max(position, word.start() - _LEAD_CHARACTERS), word.end()):
            if start.start() >= position and (match := _EXPRESSION.match(text, start.start())):
                position = match.end()
                yield match
        position = max(position, word.end())


def _lowered(text: str) -> str:
    """The text in lower case, with every character in its place."""
    return text.replace("\u0130", "i").replace("\u2019", "'").lower()


def _tense(match: re.Match[str]) -> int:
    """The tense of the sentence's last verb before the match, or else of its first one after."""
    text = match.string
    start, end = max(0, match.start() - _REACH_CHARACTERS), match.end() + _REACH_CHARACTERS
    start = max((stop.end() for stop in _SENTENCE_END.finditer(text, start, match.start())), default=start)
    end = stop.start() if (stop := _SENTENCE_END.search(text, match.end(), end)) else end
    before = list(_VERB.finditer(text, start, match.start()))
    if verb := before[-1] if before else _VERB.search(text, match.end(), end):
        return _PAST if verb["past"] else _FUTURE
    return _UNKNOWN


def _unit(said_at: datetime, unit: str, offset: int) -> _Days:
    span = span_around(said_at, unit, offset)
    return span.since.date(), span.until.date() - timedelta(days=1)


def _nearest(choices: Iterable[_Days], today: date, tense: int) -> _Days | None:
    fitting = (
        (first, last)
        for first, last in choices
        if not (tense == _PAST and first > today) and not (tense == _FUTURE and last < today)
    )
    return min(fitting, key=lambda days: max(days[0] - today, today - days[1]), default=None)


def _near_day(match: re.Match[str], said_at: datetime) -> _Days:
    return _unit(said_at, "day", _NEAR_DAYS.get(match[0].split()[0], 0))


def _two_days_off(match: re.Match[str], said_at: datetime) -> _Days:
    return _unit(said_at, "day", 2 if match[0].endswith("tomorrow") else -2)


def _other_day(_: re.Match[str], said_at: datetime) -> _Days:
    return said_at.date() - timedelta(days=7), said_at.date() - timedelta(days=2)


def _weekday(match: re.Match[str], said_at: datetime) -> _Days:
    ahead = WEEKDAYS.index(match["weekday"]) - said_at.weekday()
    if match["week"]:
        return _unit(said_at, "day", ahead + 7 * _STEPS[match["week"]])
    step = _STEPS.get(match["step"], 0)
    # A sentence in the present ("the exam is on Monday") tells of what is to come.
    direction = step or _tense(match) or _FUTURE
    days_off = ahead * direction % 7 or (0 if match["step"] == "this" else 7)
    return _unit(said_at, "day", days_off * direction)


def _weekend(match: re.Match[str], said_at: datetime) -> _Days:
    is_weekend = said_at.weekday() > 4
    if step := _STEPS.get(match["step"], 0):
        weeks = -1 if step < 0 else int(is_weekend or match["step"] == "next")
    else:
        weeks = -1 if not is_weekend and _tense(match) == _PAST else 0
    sunday = _unit(said_at, "week", weeks)[1]
    return sunday - timedelta(days=1), sunday


def _calendar_unit(match: re.Match[str], said_at: datetime) -> _Days:
    return _unit(said_at, match["unit"], _STEPS[match["step"]])


def _before_last(match: re.Match[str], said_at: datetime) -> _Days:
    return _unit(said_at, match["unit"], -2)


def _rolling(match: re.Match[str], said_at: datetime) -> _Days:
    days = {"day": 1, "week": 7, "month": 30, "year": 365}[match["unit"]] * _counts(match)[1]
    return said_at.date() - timedelta(days=days), said_at.date()


def _counts(match: re.Match[str]) -> tuple[int, int]:
    """The least and the most that "three" or "a few" can mean."""
    return _VAGUE_COUNTS.get(match["vague"]) or (cardinal(match["count"] or "1"),) * 2


def _counted(match: re.Match[str], said_at: datetime, direction: int) -> _Days:
    nearest, farthest = (count * direction for count in _counts(match))
    earliest, latest = sorted((nearest, farthest))
    if match["unit"] == "week":
        # "Two weeks ago" is about 14 days ago, whichever calendar week that falls in.
        today = said_at.date()
        return today + timedelta(days=7 * earliest - 3), today + timedelta(days=7 * latest + 3)
    return _unit(said_at, match["unit"], earliest)[0], _unit(said_at, match["unit"], latest)[1]


def _ago(match: re.Match[str], said_at: datetime) -> _Days:
    return _counted(match, said_at, _PAST)


def _ahead(match: re.Match[str], said_at: datetime) -> _Days | None:
    # "I wrote it in two weeks" says how long it took.
    is_duration = match[0].startswith("in") and _tense(match) == _PAST
    return None if is_duration else _counted(match, said_at, _FUTURE)


def _stepped_month(match: re.Match[str], said_at: datetime) -> _Days:
    ahead, step = MONTHS.index(match["month"][:3]) + 1 - said_at.month, _STEPS[match["step"]]
    return _unit(said_at, "month", (ahead * step % 12 or 12) * step if step else ahead)


def _date(match: re.Match[str], said_at: datetime) -> _Days | None:
    """A day or a month, in the year that is given or else in the nearest that fits."""
    parts = match.groupdict()
    month = int(parts["month"]) if parts["month"].isdigit() else MONTHS.index(parts["month"][:3]) + 1
    day, unit = int(parts.get("day") or 1), "day" if parts.get("day") else "month"
    if parts["year"] or parts["which"]:
        year = int(parts["year"] or said_at.year + _STEPS[parts["which"]])
        return _unit(datetime(year, month, day, tzinfo=said_at.tzinfo), unit, 0)
    choices = []
    for year in range(said_at.year - 4, said_at.year + 5):  # far enough to reach a 29 February
        with suppress(ValueError):
            choices.append(_unit(datetime(year, month, day, tzinfo=said_at.tzinfo), unit, 0))
    return _nearest(choices, said_at.date(), _tense(match))


def _day_of_month(match: re.Match[str], said_at: datetime) -> _Days | None:
    months = (_unit(said_at, "month", offset) for offset in range(-2, 3))
    days = (first.replace(day=int(match["day"])) for first, last in months if int(match["day"]) <= last.day)
    return _nearest(((day, day) for day in days), said_at.date(), _tense(match))


def _year(match: re.Match[str], _: datetime) -> _Days:
    return date(int(match["year"]), 1, 1), date(int(match["year"]), 12, 31)


_WEEKDAY = f"(?P<weekday>{'|'.join(WEEKDAYS)})"
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:tember|t)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_OF_YEAR = rf"(?:,? (?:of )?(?:{_YEAR}|(?P<which>last|this|next) year)\b)?"
_ON = rf"(?:on )?(?:(?:{'|'.join(WEEKDAYS)}),? )?"
_UNIT = r"(?P<unit>day|week|month|year)s?"
_COUNT = rf"(?:(?:a )?(?P<vague>couple|few|several)(?: of)?|(?P<count>{CARDINAL}|an?))"
_PART_OF_DAY = r"(?:morning|afternoon|evening|night)"
# "My last week at work" and "the next Monday" are not counted from today.
_OWN = "".join(rf"(?<!\b{word} )" for word in ("the", "my", "our", "your", "his", "their", "its", "every"))
_STEP = rf"{_OWN}(?:this (?=past|coming))?(?P<step>last|(?<=this )past|this|next|(?<=this )coming)"
_NOT_OF = r"(?! of\b)"

_Reader = Callable[[re.Match[str], datetime], _Days | None]
_ABSOLUTE: tuple[tuple[str, _Reader], ...] = (
    (rf"{_ON}{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)(?:t[\d:]{{5,8}}z?)?(?P<which>)", _date),
    (rf"{_ON}(?:the )?{_DAY} (?:of )?{_MONTH}(?! (?:be|have|not)\b){_OF_YEAR}", _date),
    (rf"{_ON}{_MONTH}\.? (?:the )?{_DAY}\b{_OF_YEAR}", _date),
    (rf"(?:in |(?=[a-z]{{3,9}},? \d{{4}}\b)){_MONTH}(?!\.? \d\d?(?:st|nd|rd|th)?\b){_OF_YEAR}", _date),
    # Not "on the 8th floor".
    (
        r"on the (?P<day>\d\d?)(?:st|nd|rd|th)"
        r"(?! (?!(?:at|and|but|or|so|to|for|with|in|after|before|i|we|when)\b)[a-z])",
        _day_of_month,
    ),
    (rf"in {_YEAR}(?![-/.]\d)", _year),
)
_RELATIVE: tuple[tuple[str, _Reader], ...] = (
    (r"(?:the )?day (?:before yesterday|after tomorrow)|the night before last", _two_days_off),
    (
        rf"(?:yesterday|tomorrow)(?: {_PART_OF_DAY})?|today|tonight|this {_PART_OF_DAY}"
        rf"|{_OWN}last night{_NOT_OF}",
        _near_day,
    ),
    (r"the other (?:day|night)", _other_day),
    (
        rf"(?:(?:on )?{_STEP} |on |(?=[a-z]{{6,9}},? (?:of )?(?:last|this|next) week\b)){_WEEKDAY}"
        r"(?:,? (?:of )?(?P<week>last|this|next) week\b)?",
        _weekday,
    ),
    (rf"(?:{_STEP}|(?:over|on|at) the) weekend{_NOT_OF}", _weekend),
    (r"the (?P<unit>week|month|year) before last", _before_last),
    (rf"(?:(?:the|this|these) past|(?:in|over|for) the last) (?:{_COUNT} )?{_UNIT}\b{_NOT_OF}", _rolling),
    (rf"{_STEP} (?P<unit>week|month|year){_NOT_OF}", _calendar_unit),
    (rf"{_STEP} (?<!this (?=ma[yr]\b)){_MONTH}(?!,? \d)", _stepped_month),
    (rf"(?<![\d.,-])(?<!half )(?<!ty ){_COUNT} {_UNIT} (?:ago|back(?! (?:to|in|at|on)\b))", _ago),
    (rf"{_COUNT} {_UNIT} from (?:now|today)", _ahead),
    (rf"in {_COUNT} {_UNIT}\b(?! (?:ago|from|of)\b)", _ahead),
)
_FORMS = [
    (re.compile(rf"(?:{pattern})\b"), read, forms is _ABSOLUTE)
    for forms in (_ABSOLUTE, _RELATIVE)
    for pattern, read in forms
]
# Every form at once, less the names of its parts: the group that matches says which form reads the words.
_EXPRESSION = re.compile(
    "|".join(
        f"(?P<f{number}>{re.sub(r'[?]P<[a-z]+>', '?:', pattern.pattern)})"
        for number, (pattern, _, _) in enumerate(_FORMS)
    )
)
_UNIT_WORDS = r"day|night|tomorrow|week|month|year|morning|afternoon|evening"
_RELATIVE_HINT = re.compile(rf"{_UNIT_WORDS}|(?:st|xt|his|ing) {_MONTH}")
_ANY_HINT = re.compile(rf"{_UNIT_WORDS}|\b(?:{_MONTH}|(?:19|20)\d\d\b|\d\d?(?:st|nd|rd|th)\b)")
