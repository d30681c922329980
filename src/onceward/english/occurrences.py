"""Questions about what messages say has happened: "How many times did I swim?", "What have I read?"."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from onceward.core.numbers import CARDINAL
from onceward.core.periods import Period
from onceward.core.times import to_micros
from onceward.english.links import Dates
from onceward.english.sentence import Sentence
from onceward.query.quoting import literal
from onceward.views.keywords import Keywords, keywords
from onceward.views.occurrences import NOT_DONE, Occurrence, names_something
from onceward.views.state.owner import Owner

# What a question asks for, with the noun that names the kind of thing: "which *books*".
_FORMS = {
    "count": re.compile(r"\bhow (?:often|many times)\b|\bnumber of times\b|\bhow many (?P<noun>\w+)"),
    "first": re.compile(r"^when\b.*\bfirst\b"),
    "last": re.compile(r"^when\b.*\b(?:last|latest|most recent(?:ly)?)\b"),
    "days": re.compile(r"^when\b|^(?:on )?(?:which|what) (?:days?|dates?)\b"),
    "list": re.compile(
        r"^(?:which|what|list|name|show)(?: me)?(?: all)?(?: of)?(?: the)?(?: (?P<noun>\w+s)\b)?|^where\b"
    ),
}
_SELECTED = {"count": "count(*)", "first": "min(ts)::date", "last": "max(ts)::date", "days": "ts::date"}
_IN_WORDS = {"count": "count", "first": "day of the first", "last": "day of the last", "days": "days"}
_ASKING = keywords(
    "times time often number list name show first last latest recent recently ever far total altogether "
    "already yet day date happen mention tell say"
)
_ALIKE = (
    "see watch",
    "read finish",
    "film movie",
    "book novel",
    "buy purchase order",
    "run jog",
    "gym workout",
)
_SYNONYMS = {word: words for words in map(keywords, _ALIKE) for word in words}
_AMOUNT = re.compile(rf"\b(?:{CARDINAL}|some|several|few|many|couple)\b")
# "What should I read?" asks for advice, and "When is the concert?" for a plan.
_ABOUT_THE_PAST = re.compile(r"\b(?:did|have|has|had|was|were|happened)\b|'ve\b|^(?:list|name|show)\b")


class Asked(NamedTuple):
    """The occurrences that a question is about, and if it asks for one, the statement that gives a value."""

    found: Sequence[Occurrence] = ()
    sql: str | None = None
    rule: str = ""


def about_occurrences(sentence: Sentence, known: Sequence[Occurrence], owner: Owner) -> Asked:
    question = " ".join(sentence.question.lower().replace("\u2019", "'").split())
    dates = next(iter(sentence.of(Dates)), None)
    said = [w.text for at, w in enumerate(sentence.words) if not (dates and dates.start <= at < dates.end)]
    undated = question.replace(dates.text.lower(), "") if dates else question
    form, asked = next(((name, m) for name, p in _FORMS.items() if (m := p.search(undated))), (None, None))
    subjects = _subjects(sentence, known, owner)
    wanted = keywords(" ".join(said)) - _ASKING - keywords(" ".join(subjects))
    noun = keywords(asked.groupdict().get("noun") or "") - _ASKING if asked else frozenset()
    theirs = [each for each in known if each.mention.subject in subjects]
    theirs = [each for each in theirs if not wanted or each.words & NOT_DONE <= wanted]
    matching = _matching(theirs, wanted, noun) if wanted else theirs if dates else []
    found = [each for each in matching if not dates or _overlaps(each, dates.period)]
    # "Bought three books" is one occurrence, and what did not happen is in none.
    is_of_amounts = form == "count" and noun and any(_AMOUNT.search(each.mention.what) for each in found)
    if is_of_amounts or sentence.has("not", "n't", "never", "without"):
        return Asked(found)
    if not (form and matching and _ABOUT_THE_PAST.search(question)) or not (found or form == "count"):
        return Asked(found)
    tests = [_among("subject", [each.mention.subject for each in matching])]
    if wanted:
        tests.append(_among("what", [each.mention.what for each in matching]))
    if dates:
        since, until = dates.period.since, dates.period.until
        tests += [f"{end} {literal(at)}" for end, at in (("until >", since), ("ts <", until)) if at]
    order = " order by ts" if form in ("days", "list") else ""
    sql = f"select {_SELECTED.get(form, 'what')} from occurrences where {' and '.join(tests)}{order}"
    period = f", {dates.text}" if dates else ""
    return Asked(
        found, sql, f"{_IN_WORDS.get(form, 'list')} of the occurrences that fit the question{period}"
    )


def _subjects(sentence: Sentence, known: Sequence[Occurrence], owner: Owner) -> set[str]:
    """Returns those whom the question names, or else the owner. "Did I meet Marta?" is about the owner."""
    subjects, words = {each.mention.subject for each in known}, keywords(sentence.question)
    own = {subject for subject in subjects if owner.is_called(subject)}
    named = {subject for subject in subjects if keywords(subject) and keywords(subject) <= words}
    return own if sentence.has("i", "we") or not named else named


def _matching(known: Sequence[Occurrence], wanted: Keywords, noun: Keywords) -> list[Occurrence]:
    """Finds the occurrences with these words.

    If the verb fits, a name stands in for the noun, as a title for "book".
    """

    def has(words: Keywords, needed: Keywords) -> bool:
        return all(not words.isdisjoint(_SYNONYMS.get(word, (word,))) for word in needed)

    rest = wanted - noun

    def fits(occurrence: Occurrence, words: Keywords) -> bool:
        return has(words, rest) and (has(words, noun) or bool(rest and names_something(occurrence.mention)))

    # A quote may tell of other things too, so it is looked at only where nothing else fits.
    return [each for each in known if fits(each, each.words)] or [
        each for each in known if fits(each, each.words | keywords(each.mention.quote))
    ]


def _overlaps(occurrence: Occurrence, period: Period) -> bool:
    mention = occurrence.mention
    has_begun = period.until is None or mention.at < to_micros(period.until)
    return has_begun and (period.since is None or mention.until > to_micros(period.since))


def _among(column: str, values: list[str]) -> str:
    return f"{column} in ({', '.join(map(literal, dict.fromkeys(values)))})"
