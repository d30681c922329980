"""Questions about facts: their links, and the readings that these make."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import product
from typing import Any

from onceward.core.conditions import admits
from onceward.core.periods import Period
from onceward.core.queries import Query
from onceward.core.values import quoted
from onceward.english import lexicon
from onceward.english.clause import Parts, Reading, Setting
from onceward.english.links import Choices, Cue, Dates, FactName, Noun, Owned, Remark, Test, Unknown
from onceward.english.sentence import Sentence
from onceward.english.signals import Signal
from onceward.english.words import singulars
from onceward.query.facts import holds
from onceward.query.plans import Ready
from onceward.query.predicates import condition
from onceward.query.roles import is_participle, words_in_name
from onceward.views.state.fact_reader import last_values
from onceward.views.state.owner import Owner, owner_of

_TICK = timedelta(microseconds=1)
_LONG_AGO = datetime(1000, 1, 1, tzinfo=UTC)
_MOST_HISTORIES = 200
_MOST_FIELDS = 50
# Of subjects that the question does not name. Many questions lead there, so it must stay cheap.
_HISTORIES_TO_READ, _VERSIONS_TO_READ = 25, 20
_AT_THE_END = "the end of a period is a moment"


def link_state(sentence: Sentence, setting: Setting) -> None:
    """Adds links to the facts' fields and values, if the question may be about any."""
    if not (fields := setting.state.fields()):
        return
    spelt = [("".join(words_in_name(field)), field) for field in fields]
    for start, runs in enumerate(sentence.runs):
        for end, phrase in (run for run in runs[:3] if run[1][-1].isalnum()):
            name = "".join(words_in_name(phrase))
            named = [field for spelling, field in spelt if name and spelling == name]
            named = named or [
                field
                for spelling, field in spelt
                if spelling in lexicon.SYNONYMS.get(name, ()) or name in singulars(spelling)
            ]
            for field in named:
                sentence.add(FactName(field), start, end)
    _link_owner(sentence, owner_of(setting.vocabulary.snapshot))
    subjects = [str(test.value) for test in sentence.of(Test) if test.path == "subject"]
    named = [link.field for link in sentence.of(FactName)]
    has_family = any(noun.members for noun in sentence.of(Noun))
    is_about_some = has_family or any(cue.kind in ("subjects", "now") for cue in sentence.of(Cue))
    if subjects or named or is_about_some or (sentence.unlinked() and sentence.has("is", "are", "'s")):
        _link_values(sentence, setting, dict.fromkeys(named or fields[:_MOST_FIELDS]), subjects)
        # State has a value at the end of February, where events "at the end of" it lie in no clear period.
        for dates in sentence.of(Dates):
            if sentence.keys[: dates.start][-3:] == ("at", "the", "end") and dates.period.until:
                sentence.add(Dates(Period(None, dates.period.until)), dates.start - 1, dates.end, _AT_THE_END)


def _link_owner(sentence: Sentence, owner: Owner) -> None:
    """Links "I", "my" and the owner's name to the subject that holds the facts about them."""
    for start, runs in enumerate(sentence.runs if owner.subjects else ()):
        linked = {link.value for link in sentence.links[start] if isinstance(link, Test)}
        for end, phrase in runs[:3]:
            if phrase.lower() in ("i", "me", "my") or owner.is_called(phrase):
                for subject in (subject for subject in owner.subjects if subject not in linked):
                    sentence.add(Owned(condition("subject", "eq", subject), "subject", subject), start, end)


def _link_values(sentence: Sentence, setting: Setting, fields: Iterable[str], subjects: list[str]) -> None:
    """Values in force come first. The histories are read only for a word that nothing else explains."""
    named = [*sentence.of(FactName), *(test for test in sentence.of(Test) if test.path == "subject")]
    taken = {place for link in named for place in range(link.start, link.end)}
    starts = (
        at for at, key in enumerate(sentence.keys) if at not in taken and key not in lexicon.FUNCTION_WORDS
    )
    runs = [(start, *run) for start in starts for run in sentence.runs[start][:3]]
    for is_past in (False, True):
        values = ((field, value) for field in fields for value in _values(setting, field, subjects, is_past))
        known = [(field, each) for field, v in values for each in (v if isinstance(v, list) else [v])]
        for start, end, phrase in runs:
            found = [pair for pair in known if _names(phrase, *pair)]
            found = [pair for pair in found if pair[1] == phrase] or found
            for field, value in dict.fromkeys((field, True if type(v) is bool else v) for field, v in found):
                sentence.add(FactName(field, value), start, end)
        if not sentence.unlinked() or any(link.value is not None for link in sentence.of(FactName)):
            return
    # A field with very many values gave only its first.
    for (start, end, phrase), field in product(runs, fields):
        if start in sentence.unlinked() and setting.state.facts(field=field, value=phrase, limit=1):
            sentence.add(FactName(field, phrase), start, end)


def _values(setting: Setting, field: str, subjects: list[str], is_past: bool) -> Iterator[Any]:
    state, snapshot = setting.state, setting.vocabulary.snapshot
    if not is_past:
        yield from state.values(field)
        return
    yield from (state.schema or {}).get("properties", {}).get(field, {}).get("enum", ())
    for subject in subjects:
        yield from last_values(snapshot, subject, field, 2**62)
    for fact in state.facts(field=field, limit=_HISTORIES_TO_READ):
        yield from last_values(snapshot, fact.subject, field, _VERSIONS_TO_READ)


def _names(phrase: str, field: str, value: Any) -> bool:
    if isinstance(value, bool):
        return words_in_name(field) in (words_in_name(phrase), ("is", *words_in_name(phrase)))
    spellings = {phrase.casefold().replace(" ", joint) for joint in " -_"}
    return isinstance(value, str | int | float) and str(value).casefold() in spellings


def about_state(parts: Parts) -> Iterator[Reading]:
    """Yields the readings of a question about facts.

    `parts` holds a cover as it was linked, with no conditions joined.
    """
    names, dates = parts.of(FactName), next(iter(parts.of(Dates)), None)
    field = next((name for name in names if name.value is None), None)
    value = next((name for name in names if name.value is not None), None)
    subject = next((test for test in parts.tests if test.path == "subject"), None)
    if len({name.field for name in names}) > 1 or not (subject or value):
        return
    fact = Query("fact", subject=subject.value if subject else "?", field=names[0].field)
    fact = replace(fact, value=value.value) if value else fact
    limits = [test for test in parts.setting.within.conditions if test.column == "subject"]
    period, stray = dates.period if dates else None, len(parts.rows) + len(parts.tests) - bool(subject)
    is_moment = dates and (_AT_THE_END in dates.doubts or dates.text.startswith("as "))
    if period and not period.since and value and not is_moment:
        # "Was it shut before Friday?" asks about any time up to then.
        period = Period(_LONG_AGO, period.until)
    for query, remarks in _of_subject(parts, fact) if subject else _of_subjects(parts, fact):
        is_admitted = all(query.subject and admits(test, query.subject) for test in limits)
        if not is_admitted or (period and query.op == "history"):
            continue
        remarks += [field, value, dates, stray > 0 and Signal("unused", stray)]
        remarks += _doubts(parts, query, period, bool(field))
        for moment in _moments(query, period, parts.setting) if period else [None]:
            reading = parts.reading(Ready(ready=replace(query, as_of=moment)), *remarks)
            yield replace(reading, doubts=tuple(doubt for doubt in reading.doubts if doubt != _AT_THE_END))


def _of_subject(parts: Parts, query: Query) -> Choices[Query]:
    change, ordinal, ever, when = (
        parts.cue("change"),
        parts.cue("ordinal"),
        parts.cue("ever"),
        parts.cue("when"),
    )
    last = ordinal if ordinal and ordinal.argument == "-1" else None
    setting = change if change and change.argument == "set" else None
    history, has_value = replace(query, op="history"), query.value is not None
    changed = replace(history, give="since")
    if since := parts.cue("since-when"):
        held = parts.setting.state.get(query.subject or "", query.field or "")
        doubt = not (held and holds(held.value, query.value)) and "it is not so now"
        yield replace(changed, n=-1 if has_value else None), [since, doubt]
    elif when and has_value:
        yield replace(changed, n=int(ordinal.argument) if ordinal else None), [when, change, ordinal]
    elif when and change:
        which = last or "it does not say which change"
        yield replace(query, give="since") if setting else changed, [when, change, which]
    elif has_value and parts.is_yes_or_no:
        is_ever = bool(ever and ever.word == "ever")
        is_open = not is_ever and bool(ever or parts.sentence.has("been"))
        yield history if is_ever else query, [is_open and "it may ask whether that was so all along, or ever"]
    elif has_value or parts.is_yes_or_no:
        return
    elif cue := parts.cue("version", "history"):
        yield replace(query, give="version") if cue.kind == "version" else history, [cue]
    else:
        who, doubt = parts.cue("who"), bool(ever) and "it may ask for the history"
        yield (
            replace(query, give="by") if who and setting else query,
            [who, parts.cue("where"), last, setting, doubt],
        )


def _of_subjects(parts: Parts, query: Query) -> Choices[Query]:
    count, family = parts.cue("count"), next((noun for noun in parts.nouns if noun.members), None)
    if not (count or parts.is_yes_or_no or parts.cue("which", "list", "who")):
        return
    noun = family or parts.cue("subjects")
    remarks: list[Remark] = [count, noun, parts.cue("who")]
    if family:
        remarks += _caveats_for_family(family, parts, query.field or "")
    elif not noun and (unknown := next((link for link in parts.of(Unknown) if link.plural), None)):
        remarks += [unknown, f"no subject's name says that it is one of the {unknown.text}"]
    elif not noun and (count or not parts.cue("now")):
        remarks += ["it does not say what it asks about"]
    if (parts.is_yes_or_no and parts.sentence.has("all", "every", "each")) or parts.cue("ever"):
        remarks += ["it may ask about all of them, or all time"]
    give = "count" if count else "any" if parts.is_yes_or_no else None
    yield (
        replace(query, op="subjects", subject=None, like=family.like if family else None, give=give),
        remarks,
    )


def _caveats_for_family(family: Noun, parts: Parts, field: str) -> Iterator[str]:
    """Flags subjects that may not be of the family asked about, as `pump-house-1` among the pumps."""
    tails = {name: words_in_name(name.casefold().partition(str(family.like))[2]) for name in family.members}
    strays = [name for name, tail in tails.items() if any(len(word) > 2 and word.isalpha() for word in tail)]
    if 0 < len(strays) < len(tails):
        yield f"{quoted(strays[0])} may not be one of the {family.text}"
    snapshot = parts.vocabulary.snapshot
    if not any(last_values(snapshot, name, field, 1) for name in family.members[:_HISTORIES_TO_READ]):
        yield f"none of the {family.text} has a {field}"


def _doubts(parts: Parts, query: Query, period: Period | None, is_named: bool) -> Iterator[str]:
    (vocabulary, state, within, _, _), field, value = parts.setting, query.field or "", query.value
    is_of_now = not period and query.op != "history" and query.give != "since"
    if is_of_now and parts.sentence.has("was", "were", "had", "did"):
        yield "it asks about the past and names no time"
    if within.since or within.until:
        yield "the filter's period does not apply to state"
    is_of_many = not query.subject and len(vocabulary.column("subject").values) > _MOST_HISTORIES
    if period and period.since and is_of_many:
        yield "the state may have changed within that period"
    said = next((name.text for name in parts.of(FactName) if name.value is not None), "")
    if _is_a_happening(said) and not is_named:
        held = state.get(query.subject, field) if query.subject and query.op == "fact" else None
        if period and (period.since or query.op == "subjects"):
            yield f"it may ask what became {quoted(said)} then, and not what was so"
        if held and held.value != value and _is_a_happening(str(held.value)):
            yield f"it may have been {quoted(said)} on its way to {quoted(held.value)}"
    if value is not None and not isinstance(value, bool):
        *first, last = words_in_name(field) or ("",)
        own = ("current", *words_in_name(query.subject or query.like or ""))
        if not is_named and not (last in lexicon.CONDITIONS and all(word in own for word in first)):
            yield f"it does not say that it asks about the {field}"
        others = (str(other).casefold() for other in state.values(field) if other != value)
        if str(value).casefold() in others:
            yield f"{quoted(value)} is spelt in other ways too"


def _is_a_happening(word: str) -> bool:
    return is_participle(word) and word.casefold() not in lexicon.LASTING


def _moments(query: Query, period: Period, setting: Setting) -> list[datetime]:
    """Each moment of the period at which the answer may have been another, the latest first."""
    since, end = period.since, min(period.until - _TICK, setting.now) if period.until else setting.now
    if not since or since > end:
        return [] if since else [end]
    subjects = [query.subject] if query.subject else setting.vocabulary.column("subject").values
    histories = (setting.state.history(str(name), query.field or "") for name in subjects[:_MOST_HISTORIES])
    moments = (
        moment for facts in histories for fact in facts for moment in (fact.valid_from, fact.valid_until)
    )
    changes = {max(moment, since) for moment in moments if moment and moment <= end}
    return sorted({end, *changes}, reverse=True)
