"""Reads a query against a memory: its terms, identifiers, the actors and dates it names, what it asks for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from onceward.core import limits
from onceward.core.dates import TICK
from onceward.core.mentioned_dates import told_dates
from onceward.core.periods import Mention, Period, find_periods
from onceward.core.times import from_micros, to_micros
from onceward.ledger.snapshot import Snapshot
from onceward.views.recall import english
from onceward.views.recall.blocks import Trait
from onceward.views.recall.terms import bare, compounds_in, folded, is_identifier, term_of, words_in
from onceward.views.recall.turns import NAME_PART, Turns

_FOREVER = 2**62
_MOST_WORDS_IN_A_NAME = 4
_MOST_IDS = 64
_MOST_PERIODS = 24
_POSSESSIVE = re.compile(r"['\u2019]s\b")
_ACRONYM = re.compile(r"\b[A-Z]{2,3}\b")
_PUNCTUATION = "\"'`()[]{}<>,.;:!?#\u201c\u201d\u2018\u2019"
_FORMS = (
    (english.ASKS_WHEN, Trait.TIME_WORDS),
    (english.ASKS_AMOUNT, Trait.NUMBERS),
    (english.ASKS_NAME, Trait.NAMES),
)


class Identifier(NamedTuple):
    spelt: str
    term: int
    parts: tuple[int, ...]


class _Name(NamedTuple):
    start: int
    end: int
    actors: list[int]


@dataclass(frozen=True, slots=True)
class Question:
    gist: str  # what is embedded
    terms: tuple[int, ...]
    length: int  # in words, without stop words
    identifiers: tuple[Identifier, ...]
    only_identifiers: bool
    ids: tuple[str, ...]  # what may be the id of an event
    actors: tuple[list[int], ...]  # for each name or list of names, in order, the codes of its actors
    name_terms: tuple[int, ...]
    periods: tuple[tuple[int, int], ...]
    days: tuple[tuple[date, date], ...]  # the first and last day of each period
    date_terms: tuple[int, ...]  # for an overview, the words of a date that an event may spell out
    has_topic: bool  # whether it says more than who and when
    asks_overview: bool  # of its periods; without any, of the whole memory
    answer_form: tuple[Trait, ...]  # what an answer is likely to hold
    asks_several: bool
    other_side: str | None  # the role whose turns are less likely to hold the answer


def read_question(query: str, snapshot: Snapshot, turns: Turns, now: datetime) -> Question:
    periods, undated = _take_periods(query, snapshot, now)
    names = list(_names_in(undated, snapshot, turns))
    plain = folded(query).strip()
    # A speaker's turns seldom hold the speaker's name: they say "I". Bare keywords are taken as they are.
    is_sentence = not english.FILLER.isdisjoint(_words(plain))
    spoken = [name for name in names if is_sentence and not turns.speakers.isdisjoint(name.actors)]
    topic = _replace(undated, spoken, " ", " ")
    words, compounds = _telling_words(topic), compounds_in(folded(topic))
    named = [word for name in names for word in _words(folded(undated[name.start : name.end]))]
    # The words of a date are searched for too, since a text may spell it out.
    dated = _telling_words(_replace(query, spoken, " ", " ")) if periods else words
    searched = dated + (compounds if words else named) or _words(plain)
    identifiers = _identifiers(query, words, compounds)
    explained = {word for identifier in identifiers for word in _words(folded(identifier.spelt))}
    rest = _replace(undated, names, " ", " ")
    asks_overview = not identifiers and _asks_overview(rest, is_dated=bool(periods), is_sentence=is_sentence)
    # The word "yesterday" in an event means another day, so it is looked for only as a bare keyword.
    is_spelt = asks_overview and not (rest.strip() and told_dates(query, now))
    return Question(
        gist=_as_asked_by_speakers(undated, spoken) if words else query,
        terms=_terms(searched),
        length=sum(bare(word) not in english.STOP_WORDS for word in words_in(plain)),
        identifiers=identifiers,
        only_identifiers=bool(identifiers) and explained.issuperset(words),
        ids=_possible_ids(query),
        actors=_actors(undated, names),
        name_terms=_terms(named),
        periods=tuple(
            (to_micros(since) if since else -_FOREVER, to_micros(until) if until else _FOREVER)
            for since, until in periods
        ),
        days=tuple(_days_of(period, snapshot.zone) for period in periods),
        date_terms=_terms([word for word in dated if word not in words]) if is_spelt else (),
        asks_overview=asks_overview,
        has_topic=bool(set(words) - set(named)) or not (names or periods),
        answer_form=tuple(trait for asks, trait in _FORMS if asks.search(plain)),
        asks_several=bool(english.ASKS_SEVERAL.search(plain)),
        other_side=_other_side(plain),
    )


def _words(text: str) -> list[str]:
    return [bare(word) for word in words_in(text, searching=True)]


def _telling_words(text: str) -> list[str]:
    """The words that are no filler. In capitals none is: "US", "IT"."""
    acronyms = () if text.isupper() else _ACRONYM.findall(text)
    return [word for word in _words(folded(text)) if word not in english.FILLER or word.upper() in acronyms]


def _terms(words: list[str]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(map(term_of, dict.fromkeys(words))))


def _other_side(plain: str) -> str | None:
    """Returns the role whose turns count less: the assistant's, unless it is asked about.

    A summary has none.
    """
    if english.ASKS_WHAT_ASSISTANT_SAID.search(plain):
        return "user"
    return None if english.ASKS_SUMMARY.search(plain) else "assistant"


def _asks_overview(rest: str, *, is_dated: bool, is_sentence: bool) -> bool:
    """Whether a query, less its dates and names, asks only what was said or what happened."""
    plain, recounts = english.RECOUNTING.subn(" ", folded(rest))
    if is_dated:
        plain = english.HAPPENING.sub(" ", plain)
    elif not (recounts and is_sentence):
        return False
    return set(_telling_words(rest)).isdisjoint(_words(plain))


def _take_periods(query: str, snapshot: Snapshot, now: datetime) -> tuple[list[Period], str]:
    """Every reading of every date, and the query with spaces in their place."""
    count, first, last = snapshot.catalog.extent()
    record = Period(from_micros(first), from_micros(last)) if count else None
    mentions = find_periods(query, now, snapshot.zone, record)[:_MOST_PERIODS]
    mentions += _loose_mentions(query, mentions, now.astimezone(snapshot.zone))
    for mention in mentions:
        query = query[: mention.start] + " " * (mention.end - mention.start) + query[mention.end :]
    periods = dict.fromkeys(period for mention in mentions for period in mention.readings)
    return list(periods)[:_MOST_PERIODS], query


def _loose_mentions(query: str, exact: list[Mention], now: datetime) -> list[Mention]:
    """Dates too loose to count by, but good to search by: "last night", "on Friday" as the coming one."""
    found = []
    for start, end, first, last in told_dates(query, now)[:_MOST_PERIODS]:
        read = [(each.start, each.end) for each in exact if each.start < end and start < each.end]
        # "On Friday" may be a habit, so it is a day only where it was read as one.
        if read == ([(start, end)] if query[start:end].lower().startswith("on ") else []):
            since, last_day = (datetime.combine(day, time(), now.tzinfo) for day in (first, last))
            found.append(Mention(start, end, (Period(since, last_day + timedelta(days=1)),)))
    return found


def _days_of(period: Period, zone: tzinfo) -> tuple[date, date]:
    def day_of(moment: datetime) -> date:
        # At the calendar's ends, another zone's date may not exist.
        return (moment.astimezone(zone) if MINYEAR < moment.year < MAXYEAR else moment).date()

    since, until = period
    if until and until.year == MINYEAR:
        return date.min, date.min
    return day_of(since) if since else date.min, day_of(until - TICK) if until else date.max


def _names_in(query: str, snapshot: Snapshot, turns: Turns) -> Iterator[_Name]:
    parts = list(NAME_PART.finditer(query)) if turns.first_words else []
    words = [folded(part[0]) for part in parts]
    taken = 0
    for first, word in enumerate(words):
        if first < taken or word not in turns.first_words:
            continue
        for end in range(min(len(words), first + _MOST_WORDS_IN_A_NAME), first, -1):
            actors = turns.actors_named.get(tuple(words[first:end]))
            # "Will" is a name only with its capital, and not as the first word.
            ordinary = (
                end == first + 1 and word in english.FILLER and (not first or parts[first][0].islower())
            )
            if actors and not ordinary:
                yield _Name(parts[first].start(), parts[end - 1].end(), actors)
                taken = end
                break


def _replace(text: str, names: list[_Name], plain: str, possessive: str) -> str:
    pieces, position = [], 0
    for name in names:
        ending = _POSSESSIVE.match(text, name.end)
        pieces += [text[position : name.start], possessive if ending else plain]
        position = ending.end() if ending else name.end
    return "".join([*pieces, text[position:]])


def _as_asked_by_speakers(query: str, speakers: list[_Name]) -> str:
    gist = " ".join(_replace(query, speakers, "I", "my").split())
    if speakers:
        for pattern, replacement in english.AS_FIRST_PERSON:
            gist = pattern.sub(replacement, gist)
    return gist


def _actors(query: str, names: list[_Name]) -> tuple[list[int], ...]:
    """Names in a list, such as "Ada and Ben", count alike."""
    groups: list[list[int]] = []
    for number, name in enumerate(names):
        if number and english.JOINS_NAMES.fullmatch(query, names[number - 1].end, name.start):
            groups[-1] = groups[-1] + name.actors
        else:
            groups.append(name.actors)
    return tuple({tuple(group): group for group in groups}.values())


def _identifiers(query: str, words: list[str], compounds: list[str]) -> tuple[Identifier, ...]:
    wholes = [compound for compound in dict.fromkeys(compounds) if is_identifier(compound)][:_MOST_IDS]
    wholes = [whole for whole in wholes if not any(whole != other and whole in other for other in wholes)]
    parts = {part for whole in wholes for part in _words(whole)}
    wholes += [word for word in dict.fromkeys(words) if word not in parts and is_identifier(word)]
    return tuple(
        Identifier(_as_spelt(whole, query), term_of(whole), _terms(_words(whole)))
        for whole in wholes[:_MOST_IDS]
    )


def _as_spelt(word: str, query: str) -> str:
    start = query.lower().find(word)
    return spelt if folded(spelt := query[start : start + len(word)]) == word else word


def _possible_ids(query: str) -> tuple[str, ...]:
    """The whole query, and its words that look like ids. An id such as "3" or "pump" must stand alone."""
    spellings = [query.strip()]
    for word in query.split():
        if word.isalpha():
            continue
        token = _POSSESSIVE.sub("", word).strip(_PUNCTUATION)
        has_digit = any(map(str.isdigit, token))
        if not token.isalpha() and (word[0] == "#" or not token.isdigit() or len(token) > 4):
            spellings += [token, token.upper(), token.lower()] if has_digit else [token]
    possible = (text for text in dict.fromkeys(spellings) if 0 < len(text) <= limits.NAME_BYTES)
    return tuple(possible)[: 3 * _MOST_IDS]
